"""One converter for each role. Each fills the slots of a wrapper with lines of Cython.

In a line, `@name` stands for the position of that parameter among the Python arguments.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from cudagen.model import CType, Function, Named, Parameter, Pointer
from cudagen.plan.cython import Speller
from cudagen.plan.facts import Usage
from cudagen.plan.rows import Row
from cudagen.plan.rules import is_record
from cudagen.plan.table import Table


@dataclass(frozen=True)
class Input:
    annotation: str
    default: str | None = None
    name: str | None = None  # if it is not the parameter's


@dataclass(frozen=True)
class Output:
    code: str
    annotation: str


@dataclass
class Slots:
    passed: str  # to the C function
    input: Input | None = None
    output: Output | None = None
    declare: list[str] = field(default_factory=list)
    convert: list[str] = field(default_factory=list)  # needs no other parameter
    measure: str | None = None  # a call that tells how much room the outputs need
    prepare: list[str] = field(default_factory=list)  # once every parameter is converted
    finish: list[str] = field(default_factory=list)  # after success
    needs: list[str] = field(default_factory=list)  # other C functions that these lines call
    callbacks: str | None = None  # the Python callbacks that it hands over


@dataclass(frozen=True)
class Context:
    table: Table
    speller: Speller
    function: Function
    parameter: Parameter
    usages: Mapping[str, Usage]
    variables: Mapping[str, str]  # by parameter
    raises: bool

    @property
    def usage(self) -> Usage:
        return self.usages[self.parameter.name]

    @property
    def name(self) -> str:
        return self.variables[self.parameter.name]

    @property
    def at(self) -> str:
        return f"@{self.parameter.name}"

    @property
    def target(self) -> CType:
        pointer = self.table.api.resolve(self.parameter.type)
        assert isinstance(pointer, Pointer)
        return pointer.to

    def variable(self, ctype: CType, suffix: str = "", *, zeroed: bool = False) -> str:
        resolved = self.table.api.resolve(ctype)
        if not isinstance(resolved, Named | Pointer):  # an array or function, by a typedef
            ctype = Pointer(getattr(resolved, "of", ctype))
        plain = replace(ctype, const=False) if isinstance(ctype, Named | Pointer) else ctype
        is_pointer = isinstance(self.table.api.resolve(ctype), Pointer)
        is_enum = self.table.value(ctype).kind == "ENUM" if zeroed and not is_pointer else False
        zero = "NULL" if is_pointer else f"<{self.speller.spell(plain, '', 'c.')}>0" if is_enum else "0"
        return f"cdef {self.speller.spell(plain, self.name + suffix, 'c.')}" + f" = {zero}" * zeroed

    def other(self, name: str | int | None) -> str:
        if not isinstance(name, str):
            return str(name)
        parameter, dot, path = name.partition(".")
        return self.variables[parameter] + dot + path

    def type_of(self, name: str | None) -> CType:
        return next(p.type for p in self.function.signature.parameters if p.name == name)

    def take(self, row: Row) -> str:
        return f"take(call, {self.at}, {row.reference}, &{self.name})"

    def count(self) -> str:
        usage, count = self.usage, self.other(self.usage.count)
        if usage.per:
            return f"({count} - 1) // {self.other(usage.per)} + 1 if {count} and {self.other(usage.per)} else 0"
        return f"max({count}, {usage.minus}) - {usage.minus}" if usage.minus else count

    def measured(self, slots: Slots) -> str:
        """Ask the function in `size_from`, and return the variable that holds its answer."""
        sizer = next(f for f in self.table.api.functions if f.name == self.usage.size_from)
        arguments = []
        for parameter in sizer.signature.parameters:
            if isinstance(parameter.type, Pointer):
                slots.declare.append(self.variable(parameter.type.to, "_size", zeroed=True))
                arguments.append(f"&{self.name}_size")
            else:
                ours = next(p for p in self.function.signature.parameters if p.type == parameter.type)
                arguments.append(self.variables[ours.name])
        slots.measure, slots.needs = f"c.{sizer.name}({', '.join(arguments)})", [sizer.name]
        return f"{self.name}_size"

    def is_measured_count(self) -> bool:
        """Under --errors raise, a list query needs no count from its caller."""
        sized = any(u.size_from and u.count == self.parameter.name for u in self.usages.values())
        return self.raises and (sized or self.usage.query)


def plain_input(c: Context) -> Slots:
    if c.is_measured_count():
        return Slots(c.name, declare=[c.variable(c.parameter.type, zeroed=True)])
    usage = c.usage
    row = (
        c.table.value(c.parameter.type) if usage.field or usage.per_thread else c.table.used_as(usage, c.parameter.type)
    )
    slots = Slots(c.name, Input(row.as_address), declare=[c.variable(c.parameter.type)], convert=[c.take(row)])
    if row.kind == "INTEGER" and row.size == 4:
        slots.convert = [f"if not took_int32(call, {c.at}, &{c.name}): {c.take(row)}"]
    elif row.kind == "HANDLE" and row.size == 8:
        slots.convert = [f"if not took_handle(call, {c.at}, {row.reference}, &{c.name}): {c.take(row)}"]
    if usage.field:
        offset = next(member.offset for member in row.fields if member.name == usage.field)
        sizes = ", ".join(map(c.other, (usage.count, usage.height, usage.depth, usage.pitch, usage.rows)))
        slots.prepare = [f"require_volume(call, {c.at}, {offset}, {sizes})"]
    elif usage.height:
        sizes = ", ".join(map(c.other, (usage.count, usage.height, usage.pitch)))
        slots.prepare = [f"require_rows(call, {c.at}, {c.name}, {sizes})"]
    elif usage.count:
        counted_by = c.table.names.parameter(usage.count) if isinstance(usage.count, str) else "the function"
        if row.kind == "MEMORY" and not usage.optional:
            slots.prepare = [f'require_bytes(call, {c.at}, {c.name}, {c.count()}, "{counted_by}")']
        else:
            slots.prepare = [f'require(call, {c.at}, {c.count()}, "{counted_by}")']
    elif usage.role == "image":  # the library refuses a null one by itself
        slots.prepare = [f"if {c.name}: require_address(call, {c.at}, {c.name})"]
    if usage.role == "reference" and row.element:
        if row.element.bounds and not getattr(c.target, "const", False):
            slots.finish = [f"adopt_argument(call, {c.at})"]
        if row.element.holds_callbacks:
            slots.callbacks = f"callbacks_in(call, {c.at})"
    return slots


def stream_flags(c: Context) -> Slots:
    """Flags that choose a default stream. If they choose none, it is the one that the process has selected."""
    values = {member.name: member.value for enum in c.table.api.enums for member in enum.members}
    legacy, per_thread = values[str(c.usage.legacy)], values[str(c.usage.per_thread)]
    choose = f"if not {c.name} & {legacy | per_thread} and selects_per_thread_stream(call): {c.name} |= {per_thread}"
    return replace(plain_input(c), prepare=[choose])


def out(c: Context) -> Slots:
    if c.usage.type:
        row = c.table.spelled(c.usage.type)
        assert row and row.size <= 8
        output = Output(f"load({row.reference}, &{c.name})", row.gives)
        return Slots(f"&{c.name}", output=output, declare=[f"cdef uint64_t {c.name} = 0"])
    row = c.table.value(c.target)
    if row.kind == "TEXT" and c.usage.on_failure:
        row = c.table.text(optional=True)
    if not is_record(c.table.api, c.target):
        output = Output(f"load({row.reference}, &{c.name})", row.gives + " | None" * ("OPTIONAL" in row.flags))
        return Slots(f"&{c.name}", output=output, declare=[c.variable(c.target, zeroed=True)])
    made, pointer = f"{c.name}_struct", c.speller.spell(c.parameter.type, "", "c.")
    return Slots(
        c.name,
        output=Output(f"adopt({made})" if row.bounds else made, row.gives),
        declare=[c.variable(c.parameter.type)],
        prepare=[f"{made} = new_struct({row.reference})", f"{c.name} = <{pointer}>data_of({made})"],
    )


def inout(c: Context) -> Slots:
    row, slots = c.table.value(c.target), out(c)
    assert slots.output
    slots.input, slots.convert = Input(row.accepts), [c.take(row)]
    if c.usage.margin:
        slots.prepare.append(f"{c.name} -= min({c.name}, {c.usage.margin})")
    if c.usage.optional:
        slots.declare.append(f"cdef bint has_{c.name} = is_given(call, {c.at})")
        slots.passed = f"&{c.name} if has_{c.name} else NULL"
        slots.output = Output(f"{slots.output.code} if has_{c.name} else None", f"{row.gives} | None")
    return slots


def capacity(c: Context) -> Slots:
    """How many elements there is room for on the way in, and how many there are on the way out."""
    slots = out(c) if c.is_measured_count() else inout(c)
    if c.raises:
        slots.output = None
    if c.usage.query and slots.input:
        slots.input = replace(slots.input, default="0")
    elif c.usage.query:
        slots.measure = "@again"
    return slots


def out_list(c: Context) -> Slots:
    element, usage = c.table.value(c.target), c.usage
    slots = Slots(c.name, declare=[c.variable(c.parameter.type, zeroed=True), f"cdef size_t {c.name}_room"])
    room = length = f"{c.name}_room"
    if usage.size_from and not usage.count:
        count = c.measured(slots)
    else:
        count = c.count()
        if usage.size_from and c.raises:
            slots.prepare.append(f"{count} = {c.measured(slots)}")
        if c.raises and c.usages[str(usage.count)].role == "capacity" if isinstance(usage.count, str) else False:
            length = f"min({room}, {count})"
    if usage.skipped_by:
        slots.input = Input("bool", "False", usage.skipped_by)
        count = f"0 if is_true(call, {c.at}) else {count}"
    slots.prepare += [f"{room} = {count}", f"make_room(call, {element.reference}, {room}, &{c.name})"]
    slots.output = Output(f"load_list({element.reference}, {c.name}, {length})", f"list[{element.gives}]")
    return slots


def borrowed_list(c: Context) -> Slots:
    """The library points to an array of its own, which is copied at once."""
    assert isinstance(c.target, Pointer)
    element = c.table.value(c.target.to)
    output = Output(f"load_list({element.reference}, {c.name}, {c.count()})", f"list[{element.gives}]")
    return Slots(f"&{c.name}", output=output, declare=[c.variable(c.target, zeroed=True)])


def out_bytes(c: Context) -> Slots:
    row = c.table.output_text(1, c.usage)
    return Slots(
        c.name,
        output=Output(f"load_text({row.reference}, {c.name}, {c.count()})", row.gives),
        declare=[c.variable(c.parameter.type)],
        prepare=[f"make_room(call, {row.reference}, {c.count()}, &{c.name})"],
    )


def fill(c: Context) -> Slots:
    """The caller's buffer is filled; with none, the data is returned."""
    row, made = c.table.output_text(1, c.usage), f"{c.name}_bytes"
    slots = Slots(c.name, Input("_Memory", "None"), declare=[c.variable(c.parameter.type)])
    size = c.measured(slots)
    slots.prepare = [f"{made} = take_filled(call, {c.at}, {size}, &{c.name})"]
    code = f"load_text({row.reference}, {c.name}, {size})" if "DECODED" in row.flags else made
    slots.output = Output(code, row.gives)
    return slots


