# Python callables as C callbacks. The library is given a trampoline, and a token as its user data.

@cython.final
@cython.internal
cdef class Callback:
    cdef object function, data
    cdef object owner_of_data
    cdef uintptr_t token
    cdef bint has_run, runs_once, is_kept_for_good
    cdef bint has_own_trampoline  # whose address is its token
    cdef object __weakref__

    def __dealloc__(self):
        state.callbacks_by_token.pop(self.token, None)


cdef object identity_of(function, data):
    # A bound method is a new object each time it is named, and so is a large int.
    parts = (id(function.__self__), id(function.__func__)) if hasattr(function, "__func__") else id(function)
    return parts, data if type(data) is int else (id(data),)


cdef int make_current(Callback callback) except -1:
    """A callback with no user data runs within the call, so its thread tells which it is."""
    (<dict>PyThreadState_GetDict())[lock] = callback.token
    return 0


cdef Callback find_callback(uintptr_t token):
    reference = state.callbacks_by_token.get(token or (<dict>PyThreadState_GetDict()).get(lock))
    callback = None if reference is None else reference()
    if callback is None:
        raise RuntimeError(
            "The library called a Python callback after the graph or struct that kept it was gone, or after its "
            "`lifetime` had ended. The library's TOML can give it a longer one."
        )
    return callback


cdef bint is_python_callable(value) except -1:
    return callable(value) and not flags_of(value) & HOLDS_ADDRESS and not isinstance(value, type)


cdef Callback new_callback(function, data):
    drain_retired(NULL)  # pending calls run only on the main thread, which may be blocked
    for earlier in state.kept.get(identity_of(function, data), ()):  # so that one that is kept for good is kept once
        return earlier
    cdef Callback callback = Callback.__new__(Callback)
    callback.function, callback.data, callback.token = function, data, new_token()
    state.callbacks_by_token[callback.token] = PyWeakref_NewRef(callback, None)
    return callback


cdef void *function_address(Type *type, value) except? NULL:
    if value is not None and callable(value) and flags_of(value) & HOLDS_ADDRESS:
        if (id(value),) not in state.kept:  # it is called directly, so no one learns when the library is done with it
            keep((id(value),), value)
        return address_held_by(value)
    return <void *><uintptr_t>handle_bits(type, value)


cdef list take_callback(Call *call, int index, int data_index, Type *type, void *function, void *data):
    """What the library is about to learn of and must be kept: a Python callback, a C function's data, or nothing."""
    cdef Referent referent
    value = <object>call.arguments[index]
    if not is_python_callable(value):
        call.scope.converting = index
        write_pointer(function, function_address(type, value))
        call.scope.converting = -1
        if data_index < 0:
            return None
        call.scope.converting = data_index
        referent = put_to_last(&USER_DATA, <object>call.arguments[data_index], data)
        if referent is not None:
            hold(call.scope, referent)
        call.scope.converting = -1
        return None if referent is None else [referent]
    user_data = <object>call.arguments[data_index] if data_index >= 0 else None
    recent = state.recent_callbacks.get(<uintptr_t>call.function) if state.recent_callbacks else None
    cdef Callback callback = recent.get(identity_of(value, user_data)) if recent else None
    if callback is None:
        callback = new_callback(value, user_data)
    call.scope.converting = index
    hold(call.scope, callback)
    call.scope.converting = -1
    write_pointer(function, type.trampoline)
    if data_index >= 0:
        write_pointer(data, <void *>callback.token)
    else:
        make_current(callback)
    return [callback]


cdef list take_callback_with_no_data(Call *call, int index, Type *type, void *function):
    value = <object>call.arguments[index]
    if not is_python_callable(value):
        return take_callback(call, index, -1, type, function, NULL)
    cdef Callback callback = new_callback(value, <uintptr_t>type.numbered)  # so that no other type finds it
    cdef size_t number = 0
    call.scope.converting = index
    if not callback.has_own_trampoline:
        while type.numbered[number] and <uintptr_t>type.numbered[number] in state.callbacks_by_token:
            number += 1
        if type.numbered[number] == NULL:
            raise ValueError(f"{number} callables of this type are kept already, which is the limit. Give one of those")
        reference = state.callbacks_by_token.pop(callback.token)
        callback.token, callback.has_own_trampoline = <uintptr_t>type.numbered[number], True
        state.callbacks_by_token[callback.token] = reference
    hold(call.scope, callback)
    call.scope.converting = -1
    write_pointer(function, <void *>callback.token)
    return [callback]


