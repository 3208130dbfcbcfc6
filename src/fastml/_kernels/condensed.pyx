"""Copies between a symmetric matrix and its upper triangle, row after row. No bit changes."""

cimport numpy as cnp
from libc.string cimport memcpy
from numpy cimport ndarray

from fastml._kernels.arrays cimport reals
from fastml._kernels.panels cimport transpose
from fastml._kernels.simd cimport LANES, load, real, store, vec

cnp.import_array()


cdef inline Py_ssize_t place(Py_ssize_t count, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return row * count - (row + 1) * (row + 2) // 2 + column


cdef void unfold_strip(
    const real* triangle, real* square, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Fill at most LANES rows. Left of the diagonal they are columns of the triangle."""
    cdef Py_ssize_t whole = start // LANES * LANES if stop - start == LANES else 0
    cdef vec[LANES] block
    cdef Py_ssize_t step, row, column
    for step in range(whole // LANES):
        for row in range(LANES):
            block[row] = load(triangle + place(count, step * LANES + row, start))
        transpose(block)
        for row in range(LANES):
            store(square + (start + row) * count + step * LANES, block[row])
    for row in range(start, stop):
        for column in range(whole, row):
            square[row * count + column] = triangle[place(count, column, row)]
        square[row * count + row] = 0
        memcpy(
            square + row * count + row + 1, triangle + place(count, row, row + 1),
            (count - row - 1) * sizeof(real),
        )


def unfold(ndarray vector not None, ndarray out not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const real* triangle = reals(vector)
    cdef real* square = reals(out)
    cdef Py_ssize_t count = out.shape[0]
    with nogil:
        while start < stop:
            unfold_strip(triangle, square, count, start, min(start + LANES, stop))
            start += LANES


def fold(ndarray matrix not None, ndarray out not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const real* square = reals(matrix)
    cdef real* triangle = reals(out)
    cdef Py_ssize_t count = matrix.shape[0]
    cdef Py_ssize_t row
    with nogil:
        for row in range(start, stop):
            memcpy(
                triangle + place(count, row, row + 1), square + row * count + row + 1,
                (count - row - 1) * sizeof(real),
            )
