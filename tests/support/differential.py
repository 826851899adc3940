"""The same calls through cudagen's module and through cuda-bindings, each in a process of its own.

Which parameters are inputs, and which are lists, is read from the peer's signatures, never from our plan.
"""

import ctypes
import enum
import inspect
import re
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module

from cudagen.model import Api, Array, Enum, Named, Pointer, Record, Scalar, Signature, declaration
from support.fake import load_fake
from support.fake_memory import Address, Struct
from support.toolkits import model

LENGTH = 3  # of each list, and the value of each count; every other number is distinct
FIRST_NUMBER = 8
MADE_UP = range(0x4A3A_0000_0000, 0x4A3B_0000_0000, 0x200)  # addresses of 47 bits, where nothing is mapped
COUNT = re.compile(r"count|len|tensorRank|(num|nb)[A-Z]\w*|pNum\w+|cudaDeviceCount")
# The peer takes one element for these lists, and the library would read past it for a count of more.
SINGLES = re.compile(r"cu(da)?(Graphics(Map|Unmap)Resources|MemBatchDecompressAsync|DevSmResourceSplit)")
END_MARKER = re.compile(r".*(_MAX|_NUM_OPTIONS)")
ARENA = ctypes.create_string_buffer(b"\5" * 4096)  # what the library's own pointers lead to
CALLED_WITH = []
CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(lambda *arguments: CALLED_WITH.append(arguments))


@dataclass
class Unfaked:
    api: Api

    def on(self, name, handler):
        return nullcontext([])


def signatures(package, release, library):
    """Each function's parameters, as (name, whether it takes a list, whether it is required)."""
    module = import_module(f"{package}.{library}")
    functions = {f.name: getattr(module, f.name, None) for f in model(release, library).functions}
    return {
        name: [
            (p.name, "list[" in str(p.annotation).lower(), p.default is p.empty)
            for p in inspect.signature(function).parameters.values()
        ]
        for name, function in functions.items()
        if function
    }


def observe(package, release, library, inputs, status=0):
    """What C received by parameter, and what Python got by position. By function, or by "function/member" where an enum may decide a type."""
    # The peer's runtime is linked in and cannot be faked, so there both call the real one, which finds no GPU.
    fake = Unfaked(model(release, library)) if library == "runtime" else load_fake(release, library)
    module = import_module(f"{package}.{library}")
    seen = {}
    for function in fake.api.functions:
        if function.symbol and function.name in inputs:
            given = _match(function, inputs[function.name])
            for member in _members_to_try(fake.api, function)[: 1 if status else None]:
                key = f"{function.name}/{member.name}" if member else function.name
                seen[key] = _call(fake, module, function, given, member, status)
    return seen


def _match(function, parameters):
    """The C parameter behind each Python one. The peer renames a few, but keeps their order."""
    by_name = {p.name: p for p in function.signature.parameters}
    renamed = {"length": "len", "typename": "type", "pformat": "format", "numbytes": "bytes"}
    return [
        (name, by_name.get(name) or by_name.get(name.rstrip("_")) or by_name[renamed[name]], is_list)
        for name, is_list, _ in parameters
    ]


def _is_void(api, ctype):
    return isinstance(ctype, Pointer) and (getattr(ctype.to, "name", "") == "void" or _is_void(api, ctype.to))


def _members_to_try(api, function):
    parameters = function.signature.parameters
    selectors = (p for p in parameters if re.search(r"^attr|^(jitO|o)ptions$|andleType$", p.name))
    selector = next((api.definition(getattr(p.type, "to", p.type)) for p in selectors), None)
    if isinstance(selector, Enum) and any(_is_void(api, p.type) for p in parameters):
        return [member for member in selector.members if not END_MARKER.fullmatch(member.name)]
    return [None]


