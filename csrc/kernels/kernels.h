/* The kernels of one instruction set and element type, as the rest of the library sees them.
 *
 * Kernels never allocate or start a thread. Those that return bool say whether all was finite. */
#ifndef NNC_KERNELS_H
#define NNC_KERNELS_H

#include "../random.h"
#include "jobs.h"

#if defined(__x86_64__) || defined(_M_X64)
#define NNC_X86 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define NNC_ARM 1
#endif

typedef struct nnc_kernels {
    const char *isa;
    nnc_type type;
    size_t element_size, lanes;

    /* The scratch for products with at most this many rows, columns and terms. */
    nnc_scratch_sizes (*scratch_sizes)(size_t rows, size_t columns, size_t depth);

    void (*expand)(const nnc_stage *stage, const void *parameters, const void *columns,
                   size_t columns_stride, size_t rows, void *values, size_t values_stride);
    /* Derivatives by the stage's values become derivatives by one row's columns. */
    void (*contract)(const nnc_stage *stage, const void *parameters, const void *row,
                     nnc_matrix by_values, size_t count, nnc_matrix by_columns);

    /* For some columns' embeddings. The job's input is the columns, and its deltas are by the
     * values. */
    bool (*stage_gradient)(const nnc_stage *stage, const void *parameters, const nnc_gradient *job,
                           nnc_range columns);

    /* See row.h. */
    const void *(*forward_row)(const nnc_layer *layers, size_t layer_count, const void *parameters,
                               const void *input, void *values, size_t room, bool backwards);
    /* Whether its inputs have so many zeros. */
    bool (*is_better_along)(const nnc_across *job);
    bool (*forward_across)(const nnc_across *job);
    /* These three take whole layers, or the given part of one. */
    bool (*forward)(const nnc_pass *pass, nnc_range layers, nnc_range rows,
                    const nnc_range *outputs, const nnc_scratch *scratch);
    void (*backward)(const nnc_pass *pass, nnc_range layers, nnc_range rows,
                     const nnc_range *inputs, const nnc_scratch *scratch);
    /* Biases go with the part that has their unit's first weight, or for a narrow layer with the
     * first part. */
    bool (*gradient)(const nnc_pass *pass, nnc_range layers, size_t rows, const nnc_block *weights,
                     const nnc_update *update, const nnc_scratch *scratch);
    void (*propagate)(const nnc_propagation *job, const nnc_block *block,
                      const nnc_scratch *scratch);

    /* Lists the calls of all three for some rows, with the comparison between, and with the
     * gradient's sums stored. False if they do not fit. The script points to its arguments. No
     * dropout. */
    bool (*write_script)(const nnc_pass *pass, nnc_gathering *gathering,
                         const nnc_comparison *comparison, size_t rows, void *gradient,
                         const nnc_scratch *scratch, void *script);
    bool (*play)(const void *script);

    bool (*update)(const nnc_update *update, const nnc_partials *gradient, const nnc_piece *piece);
    /* The sum of (x_factor * x + y_factor * y) squared. */
    double (*squared_length)(const void *x, double x_factor, const void *y, double y_factor,
                             nnc_piece piece);

    void (*softmax)(nnc_matrix scores, size_t rows, size_t width);
    /* Multiplies rows by the Jacobian of softmax, in place; `repeat` of them share an output. */
    void (*through_softmax)(nnc_matrix values, size_t rows, size_t width, nnc_matrix outputs,
                            size_t repeat);
    void (*compare)(const nnc_comparison *job, nnc_range rows);

    double (*total)(const void *values, size_t count);

    /* Writes the rows in whole groups. */
    void (*shuffled)(const nnc_shuffle *shuffle, nnc_range positions, int64_t *rows);
    void (*read_rows)(const nnc_rows *source, nnc_selection selection, nnc_matrix to);
    /* Lists the cache lines of as many of the rows, each of so many bytes, as there is room for,
     * and returns how many. */
    size_t (*list_lines)(const nnc_rows *source, size_t bytes, nnc_selection selection,
                         const char **lines, size_t room);
    /* Brings listed inputs, whose elements lie together, and their targets into the cache. Of
     * inputs longer than NNC_TOUCHED_BYTES, it brings only the start. */
    void (*touch_rows)(const nnc_rows *inputs, const nnc_rows *targets, const int64_t *rows,
                       size_t count);
    /* Reads the one column of `source`, times a factor that is applied in float64. */
    void (*read_column)(const nnc_rows *source, nnc_selection selection, double factor, void *to);
    /* Copies to rows that have no padding. */
    void (*write_rows)(nnc_matrix from, size_t rows, size_t width, nnc_matrix to);
    /* to[column][row] = from[row][column], padding `to` only if `padded`. */
    void (*transpose)(nnc_matrix from, size_t rows, size_t columns, nnc_matrix to, bool padded);
    /* Scales rows in place, and gives the derivatives unless `slopes` is NULL. Only in float64. */
    bool (*scale)(const nnc_scaling *scaling, nnc_matrix values, size_t rows, size_t width,
                  double *slopes);
} nnc_kernels;

extern const nnc_kernels nnc_portable_f32, nnc_portable_f64;
#if defined(NNC_X86)
extern const nnc_kernels nnc_avx512_f32, nnc_avx512_f64, nnc_avx2_f32, nnc_avx2_f64;
#elif defined(NNC_ARM)
extern const nnc_kernels nnc_neon_f32, nnc_neon_f64;
#endif

#endif
