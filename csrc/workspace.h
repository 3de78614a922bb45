/* The values of a block of rows in every layer, and how the caller's rows get there. */
#ifndef NNC_WORKSPACE_H
#define NNC_WORKSPACE_H

#include "layout.h"

/* Raw rows, and what brings them to the network's scale. */
typedef struct {
    nnc_rows rows;
    const nnc_scaling *scaling; /* or NULL */
} nnc_source;

typedef struct {
    const nnc_layout *layout;
    size_t capacity;
    const nnc_matrix *activations; /* [layer] */
    /* The forward pass leaves each activation's slope here, and the backward pass multiplies that
     * into the delta. NULL where only values are wanted. */
    const nnc_matrix *deltas;
    nnc_matrix input;     /* layer 0: its slot, or the caller's own rows */
    bool listed;          /* the input is lists of terms, which are past the input stage */
    nnc_matrix columns;   /* what the input stage reads */
    nnc_matrix unscaled;  /* float64, if rows are to be scaled */
    double *scale_slopes; /* like `unscaled`, or NULL */
} nnc_workspace;

typedef struct {
    bool deltas, scaling, scale_slopes;
    size_t list_room; /* see nnc_list_room; lists have no deltas */
} nnc_needs;

/* As the layout's `row_cost`, but for lists of that room unless it is 0. */
size_t nnc_pass_cost(const nnc_layout *layout, size_t list_room);

/* How many rows a workspace may hold, so that neither its memory nor its time grows out of hand. */
size_t nnc_most_rows(const nnc_layout *layout, size_t list_room, size_t wanted);

nnc_workspace nnc_carve_workspace(nnc_arena *arena, const nnc_layout *layout, size_t capacity,
                                  nnc_needs needs);

static inline nnc_matrix nnc_activations(const nnc_workspace *workspace, size_t layer) {
    return layer ? workspace->activations[layer] : workspace->input;
}

static inline nnc_matrix nnc_deltas(const nnc_workspace *workspace, size_t layer) {
    return workspace->deltas[layer];
}

static inline nnc_matrix nnc_from_row(const nnc_kernels *kernels, nnc_matrix matrix, size_t row) {
    return (nnc_matrix){(char *)matrix.data + row * matrix.stride * kernels->element_size,
                        matrix.stride};
}

/* Whether the forward pass can read the rows as they are. */
static inline bool nnc_is_plain(const nnc_layout *layout, const nnc_source *source) {
    const nnc_rows *rows = &source->rows;
    const size_t size = layout->kernels->element_size;
    return !source->scaling && !layout->stage.inputs && !rows->starts && !rows->swapped &&
           rows->element == (nnc_element)layout->kernels->type &&
           rows->column_stride == (ptrdiff_t)size && rows->row_stride >= 0 &&
           !(((uintptr_t)rows->data | (size_t)rows->row_stride) & (size - 1));
}

/* Points layer 0 at the caller's rows from `first` on, if they are plain. */
bool nnc_borrow_rows(nnc_workspace *workspace, const nnc_source *source, size_t first);

/* Reads and scales rows into the workspace, from its row `first` on. False if one was infinite. */
bool nnc_load_rows(const nnc_workspace *workspace, const nnc_source *source,
                   nnc_selection selection, size_t first);

/* Scales rows with no network, into `out`: [count][columns] of the type of `kernels`. */
nnc_status nnc_scale_rows(const nnc_kernels *kernels, const nnc_kernels *float64,
                          const nnc_source *source, size_t count, void *out);

#endif
