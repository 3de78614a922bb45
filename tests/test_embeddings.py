"""The learned part of the input stage."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nnc
from nnc import _native, reference
from nnc.architecture import describe
from nnc.engine import Examples, Input, Objective
from nnc.reference import input_stage
from nnc.training import Learner

INPUTS = (Input(embedded=True), Input(categories=3), Input(flags_missing=True, embedded=True))


def subject(rows, dtype, backend=None, hidden=20, spread=0.3, seed=0):
    random = np.random.default_rng(seed)
    architecture = describe([12, hidden, 2], "tanh", "linear", dtype, INPUTS)
    values = random.normal(0, 0.3, architecture.parameter_count).astype(dtype)
    architecture.embeddings(values)[:, 0] *= spread / 0.3
    X = random.normal(size=(rows, 3))
    X[:, 1] = random.integers(3, size=rows)
    X[random.random(X.shape) < 0.2] = np.nan
    learner = Learner(architecture, values, seed=0, backend=backend)
    examples = Examples(X, random.normal(size=(rows, 2)))
    cases = [(learner, examples, Objective("squared"))]
    return SimpleNamespace(verification_cases=lambda X, y: cases), learner, examples


def test_a_worked_case(backend):
    architecture = describe([5, 1], "relu", "linear", "float64", (Input(0, True, True),))
    values = np.zeros(architecture.parameter_count)
    frequencies, phases, *mixtures = architecture.embeddings(values)[0]
    frequencies[0], phases[1] = 1 / 8, 1 / 6  # cos(πx), and a constant ½
    mixtures[0][0], mixtures[1][1], mixtures[2][:2] = 2, 3, 1
    parameters = Learner(architecture, values, backend=backend).parameters
    expected = [[1, -2, 1.5, -0.5, 0], [0.5, 0, 1.5, 0.5, 0], [0, 2, 1.5, 1.5, 1]]
    assert_allclose(parameters.inputs(np.array([[1], [0.5], [np.nan]])), expected, atol=1e-14)


def test_the_gradient_agrees_with_finite_differences(backend):
    model, _, examples = subject(30, "float64", backend)
    report = nnc.check_gradients(model, examples.X, examples.y)
    assert report.ok, report
    assert "input stage" in str(report)


def test_the_jacobian_agrees_with_finite_differences(backend):
    _, learner, (X, *_) = subject(30, "float64", backend)
    predict, steps = learner.parameters.predict, 1e-6 * np.diag([1, 0, 1])
    slopes = [(predict(X + step) - predict(X - step)) / 2e-6 for step in steps]
    assert_allclose(learner.parameters.jacobian(X)[1], np.stack(slopes, -1), atol=1e-6)


@given(st.integers(1, 300), st.sampled_from([0.01, 0.3, 10]), st.integers(0, 99))
def test_verify_raises_no_false_alarm(dtype, rows, spread, seed):
    model, _, examples = subject(rows, dtype, spread=spread, seed=seed)
    report = nnc.verify(model, examples.X, examples.y)
    assert report.ok, report


@pytest.mark.parametrize(
    ("function", "check"),
    [("forward", "input stage"), ("gradient", "embedding gradients"), ("pull_back", "jacobian")],
)
def test_verify_sees_an_error_of_one_per_cent(monkeypatch, function, check, dtype):
    model, _, examples = subject(20, dtype)
    sound = getattr(input_stage, function)
    monkeypatch.setattr(reference.input_stage, function, lambda *given: 1.01 * sound(*given))
    report = nnc.verify(model, examples.X, examples.y)
    assert check in {found.name for found in report.checks if not found.ok}


@pytest.mark.parametrize(("hidden", "batch_size"), [(200, 400), (3000, 60), (3000, 400)])
def test_any_number_of_threads_gives_the_same_bits(hidden, batch_size):
    before, results = _native.threads(), []
    for threads in (1, 2, 7):
        nnc.set_num_threads(threads)
        _, learner, examples = subject(400, "float32", hidden=hidden)
        learner.fit(examples, Objective("squared"), epochs=2, batch_size=batch_size)
        results.append(learner.parameters.values())
    nnc.set_num_threads(before)
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])
