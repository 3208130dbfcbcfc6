"""Centres rows for the linear models and PCA, and multiplies narrow ones while they are cached.

Here `real` is the type of the arithmetic. The rows may be stored in either.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, doubles, reals, scratch
from fastml._kernels.simd cimport (
    COLS, DOUBLES, LANES, divide_up, load_wide, muladd, prefetch, real, splat, sum_lanes, vec, wide,
)

cnp.import_array()

cdef enum:
    BLOCK = 128  # rows, of which COLS vectors fit the first-level cache
    BAND = 4 + 2 * (COLS == 2)  # columns whose products with those vectors are summed together


ctypedef fused Stored:
    float
    double


# The shapes of tile. The narrower ones end at the diagonal.
cdef struct Full:
    vec[BAND][COLS] sums
cdef struct ThreeGroups:
    vec[BAND][3] sums
cdef struct TwoGroups:
    vec[BAND][2] sums
cdef struct OneGroup:
    vec[BAND][1] sums

ctypedef fused Tile:
    Full
    ThreeGroups
    TwoGroups
    OneGroup


cdef struct Block:
    vec* rows
    Py_ssize_t count
    Py_ssize_t stride  # vectors from one row to the next
    const char* coming  # the next stored rows that have not been fetched into the cache
    Py_ssize_t pace  # bytes of those to fetch for each row of a tile


cdef inline void shift(
    const Stored* values,
    const real* origin,
    const real* remainder,
    real root,
    Py_ssize_t count,
    real* out,
) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(count):
        out[column] = ((<real>values[column] - origin[column]) - remainder[column]) * root


cdef inline void add_tile(
    Tile* shape, Block* block, Py_ssize_t column, Py_ssize_t group, double* out, Py_ssize_t stride
) noexcept nogil:
    """Add the products of a band of columns with those from a group on to rows of a table."""
    cdef Tile tile
    cdef int groups = sizeof(tile.sums[0]) // sizeof(vec)
    cdef const vec* row = block.rows
    cdef const char* coming = block.coming
    cdef Py_ssize_t _
    cdef int line, part
    cdef vec value
    for line in range(BAND):
        for part in range(groups):
            tile.sums[line][part] = splat(0)
    for _ in range(block.count):
        for line in range(BAND):
            value = splat((<const real*>row)[column + line])
            for part in range(groups):
                tile.sums[line][part] = muladd(value, row[group + part], tile.sums[line][part])
        row += block.stride
        prefetch(coming)
        coming += block.pace
    block.coming = coming
    for line in range(BAND):
        for part in range(groups):
            add_vector(out + line * stride + (group + part) * LANES, tile.sums[line][part])


cdef inline void add_vector(double* totals, vec values) noexcept nogil:
    cdef int part
    for part in range(LANES // DOUBLES):
        (<wide*>totals)[part] += load_wide(<const real*>&values + part * DOUBLES)


cdef Py_ssize_t add_products(
    Block* block, Py_ssize_t first, Py_ssize_t stop, double* table, Py_ssize_t stride
) noexcept nogil:
    """Add those of the columns in a range with all up to themselves, and count the tiles."""
    cdef Py_ssize_t tiles = 0
    cdef Py_ssize_t panel, band, column, groups
    cdef double* out
    for panel in range(divide_up(stop, COLS * LANES)):
        for band in range(divide_up(stop - first, BAND)):
            column = first + band * BAND
            groups = divide_up(min(column + BAND, stop), LANES) - panel * COLS
            out = table + band * BAND * stride
            tiles += groups > 0
            if groups >= COLS:
                add_tile(<Full*>NULL, block, column, panel * COLS, out, stride)
            elif groups == 3:
                add_tile(<ThreeGroups*>NULL, block, column, panel * COLS, out, stride)
            elif groups == 2:
                add_tile(<TwoGroups*>NULL, block, column, panel * COLS, out, stride)
            elif groups == 1:
                add_tile(<OneGroup*>NULL, block, column, panel * COLS, out, stride)
    return tiles


cdef inline real combine(const vec* row, const vec* factors, Py_ssize_t count) noexcept nogil:
    cdef vec total = splat(0)
    cdef Py_ssize_t index
    for index in range(count):
        total = muladd(row[index], factors[index], total)
    return sum_lanes(total)


@cython.final
cdef class Rows:
    cdef const real* origin
    cdef const real* remainder
    cdef const char* stored
    cdef bint is_single
    cdef Py_ssize_t size  # of a stored row
    cdef const double* targets
    cdef const double* roots  # NULL for all ones
    cdef Py_ssize_t features
    cdef Py_ssize_t width
    cdef tuple owned

    def __init__(
        self,
        ndarray origin not None,
        ndarray remainder not None,
        ndarray X not None,
        ndarray targets not None,
        ndarray roots,
    ):
        self.owned = origin, remainder, X, targets, roots
        self.origin = reals(origin)
        self.remainder = reals(remainder)
        self.is_single = cnp.PyArray_TYPE(X) == cnp.NPY_FLOAT32
        self.stored = <char*>data(X, cnp.NPY_FLOAT32 if self.is_single else cnp.NPY_FLOAT64)
        self.size = X.shape[1] * cnp.PyArray_ITEMSIZE(X)
        self.targets = doubles(targets)
        self.roots = doubles(roots)
        self.features = X.shape[1]
        self.width = X.shape[1] + targets.shape[1]

    cdef inline real centre(self, Py_ssize_t row, real* out) noexcept nogil:
        """Store a row and its targets, and return the root of its weight."""
        cdef const char* values = self.stored + row * self.size
        cdef Py_ssize_t features = self.features
        cdef Py_ssize_t targets = self.width - features
        cdef real root = self.roots[row] if self.roots else 1
        if self.is_single:
            shift(<const float*>values, self.origin, self.remainder, root, features, out)
        else:
            shift(<const double*>values, self.origin, self.remainder, root, features, out)
        shift(
            self.targets + row * targets, self.origin + features, self.remainder + features, root,
            targets, out + features,
        )
        return root

    def fill(self, ndarray out not None, Py_ssize_t start):
        cdef real* block = reals(out)
        cdef Py_ssize_t row
        with nogil:
            for row in range(out.shape[0]):
                self.centre(start + row, block + row * self.width)

    def add_sums(self, ndarray out not None, Py_ssize_t start, Py_ssize_t stop):
        cdef double* sums = doubles(out)
        cdef list owner = []
        cdef real* values = <real*>scratch(owner, self.width * sizeof(real))
        cdef Py_ssize_t row, column
        cdef double root
        with nogil:
            for row in range(start, stop):
                root = self.centre(row, values)
                for column in range(self.width):
                    sums[column] += root * values[column]

    def add_products(
        self, ndarray mixing not None, ndarray table not None, Py_ssize_t start, Py_ssize_t stop
    ):
        cdef const vec* factors = <vec*>reals(mixing)
        cdef Py_ssize_t mixed = mixing.shape[0]
        cdef Py_ssize_t length = divide_up(self.width, LANES)
        cdef Py_ssize_t total = self.width + mixed + 1
        cdef double* cells = doubles(table)
        cdef list owner = []
        cdef Block block
        block.stride = divide_up(total + BAND, LANES) | 1  # odd, to use all sets of the cache
        block.rows = <vec*>scratch(owner, BLOCK * block.stride * sizeof(vec))
        block.pace = 0
        cdef Py_ssize_t row, index, tiles
        cdef real* values
        cdef vec* vectors
        with nogil:
            memset(block.rows, 0, BLOCK * block.stride * sizeof(vec))
            while start < stop:
                block.count = min(<Py_ssize_t>BLOCK, stop - start)
                for row in range(block.count):
                    values = <real*>(block.rows + row * block.stride)
                    values[total - 1] = self.centre(start + row, values)
                for index in range(mixed):
                    for row in range(block.count):
                        vectors = block.rows + row * block.stride
                        (<real*>vectors)[self.width + index] = combine(
                            vectors, factors + index * mixing.shape[1] // LANES, length
                        )
                start += block.count
                block.coming = self.stored + start * self.size
                tiles = add_products(
                    &block, self.width if mixed else 0, total, cells, table.shape[1]
                )
                block.pace = divide_up(self.size, tiles)
