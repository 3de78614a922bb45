/* One layer with its vectors across the rows: its values lie [unit][row]. No lane is then wasted,
 * whatever the layer's width, and no vector's lanes are added. The terms keep the orders of
 * terms.h, and so the bits. */

enum { ACROSS = TILE_VECTORS * LANES }; /* the rows that go through together */

INLINE const real *unit_in(const real *values, size_t unit) { return values + unit * ACROSS; }

/* The dense product, with the weights broadcast and the values loaded. */
INLINE bool wide_across(const nnc_layer *layer, panels weights, const real *input, real *sums,
                        const outlet *out, uintptr_t ahead) {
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
                                          .outlet = out,
                                          .row = j,
                                          .ahead = j ? 0 : ahead});
    }
    return finite;
}

/* Sums the terms of some of a dot product's lanes, which make a subtree, and adds that up. */
INLINE void sum_lanes(const int units, const int turns, size_t turn, panels weights,
                      const real *input, size_t depth, vec *sum) {
    const int count = units * TILE_VECTORS;
    UNROLL
    for (int i = 0; i < turns * count; i++) sum[i] = vec_splat(0);
    for (size_t first = lane_at_turn(turn); first < depth; first += LANES) {
        UNROLL
        for (int t = 0; t < turns; t++) {
            const size_t k = first + lane_at_turn((size_t)t);
            if (t && k >= depth) continue;
            UNROLL
            for (int i = 0; i < units; i++) {
                const vec factor = vec_splat(weights.data[(size_t)i * weights.stride + k]);
                vec *row = sum + t * count + i * TILE_VECTORS;
                UNROLL
                for (int j = 0; j < TILE_VECTORS; j++)
                    row[j] = vec_fma(factor, vec_load(unit_in(input, k) + j * LANES), row[j]);
            }
        }
    }
    UNROLL
    for (int step = 1; step < turns; step *= 2) {
        UNROLL
        for (int i = 0; i < turns * count; i++) {
            if (i / count % (2 * step) == 0) sum[i] = vec_add(sum[i], sum[i + step * count]);
        }
    }
}

/* Takes as many lanes at a time as the registers hold. Equal subtrees of their sums are added as
 * soon as both are there. Returns the record. */
INLINE vec narrow_tile(const int units, panels weights, const real *input, size_t depth, real *sums,
                       const outlet *out, size_t first) {
    const int count = units * TILE_VECTORS, fitting = (int)smaller(TILE_SUMS / count, LANES);
    const int turns = fitting >= 4 ? 4 : fitting >= 2 ? 2 : 1;
    vec sum[24], waiting[4][5 * TILE_VECTORS];
    for (size_t turn = 0, level = 0;; turn += (size_t)turns, level++) {
        sum_lanes(units, turns, turn, weights, input, depth, sum);
        for (size_t done = turn / (size_t)turns; done & 1; done >>= 1) {
            level--;
            UNROLL
            for (int i = 0; i < count; i++) sum[i] = vec_add(waiting[level][i], sum[i]);
        }
        if (turn + (size_t)turns == LANES) break;
        store_tile(units, TILE_VECTORS, sum, (real *)waiting[level], ACROSS, PANEL);
    }
    if (out)
        return rectify_tile(units, TILE_VECTORS, sum, out, first * ACROSS, true,
                            out->biases + first);
    store_tile(units, TILE_VECTORS, sum, sums + first * ACROSS, ACROSS, PANEL);
    return vec_splat(0);
}

