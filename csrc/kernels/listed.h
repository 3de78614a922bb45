/* The first layer's products for rows that are lists of terms; see nnc_term32. Their time does not
 * grow with the inputs that are zero, and the terms keep the orders of terms.h. */

typedef BY_TYPE(nnc_term32, nnc_term64) listed_term;

INLINE const listed_term *list_at(nnc_matrix lists, size_t row) {
    return (const listed_term *)lists.data + row * lists.stride;
}

/* The vector of inputs that holds a term, and otherwise zeros. */
INLINE vec in_its_lane(const listed_term *t) {
    const size_t lane = t->input % LANES;
    return vec_select(first_lanes(lane), vec_splat(0),
                      vec_keep(first_lanes(lane + 1), vec_splat(t->value)));
}

INLINE size_t start_of_vector(const listed_term *t) { return t->input / LANES * LANES; }

INLINE void wide_sums(const int vectors, const listed_term *t, panels weights, real *sums) {
    vec sum[NNC_PANEL_VECTORS];
    UNROLL
    for (int j = 0; j < vectors; j++) sum[j] = vec_splat(0);
    for (; t->input != NNC_NO_INPUT; t++) add_term(vectors, sum, t->input, &t->value, 0, weights);
    UNROLL
    for (int j = 0; j < vectors; j++) vec_store(sums + j * LANES, sum[j]);
}

/* Outputs past `count` repeat the last. */
INLINE void narrow_sums(const int width, const listed_term *t, panels weights, size_t count,
                        real *sums) {
    const real *units[MOST_DOTS];
    vec sum[MOST_DOTS];
    UNROLL
    for (int i = 0; i < width; i++)
        units[i] = weights.data + smaller((size_t)i, count - 1) * weights.stride,
        sum[i] = vec_splat(0);
    for (; t->input != NNC_NO_INPUT; t++) {
        UNROLL
        for (int i = 0; i < width; i++)
            sum[i] = vec_fma(in_its_lane(t), vec_load(units[i] + start_of_vector(t)), sum[i]);
    }
    store_totals(width, sum, sums);
}

/* For at most a panel of outputs, written in whole vectors. */
APART void listed_sums(const nnc_layer *layer, const void *parameters, const listed_term *list,
                       nnc_range outputs, real *sums) {
    const panels weights = weights_of(layer, parameters);
    if (layer->narrow) {
        size_t j = 0;
        for (; LANES > 8 && j + 8 < outputs.count; j += MOST_DOTS)
            narrow_sums(MOST_DOTS, list, panels_from(weights, outputs.first + j, 0),
                        outputs.count - j, sums + j);
        for (; j < outputs.count; j += 4)
            narrow_sums(4, list, panels_from(weights, outputs.first + j, 0), outputs.count - j,
                        sums + j);
        return;
    }
    const panels part = panels_from(weights, 0, outputs.first);
    switch (vectors_in(outputs.count)) {
    case 1: wide_sums(1, list, part, sums); break;
    case 2: wide_sums(2, list, part, sums); break;
    case 3: wide_sums(3, list, part, sums); break;
    default: wide_sums(4, list, part, sums);
    }
}

APART bool forward_listed(const forward_job *job, const nnc_block *block) {
    const nnc_layer *layer = job->layer;
    bool finite = true;
    for (size_t j = block->columns.first; j < end_of(block->columns); j += PANEL) {
        const nnc_range outputs = {j, smaller(end_of(block->columns) - j, PANEL)};
        for (size_t i = block->rows.first; i < end_of(block->rows); i += LANES) {
            const nnc_range rows = {i, smaller(end_of(block->rows) - i, LANES)};
            real sums[LANES][PANEL], packed[LANES] = {0};
            for (size_t k = 0; k < rows.count; k++) {
                listed_sums(layer, job->parameters, list_at(job->input, i + k), outputs, sums[k]);
                packed[k] = sums[k][0];
            }
            if (LANES > 1 && job->output.stride == 1)
                finite &= finish_lone_rows(job, rows, packed);
            else
                finite &= finish_forward(job, &(strip){matrix_at(sums[0], PANEL), {rows, outputs}});
        }
    }
    return finite;
}

/* Adds a term times its row's deltas to a strip of the gradient. */
INLINE void add_to_strip(const listed_term *t, const real *deltas, bool narrow, const strip *s) {
    const nnc_range rows = s->block.rows, columns = s->block.columns;
    if (narrow) {
        for (size_t i = 0; i < rows.count; i++) {
            real *sum = at(s->sums, i, start_of_vector(t) - columns.first);
            vec_store(sum,
                      vec_fma(vec_splat(deltas[rows.first + i]), in_its_lane(t), vec_load(sum)));
        }
        return;
    }
    real *sum = at(s->sums, t->input - rows.first, 0);
    for (size_t j = 0; j < columns.count; j += LANES)
        vec_store(sum + j, vec_fma(vec_splat(t->value), vec_load(deltas + columns.first + j),
                                   vec_load(sum + j)));
}

/* Goes along the inputs a strip at a time, with a place in each row's list. */
APART bool sweep_inputs(const nnc_gradient *job, nnc_range inputs, nnc_range outputs, real *sums) {
    enum { STRIP_INPUTS = 2 * PANEL };
    const bool narrow = job->layer->narrow;
    const listed_term *places[NNC_MOST_BLOCK_ROWS];
    for (size_t i = 0; i < job->rows; i++) {
        for (places[i] = list_at(job->input, i); places[i]->input < inputs.first;) places[i]++;
    }
    bool finite = true;
    for (size_t k = inputs.first, next_input = 0; k < end_of(inputs); k += STRIP_INPUTS) {
        const nnc_range some = {k, smaller(end_of(inputs) - k, STRIP_INPUTS)};
        const bool is_empty = next_input >= end_of(some);
        if (is_empty && job->update->action == NNC_ACCUMULATE) continue;
        const nnc_block block = narrow ? (nnc_block){outputs, some} : (nnc_block){some, outputs};
        const strip s = {matrix_at(sums, padded(block.columns.count)), block};
        memset(sums, 0, block.rows.count * s.sums.stride * sizeof(real));
        if (!is_empty) next_input = NNC_NO_INPUT;
        for (size_t i = 0; !is_empty && i < job->rows; i++) {
            const listed_term *t = places[i];
            for (; t->input < end_of(some); t++) add_to_strip(t, at(job->deltas, i, 0), narrow, &s);
            places[i] = t, next_input = smaller(next_input, t->input);
        }
        finite &= finish_gradient(job, &s);
    }
    return finite;
}

APART bool gradient_listed(const nnc_gradient *job, const nnc_block *block,
                           const nnc_scratch *scratch) {
    const bool narrow = job->layer->narrow;
    const nnc_range inputs = narrow ? block->columns : block->rows,
                    outputs = narrow ? block->rows : block->columns;
    bool finite = bias_gradient(job, biases_of(job->layer, block));
    for (size_t j = outputs.first; j < end_of(outputs); j += PANEL)
        finite &= sweep_inputs(job, inputs, (nnc_range){j, smaller(end_of(outputs) - j, PANEL)},
                               panel_in(scratch));
    return finite;
}
