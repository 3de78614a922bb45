/* The vector vocabulary (see real.h) on AVX-512 F, DQ, BW and VL. */
#include "real.h"

#define TILE_SUMS 24
#define DOT_ROWS 5

#if NNC_DOUBLE
#define LANES 8
#define OP(name) _mm512_##name##_pd
#define COMPARE _mm512_cmp_pd_mask
#define SHUFFLE_QUARTERS _mm512_shuffle_f64x2
#define QUARTER(name) _mm_##name##_pd
#define SPREAD_QUARTER _mm512_broadcast_f64x2
#define INSERT_QUARTER _mm512_mask_broadcast_f64x2
typedef __m128d quarter;
typedef __m512d vec;
typedef __mmask8 lanes;
#else
#define LANES 16
#define OP(name) _mm512_##name##_ps
#define COMPARE _mm512_cmp_ps_mask
#define SHUFFLE_QUARTERS _mm512_shuffle_f32x4
#define QUARTER(name) _mm_##name##_ps
#define SPREAD_QUARTER _mm512_broadcast_f32x4
#define INSERT_QUARTER _mm512_mask_broadcast_f32x4
typedef __m128 quarter;
typedef __m512 vec;
typedef __mmask16 lanes;
#endif

INLINE lanes first_lanes(size_t n) { return (lanes)((1u << n) - 1); }
INLINE vec vec_splat(real x) { return OP(set1)(x); }
INLINE vec vec_load(const real *p) { return OP(loadu)(p); }
INLINE void vec_store(real *p, vec a) { OP(storeu)(p, a); }
INLINE vec vec_load_first(const real *p, size_t n) { return OP(maskz_loadu)(first_lanes(n), p); }
INLINE void vec_store_first(real *p, size_t n, vec a) { OP(mask_storeu)(p, first_lanes(n), a); }

INLINE vec vec_load_doubles(const double *p, size_t n) {
#if NNC_DOUBLE
    return vec_load_first(p, n);
#else
    const __m256 low = _mm512_cvtpd_ps(_mm512_maskz_loadu_pd((__mmask8)first_lanes(n), p));
    if (n <= 8) return _mm512_insertf32x8(vec_splat(0), low, 0);
    const __m256 high = _mm512_cvtpd_ps(_mm512_maskz_loadu_pd((__mmask8)first_lanes(n - 8), p + 8));
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
#endif
}

INLINE vec vec_add(vec a, vec b) { return OP(add)(a, b); }
INLINE vec vec_sub(vec a, vec b) { return OP(sub)(a, b); }
INLINE vec vec_mul(vec a, vec b) { return OP(mul)(a, b); }
INLINE vec vec_div(vec a, vec b) { return OP(div)(a, b); }
INLINE vec vec_sqrt(vec a) { return OP(sqrt)(a); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_abs(vec a) { return OP(abs)(a); }
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE vec vec_fnma(vec a, vec b, vec c) { return OP(fnmadd)(a, b, c); }
INLINE vec vec_flip_sign(vec a, vec b) { return OP(xor)(a, OP (and)(b, vec_splat(-0.0f))); }

INLINE lanes vec_less(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE vec vec_select(lanes chosen, vec a, vec b) { return OP(mask_blend)(chosen, b, a); }
INLINE vec vec_keep(lanes chosen, vec a) { return OP(maskz_mov)(chosen, a); }
INLINE unsigned vec_nonzero_bits(vec a) { return COMPARE(a, vec_splat(0), _CMP_NEQ_UQ); }
INLINE vec vec_exponent(vec a) { return OP(getexp)(a); }
INLINE real vec_total(vec a) { return OP(reduce_add)(a); }
INLINE real vec_largest(vec a) { return OP(reduce_max)(a); }

#include "x86.h"

/* Each quarter of the result is the sum of one vector's four. */
INLINE vec add_quarters(vec a, vec b, vec c, vec d) {
    vec ab = vec_add(SHUFFLE_QUARTERS(a, b, 0x44), SHUFFLE_QUARTERS(a, b, 0xEE));
    vec cd = vec_add(SHUFFLE_QUARTERS(c, d, 0x44), SHUFFLE_QUARTERS(c, d, 0xEE));
    return vec_add(SHUFFLE_QUARTERS(ab, cd, 0x88), SHUFFLE_QUARTERS(ab, cd, 0xDD));
}

#if NNC_DOUBLE
INLINE vec vec_shift_to_exponent(vec a) {
    return _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(a), MANTISSA_BITS));
}

