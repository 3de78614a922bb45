#include "sweep.h"

#include "pool.h"
#include "random.h"

/* One layer's product, forward or backward, shared among a crew. */
typedef struct {
    const nnc_kernels *kernels;
    const nnc_crew *crew;
    const nnc_forward *forward;
    const nnc_propagation *backward;
    nnc_block whole;
    size_t parts;
} shared_product;

static bool run_block(const shared_product *p, nnc_block block, nnc_scratch scratch) {
    if (p->forward) return p->kernels->forward(p->forward, block, scratch);
    p->kernels->propagate(p->backward, block, scratch);
    return true;
}

static bool run_part(void *context, size_t index, size_t thread) {
    const shared_product *p = context;
    nnc_block block = nnc_block_share_of(p->kernels, p->whole, p->parts, index);
    if (!block.rows.count || !block.columns.count) return true;
    return run_block(p, block, nnc_member(p->crew, thread).first);
}

static inline bool run(shared_product *p, const nnc_layer *layer) {
    if (p->crew->threads == 1) return run_block(p, p->whole, p->crew->first);
    size_t work = p->whole.rows.count * (layer->inputs * layer->outputs / p->kernels->lanes);
    p->parts = nnc_clamp(work / (NNC_LEAST_SHARE / 4), 1, p->crew->threads);
    return nnc_pool_run(p->crew->threads, p->parts, run_part, p);
}

bool nnc_forward_layer(const nnc_sweep *sweep, size_t index, nnc_activation activation,
                       nnc_range rows, const nnc_crew *crew) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_layout *layout = workspace->layout;
    const nnc_layer *layer = &layout->layers[index];
    nnc_forward job = {
        .layer = layer,
        .parameters = sweep->parameters,
        .activation = activation,
        .input = nnc_activations(workspace, index),
        .output = nnc_activations(workspace, index + 1),
        .slopes = workspace->deltas ? nnc_deltas(workspace, index + 1).data : NULL,
    };
    nnc_dropout dropout = sweep->dropout;
    if (dropout.rate > 0 && index + 1 < layout->layer_count) {
        dropout.key = nnc_draw(dropout.key, index + 1);
        job.dropout = &dropout;
    }
    shared_product product = {layout->kernels, crew, &job, NULL, {rows, {0, layer->outputs}}, 1};
    return run(&product, layer);
}

void nnc_expand(const nnc_sweep *sweep, nnc_range rows) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_kernels *kernels = workspace->layout->kernels;
    if (!workspace->layout->stage.inputs) return;
    kernels->expand(&workspace->layout->stage,
                    nnc_from_row(kernels, workspace->columns, rows.first), rows.count,
                    nnc_from_row(kernels, workspace->input, rows.first));
}

bool nnc_forward_sweep(const nnc_sweep *sweep, nnc_range rows, const nnc_crew *crew) {
    const nnc_layout *layout = sweep->workspace->layout;
    for (size_t l = 0; l < layout->layer_count; l++) {
        bool raw = sweep->scores && l + 1 == layout->layer_count;
        if (!nnc_forward_layer(sweep, l, raw ? NNC_LINEAR : layout->layers[l].activation, rows,
                               crew))
            return false;
    }
    return true;
}

void nnc_backward_sweep(const nnc_sweep *sweep, size_t lowest, nnc_range rows,
                        const nnc_crew *crew) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_layout *layout = workspace->layout;
    for (size_t l = layout->layer_count; l-- > lowest;) {
        const nnc_layer *layer = &layout->layers[l];
        nnc_propagation job = {
            .layer = layer,
            .parameters = sweep->parameters,
            .backward = true,
            .few_rows = sweep->few_rows,
            .input = nnc_deltas(workspace, l + 1),
            .output = nnc_deltas(workspace, l),
            .repeat = 1,
        };
        if (l > 0) job.slopes = job.output;
        shared_product product = {layout->kernels, crew, NULL, &job, {rows, {0, layer->inputs}}, 1};
        run(&product, layer);
    }
}
