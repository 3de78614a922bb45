/* The dense product: a tile of C stays in registers, each element of A is broadcast, and rows of B
 * are loaded as vectors. */

enum { DENSE_STRIP_ROWS = 24 }; /* whole tiles of any height */

INLINE void dense_tile(const int rows, const int vectors, const bool grants, const operands *o,
                       size_t row) {
    vec sum[8][TILE_VECTORS];
    real *sums = at(o->sums, row, 0);
    const size_t a_row = o->a_row;
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vectors; j++) sum[i][j] = vec_splat(0);
    }
    if (o->resume) {
        UNROLL
        for (int i = 0; i < rows; i++) {
            UNROLL
            for (int j = 0; j < vectors; j++)
                sum[i][j] = vec_load(sums + (i * vectors + j) * LANES);
        }
    }
    const real *a = o->a + row * a_row, *b = o->b.data;
    size_t left = o->depth;
    const char **wishes = grants ? o->wishes->next : NULL;
    if (grants) o->wishes->next += left;
    do {
        vec term[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < vectors; j++) term[j] = vec_load(b + j * LANES);
        UNROLL
        for (int i = 0; i < rows; i++) {
            vec factor = vec_splat(a[i * a_row]);
            UNROLL
            for (int j = 0; j < vectors; j++) sum[i][j] = vec_fma(factor, term[j], sum[i][j]);
        }
        if (grants) PREFETCH(*wishes++, 0);
        a += o->a_step, b += o->b.stride;
    } while (--left);
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vectors; j++) vec_store(sums + (i * vectors + j) * LANES, sum[i][j]);
    }
}

INLINE int tile_height(int vectors) { return TILE_SUMS / vectors < 8 ? TILE_SUMS / vectors : 8; }

INLINE void dense_tiles(const int vectors, const operands *o) {
    const size_t tallest = (size_t)tile_height(vectors);
    size_t row = 0;
    const nnc_wish_list *list = vectors == TILE_VECTORS ? o->wishes : NULL;
    for (; list && (size_t)(list->end - list->next) >= o->depth && row + tallest <= o->rows;
         row += tallest)
        dense_tile(tile_height(vectors), vectors, true, o, row);
    for (; row + tallest <= o->rows; row += tallest)
        dense_tile(tile_height(vectors), vectors, false, o, row);
    if (tallest > 4 && row + 4 <= o->rows) dense_tile(4, vectors, false, o, row), row += 4;
    if (tallest > 2 && row + 2 <= o->rows) dense_tile(2, vectors, false, o, row), row += 2;
    if (row < o->rows) dense_tile(1, vectors, false, o, row);
}

/* The rows of the sums have no gaps. */
static void dense_strip(const operands *o) {
    const size_t vectors = o->sums.stride / LANES;
    if (vectors == 1)
        dense_tiles(1, o);
    else if (TILE_VECTORS > 2 && vectors == 2)
        dense_tiles(2, o);
    else if (TILE_VECTORS > 3 && vectors == 3)
        dense_tiles(TILE_VECTORS - 1, o);
    else
        dense_tiles(TILE_VECTORS, o);
}

/* One tile's width of C, for at most CHUNK_ROWS rows. */
static bool dense_panel(const product *p, nnc_block block, const nnc_scratch *scratch) {
    const size_t width = padded(block.columns.count), rows = block.rows.count;
    /* A's columns take a cache line for each term, which the next tiles should still find. */
    const size_t most_terms = p->a_step == 1 ? DENSE_TERMS : 256;
    /* Requests for memory go out a few at a time, or they would wait for each other. */
    const size_t tile = (size_t)tile_height((int)(width / LANES));
    const size_t height = p->prepare ? 12 / tile * tile : DENSE_STRIP_ROWS;
    bool finite = true;
    for (size_t k = 0; k < p->depth; k += most_terms) {
        const nnc_range terms = {k, smaller(p->depth - k, most_terms)};
        const bool last = end_of(terms) == p->depth;
        operands o = {.a_row = p->a_row,
                      .a_step = p->a_step,
                      .depth = terms.count,
                      .resume = k > 0,
                      .wishes = scratch->wishes};
        o.b = part_of_b(p, terms, block.columns, rows >= 2 * DENSE_STRIP_ROWS, scratch);
        for (size_t i = 0; i < rows; i += height) {
            o.rows = smaller(rows - i, height);
            o.a = p->a + (block.rows.first + i) * p->a_row + k * p->a_step;
            o.sums = matrix_at(sums_in(scratch) + (p->depth > most_terms ? i * width : 0), width);
            const strip done = {o.sums, {{block.rows.first + i, o.rows}, block.columns}};
            if (last && p->prepare) p->prepare(p->job, done.block);
            dense_strip(&o);
            if (last) finite &= p->finish(p->job, &done);
        }
    }
    return finite;
}

static bool multiply_panels(const product *p, const nnc_block *block, const nnc_scratch *scratch) {
    bool finite = true;
    for (size_t i = block->rows.first; i < end_of(block->rows); i += CHUNK_ROWS) {
        for (size_t j = block->columns.first; j < end_of(block->columns);
             j += TILE_VECTORS * LANES) {
            nnc_block panel = {{i, smaller(end_of(block->rows) - i, CHUNK_ROWS)},
                               {j, smaller(end_of(block->columns) - j, TILE_VECTORS * LANES)}};
            finite &= dense_panel(p, panel, scratch);
        }
    }
    return finite;
}

/* A product of one short strip is over sooner than the loops above are set up. */
INLINE bool multiply_dense(const product *p, nnc_block block, const nnc_scratch *scratch) {
    if (block.rows.count > 2 * DENSE_STRIP_ROWS || block.columns.count > TILE_VECTORS * LANES ||
        p->b_transposed || p->prepare)
        return multiply_panels(p, &block, scratch);
    const strip done = {matrix_at(sums_in(scratch), padded(block.columns.count)), block};
    dense_strip(&(operands){p->a + block.rows.first * p->a_row, p->a_row, p->a_step,
                            panels_from(p->b, 0, block.columns.first), done.sums, block.rows.count,
                            p->depth, false, scratch->wishes});
    return p->finish(p->job, &done);
}
