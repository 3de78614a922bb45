/* The dense product: a tile of C stays in registers, each element of A is broadcast, and rows of B
 * are loaded as vectors. */

/* SSE2's loop is so short that it swings by a tenth with its alignment, unless it is doubled. */
#if defined(__GNUC__) && defined(__SSE2__) && LANES == BY_TYPE(4, 2)
#define EACH_TERM _Pragma("GCC unroll 2")
#else
#define EACH_TERM
#endif

enum { DENSE_STRIP_ROWS = 24 }; /* whole tiles of any height */

INLINE int tile_height(int vectors) { return TILE_SUMS / vectors < 8 ? TILE_SUMS / vectors : 8; }

/* Returns the pace for some terms, which does not take them past the end. */
INLINE size_t grant_wishes(nnc_wish_list *list, size_t terms) {
    const size_t left = list->end - list->next;
    if (terms * list->pace < left) return list->next += terms * list->pace, list->pace;
    list->next = list->end;
    return left / terms;
}

/* What a tile asks the memory for, between its terms. */
typedef enum { FOR_NOTHING, FOR_ROWS, FOR_WISHES } asking;

INLINE void add_terms(const int rows, const int vectors, const asking asks, const operands *o,
                      size_t row, vec *sum) {
    const bool grants = asks == FOR_WISHES;
    const size_t a_row = o->a_row, a_step = o->a_step, b_step = o->b.stride;
    const real *a = o->a + row * a_row, *b = o->b.data;
    size_t left = o->depth;
    const char **lines = grants ? o->wishes->lines : NULL;
    size_t wish = grants ? o->wishes->next : 0;
    const size_t pace = grants ? grant_wishes(o->wishes, left) : 0;
    const size_t each = o->ahead ? o->asked : sizeof(real),
                 tile_bytes = (size_t)rows * a_row * sizeof(real);
    const size_t step = smaller((size_t)rows * each, 64);
    uintptr_t ahead = o->ahead ? o->ahead + row * left * each
                               : (uintptr_t)a + (tile_bytes > o->lead ? tile_bytes : o->lead);
    EACH_TERM
    do {
        add_outer_product(rows, vectors, a, a_row, b, sum);
        if (grants) PREFETCH(lines[wish / NNC_WISH_PARTS], 0), wish += pace;
        if (asks == FOR_ROWS) PREFETCH((const void *)ahead, 0), ahead += step;
        a += a_step, b += b_step;
    } while (--left);
}

/* A tile may need every vector register, so no record outlives it. */
INLINE bool dense_tile(const int rows, const int vectors, asking asks, const operands *o,
                       size_t row) {
    vec sum[TILE_SUMS];
    real *sums = o->sums + row * (size_t)vectors * LANES;
    if (rows * vectors == TILE_SUMS) vacate_registers();
    begin_tile(rows * vectors, sum, o, sums);
    if (asks == FOR_WISHES)
        add_terms(rows, vectors, FOR_WISHES, o, row, sum);
    else if (asks == FOR_ROWS || rows * vectors >= 24) /* which has the time in any case */
        add_terms(rows, vectors, FOR_ROWS, o, row, sum);
    else
        add_terms(rows, vectors, FOR_NOTHING, o, row, sum);
    return saw_only_finite(rows == tile_height(vectors)
                               ? end_tile(rows, vectors, sum, o, row, sums)
                               : end_rare_tile(rows, vectors, sum, o, row, sums));
}

