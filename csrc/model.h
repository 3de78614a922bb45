/* What stands behind the public nnc_model. */
#ifndef NNC_MODEL_H
#define NNC_MODEL_H

#include "predict.h"
#include "table/column.h"

/* What a model that was fitted on a table has beside its networks. All zero for a plain network. */
typedef struct {
    nnc_task_kind task;
    const nnc_column *columns;
    nnc_vocabulary column_names, labels;
    nnc_scaling scaling;
    void *memory; /* holds all of these, and the predictor's arrays */
} nnc_table;

struct nnc_model {
    nnc_layout *layout;
    void *parameters; /* of each member in turn */
    nnc_predictor predictor;
    nnc_table table;
};

/* Whether the values are finite, and from `low` to `high`. */
nnc_status nnc_check_values(nnc_type type, const void *values, size_t count, double low,
                            double high);

bool nnc_all_finite(nnc_type type, const void *values, size_t count);

#endif
