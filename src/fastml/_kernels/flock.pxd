"""A walk of the tree for LANES close queries at once, one to a lane.

Where queries are dense and rows short, a lone walk spends most of its time on branches that nobody
can predict. A flock shares them. It knows only Euclidean sums and ignores ids, so it leaves a query
that meets a tie, and any flock that is too spread out, to walk alone.
"""

from libc.math cimport INFINITY

from fastml._kernels.collector cimport Collector
from fastml._kernels.entries cimport select
from fastml._kernels.metric cimport Two, fold
from fastml._kernels.simd cimport (
    LANES, as_reals, at_most, bits, choose, divide_up, greatest_lane, integer, least_lane, less,
    maximum, minimum, real, splat, splat_integer, vec,
)
from fastml._kernels.tree cimport FANOUT, VECTORS, Child, Tree, bound_of, sort_children

cdef enum:
    WIDEST = 4  # features
    MOST_NEIGHBOURS = 32
    RUN = 256  # queries that are sorted into flocks together
    PIECE = 64  # rows that are filtered before any is inserted
    MOST_ROWS = 400 * LANES  # beyond these, lone walks are quicker


cdef struct Flock:
    const Tree* tree
    Py_ssize_t width
    Py_ssize_t k
    Py_ssize_t rows  # measured so far
    real reach  # the largest k-th key
    real[WIDEST] low  # the box around the queries
    real[WIDEST] high
    vec[WIDEST] queries
    vec[MOST_NEIGHBOURS + 1] keys  # in order, with one more than k to show a tie with the last
    vec[MOST_NEIGHBOURS + 1] places  # integers, in `Tree.order`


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


cdef inline void exchange(vec* key, vec* place, vec* new_key, vec* new_place) noexcept nogil:
    """In each lane, keep the lesser entry and pass the other on."""
    cdef vec kept_key = minimum(key[0], new_key[0])
    cdef vec kept_place = choose(less(new_key[0], key[0]), new_place[0], place[0])
    new_place[0] = choose(less(new_key[0], key[0]), place[0], new_place[0])
    new_key[0] = maximum(key[0], new_key[0])
    key[0] = kept_key
    place[0] = kept_place


cdef inline void insert_rows(
    Flock* flock, vec* keys, const integer* places, Py_ssize_t count
) noexcept nogil:
    """Pass the rows down the lists, four at a time. `keys` has room for three more."""
    cdef vec[4] new_keys
    cdef vec[4] new_places
    cdef Py_ssize_t slots = flock.k + 1
    cdef Py_ssize_t first, slot
    cdef vec key, place
    cdef int row
    for row in range(3):
        keys[count + row] = splat(INFINITY)
    for first in range(divide_up(count, 4)):
        for row in range(4):
            new_keys[row] = keys[4 * first + row]
            new_places[row] = as_reals(splat_integer(places[4 * first + row]))
        for slot in range(slots):
            key = flock.keys[slot]
            place = flock.places[slot]
            for row in range(4):
                exchange(&key, &place, &new_keys[row], &new_places[row])
            flock.keys[slot] = key
            flock.places[slot] = place


cdef inline void fly_over_leaf(Flock* flock, const Child* leaf) noexcept nogil:
    cdef vec[PIECE + 3] keys
    cdef integer[PIECE + 3] places
    cdef vec[LANES] sums
    cdef Py_ssize_t width = flock.width
    cdef const real* values = <const real*>(flock.tree.groups + leaf.place * width)
    cdef Py_ssize_t place = leaf.first
    cdef Py_ssize_t stop = place + leaf.count
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t feature
    cdef vec bound = flock.keys[flock.k - 1]
    cdef vec gap
    cdef int lane
    while place < stop:
        for lane in range(LANES):
            sums[lane] = splat(0)
        for feature in range(width):
            for lane in range(LANES):
                gap = splat(values[lane]) - flock.queries[feature]
                sums[lane] = fold(<Two*>NULL, NULL, sums[lane], gap)
            values += LANES
        for lane in range(LANES):
            keys[count] = sums[lane]
            places[count] = place
            count += (bits(at_most(sums[lane], bound)) != 0) & (place < stop)
            place += 1
        if count > PIECE // 2 or place >= stop:
            insert_rows(flock, keys, places, count)
            bound = flock.keys[flock.k - 1]
            count = 0
    flock.reach = greatest_lane(bound)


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
    return bits(at_most(sums, flock.keys[flock.k - 1])) != 0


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
        flock.rows += child.count
        if not child.count:
            fly(flock, child.place)
        elif flock.rows <= MOST_ROWS:
            fly_over_leaf(flock, child)


cdef inline unsigned search_as_flock(
    const Tree* tree,
    const real* queries,
    Py_ssize_t width,
    Collector* results,
    const integer* members,
) noexcept nogil:
    """Fill the empty collectors of LANES queries. Returns a bit for each that is left to do."""
    cdef Flock flock
    cdef Collector* best
    cdef Py_ssize_t k = results[0].k
    cdef Py_ssize_t feature, slot
    cdef unsigned tied = 0
    cdef int lane
    flock.tree = tree
    flock.width = width
    flock.k = k
    flock.rows = 0
    flock.reach = INFINITY
    for feature in range(width):
        for lane in range(LANES):
            (<real*>&flock.queries[feature])[lane] = queries[members[lane] * width + feature]
        flock.low[feature] = least_lane(flock.queries[feature])
        flock.high[feature] = greatest_lane(flock.queries[feature])
    for slot in range(k + 1):
        flock.keys[slot] = splat(INFINITY)
        flock.places[slot] = splat(0)
    fly(&flock, 0)
    if flock.rows > MOST_ROWS:
        return (1u << LANES) - 1

    for slot in range(k):
        tied |= bits(at_most(flock.keys[slot + 1], flock.keys[slot]))
    for lane in range(LANES):
        best = results + members[lane]
        if not tied >> lane & 1:
            for slot in range(k):
                best.keys[slot] = (<real*>&flock.keys[slot])[lane]
                best.ids[slot] = tree.order[(<integer*>&flock.places[slot])[lane]]
            best.count = k
    return tied
