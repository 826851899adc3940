# Work that reaches its stream only after its call has returned: at the end of the thread's group, or, if the status
# says that it is in progress, whenever a thread of the library's gets to it.
#
# Such a call takes the first two steps of streams.pxi, so that it is checked and has the homes of its own moment. It is
# then put off: a copy of the call holds the operands, and takes the other two steps once the work is seen queued.

@cython.final
@cython.internal
@cython.no_gc
cdef class LateWork:
    cdef Call call
    cdef Scope scope
    cdef char[512] stack
    cdef uint64_t handle  # that can be asked whether it is busy
    cdef list arguments  # the library may read a struct or a stream until then

    def __dealloc__(self):
        close_scope(&self.scope)


@cython.final
@cython.internal
cdef class Group:
    """It is in its thread's own dict, under the library's module."""

    cdef int depth
    cdef list works


cdef inline Group group_of(Call *call):
    return (<dict>PyThreadState_GetDict()).get(<object>call.library.module)


cdef bint is_in_group(Call *call) except -1:
    return group_of(call) is not None


cdef int begin_group(Call *call) except -1:
    cdef Group group = group_of(call)
    if group is None:
        group = Group.__new__(Group)
        group.works = []
        (<dict>PyThreadState_GetDict())[<object>call.library.module] = group
    group.depth += 1
    return 0


cdef int put_off(Call *call, uint64_t handle) except -1:
    cdef LateWork work = LateWork.__new__(LateWork)
    cdef Operand *operand = call.scope.operands
    cdef Operand *copy
    cdef Group group = group_of(call)
    open_scope(&work.scope, call.library, work.stack, sizeof(work.stack))
    work.scope.stream, work.scope.work, work.scope.device = call.scope.stream, call.scope.work, call.scope.device
    work.call, work.handle = call[0], handle
    work.call.scope, work.call.arguments = &work.scope, NULL
    work.arguments = [<object>call.arguments[at] for at in range(call.function.count) if is_given(call, at)]
    while operand:
        held = held_of(operand)
        copy = add_operand(&work.scope, operand)
        copy.held, copy.axes, operand = Py_NewRef(<PyObject *>held), held.operand.axes, operand.next
    if group is None:
        return leave_to_library(work)
    group.works.append(work)
    return 0


cdef int prepare_to_end_group(Call *call) except -1:
    """A home stream may have been given more work since the call, and the group's comes after that."""
    cdef LateWork work
    cdef Group group = group_of(call)
    for work in group.works if group is not None and group.depth == 1 else ():
        if work.scope.operands:
            with nogil:
                decide_and_wait(&work.call)
    return 0


cdef int end_group(Call *call, bint is_in_progress) except -1:
    """A group that fails is over too, and some of its work may have been queued."""
    cdef Group group = group_of(call)
    if group is None:
        return 0
    group.depth -= 1
    if group.depth:
        return 0
    del (<dict>PyThreadState_GetDict())[<object>call.library.module]
    for work in group.works:
        if is_in_progress:
            leave_to_library(work)
        else:
            finish_work(work)
    return 0


cdef int leave_to_library(LateWork work) except -1:
    if work.call.has_sequel and work.call.is_capturing > 0:  # the graph may be gone by the time that we are told
        finish_work(work)
    state.late_work.setdefault((<uintptr_t>work.call.library, work.handle), []).append(work)
    return 0


cdef int settle_late_work(Call *call, uint64_t handle, AskHandle is_busy) except -1:
    """Finish what the library has queued by now. `is_busy` is null once the handle has been destroyed.

    Only a call that is given the handle may ask about it, since another package may destroy it at any other time.
    """
    if not state.late_work:
        return 0
    key = (<uintptr_t>call.library, handle)
    if key in state.late_work and not (is_busy and is_busy(handle)):
        for work in state.late_work.pop(key, ()):
            finish_work(work)
    return check_answer()


cdef int finish_work(LateWork work) except -1:
    if work.call.has_sequel:
        work.call.has_sequel = False
        with nogil:
            after_work(&work.call, 0, False)
        keep_for_work(&work.call)
    return 0


cdef void *storage_in(handle) noexcept:
    return (<Handle>handle).storage


cdef int leave_to_be_filled(Call *call, made) except -1:
    """The library may write to the new handle's own storage later, so the object lives until it is destroyed."""
    cdef Handle handle = made
    if handle.type.flags & CG_DESTROYABLE:
        begin_life(handle)
    if call.is_late:
        state.late_handles = [each for each in state.late_handles if not is_destroyed(each)] + [handle]
    return 0
