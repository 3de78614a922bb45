/* A tile of a product's sums, in registers: where it starts from, and where it goes. */

enum { TILE_VECTORS = NNC_PANEL_VECTORS }; /* so that a tile reads its weights as they lie */

/* An end so cheap that a tile makes it on its way out of the registers, in the shadow of the next
 * tile's multiplications. With biases, the sums are held above a floor; without, they are
 * multiplied by the slopes. Both matrices start at the product's row 0 and column 0. Only plain
 * sums go into panels. */
typedef struct {
    real *values;
    const real *slopes; /* may be NULL, or `values` itself */
    size_t stride, panel_stride;
    const real *biases;
    real least;         /* 0 for ReLU, and minus infinity for no activation */
    bool biases_by_row; /* and not by column */
    bool gated;         /* see nnc_slopes */
} outlet;

INLINE bool is_a_floor(nnc_activation activation) {
    return activation == NNC_RELU || activation == NNC_LINEAR || activation == NNC_SOFTMAX;
}

INLINE real floor_of(nnc_activation activation) { return activation == NNC_RELU ? 0 : -INFINITY; }

/* Stretches of memory, all of one length, and how far tiles have come in asking for them. */
typedef struct {
    const char *starts[12];
    size_t count, bytes, next, done;
} stretches;

/* What is left to ask for of the part of B that comes next, as it is stored. */
typedef struct {
    panels b;
    size_t rows, columns;
} coming_part;

INLINE void ask_for_a_row_of(coming_part *part) {
    for (size_t j = 0; j < part->columns; j += LINE) PREFETCH(panels_from(part->b, 0, j).data, 0);
    part->b.data += part->b.stride, part->rows--;
}

typedef struct {
    const real *a;
    size_t a_row, a_step;
    panels b;
    real *sums; /* rows with no gaps */
    size_t rows, vectors, depth;
    bool resume;          /* go on from the sums of earlier terms */
    const outlet *outlet; /* takes the place of `sums` for the results; or NULL */
    size_t row, column;   /* of the corner, in the outlet */
    uintptr_t ahead;      /* what dense tiles ask for; or 0 for the next rows of A */
    size_t asked; /* its bytes for each element of A, of which a tile takes at most a line a term */
    size_t lead;  /* how many bytes on, at least, those next rows are */
    nnc_wish_list *wishes; /* for dense tiles */
    stretches *wanted;     /* for sparse ones */
    coming_part *coming;   /* for sparse ones */
} operands;

#if !defined(GUARDS_REGISTERS)
INLINE void vacate_registers(void) {}
INLINE void keep_in_turn(vec *sum) { (void)sum; }
#endif

INLINE void begin_tile(const int count, vec *sum, const operands *o, const real *sums) {
    UNROLL
    for (int i = 0; i < count; i++) sum[i] = vec_splat(0);
    if (!o->resume) return;
    UNROLL
    for (int i = 0; i < count; i++) sum[i] = vec_load(sums + i * LANES);
}

/* Adds a term to each sum: a column of factors times a row of vectors. The vectors wait in
 * registers while the factors pass through one; or, where sixteen would not do, the reverse. */
INLINE void add_outer_product(const int rows, const int vectors, const real *a, size_t a_row,
                              const real *b, vec *sum) {
    const bool factors_wait = TILE_SUMS <= 12 && rows == 3 && vectors == TILE_VECTORS;
    const int waiting = factors_wait ? rows : vectors, passing = factors_wait ? vectors : rows;
    vec held[TILE_VECTORS];
    UNROLL
    for (int k = 0; k < waiting; k++)
        held[k] = factors_wait ? vec_splat(a[k * a_row])
                  : rows > 1   ? load_once(b + k * LANES)
                               : vec_load(b + k * LANES);
    UNROLL
    for (int n = 0; n < passing; n++) {
        const vec other = factors_wait ? load_once(b + n * LANES) : vec_splat(a[n * a_row]);
        UNROLL
        for (int k = 0; k < waiting; k++) {
            const int i = factors_wait ? k * vectors + n : n * vectors + k;
            sum[i] = vec_fma(other, held[k], sum[i]);
            if (rows * vectors == TILE_SUMS && waiting == 3) keep_in_turn(&sum[i]);
        }
    }
}

INLINE void store_tile(const int rows, const int vectors, const vec *sum, real *to, size_t stride,
                       size_t panel_stride) {
    const panels shape = {to, stride, panel_stride};
    UNROLL
    for (int i = 0; i < rows; i++, to += stride) {
        UNROLL
        for (int j = 0; j < vectors; j++)
            vec_store(to + column_in(shape, (size_t)j * LANES), sum[i * vectors + j]);
    }
}

/* A total of values is not finite if one of them is not, or if they are huge. Where that doubt
 * costs only time (see nnc_across), it stands in for witness(), which would take the FMA units. */
