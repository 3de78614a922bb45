/* The dense product for an A whose rows lie side by side, as a gradient's do. Each panel of a wide
 * product would walk down them again, so they are first turned to lie along their terms. A chunk of
 * them takes the scratch for sums, of which a gradient's strips use only the start. */

enum { STRIP_SUMS = 2 * DENSE_STRIP_ROWS * PANEL };

/* An odd number of lines spreads the rows over the cache. */
INLINE size_t turned_stride(const product *p) { return ((p->depth + LINE - 1) / LINE | 1) * LINE; }

/* Whether a walk down A, with a line or two from each term's row, falls behind the FMA units. */
INLINE bool is_long_walk(const product *p) {
    return p->a_step >= 8 * LINE && p->depth * p->a_step * sizeof(real) >= 192 << 10;
}

/* How many rows to turn at a time; or 0, if that would not pay. */
INLINE size_t rows_to_turn(const product *p, nnc_block block, const nnc_scratch *scratch) {
    if (block.columns.count < 8 * PANEL || !is_long_walk(p)) return 0;
    const size_t room = scratch->sums_bytes / sizeof(real) - STRIP_SUMS;
    const size_t rows = smaller(room / turned_stride(p) / 6 * 6, block.rows.count);
    return rows >= 2 * DENSE_STRIP_ROWS ? rows : 0;
}

APART bool multiply_turned(const product *p, const nnc_block *block, size_t height,
                           const nnc_scratch *scratch) {
    const nnc_matrix turned = matrix_at(sums_in(scratch) + STRIP_SUMS, turned_stride(p));
    product chunk = *p;
    chunk.a = turned.data, chunk.a_row = turned.stride, chunk.a_step = 1;
    bool finite = true;
    for (size_t i = block->rows.first; i < end_of(block->rows); i += height) {
        const nnc_block part = {{i, smaller(end_of(block->rows) - i, height)}, block->columns};
        transpose(matrix_at(p->a + i, p->a_step), p->depth, part.rows.count, turned, true);
        chunk.first_row = i;
        finite &= multiply_dense(&chunk, &part, scratch);
    }
    return finite;
}
