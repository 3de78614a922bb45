# The C library, as Cython sees it. Its headers have the explanations.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "train.h" nogil:
    ctypedef bint c_bool "bool"

    ctypedef enum nnc_status:
        NNC_OK, NNC_OUT_OF_MEMORY, NNC_NOT_FINITE, NNC_INTERRUPTED
    ctypedef enum nnc_type:
        NNC_FLOAT32, NNC_FLOAT64
    ctypedef enum nnc_element:
        NNC_F32, NNC_F64, NNC_F16, NNC_BOOL, NNC_I8, NNC_U8
    ctypedef enum nnc_method:
        NNC_SGD, NNC_NESTEROV, NNC_ADAM
    ctypedef enum nnc_activation:
        pass
    ctypedef enum nnc_loss:
        pass

    const char *nnc_status_message(nnc_status)
    void *nnc_allocate(size_t, bint)
    void nnc_release(void *)

    ctypedef struct nnc_kernels:
        const char *isa
        nnc_type type

    ctypedef struct nnc_input:
        size_t categories
        c_bool flags_missing, embedded

    ctypedef struct nnc_architecture:
        size_t layer_count
        const size_t *sizes
        const nnc_activation *activations
        const nnc_input *inputs
        size_t columns

    ctypedef struct nnc_layout:
        const nnc_kernels *kernels
        size_t parameter_bytes

    nnc_status nnc_layout_create(const nnc_architecture *, nnc_type, size_t, nnc_layout **)
    void nnc_import(const nnc_layout *, const void *, void *)
    void nnc_export(const nnc_layout *, const void *, void *)

    ctypedef struct nnc_rows:
        const char *data
        nnc_element element
        c_bool swapped
        size_t columns
        ptrdiff_t row_stride, column_stride
        const int64_t *starts
        const int32_t *positions
        size_t longest, mean_length

    ctypedef struct nnc_scaling:
        const double *centre
        const double *inverse_scale
        const double *soft_clip
        const int64_t *centred
        size_t centred_count

    ctypedef struct nnc_source:
        nnc_rows rows
        const nnc_scaling *scaling

    nnc_status nnc_scale_rows(
        const nnc_kernels *, const nnc_kernels *, const nnc_source *, size_t, void *)

    ctypedef struct nnc_interrupt:
        c_bool (*requested)(void *) noexcept nogil
        void *context

    ctypedef struct nnc_examples:
        nnc_source source
        nnc_rows targets, weights
        c_bool classes
        double mean_weight
        const int64_t *indices
        size_t count

    ctypedef struct nnc_objective:
        nnc_loss loss
        double parameter, l2

    ctypedef struct nnc_row_results:
        void **deltas
        void *inputs

    nnc_status nnc_evaluate(
        const nnc_layout *, const void *, const nnc_examples *, const nnc_objective *,
        const nnc_row_results *, const nnc_interrupt *, double *, void *)

    ctypedef struct nnc_optimizer:
        nnc_method method
        double beta1, beta2, epsilon, weight_decay, clip_norm

    ctypedef struct nnc_learner:
        void *first
        void *second
        uint64_t updates

    nnc_status nnc_learner_open(nnc_learner *, const nnc_layout *)
    void nnc_learner_close(nnc_learner *)

    ctypedef struct nnc_cursor:
        uint64_t step
        size_t batch
        double loss

    ctypedef struct nnc_run:
        nnc_examples examples
        nnc_objective objective
        nnc_optimizer optimizer
        size_t batch_size, steps, epochs
        c_bool shuffle
        uint64_t seed
        double dropout, seconds
        const double *rates
        const nnc_interrupt *interrupt
        nnc_cursor cursor
        double *epoch_losses

    nnc_status nnc_train(nnc_learner *, nnc_run *, const void *, void *)
    nnc_status nnc_apply(
        nnc_learner *, const nnc_optimizer *, double, const void *, const void *, void *)


cdef extern from "predict.h" nogil:
    enum: NNC_MAX_LAYERS

    ctypedef struct nnc_predictor:
        const nnc_layout *layout
        size_t members
        void **parameters
        const double *scale
        const double *offset

    ctypedef struct nnc_query:
        const nnc_predictor *predictor
        nnc_source source
        size_t rows
        void *outputs
        void *inputs
        void *jacobian
        void **scores
        void **activations
        bint backwards

    bint nnc_is_brief(const nnc_query *)
    size_t nnc_query_scratch(const nnc_query *)
    nnc_status nnc_answer(const nnc_query *, void *)
    nnc_status nnc_answer_in_parallel(const nnc_query *, const nnc_interrupt *)


cdef extern from "cpu.h" nogil:
    const nnc_kernels *nnc_kernels_ranked(size_t, nnc_type)


cdef extern from "pool.h" nogil:
    size_t nnc_threads()
    void nnc_set_threads(size_t)