INLINE vec total_of(const int count, const vec *v) {
    const vec pair = vec_add(v[0], v[1]);
    return count == 2 ? pair : vec_add(pair, vec_add(v[2], v[3]));
}

INLINE vec record_of(vec total) { return vec_sub(total, total); }

INLINE vec rectify_tile(const int rows, const int vectors, vec *sum, const outlet *out,
                        size_t place, const bool by_row, const real *biases) {
    const size_t stride = out->stride;
    real *values = out->values + place;
    const vec least = vec_splat(out->least);
    vec record = vec_splat(0);
    UNROLL
    for (int i = 0; i < rows; i++, values += stride) {
        const vec bias = vec_splat(by_row ? biases[i] : 0);
        vec seen = vec_splat(0);
        UNROLL
        for (int j = 0; j < vectors; j++) {
            vec *z = &sum[i * vectors + j];
            *z = vec_add(*z, by_row ? bias : vec_load(biases + j * LANES));
            if (!by_row) seen = witness(seen, *z);
            vec_store(values + j * LANES, vec_max(*z, least));
        }
        if (by_row) seen = total_of(vectors, sum + i * vectors);
        record = i ? vec_add(record, seen) : seen;
    }
    return by_row ? record_of(record) : record;
}

INLINE vec through_slopes(bool gated, vec sum, const real *slopes) {
    const vec slope = vec_load(slopes);
    return gated ? vec_keep(vec_less(vec_splat(0), slope), sum) : vec_mul(sum, slope);
}

INLINE void slope_tile(const int rows, const int vectors, const bool gated, vec *sum,
                       const real *slopes, size_t stride) {
    UNROLL
    for (int i = 0; i < rows; i++, slopes += stride) {
        UNROLL
        for (int j = 0; j < vectors; j++)
            sum[i * vectors + j] = through_slopes(gated, sum[i * vectors + j], slopes + j * LANES);
    }
}

/* Returns the record of what it saw. The operands' padding is zero, and so then is the tile's. */
INLINE vec let_out(const int rows, const int vectors, vec *sum, const operands *o, size_t row) {
    const outlet *out = o->outlet;
    const size_t stride = out->stride,
                 place = (o->row + row) * stride +
                         column_in((panels){NULL, stride, out->panel_stride}, o->column);
    if (vectors == TILE_VECTORS && out->biases_by_row)
        return rectify_tile(rows, vectors, sum, out, place, true, out->biases + o->row + row);
    if (out->biases)
        return rectify_tile(rows, vectors, sum, out, place, false, out->biases + o->column);
    if (out->gated)
        slope_tile(rows, vectors, true, sum, out->slopes + place, stride);
    else if (out->slopes)
        slope_tile(rows, vectors, false, sum, out->slopes + place, stride);
    store_tile(rows, vectors, sum, out->values + place, stride, out->panel_stride);
    return vec_splat(0);
}

INLINE vec end_tile(const int rows, const int vectors, vec *sum, const operands *o, size_t row,
                    real *sums) {
    if (o->outlet) return let_out(rows, vectors, sum, o, row);
    store_tile(rows, vectors, sum, sums, (size_t)vectors * LANES, PANEL);
    return vec_splat(0);
}

/* For the vectors from `first` to `end` of each row, `step` at a time. */
INLINE vec end_rows(const int step, size_t rows, size_t vectors, size_t first, size_t end,
                    const vec *sum, const operands *o, size_t row) {
    const outlet out = *o->outlet; /* which the stores then cannot change */
    operands one = {.outlet = &out, .row = o->row};
    vec record = vec_splat(0), values[TILE_VECTORS];
    for (size_t i = 0; i < rows; i++, sum += vectors) {
        for (size_t j = first; j < end; j += (size_t)step) {
            UNROLL
            for (int k = 0; k < step; k++) values[k] = sum[j + (size_t)k];
            one.column = o->column + j * LANES;
            record = vec_add(record, let_out(1, step, values, &one, row + i));
        }
    }
    return record;
}

APART vec end_stored_tile(size_t rows, size_t vectors, const vec *sum, const operands *o,
                          size_t row) {
    const size_t even = vectors / TILE_VECTORS * TILE_VECTORS;
    return vec_add(end_rows(TILE_VECTORS, rows, vectors, 0, even, sum, o, row),
                   end_rows(1, rows, vectors, even, vectors, sum, o, row));
}

/* The same in less code, for the shapes that take little of any product's time. */
INLINE vec end_rare_tile(const int rows, const int vectors, vec *sum, const operands *o, size_t row,
                         real *sums) {
    if (rows * vectors <= 4) return end_tile(rows, vectors, sum, o, row, sums);
    vec stored[24];
    store_tile(rows, vectors, sum, o->outlet ? (real *)stored : sums, (size_t)vectors * LANES,
               PANEL);
    return o->outlet ? end_stored_tile((size_t)rows, (size_t)vectors, stored, o, row)
                     : vec_splat(0);
}
