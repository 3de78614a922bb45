/* A query, and how one thread, or one crew, answers it a tile of rows at a time. */
#ifndef NNC_STATION_H
#define NNC_STATION_H

#include <stdatomic.h>

#include "sweep.h"

/* A network, or an ensemble: offset + scale * (the mean of the members' outputs), in float64. */
typedef struct {
    const nnc_layout *layout;
    size_t members;
    void *const *parameters;      /* [members] */
    const double *scale, *offset; /* [outputs]; NULL for a network */
} nnc_predictor;

/* Every result is optional. */
typedef struct {
    const nnc_predictor *predictor;
    nnc_source source;
    size_t rows;
    void *outputs;  /* [rows][outputs] */
    void *inputs;   /* [rows][inputs]: what the first layer takes */
    void *jacobian; /* [rows][outputs][columns] */
    /* Of a network's layers, both or neither: [layer][rows][units]. */
    void *const *scores, *const *activations;
    /* One row takes each layer's units from the last, with the same bits. A caller that changes
     * this for each call starts on the weights that the last one left in the cache. */
    bool backwards;
} nnc_query;

/* One row's Jacobian can take minutes, so Ctrl-C is also heard between its runs of seeds. */
typedef struct {
    nnc_watch *watch;     /* NULL but on the calling thread */
    atomic_bool *stopped; /* NULL if nothing can stop the call */
} nnc_listener;

/* In vector operations, roughly. */
size_t nnc_row_cost(const nnc_query *query);

/* See nnc_list_room. */
size_t nnc_list_room_for(const nnc_query *query);

size_t nnc_tile_rows(const nnc_query *query);

/* Threads do best to take rows in multiples of this. */
size_t nnc_granule_for(const nnc_query *query);

size_t nnc_station_bytes(const nnc_query *query, size_t tile, size_t threads);

/* False if a value was not finite, or the listener heard a stop. */
bool nnc_answer_rows(const nnc_query *query, size_t tile, size_t threads, nnc_range rows,
                     void *scratch, nnc_listener l);

#endif
