/* libFuzzer's target. An input's first byte says what the rest is:
 *
 *   0   a description, around which a file is built whose tensors fit it
 *   1   a whole file, whose checksum is made right
 *   2   the text of a cell, or a name
 *   3   a whole file, left as it is
 *
 * Whatever loads is then used in every way. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "nnc.h"

static void require(bool condition) {
    if (!condition) abort();
}

static void look_up(const nnc_model *model, const char *text) {
    const ptrdiff_t found = nnc_find_column(model, text), label = nnc_find_label(model, text);
    require(found == -1 || nnc_column_name(model, (size_t)found));
    require(label == -1 || nnc_label_name(model, (size_t)label));
    for (size_t j = 0; j < nnc_model_inputs(model) && j < 16; j++) {
        double value = 0;
        const nnc_status status = nnc_encode(model, j, text, &value);
        require((status == NNC_OK || status == NNC_BAD_TEXT) && !isinf(value));
        if (nnc_column_kind(model, j) == NNC_CATEGORY && !isnan(value))
            require(nnc_category_name(model, j, (size_t)value));
    }
}

static void use(const nnc_model *model) {
    enum { ROWS = 2 };
    const size_t size = nnc_model_type(model) == NNC_FLOAT32 ? 4 : 8;
    const size_t inputs = nnc_model_inputs(model), outputs = nnc_model_outputs(model);
    void *input = calloc(ROWS * inputs, size), *output = malloc(ROWS * outputs * size);
    void *jacobian = malloc(outputs * inputs * size), *scratch = malloc(nnc_scratch_size(model));
    /* One or the other, for speed. */
    const nnc_status status = inputs % 2 ? nnc_predict(model, input, ROWS, output, scratch)
                                         : nnc_jacobian(model, input, 1, output, jacobian, scratch);
    require(status == NNC_OK || status == NNC_NOT_FINITE);
    free(input), free(output), free(jacobian), free(scratch);
    look_up(model, nnc_column_name(model, inputs - 1));
    look_up(model, nnc_label_name(model, outputs - 1));
    look_up(model, " 3.0");
}

static nnc_model *load(model_file file) {
    nnc_model *model;
    const nnc_status status = nnc_model_load_memory(file.bytes, file.size, &model);
    require(model ? status == NNC_OK
                  : status == NNC_BAD_FILE || status == NNC_NEWER_FILE || status == NNC_TOO_LARGE);
    free(file.bytes);
    return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size-- == 0) return 0;
    const int form = *data++ % 4;
    char *bytes = memcpy(calloc(size + (form % 2 == 0), 1), data, size);
    if (form == 2) {
        static nnc_model *table;
        if (!table) table = load(file_for(samples[REGRESSION]));
        look_up(table, bytes);
    } else {
        if (form == 1 && size >= 4) seal((model_file){bytes, size});
        nnc_model *model = load(form ? (model_file){bytes, size} : file_for(bytes));
        if (model) use(model);
        nnc_model_free(model);
    }
    if (form % 2 == 0) free(bytes);
    return 0;
}