APART bool narrow_across(const nnc_layer *layer, const real *parameters, const real *input,
                         real *sums, const outlet *out) {
    vec record = vec_splat(0);
    for (size_t j = 0, units; j < layer->outputs; j += units) {
        const size_t left = layer->outputs - j, depth = layer->inputs;
        const panels part = {parameters + layer->weights + j * layer->stride, layer->stride, PANEL};
        const bool takes_five = TILE_SUMS >= 5 * TILE_VECTORS && left >= 5 && left != 6;
        units = takes_five ? 5 : left == 4 ? 2 : smaller(left, 3);
        record = vec_add(record, takes_five   ? narrow_tile(5, part, input, depth, sums, out, j)
                                 : units == 3 ? narrow_tile(3, part, input, depth, sums, out, j)
                                 : units == 2 ? narrow_tile(2, part, input, depth, sums, out, j)
                                              : narrow_tile(1, part, input, depth, sums, out, j));
    }
    return saw_only_finite(record);
}

INLINE bool activate_layer(const nnc_layer *layer, const real *parameters, real *sums) {
    const activation_strip s =
        strip_across(sums, parameters + layer->biases, layer->outputs * ACROSS);
    return activate_strip(layer->activation, &s);
}

INLINE void sums_of_unit(panels weights, size_t unit, const real *input, size_t depth, vec *sum) {
    const real *weight = panels_from(weights, 0, unit).data;
    UNROLL
    for (int i = 0; i < TILE_VECTORS; i++) sum[i] = vec_splat(0);
    do {
        UNROLL
        for (int i = 0; i < TILE_VECTORS; i++)
            sum[i] = vec_fma(vec_splat(*weight), vec_load(input + i * LANES), sum[i]);
        weight += weights.stride, input += ACROSS;
    } while (--depth);
}

/* With a few inputs, each unit's terms are added in the gaps of the last one's activation. */
INLINE bool shallow_as(const nnc_activation activation, const nnc_layer *layer,
                       const real *parameters, const real *input, real *output) {
    const panels weights = weights_of(layer, parameters);
    const real *biases = parameters + layer->biases;
    const size_t depth = layer->inputs, units = layer->outputs;
    vec sum[TILE_VECTORS], z[TILE_VECTORS], a[TILE_VECTORS], slope[TILE_VECTORS],
        record = vec_splat(0);
    sums_of_unit(weights, 0, input, depth, sum);
    for (size_t j = 0; j < units; j++, output += ACROSS) {
        vec seen = vec_splat(0);
        UNROLL
        for (int i = 0; i < TILE_VECTORS; i++)
            seen = witness(seen, z[i] = vec_add(sum[i], vec_splat(biases[j])));
        record = vec_add(record, seen);
        if (j + 1 < units) sums_of_unit(weights, j + 1, input, depth, sum);
        activate_in_step(activation, TILE_VECTORS, z, a, slope);
        store_tile(1, TILE_VECTORS, a, output, ACROSS, PANEL);
    }
    return saw_only_finite(record);
}

APART bool shallow_across(const nnc_layer *layer, const real *parameters, const real *input,
                          real *output) {
    return layer->activation == NNC_TANH
               ? shallow_as(NNC_TANH, layer, parameters, input, output)
               : shallow_as(NNC_SIGMOID, layer, parameters, input, output);
}

INLINE bool is_shallow(const nnc_layer *layer) {
    return !layer->narrow && layer->inputs <= 2 * TILE_VECTORS &&
           (layer->activation == NNC_TANH || layer->activation == NNC_SIGMOID);
}

INLINE bool layer_across(const nnc_layer *layer, const real *parameters, const real *input,
                         real *output, uintptr_t ahead) {
    if (is_shallow(layer)) return shallow_across(layer, parameters, input, output);
    const outlet floored = {.values = output,
                            .stride = ACROSS,
                            .panel_stride = PANEL,
                            .biases = parameters + layer->biases,
                            .least = floor_of(layer->activation),
                            .biases_by_row = true};
    const outlet *out = is_a_floor(layer->activation) ? &floored : NULL;
    const bool finite = layer->narrow ? narrow_across(layer, parameters, input, output, out)
                                      : wide_across(layer, weights_of(layer, parameters), input,
                                                    output, out, ahead);
    return out ? finite : activate_layer(layer, parameters, output);
}
