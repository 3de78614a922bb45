/* Copying, transposing and summing. */

enum { LINE = 64 / sizeof(real) }; /* elements in a cache line */

INLINE size_t end_of(nnc_range range) { return range.first + range.count; }

INLINE real *at(nnc_matrix matrix, size_t row, size_t column) {
    return (real *)matrix.data + row * matrix.stride + column;
}

INLINE nnc_matrix matrix_at(const real *data, size_t stride) {
    return (nnc_matrix){(void *)data, stride};
}

INLINE panels plain(nnc_matrix matrix) { return (panels){matrix.data, matrix.stride, PANEL}; }

/* Asks for a block's cache lines, to own them by the time that they are written. */
INLINE void claim(const real *corner, size_t rows, size_t columns, size_t stride) {
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j += LINE) PREFETCH(corner + i * stride + j, 1);
    }
}

/* On Zen 3, storing part of a vector takes several times as long as storing all of it. So where
 * rows are packed and are written in order, each spills into the next; only the last few may not.
 */
INLINE size_t rows_that_may_spill(size_t rows, size_t width, size_t stride) {
    size_t count = stride == width ? rows : 0;
    while (count && (rows - count + 1) * width < padded(width)) count--;
    return count;
}

static void write_rows(nnc_matrix from, size_t rows, size_t width, nnc_matrix to) {
    if (from.stride == width && to.stride == width) width *= rows, rows = 1;
    const size_t spilling = rows_that_may_spill(rows, width, to.stride);
    for (size_t i = 0; i < rows; i++) {
        const real *source = at(from, i, 0);
        real *target = at(to, i, 0);
        size_t j = 0;
        for (; j + LANES <= width; j += LANES) vec_store(target + j, vec_load(source + j));
        if (j == width) continue;
        const vec last = vec_load_first(source + j, width - j);
        if (i < spilling)
            vec_store(target + j, last);
        else
            vec_store_first(target + j, width - j, last);
    }
}

/* For fewer rows than a vector has lanes. The first `whole` columns are stored as whole vectors. */
INLINE void transpose_edge(nnc_matrix from, size_t rows, size_t columns, nnc_matrix to,
                           size_t whole) {
    for (size_t first = 0; first < columns; first += LANES) {
        const size_t count = smaller(columns - first, LANES);
        vec v[LANES];
        UNROLL
        for (size_t i = 0; i < LANES; i++)
            v[i] = i < rows ? vec_load_first(at(from, i, first), count) : vec_splat(0);
        vec_transpose(v);
        real *target = at(to, first, 0);
        UNROLL
        for (size_t j = 0; j < LANES; j++, target = (real *)settled(target + to.stride)) {
            if (first + j < whole)
                vec_store(target, v[j]);
            else if (j < count)
                vec_store_first(target, rows, v[j]);
        }
    }
}

/* Short loads do half of the shuffles' work, and seldom straddle cache lines, as whole vectors of a
 * caller's rows would. */
INLINE void transpose_columns(const real *from, size_t from_stride, size_t columns, real *to,
                              size_t to_stride) {
    vec v[FEW_LANES];
    vec_load_columns(from, from_stride, columns, v);
    UNROLL
    for (size_t j = 0; j < FEW_LANES; j++) {
        if (j < columns) vec_store(to + j * to_stride, v[j]);
    }
}

static void transpose(nnc_matrix from, size_t rows, size_t columns, nnc_matrix to, bool pad) {
    /* The edge goes first, so that the rest is written over its spills. */
    const size_t even = rows / LANES * LANES;
    if (even < rows)
        transpose_edge(matrix_at(at(from, even, 0), from.stride), rows - even, columns,
                       matrix_at(at(to, 0, even), to.stride),
                       pad ? columns : rows_that_may_spill(columns, rows, to.stride));
    for (size_t i = 0; i < even; i += LANES) {
        if (columns < FEW_LANES) {
            transpose_columns(at(from, i, 0), from.stride, columns, at(to, 0, i), to.stride);
            continue;
        }
        /* The last few overlap those before. */
        for (size_t next = 0; next < columns; next += FEW_LANES) {
            const size_t j = smaller(next, columns - FEW_LANES);
            transpose_columns(settled(at(from, i, j)), from.stride, FEW_LANES, at(to, j, i),
                              to.stride);
        }
    }
}

static double total(const void *values, size_t count) {
    vec sum = vec_splat(0);
    for (size_t i = 0; i < count; i += LANES)
        sum = vec_add(sum, vec_load_first((const real *)values + i, smaller(count - i, LANES)));
    return vec_total(sum);
}
