"""Search by the float tile: the consumer that keeps the best k. The other methods end in it too."""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport (
    Collector, Origin, any_within, first_limit, offer, put_in_order,
)
from fastml._kernels.ladder cimport (
    Ladder, bounds_of, climb, hand_over, match_ids, note, start_ladder,
)
from fastml._kernels.metric cimport HALF, TWO, Metric, finish
from fastml._kernels.panels cimport PANEL, pack, pack_panels
from fastml._kernels.simd cimport COLS, LANES, LARGEST, divide_up, less, real, vec
from fastml._kernels.tile cimport BATCH, tile_distances, tile_sums


# What is searched, and how rows are ranked.
cdef struct Space:
    Metric metric
    bint careful  # whether keys are distances, right at any magnitude, and not the cheaper sums
    const real* rows
    const unsigned char* allowed  # by row; NULL allows all


cdef inline void tile_keys(
    const Space* space,
    const real* queries,
    Py_ssize_t count,
    const vec* panel,
    int groups,
    vec* out,
) noexcept nogil:
    if space.careful:
        tile_distances(&space.metric, queries, count, panel, groups, <real*>out, PANEL)
    else:
        tile_sums(&space.metric, queries, count, panel, groups, out)


cdef inline void offer_panel(Collector* best, vec* keys, const Origin* rows) noexcept nogil:
    if any_within(keys, best.bound):
        offer(best, keys, rows, INFINITY if rows.allowed else first_limit(best, keys, rows.count))


cdef inline void scan(
    const Space* space,
    const real* queries,
    Collector* results,
    Py_ssize_t count,
    Py_ssize_t first,
    Py_ssize_t stop,
    vec* panels,
) noexcept nogil:
    """Offer the rows from `first` to `stop` to every query. `panels` is scratch that holds them."""
    cdef vec[BATCH * COLS] keys
    cdef Py_ssize_t width = space.metric.width
    cdef const real* source = space.rows + first * width
    cdef Py_ssize_t packed = pack_panels(source, NULL, stop - first, width, panels)
    cdef Origin rows = Origin(0, NULL, 0, True, space.allowed)
    cdef Py_ssize_t stride = golden_stride(packed)  # or sorted rows would each improve on the last
    cdef Py_ssize_t panel = 0
    cdef Py_ssize_t batch, height, query, _
    for batch in range(divide_up(count, BATCH)):
        height = min(<Py_ssize_t>BATCH, count - batch * BATCH)
        for _ in range(packed):
            panel += stride - packed * (panel + stride >= packed)
            rows.first = first + panel * PANEL
            rows.count = min(<Py_ssize_t>PANEL, stop - rows.first)
            tile_keys(
                space, queries + batch * BATCH * width, height, panels + panel * COLS * width, COLS,
                keys,
            )
            for query in range(height):
                offer_panel(results + batch * BATCH + query, keys + query * COLS, &rows)


cdef inline bint scan_by_ladders(
    const Space* space,
    const real* queries,
    Collector* results,
    Py_ssize_t count,
    Py_ssize_t rows,
    vec* panel,
    Ladder* ladders,
) noexcept nogil:
    """Search the first `rows` for at most a panel of queries, which take the lanes.

    Among few rows, a large share enters each list, and ladders take them faster than collectors.
    Returns whether it could fill all the empty collectors. Otherwise they stay empty.
    """
    cdef vec[BATCH * COLS] keys
    cdef Py_ssize_t width = space.metric.width
    cdef int groups = divide_up(count, LANES)
    cdef Py_ssize_t batch, first, height, row, noted
    cdef bint filled = True
    cdef Ladder* ladder
    cdef vec key, bounds
    cdef int group
    pack(queries, NULL, count, width, COLS, panel)
    for group in range(groups):
        start_ladder(ladders + group, results.k)
    for batch in range(divide_up(rows, BATCH)):
        first = batch * BATCH
        height = min(<Py_ssize_t>BATCH, rows - first)
        tile_keys(space, space.rows + first * width, height, panel, COLS, keys)
        for group in range(groups):
            ladder = ladders + group
            bounds = bounds_of(ladder)
            noted = ladder.count
            for row in range(height):
                key = keys[row * COLS + group]
                noted = note(ladder, noted, key, first + row, less(key, bounds))  # ties lose
            climb(ladder, noted)
    for group in range(groups):
        filled &= match_ids(ladders + group, NULL)
    for row in range(count if filled else 0):
        hand_over(ladders + row // LANES, row % LANES, results + row)
    return filled


cdef inline void scan_chosen(
    const Space* space,
    const real* query,
    Collector* best,
    const Py_ssize_t* chosen,
    Py_ssize_t count,
    vec* panel,
) noexcept nogil:
    """Offer the chosen rows, all of them allowed, to one query. `panel` is scratch."""
    cdef vec[COLS] keys
    cdef Origin rows = Origin(0, chosen, 0, False, NULL)
    cdef int groups
    while count:
        rows.count = min(<Py_ssize_t>PANEL, count)
        groups = divide_up(rows.count, LANES)
        pack(space.rows, rows.ids, count, space.metric.width, groups, panel)
        tile_keys(space, query, 1, panel, groups, keys)
        offer(best, keys, &rows, INFINITY)
        rows.ids += rows.count
        count -= rows.count


cdef inline Py_ssize_t golden_stride(Py_ssize_t count) noexcept nogil:
    """A step under the count and near 0.618 of it, which visits every residue."""
    cdef Py_ssize_t stride = <Py_ssize_t>(0.618 * count)
    cdef Py_ssize_t a = 0
    cdef Py_ssize_t b
    while a != 1:
        stride += 1
        a, b = count, stride
        while b:
            a, b = b, a % b
    return stride % count


cdef inline bint is_doubtful(
    const Space* space, const real* query, const Collector* best
) noexcept nogil:
    """Whether the sums that ranked a query's results may not be in the order of distance."""
    cdef const real* row
    cdef Py_ssize_t entry, feature
    cdef bint differs = False
    if space.careful or not best.count:
        return False
    if space.metric.final == HALF:  # rows of zeros are reported at 1, but rank last
        return best.keys[best.count - 1] >= 2
    if space.metric.order == TWO and best.keys[best.count - 1] > LARGEST:
        return True  # even with no root to take: the screen parts sums that tie at infinity
    if not space.metric.fragile:
        return False
    for entry in range(best.count):
        if best.keys[entry] >= space.metric.floor:
            break
        row = space.rows + best.ids[entry] * space.metric.width
        for feature in range(space.metric.width):
            differs |= row[feature] != query[feature]
    return differs


cdef inline bint conclude(
    const Space* space, const real* query, Collector* best, void* spare
) noexcept nogil:
    """Sort a query's results, turn its keys into distances, and return whether they hold."""
    cdef Py_ssize_t index
    put_in_order(best, spare)
    if is_doubtful(space, query, best):
        return False
    if not space.careful:
        for index in range(divide_up(best.count, LANES)):
            (<vec*>best.keys)[index] = finish(&space.metric, (<vec*>best.keys)[index])
    return True
