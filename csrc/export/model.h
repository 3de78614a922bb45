/* The functions that an exported model has. export_c defines the constants, run_stage and
 * run_layers, and a float64 copy of scale.h whose names end in _f64. */

#if DBL_MANT_DIG < 53
#error "A table's columns are scaled in double, which must have 64 bits"
#endif

static bool scale_row(const double *input, real *columns) {
    for (size_t j = 0; j < COLUMN_COUNT; j++) {
        const double *scaling = SCALING[j], softness = softness_of_f64(scaling[2]);
        double slope;
        if (infinite_in_f64(input[j]) > 0) return false;
        columns[j] =
            (real)scaled_f64(input[j], scaling[0], scaling[1], softness > 0, softness, &slope);
    }
    return true;
}

int NAME_predict(const double *input, double *output) {
    real columns[COLUMN_COUNT + 4] = {0}; /* GCC cannot tell that no vector passes the end */
    real expanded[STAGE_ROOM], values[2 * ROOM];
    if (!input || !output || !scale_row(input, columns)) return 1;
    for (size_t member = 0; member < MEMBERS; member++) {
        const real *first = run_stage(member, columns, expanded);
        const real *outputs = run_layers(PARAMETERS[member], first, values);
        if (!outputs) return 1;
        for (size_t k = 0; k < OUTPUTS; k++)
            output[k] = (double)outputs[k] + (member ? output[k] : 0);
    }
    for (size_t k = 0; k < OUTPUTS; k++)
        output[k] = TARGET_SCALING[k][1] + TARGET_SCALING[k][0] * (output[k] / (double)MEMBERS);
    if (TASK == NNC_BINARY || TASK == NNC_MULTILABEL) hold_below_one(output, OUTPUTS, sizeof(real));
    if (TASK == NNC_BINARY) both_probabilities(output[0], output);
    return TASK == NNC_MULTICLASS && !(normalise(output, OUTPUTS) > 0);
}

int NAME_encode(size_t column, const char *text, double *input) {
    double value;
    if (column >= COLUMN_COUNT || !input || !read_cell(&COLUMNS[column], text, &value)) return 1;
    *input = value;
    return 0;
}

const char *NAME_column_name(size_t column) { return name_at(&COLUMN_NAMES, column); }
ptrdiff_t NAME_find_column(const char *name) { return find_name(&COLUMN_NAMES, name); }

const char *NAME_category_name(size_t column, size_t category) {
    return column < COLUMN_COUNT ? name_at(&COLUMNS[column].categories, category) : NULL;
}

ptrdiff_t NAME_find_category(size_t column, const char *name) {
    return column < COLUMN_COUNT ? find_name(&COLUMNS[column].categories, name) : -1;
}

const char *NAME_label_name(size_t output) { return name_at(&LABELS, output); }
ptrdiff_t NAME_find_label(const char *name) { return find_name(&LABELS, name); }
