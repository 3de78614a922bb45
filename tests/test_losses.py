"""Each loss and its gradient describe one function, also at the extremes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import HIDDEN, OUTPUTS_AND_LOSSES, data, flat, random_network

import nnc


def constant(z, output, backend, dtype="float64"):
    """Return a network of one input whose last z is always the given one."""
    weights = [np.zeros((len(z), 1))]
    return nnc.Network.from_weights(weights, [z], output=output, backend=backend, dtype=dtype)


@pytest.mark.parametrize("activation", HIDDEN)
@pytest.mark.parametrize(("output", "loss"), OUTPUTS_AND_LOSSES, ids=str)
def test_gradients_agree_with_finite_differences(activation, output, loss, backend):
    net = random_network((2, 3, 3), activation=activation, output=output, backend=backend)
    X, y = data(6, 2)
    report = nnc.check_gradients(net, X, y, loss=loss, l2=0.05, sample_weight=np.arange(6))
    assert report.ok, report
    assert report.max_error < 1e-7


@pytest.mark.parametrize(
    ("loss", "expected", "delta"),
    [
        ("squared", (9 + 0 + 0.25) / 2, [3, 0, -0.5]),
        ("absolute", 3.5, [1, 0, -1]),
        (nnc.Huber(2), 2 * (3 - 1) + 0.125, [2, 0, -0.5]),
        (nnc.Quantile(0.9), 0.1 * 3 + 0.9 * 0.5, [0.1, 0, -0.9]),
    ],
)
def test_values_by_hand(loss, expected, delta, backend):
    found = constant([4, 1, 0.5], "linear", backend).gradients([0], [1, 1, 1], loss=loss)
    assert found.loss == pytest.approx(expected, rel=1e-14)
    assert_allclose(found.deltas[1], delta, rtol=1e-14)


@pytest.mark.parametrize("offset", [2200, -2200])
def test_softmax_of_huge_logits(offset, backend, dtype):
    net = constant(np.array([0.0, 1, 2]) + offset, "softmax", backend, dtype)
    expected = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum()
    assert_allclose(net.predict([0]), expected, rtol=1e-6)
    assert net.loss([0], 0) == pytest.approx(-np.log(expected[0]), rel=1e-6)


@pytest.mark.parametrize(("output", "loss"), [("softmax", 4400), ("sigmoid", 4400)])
def test_a_true_class_whose_probability_underflows(output, loss, backend, dtype):
    net = constant([-2200.0, 2200], output, backend, dtype)
    assert_array_equal(net.predict([0]), [0, 1])
    found = net.gradients([0], 0)
    assert found.loss == loss
    assert_array_equal(found.deltas[1], [-1, 1])


def test_the_default_loss_follows_the_output(backend):
    X, y = data()
    for output in ("softmax", "sigmoid", "exp", "tanh"):
        net = random_network(output=output, backend=backend)
        named = "cross_entropy" if output in ("softmax", "sigmoid") else "squared"
        assert net.loss(X, y) == net.loss(X, y, loss=named)


def test_the_penalty_spares_biases_and_ignores_the_number_of_rows(backend):
    net, (X, y) = random_network(dtype="float64", backend=backend), data()
    penalty = 0.3 / 2 * sum((W**2).sum() for W in net.weights)
    for rows in (1, 50):
        with_l2, without = (net.loss(X[:rows], y[:rows], l2=l2) for l2 in (0.3, 0))
        assert with_l2 - without == pytest.approx(penalty, rel=1e-12)


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_a_weight_counts_like_repeated_rows(unit, backend, dtype):
    net, (X, y), counts = random_network(backend=backend, dtype=dtype), data(), np.arange(50) % 4
    weighted = net.gradients(X, y, sample_weight=counts * unit)
    repeated = net.gradients(X.repeat(counts, 0), y.repeat(counts, 0))
    assert weighted.loss == pytest.approx(repeated.loss, rel=1e-5)
    assert_allclose(flat(weighted), flat(repeated), atol=1e-5)
    assert_array_equal(weighted.deltas[1], net.gradients(X, y).deltas[1])


@pytest.mark.parametrize("make", [lambda: nnc.Huber(0), lambda: nnc.Quantile(1)])
def test_bad_settings(make):
    with pytest.raises(nnc.InputError, match="must be above 0"):
        make()
