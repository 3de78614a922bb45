/* Rows through a layer: values forward, deltas backward, tangents forward. */

/* Finishes a strip with bias and activation. A lone output comes as one long row, with one bias. */
INLINE bool activate_strip(const nnc_activation activation, const bool with_slopes,
                           const nnc_forward *job, const strip *done) {
    const real *biases = (const real *)job->parameters + job->layer->biases;
    const size_t stride = job->output.stride, sums_stride = done->sums.stride;
    const size_t rows = done->block.rows.count, columns = done->block.columns.count;
    const size_t corner = done->block.rows.first * stride + done->block.columns.first;
    real *output = job->output.data, *slopes = job->slopes;
    vec record = vec_splat(0);
    for (size_t j = 0; j < columns; j += LANES) {
        const lanes within = lanes_within(columns, j);
        const vec bias =
            stride == 1 ? vec_splat(*biases) : vec_load(biases + done->block.columns.first + j);
        const real *sums = at(done->sums, 0, j);
        vec seen = vec_splat(0);
        for (size_t i = 0, place = corner + j; i < rows; i++, place += stride) {
            vec z = vec_add(vec_load(sums + i * sums_stride), bias), slope;
            /* Two adds, and only the second waits for the row before. */
            seen = vec_add(seen, vec_sub(z, z));
            vec_store(output + place, vec_keep(within, activate(activation, z, &slope)));
            if (with_slopes) vec_store(slopes + place, vec_keep(within, slope));
        }
        record = vec_add(record, vec_keep(within, seen));
    }
    return saw_only_finite(record);
}

INLINE bool activate_as(const nnc_activation activation, const nnc_forward *job,
                        const strip *done) {
    return job->slopes ? activate_strip(activation, true, job, done)
                       : activate_strip(activation, false, job, done);
}

/* Scaling the slopes as well carries the mask into the backward pass. */
static void drop_units(const nnc_forward *job, nnc_block block) {
    const uint32_t threshold = (uint32_t)(job->dropout->rate * 4294967296.0);
    const real boost = (real)(1 / (1 - job->dropout->rate));
    for (size_t i = block.rows.first; i < end_of(block.rows); i++) {
        uint32_t key = (uint32_t)nnc_draw(job->dropout->key, job->dropout->first_position + i);
        real *output = at(job->output, i, 0),
             *slopes = (real *)job->slopes + i * job->output.stride;
        for (size_t j = block.columns.first; j < end_of(block.columns); j += LANES) {
            real factors[LANES];
            for (uint32_t lane = 0; lane < LANES; lane++)
                factors[lane] = nnc_draw_for_unit(key, (uint32_t)j + lane) >= threshold ? boost : 0;
            vec_store(output + j, vec_mul(vec_load(output + j), vec_load(factors)));
            vec_store(slopes + j, vec_mul(vec_load(slopes + j), vec_load(factors)));
        }
    }
}

static bool finish_forward(const void *context, const strip *done) {
    const nnc_forward *job = context;
    bool finite;
    switch (job->activation) {
    case NNC_SIGMOID: finite = activate_as(NNC_SIGMOID, job, done); break;
    case NNC_TANH: finite = activate_as(NNC_TANH, job, done); break;
    case NNC_RELU: finite = activate_as(NNC_RELU, job, done); break;
    case NNC_LEAKY_RELU: finite = activate_as(NNC_LEAKY_RELU, job, done); break;
    case NNC_ELU: finite = activate_as(NNC_ELU, job, done); break;
    case NNC_GELU: finite = activate_as(NNC_GELU, job, done); break;
    case NNC_SILU: finite = activate_as(NNC_SILU, job, done); break;
    case NNC_SOFTPLUS: finite = activate_as(NNC_SOFTPLUS, job, done); break;
    case NNC_EXP: finite = activate_as(NNC_EXP, job, done); break;
    default: finite = activate_as(NNC_LINEAR, job, done);
    }
    if (job->dropout) drop_units(job, done->block);
    return finite;
}

INLINE product through_layer(const nnc_layer *layer, const void *parameters, bool backward,
                             nnc_matrix input) {
    return (product){
        .depth = backward ? layer->outputs : layer->inputs,
        .a = input.data,
        .a_row = input.stride,
        .a_step = 1,
        .b = matrix_at((const real *)parameters + layer->weights, layer->stride),
        .b_transposed = layer->narrow != backward,
    };
}

/* The block's first row must be at the start of a vector of the packed output. */
static bool forward_lone_output(const product *p, nnc_range rows, nnc_scratch scratch) {
    bool finite = true;
    nnc_matrix sums = matrix_at(panel_in(scratch), 0);
    for (size_t i = rows.first; i < end_of(rows); i += CHUNK_ROWS) {
        size_t count = smaller(end_of(rows) - i, CHUNK_ROWS);
        dots(p->b, 1, matrix_at(p->a + i * p->a_row, p->a_row), count, p->depth, sums);
        finite &= finish_forward(p->job, &(strip){sums, {{0, 1}, {i, count}}});
    }
    return finite;
}

static bool forward(const nnc_forward *job, nnc_block block, nnc_scratch scratch) {
    product p = through_layer(job->layer, job->parameters, false, job->input);
    p.finish = finish_forward, p.job = job;
    if (LANES > 1 && job->output.stride == 1) return forward_lone_output(&p, block.rows, scratch);
    return job->layer->narrow ? multiply_dots(&p, block, scratch) : multiply(&p, block, scratch);
}

static bool finish_propagation(const void *context, const strip *done) {
    const nnc_propagation *job = context;
    const size_t first = done->block.columns.first, columns = done->block.columns.count;
    const size_t last = (columns - 1) / LANES * LANES;
    const lanes tail = lanes_within(columns, last);
    for (size_t i = 0; i < done->block.rows.count; i++) {
        const size_t row = done->block.rows.first + i;
        const real *sums = at(done->sums, i, 0);
        real *output = at(job->output, row, first);
        vec end = vec_keep(tail, vec_load(sums + last));
        if (job->slopes.data) {
            const real *slopes = at(job->slopes, job->repeat == 1 ? row : row / job->repeat, first);
            for (size_t j = 0; j < last; j += LANES)
                vec_store(output + j, vec_mul(vec_load(sums + j), vec_load(slopes + j)));
            end = vec_mul(end, vec_load(slopes + last));
        } else {
            for (size_t j = 0; j < last; j += LANES) vec_store(output + j, vec_load(sums + j));
        }
        vec_store(output + last, end);
    }
    return true;
}

static void propagate(const nnc_propagation *job, nnc_block block, nnc_scratch scratch) {
    product p = through_layer(job->layer, job->parameters, job->backward, job->input);
    p.finish = finish_propagation, p.job = job;
    if (p.b_transposed && (job->layer->narrow || job->few_rows))
        multiply_dots(&p, block, scratch);
    else
        multiply(&p, block, scratch);
}
