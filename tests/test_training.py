"""`fit`, `step` and `apply`."""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_bits, data, flat, random_network, whole_state

import nnc
from nnc.training import Learner

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@pytest.mark.parametrize("optimizer", [nnc.SGD(0.05, 0.9), nnc.Adam(0.01, weight_decay=0.1)])
def test_five_fits_of_one_epoch_are_one_fit_of_five(optimizer, backend, dtype):
    X, y = data()
    options = {"batch_size": 8, "optimizer": optimizer, "l2": 0.01}
    whole, parts = (random_network(dropout=0.2, backend=backend, dtype=dtype) for _ in range(2))
    expected, losses = whole.fit(X, y, epochs=5, **options).loss, []
    for _ in range(5):
        losses += parts.fit(X, y, epochs=1, **options).loss
        parts = pickle.loads(pickle.dumps(parts))
    assert_same_bits(parts, whole)
    assert losses == expected


def test_chunks_and_callbacks_change_no_bit(backend, monkeypatch):
    def fit(**options):
        net, optimizer = random_network(dropout=0.2, backend=backend), nnc.CosineDecay(0.01)
        history = net.fit(*data(), epochs=4, batch_size=8, optimizer=nnc.Adam(optimizer), **options)
        return whole_state(net), history.loss

    expected = fit()
    assert fit(callback=lambda history: None, validation_data=data(seed=1)) == expected
    monkeypatch.setattr("nnc.training._CHUNK_SECONDS", 0.0)
    assert fit() == expected


@pytest.mark.parametrize(
    ("optimizer", "dropout", "batch_size"),
    [
        (nnc.Adam(0.01), 0.3, 16),
        (nnc.Adam(nnc.CosineDecay(0.01, warmup=5), weight_decay=0.1, clip_norm=0.3), 0.1, 7),
        (nnc.SGD(0.05, 0.9, True, 0.01), 0.5, None),
        (nnc.SGD(0.05), 0.0, 1),
        (nnc.LBFGS(), 0.0, None),
    ],
)
def test_whole_runs_agree_across_engines(optimizer, dropout, batch_size):
    X, y = data(150, 9, 3)
    options = {"epochs": 5, "batch_size": batch_size, "optimizer": optimizer, "l2": 0.01}

    def fit(backend):
        net = random_network(
            (9, 33, 18, 3), output="softmax", dropout=dropout, dtype="float64", backend=backend
        )
        history = net.fit(X, y, sample_weight=np.arange(150) % 4, **options)
        return np.r_[flat(net), history.loss]

    assert_allclose(fit("native"), fit("reference"), rtol=1e-9, atol=1e-11)


def test_many_short_epochs_take_few_calls():
    net, calls = nnc.Network([4, 2, 3], seed=0, backend="native"), []
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        history = net.fit(*data(4), epochs=10_000)
    finally:
        sys.setprofile(None)
    assert history.epochs == net.learner.steps == 10_000
    assert len(calls) < 5000


def test_an_epoch_sees_each_row_once_and_keeps_the_short_batch(backend):
    def weights_after(**options):
        net = nnc.Network.from_weights([np.zeros((1, 10))], [[0]], seed=0, backend=backend)
        net.fit(np.eye(10), np.ones(10), epochs=1, batch_size=4, optimizer=nnc.SGD(1e-9), **options)
        return net.weights[0][0] / 1e-9

    in_order, shuffled = weights_after(shuffle=False), weights_after()
    assert_allclose(in_order, [1 / 4] * 8 + [1 / 2] * 2)
    assert_allclose(np.sort(shuffled), in_order)
    assert not np.allclose(shuffled, in_order)


def test_the_epochs_loss_is_the_whole_loss_when_nothing_moves(backend):
    net, (X, y) = random_network(dtype="float64", backend=backend), data()
    options = {"l2": 0.1, "sample_weight": np.arange(50) % 3}
    history = net.fit(X, y, epochs=2, batch_size=7, optimizer=nnc.SGD(0), **options)
    assert history.loss == pytest.approx([net.loss(X, y, **options)] * 2, rel=1e-12)
    assert (history.validation_loss, history.stopped_by) == ([], "epochs")


