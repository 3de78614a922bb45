/* The losses, each beside its derivative, and softmax. */

/* Up to LANES rows of one vector each, transposed, so that what goes along a row is elementwise. */
INLINE void load_across(const real *rows, size_t count, size_t stride, vec v[LANES]) {
    UNROLL
    for (size_t i = 0; i < LANES; i++) v[i] = vec_load(rows + smaller(i, count - 1) * stride);
    vec_transpose(v);
}

INLINE void store_across(real *rows, size_t count, size_t stride, const vec across[LANES]) {
    vec v[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) v[i] = across[i];
    vec_transpose(v);
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
        if (i < count) vec_store(rows + i * stride, v[i]);
    }
}

/* Takes each row's largest from its transposed scores, and gives their powers, which may replace
 * them, and the sums of those. Each unit has `count` vectors, which go in step. */
INLINE void powers_across(const int count, vec *z, size_t width, vec *powers, vec *sum) {
    vec largest[MOST_IN_STEP];
    UNROLL
    for (int i = 0; i < count; i++) largest[i] = z[i], sum[i] = vec_splat(0);
    for (size_t j = 1; j < width; j++) {
        UNROLL
        for (int i = 0; i < count; i++) largest[i] = vec_max(largest[i], z[j * count + i]);
    }
    for (size_t j = 0; j < width; j++, z += count, powers += count) {
        vec shifted[MOST_IN_STEP], power[MOST_IN_STEP];
        UNROLL
        for (int i = 0; i < count; i++) shifted[i] = z[i] = vec_sub(z[i], largest[i]);
        exp_in_step(count, shifted, power);
        UNROLL
        for (int i = 0; i < count; i++) sum[i] = vec_add(sum[i], powers[i] = power[i]);
    }
}

INLINE void softmax_of_few(const int count, vec *z, size_t width) {
    vec inverse[MOST_IN_STEP];
    powers_across(count, z, width, z, inverse);
    UNROLL
    for (int i = 0; i < count; i++) inverse[i] = vec_div(vec_splat(1), inverse[i]);
    for (size_t j = 0; j < width; j++, z += count) {
        UNROLL
        for (int i = 0; i < count; i++) z[i] = vec_mul(z[i], inverse[i]);
    }
}

static void softmax(nnc_matrix scores, size_t rows, size_t width) {
    size_t i = 0;
    for (; width <= PANEL && i + LANES <= rows; i += LANES) {
        vec z[PANEL];
        ROLLED
        for (size_t j = 0; j < width; j += LANES)
            load_across(at(scores, i, j), LANES, scores.stride, z + j);
        softmax_of_few(1, z, width);
        ROLLED
        for (size_t j = 0; j < width; j += LANES)
            store_across(at(scores, i, j), LANES, scores.stride, z + j);
    }
    /* Each step of a row waits for the one before, so a few rows take each step together. */
    enum { TOGETHER = 8 };
    for (size_t count; i < rows; i += count) {
        real found[TOGETHER];
        count = smaller(rows - i, TOGETHER);
        for (size_t k = 0; k < count; k++) found[k] = largest_in(at(scores, i + k, 0), width);
        for (size_t k = 0; k < count; k++)
            found[k] = raise_row(true, at(scores, i + k, 0), width, found[k]);
        for (size_t k = 0; k < count; k++) divide_row(at(scores, i + k, 0), width, found[k]);
    }
}

/* The Jacobian of softmax is diag(p) - p p', which is symmetric, so this serves both directions. */
static void through_softmax(nnc_matrix values, size_t rows, size_t width, nnc_matrix outputs,
                            size_t repeat) {
    for (size_t i = 0; i < rows; i++) {
        real *v = at(values, i, 0);
        const real *p = at(outputs, i / repeat, 0);
        vec sum = vec_splat(0);
        for (size_t j = 0; j < width; j += LANES)
            sum = vec_fma(vec_load(v + j), vec_load(p + j), sum);
        vec mean = vec_splat(vec_total(sum));
        for (size_t j = 0; j < width; j += LANES)
            vec_store(v + j, vec_mul(vec_load(p + j), vec_sub(vec_load(v + j), mean)));
    }
}

