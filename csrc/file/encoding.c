/* A table's columns and target, from the file.
 *
 * It all goes into one allocation. So the reading runs twice: first with an arena that has no
 * memory, to check the description and count the bytes, and then to fill them. */
#include "encoding.h"

#include <stdlib.h>
#include <string.h>

/* Indexed by the enumerations, but for NNC_NETWORK. */
static const char *const TASKS[] = {"regression", "binary", "multiclass", "multilabel", NULL};
static const char *const KINDS[] = {"number",   "boolean", "date", "duration",
                                    "category", "ignored", NULL};
static const char *const NOTATIONS[] = {
    "", "1,234.5", "1.234,5", "day/month/year", "month/day/year", NULL};

typedef struct {
    nnc_arena arena;
    char *text; /* where the next name goes; NULL while counting */
} room;

/* A vocabulary in the making. */
typedef struct {
    const char **names;
    nnc_spelling *spellings;
    size_t count, spelling_count;
} draft;

static draft begin(room *r, size_t names, size_t aliases) {
    draft d = {.count = names};
    d.names = nnc_carve(&r->arena, names * sizeof *d.names);
    d.spellings = nnc_carve(&r->arena, (names + aliases) * sizeof *d.spellings);
    return d;
}

/* The names come first, in order, and then their aliases. */
static void add(room *r, draft *d, nnc_json text, size_t index) {
    if (!r->text) return;
    if (d->spelling_count < d->count) d->names[index] = r->text;
    d->spellings[d->spelling_count++] = (nnc_spelling){r->text, index};
    r->text += nnc_json_text(text, r->text) + 1;
}

static bool add_names(room *r, draft *d, nnc_json names) {
    size_t index = 0;
    for (nnc_json name = nnc_json_first(names); name; name = nnc_json_next(name)) {
        if (!nnc_json_is_string(name)) return false;
        add(r, d, name, index++);
    }
    return true;
}

static int by_text(const void *a, const void *b) {
    return strcmp(((const nnc_spelling *)a)->text, ((const nnc_spelling *)b)->text);
}

static nnc_vocabulary finish(draft d) {
    if (d.spelling_count) qsort(d.spellings, d.spelling_count, sizeof *d.spellings, by_text);
    return (nnc_vocabulary){d.names, d.count, d.spellings, d.spelling_count};
}

static bool is_list_or_absent(nnc_json value) { return !value || nnc_json_is_array(value); }

static bool add_aliases(room *r, draft *d, nnc_json aliases) {
    for (nnc_json alias = nnc_json_first(aliases); alias; alias = nnc_json_next(alias)) {
        const nnc_json text = nnc_json_first(alias);
        size_t index;
        if (nnc_json_length(alias) != 2 || !nnc_json_is_string(text) ||
            !nnc_json_size(nnc_json_next(text), &index) || index >= d->count)
            return false;
        add(r, d, text, index);
    }
    return true;
}

static bool read_categories(room *r, nnc_json entry, nnc_vocabulary *categories) {
    const nnc_json names = nnc_json_member(entry, "categories");
    const nnc_json aliases = nnc_json_member(entry, "aliases");
    const nnc_json variants = nnc_json_member(entry, "variants");
    if (!is_list_or_absent(names) || !is_list_or_absent(aliases) || !is_list_or_absent(variants))
        return false;
    draft d =
        begin(r, nnc_json_length(names), nnc_json_length(aliases) + nnc_json_length(variants));
    if (!add_names(r, &d, names) || !add_aliases(r, &d, aliases) || !add_aliases(r, &d, variants))
        return false;
    *categories = finish(d);
    return true;
}

static bool read_column(room *r, nnc_json entry, size_t categories, nnc_column *column) {
    const nnc_json written = nnc_json_member(entry, "notation");
    const int kind = nnc_json_choice(nnc_json_member(entry, "kind"), KINDS);
    const int notation = written ? nnc_json_choice(written, NOTATIONS) : NNC_NO_NOTATION;
    if (kind < 0 || notation < 0 || !read_categories(r, entry, &column->categories)) return false;
    column->kind = (nnc_kind)kind, column->notation = (nnc_notation)notation;
    return column->categories.count == categories && (kind == NNC_CATEGORY) == (categories > 0);
}

