#include "backprop.h"

#include <math.h>

#include "cpu.h"
#include "pool.h"

enum { BLOCK_ROWS = 512 };

/* A block of a batch, and what is to be done with its rows. */
typedef struct {
    const nnc_backprop *backprop;
    const nnc_batch *batch;
    nnc_range positions;
    bool borrowed, weighted;
    size_t lowest_delta;
    bool (*action)(const void *block, nnc_range rows, const nnc_crew *crew);
    const nnc_update *update;
} block;

static void carve(nnc_backprop *b, nnc_arena *arena, size_t rows, size_t threads) {
    const nnc_layout *layout = b->layout;
    const size_t size = layout->kernels->element_size,
                 column = nnc_padded(layout->kernels, rows) * size;
    b->workspace = nnc_carve_workspace(arena, layout, rows,
                                       (nnc_needs){true, b->examples->source.scaling, false});
    b->targets = nnc_carve(
        arena,
        rows * nnc_padded(layout->kernels, layout->slots[layout->layer_count].stride) * size);
    b->classes = nnc_carve(arena, column);
    b->weights = nnc_carve(arena, column);
    b->losses = nnc_carve(arena, column);
    b->indices = nnc_carve(arena, rows * sizeof *b->indices);
    size_t extent = nnc_max(rows, layout->widest);
    b->crew = nnc_carve_crew(arena, layout, threads, extent, extent);
    bool stores = b->derives && (b->keeps_whole || b->batch_rows > rows);
    b->gradient = stores ? nnc_carve(arena, layout->parameter_bytes) : NULL;
}

nnc_status nnc_backprop_begin(nnc_backprop *b, nnc_buffer *memory) {
    const nnc_layout *layout = b->layout;
    const size_t rows = nnc_most_rows(layout, nnc_min(b->batch_rows, BLOCK_ROWS));
    /* An update costs about as much as eight more rows. */
    size_t work = b->derives ? (rows + 8) * layout->row_cost : rows * layout->row_cost / 2;
    size_t threads = nnc_pool_acquire(b->alone ? 1 : work / NNC_LEAST_SHARE);
    nnc_arena arena = {NULL, 0};
    carve(b, &arena, rows, threads);
    if (!nnc_reserve(memory, arena.used)) {
        nnc_pool_release(threads);
        return NNC_OUT_OF_MEMORY;
    }
    carve(b, &(nnc_arena){memory->data, 0}, rows, threads);
    /* Threads that take rows each read all the weights. Sharing layers instead costs a round of the
     * crew for each, and moves the activations between cores. */
    size_t activation_bytes = rows * layout->row_width * layout->kernels->element_size;
    b->shares_layers = threads > 1 && layout->parameter_bytes * threads > 4 * activation_bytes;
    b->watch.float_mode = nnc_enter_float_mode();
    return NNC_OK;
}

void nnc_backprop_end(nnc_backprop *b) {
    nnc_restore_float_mode(b->watch.float_mode);
    nnc_pool_release(b->crew.threads);
}

static nnc_selection select_rows(const block *k, nnc_range rows) {
    const nnc_shuffle *shuffle = k->batch->shuffle;
    const int64_t *kept = k->backprop->examples->indices;
    const size_t first = k->positions.first + rows.first;
    if (!shuffle) return (nnc_selection){kept, first, rows.count};
    int64_t *indices = k->backprop->indices + rows.first;
    for (size_t i = 0; i < rows.count; i++)
        indices[i] = (int64_t)nnc_shuffle_once(shuffle, first + i);
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t row = (uint64_t)indices[i];
        while (row >= shuffle->count) row = nnc_shuffle_once(shuffle, row);
        indices[i] = kept ? kept[row] : (int64_t)row;
    }
    return (nnc_selection){indices, 0, rows.count};
}

static bool load(const void *context, nnc_range rows, const nnc_crew *crew) {
    const block *k = context;
    const nnc_backprop *b = k->backprop;
    const nnc_layout *layout = b->layout;
    const nnc_kernels *kernels = layout->kernels;
    const nnc_examples *examples = b->examples;
    const nnc_selection selection = select_rows(k, rows);
    nnc_matrix targets = {b->targets, layout->slots[layout->layer_count].stride};
    targets = nnc_from_row(kernels, targets, rows.first);
    if (examples->classes) {
        void *classes = nnc_element_at(layout, b->classes, rows.first);
        kernels->read_column(&examples->targets, selection, 1, classes);
        kernels->one_hot(classes, rows.count, nnc_last_layer(layout)->outputs, targets);
    } else if (targets.stride == 1) {
        kernels->read_column(&examples->targets, selection, 1, targets.data);
    } else {
        kernels->read_rows(&examples->targets, selection, targets);
    }
    if (k->weighted)
        kernels->read_column(&examples->weights, selection, 1 / examples->mean_weight,
                             nnc_element_at(layout, b->weights, rows.first));
    if (!k->borrowed && !nnc_load_rows(&b->workspace, &examples->source, selection, rows.first))
        return false;
    nnc_expand(&k->batch->sweep, rows);
    return (void)crew, true;
}

