/* Rows in; outputs, each layer's values, or Jacobians out. */
#ifndef NNC_PREDICT_H
#define NNC_PREDICT_H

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
    /* Of a network's layers, both or neither: [layer][rows][units], with NULL for any not wanted.
     */
    void *const *scores, *const *activations;
} nnc_query;

/* The query's cost in vector operations, roughly. */
double nnc_query_cost(const nnc_query *query);

/* The aligned scratch that one thread needs for this many rows, or for any fewer. */
size_t nnc_query_scratch(const nnc_query *query);

/* Answers on the calling thread, with no allocation. */
nnc_status nnc_answer(const nnc_query *query, void *scratch);

/* Answers on as many threads as pay. */
nnc_status nnc_answer_in_parallel(const nnc_query *query, const nnc_interrupt *interrupt);

#endif
