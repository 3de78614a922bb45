/* Exponentials, the logarithm and the normal tail, on vectors. Also valid C++.
 * The polynomials are Chebyshev fits, highest power first. */

INLINE vec polynomial(vec x, const real *coefficients, int count) {
    vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Adding this to x rounds it to an integer n, and leaves the biased exponent of 2^n in the low
 * bits. */
#define ROUNDER ((real)1.5 * INTEGER_SHIFT + EXPONENT_BIAS)

#define LOG2_E ((real)1.4426950408889634)

/* ln 2 is in two parts, the first so short that its product with n is exact. */
INLINE vec less_multiple_of_ln2(vec x, vec n) {
    x = vec_fnma(n, vec_splat(BY_TYPE(0.693359375f, 0.69314718036912381649)), x);
    return vec_fnma(n, vec_splat(BY_TYPE(-2.12194440e-4f, 1.90821492927058770002e-10)), x);
}

/* Here 2^n has the biased exponent 0, which is zero; and there e^x overflows. */
#define EXP_LOWEST BY_TYPE(-88.0f, -709.0)
#define EXP_HIGHEST BY_TYPE(89.0f, 710.0)

/* e^x as 2^n (1 + fraction), where `rounded` is n + ROUNDER. */
typedef struct {
    vec fraction, rounded;
} exponential;

enum { MOST_IN_STEP = 4 };

/* Writes each x as n ln 2 + r with |r| <= ln 2 / 2. This is a longer chain of dependent operations
 * than a processor looks ahead, so several vectors go through it in step. */
INLINE void reduce(const int count, const vec *x, exponential *e) {
/* (e^r - 1 - r) / r^2 */
#if NNC_DOUBLE
    static const real fit[] = {2.0914728984148773e-9,
                               2.5105275841936967e-8,
                               2.7557273542102105e-7,
                               2.7557255258759863e-6,
                               2.4801587325627419e-5,
                               1.9841269874932201e-4,
                               1.3888888888883726e-3,
                               8.3333333333261032e-3,
                               0.04166666666666667,
                               0.16666666666666671,
                               0.5};
#else
    static const real fit[] = {0.00139262249f, 0.00836321214f, 0.0416665544f, 0.166665768f, 0.5f};
#endif
    vec r[MOST_IN_STEP], n[MOST_IN_STEP], sum[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) r[i] = vec_max(x[i], vec_splat(EXP_LOWEST));
    UNROLL
    for (int i = 0; i < count; i++)
        e[i].rounded = vec_fma(r[i], vec_splat(LOG2_E), vec_splat(ROUNDER));
    UNROLL
    for (int i = 0; i < count; i++) n[i] = vec_sub(e[i].rounded, vec_splat(ROUNDER));
    UNROLL
    for (int i = 0; i < count; i++) r[i] = less_multiple_of_ln2(r[i], n[i]);
    UNROLL
    for (int k = 0; k < COUNT(fit); k++) {
        const vec coefficient = vec_splat(fit[k]);
        UNROLL
        for (int i = 0; i < count; i++)
            sum[i] = k ? vec_fma(sum[i], r[i], coefficient) : coefficient;
    }
    UNROLL
    for (int i = 0; i < count; i++) e[i].fraction = vec_fma(vec_mul(r[i], r[i]), sum[i], r[i]);
}

/* This and the next are for x <= 0. */
INLINE vec exp_of(exponential e) {
    return vec_mul(vec_add(e.fraction, vec_splat(1)), vec_shift_to_exponent(e.rounded));
}

/* 2^n fraction + (2^n - 1) keeps its precision near zero, where n is 0. */
INLINE vec expm1_of(exponential e) {
    vec power = vec_shift_to_exponent(e.rounded);
    return vec_fma(power, e.fraction, vec_sub(power, vec_splat(1)));
}

/* For any x up to EXP_HIGHEST. Just below overflow 2^n is itself too large, so a positive x takes
 * 2^(n-1) and doubles it. */
INLINE vec exp_of_any(vec x, exponential e) {
    vec positive = vec_keep(vec_less(vec_splat(0), x), vec_splat(1));
    e.rounded = vec_sub(e.rounded, positive);
    return vec_mul(exp_of(e), vec_add(positive, vec_splat(1)));
}

/* For x <= 0. */
INLINE void exp_in_step(const int count, const vec *x, vec *power) {
#if defined(LOOKUP_LENGTH)
    /* With n in 32nds, r is so small that a parabola fits e^r. */
    static const real roots_of_two[LOOKUP_LENGTH] = {
        1,          1.0218972f, 1.0442737f, 1.0671405f, 1.0905077f, 1.1143868f, 1.1387886f,
        1.1637249f, 1.1892071f, 1.2152474f, 1.2418578f, 1.269051f,  1.2968396f, 1.3252367f,
        1.3542556f, 1.38391f,   1.4142135f, 1.4451808f, 1.4768262f, 1.5091645f, 1.5422108f,
        1.5759809f, 1.6104903f, 1.6457555f, 1.6817929f, 1.7186193f, 1.7562522f, 1.7947091f,
        1.8340081f, 1.8741677f, 1.9152066f, 1.9571441f};
    static const real fit[] = {0.5000037f, 1.0000147f}; /* (e^r - 1) / r */
    const vec rounder = vec_splat(1.5f * INTEGER_SHIFT / LOOKUP_LENGTH);
    vec r[MOST_IN_STEP], n[MOST_IN_STEP], root[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) r[i] = vec_max(x[i], vec_splat(EXP_LOWEST));
    UNROLL
    for (int i = 0; i < count; i++) root[i] = vec_fma(r[i], vec_splat(LOG2_E), rounder);
    UNROLL
    for (int i = 0; i < count; i++)
        n[i] = vec_sub(root[i], rounder), root[i] = vec_lookup(roots_of_two, root[i]);
    UNROLL
    for (int i = 0; i < count; i++) r[i] = less_multiple_of_ln2(r[i], n[i]);
    UNROLL
    for (int i = 0; i < count; i++)
        power[i] = vec_scale(
            vec_fma(vec_mul(root[i], r[i]), polynomial(r[i], fit, COUNT(fit)), root[i]), n[i]);
#else
    exponential e[MOST_IN_STEP];
    reduce(count, x, e);
    UNROLL
    for (int i = 0; i < count; i++) power[i] = exp_of(e[i]);
#endif
}

INLINE vec exp_nonpositive(vec x) {
    vec power;
    exp_in_step(1, &x, &power);
    return power;
}

/* r coth(r / k), for |r| <= k ln 2 / 4. It is even, so its series is short. */
INLINE vec times_coth(vec r, const real k) {
    /* for k = 1, in r^2 */
#if NNC_DOUBLE
    static const real fit[] = {2.121579360295946e-05, -0.00021163595318832105,
                               0.0021164020706737627, -0.02222222222205029,
                               0.3333333333333332,    1};
#else
    static const real fit[] = {-0.0221587103f, 0.333333095f, 1};
#endif
    real scaled[COUNT(fit)], factor = k;
    UNROLL
    for (int i = COUNT(fit) - 1; i >= 0; i--, factor /= k * k) scaled[i] = fit[i] * factor;
    return polynomial(vec_mul(r, r), scaled, COUNT(fit));
}

/* Writes each z as r - n ln 2. With s = r coth(r / 2) + r, e^-z is 2^n (s - 2 r) / s, so that one
 * division serves it and the sigmoid. At the limits of z, 2^n is infinity and zero. */
INLINE void sigmoid_in_step(const int count, const vec *z, vec *a) {
    vec r[MOST_IN_STEP], rounded[MOST_IN_STEP], s[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++)
        r[i] = vec_min(vec_max(z[i], vec_splat(-EXP_HIGHEST)), vec_splat(-EXP_LOWEST));
    UNROLL
    for (int i = 0; i < count; i++)
        rounded[i] = vec_fnma(r[i], vec_splat(LOG2_E), vec_splat(ROUNDER));
    UNROLL
    for (int i = 0; i < count; i++)
        r[i] = less_multiple_of_ln2(r[i], vec_sub(vec_splat(ROUNDER), rounded[i]));
    UNROLL
    for (int i = 0; i < count; i++) s[i] = vec_add(times_coth(r[i], 2), r[i]);
    UNROLL
    for (int i = 0; i < count; i++) {
        const vec less = vec_sub(s[i], vec_add(r[i], r[i]));
        a[i] = vec_div(s[i], vec_fma(vec_shift_to_exponent(rounded[i]), less, s[i]));
    }
}

#if defined(LOOKUP_LENGTH)
/* Writes each z as n / 2 + r. With q = r coth r and t = tanh(n / 2), the formula for the tanh of a
 * sum gives (t q + r) / (t r + q). That is within 1, since |r| < q, and q is even, so its series is
 * short. Past the table t is 1, and r cancels. */
INLINE void tanh_in_step(const int count, const vec *z, vec *a) {
    static const real at_halves[LOOKUP_LENGTH] = {
        0,           0.46211717f, 0.7615942f,  0.90514827f, 0.9640276f,  0.9866143f, 0.9950548f,
        0.9981779f,  0.9993293f,  0.99975324f, 0.9999092f,  0.9999666f,  0.9999877f, 0.99999547f,
        0.99999833f, 0.9999994f,  0.99999976f, 0.99999994f, 0.99999994f, 1,          1};
    static const real fit[] = {-0.02208f, 0.33333225f, 1}; /* q, in r^2 */
    const vec rounder = vec_splat(0.75f * INTEGER_SHIFT);
    vec r[MOST_IN_STEP], t[MOST_IN_STEP], q[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) t[i] = vec_size_up_to(z[i], vec_splat(10));
    UNROLL
    for (int i = 0; i < count; i++) r[i] = vec_past_half(z[i]);
    UNROLL
    for (int i = 0; i < count; i++) t[i] = vec_add(t[i], rounder);
    UNROLL
    for (int i = 0; i < count; i++) t[i] = vec_flip_sign(vec_lookup(at_halves, t[i]), z[i]);
    UNROLL
    for (int i = 0; i < count; i++) q[i] = polynomial(vec_mul(r[i], r[i]), fit, COUNT(fit));
    UNROLL
    for (int i = 0; i < count; i++)
        a[i] = vec_div(vec_fma(t[i], q[i], r[i]), vec_fma(t[i], r[i], q[i]));
}
#else
/* Writes each |z| as n ln 2 / 2 + r. With q = r coth r and m = (2^n - 1) / 2, the formula for the
 * tanh of a sum gives (m (q + r) + r) / (m (q + r) + q). That is at most 1, since r < q. tanh is
 * flat wherever the low part of ln 2 would show. */
INLINE void tanh_in_step(const int count, const vec *z, vec *a) {
    const vec rounder = vec_splat(ROUNDER - 1), half = vec_splat(0.5f);
    vec r[MOST_IN_STEP], m[MOST_IN_STEP], q[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) r[i] = vec_min(vec_abs(z[i]), vec_splat(20));
    UNROLL
    for (int i = 0; i < count; i++)
        m[i] = vec_fma(r[i], vec_splat((real)2.8853900817779268), rounder);
    UNROLL
    for (int i = 0; i < count; i++)
        r[i] = vec_fnma(vec_sub(m[i], rounder), vec_splat((real)0.34657359027997265), r[i]);
    UNROLL
    for (int i = 0; i < count; i++) m[i] = vec_sub(vec_shift_to_exponent(m[i]), half);
    UNROLL
    for (int i = 0; i < count; i++) q[i] = times_coth(r[i], 1);
    UNROLL
    for (int i = 0; i < count; i++) {
        const vec sum = vec_add(q[i], r[i]);
        a[i] = vec_flip_sign(vec_div(vec_fma(m[i], sum, r[i]), vec_fma(m[i], sum, q[i])), z[i]);
    }
}

#endif

/* Writes 1 + x as 2^n (1 + f) with 1 + f between the roots of 1/2 and 2, without rounding 1 + x.
 * Then ln(1 + f) = 2 atanh(s), for s = f / (2 + f). */
INLINE vec log1p_nonnegative(vec x) {
    /* (2 atanh(s) - 2 s) / s^3, in s^2 */
#if NNC_DOUBLE
    static const real fit[] = {0.14619343453512615, 0.15331487235865733, 0.18182896183483087,
                               0.22222211037816588, 0.28571428626570204, 0.39999999999898192,
                               0.66666666666666697};
#else
    static const real fit[] = {0.295821589f, 0.399887318f, 0.666666852f};
#endif
    vec root2 = vec_splat((real)1.4142135623730951);
    vec n = vec_exponent(vec_fma(x, root2, root2));
    vec inverse_power = vec_shift_to_exponent(vec_sub(vec_splat(ROUNDER), n));
    vec f = vec_fma(x, inverse_power, vec_sub(inverse_power, vec_splat(1)));
    vec s = vec_div(f, vec_add(f, vec_splat(2))), square = vec_mul(s, s);
    vec logarithm = vec_fma(vec_mul(s, square), polynomial(square, fit, COUNT(fit)), vec_add(s, s));
    return vec_fma(n, vec_splat((real)0.6931471805599453), logarithm);
}

/* The normal distribution's mass above x >= 0, given the bell e^(-x^2 / 2). Their ratio is smooth
 * in t = 4 / (4 + x). The fit ends at 6, or 9 in float64, where the mass is far below an epsilon.
 */
INLINE vec normal_tail(vec x, vec bell) {
    /* the ratio over t, in t - 3/4 */
#if NNC_DOUBLE
    static const real fit[] = {
        -0.00255685379496113,   -0.002248267224352969,  0.0035487515689732567,
        0.00021902544724267147, -0.0061637891526732606, 0.0052026998997789274,
        0.008116509599431429,   -0.01626112742300154,   -0.008403082255150676,
        0.039917720865292765,   0.011856874104875558,   -0.1005613422179767,
        -0.0715733443876211,    0.24187330123933526,    0.6288256330941698,
        0.7627273198757792,     0.5833326421907167,     0.295819323437046};
#else
    static const real fit[] = {-0.0956129375f, -0.0704588689f, 0.241655901f, 0.628800127f,
                               0.762730716f,   0.583332686f,   0.295819316f};
#endif
    vec t = vec_div(vec_splat(4), vec_add(x, vec_splat(4)));
    return vec_mul(vec_mul(t, bell), polynomial(vec_sub(t, vec_splat(0.75f)), fit, COUNT(fit)));
}