static bool compare(const void *context, nnc_range rows, const nnc_crew *crew) {
    const block *k = context;
    const nnc_backprop *b = k->backprop;
    const size_t last = b->layout->layer_count;
    nnc_comparison job = {
        .objective = b->objective,
        .activation = nnc_last_layer(b->layout)->activation,
        .width = nnc_last_layer(b->layout)->outputs,
        .outputs = nnc_activations(&b->workspace, last),
        .targets = b->targets,
        .deltas = nnc_deltas(&b->workspace, last).data,
        .weights = k->weighted ? b->weights : NULL,
        .losses = b->losses,
    };
    b->layout->kernels->compare(&job, rows);
    return (void)crew, true;
}

static bool there_and_back(const void *context, nnc_range rows, const nnc_crew *crew) {
    const block *k = context;
    if (!load(k, rows, crew) || !nnc_forward_sweep(&k->batch->sweep, rows, crew)) return false;
    compare(k, rows, crew);
    nnc_backward_sweep(&k->batch->sweep, k->lowest_delta, rows, crew);
    return true;
}

static bool act_on_share(void *context, size_t index, size_t thread) {
    const block *k = context;
    const nnc_layout *layout = k->backprop->layout;
    const nnc_crew *crew = &k->backprop->crew;
    /* A lone output is packed, and its vectors span rows. */
    size_t granule = nnc_last_layer(layout)->outputs == 1 ? layout->kernels->lanes : 2;
    nnc_range rows =
        nnc_share_of((nnc_range){0, k->positions.count}, granule, crew->threads, index);
    nnc_crew member = nnc_member(crew, thread);
    return !rows.count || k->action(k, rows, &member);
}

static bool share_rows(block *k, bool (*action)(const void *, nnc_range, const nnc_crew *)) {
    k->action = action;
    return nnc_pool_run(k->backprop->crew.threads, k->backprop->crew.threads, act_on_share, k);
}

static bool find_deltas(block *k) {
    const nnc_backprop *b = k->backprop;
    const nnc_range rows = {0, k->positions.count};
    if (b->crew.threads == 1) return there_and_back(k, rows, &b->crew);
    if (!b->shares_layers) return share_rows(k, there_and_back);
    if (!share_rows(k, load) || !nnc_forward_sweep(&k->batch->sweep, rows, &b->crew)) return false;
    share_rows(k, compare);
    nnc_backward_sweep(&k->batch->sweep, k->lowest_delta, rows, &b->crew);
    return true;
}

static bool sum_gradient_share(void *context, size_t index, size_t thread) {
    const block *k = context;
    const nnc_backprop *b = k->backprop;
    const nnc_kernels *kernels = b->layout->kernels;
    const nnc_scratch scratch = nnc_member(&b->crew, thread).first;
    const size_t threads = b->crew.threads;
    bool finite = true;
    for (size_t l = 0; l < b->layout->layer_count; l++) {
        const nnc_layer *layer = &b->layout->layers[l];
        nnc_gradient job = {layer, nnc_activations(&b->workspace, l),
                            nnc_deltas(&b->workspace, l + 1), k->positions.count, k->update};
        nnc_block weights = nnc_block_share_of(kernels, nnc_weights_of(layer), threads, index);
        nnc_range biases = nnc_share_of((nnc_range){0, layer->outputs}, kernels->lanes, threads,
                                        threads - 1 - index);
        if (weights.rows.count && weights.columns.count)
            finite &= kernels->weight_gradient(&job, weights, scratch);
        finite &= kernels->bias_gradient(&job, biases);
    }
    return finite;
}

/* Rows' own derivatives carry no weight, so weighted rows go through once more for these. */
static bool write_row_results(block *k) {
    const nnc_backprop *b = k->backprop;
    const nnc_kernels *kernels = b->layout->kernels;
    block unweighted = *k;
    unweighted.weighted = false, unweighted.lowest_delta = 0;
    if (!find_deltas(&unweighted)) return false;
    for (size_t l = 0; l <= b->layout->layer_count; l++) {
        nnc_matrix to = {b->row_results->inputs, b->layout->layers[0].inputs};
        if (l > 0)
            to = (nnc_matrix){b->row_results->deltas[l - 1], b->layout->layers[l - 1].outputs};
        kernels->write_rows(nnc_deltas(&b->workspace, l), k->positions.count, to.stride,
                            nnc_from_row(kernels, to, k->positions.first));
    }
    return !k->weighted || find_deltas(k);
}

