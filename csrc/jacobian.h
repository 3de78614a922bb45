/* The derivatives of a network's outputs by its inputs, for rows that have just gone forward. */
#ifndef NNC_JACOBIAN_H
#define NNC_JACOBIAN_H

#include "sweep.h"

/* Each row sends one seed through the layers for each input (forward mode) or for each output
 * (reverse mode), whichever are fewer. This many go at a time. */
enum { NNC_SEED_ROWS = 96 };

typedef struct {
    bool reverse;
    size_t seeds; /* for each row */
    void *buffers[2];
} nnc_tangents;

/* Forward mode is taken only if `reverse_only` is false. */
nnc_tangents nnc_plan_tangents(const nnc_layout *layout, bool reverse_only);

/* For `seeds` of each of the workspace's first `rows` rows: [rows * seeds.count][the far side]. */
nnc_matrix nnc_push_seeds(const nnc_sweep *sweep, const nnc_tangents *tangents, size_t rows,
                          nnc_range seeds, const nnc_scratch *scratch);

#endif
