"""`[expressions]`: the expressions that a library has named, beside those that every library has."""

import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cudagen.spec.decode import Place, decode
from cudagen.spec.expressions import FUNCTIONS, Expression, Helper, HelperCall
from cudagen.spec.tables import Question

MOST_NESTED_HELPERS, MOST_HELPER_CALLS = 40, 10_000
_HEAD = re.compile(r"([A-Za-z]\w*)\(\s*([A-Za-z]\w*(?:\s*,\s*[A-Za-z]\w*)*)\s*\)", re.ASCII)
_NOTE = Helper(("handle",), None, {}, is_note=True)
# A negative size is refused. A pitch or a count of rows that is 0 means that there are no gaps.
_BUILT_IN = {
    "blocks(count, length)": "(count - 1) // length + 1 if count and length else 0",
    "from_offset(offset, size)": "0 if size == 0 else -1 if min(offset, size) < 0 else offset + size",
    "vector(length, step)": "0 if length <= 0 else (length - 1) * abs(step) + 1",
    "repeated(size, count, stride)": """
        0 if size == 0 or count <= 0 else -1 if stride < 0 < count - 1 else (count - 1) * stride + size
    """,
    "pitched(width, height, pitch)": "volume(width, height, 1, pitch, 0, 0, 0, 0)",
    "volume(width, height, depth, pitch, rows, x, y, z)": """
        0 if not (width and height and depth) else -1 if min(width, height, depth, pitch, rows, x, y, z) < 0
        else ((z + depth - 1) * (rows or height) + y + height - 1) * (pitch or width) + x + width
    """,
}


def read_helpers(
    table: Mapping[str, Any], lent: Mapping[str, Helper], notes: Iterable[str], place: Place
) -> dict[str, Helper]:
    """With the built-in ones and those of its lenders."""
    helpers = dict(_helper(head, body, place / head) for head, body in _BUILT_IN.items()) | dict(lent)
    for note in notes:
        if note in FUNCTIONS or not helpers.setdefault(note, _NOTE).is_note or not _HEAD.fullmatch(f"{note}(a)"):
            raise (Place(place.file) / "notes" / note).error("a note needs a name that no helper has.")
    places = {}
    for head, body in table.items():
        name, helper = _helper(head, body, place / head)
        if name in helpers or name in FUNCTIONS:
            raise (place / head).error(f"there is already a helper named {name}.")
        helpers[name], places[name] = helper, place / head
    for name, its_place in places.items():
        check_calls(helpers[name].expressions, helpers, its_place)
    try:
        _check_limits(helpers, places)
    except CycleError as error:
        raise place.error(f"a helper cannot call itself, as it does through {' -> '.join(error.args[1])}.") from None
    return helpers


def _callees_first(helpers: Mapping[str, Helper]) -> Iterable[str]:
    return TopologicalSorter({name: called_by(each.expressions) for name, each in helpers.items()}).static_order()


def _check_limits(helpers: Mapping[str, Helper], places: Mapping[str, Place]) -> None:
    depths: dict[str, int] = {}
    calls: dict[str, int] = {}
    for name in _callees_first(helpers):
        called = called_by(helpers[name].expressions)
        depths[name] = 1 + max((depths[each] for each in called), default=0)
        calls[name] = 1 + sum(calls[each] for each in called)
        if depths[name] > MOST_NESTED_HELPERS or calls[name] > MOST_HELPER_CALLS:
            raise places[name].error(
                f"a helper may lead to {MOST_HELPER_CALLS:,} calls of helpers, nested {MOST_NESTED_HELPERS} deep, and "
                "this one is past that limit."
            )


def lendable(helpers: Mapping[str, Helper]) -> dict[str, Helper]:
    """Those that need nothing of their own library, even through another."""
    plain: set[str] = set()
    for name in _callees_first(helpers):
        helper = helpers[name]
        if not (helper.code or helper.is_note) and plain.issuperset(called_by(helper.expressions)):
            plain.add(name)
    return {name: helper for name, helper in helpers.items() if name in plain}


def called_by(expressions: Iterable[Expression]) -> list[str]:
    return [each.helper for whole in expressions for each in whole.walk() if isinstance(each, HelperCall)]


def check_calls(expressions: Iterable[Expression], helpers: Mapping[str, Helper], place: Place) -> None:
    for call in (each for whole in expressions for each in whole.walk() if isinstance(each, HelperCall)):
        if call.helper not in helpers:
            raise place.unknown("helper", call.helper, sorted([*helpers, *FUNCTIONS]))
        parameters = helpers[call.helper].parameters
        if len(call.arguments) != len(parameters):
            raise place.error(f"{call.helper} takes ({', '.join(parameters)}), and is given {len(call.arguments)}.")


def _helper(head: str, body: Any, place: Place) -> tuple[str, Helper]:
    found = _HEAD.fullmatch(head)
    if not found:
        raise place.error('the key must be a name with parameters, as in "matrix(rows, columns, ld)".')
    parameters = tuple(name.strip() for name in found[2].split(","))
    if len(set(parameters)) < len(parameters):
        raise place.error("two of the helper's parameters have the same name.")
    if not isinstance(body, dict):
        return found[1], Helper(parameters, decode(Expression, body, place), {})
    if "code" in body:
        question = decode(Question, body, place)
        return found[1], Helper(parameters, None, {}, question.code, question.calls)
    if len(parameters) != 1:
        raise place.error("a helper that is a table of enumerators has one parameter.")
    cases = {name: decode(Expression, each, place / names) for names, each in body.items() for name in names.split()}
    return found[1], Helper(parameters, None, cases)
