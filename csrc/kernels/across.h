/* A small network's batch, with its vectors across the rows; see across_layer.h. */

/* Dot products take the rows as they lie, and their sums come out across. */
INLINE bool begin_by_dots(const nnc_layer *layer, const real *parameters, nnc_matrix rows,
                          size_t blocks, bool distant, real *output) {
    const panels weights = weights_of(layer, parameters);
    const size_t height = smaller(DOT_STRIP_ROWS, ACROSS);
    for (size_t i = 0; i < blocks * ACROSS; i += height)
        dots(matrix_at(weights.data, weights.stride), layer->outputs,
             panels_from(plain(rows), i, 0), height, layer->inputs,
             matrix_at(unit_in(output, i / ACROSS * layer->outputs) + i % ACROSS, ACROSS), distant,
             NULL);
    return activate_layer(layer, parameters, blocks, output);
}

#if defined(CLOSE_STRIDE)
APART void transpose_close_rows(nnc_matrix rows, size_t columns, size_t blocks, real *to) {
    for (size_t b = 0; b < blocks; b++, to += columns * ACROSS) {
        for (size_t i = 0; i < ACROSS; i += LANES) {
            vec v[CLOSE_STRIDE];
            vec_load_close_columns(settled(at(rows, b * ACROSS + i, 0)), rows.stride, columns, v);
            UNROLL
            for (size_t j = 0; j < CLOSE_STRIDE; j++) {
                if (j < columns) vec_store(to + j * ACROSS + i, v[j]);
            }
        }
    }
}
#endif

/* Asks for those of the next rows that the first layer has no time for. The processor does not
 * foresee them, since a transposition reads them out of order. Returns what that layer is to ask
 * for. */
INLINE uintptr_t ask_for_the_rest(const nnc_layer *layer, uintptr_t ahead, size_t stride) {
    if (stride > layer->inputs + LINE || is_shallow(layer)) return ahead;
    const size_t height = (size_t)tile_height(TILE_VECTORS);
    const size_t tiled = smaller(layer->outputs, PANEL) / height * height;
    const size_t asked = layer->outputs <= 16 ? 0 : tiled * layer->inputs * ASKED_BYTES;
    for (size_t byte = asked; byte < ACROSS * stride * sizeof(real); byte += 64)
        PREFETCH((const void *)(ahead + byte), 0);
    return asked ? ahead : 0;
}

INLINE void transpose_blocks(nnc_matrix rows, size_t columns, size_t blocks, real *to) {
#if defined(CLOSE_STRIDE)
    if (rows.stride <= CLOSE_STRIDE && columns <= CLOSE_STRIDE) {
        transpose_close_rows(rows, columns, blocks, to);
        return;
    }
#endif
    for (size_t b = 0; b < blocks; b++)
        transpose(matrix_at(at(rows, b * ACROSS, 0), rows.stride), ACROSS, columns,
                  matrix_at(unit_in(to, b * columns), ACROSS), false);
}

/* Some blocks of rows through all the layers. Returns their outputs, or NULL in doubt. */
INLINE real *layers_across(const nnc_across *job, size_t first, size_t blocks) {
    const nnc_layer *layer = job->layers, *last = layer + job->layer_count - 1;
    const nnc_matrix rows = matrix_at(at(job->input, first, 0), job->input.stride);
    real *input = job->values, *output = input + blocks * job->widest * ACROSS;
    uintptr_t ahead = 0;
    if (!layer->narrow) {
        transpose_blocks(rows, layer->inputs, blocks, input);
        /* A wide first layer fetches the rows that come next. */
        ahead = (uintptr_t)rows.data + blocks * ACROSS * rows.stride * sizeof(real);
        if (job->distant) ahead = ask_for_the_rest(layer, ahead, rows.stride);
    } else if (!begin_by_dots(layer++, job->parameters, rows, blocks, job->distant, input)) {
        return NULL;
    }
    for (; layer <= last; layer++, ahead = 0) {
        if (layer == last && layer->outputs == 1) output = at(job->output, first, 0);
        if (!layer_across(layer, job->parameters, input, blocks, output, ahead)) return NULL;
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
    /* Requests for several blocks at once would wait for each other. */
    const size_t most = job->distant && !is_shallow(job->layers) ? 1 : job->step_rows / ACROSS;
    for (size_t first = 0; first < job->rows; first += most * ACROSS) {
        const size_t blocks = smaller((job->rows - first) / ACROSS, most);
        real *outputs = layers_across(job, first, blocks);
        if (!outputs) return false;
        for (size_t b = 0; last->outputs > 1 && b < blocks; b++) {
            real *block = outputs + b * last->outputs * ACROSS;
            if (last->activation == NNC_SOFTMAX)
                softmax_of_few(TILE_VECTORS, (vec *)(void *)block, last->outputs);
            transpose(matrix_at(block, ACROSS), last->outputs, ACROSS,
                      matrix_at(at(job->output, first + b * ACROSS, 0), job->output.stride), false);
        }
    }
    return true;
}
