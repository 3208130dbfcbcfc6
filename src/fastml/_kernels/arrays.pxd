"""Pointers into numpy arrays. numpy owns all memory, scratch included.

Unlike typed memoryviews these cost nanoseconds, which a call with one short row notices.
"""

cimport numpy as cnp
from libc.stdint cimport uintptr_t
from numpy cimport ndarray

from fastml._kernels.simd cimport REAL_BITS, real

cdef enum:
    HUGE_PAGE = 1 << 21


cdef inline int real_type() noexcept:
    return cnp.NPY_FLOAT32 if REAL_BITS == 32 else cnp.NPY_FLOAT64


cdef inline void* data(ndarray array, int type_number) except? NULL:
    """The first element of a native C-ordered array of the given type, or NULL for None."""
    if array is None:
        return NULL
    if not cnp.PyArray_ISCARRAY_RO(array) or (
        cnp.PyArray_TYPE(array) != type_number
        and not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number)
    ):
        raise TypeError("A kernel was given an array of the wrong type or layout.")
    return cnp.PyArray_DATA(array)


cdef inline real* reals(ndarray array) except? NULL:
    return <real*>data(array, real_type())


cdef inline double* doubles(ndarray array) except? NULL:
    return <double*>data(array, cnp.NPY_FLOAT64)


cdef inline Py_ssize_t* indices(ndarray array) except? NULL:
    return <Py_ssize_t*>data(array, cnp.NPY_INTP)


cdef inline ndarray new_array(cnp.npy_intp count, int type_number):
    return cnp.PyArray_EMPTY(1, &count, type_number, 0)


cdef inline ndarray new_matrix(cnp.npy_intp height, cnp.npy_intp width, int type_number):
    cdef cnp.npy_intp[2] shape = [height, width]
    return cnp.PyArray_EMPTY(2, shape, type_number, 0)


cdef inline void* aligned_block(list owner, Py_ssize_t size, Py_ssize_t unit) except NULL:
    cdef ndarray block = new_array((size + 2 * unit - 1) & -unit, cnp.NPY_UINT8)
    owner.append(block)
    return <void*>((<uintptr_t>cnp.PyArray_DATA(block) + unit - 1) & -unit)


cdef inline void* scratch(list owner, Py_ssize_t size) except NULL:
    """`size` bytes that start on a cache line, and live as long as `owner`."""
    return aligned_block(owner, size, 64)


cdef inline void* huge_scratch(list owner, Py_ssize_t size) except NULL:
    """`scratch` that one thread will fill. If large, it gets whole huge pages.

    numpy asks for those from 4 MB on, and one costs a twentieth of what 512 page faults do.
    """
    return aligned_block(owner, size, 64 if size < HUGE_PAGE // 2 else HUGE_PAGE)
