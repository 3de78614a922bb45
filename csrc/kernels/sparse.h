/* The product that skips the zeros of A.
 *
 * A word of bits marks which of up to 64 terms of a row are not zero. The row then runs, bit by
 * bit, against a panel of B that stays in the L1 cache, with one accumulator for each of its
 * vectors. */

enum { SPARSE_STRIP_ROWS = 4 };

INLINE size_t lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(bits);
#else
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
#endif
}

INLINE uint64_t nonzeros_in(const real *values, size_t count) {
    uint64_t bits = 0;
    if (count == 64) {
        UNROLL
        for (size_t k = 0; k < 64; k += LANES)
            bits |= (uint64_t)vec_nonzero_bits(vec_load(values + k)) << k;
        return bits;
    }
    for (size_t k = 0; k < count; k += LANES)
        bits |= (uint64_t)vec_nonzero_bits(vec_load_first(values + k, smaller(count - k, LANES)))
                << k;
    return bits;
}

/* Transposes 64 by 64 bits by swapping off-diagonal squares, from the largest to single bits. */
static void transpose_bits(uint64_t words[64]) {
    uint64_t low = UINT32_MAX;
    UNROLL
    for (int level = 5; level >= 0; level--) {
        const int size = 1 << level;
        for (int square = 0; square < 64; square += 2 * size) {
            for (int i = square; i < square + size; i++) {
                uint64_t differing = (words[i] >> size ^ words[i + size]) & low;
                words[i] ^= differing << size;
                words[i + size] ^= differing;
            }
        }
        low ^= low << size / 2;
    }
}

static void mark_nonzeros(const product *p, nnc_range rows, nnc_range terms, uint64_t *masks) {
    const real *a = p->a + rows.first * p->a_row + terms.first * p->a_step;
    if (p->a_step == 1) {
        for (size_t i = 0; i < rows.count; i++)
            masks[i] = nonzeros_in(a + i * p->a_row, terms.count);
        return;
    }
    for (size_t i = 0; i < rows.count; i += 64) {
        size_t count = smaller(rows.count - i, 64);
        for (size_t k = 0; k < 64; k++)
            masks[i + k] = k < terms.count ? nonzeros_in(a + k * p->a_step + i, count) : 0;
        transpose_bits(masks + i);
    }
}

INLINE void sparse_rows(const int vectors, const operands *o, const uint64_t *masks) {
    const size_t a_step = o->a_step, b_stride = o->b.stride;
    const real *b = o->b.data;
    for (size_t i = 0; i < o->rows; i++) {
        const real *a = o->a + i * o->a_row;
        real *sums = at(o->sums, i, 0);
        vec sum[SPARSE_MOST_VECTORS];
        UNROLL
        for (int j = 0; j < vectors; j++) sum[j] = vec_splat(0);
        if (o->resume) {
            UNROLL
            for (int j = 0; j < vectors; j++) sum[j] = vec_load(sums + j * LANES);
        }
        for (uint64_t bits = masks[i]; bits; bits &= bits - 1) {
            size_t k = lowest_bit(bits);
            vec factor = vec_splat(a[k * a_step]);
            const real *term = b + k * b_stride;
            UNROLL
            for (int j = 0; j < vectors; j++)
                sum[j] = vec_fma(factor, vec_load(term + j * LANES), sum[j]);
        }
        UNROLL
        for (int j = 0; j < vectors; j++) vec_store(sums + j * LANES, sum[j]);
    }
}

static void sparse_strip(size_t vectors, const operands *o, const uint64_t *masks) {
    switch (vectors) {
    case 1: sparse_rows(1, o, masks); break;
    case 2: sparse_rows(2, o, masks); break;
    case 3: sparse_rows(3, o, masks); break;
    case 4: sparse_rows(4, o, masks); break;
    case 5: sparse_rows(5, o, masks); break;
    case 6: sparse_rows(6, o, masks); break;
    case 7: sparse_rows(7, o, masks); break;
    case 8: sparse_rows(8, o, masks); break;
    case 9: sparse_rows(9, o, masks); break;
    case 10: sparse_rows(10, o, masks); break;
    default: sparse_rows(SPARSE_MOST_VECTORS, o, masks);
    }
}

/* How many of the `left` vectors the next panel takes. A panel of fewer than SPARSE_VECTORS is no
 * quicker than one of that many, so a small remainder is spread over the others. */
INLINE size_t next_panel(size_t left) {
    size_t panels = (left + SPARSE_VECTORS / 2) / SPARSE_VECTORS;
    return panels <= 1 ? left : (left + panels - 1) / panels;
}

