"""What the kernels know of a metric: the term that a gap adds, and the final map of the sum."""

from libc.math cimport INFINITY, asin, floor, pow, sqrt

from fastml._kernels.power cimport Exponent, make_exponent, power
from fastml._kernels.simd cimport (
    EPSILON, LANES, LARGEST, REAL_BITS, SMALLEST_NORMAL, absolute, as_integers, as_reals, at_most,
    choose, larger_magnitude, less, mask, minimum, muladd, real, splat, square_root, vec,
)


cdef enum Order:
    ONE
    TWO
    INFINITE
    WHOLE  # or whole and a half: multiplications and at most one square root
    FRACTIONAL
    RESCALED  # any of the last kinds, on gaps divided by `Metric.scale`


cdef enum Final:  # the same numbers as `Final` in _core/metric.py
    ROOT
    SUM
    HALF
    ARC
    RANK


cdef enum:
    LARGEST_WHOLE = 12  # beyond this, `power` is as fast
    SPAN = 8  # blocks
    # A row of zeros has no direction. It is set this far along an axis of its own, where all unit
    # vectors are equally far after rounding, and that distance is reported as 1.
    ASIDE = 1 << 30


# A sum of n terms can lose n roundings. So terms are summed in blocks, SPAN blocks to a span, and
# spans in float64. In float32 that is at most 32 roundings, or 1.9e-6; a square root halves them.
cdef struct Metric:
    Order order
    Final final
    Py_ssize_t width  # features in a row
    Py_ssize_t block  # features in a block
    bint rooted  # whether the final map takes a root
    bint fragile  # whether a sum can leave the float range though its distance does not
    real floor  # if so, smaller sums may have lost terms to underflow
    int factors  # for a WHOLE order, its integer part; otherwise 0
    bint half
    Exponent p
    Exponent inverse
    vec scale


# Types with no content, which choose the order at compile time.
cdef struct One:
    char unused
cdef struct Two:
    char unused
cdef struct Infinite:
    char unused
cdef struct Whole:
    char unused
cdef struct Fractional:
    char unused
cdef struct Rescaled:
    char unused

ctypedef fused Tag:
    One
    Two
    Infinite
    Whole
    Fractional
    Rescaled


cdef inline Metric make_metric(double p, int final, Py_ssize_t width) noexcept nogil:
    cdef Metric metric
    metric.final = <Final>final
    metric.width = width
    metric.block = 128 if REAL_BITS == 64 else 48 if p == 2 and final != SUM else 24
    metric.factors = <int>p if p <= LARGEST_WHOLE and 2 * p == floor(2 * p) else 0
    metric.half = p != floor(p)
    metric.floor = SMALLEST_NORMAL / EPSILON * width
    metric.p = metric.inverse = Exponent(1, 1, 0)
    metric.scale = splat(1)
    if p == 1:
        metric.order = ONE
    elif p == 2:
        metric.order = TWO
    elif p > 1e18:  # width^(1/p) rounds to 1
        metric.order = INFINITE
        metric.block = width
    else:
        metric.order = WHOLE if metric.factors or p == 0.5 else FRACTIONAL
        metric.p = make_exponent(p)
        metric.inverse = make_exponent(min(1 / p, 1e18))
        metric.floor = pow(metric.floor, min(p, 1.0))
    metric.rooted = final == ROOT and metric.order != ONE and metric.order != INFINITE
    metric.fragile = metric.rooted
    return metric


cdef inline vec whole_power(const Metric* metric, vec size) noexcept nogil:
    cdef vec term = square_root(size) if metric.half else size
    cdef int _
    for _ in range(metric.factors - 1 + metric.half):
        term = term * size
    return term


cdef inline vec fold(Tag* order, const Metric* metric, vec total, vec gap) noexcept nogil:
    """Take one more feature into a sum."""
    if Tag is One:
        return muladd(absolute(gap), splat(1), total)  # the adders are busy with the gaps
    elif Tag is Two:
        return muladd(gap, gap, total)
    elif Tag is Infinite:
        return larger_magnitude(total, gap)
    elif Tag is Whole:
        return total + whole_power(metric, absolute(gap))
    elif Tag is Fractional:
        return total + power(absolute(gap), &metric.p)
    else:
        gap = absolute(gap) / metric.scale
        return total + (whole_power(metric, gap) if metric.factors else power(gap, &metric.p))


cdef inline vec root(const Metric* metric, vec sums) noexcept nogil:
    if metric.factors == 2 and not metric.half:
        return square_root(sums)
    return power(sums, &metric.inverse)


cdef inline vec arc(vec squared_chords) noexcept nogil:
    cdef real* values = <real*>&squared_chords
    cdef int lane
    for lane in range(LANES):
        values[lane] = 2 * asin(min(sqrt(values[lane]) / 2, 1.0))
    return squared_chords


cdef inline vec finish(const Metric* metric, vec sums) noexcept nogil:
    """The distances that sums within the range stand for."""
    if metric.rooted:
        return root(metric, sums)
    if metric.final == HALF:  # 1 - cos, from the squared chord between unit vectors
        return choose(less(sums, splat(ASIDE)), minimum(sums * splat(0.5), splat(2)), splat(1))
    return arc(sums) if metric.final == ARC else sums


cdef inline mask out_of_range(const Metric* metric, vec sums) noexcept nogil:
    """The lanes whose sum cannot be trusted, if the metric is fragile."""
    return less(sums, splat(metric.floor)) | less(splat(LARGEST), sums)


cdef inline Metric largest_gap_metric(const Metric* metric) noexcept nogil:
    return make_metric(INFINITY, ROOT, metric.width)


cdef inline Metric rescaled_metric(const Metric* metric, vec largest_gap) noexcept nogil:
    """The metric in units of about the largest gap, in which no sum is out of range."""
    cdef Metric rescaled = metric[0]
    cdef vec lift  # makes a subnormal gap normal, so that it has an exponent to keep
    if metric.factors:  # dividing by a power of two is exact, so ties stay ties
        lift = choose(less(largest_gap, splat(SMALLEST_NORMAL)), splat(1 / EPSILON), splat(1))
        largest_gap = as_reals(as_integers(largest_gap * lift) & as_integers(splat(INFINITY)))
        largest_gap = largest_gap / lift
    rescaled.order = RESCALED
    rescaled.scale = choose(less(splat(0), largest_gap), largest_gap, splat(1))
    return rescaled


cdef inline vec unscaled_root(const Metric* rescaled, vec sums) noexcept nogil:
    cdef vec scale = rescaled.scale
    return choose(at_most(scale, splat(LARGEST)), root(rescaled, sums) * scale, scale)
