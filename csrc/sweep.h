/* Rows of a workspace through all the layers, forward and back. */
#ifndef NNC_SWEEP_H
#define NNC_SWEEP_H

#include "crew.h"
#include "workspace.h"

typedef struct {
    const nnc_workspace *workspace;
    nnc_pass pass;
} nnc_sweep;

/* A plain one, from where the workspace's input now is. */
static inline nnc_sweep nnc_sweep_of(const nnc_workspace *workspace, const void *parameters) {
    const nnc_layout *layout = workspace->layout;
    return (nnc_sweep){workspace,
                       {.layers = layout->layers,
                        .layer_count = layout->layer_count,
                        .parameters = parameters,
                        .input = workspace->input,
                        .activations = workspace->activations,
                        .deltas = workspace->deltas,
                        .activated = layout->layer_count,
                        .listed = workspace->listed}};
}

/* The input stage, if there is one. */
void nnc_expand(const nnc_sweep *sweep, nnc_range rows);

/* In these, a crew of several threads shares each layer. Softmax is left to the caller. */

bool nnc_share_layers(const nnc_sweep *sweep, bool backward, nnc_range layers, nnc_range rows,
                      const nnc_crew *crew);

/* False if a z was not finite. */
static inline bool nnc_forward_sweep(const nnc_sweep *sweep, nnc_range layers, nnc_range rows,
                                     const nnc_crew *crew) {
    if (crew->threads > 1) return nnc_share_layers(sweep, false, layers, rows, crew);
    return sweep->workspace->layout->kernels->forward(&sweep->pass, layers, rows, NULL,
                                                      &crew->first);
}

/* From the last layer's deltas to those of layer `lowest`; for 0, the derivatives by the inputs. */
static inline void nnc_backward_sweep(const nnc_sweep *sweep, size_t lowest, nnc_range rows,
                                      const nnc_crew *crew) {
    const nnc_range layers = {lowest, sweep->pass.layer_count - lowest};
    if (crew->threads > 1)
        nnc_share_layers(sweep, true, layers, rows, crew);
    else
        sweep->workspace->layout->kernels->backward(&sweep->pass, layers, rows, NULL, &crew->first);
}

#endif
