#include "script.h"

#include <math.h>

#include "fetch.h"

/* Past these, the wider tiles of the usual way gain more than its set-up costs. On a few rows they
 * gain little, and only the size of the stored gradient counts; but not in float64, where that
 * measured slower. */
enum { MOST_ROWS = 128, MOST_COST = 4500, FEW_ROWS = 8, MOST_BYTES = 24 << 10 };

bool nnc_script_pays(const nnc_layout *layout, size_t rows) {
    if (layout->stage.inputs) return false;
    if (rows <= FEW_ROWS && layout->parameter_bytes <= MOST_BYTES &&
        layout->kernels->type == NNC_FLOAT32)
        return true;
    return rows <= MOST_ROWS && nnc_step_cost(layout, rows) <= MOST_COST;
}

static void rewrite(nnc_script *script, const nnc_team *team, const nnc_batch *batch,
                    void *gradient) {
    const nnc_desk *desk = team->desks;
    script->rows = batch->positions.count;
    script->pass = nnc_sweep_for(&desk->workspace, batch).pass;
    script->pass.stores_all_slopes = true;
    script->comparison = nnc_comparison_at(desk, batch->objective, batch->examples->classes,
                                           batch->examples->weights.data);
    const nnc_examples *e = batch->examples;
    const bool may_gather = batch->shuffle && e->targets.columns == 1 && !e->weights.data;
    script->gathering = (nnc_gathering){.inputs = &e->source.rows,
                                        .targets = &e->targets,
                                        .to_targets = !may_gather  ? NULL
                                                      : e->classes ? desk->classes
                                                                   : desk->targets};
    script->fits = desk->workspace.layout->kernels->write_script(
        &script->pass, &script->gathering, &script->comparison, script->rows, gradient,
        &team->crew.first, script->calls);
}

/* A small batch by itself has too few loads under way, so a new order's rows all come together. */
static bool should_touch(const nnc_order *order, const nnc_batch *batch) {
    return batch->shuffle && order->positions.first == batch->positions.first &&
           batch->positions.count < 64 && nnc_are_distant(batch->examples);
}

bool nnc_play_batch(nnc_script *script, const nnc_team *team, const nnc_batch *batch,
                    void *gradient, double *loss) {
    const nnc_desk *desk = team->desks;
    const nnc_kernels *kernels = desk->workspace.layout->kernels;
    if (batch->positions.count != script->rows || batch->parameters != script->pass.parameters)
        rewrite(script, team, batch, gradient);
    if (!script->fits)
        return nnc_run_block(team, batch, batch->positions,
                             &(nnc_update){.action = NNC_STORE, .to = gradient}, loss);
    const nnc_selection selection =
        nnc_select(team->orders, kernels, batch->examples, batch->shuffle, batch->positions);
    if (should_touch(team->orders, batch)) nnc_touch_order(team->orders, kernels, batch->examples);
    if (script->gathering.is_scripted) {
        script->gathering.indices = selection.indices;
    } else {
        kernels->read_rows(&batch->examples->source.rows, selection, desk->workspace.input);
        nnc_load_targets(desk, batch->examples, selection, 0);
    }
    if (!kernels->play(script->calls)) return false;
    *loss += kernels->total(desk->losses, script->rows);
    return isfinite(*loss);
}
