/* The vector vocabulary (see real.h) in portable C, which is also valid C++.
 *
 * A vector is the compiler's own 16-byte type where the target is sure to have such registers, and
 * otherwise one real. The operators are the same for both. Nothing is fused. */
#include "real.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ + 0 || defined(__ASSOCIATIVE_MATH__) ||         \
    defined(_M_FP_FAST)
#error "Fast math breaks nnc's exponentials and missing values: add -fno-fast-math"
#endif

#define TILE_SUMS 8
#define DOT_ROWS 2

#if defined(__GNUC__) && !defined(NNC_SCALAR) &&                                                   \
    (defined(__SSE2__) || defined(__aarch64__) || defined(__wasm_simd128__))
#define LANES BY_TYPE(4, 2)
typedef real vec __attribute__((vector_size(16)));
/* Not 64-bit even for doubles: SSE2 cannot compare those, which crashes GCC 12 at -O1. */
typedef int32_t lanes __attribute__((vector_size(16)));
typedef BY_TYPE(uint32_t, uint64_t) vec_bits __attribute__((vector_size(16)));
#define LANE(a, i) (a)[i]
INLINE lanes vec_less(vec a, vec b) { return (lanes)(a < b); }
INLINE vec vec_select(lanes chosen, vec a, vec b) {
    return (vec)((chosen & (lanes)a) | (~chosen & (lanes)b));
}
#else
#define LANES 1
typedef real vec;
typedef bool lanes;
typedef BY_TYPE(uint32_t, uint64_t) vec_bits;
#define LANE(a, i) (a)
INLINE lanes vec_less(vec a, vec b) { return a < b; }
INLINE vec vec_select(lanes chosen, vec a, vec b) { return chosen ? a : b; }
#endif

INLINE vec_bits to_bits(vec a) {
    vec_bits bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

INLINE vec vec_load(const real *p) {
    vec a;
    memcpy(&a, p, sizeof a);
    return a;
}

INLINE vec from_bits(vec_bits bits) { return vec_load((const real *)(const void *)&bits); }
INLINE void vec_store(real *p, vec a) { memcpy(p, &a, sizeof a); }

/* Subtracting zero changes no value, not even -0, so it compiles to a broadcast. */
INLINE vec vec_splat(real x) {
    const vec zero = {0};
    return x - zero;
}

INLINE vec vec_add(vec a, vec b) { return a + b; }
INLINE vec vec_sub(vec a, vec b) { return a - b; }
INLINE vec vec_mul(vec a, vec b) { return a * b; }
INLINE vec vec_div(vec a, vec b) { return a / b; }
INLINE vec vec_fma(vec a, vec b, vec c) { return c + a * b; }
INLINE vec vec_fnma(vec a, vec b, vec c) { return c - a * b; }
INLINE vec vec_keep(lanes chosen, vec a) { return vec_select(chosen, a, vec_splat(0)); }
INLINE vec vec_flip_sign(vec a, vec b) {
    return from_bits(to_bits(a) ^ (to_bits(b) & to_bits(vec_splat(-0.0f))));
}
INLINE vec vec_abs(vec a) { return vec_flip_sign(a, a); }

INLINE vec vec_sqrt(vec a) {
    UNROLL
    for (int i = 0; i < LANES; i++) LANE(a, i) = BY_TYPE(sqrtf, sqrt)(LANE(a, i));
    return a;
}

/* SSE2 has an instruction for each of these, which compilers do not find. */
#if LANES > 1 && defined(__SSE2__)
#define SSE2_OP(name) BY_TYPE(__builtin_ia32_##name##ps, __builtin_ia32_##name##pd)
INLINE vec vec_min(vec a, vec b) { return SSE2_OP(min)(a, b); }
INLINE vec vec_max(vec a, vec b) { return SSE2_OP(max)(a, b); }
INLINE unsigned vec_nonzero_bits(vec a) {
    return (unsigned)SSE2_OP(movmsk)((vec)(a != vec_splat(0)));
}
#else
INLINE vec vec_min(vec a, vec b) { return vec_select(vec_less(a, b), a, b); }
INLINE vec vec_max(vec a, vec b) { return vec_select(vec_less(b, a), a, b); }
INLINE unsigned vec_nonzero_bits(vec a) {
    unsigned bits = 0;
    UNROLL
    for (int i = 0; i < LANES; i++) bits |= (unsigned)(LANE(a, i) != 0) << i;
    return bits;
}
#endif

INLINE vec vec_shift_to_exponent(vec a) { return from_bits(to_bits(a) << MANTISSA_BITS); }

INLINE vec vec_exponent(vec a) {
    vec biased = from_bits(to_bits(a) >> MANTISSA_BITS | to_bits(vec_splat(INTEGER_SHIFT)));
    return biased - vec_splat(INTEGER_SHIFT + EXPONENT_BIAS);
}

INLINE real vec_total(vec a) {
    real total = LANE(a, 0);
    UNROLL
    for (int i = 1; i < LANES; i++) total += LANE(a, i);
    return total;
}

INLINE real vec_largest(vec a) {
    real largest = LANE(a, 0);
    UNROLL
    for (int i = 1; i < LANES; i++) largest = LANE(a, i) > largest ? LANE(a, i) : largest;
    return largest;
}

INLINE void vec_transpose(vec v[LANES]) {
    vec rows[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) rows[i] = v[i];
    UNROLL
    for (int i = 0; i < LANES; i++) {
        UNROLL
        for (int j = 0; j < LANES; j++) LANE(v[i], j) = LANE(rows[j], i);
    }
}

#include "partial.h"
