"""What is said of a module: its report, and its line in the command's output."""

from collections import Counter

from cudagen.plan import suggestions, types
from cudagen.plan.inference import Use
from cudagen.plan.module import Module
from cudagen.spec import roles


def summary(module: Module) -> str:
    classes = Counter(map(type, module.classes))
    counts = {
        "function": len(module.wrappers),
        "enum": classes[types.Enumeration],
        "struct": classes[types.Struct],
        "constant": len(module.constants),
        "variable": len(module.variables),
        "raw pointer": len(module.raw),
    }
    listed = ", ".join(f"{count} {what}s" if count > 1 else f"1 {what}" for what, count in counts.items() if count)
    text = listed or "nothing"
    left_out = len(module.left_out("function"))
    if left_out:
        text += f"; {left_out} function{'s' if left_out > 1 else ''} left out"
    if module.raw or left_out:
        text += f" (see {module.name}.report.md)"
    if module.lacking_headers:
        text += f"; nothing of {', '.join(module.lacking_headers)}, which the toolkit lacks"
    return text


def described(role: roles.Role) -> str:
    parts = [role.word.replace("_", " ")]
    if size_from := getattr(role, "size_from", None):
        parts.append(f"sized by {size_from}")
    elif count := getattr(role, "count", None):
        parts.append(f"counted by {count}")
    spoken = {
        "size": "counted by {}",
        "bytes": "counted by {}",
        "element": "of {}",
        "side": "side: {}",
        "written": "written if {}",
    }
    parts += [spoken.get(key, key + ": {}").format(expression.text) for key, expression in role.expressions.items()]
    if isinstance(role, roles.Buffer) and role.scaled_by:
        parts.append(f"may be null if {role.scaled_by} is 0")
    if isinstance(role, roles.Buffer) and role.reason:
        parts.append(f"its size is {'only partly' if role.size or role.bytes else 'not'} checked, since {role.reason}")
    if isinstance(role, roles.Buffer | roles.VariantIn) and role.kept_by:
        parts.append(f"kept by {role.kept_by}")
    if isinstance(role, roles.Callback) and role.lifetime == "recent":
        parts.append("kept while it is among this function's latest")
    if isinstance(role, roles.Variant):
        parts.append(f"typed by {role.selector}")
    parts += [f"its {each.kept_as} ({described(each)})" for each in role.parts if isinstance(each, roles.Buffer)]
    return ", ".join(parts)


def why_raw(use: Use) -> str:
    return use.role.reason if isinstance(use.role, roles.Raw) and use.role.reason else use.origin


def likely_entries(module: Module) -> dict[str, list[str]]:
    """Lines of TOML, by their table."""
    tables = {"functions": suggestions.for_functions(module), "structs": suggestions.for_structs(module)}
    lines = {table: [_entry(each) for each in suggested] for table, suggested in tables.items()}
    return {table: entries for table, entries in lines.items() if entries}


def _entry(suggestion: suggestions.Suggestion) -> str:
    key, guess = f"{_key(suggestion.owner)}.{_key(suggestion.member)}", suggestion.guess
    if guess is None:
        return f"# {key} gets its role from the callback whose `data` it is"
    keys = ", ".join(f'{name} = "{value}"' for name, value in (("role", guess.role), *guess.keys))
    value = f"{{ {keys} }}" if guess.keys else f'"{guess.role}"'
    return f"{key} = {value}  # if {guess.condition}"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else f'"{name}"'


def pointer_fields(module: Module) -> list[tuple[str, Use]]:
    structs = (cls for cls in module.classes if isinstance(cls, types.Struct))
    uses = ((struct.name, field.use) for struct in structs for field in module.layouts[struct].fields)
    return [
        (owner, use) for owner, use in uses if not isinstance(use.role, roles.Value | roles.Dimension | roles.Letter)
    ]
