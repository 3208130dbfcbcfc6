"""The results of one query, which every method of search feeds.

A collector keeps the k rows that are least by (key, id), or all rows within a fixed bound. A search
asks it for nothing but its bound, past which no row can enter.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.stdlib cimport realloc

from fastml._kernels.entries cimport are_sorted, follows, select, sort_entries
from fastml._kernels.simd cimport (
    COLS, INTEGER_MAX, LANES, as_integers, as_reals, at_most, bits, choose, divide_up, first_lanes,
    integer, ivec, least_lane, less, less_integers, lowest_bit, mask, maximum, minimum, real,
    shift_in, splat, splat_integer, vec,
)

cdef enum:
    SORTED_VECTORS = 8
    SORTED = SORTED_VECTORS * LANES  # up to this many entries are kept in order, by insertion
    IN_REGISTERS = 3  # vectors
    SEEDS = 16
    SEED_VECTORS = SEEDS // LANES


cdef enum Mode:
    FEW  # the best k, in order
    MANY  # a pool that holds the best k, thinned whenever it is full
    ALL  # a pool that grows; the collector's owner frees it
    EXHAUSTED  # a pool that could not grow


cdef struct Collector:
    real bound  # (bound, last) is the worst entry that may still be wanted
    integer last
    Mode mode
    Py_ssize_t k
    Py_ssize_t count
    Py_ssize_t capacity
    real* keys
    integer* ids


cdef inline Py_ssize_t capacity_for(Py_ssize_t k) noexcept nogil:
    return divide_up(k if k <= SORTED else 2 * k, LANES) * LANES


cdef inline Py_ssize_t storage_bytes(Py_ssize_t k) noexcept nogil:
    return capacity_for(k) * (sizeof(real) + sizeof(integer))


cdef inline void clear(vec* keys, vec* ids, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(vectors):
        keys[index] = splat(INFINITY)
        ids[index] = as_reals(splat_integer(INTEGER_MAX))


cdef inline void start_nearest(Collector* best, Py_ssize_t k, void* storage) noexcept nogil:
    cdef Py_ssize_t capacity = capacity_for(k)
    cdef real* keys = <real*>storage
    cdef integer* ids = <integer*>(keys + capacity)
    best[0] = Collector(INFINITY, INTEGER_MAX, MANY, k, 0, capacity, keys, ids)
    if k <= SORTED:
        best.mode = FEW
        clear(<vec*>best.keys, <vec*>best.ids, capacity // LANES)


cdef inline void start_within(Collector* best, real bound) noexcept nogil:
    best[0] = Collector(bound, INTEGER_MAX, ALL, 0, 0, 0, NULL, NULL)


cdef inline void insert(
    vec* keys, vec* ids, Py_ssize_t vectors, real key, integer row
) noexcept nogil:
    """Insert into a sorted list without a branch. Its last entry falls off."""
    cdef vec new_key = splat(key)
    cdef ivec new_id = splat_integer(row)
    cdef vec old_keys = splat(-INFINITY)
    cdef vec old_ids = splat(0)
    cdef vec earlier_keys, earlier_ids, incoming
    cdef Py_ssize_t index
    for index in range(vectors):
        earlier_keys = shift_in(old_keys, keys[index])
        earlier_ids = shift_in(old_ids, ids[index])
        old_keys = keys[index]
        old_ids = ids[index]
        incoming = choose(
            follows(earlier_keys, earlier_ids, new_key, new_id), earlier_ids, as_reals(new_id)
        )
        ids[index] = choose(follows(old_keys, old_ids, new_key, new_id), incoming, old_ids)
        keys[index] = minimum(old_keys, maximum(earlier_keys, new_key))


cdef inline void thin(Collector* best) noexcept nogil:
    """Keep only the best k of a pool that holds at least as many."""
    if not are_sorted(best.keys, best.ids, best.count):
        select(best.keys, best.ids, best.count, best.k - 1)
    best.count = best.k
    best.bound = best.keys[best.k - 1]
    best.last = best.ids[best.k - 1]


cdef inline void grow(Collector* best) noexcept nogil:
    cdef Py_ssize_t capacity = max(2 * best.capacity, 32)
    cdef real* keys = <real*>realloc(best.keys, capacity * sizeof(real))
    cdef integer* ids = <integer*>realloc(best.ids, capacity * sizeof(integer))
    best.keys = keys if keys else best.keys
    best.ids = ids if ids else best.ids
    if keys and ids:
        best.capacity = capacity
    else:
        best.mode = EXHAUSTED
        best.bound = -1


cdef inline void take(Collector* best, real key, integer row) noexcept nogil:
    """Take a row whose key was within the bound a short while ago."""
    if best.mode == FEW:
        insert(<vec*>best.keys, <vec*>best.ids, best.capacity // LANES, key, row)
        best.bound = best.keys[best.k - 1]
        best.last = best.ids[best.k - 1]
        best.count += 1
        return
    if best.count == best.capacity:
        if best.mode == MANY:
            thin(best)
        else:
            grow(best)
    if best.mode != EXHAUSTED:
        best.keys[best.count] = key
        best.ids[best.count] = row
        best.count += 1


cdef inline void settle(Collector* best) noexcept nogil:
    """Drop what is not wanted, so that `count` and the bound are exact."""
    if best.mode == FEW:
        best.count = min(best.count, best.k)
    elif best.mode == MANY and best.count >= best.k:
        thin(best)


cdef inline void put_in_order(Collector* best, void* spare) noexcept nogil:
    """`spare` holds `sorting_bytes(best.count)`, unless the collector keeps few."""
    settle(best)
    if best.mode != FEW and not are_sorted(best.keys, best.ids, best.count):
        sort_entries(best.keys, best.ids, best.count, spare)


# The rows behind some keys: `count` of them, numbered `ids[i]`, or `first + i` if that is NULL.
cdef struct Origin:
    Py_ssize_t count
    const Py_ssize_t* ids
    Py_ssize_t first
    bint ascending
    const unsigned char* allowed  # by id; NULL allows all


cdef inline Py_ssize_t row_at(const Origin* rows, int place) noexcept nogil:
    return rows.ids[place] if rows.ids else rows.first + place


cdef inline uint64_t insert_hits(
    Collector* best, int vectors, const real* keys, Origin rows, uint64_t hits
) noexcept nogil:
    """Insert some of the hits, with the list in registers, and return the rest."""
    cdef vec[IN_REGISTERS] listed_keys
    cdef vec[IN_REGISTERS] listed_ids
    cdef Py_ssize_t inserted = 0
    cdef Py_ssize_t most = 2 * best.k + 2  # by then the bound is worth another look
    cdef int index
    for index in range(vectors):
        listed_keys[index] = (<vec*>best.keys)[index]
        listed_ids[index] = (<vec*>best.ids)[index]
    while hits and inserted < most:
        index = lowest_bit(hits)
        insert(listed_keys, listed_ids, vectors, keys[index], row_at(&rows, index))
        hits &= hits - 1
        inserted += 1
    for index in range(vectors):
        (<vec*>best.keys)[index] = listed_keys[index]
        (<vec*>best.ids)[index] = listed_ids[index]
    best.bound = best.keys[best.k - 1]
    best.last = best.ids[best.k - 1]
    best.count += inserted
    return hits


cdef inline uint64_t take_hits(
    Collector* best, const real* keys, const Origin* rows, uint64_t hits
) noexcept nogil:
    """Take some or all of the hits, and return the rest."""
    cdef int place
    if best.mode == FEW and not rows.allowed:
        if best.capacity == LANES:
            return insert_hits(best, 1, keys, rows[0], hits)
        if best.capacity == 2 * LANES:
            return insert_hits(best, 2, keys, rows[0], hits)
        if best.capacity == IN_REGISTERS * LANES:
            return insert_hits(best, IN_REGISTERS, keys, rows[0], hits)
    while hits:
        place = lowest_bit(hits)
        hits &= hits - 1
        if not rows.allowed or rows.allowed[row_at(rows, place)]:
            take(best, keys[place], row_at(rows, place))
    return 0


cdef inline bint any_within(const vec* keys, real limit) noexcept nogil:
    cdef vec least = keys[0]
    cdef int group
    for group in range(1, COLS):
        least = minimum(least, keys[group])
    return bits(at_most(least, splat(limit))) != 0


cdef inline uint64_t within(const vec* keys, real limit, bint ties) noexcept nogil:
    cdef uint64_t hits = 0
    cdef int group
    for group in range(COLS):
        hits |= <uint64_t>bits(
            at_most(keys[group], splat(limit)) if ties else less(keys[group], splat(limit))
        ) << group * LANES
    return hits


cdef inline bint offer(
    Collector* best, const vec* keys, const Origin* rows, real limit
) noexcept nogil:
    """Take those of a panel's rows that are within `limit` and may be wanted. Were there any?"""
    cdef uint64_t hits = within(keys, min(best.bound, limit), True)
    cdef bint any_wanted = False
    hits &= ~<uint64_t>0 >> (64 - rows.count)
    while hits:
        # Later rows lose ties, which spares a search among many equal rows nearly all its work.
        if rows.ascending and (<const real*>keys)[lowest_bit(hits)] == best.bound:
            hits &= within(keys, best.bound, row_at(rows, lowest_bit(hits)) < best.last)
            if not hits:
                break
        any_wanted = True
        hits = take_hits(best, <const real*>keys, rows, hits)
        if hits:
            hits &= within(keys, best.bound, True)
    return any_wanted


