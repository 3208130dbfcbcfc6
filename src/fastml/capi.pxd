"""fastml's kernels for other Cython packages.

Matrices are C-ordered with no gaps between rows, and outputs overlap nothing. `p` is the order of
the Minkowski distance: above 0, or infinite. Each function runs on the caller's thread and keeps no
state, so any number of threads may call at once. Outputs hold nothing of use unless it returns OK.
"""

cdef enum Status:
    OK = 0
    BAD_ARGUMENT = 1  # a size, k or p out of range, or a null pointer
    NOT_FINITE = 2  # NaN or infinity among the rows
    NO_MEMORY = 3


# `distances[i * y_count + j]` is the distance from row i of X to row j of Y.
cdef Status pairwise_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, float* distances,
) noexcept nogil

cdef Status pairwise_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, double* distances,
) noexcept nogil

# From `i * k` on, the k rows of Y nearest to row i of X: nearest first, ties to the lowest index.
cdef Status nearest_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, Py_ssize_t k, float* distances, Py_ssize_t* indices,
) noexcept nogil

cdef Status nearest_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, Py_ssize_t k, double* distances, Py_ssize_t* indices,
) noexcept nogil

# The results of `nearest` with k = 1, by a method that suits many rows X and few centres Y.
cdef Status assign_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, float* distances, Py_ssize_t* indices,
) noexcept nogil

cdef Status assign_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, double* distances, Py_ssize_t* indices,
) noexcept nogil
