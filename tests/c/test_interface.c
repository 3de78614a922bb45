/* nnc.h, as a C program uses it: rightly, wrongly, and when memory runs out. */
#include "support.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <unistd.h>

#include "files.h"
#include "train.h"

static const float W1[] = {1, -1, -1, 1, 0.5f, 0.5f}, B1[] = {0, 0, 1}, W2[] = {1, 2, 4},
                   B2[] = {-1};
static const float X[] = {3, 1, 0, 2}, Y[] = {1, 0};
static const nnc_objective SQUARED = {NNC_SQUARED, 0, 0};
static const nnc_optimizer ADAM = {NNC_ADAM, 0.9, 0.999, 1e-8, 0, 0};

static nnc_status create(nnc_activation output, nnc_model **model) {
    const nnc_dense layers[] = {{3, NNC_RELU, W1, B1}, {1, output, W2, B2}};
    return nnc_model_create(NNC_FLOAT32, 2, layers, 2, model);
}

/* The scratch has exactly the stated size, and is not aligned. */
static nnc_status run(const nnc_model *model, const void *input, size_t rows, void *output,
                      void *jacobian) {
    const long left = atomic_exchange(&allocations_left, -1);
    char *scratch = malloc(nnc_scratch_size(model) + 1);
    allocations_left = 0;
    const nnc_status status = jacobian
                                  ? nnc_jacobian(model, input, rows, output, jacobian, scratch + 1)
                                  : nnc_predict(model, input, rows, output, scratch + 1);
    CHECK(atomic_exchange(&allocations_left, left) == 0);
    free(scratch);
    return status;
}

static float first_output(const nnc_model *model) {
    float output;
    CHECK(run(model, X, 1, &output, NULL) == NNC_OK);
    return output;
}

static void a_worked_case(void) {
    nnc_model *model;
    float outputs[2], slopes[4];
    CHECK(create(NNC_LINEAR, &model) == NNC_OK && nnc_model_task(model) == NNC_NETWORK);
    CHECK(run(model, X, 2, outputs, slopes) == NNC_OK && outputs[0] == 13 && outputs[1] == 11);
    CHECK(slopes[0] == 3 && slopes[1] == 1 && slopes[2] == 0 && slopes[3] == 4);
    CHECK(run(model, X, 0, outputs, NULL) == NNC_OK);
    for (size_t rows = 1; rows <= 2; rows++)
        CHECK(run(model, (float[]){-INFINITY, 0, 0, 0}, rows, outputs, NULL) == NNC_NOT_FINITE);

    /* The caller's rounding mode neither reaches the answer nor is lost. */
    float usual, upward;
    CHECK(run(model, (float[]){0.1f, 0.7f}, 1, &usual, NULL) == NNC_OK && !fesetround(FE_UPWARD));
    CHECK(run(model, (float[]){0.1f, 0.7f}, 1, &upward, NULL) == NNC_OK && usual == upward);
    volatile float tiny = FLT_MIN, one = 1;
    CHECK(tiny / 2 > 0 && one + tiny > 1 && !fesetround(FE_TONEAREST));
    nnc_model_free(model), nnc_model_free(NULL), nnc_trainer_free(NULL);

    for (nnc_status status = NNC_OK; status <= NNC_BAD_TEXT; status++)
        CHECK(strcmp(nnc_status_message(status), nnc_status_message(status + 1)));
}

