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
    NNC_INTERRUPTED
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
const char *nnc_status_message(nnc_status status);

/* ---- Models ---- */

typedef struct nnc_model nnc_model;

typedef struct {
    size_t units;
    nnc_activation activation;
    const void *weights; /* [units][units of the layer before] */
    const void *biases;  /* [units] */
} nnc_dense;

/* Makes a model from a copy of the layers' arrays, whose elements have the given type. */
nnc_status nnc_model_create(nnc_type type, size_t inputs, const nnc_dense *layers,
                            size_t layer_count, nnc_model **model);

/* Does nothing for NULL. */
void nnc_model_free(nnc_model *model);

size_t nnc_model_inputs(const nnc_model *model);
size_t nnc_model_outputs(const nnc_model *model);

/* The element type of the arrays that the functions below take. */
nnc_type nnc_model_type(const nnc_model *model);

/* ---- Prediction ----
 *
 * These read the model and write only to your memory: they take no lock and allocate nothing. Any
 * number of threads may share a model if each has its own scratch, which needs no alignment and is
 * at least nnc_scratch_size bytes for any number of rows. A row gives the same bits alone or in a
 * batch. After an error the results are unspecified. */

size_t nnc_scratch_size(const nnc_model *model);

/* input: [rows][inputs]. output: [rows][outputs]. */
nnc_status nnc_predict(const nnc_model *model, const void *input, size_t rows, void *output,
                       void *scratch);

/* The same, and the derivative of each output by each input: [rows][outputs][inputs]. */
nnc_status nnc_jacobian(const nnc_model *model, const void *input, size_t rows, void *output,
                        void *jacobian, void *scratch);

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

nnc_status nnc_trainer_create(nnc_model *model, const nnc_objective *objective,
                              const nnc_optimizer *optimizer, nnc_trainer **trainer);

/* Does nothing for NULL. */
void nnc_trainer_free(nnc_trainer *trainer);

/* Updates the trainer's model once, from input: [rows][inputs] and target: [rows][outputs]. No
 * other thread may use the model meanwhile. Unless `loss` is NULL, it gets the objective before the
 * update. After an error the model is unchanged; if the update itself diverged, the moments are
 * cleared. */
nnc_status nnc_step(nnc_trainer *trainer, const void *input, const void *target, size_t rows,
                    double learning_rate, double *loss);

#ifdef __cplusplus
}
#endif

#endif
