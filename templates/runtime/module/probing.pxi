# What a trace or a report asks of a library. It keeps nothing alive, and follows no pointer within a struct.

cdef enum:
    MOST_STRUCT_LEVELS = 3


@cython.final
cdef class _Probe:
    """A `row` is the number of one of the module's types."""

    cdef Library *library
    cdef object address_class

    def __cinit__(self, str name, address_class):
        for address in state.libraries:
            if text((<Library *><uintptr_t>address).name) == name:
                self.library, self.address_class = <Library *><uintptr_t>address, address_class
                return
        raise LookupError(f"{name} has not been imported")

    cdef object plain(self, Type *type, const void *source, int level):
        """A struct is a dict of its fields that are not 0, with its name under the key None."""
        cdef const Field *fields = <const Field *>type.rows
        cdef uint64_t bits
        if type.kind == CG_STRUCT:
            values = {None: name_of(type)}
            for index in range(type.count if level < MOST_STRUCT_LEVELS else 0):
                slot = <char *>source + fields[index].offset
                if fields[index].bit_width:
                    value = get_bit_field(&fields[index], slot)
                else:
                    value = self.plain(fields[index].type, slot, level + 1)
                if len(value) > 1 if isinstance(value, dict) else value:
                    values[text(fields[index].name)] = value
            return values
        if type.kind in (CG_BYTES, CG_ARRAY):
            return None
        if type.kind in (CG_REAL, CG_COMPLEX, CG_BOOLEAN):
            return load(type, source)
        if type.kind == CG_ENUM:
            return <object>recent_member(type, read_bits(source, type.size, type.flags & CG_SIGNED)).member
        if type.kind == CG_INTEGER or (type.kind == CG_HANDLE and not type.flags & (CG_OPAQUE | CG_DEVICE)):
            return as_int(type, read_bits(source, type.size, type.flags & CG_SIGNED))
        bits = read_bits(source, type.size, False)
        if level == 0 and bits >= CG_FIRST_PAGE and type.kind == CG_REFERENCE:
            return self.plain(type.element, <void *><uintptr_t>bits, level)
        if level == 0 and bits >= CG_FIRST_PAGE and type.kind == CG_TEXT:
            return decoded(<char *><uintptr_t>bits, strlen(<char *><uintptr_t>bits))
        return self.address_class(bits)

    def read(self, row, uintptr_t address):
        """The C value there. With no row, it is a pointer."""
        if row is None:
            return self.address_class(<uintptr_t>read_pointer(<void *>address))
        with cython.critical_section(lock):
            return self.plain(self.library.types[<size_t>row], <void *>address, 0)

    def as_in_c(self, row, value):
        """A struct, a handle, an enum's member or an address, as `read` would give it. Any other value is left."""
        cdef Type *type = NULL if row is None else self.library.types[<size_t>row]
        cdef uint64_t[1] bits
        cdef size_t room
        type = type.element if type and type.kind == CG_REFERENCE else type
        with cython.critical_section(lock):
            if isinstance(value, Struct) and not (isinstance(value, RecordArray) and len(value) != 1):
                return self.plain((<Struct>value).type, (<Struct>value).data, 0)
            if isinstance(adopted(value), Handle):
                handle = <Handle>adopted(value)
                return self.plain(handle.type, handle.storage, 0)
            if type == NULL or value is None:
                return value
            if type.kind in (CG_MEMORY, CG_KERNEL_ARGUMENTS, CG_CALLBACK) and isinstance(value, int):
                return self.address_class(value)
            if type.kind == CG_TEXT and isinstance(value, bytes):
                return decoded(value, len(value))
            if type.kind not in (CG_ENUM, CG_HANDLE) or (type.flags & CG_DEVICE and not isinstance(value, int)):
                return value
            try:
                put(type, int(value) if isinstance(value, int) else value, bits, NULL, &room)
            except (TypeError, ValueError, OverflowError):
                return value
            return self.plain(type, bits, 0)

    def address_in(self, size_t row, value):
        """What the library gets for a pointer or a handle, given in any way. None if the call will refuse it."""
        cdef uint64_t[1] bits = [0]
        cdef Type *type = self.library.types[row]
        with cython.critical_section(lock):
            try:
                if type.size <= sizeof(bits):
                    put_to_last(type, value, bits)
            except (TypeError, ValueError, OverflowError, BufferError):
                return None
        return bits[0]

    def name_of_kernel(self, uintptr_t address):
        """Before the launch, since the driver tells nothing once a kernel has faulted."""
        cdef const char *name = NULL
        cdef void *kernel = <void *>address
        cdef int has_no_context = False
        if address < CG_FIRST_PAGE or self.library.kernel_name == NULL:
            return None
        open_library(self.library)
        with nogil:
            kernel = self.library.kernel_of(kernel) if self.library.kernel_of else kernel
            name = self.library.kernel_name(kernel, &has_no_context) if kernel else NULL
            cg_note_log_position()  # the question may have failed
        if PyErr_Occurred():  # the library lacks a function for it
            PyErr_Clear()
        return decoded(name, strlen(name)) if name else None

    def wait(self, row, uintptr_t handle):
        """For a stream, or for that of a handle of this row. The result names the status of a fault, or is None."""
        cdef AskHandle ask_stream = NULL if row is None else self.library.types[<size_t>row].ask_stream
        cdef Scope scope
        cdef const char *fault = NULL
        if not self.library.has_drivers_streams or cg_published(&self.library.handle) == NULL:
            return None
        scope.library, scope.stream, scope.ask_stream = self.library, <void *>handle, ask_stream
        with cython.critical_section(lock):
            try:
                check_stream_of_handle(&scope, belongings_of(self.library, handle) if ask_stream else None)
            except ValueError:  # the call will say so
                return None
            stream = stream_of_work(&scope)
        with nogil:
            fault = cg_fault_in(stream)
            if fault:
                cg_note_log_position()
        return text(fault) if fault else None

    def log(self, int64_t status, bint is_noted):
        """The driver's lines for the failure that this thread has just had."""
        if self.library.logged_statuses and not is_noted:
            with nogil:
                cg_note_log_position()
        return drivers_log(self.library, status)

    def context(self):
        """The current one's address and id, or None."""
        cdef uint64_t id = 0
        cdef void *context = NULL
        if self.library.has_drivers_streams:
            with nogil:
                context = self.library.current_context(&id)
        return (<uintptr_t>context, id) if context and id else None

    def has_ended(self, uintptr_t context, uint64_t id):
        with nogil:
            life = cg_life_of_context(<void *>context, id)
        return life == CG_HAS_ENDED

    def open(self):
        """The library's file, and the candidate that led to it."""
        with cython.critical_section(lock):
            open_library(self.library)
        path = PyUnicode_DecodeFSDefault(cg_path_of(self.library.handle))
        return path, state.chosen_places.get(text(self.library.name))
