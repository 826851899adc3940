"""C memory as the model describes it: what a hook of the fake library reads and writes."""

import ctypes
import keyword
import struct
from dataclasses import replace

from cudagen.model import Array, Enum, Named, Pointer, Record, Scalar, Signature

INTEGERS = {1: "b", 2: "h", 4: "i", 8: "q"}
CTYPES = {"i": ctypes.c_int32, "I": ctypes.c_uint32, "q": ctypes.c_int64, "Q": ctypes.c_uint64}


def size_of(api, ctype):
    match api.resolve(ctype):
        case Pointer():
            return api.pointer_size
        case Array(of=element, length=length):
            return size_of(api, element) * (length or 0)
    return api.definition(ctype).size


def format_of(api, ctype):
    """The `struct` module's code for a number, enum or pointer."""
    match api.definition(ctype):
        case Scalar(kind="float", size=size):
            return {4: "f", 8: "d"}[size]
        case Scalar(kind="signed", size=size) | Enum(signed=True, size=size):
            return INTEGERS[size]
    return INTEGERS[size_of(api, ctype)].upper()


def fields_of(api, record, base=0):
    """Each field's name -> (type, offset), with the members of unnamed unions among them."""
    fields = {}
    for field in record.fields:
        if field.name:
            fields[field.name] = (field.type, base + field.offset)
        else:
            fields |= fields_of(api, api.definition(field.type), base + field.offset)
    return fields


def load(api, ctype, address):
    """A number, an `Address` (for a pointer or an array) or a `Struct`."""
    resolved = api.resolve(ctype)
    if isinstance(resolved, Array):
        return Address(address, api, resolved.of)
    if isinstance(record := api.definition(ctype), Record):
        return Struct(api, record, address)
    (value,) = struct.unpack(format_of(api, ctype), ctypes.string_at(address, size_of(api, ctype)))
    return Address(value, api, resolved.to) if isinstance(resolved, Pointer) else value


def store(api, ctype, address, value):
    """Bytes are copied as they are; a number is packed as `ctype`."""
    data = value if isinstance(value, bytes) else struct.pack(format_of(api, ctype), value)
    ctypes.memmove(address, data, len(data))


class Address(int):
    """A pointer. It equals its address; `p[i]` reads and writes what it points to, `p(...)` calls it."""

    def __new__(cls, address, api, target):
        self = super().__new__(cls, address)
        self.api, self.target = api, target
        return self

    def __reduce__(self):
        return int, (int(self),)

    def __getitem__(self, index):
        if isinstance(index, slice):
            return [self[i] for i in range(index.start or 0, index.stop)]
        return load(self.api, self.target, self._element(index))

    def __setitem__(self, index, value):
        store(self.api, self.target, self._element(index), value)

    __iter__ = None  # it has no end

    def cast(self, name):
        """The same address as a pointer to the model's type `name`: "int", "CUdeviceptr"."""
        return Address(self, self.api, Named(name))

    def read(self, size=-1):
        """`size` bytes, or those up to the first NUL."""
        return ctypes.string_at(self._checked(), size)

    def write(self, data):
        ctypes.memmove(self._checked(), data, len(data))

    def __call__(self, *arguments):
        signature = self.api.resolve(self.target)
        assert isinstance(signature, Signature), f"{self.target} is not a function"
        result = None if signature.result == Named("void") else self._ctypes_type(signature.result)
        prototype = ctypes.CFUNCTYPE(result, *(self._ctypes_type(p.type) for p in signature.parameters))
        return prototype(self._checked())(*arguments)

    def _ctypes_type(self, ctype):
        if isinstance(self.api.resolve(ctype), Pointer):
            return ctypes.c_void_p
        return CTYPES[format_of(self.api, ctype)]

    def _element(self, index):
        return self._checked() + index * size_of(self.api, self.target)

    def _checked(self):
        assert self, "the library would have followed a null pointer"
        return int(self)


class Struct:
    """A live view of a struct or union, whose fields are attributes."""

    def __init__(self, api, record, address):
        vars(self).update(_api=api, _record=record, _address=address, _fields=fields_of(api, record))

    def __getattr__(self, name):
        if name not in self._fields:
            raise AttributeError(f"{self._record.name} has no field {name}")
        ctype, offset = self._fields[name]
        return load(self._api, ctype, self._address + offset)

    def __setattr__(self, name, value):
        ctype, offset = self._fields[name]
        store(self._api, ctype, self._address + offset, value)

    def __bytes__(self):
        return ctypes.string_at(self._address, self._record.size)


def leaves(api, record, path=(), base=0):
    """Each field that is not a struct, as its path and the field at its offset in `record`."""
    for field in api.members(record):
        name = field.name + "_" * keyword.iskeyword(field.name)
        if isinstance(inner := api.definition(field.type), Record):
            yield from leaves(api, inner, (*path, name), base + field.offset)
        else:
            yield (*path, name), replace(field, offset=base + field.offset)
