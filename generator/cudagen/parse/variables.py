"""The variables that Python can read."""

from collections.abc import Callable, Container, Iterable, Iterator

from cudagen.model import CType, Omission, Variable
from cudagen.parse.comments import Comments
from cudagen.parse.doxygen import plain
from cudagen.parse.drafts import Declared


def readable_variables(
    variables: Iterable[Declared], shadowed: Container[str], complete: Callable[[CType], CType], comments: Comments
) -> Iterator[Variable | Omission]:
    """A `shadowed` name is a macro for something else."""
    for each in variables:
        declaration, location = each.declaration, each.place.location
        is_static, has_value = "static" in declaration.storage, bool(each.declarator.initialiser)
        if each.name in shadowed:
            yield Omission(each.name, "hidden by a macro of the same name", location)
        elif (is_static or has_value) and not (is_static and has_value and "const" in declaration.qualifiers):
            yield Omission(each.name, "a variable that the header defines, and so is not the library's", location)
        else:
            symbol = None if is_static else each.declarator.label or each.name
            doc = plain(comments.of(declaration.first, declaration.last)).text
            yield Variable(each.name, complete(each.type), symbol, location, doc)
