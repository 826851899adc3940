# Python callables as C callbacks. The library is given a trampoline, and a token as its user data;
# _callbacks.py knows what each token stands for.

cdef bint is_python_callable(value) except -1:
    return callable(value) and not flags_of(value) & HOLDS_ADDRESS and not isinstance(value, type)


cdef object new_callback(function, data):
    drain_retired(NULL)  # pending calls run only on the main thread, which may be blocked
    return helper("_callbacks").callback_for(function, data)


cdef void *function_address(Type *type, value) except? NULL:
    if value is not None and callable(value) and flags_of(value) & HOLDS_ADDRESS:
        return address_in(helper("_callbacks").address_of(value))
    return <void *><uintptr_t>handle_bits(type, value)


cdef list take_callback(Call *call, int index, int data_index, Type *type, void *function, void *data):
    """The Python callbacks that the library is about to learn of: one or none."""
    value = <object>call.arguments[index]
    if not is_python_callable(value):
        call.converting = index
        write_pointer(function, function_address(type, value))
        call.converting = -1
        if data_index >= 0:
            take(call, data_index, &USER_DATA, data)
        return None
    callback = new_callback(value, <object>call.arguments[data_index] if data_index >= 0 else None)
    hold(call.scope, callback)
    write_pointer(function, type.trampoline)
    if data_index >= 0:
        write_pointer(data, address_in(callback.token))
    else:
        callback.make_current()
    return [callback]


cdef Type USER_DATA
USER_DATA.kind, USER_DATA.flags, USER_DATA.size = CG_MEMORY, CG_OPAQUE, sizeof(void *)


cdef object callback_at(Struct owner, char *slot):
    cdef Target target = target_at(owner, slot)
    return None if target is None else target.callback


cdef object get_callback_field(Struct owner, const Field *field, char *slot):
    """Either field of the pair: the function, or its user data."""
    cdef bint is_function = field.type.kind == CG_CALLBACK
    callback = callback_at(owner, slot if is_function else slot + field.partner)
    if callback is None:
        return load(field.type, slot)
    return callback.function if is_function else callback.data


cdef int set_callback_field(Struct owner, const Field *field, char *slot, value) except -1:
    cdef bint is_function = field.type.kind == CG_CALLBACK
    cdef char *function_slot = slot if is_function else slot + field.partner
    cdef char *data_slot = slot + field.partner if is_function else slot
    cdef Target target, data_target = target_at(owner, data_slot)
    former = callback_at(owner, function_slot)
    if is_function and not is_python_callable(value):
        address = <uintptr_t>function_address(field.type, value)
        if former is not None:
            assign(owner, &USER_DATA, data_slot, former.data)
        return point(owner, function_slot, <void *><uintptr_t>address, None)
    if not is_function and former is None:
        return assign(owner, &USER_DATA, data_slot, value)
    # A new callback each time, so that copies of the struct, and nodes made from it, keep theirs.
    target = new_target()
    if not is_function:
        target.callback = new_callback(former.function, value)
    elif former is not None:
        target.callback = new_callback(value, former.data)
    else:
        target.callback = new_callback(value, <uintptr_t>read_pointer(data_slot))
        target.callback.keep(data_target)
    cdef void *token = address_in(target.callback.token)
    point(owner, function_slot, field.type.trampoline if is_function else read_pointer(function_slot), target)
    return point(owner, data_slot, token, None)


cdef list callbacks_in(Call *call, int index):
    """Those that a struct argument's fields hold."""
    if not is_given(call, index) or not (<Struct>call.arguments[index]).targets:
        return None
    cdef Struct owner = <Struct>call.arguments[index]
    cdef uintptr_t slot, start = <uintptr_t>owner.data
    found = [callback_at(owner, <char *>slot) for slot in owner.targets if slot - start < owner.type.size]
    return [callback for callback in found if callback is not None]


cdef int keep_until_called(list callbacks) except -1:
    for callback in callbacks or ():
        callback.keep_until_called()
    return 0


cdef int keep_forever(list callbacks) except -1:
    for callback in callbacks or ():
        callback.keep_forever()
    return 0


cdef void *keep_until_retired(list callbacks) except NULL:
    """The token to give to `retire`."""
    return address_in(helper("_callbacks").hold(callbacks))


cdef void retire(void *token) noexcept nogil:
    """Let go of what the token holds, but later: finalizers may call CUDA, which CUDA's own threads must not."""
    cdef Retired *node = <Retired *>malloc(sizeof(Retired))
    if node:
        node.token = token
        push_retired(node)
        if Py_IsInitialized() and not Py_IsFinalizing():
            Py_AddPendingCall(drain_retired, NULL)


cdef int drain_retired(void *unused) noexcept:
    cdef Retired *node = take_retired()
    cdef Retired done
    while node:
        done = node[0]
        free(node)
        node = done.next
        helper("_callbacks").let_go(<uintptr_t>done.token)
    return 0


cdef void invoke(Type *type, void *token, void **arguments, void *result) noexcept nogil:
    # Work may still be queued when the interpreter ends.
    if Py_IsInitialized() and not Py_IsFinalizing():
        with gil:
            run_callback(type, token, arguments, result)


cdef void run_callback(Type *type, void *token, void **arguments, void *result) noexcept:
    cdef const Field *parameters = <const Field *>type.rows
    cdef size_t room
    if result and type.element.kind == CG_ENUM:
        write_bits(result, type.element.size, 1)  # a status that is not success, in case it raises
    callback = helper("_callbacks").find(<uintptr_t>token)
    data = callback.data
    try:
        with cython.critical_section(lock):
            values = [
                data if parameters[i].partner else load(parameters[i].type, arguments[i])
                for i in range(type.count)
            ]
        answer = callback.function(*values)
        if result:
            with cython.critical_section(lock):
                put(type.element, 0 if answer is None else answer, result, NULL, &room)
    finally:
        if callback.was_last_call():
            retire(token)
