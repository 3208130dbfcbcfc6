"""Forwards each function of capi.pxd to this CPU's build of _kernels/plain.pyx."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from fastml._kernels.job cimport Job, Routines

import numpy as np

from fastml._kernels import plain


cdef const Routines* load(dtype) except NULL:
    return <const Routines*>PyCapsule_GetPointer(plain.routines(np.empty(0, dtype)), NULL)


cdef const Routines* float32 = load(np.float32)
cdef const Routines* float64 = load(np.float64)


cdef Status pairwise_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, float* distances,
) noexcept nogil:
    return <Status>float32.pairwise(Job(X, x_count, Y, y_count, width, p, 0, distances, NULL))


cdef Status pairwise_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, double* distances,
) noexcept nogil:
    return <Status>float64.pairwise(Job(X, x_count, Y, y_count, width, p, 0, distances, NULL))


cdef Status nearest_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, Py_ssize_t k, float* distances, Py_ssize_t* indices,
) noexcept nogil:
    return <Status>float32.nearest(Job(X, x_count, Y, y_count, width, p, k, distances, indices))


cdef Status nearest_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, Py_ssize_t k, double* distances, Py_ssize_t* indices,
) noexcept nogil:
    return <Status>float64.nearest(Job(X, x_count, Y, y_count, width, p, k, distances, indices))


cdef Status assign_float32(
    const float* X, Py_ssize_t x_count, const float* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, float* distances, Py_ssize_t* indices,
) noexcept nogil:
    return <Status>float32.assign(Job(X, x_count, Y, y_count, width, p, 1, distances, indices))


cdef Status assign_float64(
    const double* X, Py_ssize_t x_count, const double* Y, Py_ssize_t y_count, Py_ssize_t width,
    double p, double* distances, Py_ssize_t* indices,
) noexcept nogil:
    return <Status>float64.assign(Job(X, x_count, Y, y_count, width, p, 1, distances, indices))
