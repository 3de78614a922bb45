"""Networks of a few units, whose batches go across the rows, and where each path finds infinity."""

import itertools

import numpy as np
import pytest
from targets import TARGETS, Case, run_on, using_isa

from nnc import _native
from nnc.architecture import HIDDEN_ACTIVATIONS
from nnc.backend import ISAS
from nnc.engine import Architecture, NotFiniteError

# Widths just past whole vectors, before narrow layers of each height, in one panel and in several.
SHAPES = [(3, 7, 2), (1, 1), (2, 9, 3, 1), (13, 50, 33, 3), (9, 33, 33, 4), (5, 17, 65, 33, 5)]
SHAPES += [(40, 100, 7), (150, 3), (300, 25, 4), (8, 70, 1), (7, 18, 3), (4, 16, 1)]
# Long inputs, a wide layer, and classes that fill two vectors or more.
SHAPES += [
    (201, 34, 2),
    (3, 300, 1),
    (6, 20, 13),
    (6, 20, 26),
    (64, 128, 29),
    (6, 20, 50),
    (6, 20, 70),
]


def network(sizes, hidden, output, dtype):
    architecture = Architecture(sizes, (hidden,) * (len(sizes) - 2) + (output,), np.dtype(dtype))
    values = np.random.default_rng(0).normal(0, 0.4, architecture.parameter_count)
    return architecture, values.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_a_batch_has_the_bits_of_its_rows_alone(target, dtype):
    outputs, cases = itertools.cycle(["softmax", "linear", "sigmoid", "relu"]), []
    for sizes, hidden in itertools.product(SHAPES, HIDDEN_ACTIVATIONS):
        output = next(outputs) if sizes[-1] > 1 else hidden
        X = np.random.default_rng(1).normal(size=(64 + 256 + 5, sizes[0])).astype(dtype)
        cases.append(Case(*network(sizes, hidden, output, dtype), X))
    batches = run_on(target, cases)
    for row in (0, 37, 255, 319, 324):
        alone = run_on(target, [case._replace(X=case.X[row : row + 1]) for case in cases])
        for case, batch, one in zip(cases, batches, alone, strict=True):
            found, where = batch["outputs"][row], f"row {row} of {case.architecture}"
            np.testing.assert_array_equal(found, one["outputs"][0], where)


@pytest.mark.parametrize("output", ["softmax", "sigmoid", "relu", "exp"])
@pytest.mark.parametrize("isa", ISAS)
def test_scores_have_the_bits_of_the_last_z(isa, output):
    for sizes in SHAPES:
        if sizes[-1] == 1 and output == "softmax":
            continue
        with using_isa(isa):
            parameters = _native.Parameters(*network(sizes, "relu", output, np.float32))
        X = np.random.default_rng(1).normal(0, 0.1, (70, sizes[0]))
        z = parameters.trace(X)[0][-1]
        np.testing.assert_array_equal(parameters.scores(X), z)
        np.testing.assert_array_equal(parameters.scores(X[3:4]), z[3:4])


@pytest.mark.parametrize("inputs", [7, 64, 65, 1023, 1024, 1025, 2100])
@pytest.mark.parametrize("isa", ISAS)
def test_one_row_has_a_batchs_bits_wherever_its_zeros_begin(isa, inputs, dtype):
    with using_isa(isa):
        parameters = _native.Parameters(*network((inputs, 150, 2), "relu", "linear", dtype))
    rng = np.random.default_rng(1)
    X = rng.normal(size=(20, inputs)).astype(dtype)
    X[(np.arange(inputs) % 64 >= np.arange(20)[:, None]) & (rng.random(X.shape) < 0.8)] = 0
    X = X.repeat(2, axis=0)  # calls go forwards and backwards in turn
    np.testing.assert_array_equal([parameters.predict(x) for x in X], parameters.predict(X))


@pytest.mark.parametrize("hidden", ["relu", "tanh", "sigmoid", "gelu", "silu", "linear"])
@pytest.mark.parametrize("sizes", [(3, 7, 2), (9, 33, 33, 1), (70, 64, 1), (70, 200, 40)], ids=str)
@pytest.mark.parametrize("isa", ISAS)
def test_no_activation_hides_an_infinite_z(isa, sizes, hidden):
    architecture, values = network(sizes, hidden, "linear", np.float32)
    with using_isa(isa):
        parameters = _native.Parameters(architecture, np.abs(values))
    for rows, fill in itertools.product((1, 7, 64, 131), (0, 1)):
        X = np.full((rows, sizes[0]), fill, np.float32)
        assert np.isfinite(parameters.predict(X)).all()
        for row, value in itertools.product((0, rows // 2, rows - 1), (-np.inf, np.inf, np.nan)):
            bad = X.copy()
            bad[row, 1] = value
            with pytest.raises(NotFiniteError):
                parameters.predict(bad)


@pytest.mark.parametrize("hidden", ["relu", "tanh", "sigmoid", "gelu", "silu"])
@pytest.mark.parametrize("sizes", [(3, 7, 2), (4, 16, 1), (9, 33, 33, 1), (150, 3, 2)], ids=str)
@pytest.mark.parametrize("isa", ISAS)
def test_values_whose_total_overflows_are_still_finite(isa, sizes, hidden):
    architecture, values = network(sizes, hidden, "linear", np.float32)
    with using_isa(isa):
        parameters = _native.Parameters(architecture, np.full_like(values, 0.9 / max(sizes)))
    X = np.random.default_rng(1).normal(size=(1000, sizes[0])).astype(np.float32)
    X[300:700] = 3e38
    alone = [parameters.predict(row) for row in X]
    np.testing.assert_array_equal(parameters.predict(X), alone)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("isa", ISAS)
def test_short_rows_at_each_spacing(isa, dtype):
    for columns, gap in itertools.product(range(1, 6), range(4)):
        with using_isa(isa):
            parameters = _native.Parameters(*network((columns, 19, 1), "tanh", "linear", dtype))
        spaced = np.full((576, columns + gap), np.nan, dtype)
        X = spaced[:, :columns]
        X[:] = np.random.default_rng(1).normal(size=X.shape)
        np.testing.assert_array_equal(parameters.predict(X), [parameters.predict(x) for x in X])
        windows = np.lib.stride_tricks.sliding_window_view(X[:, 0].copy(), columns)[:: gap + 1]
        np.testing.assert_array_equal(
            parameters.predict(windows), parameters.predict(windows.copy())
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("isa", ISAS)
def test_outputs_do_not_spill_past_their_rows(isa, dtype):
    """Whole vectors are stored for short rows, both across and along."""
    for outputs, rows in itertools.product(range(2, 20), (2, 9, 64, 133)):
        with using_isa(isa):
            parameters = _native.Parameters(*network((3, 7, outputs), "tanh", "linear", dtype))
        X = np.random.default_rng(1).normal(size=(rows, 3)).astype(dtype)
        around = np.full((rows + 16, outputs), 7, dtype)
        parameters.predict_into(X, around[8:-8])
        np.testing.assert_array_equal(around[8:-8], [parameters.predict(x) for x in X])
        assert (around[:8] == 7).all()
        assert (around[-8:] == 7).all()
