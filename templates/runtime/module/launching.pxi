# The classes behind `kernel[grid, block](*arguments)`. A launch takes the four steps of streams.pxi.

cdef extern from "_driver.h":
    const int DRIVERS_COOPERATIVE "CG_CU_LAUNCH_ATTRIBUTE_COOPERATIVE"
    const int DRIVERS_CLUSTER "CG_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION"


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
        return launch_of(self, (<tuple>sizes)[0], (<tuple>sizes)[1])

    def configure(self, grid, block, *, shared_memory=0, stream=None, cluster=None, cooperative=False, attributes=()):
        """Like `kernel[grid, block]`, with the other settings of a launch."""
        cdef Launch launch = launch_of(self, grid, block)
        launch.config.shared_memory = size_for(self, "shared_memory", shared_memory)
        if stream is not None:
            set_stream_of(launch, stream)
        if cluster is not None or cooperative or attributes:
            set_attributes_of(launch, cluster, cooperative, attributes)
        return launch


@cython.final
@cython.internal
@cython.no_gc
@cython.freelist(4)
cdef class Launch:
    cdef _Kernel kernel
    cdef LaunchConfig config
    cdef bint has_stream
    cdef Target stream  # None for a default one
    cdef bytes attributes
    cdef tuple given_attributes  # which keep what they point to

    def __call__(self, *arguments, **keywords):
        with cython.critical_section(lock):
            if keywords or len(arguments) != len(self.kernel.parameters):
                arguments = in_order(self.kernel, arguments, keywords)
            if self.kernel.library.dispatch == <Dispatch>dispatch:
                run_launch(self, arguments, False)
            else:
                run_traced_launch(self, arguments)


cdef inline Launch launch_of(_Kernel kernel, grid, block):
    cdef Launch launch = Launch.__new__(Launch)
    launch.kernel = kernel
    put_sizes(kernel, "grid", grid, launch.config.grid)
    put_sizes(kernel, "block", block, launch.config.block)
    return launch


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
    launch.has_stream, launch.stream = True, target_of_handle(types[0], stream, <uintptr_t>launch.config.stream)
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


cdef tuple in_order(_Kernel kernel, tuple arguments, dict keywords):
    cdef Py_ssize_t index, count = len(kernel.parameters)
    if len(arguments) > count:
        raise TypeError(f"{kernel} takes {count} argument{'' if count == 1 else 's'}, but got {len(arguments)}")
    cdef list ordered = list(arguments) + [kernel.parameters] * (count - len(arguments))  # which stands for none
    for name, value in keywords.items():
        index = kernel.positions.get(name, -1)
        if index < 0:
            raise TypeError(f"{kernel} got an unexpected keyword argument {name!r}")
        if ordered[index] is not kernel.parameters:
            raise TypeError(f"{kernel} got multiple values for argument {name!r}")
        ordered[index] = value
    for index in range(len(arguments), count):
        if ordered[index] is kernel.parameters:
            raise TypeError(f"{kernel} is missing argument {parameter_label(kernel, index)}")
    return tuple(ordered)


cdef str parameter_label(_Kernel kernel, Py_ssize_t index):
    return repr((<Parameter>kernel.parameters[index]).name or index)


cdef void *run_launch(Launch launch, tuple arguments, bint is_trial) except NULL:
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
    scope.needs_axes = False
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


cdef inline void **converted_arguments(_Kernel kernel, tuple arguments, Call *call) except NULL:
    cdef Py_ssize_t index, count = len(arguments)
    cdef char *values = scratch(call.scope, 1, kernel.size + (count + 1) * sizeof(void *), 16)
    cdef void **pointers = <void **>(values + kernel.size)
    for index in range(count):
        call.scope.converting = index
        pointers[index] = values + (<Parameter>kernel.parameters[index]).offset
        if try_to_put(<Parameter>kernel.parameters[index], arguments[index], <char *>pointers[index], call):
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
        if operand.side != CG_ON_HOST and operand.size and operand.protocol != BY_ADDRESS and operand.device < 0:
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


cdef int run_traced_launch(Launch launch, tuple arguments) except -1:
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
    for index, value in enumerate(arguments):
        name = (<Parameter>kernel.parameters[index]).name or str(index)
        shown[name] = (<_Strided>value).array if isinstance(value, _Strided) else value
    finish = told(state.tracer, "begin_launch", (kernel.name, shown, stream))
    try:
        run_launch(launch, arguments, False)
    except BaseException as problem:
        told(finish, "__call__", (None, problem))
        raise
    told(finish, "__call__", (None, None))
    return 0
