"""How `fastml.capi`, which is built once, calls plain.pyx, which is built for each target."""


cdef struct Job:  # the arguments that capi.pxd describes; each `void` is the build's float type
    const void* X
    Py_ssize_t x_count
    const void* Y
    Py_ssize_t y_count
    Py_ssize_t width
    double p
    Py_ssize_t k
    void* distances
    Py_ssize_t* indices


ctypedef int (*Routine)(Job job) noexcept nogil


cdef struct Routines:
    Routine pairwise
    Routine nearest
    Routine assign
