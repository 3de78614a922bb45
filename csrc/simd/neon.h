/* The vector vocabulary (see real.h) on 64-bit Arm. */
#include "real.h"

#define TILE_SUMS 24
#define DOT_ROWS 5

#if NNC_DOUBLE
#define LANES 2
#define OP(name) v##name##q_f64
#define BITS(name) v##name##_u64
#define TO_BITS vreinterpretq_u64_f64
#define FROM_BITS vreinterpretq_f64_u64
typedef float64x2_t vec;
typedef uint64x2_t lanes;
#else
#define LANES 4
#define OP(name) v##name##q_f32
#define BITS(name) v##name##_u32
#define TO_BITS vreinterpretq_u32_f32
#define FROM_BITS vreinterpretq_f32_u32
typedef float32x4_t vec;
typedef uint32x4_t lanes;
#endif

INLINE vec vec_splat(real x) { return BY_TYPE(vdupq_n_f32, vdupq_n_f64)(x); }
INLINE vec vec_load(const real *p) { return OP(ld1)(p); }
INLINE void vec_store(real *p, vec a) { OP(st1)(p, a); }

INLINE vec vec_add(vec a, vec b) { return OP(add)(a, b); }
INLINE vec vec_sub(vec a, vec b) { return OP(sub)(a, b); }
INLINE vec vec_mul(vec a, vec b) { return OP(mul)(a, b); }
INLINE vec vec_div(vec a, vec b) { return OP(div)(a, b); }
INLINE vec vec_sqrt(vec a) { return OP(sqrt)(a); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_abs(vec a) { return OP(abs)(a); }
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(fma)(c, a, b); }
INLINE vec vec_fnma(vec a, vec b, vec c) { return OP(fms)(c, a, b); }

INLINE vec vec_flip_sign(vec a, vec b) {
    return FROM_BITS(BITS(eorq)(TO_BITS(a), BITS(andq)(TO_BITS(b), TO_BITS(vec_splat(-0.0f)))));
}

INLINE lanes vec_less(vec a, vec b) { return OP(clt)(a, b); }
INLINE vec vec_select(lanes chosen, vec a, vec b) { return OP(bsl)(chosen, a, b); }
INLINE vec vec_keep(lanes chosen, vec a) { return FROM_BITS(BITS(andq)(chosen, TO_BITS(a))); }
INLINE unsigned vec_nonzero_bits(vec a) {
    static const BY_TYPE(uint32_t, uint64_t) bit[4] = {1, 2, 4, 8};
    return (unsigned)BITS(addvq)(BITS(bicq)(BITS(ld1q)(bit), OP(ceqz)(a)));
}

INLINE vec vec_shift_to_exponent(vec a) {
    return FROM_BITS(BITS(shlq_n)(TO_BITS(a), MANTISSA_BITS));
}

INLINE vec vec_exponent(vec a) {
    lanes biased = BITS(shrq_n)(TO_BITS(a), MANTISSA_BITS);
    return vec_sub(BY_TYPE(vcvtq_f32_u32, vcvtq_f64_u64)(biased), vec_splat(EXPONENT_BIAS));
}

INLINE real vec_total(vec a) { return OP(addv)(a); }
INLINE real vec_largest(vec a) { return OP(maxv)(a); }

/* Interleaving the two halves of the rows, log2(LANES) times, transposes them. */
INLINE void vec_transpose(vec v[LANES]) {
    UNROLL
    for (int round = 1; round < LANES; round *= 2) {
        vec mixed[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            mixed[2 * i] = OP(zip1)(v[i], v[i + LANES / 2]);
            mixed[2 * i + 1] = OP(zip2)(v[i], v[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++) v[i] = mixed[i];
    }
}

#include "partial.h"
