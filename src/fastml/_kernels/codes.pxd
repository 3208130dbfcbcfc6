"""Rows rounded to bytes, whose dot products bracket the true Euclidean distances.

A row is centred, measured in `Frame.unit`s, and rounded with a scale of its own. With r the norm of
what rounding lost, the true distance is within r(x) + r(y) of that between the rounded rows.

The arithmetic on rounded rows is float32. It errs by under 8 roundings of |x|² + |y|² in a squared
distance, and so by under 7e-4 (|x| + |y|) in a distance. Each `slack` therefore includes 1e-3 |x|,
which also covers the rounding of the centring and of the distance that the float tile reports.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t, int32_t
from libc.string cimport memset

from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.simd cimport (
    BYTE_ROWS, COLS, LANES, MANTISSA_DIGITS, QUERY_LIMIT, QUERY_OFFSET, WORDS, as_integers,
    divide_up, dot_bytes, floats, integer, muladd, muladd_floats, real, splat, splat_float,
    store_low_bytes, sum_lanes, to_floats, vec, words,
)

cdef enum:
    CODE_PANEL = COLS * WORDS  # rows in a panel of codes


cdef struct Frame:
    Py_ssize_t width
    const real* centre
    real unit  # a power of two that brings typical centred values near 1


cdef struct Rounding:
    float scale
    float square  # of the rounded row's norm
    float slack  # infinite for a row too large for float32, which thus passes every screen
    int32_t total  # of its bytes


# What a panel's rows bring besides their bytes, one row to a lane. The bytes follow in memory:
# for each four features, COLS vectors with one row in each word.
cdef struct CodePanel:
    floats[COLS] scales
    floats[COLS] squares
    floats[COLS] slacks
    words[COLS] offsets  # undo what QUERY_OFFSET adds to a dot product


cdef inline Py_ssize_t word_count(Py_ssize_t width) noexcept nogil:
    return divide_up(width, 4)


cdef inline Py_ssize_t code_panel_bytes(Py_ssize_t width) noexcept nogil:
    return sizeof(CodePanel) + word_count(width) * COLS * sizeof(words)


cdef inline Py_ssize_t rounding_bytes(Py_ssize_t width) noexcept nogil:
    """The scratch that `round_row` takes."""
    return divide_up(width, 16) * 16 * (sizeof(real) + 1)


cdef inline int32_t* round_row(
    const Frame* frame, const real* row, int limit, void* scratch, Rounding* out
) noexcept nogil:
    """Round to bytes within the limit, and return where in the scratch they are."""
    cdef Py_ssize_t padded = divide_up(frame.width, 16) * 16
    cdef real* values = <real*>scratch
    cdef int8_t* codes = <int8_t*>(values + padded)
    cdef const real* centre = frame.centre
    cdef real unit = frame.unit
    cdef Py_ssize_t index
    for index in range(16):
        values[padded - 16 + index] = 0
    for index in range(frame.width):
        values[index] = (row[index] - centre[index]) * unit
    cdef real largest = largest_magnitude(values, padded)
    if not largest < 1e12:
        memset(codes, 0, padded)
        out[0] = Rounding(0, 0, INFINITY, 0)
        return <int32_t*>codes

    # Adding `rounder` rounds a small number, and leaves that integer in the low bits.
    cdef vec rounder = splat(<real>(<integer>3 << MANTISSA_DIGITS - 2))
    cdef float scale = max(largest, 1e-12) / limit
    cdef vec lost = splat(0)
    cdef vec shifted, error
    for index in range(padded // LANES):
        shifted = muladd((<vec*>values)[index], splat(1 / scale), rounder)
        store_low_bytes(codes + index * LANES, as_integers(shifted))
        error = muladd(rounder - shifted, splat(scale), (<vec*>values)[index])
        lost = muladd(error, error, lost)
    cdef int32_t total = 0
    cdef int32_t square = 0  # fits for up to 2^17 features
    for index in range(padded):
        total += codes[index]
        square += codes[index] * codes[index]
    out.scale = scale
    out.square = <double>scale * scale * square
    out.slack = 1.001 * sqrt(sum_lanes(lost)) + 1e-3 * sqrt(out.square) + 1e-15
    out.total = total
    return <int32_t*>codes


cdef inline void encode_query(
    const Frame* frame, const real* row, void* scratch, int32_t* codes, Rounding* out
) noexcept nogil:
    cdef const int8_t* rounded = <int8_t*>round_row(frame, row, QUERY_LIMIT, scratch, out)
    cdef Py_ssize_t index
    for index in range(4 * word_count(frame.width)):
        (<unsigned char*>codes)[index] = rounded[index] + QUERY_OFFSET


cdef inline void encode_panel(
    const Frame* frame,
    const real* rows,
    const Py_ssize_t* order,
    Py_ssize_t first,
    Py_ssize_t stop,
    void* scratch,
    CodePanel* panel,
) noexcept nogil:
    """Encode a panel's worth of `rows[order[first:stop]]`. The last row fills spare lanes."""
    cdef int32_t* out = <int32_t*>(panel + 1)
    cdef const int32_t* codes = NULL
    cdef Rounding rounding = Rounding(0, 0, 0, 0)
    cdef Py_ssize_t lane, row, word
    for lane in range(CODE_PANEL):
        if first + lane < stop:
            row = order[first + lane] if order else first + lane
            codes = round_row(frame, rows + row * frame.width, 127, scratch, &rounding)
        for word in range(word_count(frame.width)):
            out[word * CODE_PANEL + lane] = codes[word]
        (<float*>panel.scales)[lane] = rounding.scale
        (<float*>panel.squares)[lane] = rounding.square
        (<float*>panel.slacks)[lane] = rounding.slack
        (<int32_t*>panel.offsets)[lane] = -QUERY_OFFSET * rounding.total


