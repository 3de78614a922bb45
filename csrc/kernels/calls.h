/* The calls of which a script is made, each with its arguments worked out. */

/* Rows of at most a vector, whose elements lie together, and a target for each. */
typedef struct {
    const int64_t *const *indices;
    const char *inputs, *targets;
    ptrdiff_t input_stride, target_stride;
    real *to_inputs, *to_targets;
    size_t rows, columns;
} gather_call;

/* A tile of a dense product, within a panel: to = A B, or to *= A B. */
typedef struct {
    const real *a, *b;
    real *to;
    size_t a_row, a_step, b_stride, to_stride, depth;
    bool multiplies;
} tile_call;

typedef struct {
    nnc_activation activation;
    activation_strip strip;
} activation_call;

/* Up to a vector of rows to a lone, linear output. */
typedef struct {
    const real *weights, *bias;
    nnc_matrix input;
    real *output;
    size_t rows, depth;
} lone_call;

/* For the rarer layers, which go the usual way. */
typedef struct {
    const nnc_pass *pass;
    nnc_range layer, rows;
    const nnc_scratch *scratch;
} layer_call;

typedef struct {
    const nnc_comparison *job;
    nnc_range rows;
} comparison_call;

typedef struct {
    nnc_matrix from, to;
    size_t rows, columns;
} matrix_call;

typedef struct call call;
/* False if a z was not finite. */
typedef bool (*maker)(const call *c);

struct call {
    maker make; /* NULL after the last */
    union {
        gather_call gather;
        tile_call tile;
        activation_call activation;
        lone_call lone;
        layer_call layer;
        comparison_call comparison;
        matrix_call matrix;
    };
};

INLINE bool make_gather(const bool doubles, const nnc_element target, gather_call g) {
    const int64_t *indices = *g.indices;
    for (size_t i = 0; i < g.rows; i++, g.to_inputs += LANES) {
        const char *row = g.inputs + indices[i] * g.input_stride;
        g.to_targets[i] = (real)element_at(target, g.targets + indices[i] * g.target_stride);
        vec_store(g.to_inputs, load_from(doubles, row, 0, g.columns));
    }
    return true;
}

static bool make_gather_f32(const call *c) { return make_gather(false, NNC_F32, c->gather); }
static bool make_gather_f64(const call *c) { return make_gather(false, NNC_F64, c->gather); }
static bool make_gather_i64(const call *c) { return make_gather(false, NNC_I64, c->gather); }
static bool make_gather_f64_f64(const call *c) { return make_gather(true, NNC_F64, c->gather); }
static bool make_gather_f64_i64(const call *c) { return make_gather(true, NNC_I64, c->gather); }

INLINE bool make_tile(const int rows, const int vectors, const tile_call *t) {
    const outlet out = {
        .values = t->to, .slopes = t->multiplies ? t->to : NULL, .stride = t->to_stride};
    const operands o = {.a = t->a,
                        .a_row = t->a_row,
                        .a_step = t->a_step,
                        .b = {t->b, t->b_stride, PANEL},
                        .depth = t->depth,
                        .outlet = &out};
    vec sum[8];
    begin_tile(rows * vectors, sum, &o, NULL);
    add_terms(rows, vectors, FOR_NOTHING, &o, 0, sum);
    return let_out(rows, vectors, sum, &o, 0), true;
}

static bool make_8_by_1(const call *c) { return make_tile(8, 1, &c->tile); }
static bool make_4_by_2(const call *c) { return make_tile(4, 2, &c->tile); }
static bool make_4_by_1(const call *c) { return make_tile(4, 1, &c->tile); }
static bool make_2_by_2(const call *c) { return make_tile(2, 2, &c->tile); }
static bool make_2_by_1(const call *c) { return make_tile(2, 1, &c->tile); }
static bool make_1_by_4(const call *c) { return make_tile(1, 4, &c->tile); }
static bool make_1_by_3(const call *c) { return make_tile(1, 3, &c->tile); }
static bool make_1_by_2(const call *c) { return make_tile(1, 2, &c->tile); }
static bool make_1_by_1(const call *c) { return make_tile(1, 1, &c->tile); }

static bool make_activation(const call *c) {
    return activate_strip(c->activation.activation, &c->activation.strip);
}

INLINE bool make_lone(const int most_rows, const lone_call *c) {
    real sums[LANES];
    some_dots(most_rows, c->weights, plain(c->input), c->rows, c->depth, sums);
    const vec z = vec_add(vec_load(sums), vec_splat(*c->bias));
    vec_store(c->output, z);
    return saw_only_finite(record_of(z));
}

static bool make_lone_half(const call *c) { return make_lone((LANES + 1) / 2, &c->lone); }
static bool make_lone_whole(const call *c) { return make_lone(LANES, &c->lone); }

static bool make_forward(const call *c) {
    return forward_layers(c->layer.pass, c->layer.layer, c->layer.rows, NULL, c->layer.scratch);
}

static bool make_backward(const call *c) {
    backward_layers(c->layer.pass, c->layer.layer, c->layer.rows, NULL, c->layer.scratch);
    return true;
}

static bool make_comparison(const call *c) {
    return compare(c->comparison.job, c->comparison.rows), true;
}

static bool make_transposition(const call *c) {
    return transpose(c->matrix.from, c->matrix.rows, c->matrix.columns, c->matrix.to, true), true;
}

static bool make_lone_bias(const call *c) {
    return lone_bias_sum(c->matrix.from.data, c->matrix.rows, c->matrix.to.data), true;
}

static bool play(const void *script) {
    for (const call *c = script; c->make; c++) {
        if (!c->make(c)) return false;
    }
    return true;
}