def _choices(c: Context, *, as_words: bool = False) -> str:
    """The arguments that the variant functions begin with."""
    selector = c.type_of(c.usage.selector)
    keys = selector.to if isinstance(selector, Pointer) else selector
    return f"call, {c.at}, {c.table.choices(keys, as_words=as_words).reference}, {c.other(c.usage.selector)}"


def _told_size(c: Context) -> list[str]:
    is_told = isinstance(c.usage.count, str) and c.usages[c.usage.count].role == "variant_size"
    return [f"{c.other(c.usage.count)} = {c.name}.size"] * is_told


def variant_in(c: Context) -> Slots:
    prepare = [f"variant_in({_choices(c)}, &{c.name})", *_told_size(c)]
    return Slots(f"{c.name}.data", Input("Any"), declare=[f"cdef Variant {c.name}"], prepare=prepare)


def variant_out(c: Context) -> Slots:
    size = c.count() if c.usage.count and not _told_size(c) else "0"
    return Slots(
        f"{c.name}.data",
        Input("_Buffer | None", "None"),
        Output(f"load_variant(&{c.name})", "Any"),
        declare=[f"cdef Variant {c.name}"],
        prepare=[f"variant_out({_choices(c)}, {size}, &{c.name})", *_told_size(c)],
    )


