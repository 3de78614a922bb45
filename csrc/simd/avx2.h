/* The vector vocabulary (see real.h) on AVX2 with FMA. */
#include "real.h"

#define TILE_SUMS 12
#define DOT_ROWS 3

#if NNC_DOUBLE
#define LANES 4
#define OP(name) _mm256_##name##_pd
#define TO_BITS _mm256_castpd_si256
#define SHIFT(direction) _mm256_s##direction##li_epi64
#define HALF(name) _mm_##name##_pd
#define JOIN_HALVES _mm256_setr_m128d
typedef __m128d half_vec;
typedef __m256d vec;
#else
#define LANES 8
#define OP(name) _mm256_##name##_ps
#define TO_BITS _mm256_castps_si256
#define SHIFT(direction) _mm256_s##direction##li_epi32
#define HALF(name) _mm_##name##_ps
#define JOIN_HALVES _mm256_setr_m128
typedef __m128 half_vec;
typedef __m256 vec;
#endif
typedef vec lanes;

#if defined(__GNUC__) && defined(__x86_64__)
#define GUARDS_REGISTERS

/* A full tile needs all sixteen. If a constant were left in one, the compiler would keep a sum in
 * memory, and each term would wait for it. */
INLINE void vacate_registers(void) {
    __asm__ volatile(""
                     :
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

/* For the same reason, Clang must not load the next factor before this sum is made. */
INLINE void keep_in_turn(vec *sum) {
#if defined(__clang__)
    __asm__ volatile("" : "+x"(*sum));
#else
    (void)sum;
#endif
}
#endif

INLINE lanes first_lanes(size_t n) {
    static const int32_t ramp[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return OP(castsi256)(_mm256_loadu_si256((const __m256i *)(ramp + 8 - n * (8 / LANES))));
}

INLINE vec vec_splat(real x) { return OP(set1)(x); }
INLINE vec vec_load(const real *p) { return OP(loadu)(p); }
INLINE void vec_store(real *p, vec a) { OP(storeu)(p, a); }
INLINE vec vec_load_first(const real *p, size_t n) {
    return OP(maskload)(p, TO_BITS(first_lanes(n)));
}
INLINE void vec_store_first(real *p, size_t n, vec a) {
    OP(maskstore)(p, TO_BITS(first_lanes(n)), a);
}

INLINE vec vec_load_doubles(const double *p, size_t n) {
#if NNC_DOUBLE
    return vec_load_first(p, n);
#else
    const __m128 low =
        _mm256_cvtpd_ps(_mm256_maskload_pd(p, TO_BITS(first_lanes(n < 4 ? 2 * n : 8))));
    if (n <= 4) return JOIN_HALVES(low, _mm_setzero_ps());
    return JOIN_HALVES(low,
                       _mm256_cvtpd_ps(_mm256_maskload_pd(p + 4, TO_BITS(first_lanes(2 * n - 8)))));
#endif
}

INLINE vec vec_add(vec a, vec b) { return OP(add)(a, b); }
INLINE vec vec_sub(vec a, vec b) { return OP(sub)(a, b); }
INLINE vec vec_mul(vec a, vec b) { return OP(mul)(a, b); }
INLINE vec vec_div(vec a, vec b) { return OP(div)(a, b); }
INLINE vec vec_sqrt(vec a) { return OP(sqrt)(a); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_abs(vec a) { return OP(andnot)(vec_splat(-0.0f), a); }
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE vec vec_fnma(vec a, vec b, vec c) { return OP(fnmadd)(a, b, c); }
INLINE vec vec_flip_sign(vec a, vec b) { return OP(xor)(a, OP (and)(b, vec_splat(-0.0f))); }

INLINE lanes vec_less(vec a, vec b) { return OP(cmp)(a, b, _CMP_LT_OQ); }
INLINE vec vec_select(lanes chosen, vec a, vec b) { return OP(blendv)(b, a, chosen); }
INLINE vec vec_keep(lanes chosen, vec a) { return OP (and)(chosen, a); }
INLINE unsigned vec_nonzero_bits(vec a) {
    return (unsigned)OP(movemask)(OP(cmp)(a, vec_splat(0), _CMP_NEQ_UQ));
}

INLINE vec vec_shift_to_exponent(vec a) {
    return OP(castsi256)(SHIFT(l)(TO_BITS(a), MANTISSA_BITS));
}

INLINE vec vec_exponent(vec a) {
    vec biased = OP(castsi256)(SHIFT(r)(TO_BITS(a), MANTISSA_BITS));
    return vec_sub(OP(or)(biased, vec_splat(INTEGER_SHIFT)),
                   vec_splat(INTEGER_SHIFT + EXPONENT_BIAS));
}

INLINE vec low_halves(vec a, vec b) { return OP(permute2f128)(a, b, 0x20); }
INLINE vec high_halves(vec a, vec b) { return OP(permute2f128)(a, b, 0x31); }

#include "x86.h"

#if NNC_DOUBLE
INLINE real vec_total(vec a) {
    a = vec_add(a, high_halves(a, a));
    return _mm256_cvtsd_f64(vec_add(a, OP(permute)(a, 1)));
}

INLINE real vec_largest(vec a) {
    a = vec_max(a, high_halves(a, a));
    return _mm256_cvtsd_f64(vec_max(a, OP(permute)(a, 1)));
}

#else
INLINE real vec_total(vec a) {
    a = vec_add(a, high_halves(a, a));
    a = vec_add(a, OP(permute)(a, 0x4E));
    return _mm256_cvtss_f32(vec_add(a, OP(permute)(a, 0xB1)));
}

INLINE real vec_largest(vec a) {
    a = vec_max(a, high_halves(a, a));
    a = vec_max(a, OP(permute)(a, 0x4E));
    return _mm256_cvtss_f32(vec_max(a, OP(permute)(a, 0xB1)));
}

#endif

INLINE vec vec_totals(const vec v[LANES]) {
    vec first = add_within_few(v), second = add_within_few(v + LANES / 2);
    return vec_add(low_halves(first, second), high_halves(first, second));
}

INLINE void vec_transpose(vec v[LANES]) {
    transpose_within_few(v);
    transpose_within_few(v + LANES / 2);
    UNROLL
    for (int i = 0; i < LANES / 2; i++) {
        vec low = low_halves(v[i], v[i + LANES / 2]);
        v[i + LANES / 2] = high_halves(v[i], v[i + LANES / 2]);
        v[i] = low;
    }
}

INLINE half_vec load_half(const real *p, size_t n) {
    return n == FEW_LANES ? HALF(loadu)(p)
                          : HALF(maskload)(p, _mm256_castsi256_si128(TO_BITS(first_lanes(n))));
}

INLINE void vec_load_columns(const real *p, size_t stride, size_t n, vec v[FEW_LANES]) {
    UNROLL
    for (int i = 0; i < FEW_LANES; i++, p += stride)
        v[i] = JOIN_HALVES(load_half(p, n), load_half(p + FEW_LANES * stride, n));
    transpose_within_few(v);
}
