#include "sweep.h"

#include "pool.h"

/* One layer's product, forward or backward, shared among a crew. */
typedef struct {
    const nnc_sweep *sweep;
    const nnc_crew *crew;
    bool backward;
    nnc_range layer;
    nnc_block whole;
} shared_product;

static bool run_block(const shared_product *p, nnc_block block, const nnc_scratch *scratch) {
    const nnc_kernels *kernels = p->sweep->workspace->layout->kernels;
    const nnc_pass *pass = &p->sweep->pass;
    if (!p->backward) return kernels->forward(pass, p->layer, block.rows, &block.columns, scratch);
    kernels->backward(pass, p->layer, block.rows, &block.columns, scratch);
    return true;
}

static bool run_part(void *context, size_t index, size_t thread) {
    const shared_product *p = context;
    const nnc_block block =
        nnc_block_share_of(p->sweep->workspace->layout->kernels, p->whole, p->crew->threads, index);
    if (!block.rows.count || !block.columns.count) return true;
    const nnc_crew member = nnc_member(p->crew, thread);
    return run_block(p, block, &member.first);
}

bool nnc_share_layers(const nnc_sweep *sweep, bool backward, nnc_range layers, nnc_range rows,
                      const nnc_crew *crew) {
    const nnc_layout *layout = sweep->workspace->layout;
    for (size_t done = 0; done < layers.count; done++) {
        const size_t l = layers.first + (backward ? layers.count - 1 - done : done);
        const size_t units = backward ? layout->layers[l].inputs : layout->layers[l].outputs;
        shared_product p = {sweep, crew, backward, {l, 1}, {rows, {0, units}}};
        const bool indivisible =
            rows.count <= layout->kernels->lanes && units <= nnc_panel(layout->kernels);
        if (!(indivisible ? run_block(&p, p.whole, &crew->first)
                          : nnc_pool_run(crew->threads, crew->threads, run_part, &p)))
            return false;
    }
    return true;
}

void nnc_expand(const nnc_sweep *sweep, nnc_range rows) {
    const nnc_workspace *workspace = sweep->workspace;
    const nnc_kernels *kernels = workspace->layout->kernels;
    if (!workspace->layout->stage.inputs || workspace->listed) return;
    const nnc_matrix columns = nnc_from_row(kernels, workspace->columns, rows.first);
    const nnc_matrix values = nnc_from_row(kernels, workspace->input, rows.first);
    kernels->expand(&workspace->layout->stage, sweep->pass.parameters, columns.data, columns.stride,
                    rows.count, values.data, values.stride);
}
