"""Search of a kd-tree whose nodes have up to FANOUT children, each with its bounding box.

The point of a box that is nearest to the query goes through the same tile as any row. Rounding is
monotonic, so its sum is a true lower bound on the sums of the rows inside, to the last bit.
"""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport Collector, Origin, any_within, first_limit, offer, settle
from fastml._kernels.metric cimport TWO, Metric, Two, fold
from fastml._kernels.panels cimport PANEL
from fastml._kernels.scan cimport Space
from fastml._kernels.simd cimport (
    COLS, EPSILON, LANES, as_integers, at_most, bits, choose, choose_integers, divide_up,
    first_lanes, integer, ivec, lane_numbers, least_lane, less_integers, lowest_bit, mask, maximum,
    minimum, real, splat, splat_integer, vec,
)
from fastml._kernels.tile cimport row_sums, tile_distances

cdef enum:
    DEPTH = 4  # cuts from a node to a child
    FANOUT = 1 << DEPTH
    VECTORS = FANOUT // LANES  # that hold one value for each child
    FIRST_ROWS = 256  # of a query's first leaf, from which it takes its first bound
    FIRST_VECTORS = FIRST_ROWS // LANES


cdef struct Child:  # a row of `children` in _core/tree.py
    Py_ssize_t first  # a leaf's place in `Tree.order`
    Py_ssize_t count  # a leaf's rows, in ascending order of id; 0 for a node
    Py_ssize_t place  # a leaf's first group, or a node's number
    Py_ssize_t uniform  # whether all its rows are equal


cdef struct Tree:
    const Child* children  # FANOUT for each node
    const Py_ssize_t* sizes  # for each node, how many of those it has
    const vec* boxes  # for each node and feature, its children's least and then greatest values
    const Py_ssize_t* order
    const vec* groups


cdef struct Walk:
    const Space* space
    const Tree* tree
    const real* query
    Collector* best
    vec* corners  # scratch for VECTORS groups
    Py_ssize_t work  # the groups that went through the tile


cdef inline void group_keys(Walk* walk, const vec* groups, int count, vec* out) noexcept nogil:
    """The query's keys for at most a panel of groups."""
    cdef const Space* space = walk.space
    walk.work += count
    if space.careful:
        tile_distances(&space.metric, walk.query, 1, groups, count, <real*>out, PANEL)
    else:
        row_sums(&space.metric, walk.query, groups, count, out)


cdef inline void visit_leaf(Walk* walk, const Child* leaf) noexcept nogil:
    """Leaves are read in whole panels, which may run on into the next leaf."""
    cdef vec[FIRST_VECTORS] keys
    cdef Py_ssize_t stride = COLS * walk.space.metric.width
    cdef const vec* panel = walk.tree.groups + leaf.place * walk.space.metric.width
    cdef Origin rows = Origin(0, walk.tree.order + leaf.first, 0, True, walk.space.allowed)
    cdef Collector* best = walk.best
    cdef Py_ssize_t left = leaf.count
    cdef Py_ssize_t index, size
    cdef real limit
    cdef bint wanted
    if leaf.uniform and best.k and not rows.allowed:  # the first k win all ties
        left = min(left, best.k)
    if not (best.count or rows.allowed or leaf.uniform):
        size = min(left, <Py_ssize_t>FIRST_ROWS)
        for index in range(divide_up(size, PANEL)):
            group_keys(walk, panel, COLS, keys + index * COLS)
            panel += stride
        limit = first_limit(best, keys, size)
        for index in range(divide_up(size, PANEL)):
            rows.count = min(left, <Py_ssize_t>PANEL)
            offer(best, keys + index * COLS, &rows, limit)
            rows.ids += PANEL
            left -= PANEL
    while left > 0:
        rows.count = min(left, <Py_ssize_t>PANEL)
        group_keys(walk, panel, COLS, keys)
        wanted = any_within(keys, best.bound) and offer(best, keys, &rows, INFINITY)
        if not wanted and leaf.uniform:
            return
        panel += stride
        rows.ids += PANEL
        left -= PANEL
    if best.bound == INFINITY:  # a pool may hold k by now
        settle(best)


cdef inline void bound_squares(
    const real* query, Py_ssize_t width, const vec* box, vec* bounds
) noexcept nogil:
    """The tile's Euclidean sums for rows of one block, without storing the nearest points."""
    cdef vec[VECTORS] sums
    cdef Py_ssize_t feature
    cdef vec value, corner
    cdef int part
    for part in range(VECTORS):
        sums[part] = splat(0)
    for feature in range(width):
        value = splat(query[feature])
        for part in range(VECTORS):
            corner = minimum(maximum(value, box[part]), box[VECTORS + part])
            sums[part] = fold(<Two*>NULL, NULL, sums[part], corner - value)
        box += 2 * VECTORS
    for part in range(VECTORS):
        bounds[part] = sums[part]


