#include "layout.h"

#include "cpu.h"

static size_t input_width(const nnc_input *input) {
    return input->categories ? input->categories : 1 + (size_t)input->flags_missing;
}

static nnc_status check(const nnc_architecture *a) {
    if (a->layer_count == 0) return NNC_INVALID_ARGUMENT;
    if (a->layer_count > NNC_MAX_LAYERS) return NNC_TOO_LARGE;
    uint64_t parameters = 0;
    for (size_t l = 0; l <= a->layer_count; l++) {
        if (a->sizes[l] == 0) return NNC_INVALID_ARGUMENT;
        if (a->sizes[l] > NNC_MAX_UNITS) return NNC_TOO_LARGE;
        if (l == 0) continue;
        parameters += (uint64_t)(a->sizes[l - 1] + 1) * a->sizes[l];
        unsigned activation = a->activations[l - 1];
        if (activation > (l == a->layer_count ? NNC_EXP : NNC_SOFTPLUS))
            return NNC_INVALID_ARGUMENT;
        if (activation == NNC_SOFTMAX && a->sizes[l] < 2) return NNC_INVALID_ARGUMENT;
    }
    if (a->inputs) {
        uint64_t width = 0;
        for (size_t j = 0; j < a->columns; j++) {
            if (a->inputs[j].categories > NNC_MAX_UNITS) return NNC_TOO_LARGE;
            width += input_width(&a->inputs[j]);
        }
        if (width != a->sizes[0]) return NNC_INVALID_ARGUMENT;
    }
    /* Where size_t has 32 bits, padded bytes must fit as well. */
    return parameters > NNC_MAX_PARAMETERS || parameters > SIZE_MAX / 256 ? NNC_TOO_LARGE : NNC_OK;
}

/* Rows a multiple of 512 bytes apart would crowd into a few sets of the cache. */
static size_t stride_for(const nnc_kernels *kernels, size_t width, size_t least_bytes) {
    size_t stride = nnc_padded(kernels, width), bytes = stride * kernels->element_size;
    return bytes % 512 || bytes < least_bytes ? stride : stride + 64 / kernels->element_size;
}

/* Compares the vector operations for a row, forward and in the gradient. Dot products pay about
 * five more for each output, to add their lanes. */
static bool is_narrow(const nnc_kernels *kernels, size_t inputs, size_t outputs) {
    if (outputs == 1) return true;
    if (outputs >= 2 * kernels->lanes) return false;
    size_t along_outputs = 2 * inputs * nnc_divide_up(outputs, kernels->lanes);
    return outputs * (2 * nnc_divide_up(inputs, kernels->lanes) + 5) < along_outputs;
}

static void place_inputs(nnc_stage *stage, const nnc_input *inputs) {
    for (size_t j = stage->columns, place = stage->width, run = 0; j-- > 0;) {
        nnc_input *input = &stage->inputs[j];
        *input = inputs[j];
        input->place = place -= input_width(input);
        input->run = run = input->categories || input->flags_missing ? 0 : run + 1;
    }
}

static void place_layers(nnc_layout *layout, const nnc_architecture *a) {
    const nnc_kernels *kernels = layout->kernels;
    const size_t line = NNC_ALIGNMENT / kernels->element_size;
    size_t used = 0;
    for (size_t l = 0; l < a->layer_count; l++) {
        nnc_layer *layer = &layout->layers[l];
        *layer = (nnc_layer){
            .inputs = a->sizes[l], .outputs = a->sizes[l + 1], .activation = a->activations[l]};
        layer->narrow = is_narrow(kernels, layer->inputs, layer->outputs);
        nnc_block stored = nnc_weights_of(layer);
        /* Weights of exactly one panel are best left without gaps. */
        layer->stride = stride_for(kernels, stored.columns.count, 1024);
        layer->weights = used;
        layer->biases = nnc_round_up(used + stored.rows.count * layer->stride, line);
        used = layer->biases + nnc_round_up(layer->outputs, line);
        layout->row_cost +=
            (stored.rows.count + 16) * nnc_divide_up(stored.columns.count, kernels->lanes);
    }
    layout->parameter_bytes = used * kernels->element_size;
    for (size_t l = 0; l <= a->layer_count; l++) {
        bool lone_output = l == a->layer_count && a->sizes[l] == 1;
        size_t stride = stride_for(kernels, a->sizes[l], 512);
        layout->slots[l] = (nnc_slot){layout->row_width, lone_output ? 1 : stride};
        layout->row_width += stride;
        layout->widest = nnc_max(layout->widest, stride);
    }
}

