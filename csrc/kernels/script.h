/* A tiny network's pass as a list of calls, which is written once and played for every batch.
 * Working out a call takes longer than making it. The bits are those of pass.h. */

typedef struct {
    call *next, *last; /* once they meet, the script is too long */
    const nnc_pass *pass;
    size_t rows;
    const nnc_scratch *scratch;
} writer;

INLINE call *add_call(writer *w, maker make) {
    call *added = w->next;
    w->next += w->next < w->last;
    added->make = make;
    return added;
}

/* Give `t` the whole of A, and the depth. */
APART void write_product(writer *w, tile_call t, panels b, panels to, size_t rows, size_t columns) {
    /* A low tile is the wider, so that it does not wait for its own sums. */
    static const struct {
        size_t rows, most_vectors;
        maker by_vectors[TILE_VECTORS];
    } tiles[] = {{8, 1, {make_8_by_1}},
                 {4, 2, {make_4_by_1, make_4_by_2}},
                 {2, 2, {make_2_by_1, make_2_by_2}},
                 {1, 4, {make_1_by_1, make_1_by_2, make_1_by_3, make_1_by_4}}};
    t.b_stride = b.stride, t.to_stride = to.stride;
    for (size_t i = 0, kind = 0; i < rows; i += tiles[kind].rows) {
        while (tiles[kind].rows > rows - i) kind++;
        for (size_t j = 0, vectors; j < columns; j += vectors * LANES) {
            vectors = smaller(vectors_in(columns - j), tiles[kind].most_vectors);
            t.b = panels_from(b, 0, j).data, t.to = (real *)panels_from(to, i, j).data;
            add_call(w, tiles[kind].by_vectors[vectors - 1])->tile = t;
        }
        t.a += tiles[kind].rows * t.a_row;
    }
}

INLINE void write_usual_way(writer *w, maker make, size_t l) {
    add_call(w, make)->layer = (layer_call){w->pass, {l, 1}, {0, w->rows}, w->scratch};
}

/* For the usual types, or NULL. */
INLINE maker gatherer_for(const nnc_rows *inputs, const nnc_rows *targets) {
    static const maker by_types[2][NNC_U64 + 1] = {
        {[NNC_F32] = make_gather_f32, [NNC_F64] = make_gather_f64, [NNC_I64] = make_gather_i64},
        {[NNC_F64] = make_gather_f64_f64, [NNC_I64] = make_gather_f64_i64}};
    const bool doubles = !has_loadable_rows(false, inputs);
    if (inputs->columns > LANES || targets->swapped || !has_loadable_rows(doubles, inputs))
        return NULL;
    return by_types[doubles][targets->element];
}

INLINE bool write_gather(writer *w, const nnc_gathering *g) {
    const maker make = g->to_targets ? gatherer_for(g->inputs, g->targets) : NULL;
    if (!make) return false;
    add_call(w, make)->gather = (gather_call){&g->indices,
                                              g->inputs->data,
                                              g->targets->data,
                                              g->inputs->row_stride,
                                              g->targets->row_stride,
                                              w->pass->input.data,
                                              g->to_targets,
                                              w->rows,
                                              g->inputs->columns};
    return true;
}

INLINE void write_forward(writer *w, size_t l) {
    const nnc_pass *pass = w->pass;
    const nnc_layer *layer = &pass->layers[l];
    const nnc_matrix input = values_at(pass, l), output = pass->activations[l + 1];
    const nnc_activation activation = activation_in(pass, l);
    const panels weights = weights_of(layer, pass->parameters);
    const real *biases = (const real *)pass->parameters + layer->biases;
    real *slopes = pass->deltas[l + 1].data;
    if (!layer->narrow) {
        const nnc_matrix sums = {w->scratch->sums, padded(layer->outputs)};
        write_product(
            w,
            (tile_call){
                .a = input.data, .a_row = input.stride, .a_step = 1, .depth = layer->inputs},
            weights, plain(sums), w->rows, layer->outputs);
        add_call(w, make_activation)->activation = (activation_call){
            activation,
            {sums, biases, output.data, slopes, w->rows, layer->outputs, output.stride, false}};
    } else if (output.stride == 1 && activation == NNC_LINEAR) {
        for (size_t i = 0; i < w->rows; i += LANES) {
            const size_t count = smaller(w->rows - i, LANES);
            add_call(w, count > LANES / 2 ? make_lone_whole : make_lone_half)->lone =
                (lone_call){weights.data,     biases, matrix_at(at(input, i, 0), input.stride),
                            at(output, i, 0), count,  layer->inputs};
        }
    } else {
        write_usual_way(w, make_forward, l);
    }
}

INLINE void write_backward(writer *w, size_t l) {
    const nnc_layer *layer = &w->pass->layers[l];
    const nnc_matrix deltas = w->pass->deltas[l + 1];
    panels weights = weights_of(layer, w->pass->parameters);
    if (!layer->narrow && (w->pass->few_rows || layer->outputs > PANEL || layer->inputs > PANEL)) {
        write_usual_way(w, make_backward, l);
        return;
    }
    if (!layer->narrow) {
        const nnc_matrix flipped = {w->scratch->panel, padded(layer->inputs)};
        add_call(w, make_transposition)->matrix = (matrix_call){
            matrix_at(weights.data, weights.stride), flipped, layer->inputs, layer->outputs};
        weights = plain(flipped);
    }
    write_product(w,
                  (tile_call){.a = deltas.data,
                              .a_row = deltas.stride,
                              .a_step = 1,
                              .depth = layer->outputs,
                              .multiplies = true},
                  weights, plain(w->pass->deltas[l]), w->rows, layer->inputs);
}

INLINE void write_gradient(writer *w, size_t l, real *gradient) {
    static const real one = 1;
    const nnc_layer *layer = &w->pass->layers[l];
    const nnc_matrix input = values_at(w->pass, l), deltas = w->pass->deltas[l + 1];
    const nnc_matrix broadcast = layer->narrow ? deltas : input,
                     biases = {gradient + layer->biases, 0};
    const nnc_block shape = nnc_weights_of(layer);
    write_product(
        w,
        (tile_call){.a = broadcast.data, .a_row = 1, .a_step = broadcast.stride, .depth = w->rows},
        plain(layer->narrow ? input : deltas), weights_of(layer, gradient), shape.rows.count,
        shape.columns.count);
    if (deltas.stride == 1)
        add_call(w, make_lone_bias)->matrix = (matrix_call){deltas, biases, w->rows, 1};
    else
        write_product(w, (tile_call){.a = &one, .depth = w->rows}, plain(deltas), plain(biases), 1,
                      layer->outputs);
}

static bool write_script(const nnc_pass *pass, nnc_gathering *gathering,
                         const nnc_comparison *comparison, size_t rows, void *gradient,
                         const nnc_scratch *scratch, void *script) {
    writer w = {script, (call *)script + NNC_SCRIPT_BYTES / sizeof(call) - 1, pass, rows, scratch};
    gathering->is_scripted = write_gather(&w, gathering);
    for (size_t l = 0; l < pass->layer_count; l++) write_forward(&w, l);
    add_call(&w, make_comparison)->comparison = (comparison_call){comparison, {0, rows}};
    for (size_t l = pass->layer_count; l-- > 0;) {
        if (l) write_backward(&w, l);
        write_gradient(&w, l, gradient);
    }
    w.next->make = NULL;
    return w.next < w.last;
}
