/* The vector types and instructions under every kernel. simd.pxd says what each name means.
 *
 * The build sets REAL_BITS to 32 or 64, and the compiler's flags choose the instruction set.
 */
#ifndef FASTML_SIMD_H
#define FASTML_SIMD_H

#include <float.h>
#include <stdint.h>

#define PASTE_(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_(a, b, c)

/* ---- Shapes. A tile's ROWS x COLS sums, COLS loads and two temporaries fit the registers. */

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86 _mm512_
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86 _mm256_
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define X86 _mm_
#else
#define VECTOR_BYTES 16
#endif

#if VECTOR_BYTES == 64
enum { ROWS = 6, BYTE_ROWS = 6, COLS = 4 };
#elif VECTOR_BYTES == 32
enum { ROWS = 6, BYTE_ROWS = 4, COLS = 2 };
#elif defined(X86)
enum { ROWS = 4, BYTE_ROWS = 4, COLS = 2 };
#else
enum { ROWS = 4, BYTE_ROWS = 4, COLS = 4 };
#endif

#if REAL_BITS == 32
typedef float real;
typedef int32_t integer;
#define LIMIT(name) FLT_##name
#define INTEGER_MAX INT32_MAX
#define X86_TYPE _ps
#define ARM_TYPE _f32
#else
typedef double real;
typedef int64_t integer;
#define LIMIT(name) DBL_##name
#define INTEGER_MAX INT64_MAX
#define X86_TYPE _pd
#define ARM_TYPE _f64
#endif

#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define WORDS (VECTOR_BYTES / 4)
#define DOUBLES (VECTOR_BYTES / 8)

#define VECTOR(element, count) \
    element __attribute__((vector_size(sizeof(element) * (count)), aligned(sizeof(element))))
typedef VECTOR(real, LANES) vec;
typedef VECTOR(integer, LANES) ivec;
typedef VECTOR(double, DOUBLES) wide;
typedef VECTOR(float, WORDS) floats;
typedef VECTOR(int32_t, WORDS) words;

/* ---- What GCC and Clang express for any CPU. */

#if LANES == 2
#define EACH_LANE(f) f(0), f(1)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), \
                     f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, source) __builtin_shufflevector(a, b, EACH_LANE(source))
#else
#define SHUFFLE(a, b, source) __builtin_shuffle(a, b, (ivec){EACH_LANE(source)})
#endif
#define ITSELF(i) i
#define ZIP_LOW(i) (i / 2 + i % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + LANES / 2)
#define SHIFTED(i) (i + LANES - 1)

static inline vec zip_low(vec a, vec b) { return SHUFFLE(a, b, ZIP_LOW); }
static inline vec zip_high(vec a, vec b) { return SHUFFLE(a, b, ZIP_HIGH); }
static inline vec shift_in(vec a, vec b) { return SHUFFLE(a, b, SHIFTED); }
static inline ivec lane_numbers(void) { return (ivec){EACH_LANE(ITSELF)}; }
static inline vec splat(real x) { return x - (vec){0}; }
static inline ivec splat_integer(integer x) { return x + (ivec){0}; }
static inline floats splat_float(float x) { return x - (floats){0}; }
static inline ivec as_integers(vec a) { return (ivec)a; }
static inline vec as_reals(ivec a) { return (vec)a; }
static inline floats to_floats(words a) { return __builtin_convertvector(a, floats); }
static inline real first_lane(vec a) { return a[0]; }

static inline wide splat_wide(double x) { return x - (wide){0}; }

static inline floats infinite_unless_above(floats a, floats limit) {
    words above = (words)(a > limit);
    return (floats)((above & (words)a) | (~above & (words)splat_float(__builtin_inff())));
}

static inline void store_low_bytes(int8_t *out, ivec a) {
    typedef VECTOR(int8_t, LANES) bytes;
    *(bytes *)out = __builtin_convertvector(a, bytes);
}

/* ---- Arithmetic. */

