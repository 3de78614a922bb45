/* What the kernels are handed.
 *
 * Strides and offsets count elements. Every matrix that the library owns has rows padded with zeros
 * to whole vectors, except that a lone output is packed with a stride of 1. */
#ifndef NNC_JOBS_H
#define NNC_JOBS_H

#include <stdbool.h>
#include <stdint.h>

#include "nnc.h"
#include "layer.h"
#include "../rows.h"

typedef struct {
    void *data;
    size_t stride;
} nnc_matrix;

typedef struct {
    size_t first, count;
} nnc_range;

/* Part of a matrix. Its first column is at the start of a panel. */
typedef struct {
    nnc_range rows, columns;
} nnc_block;

/* The whole of a layer's stored weights. */
static inline nnc_block nnc_weights_of(const nnc_layer *layer) {
    nnc_range inputs = {0, layer->inputs}, outputs = {0, layer->outputs};
    return layer->narrow ? (nnc_block){outputs, inputs} : (nnc_block){inputs, outputs};
}

/* Parameters that lie evenly spaced: at most a panel's width of a layer's weights, or of its
 * biases. */
typedef struct {
    size_t offset, rows, columns, stride;
    bool biases;
} nnc_piece;

/* Cache lines that a thread will soon read. Dense tiles and dots ask for them as they go, at an
 * even pace: the memory system drops requests, or stalls, if they come much faster. Places in the
 * list count in parts of a line. */
enum { NNC_WISH_PARTS = 256 };

typedef struct {
    const char **lines;
    size_t next, end, pace; /* the pace is for each term, and at most one line */
    size_t terms;           /* that tiles have offered since the list was made */
} nnc_wish_list;

/* One thread's memory for products. */
typedef struct {
    void *panel, *sums, *masks;
    nnc_wish_list *wishes; /* or NULL */
    size_t sums_bytes;
    size_t cached_bytes; /* how much of the L1 cache a panel may take */
} nnc_scratch;

/* Narrow layers have fewer outputs. Past two vectors, dots are known to win only at 32 bytes. */
static inline size_t nnc_narrow_limit(size_t lanes, size_t element_size) {
    return (lanes * element_size == 32 ? NNC_PANEL_VECTORS : 2) * lanes;
}

typedef struct {
    size_t panel, sums, masks; /* in bytes */
} nnc_scratch_sizes;

typedef struct {
    uint64_t key;          /* of the step */
    size_t first_position; /* in the batch, of the matrices' row 0 */
    double rate;
} nnc_dropout;

/* A sparse row as the first layer takes it: a list of terms in the order of their inputs, ended by
 * one with NNC_NO_INPUT. The stride of a matrix of lists counts terms. */
typedef struct {
    uint32_t input;
    float value;
} nnc_term32;

typedef struct {
    uint32_t input;
    double value;
} nnc_term64;

enum { NNC_NO_INPUT = INT32_MAX, NNC_MOST_BLOCK_ROWS = 512 };

/* A block of rows on its way through a network, with its values in every layer. */
typedef struct {
    const nnc_layer *layers;
    size_t layer_count;
    const void *parameters;
    nnc_matrix input;              /* needs no padding */
    const nnc_matrix *activations; /* [layer], from 1 */
    const nnc_matrix *deltas;      /* [layer], which get the slopes on the way forward; or NULL */
    size_t activated;              /* layers from this one on, and softmax, are left as z */
    const nnc_dropout *dropout;    /* or NULL; needs deltas */
    bool listed;                   /* the input is lists of terms */
    bool distant;                  /* the input is the caller's, and beyond the L2 cache */
    bool few_rows;                 /* see nnc_propagation */
    bool stores_all_slopes;        /* see nnc_slopes_at */
    bool shared;                   /* other threads read the weights that each one updates */
} nnc_pass;

/* The derivatives of a layer's activation, or NULL data for ones. If `gated`, the matrix has ReLU's
 * outputs instead, and the slope is 1 where those are positive. */
typedef struct {
    nnc_matrix matrix;
    bool gated;
} nnc_slopes;

/* Softmax is left to those who take the outputs. */
static inline bool nnc_has_slopes(nnc_activation activation) {
    return activation != NNC_LINEAR && activation != NNC_SOFTMAX;
}

static inline nnc_slopes nnc_slopes_at(const nnc_pass *pass, size_t depth) {
    const nnc_slopes ones = {{NULL, 0}, false};
    if (depth == 0 || !pass->deltas) return ones;
    const nnc_activation activation = pass->layers[depth - 1].activation;
    const bool is_hidden = depth < pass->layer_count;
    const nnc_slopes stored = {pass->deltas[depth], false};
    if (pass->stores_all_slopes || (is_hidden && pass->dropout)) return stored;
    if (depth > pass->activated || !nnc_has_slopes(activation)) return ones;
    return is_hidden && activation == NNC_RELU ? (nnc_slopes){pass->activations[depth], true}
                                               : stored;
}