nnc_status nnc_layout_create(const nnc_architecture *a, nnc_type type, size_t rank,
                             nnc_layout **result) {
    if ((unsigned)type > NNC_FLOAT64 || !nnc_kernels_ranked(rank, type))
        return NNC_INVALID_ARGUMENT;
    nnc_status status = check(a);
    if (status != NNC_OK) return status;
    const size_t input_count = a->inputs ? a->columns : 0;
    nnc_layout *layout =
        nnc_allocate(sizeof *layout + a->layer_count * sizeof(nnc_layer) +
                         (a->layer_count + 1) * sizeof(nnc_slot) + input_count * sizeof(nnc_input),
                     true);
    if (!layout) return NNC_OUT_OF_MEMORY;
    layout->kernels = nnc_kernels_ranked(rank, type);
    layout->float64 = nnc_kernels_ranked(rank, NNC_FLOAT64);
    /* The rest of the cache is for the rows that stream past the panel. */
    layout->cached_bytes = nnc_l1_cache_bytes() * 3 / 4;
    layout->layer_count = a->layer_count;
    layout->layers = (nnc_layer *)(layout + 1);
    layout->slots = (nnc_slot *)(layout->layers + a->layer_count);
    layout->stage =
        (nnc_stage){.columns = a->inputs ? a->columns : a->sizes[0], .width = a->sizes[0]};
    if (a->inputs) {
        layout->stage.inputs = (nnc_input *)(layout->slots + a->layer_count + 1);
        place_inputs(&layout->stage, a->inputs);
    }
    place_layers(layout, a);
    *result = layout;
    return NNC_OK;
}

static void import_rows(const nnc_layout *layout, const void *from, size_t rows, size_t width,
                        nnc_matrix to) {
    nnc_rows source = nnc_rows_at(from, (nnc_element)layout->kernels->type, width, width);
    layout->kernels->read_rows(&source, (nnc_selection){NULL, 0, rows}, to);
}

void nnc_import_layer(const nnc_layout *layout, size_t index, const void *weights,
                      const void *biases, void *parameters) {
    const nnc_layer *layer = &layout->layers[index];
    nnc_matrix stored = {nnc_element_at(layout, parameters, layer->weights), layer->stride};
    nnc_matrix given = {(void *)weights, layer->inputs};
    if (layer->narrow)
        import_rows(layout, weights, layer->outputs, layer->inputs, stored);
    else
        layout->kernels->transpose(given, layer->outputs, layer->inputs, stored, true);
    import_rows(layout, biases, 1, layer->outputs,
                (nnc_matrix){nnc_element_at(layout, parameters, layer->biases), 0});
}

void nnc_import(const nnc_layout *layout, const void *flat, void *parameters) {
    for (size_t l = 0; l < layout->layer_count; l++) {
        const nnc_layer *layer = &layout->layers[l];
        const void *biases = nnc_element_at(layout, flat, layer->outputs * layer->inputs);
        nnc_import_layer(layout, l, flat, biases, parameters);
        flat = nnc_element_at(layout, biases, layer->outputs);
    }
}

void nnc_export(const nnc_layout *layout, const void *parameters, void *flat) {
    const nnc_kernels *kernels = layout->kernels;
    for (size_t l = 0; l < layout->layer_count; l++) {
        const nnc_layer *layer = &layout->layers[l];
        nnc_matrix stored = {nnc_element_at(layout, parameters, layer->weights), layer->stride};
        nnc_matrix weights = {flat, layer->inputs};
        if (layer->narrow)
            kernels->write_rows(stored, layer->outputs, layer->inputs, weights);
        else
            kernels->transpose(stored, layer->inputs, layer->outputs, weights, false);
        flat = nnc_element_at(layout, flat, layer->outputs * layer->inputs);
        stored.data = nnc_element_at(layout, parameters, layer->biases);
        kernels->write_rows(stored, 1, layer->outputs, (nnc_matrix){flat, 0});
        flat = nnc_element_at(layout, flat, layer->outputs);
    }
}