#ifdef X86
#include <immintrin.h>
#define REAL_OP(name) PASTE(X86, name, X86_TYPE)
#define FLOAT_OP(name) PASTE(X86, name, _ps)
static inline vec absolute(vec a) { return (vec)((ivec)a & INTEGER_MAX); }
#else
#include <arm_neon.h>
#define REAL_OP(name) PASTE(v, name, PASTE(q, , ARM_TYPE))
#define FLOAT_OP(name) PASTE(v, name, q_f32)
static inline vec absolute(vec a) { return REAL_OP(abs)(a); }
#endif

static inline vec minimum(vec a, vec b) { return REAL_OP(min)(a, b); }
static inline vec maximum(vec a, vec b) { return REAL_OP(max)(a, b); }
static inline vec square_root(vec a) { return REAL_OP(sqrt)(a); }
static inline floats minimum_floats(floats a, floats b) { return FLOAT_OP(min)(a, b); }
static inline floats root_of_size(floats a) { return FLOAT_OP(sqrt)((floats)((words)a & INT32_MAX)); }

#if VECTOR_BYTES == 64
static inline vec larger_magnitude(vec a, vec b) { return REAL_OP(range)(a, b, 0x0b); }
static inline float least_float(floats a) { return _mm512_reduce_min_ps(a); }
static inline double sum_wide(wide a) { return _mm512_reduce_add_pd(a); }
#else
static inline vec larger_magnitude(vec a, vec b) { return maximum(a, absolute(b)); }

