#include "crew.h"

#include "float_mode.h"
#include "system.h"

nnc_range nnc_share_of(nnc_range whole, size_t granule, size_t parts, size_t index) {
    if (parts == 1) return whole;
    size_t granules = nnc_divide_up(whole.count, granule);
    /* Rounding down leaves the last granule, which may be short, to a larger part. */
    size_t first = nnc_min(granules * index / parts * granule, whole.count);
    size_t end = nnc_min(granules * (index + 1) / parts * granule, whole.count);
    return (nnc_range){whole.first + first, end - first};
}

nnc_block nnc_block_share_of(const nnc_kernels *kernels, nnc_block whole, size_t parts,
                             size_t index) {
    if (parts == 1) return whole;
    const size_t lanes = kernels->lanes, panel = nnc_panel(kernels),
                 panels = nnc_divide_up(whole.columns.count, panel);
    size_t best_across = 1;
    uint64_t best_cost = UINT64_MAX;
    for (size_t across = 1; across <= nnc_min(parts, panels); across++) {
        if (parts % across) continue;
        uint64_t rows = nnc_round_up(nnc_divide_up(whole.rows.count, parts / across), lanes);
        size_t columns = nnc_min(nnc_divide_up(panels, across) * panel, whole.columns.count);
        /* The largest part's area; and a toll on its columns, which other threads have too. */
        uint64_t cost = rows * columns + (across < parts ? (rows / 8 + 16) * columns : 0);
        if (cost < best_cost) best_cost = cost, best_across = across;
    }
    return (nnc_block){nnc_share_of(whole.rows, lanes, parts / best_across, index / best_across),
                       nnc_share_of(whole.columns, panel, best_across, index % best_across)};
}

bool nnc_should_stop(nnc_watch *watch, size_t work) {
    const double interval = 0.03;
    if (!watch->interrupt || (watch->work += work) < 1000000) return false;
    watch->work = 0;
    double now = nnc_seconds();
    if (watch->next_poll == 0) watch->next_poll = now + interval;
    if (now < watch->next_poll) return false;
    nnc_restore_float_mode(watch->float_mode);
    bool stop = watch->interrupt->requested(watch->interrupt->context);
    watch->float_mode = nnc_enter_float_mode();
    watch->next_poll = now + interval;
    return stop;
}
