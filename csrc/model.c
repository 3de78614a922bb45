/* The public interface: making a model, and predicting with it. */
#include "model.h"

#include <math.h>
#include <string.h>

#include "table/probabilities.h"

const char *nnc_status_message(nnc_status status) {
    switch (status) {
    case NNC_OK: return "success";
    case NNC_INVALID_ARGUMENT:
        return "an argument is NULL, out of range, or does not suit the model";
    case NNC_TOO_LARGE: return "the network has too many layers, units or parameters";
    case NNC_OUT_OF_MEMORY: return "out of memory";
    case NNC_NOT_FINITE: return "a value is NaN or infinite";
    case NNC_INTERRUPTED: return "interrupted";
    case NNC_CANNOT_READ: return "the file could not be opened or read";
    case NNC_BAD_FILE: return "the file is damaged, cut short, or not an nnc model";
    case NNC_NEWER_FILE: return "the file's format version is newer than this library";
    case NNC_BAD_TEXT: return "the text is not a value of its column's kind, in a known form";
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

bool nnc_all_finite(nnc_type type, const void *values, size_t count) {
    /* Adding 1 to an exponent of all ones carries into the sign. With no branch and a fixed count,
     * the compiler vectorises this at -O2. */
    enum { RUN = 32 };
    const bool single = type == NNC_FLOAT32;
    const uint64_t exponents = single ? 0x7F8000007F800000u : 0x7FF0000000000000u;
    const uint64_t ones = single ? 0x0080000000800000u : 0x0010000000000000u;
    const size_t run_values = single ? 2 * RUN : RUN;
    const char *bytes = values;
    uint64_t carries = 0;
    for (; count >= run_values; count -= run_values, bytes += RUN * sizeof carries) {
        for (size_t i = 0; i < RUN; i++) {
            uint64_t word;
            memcpy(&word, bytes + i * sizeof word, sizeof word);
            carries |= (word & exponents) + ones;
        }
    }
    return !(carries & (exponents + ones)) &&
           nnc_check_values(type, bytes, count, -INFINITY, INFINITY) == NNC_OK;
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
        if (!nnc_all_finite(type, layers[l].weights, sizes[l] * sizes[l + 1]) ||
            !nnc_all_finite(type, layers[l].biases, sizes[l + 1]))
            return NNC_NOT_FINITE;
        nnc_import_layer(model->layout, l, layers[l].weights, layers[l].biases, model->parameters);
    }
    model->predictor =
        (nnc_predictor){.layout = model->layout, .members = 1, .parameters = &model->parameters};
    return NNC_OK;
}

nnc_status nnc_model_create(nnc_type type, size_t inputs, const nnc_dense *layers,
                            size_t layer_count, nnc_model **result) {
    if (!result) return NNC_INVALID_ARGUMENT;
    *result = NULL;
    if (!layers) return NNC_INVALID_ARGUMENT;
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
    nnc_release(model->table.memory);
    nnc_release(model);
}

size_t nnc_model_inputs(const nnc_model *model) { return model->layout->stage.columns; }
nnc_task_kind nnc_model_task(const nnc_model *model) { return model->table.task; }

size_t nnc_model_outputs(const nnc_model *model) {
    return model->table.task == NNC_BINARY ? 2 : nnc_last_layer(model->layout)->outputs;
}

nnc_type nnc_model_type(const nnc_model *model) {
    return model->table.task == NNC_NETWORK ? model->layout->kernels->type : NNC_FLOAT64;
}

static nnc_query query_for(const nnc_model *model, const void *input, size_t rows, void *output,
                           void *jacobian) {
    size_t columns = nnc_model_inputs(model);
    return (nnc_query){
        .predictor = &model->predictor,
        .source.rows = nnc_rows_at(input, (nnc_element)nnc_model_type(model), columns, columns),
        .source.scaling = model->table.task == NNC_NETWORK ? NULL : &model->table.scaling,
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

/* The networks give only the second label's probability. Going backward makes room in place. */
static void add_first_label(const nnc_model *model, size_t rows, double *output, double *jacobian) {
    const size_t columns = nnc_model_inputs(model);
    for (size_t i = rows; i-- > 0;) {
        both_probabilities(output[i], output + 2 * i);
        for (size_t j = 0; jacobian && j < columns; j++) {
            const double slope = jacobian[i * columns + j];
            jacobian[2 * i * columns + j] = -slope, jacobian[(2 * i + 1) * columns + j] = slope;
        }
    }
}

static bool share_out(const nnc_model *model, size_t rows, double *output, double *jacobian) {
    const size_t columns = nnc_model_inputs(model), labels = nnc_model_outputs(model);
    for (size_t i = 0; i < rows; i++, output += labels) {
        const double total = normalise(output, labels);
        if (!(total > 0)) return false;
        for (size_t j = 0; jacobian && j < columns; j++) {
            double *slopes = jacobian + i * labels * columns + j, total_slope = 0;
            for (size_t k = 0; k < labels; k++) total_slope += slopes[k * columns];
            for (size_t k = 0; k < labels; k++)
                slopes[k * columns] = (slopes[k * columns] - output[k] * total_slope) / total;
        }
    }
    return true;
}

static nnc_status answer(const nnc_model *model, const void *input, size_t rows, void *output,
                         void *jacobian, void *scratch) {
    if (!model || !input || !output || !scratch) return NNC_INVALID_ARGUMENT;
    nnc_query query = query_for(model, input, rows, output, jacobian);
    nnc_status status =
        nnc_answer(&query, (char *)scratch + (0 - (uintptr_t)scratch) % NNC_ALIGNMENT);
    if (status != NNC_OK) return status;
    const nnc_layout *layout = model->layout;
    if (model->table.task == NNC_BINARY || model->table.task == NNC_MULTILABEL)
        hold_below_one(output, rows * nnc_last_layer(layout)->outputs,
                       layout->kernels->element_size);
    if (model->table.task == NNC_BINARY) add_first_label(model, rows, output, jacobian);
    if (model->table.task == NNC_MULTICLASS && !share_out(model, rows, output, jacobian))
        return NNC_NOT_FINITE;
    return NNC_OK;
}

nnc_status nnc_predict(const nnc_model *model, const void *input, size_t rows, void *output,
                       void *scratch) {
    return answer(model, input, rows, output, NULL, scratch);
}

nnc_status nnc_jacobian(const nnc_model *model, const void *input, size_t rows, void *output,
                        void *jacobian, void *scratch) {
    return jacobian ? answer(model, input, rows, output, jacobian, scratch) : NNC_INVALID_ARGUMENT;
}
