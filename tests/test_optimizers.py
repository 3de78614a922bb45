"""Optimisers' settings, schedules, and L-BFGS."""

import dataclasses
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import data, random_network, whole_state

import nnc

ONES = [[[1.0]]], [[0.0]]


def test_settings_are_immutable_values():
    settings = nnc.Adam(nnc.CosineDecay(np.float32(0.5), np.int64(10)), clip_norm=1)
    assert eval(repr(settings), vars(nnc).copy()) == settings
    assert len({settings, dataclasses.replace(settings), nnc.Adam()}) == 2
    assert nnc.CosineDecay(0.1) != nnc.LinearDecay(0.1)
    with pytest.raises(AttributeError):
        settings.learning_rate = 1
    with pytest.raises(AttributeError):
        settings.learning_rate.rate = 1


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (nnc.SGD, [-1], "learning_rate"),
        (nnc.SGD, ["0.1"], "learning_rate"),
        (nnc.SGD, [np.inf], "learning_rate"),
        (nnc.SGD, [0.1, 1], "momentum"),
        (nnc.SGD, [0.1, 0, True], "nesterov"),
        (nnc.Adam, [0.1, 0.9, 1], "beta2"),
        (nnc.Adam, [0.1, 0.9, 0.9, 0], "epsilon"),
        (nnc.Adam, [0.1, 0.9, 0.9, 1e-8, np.nan], "weight_decay"),
        (nnc.LBFGS, [0], "memory"),
        (nnc.CosineDecay, [0.1, 0], "steps"),
        (nnc.StepDecay, [0.1, 2], "factor"),
        (nnc.InverseScaling, [0.1, -1], "power"),
    ],
)
def test_bad_settings(kind, arguments, message):
    with pytest.raises(nnc.InputError, match=message):
        kind(*arguments)


def rates_applied(net, count, optimizer=None):
    """Return the rates of some updates, read off a weight whose gradient is 1."""
    weights = [net.weights[0].item()]
    for _ in range(count):
        net.apply(ONES, optimizer)
        weights.append(net.weights[0].item())
    return -np.diff(weights)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (nnc.CosineDecay(4, 3), [4, 3, 1]),
        (nnc.CosineDecay(6, 4, warmup=2, final=2), [2, 4, 6, 4, 2, 2]),
        (nnc.LinearDecay(6, 4, warmup=0.25), [3, 6, 4, 2]),
        (nnc.ExponentialDecay(8, 0.25, every=2), [8, 4, 2, 1]),
        (nnc.StepDecay(8, 0.25, every=2), [8, 8, 2, 2, 0.5]),
        (nnc.InverseScaling(12, power=1), [12, 6, 4, 3]),
    ],
)
def test_schedules(schedule, expected):
    net = nnc.Network.from_weights(*ONES)
    assert_allclose(rates_applied(net, len(expected), nnc.SGD(schedule)), expected)


def test_a_schedule_starts_afresh_only_when_passed_to_fit(backend):
    net = nnc.Network.from_weights(*ONES, backend=backend)
    optimizer = nnc.SGD(nnc.ExponentialDecay(1, 0.5))
    assert_allclose(rates_applied(net, 2, optimizer), [1, 1 / 2])
    net.fit([0], [0], epochs=1)
    assert_allclose(rates_applied(net, 1, dataclasses.replace(optimizer)), [1 / 8])
    net.fit([0], [0], epochs=1, optimizer=optimizer)
    assert_allclose(rates_applied(net, 1), [1 / 2])


def test_a_schedule_spans_the_fit_by_default(backend):
    def fit(schedule):
        net = random_network(backend=backend)
        return net.fit(*data(), epochs=3, batch_size=16, optimizer=nnc.Adam(schedule)).loss

    assert fit(nnc.CosineDecay(0.1)) == fit(nnc.CosineDecay(0.1, 12))
    assert fit(nnc.CosineDecay(0.1)) != fit(nnc.CosineDecay(0.1, 13))
    net = random_network(backend=backend)
    net.optimizer = nnc.Adam(nnc.CosineDecay(0.1))
    assert net.fit(*data(), epochs=3, batch_size=16).loss == fit(nnc.CosineDecay(0.1))
    with pytest.raises(nnc.InputError, match="needs steps="):
        random_network().step(*data(), optimizer=nnc.Adam(nnc.CosineDecay(0.1)))


