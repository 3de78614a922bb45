# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True, nonecheck=True
# cython: always_allow_keywords=False
"""The native engine: `nnc.engine.Engine` over the C library."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from nnc._library cimport *  # no-cython-lint

import numpy as np

cdef object ACTIVATIONS, LOSSES, NotFiniteError, UnreadableError
cdef object Cursor, Gradient, Moments, SparseRows
from nnc.engine import (
    ACTIVATIONS, LOSSES, Cursor, Gradient, Moments, NotFiniteError, SparseRows, UnreadableError
)

cnp.import_array()

include "_arguments.pxi"
include "_spares.pxi"

cdef size_t isa_rank = 0


def supported_isas():
    """Name the instruction sets that this CPU runs, best first."""
    names = []
    while nnc_kernels_ranked(len(names), NNC_FLOAT32):
        names.append(nnc_kernels_ranked(len(names), NNC_FLOAT32).isa.decode())
    return names


def select_isa(name):
    """Choose the instruction set of parameters that are made from now on."""
    global isa_rank
    isa_rank = supported_isas().index(name)


def isa():
    return supported_isas()[isa_rank]


def threads():
    return nnc_threads()


def set_threads(size_t count):
    nnc_set_threads(count)


def scale_rows(scaling, X, cnp.ndarray out not None):
    cdef size_t columns = X.shape[1]
    if not columns:
        raise UnreadableError
    cdef Scaler scaler = Scaler(scaling, columns)
    cdef nnc_source source
    cdef size_t rows = describe_rows(X, columns, &source.rows)
    cdef bint single = cnp.PyArray_TYPE(out) == cnp.NPY_FLOAT
    require_result(out, X, 2, rows, columns, cnp.NPY_FLOAT if single else cnp.NPY_DOUBLE)
    source.scaling = &scaler.c
    cdef void *to = address(out)
    cdef nnc_status status
    with nogil:
        status = nnc_scale_rows(
            nnc_kernels_ranked(isa_rank, NNC_FLOAT32 if single else NNC_FLOAT64),
            nnc_kernels_ranked(isa_rank, NNC_FLOAT64), &source, rows, to)
    check(status)


# A brief query keeps the GIL, which then guards this scratch.
cdef enum:
    BRIEF_SCRATCH_BYTES = 1 << 20
cdef void *brief_scratch = nnc_allocate(BRIEF_SCRATCH_BYTES, False)


@cython.final
@cython.no_gc
cdef class Layout:
    """What all the parameters, moments and gradients of one network share."""

    cdef nnc_layout *c
    cdef object architecture
    cdef size_t columns, outputs, parameter_count
    cdef int type_number
    cdef size_t isa_rank
    cdef Spares spares
    cdef Layout linear

    def __cinit__(self, architecture, size_t isa_rank):
        sizes = np.array(architecture.sizes, np.uintp)
        activations = vector(
            [ACTIVATIONS.index(name) for name in architecture.activations], len(sizes) - 1, np.intc)
        self.architecture, self.isa_rank, self.spares = architecture, isa_rank, Spares()
        self.columns, self.outputs = architecture.columns, sizes[-1]
        self.parameter_count = architecture.parameter_count
        cdef bint single = architecture.dtype == np.float32
        self.type_number = cnp.NPY_FLOAT if single else cnp.NPY_DOUBLE

        cdef nnc_input *inputs = NULL
        cdef size_t j
        if architecture.inputs is not None:
            memory = np.zeros(self.columns * sizeof(nnc_input), np.uint8)
            inputs = <nnc_input *>address(memory)
            for j, column in enumerate(architecture.inputs):
                inputs[j].categories = column.categories
                inputs[j].flags_missing = column.flags_missing
                inputs[j].embedded = column.embedded
        cdef nnc_architecture c = nnc_architecture(
            len(activations), <size_t *>address(sizes), <nnc_activation *>address(activations),
            inputs, self.columns)
        check(nnc_layout_create(&c, NNC_FLOAT32 if single else NNC_FLOAT64, isa_rank, &self.c))

    def __dealloc__(self):
        nnc_release(self.c)

    cdef Layout with_linear_output(self):
        """Return a twin, which fits the same parameters: the output never decides their places."""
        if self.linear is None:
            activations = (*self.architecture.activations[:-1], "linear")
            self.linear = Layout(self.architecture._replace(activations=activations), self.isa_rank)
        return self.linear

    cdef object flat(self, values):
        return vector(values, self.parameter_count, self.architecture.dtype)

    cdef object exported(self, const void *parameters):
        values = empty(1, 0, 0, self.parameter_count, self.type_number)
        nnc_export(self.c, parameters, address(values))
        return values

    cdef list by_layer(self, size_t rows, void **addresses):
        arrays = []
        for units in self.architecture.sizes[1:]:
            arrays.append(empty(2, 0, rows, units, self.type_number))
            addresses[len(arrays) - 1] = address(arrays[-1])
        return arrays


@cython.no_gc
cdef class Predictor:
    """What a network's parameters and an ensemble both do."""

    cdef Layout layout
    cdef nnc_predictor c
    cdef const nnc_scaling *scaling
    cdef int result_type
    cdef size_t[2] brief_rows  # the most that were found brief, without and with a Jacobian
    cdef bint backwards

    cdef inline int begin(self, X, nnc_query *query) except -1:
        if self.layout is None:
            raise ValueError("the engine's object was not initialised")
        query.predictor, query.source.scaling = &self.c, self.scaling
        query.outputs, query.inputs, query.jacobian = NULL, NULL, NULL
        query.scores, query.activations = NULL, NULL
        query.backwards = self.backwards = not self.backwards
        query.rows = describe_rows(X, self.layout.columns, &query.source.rows)
        return 0

    cdef inline int answer(self, const nnc_query *query) except -1:
        cdef nnc_status status
        cdef size_t *brief_rows = &self.brief_rows[query.jacobian != NULL]
        cdef bint brief = query.rows <= brief_rows[0]
        if not brief and brief_scratch and nnc_is_brief(query):
            brief = nnc_query_scratch(query) <= BRIEF_SCRATCH_BYTES
            if brief and not query.source.rows.starts:  # sparse rows may need less than others
                brief_rows[0] = query.rows
        if brief:
            return check(nnc_answer(query, brief_scratch)) if query.rows else 0
        with nogil:
            status = nnc_answer_in_parallel(query, &on_signal)
        return check(status)

    cdef inline object outputs(self, X):
        cdef nnc_query query
        self.begin(X, &query)
        if query.rows == 1:
            out = self.layout.spares.take(
                1 if is_one_row(X) else 2, self.layout.outputs, self.result_type)
        else:
            out = empty(2, 0, query.rows, self.layout.outputs, self.result_type)
        query.outputs = address(out)
        self.answer(&query)
        return out

    cdef inline object fill(self, X, out):
        cdef nnc_query query
        self.begin(X, &query)
        cdef int ndim = 1 if is_one_row(X) else 2
        require_result(out, X, ndim, query.rows, self.layout.outputs, self.result_type)
        query.outputs = address(out)
        self.answer(&query)
        return out

    def predict_into(self, X, out, /):
        return self.fill(X, out)

    def jacobian(self, X, /):
        cdef nnc_query query
        self.begin(X, &query)
        cdef int ndim = 1 if is_one_row(X) else 2
        cdef size_t width = self.layout.outputs
        outputs = empty(ndim, 0, query.rows, width, self.result_type)
        jacobian = empty(ndim + 1, query.rows, width, self.layout.columns, self.result_type)
        query.outputs, query.jacobian = address(outputs), address(jacobian)
        self.answer(&query)
        return outputs, jacobian


