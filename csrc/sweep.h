/* Rows of a workspace through all the layers, forward and back. */
#ifndef NNC_SWEEP_H
#define NNC_SWEEP_H

#include "crew.h"
#include "workspace.h"

typedef struct {
    const nnc_workspace *workspace;
    const void *parameters;
    bool scores;         /* leave the last layer's z, not its activations */
    bool few_rows;       /* see nnc_propagation */
    nnc_dropout dropout; /* with the key of the step; none if its rate is 0 */
} nnc_sweep;

/* In these, a crew of several threads shares each layer. Softmax is left to the caller. */

/* Layer `index` alone, with the given activation. False if a z was not finite. */
bool nnc_forward_layer(const nnc_sweep *sweep, size_t index, nnc_activation activation,
                       nnc_range rows, const nnc_crew *crew);

/* The input stage, if there is one. */
void nnc_expand(const nnc_sweep *sweep, nnc_range rows);

/* Every dense layer. */
bool nnc_forward_sweep(const nnc_sweep *sweep, nnc_range rows, const nnc_crew *crew);

/* From the last layer's deltas to those of layer `lowest`; for 0, the derivatives by the inputs. */
void nnc_backward_sweep(const nnc_sweep *sweep, size_t lowest, nnc_range rows,
                        const nnc_crew *crew);

#endif
