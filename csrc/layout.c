#include "layout.h"

#include <string.h>

#include "cpu.h"

static size_t input_width(const nnc_input *input) {
    return input->categories ? input->categories
                             : 1 + (size_t)input->embedded * NNC_MIXTURES + input->flags_missing;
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
            if (a->inputs[j].categories && a->inputs[j].embedded) return NNC_INVALID_ARGUMENT;
            width += input_width(&a->inputs[j]);
            parameters += a->inputs[j].embedded ? NNC_EMBEDDING_SIZE : 0;
        }
        if (width != a->sizes[0]) return NNC_INVALID_ARGUMENT;
    }
    /* Where size_t has 32 bits, padded bytes must fit as well. */
    return parameters > NNC_MAX_PARAMETERS || parameters > SIZE_MAX / 256 ? NNC_TOO_LARGE : NNC_OK;
}

/* Rows a multiple of 512 bytes apart would crowd into a few sets of the cache. */
static size_t stride_for(const nnc_kernels *kernels, size_t width) {
    size_t stride = nnc_padded(kernels, width);
    return stride * kernels->element_size % 512 ? stride : stride + 64 / kernels->element_size;
}

/* Compares the vector operations for a row, forward and in the gradient. Dot products pay about
 * five more for each output, to add their lanes. */
static bool is_narrow(const nnc_kernels *kernels, size_t inputs, size_t outputs, bool rectified) {
    if (outputs == 1) return true;
    if (outputs >= nnc_narrow_limit(kernels->lanes, kernels->element_size)) return false;
    /* Past two vectors, skipping zeros gains too, so dots have to win by a margin, and on inputs
     * that are not a ReLU's. */
    const bool is_few = outputs < 2 * kernels->lanes;
    if (!is_few && rectified) return false;
    /* A tile of long dot products outgrows the L1 cache, which costs more than a part vector. */
    if (outputs > kernels->lanes && inputs * kernels->element_size > 3200) return false;
    size_t along_outputs = 2 * inputs * nnc_divide_up(outputs, kernels->lanes);
    if (!is_few) along_outputs -= along_outputs / 15;
    return outputs * (2 * nnc_divide_up(inputs, kernels->lanes) + 5) < along_outputs;
}

/* A second panel of one vector leaves three eighths of the memory as gaps. That pays only in a
 * layer so large that threads each take a panel. */
static bool lies_in_panels(const nnc_kernels *kernels, const nnc_layer *layer) {
    const size_t panel = nnc_panel(kernels), width = nnc_padded(kernels, layer->outputs);
    if (layer->narrow || width <= panel) return false;
    return width > panel + kernels->lanes ||
           layer->inputs * width * kernels->element_size > 512 << 10;
}

/* The most units whose values would lie across the rows. A narrow first layer's inputs do not. */
static size_t width_across(const nnc_layout *layout) {
    size_t width = layout->layers->narrow ? 0 : layout->layers->inputs;
    for (size_t l = 0; l < layout->layer_count; l++)
        width = nnc_max(width, layout->layers[l].outputs);
    return width;
}

/* Compares the operations for a vector of rows, with each step's cost as measured, in
 * multiply-adds. */
static bool is_quicker_across(const nnc_layout *layout) {
    const nnc_kernels *kernels = layout->kernels;
    const nnc_layer *first = layout->layers, *last = nnc_last_layer(layout);
    const size_t lanes = kernels->lanes;
    const bool is_long = first->inputs > 128 && !first->narrow; /* for the L1 cache */
    /* A few units have no time to fetch long rows, and larger layers outgrow the L2 cache. */
    if (first->outputs <= (is_long ? 16 : 1) || width_across(layout) > 512 ||
        layout->parameter_bytes > 256 << 10 ||
        (last->activation == NNC_SOFTMAX && last->outputs > nnc_panel(kernels)))
        return false;
    /* The transpositions, in and out, and the calls. */
    size_t across = (is_long ? 8 : 5) * nnc_round_up(first->inputs, 4) * !first->narrow +
                    7 * nnc_padded(kernels, last->outputs) * (last->outputs > 1) + 20;
    size_t along =
        4 * lanes + (last->activation == NNC_SOFTMAX) * 24 * nnc_padded(kernels, last->outputs);
    for (const nnc_layer *layer = first; layer <= last; layer++) {
        const size_t inputs = layer->inputs, outputs = layer->outputs,
                     padded = nnc_padded(kernels, outputs);
        const bool is_smooth = layer < last && layer->activation != NNC_RELU;
        const size_t activation = is_smooth ? 18 : 4;
        const bool skips = layer > first && layer[-1].activation == NNC_RELU &&
                           padded > nnc_panel(kernels) && inputs >= 32;
        across += outputs * (activation - 4 * is_smooth + inputs + 2 * lanes * layer->narrow);
        if (layer->narrow)
            along += outputs * (nnc_padded(kernels, inputs) + 3 * lanes) +
                     (outputs > 1) * padded * (activation + 20);
        else
            along += padded * (activation + inputs * (skips ? 3 : padded == lanes ? 5 : 4) / 4);
    }
    return across < along;
}

