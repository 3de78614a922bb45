#include "workspace.h"

#include "float_mode.h"
#include "sparse_rows.h"

/* A term takes the room of two elements. */
static size_t input_width(const nnc_layout *layout, size_t list_room) {
    return list_room ? 2 * list_room : layout->slots->stride;
}

size_t nnc_pass_cost(const nnc_layout *layout, size_t list_room) {
    if (!list_room) return layout->row_cost;
    /* Each term is scaled, and its weights are rarely in the cache. */
    const size_t vectors = nnc_divide_up(layout->layers->outputs, layout->kernels->lanes);
    return layout->row_cost - nnc_layer_cost(layout->kernels, layout->layers) +
           (list_room + 4) * (20 + 4 * vectors);
}

size_t nnc_most_rows(const nnc_layout *layout, size_t list_room, size_t wanted) {
    const size_t bytes = nnc_max(16 << 20, 2 * layout->parameter_bytes), operations = 150000000;
    const size_t width = layout->row_width - layout->slots->stride + input_width(layout, list_room);
    const size_t row_bytes = 2 * width * layout->kernels->element_size;
    return nnc_clamp(nnc_min(bytes / row_bytes, operations / nnc_pass_cost(layout, list_room)), 1,
                     wanted);
}

static nnc_matrix carve_matrix(nnc_arena *arena, const nnc_kernels *kernels, size_t rows,
                               size_t width) {
    size_t stride = nnc_padded(kernels, width);
    return (nnc_matrix){nnc_carve(arena, rows * stride * kernels->element_size), stride};
}

/* A matrix for the input, of the given width, and for each layer. */
static const nnc_matrix *carve_slots(nnc_arena *arena, const nnc_layout *layout, size_t rows,
                                     size_t width) {
    const size_t size = layout->kernels->element_size, skipped = layout->slots->stride;
    nnc_matrix *matrices = nnc_carve(arena, (layout->layer_count + 1) * sizeof *matrices);
    void *input = nnc_carve(arena, rows * width * size);
    void *values = nnc_carve(arena, rows * (layout->row_width - skipped) * size);
    if (!matrices) return NULL;
    matrices[0] = (nnc_matrix){input, width};
    for (size_t l = 1; l <= layout->layer_count; l++)
        matrices[l] =
            (nnc_matrix){nnc_element_at(layout, values, (layout->slots[l].offset - skipped) * rows),
                         layout->slots[l].stride};
    return matrices;
}

nnc_workspace nnc_carve_workspace(nnc_arena *arena, const nnc_layout *layout, size_t capacity,
                                  nnc_needs needs) {
    const size_t columns = layout->stage.columns;
    nnc_workspace workspace = {.layout = layout, .capacity = capacity};
    const size_t width = input_width(layout, needs.list_room);
    workspace.activations = carve_slots(arena, layout, capacity, width);
    if (needs.deltas)
        workspace.deltas = carve_slots(arena, layout, capacity, needs.list_room ? 0 : width);
    if (workspace.activations) workspace.input = workspace.activations[0];
    workspace.listed = needs.list_room > 0;
    if (workspace.listed) {
        workspace.input.stride = needs.list_room;
        return workspace;
    }
    workspace.columns = workspace.input;
    if (layout->stage.inputs)
        workspace.columns = carve_matrix(arena, layout->kernels, capacity, columns);
    if (needs.scaling) workspace.unscaled = carve_matrix(arena, layout->float64, capacity, columns);
    if (needs.scale_slopes)
        workspace.scale_slopes = carve_matrix(arena, layout->float64, capacity, columns).data;
    return workspace;
}

bool nnc_borrow_rows(nnc_workspace *workspace, const nnc_source *source, size_t first) {
    const nnc_rows *rows = &source->rows;
    const size_t size = workspace->layout->kernels->element_size;
    if (!nnc_is_plain(workspace->layout, source)) return false;
    workspace->input.data = (char *)rows->data + first * (size_t)rows->row_stride;
    workspace->input.stride = (size_t)rows->row_stride >> (size == 4 ? 2 : 3);
    return true;
}

