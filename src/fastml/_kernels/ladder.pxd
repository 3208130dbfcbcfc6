"""The k nearest rows of LANES queries, one query to a lane, collected without a branch.

Rows that any of the queries may want are noted, and their keys alone go down k sorted rungs. Only
at the end, and only for the few rows that stayed, are ids matched to the rungs.
"""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport Collector
from fastml._kernels.simd cimport (
    INTEGER_MAX, LANES, at_most, bits, choose_integers, divide_up, equal, integer, ivec,
    less_integers, mask, maximum, minimum, minimum_integers, real, splat, splat_integer, vec,
)

cdef enum:
    RUNGS = 32  # the largest k
    PIECE = 64  # the most rows that may be noted between two climbs
    ROOM = 2 * RUNGS * LANES + PIECE  # rows
    ABREAST = 4  # rows that pass the rungs together, to hide each one's latency


cdef struct Ladder:
    vec[RUNGS] rungs
    ivec[RUNGS] ids
    vec[ROOM + PIECE + ABREAST] keys  # of the noted rows
    integer[ROOM + PIECE + ABREAST] places
    Py_ssize_t count  # of those that have passed the rungs
    Py_ssize_t k
    bint overflowed  # by ties; the results are then void


cdef inline void start_ladder(Ladder* ladder, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t rung
    ladder.count = 0
    ladder.k = k
    ladder.overflowed = False
    for rung in range(k):
        ladder.rungs[rung] = splat(INFINITY)


cdef inline vec bounds_of(const Ladder* ladder) noexcept nogil:
    return ladder.rungs[ladder.k - 1]


cdef inline Py_ssize_t note(
    Ladder* ladder, Py_ssize_t count, vec keys, integer place, mask wanted
) noexcept nogil:
    """Put a row after `count` others, and return the new count: the same if no lane wants it."""
    ladder.keys[count] = keys
    ladder.places[count] = place
    return count + (bits(wanted) != 0)


cdef inline void forget_the_beaten(Ladder* ladder) noexcept nogil:
    cdef vec bounds = bounds_of(ladder)
    cdef Py_ssize_t kept = 0
    cdef Py_ssize_t index
    cdef vec keys
    for index in range(ladder.count):
        keys = ladder.keys[index]
        kept = note(ladder, kept, keys, ladder.places[index], at_most(keys, bounds))
    ladder.count = kept


cdef inline void climb(Ladder* ladder, Py_ssize_t count) noexcept nogil:
    """Sort the newly noted keys into the rungs. `ladder.count` is the next count to note at."""
    cdef vec* noted = ladder.keys + ladder.count
    cdef vec[ABREAST] passing
    cdef Py_ssize_t k = ladder.k
    cdef Py_ssize_t rung, _
    cdef vec held, lesser
    cdef int row
    for row in range(ABREAST - 1):
        ladder.keys[count + row] = splat(INFINITY)
    for _ in range(divide_up(count - ladder.count, ABREAST)):
        for row in range(ABREAST):
            passing[row] = noted[row]
        for rung in range(k):
            held = ladder.rungs[rung]
            for row in range(ABREAST):
                lesser = minimum(held, passing[row])
                passing[row] = maximum(held, passing[row])
                held = lesser
            ladder.rungs[rung] = held
        noted += ABREAST
    ladder.count = count
    if count > ROOM:
        forget_the_beaten(ladder)
        if ladder.count > ROOM - PIECE:
            ladder.overflowed = True
            ladder.count = 0


cdef inline ivec least_id(const Ladder* ladder, vec key, const ivec* above) noexcept nogil:
    """In each lane, the least noted id that has the key, and exceeds `above` if that is given."""
    cdef ivec none = splat_integer(INTEGER_MAX)
    cdef ivec[ABREAST] least
    cdef Py_ssize_t first, index
    cdef mask matches
    cdef ivec ids
    cdef int row
    for row in range(ABREAST):
        least[row] = none
    for first in range(divide_up(ladder.count, ABREAST)):
        for row in range(ABREAST):
            index = first * ABREAST + row
            ids = splat_integer(ladder.places[index])
            matches = equal(ladder.keys[index], key)
            if above:
                matches &= less_integers(above[0], ids)
            least[row] = choose_integers(matches, minimum_integers(least[row], ids), least[row])
    for row in range(1, ABREAST):
        least[0] = minimum_integers(least[0], least[row])
    return least[0]


cdef inline bint match_ids(Ladder* ladder, const Py_ssize_t* order) noexcept nogil:
    """Give each rung the least id that has its key and is on no earlier rung. Has each got one?

    A row's id is its place, or what `order` holds there.
    """
    cdef bint filled = not ladder.overflowed
    cdef vec key = splat(-1)
    cdef ivec ids = splat_integer(-1)
    cdef Py_ssize_t index
    cdef mask tied
    forget_the_beaten(ladder)
    for index in range(ladder.count if order else 0):
        ladder.places[index] = order[ladder.places[index]]
    for index in range(ABREAST - 1):
        ladder.places[ladder.count + index] = INTEGER_MAX
    for index in range(ladder.k):
        tied = equal(ladder.rungs[index], key)
        key = ladder.rungs[index]
        if bits(tied):
            ids = choose_integers(tied, ids, splat_integer(-1))
            ids = least_id(ladder, key, &ids)
        else:
            ids = least_id(ladder, key, NULL)
        ladder.ids[index] = ids
        filled &= not bits(less_integers(splat_integer(INTEGER_MAX - 1), ids))
    return filled


cdef inline void hand_over(const Ladder* ladder, int lane, Collector* best) noexcept nogil:
    """Fill an empty collector with one lane's results."""
    cdef real* keys = best.keys
    cdef integer* ids = best.ids
    cdef Py_ssize_t rung
    best.count = ladder.k
    for rung in range(ladder.k):
        keys[rung] = (<const real*>&ladder.rungs[rung])[lane]
        ids[rung] = (<const integer*>&ladder.ids[rung])[lane]