nnc_status nnc_backprop_batch(nnc_backprop *b, nnc_batch *batch, const nnc_update *update,
                              double *loss) {
    const nnc_layout *layout = b->layout;
    batch->sweep.workspace = &b->workspace;
    batch->sweep.scores = nnc_loss_takes_scores(b->objective->loss);
    nnc_update store = {.to = b->gradient};
    block k = {.backprop = b,
               .batch = batch,
               .weighted = b->examples->weights.data,
               .lowest_delta = b->derives ? 1 : layout->layer_count,
               .update = b->gradient ? &store : update};
    *loss = 0;
    for (size_t done = 0; done < batch->positions.count; done += k.positions.count) {
        if (done && nnc_should_stop(&b->watch, k.positions.count * layout->row_cost))
            return NNC_INTERRUPTED;
        k.positions = (nnc_range){batch->positions.first + done,
                                  nnc_min(batch->positions.count - done, b->workspace.capacity)};
        batch->sweep.dropout.first_position = done;
        k.borrowed = !b->derives && !b->examples->indices &&
                     nnc_borrow_rows(&b->workspace, &b->examples->source, k.positions.first);
        if (!(b->row_results ? write_row_results(&k) : find_deltas(&k))) return NNC_NOT_FINITE;
        *loss += layout->kernels->total(b->losses, k.positions.count);
        if (!isfinite(*loss)) return NNC_NOT_FINITE;
        store.action = done ? NNC_ACCUMULATE : NNC_STORE;
        if (b->derives && !nnc_pool_run(b->crew.threads, b->crew.threads, sum_gradient_share, &k))
            return NNC_NOT_FINITE;
    }
    return NNC_OK;
}

typedef struct {
    const nnc_layout *layout;
    size_t parts;
    const nnc_update *update;
    const void *gradient;
} whole_update;

static bool update_share(void *context, size_t index, size_t thread) {
    const whole_update *u = context;
    const nnc_kernels *kernels = u->layout->kernels;
    bool finite = true;
    for (size_t l = 0; l < u->layout->layer_count; l++) {
        const nnc_layer *layer = &u->layout->layers[l];
        nnc_block part = nnc_block_share_of(kernels, nnc_weights_of(layer), u->parts, index);
        size_t offset = layer->weights + part.rows.first * layer->stride + part.columns.first;
        finite &= kernels->update(u->update, u->gradient, offset, part.rows.count,
                                  part.columns.count, layer->stride, false);
        if (index == 0)
            finite &=
                kernels->update(u->update, u->gradient, layer->biases, 1, layer->outputs, 0, true);
    }
    return (void)thread, finite;
}

bool nnc_update_all(const nnc_layout *layout, size_t threads, const nnc_update *update,
                    const void *gradient) {
    return nnc_pool_run(threads, threads, update_share,
                        &(whole_update){layout, threads, update, gradient});
}

double nnc_squared_length(const nnc_layout *layout, const void *gradient, double scale,
                          const void *parameters, double l2) {
    double sum = 0;
    for (size_t l = 0; l < layout->layer_count; l++) {
        const nnc_layer *layer = &layout->layers[l];
        const nnc_block weights = nnc_weights_of(layer);
        for (size_t i = 0; i <= weights.rows.count; i++) {
            bool biases = i == weights.rows.count;
            size_t offset = biases ? layer->biases : layer->weights + i * layer->stride;
            sum += layout->kernels->sum_of_squares(nnc_element_at(layout, gradient, offset), scale,
                                                   nnc_element_at(layout, parameters, offset),
                                                   biases ? 0 : l2,
                                                   biases ? layer->outputs : weights.columns.count);
        }
    }
    return sum;
}

nnc_status nnc_evaluate(const nnc_layout *layout, const void *parameters,
                        const nnc_examples *examples, const nnc_objective *objective,
                        const nnc_row_results *row_results, const nnc_interrupt *interrupt,
                        double *loss, void *flat_gradient) {
    nnc_backprop b = {.layout = layout,
                      .examples = examples,
                      .objective = objective,
                      .batch_rows = examples->count,
                      .derives = flat_gradient,
                      .keeps_whole = true,
                      .row_results = row_results,
                      .watch.interrupt = interrupt};
    nnc_buffer memory = {0};
    nnc_status status = nnc_backprop_begin(&b, &memory);
    if (status != NNC_OK) return status;
    nnc_batch batch = {.sweep.parameters = parameters, .positions = {0, examples->count}};
    status = nnc_backprop_batch(&b, &batch, NULL, loss);
    *loss = *loss / nnc_divisor(examples, examples->count) +
            nnc_penalty(layout, parameters, objective->l2);
    if (status == NNC_OK && !isfinite(*loss)) status = NNC_NOT_FINITE;
    if (status == NNC_OK && flat_gradient) {
        /* Keeping nothing of the weights, and stepping by -1, leaves the gradient itself. */
        nnc_update finish = {.action = NNC_DESCEND,
                             .from = parameters,
                             .to = b.gradient,
                             .scale = 1 / nnc_divisor(examples, examples->count),
                             .l2 = objective->l2,
                             .rate = -1,
                             .forgets = true};
        if (!nnc_update_all(layout, b.crew.threads, &finish, b.gradient)) status = NNC_NOT_FINITE;
        nnc_export(layout, b.gradient, flat_gradient);
    }
    nnc_backprop_end(&b);
    nnc_release(memory.data);
    return status;
}
