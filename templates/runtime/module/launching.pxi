# The classes behind `kernel[grid, block](*arguments)`. A launch takes the four steps of streams.pxi.

cdef extern from "_driver.h":
    const int DRIVERS_COOPERATIVE "CG_CU_LAUNCH_ATTRIBUTE_COOPERATIVE"
    const int DRIVERS_CLUSTER "CG_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION"


cdef extern from *:
    r"""
    static PyObject *cg_call_launch(PyObject *, PyObject **, Py_ssize_t, PyObject *);
    static PyMethodDef cg_launch_method = CG_METHOD("launch", cg_call_launch, "Launch the kernel on these arguments.");
    """
    PyMethodDef LAUNCH "cg_launch_method"


cdef Library *drivers_library() except NULL:
    return (<_Probe>_Probe("driver", None)).library


def _drivers_log(int status):
    """Return the driver's reasons for a status that it has just given this thread, through ctypes."""
    with nogil:
        cg_note_log_position()
    with cython.critical_section(lock):
        return drivers_log(drivers_library(), status)


@cython.final
cdef class _Kernel:
    """A kernel. `kernel[grid, block](*arguments)` launches it."""

    cdef readonly str name
    cdef bytes encoded_name
    cdef Function function  # only for its name
    cdef Library *library
    cdef list parameters
    cdef dict positions  # by keyword
    cdef size_t size  # of all its arguments
    cdef object origin
    # What `origin` last made ready. `lock` guards these.
    cdef void *address
    cdef int device
    cdef unsigned shared_memory
    # A cache of the last `kernel[grid, block]`, which `lock` guards too.
    cdef unsigned last_sizes[6]
    cdef object last_callable

    def __cinit__(self, dict signature, origin):
        self.name, self.origin, self.parameters, self.positions = signature["name"], origin, [], {}
        self.encoded_name, self.library = self.name.encode(), drivers_library()
        self.function.method.ml_name = self.encoded_name
        names = [name for name, _ in signature["parameters"]]
        for index, (name, ctype) in enumerate(signature["parameters"]):
            name = name if names.count(name) == 1 else None  # those of a pack have one name
            self.parameters.append(parameter_for(name, self.size, ctype))
            self.size += blocks_in(ctype["size"], 16) * 16
            if name:
                self.positions[name] = index

    @classmethod
    def __class_getitem__(cls, _launch):
        return cls

    @property
    def handle(self):
        """Its CUkernel, for any function of the driver."""
        return self.origin.handle()

    def __str__(self):
        cdef Parameter each
        spelt = [(each.ctype.get("alias", each.ctype["name"]), each.name or "") for each in self.parameters]
        listed = [(ctype + name if ctype.endswith("*") else f"{ctype} {name}").rstrip() for ctype, name in spelt]
        return f"{self.name}({', '.join(listed)})"

    def __repr__(self):
        return f"<kernel {self}>"

    def __call__(self, *_arguments, **_keywords):
        raise TypeError(f"a kernel needs its grid and its block first, as in {self.name}[blocks, threads](...)")

    def __getitem__(self, sizes):
        if not isinstance(sizes, tuple) or len(<tuple>sizes) != 2:
            raise TypeError(f"expected {self.name}[grid, block], not {sizes!r}; `configure` takes the other settings")
        cdef unsigned[6] numbers
        put_sizes(self, "grid", (<tuple>sizes)[0], numbers)
        put_sizes(self, "block", (<tuple>sizes)[1], numbers + 3)
        with cython.critical_section(lock):
            is_same = self.last_callable is not None and not memcmp(numbers, self.last_sizes, sizeof(numbers))
            if is_same and not cg_shared.skips_caches:
                return self.last_callable
            made = callable_for(launch_of(self, numbers))
            memcpy(self.last_sizes, numbers, sizeof(numbers))
            self.last_callable = made
            return made

    def configure(self, grid, block, *, shared_memory=0, stream=None, cluster=None, cooperative=False, attributes=()):
        """Like `kernel[grid, block]`, with the other settings of a launch."""
        cdef unsigned[6] numbers
        put_sizes(self, "grid", grid, numbers)
        put_sizes(self, "block", block, numbers + 3)
        cdef Launch launch = launch_of(self, numbers)
        launch.config.shared_memory = size_for(self, "shared_memory", shared_memory)
        if stream is not None:
            set_stream_of(launch, stream)
        if cluster is not None or cooperative or attributes:
            set_attributes_of(launch, cluster, cooperative, attributes)
        return callable_for(launch)


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Launch:
    """A kernel with its settings."""

    cdef _Kernel kernel
    cdef LaunchConfig config
    cdef bint has_stream
    cdef Referent stream  # None for a default one
    cdef bytes attributes
    cdef tuple given_attributes  # which keep what they point to


