#include "train.h"

#include <math.h>

#include "float_mode.h"
#include "system.h"

nnc_status nnc_learner_open(nnc_learner *learner, const nnc_layout *layout) {
    *learner = (nnc_learner){.layout = layout};
    learner->first = nnc_allocate(layout->parameter_bytes, true);
    learner->second = nnc_allocate(layout->parameter_bytes, true);
    return learner->first && learner->second ? NNC_OK : NNC_OUT_OF_MEMORY;
}

void nnc_learner_close(nnc_learner *learner) {
    nnc_release(learner->first);
    nnc_release(learner->second);
    nnc_release(learner->memory.data);
    *learner = (nnc_learner){0};
}

static void begin_descent(nnc_descent *descent, const nnc_learner *learner,
                          const nnc_optimizer *optimizer, const void *from, void *to) {
    nnc_begin_descent(descent, learner->layout->kernels->type, optimizer, learner->updates);
    descent->update.from = from, descent->update.to = to;
    descent->update.first = learner->first, descent->update.second = learner->second;
    if (learner->updates) return;
    const size_t bytes = learner->layout->parameter_bytes;
    if (descent->update.action != NNC_DESCEND) nnc_touch_pages(learner->first, bytes);
    if (descent->update.action == NNC_ADAPT) nnc_touch_pages(learner->second, bytes);
}

/* Sets the next update, with its terms shrunk if a stored gradient is too long. */
static void descend_clipped(const nnc_layout *layout, nnc_descent *descent, double rate,
                            nnc_gradient_terms terms, nnc_partials *gradient, size_t threads) {
    if (gradient->count > 1)
        nnc_update_all(layout, threads, &(nnc_update){.action = NNC_STORE, .to = gradient->data},
                       gradient);
    gradient->count = 1;
    nnc_descend(descent, rate,
                nnc_clip(layout, gradient->data, descent->update.from, terms,
                         descent->optimizer->clip_norm));
}

static nnc_status step(nnc_learner *learner, nnc_run *run, nnc_backprop *backprop,
                       const nnc_batch *batch, double rate, nnc_descent *descent) {
    const nnc_layout *layout = learner->layout;
    const nnc_update *update = &descent->update;
    const size_t rows = batch->positions.count;
    const nnc_gradient_terms terms = {1 / nnc_divisor(&run->examples, rows), run->objective.l2};
    double penalty = run->cursor.batch == 0 ? nnc_penalty(layout, update->from, terms.l2) : 0, loss;
    const bool clips = run->optimizer.clip_norm > 0;
    const size_t threads = backprop->team.crew.threads;
    if (!clips) nnc_descend(descent, rate, terms);
    nnc_status status = nnc_backprop_batch(backprop, batch, update, &loss);
    if (status != NNC_OK) return status;
    if (clips) descend_clipped(layout, descent, rate, terms, &backprop->gradient, threads);
    if (backprop->stores && !nnc_update_all(layout, threads, update, &backprop->gradient))
        return NNC_NOT_FINITE;
    learner->updates++;
    run->cursor.step++, run->cursor.batch++;
    run->cursor.loss += penalty + loss / nnc_divisor(&run->examples, run->examples.count);
    if (!isfinite(run->cursor.loss)) return NNC_NOT_FINITE;
    if (batch->positions.first + rows == run->examples.count) {
        run->epoch_losses[run->epochs++] = run->cursor.loss;
        run->cursor.batch = 0, run->cursor.loss = 0;
    }
    return NNC_OK;
}

nnc_status nnc_train(nnc_learner *learner, nnc_run *run, const void *from, void *to) {
    const size_t count = run->examples.count, size = nnc_min(run->batch_size, count);
    const bool is_tiny = learner->layout->parameter_bytes <= NNC_TINY_BYTES &&
                         learner->layout->gapless && run->objective.l2 == 0 &&
                         run->optimizer.weight_decay == 0;
    nnc_backprop backprop = {
        .layout = learner->layout,
        .source = &run->examples.source,
        .batch_rows = size,
        .derives = true,
        .stores = run->optimizer.clip_norm > 0 || is_tiny,
        .alone = run->alone,
        .drops = run->dropout > 0,
        .steps = run->steps,
        .watch.interrupt = run->interrupt,
    };
    nnc_status status = nnc_backprop_begin(&backprop, &learner->memory);
    if (status != NNC_OK) return status;
    const double start = run->steps > 1 ? nnc_seconds() : 0;
    const uint64_t step_cost = nnc_step_cost(learner->layout, size);
    const size_t steps_between_clocks = 1 + (size_t)(200000 / step_cost);
    /* Longer steps gain from threads wherever the cores are. */
    const bool in_doubt = backprop.threads > 1 && step_cost < 1500000;
    nnc_shuffle shuffle;
    nnc_batch batch = {.examples = &run->examples,
                       .objective = &run->objective,
                       .shuffle = run->shuffle ? &shuffle : NULL,
                       .dropout.rate = run->dropout};
    nnc_descent descent;
    begin_descent(&descent, learner, &run->optimizer, from, to);
    run->epochs = 0;
    for (size_t i = 0, until_clock = steps_between_clocks; i < run->steps && status == NNC_OK;
         i++) {
        const nnc_cursor *cursor = &run->cursor;
        const size_t first = cursor->batch * size;
        batch.parameters = descent.update.from = i ? to : from;
        batch.positions = (nnc_range){first, nnc_min(count - first, size)};
        batch.few_rows = batch.positions.count <= 3;
        if (run->shuffle && (i == 0 || cursor->batch == 0))
            shuffle = nnc_shuffle_for(run->seed, cursor->step - cursor->batch, count);
        if (run->dropout > 0)
            batch.dropout.key = nnc_stream(run->seed, NNC_DROPOUT_STREAM, cursor->step);
        const bool timed = in_doubt && batch.positions.count == size;
        if (in_doubt) backprop.team.crew.threads = learner->trial.alone ? 1 : backprop.threads;
        const double begun = timed ? nnc_seconds() : 0;
        status = step(learner, run, &backprop, &batch, run->rates[i], &descent);
        if (timed) nnc_record_step(&learner->trial, size, nnc_seconds() - begun);
        /* Stopping within a later step would lose the earlier ones, and those steps are short. */
        backprop.watch.interrupt = NULL;
        if (--until_clock == 0 && i + 1 < run->steps) {
            if (nnc_seconds() - start >= run->seconds) break;
            until_clock = steps_between_clocks;
        }
    }
    nnc_backprop_end(&backprop);
    return status;
}

nnc_status nnc_apply(nnc_learner *learner, const nnc_optimizer *optimizer, double rate,
                     const void *flat_gradient, const void *from, void *to) {
    const nnc_layout *layout = learner->layout;
    uint64_t mode = nnc_enter_float_mode();
    /* Each gradient is read before its weight is written over it. */
    nnc_import(layout, flat_gradient, to);
    nnc_descent descent;
    begin_descent(&descent, learner, optimizer, from, to);
    nnc_partials gradient = {.data = to, .count = 1};
    const nnc_gradient_terms terms = {1, 0};
    if (optimizer->clip_norm > 0)
        descend_clipped(layout, &descent, rate, terms, &gradient, 1);
    else
        nnc_descend(&descent, rate, terms);
    const bool finite = nnc_update_all(layout, 1, &descent.update, &gradient);
    nnc_restore_float_mode(mode);
    learner->updates++;
    return finite ? NNC_OK : NNC_NOT_FINITE;
}
