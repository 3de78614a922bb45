/* A small network's batch, with its vectors across the rows; see across_layer.h. */

/* Dot products take the rows as they lie, and their sums come out across. */
INLINE bool begin_by_dots(const nnc_layer *layer, const real *parameters, nnc_matrix rows,
                          bool distant, real *output) {
    const panels weights = weights_of(layer, parameters);
    for (size_t i = 0; i < ACROSS; i += smaller(DOT_STRIP_ROWS, ACROSS))
        dots(matrix_at(weights.data, weights.stride), layer->outputs,
             panels_from(plain(rows), i, 0), smaller(DOT_STRIP_ROWS, ACROSS), layer->inputs,
             matrix_at(output + i, ACROSS), distant);
    return activate_layer(layer, parameters, output);
}

/* Asks for those of the next rows that the first layer's tiles have no time for. The processor does
 * not foresee them, since a transposition reads them out of order. Returns what the tiles are to
 * ask for. */
INLINE uintptr_t ask_for_the_rest(const nnc_layer *layer, uintptr_t ahead, size_t stride) {
    if (stride > layer->inputs + LINE) return ahead;
    const size_t height = (size_t)tile_height(TILE_VECTORS);
    const size_t tiled = smaller(layer->outputs, PANEL) / height * height;
    const size_t asked =
        is_shallow(layer) || layer->outputs <= 16 ? 0 : tiled * layer->inputs * ASKED_BYTES;
    for (size_t byte = asked; byte < ACROSS * stride * sizeof(real); byte += 64)
        PREFETCH((const void *)(ahead + byte), 0);
    return asked ? ahead : 0;
}

/* ACROSS rows through all the layers. Returns their outputs, or NULL if a z was not finite. */
INLINE real *layers_across(const nnc_across *job, size_t first) {
    const nnc_layer *layer = job->layers;
    const nnc_matrix rows = matrix_at(at(job->input, first, 0), job->input.stride);
    real *input = job->values, *output = input + job->widest * ACROSS;
    /* A wide first layer fetches the rows that come next. */
    uintptr_t ahead = (uintptr_t)rows.data + ACROSS * rows.stride * sizeof(real);
    if (!layer->narrow) {
        transpose(rows, ACROSS, layer->inputs, matrix_at(input, ACROSS), false);
        if (job->distant) ahead = ask_for_the_rest(layer, ahead, rows.stride);
    } else if (!begin_by_dots(layer++, job->parameters, rows, job->distant, input)) {
        return NULL;
    }
    for (; layer < job->layers + job->layer_count; layer++, ahead = 0) {
        if (layer->outputs == 1 && layer + 1 == job->layers + job->layer_count)
            output = at(job->output, first, 0);
        if (!layer_across(layer, job->parameters, input, output, ahead)) return NULL;
        real *used = input;
        input = output, output = used;
    }
    return input;
}

static bool is_better_along(const nnc_across *job) {
    product p = through_layer(job->layers, job->parameters, false, job->input);
    p.sparse = true;
    return sparse_cost(&p, (nnc_block){{0, job->rows}, {0, job->layers->outputs}}) < 0.8f;
}

static bool forward_across(const nnc_across *job) {
    const nnc_layer *last = &job->layers[job->layer_count - 1];
    for (size_t first = 0; first < job->rows; first += ACROSS) {
        const nnc_matrix to = matrix_at(at(job->output, first, 0), job->output.stride);
        real *outputs = layers_across(job, first);
        if (!outputs) return false;
        if (last->activation == NNC_SOFTMAX)
            softmax_of_few(TILE_VECTORS, (vec *)(void *)outputs, last->outputs);
        if (last->outputs > 1)
            transpose(matrix_at(outputs, ACROSS), last->outputs, ACROSS, to, false);
    }
    return true;
}
