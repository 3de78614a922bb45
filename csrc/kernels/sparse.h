/* The product that skips the zeros of A.
 *
 * A word of bits marks which of up to 64 terms of a row are not zero. The row then runs, bit by
 * bit, against a panel of B that stays in the L1 cache, with one accumulator for each of its
 * vectors. */

enum { SPARSE_STRIP_ROWS = 16 }; /* between requests for the memory that will be written */

/* Sets some terms' bits, from `first_bit` on, where the rows of A lie side by side, and are padded.
 * The compiler vectorises this. */
INLINE void mark_across(const int terms, const real *restrict a, size_t a_step, size_t rows,
                        size_t first_bit, uint32_t *restrict bits) {
    for (size_t i = 0; i < padded(rows); i++) {
        uint32_t found = bits[i];
        UNROLL
        for (int k = 0; k < terms; k++)
            found |= a[(size_t)k * a_step + i] != 0 ? UINT32_C(1) << (first_bit + (size_t)k) : 0;
        bits[i] = found;
    }
}

APART void mark_nonzeros(const product *p, nnc_range rows, nnc_range terms, uint64_t *masks) {
    const real *a = p->a + rows.first * p->a_row + terms.first * p->a_step;
    if (p->a_step == 1) {
        for (size_t i = 0; i < rows.count; i++)
            masks[i] = nonzeros_in(a + i * p->a_row, terms.count);
        return;
    }
    uint32_t halves[2][CHUNK_ROWS] = {{0}};
    size_t k = 0;
    for (; k + 8 <= terms.count; k += 8)
        mark_across(8, a + k * p->a_step, p->a_step, rows.count, k % 32, halves[k / 32]);
    for (; k < terms.count; k++)
        mark_across(1, a + k * p->a_step, p->a_step, rows.count, k % 32, halves[k / 32]);
    for (size_t i = 0; i < rows.count; i++) masks[i] = (uint64_t)halves[1][i] << 32 | halves[0][i];
}

INLINE bool takes_two_rows(size_t vectors) {
    return 2 * vectors <= (TILE_SUMS > 10 ? TILE_SUMS : 10);
}

/* The widths that most of a wide product goes in. */
INLINE bool is_full_width(size_t vectors) {
    return vectors == SPARSE_VECTORS || vectors == SPARSE_WIDE_VECTORS;
}

/* Two rows take turns where the registers hold them, so that neither waits for its own sums. */
INLINE vec sparse_tile(const int rows, const int vectors, const operands *o, size_t row,
                       const uint64_t *masks) {
    const size_t a_step = o->a_step;
    const panels b = o->b;
    const real *a = o->a + row * o->a_row, *next_a = a + o->a_row;
    real *sums = o->sums + row * (size_t)vectors * LANES;
    vec sum[2 * SPARSE_MOST_VECTORS];
    begin_tile(rows * vectors, sum, o, sums);
    uint64_t bits = masks[row], next_bits = rows == 2 ? masks[row + 1] : 0;
    stretches *wanted = o->wanted;
    const bool is_tallest = (rows == 2) == takes_two_rows((size_t)vectors);
    const bool is_full = is_tallest && is_full_width((size_t)vectors);
    if (is_full && o->coming && o->coming->rows) ask_for_a_row_of(o->coming);
    if (is_full && wanted && wanted->next < wanted->count) {
        const uintptr_t start = (uintptr_t)wanted->starts[wanted->next];
        uintptr_t ahead = start + wanted->done;
        for (; bits && (rows == 1 || next_bits); bits &= bits - 1, next_bits &= next_bits - 1) {
            add_term(vectors, sum, lowest_bit(bits), a, a_step, b);
            PREFETCH((const void *)ahead, 0), ahead += (size_t)rows * sizeof(vec) / 2;
            if (rows == 2)
                add_term(vectors, sum + vectors, lowest_bit(next_bits), next_a, a_step, b);
        }
        wanted->done = ahead - start;
        if (wanted->done >= wanted->bytes) wanted->done = 0, wanted->next++;
    }
    if (rows == 2) {
        for (; bits && next_bits; bits &= bits - 1, next_bits &= next_bits - 1) {
            add_term(vectors, sum, lowest_bit(bits), a, a_step, b);
            add_term(vectors, sum + vectors, lowest_bit(next_bits), next_a, a_step, b);
        }
        for (; next_bits; next_bits &= next_bits - 1)
            add_term(vectors, sum + vectors, lowest_bit(next_bits), next_a, a_step, b);
    }
    if (is_full && a_step == 1) /* Clang would not make this copy, which saves a multiplication */
        for (; bits; bits &= bits - 1) add_term(vectors, sum, lowest_bit(bits), a, 1, b);
    for (; bits; bits &= bits - 1) add_term(vectors, sum, lowest_bit(bits), a, a_step, b);
    const bool is_usual = is_full || (is_tallest && vectors >= 4 && vectors < SPARSE_VECTORS);
    return is_usual ? end_tile(rows, vectors, sum, o, row, sums)
                    : end_rare_tile(rows, vectors, sum, o, row, sums);
}