def test_weighted_batches_average_to_the_whole_gradient(backend):
    net, (X, y), w = random_network(dtype="float64", backend=backend), data(48), np.arange(1, 49)
    before, gradient = flat(net), flat(net.gradients(X, y, sample_weight=w))
    net.fit(X, y, epochs=1, batch_size=12, optimizer=nnc.SGD(1e-8), sample_weight=w, shuffle=False)
    assert_allclose((before - flat(net)) / 4e-8, gradient, atol=1e-6)


def test_rows_of_weight_zero_are_absent(backend):
    (X, y), w = data(), np.r_[np.zeros(20), np.arange(30) % 3]
    padded, bare = (random_network(dropout=0.1, backend=backend) for _ in range(2))
    y[:20] = 1e38
    for net, rows in ((padded, slice(None)), (bare, w > 0)):
        net.fit(X[rows], y[rows], epochs=3, batch_size=4, sample_weight=w[rows])
        net.step(X[rows], y[rows], sample_weight=w[rows])
    assert_same_bits(padded, bare)


def test_dropout_keeps_the_mean(backend):
    weights, biases = [np.ones((1000, 1)), np.ones((1, 1000)) / 1000], [np.zeros(1000), [0]]
    net = nnc.Network.from_weights(weights, biases, dropout=0.25, seed=0, backend=backend)
    loss = net.step(np.ones((400, 1)), np.ones(400), optimizer=nnc.SGD(0))
    assert 2 * loss == pytest.approx(0.25 / 0.75 / 1000, rel=0.25)  # a variance, with no bias


def test_step_is_a_full_batch_epoch(backend):
    stepped, fitted = (random_network(dropout=0.2, backend=backend) for _ in range(2))
    losses = [stepped.step(*data(), l2=0.1) for _ in range(3)]
    assert fitted.fit(*data(), epochs=3, batch_size=None, shuffle=False, l2=0.1).loss == losses
    assert_same_bits(stepped, fitted)


def test_apply_takes_edited_gradients(backend):
    net = random_network(dtype="float64", backend=backend)
    before, gradients = net.weights, net.gradients(*data())
    gradients.weights[0][:] = 0
    gradients.weights[1] = np.ones((5, 7))
    net.apply(gradients, nnc.SGD(0.5))
    assert_array_equal(net.weights[0], before[0])
    assert_array_equal(net.weights[1], before[1] - 0.5)
    state, gradients.biases[2][1] = whole_state(net), np.nan
    with pytest.raises(nnc.InputError, match=r"biases\[2\] at row 1 is NaN"):
        net.apply((gradients.weights, gradients.biases))
    with pytest.raises(nnc.InputError, match="must have shape"):
        net.apply(random_network((4, 6, 5, 3)).gradients(*data()))
    assert whole_state(net) == state


def test_a_new_rate_holds_and_keeps_the_moments(backend):
    net = nnc.Network.from_weights([[[0.0]]], [[0.0]], backend=backend)
    ones = [[[1.0]]], [[1.0]]
    net.apply(ones, nnc.SGD(1.0, momentum=0.5))
    net.apply(ones, nnc.SGD(0.5, momentum=0.5))
    assert net.weights[0] == -1 - 0.5 * 1.5
    net.apply(ones)
    assert net.weights[0] == -1.75 - 0.5 * 1.75


def test_another_kind_of_optimizer_resets_the_moments(backend):
    used, (X, y) = random_network(backend=backend), data()
    used.step(X, y, optimizer=nnc.Adam())
    fresh = nnc.Network.from_weights(used.weights, used.biases, backend=backend)
    for net in (used, fresh):
        net.step(X, y, optimizer=nnc.SGD(0.1, 0.9))
    assert_same_bits(used, fresh)


