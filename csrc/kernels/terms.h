/* The two orders in which a product's terms are added. Also valid C++. */

enum { PANEL = NNC_PANEL_VECTORS * LANES };

/* A matrix that is stored in panels, or row after row if `panel_stride` is PANEL. */
typedef struct {
    const real *data;
    size_t stride, panel_stride;
} panels;

INLINE size_t column_in(panels matrix, size_t column) {
    return column / PANEL * matrix.panel_stride + column % PANEL;
}

INLINE panels panels_from(panels matrix, size_t row, size_t column) {
    matrix.data += row * matrix.stride + column_in(matrix, column);
    return matrix;
}

INLINE panels weights_of(const nnc_layer *layer, const void *parameters) {
    panels weights = {(const real *)parameters + layer->weights, layer->stride,
                      layer->panel_stride};
    return weights;
}

INLINE size_t vectors_in(size_t count) { return (count + LANES - 1) / LANES; }
INLINE size_t padded(size_t count) { return vectors_in(count) * LANES; }

/* ---- In the order of their index, into one accumulator. Skipping a zero changes nothing. ---- */

INLINE size_t lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(bits);
#else
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
#endif
}

/* A bit for each of up to 64 values that is not zero. */
INLINE uint64_t nonzeros_in(const real *values, size_t count) {
    uint64_t bits = 0;
    if (LANES > 1 && count == 64) {
        UNROLL
        for (size_t k = 0; k < 64; k += LANES)
            bits |= (uint64_t)vec_nonzero_bits(vec_load(values + k)) << k;
        return bits;
    }
    for (size_t k = 0; k < count; k += LANES)
        bits |= (uint64_t)vec_nonzero_bits(vec_load_first(values + k, smaller(count - k, LANES)))
                << k;
    return bits;
}

/* sum += a[k] * b[k], for the lowest k in `bits`. */
INLINE void add_term(const int vectors, vec *sum, uint64_t bits, const real *a, size_t a_step,
                     panels b) {
    const size_t k = lowest_bit(bits);
    const vec factor = vec_splat(a[k * a_step]);
    const real *term = b.data + k * b.stride;
    UNROLL
    for (int j = 0; j < vectors; j++)
        sum[j] = vec_fma(factor, vec_load(term + column_in(b, (size_t)j * LANES)), sum[j]);
}

/* ---- Term k into lane k % LANES, and the lanes last. No lane is wasted however few the sums. ----
 */

/* sums[i][j] = x[i] . y[j], for `x_rows` rows of x and `width` of y, which is 4 or 8. Rows past
 * `y_rows` repeat the last. */
INLINE void dots_tile(const int x_rows, const int width, panels x, panels y, size_t y_rows,
                      size_t depth, real *sums, size_t sums_stride) {
    vec sum[DOT_ROWS][8];
    const real *y_row[8];
    UNROLL
    for (int j = 0; j < width; j++) {
        y_row[j] = y.data + smaller((size_t)j, y_rows - 1) * y.stride;
        UNROLL
        for (int i = 0; i < x_rows; i++) sum[i][j] = vec_splat(0);
    }
    size_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        vec left[DOT_ROWS];
        UNROLL
        for (int i = 0; i < x_rows; i++) left[i] = vec_load(x.data + (size_t)i * x.stride + k);
        UNROLL
        for (int j = 0; j < width; j++) {
            vec right = vec_load(y_row[j] + column_in(y, k));
            UNROLL
            for (int i = 0; i < x_rows; i++) sum[i][j] = vec_fma(left[i], right, sum[i][j]);
        }
    }
    if (k < depth) {
        UNROLL
        for (int j = 0; j < width; j++) {
            vec right = vec_load_first(y_row[j] + column_in(y, k), depth - k);
            UNROLL
            for (int i = 0; i < x_rows; i++) {
                vec left = vec_load_first(x.data + (size_t)i * x.stride + k, depth - k);
                sum[i][j] = vec_fma(left, right, sum[i][j]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < x_rows; i++) {
        UNROLL
        for (int j = 0; j < width; j += 4)
            vec_total4(sum[i] + j, sums + (size_t)i * sums_stride + j);
    }
}

/* sums[j] = x . y[j], written in whole fours. Eight sums at a time keep two FMA units busy. */
INLINE void dots_of_row(const real *x, panels y, size_t y_rows, size_t depth, real *sums) {
    const panels row = {x, 0, PANEL};
    size_t j = 0;
    for (; j + 4 < y_rows; j += 8)
        dots_tile(1, 8, row, panels_from(y, j, 0), y_rows - j, depth, sums + j, 0);
    if (j < y_rows) dots_tile(1, 4, row, panels_from(y, j, 0), y_rows - j, depth, sums + j, 0);
}