/* Rows through all the layers of a small network. A softmax may have up to a panel of classes.
 * It fails if a z is not finite, and may also if some are huge. */
typedef struct {
    const nnc_layer *layers;
    size_t layer_count;
    size_t rows;      /* a multiple of a panel's width */
    size_t step_rows; /* likewise: those that go through each layer together */
    const void *parameters;
    nnc_matrix input, output; /* neither needs padding; a lone output is packed */
    void *values;             /* room for twice `widest`, times `step_rows` */
    size_t widest;            /* of the layers, and of the input unless the first is narrow */
    bool distant;             /* see nnc_pass */
} nnc_across;

/* output = (input times the layer's linear map) * slopes, over a block of the output. This carries
 * deltas backward to the layer's inputs, or tangents forward to its outputs. */
typedef struct {
    const nnc_layer *layer;
    const void *parameters;
    bool backward;
    bool few_rows; /* sum in an order that needs no transposition, and so gives other bits */
    nnc_matrix input, output;
    nnc_slopes slopes; /* may be the output itself */
    size_t repeat;     /* how many consecutive rows share a row of slopes */
    bool sparse;       /* the input may hold many zeros */
} nnc_propagation;

/* What to do with a gradient's sums s. With w from `from`, g = scale * s + l2 * w. */
typedef enum {
    NNC_STORE,      /* to = s */
    NNC_ACCUMULATE, /* to += s */
    NNC_REPORT,     /* to = g */
    NNC_DESCEND,    /* to = kept * w - rate * g */
    NNC_MOMENTUM,   /* the same along first = beta1 * first + g */
    NNC_ADAPT       /* the same along first / (2 sqrt(second) + epsilon), where
                       first = beta1 * first + gain1 * g, second = beta2 * second + (gain2 * g)^2 */
} nnc_action;

typedef enum {
    NNC_SCALE,
    NNC_L2,
    NNC_KEPT,
    NNC_RATE,
    NNC_BETA1,
    NNC_BETA2,
    NNC_GAIN1,
    NNC_GAIN2,
    NNC_EPSILON,
    NNC_CONSTANTS
} nnc_constant;

typedef struct {
    nnc_action action;
    bool nesterov;
    bool decays;      /* if not, and for biases, l2 is 0 and kept is 1 */
    const void *from; /* all four are laid out as the parameters are */
    void *to, *first, *second;
    union {
        float f32[NNC_CONSTANTS];
        double f64[NNC_CONSTANTS];
    } constants;
} nnc_update;

/* A stored gradient: the sum, in order, of `count` arrays that lie `spacing` bytes apart. */
typedef struct {
    void *data;
    size_t count, spacing;
    bool shared; /* see nnc_pass */
} nnc_partials;

/* Sums a layer's gradient over rows and hands it to the update, tile by tile. */
typedef struct {
    const nnc_layer *layer;
    nnc_matrix input, deltas;
    size_t rows;
    const nnc_update *update;
    bool sparse_inputs, sparse_deltas; /* they may hold many zeros */
    bool shared;                       /* see nnc_pass */
} nnc_gradient;

/* Each row's loss, and its derivative by z. All the matrices have one stride. */
typedef struct {
    const nnc_objective *objective;
    nnc_activation activation;
    size_t width;
    nnc_matrix outputs; /* z for softmax and for a loss on scores; else the activations */
    void *targets;
    const void *classes; /* [rows], for which `targets` is only room; or NULL */
    void *deltas;        /* holds the slopes of `outputs`, if they are activations that have any */
    const void *weights; /* [rows], or NULL */
    void *losses;        /* [rows] */
} nnc_comparison;

static inline bool nnc_loss_takes_scores(nnc_loss loss) {
    return loss == NNC_CROSS_ENTROPY || loss == NNC_POISSON;
}

typedef struct {
    const double *centre, *inverse_scale, *soft_clip; /* [columns] */
    /* For sparse rows: the columns whose centre is not zero, in order. */
    const int64_t *centred;
    size_t centred_count;
} nnc_scaling;

/* Listed rows, each with one target, that a script may read itself. */
typedef struct {
    const nnc_rows *inputs, *targets;
    const int64_t *indices; /* of the batch that is to be played */
    void *to_targets;       /* NULL if the rows are not such */
    bool is_scripted;       /* the kernels' answer; if not, the caller reads them */
} nnc_gathering;

enum { NNC_SCRIPT_BYTES = 24 << 10, NNC_SHUFFLED_GROUP = 16, NNC_TOUCHED_BYTES = 128 };

#endif