INLINE bool dense_tiles(const int vectors, const operands *o) {
    const int height = tile_height(vectors);
    const size_t tallest = (size_t)height;
    /* A last row, or two short ones, would wait for their own sums, so they join the rows of the
     * tile before. */
    const size_t rest = o->rows % tallest;
    const bool joins = o->rows > tallest && height > 2 &&
                       (rest == 1 || (rest == 2 && height == 6 && vectors == 2));
    const size_t whole = o->rows - rest - (joins ? tallest : 0);
    size_t row = 0;
    bool finite = true;
    nnc_wish_list *list = o->wishes;
    const asking usual = height > 2 && (o->ahead || o->lead) ? FOR_ROWS : FOR_NOTHING;
    if (list) list->terms += whole / tallest * o->depth;
    for (; row < whole; row += tallest)
        finite &= dense_tile(height, vectors, list && list->next < list->end ? FOR_WISHES : usual,
                             o, row);
    /* Where two rows are most of a whole tile, they do their share of the asking. */
    const asking of_two = height == 3 && o->ahead ? FOR_ROWS : FOR_NOTHING;
    for (size_t left; (left = o->rows - row) > 0;) {
        if (height > 4 && left >= 4 && left != 5)
            finite &= dense_tile(height > 4 ? 4 : 1, vectors, FOR_NOTHING, o, row), row += 4;
        else if (height > 3 && left >= 3)
            finite &= dense_tile(height > 3 ? 3 : 1, vectors, FOR_NOTHING, o, row), row += 3;
        else if (height > 2 && left >= 2)
            finite &= dense_tile(2, vectors, of_two, o, row), row += 2;
        else
            finite &= dense_tile(1, vectors, FOR_NOTHING, o, row), row += 1;
    }
    return finite;
}

static bool dense_strip(const operands *o) {
    if (o->vectors == 1) return dense_tiles(1, o);
    if (o->vectors == 2) return dense_tiles(2, o);
    if (o->vectors == 3) return dense_tiles(3, o);
    return dense_tiles(TILE_VECTORS, o);
}

enum { TILE_LINES = (PANEL + LINE - 1) / LINE };

/* Spreads the requests over the first two thirds of the tiles' terms. */
INLINE nnc_wish_list *wish_for_strip(const product *p, nnc_block block, size_t terms,
                                     nnc_wish_list *list) {
    stretches wanted;
    p->list(p->job, block, &wanted);
    const size_t stride = wanted.bytes / block.rows.count;
    const size_t lines = (block.columns.count + LINE - 1) / LINE;
    size_t count = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        for (size_t row = 0; row < wanted.bytes; row += stride, count += lines) {
            /* A fixed number is the quicker, and the next row overwrites any too many. */
            UNROLL
            for (size_t j = 0; j < TILE_LINES; j++)
                list->lines[count + j] = wanted.starts[i] + row + 64 * j;
        }
    }
    list->next = 0, list->end = count * NNC_WISH_PARTS;
    list->pace = smaller(list->end * 3 / 2 / terms + 1, NNC_WISH_PARTS);
    return list;
}

/* The panel after a block's, if that will be copied from afar. The processor foresees one that is
 * read in place. */
INLINE coming_part panel_after(const product *p, nnc_block block, nnc_range all_columns) {
    if (!is_b_distant(p, all_columns) ||
        !(p->b_transposed || is_b_scattered(p, block.columns.count)) ||
        block.rows.count < DENSE_STRIP_ROWS)
        return (coming_part){0};
    const size_t next = end_of(block.columns);
    return part_to_come(p, (nnc_range){0, smaller(p->depth, DENSE_TERMS)},
                        (nnc_range){next, smaller(end_of(all_columns) - next, PANEL)});
}

