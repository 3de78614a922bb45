"""One summation order: the bits depend on neither the threads, the batch, nor the zeros skipped."""

import numpy as np
import pytest
from targets import Case, each_isa, run_on_engine  # noqa: F401

from nnc import _native
from nnc.engine import Architecture, Batches, Cursor, Examples, NotFiniteError, Objective, Rule

SHAPES = [(4, 16, 1), (64, 100, 10), (400, 25, 10), (300, 260, 130, 1), (90, 530, 500, 37)]

pytestmark = pytest.mark.usefixtures("each_isa")


def case_for(sizes, rows, dtype, **settings):
    random = np.random.default_rng(0)
    output = "softmax" if sizes[-1] > 1 else "sigmoid"
    architecture = Architecture(sizes, ("relu",) * (len(sizes) - 2) + (output,), np.dtype(dtype))
    values = random.normal(0, 0.08, architecture.parameter_count).astype(dtype)
    X = random.normal(size=(rows, sizes[0])).astype(dtype)
    # Half of the rows are mostly zeros, so that some tiles skip them and others do not.
    X[rows // 2 :] *= random.random(X[rows // 2 :].shape) < 0.2
    y = random.dirichlet(np.ones(sizes[-1] + 1), rows)[:, 1:].astype(dtype)
    return Case(architecture, values, X, y, Objective("cross_entropy", l2=0.01), **settings)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch_size", [45, 250, 700])
@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_any_number_of_threads(sizes, batch_size, dtype):
    rule = Rule(True, 0.9, 0.999, 1e-8, clip_norm=0.1 * (batch_size == 250))
    case = case_for(sizes, 700, dtype, rule=rule, batch_size=batch_size, dropout=0.2)
    _native.set_threads(1)
    alone = run_on_engine(_native, case)
    for threads in (2, 3, 16):
        _native.set_threads(threads)
        for name, found in run_on_engine(_native, case).items():
            np.testing.assert_array_equal(found, alone[name], f"{name} on {threads} threads")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_a_row_alone_or_in_a_batch(sizes, dtype):
    case = case_for(sizes, 500, dtype)
    parameters = _native.Parameters(case.architecture, case.values)

    def results(rows):
        gradient = parameters.gradient(Examples(case.X[rows], case.y[rows]), case.objective, True)
        outputs = parameters.predict(case.X[rows])
        return [outputs, *parameters.jacobian(case.X[rows]), gradient.inputs, *gradient.deltas]

    whole = results(slice(None))
    for rows in (slice(0, 1), slice(499, 500), slice(7, 10), slice(240, 263)):
        for part, everything in zip(results(rows), whole, strict=True):
            np.testing.assert_array_equal(part, everything[rows])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", [*SHAPES, (780, 9, 3), (700, 17, 129, 2), (600, 12, 65)], ids=str)
def test_successive_rows_take_the_units_from_either_end(sizes, dtype):
    case = case_for(sizes, 4, dtype)
    parameters = _native.Parameters(case.architecture, case.values)
    _native.set_threads(1)
    rows = [parameters.predict(row) for row in case.X]
    np.testing.assert_array_equal(rows, parameters.predict(case.X))


def trained(case, examples, batch_size, steps):
    start = _native.Parameters(case.architecture, case.values)
    settings = case.objective, case.rule, Batches(batch_size, True, 1, 0), Cursor(0)
    run = _native.Trainer(start, None).run
    return run(start, examples, *settings, np.full(steps, 0.01), 1e9)[0].values()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("sizes", "rows"), [((40, 50, 1), 15_000), ((200, 3, 1), 3_000)], ids=str)
def test_rows_that_are_fetched_ahead(sizes, rows, order, threads):
    """Only data past 1.5 MB is, which these rows are in float32 and not in float16."""
    case = case_for(sizes, 2000, np.float32)
    X, y = (np.resize(array, (rows, array.shape[1])) for array in (case.X, case.y))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, rows)
    _native.set_threads(threads)

    halves = X.astype(np.float16)
    fetched, plain = (
        trained(case, Examples(rows, y, weights, weights.mean()), 230, 300)
        for rows in (halves.astype(X.dtype, order), halves)
    )
    np.testing.assert_array_equal(fetched, plain)