def _call(fake, module, function, given, member, status):
    api, received = fake.api, {}
    kinds = {parameter.name: is_list for _, parameter, is_list in given}
    arguments = {
        name: _value(api, module, parameter, FIRST_NUMBER + index, is_list, member)
        for index, (name, parameter, is_list) in enumerate(given)
    }
    if SINGLES.fullmatch(function.name):
        arguments |= {name: 1 for name in arguments if COUNT.fullmatch(name)}

    def handler(*values):
        if function.name in ("cuEventQuery", "cuLogsCurrent") and received:  # we go on to call these ourselves
            return 0
        for index, (parameter, value) in enumerate(zip(function.signature.parameters, values, strict=True)):
            if parameter.name in kinds:
                received[parameter.name] = _received(api, parameter, value, kinds[parameter.name], member)
            elif isinstance(value, Address) and value:
                _write(api, parameter.name, value, FIRST_NUMBER + index)
        _call_back(api, function, values, received, has_failed=bool(status))
        result = function.signature.result
        if isinstance(api.resolve(result), Pointer):
            return ctypes.addressof(ARENA) + 4090
        return status if isinstance(api.definition(result), Enum) else None

    try:
        with fake.on(function.name, handler) as calls:
            returned = normalised(api, getattr(module, function.name)(**arguments))
        received["the symbol called"] = calls[-1].symbol if calls else None
    except Exception as error:
        return {"raised": f"{type(error).__name__}: {error}"[:200]}
    results = (
        {f"result {index}": value for index, value in enumerate(returned)}
        if isinstance(returned, tuple)
        else {"result": returned}
    )
    return received | results


def _call_back(api, function, values, received, has_failed):
    """The peer puts a function and user data of its own in between, so what counts is what arrives."""
    parameters = function.signature.parameters
    for index, parameter in enumerate(parameters):
        signature = getattr(api.resolve(parameter.type), "to", None)
        types = [p.type for p in signature.parameters] if isinstance(signature, Signature) else []
        if Pointer(Named("void")) in types:
            data = next(i for i, p in enumerate(parameters) if p.type == Pointer(Named("void")))
            position, arrived = types.index(Pointer(Named("void"))), None
            if not has_failed:
                values[index](*(values[data] if i == position else 0 for i in range(len(types))))
                arrived = ctypes.string_at(CALLED_WITH.pop()[position], 4)
            received[parameter.name] = received[parameters[data].name] = arrived
        elif types:
            received[parameter.name] = values[index] == ctypes.cast(CALLBACK, ctypes.c_void_p).value


def _option(module, name):
    if re.search("Log_?Buffer$", name, re.IGNORECASE):
        return bytearray(b"log")
    if re.search("(?i)wall_?time", name):
        return 0.5
    if name.endswith(("_NAMES", "_ADDRESSES")):
        return [MADE_UP[1]] if name.endswith("_ADDRESSES") else []
    enums = {"TARGET": "CUjit_target", "STRATEGY": "CUjit_fallback", "CACHE_MODE": "CUjit_cacheMode"}
    enums |= {"Strategy": "cudaJit_Fallback", "CacheMode": "cudaJit_CacheMode"}
    cls = next((getattr(module, cls) for ending, cls in enums.items() if name.endswith(ending)), None)
    return list(cls)[1] if cls else int(not name.endswith(("_COUNT", "Bytes", "_BYTES")))


def _value(api, module, parameter, number, is_list, member):
    ctype = parameter.type
    if COUNT.fullmatch(parameter.name):
        return LENGTH
    if parameter.name == "libraryOptions":
        return [_class(api, module, ctype.to)(1)] * LENGTH
    if parameter.name == "libraryOptionValues":
        return [1] * LENGTH
    if re.search("ptions?Values", parameter.name):
        return [_option(module, member.name)] * LENGTH
    if is_list:
        element = getattr(api.resolve(ctype), "to", ctype)
        return [_element(api, module, element, number + index, member) for index in range(LENGTH)]
    if isinstance(ctype, Pointer) and _is_void(api, ctype):
        if member and parameter.name in ("value", "handle", "osHandle", "shareableHandle"):
            return _variant(module, member.name)
        is_address = isinstance(ctype.to, Pointer) or parameter.name == "globalAddress"  # which is on the device
        return MADE_UP[number] if is_address else bytearray(b"%d" % number).ljust(4096, b"\0")
    if isinstance(getattr(api.resolve(ctype), "to", None), Signature):
        return ctypes.cast(CALLBACK, ctypes.c_void_p).value
    if declaration(ctype) == "const char *const":
        return b"text %d" % number
    if declaration(ctype) == "char *":
        return bytearray(4096)
    is_pointer = isinstance(ctype, Pointer) and declaration(ctype) != "const char *"
    return _element(api, module, ctype.to if is_pointer else ctype, number, member)


def _variant(module, name):
    """As the peer's manual says to pass each."""
    if name.endswith(("_FILE", "_PIPE")):
        return b"a path"
    is_wide = re.search("(?i)threshold|mem_?current|mem_?high|max_?pool", name)
    return import_module(f"{module.__name__.rpartition('.')[0]}.driver").cuuint64_t(2**40) if is_wide else 1


