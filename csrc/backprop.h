/* The loss of a batch and its gradient, a block of rows at a time.
 *
 * A block takes two rounds of the crew. In the first, rows go forward and their deltas come back.
 * In the second, each thread sums its share of every layer's gradient over all the rows. A larger
 * batch adds its blocks' sums in order. The size of a block follows from the network's shape alone.
 */
#ifndef NNC_BACKPROP_H
#define NNC_BACKPROP_H

#include "random.h"
#include "sweep.h"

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

/* Where to leave the derivatives of each row's own loss. */
typedef struct {
    void *const *deltas; /* [layer][rows][units] */
    void *inputs;        /* [rows][inputs] */
} nnc_row_results;

/* One call's memory and threads. Set the first group of fields; nnc_backprop_begin sets the rest.
 */
typedef struct {
    const nnc_layout *layout;
    const nnc_examples *examples;
    const nnc_objective *objective;
    size_t batch_rows; /* at most */
    bool derives;      /* gradients are wanted, not only losses */
    bool keeps_whole;  /* even that of a single block is to be stored */
    bool alone;        /* no threads */
    const nnc_row_results *row_results;
    nnc_watch watch;

    nnc_workspace workspace;
    nnc_crew crew;
    bool shares_layers; /* threads share each layer's product, rather than each taking some rows */
    void *targets, *classes, *weights, *losses;
    int64_t *indices;
    void *gradient; /* laid out as the parameters are; or NULL, if updates are fused */
} nnc_backprop;

/* Takes threads, carves memory from the buffer, and enters the float mode, until nnc_backprop_end.
 */
nnc_status nnc_backprop_begin(nnc_backprop *backprop, nnc_buffer *memory);
void nnc_backprop_end(nnc_backprop *backprop);

typedef struct {
    nnc_sweep sweep;            /* with its parameters, dropout and `few_rows` set */
    nnc_range positions;        /* in the epoch */
    const nnc_shuffle *shuffle; /* or NULL */
} nnc_batch;

/* Gives the sum of the batch's weighted losses. Its gradient's sums go to
 * `backprop->gradient` if there is one, and otherwise straight to the update. */
nnc_status nnc_backprop_batch(nnc_backprop *backprop, nnc_batch *batch, const nnc_update *update,
                              double *loss);

/* Applies an update to all the parameters from a stored gradient. False if one is then not finite.
 */
bool nnc_update_all(const nnc_layout *layout, size_t threads, const nnc_update *update,
                    const void *gradient);

/* The sum of (scale * gradient + l2 * weight) squared; a bias has no l2. */
double nnc_squared_length(const nnc_layout *layout, const void *gradient, double scale,
                          const void *parameters, double l2);

static inline double nnc_penalty(const nnc_layout *layout, const void *parameters, double l2) {
    return l2 > 0 ? l2 / 2 * nnc_squared_length(layout, parameters, 0, parameters, 1) : 0;
}

/* The objective over all the examples and, unless `flat_gradient` is NULL, its gradient. */
nnc_status nnc_evaluate(const nnc_layout *layout, const void *parameters,
                        const nnc_examples *examples, const nnc_objective *objective,
                        const nnc_row_results *row_results, const nnc_interrupt *interrupt,
                        double *loss, void *flat_gradient);

#endif
