#include "jacobian.h"

#include <string.h>

nnc_tangents nnc_plan_tangents(const nnc_layout *layout, bool reverse_only) {
    size_t inputs = layout->layers[0].inputs, outputs = nnc_last_layer(layout)->outputs;
    bool reverse = reverse_only || layout->stage.inputs || outputs <= inputs;
    return (nnc_tangents){.reverse = reverse, .seeds = reverse ? outputs : inputs};
}

/* Unit vectors; or, given slopes, unit vectors times their row's slopes. */
static void plant(const nnc_layout *layout, nnc_matrix to, size_t rows, nnc_range seeds,
                  const nnc_matrix *slopes) {
    const bool single = layout->kernels->type == NNC_FLOAT32;
    memset(to.data, 0, rows * seeds.count * to.stride * layout->kernels->element_size);
    for (size_t i = 0, place = 0; i < rows; i++) {
        for (size_t s = seeds.first; s < seeds.first + seeds.count; s++, place += to.stride) {
            size_t from = slopes ? i * slopes->stride + s : 0;
            if (single)
                ((float *)to.data)[place + s] = slopes ? ((float *)slopes->data)[from] : 1;
            else
                ((double *)to.data)[place + s] = slopes ? ((double *)slopes->data)[from] : 1;
        }
    }
}

static nnc_matrix buffer_for(const nnc_layout *layout, const nnc_tangents *tangents, size_t layer) {
    size_t stride = nnc_padded(layout->kernels, layout->slots[layer].stride);
    return (nnc_matrix){tangents->buffers[layer % 2], stride};
}

nnc_matrix nnc_push_seeds(const nnc_sweep *sweep, const nnc_tangents *tangents, size_t rows,
                          nnc_range seeds, const nnc_scratch *scratch) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_layout *layout = workspace->layout;
    const size_t last = layout->layer_count, count = rows * seeds.count;
    const size_t outputs = nnc_last_layer(layout)->outputs;
    const bool reverse = tangents->reverse,
               softmax = nnc_last_layer(layout)->activation == NNC_SOFTMAX;
    const nnc_matrix output_slopes = nnc_slopes_at(&sweep->pass, last).matrix;
    const nnc_matrix probabilities = nnc_activations(workspace, last);

    nnc_matrix values = buffer_for(layout, tangents, reverse ? last : 0);
    plant(layout, values, rows, seeds, reverse && output_slopes.data ? &output_slopes : NULL);
    if (softmax && reverse)
        layout->kernels->through_softmax(values, count, outputs, probabilities, seeds.count);
    for (size_t step = 1; step <= last; step++) {
        const size_t reached = reverse ? last - step : step;
        const nnc_layer *layer = &layout->layers[reverse ? reached : reached - 1];
        const nnc_propagation job = {
            .layer = layer,
            .parameters = sweep->pass.parameters,
            .backward = reverse,
            /* One row is the usual case, and so few seeds would not repay transposing the weights.
             */
            .few_rows = tangents->seeds <= 2,
            .input = values,
            .output = buffer_for(layout, tangents, reached),
            .slopes = nnc_slopes_at(&sweep->pass, reached),
            .repeat = seeds.count,
            .sparse = true,
        };
        nnc_block block = {{0, count}, {0, reverse ? layer->inputs : layer->outputs}};
        layout->kernels->propagate(&job, &block, scratch);
        values = job.output;
    }
    if (softmax && !reverse)
        layout->kernels->through_softmax(values, count, outputs, probabilities, seeds.count);
    return values;
}
