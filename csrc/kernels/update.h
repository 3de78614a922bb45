/* The optimisers' update, written once. It runs on a strip of the gradient as soon as that is
 * summed, or on a whole gradient that was stored. */

INLINE vec constant(const nnc_update *u, nnc_constant name) {
    return vec_splat(u->constants.BY_TYPE(f32, f64)[name]);
}

/* 2 sqrt(square) + epsilon. It is NaN for an infinite square, which would otherwise leave its
 * weight finite, and frozen. */
INLINE vec adam_divisor(vec square, vec epsilon) {
#if defined(ESTIMATES_ROOTS)
    /* A step of Newton's method comes within 2 ulp, and leaves the divider free for the quotient.
     * The factor of 2 saves it a multiplication. */
    const vec inverse = vec_inverse_root(vec_max(square, vec_splat(SMALLEST_NORMAL)));
    const vec root = vec_mul(square, inverse);
    return vec_fma(root, vec_fnma(root, inverse, vec_splat(3)), epsilon);
#else
    return vec_fma(vec_sqrt(square), vec_splat(2), vec_add(epsilon, vec_sub(square, square)));
#endif
}

/* Without `decays`, the scale is folded into the other constants. */
INLINE bool update_as(const nnc_action action, const bool decays, const nnc_update *u,
                      nnc_matrix sums, nnc_piece piece) {
    const vec scale = constant(u, NNC_SCALE), l2 = constant(u, NNC_L2),
              kept = constant(u, NNC_KEPT);
    const vec rate = constant(u, NNC_RATE), epsilon = constant(u, NNC_EPSILON);
    const vec beta1 = constant(u, NNC_BETA1), beta2 = constant(u, NNC_BETA2);
    const vec gain1 = vec_mul(constant(u, NNC_GAIN1), decays ? vec_splat(1) : scale);
    const vec gain2 = vec_mul(constant(u, NNC_GAIN2), decays ? vec_splat(1) : scale);
    const bool nesterov = u->nesterov;
    const real *from = u->from;
    real *to = u->to, *first = u->first, *second = u->second;
    vec record = vec_splat(0);
    for (size_t i = 0; i < piece.rows; i++) {
        const real *row = at(sums, i, 0);
        size_t place = piece.offset + i * piece.stride;
        for (size_t j = 0; j < piece.columns; j += LANES, place += LANES) {
            const vec sum = vec_load(row + j);
            if (action == NNC_STORE || action == NNC_ACCUMULATE) {
                vec_store(to + place,
                          action == NNC_STORE ? sum : vec_add(vec_load(to + place), sum));
                continue;
            }
            vec weight = vec_load(from + place), direction;
            if (decays)
                direction = vec_fma(sum, scale, vec_mul(weight, l2));
            else
                direction = action == NNC_ADAPT ? sum : vec_mul(sum, scale);
            if (action == NNC_MOMENTUM) {
                vec velocity = vec_fma(vec_load(first + place), beta1, direction);
                vec_store(first + place, velocity);
                direction = nesterov ? vec_fma(velocity, beta1, direction) : velocity;
            } else if (action == NNC_ADAPT) {
                vec mean = vec_fma(direction, gain1, vec_mul(vec_load(first + place), beta1));
                vec part = vec_mul(direction, gain2);
                vec square = vec_fma(part, part, vec_mul(vec_load(second + place), beta2));
                vec_store(first + place, mean);
                vec_store(second + place, square);
                direction = vec_div(mean, adam_divisor(square, epsilon));
            }
            if (action != NNC_REPORT)
                weight = vec_fnma(direction, rate, decays ? vec_mul(weight, kept) : weight);
            else
                weight = direction;
            vec_store(to + place, weight);
            record = vec_add(record, vec_sub(weight, weight)); /* the FMA units are the busier */
        }
    }
    return saw_only_finite(record);
}

INLINE bool update_with(const nnc_action action, const nnc_update *u, nnc_matrix sums,
                        nnc_piece piece) {
    return u->decays && !piece.biases ? update_as(action, true, u, sums, piece)
                                      : update_as(action, false, u, sums, piece);
}

static bool update(const nnc_update *u, nnc_matrix sums, const nnc_piece *given) {
    nnc_piece piece = *given;
    if (sums.stride == piece.stride && padded(piece.columns) == piece.stride)
        piece.columns = piece.rows * piece.stride, piece.rows = 1;
    switch (u->action) {
    case NNC_STORE: return update_as(NNC_STORE, false, u, sums, piece);
    case NNC_ACCUMULATE: return update_as(NNC_ACCUMULATE, false, u, sums, piece);
    case NNC_REPORT: return update_with(NNC_REPORT, u, sums, piece);
    case NNC_DESCEND: return update_with(NNC_DESCEND, u, sums, piece);
    case NNC_MOMENTUM: return update_with(NNC_MOMENTUM, u, sums, piece);
    default: return update_with(NNC_ADAPT, u, sums, piece);
    }
}

/* to = x + y, for whole vectors. */
INLINE void add_run(const real *x, const real *y, size_t count, real *to) {
    for (size_t j = 0; j < count; j += LANES)
        vec_store(to + j, vec_add(vec_load(x + j), vec_load(y + j)));
}

APART bool update_from_several(const nnc_update *u, const nnc_partials *partials, nnc_piece piece) {
    enum { AT_ONCE = 16 * PANEL };
    const size_t spacing = partials->spacing / sizeof(real), width = padded(piece.columns);
    const size_t height = AT_ONCE / width;
    real added[AT_ONCE];
    bool finite = true;
    for (size_t first = 0; first < piece.rows; first += height) {
        nnc_piece part = piece;
        part.offset += first * piece.stride, part.rows = smaller(piece.rows - first, height);
        const size_t runs = width == piece.stride ? 1 : part.rows,
                     length = width == piece.stride ? part.rows * width : width;
        if (partials->shared) claim((real *)u->to + part.offset, runs, length, piece.stride);
        for (size_t i = 0; i < runs; i++) {
            const real *term = (const real *)partials->data + part.offset + i * piece.stride;
            real *sums = added + i * width;
            for (size_t k = 1; k < partials->count; k++)
                add_run(k > 1 ? sums : term, term + k * spacing, length, sums);
        }
        finite &= update(u, matrix_at(added, width), &part);
    }
    return finite;
}

static bool update_from_stored(const nnc_update *u, const nnc_partials *partials,
                               const nnc_piece *whole) {
    const real *sums = (const real *)partials->data + whole->offset;
    return partials->count == 1 ? update(u, matrix_at(sums, whole->stride), whole)
                                : update_from_several(u, partials, *whole);
}

static double squared_length(const void *x, double x_factor, const void *y, double y_factor,
                             nnc_piece piece) {
    const vec left = vec_splat((real)x_factor), right = vec_splat((real)y_factor);
    vec sum[NNC_PANEL_VECTORS];
    UNROLL
    for (size_t j = 0; j < NNC_PANEL_VECTORS; j++) sum[j] = vec_splat(0);
    for (size_t i = 0, place = piece.offset; i < piece.rows; i++, place += piece.stride) {
        UNROLL
        for (size_t j = 0; j < NNC_PANEL_VECTORS; j++) {
            if (j * LANES >= piece.columns) break;
            vec term = vec_mul(vec_load((const real *)x + place + j * LANES), left);
            term = vec_fma(vec_load((const real *)y + place + j * LANES), right, term);
            sum[j] = vec_fma(term, term, sum[j]);
        }
    }
    return vec_total(vec_add(vec_add(sum[0], sum[1]), vec_add(sum[2], sum[3])));
}
