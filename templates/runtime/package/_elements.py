"""What an array field reads as."""

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from typing import Any, NoReturn


class Elements(list["Any"]):
    """An array field. Setting an element writes to the struct; its length cannot be changed from here."""

    __slots__ = ("_field",)
    _field: "Any"

    def __setitem__(self, key: "Any", value: "Any") -> None:
        if not isinstance(key, slice):
            super().__setitem__(key, self._field.write(range(len(self))[key], value))
            return
        indices, values = range(len(self))[key], tuple(value)
        if len(indices) != len(values):
            self._refuse()
        if values:
            self._field.check(values)  # so that a bad one fails before the first write
        for index, item in zip(indices, values, strict=True):
            self[index] = item

    def __iadd__(self, other: "Any") -> "Any":  # type: ignore[misc]
        return [*self, *other]  # `s.field += more` then assigns it

    def __imul__(self, times: "Any") -> "Any":  # type: ignore[misc]
        return [*self] * times

    def __reduce__(self) -> "Any":
        return list, ([*self],)

    def _refuse(self, *arguments: "Any", **keywords: "Any") -> "NoReturn":
        raise TypeError("this list shows a struct's field; assign a new list to the field instead")

    _refuser: "Any" = _refuse
    __delitem__ = append = clear = extend = insert = pop = remove = reverse = sort = _refuser
