"""Very sparse rows are read as lists of terms, and give the bits that the dense rows give."""

import numpy as np
import pytest
from targets import each_isa  # noqa: F401

from nnc import _native
from nnc.engine import (
    Architecture,
    Batches,
    Cursor,
    Examples,
    Input,
    NotFiniteError,
    Objective,
    Rule,
    Scaling,
    SparseRows,
)

COLUMNS, ROWS = 1333, 700
# A lone output, narrow layers, part of a panel, and several panels.
LAYERS = [(1,), (3,), (1, 2), (10, 2), (13, 1), (37, 4), (150, 70, 1)]
ADAM = Rule(True, 0.9, 0.999, 1e-8, weight_decay=0.1)

pytestmark = pytest.mark.usefixtures("each_isa")


def network(layers, dtype, inputs=None, columns=COLUMNS):
    width = columns if inputs is None else sum(column.width for column in inputs)
    activations = ("relu",) * (len(layers) - 1) + ("sigmoid",)
    architecture = Architecture((width, *layers), activations, np.dtype(dtype), inputs)
    values = np.random.default_rng(0).normal(0, 0.1, architecture.parameter_count)
    return _native.Parameters(architecture, values.astype(dtype))


def thin_rows():
    random = np.random.default_rng(1)
    X = random.normal(size=(ROWS, COLUMNS)) * (random.random((ROWS, COLUMNS)) < 0.01)
    X[:, 300:900] = 0  # strips of the gradient with no term
    X[3], X[5, :200], X[7, -1], X[8, 0] = 0, 0.5, 2, -2  # an empty row, a long one, and both ends
    return X


def compressed(X):
    lengths, (_, columns) = np.count_nonzero(X, axis=1), X.nonzero()
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int64)
    return SparseRows(X[X != 0], columns.astype(np.int32), starts, X.shape, int(lengths.max()))


def results(parameters, X, outputs, scaling=None):
    y = np.random.default_rng(2).random((ROWS, outputs))
    examples, objective = Examples(X, y, scaling=scaling), Objective("cross_entropy", l2=0.01)
    found = [*parameters.gradient(examples, objective, False)[:2]]
    found.append(parameters.gradient(examples, objective, True).inputs)
    for size, dropout in ((1, 0), (90, 0.2), (ROWS, 0)):
        settings = objective, ADAM, Batches(size, True, 1, dropout), Cursor(0), np.full(4, 0.01)
        run = _native.Trainer(parameters, None).run
        found.append(run(parameters, examples, *settings, 1e9)[0].values())
    if scaling is None:
        return [*found, parameters.predict(X), parameters.scores(X), parameters.inputs(X)]
    ensemble = _native.Ensemble(scaling, [parameters] * 2, np.ones(outputs), np.zeros(outputs))
    return [*found, ensemble.predict(X)]


def assert_as_dense(parameters, X, outputs, scaling=None):
    _native.set_threads(1)
    dense = results(parameters, X, outputs, scaling)
    for threads in (1, 3):
        _native.set_threads(threads)
        listed = results(parameters, compressed(X), outputs, scaling)
        for index, pair in enumerate(zip(listed, dense, strict=True)):
            np.testing.assert_array_equal(*pair, f"result {index} on {threads} threads")


@pytest.mark.parametrize("layers", LAYERS, ids=str)
def test_a_network(layers, dtype):
    assert_as_dense(network(layers, dtype), thin_rows().astype(dtype), layers[-1])


def test_every_width_of_a_narrow_layer(dtype):
    X = thin_rows()[:40, :390].astype(dtype)  # short enough for two vectors of outputs to be narrow
    for outputs in range(1, 33):
        parameters = network((outputs,), dtype, columns=390)
        np.testing.assert_array_equal(parameters.scores(compressed(X)), parameters.scores(X))


def test_terms_out_of_order_or_past_the_room_are_left_out():
    """Only a matrix that another thread is changing has them."""
    values, positions = np.ones(7), np.array([5, 2, 9, 1, 2, 3, 4], np.int32)
    changed = SparseRows(values, positions, np.array([0, 3, 7], np.int64), (2, COLUMNS), 3)
    kept = np.zeros((2, COLUMNS))
    kept[0, [5, 9]] = kept[1, [1, 2, 3]] = 1
    parameters = network((37, 4), "float64")
    np.testing.assert_array_equal(parameters.predict(changed), parameters.predict(kept))


@pytest.mark.parametrize("layers", [(1,), (37, 4)], ids=str)
def test_scaled_columns_with_centres_and_gaps(layers, dtype):
    X, random = thin_rows(), np.random.default_rng(3)
    X[::9, 2] = X[::7, 11] = X[::5, -1] = np.nan
    centre = np.zeros(COLUMNS)
    centre[[0, 2, 400, COLUMNS - 1]] = 0.3, -1, 2, 0.5
    scaling = Scaling(centre, random.uniform(0.5, 2, COLUMNS), 3.0 * (np.arange(COLUMNS) % 2))
    inputs = tuple(Input(flags_missing=j % 2 == 0) for j in range(COLUMNS))
    assert_as_dense(network(layers, dtype, inputs), X, layers[-1], scaling)


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e300])
@pytest.mark.parametrize("layers", [(1,), (3,), (37, 4)], ids=str)
def test_a_value_that_is_not_finite_is_noticed(layers, value):
    X = thin_rows()
    X[ROWS - 2, 1000] = value
    with pytest.raises(NotFiniteError):
        network(layers, "float32").predict(compressed(X))


def test_dense_rows_after_as_many_sparse_ones():
    """The sparse ones fit in the scratch of brief calls, and the dense ones would overrun it."""
    architecture = Architecture((100_000, 1), ("linear",), np.dtype("float32"))
    parameters = _native.Parameters(architecture, np.ones(100_001, np.float32))
    scaling = Scaling(np.zeros(100_000), np.ones(100_000), np.zeros(100_000))
    ensemble = _native.Ensemble(scaling, [parameters], np.ones(1), np.zeros(1))
    X = np.eye(2, 100_000)
    for rows in (compressed(X), X):
        assert ensemble.predict(rows).tolist() == [[2], [2]]
