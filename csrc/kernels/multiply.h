/* Chooses among the products that add terms in order. */

/* One row has only as many accumulators as vectors, and the tiles of row.h are the widest. */
APART bool multiply_row(const product *p, nnc_block block, const nnc_scratch *scratch) {
    const nnc_matrix sums = matrix_at(sums_in(scratch), GROUP_COLUMNS);
    bool finite = true;
    for (size_t j = block.columns.first; j < end_of(block.columns); j += GROUP_COLUMNS) {
        const nnc_range columns = {j, smaller(end_of(block.columns) - j, GROUP_COLUMNS)};
        const panels b = panels_from(p->b, 0, j);
        wide_row(p->a + block.rows.first * p->a_row, p->depth, &b, columns.count,
                 is_b_distant(p, block.columns), false, sums.data);
        const operands o = {.outlet = p->outlet, .row = block.rows.first, .column = j};
        finite &=
            p->outlet
                ? saw_only_finite(end_stored_tile(1, vectors_in(columns.count), sums.data, &o, 0))
                : p->finish(p->job, &(strip){sums, {block.rows, columns}});
    }
    return finite;
}

INLINE bool multiply(const product *p, nnc_block block, const nnc_scratch *scratch) {
    const bool lone_row = block.rows.count == 1 && block.columns.count > PANEL;
    if (lone_row && !p->b_transposed) return multiply_row(p, block, scratch);
    /* The sparse tile is the next widest. */
    if (lone_row || sparse_cost(p, block) < 1) return multiply_sparse(p, block, scratch);
    if (is_streamed(p, block, scratch)) return multiply_streamed(p, block, scratch);
    return multiply_dense(p, &block, scratch);
}