/* One tile's width of C, for a chunk of its rows. */
static bool dense_panel(const product *p, nnc_block block, nnc_range all_columns,
                        const nnc_scratch *scratch) {
    const size_t width = padded(block.columns.count), rows = block.rows.count;
    coming_part coming = panel_after(p, block, all_columns);
    /* Requests for memory go out a few at a time, or they would wait for each other. */
    const size_t tile = (size_t)tile_height((int)(width / LANES));
    const size_t height = p->prepare || (coming.rows && p->outlet) ? 12 / tile * tile
                          : p->outlet ? rows
                                      : DENSE_STRIP_ROWS * (PANEL / width);
    const size_t pace = coming.rows ? coming.rows * height / rows + 1 : 0;
    enum { ARRAYS = 3 }; /* weights and two moments */
    const char *lines[ARRAYS * (DENSE_STRIP_ROWS + 1) * TILE_VECTORS + TILE_LINES];
    nnc_wish_list wishes = {.lines = lines};
    bool finite = true;
    for (size_t k = 0; k < p->depth; k += DENSE_TERMS) {
        const nnc_range terms = {k, smaller(p->depth - k, DENSE_TERMS)};
        const bool last = end_of(terms) == p->depth;
        operands o = {.a_row = p->a_row,
                      .a_step = p->a_step,
                      .vectors = width / LANES,
                      .depth = terms.count,
                      .resume = k > 0,
                      .outlet = last ? p->outlet : NULL,
                      .column = block.columns.first,
                      .lead = p->lead,
                      .wishes = scratch->wishes};
        o.b = part_of_b(p, terms, block.columns, rows >= 2 * DENSE_STRIP_ROWS, scratch);
        for (size_t i = 0; i < rows; i += o.rows) {
            o.rows = rows - i <= height + 1 ? rows - i : height;
            o.row = block.rows.first + i;
            o.a = p->a + (o.row - p->first_row) * p->a_row + k * p->a_step;
            o.sums = sums_in(scratch) + (p->depth > DENSE_TERMS ? i * width : 0);
            const strip done = {matrix_at(o.sums, width), {{o.row, o.rows}, block.columns}};
            if (last && p->prepare) p->prepare(p->job, done.block);
            if (last && p->list)
                o.wishes = wish_for_strip(p, done.block, o.depth * (o.rows / tile + 1), &wishes);
            for (size_t n = last ? smaller(pace, coming.rows) : 0; n; n--)
                ask_for_a_row_of(&coming);
            finite &= dense_strip(&o);
            if (last && !p->outlet)
                finite &= p->flipped ? finish_flipped(p, done.sums, done.block, scratch)
                                     : p->finish(p->job, &done);
        }
    }
    return finite;
}

/* How many of the `left` columns the next tile takes. A tile of one vector waits for its loads, so
 * five go as three and two, unless panels lie in the way. */
INLINE size_t next_tile_columns(const product *p, size_t left) {
    const bool is_free = (p->b_transposed || p->b.panel_stride == PANEL) && !p->list &&
                         (!p->outlet || p->outlet->panel_stride == PANEL);
    return is_free && vectors_in(left) == TILE_VECTORS + 1 ? PANEL - LANES : smaller(left, PANEL);
}

static bool multiply_dense(const product *p, const nnc_block *block, const nnc_scratch *scratch) {
    bool finite = true;
    /* Where no sums wait for more terms, a taller chunk fetches and transposes B less often. */
    const bool is_tall = p->depth <= DENSE_TERMS && block->columns.count >= 2 * PANEL;
    const size_t chunk = is_tall ? 2 * CHUNK_ROWS : CHUNK_ROWS;
    for (size_t i = block->rows.first; i < end_of(block->rows); i += chunk) {
        for (size_t j = block->columns.first, count; j < end_of(block->columns); j += count) {
            count = next_tile_columns(p, end_of(block->columns) - j);
            nnc_block panel = {{i, smaller(end_of(block->rows) - i, chunk)}, {j, count}};
            finite &= dense_panel(p, panel, block->columns, scratch);
        }
    }
    return finite;
}

/* A product of one short strip is over sooner than a way to multiply is chosen and set up. Its
 * caller keeps all other ways APART, so that the compiler need never store the product. */
INLINE bool is_brief(const product *p, const nnc_block *block) {
    return block->rows.count <= 2 * DENSE_STRIP_ROWS && block->columns.count <= PANEL &&
           !p->b_transposed &&
           p->depth * block->rows.count < (p->sparse ? LEAST_SPARSE_TERMS : 4096);
}

INLINE bool multiply_briefly(const product *p, const nnc_block *block, const nnc_scratch *scratch) {
    const size_t row = block->rows.first, column = block->columns.first,
                 vectors = vectors_in(block->columns.count);
    const operands o = {.a = p->a + row * p->a_row,
                        .a_row = p->a_row,
                        .a_step = p->a_step,
                        .b = panels_from(p->b, 0, column),
                        .sums = sums_in(scratch),
                        .rows = block->rows.count,
                        .vectors = vectors,
                        .depth = p->depth,
                        .outlet = p->outlet,
                        .row = row,
                        .column = column,
                        .lead = p->lead,
                        .wishes = scratch->wishes};
    const bool finite = dense_strip(&o);
    return p->outlet ? finite
                     : p->finish(p->job, &(strip){matrix_at(o.sums, vectors * LANES), *block});
}
