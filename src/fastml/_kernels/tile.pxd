"""The register tile: sums and distances from some rows to the rows of one panel.

Every sum is formed here, in one order whatever the tile's shape, so that a pair of rows has the
same bits on every path. Results for row r and group g go to `out[r * COLS + g]`.
"""

from fastml._kernels.metric cimport (
    FRACTIONAL, INFINITE, ONE, SPAN, TWO, WHOLE, Fractional, Infinite, Metric, One, Rescaled, Tag,
    Two, Whole, finish, fold, largest_gap_metric, out_of_range, rescaled_metric, unscaled_root,
)
from fastml._kernels.panels cimport PANEL
from fastml._kernels.power cimport Binary, Exponent, from_binary, to_binary
from fastml._kernels.simd cimport (
    COLS, LANES, LARGEST, ROWS, VECTOR_BYTES, absolute, bits, choose, less, mask, maximum, minimum,
    prefetch, real, splat, store, vec,
)

cdef enum:
    BATCH = 48  # the most rows in one call: a multiple of ROWS and of LANES on every target
    STAGE = 64  # features


# The shapes of tile. The sums stay in registers.
cdef struct Full:
    vec[ROWS][COLS] sums
cdef struct FourRows:
    vec[4][COLS] sums
cdef struct TwoRows:
    vec[2][COLS] sums
cdef struct OneRow:
    vec[1][COLS] sums
cdef struct OneGroup:
    vec[1][1] sums

ctypedef fused Tile:
    Full
    FourRows
    TwoRows
    OneRow
    OneGroup


