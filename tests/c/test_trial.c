/* The choice between threads and none, on made-up times. */
#include "support.h"

#include "trial.h"

/* Returns the time of some steps over that of the quicker way, given those in microseconds. */
static double regret(nnc_trial *trial, size_t rows, double shared, double alone) {
    enum { STEPS = 200000 };
    double total = 0;
    for (int i = 0; i < STEPS; i++) {
        const double seconds = trial->alone ? alone : shared;
        /* Now and then the core is taken away, which is no reason to change. */
        nnc_record_step(trial, rows, i % 5 == 3 ? 1e-2 : 1e-6 * seconds);
        total += seconds;
    }
    return total / STEPS / (shared < alone ? shared : alone);
}

void test_trial(void) {
    nnc_trial trial = {0};
    CHECK(regret(&trial, 64, 20, 40) < 1.005);
    CHECK(regret(&trial, 64, 60, 40) < 1.01);     /* the cores have moved apart */
    CHECK(regret(&trial, 64, 20, 40) < 1.02);     /* and back */
    CHECK(regret(&trial, 640, 200, 400) < 1.005); /* the old times say nothing about these rows */

    /* Threads that lose one round are back after the next. */
    while (!trial.alone) nnc_record_step(&trial, 640, 500e-6);
    for (int i = 0; i < 8; i++) nnc_record_step(&trial, 640, 400e-6);
    CHECK(!trial.alone);
}
