#include "trial.h"

/* The first steps of a round move data between caches, or wait for a worker to wake. */
enum { ROUND_STEPS = 8 };

/* Rounds before the slower way is tried again. A step's time alone changes little. */
enum { FIRST_WAIT = 4, WAIT_ALONE = 60, WAIT_SHARED = 400 };

void nnc_record_step(nnc_trial *trial, size_t rows, double seconds) {
    if (rows != trial->rows) {
        *trial = (nnc_trial){.rows = rows};
        return;
    }
    if (trial->steps++ == 0 || seconds < trial->quickest) trial->quickest = seconds;
    if (trial->steps < ROUND_STEPS) return;
    trial->steps = 0, trial->rounds++;
    trial->seconds[trial->alone] = trial->quickest;
    const double other = trial->seconds[!trial->alone];
    const unsigned wait = other == 0 ? FIRST_WAIT : trial->alone ? WAIT_ALONE : WAIT_SHARED;
    if (trial->rounds >= wait || (other > 0 && other < trial->quickest))
        trial->alone = !trial->alone, trial->rounds = 0;
}
