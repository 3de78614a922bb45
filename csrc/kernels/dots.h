/* The product as dot products, for a transposed B: vectors run along the terms, so that no lane is
 * wasted however few columns C has. Term k goes to lane k % LANES, and the lanes are added last. */

/* sums[i][0..3] = x[i] . y[0..3]. Rows of y past `y_rows` repeat its last. */
INLINE void dots_tile(const int x_rows, nnc_matrix x, nnc_matrix y, size_t y_rows, size_t depth,
                      nnc_matrix sums) {
    vec sum[DOT_ROWS][4];
    const real *y_row[4];
    UNROLL
    for (int j = 0; j < 4; j++) {
        y_row[j] = at(y, smaller(j, y_rows - 1), 0);
        UNROLL
        for (int i = 0; i < x_rows; i++) sum[i][j] = vec_splat(0);
    }
    size_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        vec left[DOT_ROWS];
        UNROLL
        for (int i = 0; i < x_rows; i++) left[i] = vec_load(at(x, i, k));
        UNROLL
        for (int j = 0; j < 4; j++) {
            vec right = vec_load(y_row[j] + k);
            UNROLL
            for (int i = 0; i < x_rows; i++) sum[i][j] = vec_fma(left[i], right, sum[i][j]);
        }
    }
    if (k < depth) {
        UNROLL
        for (int j = 0; j < 4; j++) {
            vec right = vec_load_first(y_row[j] + k, depth - k);
            UNROLL
            for (int i = 0; i < x_rows; i++)
                sum[i][j] = vec_fma(vec_load_first(at(x, i, k), depth - k), right, sum[i][j]);
        }
    }
    UNROLL
    for (int i = 0; i < x_rows; i++) vec_total4(sum[i], at(sums, i, 0));
}

INLINE void dots_tiles(const int x_rows, nnc_matrix x, nnc_matrix y, size_t y_rows, size_t depth,
                       nnc_matrix sums) {
    for (size_t j = 0; j < y_rows; j += 4)
        dots_tile(x_rows, x, matrix_at(at(y, j, 0), y.stride), y_rows - j, depth,
                  matrix_at(at(sums, 0, j), sums.stride));
}

/* sums[i][j] = x[i] . y[j], written in whole fours. */
static void dots(nnc_matrix x, size_t x_rows, nnc_matrix y, size_t y_rows, size_t depth,
                 nnc_matrix sums) {
    for (size_t i = 0; i < x_rows; i += DOT_ROWS) {
        nnc_matrix from = matrix_at(at(x, i, 0), x.stride);
        nnc_matrix to = matrix_at(at(sums, i, 0), sums.stride);
        size_t left = x_rows - i;
        if (left >= DOT_ROWS)
            dots_tiles(DOT_ROWS, from, y, y_rows, depth, to);
        else if (DOT_ROWS > 4 && left == 4)
            dots_tiles(DOT_ROWS - 1, from, y, y_rows, depth, to);
        else if (DOT_ROWS > 3 && left == 3)
            dots_tiles(DOT_ROWS > 3 ? 3 : 1, from, y, y_rows, depth, to);
        else if (left == 2)
            dots_tiles(2, from, y, y_rows, depth, to);
        else
            dots_tiles(1, from, y, y_rows, depth, to);
    }
}

enum { DOT_STRIP_ROWS = 16 };

/* Tiles take four rows of one operand at a time. That is A, whose rows are many, if B has only a
 * few; the sums then come out transposed. */
static bool multiply_dots(const product *p, nnc_block block, nnc_scratch scratch) {
    bool finite = true;
    for (size_t j = block.columns.first; j < end_of(block.columns); j += GROUP_COLUMNS) {
        nnc_range columns = {j, smaller(end_of(block.columns) - j, GROUP_COLUMNS)};
        nnc_matrix b = matrix_at(at(p->b, j, 0), p->b.stride);
        nnc_matrix sums = matrix_at(sums_in(scratch), padded(columns.count + 3));
        for (size_t i = block.rows.first; i < end_of(block.rows); i += DOT_STRIP_ROWS) {
            nnc_range rows = {i, smaller(end_of(block.rows) - i, DOT_STRIP_ROWS)};
            nnc_matrix a = matrix_at(p->a + i * p->a_row, p->a_row);
            if (rows.count >= 8 && columns.count <= 2 * LANES) {
                nnc_matrix flipped = matrix_at(panel_in(scratch), DOT_STRIP_ROWS);
                dots(b, columns.count, a, rows.count, p->depth, flipped);
                transpose(flipped, columns.count, rows.count, sums, true);
            } else {
                dots(a, rows.count, b, columns.count, p->depth, sums);
            }
            finite &= p->finish(p->job, &(strip){sums, {rows, columns}});
        }
    }
    return finite;
}