/* Goes by way of float64, so that a small change in a large number survives the cast. */
static bool read_scaled(const nnc_kernels *kernels, const nnc_kernels *float64,
                        const nnc_source *source, nnc_selection selection, nnc_matrix unscaled,
                        double *slopes, nnc_matrix to) {
    const size_t columns = source->rows.columns;
    float64->read_rows(&source->rows, selection, unscaled);
    bool finite = float64->scale(source->scaling, unscaled, selection.count, columns, slopes);
    nnc_rows scaled = nnc_rows_at(unscaled.data, NNC_F64, columns, unscaled.stride);
    kernels->read_rows(&scaled, nnc_in_order(0, selection.count), to);
    return finite;
}

/* Scales one row of zeros, and starts every row as a copy of that. */
static bool read_sparse_scaled(const nnc_layout *layout, const nnc_source *source,
                               nnc_selection selection, nnc_matrix unscaled, nnc_matrix to) {
    static const int64_t no_values[2];
    const nnc_kernels *kernels = layout->kernels;
    nnc_source zeros = *source;
    zeros.rows.starts = no_values;
    bool finite =
        read_scaled(kernels, layout->float64, &zeros, nnc_in_order(0, 1), unscaled, NULL, to);
    for (size_t i = selection.count; i-- > 0;) {
        const nnc_matrix row = nnc_from_row(kernels, to, i);
        if (i) kernels->write_rows(to, 1, nnc_padded(kernels, source->rows.columns), row);
        finite &= nnc_scatter_row(layout, source, nnc_selected(selection, i), row.data);
    }
    return finite;
}

bool nnc_load_rows(const nnc_workspace *workspace, const nnc_source *source,
                   nnc_selection selection, size_t first) {
    const nnc_layout *layout = workspace->layout;
    if (workspace->listed) {
        bool finite = true;
        for (size_t i = 0; i < selection.count && finite; i++)
            finite = nnc_list_row(layout, source, nnc_selected(selection, i), workspace->input,
                                  first + i);
        return finite;
    }
    nnc_matrix to = nnc_from_row(layout->kernels, workspace->columns, first);
    if (!source->scaling) {
        layout->kernels->read_rows(&source->rows, selection, to);
        return true;
    }
    double *slopes = workspace->scale_slopes;
    const nnc_matrix unscaled = nnc_from_row(layout->float64, workspace->unscaled, first);
    if (source->rows.starts && !slopes)
        return read_sparse_scaled(layout, source, selection, unscaled, to);
    return read_scaled(layout->kernels, layout->float64, source, selection, unscaled,
                       slopes ? slopes + first * workspace->unscaled.stride : NULL, to);
}

nnc_status nnc_scale_rows(const nnc_kernels *kernels, const nnc_kernels *float64,
                          const nnc_source *source, size_t count, void *out) {
    const size_t columns = source->rows.columns, tile = nnc_clamp(16384 / columns, 1, 256);
    nnc_arena arena = {NULL, 0};
    carve_matrix(&arena, float64, tile, columns), carve_matrix(&arena, kernels, tile, columns);
    arena = (nnc_arena){nnc_allocate(arena.used, false), 0};
    if (!arena.base) return NNC_OUT_OF_MEMORY;
    nnc_matrix unscaled = carve_matrix(&arena, float64, tile, columns);
    nnc_matrix scaled = carve_matrix(&arena, kernels, tile, columns);
    const uint64_t mode = nnc_enter_float_mode();
    bool finite = true;
    for (size_t first = 0; first < count && finite; first += tile) {
        nnc_selection selection = nnc_in_order(first, nnc_min(count - first, tile));
        finite = read_scaled(kernels, float64, source, selection, unscaled, NULL, scaled);
        kernels->write_rows(scaled, selection.count, columns,
                            nnc_from_row(kernels, (nnc_matrix){out, columns}, first));
    }
    nnc_restore_float_mode(mode);
    nnc_release(arena.base);
    return finite ? NNC_OK : NNC_NOT_FINITE;
}
