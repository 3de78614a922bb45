#include "block.h"

#include <math.h>

#include "fetch.h"
#include "pool.h"

typedef struct block {
    const nnc_team *team;
    const nnc_layout *layout;
    const nnc_batch *batch;
    nnc_sweep sweep;
    nnc_range positions;
    bool borrowed, weighted, wishes;
    size_t lowest_delta;
    const nnc_update *update;
    bool (*action)(const struct block *k, nnc_range rows, size_t thread);
} block;

/* The examples that some rows of the block stand for. */
static inline nnc_selection select_rows(const block *k, size_t thread, nnc_range rows) {
    nnc_order *order = &k->team->orders[thread];
    const nnc_range positions = {k->positions.first + rows.first, rows.count};
    nnc_selection selection =
        nnc_select(order, k->layout->kernels, k->batch->examples, k->batch->shuffle, positions);
    selection.fetched = nnc_were_fetched(order, positions);
    return selection;
}

/* A crew of one thread, whose products fetch the rows that it wishes for. */
static nnc_crew member_for(const block *k, size_t thread) {
    nnc_crew member = nnc_member(&k->team->crew, thread);
    if (k->wishes) member.first.wishes = &k->team->orders[thread].wishes;
    return member;
}

static nnc_range share_of_rows(const block *k, size_t index) {
    /* A lone output is packed, and its vectors span rows. */
    size_t granule = nnc_last_layer(k->layout)->outputs == 1 ? k->layout->kernels->lanes : 2;
    return nnc_share_of((nnc_range){0, k->positions.count}, granule, k->team->crew.threads, index);
}

static bool load_inputs(const block *k, const nnc_sweep *sweep, nnc_selection selection,
                        size_t first) {
    if (!k->borrowed &&
        !nnc_load_rows(sweep->workspace, &k->batch->examples->source, selection, first))
        return false;
    nnc_expand(sweep, (nnc_range){first, selection.count});
    return true;
}

static void compare(const block *k, nnc_range rows) {
    const nnc_comparison job = nnc_comparison_at(k->team->desks, k->batch->objective,
                                                 k->batch->examples->classes, k->weighted);
    k->layout->kernels->compare(&job, rows);
}

/* Wishes for the rows that will take the place of these in the next block. */
static inline void wish_for_next(const block *k, nnc_range rows, size_t thread) {
    const size_t next = k->positions.first + (k->team->lead ? k->team->lead : k->positions.count);
    if (k->wishes)
        nnc_wish_for(&k->team->orders[thread], k->layout->kernels, k->batch->examples,
                     k->batch->shuffle, (nnc_range){next + rows.first, rows.count});
}

/* ---- What a thread does with its share of the rows ---- */

static bool there_and_back(const block *k, nnc_range rows, size_t thread) {
    const nnc_crew member = member_for(k, thread);
    const nnc_selection selection = select_rows(k, thread, rows);
    if (!load_inputs(k, &k->sweep, selection, rows.first)) return false;
    nnc_load_targets(k->team->desks, k->batch->examples, selection, rows.first);
    wish_for_next(k, rows, thread);
    if (!nnc_forward_sweep(&k->sweep, (nnc_range){0, k->layout->layer_count}, rows, &member))
        return false;
    compare(k, rows);
    nnc_backward_sweep(&k->sweep, k->lowest_delta, rows, &member);
    return true;
}

static bool begin_rows(const block *k, nnc_range rows, size_t thread) {
    return load_inputs(k, &k->sweep, select_rows(k, thread, rows), rows.first);
}

/* A last layer of one panel has no columns to share. */
static size_t layers_by_columns(const nnc_layout *layout) {
    return layout->layer_count - (nnc_last_layer(layout)->outputs <= nnc_panel(layout->kernels));
}

static bool end_rows(const block *k, nnc_range rows, size_t thread) {
    const nnc_crew member = nnc_member(&k->team->crew, thread);
    const size_t first = layers_by_columns(k->layout);
    nnc_load_targets(k->team->desks, k->batch->examples, select_rows(k, thread, rows), rows.first);
    if (!nnc_forward_sweep(&k->sweep, (nnc_range){first, k->layout->layer_count - first}, rows,
                           &member))
        return false;
    compare(k, rows);
    return true;
}

static bool act_on_share(void *context, size_t index, size_t thread) {
    const block *k = context;
    const nnc_range rows = share_of_rows(k, index);
    return !rows.count || k->action(k, rows, thread);
}

static bool share(block *k, nnc_task task) {
    return nnc_pool_run(k->team->crew.threads, k->team->crew.threads, task, k);
}

static bool share_rows(block *k, bool (*action)(const block *, nnc_range, size_t)) {
    k->action = action;
    return share(k, act_on_share);
}

/* ---- The whole block ---- */

/* Rewriting memory that another core has read costs several times as much as reading the rows
 * again. */
static bool begin_with_own_rows(void *context, size_t index, size_t thread) {
    const block *k = context;
    const nnc_desk *desk = &k->team->desks[index];
    const nnc_crew member = member_for(k, thread);
    const nnc_block whole = {{0, k->positions.count}, {0, k->layout->layers[0].outputs}};
    nnc_sweep sweep = k->sweep;
    sweep.workspace = &desk->workspace, sweep.pass.input = desk->workspace.input;
    if (!load_inputs(k, &sweep, select_rows(k, thread, whole.rows), 0)) return false;
    wish_for_next(k, whole.rows, thread);
    const nnc_block part =
        nnc_block_share_of(k->layout->kernels, whole, k->team->crew.threads, index);
    return !part.rows.count || !part.columns.count ||
           k->layout->kernels->forward(&sweep.pass, (nnc_range){0, 1}, part.rows, &part.columns,
                                       &member.first);
}

