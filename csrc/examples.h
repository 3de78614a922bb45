/* Rows with their targets, and the order in which a thread reads them. */
#ifndef NNC_EXAMPLES_H
#define NNC_EXAMPLES_H

#include "workspace.h"

typedef struct {
    nnc_source source;
    nnc_rows targets;
    bool classes;     /* the targets are one column of class indices */
    nnc_rows weights; /* one column; or with NULL data */
    double mean_weight;
    const int64_t *indices; /* of the rows that take part, or NULL for all */
    size_t count;           /* of those rows */
} nnc_examples;

/* What a sum over rows is divided by. Weights are divided by their mean as they are read. */
static inline double nnc_divisor(const nnc_examples *examples, size_t rows) {
    return (double)rows * (examples->weights.data ? 1 : examples->mean_weight);
}

enum { NNC_MOST_WISHES = 8192 };

/* One thread's: the stretch of a shuffled epoch that it worked out last, and what it reads next. */
typedef struct {
    _Alignas(NNC_ALIGNMENT) int64_t *rows;
    nnc_range positions;
    uint64_t epoch;
    nnc_wish_list wishes;
    nnc_range wished; /* the positions whose rows are all among the wishes */
} nnc_order;

/* For up to `rows` positions at a time. */
nnc_order nnc_carve_order(nnc_arena *arena, size_t rows);

/* Fills the order with the rows at these positions, or a few more. */
void nnc_work_out(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                  const nnc_shuffle *shuffle, nnc_range positions);

/* The examples at some positions of an epoch, which `shuffle` permutes unless it is NULL. The
 * answer holds until the order's next use. */
static inline nnc_selection nnc_select(nnc_order *order, const nnc_kernels *kernels,
                                       const nnc_examples *examples, const nnc_shuffle *shuffle,
                                       nnc_range positions) {
    if (!shuffle)
        return examples->indices ? nnc_listed(examples->indices + positions.first, positions.count)
                                 : nnc_in_order(positions.first, positions.count);
    if (order->epoch != shuffle->step || positions.first < order->positions.first ||
        positions.first + positions.count > order->positions.first + order->positions.count)
        nnc_work_out(order, kernels, examples, shuffle, positions);
    return nnc_listed(order->rows + (positions.first - order->positions.first), positions.count);
}

#endif
