/* nnc: dense neural networks. This header is the manual of the C library, for C and C++.
 *
 * A network is a chain of layers. Each computes z = W a + b from the values a of the layer before,
 * and then its activation of z. Arrays are row-major and have no gaps.
 *
 * Functions return a status; none prints or aborts. Each runs on the calling thread alone, on the
 * best instruction set that the CPU has, with subnormal numbers flushed to zero until it returns.
 */
#ifndef NNC_H
#define NNC_H

#include <stddef.h>

#if !defined(NNC_EXPORTS) /* which only the build of a shared library defines */
#define NNC_API
#elif defined(_WIN32)
#define NNC_API __declspec(dllexport)
#else
#define NNC_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define NNC_MAX_LAYERS 1024
#define NNC_MAX_UNITS (1 << 24) /* in one layer */
#define NNC_MAX_PARAMETERS 2147483647

typedef enum {
    NNC_OK = 0,
    NNC_INVALID_ARGUMENT,
    NNC_TOO_LARGE, /* past one of the limits above */
    NNC_OUT_OF_MEMORY,
    NNC_NOT_FINITE, /* an input was NaN or infinite, a sum overflowed, or training diverged */
    NNC_INTERRUPTED,
    NNC_CANNOT_READ, /* the system refused to open or read a file; errno says why */
    NNC_BAD_FILE,    /* it is damaged, cut short, or not a model's */
    NNC_NEWER_FILE,  /* its format is newer than this library */
    NNC_BAD_TEXT     /* a cell does not hold what its column does */
} nnc_status;

typedef enum { NNC_FLOAT32, NNC_FLOAT64 } nnc_type;

typedef enum {
    NNC_LINEAR,
    NNC_SIGMOID,
    NNC_TANH,
    NNC_RELU,
    NNC_LEAKY_RELU, /* a slope of 0.01 */
    NNC_ELU,        /* an alpha of 1 */
    NNC_GELU,       /* by erf */
    NNC_SILU,
    NNC_SOFTPLUS,
    NNC_SOFTMAX, /* for the last layer only, with two units or more */
    NNC_EXP      /* for the last layer only */
} nnc_activation;

/* A sentence that describes a status. */
NNC_API const char *nnc_status_message(nnc_status status);

/* ---- Models ---- */

typedef struct nnc_model nnc_model;

typedef struct {
    size_t units;
    nnc_activation activation;
    const void *weights; /* [units][units of the layer before] */
    const void *biases;  /* [units] */
} nnc_dense;

/* Makes a model from a copy of the layers' arrays, whose elements have the given type. */
NNC_API nnc_status nnc_model_create(nnc_type type, size_t inputs, const nnc_dense *layers,
                                    size_t layer_count, nnc_model **model);

/* Reads a file that `save` wrote in Python, and checks all of it. After an error *model is NULL. */
NNC_API nnc_status nnc_model_load(const char *path, nnc_model **model);

/* The same from a file's bytes, which need no alignment and are not used after the call. */
NNC_API nnc_status nnc_model_load_memory(const void *bytes, size_t size, nnc_model **model);

/* Does nothing for NULL. */
NNC_API void nnc_model_free(nnc_model *model);

NNC_API size_t nnc_model_inputs(const nnc_model *model);
NNC_API size_t nnc_model_outputs(const nnc_model *model);

/* The element type of the arrays that the functions below take. */
NNC_API nnc_type nnc_model_type(const nnc_model *model);

/* ---- Tables ----
 *
 * A model that was fitted on a table (Python's Model, or an estimator) has the type NNC_FLOAT64. It
 * takes an input for each column, in the table's own units and with NaN for a missing value, and
 * does its own scaling. A classifier gives the probability of each label; a regression gives values
 * in the targets' own units.
 *
 * Text is UTF-8. Names live as long as the model, and a name past the last is NULL. A lookup
 * returns an index, or -1. If no name is exactly the text, it takes one that differs only in
 * spacing, in the case of ASCII letters or in how a number is written, unless several do. None of
 * these functions allocates, locks or depends on the locale. */

typedef enum {
    NNC_NETWORK, /* a plain network, which has no names */
    NNC_REGRESSION,
    NNC_BINARY,     /* two labels, so two outputs */
    NNC_MULTICLASS, /* the outputs sum to 1 */
    NNC_MULTILABEL  /* each output is a yes or no of its own */
} nnc_task_kind;

typedef enum {
    NNC_NUMBER,
    NNC_BOOLEAN,  /* 0 or 1 */
    NNC_DATE,     /* seconds since 1970, in UTC */
    NNC_DURATION, /* seconds */
    NNC_CATEGORY, /* its index; NaN for one that training never saw */
    NNC_IGNORED   /* it held nothing to learn from; pass NaN */
} nnc_kind;

