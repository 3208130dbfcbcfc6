"""The distance between two rows as they lie in memory, with the lanes across the features.

It serves where there are too few rows to fill a panel. It is as accurate as the tile, but sums in
another order, so no search reports its result.
"""

from fastml._kernels.metric cimport (
    FRACTIONAL, INFINITE, ONE, TWO, WHOLE, Fractional, Infinite, Metric, One, Rescaled, Tag, Two,
    Whole, finish, fold, largest_gap_metric, out_of_range, rescaled_metric, unscaled_root,
)
from fastml._kernels.simd cimport (
    LANES, bits, first_lane, greatest_lane, load, load_tail, maximum, real, splat, sum_lanes, vec,
)

cdef enum:
    CHAINS = 4  # independent sums, to hide the latency of an addition
    BLOCK = 16 * CHAINS * LANES  # features summed before the total moves to float64


cdef inline double fold_pair(
    Tag* order, const Metric* metric, const real* a, const real* b
) noexcept nogil:
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t feature = 0
    cdef Py_ssize_t stop
    cdef vec[CHAINS] sums
    cdef vec gaps
    cdef double total = 0
    cdef int chain
    while feature < width:
        stop = min(feature + BLOCK, width)
        for chain in range(CHAINS):
            sums[chain] = splat(0)
        while feature + CHAINS * LANES <= stop:
            for chain in range(CHAINS):
                gaps = load(a + feature) - load(b + feature)
                sums[chain] = fold(order, metric, sums[chain], gaps)
                feature += LANES
        while feature + LANES <= stop:
            sums[0] = fold(order, metric, sums[0], load(a + feature) - load(b + feature))
            feature += LANES
        if feature < stop:
            sums[1] = fold(order, metric, sums[1], load_tail(a, width) - load_tail(b, width))
            feature = stop
        if Tag is Infinite:
            sums[0] = maximum(maximum(sums[0], sums[1]), maximum(sums[2], sums[3]))
            total = max(total, greatest_lane(sums[0]))
        else:
            total += sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))
    return total


cdef inline real pair_sum(const Metric* metric, const real* a, const real* b) noexcept nogil:
    if metric.order == TWO:
        return fold_pair(<Two*>NULL, metric, a, b)
    if metric.order == ONE:
        return fold_pair(<One*>NULL, metric, a, b)
    if metric.order == INFINITE:
        return fold_pair(<Infinite*>NULL, metric, a, b)
    if metric.order == WHOLE:
        return fold_pair(<Whole*>NULL, metric, a, b)
    if metric.order == FRACTIONAL:
        return fold_pair(<Fractional*>NULL, metric, a, b)
    return fold_pair(<Rescaled*>NULL, metric, a, b)


cdef inline real pair_distance(const Metric* metric, const real* a, const real* b) noexcept nogil:
    cdef vec total = splat(pair_sum(metric, a, b))
    cdef Metric other
    if metric.fragile and bits(out_of_range(metric, total)):
        other = largest_gap_metric(metric)
        other = rescaled_metric(metric, splat(pair_sum(&other, a, b)))
        return first_lane(unscaled_root(&other, splat(pair_sum(&other, a, b))))
    return first_lane(finish(metric, total))
