/* Scores a CSV file with any model that was fitted on a table with named columns:
 *
 *     score parcels.safetensors < parcels.csv
 *
 * Columns are matched by name. Each row gives a line of probabilities, or of values. */
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nnc.h>

static void fail(const char *subject, const char *problem) {
    fprintf(stderr, "score: %s: %s\n", subject, problem);
    exit(EXIT_FAILURE);
}

static void check(nnc_status status, const char *subject) {
    if (status == NNC_CANNOT_READ) fail(subject, strerror(errno));
    if (status != NNC_OK) fail(subject, nnc_status_message(status));
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

static char cell[1 << 16];

/* Reads a cell, which may be quoted, and returns what ended it: a comma, a newline or EOF. */
static int read_cell(void) {
    size_t length = 0;
    bool quoted = false;
    int c = getchar();
    const bool has_quotes = c == '"';
    for (int before = 0; c != EOF && (quoted || (c != ',' && c != '\n'));
         before = c, c = getchar()) {
        if (c == '"' && has_quotes) {
            quoted = !quoted;
            if (!quoted || before != '"') continue; /* two in a row stand for one */
        }
        if (length + 1 == sizeof cell) fail("a cell", "too long");
        if (quoted || c != '\r') cell[length++] = (char)c;
    }
    cell[length] = '\0';
    return c;
}

/* Gives the position in the file of each of the model's columns, and returns the file's width. */
static size_t read_header(const nnc_model *model, size_t *positions) {
    size_t width = 0;
    for (int end = ','; end == ',';) {
        end = read_cell();
        const bool has_byte_order_mark = !strncmp(cell, "\xEF\xBB\xBF", 3);
        const ptrdiff_t column = nnc_find_column(model, cell + 3 * has_byte_order_mark);
        width++;
        if (column >= 0 && positions[column]) fail(cell, "this column comes twice");
        if (column >= 0) positions[column] = width; /* from 1, as 0 is for an absent column */
    }
    for (size_t j = 0; j < nnc_model_inputs(model); j++) {
        if (!positions[j] && nnc_column_kind(model, j) != NNC_IGNORED)
            fail(nnc_column_name(model, j), "the file lacks this column");
    }
    return width;
}

/* Returns how many cells the row had, or 0 at the end of the file. */
static size_t read_row(const nnc_model *model, const size_t *positions, size_t width,
                       double *input) {
    size_t count = 0;
    for (int end = ','; end == ',';) {
        end = read_cell();
        const bool blank_line = !count && end != ',' && !cell[strspn(cell, " \t")];
        if (blank_line && end == EOF) break;
        if (blank_line && width > 1) {
            end = ',';
            continue;
        }
        count++;
        for (size_t j = 0; j < nnc_model_inputs(model); j++) {
            if (positions[j] == count) check(nnc_encode(model, j, cell, &input[j]), cell);
        }
    }
    return count;
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage", "score MODEL < TABLE.csv");
    nnc_model *model;
    check(nnc_model_load(argv[1], &model), argv[1]);
    if (nnc_model_task(model) == NNC_NETWORK) fail(argv[1], "a plain network has no named columns");

    const size_t inputs = nnc_model_inputs(model), outputs = nnc_model_outputs(model);
    size_t *positions = allocate(inputs, sizeof *positions);
    double *input = allocate(inputs, sizeof *input), *output = allocate(outputs, sizeof *output);
    void *scratch = allocate(nnc_scratch_size(model), 1);
    for (size_t j = 0; j < inputs; j++) input[j] = NAN;

    const size_t width = read_header(model, positions);
    for (size_t count; (count = read_row(model, positions, width, input)) > 0;) {
        if (count != width) fail("a row", "its cells do not match the header");
        check(nnc_predict(model, input, 1, output, scratch), "a row");
        for (size_t k = 0; k < outputs; k++)
            printf("%.9g%c", output[k], k + 1 < outputs ? ',' : '\n');
    }

    free(scratch), free(output), free(input), free(positions);
    nnc_model_free(model);
    return EXIT_SUCCESS;
}
