/* Rows through a layer: values forward, deltas backward, tangents forward. */

/* output = activation(input W + b) */
typedef struct {
    const nnc_layer *layer;
    const void *parameters;
    nnc_activation activation;
    nnc_matrix input, output;
    void *slopes;               /* like output, for the activation's derivative; or NULL */
    const nnc_dropout *dropout; /* or NULL */
    size_t depth;               /* of the layer, which keys its dropout */
    bool sparse;                /* the input may hold many zeros */
    bool distant;               /* see nnc_pass */
} forward_job;

/* Scaling the slopes as well carries the mask into the backward pass. */
static void drop_units(const forward_job *job, nnc_block block) {
    const uint32_t threshold = (uint32_t)(job->dropout->rate * 4294967296.0);
    const real boost = (real)(1 / (1 - job->dropout->rate));
    const uint64_t layer_key = nnc_draw(job->dropout->key, job->depth);
    for (size_t i = block.rows.first; i < end_of(block.rows); i++) {
        uint32_t key = (uint32_t)nnc_draw(layer_key, job->dropout->first_position + i);
        real *output = at(job->output, i, 0),
             *slopes = (real *)job->slopes + i * job->output.stride;
        for (size_t j = block.columns.first; j < end_of(block.columns); j += LANES) {
            real factors[LANES];
            ROLLED
            for (uint32_t lane = 0; lane < LANES; lane++)
                factors[lane] = nnc_draw32(key, (uint32_t)j + lane) >= threshold ? boost : 0;
            vec_store(output + j, vec_mul(vec_load(output + j), vec_load(factors)));
            vec_store(slopes + j, vec_mul(vec_load(slopes + j), vec_load(factors)));
        }
    }
}

INLINE real *slopes_at(const forward_job *job, size_t place) {
    return job->slopes ? (real *)job->slopes + place : NULL;
}

static bool finish_forward(const void *context, const strip *done) {
    const forward_job *job = context;
    const nnc_block block = done->block;
    const size_t corner = block.rows.first * job->output.stride + block.columns.first;
    const activation_strip s = {done->sums,
                                (const real *)job->parameters + job->layer->biases +
                                    block.columns.first,
                                at(job->output, 0, corner),
                                slopes_at(job, corner),
                                block.rows.count,
                                block.columns.count,
                                job->output.stride,
                                false};
    bool finite = activate_strip(job->activation, &s);
    if (job->dropout) drop_units(job, block);
    return finite;
}

INLINE product through_layer(const nnc_layer *layer, const void *parameters, bool backward,
                             nnc_matrix input) {
    return (product){
        .depth = backward ? layer->outputs : layer->inputs,
        .a = input.data,
        .a_row = input.stride,
        .a_step = 1,
        .b = weights_of(layer, parameters),
        .b_transposed = layer->narrow != backward,
    };
}

/* A lone output is packed, so its vectors span rows, and `rows` must begin at the start of one. */
INLINE bool finish_lone_rows(const forward_job *job, nnc_range rows, const real *sums) {
    const activation_strip s = {.sums = matrix_at(sums, LANES),
                                .biases = (const real *)job->parameters + job->layer->biases,
                                .output = at(job->output, rows.first, 0),
                                .slopes = slopes_at(job, rows.first),
                                .rows = vectors_in(rows.count),
                                .columns = 1,
                                .stride = LANES,
                                .across = true};
    return activate_few_rows(job->activation, &s);
}

INLINE bool forward_lone_output(const forward_job *job, nnc_range rows,
                                const nnc_scratch *scratch) {
    const real *weights = weights_of(job->layer, job->parameters).data;
    bool finite = true;
    for (size_t i = rows.first; i < end_of(rows); i += CHUNK_ROWS) {
        const size_t count = smaller(end_of(rows) - i, CHUNK_ROWS);
        const panels part = panels_from(plain(job->input), i, 0);
        dots_of_row(weights, &part, count, job->layer->inputs, panel_in(scratch));
        finite &= finish_lone_rows(job, (nnc_range){i, count}, panel_in(scratch));
    }
    return finite;
}

