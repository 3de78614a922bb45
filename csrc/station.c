#include "station.h"

#include "jacobian.h"
#include "sparse_rows.h"

static bool hears_stop(nnc_listener l, size_t work) {
    if (!l.stopped) return false;
    if (l.watch && !*l.stopped && nnc_should_stop(l.watch, work)) *l.stopped = true;
    return *l.stopped;
}

/* The memory of one thread, or of a crew. It takes a tile of rows through the whole network at a
 * time. */
typedef struct {
    nnc_workspace workspace;
    nnc_crew crew;
    nnc_tangents tangents;
    nnc_matrix by_columns;
    void *across; /* see nnc_across; NULL unless the query may go that way */
    nnc_listener listener;
} station;

static nnc_tangents tangents_for(const nnc_query *query) {
    return nnc_plan_tangents(query->predictor->layout, query->predictor->scale != NULL);
}

size_t nnc_list_room_for(const nnc_query *query) {
    return query->jacobian || query->inputs
               ? 0
               : nnc_list_room(query->predictor->layout, &query->source);
}

static bool may_go_across(const nnc_query *query) {
    const nnc_layout *layout = query->predictor->layout;
    return layout->across && query->rows >= nnc_panel(layout->kernels) && !query->jacobian &&
           !nnc_list_room_for(query);
}

/* A small network's tile stays in the L1 cache. A large one's is tall, to repay fetching the
 * weights. */
size_t nnc_tile_rows(const nnc_query *query) {
    const nnc_layout *layout = query->predictor->layout;
    if (query->rows <= 1) return 1;
    const size_t row_bytes = layout->row_width * layout->kernels->element_size;
    size_t rows =
        layout->parameter_bytes <= 64 << 10 ? 48 * nnc_clamp(1536 / row_bytes, 1, 5) : 240;
    if (may_go_across(query)) rows = 256;
    if (query->jacobian) rows = nnc_max(NNC_SEED_ROWS / tangents_for(query).seeds, 1);
    return nnc_most_rows(layout, nnc_list_room_for(query), nnc_min(rows, query->rows));
}

static void carve_station(nnc_arena *arena, const nnc_query *query, size_t tile, size_t threads,
                          station *s) {
    const nnc_layout *layout = query->predictor->layout;
    const bool scaled = query->source.scaling, derives = query->jacobian;
    s->workspace = nnc_carve_workspace(
        arena, layout, tile,
        (nnc_needs){derives, scaled, derives && scaled, nnc_list_room_for(query)});
    if (derives) {
        s->tangents = tangents_for(query);
        tile = nnc_min(tile * s->tangents.seeds, NNC_SEED_ROWS);
        size_t bytes = tile * layout->widest * layout->kernels->element_size;
        s->tangents.buffers[0] = nnc_carve(arena, bytes);
        s->tangents.buffers[1] = nnc_carve(arena, bytes);
        s->by_columns =
            (nnc_matrix){nnc_carve(arena, layout->stage.inputs ? bytes : 0), layout->stage.columns};
    }
    const size_t across_bytes =
        2 * layout->across * layout->step_rows * layout->kernels->element_size;
    s->across = may_go_across(query) ? nnc_carve(arena, across_bytes) : NULL;
    s->crew = nnc_carve_crew(arena, layout, threads, tile, layout->widest);
}

static double value_at(const nnc_layout *layout, nnc_matrix matrix, size_t row, size_t column) {
    size_t place = row * matrix.stride + column;
    return layout->kernels->type == NNC_FLOAT32 ? ((float *)matrix.data)[place]
                                                : ((double *)matrix.data)[place];
}

static void write_layer(const nnc_workspace *workspace, size_t layer, nnc_range tile, void *to) {
    const nnc_kernels *kernels = workspace->layout->kernels;
    const nnc_layer *layers = workspace->layout->layers;
    const size_t units = layer ? layers[layer - 1].outputs : layers->inputs;
    if (!to) return;
    kernels->write_rows(nnc_activations(workspace, layer), tile.count, units,
                        nnc_from_row(kernels, (nnc_matrix){to, units}, tile.first));
}

static void add_member_outputs(const nnc_query *query, const nnc_workspace *workspace,
                               size_t member, nnc_range tile) {
    const nnc_predictor *p = query->predictor;
    const size_t width = nnc_last_layer(p->layout)->outputs;
    const nnc_matrix outputs = nnc_activations(workspace, p->layout->layer_count);
    double *to = (double *)query->outputs + tile.first * width;
    for (size_t i = 0; i < tile.count; i++) {
        for (size_t j = 0; j < width; j++, to++) {
            double sum = value_at(p->layout, outputs, i, j) + (member ? *to : 0);
            *to = member + 1 < p->members ? sum
                                          : p->offset[j] + p->scale[j] * (sum / (double)p->members);
        }
    }
}