@cython.final
@cython.no_gc
cdef class Parameters(Predictor):
    """See `nnc.engine.Parameters`."""

    cdef void *data
    cdef Predictor scorer  # reads the same data

    def __init__(self, architecture, values):
        cdef Layout layout = Layout(architecture, isa_rank)
        values = layout.flat(values)
        self.allocate(layout)
        nnc_import(layout.c, address(values), self.data)

    def __dealloc__(self):
        nnc_release(self.data)

    cdef int allocate(self, Layout layout) except -1:
        if self.data:
            raise TypeError("parameters are immutable")
        self.data = nnc_allocate(layout.c.parameter_bytes, False)
        if not self.data:
            raise MemoryError(f"no room for {layout.parameter_count} parameters")
        self.layout, self.result_type = layout, layout.type_number
        self.c = nnc_predictor(layout.c, 1, &self.data, NULL, NULL)
        return 0

    # CPython has a quicker call for a method that is not inherited.
    def predict(self, X, /):
        return self.outputs(X)

    def values(self):
        return self.layout.exported(self.data)

    def inputs(self, X):
        cdef nnc_query query
        self.begin(X, &query)
        a = empty(2, 0, query.rows, self.layout.architecture.sizes[0], self.result_type)
        query.inputs = address(a)
        self.answer(&query)
        return a

    def scores(self, X, /):
        cdef Predictor scorer = self.scorer
        if scorer is None:
            scorer = Predictor.__new__(Predictor)
            scorer.layout, scorer.result_type = self.layout.with_linear_output(), self.result_type
            scorer.c = nnc_predictor(scorer.layout.c, 1, &self.data, NULL, NULL)
            self.scorer = scorer
        return scorer.outputs(X)

    def trace(self, X):
        cdef nnc_query query
        cdef void *scores[NNC_MAX_LAYERS]
        cdef void *activations[NNC_MAX_LAYERS]
        self.begin(X, &query)
        z = self.layout.by_layer(query.rows, scores)
        a = self.layout.by_layer(query.rows, activations)
        query.scores, query.activations = scores, activations
        self.answer(&query)
        return z, a

    cdef double evaluate(
        self, nnc_examples *examples, objective, nnc_row_results *row_results, void *gradient
    ) except? -1:
        cdef nnc_objective c = describe_objective(objective)
        cdef double loss = 0
        cdef nnc_status status
        with nogil:
            status = nnc_evaluate(
                self.c.layout, self.data, examples, &c, row_results, &on_signal, &loss, gradient)
        check(status)
        return loss

    def loss(self, examples, objective):
        cdef nnc_examples c
        _alive = describe_examples(examples, self.layout, &c)
        return self.evaluate(&c, objective, NULL, NULL)

    def gradient(self, examples, objective, bint per_row):
        cdef nnc_examples c
        cdef void *addresses[NNC_MAX_LAYERS]
        cdef nnc_row_results row_results
        _alive = describe_examples(examples, self.layout, &c)
        values = empty(1, 0, 0, self.layout.parameter_count, self.result_type)
        deltas = inputs = None
        if per_row:
            deltas = self.layout.by_layer(c.count, addresses)
            inputs = empty(2, 0, c.count, self.layout.architecture.sizes[0], self.result_type)
            row_results.deltas, row_results.inputs = &addresses[0], address(inputs)
        loss = self.evaluate(&c, objective, &row_results if per_row else NULL, address(values))
        return Gradient(loss, values, deltas, inputs)


