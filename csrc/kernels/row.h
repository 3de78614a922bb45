/* One row through a network, with none of a batch's bookkeeping and with the same bits. It needs
 * only the vector header, layer.h, elementary.h, activation.h and terms.h. Also valid C++. */

enum { ROW_VECTORS = 8, ROW_TILE = ROW_VECTORS * LANES };

/* The processor's own prefetcher falls a little short of the L3 cache's rate. */
INLINE void ask_beyond(panels weights, size_t term, size_t columns) {
    UNROLL
    for (size_t j = 0; j < columns; j += 64 / sizeof(real))
        PREFETCH_TO_L1((const void *)((uintptr_t)panels_from(weights, term, j).data + 1024));
}

/* Each of the `masks` has a bit for each of 64 inputs that is not zero. */
INLINE void row_sums(const int vectors, const real *input, const uint64_t *masks, size_t depth,
                     panels weights, bool distant, bool resume, real *sums) {
    vec sum[ROW_VECTORS];
    UNROLL
    for (int j = 0; j < vectors; j++) sum[j] = resume ? vec_load(sums + j * LANES) : vec_splat(0);
    for (size_t k = 0; k < depth; k += 64) {
        const size_t count = smaller(depth - k, 64);
        const panels terms = panels_from(weights, k, 0);
        uint64_t bits = masks[k / 64];
        /* Where there are no zeros, the processor guesses so, and need not wait for the bits. */
        if (bits == ~(uint64_t)0 >> (64 - count)) {
            size_t i = 0;
            for (; vectors == ROW_VECTORS && distant && i < count; i++) {
                add_term(vectors, sum, i, input + k, 1, terms);
                ask_beyond(terms, i, ROW_TILE);
            }
            for (; i < count; i++) add_term(vectors, sum, i, input + k, 1, terms);
            continue;
        }
        /* A load that met equal strides would set the prefetcher fetching the skipped weights too.
         * Four copies of it, taking turns, seldom do. */
        while (bits) {
            UNROLL
            for (unsigned turn = 0; turn < ((size_t)vectors * sizeof(vec) > 192 ? 4 : 1); turn++) {
                if (bits) add_term(vectors, sum, lowest_bit(bits), input + k, 1, terms);
                bits &= bits - 1;
            }
        }
    }
    UNROLL
    for (int j = 0; j < vectors; j++) vec_store(sums + j * LANES, sum[j]);
}

/* The library has one copy. An exported model's constant shapes leave little of each. */
#if defined(NNC_CONSTANT_SHAPES)
#define APART_IN_LIBRARY INLINE
#else
#define APART_IN_LIBRARY APART
#endif

/* Going `backwards`, it takes the tiles of units from the last. */
APART_IN_LIBRARY void wide_row(const real *input, size_t depth, const panels *weights,
                               size_t columns, bool distant, bool backwards, real *sums) {
    enum { WORDS = 16 };
    const panels all = {weights->data, weights->stride, weights->panel_stride};
    const size_t last = (columns - 1) / ROW_TILE * ROW_TILE;
    for (size_t k = 0; k < depth; k += 64 * WORDS, input += 64 * WORDS) {
        const size_t terms = smaller(depth - k, 64 * WORDS);
        uint64_t masks[WORDS];
        for (size_t i = 0; i < terms; i += 64)
            masks[i / 64] = nonzeros_in(input + i, smaller(terms - i, 64));
        for (size_t done = 0; done <= last; done += ROW_TILE) {
            const size_t j = backwards ? last - done : done;
            const panels part = panels_from(all, k, j);
            switch (vectors_in(columns - j)) {
            case 1: row_sums(1, input, masks, terms, part, distant, k, sums + j); break;
            case 2: row_sums(2, input, masks, terms, part, distant, k, sums + j); break;
            case 3: row_sums(3, input, masks, terms, part, distant, k, sums + j); break;
            case 4: row_sums(4, input, masks, terms, part, distant, k, sums + j); break;
            case 5: row_sums(5, input, masks, terms, part, distant, k, sums + j); break;
            case 6: row_sums(6, input, masks, terms, part, distant, k, sums + j); break;
            case 7: row_sums(7, input, masks, terms, part, distant, k, sums + j); break;
            default: row_sums(ROW_VECTORS, input, masks, terms, part, distant, k, sums + j);
            }
        }
    }
}

INLINE void row_product(const nnc_layer *layer, const real *parameters, const real *input,
                        bool distant, bool backwards, real *sums) {
    const panels weights = weights_of(layer, parameters);
    const size_t depth = layer->inputs;
    if (layer->outputs == 1) {
        const panels row = {weights.data, weights.stride, PANEL};
        some_dots(1, input, row, 1, depth, sums);
    } else if (!layer->narrow) {
        wide_row(input, depth, &weights, layer->outputs, distant, backwards, sums);
    } else {
        for (size_t end = layer->outputs, first; end; end = first) {
            first = backwards ? (end - 1) / ROW_DOTS * ROW_DOTS : 0;
            const panels part = panels_from(weights, first, 0);
            dots_of_row(input, &part, end - first, depth, sums + first);
        }
    }
}

INLINE vec row_activate(nnc_activation activation, const real *biases, real *sums, size_t width,
                        vec record) {
    for (size_t j = 0; j < width; j += LANES) {
        vec z = vec_add(vec_load(sums + j), vec_load(biases + j)), slope;
        if (j + LANES > width) z = vec_keep(first_lanes(width - j), z);
        record = vec_add(record, vec_sub(z, z));
        vec_store(sums + j, activate(activation, z, &slope));
    }
    return record;
}

/* Returns the record, which is NaN once a z was not finite. */
INLINE vec row_layer(const nnc_layer *layer, const real *parameters, const real *input,
                     bool distant, bool backwards, real *output, vec record) {
    const real *biases = parameters + layer->biases;
    const size_t width = layer->outputs;
    row_product(layer, parameters, input, distant, backwards, output);
    switch (layer->activation) {
    case NNC_RELU: return row_activate(NNC_RELU, biases, output, width, record);
    case NNC_TANH: return row_activate(NNC_TANH, biases, output, width, record);
    case NNC_LINEAR:
    case NNC_SOFTMAX:
        record = row_activate(NNC_LINEAR, biases, output, width, record);
        if (layer->activation == NNC_SOFTMAX) softmax_row(output, width);
        return record;
    default: return row_activate(layer->activation, biases, output, width, record);
    }
}

/* Returns the outputs, which lie in `values`; or NULL if a z was not finite.
 * `values` has room for two layers of `room` each: the widest, plus 3, padded to whole vectors. */
static const void *forward_row(const nnc_layer *layers, size_t layer_count,
                               const void *all_parameters, const void *row, void *values,
                               size_t room, bool backwards) {
    const real *parameters = (const real *)all_parameters, *input = (const real *)row;
    /* Whether the weights are well past any L2 cache's size. */
    const bool distant = layers[layer_count - 1].biases * sizeof(real) > 5 << 19;
    vec record = vec_splat(0);
    for (size_t l = 0; l < layer_count; l++) {
        real *output = (real *)values + l % 2 * room;
        record = row_layer(&layers[l], parameters, input, distant, backwards, output, record);
        input = output;
    }
    return saw_only_finite(record) ? input : NULL;
}
