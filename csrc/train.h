/* Runs of training steps. */
#ifndef NNC_TRAIN_H
#define NNC_TRAIN_H

#include "backprop.h"
#include "trial.h"

/* An optimiser's state. After NNC_NOT_FINITE its moments may be garbage. */
typedef struct {
    const nnc_layout *layout;
    void *first, *second; /* laid out as the parameters are */
    uint64_t updates;
    nnc_buffer memory;
    nnc_trial trial;
} nnc_learner;

/* Starts with zero moments. Close it even if this fails. */
nnc_status nnc_learner_open(nnc_learner *learner, const nnc_layout *layout);
void nnc_learner_close(nnc_learner *learner);

typedef struct {
    uint64_t step; /* the counter of the random stream */
    size_t batch;  /* within the epoch */
    double loss;   /* the epoch's, so far */
} nnc_cursor;

typedef struct {
    nnc_examples examples;
    nnc_objective objective;
    nnc_optimizer optimizer;
    size_t batch_size;
    bool shuffle, alone;
    uint64_t seed;
    double dropout;
    const double *rates; /* [steps] */
    size_t steps;
    double seconds; /* after which no further step begins */
    const nnc_interrupt *interrupt;

    nnc_cursor cursor;    /* advances */
    double *epoch_losses; /* room for every epoch that may end */
    size_t epochs;        /* how many did */
} nnc_run;

/* Takes at least one step. The first reads `from` and writes `to`, and the rest work on `to` in
 * place, so `from` is never changed and never copied. */
nnc_status nnc_train(nnc_learner *learner, nnc_run *run, const void *from, void *to);

/* One update from a flat gradient. */
nnc_status nnc_apply(nnc_learner *learner, const nnc_optimizer *optimizer, double rate,
                     const void *flat_gradient, const void *from, void *to);

#endif
