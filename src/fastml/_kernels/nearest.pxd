"""The consumer of tiles that keeps the best one, for many rows against few centres.

Here the rows are in the panel, so each lane follows its own row and nothing crosses lanes.
"""

from libc.math cimport INFINITY

from fastml._kernels.metric cimport HALF, finish, out_of_range
from fastml._kernels.panels cimport PANEL, pack
from fastml._kernels.scan cimport Space, tile_keys
from fastml._kernels.simd cimport (
    COLS, LARGEST, as_reals, at_most, bits, choose, divide_up, integer, less, lowest_bit, mask,
    maximum, minimum, real, splat, splat_integer, vec,
)
from fastml._kernels.tile cimport BATCH


cdef struct Nearest:  # for each row of a panel
    vec[COLS] labels  # integers
    vec[COLS] best
    vec[COLS] second


cdef inline void keep_two(
    vec keys, integer label, vec* best, vec* second, vec* labels
) noexcept nogil:
    labels[0] = choose(less(keys, best[0]), as_reals(splat_integer(label)), labels[0])
    second[0] = minimum(second[0], maximum(best[0], keys))
    best[0] = minimum(best[0], keys)


cdef inline void rank_centres(
    const Space* centres, Py_ssize_t count, const vec* panel, Nearest* out
) noexcept nogil:
    """The two least keys, and the first centre that has the least."""
    cdef vec[BATCH * COLS] keys
    cdef Nearest found
    cdef Py_ssize_t batch, height, centre
    cdef int group
    for group in range(COLS):
        found.labels[group] = as_reals(splat_integer(0))
        found.best[group] = splat(INFINITY)
        found.second[group] = splat(INFINITY)
    for batch in range(divide_up(count, BATCH)):
        height = min(<Py_ssize_t>BATCH, count - batch * BATCH)
        tile_keys(
            centres, centres.rows + batch * BATCH * centres.metric.width, height, panel, COLS, keys
        )
        for centre in range(height):
            for group in range(COLS):
                keep_two(
                    keys[centre * COLS + group], batch * BATCH + centre, &found.best[group],
                    &found.second[group], &found.labels[group],
                )
    for group in range(COLS):
        out.labels[group] = found.labels[group]
        out.best[group] = found.best[group]
        out.second[group] = found.second[group]


cdef inline bint all_equal_their_centres(
    const Space* centres, const vec* panel, const Nearest* found, const mask* chosen
) noexcept nogil:
    cdef Py_ssize_t width = centres.metric.width
    cdef const real* centre
    cdef bint equal = True
    cdef Py_ssize_t feature
    cdef unsigned lanes
    cdef int group, lane
    for group in range(COLS):
        lanes = bits(chosen[group])
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            centre = centres.rows + (<const integer*>(found.labels + group))[lane] * width
            for feature in range(width):
                equal &= (<const real*>(panel + group * width + feature))[lane] == centre[feature]
    return equal


cdef inline void nearest_centres(
    const Space* centres, Py_ssize_t count, const vec* panel, Nearest* out
) noexcept nogil:
    """Each row's nearest centre and its distance, as a search would report them.

    Unless the space is careful, `second` is a sum that no other centre's is under.
    """
    cdef mask[COLS] doubtful
    cdef unsigned any_doubt = 0
    cdef Space careful
    cdef Nearest again
    cdef int group
    rank_centres(centres, count, panel, out)
    if centres.careful:
        return
    for group in range(COLS):
        if centres.metric.final == HALF:  # rows of zeros are reported at 1, but rank last
            doubtful[group] = at_most(splat(2), out.best[group])
        else:
            doubtful[group] = out_of_range(&centres.metric, out.best[group])
        any_doubt |= bits(doubtful[group])
        out.best[group] = finish(&centres.metric, out.best[group])
        out.second[group] = minimum(out.second[group], splat(LARGEST))
    if not any_doubt or not (centres.metric.fragile or centres.metric.final == HALF):
        return
    if centres.metric.fragile and all_equal_their_centres(centres, panel, out, doubtful):
        return
    careful = centres[0]
    careful.careful = True
    rank_centres(&careful, count, panel, &again)
    for group in range(COLS):
        out.labels[group] = choose(doubtful[group], again.labels[group], out.labels[group])
        out.best[group] = choose(doubtful[group], again.best[group], out.best[group])
        out.second[group] = choose(doubtful[group], splat(0), out.second[group])


cdef inline void label_rows(
    const Space* centres,
    Py_ssize_t count,
    const real* rows,
    Py_ssize_t start,
    Py_ssize_t stop,
    vec* panel,
    real* distances,
    Py_ssize_t* labels,
) noexcept nogil:
    """`nearest_centres` for a range of rows as they lie in memory. `panel` is scratch."""
    cdef Py_ssize_t width = centres.metric.width
    cdef Nearest found
    cdef Py_ssize_t lane
    while start < stop:
        pack(rows + start * width, NULL, stop - start, width, COLS, panel)
        nearest_centres(centres, count, panel, &found)
        for lane in range(min(<Py_ssize_t>PANEL, stop - start)):
            distances[start + lane] = (<real*>found.best)[lane]
            labels[start + lane] = (<integer*>found.labels)[lane]
        start += PANEL