@pytest.mark.parametrize("columns", [3, 11, 32, 50])
@pytest.mark.parametrize(("batch_size", "threads"), [(5, 1), (230, 1), (700, 3)])
def test_rows_that_are_loaded_together(columns, batch_size, threads):
    """Only data past 15 MB is, and never if it lies in columns."""
    case = case_for((columns, 40, 1), 2000, np.float32)
    X, y = (np.resize(array, (2**22 // columns, array.shape[1])) for array in (case.X, case.y))
    _native.set_threads(threads)
    together, plain = (
        trained(case, Examples(rows[::-1], y[::-1]), batch_size, 120)
        for rows in (X, np.asfortranarray(X))
    )
    np.testing.assert_array_equal(together, plain)


@pytest.mark.parametrize(
    ("sizes", "batch_size"), [((21, 300, 5), 96), ((200, 200, 3), 60), ((30, 60, 10), 480)], ids=str
)
def test_a_run_that_tries_steps_without_its_threads(sizes, batch_size):
    """By rows, by columns and in groups, for long enough to change over and back."""
    case, results = case_for(sizes, 480, np.float32), []
    for threads in (1, 2):
        _native.set_threads(threads)
        results.append(trained(case, Examples(case.X, case.y), batch_size, 1000))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("rule", [Rule(False), Rule(False, 0.9), Rule(True, 0.9, 0.999, 1e-8)])
@pytest.mark.parametrize("rows", [slice(30), slice(150, 300)], ids=["dense", "thin"])
def test_updates_whose_memory_is_fetched_ahead(rows, rule):
    """That is for layers past 2 MB. A limit on the norm that is never met stores the gradient."""
    case = case_for((769, 700), 300, np.float32, rule=rule)
    examples = Examples(case.X[rows], case.y[rows])
    stored = case._replace(rule=rule._replace(clip_norm=1e9))
    np.testing.assert_array_equal(*(trained(each, examples, 150, 3) for each in (case, stored)))


@pytest.mark.parametrize(
    "sizes", [(4, 16, 1), (40, 30, 3), (90, 16, 1), (400, 25, 10), (600, 20), (16_000, 4)], ids=str
)
def test_an_input_beyond_the_cache_or_its_pieces(sizes):
    """From 2 MB on, the rows are fetched ahead."""
    case, rows = case_for(sizes, 127, np.float32), 2**19 // sizes[0] // 64 * 64 + 127
    X = np.resize(case.X, (rows, sizes[0]))
    parameters = _native.Parameters(case.architecture, case.values)
    pieces = [parameters.predict(X[first : first + 30]) for first in range(0, rows, 30)]
    np.testing.assert_array_equal(parameters.predict(X), np.concatenate(pieces))


def test_float64_rows_of_each_short_length():
    for columns in range(1, 35):
        case = case_for((columns, 20), 70, np.float32)
        X = np.random.default_rng(0).normal(size=(70, columns + 1))
        X[:, -1] = np.nan  # just past each row
        parameters = _native.Parameters(case.architecture, case.values)
        rounded = X[:, :-1].astype(np.float32)
        np.testing.assert_array_equal(parameters.predict(X[:, :-1]), parameters.predict(rounded))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", ["tanh", "linear"])
@pytest.mark.parametrize("sizes", [(1001, 130, 2), (97, 600, 203), (290, 341, 3)], ids=str)
def test_a_few_rows_take_large_weights_in_stretches(sizes, activation, dtype):
    random = np.random.default_rng(0)
    architecture = Architecture(sizes, (activation, "linear"), np.dtype(dtype))
    values = random.normal(0, 0.05, architecture.parameter_count).astype(dtype)
    parameters = _native.Parameters(architecture, values)
    X = random.normal(size=(200, sizes[0])).astype(dtype)
    _native.set_threads(1)
    whole = parameters.predict(X)
    for rows in (4, 5, 7, 10, 16, 17, 128):
        np.testing.assert_array_equal(parameters.predict(X[:rows]), whole[:rows])
    X[3, 0] = np.inf
    with pytest.raises(NotFiniteError):
        parameters.predict(X[:7])
