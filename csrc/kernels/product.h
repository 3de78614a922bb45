/* What the three ways to multiply matrices share.
 *
 * A product C = A B is computed a strip at a time into scratch, and each finished strip goes, while
 * it is still in the L1 cache, to a function that adds a bias and activates, or multiplies by
 * slopes, or updates weights. C is never stored whole.
 *
 * dense.h and sparse.h both add the terms of an element in the order of their index, into one
 * accumulator, so they give the same bits and the choice between them is free. dots.h has an order
 * of its own, and is chosen by the layer's shape alone. */

typedef struct {
    nnc_matrix sums; /* points at the block's first element; lanes past its columns are unspecified
                        after dots, and otherwise zero */
    nnc_block block;
} strip;

typedef struct {
    size_t depth;
    const real *a; /* A[i][k] is a[i * a_row + k * a_step], where one of the strides is 1 */
    size_t a_row, a_step;
    nnc_matrix b;
    bool b_transposed; /* B[k][j] is at(b, j, k) */
    bool flipped;      /* `finish` gets strips of the transpose of C */
    bool (*finish)(const void *job, const strip *done);
    const void *job;
} product;

enum {
    CHUNK_ROWS = 256,           /* rows of C that share a packed panel of B */
    GROUP_COLUMNS = 32 * LANES, /* columns of C that share the masks of A's zeros */
    SPARSE_VECTORS = 8,         /* accumulators that hide the latency of two FMA units */
    SPARSE_MOST_VECTORS = 11,
    DENSE_TERMS = 1024 /* a panel this deep stays in the L2 cache */
};

INLINE real *panel_in(nnc_scratch scratch) { return scratch.panel; }
INLINE real *sums_in(nnc_scratch scratch) { return scratch.sums; }

static nnc_scratch_sizes scratch_sizes(size_t rows, size_t columns, size_t depth) {
    size_t dense = smaller(depth, DENSE_TERMS) * TILE_VECTORS, sparse = 64 * SPARSE_MOST_VECTORS;
    /* Dots write in whole fours. */
    size_t width = padded(smaller(columns, GROUP_COLUMNS) + 3);
    return (nnc_scratch_sizes){(dense > sparse ? dense : sparse) * sizeof(vec),
                               smaller(rows, CHUNK_ROWS) * width * sizeof(real)};
}

/* Returns B's rows `terms` and its `columns`, copied so that they lie together if `pack` asks. */
INLINE nnc_matrix panel_of(const product *p, nnc_range terms, nnc_range columns, bool pack,
                           nnc_scratch scratch) {
    nnc_matrix panel = matrix_at(panel_in(scratch), padded(columns.count));
    if (p->b_transposed) {
        transpose(matrix_at(at(p->b, columns.first, terms.first), p->b.stride), columns.count,
                  terms.count, panel, true);
        return panel;
    }
    nnc_matrix in_place = matrix_at(at(p->b, terms.first, columns.first), p->b.stride);
    if (!pack) return in_place;
    write_rows(in_place, terms.count, panel.stride, panel);
    return panel;
}

/* Hands over the transpose of a block of sums, by way of the panel's memory. */
static bool finish_flipped(const product *p, nnc_matrix sums, nnc_block block,
                           nnc_scratch scratch) {
    bool finite = true;
    nnc_matrix flipped = matrix_at(panel_in(scratch), padded(block.rows.count));
    for (size_t j = 0; j < block.columns.count; j += LANES) {
        size_t count = smaller(block.columns.count - j, LANES);
        transpose(matrix_at(at(sums, 0, j), sums.stride), block.rows.count, count, flipped, true);
        strip done = {flipped, {{block.columns.first + j, count}, block.rows}};
        finite &= p->finish(p->job, &done);
    }
    return finite;
}