static void bad_models(void) {
    static const float nan[64] = {[40] = NAN};
    const struct {
        size_t inputs;
        nnc_dense layer;
        nnc_status status;
    } cases[] = {
        {0, {1, NNC_RELU, W1, B1}, NNC_INVALID_ARGUMENT},
        {1, {0, NNC_RELU, W1, B1}, NNC_INVALID_ARGUMENT},
        {1, {1, NNC_SOFTMAX, W1, B1}, NNC_INVALID_ARGUMENT},
        {1, {1, NNC_EXP + 1, W1, B1}, NNC_INVALID_ARGUMENT},
        {1, {1, NNC_RELU, NULL, B1}, NNC_INVALID_ARGUMENT},
        {1, {1, NNC_RELU, W1, NULL}, NNC_INVALID_ARGUMENT},
        {NNC_MAX_UNITS + 1, {1, NNC_RELU, W1, B1}, NNC_TOO_LARGE},
        {SIZE_MAX, {SIZE_MAX, NNC_RELU, W1, B1}, NNC_TOO_LARGE},
        {NNC_MAX_UNITS, {128, NNC_RELU, W1, B1}, NNC_TOO_LARGE},
        {64, {1, NNC_RELU, nan, B1}, NNC_NOT_FINITE},
        {1, {1, NNC_RELU, W1, nan + 40}, NNC_NOT_FINITE},
    };
    nnc_model *model;
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK(nnc_model_create(NNC_FLOAT32, cases[i].inputs, &cases[i].layer, 1, &model) ==
              cases[i].status);
        CHECK(!model);
    }
    static nnc_dense layers[NNC_MAX_LAYERS + 1];
    for (size_t l = 0; l < COUNT(layers); l++) layers[l] = (nnc_dense){1, NNC_RELU, W1, B1 + 2};
    CHECK(nnc_model_create(NNC_FLOAT32, 1, layers, COUNT(layers), &model) == NNC_TOO_LARGE);
    CHECK(nnc_model_create(NNC_FLOAT32, 1, layers, 0, &model) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_create(NNC_FLOAT64 + 1, 1, layers, 1, &model) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_create(NNC_FLOAT32, 1, NULL, 1, &model) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_create(NNC_FLOAT32, 1, layers, 1, NULL) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_create(NNC_FLOAT32, 1, layers, NNC_MAX_LAYERS, &model) == NNC_OK);
    CHECK(first_output(model) == X[0] + NNC_MAX_LAYERS);
    float out;
    CHECK(nnc_predict(NULL, X, 1, &out, &out) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_predict(model, NULL, 1, &out, &out) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_predict(model, X, 1, NULL, &out) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_predict(model, X, 1, &out, NULL) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_jacobian(model, X, 1, &out, NULL, &out) == NNC_INVALID_ARGUMENT);
    nnc_model_free(model);
    CHECK(!nnc_allocate(SIZE_MAX - 1, false));
}

static nnc_status trainer_status(nnc_activation output, nnc_objective objective, nnc_optimizer o) {
    nnc_model *model;
    nnc_trainer *trainer;
    CHECK(create(output, &model) == NNC_OK);
    const nnc_status status = nnc_trainer_create(model, &objective, &o, &trainer);
    CHECK((status == NNC_OK) == (trainer != NULL));
    nnc_trainer_free(trainer), nnc_model_free(model);
    return status;
}

static void bad_trainers(void) {
    const nnc_activation suited[] = {NNC_TANH,   NNC_SIGMOID, NNC_LINEAR, NNC_LINEAR,
                                     NNC_LINEAR, NNC_EXP,     NNC_TANH};
    for (nnc_loss loss = NNC_SQUARED; loss <= NNC_GIVEN; loss++) {
        const nnc_objective objective = {loss, 0.5, 0};
        CHECK(trainer_status(suited[loss], objective, ADAM) == NNC_OK);
        CHECK((trainer_status(NNC_TANH, objective, ADAM) == NNC_OK) == (suited[loss] == NNC_TANH));
    }
    const nnc_objective objectives[] = {
        {NNC_GIVEN + 1, 0, 0},    {NNC_SQUARED, 0, -1}, {NNC_SQUARED, 0, NAN}, {NNC_HUBER, 0, 0},
        {NNC_HUBER, INFINITY, 0}, {NNC_QUANTILE, 0, 0}, {NNC_QUANTILE, 1, 0}};
    const nnc_optimizer optimizers[] = {{NNC_ADAM + 1, 0, 0, 1, 0, 0},    {NNC_ADAM, 1, 0, 1, 0, 0},
                                        {NNC_ADAM, 0, 1, 1, 0, 0},        {NNC_ADAM, 0, 0, 0, 0, 0},
                                        {NNC_ADAM, 0, 0, INFINITY, 0, 0}, {NNC_SGD, 0, 0, 0, -1, 0},
                                        {NNC_SGD, 0, 0, 0, 0, NAN}};
    for (size_t i = 0; i < COUNT(objectives); i++)
        CHECK(trainer_status(NNC_LINEAR, objectives[i], ADAM) == NNC_INVALID_ARGUMENT);
    for (size_t i = 0; i < COUNT(optimizers); i++)
        CHECK(trainer_status(NNC_LINEAR, SQUARED, optimizers[i]) == NNC_INVALID_ARGUMENT);
    nnc_trainer *trainer;
    CHECK(nnc_trainer_create(NULL, &SQUARED, &ADAM, &trainer) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_trainer_create(NULL, &SQUARED, &ADAM, NULL) == NNC_INVALID_ARGUMENT);
}

