/* Rows of a workspace through all the layers, forward and back. */
#ifndef NNC_SWEEP_H
#define NNC_SWEEP_H

#include "crew.h"
#include "workspace.h"

typedef struct {
    const nnc_workspace *workspace;
    const void *parameters;
    bool scores;         /* leave the last layer's z, not its activations */
    bool all_scores;     /* the same for any layer */
    bool few_rows;       /* see nnc_propagation */
    bool shared;         /* other threads read what each one writes */
    nnc_dropout dropout; /* with the key of the step; none if its rate is 0 */
} nnc_sweep;

static inline nnc_hints nnc_hints_for(const nnc_sweep *sweep, size_t index) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_layer *layer = &workspace->layout->layers[index];
    const bool drops = sweep->dropout.rate > 0;
    return (nnc_hints){
        .sparse_inputs = index == 0 || drops || layer[-1].activation == NNC_RELU,
        .sparse_deltas = drops || layer->activation == NNC_RELU,
        .distant = sweep->shared || workspace->outgrows_caches,
    };
}

/* In these, a crew of several threads shares each layer. Softmax is left to the caller. */

/* A block of one layer's outputs. False if a z was not finite. */
bool nnc_forward_block(const nnc_sweep *sweep, size_t index, nnc_block block, const nnc_crew *crew);

/* The input stage, if there is one. */
void nnc_expand(const nnc_sweep *sweep, nnc_range rows);

bool nnc_forward_sweep(const nnc_sweep *sweep, nnc_range layers, nnc_range rows,
                       const nnc_crew *crew);

/* From the last layer's deltas to those of layer `lowest`; for 0, the derivatives by the inputs. */
void nnc_backward_sweep(const nnc_sweep *sweep, size_t lowest, nnc_range rows,
                        const nnc_crew *crew);

#endif
