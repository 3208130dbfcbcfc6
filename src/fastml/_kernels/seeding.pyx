"""Greedy k-means++: draw a few candidates by squared distance, and keep the one that helps most.

A candidate cannot win a row that is less than half as far from its present centre as the candidate
is (Raff, 2021), and bytes rule out most of the other rows. Rows go in fixed blocks, each with
its own sums.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport data, doubles, indices, reals, scratch
from fastml._kernels.codes cimport (
    CODE_PANEL, CodePanel, Frame, Rounding, code_panel_bytes, encode_query, rounded_squares,
    rounding_bytes, tile_dots, word_count,
)
from fastml._kernels.metric cimport ROOT, Metric, make_metric
from fastml._kernels.pair cimport pair_sum
from fastml._kernels.panels cimport PANEL, pack, panel_bytes
from fastml._kernels.simd cimport (
    BYTE_ROWS, COLS, DOUBLES, LARGEST, WORDS, bits_at_most, divide_up, floats, load_wide,
    lowest_bit, minimum, real, root_of_size, splat_float, splat_wide, sum_wide, vec, wide, words,
)
from fastml._kernels.tile cimport BATCH, tile_sums

cnp.import_array()

cdef enum:
    BLOCK = 512


cdef struct Block:
    Py_ssize_t step  # the step whose trial `reached` describes, until the winner is applied; or -1
    Py_ssize_t count
    int32_t[BLOCK] reached  # the rows that a candidate might win, from the block's start


@cython.final
cdef class Seeding:
    cdef const real* rows
    cdef const double* weights  # NULL for all ones
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Metric metric
    cdef Py_ssize_t* chosen  # the rows that are centres
    cdef Py_ssize_t step  # how many those are
    cdef Py_ssize_t most_trials
    cdef Py_ssize_t trials  # in this step
    cdef Py_ssize_t winner  # of the last step
    cdef Py_ssize_t* candidates
    cdef real* candidate_rows
    cdef real* safe  # by centre: no candidate wins a row whose square is at most this
    cdef real* squares  # by row: the squared distance to its nearest centre
    cdef int32_t* owners  # by row: that centre
    cdef Block* blocks
    cdef vec* outcomes  # by block, panel and trial: the new squares of the reached rows
    cdef double* potentials  # by block and trial: the weighted sum of squares if that trial wins
    cdef Frame frame
    cdef const char* code_panels  # NULL if there is no screening
    cdef int32_t* candidate_codes
    cdef Rounding* roundings  # of the candidates
    cdef void* spare
    cdef list owner

    def __init__(
        self, ndarray X not None, ndarray weights, ndarray chosen not None, Py_ssize_t trials, codes
    ):
        cdef Py_ssize_t blocks = divide_up(X.shape[0], BLOCK)
        cdef Py_ssize_t index
        self.owner = [X, weights, chosen, codes]
        self.rows = reals(X)
        self.weights = doubles(weights)
        self.count = X.shape[0]
        self.width = X.shape[1]
        self.metric = make_metric(2, ROOT, self.width)
        self.chosen = indices(chosen)
        self.most_trials = trials
        self.candidates = <Py_ssize_t*>scratch(self.owner, trials * sizeof(Py_ssize_t))
        self.candidate_rows = <real*>scratch(self.owner, trials * self.width * sizeof(real))
        self.safe = <real*>scratch(self.owner, chosen.shape[0] * sizeof(real))
        self.squares = <real*>scratch(self.owner, blocks * BLOCK * sizeof(real))
        self.owners = <int32_t*>scratch(self.owner, self.count * sizeof(int32_t))
        self.blocks = <Block*>scratch(self.owner, blocks * sizeof(Block))
        self.outcomes = <vec*>scratch(self.owner, blocks * BLOCK * trials * sizeof(real))
        self.potentials = <double*>scratch(self.owner, blocks * trials * sizeof(double))
        if codes is not None:
            self.frame = Frame(self.width, reals(codes.centre), codes.unit)
            self.code_panels = <char*>data(codes.panels, cnp.NPY_UINT8)
            self.candidate_codes = <int32_t*>scratch(
                self.owner, trials * word_count(self.width) * sizeof(int32_t)
            )
            self.roundings = <Rounding*>scratch(self.owner, trials * sizeof(Rounding))
            self.spare = scratch(self.owner, rounding_bytes(self.width))
        memset(self.owners, 0, self.count * sizeof(int32_t))
        for index in range(blocks * BLOCK):
            self.squares[index] = LARGEST
        for index in range(blocks):
            self.blocks[index].step = -1
        self.trials = 1
        self.candidates[0] = self.chosen[0]
        self.safe[0] = 0
        self.copy_candidates()

    cdef void copy_candidates(self) noexcept nogil:
        cdef const real* row
        cdef Py_ssize_t trial
        for trial in range(self.trials):
            row = self.rows + self.candidates[trial] * self.width
            memcpy(self.candidate_rows + trial * self.width, row, self.width * sizeof(real))
            if self.code_panels:
                encode_query(
                    &self.frame, row, self.spare,
                    self.candidate_codes + trial * word_count(self.width), self.roundings + trial,
                )

    cdef inline vec* outcome(
        self, Py_ssize_t block, Py_ssize_t panel, Py_ssize_t trial
    ) noexcept nogil:
        cdef Py_ssize_t place = block * (BLOCK // PANEL) + panel
        return self.outcomes + (place * self.most_trials + trial) * COLS

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] if self.weights else 1

    cdef void apply_winner(self, Py_ssize_t number) noexcept nogil:
        """Bring a block up to date with the last step, unless that has been done."""
        cdef Block* block = self.blocks + number
        cdef real* squares = self.squares + number * BLOCK
        cdef int32_t* owners = self.owners + number * BLOCK
        cdef int32_t centre = block.step
        cdef const real* outcome
        cdef Py_ssize_t panel, lane, row
        if centre < 0:
            return
        block.step = -1
        for panel in range(divide_up(block.count, PANEL)):
            outcome = <const real*>self.outcome(number, panel, self.winner)
            for lane in range(min(<Py_ssize_t>PANEL, block.count - panel * PANEL)):
                row = block.reached[panel * PANEL + lane]
                owners[row] ^= (owners[row] ^ centre) & -(outcome[lane] < squares[row])
                squares[row] = outcome[lane]

    def try_candidates(self, Py_ssize_t start, Py_ssize_t stop):
        cdef list owner = []
        cdef vec* panel = <vec*>scratch(owner, panel_bytes(self.width))
        cdef wide* totals = <wide*>scratch(owner, self.trials * sizeof(wide))
        cdef Py_ssize_t number
        with nogil:
            for number in range(start // BLOCK, divide_up(stop, BLOCK)):
                self.apply_winner(number)
                self.try_block(number, panel, totals)

    cdef void try_block(self, Py_ssize_t number, vec* panel, wide* totals) noexcept nogil:
        cdef Block* block = self.blocks + number
        cdef Py_ssize_t first = number * BLOCK
        cdef Py_ssize_t size = min(<Py_ssize_t>BLOCK, self.count - first)
        cdef const real* squares = self.squares + first
        cdef const int32_t* owners = self.owners + first
        cdef const real* safe = self.safe
        cdef Py_ssize_t[BLOCK] reached
        cdef double[BLOCK] untouched
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t row, index, trial
        cdef uint64_t hits
        if self.code_panels and self.step > self.trials:  # earlier, the candidates win most rows
            for index in range(divide_up(size, CODE_PANEL)):
                hits = self.screen(first + index * CODE_PANEL)
                while hits:
                    reached[count] = index * CODE_PANEL + lowest_bit(hits)
                    count += squares[reached[count]] > safe[owners[reached[count]]]
                    hits &= hits - 1
        else:
            for row in range(size):
                reached[count] = row
                count += squares[row] > safe[owners[row]]
        for row in range(size):
            untouched[row] = squares[row] * self.weight(first + row)
        for row in range(size, BLOCK):
            untouched[row] = 0
        for index in range(count):
            untouched[reached[index]] = 0
            block.reached[index] = reached[index]
        block.count = count
        block.step = self.step

        cdef wide total = splat_wide(0)
        for index in range(BLOCK // DOUBLES):
            total += (<wide*>untouched)[index]
        for trial in range(self.trials):
            totals[trial] = total
        for index in range(divide_up(count, PANEL)):
            self.try_panel(
                first, reached + index * PANEL, count - index * PANEL, panel,
                self.outcome(number, index, 0), totals,
            )
        for trial in range(self.trials):
            self.potentials[number * self.most_trials + trial] = sum_wide(totals[trial])

    cdef uint64_t screen(self, Py_ssize_t first) noexcept nogil:
        """The rows of a panel of codes that a candidate might win."""
        cdef Py_ssize_t offset = first // CODE_PANEL * code_panel_bytes(self.width)
        cdef const CodePanel* panel = <const CodePanel*>(self.code_panels + offset)
        cdef real unit = self.frame.unit
        cdef Py_ssize_t count = min(<Py_ssize_t>CODE_PANEL, self.count - first)
        cdef words[BYTE_ROWS * COLS] dots
        cdef floats[COLS] distances
        cdef floats reach
        cdef const Rounding* rounding
        cdef uint64_t hits = 0
        cdef Py_ssize_t index, trial, height
        cdef int group
        for index in range(CODE_PANEL):  # `squares` is padded to whole blocks
            (<float*>distances)[index] = self.squares[first + index] * unit * unit
        for group in range(COLS):
            distances[group] = root_of_size(distances[group]) * splat_float(1.000001)
            distances[group] += panel.slacks[group]
        for index in range(divide_up(self.trials, BYTE_ROWS)):
            height = min(<Py_ssize_t>BYTE_ROWS, self.trials - index * BYTE_ROWS)
            tile_dots(
                self.candidate_codes + index * BYTE_ROWS * word_count(self.width), height,
                self.width, panel, dots,
            )
            for trial in range(height):
                rounding = self.roundings + index * BYTE_ROWS + trial
                for group in range(COLS):
                    reach = distances[group] + splat_float(rounding.slack)
                    hits |= <uint64_t>bits_at_most(
                        rounded_squares(panel, group, dots[trial * COLS + group], rounding),
                        reach * reach,
                    ) << group * WORDS
        return hits & ~<uint64_t>0 >> (64 - count)

    cdef void try_panel(
        self, Py_ssize_t first, const Py_ssize_t* rows, Py_ssize_t left, vec* panel, vec* out,
        wide* totals,
    ) noexcept nogil:
        cdef vec[COLS] squares
        cdef double[PANEL] weights
        cdef Py_ssize_t index, trial, row
        cdef wide total
        for index in range(PANEL):
            row = first + rows[min(index, left - 1)]
            (<real*>squares)[index] = self.squares[row]
            weights[index] = self.weight(row) if index < left else 0
        pack(self.rows + first * self.width, rows, left, self.width, COLS, panel)
        for index in range(divide_up(self.trials, BATCH)):
            tile_sums(
                &self.metric, self.candidate_rows + index * BATCH * self.width,
                min(<Py_ssize_t>BATCH, self.trials - index * BATCH), panel, COLS,
                out + index * BATCH * COLS,
            )
        for trial in range(self.trials):
            for index in range(COLS):
                out[index] = minimum(out[index], squares[index])
            total = splat_wide(0)
            for index in range(PANEL // DOUBLES):
                total += load_wide(<real*>out + index * DOUBLES) * (<wide*>weights)[index]
            totals[trial] += total
            out += COLS

    def advance(self, ndarray uniforms not None):
        cdef Py_ssize_t blocks = divide_up(self.count, BLOCK)
        cdef const double* uniform = doubles(uniforms) + self.step * self.most_trials
        cdef double least = INFINITY
        cdef double potential
        cdef Py_ssize_t trial, number
        for trial in range(self.trials):
            potential = 0
            for number in range(blocks):
                potential += self.potentials[number * self.most_trials + trial]
            if potential < least or not trial:
                least = potential
                self.winner = trial
        self.chosen[self.step] = self.candidates[self.winner]
        self.step += 1
        if self.step > uniforms.shape[0]:
            return
        self.trials = self.most_trials
        for trial in range(self.trials):
            self.candidates[trial] = self.draw(uniform[trial] * least)
        self.copy_candidates()
        for number in range(self.step):
            least = LARGEST
            for trial in range(self.trials):
                least = min(least, pair_sum(
                    &self.metric, self.rows + self.chosen[number] * self.width,
                    self.candidate_rows + trial * self.width,
                ))
            self.safe[number] = least * 0.2499

    cdef Py_ssize_t draw(self, double target) noexcept nogil:
        """The row at which the running sum of weighted squares passes the target."""
        cdef Py_ssize_t found = -1
        cdef Py_ssize_t number, row
        cdef double mass = 0
        for number in range(divide_up(self.count, BLOCK)):
            if self.potentials[number * self.most_trials + self.winner]:
                target -= mass
                mass = self.potentials[number * self.most_trials + self.winner]
                found = number
                if target < mass:
                    break
        if found < 0:  # every row that counts is on a centre
            return self.chosen[0]
        self.apply_winner(found)
        for row in range(found * BLOCK, min((found + 1) * BLOCK, self.count)):
            mass = self.squares[row] * self.weight(row)
            found = row if mass else found
            target -= mass
            if target < 0 and mass:
                break
        return found
