/* The public interface: a model from a file. */
#include <errno.h>

#include "encoding.h"

/* Indexed by the enumerations. */
static const char *const TYPES[] = {"float32", "float64", NULL};
static const char *const ACTIVATIONS[] = {"linear",     "sigmoid", "tanh", "relu",
                                          "leaky_relu", "elu",     "gelu", "silu",
                                          "softplus",   "softmax", "exp",  NULL};

static bool read_flag(nnc_json value, bool *flag) {
    *flag = *value == 't';
    return *flag || *value == 'f';
}

/* A field that this library does not know would change the answers, so it is refused. */
static bool read_input(nnc_json entry, nnc_input *input) {
    if (!nnc_json_is_object(entry)) return false;
    for (nnc_json key = nnc_json_first(entry), value; key; key = nnc_json_next(value)) {
        value = nnc_json_next(key);
        if (!(nnc_json_equals(key, "categories") && nnc_json_size(value, &input->categories)) &&
            !(nnc_json_equals(key, "embedded") && read_flag(value, &input->embedded)) &&
            !(nnc_json_equals(key, "flags_missing") && read_flag(value, &input->flags_missing)))
            return false;
    }
    return true;
}

static nnc_status read_stage(nnc_json entries, nnc_architecture *a, nnc_input **inputs) {
    if (!entries) return NNC_OK;
    a->columns = nnc_json_length(entries);
    if (!a->columns || a->columns > a->sizes[0]) return NNC_BAD_FILE;
    if (a->columns > NNC_MAX_UNITS) return NNC_TOO_LARGE;
    a->inputs = *inputs = nnc_allocate(a->columns * sizeof **inputs, true);
    if (!*inputs) return NNC_OUT_OF_MEMORY;
    nnc_json entry = nnc_json_first(entries);
    for (size_t j = 0; j < a->columns; j++, entry = nnc_json_next(entry)) {
        if (!read_input(entry, &(*inputs)[j])) return NNC_BAD_FILE;
    }
    return NNC_OK;
}

static nnc_status read_layout(nnc_json network, nnc_layout **layout) {
    const nnc_json widths = nnc_json_member(network, "sizes");
    const nnc_json names = nnc_json_member(network, "activations");
    const int type = nnc_json_choice(nnc_json_member(network, "dtype"), TYPES);
    size_t sizes[NNC_MAX_LAYERS + 1];
    nnc_activation activations[NNC_MAX_LAYERS];
    nnc_architecture a = {
        .layer_count = nnc_json_length(names), .sizes = sizes, .activations = activations};
    if (type < 0 || nnc_json_length(widths) != a.layer_count + 1) return NNC_BAD_FILE;
    if (a.layer_count > NNC_MAX_LAYERS) return NNC_TOO_LARGE;
    nnc_json width = nnc_json_first(widths), name = nnc_json_first(names);
    for (size_t l = 0; l <= a.layer_count; l++, width = nnc_json_next(width)) {
        if (!nnc_json_size(width, &sizes[l])) return NNC_BAD_FILE;
    }
    for (size_t l = 0; l < a.layer_count; l++, name = nnc_json_next(name)) {
        const int activation = nnc_json_choice(name, ACTIVATIONS);
        if (activation < 0) return NNC_BAD_FILE;
        activations[l] = (nnc_activation)activation;
    }
    nnc_input *inputs = NULL;
    nnc_status status = read_stage(nnc_json_member(network, "inputs"), &a, &inputs);
    if (status == NNC_OK) status = nnc_layout_create(&a, (nnc_type)type, 0, layout);
    nnc_release(inputs);
    return status == NNC_INVALID_ARGUMENT ? NNC_BAD_FILE : status;
}

static nnc_status read_model(const nnc_container *file, nnc_model *model) {
    nnc_status status = read_layout(nnc_json_member(file->description, "network"), &model->layout);
    if (status != NNC_OK) return status;
    const nnc_layout *layout = model->layout;
    const bool has_table = nnc_json_member(file->description, "columns") != NULL;
    const size_t length = layout->parameter_count, bytes = layout->parameter_bytes;
    size_t members;
    const void *flat =
        nnc_container_matrix(file, "parameters", layout->kernels->type, length, &members);
    if (!flat || (members > 1 && !has_table)) return NNC_BAD_FILE;
    if (members > SIZE_MAX / bytes) return NNC_TOO_LARGE;
    if (!(model->parameters = nnc_allocate(members * bytes, false))) return NNC_OUT_OF_MEMORY;
    for (size_t m = 0; m < members; m++)
        nnc_import(layout, nnc_element_at(layout, flat, m * length),
                   (char *)model->parameters + m * bytes);
    model->predictor =
        (nnc_predictor){.layout = layout, .members = members, .parameters = &model->parameters};
    return has_table ? nnc_read_encoding(file, model) : NNC_OK;
}

static nnc_status load(nnc_origin origin, nnc_model **result) {
    nnc_model *model = nnc_allocate(sizeof *model, true);
    if (!model) return NNC_OUT_OF_MEMORY;
    nnc_container file = {0};
    nnc_status status = nnc_container_open(&file, origin);
    if (status == NNC_OK) status = read_model(&file, model);
    nnc_container_close(&file);
    if (status == NNC_OK)
        *result = model;
    else
        nnc_model_free(model);
    return status;
}

nnc_status nnc_model_load(const char *path, nnc_model **model) {
    if (model) *model = NULL;
    if (!path || !model) return NNC_INVALID_ARGUMENT;
    FILE *stream = fopen(path, "rb");
    if (!stream) return errno == ENOMEM ? NNC_OUT_OF_MEMORY : NNC_CANNOT_READ;
    const nnc_status status = load((nnc_origin){.stream = stream}, model);
    const int cause = errno;
    fclose(stream);
    errno = cause;
    return status;
}

nnc_status nnc_model_load_memory(const void *bytes, size_t size, nnc_model **model) {
    if (model) *model = NULL;
    if (!model || (!bytes && size)) return NNC_INVALID_ARGUMENT;
    return load((nnc_origin){.bytes = bytes, .size = size}, model);
}