cdef inline Launch launch_of(_Kernel kernel, const unsigned *sizes):
    cdef Launch launch = Launch.__new__(Launch)
    launch.kernel = kernel
    memcpy(launch.config.grid, sizes, sizeof(launch.config.grid))
    memcpy(launch.config.block, sizes + 3, sizeof(launch.config.block))
    return launch


cdef inline object callable_for(Launch launch):
    """Python calls a built-in function with no tuple and no dict, which would slow a launch by a twentieth."""
    return PyCFunction_NewEx(&LAUNCH, launch, PACKAGE)


cdef object call_launch "cg_call_launch"(launch, PyObject **arguments, Py_ssize_t count, PyObject *names):
    cdef _Kernel kernel = (<Launch>launch).kernel
    with cython.critical_section(lock):
        if names or count != len(kernel.parameters):
            ordered = in_order(kernel, arguments, count, <tuple>names if names else ())
            arguments = <PyObject **>bytes_in(ordered)
        if kernel.library.dispatch == <Dispatch>dispatch:
            run_launch(<Launch>launch, arguments, False)
        else:
            run_traced_launch(<Launch>launch, arguments)


cdef inline int put_sizes(_Kernel kernel, str name, given, unsigned *sizes) except -1:
    sizes[1] = sizes[2] = 1
    if not is_listing(given):
        sizes[0] = size_for(kernel, name, given)
        return 0
    if not 1 <= items_in(given) <= 3:
        raise ValueError(f"{kernel.name}: the {name} has 1 to 3 sizes, not {items_in(given)}")
    for axis in range(items_in(given)):
        sizes[axis] = size_for(kernel, name, item_of(given, axis))
    return 0


cdef inline unsigned size_for(_Kernel kernel, str name, value) except? 0:
    cdef uint64_t bits
    if class_pointer(value) != INT:
        if flags_of(value) & IS_ARRAY or not hasattr(value, "__index__"):
            raise TypeError(f"{kernel.name}: {name} takes integers, not {type(value).__name__}")
        value = PyNumber_Index(value)
    if not cg_read_int(<PyObject *>value, 32, False, &bits):
        raise ValueError(f"{kernel.name}: {name} takes integers from 0 to 4294967295, not {value}")
    return bits


cdef int set_stream_of(Launch launch, stream) except -1:
    cdef Type **types = <Type **>launch.kernel.library.types
    while types[0] and not types[0].flags & CG_STREAM:
        types += 1
    if types[0] == NULL:
        raise TypeError(f"{launch.kernel.name}: `stream` needs CUstream, which --only has left out of this package")
    try:
        launch.config.stream = <void *><uintptr_t>handle_bits(types[0], stream)
    except BaseException as problem:
        explain(problem, f"{launch.kernel.name}: stream")
        raise
    launch.has_stream, launch.stream = True, referent_of_handle(types[0], stream, <uintptr_t>launch.config.stream)
    return 0


