/* What stands behind the public nnc_model. */
#ifndef NNC_MODEL_H
#define NNC_MODEL_H

#include "predict.h"

struct nnc_model {
    nnc_layout *layout;
    void *parameters;
    nnc_predictor predictor;
};

/* Whether the values are finite, and from `low` to `high`. */
nnc_status nnc_check_values(nnc_type type, const void *values, size_t count, double low,
                            double high);

#endif
