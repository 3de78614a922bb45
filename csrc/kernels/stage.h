/* The input stage: scaled columns, with NaN for missing, into the first layer's inputs. */

INLINE vec zero_where_missing(vec x) { return vec_keep(vec_less(vec_splat(-1), vec_abs(x)), x); }

static void expand(const nnc_stage *stage, nnc_matrix columns, size_t rows, nnc_matrix values) {
    for (size_t i = 0; i < rows; i++) {
        const real *row = at(columns, i, 0);
        real *to = at(values, i, 0);
        for (size_t j = 0; j < stage->width; j += LANES) vec_store(to + j, vec_splat(0));
        for (size_t j = 0, count; j < stage->columns; j += count) {
            const nnc_input *input = &stage->inputs[j];
            const real x = row[j];
            count = input->run ? smaller(input->run, LANES) : 1;
            if (input->run) {
                vec_store_first(to + input->place, count,
                                zero_where_missing(vec_load_first(row + j, count)));
            } else if (input->categories) {
                if (x >= 0 && x < (real)input->categories) to[input->place + (int32_t)x] = 1;
            } else {
                to[input->place + (x != x)] = x != x ? 1 : x;
            }
        }
    }
}

static void contract(const nnc_stage *stage, const void *row, nnc_matrix by_values, size_t count,
                     nnc_matrix by_columns) {
    for (size_t j = 0; j < stage->columns; j++) {
        const nnc_input *input = &stage->inputs[j];
        const real x = ((const real *)row)[j];
        for (size_t i = 0; i < count; i++)
            *at(by_columns, i, j) =
                input->categories || x != x ? 0 : *at(by_values, i, input->place);
    }
}
