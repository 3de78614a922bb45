/* The activations, each beside its derivative. Also valid C++. */

/* From e^-|z|, which cannot overflow, and keeps the relative precision of the lower tail. */
INLINE vec sigmoid_from(vec z, vec decay) {
    vec one = vec_splat(1);
    return vec_div(vec_select(vec_less(z, vec_splat(0)), decay, one), vec_add(one, decay));
}

/* An activation takes at most one exponential, which is of this. */
INLINE vec exponent_for(nnc_activation activation, vec z) {
    switch (activation) {
    case NNC_ELU: return vec_min(z, vec_splat(0));
    case NNC_GELU: return vec_mul(vec_mul(z, vec_splat(-0.5f)), z);
    case NNC_EXP: return vec_min(z, vec_splat(EXP_HIGHEST));
    default: return vec_sub(vec_splat(0), vec_abs(z));
    }
}

/* Returns g(z) and gives g'(z), which costs nothing if the caller ignores it. Not for tanh.
 * The `power` is e to `exponent_for`, less 1 for ELU; or the sigmoid, for itself and SiLU. Softmax,
 * which is not a function of one z, passes through. */
INLINE vec activate_from(nnc_activation activation, vec z, vec power, vec *slope) {
    const vec zero = vec_splat(0), one = vec_splat(1);
    const lanes positive = vec_less(zero, z);
    switch (activation) {
    case NNC_SIGMOID: *slope = vec_mul(power, vec_sub(one, power)); return power;
    case NNC_RELU: *slope = vec_keep(positive, one); return vec_max(z, zero);
    case NNC_LEAKY_RELU: {
        const vec leak = vec_splat((real)0.01);
        *slope = vec_select(positive, one, leak);
        return vec_max(z, vec_mul(z, leak));
    }
    case NNC_ELU: *slope = vec_add(power, one); return vec_select(positive, z, power);
    case NNC_GELU: {
        /* z P(z) = max(z, 0) - |z| P(-|z|), which never subtracts from 1 */
        vec size = vec_abs(z);
        vec tail = normal_tail(size, power);
        vec density = vec_mul(power, vec_splat((real)0.3989422804014327));
        *slope = vec_fma(z, density, vec_select(positive, vec_sub(one, tail), tail));
        return vec_fnma(size, tail, vec_max(z, zero));
    }
    case NNC_SILU: {
        vec a = vec_mul(z, power);
        *slope = vec_fma(a, vec_sub(one, power), power);
        return a;
    }
    case NNC_SOFTPLUS:
        *slope = sigmoid_from(z, power);
        return vec_add(vec_max(z, zero), log1p_nonnegative(power));
    case NNC_EXP: return *slope = power;
    default: *slope = one; return z;
    }
}

INLINE void activate_in_step(nnc_activation activation, const int count, const vec *z, vec *a,
                             vec *slope) {
    if (activation == NNC_TANH) {
        tanh_in_step(count, z, a);
        UNROLL
        for (int i = 0; i < count; i++) slope[i] = vec_fnma(a[i], a[i], vec_splat(1));
        return;
    }
    vec x[MOST_IN_STEP], power[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) power[i] = x[i] = exponent_for(activation, z[i]);
    if (activation == NNC_ELU || activation == NNC_EXP) {
        exponential e[MOST_IN_STEP];
        reduce(count, x, e);
        UNROLL
        for (int i = 0; i < count; i++)
            power[i] = activation == NNC_ELU ? expm1_of(e[i]) : exp_of_any(z[i], e[i]);
    } else if (activation == NNC_SIGMOID || activation == NNC_SILU) {
        sigmoid_in_step(count, z, power);
    } else if (activation == NNC_GELU || activation == NNC_SOFTPLUS) {
        exp_in_step(count, x, power);
    }
    UNROLL
    for (int i = 0; i < count; i++) a[i] = activate_from(activation, z[i], power[i], &slope[i]);
}

INLINE vec activate(nnc_activation activation, vec z, vec *slope) {
    vec a;
    activate_in_step(activation, 1, &z, &a, slope);
    return a;
}

INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* The lanes of the vector at `column` that lie within a row of `width`. */
INLINE lanes lanes_within(size_t width, size_t column) {
    return first_lanes(smaller(width - column, LANES));
}

INLINE real largest_in(const real *z, size_t width) {
    const size_t last = (width - 1) / LANES * LANES;
    vec largest = vec_select(lanes_within(width, last), vec_load(z + last), vec_splat(z[0]));
    for (size_t j = 0; j < last; j += LANES) largest = vec_max(largest, vec_load(z + j));
    return vec_largest(largest);
}

/* e to a vector of scores, which are `shifted` by their row's largest to keep that within 1. Both
 * are 0 past the row's end. */
INLINE vec power_at(const real *z, size_t width, size_t column, vec largest, vec *shifted) {
    const lanes within = lanes_within(width, column);
    *shifted = vec_keep(within, vec_sub(vec_load(z + column), largest));
    return vec_keep(within, exp_nonpositive(*shifted));
}

/* Turns a padded row of scores into their powers, and returns the sum of those. Pairs of vectors
 * give the same bits, and repay their code only in a batch. */
INLINE real raise_row(const bool in_pairs, real *z, size_t width, real largest) {
    const vec top = vec_splat(largest);
    vec sum = vec_splat(0);
    size_t first = 0;
    for (; in_pairs && first + 2 * LANES <= width; first += 2 * LANES) {
        vec pair[2] = {vec_sub(vec_load(z + first), top),
                       vec_sub(vec_load(z + first + LANES), top)};
        exp_in_step(2, pair, pair);
        vec_store(z + first, pair[0]), vec_store(z + first + LANES, pair[1]);
        sum = vec_add(vec_add(sum, pair[0]), pair[1]);
    }
    for (size_t j = first; j < width; j += LANES) {
        vec shifted;
        const vec power = power_at(z, width, j, top, &shifted);
        vec_store(z + j, power);
        sum = vec_add(sum, power);
    }
    /* A short row is added in order, as it is when a batch of them lies transposed. */
    const bool is_short = width <= NNC_PANEL_VECTORS * LANES;
    real total = is_short ? z[0] : vec_total(sum);
    for (size_t j = 1; is_short && j < width; j++) total += z[j];
    return total;
}

INLINE void divide_row(real *z, size_t width, real total) {
    const vec inverse = vec_splat(1 / total);
    for (size_t j = 0; j < width; j += LANES) vec_store(z + j, vec_mul(vec_load(z + j), inverse));
}

INLINE void softmax_row(real *z, size_t width) {
    divide_row(z, width, raise_row(false, z, width, largest_in(z, width)));
}

/* Stays zero while every value that it is shown is finite, and is NaN ever after. */
INLINE vec witness(vec record, vec value) { return vec_fma(value, vec_splat(0), record); }
INLINE bool saw_only_finite(vec record) { return vec_nonzero_bits(record) == 0; }
