/* The activations, each beside its derivative. Also valid C++. */

/* From e^-|z|, which cannot overflow, and keeps the relative precision of the lower tail. */
INLINE vec sigmoid_from(vec z, vec decay) {
    vec one = vec_splat(1);
    return vec_div(vec_select(vec_less(z, vec_splat(0)), decay, one), vec_add(one, decay));
}

INLINE vec decay_of(vec z) { return exp_nonpositive(vec_sub(vec_splat(0), vec_abs(z))); }

INLINE vec softplus_from(vec z, vec decay) {
    return vec_add(vec_max(z, vec_splat(0)), log1p_nonnegative(decay));
}

/* Returns g(z) and gives g'(z), which costs nothing if the caller ignores it. Softmax, which is not
 * a function of one z, passes through. */
INLINE vec activate(nnc_activation activation, vec z, vec *slope) {
    const vec zero = vec_splat(0), one = vec_splat(1);
    const lanes positive = vec_less(zero, z);
    switch (activation) {
    case NNC_SIGMOID: {
        vec a = sigmoid_from(z, decay_of(z));
        *slope = vec_mul(a, vec_sub(one, a));
        return a;
    }
    case NNC_TANH: {
        /* tanh |z| = -m / (2 + m), for m = e^(-2|z|) - 1 */
        vec m = expm1_nonpositive(vec_mul(vec_abs(z), vec_splat(-2)));
        vec a = vec_flip_sign(vec_div(m, vec_sub(vec_splat(-2), m)), z);
        *slope = vec_fnma(a, a, one);
        return a;
    }
    case NNC_RELU: *slope = vec_keep(positive, one); return vec_max(z, zero);
    case NNC_LEAKY_RELU:
        *slope = vec_select(positive, one, vec_splat((real)0.01));
        return vec_mul(z, *slope);
    case NNC_ELU: {
        vec m = expm1_nonpositive(vec_min(z, zero));
        *slope = vec_add(m, one);
        return vec_select(positive, z, m);
    }
    case NNC_GELU: {
        /* z P(z) = max(z, 0) - |z| P(-|z|), which never subtracts from 1 */
        vec size = vec_abs(z);
        vec bell = exp_nonpositive(vec_mul(vec_mul(z, vec_splat(-0.5f)), z));
        vec tail = normal_tail(size, bell);
        vec density = vec_mul(bell, vec_splat((real)0.3989422804014327));
        *slope = vec_fma(z, density, vec_select(positive, vec_sub(one, tail), tail));
        return vec_fnma(size, tail, vec_max(z, zero));
    }
    case NNC_SILU: {
        vec gate = sigmoid_from(z, decay_of(z)), a = vec_mul(z, gate);
        *slope = vec_fma(a, vec_sub(one, gate), gate);
        return a;
    }
    case NNC_SOFTPLUS: {
        vec decay = decay_of(z);
        *slope = sigmoid_from(z, decay);
        return softplus_from(z, decay);
    }
    case NNC_EXP: return *slope = exp_any(z);
    default: *slope = one; return z;
    }
}

INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* The lanes of the vector at `column` that lie within a row of `width`. */
INLINE lanes lanes_within(size_t width, size_t column) {
    return first_lanes(smaller(width - column, LANES));
}

INLINE real largest_in(const real *z, size_t width) {
    vec first = vec_splat(z[0]), largest = first;
    for (size_t j = 0; j < width; j += LANES)
        largest = vec_max(largest, vec_select(lanes_within(width, j), vec_load(z + j), first));
    return vec_largest(largest);
}

/* Softmax of one padded row, in place. Taking the largest score away keeps each power within 1. */
INLINE void softmax_row(real *z, size_t width) {
    vec largest = vec_splat(largest_in(z, width)), sum = vec_splat(0);
    for (size_t j = 0; j < width; j += LANES) {
        vec shifted = vec_keep(lanes_within(width, j), vec_sub(vec_load(z + j), largest));
        vec power = vec_keep(lanes_within(width, j), exp_nonpositive(shifted));
        vec_store(z + j, power);
        sum = vec_add(sum, power);
    }
    vec inverse = vec_splat(1 / vec_total(sum));
    for (size_t j = 0; j < width; j += LANES) vec_store(z + j, vec_mul(vec_load(z + j), inverse));
}

/* Stays zero while every value that it is shown is finite, and is NaN ever after. */
INLINE vec witness(vec record, vec value) { return vec_fma(value, vec_splat(0), record); }
INLINE bool saw_only_finite(vec record) { return vec_nonzero_bits(record) == 0; }
