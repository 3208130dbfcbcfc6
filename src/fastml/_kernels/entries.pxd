"""Selecting and sorting entries: distinct pairs (key, id), held in two arrays."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastml._kernels.simd cimport (
    LANES, LARGEST, as_integers, at_most, choose_integers, integer, ivec, less, less_integers, load,
    mask, real, splat, splat_integer, vec,
)

cdef enum:
    SHORT_VECTORS = 4
    SHORT = SHORT_VECTORS * LANES  # entries that are sorted by counting
    BUCKETS = 2048


cdef inline bint precedes(real key, integer row, real other_key, integer other_row) noexcept nogil:
    return (key < other_key) | ((key == other_key) & (row < other_row))


cdef inline bint are_sorted(const real* keys, const integer* ids, Py_ssize_t count) noexcept nogil:
    """As equal rows are when they arrive. For others this ends within a few entries."""
    cdef Py_ssize_t index
    for index in range(1, count):
        if precedes(keys[index], ids[index], keys[index - 1], ids[index - 1]):
            return False
    return True


cdef inline mask follows(vec keys, vec ids, vec key, ivec row) noexcept nogil:
    return less(key, keys) | (at_most(key, keys) & less_integers(row, as_integers(ids)))


cdef inline Py_ssize_t partition(real* keys, integer* ids, Py_ssize_t count) noexcept nogil:
    """Split the entries around one of them, without a branch, and return where that one ends up."""
    # Entries are distinct, so a pivot that no order of input anticipates gives even splits.
    cdef Py_ssize_t pivot = (<uint64_t>(ids[0] + count) * 0x9E3779B97F4A7C15ULL >> 32) % count
    cdef real pivot_key = keys[pivot]
    cdef integer pivot_id = ids[pivot]
    cdef Py_ssize_t lower = 0
    cdef Py_ssize_t index
    cdef real key
    cdef integer row
    keys[pivot] = keys[count - 1]
    ids[pivot] = ids[count - 1]
    for index in range(count - 1):
        key = keys[index]
        row = ids[index]
        keys[index] = keys[lower]
        ids[index] = ids[lower]
        keys[lower] = key
        ids[lower] = row
        lower += precedes(key, row, pivot_key, pivot_id)
    keys[count - 1] = keys[lower]
    ids[count - 1] = ids[lower]
    keys[lower] = pivot_key
    ids[lower] = pivot_id
    return lower


cdef inline void select(real* keys, integer* ids, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """Put the entry of this rank in its place, with all that precede it before it."""
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t place = -1
    while place != rank:
        place = first + partition(keys + first, ids + first, count - first)
        if place < rank:
            first = place + 1
        else:
            count = place


cdef inline void sort_short(
    const real* keys, const integer* ids, Py_ssize_t count, real* out_keys, integer* out_ids
) noexcept nogil:
    """Put each entry after as many as precede it. It reads SHORT entries, whatever the count."""
    cdef ivec[SHORT_VECTORS] ranks
    cdef Py_ssize_t index, rank
    cdef mask later
    cdef int part
    for part in range(SHORT_VECTORS):
        ranks[part] = splat_integer(0)
    for index in range(count):
        for part in range(SHORT_VECTORS):
            later = follows(
                load(keys + part * LANES), load(<const real*>ids + part * LANES),
                splat(keys[index]), splat_integer(ids[index]),
            )
            ranks[part] = choose_integers(later, ranks[part] + 1, ranks[part])
    for index in range(count):
        rank = (<integer*>ranks)[index]
        out_keys[rank] = keys[index]
        out_ids[rank] = ids[index]


cdef inline void sort_into(
    real* keys, integer* ids, Py_ssize_t count, real* out_keys, integer* out_ids
) noexcept nogil:
    """Quicksort."""
    cdef Py_ssize_t lower
    while count > SHORT:
        lower = partition(keys, ids, count)
        sort_into(keys, ids, lower, out_keys, out_ids)
        out_keys[lower] = keys[lower]
        out_ids[lower] = ids[lower]
        lower += 1
        keys += lower
        ids += lower
        out_keys += lower
        out_ids += lower
        count -= lower
    sort_short(keys, ids, count, out_keys, out_ids)


cdef inline Py_ssize_t sorting_bytes(Py_ssize_t count) noexcept nogil:
    return (count + SHORT) * (sizeof(real) + sizeof(integer))


cdef inline void sort_entries(
    real* keys, integer* ids, Py_ssize_t count, void* spare
) noexcept nogil:
    """Deal the entries into buckets of equal width, and sort each run of those that is short."""
    cdef real* dealt_keys = <real*>spare
    cdef integer* dealt_ids = <integer*>(dealt_keys + count + SHORT)
    cdef Py_ssize_t buckets = min(count // 4 + 1, <Py_ssize_t>BUCKETS)
    cdef Py_ssize_t[BUCKETS + 1] ends
    cdef real low = LARGEST
    cdef real high = 0
    cdef Py_ssize_t index, bucket, start
    if not count:
        return
    for index in range(count if count > 2 * SHORT else 0):
        low = min(low, keys[index])
        high = max(high, keys[index])
    cdef double scale = (buckets - 1) / (<double>high - low) if high > low else 0
    if not 0 < scale < INFINITY:
        memcpy(dealt_keys, keys, count * sizeof(real))
        memcpy(dealt_ids, ids, count * sizeof(integer))
        sort_into(dealt_keys, dealt_ids, count, keys, ids)
        return

    memset(ends, 0, (buckets + 1) * sizeof(Py_ssize_t))
    for index in range(count):
        ends[<Py_ssize_t>((<double>keys[index] - low) * scale) + 1] += 1
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for index in range(count):
        bucket = <Py_ssize_t>((<double>keys[index] - low) * scale)
        dealt_keys[ends[bucket]] = keys[index]
        dealt_ids[ends[bucket]] = ids[index]
        ends[bucket] += 1
    start = 0
    for bucket in range(buckets):
        if bucket + 1 == buckets or ends[bucket + 1] - start > SHORT:
            count = ends[bucket] - start
            sort_into(dealt_keys + start, dealt_ids + start, count, keys + start, ids + start)
            start = ends[bucket]
