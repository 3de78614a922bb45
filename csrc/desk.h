/* The memory in which a block of examples is worked on, and how their targets get there. */
#ifndef NNC_DESK_H
#define NNC_DESK_H

#include "examples.h"

typedef struct {
    nnc_workspace workspace;
    void *targets, *classes, *weights, *losses;
} nnc_desk;

nnc_desk nnc_carve_desk(nnc_arena *arena, const nnc_layout *layout, size_t rows, nnc_needs needs);

/* Reads targets, and weights if the examples have them, into the desk from its row `first` on. */
void nnc_load_targets(const nnc_desk *desk, const nnc_examples *examples, nnc_selection selection,
                      size_t first);

/* Of the last layer with the targets. */
static inline nnc_comparison nnc_comparison_at(const nnc_desk *desk, const nnc_objective *objective,
                                               bool classes, bool weighted) {
    const nnc_layout *layout = desk->workspace.layout;
    return (nnc_comparison){
        .objective = objective,
        .activation = nnc_last_layer(layout)->activation,
        .width = nnc_last_layer(layout)->outputs,
        .outputs = nnc_activations(&desk->workspace, layout->layer_count),
        .targets = desk->targets,
        .classes = classes ? desk->classes : NULL,
        .deltas = nnc_deltas(&desk->workspace, layout->layer_count).data,
        .weights = weighted ? desk->weights : NULL,
        .losses = desk->losses,
    };
}

#endif
