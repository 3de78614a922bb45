/* A layer's gradient, summed over rows. */

/* The part of a block of weights from its `column` to the end of that panel. */
INLINE nnc_piece piece_of(const nnc_layer *layer, nnc_block block, size_t column) {
    const panels shape = {NULL, layer->stride, layer->panel_stride};
    return (nnc_piece){layer->weights + block.rows.first * layer->stride + column_in(shape, column),
                       block.rows.count,
                       smaller(end_of(block.columns) - column, PANEL - column % PANEL),
                       layer->stride, false};
}

static bool finish_gradient(const void *context, const strip *done) {
    const nnc_gradient *job = context;
    const nnc_range columns = done->block.columns;
    bool finite = true;
    for (size_t j = columns.first; j < end_of(columns);) {
        const nnc_piece piece = piece_of(job->layer, done->block, j);
        finite &=
            update(job->update, matrix_at(at(done->sums, 0, j - columns.first), done->sums.stride),
                   &piece);
        j += piece.columns;
    }
    return finite;
}

static void prepare_gradient(const void *context, nnc_block block) {
    const nnc_gradient *job = context;
    for (size_t j = block.columns.first; j < end_of(block.columns);) {
        const nnc_piece p = piece_of(job->layer, block, j);
        claim((real *)job->update->to + p.offset, p.rows, p.columns, p.stride);
        j += p.columns;
    }
}

/* Whether an update will wait for main memory; or for the L3 cache, with time enough to ask. */
INLINE bool is_distant(const nnc_gradient *job) {
    const size_t bytes = job->layer->inputs * job->layer->outputs * sizeof(real);
    return job->update->action >= NNC_DESCEND && !job->shared && !job->layer->narrow &&
           (bytes > 2 << 20 || (bytes >= 512 << 10 && job->rows >= 128));
}

static void list_gradient(const void *context, nnc_block block, stretches *wanted) {
    const nnc_gradient *job = context;
    const nnc_update *u = job->update;
    const real *const arrays[] = {u->to, u->first, u->second};
    wanted->count = wanted->next = wanted->done = 0;
    wanted->bytes = block.rows.count * job->layer->stride * sizeof(real);
    for (size_t j = block.columns.first, panels = 0; j < end_of(block.columns) && panels < 4;
         j += PANEL, panels++) {
        for (size_t k = 0; k < 1u + (u->action >= NNC_MOMENTUM) + (u->action == NNC_ADAPT); k++)
            wanted->starts[wanted->count++] =
                (const char *)(arrays[k] + piece_of(job->layer, block, j).offset);
    }
}

INLINE product outer_product(const nnc_gradient *job, bool broadcasts_deltas) {
    const nnc_matrix broadcast = broadcasts_deltas ? job->deltas : job->input;
    const nnc_matrix loaded = broadcasts_deltas ? job->input : job->deltas;
    return (product){
        .depth = job->rows,
        .a = broadcast.data,
        .a_row = 1,
        .a_step = broadcast.stride,
        .b = plain(loaded),
        .sparse = broadcasts_deltas ? job->sparse_deltas : job->sparse_inputs,
        .flipped = broadcasts_deltas != job->layer->narrow,
        .finish = finish_gradient,
        .prepare = job->shared ? prepare_gradient : NULL,
        .list = is_distant(job) ? list_gradient : NULL,
        .job = job,
    };
}

/* The one whose sums come out as the weights lie. */
INLINE product upright_product(const nnc_gradient *job, outlet *stored) {
    const nnc_layer *layer = job->layer;
    product p = outer_product(job, layer->narrow);
    if (job->update->action != NNC_STORE) return p;
    *stored = (outlet){.values = (real *)job->update->to + layer->weights,
                       .stride = layer->stride,
                       .panel_stride = layer->panel_stride};
    p.outlet = stored;
    return p;
}

