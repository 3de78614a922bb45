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

#if defined(__GNUC__)
#define PREFETCH(address, to_write) __builtin_prefetch(address, to_write, 2 + to_write)
#else
#define PREFETCH(address, to_write) (void)(address)
#endif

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

static void transpose(nnc_matrix from, size_t rows, size_t columns, nnc_matrix to, bool pad) {
    for (size_t i = 0; i < rows; i += LANES) {
        size_t height = smaller(rows - i, LANES);
        for (size_t j = 0; j < columns; j += LANES) {
            const real *source = at(from, i, j);
            real *target = at(to, j, i);
            if (height < LANES || columns - j < LANES) {
                transpose_edge(source, from.stride, height, smaller(columns - j, LANES), target,
                               to.stride, pad ? LANES : height);
                continue;
            }
            vec v[LANES];
            UNROLL
            for (size_t k = 0; k < LANES; k++, source += from.stride) v[k] = vec_load(source);
            vec_transpose(v);
            UNROLL
            for (size_t k = 0; k < LANES; k++, target += to.stride) vec_store(target, v[k]);
        }
    }
}

static double total(const void *values, size_t count) {
    vec sum = vec_splat(0);
    for (size_t i = 0; i < count; i += LANES)
        sum = vec_add(sum, vec_load_first((const real *)values + i, smaller(count - i, LANES)));
    return vec_total(sum);
}
