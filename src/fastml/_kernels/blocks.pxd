"""A block of a distance matrix: the consumer of tiles that stores every value."""

from libc.math cimport isnan, pow
from libc.string cimport memcpy

from fastml._kernels.extent cimport has_nonzero_under, largest_magnitude
from fastml._kernels.metric cimport TWO, Metric
from fastml._kernels.pair cimport pair_distance
from fastml._kernels.panels cimport PANEL, pack_columns, pack_panels, transpose
from fastml._kernels.simd cimport COLS, EPSILON, LANES, LARGEST, ROWS, divide_up, real, store, vec
from fastml._kernels.tile cimport BATCH, tile_distances

cdef enum Layout:  # the same numbers as `Layout` in _core/matrices.py
    DIRECT
    TRANSPOSED
    SYMMETRIC
    CONDENSED

cdef enum:
    SHORT_ROW = 64  # features


cdef struct Matrix:
    Layout layout
    real* cells
    Py_ssize_t height  # rows of X
    Py_ssize_t length  # rows of Y


cdef struct Range:
    Py_ssize_t start
    Py_ssize_t stop


cdef inline real* row_cells(const Matrix* out, Py_ssize_t row) noexcept nogil:
    """Where the row's column 0 is, or would be."""
    if out.layout == CONDENSED:
        return out.cells + row * out.length - (row + 1) * (row + 2) // 2
    return out.cells + row * out.length


cdef inline bint transposes(const Matrix* out) noexcept nogil:
    return out.layout == TRANSPOSED or out.layout == SYMMETRIC


cdef inline void put_rows(
    const Matrix* out, const vec* tile, Range rows, Range columns
) noexcept nogil:
    cdef Py_ssize_t row, first
    cdef int group
    for row in range(rows.start, rows.stop):
        first = max(columns.start, row + 1) if out.layout == CONDENSED else columns.start
        if columns.stop - first == PANEL:
            for group in range(COLS):
                store(row_cells(out, row) + first + group * LANES, tile[group])
        elif first < columns.stop:
            memcpy(
                row_cells(out, row) + first,
                <const real*>tile + first - columns.start,
                (columns.stop - first) * sizeof(real),
            )
        tile += COLS


cdef inline void put_columns(
    const Matrix* out, const vec* tile, Range rows, Range columns
) noexcept nogil:
    """Store the tile's transpose."""
    cdef Py_ssize_t count = rows.stop - rows.start
    cdef Py_ssize_t squares = count // LANES if columns.stop - columns.start == PANEL else 0
    cdef real* corner = out.cells + columns.start * out.height + rows.start
    cdef vec[LANES] square
    cdef Py_ssize_t step, row, column
    cdef int group, lane
    for group in range(COLS):
        for step in range(squares):
            for lane in range(LANES):
                square[lane] = tile[(step * LANES + lane) * COLS + group]
            transpose(square)
            for lane in range(LANES):
                store(corner + (group * LANES + lane) * out.height + step * LANES, square[lane])
    for row in range(squares * LANES, count):
        for column in range(columns.stop - columns.start):
            corner[column * out.height + row] = (<const real*>tile)[row * PANEL + column]


cdef inline void fill_tile(
    const Metric* metric, const real* X, Range rows, const vec* panel, Range columns, Matrix* out
) noexcept nogil:
    cdef vec[BATCH * COLS] tile
    cdef const real* first = X + rows.start * metric.width
    cdef bint in_place = out.layout == DIRECT and columns.stop - columns.start == PANEL
    cdef real* cells = row_cells(out, rows.start) + columns.start if in_place else <real*>tile
    cdef Py_ssize_t stride = out.length if in_place else PANEL
    tile_distances(metric, first, rows.stop - rows.start, panel, COLS, cells, stride)
    if not in_place and out.layout != TRANSPOSED:
        put_rows(out, tile, rows, columns)
    if transposes(out):
        put_columns(out, tile, rows, columns)


