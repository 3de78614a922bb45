/* Rows in; outputs, each layer's values, or Jacobians out. */
#ifndef NNC_PREDICT_H
#define NNC_PREDICT_H

#include "station.h"

/* Whether it takes at most about ten microseconds, and would gain nothing from threads. */
bool nnc_is_brief(const nnc_query *query);

/* The aligned scratch that one thread needs for this many rows, or for any fewer. */
size_t nnc_query_scratch(const nnc_query *query);

/* Answers on the calling thread, with no allocation. */
nnc_status nnc_answer(const nnc_query *query, void *scratch);

/* Answers on as many threads as pay. */
nnc_status nnc_answer_in_parallel(const nnc_query *query, const nnc_interrupt *interrupt);

#endif
