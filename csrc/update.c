#include "update.h"

#include <float.h>
#include <math.h>

#include "crew.h"
#include "pool.h"

static inline void set(nnc_update *update, nnc_type type, nnc_constant name, double value) {
    if (type == NNC_FLOAT32)
        update->constants.f32[name] = (float)value;
    else
        update->constants.f64[name] = value;
}

static inline void set_terms(nnc_update *update, nnc_type type, nnc_gradient_terms terms,
                             double decay) {
    update->decays = terms.l2 != 0 || decay != 0;
    set(update, type, NNC_SCALE, terms.scale);
    set(update, type, NNC_L2, terms.l2);
    set(update, type, NNC_KEPT, 1 - decay);
}

nnc_update nnc_report(nnc_type type, nnc_gradient_terms terms) {
    nnc_update update = {.action = NNC_REPORT};
    set_terms(&update, type, terms, 0);
    return update;
}

/* The powers grow by a factor each step, and are found afresh, by squaring, at fixed counts. So
 * they do not depend on where a run began. */
enum { FRESH_POWERS = 32 };

static double power(double base, uint64_t exponent) {
    double result = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        const double factors[] = {1, base}; /* a branch would be mispredicted */
        result *= factors[exponent & 1];
    }
    return result;
}

static inline void count_up_to(nnc_descent *d, uint64_t count) {
    const nnc_optimizer *o = d->optimizer;
    if (count - d->count > count % FRESH_POWERS) {
        d->count = count - count % FRESH_POWERS;
        d->power1 = power(o->beta1, d->count), d->power2 = power(o->beta2, d->count);
    }
    for (; d->count < count; d->count++) d->power1 *= o->beta1, d->power2 *= o->beta2;
}

void nnc_begin_descent(nnc_descent *d, nnc_type type, const nnc_optimizer *o, uint64_t count) {
    *d = (nnc_descent){.type = type, .optimizer = o, .power1 = 1, .power2 = 1};
    d->update.action = o->method == NNC_ADAM ? NNC_ADAPT
                       : o->beta1 > 0        ? NNC_MOMENTUM
                                             : NNC_DESCEND;
    d->update.nesterov = o->method == NNC_NESTEROV;
    set(&d->update, type, NNC_BETA1, o->beta1);
    set(&d->update, type, NNC_BETA2, o->beta2);
    set(&d->update, type, NNC_GAIN1, 1 - o->beta1);
    set(&d->update, type, NNC_GAIN2, o->method == NNC_ADAM ? sqrt(1 - o->beta2) : 0);
    count_up_to(d, count);
}

void nnc_descend(nnc_descent *d, double rate, nnc_gradient_terms terms) {
    const nnc_optimizer *o = d->optimizer;
    count_up_to(d, d->count + 1);
    if (o->method != NNC_ADAM) {
        set_terms(&d->update, d->type,
                  (nnc_gradient_terms){terms.scale, terms.l2 + o->weight_decay}, 0);
        set(&d->update, d->type, NNC_RATE, rate);
        return;
    }
    /* The corrections for the moments' start at zero move into the rate and epsilon. Flushed to
     * zero, epsilon would leave 0 / 0 where there has been no gradient. */
    const double twice_root = 2 * sqrt(1 - d->power2), epsilon = o->epsilon * twice_root;
    const double least = d->type == NNC_FLOAT32 ? FLT_MIN : DBL_MIN;
    set_terms(&d->update, d->type, terms, rate * o->weight_decay);
    set(&d->update, d->type, NNC_RATE, rate * twice_root / (1 - d->power1));
    set(&d->update, d->type, NNC_EPSILON, epsilon > least ? epsilon : least);
}

typedef struct {
    const nnc_kernels *kernels;
    const void *sums, *parameters;
    nnc_gradient_terms terms;
    double total;
} measurement;

