/* Random networks, with rows of every type and layout, through all that the engine does.
 *
 * Each runs twice: on one thread with plain rows and zeroed memory, and on several threads with the
 * same values in an odd layout and memory full of NaN. The bits must be the same. Every array has
 * exactly its size, so the sanitizer sees any overrun. */
#include "support.h"

#include "cpu.h"
#include "file/crc32.h"
#include "pool.h"
#include "predict.h"
#include "train.h"

enum { MOST_LAYERS = 4, MOST_COLUMNS = 40, MEMBERS = 2, STEPS = 3, MOST_PRODUCTS = 6000000 };

static void *owned[256];
static size_t owned_count;

/* Lives until the end of the case. */
static void *room(size_t bytes) {
    CHECK(owned_count < COUNT(owned));
    CHECK((owned[owned_count] = nnc_allocate(bytes, false)));
    return owned[owned_count++];
}

static size_t some_width(void) {
    if (below(3) == 0) return 1 + below(12);
    return ONE_OF(2, 4, 8, 16, 16, 32, 32, 48, 64, 64, 96, 128, 176, 256, 512, 640, 1024, 1100) +
           below(3) - 1;
}

static nnc_layout *some_layout(size_t rank, nnc_type type, bool large) {
    size_t sizes[MOST_LAYERS + 1], products;
    nnc_activation activations[MOST_LAYERS];
    nnc_input inputs[MOST_COLUMNS] = {0};
    nnc_architecture a = {1 + below(MOST_LAYERS), sizes, activations, NULL, 0};
    do {
        products = 0, sizes[0] = some_width();
        for (size_t l = 0; l < a.layer_count; l++) {
            sizes[l + 1] = l + 1 == a.layer_count && below(4) == 0 ? 1 : some_width();
            activations[l] = below(2) ? NNC_RELU : (nnc_activation)below(NNC_SOFTMAX);
            products += sizes[l] * sizes[l + 1];
        }
    } while (large ? products < 300000 || products > 2500000 : products > 60000);
    if (below(2))
        activations[a.layer_count - 1] = (nnc_activation)ONE_OF(
            NNC_LINEAR, NNC_SIGMOID, NNC_EXP, sizes[a.layer_count] > 1 ? NNC_SOFTMAX : NNC_LINEAR);
    if (below(4) == 0) {
        a.inputs = inputs, a.columns = 1 + below(MOST_COLUMNS), sizes[0] = 0;
        for (nnc_input *input = inputs; input < inputs + a.columns; input++) {
            if (below(8) == 0)
                input->categories = 1 + below(5);
            else
                input->flags_missing = !below(8), input->embedded = !below(8);
            sizes[0] += input->categories
                            ? input->categories
                            : 1u + input->flags_missing + NNC_MIXTURES * input->embedded;
        }
    }
    nnc_layout *layout;
    CHECK(nnc_layout_create(&a, type, rank, &layout) == NNC_OK);
    char *text = situation + strlen(situation);
    text +=
        sprintf(text, ": %s, type %d, %zu columns, sizes", layout->kernels->isa, type, a.columns);
    for (size_t l = 0; l <= a.layer_count; l++) text += sprintf(text, " %zu", sizes[l]);
    return layout;
}

static void *some_parameters(const nnc_layout *layout) {
    const size_t size = layout->kernels->element_size;
    void *flat = room(layout->parameter_count * size), *parameters = room(layout->parameter_bytes);
    for (size_t i = 0; i < layout->parameter_count; i++) {
        if (size == 4)
            ((float *)flat)[i] = (float)uniform() / 16;
        else
            ((double *)flat)[i] = uniform() / 16;
    }
    nnc_import(layout, flat, parameters);
    return parameters;
}

/* ---- Rows ---- */

/* Whole numbers below a limit, most of them zero if `thin`. */
static uint16_t *some_values(size_t count, size_t limit, bool thin) {
    uint16_t *values = room(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = thin && below(8) ? 0 : (uint16_t)below(limit);
    return values;
}

static void put(const nnc_rows *rows, ptrdiff_t offset, uint64_t value) {
    static const uint16_t halves[] = {0, 0x3C00, 0x4000, 0x4200};
    const size_t size = nnc_element_size(rows->element);
    const float single = (float)value;
    const double twice = (double)value;
    const char *bytes = rows->element == NNC_F32   ? (const char *)&single
                        : rows->element == NNC_F64 ? (const char *)&twice
                        : rows->element == NNC_F16 ? (const char *)&halves[value]
                                                   : (const char *)&value;
    for (size_t i = 0; i < size; i++)
        ((char *)rows->data)[offset + (ptrdiff_t)i] = bytes[rows->swapped ? size - 1 - i : i];
}

static nnc_rows filled(nnc_rows rows, const uint16_t *values, size_t count) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        for (ptrdiff_t j = 0; j < (ptrdiff_t)rows.columns; j++)
            put(&rows, i * rows.row_stride + j * rows.column_stride, *values++);
    }
    return rows;
}