static bool find_deltas(block *k) {
    const nnc_crew *crew = &k->team->crew;
    const nnc_range rows = {0, k->positions.count};
    if (crew->threads == 1) return there_and_back(k, rows, 0);
    if (k->team->sharing == NNC_BY_ROWS || !layers_by_columns(k->layout))
        return share_rows(k, there_and_back);
    const size_t begun = k->team->sharing == NNC_BY_COLUMNS_WITH_OWN_ROWS;
    if (!(begun ? share(k, begin_with_own_rows) : share_rows(k, begin_rows)) ||
        !nnc_forward_sweep(&k->sweep, (nnc_range){begun, layers_by_columns(k->layout) - begun},
                           rows, crew) ||
        !share_rows(k, end_rows))
        return false;
    nnc_backward_sweep(&k->sweep, k->lowest_delta, rows, crew);
    return true;
}

/* A thread's part of each layer. */
static bool sum_share_of_layers(const block *k, const nnc_workspace *workspace, size_t index,
                                const nnc_scratch *scratch) {
    const nnc_layout *layout = k->layout;
    nnc_pass pass = k->sweep.pass;
    pass.input = workspace->input;
    bool finite = true;
    for (size_t l = layout->layer_count; l-- > 0;) {
        const nnc_block part = nnc_block_share_of(
            layout->kernels, nnc_weights_of(&layout->layers[l]), k->team->crew.threads, index);
        if (part.rows.count && part.columns.count)
            finite &= layout->kernels->gradient(&pass, (nnc_range){l, 1}, k->positions.count, &part,
                                                k->update, scratch);
    }
    return finite;
}

static bool sum_gradient(void *context, size_t index, size_t thread) {
    const block *k = context;
    const nnc_team *team = k->team;
    const nnc_layout *layout = k->layout;
    const bool own_rows =
        team->sharing == NNC_BY_COLUMNS_WITH_OWN_ROWS && layers_by_columns(layout);
    const nnc_workspace *workspace = &team->desks[own_rows ? index : 0].workspace;
    const nnc_crew member = member_for(k, thread);
    bool finite =
        team->crew.threads > 1
            ? sum_share_of_layers(k, workspace, index, &member.first)
            : layout->kernels->gradient(&k->sweep.pass, (nnc_range){0, layout->layer_count},
                                        k->positions.count, NULL, k->update, &member.first);
    if (!layout->stage.learned_count) return finite;
    const nnc_gradient job = {.input = workspace->columns,
                              .deltas = nnc_deltas(workspace, 0),
                              .rows = k->positions.count,
                              .update = k->update};
    const nnc_range columns =
        nnc_share_of((nnc_range){0, layout->stage.columns}, 1, team->crew.threads, index);
    finite &= layout->kernels->stage_gradient(&layout->stage, k->batch->parameters, &job, columns);
    return finite;
}

/* Rows' own derivatives carry no weight, so weighted rows go through once more for these. */
static bool write_row_results(block *k) {
    const nnc_layout *layout = k->layout;
    const nnc_row_results *results = k->batch->row_results;
    block unweighted = *k;
    unweighted.weighted = false, unweighted.lowest_delta = 0;
    if (!find_deltas(&unweighted)) return false;
    for (size_t l = 0; l <= layout->layer_count; l++) {
        nnc_matrix to = {results->inputs, layout->layers[0].inputs};
        if (l > 0) to = (nnc_matrix){results->deltas[l - 1], layout->layers[l - 1].outputs};
        layout->kernels->write_rows(nnc_deltas(k->sweep.workspace, l), k->positions.count,
                                    to.stride,
                                    nnc_from_row(layout->kernels, to, k->positions.first));
    }
    return !k->weighted || find_deltas(k);
}

bool nnc_run_block(const nnc_team *team, const nnc_batch *batch, nnc_range positions,
                   const nnc_update *update, double *loss) {
    nnc_workspace *workspace = &team->desks->workspace;
    const nnc_layout *layout = workspace->layout;
    const bool borrowed = !update && !batch->examples->indices &&
                          nnc_borrow_rows(workspace, &batch->examples->source, positions.first);
    const nnc_dropout dropout = {batch->dropout.key, positions.first - batch->positions.first,
                                 batch->dropout.rate};
    block k = {
        .team = team,
        .layout = layout,
        .batch = batch,
        .sweep = nnc_sweep_for(workspace, batch),
        .positions = positions,
        .borrowed = borrowed,
        .wishes = update && nnc_are_distant(batch->examples),
        .weighted = batch->examples->weights.data,
        .lowest_delta = update ? !layout->stage.learned_count : layout->layer_count,
        .update = update,
    };
    nnc_pass *pass = &k.sweep.pass;
    pass->dropout = dropout.rate > 0 ? &dropout : NULL;
    pass->distant = borrowed && nnc_are_distant(batch->examples);
    pass->shared = team->crew.threads > 1 && team->sharing == NNC_BY_ROWS;
    if (!(batch->row_results ? write_row_results(&k) : find_deltas(&k))) return false;
    *loss += layout->kernels->total(team->desks->losses, positions.count);
    if (!isfinite(*loss)) return false;
    return !update || (team->crew.threads == 1 ? sum_gradient(&k, 0, 0) : share(&k, sum_gradient));
}
