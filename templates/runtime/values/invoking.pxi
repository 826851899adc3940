# The library calls a Python callback: on any thread, and perhaps as the interpreter ends.

cdef enum:
    MOST_MILLISECONDS_AT_EXIT = 3000


cdef inline bint enter_callback() noexcept nogil:
    """Count this thread as one that runs Python for the library. Return False if that is no longer allowed."""
    cg_thread.running_callbacks += 1
    cg_atomic_add(&cg_shared.running_callbacks, 1)
    if cg_atomic_read(&cg_shared.is_ending):
        leave_callback()
        return False
    return True


cdef inline void leave_callback() noexcept nogil:
    cg_thread.running_callbacks -= 1
    cg_atomic_add(&cg_shared.running_callbacks, -1)


cdef void raise_later(problem) noexcept:
    """Have the main thread raise what a signal's handler raised where no one could catch it."""
    Py_AddPendingCall(raise_pending, Py_NewRef(<PyObject *>problem))


cdef int raise_pending(void *problem) noexcept:
    PyErr_SetObject(type(<object>problem), <object>problem)
    Py_XDECREF(<PyObject *>problem)
    return -1


@cython.final
@cython.internal
cdef class Catcher:
    """While a wrapper holds this, it gets what the callbacks on its thread raise."""

    cdef object caught
    cdef void *outer

    def __dealloc__(self):
        cg_thread.catcher = self.outer


cdef object catch_from_callbacks():
    cdef Catcher catcher = Catcher.__new__(Catcher)
    catcher.outer, cg_thread.catcher = cg_thread.catcher, <void *>catcher
    return catcher


cdef int raise_from_callbacks(catcher) except -1:
    caught, (<Catcher>catcher).caught = (<Catcher>catcher).caught, None
    if caught is not None:
        raise caught
    return 0


cdef void invoke(Type *type, void *token, void **arguments, void *result) noexcept nogil:
    # Work may still be queued when the interpreter ends.
    if Py_IsInitialized() and enter_callback():
        with gil:
            run_callback(type, token, arguments, result)
        leave_callback()


cdef void run_callback(Type *type, void *token, void **arguments, void *result) noexcept:
    """Run it with the GIL. What it raises goes to sys.unraisablehook."""
    cdef Catcher catcher = <Catcher>cg_thread.catcher if cg_thread.catcher else None
    if result and is_integer_like(type.element):
        write_bits(result, type.element.size, 1)  # in case it raises: a status that is not success, or "cancel"
    if catcher is not None and catcher.caught is not None:
        return
    try:
        call_back(find_callback(<uintptr_t>token), type, arguments, result)
    except BaseException as problem:
        if catcher is not None:
            catcher.caught = problem
        elif errors.is_from_signal(problem):
            raise_later(problem)
        else:
            raise


cdef int call_back(Callback callback, Type *type, void **arguments, void *result) except -1:
    cdef const Field *parameters = <const Field *>type.rows
    cdef size_t room
    data, has_data = callback.data, not callback.has_own_trampoline
    try:
        with cython.critical_section(lock):
            values = [
                data if parameters[i].is_user_data and has_data else load(parameters[i].type, arguments[i])
                for i in range(type.count)
            ]
        answer = callback.function(*values)
        if result:
            with cython.critical_section(lock):
                put(type.element, 0 if answer is None else answer, result, NULL, &room)
    finally:
        make_current(callback)  # the function may have made another one current
        with cython.critical_section(lock):
            callback.has_run = True
            if callback.runs_once:
                retire(<void *>callback.token)
    return 0


@cython.final
@cython.internal
cdef class CallbackShutdown:
    """atexit drops this after its last function has run, and before other threads are stopped for good.

    A callback that was stopped halfway would block its stream, and so any later call that waits for that.
    """

    cdef bint is_exiting

    def __call__(self):
        self.is_exiting = True

    def __dealloc__(self):
        if not self.is_exiting:  # atexit was only cleared, as it is in a forked child of multiprocessing
            Py_AddPendingCall(register_shutdown, NULL)
            return
        cdef int waited = 0
        cg_atomic_add(&cg_shared.is_ending, 1)
        state.exiting_thread = PyThread_get_thread_ident()
        with nogil:
            while cg_atomic_read(&cg_shared.running_callbacks) and waited < MOST_MILLISECONDS_AT_EXIT:
                cg_sleep(1000)
                waited += 1
        if cg_atomic_read(&cg_shared.running_callbacks):
            for address in state.libraries:
                (<Library *><uintptr_t>address).dispatch = <Dispatch>refuse_call


cdef object refuse_call(Library *library, Function *function, PyObject **arguments, Py_ssize_t count, PyObject *names):
    raise RuntimeError(f"{label(function)} could wait for ever: a callback was still running as the interpreter ended")


cdef int register_shutdown(void *unused) noexcept:
    PyImport_Import("atexit").register(CallbackShutdown.__new__(CallbackShutdown))
    return 0


register_shutdown(NULL)
