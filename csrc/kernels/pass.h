/* Each layer's part in a pass. A small network takes hardly longer than these loops, so they are
 * here, where the compiler sees them together with the products. */

INLINE nnc_matrix values_at(const nnc_pass *pass, size_t index) {
    return index ? pass->activations[index] : pass->input;
}

INLINE nnc_activation activation_in(const nnc_pass *pass, size_t l) {
    return l < pass->activated ? pass->layers[l].activation : NNC_LINEAR;
}

/* Whether the values at a depth, and their deltas, may hold many zeros. */
INLINE bool may_be_sparse(const nnc_pass *pass, size_t depth) {
    return depth == 0 || pass->dropout || pass->layers[depth - 1].activation == NNC_RELU;
}

INLINE nnc_block block_of(nnc_range rows, size_t columns, const nnc_range *part) {
    return (nnc_block){rows, part ? *part : (nnc_range){0, columns}};
}

static bool forward_layers(const nnc_pass *pass, nnc_range layers, nnc_range rows,
                           const nnc_range *units, const nnc_scratch *scratch) {
    for (size_t l = layers.first; l < end_of(layers); l++) {
        const nnc_layer *layer = &pass->layers[l];
        const nnc_slopes slopes = nnc_slopes_at(pass, l + 1);
        const forward_job job = {
            .layer = layer,
            .parameters = pass->parameters,
            .activation = activation_in(pass, l),
            .input = values_at(pass, l),
            .output = pass->activations[l + 1],
            .slopes = slopes.gated ? NULL : slopes.matrix.data,
            .dropout = l + 1 < pass->layer_count ? pass->dropout : NULL,
            .depth = l + 1,
            .sparse = may_be_sparse(pass, l),
            .distant = l == 0 && pass->distant,
        };
        const nnc_block block = block_of(rows, layer->outputs, units);
        const bool listed = l == 0 && pass->listed;
        if (!(listed ? forward_listed(&job, &block) : forward(&job, &block, scratch))) return false;
    }
    return true;
}

static void backward_layers(const nnc_pass *pass, nnc_range layers, nnc_range rows,
                            const nnc_range *units, const nnc_scratch *scratch) {
    for (size_t l = end_of(layers); l-- > layers.first;) {
        const nnc_propagation job = {
            .layer = &pass->layers[l],
            .parameters = pass->parameters,
            .backward = true,
            .few_rows = pass->few_rows,
            .input = pass->deltas[l + 1],
            .output = pass->deltas[l],
            .slopes = nnc_slopes_at(pass, l),
            .repeat = 1,
            .sparse = may_be_sparse(pass, l + 1),
        };
        const nnc_block block = block_of(rows, job.layer->inputs, units);
        propagate(&job, &block, scratch);
    }
}

static bool gradient_layers(const nnc_pass *pass, nnc_range layers, size_t rows,
                            const nnc_block *part, const nnc_update *update,
                            const nnc_scratch *scratch) {
    bool finite = true;
    for (size_t l = end_of(layers); l-- > layers.first;) {
        const nnc_gradient job = {
            &pass->layers[l], values_at(pass, l),     pass->deltas[l + 1],        rows,
            update,           may_be_sparse(pass, l), may_be_sparse(pass, l + 1), pass->shared};
        const nnc_block block = part ? *part : nnc_weights_of(job.layer);
        finite &= l == 0 && pass->listed ? gradient_listed(&job, &block, scratch)
                                         : gradient(&job, &block, scratch);
    }
    return finite;
}