cdef Type USER_DATA
USER_DATA.kind, USER_DATA.flags, USER_DATA.size = CG_MEMORY, CG_OPAQUE, sizeof(void *)


cdef Referent referent_for(Callback callback):
    """It counts as memory, so that a graph or a stream keeps it as it would a buffer."""
    cdef Referent referent = Referent.__new__(Referent)
    referent.callback, referent.memory, referent.room = callback, [callback], CG_UNKNOWN
    return referent


cdef Callback callback_at(Struct owner, char *slot):
    cdef Referent referent = referent_at(owner, slot)
    return None if referent is None else referent.callback


cdef object get_callback_field(Struct owner, const Field *field, char *slot):
    """Either field of the pair: the function, or its user data."""
    cdef bint is_function = not field.is_user_data
    callback = callback_at(owner, slot if is_function else slot + field.to_partner)
    if callback is None:
        return load(field.type, slot)
    return callback.function if is_function else callback.data


cdef int set_callback_field(Struct owner, const Field *field, char *slot, value) except -1:
    cdef bint is_function = not field.is_user_data
    cdef char *function_slot = slot if is_function else slot + field.to_partner
    cdef char *data_slot = slot + field.to_partner if is_function else slot
    cdef Referent referent, data_referent = referent_at(owner, data_slot)
    former = callback_at(owner, function_slot)
    if is_function and not is_python_callable(value):
        address = <uintptr_t>function_address(field.type, value)
        if former is not None:
            assign(owner, &USER_DATA, data_slot, former.data)
        return point(owner, function_slot, <void *><uintptr_t>address, None)
    if not is_function and former is None:
        return assign(owner, &USER_DATA, data_slot, value)
    # A new callback each time, so that copies of the struct, and nodes made from it, keep theirs.
    if not is_function:
        referent = referent_for(new_callback(former.function, value))
    elif former is not None:
        referent = referent_for(new_callback(value, former.data))
    else:
        referent = referent_for(new_callback(value, <uintptr_t>read_pointer(data_slot)))
        referent.callback.owner_of_data = data_referent
    cdef void *token = <void *>referent.callback.token
    if is_function:
        state.trampolines.add(<uintptr_t>field.type.trampoline)
    point(owner, function_slot, field.type.trampoline if is_function else read_pointer(function_slot), referent)
    return point(owner, data_slot, token, None)


cdef int adopt_callbacks(filled) except -1:
    """The library has given back a struct, and any token in it must keep its callback alive again."""
    return adopt_within(<Struct>filled, (<Struct>filled).type, (<Struct>filled).data) if state.trampolines else 0


cdef int adopt_within(Struct owner, Type *type, char *data) except -1:
    cdef const Field *fields = <const Field *>type.rows
    for index in range(type.count):
        slot = data + fields[index].offset
        if fields[index].type.kind == CG_STRUCT and fields[index].type.flags & CG_OWNS:
            adopt_within(owner, fields[index].type, slot)
        elif fields[index].type.kind == CG_CALLBACK and <uintptr_t>read_pointer(slot) in state.trampolines:
            reference = state.callbacks_by_token.get(<uintptr_t>read_pointer(slot + fields[index].to_partner))
            if reference is not None and (callback := reference()) is not None:
                point(owner, slot, read_pointer(slot), referent_for(callback))
    return 0


cdef list callbacks_in(Call *call, int index):
    """Those that a struct argument's fields hold, and any memory that may be a C function's data."""
    cdef Struct owner = struct_given(call, index)
    if owner is None or not owner.referents:
        return None
    cdef uintptr_t slot, start = <uintptr_t>owner.data
    cdef Referent referent
    found = []
    for slot, referent in owner.referents.items():
        if lies_within(slot, start, owner.type.size) and referent.memory is not None:
            found.append(referent.callback or referent)
    return found
