/* Runs cases from one file and writes the results to another, so that the Python tests can check
 * kernels that this machine only emulates. tests/kernels/targets.py has the other half. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "pool.h"
#include "predict.h"
#include "train.h"

static FILE *in, *out;

static void require(bool condition) {
    if (!condition) exit(1);
}

static void *take(size_t bytes) {
    void *data = malloc(bytes + 1);
    require(data && fread(data, 1, bytes, in) == bytes);
    return data;
}

static double number(void) {
    double value;
    require(fread(&value, sizeof value, 1, in) == 1);
    return value;
}

static void give(void *data, size_t bytes) {
    require(fwrite(data, 1, bytes, out) == bytes);
    free(data);
}

static void train(const nnc_layout *layout, nnc_run *run, const void *parameters, void *flat) {
    double rates[16], losses[16];
    rates[0] = number();
    for (size_t i = 1; i < run->steps; i++) rates[i] = rates[0];
    run->rates = rates, run->epoch_losses = losses;
    nnc_learner learner;
    void *trained = nnc_allocate(layout->parameter_bytes, false);
    require(trained && nnc_learner_open(&learner, layout) == NNC_OK);
    require(nnc_train(&learner, run, parameters, trained) == NNC_OK);
    nnc_export(layout, trained, flat);
    nnc_learner_close(&learner);
    nnc_release(trained);
}

static void run_case(size_t rank) {
    size_t sizes[17];
    nnc_input stage[64] = {0};
    nnc_activation activations[16];
    const nnc_type type = (nnc_type)number();
    const size_t size = type == NNC_FLOAT32 ? 4 : 8, depth = (size_t)number(),
                 rows = (size_t)number();
    for (size_t l = 0; l <= depth; l++) sizes[l] = (size_t)number();
    for (size_t l = 0; l < depth; l++) activations[l] = (nnc_activation)number();
    const size_t columns = (size_t)number();
    for (size_t j = 0; j < columns; j++) {
        stage[j].categories = (size_t)number();
        stage[j].flags_missing = number(), stage[j].embedded = number();
    }
    const size_t inputs = columns ? columns : sizes[0], outputs = sizes[depth];
    nnc_layout *layout;
    nnc_architecture architecture = {.layer_count = depth,
                                     .sizes = sizes,
                                     .activations = activations,
                                     .inputs = columns ? stage : NULL,
                                     .columns = columns};
    require(nnc_layout_create(&architecture, type, rank, &layout) == NNC_OK);
    const size_t count = layout->parameter_count;
    void *flat = take(count * size), *x = take(rows * inputs * size);
    void *parameters = nnc_allocate(layout->parameter_bytes, false);
    require(parameters);
    nnc_import(layout, flat, parameters);
    nnc_source source = {.rows = nnc_rows_at(x, (nnc_element)type, inputs, inputs)};

    nnc_predictor predictor = {.layout = layout, .members = 1, .parameters = &parameters};
    nnc_query query = {.predictor = &predictor, .source = source, .rows = rows};
    query.outputs = malloc(rows * outputs * size);
    require(nnc_answer_in_parallel(&query, NULL) == NNC_OK);
    give(query.outputs, rows * outputs * size);

    nnc_run run = {.steps = (size_t)number(), .seconds = 1e9, .shuffle = true, .seed = 1};
    if (run.steps) {
        query.rows = (size_t)number(), query.outputs = NULL;
        query.jacobian = malloc(query.rows * outputs * inputs * size);
        require(nnc_answer_in_parallel(&query, NULL) == NNC_OK);
        give(query.jacobian, query.rows * outputs * inputs * size);

        void *y = take(rows * outputs * size), *gradient = malloc(count * size);
        double *loss = malloc(sizeof *loss);
        run.examples =
            (nnc_examples){.source = source,
                           .mean_weight = 1,
                           .count = rows,
                           .targets = nnc_rows_at(y, (nnc_element)type, outputs, outputs)};
        run.objective.loss = (nnc_loss)number();
        run.objective.parameter = number(), run.objective.l2 = number();
        require(nnc_evaluate(layout, parameters, &run.examples, &run.objective, NULL, NULL, loss,
                             gradient) == NNC_OK);
        give(loss, sizeof *loss);
        give(gradient, count * size);

        nnc_optimizer *o = &run.optimizer;
        o->method = (nnc_method)number(), o->beta1 = number(), o->beta2 = number();
        o->epsilon = number(), o->weight_decay = number(), o->clip_norm = number();
        run.batch_size = (size_t)number(), run.dropout = number();
        void *trained = malloc(count * size);
        train(layout, &run, parameters, trained);
        give(trained, count * size);
        free(y);
    }
    free(flat), free(x);
    nnc_release(parameters), nnc_release(layout);
}

/* Arguments: the instruction set or "best", the number of cases, their file, the results' file. */
int main(int argc, char **argv) {
    require(argc == 5 && (in = fopen(argv[3], "rb")) && (out = fopen(argv[4], "wb")));
    nnc_set_threads(3);
    size_t rank = 0;
    for (; strcmp(argv[1], "best") && strcmp(argv[1], nnc_kernels_ranked(rank, NNC_FLOAT32)->isa);
         rank++)
        require(nnc_kernels_ranked(rank + 1, NNC_FLOAT32));
    for (int i = atoi(argv[2]); i > 0; i--) run_case(rank);
    return fclose(in) || fclose(out);
}
