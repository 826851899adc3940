"""What to use in place of a name that is gone. All names here are C's; a field is "struct.field"."""

from cudagen.model import Api, is_versioned
from cudagen.spec import Library


def successor(library: Library, old: Api, new: Api, name: str) -> str | None:
    stated = library.replaced.get(name)
    if stated:
        return stated
    if function := old.functions_by_name.get(name):
        heirs = [each.name for each in new.functions if function.symbol and each.symbol == function.symbol]
        if heirs:
            return heirs[0]
    plain = name.rpartition("_v")[0] if is_versioned(name) else None
    if plain and (plain in new.functions_by_name or new.named(plain)):
        return plain
    return _member_with_its_value(old, new, name)


def _member_with_its_value(old: Api, new: Api, name: str) -> str | None:
    before = next((enum for enum in old.enums if any(member.name == name for member in enum.members)), None)
    after = next((enum for enum in new.enums if before and enum.name == before.name), None)
    same = [member.name for member in after.members if member.value == old.values[name]] if after else []
    return next((each for each in same if "reserved" not in each.lower() and not each.lower().endswith("max")), None)
