/* A layer's gradient, summed over rows. */

static bool finish_gradient(const void *context, const strip *done) {
    const nnc_gradient *job = context;
    const nnc_layer *layer = job->layer;
    size_t offset =
        layer->weights + done->block.rows.first * layer->stride + done->block.columns.first;
    return update(job->update, done->sums, offset, done->block.rows.count,
                  done->block.columns.count, layer->stride, false);
}

INLINE product outer_product(const nnc_gradient *job, nnc_matrix broadcast, nnc_matrix loaded) {
    return (product){.depth = job->rows,
                     .a = broadcast.data,
                     .a_row = 1,
                     .a_step = broadcast.stride,
                     .b = loaded,
                     .finish = finish_gradient,
                     .job = job};
}

/* Only the broadcast operand's zeros can be skipped. Where the other has more, as the deltas behind
 * dense inputs do, the two change places and the result is flipped back. */
static bool weight_gradient(const nnc_gradient *job, nnc_block block, nnc_scratch scratch) {
    if (job->layer->narrow) {
        product p = outer_product(job, job->deltas, job->input);
        return multiply_dense(&p, block, scratch);
    }
    product p = outer_product(job, job->input, job->deltas);
    product other = outer_product(job, job->deltas, job->input);
    other.flipped = true;
    nnc_block other_block = {block.columns, block.rows};
    const float cost = sparse_cost(&p, block);
    /* The flip costs about as much as ten more terms. */
    if (sparse_cost(&other, other_block) + 10.0f / (float)job->rows < cost)
        return multiply_sparse(&other, other_block, scratch);
    return cost < 1 ? multiply_sparse(&p, block, scratch) : multiply_dense(&p, block, scratch);
}

/* Row i goes to accumulator i % 4. */
INLINE vec column_sums(const real *values, size_t rows, size_t stride) {
    vec sum[4] = {vec_splat(0), vec_splat(0), vec_splat(0), vec_splat(0)};
    for (size_t i = 0; i < rows; i += 4) {
        UNROLL
        for (size_t k = 0; k < 4; k++) {
            if (i + k < rows) sum[k] = vec_add(sum[k], vec_load(values + (i + k) * stride));
        }
    }
    return vec_add(vec_add(sum[0], sum[1]), vec_add(sum[2], sum[3]));
}

static bool bias_gradient(const nnc_gradient *job, nnc_range biases) {
    enum { AT_ONCE = 16 * LANES };
    const nnc_matrix deltas = job->deltas;
    real sums[AT_ONCE];
    bool finite = true;
    for (size_t first = biases.first; first < end_of(biases); first += AT_ONCE) {
        size_t count = smaller(end_of(biases) - first, AT_ONCE);
        if (deltas.stride == 1) {
            vec_store(sums,
                      vec_keep(first_lanes(1), vec_splat((real)total(deltas.data, job->rows))));
        } else {
            for (size_t j = 0; j < count; j += LANES)
                vec_store(sums + j,
                          column_sums(at(deltas, 0, first + j), job->rows, deltas.stride));
        }
        finite &= update(job->update, matrix_at(sums, 0), job->layer->biases + first, 1, count,
                         AT_ONCE, true);
    }
    return finite;
}
