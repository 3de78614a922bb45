/* A network's shape, and where its parameters and activations lie for one set of kernels. */
#ifndef NNC_LAYOUT_H
#define NNC_LAYOUT_H

#include "kernels/kernels.h"
#include "allocate.h"

/* Parameters that take no more than this are updated sooner all at once than piece by piece. */
enum { NNC_TINY_BYTES = 4096 };

/* A layer's place in a workspace: its rows start at `offset` times the workspace's capacity. */
typedef struct {
    size_t offset, stride;
} nnc_slot;

/* Immutable once made. Parameters are a separate array of `parameter_bytes`. */
typedef struct {
    const nnc_kernels *kernels;
    const nnc_kernels *float64; /* of the same instruction set */
    size_t cached_bytes;
    nnc_stage stage;
    bool plain_numbers; /* no column is a category or embedded */
    size_t layer_count;
    nnc_layer *layers;
    nnc_slot *slots;  /* for the input and then each layer */
    size_t row_width; /* of all the slots together */
    size_t widest;    /* the largest stride among them */
    size_t parameter_bytes;
    bool gapless;     /* each vector of them holds at least one parameter */
    size_t across;    /* see nnc_across.widest; or 0 unless a batch is predicted sooner that way */
    size_t step_rows; /* see nnc_across */
    size_t parameter_count; /* the length of the flat vector */
    size_t row_cost;        /* of a forward pass, roughly, in vector operations */
} nnc_layout;

typedef struct {
    size_t layer_count;
    const size_t *sizes;               /* [layer_count + 1] */
    const nnc_activation *activations; /* [layer_count] */
    const nnc_input *inputs;           /* [columns], with their first three fields; or NULL */
    size_t columns;
} nnc_architecture;

/* `rank` chooses among nnc_kernels_ranked. Free the layout with nnc_release. */
nnc_status nnc_layout_create(const nnc_architecture *architecture, nnc_type type, size_t rank,
                             nnc_layout **layout);

static inline const nnc_layer *nnc_last_layer(const nnc_layout *layout) {
    return &layout->layers[layout->layer_count - 1];
}

/* Its part of `row_cost`. */
static inline size_t nnc_layer_cost(const nnc_kernels *kernels, const nnc_layer *layer) {
    const nnc_block stored = nnc_weights_of(layer);
    return (stored.rows.count + 16) * nnc_divide_up(stored.columns.count, kernels->lanes);
}

/* An update costs about as much as eight more rows. */
static inline uint64_t nnc_step_cost(const nnc_layout *layout, size_t rows) {
    return ((uint64_t)rows + 8) * layout->row_cost;
}

static inline size_t nnc_panel(const nnc_kernels *kernels) {
    return NNC_PANEL_VECTORS * kernels->lanes;
}

static inline size_t nnc_padded(const nnc_kernels *kernels, size_t count) {
    return (count + kernels->lanes - 1) & ~(kernels->lanes - 1);
}

static inline void *nnc_element_at(const nnc_layout *layout, const void *data, size_t index) {
    return (char *)data + index * layout->kernels->element_size;
}

/* Whole vectors that do not decay. */
static inline nnc_piece nnc_stretch(const nnc_layout *layout, size_t offset, size_t count) {
    const size_t lanes = layout->kernels->lanes;
    return (nnc_piece){offset, count / lanes, lanes, lanes, true};
}

static inline nnc_piece nnc_embeddings_of(const nnc_layout *layout) {
    return nnc_stretch(layout, layout->stage.learned, layout->stage.learned_count);
}

typedef bool (*nnc_visitor)(void *context, const nnc_layer *layer, size_t column, nnc_piece piece);

/* Visits a block of a layer's stored weights panel by panel, with the biases that go with it. Says
 * whether every visit returned true. */
bool nnc_each_piece(const nnc_layout *layout, size_t index, nnc_block weights, nnc_visitor visit,
                    void *context);

/* Copies one layer's weights, [outputs][inputs], and biases into the parameters, with padding. */
void nnc_import_layer(const nnc_layout *layout, size_t index, const void *weights,
                      const void *biases, void *parameters);

/* Between parameters and the flat vector: each layer's weights and then its biases, and last the
 * embeddings. Moments and gradients convert in the same way. */
void nnc_import(const nnc_layout *layout, const void *flat, void *parameters);
void nnc_export(const nnc_layout *layout, const void *parameters, void *flat);

#endif
