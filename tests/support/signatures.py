"""Seeded random kernels that write back each number and address that they are given."""

import random
from dataclasses import dataclass

import ml_dtypes
import numpy as np

NUMBERS = {
    "bool": "?", "signed char": "i1", "unsigned char": "u1", "short": "i2", "unsigned short": "u2", "int": "i4",
    "unsigned": "u4", "long": "i8", "unsigned long long": "u8", "float": "f4", "double": "f8", "__half": "f2",
    "__nv_bfloat16": ml_dtypes.bfloat16,
}  # fmt: skip
PRELUDE = """
template <class T> __device__ void put(unsigned char *&out, const T &value) {
    for (unsigned at = 0; at < sizeof value; at++) *out++ = ((const unsigned char *)&value)[at];
}
template <class T, int N> struct Box { T items[N]; };
"""


@dataclass
class Number:
    name: str
    dtype: np.dtype

    def leaves(self, path):
        return [path]

    def right(self, choices, arrays):
        """An argument, and the bytes that the kernel must get."""
        if self.dtype.kind in "iu":
            limits = np.iinfo(self.dtype)
            value = choices.choice([limits.min, limits.max, choices.randint(limits.min, limits.max)])
        else:
            value = choices.random() < 0.5 if self.dtype.kind == "b" else float(np.float32(choices.uniform(-900, 900)))
        typed = np.array(value, self.dtype)
        return choices.choice([value, value, typed[()]]), typed.tobytes()

    def wrong(self, choices, arrays):
        if self.dtype.kind in "iub":
            return choices.choice(
                [1.5, "1", None, 1 << 8 * self.dtype.itemsize, -1 - (1 << 8 * self.dtype.itemsize - 1)]
            )
        return choices.choice(["1.0", None, 1j, [1.0], arrays("f4")[0]])


@dataclass
class Pointer(Number):
    def right(self, choices, arrays):
        array, address = arrays(self.dtype)
        value, address = choices.choice([(array, address), (array, address), (address, address), (None, 0)])
        return value, address.to_bytes(8, "little")

    def wrong(self, choices, arrays):
        other = "f8" if self.dtype != "f8" else "f4"
        return choices.choice([arrays(other)[0], arrays(self.dtype, is_transposed=True)[0], 2.5, 7, "x", np.float32(1)])


@dataclass
class Array:
    of: object
    count: int

    def leaves(self, path):
        return [leaf for index in range(self.count) for leaf in self.of.leaves(f"{path}[{index}]")]

    def right(self, choices, arrays):
        items = [self.of.right(choices, arrays) for _ in range(self.count)]
        return [value for value, _ in items], b"".join(data for _, data in items)

    def wrong(self, choices, arrays):
        values = self.right(choices, arrays)[0]
        return choices.choice([values[1:], [*values[1:], self.of.wrong(choices, arrays)]])


@dataclass
class Struct:
    name: str
    fields: dict

    def leaves(self, path):
        return [leaf for name, each in self.fields.items() for leaf in each.leaves(f"{path}.{name}")]

    def right(self, choices, arrays):
        items = {name: each.right(choices, arrays) for name, each in self.fields.items()}
        by_name = {name: value for name, (value, _) in reversed(items.items())}
        value = choices.choice([by_name, tuple(value for value, _ in items.values())])
        return value, b"".join(data for _, data in items.values())

    def wrong(self, choices, arrays):
        values = {name: each.right(choices, arrays)[0] for name, each in self.fields.items()}
        name = choices.choice(list(values))
        wrong_field = values | {name: self.fields[name].wrong(choices, arrays)}
        lacking = {key: value for key, value in values.items() if key != name}
        return choices.choice([wrong_field, wrong_field, lacking, values | {"other": 1}, (*values.values(), 1), 1])


class Program:
    """`arrays(dtype, is_transposed=False)` must give a new matrix and its address."""

    def __init__(self, seed, count):
        self.choices, self.lines, self.kernels = random.Random(seed), [PRELUDE], {}
        for number in range(count):
            self.add_kernel(f"k{number}")
        self.source = "\n".join(self.lines)

    def add_kernel(self, name):
        types = [self.any_type() for _ in range(self.choices.randint(1, 7))]
        spelt = [each.name for each in types]
        body = " ".join(f"put(out, {leaf});" for at, each in enumerate(types) for leaf in each.leaves(f"p{at}"))
        head, tail, found_as = self.choices.choice([
            ("", "", name), ('extern "C"', "", name), ("namespace deep {", "}", f"deep::{name}"),
            ("template <class T, int N>", "", f"{name}<{spelt[0]}, -3>"),
        ])  # fmt: skip
        listed = [f"{'T' if 'template' in head and not at else each} p{at}" for at, each in enumerate(spelt)]
        self.lines.append(f"{head} __global__ void {name}({', '.join(listed)}, unsigned char *out) {{ {body} }} {tail}")
        self.kernels[found_as] = types

    def any_type(self, depth=0):
        name, dtype = self.choices.choice(list(NUMBERS.items()))
        kind = self.choices.choice(
            ["number", "number", "pointer", "pointer", "enum", "typedef", "struct", "box", "vector"]
        )
        new = f"T{len(self.lines)}"
        if kind == "pointer":
            return Pointer(self.choices.choice([f"{name} *", f"const {name} *"]), np.dtype(dtype))
        if kind == "enum" and np.dtype(dtype).kind in "iu":
            self.lines.append(f"namespace kinds {{ enum class {new} : {name} {{ A, B }}; }}")
            return Number(f"kinds::{new}", np.dtype(dtype))
        if kind == "vector":
            return Struct("float3", dict.fromkeys("xyz", Number("float", np.dtype("f4"))))
        if kind in ("number", "enum") or depth > 2:
            return Number(name, np.dtype(dtype))
        inner = [self.any_type(depth + 1) for _ in range(self.choices.randint(1, 4) if kind == "struct" else 1)]
        new = f"T{len(self.lines)}"
        if kind == "box":
            return Struct(f"Box<{inner[0].name}, 2>", {"items": Array(inner[0], 2)})
        if kind == "typedef":
            self.lines.append(f"typedef {inner[0].name} {new};")
            return type(inner[0])(**vars(inner[0]) | {"name": new})
        members = [f"{each.name} f{at};" for at, each in enumerate(inner)]
        style = self.choices.choice(["", "", "alignas(32)", "base"])
        if style == "base":
            self.lines.append(
                f"struct {new}Base {{ {members[0]} }}; struct {new} : {new}Base {{ {' '.join(members[1:])} }};"
            )
        else:
            self.lines.append(f"struct {style} {new} {{ {' '.join(members)} static const int other = 1; }};")
        return Struct(new, {f"f{at}": each for at, each in enumerate(inner)})

    def check(self, ops, arrays, launched):
        """`launched(launch, arguments, size)` adds the last argument, and gives what the kernel writes there."""
        import pytest

        for name, types in self.kernels.items():
            launch = ops[name][1, 1]
            for _ in range(3):
                values, data = zip(*(each.right(self.choices, arrays) for each in types), strict=True)
                assert launched(launch, values, len(b"".join(data))) == b"".join(data), (str(ops[name]), values)
                for at, each in enumerate(types):
                    with pytest.raises((TypeError, ValueError, OverflowError), match=rf"\(\) argument 'p{at}'"):
                        launch(*values[:at], each.wrong(self.choices, arrays), *values[at + 1 :], None)
