#include "sweep.h"

#include "pool.h"

/* One layer's product, forward or backward, shared among a crew. */
typedef struct {
    const nnc_kernels *kernels;
    const nnc_crew *crew;
    const nnc_forward *forward;
    const nnc_propagation *backward;
    nnc_block whole;
} shared_product;

static inline bool run_block(const shared_product *p, const nnc_block *block,
                             const nnc_scratch *scratch) {
    if (p->forward) return p->kernels->forward(p->forward, block, scratch);
    p->kernels->propagate(p->backward, block, scratch);
    return true;
}

static bool run_part(void *context, size_t index, size_t thread) {
    const shared_product *p = context;
    nnc_block block = nnc_block_share_of(p->kernels, p->whole, p->crew->threads, index);
    if (!block.rows.count || !block.columns.count) return true;
    const nnc_crew member = nnc_member(p->crew, thread);
    return run_block(p, &block, &member.first);
}

static bool share(shared_product p) {
    const bool indivisible =
        p.whole.rows.count <= p.kernels->lanes && p.whole.columns.count <= nnc_panel(p.kernels);
    if (indivisible) return run_block(&p, &p.whole, &p.crew->first);
    return nnc_pool_run(p.crew->threads, p.crew->threads, run_part, &p);
}

static inline bool run(shared_product p) {
    if (p.crew->threads > 1) return share(p);
    const nnc_block whole = p.whole;
    return run_block(&p, &whole, &p.crew->first);
}

static inline bool forward_block(const nnc_sweep *sweep, size_t index, nnc_block block,
                                 const nnc_crew *crew) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_layout *layout = workspace->layout;
    const nnc_layer *layer = &layout->layers[index];
    const bool raw = sweep->all_scores || (sweep->scores && index + 1 == layout->layer_count);
    nnc_forward job = {
        .layer = layer,
        .parameters = sweep->parameters,
        .activation = raw ? NNC_LINEAR : layer->activation,
        .hints = nnc_hints_for(sweep, index),
        .input = nnc_activations(workspace, index),
        .output = nnc_activations(workspace, index + 1),
        .slopes = workspace->deltas ? nnc_deltas(workspace, index + 1).data : NULL,
    };
    nnc_dropout dropout;
    if (sweep->dropout.rate > 0 && index + 1 < layout->layer_count) {
        dropout = sweep->dropout;
        dropout.key = nnc_draw(dropout.key, index + 1);
        job.dropout = &dropout;
    }
    return run((shared_product){layout->kernels, crew, &job, NULL, block});
}

void nnc_expand(const nnc_sweep *sweep, nnc_range rows) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_kernels *kernels = workspace->layout->kernels;
    if (!workspace->layout->stage.inputs) return;
    const nnc_matrix columns = nnc_from_row(kernels, workspace->columns, rows.first);
    const nnc_matrix values = nnc_from_row(kernels, workspace->input, rows.first);
    kernels->expand(&workspace->layout->stage, sweep->parameters, columns.data, columns.stride,
                    rows.count, values.data, values.stride);
}

bool nnc_forward_block(const nnc_sweep *sweep, size_t index, nnc_block block,
                       const nnc_crew *crew) {
    return forward_block(sweep, index, block, crew);
}

bool nnc_forward_sweep(const nnc_sweep *sweep, nnc_range layers, nnc_range rows,
                       const nnc_crew *crew) {
    for (size_t l = layers.first; l < layers.first + layers.count; l++) {
        nnc_block whole = {rows, {0, sweep->workspace->layout->layers[l].outputs}};
        if (!forward_block(sweep, l, whole, crew)) return false;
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
            .hints = nnc_hints_for(sweep, l),
        };
        if (l > 0) job.slopes = job.output;
        run((shared_product){layout->kernels, crew, NULL, &job, {rows, {0, layer->inputs}}});
    }
}
