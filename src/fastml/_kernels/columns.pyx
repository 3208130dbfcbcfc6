"""Fused passes that summarise a matrix's columns, or map them to new ones.

Arithmetic is float64 whatever `real` is, so the inner loops are plain ones that the compiler
vectorises and widens. Their sums and constants live on the stack, where nothing can alias them.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isnan, sqrt
from numpy cimport ndarray

from fastml._kernels.arrays cimport doubles, indices, reals
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.simd cimport divide_up, real

cnp.import_array()

cdef enum:
    WIDEST = 512  # five stack arrays of this many doubles stay in the L1 cache
    FOLDED = 128  # a loop of this length repays its start
    CHAINS = 8  # partial sums along a row


cdef struct Tile:
    Py_ssize_t top, bottom, left, right


# Part of a tile, as runs of `lanes` adjacent values that begin at start, start + step, ...
# The last run is cut short at `stop`. Lane i always holds column `left + i % columns`.
cdef struct Strip:
    Py_ssize_t start, stop, step, lanes, left, columns


cdef inline Tile as_tile(tuple bounds):
    return Tile(bounds[0], bounds[1], bounds[2], bounds[3])


cdef inline Py_ssize_t count_strips(Tile tile) noexcept nogil:
    return divide_up(tile.right - tile.left, WIDEST)


cdef inline Strip strip_of(Tile tile, Py_ssize_t index, Py_ssize_t width, bint fold) noexcept nogil:
    """With `fold`, a run spans several short rows, so that even one column fills the vectors."""
    cdef Strip strip
    cdef Py_ssize_t rows = 1
    strip.left = tile.left + index * WIDEST
    strip.columns = min(tile.right - strip.left, <Py_ssize_t>WIDEST)
    if fold and strip.columns == width:
        rows = min(divide_up(FOLDED, width), tile.bottom - tile.top)
    strip.start = tile.top * width + strip.left
    strip.stop = (tile.bottom - 1) * width + strip.left + strip.columns
    strip.step = rows * width
    strip.lanes = rows * strip.columns
    return strip


cdef inline void spread(Strip strip, const double* columns, double* lanes) noexcept nogil:
    """Give each lane the value of its column."""
    cdef Py_ssize_t lane
    for lane in range(strip.columns):
        lanes[lane] = columns[strip.left + lane]
    for lane in range(strip.columns, strip.lanes):
        lanes[lane] = lanes[lane - strip.columns]


cdef inline void gather(Strip strip, double* lanes, double* columns) noexcept nogil:
    """Give each column the sum of its lanes."""
    cdef Py_ssize_t lane
    for lane in reversed(range(strip.columns, strip.lanes)):
        lanes[lane - strip.columns] += lanes[lane]
    for lane in range(strip.columns):
        columns[lane] = lanes[lane]


# ---- Summaries of columns. NaN is skipped.

def extremes(ndarray X not None, tuple bounds, ndarray out not None):
    cdef const real* values = reals(X)
    cdef double* result = doubles(out)
    cdef Tile tile = as_tile(bounds)
    cdef Py_ssize_t index, width = X.shape[1]
    with nogil:
        for index in range(count_strips(tile)):
            strip_extremes(
                values,
                strip_of(tile, index, width, True),
                result + index * WIDEST,
                tile.right - tile.left,
            )


cdef void strip_extremes(
    const real* values, Strip strip, double* out, Py_ssize_t out_width
) noexcept nogil:
    cdef real[WIDEST] least, greatest
    cdef real value
    cdef Py_ssize_t lane, at = strip.start
    for lane in range(strip.lanes):
        least[lane] = INFINITY
        greatest[lane] = -INFINITY
    while at < strip.stop:
        for lane in range(min(strip.lanes, strip.stop - at)):
            value = values[at + lane]
            least[lane] = value if value < least[lane] else least[lane]
            greatest[lane] = value if value > greatest[lane] else greatest[lane]
        at += strip.step
    for lane in reversed(range(strip.columns, strip.lanes)):
        least[lane - strip.columns] = min(least[lane - strip.columns], least[lane])
        greatest[lane - strip.columns] = max(greatest[lane - strip.columns], greatest[lane])
    for lane in range(strip.columns):
        out[lane] = least[lane]
        out[out_width + lane] = greatest[lane]


def sums(
    ndarray X not None,
    ndarray weights,
    ndarray centres not None,
    tuple bounds,
    ndarray out not None,
):
    cdef const real* values = reals(X)
    cdef const double* row_weights = doubles(weights)
    cdef const double* column_centres = doubles(centres)
    cdef double* result = doubles(out)
    cdef Tile tile = as_tile(bounds)
    cdef Py_ssize_t index, width = X.shape[1]
    with nogil:
        for index in range(count_strips(tile)):
            strip_sums(
                values,
                row_weights,
                column_centres,
                strip_of(tile, index, width, row_weights == NULL),
                result + index * WIDEST,
                tile.right - tile.left,
            )


cdef void strip_sums(
    const real* values,
    const double* weights,
    const double* centres,
    Strip strip,
    double* out,
    Py_ssize_t out_width,
) noexcept nogil:
    cdef double[WIDEST] centre, total, gaps, squares, sizes
    cdef double weight, gap
    cdef bint present
    cdef Py_ssize_t lane, at = strip.start
    spread(strip, centres, centre)
    for lane in range(strip.lanes):
        total[lane] = gaps[lane] = squares[lane] = sizes[lane] = 0
    while at < strip.stop:
        weight = 1 if weights == NULL else weights[at // strip.step]
        for lane in range(min(strip.lanes, strip.stop - at)):
            gap = values[at + lane] - centre[lane]
            present = gap == gap
            gap = zero_unless(present, gap)
            total[lane] += zero_unless(present, weight)
            gaps[lane] += weight * gap
            squares[lane] += weight * gap * gap
            sizes[lane] += fabs(gap)
        at += strip.step
    gather(strip, total, out)
    gather(strip, gaps, out + out_width)
    gather(strip, squares, out + 2 * out_width)
    gather(strip, sizes, out + 3 * out_width)


cdef inline double zero_unless(bint keep, double value) noexcept nogil:
    """By a mask: from a condition the compiler makes a branch, and then does not vectorise."""
    (<cnp.int64_t*>&value)[0] &= -<cnp.int64_t>keep
    return value


# ---- Maps.

def rescale(ndarray X not None, ndarray constants not None, tuple bounds, ndarray out not None):
    cdef const real* values = reals(X)
    cdef const double* table = doubles(constants)
    cdef real* result = reals(out)
    cdef Tile tile = as_tile(bounds)
    cdef Py_ssize_t index, width = X.shape[1]
    cdef bint infinite = False
    with nogil:
        for index in range(count_strips(tile)):
            infinite |= rescale_strip(
                values, table, width, strip_of(tile, index, width, True), result
            )
    return not infinite


cdef bint rescale_strip(
    const real* values, const double* constants, Py_ssize_t width, Strip strip, real* out
) noexcept nogil:
    """Whether any value is infinite. It divides, which maps a column's maximum to exactly 1."""
    cdef double[WIDEST] origin, span, new_origin, new_span
    cdef double value
    cdef cnp.int64_t infinite = 0
    cdef Py_ssize_t lane, at = strip.start
    spread(strip, constants, origin)
    spread(strip, constants + width, span)
    spread(strip, constants + 2 * width, new_origin)
    spread(strip, constants + 3 * width, new_span)
    while at < strip.stop:
        for lane in range(min(strip.lanes, strip.stop - at)):
            value = values[at + lane]
            infinite |= fabs(value) == INFINITY
            value = (value - origin[lane]) / span[lane]
            out[at + lane] = <real>(value * new_span[lane] + new_origin[lane])
        at += strip.step
    return infinite != 0