/* Returns the loss of output x against target y, and gives its derivative by x. */
INLINE vec loss_of(const nnc_loss loss, vec parameter, vec x, vec y, vec *slope) {
    const vec zero = vec_splat(0), one = vec_splat(1), half = vec_splat(0.5f);
    const vec error = vec_sub(x, y);
    switch (loss) {
    case NNC_CROSS_ENTROPY: {
        /* -y ln s - (1 - y) ln(1 - s) = max(x, 0) - x y + ln(1 + e^-|x|), for s = sigmoid(x).
         * The large terms cancel before the small one joins them. */
        vec decay = exp_nonpositive(exponent_for(NNC_SIGMOID, x));
        *slope = vec_sub(sigmoid_from(x, decay), y);
        return vec_add(vec_fnma(x, y, vec_max(x, zero)), log1p_nonnegative(decay));
    }
    case NNC_ABSOLUTE:
        *slope =
            vec_sub(vec_keep(vec_less(zero, error), one), vec_keep(vec_less(error, zero), one));
        return vec_abs(error);
    case NNC_HUBER:
        /* With the error held within delta as c, both pieces are c (error - c / 2). */
        *slope = vec_max(vec_min(error, parameter), vec_sub(zero, parameter));
        return vec_mul(*slope, vec_fnma(*slope, half, error));
    case NNC_QUANTILE:
        *slope = vec_sub(vec_keep(vec_less(zero, error), vec_sub(one, parameter)),
                         vec_keep(vec_less(error, zero), parameter));
        return vec_mul(*slope, error);
    case NNC_POISSON: {
        vec rate = activate(NNC_EXP, x, slope);
        *slope = vec_sub(rate, y);
        return vec_fnma(x, y, rate);
    }
    case NNC_GIVEN: *slope = y; return vec_mul(x, y);
    default: *slope = error; return vec_mul(vec_mul(error, half), error);
    }
}

/* Writes the deltas of the vector at `place`, and returns its losses. */
INLINE vec compare_vector(const nnc_loss loss, const nnc_comparison *job, size_t place,
                          lanes within, vec weight) {
    real *delta = (real *)job->deltas + place;
    vec slope, value = loss_of(loss, vec_splat((real)job->objective->parameter),
                               vec_load((const real *)job->outputs.data + place),
                               vec_load((const real *)job->targets + place), &slope);
    if (!nnc_loss_takes_scores(loss) && nnc_has_slopes(job->activation))
        slope = vec_mul(slope, vec_load(delta));
    vec_store(delta, vec_keep(within, vec_mul(slope, weight)));
    return vec_keep(within, vec_mul(value, weight));
}

INLINE void compare_as(const nnc_loss loss, const nnc_comparison *job, nnc_range rows) {
    const real *weights = job->weights;
    real *losses = job->losses;
    if (job->outputs.stride == 1) {
        for (size_t i = rows.first; i < end_of(rows); i += LANES) {
            vec weight = weights ? vec_load(weights + i) : vec_splat(1);
            vec_store(losses + i,
                      compare_vector(loss, job, i, lanes_within(end_of(rows), i), weight));
        }
        return;
    }
    for (size_t i = rows.first; i < end_of(rows); i++) {
        vec weight = vec_splat(weights ? weights[i] : 1), sum = vec_splat(0);
        for (size_t j = 0; j < job->width; j += LANES)
            sum = vec_add(sum, compare_vector(loss, job, i * job->outputs.stride + j,
                                              lanes_within(job->width, j), weight));
        losses[i] = vec_total(sum);
    }
}

/* With s = z - max z, the loss is (sum y) ln(sum e^s) - sum y s, and delta is p (sum y) - y. */
typedef struct {
    vec powers, mass, scores; /* the sums of e^s, of y and of y s */
} softmax_sums;

INLINE vec softmax_loss(softmax_sums sums, vec weight) {
    const vec logarithm = log1p_nonnegative(vec_sub(sums.powers, vec_splat(1)));
    return vec_mul(weight, vec_sub(vec_mul(sums.mass, logarithm), sums.scores));
}

INLINE vec softmax_delta(vec power, vec share, vec y, vec weight) {
    return vec_mul(vec_sub(vec_mul(power, share), y), weight);
}

/* As many as are worth transposing, in whole vectors. */
enum { FEW_CLASSES = LANES > 8 ? LANES : PANEL };

INLINE void classes_across(const real *classes, size_t count, size_t end, size_t width, vec *y) {
    vec offset = vec_load_first(classes, count);
    for (size_t j = 0; j < padded(end); j++, offset = vec_sub(offset, vec_splat(1)))
        y[j] = vec_keep(vec_less(vec_abs(offset), vec_splat(j < width ? 0.5f : 0)), vec_splat(1));
}