static bool measure_piece(void *context, const nnc_layer *layer, size_t column, nnc_piece piece) {
    measurement *m = context;
    m->total += m->kernels->squared_length(m->sums, m->terms.scale, m->parameters,
                                           piece.biases ? 0 : m->terms.l2, piece);
    return (void)layer, (void)column, true;
}

static double squared_length(const nnc_layout *layout, const void *sums, const void *parameters,
                             nnc_gradient_terms terms) {
    measurement m = {layout->kernels, sums, parameters, terms, 0};
    for (size_t l = 0; l < layout->layer_count; l++)
        nnc_each_piece(layout, l, nnc_weights_of(&layout->layers[l]), measure_piece, &m);
    measure_piece(&m, NULL, 0, nnc_embeddings_of(layout));
    return m.total;
}

static nnc_gradient_terms times(nnc_gradient_terms terms, double factor) {
    return (nnc_gradient_terms){terms.scale * factor, terms.l2 * factor};
}

nnc_gradient_terms nnc_clip(const nnc_layout *layout, const void *sums, const void *parameters,
                            nnc_gradient_terms terms, double limit) {
    double length = sqrt(squared_length(layout, sums, parameters, terms));
    if (isinf(length)) {
        /* The gradient may be finite although its square is not. */
        const double small = layout->kernels->type == NNC_FLOAT32 ? 0x1p-80 : 0x1p-600;
        length = sqrt(squared_length(layout, sums, parameters, times(terms, small))) / small;
    }
    return length > limit ? times(terms, limit / length) : terms;
}

double nnc_penalty(const nnc_layout *layout, const void *parameters, double l2) {
    return l2 > 0
               ? l2 / 2 * squared_length(layout, parameters, parameters, (nnc_gradient_terms){0, 1})
               : 0;
}

typedef struct {
    const nnc_layout *layout;
    size_t parts;
    const nnc_update *update;
    const nnc_partials *gradient;
} whole_update;

static bool update_piece(void *context, const nnc_layer *layer, size_t column, nnc_piece piece) {
    const whole_update *u = context;
    return (void)layer, (void)column, u->layout->kernels->update(u->update, u->gradient, &piece);
}

static bool update_share(void *context, size_t index, size_t thread) {
    const whole_update *u = context;
    bool finite = true;
    for (size_t l = 0; l < u->layout->layer_count; l++) {
        nnc_block part = nnc_weights_of(&u->layout->layers[l]);
        /* Each part is to be one stretch of memory, or the prefetchers would take lines from
         * another. */
        if (u->layout->layers[l].narrow)
            part.rows = nnc_share_of(part.rows, 1, u->parts, index);
        else
            part = nnc_block_share_of(u->layout->kernels, part, u->parts, index);
        finite &= nnc_each_piece(u->layout, l, part, update_piece, context);
    }
    if (index + 1 == u->parts)
        finite &= update_piece(context, NULL, 0, nnc_embeddings_of(u->layout));
    return (void)thread, finite;
}

/* Where nothing decays and no gap is to be avoided, layers and biases are all alike. */
static inline bool update_stretch(void *context, size_t index, size_t thread) {
    const whole_update *u = context;
    const nnc_kernels *kernels = u->layout->kernels;
    const nnc_range all = {0, u->layout->parameter_bytes / kernels->element_size};
    const nnc_range part =
        u->parts == 1 ? all : nnc_share_of(all, nnc_panel(kernels), u->parts, index);
    const nnc_piece piece = nnc_stretch(u->layout, part.first, part.count);
    return (void)thread, kernels->update(u->update, u->gradient, &piece);
}

bool nnc_update_all(const nnc_layout *layout, size_t threads, const nnc_update *update,
                    const nnc_partials *gradient) {
    whole_update u = {layout, threads, update, gradient};
    if (!layout->gapless || update->decays) return nnc_pool_run(threads, threads, update_share, &u);
    return threads == 1 ? update_stretch(&u, 0, 0)
                        : nnc_pool_run(threads, threads, update_stretch, &u);
}
