# cython: boundscheck=False, wraparound=False, cdivision=True
"""The two steps of k-medoids. Each thread gives fastml one chunk of rows at a time."""

from cython.parallel cimport prange
from libc.stdlib cimport free, malloc

cimport fastml.capi as capi

import numpy as np

cdef enum:
    CHUNK = 192  # rows


cdef int check(capi.Status status) except -1 nogil:
    if status == capi.OK:
        return 0
    if status == capi.NO_MEMORY:
        raise MemoryError
    if status == capi.NOT_FINITE:
        raise ValueError("The rows must be finite.")
    raise ValueError("There must be a medoid and a column, and p must be above 0.")


def nearest_medoids(const double[:, ::1] X, const double[:, ::1] medoids, double p):
    cdef Py_ssize_t count = X.shape[0]
    cdef double[::1] distances = np.empty(count)
    cdef Py_ssize_t[::1] labels = np.empty(count, np.intp)
    cdef Py_ssize_t start
    for start in prange(0, count, CHUNK, nogil=True):
        check(capi.assign_float64(
            &X[start, 0], min(<Py_ssize_t>CHUNK, count - start), &medoids[0, 0], medoids.shape[0],
            X.shape[1], p, &distances[start], &labels[start],
        ))
    return np.asarray(labels)


cdef capi.Status add_distances(
    const double[:, ::1] X, Py_ssize_t start, double p, double* totals
) noexcept nogil:
    cdef Py_ssize_t count = X.shape[0]
    cdef Py_ssize_t height = min(<Py_ssize_t>CHUNK, count - start)
    cdef double* block = <double*>malloc(height * count * sizeof(double))
    cdef Py_ssize_t row, column
    if not block:
        return capi.NO_MEMORY
    cdef capi.Status status = capi.pairwise_float64(
        &X[start, 0], height, &X[0, 0], count, X.shape[1], p, block
    )
    if status == capi.OK:
        for row in range(height):
            for column in range(count):
                totals[start + row] += block[row * count + column]
    free(block)
    return status


def total_distances(const double[:, ::1] X, double p):
    cdef double[::1] totals = np.zeros(X.shape[0])
    cdef Py_ssize_t start
    for start in prange(0, X.shape[0], CHUNK, nogil=True):
        check(add_distances(X, start, p, &totals[0]))
    return np.asarray(totals)
