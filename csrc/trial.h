/* Whether threads speed a run's steps up, found by timing them both ways.
 *
 * That depends on how far apart the cores are, which nothing reports and a host may change at any
 * time. The bits do not depend on the choice. */
#ifndef NNC_TRIAL_H
#define NNC_TRIAL_H

#include <stdbool.h>
#include <stddef.h>

/* Start it zeroed. */
typedef struct {
    bool alone;          /* how the next step should go */
    size_t rows;         /* of the steps that were timed */
    double seconds[2];   /* the quickest of the latest round of steps, shared and alone; or 0 */
    double quickest;     /* of this round so far */
    unsigned steps;      /* of this round */
    unsigned rounds;     /* since the way last changed */
    unsigned wait_alone; /* rounds before threads are tried again */
} nnc_trial;

/* Takes the time of a step that went as `alone` said. */
void nnc_record_step(nnc_trial *trial, size_t rows, double seconds);

#endif
