"""Vectors for Cython.

Every kernel is compiled twice for each CPU target, with `real` as float and as double. Cython
takes the vector types for scalars and passes `a * b - c` through; the C compiler knows better.
A scalar beside a vector must have the type of its lanes.
"""

from libc.stdint cimport int8_t, int32_t


cdef extern from "simd.h" nogil:
    ctypedef double real
    ctypedef long integer  # as wide as `real`
    ctypedef double vec  # LANES reals, at any address that suits a real
    ctypedef long ivec  # LANES integers
    ctypedef long mask  # LANES truth values; combine them with & and |
    ctypedef double wide  # DOUBLES float64s, whatever `real` is
    ctypedef float floats  # WORDS float32s, whatever `real` is
    ctypedef int words  # WORDS int32s

    enum:
        REAL_BITS
        VECTOR_BYTES
        LANES
        DOUBLES
        WORDS
        ROWS  # a register tile is ROWS rows against COLS vectors of rows
        BYTE_ROWS  # the same in a tile of bytes
        COLS
        MANTISSA_DIGITS "LIMIT(MANT_DIG)"
        MAX_EXPONENT "LIMIT(MAX_EXP)"

    const real EPSILON "LIMIT(EPSILON)"
    const real SMALLEST_NORMAL "LIMIT(MIN)"
    const real LARGEST "LIMIT(MAX)"
    const integer INTEGER_MAX

    vec splat(real x)
    ivec splat_integer(integer x)
    ivec lane_numbers()
    real first_lane(vec a)
    ivec as_integers(vec a)  # the same bits
    vec as_reals(ivec a)

    vec zip_low(vec a, vec b)  # a0 b0 a1 b1 ...
    vec zip_high(vec a, vec b)  # the same from the upper halves
    vec shift_in(vec a, vec b)  # the last lane of a, then b without its last

    vec absolute(vec a)
    vec minimum(vec a, vec b)  # CPUs differ on NaN, here and in `maximum`
    vec maximum(vec a, vec b)
    ivec minimum_integers(ivec a, ivec b)
    vec larger_magnitude(vec a, vec b)  # of a, which is not negative, and b
    vec square_root(vec a)
    vec muladd(vec a, vec b, vec c)  # a * b + c, rounded once where the target can

    mask less(vec a, vec b)
    mask at_most(vec a, vec b)
    mask equal(vec a, vec b)
    mask less_integers(ivec a, ivec b)
    vec choose(mask m, vec yes, vec no)
    ivec choose_integers(mask m, ivec yes, ivec no)
    unsigned bits(mask m)  # lane i in bit i

    wide load_wide(const real* values)
    wide splat_wide(double x)
    double sum_wide(wide a)

    # Byte screening
    enum:
        BYTE_SPEEDUP  # about how many float32 terms cost as much as a byte term; 0 if slower
        QUERY_LIMIT  # query bytes hold QUERY_OFFSET + [-QUERY_LIMIT, QUERY_LIMIT]
        QUERY_OFFSET

    words dot_bytes(words total, int32_t query, words rows)  # adds each word's four products
    void store_low_bytes(int8_t* out, ivec a)
    floats to_floats(words a)
    floats splat_float(float x)
    floats minimum_floats(floats a, floats b)
    floats root_of_size(floats a)  # the square root of |a|
    floats infinite_unless_above(floats a, floats limit)
    float least_float(floats a)
    floats muladd_floats(floats a, floats b, floats c)
    unsigned bits_at_most(floats a, floats b)
    unsigned bits_unequal(words a, words b)

    int lowest_bit "__builtin_ctzll"(unsigned long long set)
    void prefetch "__builtin_prefetch"(const void* address)
    int cpu_level()


cdef inline vec load(const real* address) noexcept nogil:
    return (<const vec*>address)[0]


cdef inline void store(real* address, vec a) noexcept nogil:
    (<vec*>address)[0] = a


cdef inline real least_lane(vec a) noexcept nogil:
    cdef int width = LANES
    while width > 1:
        a = minimum(zip_low(a, a), zip_high(a, a))
        width //= 2
    return first_lane(a)


cdef inline real greatest_lane(vec a) noexcept nogil:
    return -least_lane(-a)


cdef inline real sum_lanes(vec a) noexcept nogil:
    cdef int width = LANES
    while width > 1:
        a = zip_low(a, a) + zip_high(a, a)
        width //= 2
    return first_lane(a)


cdef inline mask first_lanes(Py_ssize_t count) noexcept nogil:
    return less_integers(lane_numbers(), splat_integer(min(count, <Py_ssize_t>LANES)))


cdef inline vec load_tail(const real* values, Py_ssize_t count) noexcept nogil:
    """The last count % LANES of `count` values, each in some lane, and zeros in the others."""
    cdef vec tail = splat(0)
    cdef Py_ssize_t index
    if count >= LANES:
        return choose(first_lanes(LANES - count % LANES), tail, load(values + count - LANES))
    for index in range(count):
        tail = shift_in(splat(values[index]), tail)
    return tail


cdef inline double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef wide sums = splat_wide(0)
    cdef double total = 0
    cdef Py_ssize_t index
    for index in range(count // DOUBLES):
        sums += (<const wide*>a)[index] * (<const wide*>b)[index]
    for index in range(count - count % DOUBLES, count):
        total += a[index] * b[index]
    return total + sum_wide(sums)


cdef inline void prefetch_all(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64 + 1):
        prefetch(<const char*>start + 64 * line)


cdef inline Py_ssize_t divide_up(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size
