"""The assignment step of k-means: every row's nearest centre, with most of the work skipped.

Three stages each pass on only the rows that they cannot settle:

1. A row keeps its label until the centres have drifted by its margin, the gap between its two
   nearest (Hamerly, 2010).
2. Long rows are screened in bytes, and their few candidates measured directly.
3. The float tile decides the rest. So labels are always those that it alone would give.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, doubles, indices, reals, scratch
from fastml._kernels.codes cimport (
    CODE_PANEL, CodePanel, Frame, Rounding, code_panel_bytes, encode_query, rounding_bytes,
    tile_dots, word_count,
)
from fastml._kernels.metric cimport ROOT, make_metric
from fastml._kernels.nearest cimport Nearest, nearest_centres
from fastml._kernels.pair cimport pair_sum
from fastml._kernels.panels cimport PANEL, pack, panel_bytes
from fastml._kernels.scan cimport Space
from fastml._kernels.simd cimport (
    COLS, LARGEST, ROWS, WORDS, bits_at_most, divide_up, floats, infinite_unless_above,
    integer, least_float, lowest_bit, minimum_floats, muladd_floats, real, root_of_size,
    splat_float, square_root, to_floats, vec, words,
)
from fastml._kernels.tile cimport BATCH

cnp.import_array()

cdef enum:
    BLOCK = 1024  # rows whose margins are looked at together
    HEAD = 4  # words of a `Rounding`, which comes before a row's bytes
    MOST_CANDIDATES = 64


cdef inline double tolerance() noexcept nogil:
    """Twice the relative error that any distance may have."""
    return 4e-6 if sizeof(real) == 4 else 2e-13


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
    cdef Py_ssize_t lane
    cdef Nearest found
    cdef Space space
    space.metric = make_metric(p, final, width)
    space.careful = careful
    space.rows = reals(centres)
    with nogil:
        while start < stop:
            pack(rows + start * width, NULL, stop - start, width, COLS, panel)
            nearest_centres(&space, k, panel, &found)
            for lane in range(min(<Py_ssize_t>PANEL, stop - start)):
                distance[start + lane] = (<real*>found.best)[lane]
                label[start + lane] = (<integer*>found.labels)[lane]
            start += PANEL


def code_words(ndarray X not None):
    return HEAD + word_count(X.shape[1])


def encode_rows(
    ndarray X not None,
    ndarray centre not None,
    double unit,
    ndarray out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Frame frame = Frame(X.shape[1], reals(centre), unit)
    cdef const real* rows = reals(X)
    cdef int32_t* codes = <int32_t*>data(out, cnp.NPY_INT32)
    cdef Py_ssize_t stride = out.shape[1]
    cdef list owner = []
    cdef void* spare = scratch(owner, rounding_bytes(frame.width))
    cdef Py_ssize_t row
    with nogil:
        for row in range(start, stop):
            encode_query(
                &frame, rows + row * frame.width, spare, codes + row * stride + HEAD,
                <Rounding*>(codes + row * stride),
            )


cdef struct Work:  # of one call, on one thread
    Py_ssize_t* undecided  # rows that wait for the float tile
    Py_ssize_t waiting
    vec* panel
    Py_ssize_t height  # rows screened at a time
    int32_t* codes  # theirs
    floats* lower_bounds  # from each of them to each centre, before the row's own slack
    Py_ssize_t changed
    Py_ssize_t examined
    Py_ssize_t tiled


@cython.final
cdef class Assignment:
    cdef const real* rows
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Space centres
    cdef Py_ssize_t k
    cdef int32_t* labels
    cdef double* drifts  # by centre: the sum, over all steps, of its move and the largest other
    cdef double* deadlines  # by row: the drift of its centre at which its margin is used up
    cdef const int32_t* row_codes
    cdef const char* centre_codes  # NULL if there is no screening
    cdef double unit
    cdef list owner
    cdef object codes

    def __init__(self, ndarray X not None, ndarray centres not None, ndarray labels not None):
        self.owner = [X, centres, labels]
        self.rows = reals(X)
        self.count = X.shape[0]
        self.width = X.shape[1]
        self.centres.metric = make_metric(2, ROOT, self.width)
        self.centres.rows = reals(centres)
        self.k = centres.shape[0]
        self.labels = <int32_t*>data(labels, cnp.NPY_INT32)
        self.drifts = <double*>scratch(self.owner, self.k * sizeof(double))
        self.deadlines = <double*>scratch(self.owner, self.count * sizeof(double))
        self.forget()

    cpdef forget(self):
        cdef Py_ssize_t index
        for index in range(self.k):
            self.drifts[index] = 0
        for index in range(self.count):
            self.deadlines[index] = 0

    def drift(self, ndarray moves not None):
        cdef const double* move = doubles(moves)
        cdef double largest = 0
        cdef double second = 0
        cdef double step
        cdef Py_ssize_t centre
        for centre in range(self.k):
            second = max(second, min(largest, move[centre]))
            largest = max(largest, move[centre])
        for centre in range(self.k):
            step = move[centre] + (second if move[centre] == largest else largest)
            self.drifts[centre] = (self.drifts[centre] + step * (1 + tolerance())) * (1 + 1e-15)

    def screen_with(self, ndarray row_codes, ndarray centre_codes, double unit):
        self.codes = row_codes, centre_codes
        self.row_codes = <int32_t*>data(row_codes, cnp.NPY_INT32)
        self.centre_codes = <char*>data(centre_codes, cnp.NPY_UINT8)
        self.unit = unit

    def assign(self, Py_ssize_t start, Py_ssize_t stop):
        cdef list owner = []
        cdef Py_ssize_t[BLOCK + PANEL] undecided
        cdef Work work = Work(&undecided[0], 0, NULL, 0, NULL, NULL, 0, 0, 0)
        cdef Py_ssize_t padded = divide_up(self.k, CODE_PANEL) * CODE_PANEL
        work.panel = <vec*>scratch(owner, panel_bytes(self.width))
        if self.centre_codes:
            work.height = max(1, min(16384 // padded, <Py_ssize_t>BATCH) // ROWS) * ROWS
            work.codes = <int32_t*>scratch(owner, work.height * word_count(self.width) * 4)
            work.lower_bounds = <floats*>scratch(owner, work.height * padded * sizeof(float))
        with nogil:
            while start < stop:
                self.examine(&work, start, min(start + BLOCK, stop))
                start += BLOCK
                self.tile(&work, start >= stop)
        return work.changed, work.examined, work.tiled

    cdef inline void settle(
        self, Work* work, Py_ssize_t row, Py_ssize_t label, double distance, double others
    ) noexcept nogil:
        """Label a row, given its distance or more, and that of every other centre or less."""
        cdef double margin = others * (1 - 3 * tolerance()) - distance
        work.changed += self.labels[row] != label
        self.labels[row] = label
        self.deadlines[row] = (self.drifts[label] + margin) * (1 - 1e-15)

    cdef void examine(self, Work* work, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Screen the rows whose margin is used up, or queue them for the tile."""
        cdef Py_ssize_t[BLOCK] listed
        cdef Py_ssize_t* due = &listed[0] if self.centre_codes else work.undecided + work.waiting
        cdef const double* drifts = self.drifts
        cdef const double* deadlines = self.deadlines
        cdef const int32_t* labels = self.labels
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t row
        for row in range(start, stop):
            due[count] = row
            count += not drifts[labels[row]] < deadlines[row]
        work.examined += count
        if not self.centre_codes:
            work.waiting += count
            return
        for row in range(divide_up(count, work.height)):
            self.screen(work, due + row * work.height, count - row * work.height)

    cdef void tile(self, Work* work, bint last) noexcept nogil:
        """Decide the waiting rows in whole panels, and if `last`, the remainder too."""
        cdef Py_ssize_t* rows = work.undecided
        cdef Py_ssize_t left = work.waiting
        cdef Py_ssize_t count, lane
        cdef Nearest found
        cdef int group
        while left >= PANEL or last and left:
            count = min(<Py_ssize_t>PANEL, left)
            pack(self.rows, rows, left, self.width, COLS, work.panel)
            nearest_centres(&self.centres, self.k, work.panel, &found)
            for group in range(COLS):
                found.second[group] = square_root(found.second[group])
            for lane in range(count):
                self.settle(
                    work, rows[lane], (<integer*>found.labels)[lane], (<real*>found.best)[lane],
                    (<real*>found.second)[lane],
                )
            work.tiled += count
            rows += count
            left -= count
        for lane in range(left):
            work.undecided[lane] = rows[lane]
        work.waiting = left

    cdef void screen(self, Work* work, const Py_ssize_t* rows, Py_ssize_t left) noexcept nogil:
        """Bracket the distances from the first few of these rows to every centre."""
        cdef Py_ssize_t height = min(work.height, left)
        cdef Py_ssize_t length = word_count(self.width)
        cdef Py_ssize_t panels = divide_up(self.k, CODE_PANEL)
        cdef Rounding[BATCH] roundings
        cdef floats[BATCH] upper_bounds
        cdef words[BATCH * COLS] dots
        cdef const CodePanel* panel
        cdef const int32_t* codes
        cdef floats distances
        cdef floats* lower_bounds
        cdef Py_ssize_t row, index
        cdef int group
        for row in range(height):
            codes = self.row_codes + rows[row] * (HEAD + length)
            roundings[row] = (<const Rounding*>codes)[0]
            memcpy(work.codes + row * length, codes + HEAD, length * sizeof(int32_t))
            upper_bounds[row] = splat_float(INFINITY)
        for index in range(panels):
            panel = <const CodePanel*>(self.centre_codes + index * code_panel_bytes(self.width))
            tile_dots(work.codes, height, self.width, panel, dots)
            for row in range(height):
                lower_bounds = work.lower_bounds + (row * panels + index) * COLS
                for group in range(COLS):
                    distances = root_of_size(muladd_floats(
                        to_floats(dots[row * COLS + group]) * panel.scales[group],
                        splat_float(-2 * roundings[row].scale),
                        panel.squares[group] + splat_float(roundings[row].square),
                    ))
                    lower_bounds[group] = distances - panel.slacks[group]
                    upper_bounds[row] = minimum_floats(upper_bounds[row], distances + panel.slacks[group])
        for row in range(height):
            lower_bounds = work.lower_bounds + row * panels * COLS
            for index in range(self.k, divide_up(self.k, WORDS) * WORDS):
                (<float*>lower_bounds)[index] = INFINITY
        for row in range(height):
            lower_bounds = work.lower_bounds + row * panels * COLS
            if not self.choose(work, rows[row], lower_bounds, least_float(upper_bounds[row]), roundings[row].slack):
                work.undecided[work.waiting] = rows[row]
                work.waiting += 1

    cdef bint choose(
        self, Work* work, Py_ssize_t row, const floats* lower_bounds, float upper_bound, float slack
    ) noexcept nogil:
        """Settle a row among the centres that its bounds leave, unless they are many or level."""
        cdef Py_ssize_t[MOST_CANDIDATES + WORDS] candidates
        cdef Py_ssize_t most = min(self.k // 4 + 1, <Py_ssize_t>MOST_CANDIDATES)
        cdef floats limit = splat_float(upper_bound + 2 * slack)
        cdef floats others = splat_float(INFINITY)
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t index
        cdef unsigned hits
        if upper_bound + slack == INFINITY:
            return False
        for index in range(divide_up(self.k, WORDS)):
            others = minimum_floats(others, infinite_unless_above(lower_bounds[index], limit))
            hits = bits_at_most(lower_bounds[index], limit)
            candidates[count] = index * WORDS + lowest_bit(hits | 1ULL << WORDS)
            count += hits != 0
            hits &= hits - 1
            while hits:
                candidates[count] = index * WORDS + lowest_bit(hits)
                count += 1
                hits &= hits - 1
            if count > most:
                return False
        cdef double second = (least_float(others) - <double>slack) / self.unit
        if count == 1:
            self.settle(work, row, candidates[0], (upper_bound + <double>slack) / self.unit, second)
            return True

        cdef double best = INFINITY
        cdef Py_ssize_t label = 0
        cdef double distance
        for index in range(count):
            distance = pair_sum(
                &self.centres.metric, self.rows + row * self.width,
                self.centres.rows + candidates[index] * self.width,
            )
            distance = sqrt(min(distance, LARGEST))
            second = min(second, max(best, distance))
            label = candidates[index] if distance < best else label
            best = min(best, distance)
        best += sqrt(self.centres.metric.floor)
        if second * (1 - 3 * tolerance()) <= best:
            return False
        self.settle(work, row, label, best, second)
        return True