INLINE bool sparse_rows(const int vectors, const operands *given, const uint64_t *masks) {
    const operands o = *given;
    size_t row = 0;
    vec record = vec_splat(0);
    for (; takes_two_rows((size_t)vectors) && row + 2 <= o.rows; row += 2)
        record = vec_add(record, sparse_tile(2, vectors, &o, row, masks));
    for (; row < o.rows; row++) record = vec_add(record, sparse_tile(1, vectors, &o, row, masks));
    return saw_only_finite(record);
}

/* Among the other widths, the compiler would leave its loops short of registers. */
APART bool full_sparse_strip(const operands *o, const uint64_t *masks) {
    const bool is_wide = SPARSE_WIDE_VECTORS > SPARSE_VECTORS && o->vectors > SPARSE_VECTORS;
    return is_wide ? sparse_rows(SPARSE_WIDE_VECTORS, o, masks)
                   : sparse_rows(SPARSE_VECTORS, o, masks);
}

/* No product of one vector comes here: see sparse_cost and next_width. */
static bool sparse_strip(const operands *o, const uint64_t *masks) {
    if (is_full_width(o->vectors)) return full_sparse_strip(o, masks);
    if (SPARSE_MOST_VECTORS > 11 && o->vectors > 11)
        return sparse_rows(SPARSE_MOST_VECTORS, o, masks);
    switch (o->vectors) {
    case 2: return sparse_rows(2, o, masks);
    case 3: return sparse_rows(3, o, masks);
    case 4: return sparse_rows(4, o, masks);
    case 5: return sparse_rows(5, o, masks);
    case 6: return sparse_rows(6, o, masks);
    case 7: return sparse_rows(7, o, masks);
    case 9: return sparse_rows(9, o, masks);
    case 10: return sparse_rows(10, o, masks);
    default: return sparse_rows(11, o, masks);
    }
}

/* How many of the `left` vectors the next tile takes. A small remainder joins the last one. */
INLINE size_t next_width(size_t left) {
    if (left <= SPARSE_MOST_VECTORS) return left;
    return left < SPARSE_WIDE_VECTORS + SPARSE_VECTORS ? SPARSE_VECTORS : SPARSE_WIDE_VECTORS;
}

/* Asks for part `turn` of `turns` of the memory that a block will be written to. */
static void prepare_part(const product *p, nnc_block block, size_t turn, size_t turns) {
    if (p->flipped) block = (nnc_block){block.columns, block.rows};
    const uint32_t rows = (uint32_t)block.rows.count;
    const uint32_t first = rows * (uint32_t)turn / (uint32_t)turns,
                   end = rows * (uint32_t)(turn + 1) / (uint32_t)turns;
    if (first < end)
        p->prepare(p->job, (nnc_block){{block.rows.first + first, end - first}, block.columns});
}

/* The part of B that follows a pass: down the terms and then along the columns, if `is_shallow`,
 * and else the other way round. */
