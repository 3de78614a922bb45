"""The parts of the engine protocol that `Network` does not reach, against direct formulas."""

import mpmath
import numpy as np
import pytest
from exact import EXACT, RELATIVE_TO_THE_END
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import data

import nnc
from nnc.architecture import describe, initial_values
from nnc.arrays import sparse_rows
from nnc.backend import engine_of
from nnc.engine import Examples, Input, NotFiniteError, Objective, Scaling, UnreadableError
from nnc.training import Learner

INPUTS = (Input(), Input(categories=3), Input(flags_missing=True))
STAGED = describe([6, 5, 2], "tanh", "linear", "float64", INPUTS)
RAW = np.array([[0.5, 2, np.nan], [np.nan, 0, -1.5], [-2.0, np.nan, 0.25]])
EXPANDED = np.array([[0.5, 0, 0, 1, 0, 1], [0, 1, 0, 0, -1.5, 0], [-2, 0, 0, 0, 0.25, 0]])
SCALING = Scaling(np.array([1.0, 0, -3]), np.array([2.0, 1, 0.5]), np.array([0.0, 0, 3]))


def scaled(X):
    u = (X - SCALING.centre) / SCALING.scale
    u[:, 2] /= np.sqrt(1 + (u[:, 2] / 3) ** 2)
    return u


def test_the_input_stage_equals_expanded_rows(backend):
    values, y = initial_values(STAGED, 0), data(3, 1, 2)[1]
    staged, plain = (
        Learner(architecture, values, seed=0, backend=backend)
        for architecture in (STAGED, STAGED._replace(inputs=None))
    )
    for learner, X in ((staged, RAW), (plain, EXPANDED)):
        learner.fit(Examples(X, y), Objective("squared"), epochs=3, batch_size=2)
    staged = Learner.from_state(staged.state())
    assert_allclose(staged.parameters.values(), plain.parameters.values(), rtol=1e-12)
    outputs, jacobian = staged.parameters.jacobian(RAW)
    expected_outputs, by_values = plain.parameters.jacobian(EXPANDED)
    varies = np.array([[1, 0, 0], [0, 0, 1], [1, 0, 1]])[:, None, :]
    assert_allclose(outputs, expected_outputs, rtol=1e-12)
    assert_allclose(jacobian, by_values[:, :, [0, 1, 4]] * varies, rtol=1e-12)


def test_scale_rows(backend, dtype):
    engine, out = engine_of(backend), np.empty((3, 3), dtype)
    engine.scale_rows(SCALING, RAW, out)
    assert_allclose(out, scaled(RAW), rtol=1e-7)
    engine.scale_rows(SCALING, np.array([[-1e30, -1e30, -1e300]] * 3), out)
    assert_allclose(out[0], [*(-1e30 / SCALING.scale[:2]), -3], rtol=1e-7)
    with pytest.raises(NotFiniteError):
        engine.scale_rows(SCALING, np.full((3, 3), np.inf), out)


def test_rows_are_centred_before_the_cast(backend):
    out, timestamps = np.empty((3, 1), "f4"), 1.7e9 + np.arange(3.0)[:, None]
    engine_of(backend).scale_rows(Scaling(*np.array([[1.7e9], [1], [0]])), timestamps, out)
    assert_array_equal(out[:, 0], [0, 1, 2])


@pytest.mark.parametrize("form", [np.asarray, lambda X: sparse_rows(sparse.csr_array(X))])
def test_indices_and_scaling_are_applied_as_rows_are_read(form, backend):
    (X, y), chosen = data(40, 3, 2), np.arange(39, 0, -3)
    X[X < 0] = 0
    architecture = describe([3, 4, 2], "tanh", "linear", "float64")
    lazy = Examples(form(X), y, indices=chosen, scaling=SCALING)
    eager = Examples(scaled(X)[chosen], y[chosen])
    histories = [
        Learner(architecture, seed=0, backend=backend).fit(
            examples, Objective("squared"), epochs=3, batch_size=4, validation=examples
        )
        for examples in (lazy, eager)
    ]
    assert_allclose(histories[0].loss, histories[1].loss, rtol=1e-12)
    assert_allclose(histories[0].validation_loss, histories[1].validation_loss, rtol=1e-12)


def test_patience_without_validation_watches_the_training_loss(backend):
    learner = Learner(describe([4, 3], "relu", "linear", "float64"), seed=0, backend=backend)
    options = {"epochs": 1000, "optimizer": nnc.SGD(0.3), "patience": 2, "tolerance": 1e-4}
    gains = -np.diff(learner.fit(Examples(*data()), Objective("squared"), **options).loss)
    assert gains[-3] > 1e-4 > gains[-2:].max()


def test_ensemble(backend):
    engine, scale, offset = engine_of(backend), np.array([10.0, -2]), np.array([3e5, 1])
    members = [engine.Parameters(STAGED, initial_values(STAGED, seed)) for seed in range(3)]
    ensemble = engine.Ensemble(SCALING, members, scale, offset)

    def by_hand(X):
        return scale * np.mean([member.predict(scaled(X)) for member in members], axis=0)

    outputs, jacobian = ensemble.jacobian(RAW)
    assert_allclose(outputs, offset + by_hand(RAW), rtol=1e-13)
    assert_allclose(ensemble.predict(RAW), outputs, rtol=1e-13)
    assert_allclose(ensemble.predict(RAW[1]), outputs[1], rtol=1e-13)
    assert_allclose(ensemble.jacobian(RAW[1])[1], jacobian[1], rtol=1e-13)
    assert (ensemble.predict(RAW[1]).shape, ensemble.jacobian(RAW[1])[1].shape) == ((2,), (2, 3))
    assert not jacobian[:, :, 1].any()
    for column in (0, 2):
        h = 1e-6 * np.eye(3)[column]
        slope = (by_hand(RAW + h) - by_hand(RAW - h)) / 2e-6
        assert_allclose(jacobian[:, :, column], slope, atol=1e-8)
    for unreadable in (RAW.tolist(), RAW[:, :2], RAW.astype(complex), np.ma.array(RAW)):
        with pytest.raises(UnreadableError):
            ensemble.predict(unreadable)


@pytest.mark.parametrize("name", EXACT)
def test_the_reference_keeps_the_ulp_bounds(name, dtype):
    limits = np.finfo(dtype)
    sizes = np.r_[np.geomspace(limits.tiny, 1, 60), np.linspace(1, 9, 150)]
    sizes = np.r_[sizes, np.linspace(9, -np.log(limits.tiny) - 0.1, 60)]
    z = np.r_[-sizes, sizes].astype(dtype)
    net = nnc.Network.from_weights([[[1]]], [[0]], output=name, dtype=dtype, backend="reference")
    floor = 0 if name in RELATIVE_TO_THE_END else float(limits.eps)
    with mpmath.workprec(120):
        for value, found in zip(z, net.predict(z[:, None])[:, 0], strict=True):
            error = abs(float(found) - EXACT[name](mpmath.mpf(float(value))))
            assert error <= max(4 * float(np.spacing(abs(found))), floor), value