static bool read_columns(room *r, nnc_json entries, const nnc_stage *stage, nnc_table *table) {
    if (nnc_json_length(entries) != stage->columns) return false;
    nnc_column *columns = nnc_carve(&r->arena, stage->columns * sizeof *columns), counted;
    draft names = begin(r, stage->columns, 0);
    nnc_json entry = nnc_json_first(entries);
    for (size_t j = 0; j < stage->columns; j++, entry = nnc_json_next(entry)) {
        const size_t categories = stage->inputs ? stage->inputs[j].categories : 0;
        if (!read_column(r, entry, categories, columns ? &columns[j] : &counted)) return false;
        add(r, &names, nnc_json_member(entry, "name"), j);
    }
    table->columns = columns, table->column_names = finish(names);
    return true;
}

static bool read_target(room *r, nnc_json target, const nnc_layer *last, nnc_table *table) {
    const int task = nnc_json_choice(nnc_json_member(target, "task"), TASKS);
    const nnc_json names = nnc_json_member(target, "labels");
    draft labels = begin(r, nnc_json_length(names), 0);
    if (task < 0 || !nnc_json_is_array(names) || !add_names(r, &labels, names)) return false;
    table->task = (nnc_task_kind)(NNC_REGRESSION + task), table->labels = finish(labels);
    if (table->task == NNC_REGRESSION) return labels.count == 0;
    if (last->activation != NNC_SIGMOID && last->activation != NNC_SOFTMAX) return false;
    return table->task == NNC_BINARY ? labels.count == 2 && last->outputs == 1
                                     : labels.count == last->outputs;
}

static bool read_names(room *r, nnc_json description, nnc_model *model) {
    const nnc_layout *layout = model->layout;
    return read_columns(r, nnc_json_member(description, "columns"), &layout->stage,
                        &model->table) &&
           read_target(r, nnc_json_member(description, "target"), nnc_last_layer(layout),
                       &model->table);
}

/* `scaling` has rows of centres, scales and soft clips; `outputs` of scales and offsets. */
static void place_numbers(nnc_arena *arena, const double *scaling, const double *outputs,
                          nnc_model *model) {
    const size_t columns = model->layout->stage.columns, members = model->predictor.members;
    const size_t width = nnc_last_layer(model->layout)->outputs;
    double *in = nnc_carve(arena, 3 * columns * sizeof *in);
    double *out = nnc_carve(arena, 2 * width * sizeof *out);
    void **parameters = nnc_carve(arena, members * sizeof *parameters);
    if (!arena->base) return;
    memcpy(in, scaling, 3 * columns * sizeof *in);
    memcpy(out, outputs, 2 * width * sizeof *out);
    /* A column that never varied has the scale 0, and is silenced. */
    for (double *scale = in + columns; scale < in + 2 * columns; scale++)
        *scale = 1 / (*scale != 0 ? *scale : 1e300);
    for (size_t m = 0; m < members; m++)
        parameters[m] = (char *)model->parameters + m * model->layout->parameter_bytes;
    model->table.scaling =
        (nnc_scaling){.centre = in, .inverse_scale = in + columns, .soft_clip = in + 2 * columns};
    model->predictor.parameters = parameters;
    model->predictor.scale = out, model->predictor.offset = out + width;
}

nnc_status nnc_read_encoding(const nnc_container *file, nnc_model *model) {
    size_t scaling_rows, output_rows;
    const double *scaling = nnc_container_matrix(file, "column_scaling", NNC_FLOAT64,
                                                 model->layout->stage.columns, &scaling_rows);
    const double *outputs = nnc_container_matrix(
        file, "target_scaling", NNC_FLOAT64, nnc_last_layer(model->layout)->outputs, &output_rows);
    room r = {{NULL, 0}, NULL};
    if (!scaling || scaling_rows != 3 || !outputs || output_rows != 2 ||
        !read_names(&r, file->description, model))
        return NNC_BAD_FILE;
    place_numbers(&r.arena, scaling, outputs, model);

    /* No name, with its NUL, is longer than the JSON around it. */
    char *memory = model->table.memory = nnc_allocate(r.arena.used + file->description_size, false);
    if (!memory) return NNC_OUT_OF_MEMORY;
    r = (room){{memory, 0}, memory + r.arena.used};
    read_names(&r, file->description, model);
    place_numbers(&r.arena, scaling, outputs, model);
    return NNC_OK;
}
