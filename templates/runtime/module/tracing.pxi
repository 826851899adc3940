# Hands each call to the package's _tracer.py while there is a trace. With none, no call comes past here.

cdef extern from "Python.h":
    void *PyGILState_GetThisThreadState() nogil
    void PyErr_Fetch(PyObject **, PyObject **, PyObject **)
    void PyErr_Restore(PyObject *, PyObject *, PyObject *)
    int Py_AtExit(void (*)() noexcept nogil)


def _trace_with(new_tracer):
    """None ends the tracing."""
    with cython.critical_section(lock):
        state.tracer = new_tracer
        for address in state.libraries:
            switch_tracing(<Library *><uintptr_t>address)


cdef int prepare_to_trace(Library *library) except -1:
    """Trace a module that is being imported, if there is a trace."""
    cdef const char *words = getenv(b"CUDAGEN_TRACE")
    if words and words[0]:
        PyImport_Import(f"{PACKAGE}._tracer").start_by_environment()
    return switch_tracing(library)


cdef int switch_tracing(Library *library) except -1:
    if state.tracer is not None:
        state.tracer.prepare(text(library.name))
    if library.dispatch != <Dispatch>refuse_call:
        library.dispatch = <Dispatch>dispatch if state.tracer is None else <Dispatch>dispatch_traced
    library.end_trace = end_c_call
    cg_publish(&library.begin_trace, NULL if state.tracer is None else <void *>begin_c_call)
    cg_empty_slots(library)
    return 0


cdef object dispatch_traced(
    Library *library, Function *function, PyObject **arguments, Py_ssize_t count, PyObject *names
):
    cdef tuple keywords = <tuple>names if names else ()
    given = [<object>arguments[index] for index in range(count + len(keywords))]
    by_keyword = dict(zip(keywords, given[count:]))
    begun = text(library.name), text(function.method.ml_name), given[:count], by_keyword
    finish = told(state.tracer, "begin", begun)
    try:
        made = dispatch(library, function, arguments, count, names)
    except BaseException as problem:
        told(finish, "__call__", (None, problem))
        raise
    result = <object>made
    Py_XDECREF(made)
    told(finish, "__call__", (result, None))
    return result


cdef object told(listener, str method, tuple arguments):
    """Call the tracer. Whatever goes wrong in it, the program goes on; but a signal's handler may raise there too."""
    try:
        return None if listener is None else getattr(listener, method)(*arguments)
    except Exception as problem:
        if Py_IsInitialized():  # as Python ends, the trace may have lost its modules
            if errors.is_from_signal(problem):
                raise
            report_unraisable()


cdef void report_unraisable() noexcept:
    raise


cdef inline bint may_enter_python() noexcept nogil:
    """A thread that Python does not know could wait for ever for the GIL, if its holder waits for that thread."""
    if PyGILState_GetThisThreadState() == NULL:
        return False
    return enter_callback() or PyThread_get_thread_ident() == state.exiting_thread


cdef inline void leave_python() noexcept nogil:
    if PyThread_get_thread_ident() != state.exiting_thread:
        leave_callback()


cdef void *begin_c_call(Library *library, const char *name, void **arguments) noexcept nogil:
    cdef void *finish = NULL
    if may_enter_python():
        with gil:
            finish = told_from_c(<PyObject *>state.tracer, library, name, arguments)
        leave_python()
    return finish


cdef void end_c_call(void *finish, void *result) noexcept nogil:
    cdef int cause = errno
    if may_enter_python():
        with gil:
            Py_XDECREF(told_from_c(<PyObject *>finish, NULL, NULL, result))
            Py_XDECREF(<PyObject *>finish)
        leave_python()
    (&errno)[0] = cause


cdef PyObject *told_from_c(PyObject *listener, Library *library, const char *name, void *values) noexcept:
    """Return a new reference, or null for None. The call may be a clean-up, on an exception's way out."""
    cdef PyObject *kind
    cdef PyObject *pending
    cdef PyObject *traceback
    PyErr_Fetch(&kind, &pending, &traceback)
    answer = None
    try:
        if library:
            answer = told(<object>listener, "begin_in_c", (text(library.name), text(name), <uintptr_t>values))
        else:
            answer = told(<object>listener, "__call__", (<uintptr_t>values,))
    except BaseException as problem:
        raise_later(problem)
    PyErr_Restore(kind, pending, traceback)
    return NULL if answer is None else Py_NewRef(<PyObject *>answer)


# The leaks are printed once Python has ended, since it frees much only as it ends. So C has each line's figures.
def _print_leaks_at_exit(int descriptor):
    state.leak_descriptor, state.leak_process = descriptor, cg_process_id()
    if Py_AtExit(print_leaks):
        raise RuntimeError("Python has no room for another function to call at its end, so leaks cannot be listed")


def _new_leak_line(bytes description):
    cdef LeakLine *line = <LeakLine *>calloc(1, sizeof(LeakLine) + len(description) + 1)
    if line == NULL:
        raise MemoryError
    line.text = <char *>memcpy(line + 1, bytes_in(description), len(description))
    with cython.critical_section(lock):
        if state.last_leak_line:
            state.last_leak_line.next = line
        else:
            state.first_leak_line = line
        state.last_leak_line = line
    return <uintptr_t>line


def _count_leak(uintptr_t line, int64_t count, int64_t size):
    with cython.critical_section(lock):
        (<LeakLine *>line).count += count
        (<LeakLine *>line).size += size


cdef void print_leaks() noexcept nogil:
    # A forked child has its parent's list.
    cdef LeakLine *line = state.first_leak_line if cg_process_id() == state.leak_process else NULL
    cdef char[48] count, size
    while line:
        snprintf(count, sizeof(count), b"never freed: %lld x ", <long long>line.count)
        snprintf(size, sizeof(size), b", %lld bytes" if line.size else b"", <long long>line.size)
        if line.count:
            cg_write_line(state.leak_descriptor, count, line.text, size)
        line = line.next
