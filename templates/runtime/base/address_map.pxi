# The runtime's one hash table, by an address or a handle's value. A dict would need an int made for each look-up, which
# takes a third as long as a call.
#
# A map is zeroed at first, and lasts for good. Each key is in the first free place at or after its own. The functions
# for pointers need `lock` to be held. Those for objects take it, and the map owns a reference to each.

cdef enum:
    LEAST_CAPACITY = 16

cdef extern from *:
    const uint64_t MIXER "UINT64_C(0x9E3779B97F4A7C15)"  # 2 ** 64 over the golden ratio


cdef inline size_t own_place(AddressMap *map, uint64_t key) noexcept:
    """Handles are often evenly spaced, and a single product would leave those in long runs."""
    cdef uint64_t mixed = key * MIXER
    return ((mixed ^ mixed >> 32) * MIXER >> 32) & (map.capacity - 1)


cdef inline MapEntry *entry_for(AddressMap *map, uint64_t key) noexcept:
    """Return the key's entry, or else the free one where it belongs."""
    cdef size_t place = own_place(map, key)
    while map.entries[place].value and map.entries[place].key != key:
        place = (place + 1) & (map.capacity - 1)
    return &map.entries[place]


cdef inline void *pointer_in(AddressMap *map, uint64_t key) noexcept:
    """Return null if the key is not there."""
    return entry_for(map, key).value if map.count else NULL


cdef inline MapEntry *claim_entry(AddressMap *map, uint64_t key) noexcept:
    """Return the key's entry, whose value the caller must set if it is null. Return null if there is no memory."""
    if 2 * map.count >= map.capacity and not resize(map, max(4 * map.capacity, <size_t>LEAST_CAPACITY)):
        return NULL
    entry = entry_for(map, key)
    entry.key = key
    map.count += entry.value == NULL
    return entry


cdef inline void remove_entry(AddressMap *map, MapEntry *entry) noexcept:
    """Later entries move up, so that no gap hides one from its own place."""
    cdef size_t last = map.capacity - 1, gap = entry - map.entries, place = (gap + 1) & last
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
    """Return False if there is no memory, and leave the map as it is."""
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


cdef inline object found_in(AddressMap *map, uint64_t key):
    """Return the key's object, or None."""
    if HAS_GIL:  # Cython would still take a reference to the lock
        return object_or_none(pointer_in(map, key))
    with cython.critical_section(lock):
        return object_or_none(pointer_in(map, key))


cdef inline object object_or_none(void *value):
    return <object>value if value else None


cdef int put_in(AddressMap *map, uint64_t key, value) except -1:
    with cython.critical_section(lock):
        entry = claim_entry(map, key)
        if entry == NULL:
            raise MemoryError
        former, entry.value = entry.value, Py_NewRef(<PyObject *>value)
    Py_XDECREF(<PyObject *>former)
    return 0


cdef inline object taken_from(AddressMap *map, uint64_t key):
    """Remove the key, and return its object or None."""
    with cython.critical_section(lock):
        value = found_in(map, key)
        if value is not None:
            remove_entry(map, entry_for(map, key))
            Py_XDECREF(<PyObject *>value)
        return value


cdef void empty_map(AddressMap *map) noexcept:
    with cython.critical_section(lock):
        former = map[0]
        map[0] = AddressMap(NULL, 0, 0)  # first, since dropping an object may run code that uses the map
    for place in range(former.capacity):
        Py_XDECREF(<PyObject *>former.entries[place].value)
    free(former.entries)


cdef int put_in_cache(AddressMap *cache, uint64_t key, value, size_t most) except -1:
    """Like `put_in`, for a map that begins anew when it has `most` objects."""
    if cache.count >= most:
        empty_map(cache)
    return 0 if cg_shared.skips_caches else put_in(cache, key, value)
