/* The public interface: training steps. */
#include <math.h>
#include <string.h>

#include "model.h"
#include "train.h"

struct nnc_trainer {
    nnc_model *model;
    nnc_objective objective;
    nnc_optimizer optimizer;
    nnc_learner learner;
    void *spare; /* gets the new parameters, and takes the model's place if they are finite */
};

static bool within(double x, double low, double high) { return x >= low && x < high; }

static bool suits(const nnc_objective *objective, nnc_activation output) {
    if (!within(objective->l2, 0, INFINITY)) return false;
    const double parameter = objective->parameter;
    switch (objective->loss) {
    case NNC_SQUARED:
    case NNC_GIVEN: return true;
    case NNC_CROSS_ENTROPY: return output == NNC_SIGMOID || output == NNC_SOFTMAX;
    case NNC_ABSOLUTE: return output == NNC_LINEAR;
    case NNC_HUBER: return output == NNC_LINEAR && parameter > 0 && parameter < INFINITY;
    case NNC_QUANTILE: return output == NNC_LINEAR && parameter > 0 && parameter < 1;
    case NNC_POISSON: return output == NNC_EXP;
    }
    return false;
}

static bool is_valid(const nnc_optimizer *o) {
    if (o->method == NNC_ADAM &&
        !(within(o->beta2, 0, 1) && o->epsilon > 0 && o->epsilon < INFINITY))
        return false;
    return (unsigned)o->method <= NNC_ADAM && within(o->beta1, 0, 1) &&
           within(o->weight_decay, 0, INFINITY) && within(o->clip_norm, 0, INFINITY);
}

nnc_status nnc_trainer_create(nnc_model *model, const nnc_objective *objective,
                              const nnc_optimizer *optimizer, nnc_trainer **result) {
    if (!result) return NNC_INVALID_ARGUMENT;
    *result = NULL;
    if (!model || !objective || !optimizer) return NNC_INVALID_ARGUMENT;
    if (model->table.task != NNC_NETWORK || model->layout->stage.inputs)
        return NNC_INVALID_ARGUMENT;
    if (!suits(objective, nnc_last_layer(model->layout)->activation) || !is_valid(optimizer))
        return NNC_INVALID_ARGUMENT;
    nnc_trainer *trainer = nnc_allocate(sizeof *trainer, true);
    if (!trainer) return NNC_OUT_OF_MEMORY;
    trainer->model = model, trainer->objective = *objective, trainer->optimizer = *optimizer;
    trainer->spare = nnc_allocate(model->layout->parameter_bytes, false);
    if (!trainer->spare || nnc_learner_open(&trainer->learner, model->layout) != NNC_OK) {
        nnc_trainer_free(trainer);
        return NNC_OUT_OF_MEMORY;
    }
    *result = trainer;
    return NNC_OK;
}

void nnc_trainer_free(nnc_trainer *trainer) {
    if (!trainer) return;
    nnc_learner_close(&trainer->learner);
    nnc_release(trainer->spare);
    nnc_release(trainer);
}

nnc_status nnc_step(nnc_trainer *trainer, const void *input, const void *target, size_t rows,
                    double learning_rate, double *loss) {
    if (!trainer || !input || !target || !rows || !within(learning_rate, 0, INFINITY))
        return NNC_INVALID_ARGUMENT;
    nnc_model *model = trainer->model;
    const nnc_type type = nnc_model_type(model);
    const size_t inputs = nnc_model_inputs(model), outputs = nnc_model_outputs(model);
    const nnc_loss kind = trainer->objective.loss;
    /* Checked first, so that bad data costs no moments. */
    nnc_status status = nnc_check_values(type, input, rows * inputs, -INFINITY, INFINITY);
    if (status == NNC_OK)
        status = nnc_check_values(type, target, rows * outputs,
                                  nnc_loss_takes_scores(kind) ? 0 : -INFINITY,
                                  kind == NNC_CROSS_ENTROPY ? 1 : INFINITY);
    if (status != NNC_OK) return status;

    double unwanted;
    nnc_run run = {
        .examples = {.source.rows = nnc_rows_at(input, (nnc_element)type, inputs, inputs),
                     .targets = nnc_rows_at(target, (nnc_element)type, outputs, outputs),
                     .mean_weight = 1,
                     .count = rows},
        .objective = trainer->objective,
        .optimizer = trainer->optimizer,
        .batch_size = rows,
        .alone = true,
        .rates = &learning_rate,
        .steps = 1,
        .epoch_losses = loss ? loss : &unwanted,
    };
    nnc_learner *learner = &trainer->learner;
    status = nnc_train(learner, &run, model->parameters, trainer->spare);
    if (status == NNC_OK) {
        void *old = model->parameters;
        model->parameters = trainer->spare, trainer->spare = old;
    } else if (status == NNC_NOT_FINITE) {
        memset(learner->first, 0, model->layout->parameter_bytes);
        memset(learner->second, 0, model->layout->parameter_bytes);
        learner->updates = 0;
    }
    return status;
}
