"""x to any positive power, in every lane, to a few units in the last place."""

from libc.math cimport M_LN2, M_SQRT1_2, frexp, ldexp, round

from fastml._kernels.simd cimport (
    LARGEST, MANTISSA_DIGITS, MAX_EXPONENT, REAL_BITS, as_integers, as_reals, at_most, choose,
    integer, ivec, less, maximum, minimum, muladd, real, splat, vec,
)

cdef enum:
    FRACTION_BITS = MANTISSA_DIGITS - 1
    BIAS = MAX_EXPONENT - 1
    # Each series is cut where the next term falls under the rounding error.
    LOG_PAIRS = 2 + 3 * (REAL_BITS // 64)
    EXP_PAIRS = 4 + 3 * (REAL_BITS // 64)


cdef struct Exponent:
    real value
    real head  # the leading 12 bits, whose product with a binary exponent is exact
    real rest


cdef struct Binary:  # twice `half` times 2^fraction, as 2^whole may overflow where that does not
    vec half
    vec fraction


cdef inline Exponent make_exponent(double value) noexcept nogil:
    cdef int scale
    cdef double head = round(ldexp(frexp(value, &scale), 12))
    head = ldexp(head, scale - 12)
    return Exponent(<real>value, <real>head, <real>(value - head))


cdef inline vec clamp(vec x, real low, real high) noexcept nogil:
    return minimum(maximum(x, splat(low)), splat(high))


cdef inline vec log2_near_one(vec x) noexcept nogil:
    """For x in [1/sqrt(2), sqrt(2)): ln x = 2 (s + s^3/3 + ...), where s = (x - 1) / (x + 1)."""
    cdef vec s = (x - splat(1)) / (x + splat(1))
    cdef vec s2 = s * s
    cdef vec s4 = s2 * s2
    cdef vec even = splat(2 / M_LN2 / (4 * LOG_PAIRS - 3))  # two chains halve the latency
    cdef vec odd = splat(2 / M_LN2 / (4 * LOG_PAIRS - 1))
    cdef int pair
    for pair in range(LOG_PAIRS - 1, 0, -1):
        even = muladd(even, s4, splat(2 / M_LN2 / (4 * pair - 3)))
        odd = muladd(odd, s4, splat(2 / M_LN2 / (4 * pair - 1)))
    return muladd(odd, s2, even) * s


cdef inline vec twice_exp2_near_zero(vec x) noexcept nogil:
    """For |x| <= 1/2, by Taylor's series. The compiler folds the coefficients."""
    cdef double[2 * EXP_PAIRS] coefficients
    cdef int term
    coefficients[0] = 2
    for term in range(1, 2 * EXP_PAIRS):
        coefficients[term] = coefficients[term - 1] * M_LN2 / term
    cdef vec x2 = x * x
    cdef vec even = splat(coefficients[2 * EXP_PAIRS - 2])
    cdef vec odd = splat(coefficients[2 * EXP_PAIRS - 1])
    for term in range(EXP_PAIRS - 2, -1, -1):
        even = muladd(even, x2, splat(coefficients[2 * term]))
        odd = muladd(odd, x2, splat(coefficients[2 * term + 1]))
    return muladd(odd, x, even)


cdef inline Binary to_binary(vec x, const Exponent* exponent) noexcept nogil:
    """The first half of `power`."""
    # Adding `unit` to a small number rounds it, and leaves that integer in the low bits.
    cdef vec unit = splat(<real>(<integer>1 << FRACTION_BITS))
    cdef vec biased = unit + splat(BIAS)

    # x = mantissa * 2^scale, with the mantissa around 1
    cdef ivec lowest = as_integers(splat(M_SQRT1_2))
    cdef ivec shifted = as_integers(x) - lowest
    cdef vec mantissa = as_reals((shifted & ((<integer>1 << FRACTION_BITS) - 1)) + lowest)
    cdef vec scale = as_reals((shifted >> FRACTION_BITS) + as_integers(biased)) - biased

    # The result is 2^(exact + small). Keeping them apart saves the digits that `scale` takes.
    cdef vec exact = scale * splat(exponent.head)
    cdef vec small = muladd(
        log2_near_one(mantissa), splat(exponent.value), scale * splat(exponent.rest)
    )
    cdef vec offset = biased - splat(1)
    cdef vec whole = clamp(exact + small, 1 - BIAS, BIAS + 2) + offset
    cdef vec half = as_reals(as_integers(whole) << FRACTION_BITS)
    cdef Binary result
    result.half = choose(less(splat(0), x) & at_most(x, splat(LARGEST)), half, x)
    result.fraction = clamp((exact - (whole - offset)) + small, -1, 1)
    return result


cdef inline vec from_binary(const Binary* number) noexcept nogil:
    return twice_exp2_near_zero(number.fraction) * number.half


cdef inline vec power(vec x, const Exponent* exponent) noexcept nogil:
    """For x >= 0. A subnormal x counts as about the least normal, and a subnormal result is 0."""
    cdef Binary number = to_binary(x, exponent)
    return from_binary(&number)