cdef inline void sweep(
    const Metric* metric, const real* X, Range rows, const vec* panels, Range columns, Matrix* out
) noexcept nogil:
    """Pass the rows over packed columns, a batch at a time."""
    # Short rows are bound by the stores, which like few streams; long ones by reusing a panel.
    cdef Py_ssize_t fewest = 12 if COLS == 2 else ROWS  # that fill whole tiles of any order
    cdef Py_ssize_t batch = BATCH if transposes(out) or metric.width > SHORT_ROW else fewest
    cdef Range some = Range(0, rows.start)
    cdef Range part
    cdef Py_ssize_t panel
    while some.stop < rows.stop:
        some = Range(some.stop, min(some.stop + batch, rows.stop))
        for panel in range(divide_up(columns.stop - columns.start, PANEL)):
            part.start = columns.start + panel * PANEL
            part.stop = min(part.start + PANEL, columns.stop)
            if out.layout < SYMMETRIC or part.stop > some.start:
                fill_tile(metric, X, some, panels + panel * COLS * metric.width, part, out)


cdef enum Verdict:
    NOT_FINITE
    EXTREME
    TAME  # between such rows no sum overflows, and a sum under the floor means equal rows


cdef struct Limits:  # of the nonzero magnitudes in tame rows
    real low
    real high


cdef inline Limits tame_limits(const Metric* metric, double p) noexcept nogil:
    if not metric.rooted:
        return Limits(0, LARGEST)
    cdef double least_gap = pow(metric.floor, 1 / p)
    cdef double largest_gap = pow(LARGEST / 2 / metric.width, 1 / p)
    return Limits(2 * least_gap / EPSILON, largest_gap / 2)


cdef inline Verdict survey(const real* values, Py_ssize_t count, Limits limits) noexcept nogil:
    cdef real largest = largest_magnitude(values, count)
    if isnan(largest):
        return NOT_FINITE
    if largest > limits.high or limits.low and has_nonzero_under(values, count, limits.low):
        return EXTREME
    return TAME


cdef inline bint fill_by_tiles(
    Metric metric,
    double p,
    const real* X,
    Range rows,
    const real* Y,
    bint by_column,
    Range columns,
    Matrix* out,
    vec* panels,
    Py_ssize_t step,
) noexcept nogil:
    """Y may lie by column. Returns False, unfinished, at a row that is not finite."""
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t height = rows.stop - rows.start
    cdef Limits limits = tame_limits(&metric, p)
    cdef Verdict of_rows = survey(X + rows.start * width, height * width, limits)
    # A thin matrix is smaller than Y, so there it is quicker to check the results.
    cdef bint thin = height < ROWS and out.layout == DIRECT and metric.order <= TWO
    cdef Verdict of_both
    cdef Range part = Range(0, columns.start)
    cdef Py_ssize_t count, size
    while part.stop < columns.stop:
        part = Range(part.stop, min(part.stop + step, columns.stop))
        count = part.stop - part.start
        if by_column:
            size = pack_columns(Y + part.start, out.length, count, width, panels) * PANEL * width
        else:
            size = pack_panels(Y + part.start * width, NULL, count, width, panels) * PANEL * width
        of_both = EXTREME if thin else survey(<real*>panels, size, limits)
        of_both = min(of_both, of_rows)
        if of_both == NOT_FINITE:
            return False
        metric.fragile = metric.rooted and of_both == EXTREME  # so that duplicates cost nothing
        sweep(&metric, X, rows, panels, part, out)
        if thin and isnan(largest_magnitude(row_cells(out, rows.start) + part.start, count)):
            if survey(<real*>panels, size, limits) == NOT_FINITE:
                return False
    return True


cdef inline bint fill_by_pairs(
    const Metric* metric, const real* X, Range rows, const real* Y, Range columns, Matrix* out
) noexcept nogil:
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t row, column
    cdef real distance
    cdef bint suspect = metric.order > TWO or out.height == 1  # a NaN may not show in any result
    for row in range(rows.start, rows.stop):
        for column in range(columns.start, columns.stop):
            if out.layout >= SYMMETRIC and column < row + (out.layout == CONDENSED):
                continue
            distance = pair_distance(metric, X + row * width, Y + column * width)
            suspect |= not distance <= LARGEST
            if out.layout != TRANSPOSED:
                row_cells(out, row)[column] = distance
            if transposes(out):
                out.cells[column * out.height + row] = distance
    return not suspect or not isnan(
        largest_magnitude(X + rows.start * width, (rows.stop - rows.start) * width)
        + largest_magnitude(Y + columns.start * width, (columns.stop - columns.start) * width)
    )
