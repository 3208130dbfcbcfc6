"""The pass over its values that every input takes."""

cimport numpy as cnp
from numpy cimport ndarray

from fastml._kernels.arrays cimport reals
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.simd cimport real

cnp.import_array()

cdef enum:
    SHORT = 4096  # fewer values take less time than releasing the GIL does


def largest(ndarray array not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const real* values = reals(array) + start
    cdef real result
    if stop - start < SHORT:
        return largest_magnitude(values, stop - start)
    with nogil:
        result = largest_magnitude(values, stop - start)
    return result
