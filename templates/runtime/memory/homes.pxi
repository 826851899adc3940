# An array's home stream is the one on which its own library would run an operation now.

cdef inline void *stream_of_work(Scope *scope) except NULL:
    """Return the stream of the call's work. The library is asked for that of a handle only now."""
    open_library(scope.library)
    if scope.ask_stream:
        scope.stream, scope.ask_stream = <void *><uintptr_t>scope.ask_stream(<uintptr_t>scope.stream), NULL
        if <int64_t><uintptr_t>scope.stream == CG_OVERFLOW:  # the library lacks the function that tells it
            reraise()
    if scope.stream == NULL:
        scope.stream = CG_PER_THREAD_STREAM if scope.library.is_per_thread else CG_LEGACY_STREAM
    return scope.stream


cdef inline void *home_of(Operand *operand, Scope *scope) except? NULL:
    """Return null if it has none."""
    if operand.protocol == BY_TABLE:
        return home_by_table(operand, scope.library)
    if operand.protocol == BY_CUPY:
        return home_by_cupy(<object>operand.owner)
    if operand.held and operand.protocol == BY_INTERFACE:  # what it said when it was read is out of date
        return home_by_interface(<object>operand.owner, None)
    if operand.held and operand.protocol == BY_DLPACK:
        export_for(<object>operand.owner, scope, True, &operand.home)
    return operand.home


cdef inline bint has_home_of(Operand *operand, Operand *other) noexcept nogil:
    """Tell whether one answer serves both, since they are of one library that has a current stream on each device."""
    if other == NULL or operand.protocol not in (BY_TABLE, BY_CUPY) or cg_shared.skips_caches:
        return False
    cdef bint is_alike = operand.protocol == other.protocol and operand.side == other.side
    return is_alike and operand.table == other.table and operand.device == other.device >= 0


cdef inline void *home_by_table(Operand *operand, Library *library) except? NULL:
    """A tensor in page-locked memory has a home too, since torch copies to and from it on its current stream."""
    cdef const ExchangeTable *table = <const ExchangeTable *>operand.table
    cdef void *stream = NULL
    cdef int device = operand.device
    if table.current_work_stream == NULL:
        return NULL
    if device < 0:
        if kind_of_memory(library, operand.address) != CG_ON_BOTH:
            return NULL
        device = cg_current_device()
    table.current_work_stream(DL_CUDA, device, &stream)
    return stream if stream else CG_LEGACY_STREAM


cdef void *home_by_cupy(array) except? NULL:
    """Each of its arrays names the thread's current stream, so the slow interface is read only when that changes."""
    if state.current_cupy_stream is None:
        if "cupy" not in imported_modules or cg_shared.skips_caches:
            return home_by_interface(array, None)
        state.current_cupy_stream = imported_modules["cupy"].cuda.get_current_stream
    cdef uintptr_t current = state.current_cupy_stream().ptr
    if current != state.last_cupy_stream or state.last_cupy_home == NULL:
        home = home_by_interface(array, None)
        state.last_cupy_stream, state.last_cupy_home = current, home
    return state.last_cupy_home


cdef void *home_by_interface(array, interface) except? NULL:
    """numba's interface names no stream for its default one, whatever is still running there. It is slow, too."""
    if flags_of(array) & IS_NUMBA_ARRAY:
        stream = int(getattr(array.stream, "handle", array.stream) or 0)
    else:
        stream = (array.__cuda_array_interface__ if interface is None else interface).get("stream")
    return NULL if stream is None else address_in(stream) or CG_LEGACY_STREAM


cdef object export_for(array, Scope *scope, bint is_known_to_be_on_device, void **home):
    """Return its DLPack capsule, made ready for the work's stream. `home` is told one that must still be waited for."""
    cdef void *stream = NULL
    cdef void *graph
    cdef bint is_captured = False
    offer = None
    if scope.work not in (CG_DOES_NO_WORK, CG_DOES_TRANSFER):
        stream = stream_of_work(scope)
        if stream != CG_LEGACY_STREAM and scope.library.capturing_graph:
            with nogil:
                is_captured = scope.library.capturing_graph(stream, &graph) > 0
        offer = -1 if is_captured else <uintptr_t>stream  # a wait for a stream outside the capture would spoil it
    elif scope.work == CG_DOES_NO_WORK and scope.is_lasting:
        offer = -1  # it is asked again when it is used
    if offer is not None and (is_known_to_be_on_device or is_on_device_by_dlpack(array)):
        try:
            capsule = capsule_of(array, offer)
        except Exception as problem:  # JAX refuses -1, and torch 2. Any other problem comes again below
            if errors.is_from_signal(problem):
                raise
        else:
            home[0] = stream if cg_is_default(stream) else NULL  # that number is a stream of the array's own context
            return capsule
    home[0] = CG_LEGACY_STREAM
    return capsule_of(array, None)


cdef extern from *:
    r"""
    #define CG_STREAM_OF(function) {"stream_of", (PyCFunction)function, METH_O, \
        "stream_of($self, array, /)\n--\n\nThe stream on which the array's own library would run an operation now."}
    static PyObject *cg_stream_of(PyObject *, PyObject *);
    static PyMethodDef cg_stream_of_method = CG_STREAM_OF(cg_stream_of);
    """
    PyMethodDef STREAM_OF "cg_stream_of_method"


cdef object stream_of_for(Type *type):
    """Make the package's `stream_of`, which gives streams of this type."""
    return PyCFunction_NewEx(&STREAM_OF, (<uintptr_t>type, per_thread_setting() == 0), PACKAGE)


cdef object stream_of "cg_stream_of"(tuple settings, array):
    cdef Type *type = <Type *><uintptr_t>settings[0]
    cdef Traits traits = traits_of(class_pointer(array))
    cdef Operand operand
    cdef void *home = NULL
    with cython.critical_section(lock):
        if traits.exchange and peek_at_array(array, &operand) and operand.protocol == BY_TABLE:
            home = home_by_table(&operand, type.library)
        elif traits.flags & IS_CUPY_ARRAY:
            home = home_by_cupy(array)
        elif traits.flags & IS_NUMBA_ARRAY or hasattr(array, "__cuda_array_interface__"):
            home = home_by_interface(array, None)
        if home:
            home = NULL if home == CG_LEGACY_STREAM and settings[1] else home  # as torch and CuPy number it
            return load_quickly(type, &home)
    raise TypeError(
        f"stream_of(): this {array.__class__.__name__} has no home stream. "
        "Give an array of torch, CuPy or numba that is on a GPU, or a page-locked tensor"
    )
