/* One block of a batch: its rows go forward, their deltas come back, and the gradient is summed. */
#ifndef NNC_BLOCK_H
#define NNC_BLOCK_H

#include "desk.h"
#include "sweep.h"

/* Where to leave the derivatives of each row's own loss. */
typedef struct {
    void *const *deltas; /* [layer][rows][units] */
    void *inputs;        /* [rows][inputs] */
} nnc_row_results;

typedef struct {
    const nnc_examples *examples;
    const nnc_objective *objective;
    const void *parameters;
    nnc_range positions;                /* in the epoch */
    const nnc_shuffle *shuffle;         /* or NULL */
    nnc_dropout dropout;                /* with the key of the step; none if its rate is 0 */
    bool few_rows;                      /* see nnc_propagation */
    const nnc_row_results *row_results; /* or NULL */
} nnc_batch;

/* Without its dropout. */
static inline nnc_sweep nnc_sweep_for(const nnc_workspace *workspace, const nnc_batch *batch) {
    nnc_sweep sweep = nnc_sweep_of(workspace, batch->parameters);
    sweep.pass.activated -= nnc_loss_takes_scores(batch->objective->loss);
    sweep.pass.few_rows = batch->few_rows;
    return sweep;
}

/* How a crew shares one block. Each way ends with each thread summing its part of every layer's
 * gradient over all the rows. */
typedef enum {
    NNC_BY_ROWS,    /* each takes some rows there and back, and so reads all the weights */
    NNC_BY_COLUMNS, /* each takes some units of each layer, and keeps their weights to itself */
    NNC_BY_COLUMNS_WITH_OWN_ROWS /* the same, each reading the inputs to a desk of its own */
} nnc_sharing;

typedef struct {
    nnc_crew crew;
    nnc_sharing sharing;
    size_t lead;       /* how far on in the epoch its next block is, if that is not the very next */
    nnc_order *orders; /* one for each thread */
    nnc_desk *desks; /* one; or, with own rows, one for each thread, sharing all but their inputs */
} nnc_team;

/* Adds the weighted losses at `positions` of the epoch to `loss`, and hands the gradient's sums to
 * the update, unless that is NULL. False if a value was not finite. */
bool nnc_run_block(const nnc_team *team, const nnc_batch *batch, nnc_range positions,
                   const nnc_update *update, double *loss);

#endif
