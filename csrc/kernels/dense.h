/* The dense product: a tile of C stays in registers, each element of A is broadcast, and rows of B
 * are loaded as vectors. */

enum { DENSE_STRIP_ROWS = 24 }; /* whole tiles of any height */

typedef struct {
    const real *a;
    size_t a_row, a_step;
    nnc_matrix b, sums;
    size_t rows, depth;
    bool resume; /* go on from the sums of earlier terms */
} operands;

INLINE void dense_tile(const int rows, const int vectors, const operands *o, size_t row) {
    vec sum[8][TILE_VECTORS];
    real *sums = at(o->sums, row, 0);
    const size_t sums_stride = o->sums.stride, a_row = o->a_row;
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
                sum[i][j] = vec_load(sums + i * sums_stride + j * LANES);
        }
    }
    const real *a = o->a + row * a_row, *b = o->b.data;
    for (size_t k = o->depth; k > 0; k--, a += o->a_step, b += o->b.stride) {
        vec term[TILE_VECTORS];
        UNROLL
        for (int j = 0; j < vectors; j++) term[j] = vec_load(b + j * LANES);
        UNROLL
        for (int i = 0; i < rows; i++) {
            vec factor = vec_splat(a[i * a_row]);
            UNROLL
            for (int j = 0; j < vectors; j++) sum[i][j] = vec_fma(factor, term[j], sum[i][j]);
        }
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vectors; j++) vec_store(sums + i * sums_stride + j * LANES, sum[i][j]);
    }
}

INLINE void dense_tiles(const int vectors, const operands *o) {
    const int tallest = TILE_SUMS / vectors < 8 ? TILE_SUMS / vectors : 8;
    size_t row = 0;
    for (; row + tallest <= o->rows; row += tallest) dense_tile(tallest, vectors, o, row);
    if (tallest > 4 && row + 4 <= o->rows) dense_tile(4, vectors, o, row), row += 4;
    if (row + 2 <= o->rows) dense_tile(2, vectors, o, row), row += 2;
    if (row < o->rows) dense_tile(1, vectors, o, row);
}

static void dense_strip(size_t vectors, const operands *o) {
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
static bool dense_panel(const product *p, nnc_block block, nnc_scratch scratch) {
    const size_t width = padded(block.columns.count), rows = block.rows.count;
    /* Far-apart rows of B defeat the prefetchers and the TLB. Packing pays if many tiles read it.
     */
    const bool pack = p->b.stride > 10 * LINE && rows >= 2 * DENSE_STRIP_ROWS;
    /* A's columns take a cache line for each term, which the next tiles should still find. */
    const size_t most_terms = p->a_step == 1 ? DENSE_TERMS : 256;
    const bool keeps_sums = p->depth > most_terms || p->flipped;
    bool finite = true;
    for (size_t k = 0; k < p->depth; k += most_terms) {
        nnc_range terms = {k, smaller(p->depth - k, most_terms)};
        operands o = {
            .a_row = p->a_row, .a_step = p->a_step, .depth = terms.count, .resume = k > 0};
        o.b = panel_of(p, terms, block.columns, pack, scratch);
        for (size_t i = 0; i < rows; i += DENSE_STRIP_ROWS) {
            o.rows = smaller(rows - i, DENSE_STRIP_ROWS);
            o.a = p->a + (block.rows.first + i) * p->a_row + k * p->a_step;
            o.sums = matrix_at(sums_in(scratch) + (keeps_sums ? i * width : 0), width);
            dense_strip(width / LANES, &o);
            if (end_of(terms) < p->depth || p->flipped) continue;
            strip done = {o.sums, {{block.rows.first + i, o.rows}, block.columns}};
            finite &= p->finish(p->job, &done);
        }
    }
    if (p->flipped) return finish_flipped(p, matrix_at(sums_in(scratch), width), block, scratch);
    return finite;
}

static bool multiply_dense(const product *p, nnc_block block, nnc_scratch scratch) {
    bool finite = true;
    for (size_t i = block.rows.first; i < end_of(block.rows); i += CHUNK_ROWS) {
        for (size_t j = block.columns.first; j < end_of(block.columns); j += TILE_VECTORS * LANES) {
            nnc_block panel = {{i, smaller(end_of(block.rows) - i, CHUNK_ROWS)},
                               {j, smaller(end_of(block.columns) - j, TILE_VECTORS * LANES)}};
            finite &= dense_panel(p, panel, scratch);
        }
    }
    return finite;
}