def test_a_callback_stops_the_fit_or_changes_the_rate(backend):
    net, seen = random_network(backend=backend), []

    def callback(history):
        seen.append(flat(net))
        if history.epochs == 2:
            net.optimizer = nnc.Adam(0)
        return history.loss[-1] if history.epochs < 4 else np.True_

    history = net.fit(*data(), callback=callback)
    assert (history.epochs, history.stopped_by) == (4, "callback")
    assert not np.array_equal(seen[0], seen[1])
    assert_array_equal(seen[1], seen[3])


@pytest.mark.parametrize("optimizer", [nnc.Adam(0.03), nnc.LBFGS()])
def test_patience_restores_the_best_weights(optimizer, backend):
    X, y = data(60)
    y += np.random.default_rng(0).normal(0, 0.5, y.shape)
    net, validation = random_network((4, 40, 3), backend=backend), (X[20:], y[20:])
    options = {"optimizer": optimizer, "l2": 1e-4, "validation_data": validation}
    history = net.fit(X[:20], y[:20], epochs=500, patience=5, **options)
    assert history.stopped_by == "patience"
    assert history.epochs == len(history.validation_loss) == history.best_epoch + 6
    assert net.loss(*validation) == min(history.validation_loss) < history.validation_loss[-1]
    assert f"in epoch {history.best_epoch}, stopped by patience" in repr(history)


def test_validation_alone_keeps_the_last_weights(backend):
    net, (X, y), w = random_network(backend=backend), data(), np.arange(50)
    history = net.fit(X, y + 5, epochs=5, optimizer=nnc.Adam(0.1), validation_data=(X, y - 5, w))
    assert history.best_epoch == 0
    assert net.loss(X, y - 5, sample_weight=w) == history.validation_loss[-1]


def test_small_gains_do_not_renew_patience(backend):
    net, options = random_network(backend=backend), {"patience": 3, "min_improvement": 10}
    history = net.fit(*data(), validation_data=data(), **options)
    assert (history.epochs, history.best_epoch) == (4, 3)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_divergence(activation, backend, dtype):
    X, y = data(1000, 8, 1)
    net = nnc.Network([8, 64, 64, 1], activation=activation, dtype=dtype, seed=0, backend=backend)
    with pytest.raises(nnc.DivergenceError, match=r"in epoch 0.* learning rate \(1\)"):
        net.fit(X, y + 10_000, optimizer=nnc.SGD(1.0))
    assert np.isfinite(net.predict(X)).all()
    assert net.learner.state()["first_moment"] is None


def test_huge_targets_are_no_divergence(backend):
    X, y = data()
    exact = nnc.Network.from_weights([1e12 * np.eye(4)], [np.zeros(4)], backend=backend)
    assert max(exact.fit(X, 1e12 * X + 1, epochs=3, optimizer=nnc.Adam(1e10)).loss) > 1e16
    assert random_network(backend=backend).fit(X, 1e12 * y, epochs=3).loss[-1] > 1e16


def test_a_diverging_update_keeps_the_weights(backend):
    net, (X, y) = random_network(backend=backend), data()
    before = net.copy()
    with pytest.raises(nnc.DivergenceError, match=r"1e\+38"):
        net.step(X, y + 1000, optimizer=nnc.SGD(1e38))
    with pytest.raises(nnc.DivergenceError):
        net.apply(net.gradients(X, y + 1000))
    assert_same_bits(net, before)
    assert net.fit(X, y, epochs=1, optimizer=nnc.Adam()).epochs == 1


def test_clipping_prevents_it(backend):
    net, (X, y) = random_network(dtype="float64", backend=backend), data()
    before = flat(net)
    net.step(X, y + 10_000, optimizer=nnc.SGD(1.0, clip_norm=0.5))
    assert np.linalg.norm(flat(net) - before) == pytest.approx(0.5, rel=1e-9)