def test_going_on_at_a_rate_of_zero_raises():
    net, (X, y), optimizer = random_network(), data(), nnc.Adam(nnc.CosineDecay(0.1))
    net.fit(X, y, epochs=3, optimizer=optimizer)
    before = whole_state(net)
    for go_on in (
        lambda: net.fit(X, y, epochs=1),
        lambda: net.step(X, y),
        lambda: net.apply(net.gradients(X, y), optimizer),
        lambda: net.copy().fit(X, y),
        lambda: net.fit(X, y, epochs=4, optimizer=nnc.Adam(nnc.CosineDecay(0.1, 3))),
    ):
        with pytest.raises(nnc.InputError, match="ends at a learning rate of zero after 3 steps"):
            go_on()
    assert whole_state(net) == before
    assert net.fit(X, y, epochs=5, optimizer=optimizer).epochs == 5


@dataclasses.dataclass(frozen=True)
class Ramp(nnc.Schedule):
    slope: float

    def rates(self, steps):
        return self.slope * steps


def test_a_schedule_of_ones_own():
    net = nnc.Network.from_weights(*ONES)
    assert_allclose(rates_applied(net, 2, nnc.SGD(Ramp(2.0))), [0, 2])
    assert_allclose(rates_applied(net.copy(), 2), [4, 6])
    with pytest.raises(nnc.InputError, match="finite rate of at least 0"):
        rates_applied(net, 2, nnc.SGD(Ramp(-1.0)))


def test_lbfgs_solves_ridge_regression(backend):
    (X, y), net = data(), nnc.Network([4, 3], dtype="float64", seed=0, backend=backend)
    history = net.fit(X, y, optimizer=nnc.LBFGS(tolerance=1e-9), l2=0.1)
    design = np.c_[np.ones(50), X]
    theta = np.linalg.solve(design.T @ design + 50 * np.diag([0, *[0.1] * 4]), design.T @ y).T
    assert_allclose(net.theta[0], theta, atol=1e-7)
    assert history.stopped_by == "convergence"
    assert history.loss == sorted(history.loss, reverse=True)
    assert history.loss[-1] == net.loss(X, y, l2=0.1)


def test_lbfgs_limits(backend, dtype):
    net = random_network(activation="tanh", backend=backend, dtype=dtype)
    history = net.fit(*data(), epochs=7, optimizer=nnc.LBFGS())
    assert (history.epochs, history.stopped_by) == (7, "epochs")
    history = net.fit(*data(), optimizer=nnc.LBFGS(max_evaluations=5))
    assert history.epochs <= 5
    assert history.stopped_by == "evaluations"
    assert net.fit(*data(), epochs=0).loss == []


def test_lbfgs_backs_away_from_overflow(backend):
    X = np.array([[0.0], [1000.0]])
    net = nnc.Network.from_weights([[[0.0]]], [[0.0]], output="exp", backend=backend)
    net.fit(X, [2, 50], loss="poisson", optimizer=nnc.LBFGS())
    assert_allclose(net.predict(X)[:, 0], [2, 50], rtol=1e-4)


def test_what_lbfgs_cannot_do(monkeypatch):
    net, lbfgs = random_network(), nnc.LBFGS()
    with pytest.raises(nnc.InputError, match="dropout"):
        random_network(dropout=0.1).fit(*data(), optimizer=lbfgs)
    with pytest.raises(nnc.InputError, match="single steps"):
        net.step(*data(), optimizer=lbfgs)
    monkeypatch.setitem(sys.modules, "scipy", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        net.fit(*data(), optimizer=lbfgs)
    assert net.optimizer == nnc.Adam()
