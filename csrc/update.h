/* An optimiser's settings as an update for the kernels, and work on a whole stored gradient. */
#ifndef NNC_UPDATE_H
#define NNC_UPDATE_H

#include "layout.h"

/* The gradient is scale * sums + l2 * weights. */
typedef struct {
    double scale, l2;
} nnc_gradient_terms;

/* The update that writes that gradient itself. Set `from` and `to`. */
nnc_update nnc_report(nnc_type type, nnc_gradient_terms terms);

/* An optimiser's updates, one after another. */
typedef struct {
    nnc_update update; /* set its four arrays */
    nnc_type type;
    const nnc_optimizer *optimizer;
    uint64_t count;
    double power1, power2; /* of the betas, to that count */
} nnc_descent;

/* After `count` updates so far. */
void nnc_begin_descent(nnc_descent *descent, nnc_type type, const nnc_optimizer *optimizer,
                       uint64_t count);

/* Sets `update` to the next. */
void nnc_descend(nnc_descent *descent, double rate, nnc_gradient_terms terms);

/* The terms, shrunk if need be so that a stored gradient is no longer than `limit`. */
nnc_gradient_terms nnc_clip(const nnc_layout *layout, const void *sums, const void *parameters,
                            nnc_gradient_terms terms, double limit);

/* Applies an update to all the parameters. False if one of them is then not finite. */
bool nnc_update_all(const nnc_layout *layout, size_t threads, const nnc_update *update,
                    const nnc_partials *gradient);

double nnc_penalty(const nnc_layout *layout, const void *parameters, double l2);

#endif