static void bad_steps_change_nothing(void) {
    nnc_model *model;
    nnc_trainer *trainer;
    double loss;
    CHECK(create(NNC_LINEAR, &model) == NNC_OK);
    CHECK(nnc_trainer_create(model, &SQUARED, &ADAM, &trainer) == NNC_OK);
    CHECK(nnc_step(NULL, X, Y, 2, 0.1, &loss) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, NULL, Y, 2, 0.1, &loss) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, X, NULL, 2, 0.1, &loss) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, X, Y, 0, 0.1, &loss) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, X, Y, 2, NAN, &loss) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, (float[]){1, 1, 1, NAN}, Y, 2, 0.1, &loss) == NNC_NOT_FINITE);
    CHECK(nnc_step(trainer, X, (float[]){1, INFINITY}, 2, 0.1, &loss) == NNC_NOT_FINITE);
    CHECK(nnc_step(trainer, (float[]){3e38f, 0, 0, 0}, Y, 2, 0.1, &loss) == NNC_NOT_FINITE);
    CHECK(nnc_step(trainer, X, (float[]){1, 3e38f}, 2, 0.1, &loss) == NNC_NOT_FINITE);
    CHECK(nnc_step(trainer, X, Y, 2, 1e300, &loss) == NNC_NOT_FINITE);
    CHECK(first_output(model) == 13);
    CHECK(nnc_step(trainer, X, Y, 2, 0.1, &loss) == NNC_OK && loss == (12 * 12 + 11 * 11) / 4.0);
    for (int i = 0; i < 3000; i++) CHECK(nnc_step(trainer, X, Y, 2, 0.01, NULL) == NNC_OK);
    CHECK(fabsf(first_output(model) - Y[0]) < 1e-3f);
    nnc_trainer_free(trainer), nnc_model_free(model);

    CHECK(create(NNC_SIGMOID, &model) == NNC_OK);
    CHECK(nnc_trainer_create(model, &(nnc_objective){NNC_CROSS_ENTROPY, 0, 0}, &ADAM, &trainer) ==
          NNC_OK);
    CHECK(nnc_step(trainer, X, (float[]){0, 2}, 2, 0.1, NULL) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_step(trainer, X, (float[]){-1, 0}, 2, 0.1, NULL) == NNC_INVALID_ARGUMENT);
    nnc_trainer_free(trainer), nnc_model_free(model);
}

/* The gradient is -1e25, whose square a float cannot hold. */
static void a_huge_gradient_is_clipped(void) {
    nnc_model *model;
    nnc_trainer *trainer;
    const nnc_optimizer clipped = {.method = NNC_SGD, .clip_norm = 1};
    CHECK(nnc_model_create(NNC_FLOAT32, 1, &(nnc_dense){1, NNC_LINEAR, B1, B1}, 1, &model) ==
          NNC_OK);
    CHECK(nnc_trainer_create(model, &SQUARED, &clipped, &trainer) == NNC_OK);
    CHECK(nnc_step(trainer, &(float){1e15f}, &(float){1e10f}, 1, 1, NULL) == NNC_OK);
    CHECK(fabsf(first_output(model) - X[0]) < 1e-5f);
    nnc_trainer_free(trainer), nnc_model_free(model);
}

void test_interface(void) {
    a_worked_case(), bad_models(), bad_trainers();
    bad_steps_change_nothing(), a_huge_gradient_is_clipped();
}

/* ---- Files and tables ---- */

static nnc_model *loaded(const char *description) {
    const model_file file = file_for(description);
    nnc_model *model;
    CHECK(nnc_model_load_memory(file.bytes, file.size, &model) == NNC_OK);
    free(file.bytes);
    return model;
}

static void damaged_files(const char *description) {
    const model_file file = file_for(description);
    nnc_model *model;
    for (size_t place = 0; place < file.size; place++) {
        char *start = memcpy(malloc(place), file.bytes, place);
        CHECK(nnc_model_load_memory(start, place, &model) == NNC_BAD_FILE && !model);
        free(start);
        for (int bit = 0; bit < 8; bit++) {
            file.bytes[place] ^= (char)(1 << bit);
            const nnc_status status = nnc_model_load_memory(file.bytes, file.size, &model);
            CHECK((status == NNC_BAD_FILE || status == NNC_NEWER_FILE) && !model);
            file.bytes[place] ^= (char)(1 << bit);
        }
    }
    free(file.bytes);
}

