/* The dense product for a few rows and large weights. Their first tile would wait for a whole
 * panel, and the others leave the memory idle. So all the tiles take a short stretch of terms in
 * turn, and share the asking for the next, which lies right after it. */

/* Portable C is too slow to wait, and a tile has no time to ask for wishes as well. */
INLINE bool is_streamed(const product *p, nnc_block block, const nnc_scratch *scratch) {
    const size_t rows = block.rows.count;
    return TILE_SUMS > 8 && rows > (size_t)tile_height(TILE_VECTORS) && rows <= 128 &&
           !scratch->wishes && !p->b_transposed && p->b.panel_stride > PANEL &&
           p->depth * block.columns.count * sizeof(real) >= 192 << 10;
}

APART bool multiply_streamed(const product *p, nnc_block block, const nnc_scratch *scratch) {
    enum { TERM_BYTES = PANEL * sizeof(real) };
    const size_t rows = block.rows.count;
    /* With few tiles, the next stretch arrives while this one is still in the L1 cache. */
    const size_t stretch = scratch->cached_bytes / TERM_BYTES / (rows > 16 ? 1 : 2);
    operands o = {.a_row = p->a_row,
                  .a_step = 1,
                  .sums = sums_in(scratch),
                  .rows = rows,
                  .row = block.rows.first,
                  .asked = (TERM_BYTES + rows - 1) / rows};
    bool finite = true;
    for (o.column = block.columns.first; o.column < end_of(block.columns); o.column += PANEL) {
        const nnc_range columns = {o.column, smaller(end_of(block.columns) - o.column, PANEL)};
        o.vectors = vectors_in(columns.count);
        o.a = p->a + o.row * p->a_row, o.b = panels_from(p->b, 0, o.column);
        for (size_t left = p->depth; left; left -= o.depth) {
            o.depth = left <= stretch * 3 / 2 ? left : stretch;
            o.resume = left < p->depth, o.outlet = left == o.depth ? p->outlet : NULL;
            o.ahead = (uintptr_t)o.b.data + o.depth * TERM_BYTES;
            finite &= dense_strip(&o);
            o.a += o.depth, o.b.data += o.depth * PANEL;
        }
        const strip done = {matrix_at(o.sums, o.vectors * LANES), {block.rows, columns}};
        if (!p->outlet) finite &= p->finish(p->job, &done);
    }
    return finite;
}
