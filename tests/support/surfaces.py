"""What a module's names are, and what its classes can do, in terms that suit cudagen's and the peer's alike."""

import copy
import ctypes
import operator
import pickle
from functools import reduce
from importlib import import_module

from cudagen.model import Array, Enum, Named, Pointer, Record, declaration
from support.differential import MADE_UP, normalised
from support.fake_memory import leaves
from support.toolkits import model

REFUSED = "refused"
# Each is given an instance, and another with the same value.
PROTOCOLS = {
    "int": lambda a, b: int(a),
    "index": lambda a, b: operator.index(a),
    "bool": lambda a, b: bool(a),
    "==": lambda a, b: a == b,
    "== int": lambda a, b: a == int(b),
    "as a key": lambda a, b: a in {a},
    "hash": lambda a, b: hash(a) == hash(b),
    "copy": lambda a, b: int(copy.copy(a)),
    "pickle": lambda a, b: int(pickle.loads(pickle.dumps(a))),
}
HANDLE_PROTOCOLS = PROTOCOLS | {
    "repr": lambda a, b: repr(a).partition(" ")[2],
    "null is true": lambda a, b: bool(type(a)()),
    "init_value": lambda a, b: int(type(a)(init_value=int(a))),
    "_ptr": lambda a, b: int(type(a)(_ptr=a.getPtr())),
    "__cuda_stream__": lambda a, b: a.__cuda_stream__(),
}
ENUM_PROTOCOLS = PROTOCOLS | {
    "repr": lambda a, b: repr(a).partition(".")[2],
    "str": lambda a, b: str(a).rpartition(".")[2],
    "name": lambda a, b: (a.name, a.value),
    "by value": lambda a, b: type(a)(int(a)) is a,
    "by name": lambda a, b: type(a)[a.name] is a,
    "in": lambda a, b: a in type(a) and a in list(type(a)),
    "len": lambda a, b: len(type(a)),
    "arithmetic": lambda a, b: (a | 1, a + 1, a < 1),
}


def names(package, release, library):
    """Each public name: a number; or for a class, its members or fields, and what its instances can do."""
    api, module = model(release, library), import_module(f"{package}.{library}")
    found = {}
    for name in dir(module):
        value = getattr(module, name)
        if name.startswith(("_", "anon_")) or getattr(value, "__members__", None) == {}:
            continue
        record = api.definition(Named(name)) or api.definitions.get(f"struct {name}")
        if hasattr(value, "__members__"):
            found[name] = {member: int(number) for member, number in value.__members__.items()}
            first = value.__members__[min(value.__members__)]
            found[name] |= _tried("enum", ENUM_PROTOCOLS, first, first)
        elif isinstance(value, int):
            found[name] = value % 2**32  # the peer makes 0xFFFFFFFF a C int
        elif hasattr(value, "getPtr") and isinstance(record, Record) and record.fields:
            found[name] = _fields(api, value, record) | _methods(value, {f.name for f in api.members(record)})
        elif hasattr(value, "getPtr") and hasattr(value, "__int__"):
            number = 7 if api.size_of(Named(name)) == 4 else MADE_UP[1]
            found[name] = _tried("handle", HANDLE_PROTOCOLS, value(number), value(number)) | _methods(value, ())
    return found


def _tried(kind, protocols, *instances):
    return {f"{kind}: {name}": _outcome(protocol, *instances) for name, protocol in protocols.items()}


def _outcome(action, *arguments):
    try:
        return action(*arguments)
    except (TypeError, ValueError, AttributeError, IndexError):
        return REFUSED


def _methods(cls, fields):
    """Whatever else it has, so that a method which a later peer adds is noticed."""
    offered = set(dir(cls)) - set(dir(object)) - {"__setstate__", "__pyx_vtable__"}
    return {f"has: {name}": True for name in offered if name.rstrip("_") not in fields}


def _fields(api, cls, record):
    """The struct's bytes after each field but a pointer is set, and what is read back."""
    results = {}
    for path, field in leaves(api, record):
        memory = ctypes.create_string_buffer(record.size)
        owner = _outcome(reduce, getattr, path[:-1], cls(_ptr=ctypes.addressof(memory)))
        if _outcome(getattr, type(owner), path[-1]) is REFUSED:
            continue  # the peer hides some fields; one that only we hid would show as a difference
        name, definition = ".".join(path), api.definition(field.type)
        if isinstance(field.type, Array) and "char" in declaration(field.type.of):
            text = b"ab\0de".ljust(field.type.length, b"x")[: field.type.length]
            ctypes.memmove(ctypes.addressof(memory) + field.offset, text, len(text))
            results[f"text: {name}"] = getattr(owner, path[-1])
            results[f"short text: {name}"] = _outcome(setattr, owner, path[-1], b"a")
        elif definition is not None or not isinstance(field.type, Pointer | Array):
            value = (
                MADE_UP[1] if isinstance(api.resolve(field.type), Pointer) or field.type == Named("CUdeviceptr") else 1
            )
            if isinstance(definition, Enum):
                enum = getattr(import_module(cls.__module__), field.type.name.rpartition(" ")[2], None)
                value = getattr(enum, definition.members[-1].name, 1)
            ctypes.memset(memory, 0, record.size)
            if _outcome(setattr, owner, path[-1], value) is not REFUSED:
                results[name] = memory.raw, normalised(api, getattr(owner, path[-1]))
    return results