static nnc_rows plain_rows(nnc_type type, const uint16_t *values, size_t count, size_t columns) {
    const nnc_element element = (nnc_element)type;
    void *data = room(count * columns * nnc_element_size(element));
    return filled(nnc_rows_at(data, element, columns, columns), values, count);
}

/* Of any type that holds values below `limit`, in either byte order, by rows or by columns, with or
 * without gaps, reversed or not, and aligned or not. */
static nnc_rows odd_rows(const uint16_t *values, size_t count, size_t columns, size_t limit) {
    nnc_rows rows = {.columns = columns, .swapped = !below(5)};
    do rows.element = (nnc_element)below(below(3) ? NNC_U64 + 1 : 2);
    while ((rows.element == NNC_BOOL && limit > 2) || (rows.element == NNC_F16 && limit > 4) ||
           (nnc_element_size(rows.element) == 1 && limit > 128));
    const size_t size = nnc_element_size(rows.element), step = size * ONE_OF(1, 1, 1, 2);
    const bool by_columns = !below(3);
    const size_t line = step * ((by_columns ? count : columns) + ONE_OF(0, 0, 3));
    rows.row_stride = (ptrdiff_t)(by_columns ? step : line);
    rows.column_stride = (ptrdiff_t)(by_columns ? line : step);
    const size_t down = (count - 1) * (size_t)rows.row_stride, shift = ONE_OF(0, 0, 1),
                 across = (columns - 1) * (size_t)rows.column_stride;
    rows.data = (char *)room(shift + down + across + size) + shift;
    if (!below(5)) rows.data += down, rows.row_stride *= -1;
    if (!below(5)) rows.data += across, rows.column_stride *= -1;
    return filled(rows, values, count);
}

/* Each row's positions are in no order. */
static nnc_rows sparse_rows(const uint16_t *values, size_t count, size_t columns) {
    size_t stored = 0;
    for (size_t i = 0; i < count * columns; i++) stored += values[i] != 0;
    const nnc_element element = (nnc_element)below(2);
    nnc_rows rows = nnc_rows_at(room(stored * nnc_element_size(element)), element, columns, 0);
    int64_t *starts = room((count + 1) * sizeof *starts), k = starts[0] = 0;
    int32_t *positions = room(stored * sizeof *positions);
    for (size_t i = 0; i < count; i++, starts[i] = k) {
        for (size_t j = 0; j < columns; j++) {
            if (!values[i * columns + j]) continue;
            put(&rows, k * rows.column_stride, values[i * columns + j]);
            positions[k++] = (int32_t)j;
        }
        rows.longest = nnc_max(rows.longest, (size_t)(k - starts[i]));
    }
    /* Too low a mean has them listed, however many zeros they have. */
    rows.mean_length = below(3) ? 0 : stored / count;
    rows.starts = starts, rows.positions = positions;
    return rows;
}