/* For up to LANES rows of at most FEW_CLASSES. */
INLINE softmax_sums few_classes(const nnc_comparison *job, size_t first, size_t count, vec weight) {
    const size_t stride = job->outputs.stride, end = FEW_CLASSES == LANES ? LANES : job->width;
    vec z[FEW_CLASSES], y[FEW_CLASSES], powers[FEW_CLASSES], mass = vec_splat(0),
                                                             scores = vec_splat(0);
    size_t loaded = 0;
    ROLLED
    do {
        load_across(at(job->outputs, first, loaded), count, stride, z + loaded);
        if (!job->classes)
            load_across((const real *)job->targets + first * stride + loaded, count, stride,
                        y + loaded);
    } while ((loaded += LANES) < end);
    if (job->classes) classes_across((const real *)job->classes + first, count, end, job->width, y);
    vec sum;
    powers_across(1, z, job->width, powers, &sum);
    for (size_t j = 0; j < job->width; j++)
        mass = vec_add(mass, y[j]), scores = vec_fma(y[j], z[j], scores);
    const vec share = vec_div(mass, sum);
    for (size_t j = 0; j < job->width; j++) y[j] = softmax_delta(powers[j], share, y[j], weight);
    ROLLED
    for (size_t j = 0; j < end; j += LANES)
        store_across((real *)job->deltas + first * stride + j, count, stride, y + j);
    return (softmax_sums){sum, mass, scores};
}

/* For up to LANES rows, which take each step together, as in softmax. */
INLINE softmax_sums many_classes(const nnc_comparison *job, size_t first, size_t count,
                                 vec weight) {
    const size_t width = job->width, stride = job->outputs.stride;
    real weights[LANES], highest[LANES], totals[3][LANES] = {{0}};
    vec_store(weights, weight);
    for (size_t i = 0; i < count; i++)
        highest[i] = largest_in(at(job->outputs, first + i, 0), width);
    for (size_t i = 0; i < count; i++) {
        const real *z = at(job->outputs, first + i, 0),
                   *y = (const real *)job->targets + (first + i) * stride;
        real *delta = (real *)job->deltas + (first + i) * stride, total[LANES + 2];
        const vec largest = vec_splat(highest[i]);
        vec sums[3] = {vec_splat(0), vec_splat(0), vec_splat(0)};
        for (size_t j = 0; j < width; j += LANES) {
            vec shifted;
            const vec power = power_at(z, width, j, largest, &shifted);
            vec_store(delta + j, power);
            sums[0] = vec_add(sums[0], power);
            sums[1] = vec_add(sums[1], vec_load(y + j));
            sums[2] = vec_fma(vec_load(y + j), shifted, sums[2]);
        }
        store_totals(3, sums, total);
        UNROLL
        for (int k = 0; k < 3; k++) totals[k][i] = total[k];
    }
    for (size_t i = 0; i < count; i++) {
        const real *y = (const real *)job->targets + (first + i) * stride;
        real *delta = (real *)job->deltas + (first + i) * stride;
        const vec share = vec_splat(totals[1][i] / totals[0][i]);
        for (size_t j = 0; j < width; j += LANES)
            vec_store(delta + j, softmax_delta(vec_load(delta + j), share, vec_load(y + j),
                                               vec_splat(weights[i])));
    }
    return (softmax_sums){vec_load(totals[0]), vec_load(totals[1]), vec_load(totals[2])};
}

static void softmax_cross_entropy(const nnc_comparison *job, nnc_range rows) {
    for (size_t first = rows.first; first < end_of(rows); first += LANES) {
        const size_t count = smaller(end_of(rows) - first, LANES);
        const vec weight =
            job->weights ? vec_load_first((const real *)job->weights + first, count) : vec_splat(1);
        const softmax_sums sums = job->width <= FEW_CLASSES
                                      ? few_classes(job, first, count, weight)
                                      : many_classes(job, first, count, weight);
        vec_store_first((real *)job->losses + first, count, softmax_loss(sums, weight));
    }
}

INLINE void spread_classes(const nnc_comparison *job, nnc_range rows) {
    for (size_t i = rows.first; i < end_of(rows); i++) {
        real index = ((const real *)job->classes)[i],
             *row = (real *)job->targets + i * job->outputs.stride;
        for (size_t j = 0; j < job->width; j += LANES) vec_store(row + j, vec_splat(0));
        if (index >= 0 && index < (real)job->width) row[(int32_t)index] = 1;
    }
}

static void compare(const nnc_comparison *job, nnc_range rows) {
    const size_t stride = job->outputs.stride;
    const nnc_matrix outputs = matrix_at(at(job->outputs, rows.first, 0), stride);
    const bool is_softmax = job->activation == NNC_SOFTMAX;
    const bool is_fused = is_softmax && job->objective->loss == NNC_CROSS_ENTROPY;
    if (job->classes && !(is_fused && job->width <= FEW_CLASSES)) spread_classes(job, rows);
    if (is_fused) {
        softmax_cross_entropy(job, rows);
        return;
    }
    if (is_softmax) softmax(outputs, rows.count, job->width);
    /* The default has a copy to itself, as a tiny network would notice the choosing. */
    if (job->objective->loss == NNC_SQUARED)
        compare_as(NNC_SQUARED, job, rows);
    else
        compare_as(job->objective->loss, job, rows);
    if (is_softmax)
        through_softmax(matrix_at((real *)job->deltas + rows.first * stride, stride), rows.count,
                        job->width, outputs, 1);
}
