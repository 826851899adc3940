"""The messages for a name that does not exist."""

from types import GetSetDescriptorType, ModuleType

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


def unknown_name(module: ModuleType, name: str) -> str:
    homes = module._enum_members
    hint = _home(name, homes[name]) if name in homes else _nearest(name, module.__all__)
    return f"module {module.__name__!r} has no attribute {name!r}{hint}"


def unknown_member_name(module: ModuleType, cls: "Any", name: str) -> str:
    homes = module._enum_members
    hint = _home(name, homes[name]) if name in homes else _nearest(name, cls.__members__)
    return f"{cls.__name__} has no member {name!r}{hint}"


def unknown_field(cls: type, name: str) -> str:
    fields = [field for field, value in vars(cls).items() if isinstance(value, GetSetDescriptorType)]
    return f"{cls.__name__} has no field {name!r}{_nearest(name, fields)}"


def _home(name: str, enums: list[str]) -> str:
    return f"; it belongs to {enums[0]}. Write {enums[0]}.{name}"


def _nearest(name: str, candidates: "Iterable[str]") -> str:
    try:
        from difflib import get_close_matches
    except ImportError:  # at exit, where hasattr() must still get its AttributeError
        return ""
    by_case = {candidate.lower(): candidate for candidate in candidates}
    close = get_close_matches(name.lower(), by_case, n=1)
    return f". Did you mean {by_case[close[0]]!r}?" if close else ""