static double *some_doubles(size_t count, double low, double high) {
    double *values = room(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = low + (high - low) * (uniform() + 1) / 2;
    return values;
}

static nnc_scaling some_scaling(size_t columns) {
    double *centre = some_doubles(columns, -1, 1);
    int64_t *centred = room(columns * sizeof *centred);
    const size_t one_in = ONE_OF(2, 64) - 1;
    size_t count = 0;
    for (size_t j = 0; j < columns; j++) {
        if (below(one_in))
            centre[j] = 0;
        else
            centred[count++] = (int64_t)j;
    }
    return (nnc_scaling){centre, some_doubles(columns, 0.5, 1), some_doubles(columns, -1, 3),
                         centred, count};
}

/* ---- What is run, with a checksum of all its results ---- */

static uint32_t digest;

static void record(const void *result, size_t bytes) { digest = nnc_crc32(digest, result, bytes); }

static void **layer_results(const nnc_layout *layout, size_t rows) {
    void **results = room(layout->layer_count * sizeof *results);
    for (size_t l = 0; l < layout->layer_count; l++)
        results[l] = room(rows * layout->layers[l].outputs * layout->kernels->element_size);
    return results;
}

static void record_layers(const nnc_layout *layout, size_t rows, void *const *results) {
    for (size_t l = 0; l < layout->layer_count; l++)
        record(results[l], rows * layout->layers[l].outputs * layout->kernels->element_size);
}

/* Alone, it must make do with the scratch that more rows would need. */
static void ask(nnc_query query, bool alone) {
    query.backwards = below(2);
    nnc_query larger = query;
    larger.rows += below(2) * below(300);
    const size_t bytes = nnc_query_scratch(&larger);
    CHECK(nnc_query_scratch(&query) <= bytes);
    CHECK((alone ? nnc_answer(&query, room(bytes)) : nnc_answer_in_parallel(&query, NULL)) ==
          NNC_OK);
}

static void predict(const nnc_predictor *p, nnc_source source, size_t rows, bool alone) {
    const nnc_layout *layout = p->layout;
    const size_t size = p->scale ? sizeof(double) : layout->kernels->element_size;
    const size_t outputs = nnc_last_layer(layout)->outputs, columns = layout->stage.columns;
    nnc_query query = {.predictor = p, .source = source, .rows = rows};
    query.outputs = room(rows * outputs * size);
    ask(query, alone);
    record(query.outputs, rows * outputs * size);

    nnc_query slopes = query;
    slopes.rows = nnc_clamp(rows / nnc_min(outputs, columns), 1, 20000 / (outputs * columns) + 1);
    if (outputs * layout->parameter_count <= MOST_PRODUCTS && (p->scale || !source.scaling)) {
        slopes.jacobian = room(slopes.rows * outputs * columns * size);
        ask(slopes, alone);
        record(slopes.jacobian, slopes.rows * outputs * columns * size);
    }
    if (p->scale) return;
    query.rows = rows = nnc_min(rows, 9);
    query.inputs = room(rows * layout->stage.width * size);
    query.scores = layer_results(layout, rows), query.activations = layer_results(layout, rows);
    ask(query, alone);
    record(query.inputs, rows * layout->stage.width * size);
    record_layers(layout, rows, query.scores), record_layers(layout, rows, query.activations);
}

static void evaluate(const nnc_layout *layout, const void *parameters, const nnc_run *run) {
    const size_t size = layout->kernels->element_size, rows = run->examples.count;
    const nnc_row_results results = {layer_results(layout, rows),
                                     room(rows * layout->stage.width * size)};
    const bool per_row = !below(3);
    void *gradient = room(layout->parameter_count * size);
    double losses[2];
    CHECK(nnc_evaluate(layout, parameters, &run->examples, &run->objective, NULL, NULL, &losses[0],
                       NULL) == NNC_OK);
    CHECK(nnc_evaluate(layout, parameters, &run->examples, &run->objective,
                       per_row ? &results : NULL, NULL, &losses[1], gradient) == NNC_OK);
    CHECK(losses[0] == losses[1]);
    record(losses, sizeof losses), record(gradient, layout->parameter_count * size);
    if (!per_row) return;
    record_layers(layout, rows, results.deltas);
    record(results.inputs, rows * layout->stage.width * size);
}

static void train(const nnc_layout *layout, const void *parameters, nnc_run run) {
    const size_t bytes = layout->parameter_count * layout->kernels->element_size;
    void *trained = room(layout->parameter_bytes), *applied = room(layout->parameter_bytes);
    void *flat = room(bytes);
    double losses[STEPS];
    run.epoch_losses = losses;
    nnc_learner learner;
    CHECK(nnc_learner_open(&learner, layout) == NNC_OK);
    CHECK(nnc_train(&learner, &run, parameters, trained) == NNC_OK && run.cursor.step == STEPS);
    record(losses, run.epochs * sizeof *losses);
    nnc_export(layout, trained, flat);
    CHECK(nnc_apply(&learner, &run.optimizer, 0.01, flat, trained, applied) == NNC_OK);
    const void *results[] = {applied, learner.first, learner.second};
    for (size_t i = 0; i < COUNT(results); i++)
        nnc_export(layout, results[i], flat), record(flat, bytes);
    nnc_learner_close(&learner);
}

/* A long list of the same rows passes for data that has to be fetched from afar. */
static void train_from_afar(const nnc_layout *layout, const void *parameters, nnc_run run,
                            size_t rows) {
    run.examples.count = ONE_OF(2 << 20, 16 << 20) / 4 / layout->stage.columns;
    int64_t *indices = room(run.examples.count * sizeof *indices);
    for (size_t i = 0; i < run.examples.count; i++) indices[i] = (int64_t)below(rows);
    run.examples.indices = indices;
    train(layout, parameters, run);
}

static nnc_run some_run(nnc_activation output, size_t rows) {
    static const double rates[STEPS] = {1e-4, 1e-5, 2e-4};
    nnc_run run = {.rates = rates, .steps = STEPS, .seconds = 1e9};
    size_t loss = output == NNC_SOFTMAX || output == NNC_SIGMOID ? NNC_CROSS_ENTROPY
                  : output == NNC_EXP                            ? NNC_POISSON
                  : output == NNC_LINEAR                         ? NNC_ABSOLUTE + below(3)
                                                                 : NNC_SQUARED;
    run.objective.loss = (nnc_loss)ONE_OF(loss, loss, loss, NNC_SQUARED, NNC_GIVEN);
    run.objective.parameter = 0.3, run.objective.l2 = below(2) * 0.01;
    run.optimizer = (nnc_optimizer){.beta2 = 0.99, .epsilon = 1e-8};
    run.optimizer.method = (nnc_method)below(3), run.optimizer.beta1 = below(4) ? 0.9 : 0;
    run.optimizer.weight_decay = below(2) * 0.1, run.optimizer.clip_norm = below(4) ? 0 : 0.1;
    run.batch_size = below(2) ? rows : 1 + below(rows);
    run.shuffle = below(2), run.dropout = below(3) ? 0 : 0.3;
    return run;
}

static void run_case(size_t number, bool portable_only) {
    seed(number), sprintf(situation, "shapes %zu 1", number);
    size_t ranks = 0;
    while (nnc_kernels_ranked(ranks, NNC_FLOAT32)) ranks++;
    const nnc_type type = (nnc_type)below(2);
    nnc_layout *layout =
        some_layout(portable_only ? ranks - 1 : number % ranks, type, number % 50 == 49);
    const size_t columns = layout->stage.columns, outputs = nnc_last_layer(layout)->outputs;
    const size_t wanted = ONE_OF(2, 2, 4, 8, 16, 24, 48, 64, 112, 240, 256, 512, 900, 2000);
    /* Most cases are quick, and a few have many rows for a wide network. */
    const size_t operations = number % 10 == 9 ? 6000000 : 200000;
    const size_t rows = nnc_min(wanted + below(3) - 1, operations / layout->row_cost + 1);

    void *members[MEMBERS] = {some_parameters(layout), some_parameters(layout)};
    nnc_predictor predictor = {.layout = layout, .members = 1, .parameters = members};
    const nnc_scaling scaling = some_scaling(columns);
    const bool scaled = !below(3), classes = outputs > 1 && !below(3), weighted = !below(3);
    if (scaled && below(2))
        predictor = (nnc_predictor){layout, MEMBERS, members, some_doubles(outputs, 1, 2),
                                    some_doubles(outputs, -1, 1)};
    const size_t limit = ONE_OF(2, 4), width = classes ? 1 : outputs, most = classes ? outputs : 2;
    const uint16_t *x = some_values(rows * columns, limit, below(2)),
                   *y = some_values(rows * width, most, false), *w = some_values(rows, 4, false);
    nnc_run run = some_run(nnc_last_layer(layout)->activation, rows);
    nnc_examples *examples = &run.examples;
    *examples = (nnc_examples){.classes = classes, .mean_weight = 1.5, .count = rows};
    examples->source.scaling = scaled ? &scaling : NULL;
    if (!below(4)) {
        int64_t *indices = room((examples->count = 1 + below(rows)) * sizeof *indices);
        for (size_t i = 0; i < examples->count; i++) indices[i] = (int64_t)below(rows);
        examples->indices = indices;
    }

    uint32_t digests[2];
    for (int odd = 0; odd < 2; odd++) {
        garbage = odd ? 0xFF : 0, digest = 0;
        nnc_set_threads(odd ? ONE_OF(2, 2, 3, 4, 5, 7) : 1);
        examples->source.rows = !odd        ? plain_rows(type, x, rows, columns)
                                : !below(4) ? sparse_rows(x, rows, columns)
                                            : odd_rows(x, rows, columns, limit);
        examples->targets = odd ? odd_rows(y, rows, width, most) : plain_rows(type, y, rows, width);
        if (weighted)
            examples->weights = odd ? odd_rows(w, rows, 1, 4) : plain_rows(type, w, rows, 1);
        seed(~number);
        predict(&predictor, examples->source, rows, !odd);
        evaluate(layout, members[0], &run);
        train(layout, members[0], run);
        if (number % 7 == 3 && columns >= 8) train_from_afar(layout, members[0], run, rows);
        if (scaled) {
            void *out = room(rows * columns * layout->kernels->element_size);
            CHECK(nnc_scale_rows(layout->kernels, layout->float64, &examples->source, rows, out) ==
                  NNC_OK);
            record(out, rows * columns * layout->kernels->element_size);
        }
        digests[odd] = digest;
    }
    CHECK(digests[0] == digests[1]);
    while (owned_count) nnc_release(owned[--owned_count]);
    nnc_release(layout);
}

void test_shapes(size_t first, size_t count, bool portable_only) {
    for (size_t number = first; number < first + count; number++) run_case(number, portable_only);
}
