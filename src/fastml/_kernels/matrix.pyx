"""Distance matrices, and distances between paired rows, for numpy arrays."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, new_matrix, real_type, reals, scratch
from fastml._kernels.blocks cimport (
    DIRECT, SHORT_ROW, Layout, Matrix, Range, fill_by_pairs, fill_by_tiles,
)
from fastml._kernels.metric cimport Metric, make_metric
from fastml._kernels.pair cimport pair_distance
from fastml._kernels.panels cimport PANEL, pack_panels, panel_bytes, panels_at_once
from fastml._kernels.simd cimport COLS, REAL_BITS, real, vec
from fastml._kernels.tile cimport tile_distances

cnp.import_array()

cdef enum:
    SHORT_PAIR = 32  # features
    SMALL = 1_000_000  # terms, or about 20 microseconds


cdef bint fill_block(
    ndarray X,
    ndarray Y,
    double p,
    int final,
    bint steady,
    Layout layout,
    ndarray out,
    Range rows,
    Range columns,
) except -1:
    cdef Py_ssize_t width = X.shape[1]
    cdef Metric metric = make_metric(p, final, width)
    cdef Matrix matrix = Matrix(layout, reals(out), X.shape[0], Y.shape[0])
    cdef const real* x = reals(X)
    cdef bint by_column = not cnp.PyArray_IS_C_CONTIGUOUS(Y)
    cdef const real* y = reals(Y.T if by_column else Y)
    if width > SHORT_ROW and matrix.length < PANEL // 2 and not (steady or by_column):
        with nogil:
            return fill_by_pairs(&metric, x, rows, y, columns, &matrix)

    cdef list owner = []
    cdef Py_ssize_t count = panels_at_once(
        columns.stop - columns.start, width, rows.stop - rows.start
    )
    cdef vec* panels = <vec*>scratch(owner, count * panel_bytes(width))
    with nogil:
        return fill_by_tiles(
            metric, p, x, rows, y, by_column, columns, &matrix, panels, count * PANEL
        )


def fill(
    ndarray X not None,
    ndarray Y not None,
    double p,
    int final,
    bint steady,
    int layout,
    ndarray out not None,
    tuple block not None,
):
    cdef Range rows = Range(block[0], block[1])
    cdef Range columns = Range(block[2], block[3])
    return fill_block(X, Y, p, final, steady, <Layout>layout, out, rows, columns)


def small(ndarray X not None, ndarray Y not None, double p, int final):
    if not (X.ndim == Y.ndim == 2 and X.shape[1] == Y.shape[1] and p > 0):
        return None
    cdef Py_ssize_t height = X.shape[0]
    cdef Py_ssize_t length = Y.shape[0]
    cdef double terms = (height + 10.0) * (length + PANEL) * (X.shape[1] + 20)
    if height == length == 1:  # nothing is packed
        terms = 10.0 * X.shape[1]
    if terms > SMALL or height > 4 * max(length, 32):  # a tall one is quicker transposed
        return None
    if not (height and length and X.shape[1]):
        return None
    if cnp.PyArray_TYPE(Y) != real_type() and not (REAL_BITS == 64 and cnp.PyArray_ISINTEGER(Y)):
        return None
    X = cnp.PyArray_FROM_OTF(X, real_type(), cnp.NPY_ARRAY_IN_ARRAY)
    Y = cnp.PyArray_FROM_OTF(Y, real_type(), cnp.NPY_ARRAY_IN_ARRAY)
    cdef ndarray out = new_matrix(height, length, real_type())
    # `Pairs._rows` would transpose these and so take the tile, whose bits this must match.
    cdef bint steady = height > 2 * length and height >= PANEL // 2
    if fill_block(X, Y, p, final, steady, DIRECT, out, Range(0, height), Range(0, length)):
        return out
    return None


cdef inline void subtract(const real* a, const real* b, Py_ssize_t count, real* out) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        out[index] = a[index] - b[index]


def paired(
    ndarray X not None,
    ndarray Y not None,
    ndarray partners,
    double p,
    int final,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t width = X.shape[1]
    cdef Metric metric = make_metric(p, final, width)
    cdef const real* x = reals(X)
    cdef const real* y = reals(Y)
    cdef real* distances = reals(out)
    cdef const int32_t* partner = <int32_t*>data(partners, cnp.NPY_INT32)
    cdef const real* own
    cdef const real* other
    cdef Py_ssize_t row
    if width > SHORT_PAIR:
        with nogil:
            for row in range(start, stop):
                other = y + (partner[row] if partner else row) * width
                distances[row] = pair_distance(&metric, x + row * width, other)
        return

    # Short rows go through the tile, as a panel of gaps that is measured from the origin.
    cdef real[SHORT_PAIR * PANEL] gaps
    cdef vec[SHORT_PAIR * COLS] panel
    cdef real[SHORT_PAIR] origin
    cdef real[PANEL] results
    cdef Py_ssize_t count
    memset(origin, 0, sizeof(origin))
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>PANEL, stop - start)
            own = x + start * width
            if partner:
                for row in range(count):
                    other = y + partner[start + row] * width
                    subtract(own + row * width, other, width, &gaps[row * width])
            else:
                subtract(own, y + start * width, count * width, gaps)
            pack_panels(gaps, NULL, count, width, panel)
            tile_distances(&metric, origin, 1, panel, COLS, results, PANEL)
            memcpy(distances + start, results, count * sizeof(real))
            start += count
