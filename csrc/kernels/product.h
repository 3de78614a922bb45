/* What the ways to multiply matrices share.
 *
 * A product C = A B is never stored whole. Its tiles go straight to an outlet (tile.h); or it is
 * computed a strip at a time into scratch, and each finished strip goes, while it is still in the
 * L1 cache, to a function that adds a bias and activates, or multiplies by slopes, or updates
 * weights.
 *
 * dense.h, sparse.h and spread.h add terms in the same order, so they give the same bits and the
 * choice among them is free. dots.h has the other order of terms.h, so the threads and the data
 * never choose it: only the layer's shape does, and nnc_propagation's `few_rows`. */

typedef struct {
    /* At the block's corner. Past its columns they are unspecified after dots, and else 0. */
    nnc_matrix sums;
    nnc_block block;
} strip;

typedef struct {
    size_t depth;
    const real *a; /* A[i][k] is a[i * a_row + k * a_step], where one of the strides is 1 */
    size_t a_row, a_step;
    size_t first_row; /* where `a` starts, if not at row 0; only for multiply_dense */
    size_t lead;      /* see operands */
    panels b;
    bool b_transposed; /* B[k][j] is stored at row j and column k */
    bool sparse;       /* A may have many zeros */
    bool flipped;      /* `finish` and `prepare` get blocks of the transpose of C */
    bool (*finish)(const void *job, const strip *done);
    /* Asks for the memory that `finish` will write, if other cores have copies of it; or NULL. */
    void (*prepare)(const void *job, nnc_block block);
    /* Lists that memory for at most four panels, if it has likely left the caches; or NULL, as it
     * must be with an outlet. */
    void (*list)(const void *job, nnc_block block, stretches *wanted);
    const void *job;
    const outlet *outlet; /* what dense and sparse tiles do in place of `finish`; or NULL */
} product;

enum {
    CHUNK_ROWS = 256,           /* rows of C that share a panel of B */
    GROUP_COLUMNS = 32 * LANES, /* columns of C whose sums the scratch holds */
    SPARSE_VECTORS = 8,         /* accumulators that hide the latency of two FMA units */
    /* Each word of terms ends in a mispredicted branch. On AVX2, the registers and the L1 cache
     * have room for half as much work again before it. */
    SPARSE_WIDE_VECTORS = TILE_SUMS == 12 ? 12 : SPARSE_VECTORS,
    SPARSE_MOST_VECTORS = TILE_SUMS == 12 ? 13 : 11,
    LEAST_SPARSE_TERMS = 512, /* of all the rows together, to repay counting the zeros */
    MASKED_TERMS = 512,       /* whose masks are kept at once */
    DENSE_TERMS = 2048        /* a panel this deep stays in the L2 cache */
};

INLINE real *panel_in(const nnc_scratch *scratch) { return scratch->panel; }
INLINE real *sums_in(const nnc_scratch *scratch) { return scratch->sums; }

static nnc_scratch_sizes scratch_sizes(size_t rows, size_t columns, size_t depth) {
    size_t dense = smaller(depth, DENSE_TERMS) * TILE_VECTORS, sparse = 64 * SPARSE_MOST_VECTORS;
    /* Dots write in whole fours. */
    size_t width = padded(smaller(columns, GROUP_COLUMNS) + 3);
    return (nnc_scratch_sizes){(dense > sparse ? dense : sparse) * sizeof(vec),
                               smaller(rows, CHUNK_ROWS) * width * sizeof(real),
                               (smaller(depth, MASKED_TERMS) + 31) / 32 * CHUNK_ROWS *
                                   sizeof(uint64_t)};
}

/* Whether B has likely left the L2 cache. */
INLINE bool is_b_distant(const product *p, nnc_range columns) {
    return p->depth * columns.count * sizeof(real) >= 1 << 20;
}

/* Rows that lie more than a page apart defeat the prefetchers and the TLB. And a long walk that
 * takes a line or two of each row drags the rest through the L1 cache. */
INLINE bool is_b_scattered(const product *p, size_t columns) {
    const size_t stride = p->b.stride;
    const bool takes_little = columns <= 2 * LINE && padded(columns) < stride;
    return stride > 64 * LINE || (takes_little && p->depth * stride * sizeof(real) >= 128 << 10);
}

INLINE coming_part part_to_come(const product *p, nnc_range terms, nnc_range columns) {
    if (!terms.count || !columns.count) return (coming_part){0};
    const nnc_block stored =
        p->b_transposed ? (nnc_block){columns, terms} : (nnc_block){terms, columns};
    return (coming_part){panels_from(p->b, stored.rows.first, stored.columns.first),
                         stored.rows.count, stored.columns.count};
}

/* Returns B's rows `terms` and its `columns`. Scattered rows are copied together if they will be
 * `reused`. */
INLINE panels part_of_b(const product *p, nnc_range terms, nnc_range columns, bool reused,
                        const nnc_scratch *scratch) {
    const nnc_matrix packed = matrix_at(panel_in(scratch), padded(columns.count));
    if (p->b_transposed) {
        for (size_t k = 0, count; k < terms.count; k += count) {
            count = smaller(terms.count - k, PANEL - (terms.first + k) % PANEL);
            const real *corner = panels_from(p->b, columns.first, terms.first + k).data;
            transpose(matrix_at(corner, p->b.stride), columns.count, count,
                      matrix_at(at(packed, k, 0), packed.stride), true);
        }
    } else {
        const panels in_place = panels_from(p->b, terms.first, columns.first);
        if (!reused || !is_b_scattered(p, columns.count)) return in_place;
        write_rows(matrix_at(in_place.data, in_place.stride), terms.count, packed.stride, packed);
    }
    return plain(packed);
}

/* Hands over the transpose of a block of sums, by way of the packed panel's memory. */
static bool finish_flipped(const product *p, nnc_matrix sums, nnc_block block,
                           const nnc_scratch *scratch) {
    bool finite = true;
    for (size_t i = 0; i < block.rows.count; i += PANEL) {
        const size_t height = smaller(block.rows.count - i, PANEL);
        const nnc_matrix flipped = matrix_at(panel_in(scratch), padded(height));
        for (size_t j = 0; j < block.columns.count; j += LANES) {
            size_t count = smaller(block.columns.count - j, LANES);
            transpose(matrix_at(at(sums, i, j), sums.stride), height, count, flipped, true);
            strip done = {flipped,
                          {{block.columns.first + j, count}, {block.rows.first + i, height}}};
            finite &= p->finish(p->job, &done);
        }
    }
    return finite;
}