cdef inline real first_limit(const Collector* best, vec* keys, Py_ssize_t count) noexcept nogil:
    """A value that the k-th least of the keys does not exceed, or infinity.

    It spares an empty collector most of its insertions: of SEEDS interleaved sets of keys, take the
    least of each, and of those the k-th least. Lanes past `count` are overwritten.
    """
    cdef Py_ssize_t vectors = divide_up(count, LANES)
    cdef vec[SEED_VECTORS] seeds
    cdef vec[SEED_VECTORS] ranks
    cdef vec limit = splat(INFINITY)
    cdef vec seed
    cdef Py_ssize_t index, part
    if best.count or best.mode != FEW or best.k > SEEDS or count <= SEEDS:
        return INFINITY
    keys[vectors - 1] = choose(first_lanes(count - (vectors - 1) * LANES), keys[vectors - 1], limit)
    for part in range(SEED_VECTORS):
        seeds[part] = keys[part]
        ranks[part] = splat(0)
        for index in range(1, divide_up(vectors - part, SEED_VECTORS)):
            seeds[part] = minimum(seeds[part], keys[index * SEED_VECTORS + part])
    if best.k == 1:
        for part in range(SEED_VECTORS):
            limit = minimum(limit, seeds[part])
        return least_lane(limit)
    for index in range(SEEDS):
        seed = splat((<real*>seeds)[index])
        for part in range(SEED_VECTORS):
            ranks[part] += choose(at_most(seed, seeds[part]), splat(1), splat(0))
    for part in range(SEED_VECTORS):
        limit = minimum(limit, choose(at_most(splat(best.k), ranks[part]), seeds[part], limit))
    return least_lane(limit)
