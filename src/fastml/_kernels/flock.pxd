"""A walk of the tree for LANES close queries at once, one to a lane.

Where queries are dense and rows short, a lone walk spends most of its time on branches that nobody
can predict. A flock shares them. It knows only Euclidean sums, and gives up if its queries are too
spread out.
"""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport Collector
from fastml._kernels.entries cimport select
from fastml._kernels.ladder cimport (
    PIECE, Ladder, bounds_of, climb, hand_over, match_ids, note, start_ladder,
)
from fastml._kernels.metric cimport Two, fold
from fastml._kernels.simd cimport (
    LANES, at_most, bits, divide_up, greatest_lane, integer, least_lane, maximum, minimum, prefetch,
    real, splat, vec,
)
from fastml._kernels.tree cimport FANOUT, VECTORS, Child, Tree, bound_of, sort_children

cdef enum:
    WIDEST = 4  # features
    RUN = 256  # queries that are sorted into flocks together
    MOST_ROWS = 400 * LANES  # beyond these, lone walks are quicker


cdef struct Flock:
    const Tree* tree
    Ladder* ladder
    Py_ssize_t width
    Py_ssize_t rows  # measured so far
    real reach  # the largest k-th key
    real[WIDEST] low  # the box around the queries
    real[WIDEST] high
    vec[WIDEST] queries


cdef inline void sort_into_flocks(
    const real* queries, Py_ssize_t width, integer* members, Py_ssize_t count
) noexcept nogil:
    """Order at most RUN queries so that each LANES are close, by halving the widest span."""
    cdef real[RUN] values
    cdef Py_ssize_t step = count // 16 + 1
    cdef Py_ssize_t widest = 0
    cdef Py_ssize_t feature, index, half
    cdef real span = 0
    cdef real low, high
    if count <= LANES:
        return
    for feature in range(width):
        low = high = queries[members[0] * width + feature]
        for index in range(1, count // step):
            low = min(low, queries[members[index * step] * width + feature])
            high = max(high, queries[members[index * step] * width + feature])
        widest = feature if high - low > span else widest
        span = max(span, high - low)
    for index in range(count):
        values[index] = queries[members[index] * width + widest]
    half = divide_up(count, LANES) // 2 * LANES
    select(values, members, count, half)
    sort_into_flocks(queries, width, members, half)
    sort_into_flocks(queries, width, members + half, count - half)


cdef inline Py_ssize_t rows_to_read(const Flock* flock, const Child* child) noexcept nogil:
    """Of equal rows, the first k win all ties."""
    return min(child.count, flock.ladder.k) if child.uniform else child.count


cdef inline void fly_over_leaf(Flock* flock, const Child* leaf) noexcept nogil:
    cdef vec[LANES] sums
    cdef Ladder* ladder = flock.ladder
    cdef Py_ssize_t width = flock.width
    cdef const real* values = <const real*>(flock.tree.groups + leaf.place * width)
    cdef Py_ssize_t place = leaf.first
    cdef Py_ssize_t stop = place + rows_to_read(flock, leaf)
    cdef Py_ssize_t count = ladder.count
    cdef Py_ssize_t feature
    cdef vec bounds = bounds_of(ladder)
    cdef vec gap
    cdef int lane
    while place < stop:
        prefetch(flock.tree.order + place)
        for lane in range(LANES):
            sums[lane] = splat(0)
        for feature in range(width):
            for lane in range(LANES):
                gap = splat(values[lane]) - flock.queries[feature]
                sums[lane] = fold(<Two*>NULL, NULL, sums[lane], gap)
            values += LANES
        for lane in range(LANES):
            count = note(ladder, count, sums[lane], place + lane, at_most(sums[lane], bounds))
        place += LANES
        if place >= stop:
            while count > ladder.count and ladder.places[count - 1] >= stop:  # spare lanes
                count -= 1
        elif count - ladder.count <= PIECE // 2:
            continue
        climb(ladder, count)
        bounds = bounds_of(ladder)
        count = ladder.count
    flock.reach = greatest_lane(bounds)


cdef inline bint any_may_enter(const Flock* flock, const real* box) noexcept nogil:
    """Whether some query is within its own bound of one child's box."""
    cdef vec sums = splat(0)
    cdef vec query, corner
    cdef Py_ssize_t feature
    for feature in range(flock.width):
        query = flock.queries[feature]
        corner = minimum(maximum(query, splat(box[0])), splat(box[FANOUT]))
        sums = fold(<Two*>NULL, NULL, sums, corner - query)
        box += 2 * FANOUT
    return bits(at_most(sums, bounds_of(flock.ladder))) != 0


cdef inline void fly(Flock* flock, Py_ssize_t node) noexcept nogil:
    cdef const vec* boxes = flock.tree.boxes + node * flock.width * 2 * VECTORS
    cdef Py_ssize_t count = flock.tree.sizes[node]
    cdef vec[VECTORS] bounds
    cdef integer[FANOUT] order
    cdef const Child* child
    cdef Py_ssize_t feature, index
    cdef vec above, below, gaps
    cdef int part
    for part in range(VECTORS):
        bounds[part] = splat(0)
        for feature in range(flock.width):
            above = boxes[feature * 2 * VECTORS + part] - splat(flock.high[feature])
            below = splat(flock.low[feature]) - boxes[feature * 2 * VECTORS + VECTORS + part]
            gaps = maximum(maximum(above, below), splat(0))
            bounds[part] = fold(<Two*>NULL, NULL, bounds[part], gaps)
    sort_children(bounds, count, order)
    for index in range(count):
        if bound_of(order[index]) > flock.reach or flock.rows > MOST_ROWS:
            return
        if not any_may_enter(flock, <const real*>boxes + order[index] % FANOUT):
            continue
        child = flock.tree.children + node * FANOUT + order[index] % FANOUT
        flock.rows += rows_to_read(flock, child)
        if not child.count:
            fly(flock, child.place)
        elif flock.rows <= MOST_ROWS:
            fly_over_leaf(flock, child)


cdef inline bint search_as_flock(
    const Tree* tree,
    const real* queries,
    Py_ssize_t width,
    Collector* results,
    const integer* members,
    Ladder* ladder,
) noexcept nogil:
    """Fill the empty collectors of LANES queries, unless they must walk alone after all."""
    cdef Flock flock
    cdef Py_ssize_t feature
    cdef int lane
    flock.tree = tree
    flock.ladder = ladder
    flock.width = width
    flock.rows = 0
    flock.reach = INFINITY
    for feature in range(width):
        for lane in range(LANES):
            (<real*>&flock.queries[feature])[lane] = queries[members[lane] * width + feature]
        flock.low[feature] = least_lane(flock.queries[feature])
        flock.high[feature] = greatest_lane(flock.queries[feature])
    start_ladder(ladder, results[0].k)
    fly(&flock, 0)
    if flock.rows > MOST_ROWS or not match_ids(ladder, tree.order):
        return False
    for lane in range(LANES):
        hand_over(ladder, lane, results + members[lane])
    return True