INLINE coming_part part_after(const product *p, nnc_range terms, nnc_range columns,
                              nnc_range all_columns, bool is_shallow) {
    const bool descends =
        is_shallow ? end_of(terms) < p->depth : end_of(columns) == end_of(all_columns);
    const size_t term = descends ? end_of(terms) : is_shallow ? 0 : terms.first;
    const size_t column = !descends    ? end_of(columns)
                          : is_shallow ? columns.first
                                       : all_columns.first;
    const size_t left = end_of(all_columns) - column;
    return part_to_come(p, (nnc_range){term, smaller(p->depth - term, 64)},
                        (nnc_range){column, smaller(left, next_width(vectors_in(left)) * LANES)});
}

/* Adds some terms to one tile's width of sums, and finishes them if those terms are the last. */
static bool sparse_pass(const product *p, nnc_block block, nnc_range terms, size_t most_terms,
                        const uint64_t *masks, nnc_matrix sums, stretches *wanted,
                        coming_part *coming, const nnc_scratch *scratch) {
    const size_t rows = block.rows.count,
                 strips = (rows + SPARSE_STRIP_ROWS - 1) / SPARSE_STRIP_ROWS;
    const size_t pass = terms.first / most_terms, passes = (p->depth + most_terms - 1) / most_terms;
    const bool last = pass + 1 == passes;
    /* The last few passes share the asking, so that it is neither hurried nor too early. */
    const size_t asking = smaller(passes, 4), silent = passes - asking;
    const bool asks = p->prepare && pass >= silent;
    operands o = {.a_row = p->a_row,
                  .a_step = p->a_step,
                  .vectors = sums.stride / LANES,
                  .resume = pass > 0,
                  .outlet = last ? p->outlet : NULL,
                  .column = block.columns.first,
                  .wanted = p->list && passes > 1 && pass + 2 >= passes ? wanted : NULL,
                  .coming = coming};
    o.b = part_of_b(p, terms, block.columns, rows >= 16, scratch);
    bool finite = true;
    for (size_t i = 0; i < rows; i += o.rows) {
        o.rows = asks ? smaller(rows - i, SPARSE_STRIP_ROWS) : rows;
        o.row = block.rows.first + i;
        o.a = p->a + o.row * p->a_row + terms.first * p->a_step;
        o.sums = at(sums, i, 0);
        if (asks)
            prepare_part(p, block, (pass - silent) * strips + i / SPARSE_STRIP_ROWS,
                         asking * strips);
        finite &= sparse_strip(&o, masks + i);
    }
    if (!last || p->outlet) return finite;
    return p->flipped ? finish_flipped(p, sums, block, scratch)
                      : p->finish(p->job, &(strip){sums, block});
}

/* Such a one keeps all its masks, and finishes each tile's width before it begins the next. */
INLINE bool is_shallow_product(const product *p) { return p->depth <= MASKED_TERMS; }

/* At most CHUNK_ROWS of C; and at most GROUP_COLUMNS, if their sums have to wait for more terms. */
static bool sparse_group(const product *p, nnc_block block, bool is_distant,
                         const nnc_scratch *scratch) {
    const size_t vectors = vectors_in(block.columns.count);
    const size_t fitting = scratch->cached_bytes / (next_width(vectors) * sizeof(vec));
    const size_t most_terms = fitting >= 56 ? 64 : fitting >= 40 ? 48 : 32;
    const bool is_shallow = is_shallow_product(p);
    const size_t masked = is_shallow ? p->depth : most_terms;
    uint64_t (*masks)[CHUNK_ROWS] = scratch->masks;
    bool finite = true;
    for (size_t first = 0; first < p->depth; first += masked) {
        for (size_t j = 0, width; j < block.columns.count; j += width) {
            width = next_width(vectors - j / LANES) * LANES;
            const nnc_block part = {
                block.rows, {block.columns.first + j, smaller(block.columns.count - j, width)}};
            const nnc_matrix sums =
                matrix_at(sums_in(scratch) + (is_shallow ? 0 : j * block.rows.count), width);
            stretches wanted;
            if (p->list)
                p->list(p->job, p->flipped ? (nnc_block){part.columns, part.rows} : part, &wanted);
            for (size_t k = first, word = 0; k < smaller(first + masked, p->depth);
                 k += most_terms, word++) {
                const nnc_range terms = {k, smaller(p->depth - k, most_terms)};
                if (!j) mark_nonzeros(p, block.rows, terms, masks[word]);
                coming_part coming;
                if (is_distant)
                    coming = part_after(p, terms, part.columns, block.columns, is_shallow);
                finite &= sparse_pass(p, part, terms, most_terms, masks[word], sums, &wanted,
                                      is_distant ? &coming : NULL, scratch);
            }
        }
    }
    return finite;
}

