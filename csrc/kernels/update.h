/* The optimisers' update, written once. It runs on a strip of the gradient as soon as that is
 * summed, or on a whole gradient that was stored. */

/* `offset` and `stride` place the rows of `sums` among the parameters. */
INLINE bool update_as(const nnc_action action, const nnc_update *u, nnc_matrix sums, size_t offset,
                      size_t rows, size_t columns, size_t stride, bool biases) {
    const vec scale = vec_splat((real)u->scale), rate = vec_splat((real)u->rate);
    const vec l2 = vec_splat(biases ? 0 : (real)u->l2);
    const vec kept = vec_splat(u->forgets ? 0 : biases ? 1 : (real)(1 - u->decay));
    const vec beta1 = vec_splat((real)u->beta1), beta2 = vec_splat((real)u->beta2);
    const vec rest1 = vec_splat((real)(1 - u->beta1)), rest2 = vec_splat((real)(1 - u->beta2));
    const vec smallest = vec_splat(SMALLEST_NORMAL), epsilon = vec_splat((real)u->epsilon);
    const bool nesterov = u->nesterov;
    const real *from = u->from;
    real *to = u->to, *first = u->first, *second = u->second;
    vec record = vec_splat(0);
    for (size_t i = 0; i < rows; i++) {
        const real *row = at(sums, i, 0);
        for (size_t j = 0, place = offset + i * stride; j < columns; j += LANES, place += LANES) {
            vec sum = vec_load(row + j);
            if (action == NNC_STORE || action == NNC_ACCUMULATE) {
                vec_store(to + place,
                          action == NNC_STORE ? sum : vec_add(vec_load(to + place), sum));
                continue;
            }
            vec weight = vec_load(from + place);
            vec direction = vec_fma(sum, scale, vec_mul(weight, l2)), root;
            if (action == NNC_MOMENTUM) {
                vec velocity = vec_fma(vec_load(first + place), beta1, direction);
                vec_store(first + place, velocity);
                direction = nesterov ? vec_fma(velocity, beta1, direction) : velocity;
            } else if (action == NNC_ADAPT) {
                vec mean = vec_fma(direction, rest1, vec_mul(vec_load(first + place), beta1));
                vec square = vec_fma(vec_mul(direction, rest2), direction,
                                     vec_mul(vec_load(second + place), beta2));
                vec_store(first + place, mean);
                vec_store(second + place, square);
                root = vec_quick_sqrt(vec_max(square, smallest));
                direction = vec_quick_div(mean, vec_add(root, epsilon));
            }
            weight = vec_fnma(direction, rate, vec_mul(weight, kept));
            vec_store(to + place, weight);
            /* An infinite second moment would leave its weight finite, and frozen. */
            record = witness(record, action == NNC_ADAPT ? vec_add(weight, root) : weight);
        }
    }
    return saw_only_finite(record);
}

static bool update(const nnc_update *u, nnc_matrix sums, size_t offset, size_t rows, size_t columns,
                   size_t stride, bool biases) {
    if (sums.stride == stride && padded(columns) == stride) columns = rows * stride, rows = 1;
    switch (u->action) {
    case NNC_STORE: return update_as(NNC_STORE, u, sums, offset, rows, columns, stride, biases);
    case NNC_ACCUMULATE:
        return update_as(NNC_ACCUMULATE, u, sums, offset, rows, columns, stride, biases);
    case NNC_DESCEND: return update_as(NNC_DESCEND, u, sums, offset, rows, columns, stride, biases);
    case NNC_MOMENTUM:
        return update_as(NNC_MOMENTUM, u, sums, offset, rows, columns, stride, biases);
    default: return update_as(NNC_ADAPT, u, sums, offset, rows, columns, stride, biases);
    }
}

static bool update_from_whole(const nnc_update *u, const void *gradient, size_t offset, size_t rows,
                              size_t columns, size_t stride, bool biases) {
    nnc_matrix sums = matrix_at((const real *)gradient + offset, stride);
    return update(u, sums, offset, rows, columns, stride, biases);
}
