/* A tiny network's batches, played from a script of the kernels; see kernels/script.h. */
#ifndef NNC_SCRIPT_H
#define NNC_SCRIPT_H

#include "block.h"

/* Start it zeroed, but for `calls`. It serves one run's batches, and must not move. */
typedef struct {
    void *calls; /* NNC_SCRIPT_BYTES */
    nnc_pass pass;
    nnc_gathering gathering;
    nnc_comparison comparison;
    size_t rows; /* for which it is written */
    bool fits;
} nnc_script;

/* Whether plain batches of this size are quicker so. That is without dropout, scaling or sparse
 * rows. */
bool nnc_script_pays(const nnc_layout *layout, size_t rows);

/* As nnc_run_block for a whole batch, on a team of one thread, with the gradient's sums stored. */
bool nnc_play_batch(nnc_script *script, const nnc_team *team, const nnc_batch *batch,
                    void *gradient, double *loss);

#endif
