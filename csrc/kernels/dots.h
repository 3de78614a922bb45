/* The product as dot products, for a transposed B. */

/* A tile's share of the wishes, all before it starts. Each vector along it counts as a term. */
INLINE void grant_for_tile(nnc_wish_list *list, size_t depth) {
    const size_t terms = vectors_in(depth), first = list->next / NNC_WISH_PARTS;
    list->terms += terms;
    list->next = smaller(list->next + terms * list->pace, list->end);
    for (size_t i = first; i < list->next / NNC_WISH_PARTS; i++) PREFETCH(list->lines[i], 0);
}

INLINE void dots_tiles(const int x_rows, nnc_matrix x, panels y, size_t y_rows, size_t depth,
                       nnc_matrix sums, size_t *unasked, nnc_wish_list *wishes) {
    const bool is_large = x_rows > 2 || x_rows == DOT_ROWS;
    for (size_t j = 0; j < y_rows; j += 4) {
        vec sum[4 * DOT_ROWS];
        real totals[4 * DOT_ROWS + LANES];
        const real *ahead = NULL;
        if (is_large && *unasked)
            ahead = (const real *)((uintptr_t)y.data +
                                   (2 * y_rows - (*unasked)--) * y.stride * sizeof(real));
        if (is_large && wishes) grant_for_tile(wishes, depth);
        dots_tile(x_rows, 4, plain(x), panels_from(y, j, 0), y_rows - j, depth, sum, ahead);
        store_totals(4 * x_rows, sum, totals);
        UNROLL
        for (int i = 0; i < x_rows; i++)
            memcpy(at(sums, (size_t)i, j), totals + 4 * i, 4 * sizeof(real));
    }
}

/* sums[i][j] = x[i] . y[j], written in whole fours. If y `streams` in from afar, each large tile
 * asks for one of the rows that follow it; but the processor foresees a single pass over them. */
APART void dots(nnc_matrix x, size_t x_rows, panels y, size_t y_rows, size_t depth, nnc_matrix sums,
                bool streams, nnc_wish_list *wishes) {
    size_t passes = (x_rows + DOT_ROWS - 1) / DOT_ROWS,
           unasked = streams && passes >= 2 ? y_rows : 0;
    for (size_t i = 0, height; passes; i += height, passes--) {
        nnc_matrix from = matrix_at(at(x, i, 0), x.stride);
        nnc_matrix to = matrix_at(at(sums, i, 0), sums.stride);
        height = (x_rows - i + passes - 1) / passes; /* evenly, as a low tile waits for its sums */
        if (height == DOT_ROWS)
            dots_tiles(DOT_ROWS, from, y, y_rows, depth, to, &unasked, wishes);
        else if (DOT_ROWS > 4 && height == 4)
            dots_tiles(DOT_ROWS - 1, from, y, y_rows, depth, to, &unasked, wishes);
        else if (DOT_ROWS > 3 && height == 3)
            dots_tiles(DOT_ROWS > 3 ? 3 : 1, from, y, y_rows, depth, to, &unasked, wishes);
        else if (height == 2)
            dots_tiles(2, from, y, y_rows, depth, to, &unasked, wishes);
        else
            dots_tiles(1, from, y, y_rows, depth, to, &unasked, wishes);
    }
}

enum { DOT_STRIP_ROWS = 16 };

/* Tiles take four rows of one operand at a time. That is A, whose rows are many, if B has only a
 * few; the sums then come out transposed. */
static bool multiply_dots(const product *p, nnc_block block, const nnc_scratch *scratch) {
    nnc_wish_list *wishes = p->depth > 8 * LANES ? scratch->wishes : NULL; /* or tiles are brief */
    bool finite = true;
    for (size_t j = block.columns.first; j < end_of(block.columns); j += GROUP_COLUMNS) {
        const nnc_range columns = {j, smaller(end_of(block.columns) - j, GROUP_COLUMNS)};
        const panels b = panels_from(p->b, j, 0);
        const nnc_matrix sums = matrix_at(sums_in(scratch), padded(columns.count + 3));
        for (size_t i = block.rows.first; i < end_of(block.rows); i += DOT_STRIP_ROWS) {
            const nnc_range rows = {i, smaller(end_of(block.rows) - i, DOT_STRIP_ROWS)};
            const nnc_matrix a = matrix_at(p->a + i * p->a_row, p->a_row);
            if (rows.count == 1) {
                dots_of_row(a.data, &b, columns.count, p->depth, sums.data);
            } else if (rows.count >= 8 && columns.count <= nnc_narrow_limit(LANES, sizeof(real)) &&
                       b.panel_stride == PANEL) {
                nnc_matrix flipped = matrix_at(panel_in(scratch), DOT_STRIP_ROWS);
                dots(matrix_at(b.data, b.stride), columns.count, plain(a), rows.count, p->depth,
                     flipped, p->lead > 0, wishes);
                transpose(flipped, columns.count, rows.count, sums, true);
            } else {
                dots(a, rows.count, b, columns.count, p->depth, sums, false, wishes);
            }
            finite &= p->finish(p->job, &(strip){sums, {rows, columns}});
        }
    }
    return finite;
}