@cython.final
@cython.no_gc
cdef class Ensemble(Predictor):
    """See `nnc.engine.Ensemble`."""

    cdef tuple alive

    def __init__(self, scaling, members, scale, offset):
        if self.alive is not None:
            raise TypeError("an ensemble is immutable")
        members = tuple(members)
        cdef Layout layout = (<Parameters?>members[0]).layout
        members = [in_layout(member, layout) for member in members]
        addresses = np.array([<size_t>(<Parameters>member).data for member in members], np.uintp)
        scale = vector(scale, layout.outputs, np.float64).copy()
        offset = vector(offset, layout.outputs, np.float64).copy()
        cdef Scaler scaler = Scaler(scaling, layout.columns)
        self.alive = (members, addresses, scale, offset, scaler)
        self.layout, self.scaling, self.result_type = layout, &scaler.c, cnp.NPY_DOUBLE
        self.c = nnc_predictor(
            layout.c, len(members), <void **>address(addresses), <double *>address(scale),
            <double *>address(offset))

    def predict(self, X, /):
        return self.outputs(X)


cdef Parameters unfilled(Layout layout):
    cdef Parameters parameters = Parameters.__new__(Parameters)
    parameters.allocate(layout)
    return parameters


cdef Parameters in_layout(given, Layout layout):
    """Return the same values, laid out anew if they were made for another instruction set."""
    cdef Parameters parameters = <Parameters?>given
    if parameters.layout is layout:
        return parameters
    if parameters.layout.architecture != layout.architecture:
        raise ValueError("the parameters have another architecture")
    if parameters.layout.c.kernels == layout.c.kernels:
        return parameters
    values = parameters.values()
    parameters = unfilled(layout)
    nnc_import(layout.c, address(values), parameters.data)
    return parameters


