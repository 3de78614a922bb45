/* Sums through bias and activation. */

typedef struct {
    nnc_matrix sums;
    const real *biases;
    real *output, *slopes;
    size_t rows, columns, stride;
    bool across; /* each vector of columns is one unit's, and a dense tile's width from the last */
} activation_strip;

/* Takes `count` rows in step. The last group overlaps the one before. Unless its vectors are known
 * to be `full`, it keeps the padding zero. */
INLINE bool activate_rows(const nnc_activation activation, const int count, const bool full,
                          activation_strip s) {
    const bool keeps_zero =
        activation != NNC_SIGMOID && activation != NNC_SOFTPLUS && activation != NNC_EXP;
    const size_t height = (size_t)count;
    vec record = vec_splat(0);
    const size_t step = s.across ? PANEL : LANES;
    for (size_t j = 0; j < s.columns; j += step, s.biases += s.across ? 1 : LANES) {
        const lanes within = s.across ? first_lanes(LANES) : lanes_within(s.columns, j);
        const vec bias = s.across ? vec_splat(*s.biases) : vec_load(s.biases);
        for (size_t next = 0; next < s.rows; next += height) {
            const size_t row = smaller(next, s.rows - height), place = row * s.stride + j;
            const real *sums = at(s.sums, row, j);
            vec z[MOST_IN_STEP], a[MOST_IN_STEP], slope[MOST_IN_STEP], seen = vec_splat(0);
            UNROLL
            for (int i = 0; i < count; i++) {
                z[i] = vec_add(vec_load(sums + (size_t)i * s.sums.stride), bias);
                if (!full) z[i] = vec_keep(within, z[i]);
                seen = witness(seen, z[i]);
            }
            record = vec_add(record, count > 1 && s.across ? total_of(count, z) : seen);
            activate_in_step(activation, count, z, a, slope);
            UNROLL
            for (int i = 0; i < count; i++)
                vec_store(s.output + place + (size_t)i * s.stride,
                          full || keeps_zero ? a[i] : vec_keep(within, a[i]));
            if (!s.slopes) continue;
            UNROLL
            for (int i = 0; i < count; i++)
                vec_store(s.slopes + place + (size_t)i * s.stride, slope[i]);
        }
    }
    return saw_only_finite(record_of(record));
}

/* One copy serves all the activations. */
APART bool activate_few_rows(nnc_activation activation, const activation_strip *s) {
    return activate_rows(activation, 1, false, *s);
}

enum { IN_STEP = TILE_SUMS / 6 }; /* the vectors that fit the registers */

/* These repay more code: their own copies, with the most vectors in step. */
INLINE bool is_usual(nnc_activation activation) {
    return activation == NNC_TANH || activation == NNC_SIGMOID;
}

INLINE bool activate_as(const nnc_activation activation, const activation_strip *s) {
    const int count = is_usual(activation) ? (int)MOST_IN_STEP : (int)IN_STEP;
    if (s->rows < (size_t)count) return activate_few_rows(activation, s);
    return activate_rows(activation, count, false, *s);
}

static bool activate_strip(nnc_activation activation, const activation_strip *s) {
    switch (activation) {
    case NNC_SIGMOID: return activate_as(NNC_SIGMOID, s);
    case NNC_TANH: return activate_as(NNC_TANH, s);
    case NNC_RELU: return activate_as(NNC_RELU, s);
    case NNC_LEAKY_RELU: return activate_as(NNC_LEAKY_RELU, s);
    case NNC_ELU: return activate_as(NNC_ELU, s);
    case NNC_GELU: return activate_as(NNC_GELU, s);
    case NNC_SILU: return activate_as(NNC_SILU, s);
    case NNC_SOFTPLUS: return activate_as(NNC_SOFTPLUS, s);
    case NNC_EXP: return activate_as(NNC_EXP, s);
    default: return activate_as(NNC_LINEAR, s);
    }
}