static inline float least_float(floats a) {
    for (int half = WORDS / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            a[lane] = a[lane] < a[lane + half] ? a[lane] : a[lane + half];
    return a[0];
}

static inline double sum_wide(wide a) {
    return DOUBLES == 2 ? a[0] + a[1] : (a[0] + a[1]) + (a[DOUBLES - 2] + a[DOUBLES - 1]);
}
#endif

#if REAL_BITS == 64
static inline wide load_wide(const real *values) { return *(const wide *)values; }
#elif VECTOR_BYTES == 64 /* GCC 12 would convert in two halves */
static inline wide load_wide(const real *values) { return _mm512_cvtps_pd(_mm256_loadu_ps(values)); }
#elif VECTOR_BYTES == 32
static inline wide load_wide(const real *values) { return _mm256_cvtps_pd(_mm_loadu_ps(values)); }
#else
static inline wide load_wide(const real *values) { return (wide){values[0], values[1]}; }
#endif

#if !defined(X86)
static inline vec muladd(vec a, vec b, vec c) { return REAL_OP(fma)(c, a, b); }
static inline floats muladd_floats(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
#elif defined(__FMA__)
static inline vec muladd(vec a, vec b, vec c) { return REAL_OP(fmadd)(a, b, c); }
static inline floats muladd_floats(floats a, floats b, floats c) { return FLOAT_OP(fmadd)(a, b, c); }
#else
static inline vec muladd(vec a, vec b, vec c) { return a * b + c; }
static inline floats muladd_floats(floats a, floats b, floats c) { return a * b + c; }
#endif

/* ---- Comparisons. */

#if VECTOR_BYTES == 64
typedef __mmask16 mask;
#define INTEGER_OP(name) PASTE(_mm512_##name, _epi, REAL_BITS)
#define COMPARE PASTE(_mm512_cmp, X86_TYPE, _mask)
static inline mask less(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
static inline mask at_most(vec a, vec b) { return COMPARE(a, b, _CMP_LE_OQ); }
static inline mask equal(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
static inline mask less_integers(ivec a, ivec b) {
    return PASTE(_mm512_cmplt_epi, REAL_BITS, _mask)((__m512i)a, (__m512i)b);
}
static inline vec choose(mask m, vec yes, vec no) { return REAL_OP(mask_blend)(m, no, yes); }
static inline ivec choose_integers(mask m, ivec yes, ivec no) {
    return (ivec)INTEGER_OP(mask_blend)(m, (__m512i)no, (__m512i)yes);
}
static inline ivec minimum_integers(ivec a, ivec b) { return (ivec)INTEGER_OP(min)((__m512i)a, (__m512i)b); }
static inline unsigned bits(mask m) { return m; }
static inline unsigned bits_at_most(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
#else
typedef ivec mask;
static inline mask less(vec a, vec b) { return (mask)(a < b); }
static inline mask at_most(vec a, vec b) { return (mask)(a <= b); }
static inline mask equal(vec a, vec b) { return (mask)(a == b); }
static inline mask less_integers(ivec a, ivec b) { return (mask)(a < b); }
static inline ivec choose_integers(mask m, ivec yes, ivec no) { return (m & yes) | (~m & no); }
static inline vec choose(mask m, vec yes, vec no) { return (vec)choose_integers(m, (ivec)yes, (ivec)no); }
static inline ivec minimum_integers(ivec a, ivec b) { return choose_integers(a < b, a, b); }
#ifdef X86
static inline unsigned bits(mask m) { return REAL_OP(movemask)((vec)m); }
static inline unsigned bits_at_most(floats a, floats b) { return FLOAT_OP(movemask)((floats)(a <= b)); }
#else
#define BIT(i) (1 << i)
static inline unsigned bits(mask m) { return PASTE(vaddvq_s, REAL_BITS, )(m & (ivec){EACH_LANE(BIT)}); }
static inline unsigned bits_at_most(floats a, floats b) { return vaddvq_s32((a <= b) & (words){1, 2, 4, 8}); }
#endif
#endif

static inline unsigned bits_unequal(words a, words b) {
    return bits_at_most(to_floats((words)(a != b)), splat_float(-1));
}

/* ---- Dot products of four bytes. x86 wants one side unsigned, hence the offset. */

#if defined(__AVX512VNNI__)
enum { BYTE_SPEEDUP = 4, QUERY_LIMIT = 127, QUERY_OFFSET = 128 };
static inline words dot_bytes(words total, int32_t query, words rows) {
    return (words)_mm512_dpbusd_epi32((__m512i)total, _mm512_set1_epi32(query), (__m512i)rows);
}
#elif defined(__AVX2__)
/* vpmaddubsw saturates at 2^15, which 2 x 127 x 127 stays under. */
enum { BYTE_SPEEDUP = 2, QUERY_LIMIT = 63, QUERY_OFFSET = 64 };
static inline words dot_bytes(words total, int32_t query, words rows) {
    __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(query), (__m256i)rows);
    return total + (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
#elif defined(__ARM_FEATURE_DOTPROD)
enum { BYTE_SPEEDUP = 8, QUERY_LIMIT = 127, QUERY_OFFSET = 0 };
static inline words dot_bytes(words total, int32_t query, words rows) {
    return vdotq_s32(total, (int8x16_t)vdupq_n_s32(query), (int8x16_t)rows);
}
#else
enum { BYTE_SPEEDUP = 0, QUERY_LIMIT = 127, QUERY_OFFSET = 0 };
static inline words dot_bytes(words total, int32_t query, words rows) {
    for (int shift = 0; shift < 32; shift += 8)
        total += ((((rows >> shift) & 255) ^ 128) - 128) * (int8_t)(query >> shift);
    return total;
}
#endif

/* ---- How many targets beyond the first this CPU runs. Called from baseline code only. */

#if defined(X86)
#define HAS __builtin_cpu_supports
static inline int cpu_level(void) {
    if (!HAS("avx2") || !HAS("fma"))
        return 0;
    return 1 + (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")
                && HAS("avx512vnni"));
}
#elif defined(__linux__)
#include <sys/auxv.h>
static inline int cpu_level(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif defined(__APPLE__)
static inline int cpu_level(void) { return 1; } /* every Arm Mac has the dot product */
#else
static inline int cpu_level(void) { return 0; }
#endif

#endif