def normalize(
    ndarray X not None, double p, ndarray out not None, Py_ssize_t start, Py_ssize_t stop
):
    cdef const real* values = reals(X)
    cdef real* result = reals(out)
    cdef Py_ssize_t row, width = X.shape[1]
    cdef bint finite = True
    with nogil:
        for row in range(start, stop):
            finite &= normalize_row(values + row * width, width, p, result + row * width)
    return finite


cdef inline bint normalize_row(
    const real* row, Py_ssize_t width, double p, real* out
) noexcept nogil:
    cdef double unit = 1
    cdef double norm = row_norm(row, width, p, unit)
    cdef Py_ssize_t column
    if not 1e-140 < norm < 1e140:  # squares may have overflowed or vanished
        unit = 2.0 ** 600 if norm < 1 else 2.0 ** -600
        norm = row_norm(row, width, p, unit)
        if norm == 0:
            norm = 1
    for column in range(width):
        out[column] = <real>(<double>row[column] * unit / norm)
    return not (isnan(norm) or norm == INFINITY)


cdef inline double row_norm(
    const real* row, Py_ssize_t width, double p, double unit
) noexcept nogil:
    if p == INFINITY:
        return largest_magnitude(row, width) * unit
    if p == 1:
        return sum_powers(row, width, unit, False)
    return sqrt(sum_powers(row, width, unit, True))


cdef inline double sum_powers(
    const real* row, Py_ssize_t width, double unit, bint square
) noexcept nogil:
    cdef double[CHAINS] partial
    cdef double total = 0
    cdef Py_ssize_t block, chain, column
    if width >= CHAINS:
        for chain in range(CHAINS):
            partial[chain] = 0
        for block in range(width // CHAINS):
            for chain in range(CHAINS):
                partial[chain] += power(row[block * CHAINS + chain] * unit, square)
        for chain in range(CHAINS):
            total += partial[chain]
    for column in range(width - width % CHAINS, width):
        total += power(row[column] * unit, square)
    return total


cdef inline double power(double value, bint square) noexcept nogil:
    return value * value if square else fabs(value)


def products(
    ndarray X not None,
    ndarray runs not None,
    bint bias,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* values = reals(X)
    cdef const Py_ssize_t* table = indices(runs)
    cdef real* result = reals(out)
    cdef Py_ssize_t row, run, width = X.shape[1], count = runs.shape[0], size = runs.shape[1]
    result += start * out.shape[1]
    with nogil:
        for row in range(start, stop):
            if bias:
                result[0] = 1
                result += 1
            for run in range(count):
                result += multiply_run(values + row * width, width, table + run * size, result)


cdef inline Py_ssize_t multiply_run(
    const real* row, Py_ssize_t width, const Py_ssize_t* run, real* out
) noexcept nogil:
    """Write one run's products, and return their number."""
    cdef Py_ssize_t column, first = run[0]
    cdef const Py_ssize_t* factor = run + 1
    cdef double shared = 1
    while factor[0] >= 0:
        shared *= row[factor[0]]
        factor += 1
    for column in range(first, width):
        out[column - first] = <real>(shared * row[column])
    return width - first
