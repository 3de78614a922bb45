#include "backprop.h"

#include <math.h>

#include "float_mode.h"
#include "pool.h"
#include "sparse_rows.h"

enum {
    MOST_GROUPS = 16,
    SMALL_NETWORK_BYTES = 128 << 10,
    LEAST_TRIAL_STEPS = 200, /* to find out whether threads pay */
    LEAST_SCRIPT_STEPS = 3,  /* to repay writing one */
    LEAST_GROUP_ROWS = 56,   /* or storing and adding its gradient would show beside summing it */
    ROUND_COST = 10000000    /* of a group's forward passes between two looks at Ctrl-C */
};

/* A power of two, which the usual numbers of threads divide. */
static size_t groups_for(const nnc_layout *layout, size_t rows) {
    size_t groups = 1;
    if (layout->parameter_bytes > SMALL_NETWORK_BYTES) return groups;
    while (groups < MOST_GROUPS && (rows /= 2) >= LEAST_GROUP_ROWS &&
           (uint64_t)rows * layout->row_cost >= NNC_LEAST_SHARE)
        groups *= 2;
    return groups;
}

/* Threads that take rows each read all the weights. Sharing columns instead costs a round of the
 * crew for each layer, and moves the activations between cores. */
static nnc_sharing sharing_for(const nnc_backprop *b, size_t rows, size_t threads) {
    const nnc_layout *layout = b->layout;
    const size_t hidden_bytes =
        rows * (layout->row_width - layout->slots[0].stride) * layout->kernels->element_size;
    if (!b->derives || layout->parameter_bytes * threads < 2 * hidden_bytes) return NNC_BY_ROWS;
    return threads <= 4 ? NNC_BY_COLUMNS_WITH_OWN_ROWS : NNC_BY_COLUMNS;
}

static size_t list_room_for(const nnc_backprop *b) {
    return b->by_inputs ? 0 : nnc_list_room(b->layout, b->source);
}

static bool plays(const nnc_backprop *b) {
    return b->steps >= LEAST_SCRIPT_STEPS && !b->drops && !b->source->scaling &&
           !b->source->rows.starts && nnc_script_pays(b->layout, b->batch_rows);
}

static void carve(nnc_backprop *b, nnc_arena *arena, size_t rows, size_t threads) {
    const nnc_layout *layout = b->layout;
    nnc_team *team = &b->team;
    const bool own_rows = b->groups == 1 && team->sharing == NNC_BY_COLUMNS_WITH_OWN_ROWS;
    const size_t desks = b->groups > 1 || own_rows ? threads : 1,
                 extent = nnc_max(rows, layout->widest);
    const nnc_needs needs = {
        .deltas = true, .scaling = b->source->scaling, .list_room = list_room_for(b)};
    team->desks = nnc_carve(arena, desks * sizeof *team->desks);
    for (size_t i = 0; i < desks; i++) {
        nnc_desk desk = nnc_carve_desk(arena, layout, rows, needs);
        if (!team->desks) continue;
        if (own_rows && i > 0) {
            desk.workspace.activations = team->desks->workspace.activations;
            desk.workspace.deltas = team->desks->workspace.deltas;
        }
        team->desks[i] = desk;
    }
    team->orders = nnc_carve(arena, threads * sizeof *team->orders);
    for (size_t i = 0; i < threads; i++) {
        nnc_order order = nnc_carve_order(arena, rows);
        if (team->orders) team->orders[i] = order;
    }
    team->crew = nnc_carve_crew(arena, layout, threads, extent, extent);
    if (plays(b)) b->script.calls = nnc_carve(arena, NNC_SCRIPT_BYTES);
    b->gradient.spacing = nnc_round_up(layout->parameter_bytes, NNC_ALIGNMENT);
    b->gradient.data = nnc_carve(arena, b->stores ? b->groups * b->gradient.spacing : 0);
}

static size_t useful_threads(const nnc_backprop *b, size_t rows) {
    if (b->alone || plays(b)) return 1;
    if (b->groups > 1) return b->groups;
    const size_t work =
        b->derives ? (size_t)nnc_step_cost(b->layout, rows) : rows * b->layout->row_cost / 2;
    /* A few microseconds each repay only a core that is near. */
    const size_t least = b->steps >= LEAST_TRIAL_STEPS && 2 * work > 3 * NNC_LEAST_SHARE ? 2 : 1;
    return nnc_max(work / (3 * NNC_LEAST_SHARE), least);
}

nnc_status nnc_backprop_begin(nnc_backprop *b, nnc_buffer *memory) {
    const nnc_layout *layout = b->layout;
    b->groups = groups_for(layout, b->batch_rows);
    const size_t most = layout->parameter_bytes > SMALL_NETWORK_BYTES ? NNC_MOST_BLOCK_ROWS : 256;
    const size_t rows = nnc_most_rows(layout, list_room_for(b), nnc_min(b->batch_rows, most));
    b->stores = b->derives && (b->stores || plays(b) || b->groups > 1 || b->batch_rows > rows);
    const size_t threads = nnc_pool_acquire(useful_threads(b, rows));
    b->threads = threads;
    b->team.sharing = threads > 1 && b->groups == 1 ? sharing_for(b, rows, threads) : NNC_BY_ROWS;
    nnc_arena arena = {NULL, 0};
    carve(b, &arena, rows, threads);
    if (!nnc_reserve(memory, arena.used)) {
        nnc_pool_release(threads);
        return NNC_OUT_OF_MEMORY;
    }
    carve(b, &(nnc_arena){memory->data, 0}, rows, threads);
    b->watch.float_mode = nnc_enter_float_mode();
    return NNC_OK;
}