/* As many rows as the L1 cache holds go through each layer together, to repay the calls. */
static void plan_across(nnc_layout *layout) {
    const size_t panel = nnc_panel(layout->kernels);
    layout->across = width_across(layout);
    const size_t bytes = 2 * layout->across * panel * layout->kernels->element_size;
    layout->step_rows = nnc_clamp(layout->cached_bytes / bytes, 1, 256 / panel) * panel;
}

/* The embeddings follow the layers. */
static void place_inputs(nnc_layout *layout, const nnc_input *given, nnc_input *inputs) {
    nnc_stage *stage = &layout->stage;
    stage->inputs = inputs;
    stage->learned = layout->parameter_bytes / layout->kernels->element_size;
    for (size_t j = 0, place = 0; j < stage->columns; place += input_width(&given[j++])) {
        inputs[j] = given[j];
        inputs[j].place = place, inputs[j].learned = stage->learned + stage->learned_count;
        layout->plain_numbers &= !given[j].embedded && !given[j].categories;
        if (given[j].embedded) stage->learned_count += NNC_EMBEDDING_SIZE;
    }
    for (size_t j = stage->columns, run = 0; j-- > 0;)
        inputs[j].run = run = input_width(&inputs[j]) > 1 || inputs[j].categories ? 0 : run + 1;
    layout->parameter_count += stage->learned_count;
    layout->parameter_bytes += stage->learned_count * layout->kernels->element_size;
    layout->row_cost += 6 * stage->learned_count / layout->kernels->lanes;
}

