/* The public interface: making a model, and predicting with it. */
#include "model.h"

#include <math.h>

const char *nnc_status_message(nnc_status status) {
    switch (status) {
    case NNC_OK: return "success";
    case NNC_INVALID_ARGUMENT:
        return "an argument is NULL, out of range, or does not suit the model";
    case NNC_TOO_LARGE: return "the network has too many layers, units or parameters";
    case NNC_OUT_OF_MEMORY: return "out of memory";
    case NNC_NOT_FINITE: return "a value is NaN or infinite";
    case NNC_INTERRUPTED: return "interrupted";
    }
    return "unknown status";
}

nnc_status nnc_check_values(nnc_type type, const void *values, size_t count, double low,
                            double high) {
    for (size_t i = 0; i < count; i++) {
        double x = type == NNC_FLOAT32 ? ((const float *)values)[i] : ((const double *)values)[i];
        if (!isfinite(x)) return NNC_NOT_FINITE;
        if (x < low || x > high) return NNC_INVALID_ARGUMENT;
    }
    return NNC_OK;
}

static bool all_finite(nnc_type type, const void *values, size_t count) {
    return nnc_check_values(type, values, count, -INFINITY, INFINITY) == NNC_OK;
}

static nnc_status fill(nnc_model *model, nnc_type type, size_t inputs, const nnc_dense *layers,
                       size_t layer_count) {
    size_t sizes[NNC_MAX_LAYERS + 1] = {inputs};
    nnc_activation activations[NNC_MAX_LAYERS];
    for (size_t l = 0; l < layer_count; l++) {
        if (!layers[l].weights || !layers[l].biases) return NNC_INVALID_ARGUMENT;
        sizes[l + 1] = layers[l].units, activations[l] = layers[l].activation;
    }
    nnc_architecture architecture = {
        .layer_count = layer_count, .sizes = sizes, .activations = activations};
    nnc_status status = nnc_layout_create(&architecture, type, 0, &model->layout);
    if (status != NNC_OK) return status;
    model->parameters = nnc_allocate(model->layout->parameter_bytes, false);
    if (!model->parameters) return NNC_OUT_OF_MEMORY;
    for (size_t l = 0; l < layer_count; l++) {
        if (!all_finite(type, layers[l].weights, sizes[l] * sizes[l + 1]) ||
            !all_finite(type, layers[l].biases, sizes[l + 1]))
            return NNC_NOT_FINITE;
        nnc_import_layer(model->layout, l, layers[l].weights, layers[l].biases, model->parameters);
    }
    model->predictor =
        (nnc_predictor){.layout = model->layout, .members = 1, .parameters = &model->parameters};
    return NNC_OK;
}

nnc_status nnc_model_create(nnc_type type, size_t inputs, const nnc_dense *layers,
                            size_t layer_count, nnc_model **result) {
    if (!layers || !result) return NNC_INVALID_ARGUMENT;
    *result = NULL;
    if (layer_count > NNC_MAX_LAYERS) return NNC_TOO_LARGE;
    nnc_model *model = nnc_allocate(sizeof *model, true);
    if (!model) return NNC_OUT_OF_MEMORY;
    nnc_status status = fill(model, type, inputs, layers, layer_count);
    if (status == NNC_OK)
        *result = model;
    else
        nnc_model_free(model);
    return status;
}

void nnc_model_free(nnc_model *model) {
    if (!model) return;
    nnc_release(model->layout);
    nnc_release(model->parameters);
    nnc_release(model);
}

size_t nnc_model_inputs(const nnc_model *model) { return model->layout->stage.columns; }
size_t nnc_model_outputs(const nnc_model *model) { return nnc_last_layer(model->layout)->outputs; }
nnc_type nnc_model_type(const nnc_model *model) { return model->layout->kernels->type; }

static nnc_query query_for(const nnc_model *model, const void *input, size_t rows, void *output,
                           void *jacobian) {
    size_t columns = nnc_model_inputs(model);
    return (nnc_query){
        .predictor = &model->predictor,
        .source.rows = nnc_rows_at(input, (nnc_element)nnc_model_type(model), columns, columns),
        .rows = rows,
        .outputs = output,
        .jacobian = jacobian,
    };
}

size_t nnc_scratch_size(const nnc_model *model) {
    char any;
    nnc_query values = query_for(model, NULL, SIZE_MAX, &any, NULL);
    nnc_query derivatives = query_for(model, NULL, SIZE_MAX, &any, &any);
    return nnc_max(nnc_query_scratch(&values), nnc_query_scratch(&derivatives)) + NNC_ALIGNMENT;
}

static nnc_status answer(const nnc_model *model, const void *input, size_t rows, void *output,
                         void *jacobian, void *scratch) {
    if (!model || !input || !output || !scratch) return NNC_INVALID_ARGUMENT;
    nnc_query query = query_for(model, input, rows, output, jacobian);
    return nnc_answer(&query, (char *)scratch + (0 - (uintptr_t)scratch) % NNC_ALIGNMENT);
}

nnc_status nnc_predict(const nnc_model *model, const void *input, size_t rows, void *output,
                       void *scratch) {
    return answer(model, input, rows, output, NULL, scratch);
}

nnc_status nnc_jacobian(const nnc_model *model, const void *input, size_t rows, void *output,
                        void *jacobian, void *scratch) {
    return jacobian ? answer(model, input, rows, output, jacobian, scratch) : NNC_INVALID_ARGUMENT;
}