#else
INLINE vec vec_shift_to_exponent(vec a) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), MANTISSA_BITS));
}

#define LOOKUP_LENGTH 32
INLINE vec vec_lookup(const real *table, vec a) {
    return OP(permutex2var)(vec_load(table), _mm512_castps_si512(a), vec_load(table + LANES));
}

INLINE vec vec_size_up_to(vec a, vec most) { return OP(range)(a, most, 0x0A); }
INLINE vec vec_scale(vec a, vec n) { return OP(scalef)(a, n); }
INLINE vec vec_past_half(vec a) { return OP(reduce)(a, 0x18); }

#define ESTIMATES_ROOTS
INLINE vec vec_inverse_root(vec a) { return OP(rsqrt14)(a); }
#endif

INLINE vec vec_totals(const vec v[LANES]) {
    return add_quarters(add_within_few(v), add_within_few(v + FEW_LANES),
                        add_within_few(v + 2 * FEW_LANES), add_within_few(v + 3 * FEW_LANES));
}

INLINE void vec_transpose(vec v[LANES]) {
    UNROLL
    for (int i = 0; i < LANES; i += FEW_LANES) transpose_within_few(v + i);
    UNROLL
    for (int i = 0; i < FEW_LANES; i++) {
        vec *a = v + i, *b = a + FEW_LANES, *c = b + FEW_LANES, *d = c + FEW_LANES;
        vec even_top = SHUFFLE_QUARTERS(*a, *b, 0x88), odd_top = SHUFFLE_QUARTERS(*a, *b, 0xDD);
        vec even_bottom = SHUFFLE_QUARTERS(*c, *d, 0x88);
        vec odd_bottom = SHUFFLE_QUARTERS(*c, *d, 0xDD);
        *a = SHUFFLE_QUARTERS(even_top, even_bottom, 0x88);
        *b = SHUFFLE_QUARTERS(odd_top, odd_bottom, 0x88);
        *c = SHUFFLE_QUARTERS(even_top, even_bottom, 0xDD);
        *d = SHUFFLE_QUARTERS(odd_top, odd_bottom, 0xDD);
    }
}

INLINE void vec_load_columns(const real *p, size_t stride, size_t n, vec v[FEW_LANES]) {
    UNROLL
    for (int i = 0; i < LANES; i++, p += stride) {
        const quarter part =
            n == FEW_LANES ? QUARTER(loadu)(p) : QUARTER(maskz_loadu)((__mmask8)first_lanes(n), p);
        const lanes place = (lanes)(first_lanes(FEW_LANES) << i / FEW_LANES * FEW_LANES);
        v[i % FEW_LANES] =
            i < FEW_LANES ? SPREAD_QUARTER(part) : INSERT_QUARTER(v[i % FEW_LANES], place, part);
    }
    transpose_within_few(v);
}

/* Two vectors hold half of the rows, and a permutation picks two of their columns. */
#define CLOSE_STRIDE 4
INLINE void vec_load_close_columns(const real *p, size_t stride, size_t n, vec v[CLOSE_STRIDE]) {
    enum { HALF = LANES / 2 };
    const vec row = BY_TYPE(_mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7),
                            _mm512_setr_pd(0, 1, 2, 3, 0, 1, 2, 3));
    /* The lowest bits of their mantissas number the elements. */
    const vec first =
        vec_select(first_lanes(HALF), vec_splat(INTEGER_SHIFT), vec_splat(INTEGER_SHIFT + 1));
    const vec left = vec_fma(row, vec_splat((real)(int)stride), first),
              places[] = {left, vec_add(left, vec_splat(2))};
    const uint64_t within = (UINT64_C(1) << ((HALF - 1) * stride + n)) - 1;
    vec pairs[2][2];
    UNROLL
    for (int half = 0; half < 2; half++, p += HALF * stride) {
        const vec low = OP(maskz_loadu)((lanes)within, p),
                  high = OP(maskz_loadu)((lanes)(within >> LANES), p + LANES);
        UNROLL
        for (int j = 0; j < 2; j++)
            pairs[j][half] = OP(permutex2var)(
                low, BY_TYPE(_mm512_castps_si512, _mm512_castpd_si512)(places[j]), high);
    }
    UNROLL
    for (int j = 0; j < 2; j++) {
        v[2 * j] = SHUFFLE_QUARTERS(pairs[j][0], pairs[j][1], 0x44);
        v[2 * j + 1] = SHUFFLE_QUARTERS(pairs[j][0], pairs[j][1], 0xEE);
    }
}
