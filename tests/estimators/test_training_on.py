"""`partial_fit`, `warm_start`, and what is left after a fit that fails."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from frames import houses
from numpy.testing import assert_allclose, assert_array_equal

import nnc
from nnc import MLPClassifier, MLPRegressor
from nnc.fitting import member

pytestmark = [
    pytest.mark.filterwarnings("ignore:Training reached its limit"),
    pytest.mark.parametrize("layers", [None, 50], ids=["default", "plain"]),
]

X, Y = houses(2000)


def stream(estimator, X, y, size, passes=1):
    for start in [*range(0, len(X), size)] * passes:
        estimator.partial_fit(X[start : start + size], y[start : start + size])
    return estimator


def test_scaling_recovers_from_a_first_batch_of_one_row(layers):
    estimator = MLPRegressor(layers, random_state=0).partial_fit(X[:1], Y[:1])
    assert_array_equal(estimator.predict(X[:5]), Y[0])
    assert stream(estimator, X, Y, 200, passes=6).score(*houses(seed=1)) > 0.97
    assert estimator.model_.target.scale[0] == pytest.approx(Y.std(), rel=0.2)
    assert len(estimator.loss_curve_) == 61


def test_one_row_at_a_time(layers):
    estimator = stream(MLPRegressor(layers, random_state=0), X[:600], Y[:600], 1)
    assert estimator.score(*houses(seed=1)) > 0.8


def test_scaling_follows_sorted_batches(layers):
    order = np.argsort(X.income)
    estimator = stream(MLPRegressor(layers, random_state=0), X.iloc[order], Y.iloc[order], 100)
    income = estimator.model_.columns[1]
    assert income.scale == pytest.approx(X.income.std(), rel=0.4)
    assert income.centre == pytest.approx(X.income.mean(), abs=0.5 * X.income.std())


def test_a_class_and_a_category_that_come_later(layers):
    cities = X.city.to_numpy()
    early = cities == "Zürich"
    estimator = MLPClassifier(layers, random_state=0)
    estimator.partial_fit(X[early], cities[early], classes=["Paris", "Zürich", "New York"])
    assert_array_equal(estimator.classes_, ["New York", "Paris", "Zürich"])
    assert stream(estimator, X, cities, 200, passes=4).score(X, cities) == 1
    assert estimator.model_.columns[0].categories == ("Zürich", "New York", "Paris")


def test_room_for_new_inputs_leaves_the_function_alone(layers):
    early = X.city == "Paris"
    estimator = MLPRegressor(layers, random_state=0).partial_fit(X[early], Y[early])
    before = estimator.predict(X[early])
    later = X[early][:4].assign(city=["Oslo", "Rome", "PARIS", None], rooms=[1, 2, None, 3])
    estimator.set_params(learning_rate_init=1e-30).partial_fit(later, Y[early][:4])
    assert estimator.model_.architecture.sizes[0] == 8
    assert_allclose(estimator.predict(X[early]), before, rtol=1e-6)


def test_types_that_differ_between_batches(layers):
    tidy = X.assign(garden=X.garden.astype(float).mask(X.index < 200))
    expected = stream(MLPRegressor(layers, random_state=0), tidy, Y, 200).predict(X)
    estimator = MLPRegressor(layers, random_state=0)
    for start in range(0, len(X), 200):
        batch = tidy[start : start + 200].astype("string" if start % 3 else object)
        batch = batch if start % 3 < 2 else tidy[start : start + 200].iloc[:, ::-1]
        estimator.partial_fit(batch, Y[start : start + 200].astype(str if start % 3 else float))
    assert_allclose(estimator.predict(X), expected, rtol=1e-5)
    assert estimator.model_.columns[3].flags_missing


def test_five_calls_of_one_epoch_are_one_call_of_five(layers):
    settings = {"learning_rate": "constant", "learning_rate_init": 0.002, "early_stopping": False}
    estimator = MLPRegressor(layers, max_iter=1, random_state=0, **settings).fit(X, Y)
    for _ in range(4):
        estimator = pickle.loads(pickle.dumps(estimator)).partial_fit(X, Y)
    whole = MLPRegressor(layers, max_iter=5, random_state=0, **settings).fit(X, Y)
    assert_array_equal(estimator.predict(X), whole.predict(X))
    assert (estimator.loss_curve_, estimator.t_) == (whole.loss_curve_, whole.t_)


def test_a_warm_start_on_new_targets_trains_for_the_epochs_asked(layers):
    estimator = MLPRegressor(layers, max_iter=25, warm_start=True, random_state=0).fit(X, Y)
    first = estimator.loss_curve_[0]
    assert estimator.fit(X, Y).loss_curve_[25] < first / 10
    curve, new = len(estimator.loss_curve_), 1e-3 * (X.rooms - 3) ** 2
    estimator.fit(X, new)
    assert (estimator.n_iter_, len(estimator.loss_curve_)) == (25, curve + 25)
    assert estimator.score(X, new) > 0.9
    with pytest.raises(ValueError, match="cannot change"):
        estimator.set_params(hidden_layer_sizes=3).fit(X, Y)


def test_what_partial_fit_refuses(layers):
    with pytest.raises(ValueError, match="classes must be passed"):
        MLPClassifier(layers).partial_fit(X, X.rooms)
    for setting in ({"early_stopping": True}, {"class_weight": "balanced"}):
        with pytest.raises(ValueError, match=next(iter(setting))):
            MLPClassifier(layers, **setting).partial_fit(X, X.rooms, classes=range(1, 6))
    assert not hasattr(MLPClassifier(layers, solver="lbfgs"), "partial_fit")


def test_a_bad_batch_changes_nothing(layers):
    estimator = MLPClassifier(layers).partial_fit(X, X.rooms, classes=range(1, 6))
    before = pickle.dumps(estimator._fitting.members), repr(estimator._fitting.encoding)
    for batch, y, classes, message in [
        (X.assign(city="Oslo", income=np.inf), X.rooms, None, "'income' has inf"),
        (X.assign(city="Oslo", sold="soon"), X.rooms, None, "'sold' has 'soon'"),
        (X, X.rooms + 1, None, "6, which is not among"),
        (X, X.rooms, range(7), "before"),
        (X, X.rooms[1:], None, "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.partial_fit(batch, y, classes=classes)
    assert (pickle.dumps(estimator._fitting.members), repr(estimator._fitting.encoding)) == before


def test_a_failed_fit_keeps_the_old_model(layers):
    estimator = MLPRegressor(layers, max_iter=3, random_state=0).fit(X, Y)
    model = estimator.model_
    with pytest.raises(ValueError, match="'rooms' has inf in row 0"):
        estimator.fit(X, Y, X_val=X.assign(rooms=np.inf), y_val=Y)
    assert estimator.model_ is model


def test_a_divergence_names_the_learning_rate(layers):
    with pytest.raises(nnc.DivergenceError, match="learning rate"):
        MLPRegressor(layers, solver="sgd", learning_rate_init=100).fit(X, Y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_a_usable_model(layers, n_jobs, monkeypatch):
    epochs, optimizer = [], member.Member._optimizer

    def press_ctrl_c_once(self, recipe):  # called after each epoch, under this schedule
        epochs.append(self)
        if len(epochs) == 30:
            _thread.interrupt_main()
        return optimizer(self, recipe)

    monkeypatch.setattr(member.Member, "_optimizer", press_ctrl_c_once)
    estimator = MLPRegressor(layers, solver="sgd", learning_rate="adaptive", max_iter=10**6)
    estimator.set_params(n_iter_no_change=np.inf, learning_rate_init=0.01, n_jobs=n_jobs)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, Y)
    assert estimator.score(X, Y) > 0.9
    assert estimator.n_iter_ >= 10
    assert threading.active_count() == threads


def test_an_outlier_in_a_stream(layers):
    estimator = stream(MLPRegressor(layers, random_state=0), X, Y, 500)
    scale = estimator.model_.columns[1].scale
    estimator.partial_fit(pd.DataFrame(X[:1]).assign(income=1e20), Y[:1])
    assert (estimator.model_.columns[1].scale == scale) == (layers is None)
    assert np.isfinite(estimator.predict(X)).all()
