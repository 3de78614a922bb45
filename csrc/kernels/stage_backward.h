/* Derivatives through the input stage. */

/* The derivative of cos(2 pi t) by t. */
INLINE vec wave_slope(vec part, vec square) {
    /* over t, in its square */
#if NNC_DOUBLE
    static const real fit[] = {-0.006381431128131553, 0.075173910499020771, -0.65475048750248369,
                               4.5120663379333978,    -24.001466065749009,  94.84243612228924,
                               -264.26256781590274,   481.95713097445631,   -512.74090324015345,
                               259.75757609067311,    -39.478417604357434};
#else
    static const real fit[] = {-20.3435723f, 93.6168123f, -264.056213f, 481.939198f,
                               -512.740159f, 259.757564f, -39.4784176f};
#endif
    return vec_mul(part, polynomial(square, fit, COUNT(fit)));
}

/* The derivative by one vector of waves' phases, from those by the column's values. */
INLINE vec by_phase(const real *learned, size_t j, vec part, const real *by_values) {
    vec sum = vec_splat(0);
    UNROLL
    for (size_t i = 0; i < NNC_MIXTURES; i++)
        sum = vec_fma(vec_splat(by_values[1 + i]), vec_load(mixture_in(learned, i) + j), sum);
    return vec_mul(sum, wave_slope(part, square_of_part(part)));
}

static real by_number(const nnc_input *input, const real *learned, real x, const real *by_values) {
    if (input->categories || x != x) return 0;
    vec sum = vec_splat(0);
    for (size_t j = 0; input->embedded && j < NNC_WAVES; j += LANES)
        sum = vec_fma(by_phase(learned, j, phase_at(learned, j, wave_input(x)), by_values),
                      vec_load(learned + j), sum);
    return by_values[0] + NNC_WAVE_GAIN * vec_total(sum);
}

static void contract(const nnc_stage *stage, const void *parameters, const void *row,
                     nnc_matrix by_values, size_t count, nnc_matrix by_columns) {
    for (size_t j = 0; j < stage->columns; j++) {
        const nnc_input *input = &stage->inputs[j];
        for (size_t i = 0; i < count; i++)
            *at(by_columns, i, j) =
                by_number(input, (const real *)parameters + input->learned, ((const real *)row)[j],
                          at(by_values, i, input->place));
    }
}

/* Sums one column's gradient over the rows, laid out as its parameters are. */
INLINE void embedding_gradient(const real *learned, nnc_matrix column, nnc_matrix by_values,
                               size_t rows, real *sums) {
    for (size_t j = 0; j < NNC_WAVES; j += LANES) {
        vec sum[2 + NNC_MIXTURES];
        UNROLL
        for (size_t k = 0; k < 2 + NNC_MIXTURES; k++) sum[k] = vec_splat(0);
        for (size_t i = 0; i < rows; i++) {
            const real *epsilon = at(by_values, i, 0);
            const vec x = wave_input(number_in(*at(column, i, 0))), part = phase_at(learned, j, x);
            const vec height = wave(square_of_part(part)),
                      delta = by_phase(learned, j, part, epsilon);
            sum[0] = vec_fma(delta, x, sum[0]);
            sum[1] = vec_add(sum[1], delta);
            UNROLL
            for (size_t k = 0; k < NNC_MIXTURES; k++)
                sum[2 + k] = vec_fma(vec_splat(epsilon[1 + k]), height, sum[2 + k]);
        }
        UNROLL
        for (size_t k = 0; k < 2 + NNC_MIXTURES; k++) vec_store(sums + k * NNC_WAVES + j, sum[k]);
    }
}

static bool stage_gradient(const nnc_stage *stage, const void *parameters, const nnc_gradient *job,
                           nnc_range columns) {
    bool finite = true;
    for (size_t j = columns.first; j < end_of(columns); j++) {
        const nnc_input *input = &stage->inputs[j];
        if (!input->embedded) continue;
        real sums[NNC_EMBEDDING_SIZE];
        embedding_gradient((const real *)parameters + input->learned,
                           matrix_at(at(job->input, 0, j), job->input.stride),
                           matrix_at(at(job->deltas, 0, input->place), job->deltas.stride),
                           job->rows, sums);
        finite &=
            update(job->update, matrix_at(sums, LANES),
                   &(nnc_piece){input->learned, NNC_EMBEDDING_SIZE / LANES, LANES, LANES, true});
    }
    return finite;
}
