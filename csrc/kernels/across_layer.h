/* One layer with its vectors across the rows: a block's values lie [unit][row]. No lane is then
 * wasted, whatever the layer's width, and no vector's lanes are added. The terms keep the orders of
 * terms.h, and so the bits. */

enum { ASKED_BYTES = 8 }; /* so that the tallest tile asks for a line with each term */

/* The dense product, with the weights broadcast and the values loaded. */
INLINE bool wide_across(const nnc_layer *layer, const real *parameters, const real *input,
                        size_t blocks, real *output, uintptr_t ahead) {
    const panels weights = weights_of(layer, parameters);
    outlet out = outlet_across(layer, parameters, output);
    operands o = {.a_row = 1,
                  .a_step = weights.stride,
                  .b = {input, ACROSS, PANEL},
                  .vectors = TILE_VECTORS,
                  .depth = layer->inputs,
                  .asked = ASKED_BYTES,
                  .outlet = is_a_floor(layer->activation) ? &out : NULL};
    bool finite = true;
    for (size_t b = 0; b < blocks; b++) {
        o.b.data = unit_in(input, b * o.depth), out.values = unit_in(output, b * layer->outputs);
        o.ahead = ahead ? ahead + b * o.depth * ACROSS * sizeof(real) : 0;
        for (o.row = 0; o.row < layer->outputs; o.row += PANEL, o.ahead = 0) {
            o.a = panels_from(weights, 0, o.row).data, o.sums = unit_in(out.values, o.row);
            o.rows = smaller(layer->outputs - o.row, PANEL);
            finite &= dense_strip(&o);
        }
    }
    return finite;
}

/* In place, with each vector of a unit's values as a row. The usual activations have copies that
 * know this layout, and so has the cheapest. */
INLINE bool activate_block(nnc_activation activation, const real *biases, size_t units,
                           real *sums) {
    const activation_strip s = {matrix_at(sums, LANES), biases,         sums,  NULL,
                                TILE_VECTORS,           units * ACROSS, LANES, true};
    /* So have these, where the other copy takes only two vectors in step. */
    if (IN_STEP == 2 && activation == NNC_GELU)
        return activate_rows(NNC_GELU, TILE_VECTORS, true, s);
    if (IN_STEP == 2 && activation == NNC_SILU)
        return activate_rows(NNC_SILU, TILE_VECTORS, true, s);
    switch (activation) {
    case NNC_TANH: return activate_rows(NNC_TANH, TILE_VECTORS, true, s);
    case NNC_SIGMOID: return activate_rows(NNC_SIGMOID, TILE_VECTORS, true, s);
    case NNC_LEAKY_RELU: return activate_rows(NNC_LEAKY_RELU, TILE_VECTORS, true, s);
    default: return activate_strip(activation, &s);
    }
}

APART bool activate_layer(const nnc_layer *layer, const real *parameters, size_t blocks,
                          real *sums) {
    bool finite = true;
    for (; blocks; blocks--, sums = unit_in(sums, layer->outputs))
        finite &=
            activate_block(layer->activation, parameters + layer->biases, layer->outputs, sums);
    return finite;
}

enum { SHALLOW_INPUTS = 2 * TILE_VECTORS };

INLINE void sums_of_unit(const real *weight, size_t stride, const real *input, size_t depth,
                         vec *sum) {
    UNROLL
    for (size_t k = 0; k < SHALLOW_INPUTS; k++, weight = settled(weight + stride)) {
        if (k && k == depth) break;
        UNROLL
        for (int i = 0; i < TILE_VECTORS; i++)
            sum[i] = vec_fma(vec_splat(*weight), vec_load(unit_in(input, k) + i * LANES),
                             k ? sum[i] : vec_splat(0));
    }
}

/* With a few inputs, each unit's terms are added in the gaps of the last one's activation. */
INLINE bool shallow_as(const nnc_activation activation, const nnc_layer *layer,
                       const real *parameters, const real *input, size_t blocks, real *output,
                       uintptr_t ahead) {
    const panels weights = weights_of(layer, parameters);
    const real *biases = parameters + layer->biases;
    const size_t depth = layer->inputs, units = layer->outputs;
    const real *end = unit_in(output, blocks * units);
    vec sum[TILE_VECTORS], z[TILE_VECTORS], a[TILE_VECTORS], slope[TILE_VECTORS],
        total = vec_splat(0);
    const size_t pace = ahead ? depth * ACROSS * sizeof(real) / units : 0;
    if (!ahead) ahead = (uintptr_t)input; /* an unmapped address would cost a page walk */
    sums_of_unit(weights.data, weights.stride, input, depth, sum);
    for (size_t j = 0; output < end; output += ACROSS) {
        UNROLL
        for (int i = 0; i < TILE_VECTORS; i++) z[i] = vec_add(sum[i], vec_splat(biases[j]));
        total = vec_add(total, total_of(TILE_VECTORS, z));
        PREFETCH((const void *)ahead, 0), PREFETCH((const void *)(ahead + pace / 2), 0),
            ahead += pace;
        if (++j == units) j = 0, input = output + ACROSS < end ? unit_in(input, depth) : input;
        sums_of_unit(panels_from(weights, 0, j).data, weights.stride, input, depth, sum);
        activate_in_step(activation, TILE_VECTORS, z, a, slope);
        store_tile(1, TILE_VECTORS, a, output, ACROSS, PANEL);
    }
    return saw_only_finite(record_of(total));
}

APART bool shallow_across(const nnc_layer *layer, const real *parameters, const real *input,
                          size_t blocks, real *output, uintptr_t ahead) {
    return layer->activation == NNC_TANH
               ? shallow_as(NNC_TANH, layer, parameters, input, blocks, output, ahead)
               : shallow_as(NNC_SIGMOID, layer, parameters, input, blocks, output, ahead);
}

/* Portable C has no gaps to fill. */
INLINE bool is_shallow(const nnc_layer *layer) {
    return TILE_SUMS > 8 && !layer->narrow && layer->inputs <= SHALLOW_INPUTS &&
           is_usual(layer->activation);
}

INLINE bool layer_across(const nnc_layer *layer, const real *parameters, const real *input,
                         size_t blocks, real *output, uintptr_t ahead) {
    if (is_shallow(layer)) return shallow_across(layer, parameters, input, blocks, output, ahead);
    const bool finite = layer->narrow
                            ? narrow_across(layer, parameters, input, blocks, output)
                            : wide_across(layer, parameters, input, blocks, output, ahead);
    return is_a_floor(layer->activation) ? finite
                                         : activate_layer(layer, parameters, blocks, output);
}
