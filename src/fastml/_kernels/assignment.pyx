"""The assignment step of k-means: every row's nearest centre, with most of the work skipped.

Three stages each pass on only the rows that they cannot settle:

1. A row keeps its label until the centres have used up its margin: see margins.pxd.
2. Long rows are screened in bytes (see brackets.pxd), and their few candidates measured directly.
   Short ones try the centres near their own (see districts.pxd).
3. The float tile decides the rest. So labels are always those that it alone would give.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, doubles, huge_scratch, indices, reals, scratch
from fastml._kernels.brackets cimport HEAD, ZONES, Bracket, Screen, Shortlist, measure, shortlist
from fastml._kernels.codes cimport CODE_PANEL, Rounding, word_count
from fastml._kernels.districts cimport (
    DISTRICT, DISTRICT_GROUPS, District, Ranking, draw_district, rank_districts,
)
from fastml._kernels.margins cimport (
    TIERS, Margins, Renewal, charge_moves, is_due, renewal, settle, settle_one, tolerance,
)
from fastml._kernels.metric cimport ROOT, Metric, make_metric
from fastml._kernels.nearest cimport Nearest, label_rows, nearest_centres
from fastml._kernels.pair cimport pair_sum
from fastml._kernels.panels cimport PANEL, pack, panel_bytes
from fastml._kernels.scan cimport Space
from fastml._kernels.simd cimport (
    BYTE_ROWS, COLS, LANES, LARGEST, WORDS, as_integers, at_most, bits, divide_up, floats, less,
    minimum, prefetch, prefetch_all, real, splat, square_root, vec,
)

cnp.import_array()

cdef enum:
    BLOCK = 2048  # rows whose margins are looked at together


def nearest(
    ndarray X not None,
    ndarray centres not None,
    double p,
    int final,
    bint careful,
    ndarray distances not None,
    ndarray labels not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t width = X.shape[1]
    cdef Py_ssize_t k = centres.shape[0]
    cdef const real* rows = reals(X)
    cdef real* distance = reals(distances)
    cdef Py_ssize_t* label = indices(labels)
    cdef list owner = []
    cdef vec* panel = <vec*>scratch(owner, panel_bytes(width))
    cdef Space space
    space.metric = make_metric(p, final, width)
    space.careful = careful
    space.rows = reals(centres)
    with nogil:
        label_rows(&space, k, rows, start, stop, panel, distance, label)


cdef struct Contest:  # a row that the screen left with a few centres
    Py_ssize_t row
    Shortlist listed


cdef struct Work:  # of one call, on one thread
    Py_ssize_t changed
    Py_ssize_t examined
    Py_ssize_t tiled
    Py_ssize_t waiting
    Py_ssize_t[BLOCK + PANEL + BYTE_ROWS] undecided  # rows that wait for the float tile
    Py_ssize_t pending
    Contest[BYTE_ROWS] contests  # they wait while their rows arrive in the cache
    vec* panel
    floats* lower_bounds  # from BYTE_ROWS rows to each centre, before the row's own slack


@cython.final
cdef class Assignment:
    cdef const real* rows
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Space centres
    cdef Py_ssize_t k
    cdef int32_t* labels
    cdef Margins margins
    cdef const int32_t* row_codes  # NULL if there is no screening
    cdef Screen screen
    cdef double unit  # of the codes' frame
    cdef const Py_ssize_t* order  # the centre at each place
    cdef unsigned char* zones  # by centre
    cdef ndarray centre_codes
    cdef District* districts  # by centre; NULL if they are not used
    cdef list owner

    def __init__(
        self, ndarray X not None, ndarray centres not None, ndarray labels not None, double spacing
    ):
        self.owner = [X, centres, labels]
        self.rows = reals(X)
        self.count = X.shape[0]
        self.width = X.shape[1]
        self.centres.metric = make_metric(2, ROOT, self.width)
        self.centres.rows = reals(centres)
        self.k = centres.shape[0]
        self.labels = <int32_t*>data(labels, cnp.NPY_INT32)
        self.margins.k = self.k
        self.margins.tiers = TIERS if spacing else 1
        self.margins.unit = 64 / spacing if spacing else 1
        self.margins.top = (1 << TIERS // 4) - 1 if spacing else 1
        self.margins.drifts = <double*>scratch(self.owner, self.drift_bytes())
        self.margins.deadlines = <double*>huge_scratch(self.owner, self.margin_bytes())
        self.margins.accounts = <int32_t*>(self.margins.deadlines + self.count)
        self.forget()

    cpdef forget(self):
        memset(self.margins.drifts, 0, self.drift_bytes())
        memset(self.margins.deadlines, 0, self.margin_bytes())
        if self.row_codes:
            memset(self.screen.zone_bounds, 0, self.zone_bytes())

    def drift(self, ndarray moves not None):
        cdef const double* move = doubles(moves)
        cdef float* drifts = self.screen.drifts
        cdef double[ZONES] largest
        cdef Py_ssize_t index
        cdef list owner = []
        cdef Py_ssize_t packed = divide_up(self.k, PANEL) if self.margins.tiers > 1 else 0
        cdef vec* panels = <vec*>scratch(owner, packed * panel_bytes(self.width))
        charge_moves(&self.margins, &self.centres.metric, self.centres.rows, move, panels)
        if not self.row_codes:
            return
        memset(largest, 0, sizeof(largest))
        for index in range(self.k):
            largest[self.zones[index]] = max(largest[self.zones[index]], move[index])
        for index in range(ZONES):
            drifts[index] = (drifts[index] + largest[index] * self.unit) * 1.00001

    def start_screening(self, ndarray row_codes not None, double unit, ndarray order not None):
        cdef Py_ssize_t place
        self.owner += [row_codes, order]
        self.row_codes = <int32_t*>data(row_codes, cnp.NPY_INT32)
        self.unit = unit
        self.order = indices(order)
        self.screen.width = self.width
        self.screen.k = self.k
        self.screen.zone_size = divide_up(self.k, ZONES * CODE_PANEL) * CODE_PANEL
        if self.k <= 128:  # too few for zones to pay
            self.screen.zone_size = 128
        self.screen.zones = divide_up(self.k, self.screen.zone_size)
        self.screen.zone_bounds = <float*>scratch(self.owner, self.zone_bytes())
        self.zones = <unsigned char*>scratch(self.owner, self.k)
        for place in range(self.k):
            self.zones[self.order[place]] = place // self.screen.zone_size
        self.forget()

    def drop_shortcuts(self):
        self.row_codes = NULL
        self.districts = NULL

    def draw_districts(self, ndarray distances not None, ndarray neighbours not None):
        cdef const real* distance = reals(distances)
        cdef const Py_ssize_t* nearest = indices(neighbours)
        cdef Py_ssize_t size = DISTRICT_GROUPS * self.width
        cdef District* district
        cdef Py_ssize_t centre
        cdef vec* groups
        if not self.districts:
            groups = <vec*>scratch(self.owner, self.k * size * sizeof(vec))
            self.districts = <District*>scratch(self.owner, self.k * sizeof(District))
            for centre in range(self.k):
                self.districts[centre].groups = groups + centre * size
        with nogil:
            for centre in range(self.k):
                district = self.districts + centre
                draw_district(centre, nearest, district)
                district.edge = min(distance[DISTRICT], LARGEST) * (1 - 2 * tolerance())
                pack(
                    self.centres.rows, district.members, DISTRICT, self.width, DISTRICT_GROUPS,
                    district.groups,
                )
                nearest += DISTRICT + 1
                distance += DISTRICT + 1

    def take_codes(self, ndarray panels not None):
        self.centre_codes = panels
        self.screen.panels = <char*>data(panels, cnp.NPY_UINT8)

    cdef Py_ssize_t drift_bytes(self) noexcept:
        return self.k * self.margins.tiers * sizeof(double)

    cdef Py_ssize_t margin_bytes(self) noexcept:
        return self.count * (sizeof(double) + sizeof(int32_t))

    cdef Py_ssize_t zone_bytes(self) noexcept:
        return self.count * self.screen.zones * sizeof(float) if self.screen.zones > 1 else 0

    def assign(self, Py_ssize_t start, Py_ssize_t stop):
        cdef list owner = []
        cdef Work work
        work.changed = work.examined = work.tiled = work.waiting = work.pending = 0
        work.panel = <vec*>scratch(owner, panel_bytes(self.width))
        if self.row_codes:
            work.lower_bounds = <floats*>scratch(
                owner, BYTE_ROWS * divide_up(self.k, WORDS) * sizeof(floats)
            )
        with nogil:
            while start < stop:
                self.examine(&work, start, min(start + BLOCK, stop))
                start += BLOCK
                self.tile(&work, start >= stop)
        return work.changed, work.examined, work.tiled

    cdef inline void put_off(self, Work* work, Py_ssize_t row) noexcept nogil:
        work.undecided[work.waiting] = row
        work.waiting += 1

    cdef void examine(self, Work* work, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Screen the rows whose margin is used up, or queue them for the tile."""
        cdef Py_ssize_t[BLOCK] listed
        cdef bint shortcut = self.row_codes != NULL or self.districts != NULL
        cdef Py_ssize_t* due = &listed[0] if shortcut else &work.undecided[work.waiting]
        cdef Margins margins = self.margins
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t row
        for row in range(start, stop):
            due[count] = row
            count += is_due(&margins, row)
        work.examined += count
        if self.row_codes:
            self.screen_all(work, due, count)
        elif self.districts:
            self.try_districts(work, due, count)
        else:
            work.waiting += count

    cdef void try_districts(
        self, Work* work, const Py_ssize_t* rows, Py_ssize_t count
    ) noexcept nogil:
        """Settle the rows whose nearest centre must be in their district."""
        cdef Metric metric = self.centres.metric  # copies, which no store can change
        cdef Margins margins = self.margins
        cdef const real* values = self.rows
        cdef int32_t* labels = self.labels
        cdef double least = 2 * sqrt(metric.floor)
        cdef const real* starts[LANES]
        cdef const District* districts[LANES]
        cdef Py_ssize_t changed = 0
        cdef Py_ssize_t row
        cdef Ranking found
        cdef Renewal renewed
        cdef unsigned sure
        cdef int lane
        while count >= LANES:
            for lane in range(LANES):
                prefetch(values + rows[min(4 * LANES, count - LANES) + lane] * metric.width)
                starts[lane] = values + rows[lane] * metric.width
                districts[lane] = self.districts + labels[rows[lane]]
            rank_districts(&metric, starts, districts, &found)
            sure = bits(at_most(splat(least), found.best) & less(found.best, found.outside))
            found.second = minimum(found.second, found.outside)
            renewed = renewal(&margins, found.labels, found.best, found.second)
            for lane in range(LANES):
                if sure >> lane & 1:
                    changed += settle(&margins, labels, rows[lane], &renewed, lane)
                else:
                    self.put_off(work, rows[lane])
            rows += LANES
            count -= LANES
        for row in range(count):
            self.put_off(work, rows[row])
        work.changed += changed

    cdef void tile(self, Work* work, bint last) noexcept nogil:
        """Decide the waiting rows in whole panels, and if `last`, the remainder too."""
        cdef Py_ssize_t* rows = work.undecided
        cdef Py_ssize_t left = work.waiting
        cdef Margins margins = self.margins  # copies, which no store can change
        cdef int32_t* labels = self.labels
        cdef Py_ssize_t changed = 0
        cdef Py_ssize_t count, lane
        cdef Nearest found
        cdef Renewal renewed
        cdef int group
        while left >= PANEL or last and left:
            count = min(<Py_ssize_t>PANEL, left)
            pack(self.rows, rows, left, self.width, COLS, work.panel)
            nearest_centres(&self.centres, self.k, work.panel, &found)
            for group in range(divide_up(count, LANES)):
                renewed = renewal(
                    &margins, as_integers(found.labels[group]), found.best[group],
                    square_root(found.second[group]),
                )
                for lane in range(min(<Py_ssize_t>LANES, count - group * LANES)):
                    changed += settle(&margins, labels, rows[group * LANES + lane], &renewed, lane)
            work.tiled += count
            rows += count
            left -= count
        for lane in range(left):
            work.undecided[lane] = rows[lane]
        work.waiting = left
        work.changed += changed

    cdef void screen_all(self, Work* work, const Py_ssize_t* rows, Py_ssize_t count) noexcept nogil:
        """Rows whose centres are in one zone go together, since they need the same zones."""
        cdef Py_ssize_t[BLOCK] ordered
        cdef Py_ssize_t[ZONES + 1] starts
        cdef Py_ssize_t index, zone
        memset(starts, 0, sizeof(starts))
        for index in range(count):
            starts[self.zones[self.labels[rows[index]]] + 1] += 1
        for zone in range(ZONES):
            starts[zone + 1] += starts[zone]
        for index in range(count):
            zone = self.zones[self.labels[rows[index]]]
            ordered[starts[zone]] = rows[index]
            starts[zone] += 1
        for index in range(divide_up(count, BYTE_ROWS)):
            self.screen_some(work, &ordered[index * BYTE_ROWS], count - index * BYTE_ROWS)
        self.hold_contests(work)

    cdef void screen_some(self, Work* work, const Py_ssize_t* rows, Py_ssize_t left) noexcept nogil:
        """Screen the first BYTE_ROWS of these rows, while the next ones arrive in the cache."""
        cdef Py_ssize_t stride = HEAD + word_count(self.width)
        cdef Bracket[BYTE_ROWS] brackets
        cdef Contest* contest
        cdef unsigned zones = 0
        cdef Py_ssize_t index, row
        for index in range(BYTE_ROWS):
            row = rows[min(index, left - 1)]
            zones |= 1u << self.zones[self.labels[row]]
            brackets[index].row = row
            brackets[index].rounding = <const Rounding*>(self.row_codes + row * stride)
            brackets[index].lower_bounds = work.lower_bounds + index * divide_up(self.k, WORDS)
            row = rows[min(BYTE_ROWS + index, left - 1)]
            prefetch_all(self.row_codes + row * stride, 4 * stride)
        zones = measure(&self.screen, brackets, zones)
        self.hold_contests(work)
        for index in range(min(<Py_ssize_t>BYTE_ROWS, left)):
            contest = &work.contests[work.pending]
            contest.row = rows[index]
            shortlist(&self.screen, &brackets[index], zones, &contest.listed)
            if contest.listed.count > 1:
                prefetch_all(self.rows + contest.row * self.width, self.width * sizeof(real))
                work.pending += 1
            elif contest.listed.count:
                work.changed += settle_one(
                    &self.margins, self.labels, contest.row, self.order[contest.listed.places[0]],
                    contest.listed.nearest / self.unit, contest.listed.others / self.unit,
                )
            else:
                self.put_off(work, contest.row)

    cdef void hold_contests(self, Work* work) noexcept nogil:
        """Measure the listed centres directly. A close result is left to the tile."""
        cdef const Metric* metric = &self.centres.metric
        cdef const Contest* contest
        cdef double best, second, square
        cdef Py_ssize_t label, index, centre
        while work.pending:
            work.pending -= 1
            contest = &work.contests[work.pending]
            best = second = INFINITY
            label = 0
            for index in range(contest.listed.count):
                centre = self.order[contest.listed.places[index]]
                square = pair_sum(
                    metric, self.rows + contest.row * self.width,
                    self.centres.rows + centre * self.width,
                )
                second = min(second, max(best, square))
                label = centre if square < best else label
                best = min(best, square)
            best = sqrt(best + metric.floor)
            second = min(sqrt(min(second, LARGEST)), contest.listed.others / self.unit)
            if second * (1 - 3 * tolerance()) > best:
                work.changed += settle_one(
                    &self.margins, self.labels, contest.row, label, best, second
                )
            else:
                self.put_off(work, contest.row)
