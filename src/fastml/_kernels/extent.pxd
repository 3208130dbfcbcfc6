"""The magnitudes in an array, which tell whether it is finite and whether sums can underflow."""

from fastml._kernels.simd cimport (
    LANES, absolute, bits, greatest_lane, less, load, load_tail, maximum, muladd, real, splat,
    sum_lanes, vec,
)


cdef inline real largest_magnitude(const real* values, Py_ssize_t count) noexcept nogil:
    """NaN if any value is NaN or infinite."""
    cdef vec[4] largest
    cdef vec[4] poison  # zero times a value is zero unless the value is not finite
    cdef vec value
    cdef Py_ssize_t start = 0
    cdef int chain
    for chain in range(4):
        largest[chain] = splat(0)
        poison[chain] = splat(0)
    while start + 4 * LANES <= count:
        for chain in range(4):
            value = load(values + start + chain * LANES)
            largest[chain] = maximum(largest[chain], absolute(value))
            poison[chain] = muladd(value, splat(0), poison[chain])
        start += 4 * LANES
    for chain in range(4):
        if start + LANES <= count:
            value = load(values + start)
        else:
            value = load_tail(values, count)
        largest[0] = maximum(maximum(largest[0], largest[chain]), absolute(value))
        poison[0] = muladd(value, splat(0), poison[0] + poison[chain])
        start += LANES
    return greatest_lane(largest[0]) + sum_lanes(poison[0])


cdef inline bint has_nonzero_under(const real* values, Py_ssize_t count, real limit) noexcept nogil:
    cdef vec size = absolute(load_tail(values, count))
    cdef unsigned found = bits(less(splat(0), size) & less(size, splat(limit)))
    cdef Py_ssize_t index
    for index in range(count // LANES):
        size = absolute(load(values + index * LANES))
        found |= bits(less(splat(0), size) & less(size, splat(limit)))
    return found != 0
