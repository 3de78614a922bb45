"""`verify` and `check_gradients` pass a sound engine, and fail each kind of injected fault."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import HIDDEN, OUTPUTS_AND_LOSSES, data, random_network, whole_state

import nnc
from nnc import reference
from nnc.architecture import describe
from nnc.engine import Examples, Input, Objective, Scaling
from nnc.reference.activations import activate
from nnc.training import Learner


def failures(report):
    return {check.name for check in report.checks if not check.ok}


@pytest.mark.parametrize("activation", HIDDEN)
@pytest.mark.parametrize(("output", "loss"), OUTPUTS_AND_LOSSES, ids=str)
def test_the_native_engine_passes(activation, output, loss, dtype):
    net = random_network((4, 37, 18, 3), activation=activation, output=output, dtype=dtype)
    report = nnc.verify(net, *data(70), loss=loss, l2=0.01, sample_weight=np.arange(70) % 3)
    assert report.ok, report
    assert report.max_error < 100 * np.finfo(dtype).eps


@given(
    sizes=st.lists(st.integers(2, 150), min_size=2, max_size=6),
    activation=st.sampled_from(HIDDEN),
    output=st.sampled_from(["linear", "softmax", "sigmoid", "tanh"]),
    rows=st.integers(1, 300),
    scale=st.sampled_from([0, 1e-20, 1, 255, 1e6]),
    targets=st.booleans(),
)
def test_no_false_alarm(sizes, activation, output, rows, scale, targets, dtype):
    net = nnc.Network(sizes, activation=activation, output=output, dtype=dtype, seed=0)
    X, y = data(rows, sizes[0], sizes[-1])
    report = nnc.verify(net, scale * X, y if targets else None)
    assert report.ok, report


def test_a_trained_network_passes_and_is_unchanged():
    net, (X, y) = nnc.Network([4, 32, 32, 3], output="softmax", dropout=0.1, seed=0), data(600)
    labels = y.argmax(axis=1)
    net.fit(X, labels, epochs=30, optimizer=nnc.Adam(0.01))
    before = whole_state(net)
    for report in (nnc.verify(net, X, labels), nnc.check_gradients(net, X, labels)):
        assert report, report
        assert "600 rows: ok" in str(report)
    assert whole_state(net) == before


class DroppedBias(reference.Parameters):
    def weighted_sums(self, layer, before):
        z = super().weighted_sums(layer, before)
        z[:, -1] -= self.b[layer - 1][-1] * (layer == 2)
        return z


class SkippedLastColumn(reference.Parameters):
    def weighted_sums(self, layer, before):
        return before[:, :-1] @ self.W[layer - 1][:, :-1].T + self.b[layer - 1]


class RoughActivation(reference.Parameters):
    def forward(self, x, masks=None):
        z, a = super().forward(x, masks)
        a[1] = activate(self.g[1], z[1] * np.float32(1.00001))
        return z, a


class SkippedLastRow(reference.Parameters):
    def batch_gradient(self, examples, objective, batch, *rest, **keywords):
        loss, _ = super().batch_gradient(examples, objective, batch, *rest, **keywords)
        _, gradient = super().batch_gradient(examples, objective, batch[:-1])
        return loss, gradient * (1 - 1 / len(batch))


class WrongSlope(reference.Parameters):
    def backward(self, z, last_delta, masks=None):
        delta = super().backward(z, last_delta, masks)
        delta[1] *= 1.001
        return delta


class OneLostGradient(reference.Parameters):
    def batch_gradient(self, *arguments, **keywords):
        loss, gradient = super().batch_gradient(*arguments, **keywords)
        gradient[1234] = 0
        return loss, gradient


class LostBiasGradient(reference.Parameters):
    def batch_gradient(self, *arguments, **keywords):
        loss, gradient = super().batch_gradient(*arguments, **keywords)
        gradient[-1] = 0
        return loss, gradient


class HalvedLoss(reference.Parameters):
    def loss(self, examples, objective):
        return super().loss(examples, objective) / 2


class NanInPredict(reference.Parameters):
    def predict(self, X):
        outputs = super().predict(X)
        outputs.flat[-1] = np.nan
        return outputs


class NoBiasCorrection(reference.Trainer):
    def __init__(self, like, moments):
        super().__init__(like, reference.Trainer(like).moments()._replace(updates=1000))


def engine_with(**parts):
    return SimpleNamespace(**vars(reference) | parts)


def wide_problem(**keywords):
    return random_network((784, 30, 20, 3), activation="tanh", **keywords), *data(100, 784)


@pytest.mark.parametrize(
    ("parts", "check"),
    [
        ({}, None),
        ({"Parameters": DroppedBias}, "weighted sums"),
        ({"Parameters": SkippedLastColumn}, "weighted sums"),
        ({"Parameters": RoughActivation}, "activations"),
        ({"Parameters": SkippedLastRow}, "weight gradients"),
        ({"Parameters": WrongSlope}, "deltas"),
        ({"Parameters": WrongSlope}, "jacobian"),
        ({"Parameters": OneLostGradient}, "weight gradients"),
        ({"Parameters": LostBiasGradient}, "bias gradients"),
        ({"Parameters": HalvedLoss}, "loss"),
        ({"Parameters": NanInPredict}, "outputs"),
        ({"Trainer": NoBiasCorrection}, "training update"),
        ({"Parameters": OneLostGradient}, "training gradient"),
    ],
)
@pytest.mark.parametrize("targets", [True, False])
def test_verify_finds_faults(parts, check, targets, dtype, monkeypatch):
    net, X, y = wide_problem(dtype=dtype)
    monkeypatch.setattr("nnc.verification.engines.engine_of", lambda _: engine_with(**parts))
    report = nnc.verify(net, X, y if targets else None)
    assert report.ok == ("FAILED" not in str(report)) == (check is None), report
    assert check is None or check in failures(report), report


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (reference.Parameters, None),
        (SkippedLastColumn, "weight gradients"),
        (DroppedBias, "bias gradients"),
        (SkippedLastRow, "weight gradients"),
        (WrongSlope, "bias gradients"),
        (OneLostGradient, "weight gradients"),
        (LostBiasGradient, "bias gradients"),
        (HalvedLoss, "loss"),
    ],
)
def test_check_gradients_finds_faults(fault, check):
    net, X, y = wide_problem(backend="reference")
    net.learner.engine = engine_with(Parameters=fault)
    report = nnc.check_gradients(net, X[:20], y[:20])
    assert report.ok == (check is None), report
    assert check is None or check in failures(report), report


@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_kinks_and_scales_raise_no_false_alarm(activation, scale, backend):
    X, y = data(300)
    X[:50] = 0  # with the biases at zero, right on the kink
    net = nnc.Network([4, 12, 12, 3], activation=activation, seed=0, backend=backend)
    report = nnc.check_gradients(net, scale * X, scale * y, loss="absolute")
    assert report.ok, report


def test_a_model_hands_over_its_networks():
    inputs = (Input(flags_missing=True), Input(categories=3))
    learner = Learner(describe([5, 6, 1], "relu", "linear", "float32", inputs), seed=0)
    scaling = Scaling(np.array([1e6, 0]), np.array([10.0, 1]), np.array([3.0, 0]))
    model = SimpleNamespace(
        verification_cases=lambda X, y: [
            (learner, Examples(X, y, scaling=scaling), Objective("squared"))
        ]
    )
    X, y = np.array([[1e6 + 3, 2], [np.nan, 0], [1e6 - 40, np.nan]]), np.ones((3, 1))
    report = nnc.verify(SimpleNamespace(model_=model), X, y)
    assert report.ok, report
    assert "scaled inputs" in str(report)
    assert nnc.check_gradients(model, X, y).ok


def test_nothing_to_check_is_an_error():
    with pytest.raises(nnc.InputError, match="no rows"):
        nnc.verify(random_network(), np.empty((0, 4)))
    with pytest.raises(nnc.InputError, match="row 0, column 1"):
        nnc.verify(random_network(), [0, np.nan, 0, 0])
    with pytest.raises(TypeError, match="fitted estimator"):
        nnc.verify(object(), [0])
