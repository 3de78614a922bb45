/* Loops for suites/embedding.py, so that no Python stands between two rows. Each returns 0 if all
 * went well, and leaves every row's outputs. */
#include <stdlib.h>

#include <nnc.h>

#include "emlearn_net.h"
#include "m.h"

enum { ROWS = 256 };

int run_library(const nnc_model *model, const float *rows, float *outputs, long calls) {
    void *scratch = malloc(nnc_scratch_size(model));
    int failed = 0;
    for (long i = 0; i < calls; i++)
        failed |= (int)nnc_predict(model, rows + i % ROWS * M_INPUTS, 1,
                                   outputs + i % ROWS * M_OUTPUTS, scratch);
    free(scratch);
    return failed;
}

int run_exported(const void *unused, const float *rows, float *outputs, long calls) {
    (void)unused;
    int failed = 0;
    for (long i = 0; i < calls; i++)
        failed |= m_predict(rows + i % ROWS * M_INPUTS, outputs + i % ROWS * M_OUTPUTS);
    return failed;
}

int run_emlearn(const void *unused, const float *rows, float *outputs, long calls) {
    (void)unused;
    int failed = 0;
    for (long i = 0; i < calls; i++)
        failed |= (int)eml_net_regress(&emlearn_net, rows + i % ROWS * M_INPUTS, M_INPUTS,
                                       outputs + i % ROWS * M_OUTPUTS, M_OUTPUTS);
    return failed;
}
