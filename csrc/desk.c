#include "desk.h"

nnc_desk nnc_carve_desk(nnc_arena *arena, const nnc_layout *layout, size_t rows, nnc_needs needs) {
    const nnc_kernels *kernels = layout->kernels;
    const size_t column = nnc_padded(kernels, rows) * kernels->element_size;
    const size_t targets = nnc_padded(kernels, layout->slots[layout->layer_count].stride);
    nnc_desk desk = {.workspace = nnc_carve_workspace(arena, layout, rows, needs)};
    desk.targets = nnc_carve(arena, rows * targets * kernels->element_size);
    desk.classes = nnc_carve(arena, column);
    desk.weights = nnc_carve(arena, column);
    desk.losses = nnc_carve(arena, column);
    return desk;
}

void nnc_load_targets(const nnc_desk *desk, const nnc_examples *examples, nnc_selection selection,
                      size_t first) {
    const nnc_layout *layout = desk->workspace.layout;
    const nnc_kernels *kernels = layout->kernels;
    nnc_matrix targets = {desk->targets, layout->slots[layout->layer_count].stride};
    targets = nnc_from_row(kernels, targets, first);
    if (examples->classes) {
        kernels->read_column(&examples->targets, selection, 1,
                             nnc_element_at(layout, desk->classes, first));
    } else if (targets.stride == 1) {
        kernels->read_column(&examples->targets, selection, 1, targets.data);
    } else {
        kernels->read_rows(&examples->targets, selection, targets);
    }
    if (examples->weights.data)
        kernels->read_column(&examples->weights, selection, 1 / examples->mean_weight,
                             nnc_element_at(layout, desk->weights, first));
}