/* A few units past the last whole vector change places with the inputs, and so waste no lanes. */
INLINE bool dense_gradient(const nnc_gradient *job, const product *p, nnc_block block,
                           const nnc_scratch *scratch) {
    enum { LEAST_IDLE_LANES = 400 }; /* of all the rows together, to repay the flip */
    const size_t left = block.columns.count % LANES;
    const bool flips = !job->layer->narrow && left && 2 * left <= LANES &&
                       block.rows.count >= 2 * LANES &&
                       (LANES - left) * job->rows >= LEAST_IDLE_LANES;
    if (flips) block.columns.count -= left;
    const size_t turned = rows_to_turn(p, block, scratch);
    const bool finite =
        turned ? multiply_turned(p, &block, turned, scratch) : multiply_dense(p, &block, scratch);
    if (!flips) return finite;
    product other = outer_product(job, true);
    other.prepare = NULL, other.list = NULL;
    const nnc_block rest = {{end_of(block.columns), left}, block.rows};
    return multiply_dense(&other, &rest, scratch) && finite;
}

/* Only the broadcast operand's zeros can be skipped. Where the other has more, as the deltas behind
 * dense inputs do, the two change places and the result is flipped back. */
APART bool weight_gradient(const nnc_gradient *job, const nnc_block *block,
                           const nnc_scratch *scratch) {
    outlet stored;
    const product p = upright_product(job, &stored);
    const float cost = job->layer->narrow ? 1 : sparse_cost(&p, *block);
    if (!job->layer->narrow && job->sparse_deltas) {
        const product other = outer_product(job, true);
        const nnc_block other_block = {block->columns, block->rows};
        /* The flip costs about as much as ten more terms. */
        if (sparse_cost(&other, other_block) + 10.0f / (float)job->rows < cost)
            return multiply_sparse(&other, other_block, scratch);
    }
    return cost < 1 ? multiply_sparse(&p, *block, scratch)
                    : dense_gradient(job, &p, *block, scratch);
}

INLINE void column_sums(const int vectors, const real *values, size_t rows, size_t stride,
                        real *sums) {
    vec sum[NNC_PANEL_VECTORS];
    UNROLL
    for (int j = 0; j < vectors; j++) sum[j] = vec_splat(0);
    for (size_t i = 0; i < rows; i++, values += stride) {
        UNROLL
        for (int j = 0; j < vectors; j++) sum[j] = vec_add(sum[j], vec_load(values + j * LANES));
    }
    UNROLL
    for (int j = 0; j < vectors; j++) vec_store(sums + j * LANES, sum[j]);
}

INLINE void lone_bias_sum(const real *deltas, size_t rows, real *sum) {
    vec_store(sum, vec_keep(first_lanes(1), vec_splat((real)total(deltas, rows))));
}

APART bool bias_gradient(const nnc_gradient *job, nnc_range biases) {
    const size_t rows = job->rows, stride = job->deltas.stride;
    const bool stores = job->update->action == NNC_STORE;
    real unstored[PANEL];
    bool finite = true;
    for (size_t first = biases.first; first < end_of(biases); first += PANEL) {
        const nnc_piece piece = {job->layer->biases + first, 1,
                                 smaller(end_of(biases) - first, PANEL), PANEL, true};
        const real *deltas = at(job->deltas, 0, first);
        real *sums = stores ? (real *)job->update->to + piece.offset : unstored;
        if (stride == 1)
            lone_bias_sum(deltas, rows, sums);
        else if (piece.columns <= LANES)
            column_sums(1, deltas, rows, stride, sums);
        else if (piece.columns <= 2 * LANES)
            column_sums(2, deltas, rows, stride, sums);
        else if (piece.columns <= 3 * LANES)
            column_sums(3, deltas, rows, stride, sums);
        else
            column_sums(4, deltas, rows, stride, sums);
        if (!stores) finite &= update(job->update, matrix_at(sums, PANEL), &piece);
    }
    return finite;
}

/* Those that go with a block of weights, which may be none. */
INLINE nnc_range biases_of(const nnc_layer *layer, const nnc_block *block) {
    if (block->rows.first || (layer->narrow && block->columns.first)) return (nnc_range){0, 0};
    return layer->narrow ? (nnc_range){0, layer->outputs} : block->columns;
}

INLINE bool gradient(const nnc_gradient *job, const nnc_block *block, const nnc_scratch *scratch) {
    outlet stored;
    const product p = upright_product(job, &stored);
    const bool finite = is_brief(&p, block) ? multiply_briefly(&p, block, scratch)
                                            : weight_gradient(job, block, scratch);
    return bias_gradient(job, biases_of(job->layer, block)) && finite;
}
