"""Each cluster's running sums, which only rows that change cluster touch.

Sums are float64, of gaps from an anchor near the cluster. Their rounding error grows with the
churn: the size of all that was ever added or taken away. Once that dwarfs what is left, because
an outlier passed through or the anchor was far off, the cluster is summed afresh.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, doubles, huge_scratch, new_matrix, reals, scratch
from fastml._kernels.simd cimport (
    DOUBLES, WORDS, bits_unequal, dot, load_wide, lowest_bit, prefetch_all, real, splat_wide,
    sum_wide, wide, words,
)

cnp.import_array()

cdef enum:
    BLOCK = 2048  # rows whose labels are compared together
    FETCHED = 4096  # bytes of rows on their way into the cache
    MOST_CHURN = 1 << 10  # times what is left, in lengths; the mean then has 13 digits or more


cdef struct Totals:  # a cluster's sums of gaps follow in memory
    double members  # of positive weight
    double weight
    double squares
    double weight_churn
    double square_churn

cdef enum:
    HEAD = 5  # doubles in `Totals`


cdef inline void add(
    Totals* totals, const real* row, const real* anchor, Py_ssize_t width, double weight
) noexcept nogil:
    """Add a row, or with a negative weight take it away."""
    cdef double* sums = <double*>(totals + 1)
    cdef wide squares = splat_wide(0)
    cdef double square = 0
    cdef Py_ssize_t index
    cdef wide gaps
    cdef double gap
    if width >= DOUBLES:
        for index in range(width // DOUBLES):
            gaps = load_wide(row + index * DOUBLES) - load_wide(anchor + index * DOUBLES)
            (<wide*>sums)[index] += gaps * weight
            squares += gaps * gaps
        square = sum_wide(squares)
    index = width - width % DOUBLES
    while index < width:
        gap = <double>row[index] - anchor[index]
        sums[index] += gap * weight
        square += gap * gap
        index += 1
    totals.members += 1 if weight > 0 else -1
    totals.weight += weight
    totals.squares += square * weight
    totals.weight_churn += abs(weight)
    totals.square_churn += square * abs(weight)


cdef inline double scatter_of(const Totals* totals, Py_ssize_t width) noexcept nogil:
    """The weighted squares about the mean, of a cluster with members."""
    cdef const double* sums = <const double*>(totals + 1)
    cdef double share = 1 / totals.weight
    cdef wide squares = splat_wide(0)
    cdef double square = 0
    cdef Py_ssize_t index
    for index in range(width // DOUBLES):
        squares += (<const wide*>sums)[index] * share * (<const wide*>sums)[index]
    for index in range(width - width % DOUBLES, width):
        square += sums[index] * share * sums[index]
    return totals.squares - (square + sum_wide(squares))


cdef inline double squared_gap(const real* a, const real* b, Py_ssize_t width) noexcept nogil:
    cdef wide squares = splat_wide(0)
    cdef double square = 0
    cdef Py_ssize_t index
    cdef wide gaps
    for index in range(width // DOUBLES):
        gaps = load_wide(a + index * DOUBLES) - load_wide(b + index * DOUBLES)
        squares += gaps * gaps
    for index in range(width - width % DOUBLES, width):
        square += (<double>a[index] - b[index]) ** 2
    return square + sum_wide(squares)


cdef Py_ssize_t list_changes(
    const int32_t* new, const int32_t* old, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* out
) noexcept nogil:
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t index
    cdef uint64_t changed
    while start + 64 <= stop:
        changed = 0
        for index in range(64 // WORDS):
            changed |= <uint64_t>bits_unequal(
                (<const words*>(new + start))[index], (<const words*>(old + start))[index]
            ) << index * WORDS
        while changed:
            out[count] = start + lowest_bit(changed)
            count += 1
            changed &= changed - 1
        start += 64
    for index in range(start, stop):
        out[count] = index
        count += new[index] != old[index]
    return count


@cython.final
cdef class Sums:
    cdef const real* rows
    cdef const double* weights  # NULL for all ones
    cdef const int32_t* labels
    cdef int32_t* counted  # by row: the cluster whose sums hold it, or -1
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Py_ssize_t k
    cdef real* anchors
    cdef double* cells
    cdef double* gaps  # scratch for a row
    cdef unsigned char* dropped  # scratch, by cluster
    cdef list owner
    cdef readonly ndarray table

    def __init__(
        self, ndarray X not None, ndarray weights, ndarray labels not None, ndarray anchors not None
    ):
        self.owner = [X, weights, labels]
        self.rows = reals(X)
        self.weights = doubles(weights)
        self.labels = <int32_t*>data(labels, cnp.NPY_INT32)
        self.count = X.shape[0]
        self.width = X.shape[1]
        self.k = anchors.shape[0]
        self.table = new_matrix(self.k, HEAD + self.width, cnp.NPY_FLOAT64)
        self.table.fill(0)
        self.cells = doubles(self.table)
        self.counted = <int32_t*>huge_scratch(self.owner, self.count * sizeof(int32_t))
        self.anchors = <real*>scratch(self.owner, self.k * self.width * sizeof(real))
        self.gaps = <double*>scratch(self.owner, self.width * sizeof(double))
        self.dropped = <unsigned char*>scratch(self.owner, self.k)
        memset(self.counted, -1, self.count * sizeof(int32_t))
        memcpy(self.anchors, reals(anchors), self.k * self.width * sizeof(real))

    cdef inline Totals* totals(self, double* cells, Py_ssize_t cluster) noexcept nogil:
        return <Totals*>(cells + cluster * (HEAD + self.width))

    def tally(self, ndarray table not None, Py_ssize_t start, Py_ssize_t stop):
        cdef double* cells = doubles(table)
        with nogil:
            while start < stop:
                self.tally_block(cells, start, min(start + BLOCK, stop))
                start += BLOCK

    cdef void tally_block(self, double* cells, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const real* rows = self.rows  # copies, which no store can change
        cdef const real* anchors = self.anchors
        cdef const double* weights = self.weights
        cdef const int32_t* labels = self.labels
        cdef int32_t* counted = self.counted
        cdef Py_ssize_t width = self.width
        cdef Py_ssize_t stride = HEAD + width
        cdef Py_ssize_t fetched = min(<Py_ssize_t>(width * sizeof(real)), FETCHED)
        cdef Py_ssize_t ahead = FETCHED // (fetched + 64) + 1
        cdef Py_ssize_t[BLOCK] moved
        cdef Py_ssize_t count = list_changes(labels, counted, start, stop, moved)
        cdef Py_ssize_t index, row, old, new
        cdef const real* values
        cdef double weight
        for index in range(min(ahead, count)):
            prefetch_all(rows + moved[index] * width, fetched)
        for index in range(count):
            prefetch_all(rows + moved[min(index + ahead, count - 1)] * width, fetched)
            row = moved[index]
            old = counted[row]
            new = counted[row] = labels[row]
            values = rows + row * width
            weight = weights[row] if weights else 1
            if weight and old >= 0:
                add(<Totals*>(cells + old * stride), values, anchors + old * width, width, -weight)
            if weight:
                add(<Totals*>(cells + new * stride), values, anchors + new * width, width, weight)

    cdef bint is_stale(self, const Totals* totals) noexcept nogil:
        if not totals.members:
            return totals.weight_churn > 0
        return not (
            totals.weight_churn <= MOST_CHURN * totals.weight
            and totals.square_churn <= MOST_CHURN * MOST_CHURN * scatter_of(totals, self.width)
        )

    def drop(self, bint everything):
        cdef Py_ssize_t members = 0
        cdef Py_ssize_t cluster, index
        cdef Totals* totals
        cdef real* anchor
        for cluster in range(self.k):
            totals = self.totals(self.cells, cluster)
            self.dropped[cluster] = everything or self.is_stale(totals)
            if not self.dropped[cluster]:
                continue
            members += <Py_ssize_t>totals.members
            anchor = self.anchors + cluster * self.width
            if totals.members and totals.weight_churn <= MOST_CHURN * totals.weight:
                for index in range(self.width):
                    anchor[index] += (<double*>(totals + 1))[index] / totals.weight
            memset(totals, 0, (HEAD + self.width) * sizeof(double))
        if everything:
            memset(self.counted, -1, self.count * sizeof(int32_t))
        elif members:
            for index in range(self.count):
                self.counted[index] |= -self.dropped[max(self.counted[index], 0)]
        return members

    cdef void mean(
        self, Py_ssize_t cluster, bint spherical, const real* old, real* out
    ) noexcept nogil:
        """Where a centre belongs. It stays if it has no members, or they have no direction."""
        cdef const Totals* totals = self.totals(self.cells, cluster)
        cdef const real* anchor = self.anchors + cluster * self.width
        cdef double* values = self.gaps
        cdef double length = 1
        cdef Py_ssize_t index
        if totals.members:
            for index in range(self.width):
                values[index] = anchor[index] + (<const double*>(totals + 1))[index] / totals.weight
            if spherical:
                length = sqrt(dot(values, values, self.width))
        if not totals.members or length < 1e-150:
            memcpy(out, old, self.width * sizeof(real))
        elif spherical:
            for index in range(self.width):
                out[index] = values[index] / length
        else:
            for index in range(self.width):
                out[index] = values[index]

    cdef double inertia_of(self, Py_ssize_t cluster, const real* centre) noexcept nogil:
        """The weighted squares about any centre: those about the mean, and the mean's own."""
        cdef const Totals* totals = self.totals(self.cells, cluster)
        cdef const real* anchor = self.anchors + cluster * self.width
        cdef const double* sums = <const double*>(totals + 1)
        cdef double* gaps = self.gaps
        cdef Py_ssize_t index
        if not totals.members:
            return 0
        cdef double share = 1 / totals.weight
        for index in range(self.width):
            gaps[index] = (<double>anchor[index] - centre[index]) + sums[index] * share
        cdef double scatter = max(scatter_of(totals, self.width), 0)
        return scatter + totals.weight * dot(gaps, gaps, self.width)

    def scatters(self, ndarray out not None):
        cdef double* scatter = doubles(out)
        cdef const Totals* totals
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            totals = self.totals(self.cells, cluster)
            scatter[cluster] = max(scatter_of(totals, self.width), 0) if totals.members else 0

    def review(self, ndarray centres not None, bint spherical):
        cdef const real* centre = reals(centres)
        cdef list owner = []
        cdef real* mean = <real*>scratch(owner, self.width * sizeof(real))
        cdef double inertia = 0
        cdef double after = 0
        cdef double shift = 0
        cdef Py_ssize_t empty = 0
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            self.mean(cluster, spherical, centre, mean)
            empty += not self.totals(self.cells, cluster).members
            inertia += self.inertia_of(cluster, centre)
            after += self.inertia_of(cluster, mean)
            shift += squared_gap(centre, mean, self.width)
            centre += self.width
        return inertia, after, shift, empty

    def move(self, ndarray centres not None, bint spherical, ndarray moves not None):
        cdef real* centre = reals(centres)
        cdef double* move = doubles(moves)
        cdef list owner = []
        cdef real* mean = <real*>scratch(owner, self.width * sizeof(real))
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            self.mean(cluster, spherical, centre, mean)
            move[cluster] = sqrt(squared_gap(centre, mean, self.width) + 1e-300)  # of underflow
            memcpy(centre, mean, self.width * sizeof(real))
            centre += self.width

    def blend(self, ndarray means not None, ndarray weights not None, double unit):
        cdef double* mean = doubles(means)
        cdef double* weight = doubles(weights)
        cdef double* moves = self.gaps
        cdef const real* anchor
        cdef const Totals* totals
        cdef const double* gaps
        cdef double shift = 0
        cdef double share, scale
        cdef Py_ssize_t cluster, index
        cdef bint first
        for cluster in range(self.k):
            totals = self.totals(self.cells, cluster)
            if totals.members:
                anchor = self.anchors + cluster * self.width
                gaps = <const double*>(totals + 1)
                first = weight[cluster] == 0
                weight[cluster] += totals.weight * unit
                share = 1 if first else totals.weight * unit / weight[cluster]
                scale = 1 / totals.weight
                for index in range(self.width):
                    moves[index] = ((anchor[index] - mean[index]) + gaps[index] * scale) * share
                    mean[index] += moves[index]
                for index in range(self.width if first else 0):  # it owes nothing to its old place
                    mean[index] = anchor[index] + gaps[index] / totals.weight
                shift += dot(moves, moves, self.width)
            mean += self.width
        return shift