void nnc_backprop_end(nnc_backprop *b) {
    nnc_restore_float_mode(b->watch.float_mode);
    nnc_pool_release(b->threads);
}

/* The same stretch of rows in each group. */
typedef struct {
    const nnc_backprop *backprop;
    const nnc_batch *batch;
    nnc_range stretch;
    double losses[MOST_GROUPS];
} round_of_groups;

static bool run_group(void *context, size_t group, size_t thread) {
    round_of_groups *r = context;
    const nnc_backprop *b = r->backprop;
    const nnc_range rows = nnc_share_of(r->batch->positions, 2, b->gradient.count, group);
    const size_t end = nnc_min(rows.count, r->stretch.first + r->stretch.count),
                 most = b->team.desks->workspace.capacity;
    nnc_team team = b->team;
    if (b->groups > 1)
        team.crew = nnc_member(&team.crew, thread), team.desks += thread, team.orders += thread;

    if (b->groups > 1 && b->team.crew.threads > 1 && rows.count <= most)
        team.lead = r->batch->positions.count;
    nnc_update store = {.to = (char *)b->gradient.data +
                              (b->stores ? group * b->gradient.spacing : 0)};
    double loss = r->losses[group];
    for (size_t done = r->stretch.first; done < end; done += most) {
        store.action = done ? NNC_ACCUMULATE : NNC_STORE;
        if (!nnc_run_block(&team, r->batch,
                           (nnc_range){rows.first + done, nnc_min(end - done, most)},
                           b->derives ? &store : NULL, &loss))
            return false;
    }
    r->losses[group] = loss;
    return true;
}

static nnc_status run_in_groups(nnc_backprop *b, const nnc_batch *batch, double *loss) {
    const size_t groups = b->gradient.count = groups_for(b->layout, batch->positions.count),
                 cost = b->layout->row_cost;
    b->gradient.shared = b->team.crew.threads > 1;
    const size_t longest = nnc_divide_up(batch->positions.count, groups) + 2;
    round_of_groups r = {
        b,
        batch,
        {0, nnc_round_up(ROUND_COST / groups / cost + 1, b->team.desks->workspace.capacity)},
        {0}};
    for (; r.stretch.first < longest; r.stretch.first += r.stretch.count) {
        if (r.stretch.first && nnc_should_stop(&b->watch, groups * r.stretch.count * cost))
            return NNC_INTERRUPTED;
        if (!nnc_pool_run(b->team.crew.threads, groups, run_group, &r)) return NNC_NOT_FINITE;
    }
    for (size_t group = 0; group < groups; group++) *loss += r.losses[group];
    return NNC_OK;
}

nnc_status nnc_backprop_batch(nnc_backprop *b, const nnc_batch *batch, const nnc_update *update,
                              double *loss) {
    *loss = 0, b->gradient.count = 1;
    if (b->script.calls)
        return nnc_play_batch(&b->script, &b->team, batch, b->gradient.data, loss) ? NNC_OK
                                                                                   : NNC_NOT_FINITE;
    if (!b->derives || b->groups > 1 || batch->positions.count > b->team.desks->workspace.capacity)
        return run_in_groups(b, batch, loss);
    const nnc_update store = {.action = NNC_STORE, .to = b->gradient.data};
    return nnc_run_block(&b->team, batch, batch->positions, b->stores ? &store : update, loss)
               ? NNC_OK
               : NNC_NOT_FINITE;
}

nnc_status nnc_evaluate(const nnc_layout *layout, const void *parameters,
                        const nnc_examples *examples, const nnc_objective *objective,
                        const nnc_row_results *row_results, const nnc_interrupt *interrupt,
                        double *loss, void *flat_gradient) {
    nnc_backprop b = {.layout = layout,
                      .batch_rows = examples->count,
                      .source = &examples->source,
                      .derives = flat_gradient,
                      .by_inputs = row_results,
                      .stores = true,
                      .watch.interrupt = interrupt};
    nnc_buffer memory = {0};
    nnc_status status = nnc_backprop_begin(&b, &memory);
    if (status != NNC_OK) return status;
    const nnc_batch batch = {.examples = examples,
                             .objective = objective,
                             .parameters = parameters,
                             .positions = {0, examples->count},
                             .row_results = row_results};
    const double divisor = nnc_divisor(examples, examples->count);
    status = nnc_backprop_batch(&b, &batch, NULL, loss);
    *loss = *loss / divisor + nnc_penalty(layout, parameters, objective->l2);
    if (status == NNC_OK && !isfinite(*loss)) status = NNC_NOT_FINITE;
    if (status == NNC_OK && flat_gradient) {
        nnc_update report =
            nnc_report(layout->kernels->type, (nnc_gradient_terms){1 / divisor, objective->l2});
        report.from = parameters, report.to = b.gradient.data;
        if (!nnc_update_all(layout, b.team.crew.threads, &report, &b.gradient))
            status = NNC_NOT_FINITE;
        nnc_export(layout, b.gradient.data, flat_gradient);
    }
    nnc_backprop_end(&b);
    nnc_release(memory.data);
    return status;
}