cdef int set_attributes_of(Launch launch, cluster, bint is_cooperative, attributes) except -1:
    cdef LaunchAttribute attribute
    launch.given_attributes = tuple(attributes)
    for each in launch.given_attributes:
        if not isinstance(each, Struct) or (<Struct>each).type.size != sizeof(attribute):
            raise TypeError(f"{launch.kernel.name}: attributes are of CUlaunchAttribute, not {type(each).__name__}")
    packed = [bytes(each) for each in launch.given_attributes]
    memset(&attribute, 0, sizeof(attribute))
    if is_cooperative:
        attribute.id, attribute.value[0] = DRIVERS_COOPERATIVE, 1
        packed.append((<char *>&attribute)[:sizeof(attribute)])
    if cluster is not None:
        attribute.id = DRIVERS_CLUSTER
        put_sizes(launch.kernel, "cluster", cluster, attribute.value)
        packed.append((<char *>&attribute)[:sizeof(attribute)])
    launch.attributes = b"".join(packed)
    launch.config.attributes, launch.config.attribute_count = bytes_in(launch.attributes), len(packed)
    return 0


cdef bytes in_order(_Kernel kernel, PyObject **arguments, Py_ssize_t given, tuple names):
    """Return a C array with a borrowed reference for each parameter."""
    cdef Py_ssize_t index, position, count = len(kernel.parameters)
    if given > count:
        raise TypeError(f"{kernel} takes {count} argument{'' if count == 1 else 's'}, but got {given}")
    cdef bytes room = PyBytes_FromStringAndSize(NULL, (count + 1) * sizeof(void *))
    cdef PyObject **ordered = <PyObject **>memset(bytes_in(room), 0, count * sizeof(void *))
    memcpy(ordered, arguments, given * sizeof(void *))
    for index in range(len(names)):
        position = kernel.positions.get(names[index], -1)
        if position < 0:
            raise TypeError(f"{kernel} got an unexpected keyword argument {names[index]!r}")
        if ordered[position]:
            raise TypeError(f"{kernel} got multiple values for argument {names[index]!r}")
        ordered[position] = arguments[given + index]
    for index in range(given, count):
        if ordered[index] == NULL:
            raise TypeError(f"{kernel} is missing argument {parameter_label(kernel, index)}")
    return room


cdef str parameter_label(_Kernel kernel, Py_ssize_t index):
    return repr((<Parameter>kernel.parameters[index]).name or index)


cdef void *run_launch(Launch launch, PyObject **arguments, bint is_trial) except NULL:
    """Return its stream. A trial does all but launch."""
    cdef _Kernel kernel = launch.kernel
    cdef char[STACK_BYTES] stack
    cdef Scope scope
    cdef Call call
    cdef void **pointers
    open_scope(&scope, kernel.library, stack, sizeof(stack))
    call.library, call.function, call.scope, call.arguments = kernel.library, &kernel.function, &scope, NULL
    call.has_operand, call.has_noted_failure, call.has_sequel = 0, False, False
    cg_begin_work(&call, launch.config.stream, CG_DOES_LAUNCH)
    scope.axes_to_note = CG_OF_NO_ARRAY
    try:
        if launch.stream is not None and has_destroyed_handle(launch.stream):
            raise ValueError(f"{label(call.function)}: its stream has been destroyed")
        pointers = converted_arguments(kernel, arguments, &call)
        find_homes(&call)
        leader = leading_operand(&call)
        if leader and leader.home and not launch.has_stream:
            scope.stream = leader.home
        if not is_trial and launch.config.grid[0] and launch.config.grid[1] and launch.config.grid[2]:
            submit(launch, pointers, leader, &call)
    finally:
        close_scope(&scope)
    return scope.stream


cdef inline void **converted_arguments(_Kernel kernel, PyObject **arguments, Call *call) except NULL:
    cdef Py_ssize_t index, count = len(kernel.parameters)
    cdef char *values = scratch(call.scope, 1, kernel.size + (count + 1) * sizeof(void *), 16)
    cdef void **pointers = <void **>(values + kernel.size)
    for index in range(count):
        call.scope.converting = index
        pointers[index] = values + (<Parameter>kernel.parameters[index]).offset
        if try_to_put(kernel.parameters[index], <object>arguments[index], <char *>pointers[index], call):
            blame_parameter(kernel, index)
    call.scope.converting = -1
    return pointers


