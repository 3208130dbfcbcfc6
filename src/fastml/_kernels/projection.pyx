"""A few linear functions of centred rows, with one row to a lane.

The sums have the same bits whether the rows lie in memory by row or by column.
"""

cimport numpy as cnp
from numpy cimport ndarray

from fastml._kernels.arrays cimport reals, scratch
from fastml._kernels.panels cimport PANEL, pack, pack_group
from fastml._kernels.simd cimport (
    COLS, LANES, at_most, bits, divide_up, load, muladd, prefetch, real, splat, vec,
)

cnp.import_array()

cdef enum:
    BLOCK = 96  # features of a panel that fit the first-level cache


cdef struct FourFunctions:
    vec[4][COLS] sums
cdef struct OneFunction:
    vec[1][COLS] sums

ctypedef fused Tile:
    FourFunctions
    OneFunction


cdef struct Source:
    const real* values
    Py_ssize_t count
    Py_ssize_t width
    bint by_column


cdef inline void gather(
    const Source* X, Py_ssize_t first, Py_ssize_t feature, Py_ssize_t features, vec* panel
) noexcept nogil:
    """Pack some features of the rows from `first` on. The last row fills spare lanes."""
    cdef const real* rows[LANES]
    cdef const real* later[LANES]
    cdef const real* column
    cdef Py_ssize_t index, row
    cdef int group, lane
    if X.by_column:
        for index in range(features):
            column = X.values + (feature + index) * X.count
            for group in range(COLS):
                row = first + group * LANES
                prefetch(column + row + PANEL)
                if row + LANES <= X.count:
                    panel[group * features + index] = load(column + row)
                    continue
                for lane in range(LANES):
                    (<real*>(panel + group * features + index))[lane] = column[
                        min(row + lane, X.count - 1)
                    ]
    elif features == X.width:
        pack(X.values + first * X.width, NULL, X.count - first, X.width, COLS, panel)
    else:
        for group in range(COLS):
            for lane in range(LANES):
                row = min(first + group * LANES + lane, X.count - 1)
                rows[lane] = X.values + row * X.width + feature
                later[lane] = rows[lane] + BLOCK
            pack_group(rows, later, features, panel + group * features)


cdef inline void add_terms(
    Tile* totals, const real* weights, Py_ssize_t width, const vec* panel, Py_ssize_t features
) noexcept nogil:
    cdef Tile tile
    cdef int height = sizeof(tile.sums) // sizeof(tile.sums[0])
    cdef Py_ssize_t index
    cdef int line, group
    for line in range(height):
        for group in range(COLS):
            tile.sums[line][group] = splat(0)
    for index in range(features):
        for line in range(height):
            for group in range(COLS):
                tile.sums[line][group] = muladd(
                    splat(weights[line * width + index]), panel[group * features + index],
                    tile.sums[line][group],
                )
    for line in range(height):
        for group in range(COLS):
            totals.sums[line][group] += tile.sums[line][group]


cdef void project_panel(
    const Source* X,
    Py_ssize_t first,
    const real* origin,
    const real* weights,
    Py_ssize_t functions,
    vec* totals,
) noexcept nogil:
    cdef vec[BLOCK * COLS] panel
    cdef Py_ssize_t block, feature, features, index
    cdef int group
    for index in range(functions * COLS):
        totals[index] = splat(0)
    for block in range(divide_up(X.width, BLOCK)):
        feature = block * BLOCK
        features = min(<Py_ssize_t>BLOCK, X.width - feature)
        gather(X, first, feature, features, panel)
        for index in range(features):
            for group in range(COLS):
                panel[group * features + index] -= splat(origin[feature + index])
        for index in range(functions // 4):
            add_terms(
                <FourFunctions*>totals + index, weights + 4 * index * X.width + feature, X.width,
                panel, features,
            )
        for index in range(functions - functions % 4, functions):
            add_terms(
                <OneFunction*>totals + index, weights + index * X.width + feature, X.width, panel,
                features,
            )


def project(
    ndarray X not None,
    bint by_column,
    ndarray origin not None,
    ndarray weights not None,
    ndarray offsets not None,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Source source = Source(reals(X), out.shape[0], weights.shape[1], by_column)
    cdef const real* centre = reals(origin)
    cdef const real* weight = reals(weights)
    cdef const real* offset = reals(offsets)
    cdef real* results = reals(out)
    cdef Py_ssize_t functions = weights.shape[0]
    cdef list owner = []
    cdef vec* totals = <vec*>scratch(owner, functions * COLS * sizeof(vec))
    cdef vec poison = splat(0)  # zero times a value is zero unless the value is not finite
    cdef Py_ssize_t row, index
    with nogil:
        while start < stop:
            project_panel(&source, start, centre, weight, functions, totals)
            for index in range(COLS):
                poison = muladd(totals[index], splat(0), poison)
            for index in range(functions):
                for row in range(min(<Py_ssize_t>PANEL, stop - start)):
                    results[(start + row) * functions + index] = (
                        (<real*>totals)[index * PANEL + row] + offset[index]
                    )
            start += PANEL
    return bits(at_most(poison, splat(0))) == (1u << LANES) - 1