/* Stores the derivatives that some seeds of one row have reached. */
static void write_derivatives(const nnc_query *query, const station *s, size_t member, size_t row,
                              size_t tile_row, nnc_range seeds, nnc_matrix reached) {
    const nnc_predictor *p = query->predictor;
    const nnc_layout *layout = p->layout;
    const nnc_kernels *kernels = layout->kernels;
    const size_t columns = layout->stage.columns, outputs = nnc_last_layer(layout)->outputs;
    if (!s->tangents.reverse) {
        void *to = nnc_element_at(layout, query->jacobian, row * outputs * columns + seeds.first);
        kernels->transpose(reached, seeds.count, outputs, (nnc_matrix){to, columns}, false);
        return;
    }
    if (layout->stage.inputs) {
        kernels->contract(&layout->stage, p->parameters[member],
                          nnc_from_row(kernels, s->workspace.columns, tile_row).data, reached,
                          seeds.count, s->by_columns);
        reached = s->by_columns;
    }
    const size_t place = (row * outputs + seeds.first) * columns;
    if (!p->scale) {
        void *to = nnc_element_at(layout, query->jacobian, place);
        kernels->write_rows(reached, seeds.count, columns, (nnc_matrix){to, columns});
        return;
    }
    const double *slopes = s->workspace.scale_slopes + tile_row * s->workspace.unscaled.stride;
    double *to = (double *)query->jacobian + place;
    for (size_t i = 0; i < seeds.count; i++) {
        double factor = p->scale[seeds.first + i] / (double)p->members;
        for (size_t j = 0; j < columns; j++, to++)
            *to = factor * slopes[j] * value_at(layout, reached, i, j) + (member ? *to : 0);
    }
}

static bool derive(const nnc_query *query, const station *s, const nnc_sweep *sweep, size_t member,
                   nnc_range tile) {
    const nnc_layout *layout = query->predictor->layout;
    const nnc_kernels *kernels = layout->kernels;
    for (size_t first = 0; first < s->tangents.seeds; first += NNC_SEED_ROWS) {
        if (first && hears_stop(s->listener, NNC_SEED_ROWS * layout->row_cost)) return false;
        nnc_range seeds = {first, nnc_min(s->tangents.seeds - first, NNC_SEED_ROWS)};
        nnc_matrix reached = nnc_push_seeds(sweep, &s->tangents, tile.count, seeds, &s->crew.first);
        for (size_t i = 0; i < tile.count; i++)
            write_derivatives(query, s, member, tile.first + i, i, seeds,
                              nnc_from_row(kernels, reached, i * seeds.count));
    }
    return true;
}

/* The kernels keep no z, so each layer runs twice. */
static bool trace(const nnc_query *query, const station *s, const nnc_sweep *sweep,
                  nnc_range tile) {
    const nnc_layout *layout = query->predictor->layout;
    const nnc_range rows = {0, tile.count};
    nnc_sweep raw = *sweep;
    raw.pass.activated = 0;
    bool finite = true;
    for (size_t l = 0; l < layout->layer_count && finite; l++) {
        nnc_forward_sweep(&raw, (nnc_range){l, 1}, rows, &s->crew);
        write_layer(&s->workspace, l + 1, tile, query->scores[l]);
        finite = nnc_forward_sweep(sweep, (nnc_range){l, 1}, rows, &s->crew);
    }
    return finite;
}

/* Leaves the outputs in the workspace, and writes out all that the query asks for as it is. */
static bool pass_along(const nnc_query *query, const station *s, const nnc_sweep *sweep,
                       nnc_range tile) {
    const nnc_layout *layout = query->predictor->layout;
    const nnc_layer *last = nnc_last_layer(layout);
    const size_t depth = layout->layer_count;
    if (!(query->scores ? trace(query, s, sweep, tile)
                        : nnc_forward_sweep(sweep, (nnc_range){0, depth},
                                            (nnc_range){0, tile.count}, &s->crew)))
        return false;
    if (last->activation == NNC_SOFTMAX)
        layout->kernels->softmax(nnc_activations(&s->workspace, depth), tile.count, last->outputs);
    for (size_t l = 0; query->activations && l < depth; l++)
        write_layer(&s->workspace, l + 1, tile, query->activations[l]);
    if (!query->predictor->scale) write_layer(&s->workspace, depth, tile, query->outputs);
    return true;
}

