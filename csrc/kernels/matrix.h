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

static void write_rows(nnc_matrix from, size_t rows, size_t width, nnc_matrix to) {
    if (from.stride == width && to.stride == width) width *= rows, rows = 1;
    for (size_t i = 0; i < rows; i++) {
        const real *source = at(from, i, 0);
        real *target = at(to, i, 0);
        size_t j = 0;
        for (; j + LANES <= width; j += LANES) vec_store(target + j, vec_load(source + j));
        if (j < width)
            vec_store_first(target + j, width - j, vec_load_first(source + j, width - j));
    }
}

static void transpose_edge(const real *from, size_t from_stride, size_t rows, size_t columns,
                           real *to, size_t to_stride, size_t stored) {
    vec v[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        v[i] = i < rows ? vec_load_first(from + i * from_stride, columns) : vec_splat(0);
    vec_transpose(v);
    UNROLL
    for (size_t j = 0; j < LANES; j++) {
        if (j < columns && stored == LANES)
            vec_store(to + j * to_stride, v[j]);
        else if (j < columns)
            vec_store_first(to + j * to_stride, stored, v[j]);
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
    size_t i = 0;
    for (; i + LANES <= rows; i += LANES) {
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
    for (size_t j = 0; i < rows && j < columns; j += LANES)
        transpose_edge(at(from, i, j), from.stride, rows - i, smaller(columns - j, LANES),
                       at(to, j, i), to.stride, pad ? LANES : rows - i);
}

static double total(const void *values, size_t count) {
    vec sum = vec_splat(0);
    for (size_t i = 0; i < count; i += LANES)
        sum = vec_add(sum, vec_load_first((const real *)values + i, smaller(count - i, LANES)));
    return vec_total(sum);
}
