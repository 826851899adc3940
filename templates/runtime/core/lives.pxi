# Handles that the library follows without a check, so that one which is destroyed or another's would crash it.
#
# What is known goes with the object that stands for the handle, and not with its value: C code may make or destroy
# another at the same address at any time. So a handle from elsewhere is never refused.

@cython.final
@cython.internal
cdef class Life:
    cdef object handle  # held, so that no other object gets its id
    cdef object value
    cdef Type *type
    cdef bint is_over

cdef dict lives = {}  # by the object's id
cdef dict living = {}  # those that the library gave, by value
cdef Py_ssize_t next_sweep = 64


cdef object begin_life(Type *type, handle):
    if int(handle) >= CG_FIRST_PAGE:  # small ints are shared
        life = new_life(type, handle)
        living[life.value] = life
    return handle


cdef Life new_life(Type *type, handle):
    global next_sweep
    cdef Life life
    if len(lives) >= next_sweep:
        for key, life in list(lives.items()):
            if references_to(<PyObject *>life.handle) == 1:
                del lives[key]
                if living.get(life.value) is life:
                    del living[life.value]
        next_sweep = 2 * len(lives) + 64
    life = Life.__new__(Life)
    life.handle, life.value, life.type = handle, int(handle) + 1 - 1, type  # an int of its own
    lives[id(handle)] = life
    return life


cdef int check_life(Call *call, int index, Type *type) except -1:
    handle = <object>call.arguments[index]
    cdef Life life = lives.get(id(handle))
    if life is None or life.value != int(handle):  # the library clears a handle's storage, or C code fills it again
        return 0
    call.converting = index
    if strcmp(life.type.name, type.name):
        expected, given = text(type.library.name), text(life.type.library.name)
        raise TypeError(f"expected a handle of {expected}, and this is one of {given}")
    if life.is_over:
        raise ValueError("this handle has been destroyed")
    call.converting = -1
    return 0


cdef int end_life(Call *call, int index, Type *type) except -1:
    """Before the call, since another thread may try the same."""
    check_life(call, index, type)
    handle = <object>call.arguments[index]
    if not isinstance(handle, (int, Handle)) or int(handle) < CG_FIRST_PAGE:
        return 0
    cdef Life life = living.get(int(handle))
    if life is not None and not strcmp(life.type.name, type.name):
        life.is_over = True
        del living[life.value]
    if isinstance(handle, int):  # the library clears any other
        new_life(type, handle).is_over = True
    elif life is not None and life.handle is handle:
        del lives[id(handle)]
    return 0
