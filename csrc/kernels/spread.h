/* Deltas backward through a layer of so few outputs that a tile would be all beginning and end. No
 * sum waits for a term, so this product goes along its rows as they lie. The bits are a tile's. */

enum { MOST_SPREAD_TERMS = 3 };

INLINE bool is_spread(const product *p, const nnc_block *block) {
    return p->depth <= MOST_SPREAD_TERMS && !p->b_transposed && p->b.panel_stride == PANEL &&
           p->outlet && p->outlet->slopes && block->columns.count >= PANEL;
}

INLINE void spread_vector(const int depth, const bool gated, const vec *factors, panels b,
                          const real *slopes, real *values, size_t j) {
    vec sum = vec_splat(0);
    UNROLL
    for (int k = 0; k < depth; k++)
        sum = vec_fma(factors[k], vec_load(b.data + (size_t)k * b.stride + j), sum);
    vec_store(values + j, through_slopes(gated, sum, slopes + j));
}

INLINE void spread_as(const int depth, const bool gated, const product *p, nnc_block block) {
    const outlet out = *p->outlet;
    const panels b = p->b;
    const size_t a_row = p->a_row, end = end_of(block.columns);
    const real *a = p->a + block.rows.first * a_row;
    for (size_t i = block.rows.first; i < end_of(block.rows); i++, a += a_row) {
        const real *slopes = out.slopes + i * out.stride;
        real *values = out.values + i * out.stride;
        vec factors[MOST_SPREAD_TERMS];
        UNROLL
        for (int k = 0; k < depth; k++) factors[k] = vec_splat(a[k]);
        size_t j = block.columns.first;
        /* Only with one term does the loop's own work show. */
        for (; depth == 1 && j + PANEL <= end; j += PANEL) {
            UNROLL
            for (size_t k = 0; k < PANEL; k += LANES)
                spread_vector(depth, gated, factors, b, slopes, values, j + k);
        }
        for (; j < end; j += LANES) spread_vector(depth, gated, factors, b, slopes, values, j);
    }
}

INLINE void spread_terms(const int depth, const product *p, nnc_block block) {
    if (p->outlet->gated)
        spread_as(depth, true, p, block);
    else
        spread_as(depth, false, p, block);
}

INLINE void spread(const product *p, nnc_block block) {
    if (p->depth == 1)
        spread_terms(1, p, block);
    else if (p->depth == 2)
        spread_terms(2, p, block);
    else
        spread_terms(MOST_SPREAD_TERMS, p, block);
}