/* At most CHUNK_ROWS by GROUP_COLUMNS of C. */
static bool sparse_group(const product *p, nnc_block block, nnc_scratch scratch) {
    const size_t rows = block.rows.count, vectors = vectors_in(block.columns.count);
    const size_t fitting = scratch.cached_bytes / (next_panel(vectors) * sizeof(vec));
    const size_t most_terms = fitting >= 64 || rows == 1 ? 64 : fitting >= 48 ? 48 : 32;
    const bool keeps_sums = p->depth > most_terms || p->flipped;
    const size_t strip_rows = keeps_sums ? SPARSE_STRIP_ROWS : smaller(rows, SPARSE_STRIP_ROWS);
    uint64_t masks[CHUNK_ROWS];
    bool finite = true;
    for (size_t k = 0; k < p->depth; k += most_terms) {
        nnc_range terms = {k, smaller(p->depth - k, most_terms)};
        const bool last = end_of(terms) == p->depth;
        mark_nonzeros(p, block.rows, terms, masks);
        operands o = {.a_row = p->a_row, .a_step = p->a_step, .resume = k > 0};
        for (size_t j = 0, count; j < vectors; j += count) {
            count = next_panel(vectors - j);
            const size_t width = count * LANES;
            nnc_range columns = {block.columns.first + j * LANES,
                                 smaller(block.columns.count - j * LANES, width)};
            nnc_matrix sums = matrix_at(sums_in(scratch) + j * LANES * rows, width);
            o.b = panel_of(p, terms, columns, rows >= 16 && p->b.stride > width + LINE, scratch);
            const bool finishes = last && !p->flipped;
            for (size_t i = 0; i < rows; i += o.rows) {
                o.rows = finishes ? smaller(rows - i, strip_rows) : rows;
                o.a = p->a + (block.rows.first + i) * p->a_row + k * p->a_step;
                o.sums = matrix_at(keeps_sums ? at(sums, i, 0) : sums_in(scratch), width);
                sparse_strip(count, &o, masks + i);
                strip done = {o.sums, {{block.rows.first + i, o.rows}, columns}};
                if (finishes) finite &= p->finish(p->job, &done);
            }
            if (last && p->flipped)
                finite &= finish_flipped(p, sums, (nnc_block){block.rows, columns}, scratch);
        }
    }
    return finite;
}

static bool multiply_sparse(const product *p, nnc_block block, nnc_scratch scratch) {
    bool finite = true;
    for (size_t i = block.rows.first; i < end_of(block.rows); i += CHUNK_ROWS) {
        for (size_t j = block.columns.first, count; j < end_of(block.columns); j += count) {
            size_t left = end_of(block.columns) - j;
            /* Never leave a last group too narrow for a panel. */
            count = left <= GROUP_COLUMNS          ? left
                    : left < 5 * GROUP_COLUMNS / 4 ? 3 * GROUP_COLUMNS / 4
                                                   : GROUP_COLUMNS;
            nnc_block group = {{i, smaller(end_of(block.rows) - i, CHUNK_ROWS)}, {j, count}};
            finite &= sparse_group(p, group, scratch);
        }
    }
    return finite;
}

/* The share of A's elements that are not zero, from a sample that crosses its rows and columns. */
static float density_of(const product *p, nnc_range rows) {
    enum { SAMPLES = 256 / LANES };
    const bool by_rows = p->a_step == 1;
    const size_t lines = by_rows ? rows.count : p->depth, length = by_rows ? p->depth : rows.count;
    const size_t stride = by_rows ? p->a_row : p->a_step;
    if (length < LANES) return 1;
    vec found = vec_splat(0);
    for (size_t s = 0; s < SAMPLES; s++) {
        size_t line = s * lines / SAMPLES, start = s * 7 % SAMPLES * (length - LANES) / SAMPLES;
        vec sample = vec_load(p->a + rows.first * p->a_row + line * stride + start);
        found = vec_add(found, vec_keep(vec_less(vec_splat(0), vec_abs(sample)), vec_splat(1)));
    }
    return (float)vec_total(found) / (SAMPLES * LANES);
}

/* The time of the sparse product over that of the dense one; 1 if it is no quicker. */
static float sparse_cost(const product *p, nnc_block block) {
    if (p->depth * block.rows.count < 1024 || p->depth < 16) return 1;
    const size_t vectors = next_panel(vectors_in(block.columns.count));
    /* In slots of an FMA unit: a term waits for the one before unless the panel is wide enough, and
     * each word of terms pays for its mask, its sums and a mispredicted branch. */
    const float term = vectors < SPARSE_VECTORS ? SPARSE_VECTORS + 0.5f : (float)vectors + 1.5f;
    const float word = 50.0f / (float)smaller(p->depth, 64);
    const float cost = (density_of(p, block.rows) * term + word) / (float)vectors;
    return cost < 1 ? cost : 1;
}

static bool multiply(const product *p, nnc_block block, nnc_scratch scratch) {
    /* One row has only as many accumulators as vectors, and the sparse tile is the wider. */
    bool lone_row = block.rows.count == 1 && block.columns.count > TILE_VECTORS * LANES;
    if (lone_row || sparse_cost(p, block) < 1) return multiply_sparse(p, block, scratch);
    return multiply_dense(p, block, scratch);
}
