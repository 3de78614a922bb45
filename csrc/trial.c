#include "trial.h"

/* A round lets data move between caches, and a worker wake and find a core. */
enum { ROUND_STEPS = 8 };
#define ROUND_SECONDS 1.5e-3

/* Rounds before the slower way is tried again. A step's time alone changes little. Threads may have
 * lost by an accident, so they are tried again at once, and then ever more rarely. */
enum { FIRST_WAIT = 2, LONGEST_WAIT_ALONE = 63, WAIT_SHARED = 256 };

static void end_round(nnc_trial *trial) {
    const double other = trial->seconds[!trial->alone];
    const bool lost = other > 0 && other < trial->quickest;
    trial->seconds[trial->alone] = trial->quickest;
    if (!trial->alone && !lost) trial->wait_alone = 0;
    if (!trial->alone && lost && trial->wait_alone < LONGEST_WAIT_ALONE)
        trial->wait_alone = 2 * trial->wait_alone + 1;
    const unsigned wait = trial->alone ? trial->wait_alone : other > 0 ? WAIT_SHARED : FIRST_WAIT;
    if (++trial->rounds >= wait || lost) trial->alone = !trial->alone, trial->rounds = 0;
}

void nnc_record_step(nnc_trial *trial, size_t rows, double seconds) {
    if (rows != trial->rows) {
        *trial = (nnc_trial){.rows = rows};
        return;
    }
    if (trial->steps++ == 0 || seconds < trial->quickest) trial->quickest = seconds;
    if (trial->steps < ROUND_STEPS || trial->steps * trial->quickest < ROUND_SECONDS) return;
    trial->steps = 0;
    end_round(trial);
}
