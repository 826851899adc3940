# One call: its arguments on the way in.

cdef enum:
    STACK_BYTES = 4096

cdef extern from "_core.h":
    """
    /* Out of line, so that `take` needs almost no stack frame. */
    __attribute__((noinline)) static int cg_take_any(cg_Call *, int, cg_Type *, void *);
    """


cdef PyObject *dispatch(
    Library *library, Function *function, PyObject **arguments, Py_ssize_t count, PyObject *names
) except NULL:
    cdef char[STACK_BYTES] stack
    cdef PyObject *ordered[CG_MAX_ARGUMENTS]
    cdef Scope scope
    cdef Call call
    cdef PyObject *result
    open_scope(&scope, library, stack, sizeof(stack))
    call.library, call.function, call.arguments, call.scope = library, function, arguments, &scope
    call.has_operand, call.has_noted_failure, call.has_sequel = 0, False, False
    call.zero_scalars, call.footprints = 0, NULL
    with cython.critical_section(lock):
        if names or count != function.count:
            order_arguments(function, arguments, count, <tuple>names if names else (), ordered)
            call.arguments = ordered
        result = function.wrapper(&call)
        if scope.cleanups or scope.operands:
            close_scope(&scope)
        if result == NULL:
            blame(&call)
    return result


cdef int blame(Call *call) except -1:
    try:
        reraise()
    except BaseException as problem:
        if call.scope.converting >= 0:
            name = parameter_names(call.function)[call.scope.converting][0]
            explain(problem, f"{label(call.function)} argument {name!r}")
        raise


cdef int explain(problem, str subject) except -1:
    """Say what the problem is about, unless it is an exception of the user's own."""
    is_plain = type(problem) in (TypeError, ValueError, OverflowError, BufferError, NotImplementedError)
    if is_plain and len(problem.args) == 1:
        problem.args = (f"{subject}: {problem.args[0]}",)
    return 0


cdef str label(Function *function):
    return f"{text(function.method.ml_name)}()"


cdef list parameter_names(Function *function):
    return [names.split("|") for names in text(function.parameters).split()]


cdef int order_arguments(
    Function *function, PyObject **arguments, Py_ssize_t count, tuple names, PyObject **ordered
) except -1:
    cdef Py_ssize_t index, position
    if count > function.count:
        raise TypeError(f"{label(function)} takes at most {function.count} arguments ({count} given)")
    for index in range(function.count):
        ordered[index] = arguments[index] if index < count else NULL
    if names and function.positions == NULL:
        positions = {name: i for i, aliases in enumerate(parameter_names(function)) for name in aliases}
        Py_INCREF(positions)
        function.positions = <PyObject *>positions
    for index in range(len(names)):
        position = (<dict>function.positions).get(names[index], -1)
        if position < 0:
            raise TypeError(f"{label(function)} got an unexpected keyword argument {names[index]!r}")
        if ordered[position]:
            raise TypeError(f"{label(function)} got multiple values for argument {names[index]!r}")
        ordered[position] = arguments[count + index]
    for index in range(count, function.required):
        if ordered[index] == NULL:
            raise TypeError(f"{label(function)} missing required argument {parameter_names(function)[index][0]!r}")
    return 0


cdef bint is_given(Call *call, int index) noexcept:
    return index >= 0 and call.arguments[index] != NULL and call.arguments[index] != <PyObject *>None


cdef Struct struct_given(Call *call, int index):
    """Return None for any other argument, such as an address in place of a record."""
    value = <object>call.arguments[index] if is_given(call, index) else None
    return value if isinstance(value, Struct) else None


cdef bint is_true(Call *call, int index) except -1:
    return is_given(call, index) and bool(<object>call.arguments[index])


cdef int take(Call *call, int index, Type *type, void *value) except -1:
    """Convert one argument. An optional one that is left out leaves `value` as it is."""
    cdef PyObject *argument = call.arguments[index]
    call.room[index] = CG_UNKNOWN
    if argument == NULL or put_as_it_is(type, argument, value):
        return 0
    return take_any(call, index, type, value)


cdef int take_any "cg_take_any"(Call *call, int index, Type *type, void *value) except -1:
    cdef Operand *earlier = call.scope.operands
    call.scope.converting = index
    put(type, <object>call.arguments[index], value, call.scope, &call.room[index])
    if call.scope.operands != earlier:
        call.operands[index] = call.scope.operands
        call.has_operand |= <uint64_t>1 << index
    call.scope.converting = -1
    return 0


cdef size_t length_of(Call *call, int index) except? 0:
    if call.room[index] == CG_UNKNOWN and is_given(call, index) and <object>call.arguments[index]:
        call.scope.converting = index
        raise TypeError("expected a list, since an address does not tell its length")
    return 0 if call.room[index] == CG_UNKNOWN else call.room[index]
