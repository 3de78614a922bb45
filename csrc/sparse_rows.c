#include "sparse_rows.h"

#include <math.h>
#include <string.h>

enum {
    AT_ONCE = 64,
    ZEROS_A_TERM = 32 /* that take as long in a dense row as a term does in a list */
};

size_t nnc_list_room(const nnc_layout *layout, const nnc_source *source) {
    const nnc_rows *rows = &source->rows;
    if (!rows->starts || !layout->plain_numbers) return 0;
    const size_t centred = source->scaling ? source->scaling->centred_count : 0;
    const bool pays = rows->mean_length + centred <= rows->columns / ZEROS_A_TERM;
    return pays ? nnc_min(rows->longest + centred, rows->columns) + 1 : 0;
}

/* A row's stored values in the order of their columns, with zeros for some other columns. */
typedef struct {
    const nnc_rows *rows;
    int64_t next, end;
    const int64_t *zeros, *zeros_end;
} reader;

typedef struct {
    size_t count, columns[AT_ONCE];
    double values[AT_ONCE];
} values;

static reader read_row(const nnc_rows *rows, ptrdiff_t row) {
    return (reader){.rows = rows, .next = rows->starts[row], .end = rows->starts[row + 1]};
}

static double stored_value(const nnc_rows *rows, int64_t index) {
    const char *address = rows->data + index * rows->column_stride;
    float single;
    double twice;
    if (rows->element == NNC_F32) return memcpy(&single, address, sizeof single), single;
    return memcpy(&twice, address, sizeof twice), twice;
}

static size_t stored_column(const nnc_rows *rows, int64_t index) {
    return nnc_min((uint32_t)rows->positions[index], rows->columns - 1);
}

/* False if there are no more. */
static bool take_values(reader *r, values *taken) {
    size_t count = 0;
    for (; count < AT_ONCE && (r->next < r->end || r->zeros != r->zeros_end); count++) {
        const size_t stored = r->next < r->end ? stored_column(r->rows, r->next) : SIZE_MAX;
        const size_t zero = r->zeros != r->zeros_end ? (size_t)*r->zeros : SIZE_MAX;
        taken->columns[count] = nnc_min(stored, zero);
        taken->values[count] = stored <= zero ? stored_value(r->rows, r->next++) : 0;
        if (zero <= stored) r->zeros++;
    }
    return (taken->count = count) > 0;
}

static bool scale_values(const nnc_layout *layout, const nnc_scaling *scaling, values *v) {
    double centre[AT_ONCE], factor[AT_ONCE], soft_clip[AT_ONCE];
    for (size_t k = 0; k < v->count; k++) {
        const size_t j = v->columns[k];
        centre[k] = scaling->centre[j], factor[k] = scaling->inverse_scale[j];
        soft_clip[k] = scaling->soft_clip[j];
    }
    for (size_t k = v->count; k < nnc_padded(layout->float64, v->count); k++) v->values[k] = 0;
    return layout->float64->scale(
        &(nnc_scaling){.centre = centre, .inverse_scale = factor, .soft_clip = soft_clip},
        (nnc_matrix){v->values, 0}, 1, v->count, NULL);
}

bool nnc_scatter_row(const nnc_layout *layout, const nnc_source *source, ptrdiff_t row, void *to) {
    values v;
    for (reader r = read_row(&source->rows, row); take_values(&r, &v);) {
        if (!scale_values(layout, source->scaling, &v)) return false;
        for (size_t k = 0; k < v.count; k++) {
            if (layout->kernels->type == NNC_FLOAT32)
                ((float *)to)[v.columns[k]] = (float)v.values[k];
            else
                ((double *)to)[v.columns[k]] = v.values[k];
        }
    }
    return true;
}

/* A list being written. Its last place is kept for the mark of its end. */
typedef struct {
    void *terms;
    bool single;
    size_t next, last, least_input;
} writer;

static void write_term(const writer *w, size_t input, double value) {
    if (w->single)
        ((nnc_term32 *)w->terms)[w->next] = (nnc_term32){(uint32_t)input, (float)value};
    else
        ((nnc_term64 *)w->terms)[w->next] = (nnc_term64){(uint32_t)input, value};
}

/* A term is out of order, or past the room, only if another thread is changing the matrix. */
static inline void append(writer *w, size_t input, double value) {
    if (input < w->least_input || w->next == w->last) return;
    write_term(w, input, value);
    w->next++, w->least_input = input + 1;
}

bool nnc_list_row(const nnc_layout *layout, const nnc_source *source, ptrdiff_t row,
                  nnc_matrix lists, size_t place) {
    const nnc_scaling *scaling = source->scaling;
    const nnc_input *inputs = layout->stage.inputs;
    reader r = read_row(&source->rows, row);
    if (scaling && scaling->centred_count)
        r.zeros = scaling->centred, r.zeros_end = r.zeros + scaling->centred_count;
    writer w = {.terms = lists.data,
                .single = layout->kernels->type == NNC_FLOAT32,
                .next = place * lists.stride,
                .last = (place + 1) * lists.stride - 1};
    if (!scaling && !inputs) {
        const nnc_rows rows = source->rows; /* a copy, which no term can overwrite */
        for (int64_t k = r.next; k < r.end; k++)
            append(&w, stored_column(&rows, k), stored_value(&rows, k));
        r.next = r.end;
    }
    for (values v; take_values(&r, &v);) {
        if (scaling && !scale_values(layout, scaling, &v)) return false;
        for (size_t k = 0; k < v.count; k++) {
            const size_t j = v.columns[k];
            if (!inputs || !isnan(v.values[k]))
                append(&w, inputs ? inputs[j].place : j, v.values[k]);
            else if (inputs[j].flags_missing)
                append(&w, inputs[j].place + 1, 1);
        }
    }
    write_term(&w, NNC_NO_INPUT, 0);
    return true;
}
