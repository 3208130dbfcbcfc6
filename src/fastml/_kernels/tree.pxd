"""Search of a kd-tree whose nodes have up to FANOUT children, each with its bounding box.

The point of a box that is nearest to the query goes through the same tile as any row. Rounding is
monotonic, so its sum is a true lower bound on the sums of the rows inside, to the last bit.
"""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport Collector, Origin, first_limit, offer
from fastml._kernels.panels cimport PANEL
from fastml._kernels.scan cimport Space, tile_keys
from fastml._kernels.simd cimport (
    COLS, EPSILON, LANES, at_most, bits, choose, divide_up, first_lanes, least_lane, lowest_bit,
    maximum, minimum, one_lane, real, splat, vec,
)

cdef enum:
    DEPTH = 4  # cuts from a node to a child
    FANOUT = 1 << DEPTH
    VECTORS = FANOUT // LANES  # that hold one value for each child
    PIECE = 256  # rows of a leaf taken at a time
    PIECE_VECTORS = PIECE // LANES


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


cdef inline void group_keys(Walk* walk, const vec* groups, Py_ssize_t count, vec* out) noexcept nogil:
    cdef Py_ssize_t width = walk.space.metric.width
    walk.work += count
    while count > 0:
        tile_keys(walk.space, walk.query, 1, groups, min(count, <Py_ssize_t>COLS), out)
        groups += COLS * width
        out += COLS
        count -= COLS


cdef inline void visit_leaf(Walk* walk, const Child* leaf) noexcept nogil:
    cdef vec[PIECE_VECTORS] keys
    cdef const vec* groups = walk.tree.groups + leaf.place * walk.space.metric.width
    cdef Origin rows = Origin(0, walk.tree.order + leaf.first, 0, walk.space.allowed)
    cdef Py_ssize_t left = leaf.count
    cdef Py_ssize_t size, panel
    cdef real limit
    cdef bint wanted
    while left:
        size = min(left, <Py_ssize_t>(PANEL if leaf.uniform else PIECE))
        group_keys(walk, groups, divide_up(size, LANES), keys)
        limit = INFINITY if rows.allowed else first_limit(walk.best, keys, size)
        for panel in range(divide_up(size, 64)):
            rows.count = min(64, size - panel * 64)
            rows.least = rows.ids[0] if leaf.uniform else 0
            wanted = offer(
                walk.best, keys + panel * (64 // LANES), divide_up(rows.count, LANES), rows, limit
            )
            if leaf.uniform and not wanted:
                return
            rows.ids += rows.count
        groups += size // LANES * walk.space.metric.width
        left -= size


cdef inline void bound_children(Walk* walk, Py_ssize_t node, vec* bounds) noexcept nogil:
    cdef Py_ssize_t width = walk.space.metric.width
    cdef const vec* box = walk.tree.boxes + node * width * 2 * VECTORS
    cdef const real* query = walk.query
    cdef vec* corners = walk.corners
    cdef Py_ssize_t feature
    cdef int part
    for feature in range(width):
        for part in range(VECTORS):
            corners[part * width + feature] = minimum(
                maximum(splat(query[feature]), box[part]), box[VECTORS + part]
            )
        box += 2 * VECTORS
    group_keys(walk, corners, VECTORS, bounds)
    if walk.space.careful:  # powers and rescaled sums are accurate, but not quite monotonic
        for part in range(VECTORS):
            bounds[part] *= splat(1 - 1024 * EPSILON)


cdef inline unsigned children_within(const vec* bounds, real limit) noexcept nogil:
    cdef unsigned within = 0
    cdef int part
    for part in range(VECTORS):
        within |= bits(at_most(bounds[part], splat(limit))) << part * LANES
    return within


cdef inline int take_nearest(vec* bounds, unsigned waiting) noexcept nogil:
    """The waiting child with the least bound, which becomes infinite."""
    cdef vec least = bounds[0]
    cdef int part, child
    for part in range(1, VECTORS):
        least = minimum(least, bounds[part])
    child = lowest_bit(waiting & children_within(bounds, least_lane(least)))
    for part in range(VECTORS):
        bounds[part] = choose(one_lane(child - part * LANES), splat(INFINITY), bounds[part])
    return child


cdef inline void visit(Walk* walk, Py_ssize_t node) noexcept nogil:
    cdef vec[VECTORS] bounds
    cdef Py_ssize_t count = walk.tree.sizes[node]
    cdef const Child* child
    cdef unsigned waiting = (1u << count) - 1
    cdef int index
    bound_children(walk, node, bounds)
    for index in range(VECTORS):
        bounds[index] = choose(first_lanes(count - index * LANES), bounds[index], splat(INFINITY))
    while True:
        waiting &= children_within(bounds, walk.best.bound)
        if not waiting:
            return
        index = take_nearest(bounds, waiting)
        waiting ^= 1u << index
        child = walk.tree.children + node * FANOUT + index
        if child.count:
            visit_leaf(walk, child)
        else:
            visit(walk, child.place)