static void wrong_descriptions(void) {
    static const char *const edits[][2] = {{"'version':1", "'version':0"},
                                           {"float64", "float16"},
                                           {"[14,1]", "[15,1]"},
                                           {"[14,1]", "[14,1,1]"},
                                           {"[14,1]", "[14,1.0]"},
                                           {"'exp'", "'ex'"},
                                           {"'embedded'", "'unknown'"},
                                           {"'categories':4", "'categories':4,'embedded':true"},
                                           {"{},{},{}", "{},{},1"},
                                           {"'boolean'", "'bool'"},
                                           {"'1.234,5'", "'1234'"},
                                           {"'c d'", "4"},
                                           {",'c d'", ""},
                                           {"'three',2", "'three',4"},
                                           {"{'kind':'ignored'},", ""},
                                           {"'regression'", "'binary'"},
                                           {"'labels':[]", "'labels':['a']"},
                                           {"'labels':[]", "'labels':1"}};
    for (size_t i = 0; i < COUNT(edits); i++) {
        const char *right = samples[REGRESSION], *place = strstr(right, edits[i][0]);
        char wrong[1024];
        snprintf(wrong, sizeof wrong, "%.*s%s%s", (int)(place - right), right, edits[i][1],
                 place + strlen(edits[i][0]));
        const model_file file = file_for(wrong);
        nnc_model *model;
        CHECK(nnc_model_load_memory(file.bytes, file.size, &model) == NNC_BAD_FILE);
        free(file.bytes);
    }
}

static void names_and_cells(void) {
    enum { PRICE, FLAG, CATEGORY, AMERICAN_DATE, DURATION, IGNORED, DATE, REFUSED = -999 };
    static const struct {
        size_t column;
        const char *text;
        double value;
    } cells[] = {{PRICE, " -$1.234,5 ", -1234.5},
                 {PRICE, "15 %", 0.15},
                 {PRICE, "2e-3", 0.002},
                 {PRICE, "TRUE", 1},
                 {PRICE, "n/a", NAN},
                 {PRICE, NULL, NAN},
                 {PRICE, "1.23", REFUSED},
                 {PRICE, "1e", REFUSED},
                 {PRICE, "1e999", REFUSED},
                 {FLAG, "Y", 1},
                 {FLAG, "no", 0},
                 {CATEGORY, "AB", 1},
                 {CATEGORY, "Ab", NAN},
                 {CATEGORY, "3.0", 2},
                 {CATEGORY, "03", 2},
                 {CATEGORY, "Three", 2},
                 {CATEGORY, " c  d", 3},
                 {CATEGORY, "new", NAN},
                 {AMERICAN_DATE, "01/02/1970", 86400},
                 {DATE, "01/02/1970", REFUSED},
                 {DATE, "02.01.1970 12:30 am", 88200},
                 {DATE, "1970-01-01T01:00:00.5+0100", 0.5},
                 {DATE, "1970-01-01 00:00-01:30", 5400},
                 {DATE, "1970-01-01 00:00+1", REFUSED},
                 {DATE, "2000-02-29", 951782400},
                 {DATE, "1900-02-29", REFUSED},
                 {DURATION, "-1 days +23:00", -3600},
                 {DURATION, "9:30 pm", 77400},
                 {DURATION, "1:60", REFUSED},
                 {IGNORED, "anything", NAN}};
    nnc_model *model = loaded(samples[REGRESSION]);
    for (size_t i = 0; i < COUNT(cells); i++) {
        double value = REFUSED;
        sprintf(situation, "cell %zu", i);
        const nnc_status status = nnc_encode(model, cells[i].column, cells[i].text, &value);
        CHECK(status == (cells[i].value == REFUSED ? NNC_BAD_TEXT : NNC_OK));
        CHECK(value == cells[i].value || (isnan(value) && isnan(cells[i].value)));
    }
    CHECK(nnc_encode(model, DATE + 1, "1", &(double){0}) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_find_column(model, "net price") == PRICE && nnc_find_column(model, "7") == FLAG);
    CHECK(nnc_find_column(model, "") == -1 && !nnc_column_name(model, DATE + 1));
    CHECK(!strcmp(nnc_column_name(model, CATEGORY),
                  "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\xC0\x80\n"));
    CHECK(nnc_column_kind(model, FLAG) == NNC_BOOLEAN && nnc_column_kind(model, 99) == NNC_IGNORED);
    CHECK(nnc_find_category(model, CATEGORY, nnc_category_name(model, CATEGORY, 3)) == 3);
    CHECK(!nnc_category_name(model, CATEGORY, 4) && !nnc_label_name(model, 0));

    /* No index, however wild, is written to. */
    double row[] = {1, 0, NAN, NAN, 0, NAN, 0}, unseen, output;
    const double wild[] = {-1, 4, 2147483648.0, 1e300, -1e300};
    CHECK(run(model, row, 1, &unseen, NULL) == NNC_OK);
    for (size_t i = 0; i < COUNT(wild); i++) {
        row[CATEGORY] = wild[i];
        CHECK(run(model, row, 1, &output, NULL) == NNC_OK && output == unseen);
    }
    row[PRICE] = INFINITY;
    CHECK(run(model, row, 1, &output, NULL) == NNC_NOT_FINITE);
    nnc_trainer *trainer;
    CHECK(nnc_trainer_create(model, &SQUARED, &ADAM, &trainer) == NNC_INVALID_ARGUMENT);
    nnc_model_free(model);
}