def variant_size(c: Context) -> Slots:
    """The size of a variant, which the wrapper knows."""
    return replace(out(c), output=None)


def variant_word(c: Context) -> Slots:
    prepare = [f"variant_word({_choices(c, as_words=True)}, &{c.name})"]
    return Slots(c.name, Input("Any"), declare=[c.variable(c.parameter.type)], prepare=prepare)


def variants_out(c: Context) -> Slots:
    sizes = c.other(c.usage.sizes) if c.usage.sizes else "NULL"
    count, variants = c.other(c.usage.count), f"{c.name}_variants"
    return Slots(
        c.name,
        Input("Sequence[_Buffer | None] | None", "None"),
        Output(f"load_variants({variants}, {count})", "list[Any]"),
        declare=[c.variable(c.parameter.type), f"cdef Variant *{variants}"],
        prepare=[f"{variants} = variants_out({_choices(c)}, {sizes}, {count}, &{c.name})"],
    )


def options(c: Context) -> Slots:
    prepare = [f"take_options({_choices(c, as_words=True)}, {c.count()}, &{c.name})"]
    annotation = "Sequence[Any] | _Buffer | None"
    return Slots(c.name, Input(annotation), declare=[c.variable(c.parameter.type)], prepare=prepare)


def callback(c: Context) -> Slots:
    row, data = c.table.value(c.parameter.type), c.usage.data
    where = (
        f"{c.at}, {f'@{data}' if data else -1}, {row.reference}, &{c.name}, {f'&{c.other(data)}' if data else 'NULL'}"
    )
    if not row.trampoline:
        return plain_input(c)
    slots = Slots(c.name, Input(row.accepts), declare=[c.variable(c.parameter.type)])
    slots.convert, slots.callbacks = [f"{c.name}_python = take_callback(call, {where})"], f"{c.name}_python"
    return slots


def user_data(c: Context) -> Slots:
    """Its callback's converter fills it in."""
    function = next(name for name, usage in c.usages.items() if usage.data == c.parameter.name)
    if not c.table.value(c.type_of(function)).trampoline:
        return plain_input(c)
    return Slots(c.name, Input("object"), declare=[c.variable(c.parameter.type)])


_INPUTS = (
    "value", "dimension", "text", "source", "destination", "address", "bare_address", "any_handle", "image",
    "raw", "reference", "list", "kernel_arguments",
)  # fmt: skip
CONVERTERS: dict[str, Callable[[Context], Slots]] = dict.fromkeys(_INPUTS, plain_input) | {
    converter.__name__: converter
    for converter in (
        stream_flags, out, inout, capacity, out_list, borrowed_list, out_bytes, fill, callback, user_data,
        variant_in, variant_out, variant_size, variant_word, variants_out, options,
    )
}  # fmt: skip
# These read what the others have checked, so they prepare last.
LATE = ("variants_out", "options")
