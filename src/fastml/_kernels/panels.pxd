"""The packed layout that tiles read.

A group is LANES rows turned on their side: vector f holds feature f, one row to a lane. So sums
over features need no horizontal step. A panel is COLS groups, one after another.
"""

from fastml._kernels.simd cimport (
    COLS, LANES, divide_up, load, prefetch, real, vec, zip_high, zip_low,
)

cdef enum:
    PANEL = COLS * LANES  # rows in a panel
    FEW = 4  # features


cdef inline void transpose(vec* square) noexcept nogil:
    cdef vec[LANES] zipped
    cdef int index
    cdef int width = LANES
    while width > 1:
        for index in range(LANES // 2):
            zipped[2 * index] = zip_low(square[index], square[index + LANES // 2])
            zipped[2 * index + 1] = zip_high(square[index], square[index + LANES // 2])
        for index in range(LANES):
            square[index] = zipped[index]
        width //= 2


cdef inline void pack_group(
    const real** rows, const real** next_rows, Py_ssize_t width, vec* group
) noexcept nogil:
    """Pack LANES rows, and fetch the next ones into the cache."""
    cdef vec[LANES] square
    cdef Py_ssize_t step, feature
    cdef int lane
    if width < LANES:
        for feature in range(width):
            for lane in range(LANES):
                (<real*>(group + feature))[lane] = rows[lane][feature]
        return
    for step in range(divide_up(width, LANES)):
        feature = min(step * LANES, width - LANES)  # the last square may overlap the one before
        for lane in range(LANES):
            square[lane] = load(rows[lane] + feature)
            prefetch(next_rows[lane] + feature)
        transpose(square)
        for lane in range(LANES):
            group[feature + lane] = square[lane]


cdef inline void deal_out(const real* rows, int width, vec* group) noexcept nogil:
    """For a constant width, the compiler makes this a few shuffles."""
    cdef vec[FEW] dealt
    cdef int feature, lane
    for lane in range(LANES):
        for feature in range(width):
            (<real*>dealt)[feature * LANES + lane] = rows[lane * width + feature]
    for feature in range(width):
        group[feature] = dealt[feature]


cdef inline void pack_adjacent(
    const real* rows, Py_ssize_t width, Py_ssize_t ahead, vec* group
) noexcept nogil:
    """Pack LANES adjacent rows. It reads a whole vector from the start of each."""
    cdef const real* sources[LANES]
    cdef const real* later[LANES]
    cdef vec[LANES] square
    cdef int lane
    if width >= LANES:
        for lane in range(LANES):
            sources[lane] = rows + lane * width
            later[lane] = rows + (lane + ahead) * width
        pack_group(sources, later, width, group)
    elif width == 1:
        deal_out(rows, 1, group)
    elif width == 2:
        deal_out(rows, 2, group)
    elif width == 3:
        deal_out(rows, 3, group)
    elif width == FEW:
        deal_out(rows, FEW, group)
    else:
        for lane in range(LANES):
            square[lane] = load(rows + lane * width)
        transpose(square)
        for lane in range(LANES):
            if lane < width:
                group[lane] = square[lane]


cdef inline void pack(
    const real* rows,
    const Py_ssize_t* chosen,
    Py_ssize_t count,
    Py_ssize_t width,
    Py_ssize_t groups,
    vec* out,
) noexcept nogil:
    """Pack groups from `rows[chosen[:count]]`, or `rows[:count]` if that is NULL.

    The last row fills spare lanes.
    """
    cdef const real* sources[LANES]
    cdef const real* later[LANES]
    cdef Py_ssize_t size = width * sizeof(real)
    cdef Py_ssize_t ahead = 2 * PANEL if size <= 128 else PANEL if size <= 256 else LANES  # rows
    cdef Py_ssize_t adjacent = 0 if chosen else min(groups, (count - LANES // width) // LANES)
    cdef Py_ssize_t group, row
    cdef int lane
    for group in range(adjacent):
        pack_adjacent(rows + group * LANES * width, width, ahead, out + group * width)
    for group in range(max(adjacent, 0), groups):
        for lane in range(LANES):
            row = min(group * LANES + lane, count - 1)
            sources[lane] = rows + (chosen[row] if chosen else row) * width
            row = min(row + ahead, count - 1)
            later[lane] = rows + (chosen[row] if chosen else row) * width
            prefetch(later[lane] + width - 1)
        pack_group(sources, later, width, out + group * width)


cdef inline Py_ssize_t pack_panels(
    const real* rows, const Py_ssize_t* chosen, Py_ssize_t count, Py_ssize_t width, vec* out
) noexcept nogil:
    """`pack` into whole panels, and return how many."""
    cdef Py_ssize_t panels = divide_up(count, PANEL)
    pack(rows, chosen, count, width, panels * COLS, out)
    return panels


cdef inline Py_ssize_t pack_columns(
    const real* columns, Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t width, vec* out
) noexcept nogil:
    """`pack_panels` for rows that lie by column, `pitch` apart. They need no turning."""
    cdef Py_ssize_t panels = divide_up(count, PANEL)
    cdef Py_ssize_t group, row, _
    for _ in range(width):
        for group in range(count // LANES):
            out[group * width] = load(columns + group * LANES)
            prefetch(columns + group * LANES + (4 * pitch if width > 16 else 4 * PANEL))
        for row in range(count - count % LANES, panels * PANEL):
            (<real*>(out + row // LANES * width))[row % LANES] = columns[min(row, count - 1)]
        columns += pitch
        out += 1
    return panels


cdef inline Py_ssize_t panel_bytes(Py_ssize_t width) noexcept nogil:
    return COLS * width * sizeof(vec)


cdef inline Py_ssize_t panels_at_once(
    Py_ssize_t count, Py_ssize_t width, Py_ssize_t uses
) noexcept nogil:
    """How many panels of `count` rows to pack at a time, if `uses` rows will pass over them.

    They stay in the first-level cache for a few uses, and in the second level for many.
    """
    cdef Py_ssize_t size = 4096 * min(uses, 48)
    return max(1, min(size // panel_bytes(width), divide_up(count, PANEL)))
