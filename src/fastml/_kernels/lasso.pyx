"""Coordinate descent on |y - Xw|² / 2 + penalty * |w|₁.

Each feature has a vector, and `state` is `origin` less the vectors times their weights. Either the
vectors are the columns of X and the state is the residual r, or they are the rows of X'X and the
state is X'r, the correlations themselves.
"""

cimport numpy as cnp
from cython cimport final
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from numpy cimport ndarray

from fastml._kernels.algebra cimport add_scaled, dot, drop_from_factor, solve_factored, triangle
from fastml._kernels.arrays cimport reals, scratch
from fastml._kernels.simd cimport EPSILON, real

cnp.import_array()

cdef enum:
    FIRST_WORKING_SET = 64
    CHECKPOINT_WORK = 30_000_000  # values read: 3 to 30 ms

cdef real DAMPING = 1e-12  # added to a unit diagonal, so that dependent columns have a factor too


cdef struct Point:
    real* weights
    real* state


cdef inline real rescaling(real penalty, real largest_correlation) noexcept nogil:
    """The factor that makes the residual a feasible point of the dual problem."""
    return penalty / largest_correlation if largest_correlation > penalty else 1


@final
cdef class Descent:
    cdef list owner, workspace
    cdef object checkpoint
    cdef bint from_products
    cdef const real* vectors
    cdef const real* origin
    cdef const real* squares  # of each column of X
    cdef real target_square
    cdef Py_ssize_t features, length, work

    cdef Point now
    cdef Point last, older  # before the latest step, and before the one before
    cdef Point solved  # the answer for the penalty before the latest
    cdef Py_ssize_t* working
    cdef Py_ssize_t working_count, sweeps
    cdef uint64_t random

    # As of the latest `measure`:
    cdef real* excess  # the size of each correlation, less its rounding error
    cdef real residual_square
    cdef real rounding  # the error in a correlation, for each unit of its column's norm

    def __cinit__(
        self,
        ndarray vectors not None,
        ndarray origin not None,
        ndarray squares not None,
        real target_square,
        bint from_products,
        ndarray weights not None,
        checkpoint,
    ):
        self.owner = [vectors, origin, squares, weights]
        self.checkpoint = checkpoint
        self.from_products = from_products
        self.vectors = reals(vectors)
        self.origin = reals(origin)
        self.squares = reals(squares)
        self.target_square = target_square
        self.features = len(squares)
        self.length = len(origin)
        self.now = Point(reals(weights), self.new_reals(self.length))
        self.last = self.new_point()
        self.older = self.new_point()
        self.solved = self.new_point()
        self.excess = self.new_reals(self.features)
        self.working = <Py_ssize_t*>scratch(self.owner, self.features * sizeof(Py_ssize_t))
        with nogil:
            self.measure(0)
            self.save(self.solved)

    cdef real* new_reals(self, Py_ssize_t count) except NULL:
        return <real*>scratch(self.owner, count * sizeof(real))

    cdef Point new_point(self):
        return Point(self.new_reals(self.features), self.new_reals(self.length))

    def solve(self, real penalty, real tolerance, Py_ssize_t most_sweeps):
        cdef real gap = self.residual_square
        cdef bint complete
        with nogil:
            # The path is straight between its corners, so first carry on along it.
            complete = self.choose_working_set(penalty)
            self.save(self.last)
            self.extrapolate(self.solved, penalty)
            self.solved, self.last = self.last, self.solved
            self.sweeps = 0
            while True:
                self.descend(penalty, tolerance if complete else gap / 100, most_sweeps)
                gap = self.measure(penalty)
                if gap <= tolerance or self.sweeps >= most_sweeps:
                    break
                complete = self.choose_working_set(penalty)
        return gap, self.sweeps

    def doubt(self, real penalty, real epsilon):
        cdef real objective = self.residual_square / 2 + self.rounding**2 / (4 * EPSILON)
        cdef real largest_square = 0
        cdef real second_square = 0
        cdef real lost = 0
        cdef real weight, error
        cdef Py_ssize_t feature
        for feature in range(self.features):
            weight = self.now.weights[feature]
            objective += penalty * fabs(weight)
            lost += (epsilon * weight) ** 2 * self.squares[feature]
            second_square = max(second_square, min(largest_square, self.squares[feature]))
            largest_square = max(largest_square, self.squares[feature])
        # The best weights' penalty is within the objective, and the error acts as a change of it.
        # The largest column can weigh no more than the others cancel.
        error = 2 * self.rounding * sqrt(second_square)
        return lost + objective * (error / penalty if error < penalty else 1)

    cdef real measure(self, real penalty) except? -1 nogil:
        """Form the state afresh, free of the rounding that has built up, and return the gap."""
        cdef real* weights = self.now.weights
        cdef real terms = sqrt(self.target_square)
        cdef real largest = 0
        cdef real alignment = 0
        cdef real size = 0
        cdef real correlation, factor
        cdef Py_ssize_t feature
        memcpy(self.now.state, self.origin, self.length * sizeof(real))
        for feature in range(self.features):
            if weights[feature] != 0:
                self.account_for(feature, weights[feature])
                terms += fabs(weights[feature]) * sqrt(self.squares[feature])
        self.rounding = 4 * EPSILON * terms
        for feature in range(self.features):
            correlation = self.correlation(feature)
            self.excess[feature] = fabs(correlation) - self.error(feature)
            largest = max(largest, self.excess[feature])
            alignment += weights[feature] * correlation
            size += fabs(weights[feature])
        if self.from_products:
            self.residual_square = self.target_square - dot(weights, self.origin, self.length)
            self.residual_square -= alignment
        else:
            self.residual_square = dot(self.now.state, self.now.state, self.length)
        factor = rescaling(penalty, largest)
        return max(
            self.residual_square * (1 - factor) ** 2 / 2 + penalty * size - factor * alignment, 0
        )

    cdef bint choose_working_set(self, real penalty) noexcept nogil:
        """Take the features in use, and about as many more: those that gain most.

        Returns whether that is every feature with a gain.
        """
        cdef Py_ssize_t room, feature
        cdef real bar
        self.working_count = 0
        for feature in range(self.features):
            if self.is_in_use(feature):
                self.enlist(feature)
        room = max(self.working_count, <Py_ssize_t>FIRST_WORKING_SET)
        bar = self.bar_for(room, penalty)
        for feature in range(self.features):
            if self.gain(feature, penalty) > bar:
                self.enlist(feature)
        return bar == 0

    cdef real bar_for(self, Py_ssize_t room, real penalty) noexcept nogil:
        """A gain that from `room` to twice as many features exceed, or 0 if no more do."""
        cdef real low = 0
        cdef real high = sqrt(self.residual_square)  # no gain is larger
        cdef real bar = 0
        cdef Py_ssize_t above, feature
        for _ in range(32):  # equal columns have no bar between them
            above = 0
            for feature in range(self.features):
                above += self.gain(feature, penalty) > bar
            if above > 2 * room:
                low = bar
            elif above < room and bar > 0:
                high = bar
            else:
                return bar
            bar = (low + high) / 2
        return low

    cdef inline real gain(self, Py_ssize_t feature, real penalty) noexcept nogil:
        """How far the fit would move if this feature came into use."""
        if self.excess[feature] <= penalty or self.is_in_use(feature):
            return 0
        return (self.excess[feature] - penalty) / sqrt(self.squares[feature])

    cdef inline bint is_in_use(self, Py_ssize_t feature) noexcept nogil:
        return self.now.weights[feature] != 0 or self.solved.weights[feature] != 0

    cdef inline void enlist(self, Py_ssize_t feature) noexcept nogil:
        self.working[self.working_count] = feature
        self.working_count += 1

    cdef int descend(self, real penalty, real goal, Py_ssize_t most_sweeps) except -1 nogil:
        """Sweep the working set until its gap seems under `goal`."""
        cdef Py_ssize_t waited = 0
        self.save(self.last)
        self.save(self.older)
        while self.sweep(penalty) > goal and self.sweeps < most_sweeps:
            waited += 1
            if waited > 8 + self.working_count // 4:  # the sweeps have cost what a jump will
                waited = 0
                self.jump(penalty)
                self.save(self.last)
            else:
                self.extrapolate(self.older, penalty)
            self.last, self.older = self.older, self.last
            self.save(self.last)
        return 0

    cdef real sweep(self, real penalty) except? -1 nogil:
        """Give each weight its best value in turn, and estimate the gap from how far they moved."""
        cdef real violation = 0
        cdef real size = 0
        cdef real old, new, pull, moved
        cdef Py_ssize_t place, feature
        self.shuffle()  # where columns share strong factors, this saves two sweeps in three
        for place in range(self.working_count):
            feature = self.working[place]
            old = self.now.weights[feature]
            pull = self.correlation(feature) + old * self.squares[feature]
            new = 0
            if fabs(pull) > penalty + self.error(feature):
                new = (pull - copysign(penalty, pull)) / self.squares[feature]
            if new != old:
                self.set_weight(feature, new)
                moved = fabs(new - old) * self.squares[feature]
                violation = max(violation, moved - self.error(feature))
            size += fabs(new)
        self.sweeps += 1
        return (
            self.residual_square * (1 - rescaling(penalty, penalty + violation)) ** 2 / 2
            + violation * size
        )

    cdef void extrapolate(self, Point past, real penalty) noexcept nogil:
        """Move to the lowest point on the ray that leads on from `past` through the present."""
        cdef real* weights = self.now.weights
        cdef real* state = self.now.state
        cdef real distance = self.best_distance(past, penalty)
        cdef real step
        cdef Py_ssize_t place, feature, index
        for place in range(self.working_count):
            feature = self.working[place]
            step = weights[feature] - past.weights[feature]
            if step != 0 and -weights[feature] / step == distance:
                weights[feature] = 0
            else:
                weights[feature] += distance * step
        for index in range(self.length):
            state[index] += distance * (state[index] - past.state[index])

    cdef real best_distance(self, Point past, real penalty) noexcept nogil:
        """Along the ray the objective is a parabola, with a corner where each weight passes 0."""
        cdef real* weights = self.now.weights
        cdef real* state = self.now.state
        cdef real descent = 0
        cdef real curvature = 0
        cdef real distance = 0
        cdef real step, growth, corner, next_corner, lowest
        cdef Py_ssize_t place, feature, index
        if self.from_products:
            for place in range(self.working_count):
                feature = self.working[place]
                step = weights[feature] - past.weights[feature]
                descent += step * state[feature]
                curvature += step * (past.state[feature] - state[feature])
        else:
            for index in range(self.length):
                step = past.state[index] - state[index]
                descent += step * state[index]
                curvature += step * step
        if curvature <= 16 * self.rounding * sqrt(self.target_square):
            return 0  # so short a step is mostly the rounding of the states
        while True:
            growth = 0
            next_corner = INFINITY
            for place in range(self.working_count):
                feature = self.working[place]
                step = weights[feature] - past.weights[feature]
                corner = -weights[feature] / step if step != 0 else 0
                if corner > distance:
                    growth -= fabs(step)
                    next_corner = min(next_corner, corner)
                else:
                    growth += fabs(step)
            lowest = (descent - penalty * growth) / curvature
            if not lowest > next_corner:
                return max(lowest, distance)
            distance = next_corner

    cdef int jump(self, real penalty) except -1 nogil:
        """Newton's method, to the least value with the present signs. Weights that reach 0 stay.

        Sweeps alone crawl where the columns in use are nearly dependent, as polynomials are.
        """
        cdef Py_ssize_t count = self.gather_support()
        cdef Py_ssize_t place, feature, blocked
        cdef real* lower
        cdef real* steps
        if count > 2 * self.length + FIRST_WORKING_SET:  # the factor would outgrow the data
            return 0
        with gil:
            self.workspace = []
            lower = <real*>scratch(self.workspace, (triangle(count) + 2 * count) * sizeof(real))
        steps = lower + triangle(count)
        self.factorise(lower, count)
        while True:
            for place in range(count):
                feature = self.working[place]
                steps[place] = self.correlation(feature)
                steps[place] -= copysign(penalty, self.now.weights[feature])
            solve_factored(lower, count, steps)
            blocked = self.advance(steps, count)
            if blocked == count:
                return 0
            drop_from_factor(lower, count, blocked, steps, steps + count)
            count -= 1
            for place in range(blocked, count):
                self.swap(place, place + 1)

    cdef Py_ssize_t gather_support(self) noexcept nogil:
        """Put the features that have a weight first in the working set, and count them."""
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t place
        for place in range(self.working_count):
            if self.now.weights[self.working[place]] != 0:
                self.swap(count, place)
                count += 1
        return count

    cdef int factorise(self, real* lower, Py_ssize_t count) except -1 nogil:
        """The Cholesky factor of the products of the first features in the working set."""
        cdef real* new
        cdef real square
        cdef Py_ssize_t row, column
        for row in range(count):
            new = lower + triangle(row)
            for column in range(row):
                new[column] = self.product(self.working[row], self.working[column])
                new[column] -= dot(new, lower + triangle(column), column)
                new[column] /= lower[triangle(column) + column]
            square = self.squares[self.working[row]]
            new[row] = sqrt(max(square - dot(new, new, row), 0) + DAMPING * square)
        return 0

    cdef Py_ssize_t advance(self, const real* steps, Py_ssize_t count) except -1 nogil:
        """Take these steps as far as no sign changes. Returns the blocking place, or `count`."""
        cdef Py_ssize_t blocked = count
        cdef real distance = 1
        cdef real weight
        cdef Py_ssize_t place
        for place in range(count):
            weight = self.now.weights[self.working[place]]
            if (weight < 0) != (steps[place] < 0) and fabs(weight) < distance * fabs(steps[place]):
                distance = -weight / steps[place]
                blocked = place
        for place in range(count):
            weight = self.now.weights[self.working[place]] + distance * steps[place]
            self.set_weight(self.working[place], 0 if place == blocked else weight)
        return blocked

    cdef void shuffle(self) noexcept nogil:
        """Fisher and Yates's shuffle, on a linear congruential generator with a fixed start."""
        cdef Py_ssize_t place
        for place in range(1, self.working_count):
            self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
            self.swap(place, ((self.random >> 32) * <uint64_t>(place + 1)) >> 32)

    cdef inline void swap(self, Py_ssize_t place, Py_ssize_t other) noexcept nogil:
        self.working[place], self.working[other] = self.working[other], self.working[place]

    cdef inline real product(self, Py_ssize_t feature, Py_ssize_t other) except? -1 nogil:
        cdef const real* vector = self.read_vector(feature)
        if self.from_products:
            return vector[other]
        return dot(vector, self.vectors + other * self.length, self.length)

    cdef inline real correlation(self, Py_ssize_t feature) except? -1 nogil:
        if self.from_products:
            return self.now.state[feature]
        return dot(self.read_vector(feature), self.now.state, self.length)

    cdef inline real error(self, Py_ssize_t feature) noexcept nogil:
        return self.rounding * sqrt(self.squares[feature])

    cdef inline int set_weight(self, Py_ssize_t feature, real weight) except -1 nogil:
        self.account_for(feature, weight - self.now.weights[feature])
        self.now.weights[feature] = weight
        return 0

    cdef inline int account_for(self, Py_ssize_t feature, real change) except -1 nogil:
        add_scaled(self.now.state, -change, self.read_vector(feature), self.length)
        return 0

    cdef inline const real* read_vector(self, Py_ssize_t feature) except NULL nogil:
        """All long work passes through here, so this is where it can be interrupted."""
        self.work += self.length + 32
        if self.work > CHECKPOINT_WORK:
            self.work = 0
            with gil:
                self.checkpoint()
        return self.vectors + feature * self.length

    cdef inline void save(self, Point copy) noexcept nogil:
        memcpy(copy.weights, self.now.weights, self.features * sizeof(real))
        memcpy(copy.state, self.now.state, self.length * sizeof(real))