def test_an_epsilon_below_the_types_range(backend):
    net = nnc.Network.from_weights([[[1]]], [[0]], dtype="f4", backend=backend)
    net.step([0], 0, optimizer=nnc.Adam(epsilon=1e-50))
    assert net.weights[0] == 1


def test_nothing_decays_into_subnormal_numbers(backend):
    (X, y), tiny = data(8), np.finfo("f4").tiny
    net = random_network((4, 3), backend=backend)
    net.step(X, y)
    X[:, 1] = 0
    optimizer = nnc.Adam(0.1, beta1=0.5, beta2=0.5, weight_decay=5)

    def has_subnormals(history):
        state = net.learner.state()
        arrays = np.abs([state[name] for name in ("values", "first_moment", "second_moment")])
        return ((arrays > 0) & (arrays < tiny)).any()

    assert net.fit(X, y, epochs=200, optimizer=optimizer, callback=has_subnormals).epochs == 200
    assert np.abs(net.weights[0][:, 1]).max() < 1e-30
    assert tiny / np.float32(2) > 0  # the caller's floating-point mode is untouched


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epochs": -1}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": "full"}, "batch_size"),
        ({"shuffle": "no"}, "shuffle"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"optimizer": nnc.Adam}, "optimizer must be"),
        ({"optimizer": nnc.LBFGS(), "batch_size": 8}, "cannot use batch_size"),
        ({"patience": 3}, "needs validation_data"),
        ({"patience": 0, "validation_data": data()}, "patience"),
        ({"min_improvement": 0.1}, "without patience"),
        ({"validation_data": data()[0]}, "validation_data must be"),
        ({"validation_data": data(9, 4, 2)}, "validation y"),
        ({"callback": 3}, "callback"),
    ],
)
def test_bad_options_change_nothing(keywords, message):
    net = random_network()
    net.step(*data())
    before = whole_state(net)
    with pytest.raises(nnc.InputError, match=message):
        net.fit(*data(), **{"optimizer": nnc.SGD(0.1), **keywords})
    assert whole_state(net) == before


def test_the_learners_state_is_arrays_beside_json(backend):
    net = random_network(backend=backend)
    net.fit(*data(), epochs=2, optimizer=nnc.Adam(nnc.LinearDecay(0.1, final=0.01)))
    state = net.learner.state()
    arrays = {name: state.pop(name) for name in ("values", "first_moment", "second_moment")}
    twin = nnc.Network.from_learner(Learner.from_state(json.loads(json.dumps(state)) | arrays))
    assert twin.step(*data()) == net.step(*data())
    assert_same_bits(twin, net)
    with pytest.raises(nnc.InputError, match="first_moment has shape"):
        Learner.from_state(state | arrays | {"first_moment": np.zeros(3)})


@pytest.mark.parametrize(
    ("verbose", "terminal", "long", "shown"),
    [
        (True, False, False, True),
        (False, True, True, False),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
    ],
)
def test_progress_bar(verbose, terminal, long, shown, capsys, monkeypatch):
    monkeypatch.setattr("nnc.progress._QUIET_SECONDS", 0 if long else 1e9)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    history = random_network().fit(*data(), epochs=3, verbose=verbose)
    text = capsys.readouterr().err
    assert bool(text) == ("3.0/3" in text) == (f"loss {history.loss[-1]:.4g}" in text) == shown


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="dataset-fashion-mnist is not installed")
def test_fashion_mnist():
    def read(name, header):
        content = gzip.decompress((FASHION_MNIST / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    (X, y), (test_X, test_y) = (
        (read(f"{part}-images-idx3", 16).reshape(-1, 784), read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    )
    net = nnc.Network([784, 128, 10], output="softmax", seed=0, backend="native")
    net.fit(X / np.float32(255), y, epochs=10, batch_size=64, optimizer=nnc.Adam(1e-3))
    assert (net.classify(test_X / np.float32(255)) == test_y).mean() >= 0.875
