/* The choice between threads and none, on made-up times. */
#include "support.h"

#include "trial.h"

/* Returns the time of some steps over that of the quicker way. */
static double regret(nnc_trial *trial, size_t rows, double shared, double alone) {
    enum { STEPS = 20000 };
    double total = 0;
    for (int i = 0; i < STEPS; i++) {
        const double seconds = trial->alone ? alone : shared;
        /* Now and then the core is taken away, which is no reason to change. */
        nnc_record_step(trial, rows, i % 5 == 3 ? 100 * seconds : seconds);
        total += seconds;
    }
    return total / STEPS / (shared < alone ? shared : alone);
}

void test_trial(void) {
    nnc_trial trial = {0};
    CHECK(regret(&trial, 64, 1, 2) < 1.005);
    CHECK(regret(&trial, 64, 3, 2) < 1.01);     /* the cores have moved apart */
    CHECK(regret(&trial, 64, 1, 2) < 1.03);     /* and back */
    CHECK(regret(&trial, 640, 10, 20) < 1.005); /* the old times say nothing about these rows */
}
