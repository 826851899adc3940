# Objects by a handle's value. A dict would need an int made for each look-up, which takes a third as long as a call.
#
# A map is zeroed at first, and lasts for good. Each key is in the first free place at or after its own.

cdef enum:
    LEAST_CAPACITY = 16

cdef extern from *:
    const uint64_t MIXER "UINT64_C(0x9E3779B97F4A7C15)"  # 2 ** 64 over the golden ratio


cdef inline size_t own_place(AddressMap *map, uint64_t key) noexcept:
    """Handles are often evenly spaced, and a single product would leave those in long runs."""
    cdef uint64_t mixed = key * MIXER
    return ((mixed ^ mixed >> 32) * MIXER >> 32) & (map.capacity - 1)


cdef inline MapEntry *entry_for(AddressMap *map, uint64_t key) noexcept:
    """The key's entry, or else the free one where it belongs."""
    cdef size_t place = own_place(map, key)
    while map.entries[place].value and map.entries[place].key != key:
        place = (place + 1) & (map.capacity - 1)
    return &map.entries[place]


cdef inline object found_in(AddressMap *map, uint64_t key):
    """None if it is not there."""
    with cython.critical_section(lock):
        value = entry_for(map, key).value if map.count else NULL
        return <object>value if value else None


cdef int put_in(AddressMap *map, uint64_t key, value) except -1:
    with cython.critical_section(lock):
        if 2 * map.count >= map.capacity and not resize(map, max(4 * map.capacity, <size_t>LEAST_CAPACITY)):
            raise MemoryError
        entry = entry_for(map, key)
        former = entry.value
        entry[0] = MapEntry(key, Py_NewRef(<PyObject *>value))
        map.count += former == NULL
    Py_XDECREF(former)
    return 0


cdef inline object taken_from(AddressMap *map, uint64_t key):
    """None if it is not there."""
    with cython.critical_section(lock):
        value = found_in(map, key)
        if value is not None:
            remove_entry(map, entry_for(map, key) - map.entries)
        return value


cdef void remove_entry(AddressMap *map, size_t gap) noexcept:
    """The caller holds the value. Later entries move up, so that no gap hides one from its own place."""
    cdef size_t last = map.capacity - 1, place = (gap + 1) & last
    Py_XDECREF(map.entries[gap].value)
    while map.entries[place].value:
        if (place - own_place(map, map.entries[place].key)) & last >= (place - gap) & last:
            map.entries[gap] = map.entries[place]
            gap = place
        place = (place + 1) & last
    map.entries[gap].value = NULL
    map.count -= 1
    if map.capacity > LEAST_CAPACITY and 32 * map.count < map.capacity:
        resize(map, map.capacity // 4)


cdef bint resize(AddressMap *map, size_t capacity) noexcept:
    """False if there is no memory, and then the map stays as it is."""
    cdef AddressMap former = map[0]
    entries = <MapEntry *>calloc(capacity, sizeof(MapEntry))
    if entries == NULL:
        return False
    map.entries, map.capacity = entries, capacity
    for place in range(former.capacity):
        if former.entries[place].value:
            entry_for(map, former.entries[place].key)[0] = former.entries[place]
    free(former.entries)
    return True
