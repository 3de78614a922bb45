#include "predict.h"

#include <string.h>

#include "float_mode.h"
#include "pool.h"

/* See forward_row. */
static size_t row_room(const nnc_layout *layout) {
    return nnc_padded(layout->kernels, layout->widest + 3);
}

static size_t station_bytes(const nnc_query *query, size_t tile, size_t threads) {
    const nnc_layout *layout = query->predictor->layout;
    return nnc_max(
        nnc_station_bytes(query, tile, threads),
        nnc_round_up(2 * row_room(layout) * layout->kernels->element_size, NNC_ALIGNMENT));
}

/* In vector operations, roughly. */
static double cost_of(const nnc_query *query) {
    return (double)query->rows * (double)nnc_row_cost(query);
}

size_t nnc_query_scratch(const nnc_query *query) {
    return station_bytes(query, nnc_tile_rows(query), 1);
}

/* The commonest call of all skips the tiles. */
static bool answer_one_row(const nnc_query *query, void *scratch) {
    const nnc_layout *layout = query->predictor->layout;
    const nnc_kernels *kernels = layout->kernels;
    const size_t room = row_room(layout);
    const void *row = query->source.rows.data;
    if (!nnc_is_plain(layout, &query->source)) {
        row = nnc_element_at(layout, scratch, room);
        kernels->read_rows(&query->source.rows, nnc_in_order(0, 1), (nnc_matrix){(void *)row, 0});
    }
    /* Weights that all stay in the L1 cache gain nothing. */
    const bool backwards = layout->parameter_bytes > layout->cached_bytes && query->backwards;
    const void *outputs =
        kernels->forward_row(layout->layers, layout->layer_count, query->predictor->parameters[0],
                             row, scratch, room, backwards);
    if (outputs)
        memcpy(query->outputs, outputs, nnc_last_layer(layout)->outputs * kernels->element_size);
    return outputs;
}

static bool is_one_plain_row(const nnc_query *query) {
    return query->rows == 1 && !query->inputs && !query->jacobian && !query->scores &&
           !query->source.scaling && !query->source.rows.starts &&
           !query->predictor->layout->stage.inputs;
}

nnc_status nnc_answer(const nnc_query *query, void *scratch) {
    uint64_t mode = nnc_enter_float_mode();
    bool finite = is_one_plain_row(query)
                      ? answer_one_row(query, scratch)
                      : nnc_answer_rows(query, nnc_tile_rows(query), 1, (nnc_range){0, query->rows},
                                        scratch, (nnc_listener){0});
    nnc_restore_float_mode(mode);
    return finite ? NNC_OK : NNC_NOT_FINITE;
}

/* The rows between two looks at Ctrl-C. */
typedef struct {
    const nnc_query *query;
    nnc_range rows;
    size_t tile, tasks;
    size_t crew; /* the threads that work at one station */
    char *stations;
    size_t station_bytes;
    nnc_watch watch;
    atomic_bool stopped;
} round_of_rows;

static bool answer_share(void *context, size_t index, size_t thread) {
    round_of_rows *r = context;
    void *scratch = r->stations + thread * r->station_bytes;
    if (r->crew == 1 && is_one_plain_row(r->query)) return answer_one_row(r->query, scratch);
    return nnc_answer_rows(r->query, r->tile, r->crew,
                           nnc_share_of(r->rows, nnc_granule_for(r->query), r->tasks, index),
                           scratch, (nnc_listener){thread ? NULL : &r->watch, &r->stopped});
}

/* A few rows of a large network wait for its weights. Threads then share each layer, so that each
 * fetches only its part of them, and may keep that part in its cache. */
static bool shares_layers(const nnc_query *query) {
    return query->rows <= 96 && !query->jacobian && !nnc_list_room_for(query) &&
           query->predictor->layout->parameter_bytes > 1 << 20;
}

bool nnc_is_brief(const nnc_query *query) {
    return cost_of(query) < 32000 && !shares_layers(query);
}

static size_t useful_threads(const nnc_query *query) {
    if (shares_layers(query)) return query->predictor->layout->parameter_bytes >> 19;
    double shares = cost_of(query) / (1.5 * NNC_LEAST_SHARE);
    /* A sleeping worker takes tens of microseconds to wake, which only a run of calls repays. */
    if (shares < 2 || !nnc_pool_in_demand()) shares /= 3;
    return nnc_min(shares < NNC_MAX_THREADS ? (size_t)shares : NNC_MAX_THREADS,
                   nnc_divide_up(query->rows, nnc_granule_for(query)));
}

nnc_status nnc_answer_in_parallel(const nnc_query *query, const nnc_interrupt *interrupt) {
    const size_t cost = nnc_row_cost(query), round_share = 30000000;
    const size_t threads = nnc_pool_acquire(useful_threads(query));
    round_of_rows r = {
        .query = query, .tile = nnc_tile_rows(query), .crew = shares_layers(query) ? threads : 1};
    const size_t stations = threads / r.crew;
    r.station_bytes = station_bytes(query, r.tile, r.crew);
    r.stations = nnc_allocate(stations * r.station_bytes, false);
    nnc_status status = r.stations ? NNC_OK : NNC_OUT_OF_MEMORY;
    const size_t round_rows = threads * nnc_round_up(nnc_divide_up(round_share, cost), r.tile);
    r.watch = (nnc_watch){.interrupt = interrupt, .float_mode = nnc_enter_float_mode()};
    for (size_t first = 0; first < query->rows && status == NNC_OK; first += r.rows.count) {
        size_t left = query->rows - first;
        r.rows = (nnc_range){first, left < round_rows * 3 / 2 ? left : round_rows};
        /* Several tasks each, so that a thread that starts late or runs slowly gets fewer. */
        r.tasks = stations == 1
                      ? 1
                      : threads * nnc_min(nnc_divide_up(r.rows.count, threads * r.tile), 16);
        if (!nnc_pool_run(stations, r.tasks, answer_share, &r))
            status = r.stopped ? NNC_INTERRUPTED : NNC_NOT_FINITE;
        else if (nnc_should_stop(&r.watch, r.rows.count * cost))
            status = NNC_INTERRUPTED;
    }
    nnc_restore_float_mode(r.watch.float_mode);
    nnc_pool_release(threads);
    nnc_release(r.stations);
    return status;
}
