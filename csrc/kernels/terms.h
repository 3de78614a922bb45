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
    if (LANES > 4 && count == 64) {
        UNROLL
        for (size_t k = 0; k < 64; k += LANES)
            bits |= (uint64_t)vec_nonzero_bits(vec_load(values + k)) << k;
        return bits;
    }
    size_t k = 0;
    for (; k + LANES <= count; k += LANES)
        bits |= (uint64_t)vec_nonzero_bits(vec_load(values + k)) << k;
    if (k < count) bits |= (uint64_t)vec_nonzero_bits(vec_load_first(values + k, count - k)) << k;
    return bits;
}

/* Keeps an address whole in one register. The compiler would rather add its parts for each load. */
INLINE const real *settled(const real *address) {
#if defined(__GNUC__)
    __asm__("" : "+r"(address));
#endif
    return address;
}

/* For a vector with a few uses. On x86, GCC would load it again for each. */
INLINE vec load_once(const real *address) {
    vec loaded = vec_load(address);
#if defined(__GNUC__) && !defined(__clang__) && defined(__SSE2__)
    __asm__("" : "+v"(loaded));
#endif
    return loaded;
}

/* sum += a[k] * b[k] */
INLINE void add_term(const int vectors, vec *sum, size_t k, const real *a, size_t a_step,
                     panels b) {
    const vec factor = vec_splat(a[k * a_step]);
    const real *term = b.data + k * b.stride;
    UNROLL
    for (int j = 0; j < vectors; j++) {
        if (j % NNC_PANEL_VECTORS == 0) term = settled(j ? term + b.panel_stride : term);
        sum[j] = vec_fma(factor, vec_load(term + j % NNC_PANEL_VECTORS * LANES), sum[j]);
    }
}

/* ---- Term k into lane k % LANES, and the lanes last. No lane is wasted however few the sums. ----
 */

INLINE size_t crossed(size_t index) { return (index & 1) << 1 | index >> 1; }

/* The lanes are added in pairs, then pairs of pairs, and so on, in this order: (0 + 2) + (1 + 3)
 * within each 16 bytes, and then the same among those. */
INLINE size_t lane_at_turn(size_t turn) {
    const size_t within = turn % FEW_LANES, among = turn / FEW_LANES;
    return (LANES == 4 * FEW_LANES ? crossed(among) : among) * FEW_LANES +
           (FEW_LANES == 4 ? crossed(within) : within);
}

enum { MOST_DOTS = 12 };

/* sum[i * width + j] = x[i] * y[j], lane by lane, for `x_rows` rows of x and `width` of y. Rows
 * past `y_rows` repeat the last. Meanwhile it asks for a row at `ahead`, unless that is NULL. */
INLINE void dots_tile(const int x_rows, const int width, panels x, panels y, size_t y_rows,
                      size_t depth, vec *sum, const real *ahead) {
    size_t y_row[MOST_DOTS];
    UNROLL
    for (int j = 0; j < width; j++) {
        y_row[j] = smaller((size_t)j, y_rows - 1) * y.stride;
        UNROLL
        for (int i = 0; i < x_rows; i++) sum[i * width + j] = vec_splat(0);
    }
    /* Within a run of terms, two pointers only step on. */
    const size_t even = depth / LANES * LANES, run = y.panel_stride == PANEL ? even : (size_t)PANEL;
    size_t k = 0;
    while (k < even) {
        const real *xs = x.data + k, *ys = y.data + column_in(y, k);
        k = smaller(k + run, even);
        do {
            vec left[DOT_ROWS];
            if (x_rows > 1) xs = settled(xs), ys = settled(ys);
            if (ahead) PREFETCH(ahead, 0), ahead += LANES;
            UNROLL
            for (int i = 0; i < x_rows; i++) left[i] = vec_load(xs + (size_t)i * x.stride);
            UNROLL
            for (int j = 0; j < width; j++) {
                const vec right = x_rows > 1 ? load_once(ys + y_row[j]) : vec_load(ys + y_row[j]);
                UNROLL
                for (int i = 0; i < x_rows; i++)
                    sum[i * width + j] = vec_fma(left[i], right, sum[i * width + j]);
            }
            xs += LANES, ys += LANES;
        } while (xs < x.data + k);
    }
    if (k == depth) return;
    const real *xs = x.data + k, *ys = y.data + column_in(y, k);
    if (x_rows > 1) xs = settled(xs), ys = settled(ys);
    vec left[DOT_ROWS];
    UNROLL
    for (int i = 0; i < x_rows; i++) left[i] = vec_load_first(xs + (size_t)i * x.stride, depth - k);
    UNROLL
    for (int j = 0; j < width; j++) {
        const vec right = vec_load_first(ys + y_row[j], depth - k);
        UNROLL
        for (int i = 0; i < x_rows; i++)
            sum[i * width + j] = vec_fma(left[i], right, sum[i * width + j]);
    }
}

/* Writes the totals of `count` vectors, in whole vectors. */
INLINE void store_totals(const int count, const vec *sum, real *totals) {
    UNROLL
    for (int first = 0; first < count; first += LANES) {
        vec group[LANES];
        /* Repeats cost nothing: the compiler merges their shuffles. */
        UNROLL
        for (int i = 0; i < LANES; i++) group[i] = sum[first + i % (count - first)];
        vec_store(totals + first, vec_totals(group));
    }
}

/* Eight sums at a time keep two FMA units busy. */
INLINE void some_dots(const int width, const real *x, panels y, size_t y_rows, size_t depth,
                      real *sums) {
    const panels row = {x, 0, PANEL};
    vec sum[16];
    if (width > MOST_DOTS) {
        dots_tile(1, 8, row, y, 8, depth, sum, NULL);
        dots_tile(1, 8, row, panels_from(y, 8, 0), y_rows - 8, depth, sum + 8, NULL);
    } else {
        dots_tile(1, width, row, y, y_rows, depth, sum, NULL);
    }
    store_totals(width, sum, sums);
}

enum { ROW_DOTS = LANES > 8 ? 16 : 8 };

/* sums[j] = x . y[j], written in whole vectors and whole fours. */
APART void dots_of_row(const real *x, const panels *rows, size_t y_rows, size_t depth, real *sums) {
    panels y = {rows->data, rows->stride, rows->panel_stride};
    for (; y_rows >= ROW_DOTS;
         y_rows -= ROW_DOTS, sums += ROW_DOTS, y = panels_from(y, ROW_DOTS, 0))
        some_dots(ROW_DOTS, x, y, ROW_DOTS, depth, sums);
    if (y_rows == 1)
        some_dots(1, x, y, 1, depth, sums);
    else if (ROW_DOTS > 8 && y_rows > 12)
        some_dots(ROW_DOTS, x, y, y_rows, depth, sums);
    else if (ROW_DOTS > 8 && y_rows > 8)
        some_dots(12, x, y, y_rows, depth, sums);
    else if (y_rows > 4)
        some_dots(8, x, y, y_rows, depth, sums);
    else if (y_rows)
        some_dots(4, x, y, y_rows, depth, sums);
}
