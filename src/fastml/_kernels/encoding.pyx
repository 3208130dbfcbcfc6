"""Rounds rows to the bytes of codes.pxd: in panels to be searched, or one by one as queries."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, indices, reals, scratch
from fastml._kernels.brackets cimport HEAD
from fastml._kernels.codes cimport (
    CODE_PANEL, CodePanel, Frame, Rounding, code_panel_bytes, encode_panel, encode_query,
    rounding_bytes, word_count,
)
from fastml._kernels.simd cimport BYTE_SPEEDUP, divide_up, real

cnp.import_array()


def byte_speedup(ndarray X):
    return BYTE_SPEEDUP


def code_bytes(ndarray X not None):
    return divide_up(X.shape[0], CODE_PANEL) * code_panel_bytes(X.shape[1])


def encode_panels(
    ndarray X not None,
    ndarray order,
    ndarray centre not None,
    double unit,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t width = X.shape[1]
    cdef Frame frame = Frame(width, reals(centre), unit)
    cdef const real* rows = reals(X)
    cdef const Py_ssize_t* places = indices(order)
    cdef char* panels = <char*>data(out, cnp.NPY_UINT8)
    cdef list owner = []
    cdef void* spare = scratch(owner, rounding_bytes(width))
    cdef Py_ssize_t panel
    with nogil:
        for panel in range(start // CODE_PANEL, divide_up(stop, CODE_PANEL)):
            encode_panel(
                &frame, rows, places, panel * CODE_PANEL, stop, spare,
                <CodePanel*>(panels + panel * code_panel_bytes(width)),
            )


def code_words(ndarray X not None):
    return HEAD + word_count(X.shape[1])


def encode_rows(
    ndarray X not None,
    ndarray centre not None,
    double unit,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Frame frame = Frame(X.shape[1], reals(centre), unit)
    cdef const real* rows = reals(X)
    cdef int32_t* codes = <int32_t*>data(out, cnp.NPY_INT32)
    cdef Py_ssize_t stride = out.shape[1]
    cdef list owner = []
    cdef void* spare = scratch(owner, rounding_bytes(frame.width))
    cdef Py_ssize_t row
    with nogil:
        for row in range(start, stop):
            encode_query(
                &frame, rows + row * frame.width, spare, codes + row * stride + HEAD,
                <Rounding*>(codes + row * stride),
            )
