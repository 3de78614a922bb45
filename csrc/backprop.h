/* The loss of a batch and its gradient, and how threads divide the work.
 *
 * A small network's batch is cut into groups of rows. Each group is one thread's, and has a
 * gradient of its own; those are then added in order. A large network's gradient is too costly to
 * keep twice, so its batch is one group, and threads share each block of it. Within a group,
 * blocks' sums are added in order. Groups and blocks follow from the shapes alone, so the threads
 * never change the bits. */
#ifndef NNC_BACKPROP_H
#define NNC_BACKPROP_H

#include "script.h"
#include "update.h"

/* One call's memory and threads. Set the first group of fields; nnc_backprop_begin sets the rest.
 */
typedef struct {
    const nnc_layout *layout;
    size_t batch_rows;        /* at most */
    const nnc_source *source; /* of the examples */
    bool derives;             /* gradients are wanted, not only losses */
    bool by_inputs;           /* so are the derivatives by the inputs */
    bool stores; /* even that of a single block is to be stored; set also if there may be several */
    bool alone;  /* no threads */
    bool drops;  /* units, by dropout */
    size_t steps; /* of training that are to come; or 0 */
    nnc_watch watch;

    size_t threads; /* that were taken; between batches, the team's crew may be set to 1 and back */
    nnc_team team;
    nnc_script script;     /* with no calls unless the batches go that way */
    size_t groups;         /* at most */
    nnc_partials gradient; /* of the latest batch, if it was stored */
} nnc_backprop;

/* Takes threads, carves memory from the buffer, and enters the float mode, until nnc_backprop_end.
 */
nnc_status nnc_backprop_begin(nnc_backprop *backprop, nnc_buffer *memory);
void nnc_backprop_end(nnc_backprop *backprop);

/* Gives the sum of the batch's weighted losses. Its gradient's sums are stored if `stores` is set,
 * and otherwise go straight to the update. */
nnc_status nnc_backprop_batch(nnc_backprop *backprop, const nnc_batch *batch,
                              const nnc_update *update, double *loss);

/* The objective over all the examples and, unless `flat_gradient` is NULL, its gradient. */
nnc_status nnc_evaluate(const nnc_layout *layout, const void *parameters,
                        const nnc_examples *examples, const nnc_objective *objective,
                        const nnc_row_results *row_results, const nnc_interrupt *interrupt,
                        double *loss, void *flat_gradient);

#endif