def _element(api, module, ctype, number, member):
    definition = api.definition(ctype)
    if declaration(ctype).startswith("const char *"):
        return b"text %d" % number
    if isinstance(definition, Enum):
        members = definition.members
        chosen = member if member in members else members[number % len(members)]
        return getattr(_class(api, module, ctype), chosen.name)
    if isinstance(definition, Record):
        struct = _class(api, module, ctype)()
        ctypes.memmove(struct.getPtr(), bytes(65 + (number + i) % 50 for i in range(definition.size)), definition.size)
        if hasattr(struct, "planeCount"):
            struct.planeCount = 2
        if type(struct).__name__ == "cudaExtent":  # its volume must not overflow
            struct.width, struct.height, struct.depth = number, 1, 1
        return struct
    if isinstance(definition, Scalar) and definition.kind == "float":
        return number + 0.5
    cls = _class(api, module, ctype)
    number = MADE_UP[number] if _is_address(api, ctype) else number
    return cls(number) if cls else number


def _is_address(api, ctype):
    return isinstance(api.resolve(ctype), Pointer) or getattr(ctype, "name", "") == "CUdeviceptr"


def _class(api, module, ctype):
    return getattr(module, getattr(ctype, "name", "").rpartition(" ")[2], None)


def _received(api, parameter, value, is_list, member):
    if not isinstance(value, Address) or not isinstance(parameter.type, Pointer) or not _is_real(value):
        return bytes(value) if isinstance(value, Struct) else value + 0
    if declaration(parameter.type) in ("const char *", "const char *const"):
        return value.read()
    if api.definition(parameter.type.to) is None and not isinstance(api.resolve(parameter.type.to), Pointer):
        return value.read(1 if member and "COREDUMP" in member.name else 4)
    return [_shallow(element) for element in value[: LENGTH if is_list else 1]]


def _is_real(address):
    return address >= 1 << 32 and int(address) not in MADE_UP


def _shallow(value):
    if isinstance(value, Address) and _is_real(value):
        return value.read()
    return bytes(value) if isinstance(value, Struct) else value + 0


def _write(api, name, pointer, number):
    definition, target = api.definition(pointer.target), api.resolve(pointer.target)
    if isinstance(definition, Enum):
        pointer[0] = definition.members[-1].value
    elif isinstance(definition, Record):
        pointer.write(_without_pointers(api, definition, number))
    elif isinstance(target, Pointer) and isinstance(pointer.target, Pointer) and target.to != Named("void"):
        pointer[0] = ctypes.addressof(ARENA) + 4090 * (declaration(target) == "const char *")
    elif pointer.target == Pointer(Named("void")) and name == "data":  # an array of places for values
        pointer[0].write(b"\1")
    elif _is_address(api, pointer.target):
        pointer[0] = MADE_UP[number]
    elif definition:
        is_ordinal = definition.kind == "signed" and not re.search("(?i)count|num", name)
        pointer[0] = -number if is_ordinal else number
    else:
        pointer.write(b"\1")


def _without_pointers(api, record, number):
    data = bytearray([number]) * record.size
    for field in api.members(record):
        size, inner = api.size_of(field.type), api.definition(field.type)
        if isinstance(inner, Record):
            nested = _without_pointers(api, inner, number)
            data[field.offset : field.offset + size] = map(min, nested, data[field.offset : field.offset + size])
        elif isinstance(getattr(field.type, "of", field.type), Pointer | Array):
            data[field.offset : field.offset + size] = bytes(size)
    return bytes(data)


def normalised(api, value):
    """The same for a value of either package."""
    if isinstance(value, list | tuple):
        return type(value).__mro__[-2](normalised(api, item) for item in value)
    name = type(value).__name__
    if isinstance(value, enum.Enum) or (isinstance(value, int) and hasattr(value, "name")):
        return name, int(value)
    if hasattr(value, "getPtr"):
        record = api.definition(Named(name)) or api.definitions.get(f"struct {name}")
        if isinstance(record, Record):
            return record.name, ctypes.string_at(value.getPtr(), record.size)
        # The runtime's handles are the driver's classes here, and the peer has two names for them.
        return "a handle" if api.library == "runtime" else name, int(value)
    return "in the arena" if isinstance(value, int) and 0 <= value - ctypes.addressof(ARENA) < len(ARENA) else value