@cython.final
@cython.no_gc
cdef class Trainer:
    """See `nnc.engine.Trainer`."""

    cdef Layout layout
    cdef nnc_learner c
    cdef bint running

    def __cinit__(self, like, moments=None):
        self.layout = like if type(like) is Layout else (<Parameters?>like).layout
        check(nnc_learner_open(&self.c, self.layout.c))
        if moments is not None:
            first, second = self.layout.flat(moments.first), self.layout.flat(moments.second)
            nnc_import(self.layout.c, address(first), self.c.first)
            nnc_import(self.layout.c, address(second), self.c.second)
            self.c.updates = moments.updates

    def __dealloc__(self):
        nnc_learner_close(&self.c)

    cdef inline int occupy(self) except -1:
        """A signal handler runs within a step, and another step would free that one's memory."""
        if self.running:
            raise RuntimeError("a network cannot be trained from within its own training step")
        self.running = True
        return 0

    def moments(self):
        return Moments(
            self.c.updates, self.layout.exported(self.c.first), self.layout.exported(self.c.second))

    def copy(self):
        cdef Trainer twin = Trainer(self.layout)
        memcpy(twin.c.first, self.c.first, self.layout.c.parameter_bytes)
        memcpy(twin.c.second, self.c.second, self.layout.c.parameter_bytes)
        twin.c.updates = self.c.updates
        return twin

    def run(self, start, examples, objective, rule, batches, cursor, cnp.ndarray rates not None,
            double seconds):
        cdef nnc_run run
        memset(&run, 0, sizeof(run))
        _alive = describe_examples(examples, self.layout, &run.examples)
        run.objective, run.optimizer = describe_objective(objective), describe_rule(rule)
        run.batch_size, run.shuffle, run.seed, run.dropout = batches
        run.cursor.step, run.cursor.batch, run.cursor.loss = cursor
        if not (cnp.PyArray_TYPE(rates) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(rates)):
            rates = vector(rates, len(rates), np.float64)
        run.rates, run.steps = <double *>address(rates), cnp.PyArray_SIZE(rates)
        cdef size_t rows_done = run.cursor.batch * run.batch_size
        if not (run.steps and run.batch_size and rows_done < run.examples.count):
            raise ValueError("there is no step to take")
        losses = empty(1, 0, 0, run.steps, cnp.NPY_DOUBLE)
        run.epoch_losses = <double *>address(losses)
        run.seconds, run.interrupt = seconds, &on_signal

        cdef Parameters old = in_layout(start, self.layout), new = unfilled(self.layout)
        cdef nnc_status status
        self.occupy()
        with nogil:
            status = nnc_train(&self.c, &run, old.data, new.data)
        self.running = False
        check(status)
        cursor = tuple.__new__(Cursor, (run.cursor.step, run.cursor.batch, run.cursor.loss))
        return new, cursor, [loss for loss in run.epoch_losses[:run.epochs]]

    def apply(self, start, gradient, rule, double rate):
        cdef nnc_optimizer optimizer = describe_rule(rule)
        gradient = self.layout.flat(gradient)
        cdef const void *flat = address(gradient)
        cdef Parameters old = in_layout(start, self.layout), new = unfilled(self.layout)
        cdef nnc_status status
        self.occupy()
        with nogil:
            status = nnc_apply(&self.c, &optimizer, rate, flat, old.data, new.data)
        self.running = False
        check(status)
        return new


include "_shortcut.pxi"