static void probabilities_and_their_slopes(int sample) {
    nnc_model *model = loaded(samples[sample]);
    double p[4], slopes[4];
    CHECK(nnc_find_label(model, nnc_label_name(model, 1)) == 1 && nnc_model_outputs(model) == 2);
    CHECK(run(model, (double[]){1, 1.1}, 2, p, slopes) == NNC_OK);
    CHECK(sample == MULTILABEL || fabs(p[2] + p[3] - 1) < 1e-12);
    for (int k = 0; k < 2; k++)
        CHECK(fabs((p[2 + k] - p[k]) / 0.1 - (slopes[k] + slopes[2 + k]) / 2) < 1e-5);
    nnc_model_free(model);
}

void test_tables(void) {
    damaged_files(samples[NETWORK]), damaged_files(samples[BINARY]);
    wrong_descriptions(), names_and_cells();
    for (int sample = BINARY; sample <= MULTILABEL; sample++)
        probabilities_and_their_slopes(sample);
    nnc_model *model = loaded(samples[NETWORK]), *none;
    CHECK(!*nnc_column_name(model, 1) && nnc_column_kind(model, 1) == NNC_NUMBER);
    nnc_model_free(model);
    CHECK(nnc_model_load("", &none) == NNC_CANNOT_READ && errno == ENOENT && !none);
    CHECK(nnc_model_load(".", &none) == NNC_CANNOT_READ && errno == EISDIR);
    CHECK(nnc_model_load(NULL, &none) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_load_memory(NULL, 1, &none) == NNC_INVALID_ARGUMENT);
    CHECK(nnc_model_load_memory(NULL, 0, &none) == NNC_BAD_FILE);
}

/* ---- Each allocation fails in turn. The leak checker sees to the rest, at exit. ---- */

static nnc_model *subject;
static nnc_trainer *teacher;
static model_file stored;
static char path[] = "/tmp/nnc-test-XXXXXX";

static nnc_status creating(void) { return create(NNC_LINEAR, &subject); }
static nnc_status loading(void) { return nnc_model_load(path, &subject); }
static nnc_status loading_unaligned(void) {
    return nnc_model_load_memory(stored.bytes + 1, stored.size, &subject);
}
static nnc_status hiring(void) { return nnc_trainer_create(subject, &SQUARED, &ADAM, &teacher); }
static nnc_status stepping(void) { return nnc_step(teacher, X, Y, 2, 0.1, NULL); }

static bool there_is_no_model(void) { return !subject; }
static bool the_model_is_unchanged(void) { return first_output(subject) == 13; }

/* Ends with the attempt in which none failed. */
static void starve(nnc_status (*attempt)(void), bool (*holds_after_failure)(void)) {
    for (long allowed = 0;; allowed++) {
        allocations_left = allowed;
        const nnc_status status = attempt();
        if (atomic_exchange(&allocations_left, -1) >= 0) {
            CHECK(status == NNC_OK && allowed > 0);
            return;
        }
        CHECK(status == NNC_OUT_OF_MEMORY && holds_after_failure());
    }
}

void test_failures(void) {
    starve(creating, there_is_no_model);
    starve(hiring, the_model_is_unchanged);
    starve(stepping, the_model_is_unchanged);
    const float after_failures = first_output(subject);
    nnc_trainer_free(teacher), nnc_model_free(subject);
    CHECK(creating() == NNC_OK && hiring() == NNC_OK && stepping() == NNC_OK);
    CHECK(first_output(subject) == after_failures && after_failures != 13);
    nnc_trainer_free(teacher), nnc_model_free(subject);

    stored = file_for(samples[REGRESSION]);
    CHECK(close(mkstemp(path)) == 0 && write_file(path, stored.bytes, stored.size));
    starve(loading, there_is_no_model), nnc_model_free(subject);
    stored.bytes = realloc(stored.bytes, stored.size + 1);
    memmove(stored.bytes + 1, stored.bytes, stored.size);
    starve(loading_unaligned, there_is_no_model), nnc_model_free(subject);
    CHECK(remove(path) == 0);
    free(stored.bytes), subject = NULL, teacher = NULL;
}
