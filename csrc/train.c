#include "train.h"

#include <math.h>

#include "cpu.h"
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

/* By squaring, which is quicker than pow and gives the same bits everywhere. */
static double power(double base, uint64_t exponent) {
    double result = 1;
    for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
    return result;
}

/* The learner's next update, for sums that `scale` turns into the loss's gradient. */
static nnc_update next_update(const nnc_learner *learner, const nnc_optimizer *optimizer,
                              double rate, double scale, double l2, const void *from, void *to) {
    nnc_update update = {
        .action = optimizer->beta1 > 0 ? NNC_MOMENTUM : NNC_DESCEND,
        .from = from,
        .to = to,
        .first = learner->first,
        .second = learner->second,
        .scale = scale,
        .l2 = l2,
        .rate = rate,
        .beta1 = optimizer->beta1,
        .beta2 = optimizer->beta2,
        .nesterov = optimizer->method == NNC_NESTEROV,
    };
    if (optimizer->method == NNC_ADAM) {
        /* Both corrections for the moments' start at zero move into the rate and epsilon. */
        double root = sqrt(1 - power(optimizer->beta2, learner->updates + 1));
        update.action = NNC_ADAPT;
        update.rate = rate * root / (1 - power(optimizer->beta1, learner->updates + 1));
        update.epsilon = optimizer->epsilon * root;
        update.decay = rate * optimizer->weight_decay;
    }
    return update;
}

/* Clips if asked to, which needs the whole gradient. SGD's decay joins the gradient after that. */
static void complete(nnc_update *update, const nnc_layout *layout, const nnc_optimizer *optimizer,
                     const void *gradient) {
    if (optimizer->clip_norm > 0) {
        double length =
            sqrt(nnc_squared_length(layout, gradient, update->scale, update->from, update->l2));
        double factor = length > optimizer->clip_norm ? optimizer->clip_norm / length : 1;
        update->scale *= factor, update->l2 *= factor;
    }
    if (optimizer->method != NNC_ADAM) update->l2 += optimizer->weight_decay;
}

static nnc_status step(nnc_learner *learner, nnc_run *run, nnc_backprop *backprop, nnc_batch *batch,
                       double rate, void *to) {
    const nnc_layout *layout = learner->layout;
    const void *from = batch->sweep.parameters;
    const size_t rows = batch->positions.count;
    nnc_update update =
        next_update(learner, &run->optimizer, rate, 1 / nnc_divisor(&run->examples, rows),
                    run->objective.l2, from, to);
    double penalty = run->cursor.batch == 0 ? nnc_penalty(layout, from, run->objective.l2) : 0,
           loss;
    if (!backprop->gradient) complete(&update, layout, &run->optimizer, NULL);
    nnc_status status = nnc_backprop_batch(backprop, batch, &update, &loss);
    if (status != NNC_OK) return status;
    if (backprop->gradient) {
        complete(&update, layout, &run->optimizer, backprop->gradient);
        if (!nnc_update_all(layout, backprop->crew.threads, &update, backprop->gradient))
            return NNC_NOT_FINITE;
    }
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
    nnc_backprop backprop = {
        .layout = learner->layout,
        .examples = &run->examples,
        .objective = &run->objective,
        .batch_rows = size,
        .derives = true,
        .keeps_whole = run->optimizer.clip_norm > 0,
        .alone = run->alone,
        .watch.interrupt = run->interrupt,
    };
    nnc_status status = nnc_backprop_begin(&backprop, &learner->memory);
    if (status != NNC_OK) return status;
    const double start = run->steps > 1 ? nnc_seconds() : 0;
    const size_t steps_between_clocks = 1 + 200000 / (size + 8) / learner->layout->row_cost;
    nnc_shuffle shuffle;
    run->epochs = 0;
    for (size_t i = 0, until_clock = steps_between_clocks; i < run->steps && status == NNC_OK;
         i++) {
        const nnc_cursor *cursor = &run->cursor;
        const size_t first = cursor->batch * size;
        nnc_batch batch = {.sweep.parameters = i ? to : from,
                           .positions = {first, nnc_min(count - first, size)}};
        batch.sweep.few_rows = batch.positions.count <= 4;
        if (run->shuffle) {
            if (i == 0 || cursor->batch == 0)
                shuffle = nnc_shuffle_for(run->seed, cursor->step - cursor->batch, count);
            batch.shuffle = &shuffle;
        }
        if (run->dropout > 0)
            batch.sweep.dropout = (nnc_dropout){
                nnc_stream(run->seed, NNC_DROPOUT_STREAM, cursor->step), 0, run->dropout};
        status = step(learner, run, &backprop, &batch, run->rates[i], to);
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
    nnc_update update = next_update(learner, optimizer, rate, 1, 0, from, to);
    complete(&update, layout, optimizer, to);
    bool finite = nnc_update_all(layout, 1, &update, to);
    nnc_restore_float_mode(mode);
    learner->updates++;
    return finite ? NNC_OK : NNC_NOT_FINITE;
}