cdef extern from *:
    """
    static inline int cg_put_parameter(PyObject *, PyObject *, char *, cg_Call *);
    """
    # With no `except`, since `try` would save the thread's exception for each launch.
    int try_to_put "cg_put_parameter"(object, object, char *, Call *)


cdef inline int put_any_parameter "cg_put_parameter"(parameter, value, char *destination, Call *call) except -1:
    return put_parameter(<Parameter>parameter, value, destination, call)


cdef int blame_parameter(_Kernel kernel, Py_ssize_t index) except -1:
    try:
        reraise()
    except BaseException as problem:
        explain(problem, f"{kernel.name}() argument {parameter_label(kernel, index)}")
        raise


cdef inline Operand *leading_operand(Call *call) except? NULL:
    """Return the first array on a device, or else the first with a home stream. One that tells its home comes first."""
    cdef Operand *operand = call.scope.operands
    cdef Operand *leader = NULL
    cdef int device = -1, best = 1, rank
    while operand:
        if operand.side == CG_ON_DEVICE and operand.size and operand.device < 0:
            find_device(operand)
        if operand.device >= 0 and device >= 0 and operand.device != device:
            raise ValueError(f"{label(call.function)}: its arrays are on two devices, {operand.device} and {device}")
        device = max(device, operand.device)
        rank = 2 * (operand.device >= 0) + (operand.home != NULL and operand.protocol != BY_DLPACK)
        if rank >= best:  # the list begins with the last argument
            leader, best = operand, rank
        operand = operand.next
    return leader


cdef void find_device(Operand *operand) noexcept:
    operand.device = cg_only_device()
    if operand.device < 0:
        with nogil:
            operand.device = cg_device_of(operand.address)


cdef inline int submit(Launch launch, void **pointers, Operand *leader, Call *call) except -1:
    cdef _Kernel kernel = launch.kernel
    cdef LaunchConfig config = launch.config
    cdef int status, device = leader.device if leader else -1
    cdef bint has_entered = False
    if device < 0:
        device = cg_current_device() if cg_only_device() else 0
    if kernel.address == NULL or device != kernel.device or config.shared_memory > kernel.shared_memory:
        kernel.address = <void *><uintptr_t>kernel.origin.ready(device, config.shared_memory)
        kernel.device, kernel.shared_memory = device, config.shared_memory
    cdef void *address = kernel.address
    config.stream = call.scope.stream
    with nogil:
        if cg_is_default(config.stream):  # any other stream has its own context
            has_entered = cg_enter(other_context_of(leader)) if leader and leader.device >= 0 else cg_enter_if_none()
        try:
            if call.scope.operands:
                before_work(call)
            status = cg_launch(&config, address, pointers)
            if status and is_new_failure(call, status):
                cg_note_log_position()
            if call.has_sequel:
                after_work(call, status, status != 0)
        finally:
            cg_leave(has_entered)
    if status:
        raise kernel.origin.failure(status, kernel.name, drivers_log(call.library, status))
    return keep_for_work(call) if call.has_sequel else 0


cdef int run_traced_launch(Launch launch, PyObject **arguments) except -1:
    cdef _Kernel kernel = launch.kernel
    cdef unsigned *grid = launch.config.grid
    cdef unsigned *block = launch.config.block
    if kernel.library.dispatch == <Dispatch>refuse_call:
        refuse_call(kernel.library, &kernel.function, NULL, 0, NULL)
    try:
        stream = <uintptr_t>run_launch(launch, arguments, True)
    except (TypeError, ValueError, OverflowError, BufferError):  # it comes again below
        stream = None
    shown = {"<grid>": [grid[0], grid[1], grid[2]], "<block>": [block[0], block[1], block[2]]}
    for index in range(len(kernel.parameters)):
        name, value = (<Parameter>kernel.parameters[index]).name or str(index), <object>arguments[index]
        shown[name] = (<_Strided>value).array if isinstance(value, _Strided) else value
    finish = told(state.tracer, "begin_launch", (kernel.name, shown, stream))
    try:
        run_launch(launch, arguments, False)
    except BaseException as problem:
        told(finish, "__call__", (None, problem))
        raise
    told(finish, "__call__", (None, None))
    return 0
