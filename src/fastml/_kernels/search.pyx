"""Neighbour search: sets up the collectors for some queries, runs a method, reports the results."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, isnan, sin, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, indices, new_array, new_matrix, real_type, reals, scratch
from fastml._kernels.codes cimport CODE_PANEL, Frame, encode_query, rounding_bytes, word_count
from fastml._kernels.collector cimport (
    EXHAUSTED, SORTED, Collector, Origin, settle, start_nearest, start_within, storage_bytes, take,
)
from fastml._kernels.entries cimport sorting_bytes
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.flock cimport RUN, WIDEST, search_as_flock, sort_into_flocks
from fastml._kernels.ladder cimport RUNGS, Ladder
from fastml._kernels.metric cimport ARC, HALF, TWO, make_metric
from fastml._kernels.panels cimport PANEL, panel_bytes, panels_at_once
from fastml._kernels.scan cimport Space, conclude, golden_stride, offer_panel, scan, scan_by_ladders
from fastml._kernels.screen cimport Screen, Shortlist, decide, screen_rows, tighten
from fastml._kernels.simd cimport COLS, LANES, divide_up, integer, prefetch, real, splat, vec
from fastml._kernels.team cimport LARGEST_TEAM, Level, Team, search_as_team
from fastml._kernels.tile cimport BATCH
from fastml._kernels.tree cimport VECTORS, Child, Tree, Walk, visit

cnp.import_array()

cdef enum Method:  # the same numbers as `Method` in _core/trials.py
    SCAN
    TREE
    SCREEN
    LADDERS  # a scan with the queries in the lanes
    GIVEN  # a query is its distances to the rows

cdef enum:
    SEGMENT_BYTES = 1 << 19  # of rows that are read in order
    # Screening stops once a shortlist's overflow is more than one row in this many.
    WORST_YIELD = 32
    STRETCH = 1 << 21  # vectors that a walk reads between pauses: a few milliseconds' worth


@cython.final
cdef class Rows:
    """The rows to search, with their tree and their codes if they have them."""

    cdef Space space
    cdef Py_ssize_t count
    cdef Tree tree
    cdef Py_ssize_t depth  # the tree's levels of nodes
    cdef Frame frame
    cdef const char* code_panels
    cdef const Py_ssize_t* names  # the number to report for each row; NULL for its own
    cdef tuple owned

    def __init__(self, ndarray X not None, double p, int final, ndarray names):
        self.owned = X, names
        self.names = indices(names)
        self.space.metric = make_metric(p, final, X.shape[1])
        self.space.rows = reals(X)
        self.count = X.shape[0]

    def take_tree(self, tree not None):
        self.owned += (tree,)
        self.tree = Tree(
            <Child*>indices(tree.children), indices(tree.sizes), <vec*>reals(tree.boxes),
            indices(tree.order), <vec*>reals(tree.groups),
        )
        self.depth = tree.depth

    def take_codes(self, codes not None):
        self.owned += (codes,)
        self.frame = Frame(self.space.metric.width, reals(codes.centre), codes.unit)
        self.code_panels = <char*>data(codes.panels, cnp.NPY_UINT8)

    def nearest(self, ndarray queries not None, Py_ssize_t k, int method, bint careful):
        cdef Py_ssize_t count = queries.shape[0]
        if not cnp.PyArray_ISCARRAY_RO(queries) or cnp.PyArray_TYPE(queries) != real_type():
            return None
        if isnan(largest_magnitude(reals(queries), count * queries.shape[1])):
            return None
        cdef Search search = Search.__new__(Search)
        cdef ndarray distances = new_matrix(count, k, real_type())
        cdef ndarray neighbours = new_matrix(count, k, cnp.NPY_INTP)
        search.prepare(queries, self, None, k, None, careful, None, False)
        search.run(method, 0, self.count)
        return None if search.report(distances, neighbours) else (distances, neighbours)


@cython.final
@cython.no_gc
cdef class Search:
    """Some queries, and the rows that they have collected so far."""

    cdef Rows rows
    cdef Space space
    cdef const real* queries
    cdef Py_ssize_t length  # of a query
    cdef Py_ssize_t count
    cdef const Py_ssize_t* numbers  # of the queries, or NULL if they count up from 0
    cdef Py_ssize_t k  # 0 for a search within radii
    cdef const real* radii  # by number
    cdef bint leave_out  # whether a query's number is a row that it must not report
    cdef Collector* results
    cdef Ladder* flock_ladder  # NULL unless the queries flock
    cdef Py_ssize_t team_size
    cdef Team team
    cdef Level* levels
    cdef Py_ssize_t walked  # queries that are through the tree
    cdef list owner
    cdef readonly Py_ssize_t work
    cdef readonly bint screen_failed

    def __init__(self, queries, rows, numbers, k, radii, careful, allowed, leave_out):
        self.prepare(queries, rows, numbers, k, radii, careful, allowed, leave_out)

    def __dealloc__(self):
        # `owner` holds the collectors until this returns.
        cdef Py_ssize_t query
        if self.results and not self.k:
            for query in range(self.count):
                free(self.results[query].keys)
                free(self.results[query].ids)

    cdef int prepare(
        self,
        ndarray queries,
        Rows rows,
        ndarray numbers,
        Py_ssize_t k,
        ndarray radii,
        bint careful,
        ndarray allowed,
        bint leave_out,
    ) except -1:
        self.owner = [queries, numbers, radii, allowed]
        self.rows = rows
        self.space = rows.space
        self.space.careful = careful
        self.space.allowed = <unsigned char*>data(allowed, cnp.NPY_BOOL)
        self.length = queries.shape[1]
        self.count = queries.shape[0]
        self.numbers = indices(numbers)
        self.k = k + leave_out if k else 0
        self.radii = reals(radii)
        self.leave_out = leave_out
        self.queries = reals(queries)

        cdef Py_ssize_t each = storage_bytes(self.k)
        cdef char* storage = <char*>scratch(self.owner, self.count * (each + sizeof(Collector)))
        cdef Py_ssize_t query
        self.results = <Collector*>(storage + self.count * each)
        for query in range(self.count):
            if k:
                start_nearest(self.results + query, self.k, storage + query * each)
            else:
                start_within(self.results + query, self.key_bound(self.radii[self.number(query)]))
        return 0

    cdef inline Py_ssize_t number(self, Py_ssize_t query) noexcept nogil:
        return self.numbers[query] if self.numbers else query

    cdef real key_bound(self, double radius) noexcept nogil:
        """A key that no row within the radius exceeds."""
        cdef double margin = 1.00001
        cdef double floor = self.space.metric.floor
        if self.space.careful:
            return radius
        if self.space.metric.final == HALF:
            return max(2 * radius * margin, floor) if radius < 1 else INFINITY
        if self.space.metric.final == ARC:
            return (2 * sin(radius / 2)) ** 2 * margin if radius < 3.14 else INFINITY
        if self.space.metric.rooted:
            return max(radius * radius * margin, floor)
        return radius

    cpdef run(self, int method, Py_ssize_t first, Py_ssize_t stop):
        if method == TREE:
            while not self.walk_tree():
                PyErr_CheckSignals()
        elif method == GIVEN:
            with nogil:
                self.read_given(first, stop)
        elif method == LADDERS and self.suits_ladders() and stop - first == self.rows.count:
            self.scan_few_rows()
        else:
            self.pass_over(method == SCREEN, first, stop)

    cpdef bint walk_tree(self) except -1:
        cdef vec* corners = <vec*>scratch(self.owner, VECTORS * self.length * sizeof(vec))
        cdef Walk walk = Walk(&self.space, &self.rows.tree, NULL, NULL, corners, 0)
        with nogil:
            while self.walked < self.count and walk.work * self.length < STRETCH:
                if self.flock_ladder != NULL and self.count - self.walked >= LANES:
                    self.walk_in_flocks(&walk)
                elif self.team_size:
                    self.walk_in_team(&walk)
                else:
                    self.walk_alone(&walk, self.walked)
                    self.walked += 1
        self.owner.pop()  # the corners
        self.work += walk.work * LANES
        return self.walked == self.count

    cdef inline void walk_alone(self, Walk* walk, Py_ssize_t query) noexcept nogil:
        walk.query = self.queries + query * self.length
        walk.best = self.results + query
        visit(walk, 0)

    cdef void walk_in_flocks(self, Walk* walk) noexcept nogil:
        """Take the next run of queries, and stop flocking if many had to walk alone after all."""
        cdef integer[RUN] members
        cdef Py_ssize_t count = min(<Py_ssize_t>RUN, (self.count - self.walked) // LANES * LANES)
        cdef Py_ssize_t alone = 0
        cdef Py_ssize_t index, lane
        cdef integer* flock
        for index in range(count):
            members[index] = self.walked + index
        sort_into_flocks(self.queries, self.length, members, count)
        for index in range(count // LANES):
            flock = &members[index * LANES]
            if not search_as_flock(
                walk.tree, self.queries, self.length, self.results, flock, self.flock_ladder
            ):
                for lane in range(LANES):
                    self.walk_alone(walk, flock[lane])
                alone += LANES
        self.walked += count
        if 2 * alone >= count:
            self.flock_ladder = NULL

    cdef void walk_in_team(self, Walk* walk) noexcept nogil:
        cdef Py_ssize_t left = self.count - self.walked
        cdef Py_ssize_t count = divide_up(left, divide_up(left, self.team_size))
        self.team.walk = walk
        search_as_team(&self.team, self.levels, self.walked, count)
        self.walked += count

    def allow_teams(self, Py_ssize_t size):
        cdef Py_ssize_t row = self.length * sizeof(real)
        cdef real* padded = <real*>scratch(self.owner, self.count * row + sizeof(vec))
        cdef real* batch = <real*>scratch(self.owner, BATCH * row + sizeof(vec))
        memcpy(padded, self.queries, self.count * row)
        self.levels = <Level*>scratch(self.owner, (self.rows.depth + 1) * sizeof(Level))
        self.team = Team(NULL, padded, self.results, batch)
        self.team_size = min(size, <Py_ssize_t>LARGEST_TEAM)

    def allow_flocks(self):
        cdef bint euclidean = self.space.metric.order == TWO and not self.space.careful
        if self.suits_ladders() and euclidean and self.length <= WIDEST:
            self.flock_ladder = <Ladder*>scratch(self.owner, sizeof(Ladder))
        return self.flock_ladder != NULL

    cdef bint suits_ladders(self) noexcept:
        return 0 < self.k <= RUNGS and not self.space.allowed

    cdef void read_given(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef vec[COLS] keys
        cdef Origin rows = Origin(0, NULL, 0, True, self.space.allowed)
        cdef const real* given
        cdef Py_ssize_t query, panel, group
        for query in range(self.count):
            given = self.queries + query * self.length
            for panel in range(divide_up(stop - first, PANEL)):
                rows.first = first + panel * PANEL
                rows.count = min(<Py_ssize_t>PANEL, stop - rows.first)
                if rows.count < PANEL:  # a stray NaN in a spare lane would hide a row
                    for group in range(COLS):
                        keys[group] = splat(INFINITY)
                memcpy(keys, given + rows.first, rows.count * sizeof(real))
                offer_panel(self.results + query, keys, &rows)

    cdef int scan_few_rows(self) except -1:
        cdef list owner = []
        cdef vec* panel = <vec*>scratch(owner, panel_bytes(self.length))
        cdef Ladder* ladders = <Ladder*>scratch(owner, COLS * sizeof(Ladder))
        cdef Py_ssize_t rows = self.rows.count
        cdef const real* queries
        cdef Collector* results
        cdef Py_ssize_t index, count, first
        with nogil:
            for index in range(divide_up(self.count, PANEL)):
                queries = self.queries + index * PANEL * self.length
                results = self.results + index * PANEL
                count = min(<Py_ssize_t>PANEL, self.count - index * PANEL)
                if scan_by_ladders(&self.space, queries, results, count, rows, panel, ladders):
                    continue
                for first in range(divide_up(rows, PANEL)):  # sums or ties have overflowed
                    scan(
                        &self.space, queries, results, count, first * PANEL,
                        min((first + 1) * PANEL, rows), panel,
                    )
        return 0

    cdef Screen start_screen(self, list owner, vec* panel) except *:
        cdef Py_ssize_t length = word_count(self.length)
        cdef Py_ssize_t capacity = 4 * self.k + 3 * CODE_PANEL
        cdef Py_ssize_t vectors = divide_up(self.k, LANES)
        cdef int32_t* codes = <int32_t*>scratch(owner, self.count * length * sizeof(int32_t))
        cdef Shortlist* shortlists = <Shortlist*>scratch(owner, self.count * sizeof(Shortlist))
        cdef Py_ssize_t places = self.count * capacity
        cdef Py_ssize_t* nominees = <Py_ssize_t*>scratch(owner, places * sizeof(Py_ssize_t))
        cdef float* lower_bounds = <float*>scratch(owner, places * sizeof(float))
        cdef vec* upper_bounds = <vec*>scratch(owner, self.count * vectors * sizeof(vec))
        cdef void* spare = scratch(owner, rounding_bytes(self.length))
        cdef Screen screen = Screen(
            &self.space, &self.rows.frame, self.rows.code_panels, self.queries, codes, shortlists,
            self.results, self.k, capacity, panel, 0,
        )
        # Squares underflow within this distance, so there the tile need not rank by distance.
        cdef float blur = sqrt(self.space.metric.floor) * screen.frame.unit
        cdef Py_ssize_t query
        with nogil:
            for query in range(self.count):
                encode_query(
                    screen.frame, self.queries + query * self.length, spare, codes + query * length,
                    &shortlists[query].rounding,
                )
                shortlists[query].rounding.slack += blur
                shortlists[query].cut = INFINITY
                shortlists[query].count = 0
                shortlists[query].nominees = nominees + query * capacity
                shortlists[query].lower_bounds = lower_bounds + query * capacity
                shortlists[query].upper_bounds = upper_bounds + query * vectors
                tighten(&screen, query)
            for query in range(self.count * vectors):
                upper_bounds[query] = splat(INFINITY)
        return screen

    cdef int pass_over(self, bint screening, Py_ssize_t first, Py_ssize_t stop) except -1:
        """Offer every row in the range, through the screen for as long as that pays."""
        cdef list owner = []
        cdef Py_ssize_t packed = panels_at_once(stop - first, self.length, self.count)
        cdef vec* panels = <vec*>scratch(owner, packed * panel_bytes(self.length))
        cdef Screen screen
        if screening:
            screen = self.start_screen(owner, panels)
        # Segments come in a scattered order, or sorted rows would each improve on the last.
        cdef Py_ssize_t size = divide_up(SEGMENT_BYTES, 64 * self.length * sizeof(real)) * 64
        cdef Py_ssize_t segments = divide_up(stop - first, size)
        cdef Py_ssize_t stride = golden_stride(segments)
        # The first rows meet loose bounds, and a short search has little to gain from patience.
        cdef Py_ssize_t grace = min(self.rows.count // 4, WORST_YIELD * (100 + 8 * self.k))
        cdef Py_ssize_t seen = 0
        cdef Py_ssize_t segment, row, end, step, query
        with nogil:
            for segment in range(segments):
                row = first + segment * stride % segments * size
                end = min(row + size, stop)
                while row < end:
                    if screening:
                        step = min(max(seen, 128), end - row)  # short at first, to give up early
                        screen_rows(&screen, self.count, row, row + step)
                        seen += step
                        self.screen_failed = (
                            screen.overflow * WORST_YIELD > (seen + grace) * self.count
                        )
                        if self.screen_failed or seen == stop - first:
                            screening = False
                            for query in range(self.count):
                                decide(&screen, query)
                    else:
                        step = min(packed * PANEL, end - row)
                        scan(
                            &self.space, self.queries, self.results, self.count, row, row + step,
                            panels,
                        )
                    row += step
        return 0

    def absorb(self, Search other not None):
        cdef Collector* theirs
        cdef Py_ssize_t query, entry
        with nogil:
            for query in range(self.count):
                theirs = other.results + query
                settle(theirs)
                for entry in range(theirs.count):
                    take(self.results + query, theirs.keys[entry], theirs.ids[entry])
                if theirs.mode == EXHAUSTED:
                    self.results[query].mode = EXHAUSTED

    cdef inline bint concludes(self, Py_ssize_t query, void* spare) noexcept nogil:
        cdef const real* own = self.queries + query * self.length
        return conclude(&self.space, own, self.results + query, spare)

    cdef Py_ssize_t copy_out(
        self, Py_ssize_t query, Py_ssize_t most, real* distances, Py_ssize_t* neighbours
    ) noexcept nogil:
        cdef const Collector* best = self.results + query
        cdef const Py_ssize_t* names = self.rows.names
        cdef Py_ssize_t own = self.number(query) if self.leave_out else -1
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t entry
        for entry in range(best.count):
            if count == most:
                break
            distances[count] = best.keys[entry]
            neighbours[count] = names[best.ids[entry]] if names else best.ids[entry]
            count += neighbours[count] != own
        return count

    cpdef list report(self, ndarray distances, ndarray neighbours):
        cdef real* distance = reals(distances)
        cdef Py_ssize_t* neighbour = indices(neighbours)
        cdef Py_ssize_t k = distances.shape[1]
        cdef list doubtful = []
        cdef void* spare = scratch(self.owner, sorting_bytes(self.k)) if self.k > SORTED else NULL
        cdef Py_ssize_t missing = 0
        cdef Py_ssize_t query, place
        with nogil:
            for query in range(self.count):
                place = self.number(min(query + 8, self.count - 1)) * k
                prefetch(distance + place)
                prefetch(neighbour + place)
                prefetch(distance + place + k - 1)
                prefetch(neighbour + place + k - 1)
                place = self.number(query) * k
                if self.concludes(query, spare):
                    missing += k - self.copy_out(query, k, distance + place, neighbour + place)
                else:
                    self.results[query].count = -1
        if missing:  # a caller would use unwritten numbers as indices
            raise ValueError("The input changed during the call. Let no other thread write to it.")
        for query in range(self.count):
            if self.results[query].count < 0:
                doubtful.append(self.number(query))
        return doubtful

    def neighbourhoods(self):
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t most = 0
        cdef Py_ssize_t query
        for query in range(self.count):
            if self.results[query].mode == EXHAUSTED:
                raise MemoryError("The rows within this radius do not fit in memory.")
            total += self.results[query].count
            most = max(most, self.results[query].count)
        cdef void* spare = scratch(self.owner, sorting_bytes(most))
        cdef ndarray counts = new_array(self.count, cnp.NPY_INTP)
        cdef ndarray distances = new_array(total, real_type())
        cdef ndarray neighbours = new_array(total, cnp.NPY_INTP)
        cdef Py_ssize_t* count = indices(counts)
        cdef real* distance = reals(distances)
        cdef Py_ssize_t* neighbour = indices(neighbours)
        cdef Collector* best
        total = 0
        with nogil:
            for query in range(self.count):
                count[query] = -1
                if not self.concludes(query, spare):
                    continue
                best = self.results + query
                while best.count and best.keys[best.count - 1] > self.radii[self.number(query)]:
                    best.count -= 1
                count[query] = self.copy_out(query, best.count, distance + total, neighbour + total)
                total += count[query]
        return counts, distances[:total], neighbours[:total]
