/* The element type, chosen by NNC_DOUBLE, and what every vector header builds on.
 *
 * Each header in this folder defines the same vocabulary for one instruction set:
 *
 *   vec, LANES, lanes              a vector of reals, its length, and a choice of its lanes
 *   vec_splat, vec_load, vec_store no alignment is needed
 *   vec_load_first, vec_store_first   touch only the first n <= LANES elements; the rest load as 0
 *   vec_load_doubles               as vec_load_first, from float64
 *   vec_add, vec_sub, vec_mul, vec_div, vec_sqrt, vec_min, vec_max, vec_abs
 *   vec_fma, vec_fnma              c + a*b and c - a*b, fused where the hardware can
 *   vec_flip_sign(a, b)            a, negated where b is negative
 *   vec_less, first_lanes          make a choice of lanes; vec_select and vec_keep use one
 *   vec_nonzero_bits               bit i is set where lane i is not zero, as NaN is not
 *   vec_exponent                   floor(log2(x)) of a positive normal number
 *   vec_shift_to_exponent          moves the lowest bits into the exponent, over a zero mantissa
 *   vec_total, vec_largest         across the lanes, in a fixed order
 *   vec_totals                     the totals of LANES vectors, as one vector; see lane_at_turn
 *   vec_transpose                  of LANES vectors, in place
 *   vec_load_columns               the first n <= FEW_LANES columns of LANES rows, a vector each
 *
 * and what its registers can hold: TILE_SUMS, the accumulators of a dense tile, and DOT_ROWS, the
 * rows that meet four others in a tile of dot products.
 *
 * One that looks up a table as quickly as it multiplies also defines LOOKUP_LENGTH, and these:
 *
 *   vec_lookup(table, a)           the entries that the lowest bits of a's mantissas number
 *   vec_size_up_to(a, most)        the smaller of |a| and `most`
 *   vec_scale(a, n)                a times 2 to the power of n, rounded down
 *   vec_past_half(a)               a less the nearest multiple of a half, with ties to even
 *
 * One that defines CLOSE_STRIDE has vec_load_close_columns, which is a quicker vec_load_columns for
 * rows that lie at most so far apart.
 *
 * One that defines ESTIMATES_ROOTS has vec_inverse_root, which is 1 / sqrt(x) to 14 bits.
 *
 * One that defines GUARDS_REGISTERS has vacate_registers and keep_in_turn, which steer the
 * compiler.
 *
 * The kernels take LANES to be a power of two up to 16, and DOT_ROWS to be at most 5.
 */
#ifndef NNC_REAL_H
#define NNC_REAL_H

#if NNC_DOUBLE
typedef double real;
typedef int64_t real_bits;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define SMALLEST_NORMAL DBL_MIN
#define BY_TYPE(single, twice) twice
#else
typedef float real;
typedef int32_t real_bits;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define SMALLEST_NORMAL FLT_MIN
#define BY_TYPE(single, twice) single
#endif

/* As many as fill 16 bytes, among which shuffles are cheap. */
#define FEW_LANES (LANES > 1 ? BY_TYPE(4, 2) : 1)

/* At this magnitude the spacing of reals is 1, so the mantissa holds an integer. */
#define INTEGER_SHIFT ((real)((real_bits)1 << MANTISSA_BITS))

#if defined(__GNUC__)
#define PREFETCH(address, to_write) __builtin_prefetch(address, to_write, 2 + to_write)
#define PREFETCH_TO_L1(address) __builtin_prefetch(address, 0, 3)
#else
#define PREFETCH(address, to_write) (void)(address)
#define PREFETCH_TO_L1(address) (void)(address)
#endif

/* Tiles are functions of constant sizes, which must inline and unroll to stay in registers. */
/* APART keeps a long path out of its caller, whose short one then needs few registers. */
#if defined(__clang__)
#define INLINE static inline __attribute__((always_inline, unused))
#define APART static __attribute__((noinline))
/* A plain `unroll` would go by eights before inlining has given the size. */
#define UNROLL _Pragma("clang loop unroll(full)")
#define ROLLED
#elif defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline, unused))
#define APART static __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 32")
#define ROLLED _Pragma("GCC unroll 1") /* a loop that is left for the vectoriser */
#else
#define INLINE static __forceinline
#define APART static __declspec(noinline)
#define UNROLL
#define ROLLED
#endif

#endif
