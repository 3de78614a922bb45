/* The caller's rows, of any type and layout, into padded rows of reals. */

static void read_sparse_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    for (size_t i = 0; i < selection.count; i++) {
        const int64_t *start = source->starts + nnc_selected(selection, i);
        real *row = at(to, i, 0);
        memset(row, 0, padded(source->columns) * sizeof(real));
        for (int64_t k = start[0]; k < start[1]; k++) {
            size_t column = (uint32_t)source->positions[k];
            if (column < source->columns)
                row[column] = (real)any_element(source, source->data + k * source->column_stride);
        }
    }
}

/* For consecutive rows of a column-major array: reads runs down a few columns, and transposes them.
 */
static void read_by_columns(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    enum { RUN = 256 };
    real runs[LANES][RUN + LINE];
    for (size_t j = 0; j < source->columns; j += LANES) {
        size_t columns = smaller(source->columns - j, LANES);
        for (size_t i = 0; i < selection.count; i += RUN) {
            size_t rows = smaller(selection.count - i, RUN);
            const char *from = source->data + nnc_selected(selection, i) * source->row_stride;
            for (size_t k = 0; k < columns; k++)
                read_run(source, from + (ptrdiff_t)(j + k) * source->column_stride,
                         source->row_stride, rows, runs[k]);
            transpose(matrix_at(runs[0], RUN + LINE), columns, rows,
                      matrix_at(at(to, i, j), to.stride), true);
        }
    }
}

/* Short rows that follow each other are converted as one long run, and then put in their places. */
APART void read_as_one_run(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    enum { RUN = 1024 };
    real run[RUN + LANES];
    const size_t columns = source->columns, most = RUN / columns;
    for (size_t first = 0; first < selection.count; first += most) {
        const size_t rows = smaller(selection.count - first, most);
        convert_run(source, source->data + nnc_selected(selection, first) * source->row_stride,
                    source->column_stride, rows * columns, run);
        for (size_t i = 0; i < rows; i++)
            copy_run(false, (const char *)(run + i * columns), columns, at(to, first + i, 0));
    }
}

APART void read_any_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    const size_t size = nnc_element_size(source->element);
    if (source->starts) {
        read_sparse_rows(source, selection, to);
    } else if (!selection.listed && selection.count >= 4 && source->columns > 1 &&
               source->row_stride == (ptrdiff_t)size) {
        read_by_columns(source, selection, to);
    } else if (!selection.listed && selection.count >= 4 && source->columns <= LINE &&
               source->row_stride == (ptrdiff_t)source->columns * source->column_stride) {
        read_as_one_run(source, selection, to);
    } else {
        /* The hardware cannot guess a shuffled row, so a few thousand bytes are always on their
         * way. */
        const size_t bytes = source->columns * size, ahead = smaller(4096 / (bytes + 64) + 1, 32);
        const bool asks = selection.listed && !selection.fetched &&
                          source->column_stride == (ptrdiff_t)size && bytes > 32;
        for (size_t i = 0, asked = 0; i < selection.count; i++) {
            for (; asks && asked < smaller(i + ahead + 1, selection.count); asked++)
                ask_for_row(source, nnc_selected(selection, asked));
            read_run(source, source->data + nnc_selected(selection, i) * source->row_stride,
                     source->column_stride, source->columns, at(to, i, 0));
        }
    }
}

INLINE void read_short_rows(const bool doubles, const nnc_rows *source, nnc_selection selection,
                            nnc_matrix to) {
    const char *data = source->data;
    const ptrdiff_t stride = source->row_stride;
    const size_t columns = source->columns;
    real *row = to.data;
    for (size_t i = 0; i < selection.count; i++, row += to.stride) {
        const char *from = data + nnc_selected(selection, i) * stride;
        if (columns <= LANES)
            vec_store(row, load_from(doubles, from, 0, columns));
        else
            copy_run(doubles, from, columns, row);
    }
}

/* Short rows need no asking: the processor has dozens of their loads under way at once. */
static void read_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    const bool is_short = source->columns <= 2 * LINE;
    if (is_short && has_loadable_rows(false, source))
        read_short_rows(false, source, selection, to);
    else if (!NNC_DOUBLE && is_short && has_loadable_rows(true, source))
        read_short_rows(true, source, selection, to);
    else
        read_any_rows(source, selection, to);
}

INLINE void read_column_as(const nnc_element element, const nnc_rows *source,
                           nnc_selection selection, double factor, real *to) {
    const char *data = source->data;
    const ptrdiff_t stride = source->row_stride;
    for (size_t i = 0; i < selection.count; i++)
        to[i] = (real)(factor * element_at(element, data + nnc_selected(selection, i) * stride));
}

static void read_column(const nnc_rows *source, nnc_selection selection, double factor, void *to) {
    switch (source->swapped ? NNC_U64 : source->element) {
    case NNC_F32: read_column_as(NNC_F32, source, selection, factor, to); break;
    case NNC_F64: read_column_as(NNC_F64, source, selection, factor, to); break;
    case NNC_I64: read_column_as(NNC_I64, source, selection, factor, to); break;
    default:
        for (size_t i = 0; i < selection.count; i++) {
            const char *address = source->data + nnc_selected(selection, i) * source->row_stride;
            ((real *)to)[i] = (real)(factor * any_element(source, address));
        }
    }
}