NNC_API nnc_task_kind nnc_model_task(const nnc_model *model);

/* The name is "" if the table had none. The kind is NNC_IGNORED past the last column. */
NNC_API const char *nnc_column_name(const nnc_model *model, size_t column);
NNC_API nnc_kind nnc_column_kind(const nnc_model *model, size_t column);
NNC_API ptrdiff_t nnc_find_column(const nnc_model *model, const char *name);

NNC_API const char *nnc_category_name(const nnc_model *model, size_t column, size_t category);
NNC_API ptrdiff_t nnc_find_category(const nnc_model *model, size_t column, const char *name);

NNC_API const char *nnc_label_name(const nnc_model *model, size_t output);
NNC_API ptrdiff_t nnc_find_label(const nnc_model *model, const char *name);

/* Turns a cell's text into its column's input. NULL and blank text are missing; outside categories
 * so are NA, NaN, null, None, ? and their like. It reads, and refuses anything else:
 *
 *   numbers     -1.5e3, $20, 15%; and 1,234.5 or 1.234,5 if the training table wrote them so
 *   booleans    true, false, yes, no, their initials, and numbers
 *   dates       2024-01-31 or 31.01.2024; and 31/01/2024 or 01/31/2024 if the training table wrote
 *               them so; then perhaps a time and a zone, as in 2024-01-31T09:30:00.5+01:00
 *   durations   1:30, 1:30:15.5, 9:30 pm, 2 days 01:30:00 */
NNC_API nnc_status nnc_encode(const nnc_model *model, size_t column, const char *text,
                              double *input);

/* ---- Prediction ----
 *
 * These read the model and write only to your memory: they take no lock and allocate nothing. Any
 * number of threads may share a model if each has its own scratch, which needs no alignment and is
 * at least nnc_scratch_size bytes for any number of rows. A row gives the same bits alone or in a
 * batch. After an error the results are unspecified. */

NNC_API size_t nnc_scratch_size(const nnc_model *model);

/* input: [rows][inputs]. output: [rows][outputs]. */
NNC_API nnc_status nnc_predict(const nnc_model *model, const void *input, size_t rows, void *output,
                               void *scratch);

/* The same, and the derivative of each output by each input: [rows][outputs][inputs]. By a category
 * or a missing value it is 0. */
NNC_API nnc_status nnc_jacobian(const nnc_model *model, const void *input, size_t rows,
                                void *output, void *jacobian, void *scratch);

/* ---- Training ---- */

typedef enum {
    NNC_SQUARED,       /* half the sum of squares; for any output */
    NNC_CROSS_ENTROPY, /* for sigmoid or softmax outputs, with targets from 0 to 1 */
    NNC_ABSOLUTE,      /* this and the next two are for linear outputs */
    NNC_HUBER,         /* the parameter is delta */
    NNC_QUANTILE,      /* the parameter is the quantile */
    NNC_POISSON,       /* for exp outputs */
    NNC_GIVEN          /* the targets are your own loss's derivatives by the outputs */
} nnc_loss;

/* The mean loss of the rows, plus l2 / 2 times the sum of the squared weights. */
typedef struct {
    nnc_loss loss;
    double parameter;
    double l2;
} nnc_objective;

typedef enum { NNC_SGD, NNC_NESTEROV, NNC_ADAM } nnc_method;

/* As torch.optim.SGD and torch.optim.AdamW, except that biases never decay. */
typedef struct {
    nnc_method method;
    double beta1; /* or SGD's momentum */
    double beta2, epsilon;
    double weight_decay;
    double clip_norm; /* if positive, a longer gradient is scaled to this length */
} nnc_optimizer;

/* Holds an optimiser's moments and working memory, for one model and one thread at a time. */
typedef struct nnc_trainer nnc_trainer;

/* The model must be a plain network. The moments start at zero, whatever its file held. */
NNC_API nnc_status nnc_trainer_create(nnc_model *model, const nnc_objective *objective,
                                      const nnc_optimizer *optimizer, nnc_trainer **trainer);

/* Does nothing for NULL. */
NNC_API void nnc_trainer_free(nnc_trainer *trainer);

/* Updates the trainer's model once, from input: [rows][inputs] and target: [rows][outputs]. No
 * other thread may use the model meanwhile. Unless `loss` is NULL, it gets the objective before the
 * update. After an error the model is unchanged; if the update itself diverged, the moments are
 * cleared. */
NNC_API nnc_status nnc_step(nnc_trainer *trainer, const void *input, const void *target,
                            size_t rows, double learning_rate, double *loss);

#ifdef __cplusplus
}
#endif

#endif
