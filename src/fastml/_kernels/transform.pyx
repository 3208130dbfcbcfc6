"""Row transforms, which turn the other metrics into Minkowski distances.

They work in float64 and round once. A row's result never depends on the other rows, as it would
through BLAS. Each returns whether its results are finite.
"""

cimport numpy as cnp
from libc.math cimport cos, frexp, isnan, ldexp, sin, sqrt
from numpy cimport ndarray

from fastml._kernels.arrays cimport doubles, reals, scratch
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.metric cimport ASIDE, HALF, Metric, make_metric
from fastml._kernels.pair cimport pair_distance
from fastml._kernels.simd cimport DOUBLES, dot, load_wide, real, splat_wide, sum_wide, wide

cnp.import_array()

cdef enum:
    GROUP = 4  # rows that share a pass over a matrix
    STRIP_VECTORS = 2
    STRIP = STRIP_VECTORS * DOUBLES  # its columns taken at a time


cdef bint is_finite(ndarray out, Py_ssize_t start, Py_ssize_t stop) except -1:
    cdef Py_ssize_t width = out.shape[1]
    cdef const real* values = reals(out) + start * width
    with nogil:
        return not isnan(largest_magnitude(values, (stop - start) * width))


def stretch(
    ndarray X not None,
    ndarray centre not None,
    ndarray factors not None,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* rows = reals(X)
    cdef const double* origin = doubles(centre)
    cdef const double* factor = doubles(factors)
    cdef real* results = reals(out)
    cdef Py_ssize_t width = X.shape[1]
    cdef Py_ssize_t row, feature
    with nogil:
        for row in range(start, stop):
            for feature in range(width):
                results[row * width + feature] = (
                    (rows[row * width + feature] - origin[feature]) * factor[feature]
                )
    return is_finite(out, start, stop)


cdef void multiply_strip(
    const double* group, Py_ssize_t width, const double* strip, Py_ssize_t stride, double* out
) noexcept nogil:
    cdef wide[GROUP][STRIP_VECTORS] sums
    cdef Py_ssize_t feature
    cdef int row, part
    for row in range(GROUP):
        for part in range(STRIP_VECTORS):
            sums[row][part] = splat_wide(0)
    for feature in range(width):
        for row in range(GROUP):
            for part in range(STRIP_VECTORS):
                sums[row][part] += (<const wide*>strip)[part] * group[row * width + feature]
        strip += stride
    for row in range(GROUP):
        for part in range(STRIP_VECTORS):
            (<wide*>(out + row * stride))[part] = sums[row][part]


def project(
    ndarray X not None,
    ndarray centre not None,
    ndarray matrix not None,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* rows = reals(X)
    cdef const double* origin = doubles(centre)
    cdef const double* entries = doubles(matrix)
    cdef real* results = reals(out)
    cdef Py_ssize_t width = X.shape[1]
    cdef Py_ssize_t stride = matrix.shape[1]
    cdef Py_ssize_t rank = out.shape[1]
    cdef list owner = []
    cdef double* group = <double*>scratch(owner, GROUP * width * sizeof(double))
    cdef double* product = <double*>scratch(owner, GROUP * stride * sizeof(double))
    cdef const real* source
    cdef Py_ssize_t first = start
    cdef Py_ssize_t row, column, index
    with nogil:
        while first < stop:
            for row in range(GROUP):
                source = rows + min(first + row, stop - 1) * width
                for index in range(width):
                    group[row * width + index] = source[index] - origin[index]
            for index in range(stride // STRIP):
                column = index * STRIP
                multiply_strip(group, width, entries + column, stride, product + column)
            for row in range(min(<Py_ssize_t>GROUP, stop - first)):
                for index in range(rank):
                    results[(first + row) * rank + index] = product[row * stride + index]
            first += GROUP
    return is_finite(out, start, stop)


cdef inline bint plain_direction(const real* row, Py_ssize_t width, real* out) noexcept nogil:
    """`direction` in two passes, for a row with no weights or centring and an ordinary length."""
    cdef wide squares = splat_wide(0)
    cdef double length = 0
    cdef Py_ssize_t index
    for index in range(width // DOUBLES):
        squares += load_wide(row + index * DOUBLES) * load_wide(row + index * DOUBLES)
    for index in range(width - width % DOUBLES, width):
        length += <double>row[index] * row[index]
    length = sqrt(length + sum_wide(squares))
    if not 1e-140 < length < 1e140:
        return False
    # The length may not fit a `real`. In float32, the reciprocal's rounding is too small to show.
    cdef double inverse = 1 / length
    for index in range(width):
        out[index] = <double>row[index] * inverse if sizeof(real) == 4 else row[index] / length
    out[width] = 0
    return True


cdef bint direction(
    const real* row,
    Py_ssize_t width,
    const double* shares,
    Py_ssize_t heaviest,
    const double* factors,
    double* values,
    real* out,
) noexcept nogil:
    cdef double largest, unit, shift, length
    cdef Py_ssize_t feature
    cdef int exponent
    if factors:  # a feature of no weight must not set the unit
        for feature in range(width):
            out[feature] = row[feature] * (factors[feature] != 0)
        row = out
    largest = largest_magnitude(row, width)
    if isnan(largest):
        return False
    frexp(largest, &exponent)
    unit = ldexp(1, -max(exponent, -1000))  # so that squares stay in range
    shift = row[heaviest] * unit if shares else 0  # so that a constant row becomes exactly zero
    for feature in range(width):
        values[feature] = row[feature] * unit - shift
    if shares:
        shift = dot(values, shares, width)
        for feature in range(width):
            values[feature] -= shift
    if factors:
        for feature in range(width):
            values[feature] *= factors[feature]
    length = sqrt(dot(values, values, width))
    out[width] = 0 if length else ASIDE
    length = length if length else 1
    for feature in range(width):
        out[feature] = values[feature] / length
    return True


def directions(
    ndarray X not None,
    ndarray shares,
    ndarray factors,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* rows = reals(X)
    cdef const double* share = doubles(shares)
    cdef const double* factor = doubles(factors)
    cdef real* results = reals(out)
    cdef Py_ssize_t width = X.shape[1]
    cdef list owner = []
    cdef double* values = <double*>scratch(owner, width * sizeof(double))
    cdef Py_ssize_t heaviest = 0 if shares is None else shares.argmax()
    cdef bint finite = True
    cdef real* result
    cdef Py_ssize_t row
    with nogil:
        for row in range(start, stop):
            result = results + row * (width + 1)
            if not (share or factor) and plain_direction(rows + row * width, width, result):
                continue
            finite &= direction(rows + row * width, width, share, heaviest, factor, values, result)
    return finite


cdef struct Dots:
    double square
    double product


cdef inline Dots dots(const real* row, const real* other, Py_ssize_t width) noexcept nogil:
    cdef wide squares = splat_wide(0)
    cdef wide products = splat_wide(0)
    cdef Dots found = Dots(0, 0)
    cdef Py_ssize_t index
    cdef wide values
    if width >= DOUBLES:
        for index in range(width // DOUBLES):
            values = load_wide(row + index * DOUBLES)
            squares += values * values
            products += values * load_wide(other + index * DOUBLES)
        found = Dots(sum_wide(squares), sum_wide(products))
    index = width - width % DOUBLES
    while index < width:
        found.square += <double>row[index] * row[index]
        found.product += <double>row[index] * other[index]
        index += 1
    return found


def cosines(
    ndarray X not None, ndarray unit not None, ndarray out not None, Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* rows = reals(X)
    cdef const real* query = reals(unit)
    cdef real* distances = reals(out)
    cdef Py_ssize_t width = X.shape[1]
    cdef Metric metric = make_metric(2, HALF, width + 1)
    cdef list owner = []
    cdef double* values = <double*>scratch(owner, width * sizeof(double))
    cdef real* result = <real*>scratch(owner, (width + 1) * sizeof(real))
    cdef bint finite = True
    cdef const real* row
    cdef Py_ssize_t index
    cdef double distance
    cdef Dots found
    with nogil:
        for index in range(start, stop):
            row = rows + index * width
            found = dots(row, query, width)
            distance = 1 - found.product / sqrt(found.square)
            # Between close directions the subtraction would cancel too many digits.
            if not (distance > 0.03 and 1e-280 < found.square < 1e280):
                if not plain_direction(row, width, result):
                    finite &= direction(row, width, NULL, 0, NULL, values, result)
                distance = pair_distance(&metric, query, result)
            distances[index] = min(distance, 2.0)
    return finite


def sphere(ndarray X not None, ndarray out not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const real* angles = reals(X)
    cdef real* points = reals(out)
    cdef double latitude, longitude
    cdef Py_ssize_t row
    with nogil:
        for row in range(start, stop):
            latitude = angles[2 * row]
            longitude = angles[2 * row + 1]
            points[3 * row] = cos(latitude) * cos(longitude)
            points[3 * row + 1] = cos(latitude) * sin(longitude)
            points[3 * row + 2] = sin(latitude)
    return is_finite(out, start, stop)
