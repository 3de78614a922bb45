/* A narrow layer with its vectors across the rows. Each lane of its dot products becomes a tile of
 * sums, and those are added as the lanes would be. */

enum { ACROSS = PANEL }; /* the rows in a block; values lie [block][unit][row] */

INLINE real *unit_in(const real *values, size_t unit) { return (real *)values + unit * ACROSS; }

/* For a layer whose activation is a floor. */
INLINE outlet outlet_across(const nnc_layer *layer, const real *parameters, real *output) {
    return (outlet){.values = output,
                    .stride = ACROSS,
                    .panel_stride = PANEL,
                    .biases = parameters + layer->biases,
                    .least = floor_of(layer->activation),
                    .biases_by_row = true};
}

/* A term for each of some lanes, if it is among those `left`. The operands are at the first's. */
INLINE void add_round(const int units, const int turns, panels weights, const real *input,
                      size_t left, vec *sum) {
    UNROLL
    for (int t = 0; t < turns; t++, sum += units * TILE_VECTORS) {
        const size_t k = lane_at_turn((size_t)t);
        if (t && k >= left) continue;
        add_outer_product(units, TILE_VECTORS, weights.data + k, weights.stride, unit_in(input, k),
                          sum);
    }
}

/* Adds up one, two or four tiles of `count` vectors, and leaves the result in the first. */
INLINE void add_in_pairs(const int tiles, const int count, vec *sum) {
    UNROLL
    for (int i = 0; i < count; i++) {
        if (tiles > 1) sum[i] = vec_add(sum[i], sum[count + i]);
        if (tiles > 2) sum[i] = vec_add(sum[i], vec_add(sum[2 * count + i], sum[3 * count + i]));
    }
}

/* Sums the terms of some of a dot product's lanes, which make a subtree, and adds that up. */
INLINE void sum_lanes(const int units, const int turns, size_t turn, panels weights,
                      const real *input, size_t depth, vec *sum) {
    const int count = units * TILE_VECTORS;
    size_t k = lane_at_turn(turn);
    weights.data = settled(weights.data + k), input = settled(unit_in(input, k));
    UNROLL
    for (int i = 0; i < turns * count; i++) sum[i] = vec_splat(0);
    /* Taken apart, the first round needs no zeros put in its registers. */
    if (k + lane_at_turn((size_t)turns - 1) < depth) {
        add_round(units, turns, weights, input, LANES, sum);
        k += LANES, weights.data += LANES, input = unit_in(input, LANES);
    }
    for (; k < depth; k += LANES, weights.data += LANES, input = unit_in(input, LANES))
        add_round(units, turns, weights, input, depth - k, sum);
    add_in_pairs(turns, count, sum);
}

/* As many lanes at a time as the registers hold. */
INLINE int turns_for(int units) {
    const size_t fitting = smaller((size_t)(TILE_SUMS / (units * TILE_VECTORS)), LANES);
    return fitting >= 4 ? 4 : fitting >= 2 ? 2 : 1;
}

/* One unit's subtrees all stay in registers. */
INLINE void sum_lone_unit(panels weights, const real *input, size_t depth, vec *sum) {
    const int turns = turns_for(1), subtrees = LANES / turns;
    UNROLL
    for (int i = 0; i < subtrees; i++) {
        vec part[4 * TILE_VECTORS];
        sum_lanes(1, turns, (size_t)(i * turns), weights, input, depth, part);
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++) sum[i * TILE_VECTORS + j] = part[j];
    }
    add_in_pairs(subtrees, TILE_VECTORS, sum);
}

/* Equal subtrees are added as soon as both are there. */
INLINE void sum_units(const int units, panels weights, const real *input, size_t depth, vec *sum) {
    const int count = units * TILE_VECTORS, turns = turns_for(units);
    vec waiting[4][5 * TILE_VECTORS];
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
}

/* Some units of each block, from the `first`. */
INLINE bool narrow_tiles(const int units, const nnc_layer *layer, const real *parameters,
                         size_t first, const real *input, size_t blocks, real *output) {
    const panels weights = {parameters + layer->weights + first * layer->stride, layer->stride,
                            PANEL};
    const size_t depth = layer->inputs, width = layer->outputs;
    const bool floors = is_a_floor(layer->activation);
    outlet out = outlet_across(layer, parameters, unit_in(output, first));
    vec sum[24];
    bool finite = true;
    for (; blocks;
         blocks--, input = unit_in(input, depth), out.values = unit_in(out.values, width)) {
        if (units == 1)
            sum_lone_unit(weights, input, depth, sum);
        else
            sum_units(units, weights, input, depth, sum);
        if (floors)
            finite &= saw_only_finite(
                rectify_tile(units, TILE_VECTORS, sum, &out, 0, true, out.biases + first));
        else
            store_tile(units, TILE_VECTORS, sum, out.values, ACROSS, PANEL);
    }
    return finite;
}

/* Among the others, the compiler would leave it short of registers. */
APART bool lone_tiles(const nnc_layer *layer, const real *parameters, size_t first,
                      const real *input, size_t blocks, real *output) {
    return narrow_tiles(1, layer, parameters, first, input, blocks, output);
}

APART bool narrow_across(const nnc_layer *layer, const real *parameters, const real *input,
                         size_t blocks, real *output) {
    bool finite = true;
    for (size_t j = 0, units; j < layer->outputs; j += units) {
        const size_t left = layer->outputs - j;
        const bool takes_five = TILE_SUMS >= 5 * TILE_VECTORS && left >= 5 && left != 6;
        units = takes_five ? 5 : left == 4 ? 2 : smaller(left, 3);
        finite &= takes_five   ? narrow_tiles(5, layer, parameters, j, input, blocks, output)
                  : units == 3 ? narrow_tiles(3, layer, parameters, j, input, blocks, output)
                  : units == 2 ? narrow_tiles(2, layer, parameters, j, input, blocks, output)
                               : lone_tiles(layer, parameters, j, input, blocks, output);
    }
    return finite;
}