cdef inline void bound_children(Walk* walk, Py_ssize_t node, vec* bounds) noexcept nogil:
    cdef const Metric* metric = &walk.space.metric
    cdef Py_ssize_t width = metric.width
    cdef const vec* box = walk.tree.boxes + node * width * 2 * VECTORS
    cdef const real* query = walk.query
    cdef vec* corners = walk.corners
    cdef Py_ssize_t feature
    cdef int part
    if metric.order == TWO and width <= metric.block and not walk.space.careful:
        bound_squares(query, width, box, bounds)
        walk.work += VECTORS
        return
    for feature in range(width):
        for part in range(VECTORS):
            corners[part * width + feature] = minimum(
                maximum(splat(query[feature]), box[part]), box[VECTORS + part]
            )
        box += 2 * VECTORS
    for part in range(divide_up(VECTORS, COLS)):
        group_keys(
            walk, corners + part * COLS * width, min(<int>VECTORS, <int>COLS), bounds + part * COLS
        )
    if walk.space.careful:  # powers and rescaled sums are accurate, but not quite monotonic
        for part in range(VECTORS):
            bounds[part] *= splat(1 - 1024 * EPSILON)


cdef inline void sort_children(const vec* bounds, Py_ssize_t count, integer* order) noexcept nogil:
    """List the children by bound, each as its bound's bits with its number in the last few.

    Bounds are not negative, so their bits order as they do. Counting gives each its rank.
    """
    cdef ivec[VECTORS] keys
    cdef ivec[VECTORS] ranks
    cdef ivec key
    cdef mask later
    cdef int part, child
    for part in range(VECTORS):
        keys[part] = (as_integers(bounds[part]) & -FANOUT) | (lane_numbers() + part * LANES)
        ranks[part] = splat_integer(0)
    for child in range(count):
        key = splat_integer((<integer*>keys)[child])
        for part in range(VECTORS):
            later = less_integers(key, keys[part])
            ranks[part] = choose_integers(later, ranks[part] + 1, ranks[part])
    for child in range(count):
        order[(<integer*>ranks)[child]] = (<integer*>keys)[child]


cdef inline real bound_of(integer listed) noexcept nogil:
    """The bound in an entry of `sort_children`'s list, rounded down."""
    listed &= -FANOUT
    return (<real*>&listed)[0]


cdef inline unsigned children_within(const vec* bounds, real limit) noexcept nogil:
    cdef unsigned within = 0
    cdef int part
    for part in range(VECTORS):
        within |= bits(at_most(bounds[part], splat(limit))) << part * LANES
    return within


cdef inline int nearest_child(const vec* bounds, Py_ssize_t count) noexcept nogil:
    """The last if none is least, as when another thread writes NaN to the input."""
    cdef vec least = splat(INFINITY)
    cdef int part
    for part in range(VECTORS):
        least = minimum(least, choose(first_lanes(count - part * LANES), bounds[part], least))
    return lowest_bit(children_within(bounds, least_lane(least)) | 1u << (count - 1))


cdef inline void visit_child(Walk* walk, const Child* child) noexcept nogil:
    if child.count:
        visit_leaf(walk, child)
    else:
        visit(walk, child.place)


cdef inline void visit(Walk* walk, Py_ssize_t node) noexcept nogil:
    """Visit the nearest child, which mostly rules out the others, and then those left, in order."""
    cdef vec[VECTORS] bounds
    cdef integer[FANOUT] order
    cdef Py_ssize_t count = walk.tree.sizes[node]
    cdef const Child* children = walk.tree.children + node * FANOUT
    cdef int index
    bound_children(walk, node, bounds)
    cdef int first = nearest_child(bounds, count)
    if (<real*>bounds)[first] > walk.best.bound:
        return
    cdef unsigned others = ((1u << count) - 1) ^ (1u << first)
    visit_child(walk, children + first)
    if not others & children_within(bounds, walk.best.bound):
        return
    sort_children(bounds, count, order)
    for index in range(count):
        if bound_of(order[index]) > walk.best.bound:
            return
        if (order[index] & FANOUT - 1) != first:
            visit_child(walk, children + (order[index] & FANOUT - 1))