cdef inline void add_powers(
    vec* sums,
    int groups,
    const Metric* metric,
    const real* row,
    const vec* panel,
    Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """`fold` for a fractional order. In two passes, since a whole power is too long to overlap."""
    cdef Binary[STAGE] halfway
    cdef Exponent p = metric.p
    cdef Py_ssize_t first, count, index
    cdef int group
    cdef vec gap, total
    for group in range(groups):
        first = start
        total = sums[group]
        while first < stop:
            count = min(stop - first, <Py_ssize_t>STAGE)
            for index in range(count):
                gap = panel[group * metric.width + first + index] - splat(row[first + index])
                halfway[index] = to_binary(absolute(gap), &p)
            for index in range(count):
                total += from_binary(halfway + index)
            first += count
        sums[group] = total


cdef inline Py_ssize_t sum_tiles(
    Tag* order,
    Tile* out,
    const Metric* metric,
    const real* rows,
    Py_ssize_t count,
    const vec* panel,
    Py_ssize_t features,
) noexcept nogil:
    """Sum the first `features`, at most a span, for the rows that fill tiles. Returns how many."""
    cdef Tile tile
    cdef int height = sizeof(tile.sums) // sizeof(tile.sums[0])
    cdef int groups = sizeof(tile.sums[0]) // sizeof(vec)
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t block = metric.block
    cdef Py_ssize_t start, stop, feature, _
    cdef int row, group
    cdef vec value, gap
    for _ in range(count // height):
        start = 0
        while start < features:
            for row in range(height):
                for group in range(groups):
                    tile.sums[row][group] = splat(0)
            stop = min(start + block, features)
            if Tag is Fractional:
                add_powers(tile.sums[0], groups, metric, rows, panel, start, stop)
            else:
                for feature in range(start, stop):
                    for row in range(height):
                        value = splat(rows[row * width + feature])
                        for group in range(groups):
                            gap = panel[group * width + feature] - value
                            tile.sums[row][group] = fold(order, metric, tile.sums[row][group], gap)
            if start:
                for row in range(height):
                    for group in range(groups):
                        tile.sums[row][group] += out.sums[row][group]
            for row in range(height):
                for group in range(groups):
                    out.sums[row][group] = tile.sums[row][group]
            start += block
        rows += height * width
        out += 1
    return count - count % height


cdef inline void sum_rows(
    Tag* order,
    const Metric* metric,
    const real* rows,
    Py_ssize_t count,
    const vec* panel,
    int groups,
    Py_ssize_t features,
    vec* out,
) noexcept nogil:
    """Cover the rows with the largest tiles that fit. A power fills the registers by itself."""
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t done = 0
    cdef int group
    if groups < COLS:
        for group in range(groups):
            sum_tiles(order, <OneGroup*>(out + group), metric, rows, 1, panel, features)
            panel += width
        return
    if Tag is One or Tag is Two or Tag is Infinite:
        # A full tile leaves AVX2 no register for the constants of the other two orders.
        if count >= ROWS and (Tag is Two or VECTOR_BYTES != 32):
            done = sum_tiles(order, <Full*>out, metric, rows, count, panel, features)
        if count - done >= 4 and ROWS > 4:
            done += sum_tiles(
                order, <FourRows*>(out + done * COLS), metric, rows + done * width, count - done,
                panel, features,
            )
        if count - done >= 2:
            done += sum_tiles(
                order, <TwoRows*>(out + done * COLS), metric, rows + done * width, count - done,
                panel, features,
            )
    if done < count:
        sum_tiles(
            order, <OneRow*>(out + done * COLS), metric, rows + done * width, count - done, panel,
            features,
        )


cdef inline void sum_span(
    const Metric* metric,
    const real* rows,
    Py_ssize_t count,
    const vec* panel,
    int groups,
    Py_ssize_t features,
    vec* out,
) noexcept nogil:
    if metric.order == TWO:
        sum_rows(<Two*>NULL, metric, rows, count, panel, groups, features, out)
    elif metric.order == ONE:
        sum_rows(<One*>NULL, metric, rows, count, panel, groups, features, out)
    elif metric.order == INFINITE:
        sum_rows(<Infinite*>NULL, metric, rows, count, panel, groups, features, out)
    elif metric.order == WHOLE:
        sum_rows(<Whole*>NULL, metric, rows, count, panel, groups, features, out)
    elif metric.order == FRACTIONAL:
        sum_rows(<Fractional*>NULL, metric, rows, count, panel, groups, features, out)
    else:
        sum_rows(<Rescaled*>NULL, metric, rows, count, panel, groups, features, out)


cdef inline void sum_spans(
    const Metric* metric, const real* rows, Py_ssize_t count, const vec* panel, int groups, vec* out
) noexcept nogil:
    cdef double[BATCH * PANEL] totals
    cdef real* values = <real*>out
    cdef Py_ssize_t size = (count - 1) * PANEL + groups * LANES
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t features, index
    for index in range(size):
        totals[index] = 0
    while start < metric.width:
        features = min(SPAN * metric.block, metric.width - start)
        sum_span(metric, rows + start, count, panel + start, groups, features, out)
        for index in range(size):
            totals[index] += values[index]
        start += features
    for index in range(size):
        values[index] = totals[index]


cdef inline void tile_sums(
    const Metric* metric, const real* rows, Py_ssize_t count, const vec* panel, int groups, vec* out
) noexcept nogil:
    """The sums from up to BATCH rows to a whole panel, or from one row to fewer groups."""
    if metric.width <= SPAN * metric.block:
        sum_span(metric, rows, count, panel, groups, metric.width, out)
    else:
        sum_spans(metric, rows, count, panel, groups, out)


cdef inline void row_sums(
    const Metric* metric, const real* row, const vec* panel, int groups, vec* out
) noexcept nogil:
    """`tile_sums` for one row, with a shortcut for short rows, whose sums take only nanoseconds."""
    cdef Py_ssize_t width = metric.width
    cdef int group
    if metric.order != TWO or width > metric.block:
        tile_sums(metric, row, 1, panel, groups, out)
    elif groups == COLS:
        sum_tiles(<Two*>NULL, <OneRow*>out, metric, row, 1, panel, width)
    else:
        for group in range(groups):
            sum_tiles(<Two*>NULL, <OneGroup*>(out + group), metric, row, 1, panel, width)
            panel += width


cdef inline bint all_in_range(
    const Metric* metric, const vec* sums, Py_ssize_t count
) noexcept nogil:
    cdef vec low = sums[0]
    cdef vec high = sums[0]
    cdef Py_ssize_t index
    for index in range(1, count):
        low = minimum(low, sums[index])
        high = maximum(high, sums[index])
    return not bits(less(low, splat(metric.floor)) | less(splat(LARGEST), high))


cdef inline vec finish_with_care(
    const Metric* metric, const real* row, const vec* group, vec sums
) noexcept nogil:
    """`finish`, taking the sums that are out of range again, in a unit that suits them."""
    cdef mask doubtful = out_of_range(metric, sums)
    cdef Metric other
    cdef vec again = sums
    sums = finish(metric, sums)
    if not bits(doubtful):
        return sums
    other = largest_gap_metric(metric)
    tile_sums(&other, row, 1, group, 1, &again)
    if not bits(doubtful & less(splat(0), again)):  # the rows are equal, so 0 was right
        return sums
    other = rescaled_metric(metric, again)
    tile_sums(&other, row, 1, group, 1, &again)
    return choose(doubtful, unscaled_root(&other, again), sums)


cdef inline void tile_distances(
    const Metric* metric,
    const real* rows,
    Py_ssize_t count,
    const vec* panel,
    int groups,
    real* out,
    Py_ssize_t stride,
) noexcept nogil:
    """As `tile_sums`, but distances, right at any magnitude. Row r's start at `out[r * stride]`."""
    cdef vec[BATCH * COLS] sums
    cdef Metric local = metric[0]  # or every store would make the compiler read it again
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t row
    cdef int group
    tile_sums(metric, rows, count, panel, groups, sums)
    if not metric.fragile or all_in_range(metric, sums, (count - 1) * COLS + groups):
        for row in range(count):
            for group in range(groups):
                prefetch(out + row * stride + group * LANES + 2 * PANEL)  # a matrix's later cells
                store(out + row * stride + group * LANES, finish(&local, sums[row * COLS + group]))
        return
    for row in range(count):
        for group in range(groups):
            store(
                out + row * stride + group * LANES,
                finish_with_care(
                    metric, rows + row * width, panel + group * width, sums[row * COLS + group]
                ),
            )
