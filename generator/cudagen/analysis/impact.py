"""Whether a change breaks Python source that was written for the older toolkit, or only needs a rebuild."""

import re
from dataclasses import replace

from cudagen.analysis.diff import Change
from cudagen.analysis.successors import successor
from cudagen.analysis.surface import Surface
from cudagen.emit import annotations
from cudagen.emit.docs import signatures
from cudagen.plan import types
from cudagen.plan.wrappers import Wrapper

_OF_LAYOUT = ("size", "alignment", "moved", "renumbered", "value")


def judged_by_c(change: Change) -> Change:
    """For a library whose TOML is not at hand."""
    if change.severity != "breaking":
        return change
    return replace(change, breaks="binary" if change.change in _OF_LAYOUT else "source")


def judged(change: Change, old: Surface, new: Surface) -> Change:
    if change.change == "signature":
        before, after = (side.wrappers.get(side.python_name(change.name) or "") for side in (old, new))
        if before and after and _signature(before) != _signature(after):
            change = replace(change, python_old=_signature(before), python_new=_signature(after))
        if before and not (after and _serves_calls_of(after, before, old, new)):
            return replace(change, breaks="source")
    if change.change == "redeclared":
        return replace(change, breaks="source")  # Python has a macro in the module, and a member in its enum
    if change.severity != "breaking":
        return change
    if change.change == "removed":
        change = replace(change, successor=successor(new.library, old.api, new.api, change.name))
    is_lost = change.change not in ("signature", "size", "alignment") and _is_lost(change, old, new)
    return replace(change, breaks="source" if is_lost else "binary")


def _signature(wrapper: Wrapper) -> str:
    """Without what will do in place of each type."""
    return re.sub(r" \| (int|None|device array|stream object)\b", "", signatures(wrapper)[0])


def _is_lost(change: Change, old: Surface, new: Surface) -> bool:
    """Whether code that names it, or gives it a value, may now raise."""
    if change.kind == "field":
        before, after = (_field_type(side, change.name) for side in (old, new))
        return before is not None and (after is None or _spelled(before, new) != _spelled(after, new))
    if change.kind == "enumerator" and change.change != "renumbered":
        return True
    if change.kind == "constant" and change.change == "renumbered":  # it was a member
        return True
    name = old.python_name(change.name)
    if name is None or name not in new.names:
        return name is not None
    before, after = (side.classes.get(name) for side in (old, new))
    return type(before) is not type(after)


def _field_type(surface: Surface, path: str) -> types.Type | None:
    struct, *names = path.split(".")
    found: types.Type | None = surface.classes.get(surface.python_name(struct) or "")
    for name in names:
        fields = surface.fields(found).values() if isinstance(found, types.Struct) else ()
        found = next((field.use.type for field in fields if field.use.name == name), None)
    return found


def _serves_calls_of(new: Wrapper, old: Wrapper, old_side: Surface, new_side: Surface) -> bool:
    if new.required > old.required or len(new.arguments) < len(old.arguments):
        return False
    for before, after in zip(old.arguments, new.arguments, strict=False):
        taken = _in_new_names(annotations.taken_by(before.use), new_side)
        if before.name not in (after.name, after.other_keyword):
            return False
        if not set(taken.split(" | ")) <= set(_in_new_names(annotations.taken_by(after.use), new_side).split(" | ")):
            return False
    gives = [_in_new_names(annotations.overloads(each)[0].returns, new_side) for each in (old, new)]
    return gives[0] == gives[1] or _has_only_grown(old, new, old_side, new_side)


def _has_only_grown(old: Wrapper, new: Wrapper, old_side: Surface, new_side: Surface) -> bool:
    """Whether it gives later versions of the same structs, with all their fields."""
    if len(old.outputs) != len(new.outputs) or bool(old.gives_status) != bool(new.gives_status):
        return False
    for before, after in ((a.type, b.type) for a, b in zip(old.outputs, new.outputs, strict=True)):
        if isinstance(before, types.Struct) and isinstance(after, types.Struct):
            if not old_side.fields(before).keys() <= new_side.fields(after).keys():
                return False
        elif annotations.given(before) != annotations.given(after):
            return False
    return True


def _spelled(of: types.Type, surface: Surface) -> str:
    """A struct or handle may have moved to another of its versions."""
    return re.sub(r"_v\d+\b", "", _in_new_names(annotations.accepted(of), surface))


def _in_new_names(annotation: str, surface: Surface) -> str:
    return re.sub(r"\w+", lambda name: cls.name if (cls := surface.classes.get(name[0])) else name[0], annotation)
