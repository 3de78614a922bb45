/* A small network with its vectors across the rows: a layer's values lie [unit][row]. No lane is
 * then wasted, whatever the layers' widths, and no vector's lanes are added. The terms keep the
 * orders of terms.h, and so the bits. */

enum { ACROSS = TILE_VECTORS * LANES }; /* the rows that go through together */

INLINE const real *unit_in(const real *values, size_t unit) { return values + unit * ACROSS; }

/* The dense product, with the weights broadcast and the values loaded. */
INLINE bool wide_across(const nnc_layer *layer, panels weights, const real *input, real *sums,
                        const outlet *relu, uintptr_t ahead) {
    bool finite = true;
    for (size_t j = 0; j < layer->outputs; j += PANEL) {
        finite &= dense_strip(&(operands){.a = panels_from(weights, 0, j).data,
                                          .a_row = 1,
                                          .a_step = weights.stride,
                                          .b = {input, ACROSS, PANEL},
                                          .sums = sums + j * ACROSS,
                                          .rows = smaller(layer->outputs - j, PANEL),
                                          .vectors = TILE_VECTORS,
                                          .depth = layer->inputs,
                                          .outlet = relu,
                                          .row = j,
                                          .ahead = j ? 0 : ahead});
    }
    return finite;
}

/* For each of a dot product's lanes in turn, sums its terms. Equal subtrees of those sums are added
 * as soon as both are there. */
INLINE void narrow_tile(const int units, panels weights, const real *input, size_t depth,
                        real *sums) {
    enum { MOST = 5 * TILE_VECTORS };
    vec sum[MOST], waiting[4][MOST];
    for (size_t turn = 0, level = 0; turn < LANES; turn++) {
        UNROLL
        for (int i = 0; i < units * TILE_VECTORS; i++) sum[i] = vec_splat(0);
        for (size_t k = lane_at_turn(turn); k < depth; k += LANES) {
            UNROLL
            for (int i = 0; i < units; i++) {
                const vec factor = vec_splat(weights.data[(size_t)i * weights.stride + k]);
                UNROLL
                for (int j = 0; j < TILE_VECTORS; j++)
                    sum[i * TILE_VECTORS + j] = vec_fma(
                        factor, vec_load(unit_in(input, k) + j * LANES), sum[i * TILE_VECTORS + j]);
            }
        }
        for (size_t done = turn; done & 1; done >>= 1) {
            level--;
            UNROLL
            for (int i = 0; i < units * TILE_VECTORS; i++)
                sum[i] = vec_add(waiting[level][i], sum[i]);
        }
        store_tile(units, TILE_VECTORS, sum, turn + 1 < LANES ? (real *)waiting[level++] : sums,
                   ACROSS, PANEL);
    }
}

APART void narrow_across(const nnc_layer *layer, panels weights, const real *input, real *sums) {
    for (size_t j = 0, units; j < layer->outputs; j += units) {
        const size_t left = layer->outputs - j;
        const panels part = {weights.data + j * weights.stride, weights.stride, PANEL};
        const bool takes_five = TILE_SUMS >= 5 * TILE_VECTORS && left >= 5 && left != 6;
        units = takes_five ? 5 : left == 4 ? 2 : smaller(left, 3);
        if (takes_five)
            narrow_tile(5, part, input, layer->inputs, sums + j * ACROSS);
        else if (units == 3)
            narrow_tile(3, part, input, layer->inputs, sums + j * ACROSS);
        else if (units == 2)
            narrow_tile(2, part, input, layer->inputs, sums + j * ACROSS);
        else
            narrow_tile(1, part, input, layer->inputs, sums + j * ACROSS);
    }
}

INLINE void softmax_across(real *scores, size_t width) {
    for (size_t i = 0; i < ACROSS; i += LANES) {
        vec z[LANES];
        for (size_t j = 0; j < width; j++) z[j] = vec_load(unit_in(scores, j) + i);
        softmax_of_few(z, width);
        for (size_t j = 0; j < width; j++) vec_store(scores + j * ACROSS + i, z[j]);
    }
}

INLINE bool activate_layer(const nnc_layer *layer, const real *parameters, real *sums) {
    const activation_strip s =
        strip_across(sums, parameters + layer->biases, layer->outputs * ACROSS);
    return activate_strip(layer->activation, &s);
}

INLINE bool layer_across(const nnc_layer *layer, const real *parameters, const real *input,
                         real *output, uintptr_t ahead) {
    const panels weights = weights_of(layer, parameters);
    const outlet relu = {.values = output,
                         .stride = ACROSS,
                         .panel_stride = PANEL,
                         .biases = parameters + layer->biases,
                         .biases_by_row = true};
    if (layer->narrow)
        narrow_across(layer, weights, input, output);
    else if (layer->activation == NNC_RELU)
        return wide_across(layer, weights, input, output, &relu, ahead);
    else
        wide_across(layer, weights, input, output, NULL, ahead);
    return activate_layer(layer, parameters, output);
}

/* Dot products take the rows as they lie, and their sums come out across. */
INLINE bool begin_by_dots(const nnc_layer *layer, const real *parameters, nnc_matrix rows,
                          real *output) {
    const panels weights = weights_of(layer, parameters);
    for (size_t i = 0; i < ACROSS; i += smaller(DOT_STRIP_ROWS, ACROSS))
        dots(matrix_at(weights.data, weights.stride), layer->outputs,
             panels_from(plain(rows), i, 0), smaller(DOT_STRIP_ROWS, ACROSS), layer->inputs,
             matrix_at(output + i, ACROSS));
    return activate_layer(layer, parameters, output);
}

/* ACROSS rows through all the layers. Returns their outputs, or NULL if a z was not finite. */
INLINE real *layers_across(const nnc_across *job, size_t first) {
    const nnc_layer *layer = job->layers;
    const nnc_matrix rows = matrix_at(at(job->input, first, 0), job->input.stride);
    real *input = job->values, *output = input + job->widest * ACROSS;
    /* A wide first layer fetches the rows that come next. */
    uintptr_t ahead = (uintptr_t)rows.data + ACROSS * rows.stride * sizeof(real);
    if (!layer->narrow)
        transpose(rows, ACROSS, layer->inputs, matrix_at(input, ACROSS), false);
    else if (!begin_by_dots(layer++, job->parameters, rows, input))
        return NULL;
    for (; layer < job->layers + job->layer_count; layer++, ahead = 0) {
        if (!layer_across(layer, job->parameters, input, output, ahead)) return NULL;
        real *used = input;
        input = output, output = used;
    }
    return input;
}

/* The first layer's weights are broadcast, so its inputs' zeros are not skipped. */
static bool is_better_along(const nnc_across *job) {
    product p = through_layer(job->layers, job->parameters, false, job->input);
    p.sparse = job->layers->inputs > 32 && !job->layers->narrow;
    return sparse_cost(&p, (nnc_block){{0, job->rows}, {0, job->layers->outputs}}) < 0.8f;
}

static bool forward_across(const nnc_across *job) {
    const nnc_layer *last = &job->layers[job->layer_count - 1];
    for (size_t first = 0; first < job->rows; first += ACROSS) {
        const nnc_matrix to = matrix_at(at(job->output, first, 0), job->output.stride);
        real *outputs = layers_across(job, first);
        if (!outputs) return false;
        if (last->activation == NNC_SOFTMAX) softmax_across(outputs, last->outputs);
        if (last->outputs == 1)
            write_rows(matrix_at(outputs, 0), 1, ACROSS, to);
        else
            transpose(matrix_at(outputs, ACROSS), last->outputs, ACROSS, to, false);
    }
    return true;
}