static void place_layers(nnc_layout *layout, const nnc_architecture *a) {
    const nnc_kernels *kernels = layout->kernels;
    const size_t line = NNC_ALIGNMENT / kernels->element_size;
    size_t used = 0, filled = 0;
    for (size_t l = 0; l < a->layer_count; l++) {
        nnc_layer *layer = &layout->layers[l];
        *layer = (nnc_layer){
            .inputs = a->sizes[l], .outputs = a->sizes[l + 1], .activation = a->activations[l]};
        layer->narrow = is_narrow(kernels, layer->inputs, layer->outputs,
                                  l && layer[-1].activation == NNC_RELU);
        nnc_block stored = nnc_weights_of(layer);
        const size_t panel = nnc_panel(kernels), columns = stored.columns.count;
        const bool in_panels = lies_in_panels(kernels, layer);
        layer->stride = in_panels ? panel : stride_for(kernels, columns);
        layer->panel_stride = in_panels ? stored.rows.count * panel : panel;
        layout->parameter_count += (layer->inputs + 1) * layer->outputs;
        const size_t weights =
            stored.rows.count * (in_panels ? nnc_round_up(columns, panel) : layer->stride);
        layer->weights =
            weights * kernels->element_size > NNC_TINY_BYTES ? nnc_round_up(used, line) : used;
        layer->biases = layer->weights + weights;
        used = layer->biases + nnc_padded(kernels, layer->outputs);
        filled +=
            stored.rows.count * nnc_padded(kernels, columns) + nnc_padded(kernels, layer->outputs);
        layout->row_cost += nnc_layer_cost(kernels, layer);
    }
    layout->parameter_bytes = used * kernels->element_size;
    layout->gapless = filled == used;
    for (size_t l = 0; l <= a->layer_count; l++) {
        bool lone_output = l == a->layer_count && a->sizes[l] == 1;
        size_t stride = stride_for(kernels, a->sizes[l]);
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
    layout->plain_numbers = true;
    place_layers(layout, a);
    if (is_quicker_across(layout)) plan_across(layout);
    if (a->inputs)
        place_inputs(layout, a->inputs, (nnc_input *)(layout->slots + a->layer_count + 1));
    *result = layout;
    return NNC_OK;
}

bool nnc_each_piece(const nnc_layout *layout, size_t index, nnc_block weights, nnc_visitor visit,
                    void *context) {
    const nnc_layer *layer = &layout->layers[index];
    const size_t panel = nnc_panel(layout->kernels),
                 end = weights.columns.first + weights.columns.count;
    bool result = true;
    if (!weights.rows.count || !weights.columns.count) return result;
    for (size_t j = weights.columns.first; j < end; j += panel) {
        size_t offset =
            layer->weights + j / panel * layer->panel_stride + weights.rows.first * layer->stride;
        result &= visit(
            context, layer, j,
            (nnc_piece){offset, weights.rows.count, nnc_min(end - j, panel), layer->stride, false});
        if (weights.rows.first == 0 && (!layer->narrow || j == 0))
            result &= visit(
                context, layer, j,
                (nnc_piece){layer->biases + j, 1, nnc_min(layer->outputs - j, panel), panel, true});
    }
    return result;
}

/* One layer's weights, [outputs][inputs], and biases, to or from the parameters. */
typedef struct {
    const nnc_layout *layout;
    bool importing;
    const void *weights, *biases, *parameters;
} transfer;

static bool move_piece(void *context, const nnc_layer *layer, size_t column, nnc_piece piece) {
    const transfer *t = context;
    const nnc_kernels *kernels = t->layout->kernels;
    const nnc_matrix stored = {nnc_element_at(t->layout, t->parameters, piece.offset),
                               piece.stride};
    if (!piece.biases && !layer->narrow) {
        nnc_matrix plain = {nnc_element_at(t->layout, t->weights, column * layer->inputs),
                            layer->inputs};
        if (t->importing)
            kernels->transpose(plain, piece.columns, piece.rows, stored, true);
        else
            kernels->transpose(stored, piece.rows, piece.columns, plain, false);
        return true;
    }
    nnc_matrix plain = {nnc_element_at(t->layout, piece.biases ? t->biases : t->weights, column),
                        layer->inputs};
    nnc_rows rows =
        nnc_rows_at(plain.data, (nnc_element)kernels->type, piece.columns, plain.stride);
    if (t->importing)
        kernels->read_rows(&rows, nnc_in_order(0, piece.rows), stored);
    else
        kernels->write_rows(stored, piece.rows, piece.columns, plain);
    return true;
}

void nnc_import_layer(const nnc_layout *layout, size_t index, const void *weights,
                      const void *biases, void *parameters) {
    transfer t = {layout, true, weights, biases, parameters};
    nnc_each_piece(layout, index, nnc_weights_of(&layout->layers[index]), move_piece, &t);
}

static void move_all(const nnc_layout *layout, bool importing, const void *flat,
                     const void *parameters) {
    for (size_t l = 0; l < layout->layer_count; l++) {
        const nnc_layer *layer = &layout->layers[l];
        transfer t = {layout, importing, flat,
                      nnc_element_at(layout, flat, layer->outputs * layer->inputs), parameters};
        nnc_each_piece(layout, l, nnc_weights_of(layer), move_piece, &t);
        flat = nnc_element_at(layout, t.biases, layer->outputs);
    }
    void *learned = nnc_element_at(layout, parameters, layout->stage.learned);
    memcpy(importing ? learned : (void *)flat, importing ? flat : learned,
           layout->stage.learned_count * layout->kernels->element_size);
}

void nnc_import(const nnc_layout *layout, const void *flat, void *parameters) {
    move_all(layout, true, flat, parameters);
}

void nnc_export(const nnc_layout *layout, const void *parameters, void *flat) {
    move_all(layout, false, flat, parameters);
}