# The shapes of tile, as in tile.pxd.
cdef struct FullDots:
    words[BYTE_ROWS][COLS] sums
cdef struct OneRowDots:
    words[1][COLS] sums
cdef struct OneGroupDots:
    words[BYTE_ROWS][1] sums
cdef struct TwoGroupDots:
    words[BYTE_ROWS][2] sums
cdef struct ThreeGroupDots:
    words[BYTE_ROWS][3] sums

ctypedef fused Dots:
    FullDots
    OneRowDots
    OneGroupDots
    TwoGroupDots
    ThreeGroupDots


cdef inline void dot_tile(
    Dots* shape, const int32_t** queries, Py_ssize_t width, const CodePanel* panel, words* out
) noexcept nogil:
    """The dot product of query r with group g of the panel goes to `out[r * COLS + g]`."""
    cdef Dots tile
    cdef const words* codes = <const words*>(panel + 1)
    cdef int height = sizeof(tile.sums) // sizeof(tile.sums[0])
    cdef int groups = sizeof(tile.sums[0]) // sizeof(words)
    cdef Py_ssize_t word
    cdef int row, group
    for row in range(height):
        for group in range(groups):
            tile.sums[row][group] = panel.offsets[group]
    for word in range(word_count(width)):
        for row in range(height):
            for group in range(groups):
                tile.sums[row][group] = dot_bytes(
                    tile.sums[row][group], queries[row][word], codes[word * COLS + group]
                )
    for row in range(height):
        for group in range(groups):
            out[row * COLS + group] = tile.sums[row][group]


cdef inline void dot_groups(
    const int32_t** queries, Py_ssize_t width, const CodePanel* panel, int groups, words* out
) noexcept nogil:
    """`dot_tile` for BYTE_ROWS queries and the first groups of a panel."""
    if groups == COLS:
        dot_tile(<FullDots*>NULL, queries, width, panel, out)
    elif groups == 1:
        dot_tile(<OneGroupDots*>NULL, queries, width, panel, out)
    elif groups == 2 and COLS > 2:
        dot_tile(<TwoGroupDots*>NULL, queries, width, panel, out)
    elif COLS > 3:
        dot_tile(<ThreeGroupDots*>NULL, queries, width, panel, out)


cdef inline void tile_dots(
    const int32_t* queries, Py_ssize_t count, Py_ssize_t width, const CodePanel* panel, words* out
) noexcept nogil:
    """`dot_tile` for any number of queries that follow each other in memory."""
    cdef const int32_t* starts[BYTE_ROWS]
    cdef int row
    while count:
        for row in range(BYTE_ROWS):
            starts[row] = queries + row * word_count(width)
        if count >= BYTE_ROWS:
            dot_tile(<FullDots*>NULL, starts, width, panel, out)
        else:
            dot_tile(<OneRowDots*>NULL, starts, width, panel, out)
        row = BYTE_ROWS if count >= BYTE_ROWS else 1
        queries += row * word_count(width)
        out += row * COLS
        count -= row


cdef inline floats rounded_squares(
    const CodePanel* panel, int group, words dots, const Rounding* query
) noexcept nogil:
    """The squared distances between a rounded query and a group of rounded rows."""
    return muladd_floats(
        to_floats(dots) * panel.scales[group],
        splat_float(-2 * query.scale),
        panel.squares[group] + splat_float(query.square),
    )
