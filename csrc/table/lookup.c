/* The public interface: a table's names, and its cells. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "../model.h"
#include "text.h"
#include "cells.h"

/* A plain network's inputs are numbers. */
static const nnc_column *column_at(const nnc_model *model, size_t column) {
    static const nnc_column number = {.kind = NNC_NUMBER}, none = {.kind = NNC_IGNORED};
    if (column >= nnc_model_inputs(model)) return &none;
    return model->table.columns ? &model->table.columns[column] : &number;
}

const char *nnc_column_name(const nnc_model *model, size_t column) {
    if (!model->table.columns && column < nnc_model_inputs(model)) return "";
    return name_at(&model->table.column_names, column);
}

nnc_kind nnc_column_kind(const nnc_model *model, size_t column) {
    return column_at(model, column)->kind;
}

ptrdiff_t nnc_find_column(const nnc_model *model, const char *name) {
    return find_name(&model->table.column_names, name);
}

const char *nnc_category_name(const nnc_model *model, size_t column, size_t category) {
    return name_at(&column_at(model, column)->categories, category);
}

ptrdiff_t nnc_find_category(const nnc_model *model, size_t column, const char *name) {
    return find_name(&column_at(model, column)->categories, name);
}

const char *nnc_label_name(const nnc_model *model, size_t output) {
    return name_at(&model->table.labels, output);
}

ptrdiff_t nnc_find_label(const nnc_model *model, const char *name) {
    return find_name(&model->table.labels, name);
}

nnc_status nnc_encode(const nnc_model *model, size_t column, const char *text, double *input) {
    if (!model || !input || column >= nnc_model_inputs(model)) return NNC_INVALID_ARGUMENT;
    double value;
    if (!read_cell(column_at(model, column), text, &value)) return NNC_BAD_TEXT;
    *input = value;
    return NNC_OK;
}
