"""The passes over its values that an input takes."""

cimport numpy as cnp
from numpy cimport ndarray

from fastml._kernels.arrays cimport reals
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.panels cimport transpose
from fastml._kernels.simd cimport LANES, divide_up, load, prefetch, real, store, vec

cnp.import_array()

cdef enum:
    SHORT = 4096  # fewer values take less time than releasing the GIL does
    RUN = 256  # rows, of which a few columns are copied before the next few


def lanes(ndarray X):
    return LANES


def largest(ndarray array not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const real* values = reals(array) + start
    cdef real result
    if stop - start < SHORT:
        return largest_magnitude(values, stop - start)
    with nogil:
        result = largest_magnitude(values, stop - start)
    return result


cdef void turn_square(
    const real* columns, Py_ssize_t height, real* rows, Py_ssize_t width
) noexcept nogil:
    """Rows shorter than a vector each spill over the next ones."""
    cdef vec[LANES] square
    cdef int lane
    for lane in range(LANES):
        square[lane] = load(columns)
        prefetch(columns + RUN)
        columns += height if lane + 1 < width else 0
    transpose(square)
    for lane in range(LANES):
        store(rows + lane * width, square[lane])


cdef void turn_run(
    const real* columns, Py_ssize_t height, real* rows, Py_ssize_t width, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t across, down, row, column
    cdef Py_ssize_t squares = max(count - LANES // width, 0) // LANES if 3 * width > LANES else 0
    if min(width, count) < LANES:
        for down in range(squares):
            turn_square(columns + down * LANES, height, rows + down * LANES * width, width)
        for column in range(width):
            for row in range(squares * LANES, count):
                rows[row * width + column] = columns[column * height + row]
        return
    for across in range(divide_up(width, LANES)):  # the last squares may overlap those before
        column = min(across * LANES, width - LANES)
        for down in range(divide_up(count, LANES)):
            row = min(down * LANES, count - LANES)
            turn_square(columns + column * height + row, height, rows + row * width + column, width)


def turn(ndarray columns not None, ndarray out not None, Py_ssize_t start):
    cdef const real* source = reals(columns) + start
    cdef real* rows = reals(out)
    cdef Py_ssize_t count = out.shape[0]
    cdef Py_ssize_t width = out.shape[1]
    cdef Py_ssize_t run
    with nogil:
        for run in range(divide_up(count, RUN)):
            turn_run(
                source + run * RUN, columns.shape[1], rows + run * RUN * width, width,
                min(<Py_ssize_t>RUN, count - run * RUN),
            )