INLINE product forward_product(const forward_job *job, outlet *floored) {
    product p = through_layer(job->layer, job->parameters, false, job->input);
    p.finish = finish_forward, p.job = job, p.sparse = job->sparse;
    p.lead = job->distant ? 8192 : 0; /* about what arrives while one request is answered */
    if (!is_a_floor(job->activation) || job->slopes) return p;
    *floored = (outlet){.values = job->output.data,
                        .stride = job->output.stride,
                        .panel_stride = PANEL,
                        .biases = (const real *)job->parameters + job->layer->biases,
                        .least = floor_of(job->activation)};
    p.outlet = floored;
    return p;
}

APART bool forward_at_length(const forward_job *job, const nnc_block *block,
                             const nnc_scratch *scratch) {
    outlet floored;
    const product p = forward_product(job, &floored);
    return job->layer->narrow ? multiply_dots(&p, *block, scratch) : multiply(&p, *block, scratch);
}

INLINE bool forward(const forward_job *job, const nnc_block *block, const nnc_scratch *scratch) {
    if (LANES > 1 && job->output.stride == 1) return forward_lone_output(job, block->rows, scratch);
    outlet floored;
    const product p = forward_product(job, &floored);
    return is_brief(&p, block) ? multiply_briefly(&p, block, scratch)
                               : forward_at_length(job, block, scratch);
}

static bool finish_propagation(const void *context, const strip *done) {
    const nnc_propagation job = *(const nnc_propagation *)context;
    const nnc_matrix all_sums = done->sums;
    const nnc_range rows = done->block.rows, columns = done->block.columns;
    const size_t last = (columns.count - 1) / LANES * LANES;
    const lanes tail = lanes_within(columns.count, last);
    for (size_t row = rows.first; row < end_of(rows); row++) {
        const real *sums = at(all_sums, row - rows.first, 0);
        real *output = at(job.output, row, columns.first);
        vec end = vec_keep(tail, vec_load(sums + last));
        if (job.slopes.matrix.data) {
            const real *slopes =
                at(job.slopes.matrix, job.repeat > 1 ? row / job.repeat : row, columns.first);
            for (size_t j = 0; j < last; j += LANES)
                vec_store(output + j,
                          through_slopes(job.slopes.gated, vec_load(sums + j), slopes + j));
            end = through_slopes(job.slopes.gated, end, slopes + last);
        } else {
            for (size_t j = 0; j < last; j += LANES) vec_store(output + j, vec_load(sums + j));
        }
        vec_store(output + last, end);
    }
    return true;
}

INLINE product propagation_product(const nnc_propagation *job, outlet *times_slopes) {
    product p = through_layer(job->layer, job->parameters, job->backward, job->input);
    p.finish = finish_propagation, p.job = job;
    p.sparse = job->sparse;
    if (job->slopes.matrix.data &&
        (job->repeat > 1 || job->slopes.matrix.stride != job->output.stride))
        return p;
    *times_slopes = (outlet){.values = job->output.data,
                             .slopes = job->slopes.matrix.data,
                             .stride = job->output.stride,
                             .panel_stride = PANEL,
                             .gated = job->slopes.gated};
    p.outlet = times_slopes;
    return p;
}

APART bool propagate_at_length(const nnc_propagation *job, const nnc_block *block,
                               const nnc_scratch *scratch) {
    outlet times_slopes;
    const product p = propagation_product(job, &times_slopes);
    const bool by_dots = p.b_transposed && (job->layer->narrow || job->few_rows);
    if (is_spread(&p, block)) return spread(&p, *block), true;
    return by_dots ? multiply_dots(&p, *block, scratch) : multiply(&p, *block, scratch);
}

INLINE void propagate(const nnc_propagation *job, const nnc_block *block,
                      const nnc_scratch *scratch) {
    outlet times_slopes;
    const product p = propagation_product(job, &times_slopes);
    if (is_brief(&p, block))
        multiply_briefly(&p, block, scratch);
    else
        propagate_at_length(job, block, scratch);
}
