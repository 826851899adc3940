# Handles that a function destroys. The library would follow one afterwards without a check, and crash.
#
# Each object holds its own state, since C code may make another handle at the same address at any time. Those that
# are alive are linked into a table by their value, so that destroying a handle reaches every object that stands for it.

cdef enum:
    ALIVE, ENDING, DESTROYED

cdef PyObject **living = <PyObject **>calloc(64, sizeof(PyObject *))  # the first handle of each chain, borrowed
cdef size_t chain_count = 64, living_count = 0


cdef inline PyObject **chain_of(uint64_t bits) noexcept:
    return &living[(bits * SCATTER >> 16 ^ bits) & (chain_count - 1)]


cdef inline void link(PyObject *handle) noexcept:
    cdef PyObject **first = chain_of((<Handle>handle).tracked_bits)
    (<Handle>handle).next, (<Handle>handle).link = first[0], first
    if first[0]:
        (<Handle>first[0]).link = &(<Handle>handle).next
    first[0] = handle


cdef inline void track(Handle handle, uint64_t bits) noexcept:
    global living_count
    with cython.critical_section(lock):
        handle.tracked_bits = bits
        link(<PyObject *>handle)
        living_count += 1
        if living_count > 2 * chain_count:
            add_chains()


cdef inline void untrack(Handle handle) noexcept:
    global living_count
    with cython.critical_section(lock):
        if handle.link:
            handle.link[0] = handle.next
            if handle.next:
                (<Handle>handle.next).link = handle.link
            handle.link = NULL
            living_count -= 1


cdef void add_chains() noexcept:
    global living, chain_count
    cdef PyObject **former = living
    cdef PyObject **larger = <PyObject **>calloc(4 * chain_count, sizeof(PyObject *))
    cdef PyObject *handle
    cdef size_t index, former_count = chain_count
    if larger == NULL:
        return
    living, chain_count = larger, 4 * chain_count
    for index in range(former_count):
        while former[index]:
            handle = former[index]
            former[index] = (<Handle>handle).next
            link(handle)
    free(former)


cdef inline bint is_destroyed(Handle handle) noexcept:
    """The function may have cleared it. Any other value was put there since, by C code."""
    return handle.state != ALIVE and bits_of(handle) in (handle.tracked_bits, 0)


cdef inline uint64_t usable_bits(Handle handle) except? 1:
    if is_destroyed(handle):
        refuse_destroyed(handle.type)
    return bits_of(handle)


cdef int refuse_destroyed(Type *type) except -1:
    raise ValueError(f"this {name_of(type)} has been destroyed")


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Ending:
    """A handle is refused while a call is destroying it, and usable again unless that call succeeds."""

    cdef PyObject *cls
    cdef uint64_t bits
    cdef object foreign  # the argument, if another cudagen package made it

    def __dealloc__(self):
        change_state(self.cls, self.bits, ENDING, ALIVE)


cdef void change_state(PyObject *cls, uint64_t bits, int former, int state) noexcept:
    cdef PyObject *handle
    cdef PyObject *following = chain_of(bits)[0] if cls else NULL
    while following:
        handle, following = following, (<Handle>following).next
        if (<Handle>handle).tracked_bits == bits and (<Handle>handle).type.cls == cls:
            if (<Handle>handle).state == former:
                (<Handle>handle).state = state
            if (<Handle>handle).state == DESTROYED:
                untrack(<Handle>handle)


cdef inline bint is_tracked(uint64_t bits) noexcept:
    cdef PyObject *handle = chain_of(bits)[0]
    while handle and (<Handle>handle).tracked_bits != bits:
        handle = (<Handle>handle).next
    return handle != NULL


cdef object begin_ending(Call *call, int index, Type *type, uint64_t bits):
    """Before the call, since the address may be another handle's as soon as the library has freed it."""
    cdef PyObject *value = call.arguments[index]
    cdef bint is_own = class_at(value) == INT or class_at(value) == type.cls
    cdef bint is_foreign = not is_own and flags_of(<object>value) & IS_FOREIGN_HANDLE
    if bits < CG_FIRST_PAGE and type.flags & CG_OPAQUE:  # it names a default, such as a stream
        return None
    if not is_foreign and not is_tracked(bits):
        return None
    cdef Ending ending = Ending.__new__(Ending)
    cls = class_of(type)
    ending.cls, ending.bits, ending.foreign = <PyObject *>cls, bits, <object>value if is_foreign else None
    change_state(ending.cls, bits, ALIVE, ENDING)
    return ending


cdef int finish_ending(ending) except -1:
    if ending is None:
        return 0
    change_state((<Ending>ending).cls, (<Ending>ending).bits, ENDING, DESTROYED)
    (<Ending>ending).cls = NULL
    foreign = (<Ending>ending).foreign
    if foreign is not None and hasattr(foreign, "_mark_destroyed_"):
        foreign._mark_destroyed_()
    return 0