/* The first layer's weights are broadcast across, so its inputs' zeros are skipped only along. */
static bool may_turn_along(const nnc_layout *layout) {
    return layout->layers->inputs > 32 && !layout->layers->narrow;
}

/* The outputs go to the workspace only if they are yet to be scaled. */
static bool pass_across(const nnc_query *query, const station *s, const nnc_sweep *sweep,
                        nnc_range tile) {
    const nnc_layout *layout = query->predictor->layout;
    const nnc_matrix outputs = {query->outputs, nnc_last_layer(layout)->outputs};
    const nnc_across job = {.layers = layout->layers,
                            .layer_count = layout->layer_count,
                            .rows = tile.count,
                            .step_rows = layout->step_rows,
                            .parameters = sweep->pass.parameters,
                            .input = s->workspace.input,
                            .output = query->predictor->scale
                                          ? nnc_activations(&s->workspace, layout->layer_count)
                                          : nnc_from_row(layout->kernels, outputs, tile.first),
                            .values = s->across,
                            .widest = layout->across,
                            .distant = sweep->pass.distant};
    return may_turn_along(layout) && layout->kernels->is_better_along(&job)
               ? pass_along(query, s, sweep, tile)
               : layout->kernels->forward_across(&job);
}

static bool goes_across(const nnc_query *query, const station *s) {
    return s->across && query->outputs && !query->scores;
}

/* Whether rows go straight from the caller's inputs to its outputs, past the workspace. */
static bool needs_no_tiles(const nnc_query *query, const station *s) {
    const nnc_predictor *p = query->predictor;
    return goes_across(query, s) && !may_turn_along(p->layout) && !p->scale && !query->inputs &&
           nnc_is_plain(p->layout, &query->source);
}

static bool answer_tile(const nnc_query *query, station *s, nnc_range tile) {
    const nnc_predictor *p = query->predictor;
    const bool across = goes_across(query, s) && tile.count % nnc_panel(p->layout->kernels) == 0;
    nnc_workspace *workspace = &s->workspace;
    const bool borrowed = nnc_borrow_rows(workspace, &query->source, tile.first);
    if (!borrowed &&
        !nnc_load_rows(workspace, &query->source, nnc_in_order(tile.first, tile.count), 0))
        return false;
    for (size_t member = 0; member < p->members; member++) {
        nnc_sweep sweep = nnc_sweep_of(workspace, p->parameters[member]);
        sweep.pass.distant =
            borrowed && nnc_bytes_of_rows(&query->source.rows, query->rows) >= 2 << 20;
        nnc_expand(&sweep, (nnc_range){0, tile.count});
        write_layer(workspace, 0, tile, query->inputs);
        if (!(across ? pass_across : pass_along)(query, s, &sweep, tile)) return false;
        if (p->scale) add_member_outputs(query, workspace, member, tile);
        if (query->jacobian && !derive(query, s, &sweep, member, tile)) return false;
    }
    return true;
}

bool nnc_answer_rows(const nnc_query *query, size_t tile, size_t threads, nnc_range rows,
                     void *scratch, nnc_listener l) {
    station s;
    s.listener = l;
    carve_station(&(nnc_arena){scratch, 0}, query, tile, threads, &s);
    const size_t panel = nnc_panel(query->predictor->layout->kernels);
    for (size_t done = 0, count; done < rows.count; done += count) {
        const size_t left = rows.count - done;
        count = left >= panel && needs_no_tiles(query, &s) ? left : nnc_min(left, tile);
        if (s.across && count > panel) count -= count % panel;
        if (answer_tile(query, &s, (nnc_range){rows.first + done, count})) continue;
        if (!s.across) return false;
        /* That way gives up on values that are only huge, so the other has the last word. */
        s.across = NULL, count = 0;
    }
    return true;
}

/* Threads take whole dense tiles of rows, unless each row fills such tiles with its seeds. */
size_t nnc_granule_for(const nnc_query *query) {
    if (may_go_across(query)) return nnc_panel(query->predictor->layout->kernels);
    return query->jacobian && tangents_for(query).seeds > NNC_SEED_ROWS ? 1 : 6;
}

size_t nnc_row_cost(const nnc_query *query) {
    size_t passes = query->jacobian ? 1 + tangents_for(query).seeds : 1;
    const size_t cost = nnc_pass_cost(query->predictor->layout, nnc_list_room_for(query));
    return cost * query->predictor->members * passes;
}

size_t nnc_station_bytes(const nnc_query *query, size_t tile, size_t threads) {
    nnc_arena arena = {NULL, 0};
    station s;
    carve_station(&arena, query, tile, threads, &s);
    return arena.used;
}
