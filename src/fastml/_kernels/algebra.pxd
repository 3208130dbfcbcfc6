"""Linear algebra for use inside a kernel, where numpy's BLAS is out of reach.

A Cholesky factor is a packed lower triangle, row after row.
"""

from libc.math cimport hypot
from libc.string cimport memcpy

from fastml._kernels.simd cimport LANES, load, muladd, real, splat, store, sum_lanes, vec


cdef inline real dot(const real* a, const real* b, Py_ssize_t count) noexcept nogil:
    cdef vec[4] sums
    cdef real total
    cdef Py_ssize_t index = 0
    cdef int chain
    for chain in range(4):
        sums[chain] = splat(0)
    while index + 4 * LANES <= count:
        for chain in range(4):
            sums[chain] = muladd(load(a + index), load(b + index), sums[chain])
            index += LANES
    total = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))
    while index < count:
        total += a[index] * b[index]
        index += 1
    return total


cdef inline void add_scaled(real* out, real factor, const real* a, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index = 0
    while index + LANES <= count:
        store(out + index, muladd(splat(factor), load(a + index), load(out + index)))
        index += LANES
    while index < count:
        out[index] += factor * a[index]
        index += 1


cdef inline void solve_factored(const real* lower, Py_ssize_t count, real* vector) noexcept nogil:
    """Solve `lower @ lower.T @ x = vector` in place."""
    cdef Py_ssize_t row
    for row in range(count):
        vector[row] -= dot(lower + triangle(row), vector, row)
        vector[row] /= lower[triangle(row) + row]
    for row in reversed(range(count)):
        vector[row] /= lower[triangle(row) + row]
        add_scaled(vector, -vector[row], lower + triangle(row), row)


cdef inline void drop_from_factor(
    real* lower, Py_ssize_t count, Py_ssize_t dropped, real* cosines, real* sines
) noexcept nogil:
    """Delete a row, and rotate the later ones back into a triangle."""
    cdef const real* old
    cdef real* new
    cdef real carried
    cdef Py_ssize_t row, column
    for row in range(dropped, count - 1):
        old = lower + triangle(row + 1)
        new = lower + triangle(row)
        memcpy(new, old, dropped * sizeof(real))
        carried = old[dropped]
        for column in range(dropped, row):
            new[column] = cosines[column] * carried + sines[column] * old[column + 1]
            carried = cosines[column] * old[column + 1] - sines[column] * carried
        new[row] = hypot(carried, old[row + 1])
        cosines[row] = carried / new[row]
        sines[row] = old[row + 1] / new[row]


cdef inline Py_ssize_t triangle(Py_ssize_t rows) noexcept nogil:
    """The values in so many rows of a packed lower triangle."""
    return rows * (rows + 1) // 2