/* How many of the `left` columns share their masks. A last group is never too narrow for a panel.
 */
INLINE size_t next_group(const product *p, size_t left) {
    if (left <= GROUP_COLUMNS || is_shallow_product(p)) return left;
    return left < 5 * GROUP_COLUMNS / 4 ? 3 * GROUP_COLUMNS / 4 : GROUP_COLUMNS;
}

static bool multiply_sparse(const product *p, nnc_block block, const nnc_scratch *scratch) {
    const bool is_distant = is_b_distant(p, block.columns);
    bool finite = true;
    for (size_t i = block.rows.first; i < end_of(block.rows); i += CHUNK_ROWS) {
        for (size_t j = block.columns.first, count; j < end_of(block.columns); j += count) {
            count = next_group(p, end_of(block.columns) - j);
            nnc_block group = {{i, smaller(end_of(block.rows) - i, CHUNK_ROWS)}, {j, count}};
            finite &= sparse_group(p, group, is_distant, scratch);
        }
    }
    return finite;
}

/* The share of A's elements that are not zero, from a sample that crosses its rows and columns. */
static float density_of(const product *p, nnc_range rows, bool roughly) {
    enum { SAMPLES = 256 / LANES };
    const size_t step = roughly ? 4 : 1;
    const bool by_rows = p->a_step == 1;
    const size_t lines = by_rows ? rows.count : p->depth, length = by_rows ? p->depth : rows.count;
    const size_t stride = by_rows ? p->a_row : p->a_step;
    if (length < LANES) return 1;
    vec found = vec_splat(0);
    for (size_t s = step / 2; s < SAMPLES; s += step) {
        size_t line = s * lines / SAMPLES, start = s * 7 % SAMPLES * (length - LANES) / SAMPLES;
        vec sample = vec_load(p->a + rows.first * p->a_row + line * stride + start);
        found = vec_add(found, vec_keep(vec_less(vec_splat(0), vec_abs(sample)), vec_splat(1)));
    }
    return (float)vec_total(found) * (float)step / (SAMPLES * LANES);
}

APART float sampled_cost(const product *p, nnc_block block) {
    const size_t vectors = next_width(vectors_in(block.columns.count));
    /* In slots of an FMA unit: a term loads one more than it multiplies, and shares the cache's
     * ports with the rows that stream past, or it waits for the term before, and each word of terms
     * pays for its mask, its sums and a mispredicted branch. */
    const float term = vectors < 4                               ? 5
                       : vectors < 8 && !takes_two_rows(vectors) ? 8
                                                                 : 1.125f * (float)(vectors + 1);
    const float word = 50.0f / (float)smaller(p->depth, 64);
    if (word > 0.7f * (float)vectors) return 1; /* too little could be gained to repay a sample */
    const bool is_small = p->depth * block.rows.count * vectors_in(block.columns.count) < 20000;
    const float cost = (density_of(p, block.rows, is_small) * term + word) / (float)vectors;
    return cost < 1 ? cost : 1;
}

/* The time of the sparse product over that of the dense one; 1 if it is no quicker. */
INLINE float sparse_cost(const product *p, nnc_block block) {
    if (!p->sparse || p->depth < 16 || p->depth * block.rows.count < LEAST_SPARSE_TERMS ||
        block.columns.count <= LANES)
        return 1;
    return sampled_cost(p, block);
}
