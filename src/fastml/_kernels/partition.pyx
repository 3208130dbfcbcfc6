"""The steps that build a kd-tree. _core/tree.py takes them, a level at a time."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, ceil, log2
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport huge_scratch, indices, reals, scratch
from fastml._kernels.entries cimport select
from fastml._kernels.panels cimport pack
from fastml._kernels.simd cimport (
    LANES, divide_up, greatest_lane, integer, least_lane, maximum, minimum, prefetch, prefetch_all,
    real, vec,
)
from fastml._kernels.tree cimport DEPTH, FANOUT, Child

cnp.import_array()

cdef enum:
    SAMPLE = 16  # rows for each child, from which a node's cuts are chosen
    AHEAD = 48  # rows between a prefetch and its use
    STRETCH = 1024  # rows of the root taken at a time
    LEAF = 64  # rows in a full leaf: whole panels on every target


# A binary tree in heap order, from 1. A row goes right if its feature exceeds the value.
cdef struct Cuts:
    int depth
    Py_ssize_t[FANOUT] features
    real[FANOUT] values


cdef struct Node:
    const real* rows
    Py_ssize_t width
    Py_ssize_t* members  # ascending; NULL for all rows, while cuts are planned
    Py_ssize_t count
    real* spreads  # scratch for 2 * width values


cdef inline const real* row_of(const Node* node, Py_ssize_t member) noexcept nogil:
    return node.rows + (node.members[member] if node.members else member) * node.width


cdef Py_ssize_t widest_feature(
    const Node* node, const real** sample, Py_ssize_t size
) noexcept nogil:
    """By mean absolute deviation, which has no squares to overflow."""
    cdef Py_ssize_t width = node.width
    cdef real* spreads = node.spreads
    cdef real* means = spreads + width
    cdef real share = 1.0 / size
    cdef Py_ssize_t widest = 0
    cdef Py_ssize_t row, feature
    for feature in range(width):
        means[feature] = sample[0][feature]
        spreads[feature] = 0
    for row in range(size):
        for feature in range(width):
            means[feature] += (sample[row][feature] - sample[0][feature]) * share
    for row in range(size):
        for feature in range(width):
            spreads[feature] += abs(sample[row][feature] - means[feature])
    for feature in range(width):
        widest = feature if spreads[feature] > spreads[widest] else widest
    return widest


cdef real cut_value(const real** sample, Py_ssize_t size, Py_ssize_t feature) noexcept nogil:
    """The mean, or some value that parts the sample, or infinity if none does."""
    cdef real low = INFINITY
    cdef real high = -INFINITY
    cdef double share = 1.0 / size
    cdef double total = 0
    cdef real mean
    cdef Py_ssize_t row
    for row in range(size):
        low = min(low, sample[row][feature])
        high = max(high, sample[row][feature])
        total += sample[row][feature] * share
    mean = total
    return mean if low <= mean < high else low if low < high else INFINITY


cdef void choose_cuts(
    const Node* node, Cuts* cuts, int cell, const real** sample, Py_ssize_t size, double smallest
) noexcept nogil:
    """Cut a cell and those below it, until they hold at most `smallest` rows of the sample."""
    cdef Py_ssize_t feature = 0
    cdef real value = INFINITY
    cdef Py_ssize_t lower = 0
    cdef Py_ssize_t row
    if cell >= 1 << cuts.depth:
        return
    if size > smallest:
        feature = widest_feature(node, sample, min(size, 2 * SAMPLE)) if node.width > 1 else 0
        value = cut_value(sample, size, feature)
    cuts.features[cell] = feature
    cuts.values[cell] = value
    for row in range(size):
        sample[row], sample[lower] = sample[lower], sample[row]
        lower += sample[lower][feature] <= value
    choose_cuts(node, cuts, 2 * cell, sample, lower, smallest)
    choose_cuts(node, cuts, 2 * cell + 1, sample + lower, size - lower, smallest)


cdef void cut_anywhere(const Node* node, Cuts* cuts) noexcept nogil:
    """For a sample of equal rows: make the first cut between any two rows that differ."""
    cdef const real* first = row_of(node, 0)
    cdef const real* other
    cdef Py_ssize_t member, feature
    for member in range(1, node.count):
        other = row_of(node, member)
        for feature in range(node.width):
            if other[feature] != first[feature]:
                cuts.features[1] = feature
                cuts.values[1] = min(other[feature], first[feature])
                return


cdef Cuts plan(const Node* node, Py_ssize_t cell_size) noexcept nogil:
    cdef const real* sample[FANOUT * SAMPLE]
    cdef double halvings = log2(<double>node.count / cell_size)
    cdef double levels = max(1.0, ceil((halvings - 0.5) / DEPTH))
    cdef uint64_t fraction = 0
    cdef Py_ssize_t size, row
    cdef Cuts cuts
    cuts.depth = max(1, min(<int>ceil(halvings / levels) + (levels == 1), <int>DEPTH))
    size = min(node.count, <Py_ssize_t>SAMPLE << cuts.depth)
    for row in range(size):  # steps of the golden ratio spread any prefix evenly
        fraction += 0x9E3779B97F4A7C15ULL
        sample[row] = row_of(node, (fraction >> 32) * node.count >> 32)
    choose_cuts(node, &cuts, 1, sample, size, <double>cell_size * size / node.count)
    if cuts.values[1] == INFINITY:
        cut_anywhere(node, &cuts)
    return cuts


cdef void classify(const Node* node, const Cuts* cuts, unsigned char* cells) noexcept nogil:
    cdef const Py_ssize_t* members = node.members
    cdef const real* rows = node.rows
    cdef Py_ssize_t width = node.width
    cdef Py_ssize_t count = node.count
    cdef int depth = cuts.depth
    cdef const real* row
    cdef Py_ssize_t member, cell, _
    for member in range(count):
        prefetch(rows + members[min(member + AHEAD, count - 1)] * width + cuts.features[1])
        row = rows + members[member] * width
        cell = 1
        for _ in range(depth):
            cell = 2 * cell + (row[cuts.features[cell]] > cuts.values[cell])
        cells[member] = cell - (1 << depth)


cdef void halve(
    const Node* node, integer* places, Py_ssize_t count, int cell, unsigned char* cells
) noexcept nogil:
    """Cut the members at these places into cells from `cell` on, all but the last exactly full."""
    cdef Py_ssize_t leaves = divide_up(count, LEAF)
    cdef Py_ssize_t size = min(count, <Py_ssize_t>SAMPLE)
    cdef const real* sample[SAMPLE]
    cdef real[FANOUT * LEAF] keys
    cdef Py_ssize_t index, feature
    if leaves == 1:
        for index in range(count):
            cells[places[index]] = cell
        return
    for index in range(size):
        sample[index] = node.rows + node.members[places[index * count // size]] * node.width
    feature = widest_feature(node, sample, size)
    for index in range(count):
        keys[index] = node.rows[node.members[places[index]] * node.width + feature]
    size = leaves // 2 * LEAF
    select(keys, places, count, size)
    halve(node, places, size, cell, cells)
    halve(node, places + size, count - size, cell + leaves // 2, cells)


cdef void fill_leaves(const Node* node, unsigned char* cells) noexcept nogil:
    cdef integer[FANOUT * LEAF] places
    cdef Py_ssize_t size = min(node.width * <Py_ssize_t>sizeof(real), 256)
    cdef Py_ssize_t member
    for member in range(node.count):
        places[member] = member
        prefetch_all(node.rows + node.members[member] * node.width, size)
    halve(node, places, node.count, 0, cells)


cdef void count_cells(
    const unsigned char* cells, Py_ssize_t count, Py_ssize_t* sizes
) noexcept nogil:
    cdef Py_ssize_t member
    for member in range(count):
        sizes[cells[member]] += 1


cdef void deal(
    const Py_ssize_t* members,
    const unsigned char* cells,
    Py_ssize_t count,
    Py_ssize_t* places,
    Py_ssize_t* out,
) noexcept nogil:
    """Put each member at the next place of its cell, which keeps their order within each."""
    cdef Py_ssize_t member, cell
    for member in range(count):
        cell = cells[member]
        out[places[cell]] = members[member]
        places[cell] += 1


cdef void distribute(
    const Node* node, const unsigned char* cells, Py_ssize_t* spare, Py_ssize_t* sizes
) noexcept nogil:
    cdef Py_ssize_t[FANOUT] places
    cdef int cell
    count_cells(cells, node.count, sizes)
    places[0] = 0
    for cell in range(1, FANOUT):
        places[cell] = places[cell - 1] + sizes[cell - 1]
    deal(node.members, cells, node.count, places, spare)
    memcpy(node.members, spare, node.count * sizeof(Py_ssize_t))


@cython.final
cdef class Root:
    """`split` for a large first node, in steps that threads share by ranges of rows."""

    cdef Node node
    cdef Cuts cuts
    cdef unsigned char* cells
    cdef list owner

    def __init__(self, ndarray X not None, Py_ssize_t cell_size):
        self.owner = [X]
        cdef real* spreads = <real*>scratch(self.owner, 2 * X.shape[1] * sizeof(real))
        self.node = Node(reals(X), X.shape[1], NULL, X.shape[0], spreads)
        self.cells = <unsigned char*>scratch(self.owner, X.shape[0])
        with nogil:
            self.cuts = plan(&self.node, cell_size)

    def classify(self, ndarray sizes not None, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t[FANOUT] counted
        cdef Py_ssize_t[STRETCH] members
        cdef Node part = self.node
        part.members = members
        memset(counted, 0, sizeof(counted))
        with nogil:
            while start < stop:
                part.count = number(members, start, stop)
                classify(&part, &self.cuts, self.cells + start)
                count_cells(self.cells + start, part.count, counted)
                start += part.count
        memcpy(indices(sizes), counted, sizeof(counted))

    def deal(
        self, ndarray starts not None, ndarray order not None, Py_ssize_t start, Py_ssize_t stop
    ):
        cdef Py_ssize_t[FANOUT] places
        cdef Py_ssize_t[STRETCH] members
        cdef Py_ssize_t* out = indices(order)
        memcpy(places, indices(starts), sizeof(places))
        with nogil:
            while start < stop:
                deal(members, self.cells + start, number(members, start, stop), places, out)
                start += STRETCH


cdef Py_ssize_t number(Py_ssize_t* members, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """List the next rows of a range, and return how many."""
    cdef Py_ssize_t count = min(stop - start, <Py_ssize_t>STRETCH)
    cdef Py_ssize_t index
    for index in range(count):
        members[index] = start + index
    return count


def split(
    ndarray X not None,
    ndarray order not None,
    ndarray firsts not None,
    ndarray counts not None,
    Py_ssize_t cell_size,
    bint into_leaves,
    ndarray sizes not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t* members = indices(order)
    cdef const Py_ssize_t* first = indices(firsts)
    cdef const Py_ssize_t* count = indices(counts)
    cdef Py_ssize_t* size = indices(sizes)
    cdef Py_ssize_t largest = counts[start:stop].max()
    cdef list owner = []
    cdef real* spreads = <real*>scratch(owner, 2 * X.shape[1] * sizeof(real))
    cdef unsigned char* cells = <unsigned char*>scratch(owner, largest)
    cdef Py_ssize_t* spare = <Py_ssize_t*>huge_scratch(owner, largest * sizeof(Py_ssize_t))
    cdef Node node = Node(reals(X), X.shape[1], NULL, 0, spreads)
    cdef Cuts cuts
    cdef Py_ssize_t index
    with nogil:
        for index in range(start, stop):
            node.members = members + first[index]
            node.count = count[index]
            if into_leaves and node.count <= FANOUT * LEAF:
                fill_leaves(&node, cells)
            else:
                cuts = plan(&node, cell_size)
                if cuts.values[1] == INFINITY:  # the rows are equal
                    size[index * FANOUT] = node.count
                    continue
                classify(&node, &cuts, cells)
            distribute(&node, cells, spare, size + index * FANOUT)


cdef bint measure_box(
    const vec* groups, Py_ssize_t count, Py_ssize_t width, real* box
) noexcept nogil:
    """Store the least and greatest value of each feature, and return whether they are all equal."""
    cdef bint uniform = True
    cdef Py_ssize_t feature, group
    cdef vec low, high
    for feature in range(width):
        low = high = groups[feature]
        for group in range(1, count):
            low = minimum(low, groups[group * width + feature])
            high = maximum(high, groups[group * width + feature])
        box[0] = least_lane(low)
        box[FANOUT] = greatest_lane(high)
        uniform &= box[0] == box[FANOUT]
        box += 2 * FANOUT
    return uniform


def pack_leaves(
    ndarray X not None,
    ndarray order not None,
    ndarray children not None,
    ndarray boxes not None,
    ndarray groups not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef const real* rows = reals(X)
    cdef const Py_ssize_t* members = indices(order)
    cdef Child* child = <Child*>indices(children)
    cdef real* box = reals(boxes)
    cdef vec* packed = <vec*>reals(groups)
    cdef Py_ssize_t width = X.shape[1]
    cdef Py_ssize_t index, count
    cdef vec* leaf
    with nogil:
        for index in range(start, stop):
            if not child[index].count:
                continue
            count = divide_up(child[index].count, LANES)
            leaf = packed + child[index].place * width
            pack(rows, members + child[index].first, child[index].count, width, count, leaf)
            child[index].uniform = measure_box(
                leaf, count, width, box + index // FANOUT * width * 2 * FANOUT + index % FANOUT
            )
