/* Sums through bias and activation. */

typedef struct {
    nnc_matrix sums;
    const real *biases;
    real *output, *slopes;
    size_t rows, columns, stride;
    bool across; /* each vector of columns is one unit's, and a dense tile's width from the last */
} activation_strip;

/* Takes `count` rows in step. The last group overlaps the one before. */
INLINE bool activate_rows(const nnc_activation activation, const int count, activation_strip s) {
    const bool keeps_zero =
        activation != NNC_SIGMOID && activation != NNC_SOFTPLUS && activation != NNC_EXP;
    const size_t height = (size_t)count;
    vec record = vec_splat(0);
    const size_t step = s.across ? TILE_VECTORS * LANES : LANES;
    for (size_t j = 0; j < s.columns; j += step, s.biases += s.across ? 1 : LANES) {
        const lanes within = s.across ? first_lanes(LANES) : lanes_within(s.columns, j);
        const vec bias = s.across ? vec_splat(*s.biases) : vec_load(s.biases);
        for (size_t next = 0; next < s.rows; next += height) {
            const size_t row = smaller(next, s.rows - height), place = row * s.stride + j;
            const real *sums = at(s.sums, row, j);
            vec z[MOST_IN_STEP], a[MOST_IN_STEP], slope[MOST_IN_STEP], seen = vec_splat(0);
            UNROLL
            for (int i = 0; i < count; i++) {
                z[i] = vec_keep(within, vec_add(vec_load(sums + (size_t)i * s.sums.stride), bias));
                seen = witness(seen, z[i]);
            }
            record = vec_add(record, count > 1 && s.across ? total_of(count, z) : seen);
            activate_in_step(activation, count, z, a, slope);
            UNROLL
            for (int i = 0; i < count; i++)
                vec_store(s.output + place + (size_t)i * s.stride,
                          keeps_zero ? a[i] : vec_keep(within, a[i]));
            if (!s.slopes) continue;
            UNROLL
            for (int i = 0; i < count; i++)
                vec_store(s.slopes + place + (size_t)i * s.stride, slope[i]);
        }
    }
    return saw_only_finite(record_of(record));
}

enum { ROWS_IN_STEP = TILE_SUMS / 6 }; /* as many as the registers hold */

/* In place, with each vector of a unit's values as a row. */
INLINE activation_strip strip_across(real *sums, const real *biases, size_t columns) {
    return (activation_strip){matrix_at(sums, LANES), biases,  sums,  NULL,
                              TILE_VECTORS,           columns, LANES, true};
}

/* The usual activations have a second copy, which knows that shape. */
INLINE bool activate_usual(const nnc_activation activation, const activation_strip *s) {
    if (!s->across) return activate_rows(activation, ROWS_IN_STEP, *s);
    return activate_rows(activation, ROWS_IN_STEP, strip_across(s->output, s->biases, s->columns));
}

/* One copy serves all the activations. */
APART bool activate_few_rows(nnc_activation activation, const activation_strip *s) {
    return activate_rows(activation, 1, *s);
}

static bool activate_strip(nnc_activation activation, const activation_strip *s) {
    if (s->rows < ROWS_IN_STEP) return activate_few_rows(activation, s);
    switch (activation) {
    case NNC_SIGMOID: return activate_usual(NNC_SIGMOID, s);
    case NNC_TANH: return activate_usual(NNC_TANH, s);
    case NNC_RELU: return activate_rows(NNC_RELU, ROWS_IN_STEP, *s);
    case NNC_LEAKY_RELU: return activate_rows(NNC_LEAKY_RELU, ROWS_IN_STEP, *s);
    case NNC_ELU: return activate_rows(NNC_ELU, ROWS_IN_STEP, *s);
    case NNC_GELU: return activate_rows(NNC_GELU, ROWS_IN_STEP, *s);
    case NNC_SILU: return activate_rows(NNC_SILU, ROWS_IN_STEP, *s);
    case NNC_SOFTPLUS: return activate_rows(NNC_SOFTPLUS, ROWS_IN_STEP, *s);
    case NNC_EXP: return activate_rows(NNC_EXP, ROWS_IN_STEP, *s);
    default: return activate_rows(NNC_LINEAR, ROWS_IN_STEP, *s);
    }
}
