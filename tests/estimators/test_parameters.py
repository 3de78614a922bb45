"""scikit-learn's parameters and attributes keep their meaning."""

import inspect
import pickle

import numpy as np
import pytest
from frames import houses
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss

import nnc
from nnc import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Training reached its limit")

X, CLASSES = load_wine(return_X_y=True)
STANDARD = (X - X.mean(axis=0)) / X.std(axis=0)
VALUES = 1000 + 50 * STANDARD[:, 0] * STANDARD[:, 1] + 80 * STANDARD[:, 2]
FLAGS = np.column_stack([CLASSES == 0, VALUES > 1000]).astype(int)
MODES = pytest.mark.parametrize("layers", [None, 20], ids=["default", "plain"])


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_takes_every_parameter_and_has_every_attribute(name):
    theirs = getattr(neural_network, name)(max_iter=5, early_stopping=True)
    ours = getattr(nnc, name)(**theirs.get_params())
    ours.set_params(learning_rate_init=0.02).fit(X, CLASSES)
    with pytest.warns(ConvergenceWarning):
        theirs.fit(X, CLASSES)
    assert [a for a in vars(theirs) if a.endswith("_") and not hasattr(ours, a)] == []
    for same in ("n_iter_", "n_layers_", "n_outputs_", "out_activation_", "n_features_in_"):
        assert getattr(ours, same) == getattr(theirs, same)
    assert [W.shape for W in ours.coefs_] == [W.shape for W in theirs.coefs_]
    for method in ("fit", "partial_fit"):
        names = [*inspect.signature(getattr(theirs, method)).parameters]
        assert [*inspect.signature(getattr(ours, method)).parameters][: len(names)] == names


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "adam", "beta_1": 0.5, "beta_2": 0.8, "epsilon": 1e-12, "alpha": 3.0},
        {"solver": "sgd", "momentum": 0.7, "activation": "tanh", "alpha": 3.0},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "logistic"},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling", "power_t": 0.2},
        {
            "solver": "sgd",
            "momentum": 0,
            "learning_rate": "adaptive",
            "tol": 9,
            "n_iter_no_change": 1,
        },
        {"activation": "identity", "learning_rate": "adaptive", "tol": 9, "n_iter_no_change": 2},
    ],
)
@pytest.mark.parametrize("weight", [None, 3.0])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_from_the_same_start_it_follows_scikit_learn(settings, weight, monkeypatch):
    common = {"hidden_layer_sizes": (6,), "batch_size": 89, "shuffle": False, "random_state": 0}
    weights = weight and np.full(len(X), weight)
    start = MLPClassifier(**common, max_iter=1, learning_rate_init=1e-30).fit(STANDARD, CLASSES)
    layers = iter(zip(start.coefs_, start.intercepts_, strict=True))
    common |= {"max_iter": 8, "learning_rate_init": 0.02, **settings}
    theirs = neural_network.MLPClassifier(**common)
    monkeypatch.setattr(theirs, "_init_coef", lambda *_: [a.copy() for a in next(layers)])
    theirs.fit(STANDARD, CLASSES, **({"sample_weight": weights} if weight else {}))
    ours = MLPClassifier(**common).fit(X, CLASSES, sample_weight=weights)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(STANDARD), atol=1e-4)
    if "alpha" not in settings:  # the penalty is reported as of each epoch's start
        assert_allclose(ours.loss_curve_, theirs.loss_curve_, atol=1e-4)


def test_alpha_under_lbfgs_is_scikit_learns():
    settings = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 5.0, "tol": 1e-8}
    theirs = neural_network.MLPClassifier(**settings, random_state=0).fit(STANDARD, CLASSES)
    ours = MLPClassifier(**settings, random_state=0).fit(X, CLASSES)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(STANDARD), atol=1e-3)


def test_what_is_set_holds_in_the_default_recipe_too():
    def fitted(**settings):
        return MLPRegressor(**{"max_iter": 30, "random_state": 0} | settings).fit(X, VALUES)

    usual = fitted()
    assert usual.n_iter_ == len(usual.loss_curve_) == len(usual.validation_loss_curve_) == 30
    assert fitted(early_stopping=False).t_ == 30 * len(X)
    assert fitted(validation_fraction=0.5).t_ == 30 * len(X) // 2
    assert fitted(tol=100, n_iter_no_change=8, learning_rate_init=0.02).n_iter_ == 10
    assert "tanh" in fitted(activation="tanh").model_.architecture.activations
    for name, value in {
        "alpha": 0.1,
        "batch_size": 7,
        "learning_rate": "constant",
        "learning_rate_init": 0.02,
        "shuffle": False,
        "solver": "sgd",
        "beta_1": 0.5,
        "beta_2": 0.9,
        "epsilon": 0.01,
        "random_state": 1,
    }.items():
        assert fitted(**{name: value}).loss_curve_ != usual.loss_curve_, name


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden_layer_sizes": (10, 0)},
        {"hidden_layer_sizes": 2.5},
        {"activation": "softmax"},
        {"solver": "newton"},
        {"alpha": -1},
        {"batch_size": 0},
        {"learning_rate": 0.01},
        {"max_iter": 0},
        {"validation_fraction": 1},
        {"early_stopping": "yes"},
        {"n_jobs": 0},
        {"loss": "hinge"},
    ],
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MLPRegressor(**setting).fit(X, VALUES)


@pytest.mark.parametrize(
    ("estimator", "y", "link"),
    [
        (MLPRegressor(20), VALUES, np.ravel),
        (MLPRegressor((9, 8)), np.column_stack([VALUES, CLASSES]), np.asarray),
        (MLPRegressor(()), VALUES, np.ravel),
        (MLPRegressor(20, loss="poisson"), VALUES - 600, lambda z: np.exp(z).ravel()),
        (MLPClassifier(solver="lbfgs"), CLASSES, lambda z: softmax(z, axis=1)),
        (MLPClassifier(20), CLASSES == 1, lambda z: expit(np.hstack([-z, z]))),
        (MLPClassifier(20), FLAGS, expit),
    ],
)
def test_coefs_apply_to_raw_columns_and_targets(estimator, y, link):
    raw = np.column_stack([X, 1.7e9 + np.arange(len(X)), np.full(len(X), 2024)])
    estimator = clone(estimator).set_params(max_iter=60, random_state=0).fit(raw, y)
    z = raw @ estimator.coefs_[0] + estimator.intercepts_[0]
    for W, b in zip(estimator.coefs_[1:], estimator.intercepts_[1:], strict=True):
        z = np.maximum(z, 0) @ W + b
    expected = getattr(estimator, "predict_proba", estimator.predict)(raw)
    assert_allclose(link(z), expected, rtol=1e-5, atol=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        estimator.coefs_[0][0, 0] = 0


def test_coefs_that_cannot_be_exact_say_what_to_read():
    frame, prices = houses()
    for estimator, cause in [
        (MLPRegressor().fit(X, VALUES), "averages"),
        (MLPRegressor(20).fit(frame, prices), "'city' is not a number"),
        (MLPRegressor(20).fit(np.where(STANDARD > 2, np.nan, X), VALUES), "missing"),
    ]:
        with pytest.raises(AttributeError, match=f"{cause}.*model_.jacobian"):
            _ = estimator.intercepts_
    with pytest.raises(NotFittedError):
        _ = MLPRegressor().coefs_


def test_feature_names():
    frame, prices = houses()
    estimator = MLPRegressor(max_iter=5, random_state=0).fit(frame, prices)
    assert_array_equal(estimator.feature_names_in_, np.array(list(frame), object), strict=True)
    assert not hasattr(estimator.fit(frame.to_numpy(), prices), "feature_names_in_")
    for row in (frame.iloc[0], frame.iloc[0].tolist(), frame.iloc[0].to_dict()):
        with pytest.raises(ValueError, match="Expected a"):
            estimator.predict(row)


@pytest.mark.parametrize(("estimator", "y"), [(MLPClassifier, CLASSES), (MLPRegressor, VALUES)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_validation_set_of_ones_own(estimator, y, form):
    weights = np.arange(len(X) // 2) % 3
    fitted = estimator(50, learning_rate_init=0.05, n_iter_no_change=5, random_state=0).fit(
        form(X[::2]), y[::2], X_val=form(X[1::2]), y_val=y[1::2], sample_weight_val=weights
    )
    assert fitted.t_ == fitted.n_iter_ * len(X) // 2
    assert fitted.n_iter_ < 200
    best = np.argmin(fitted.validation_loss_curve_)
    score = fitted.score(X[1::2], y[1::2], sample_weight=weights)
    assert fitted.validation_scores_[best] == pytest.approx(score, abs=1e-5)
    if estimator is MLPClassifier:
        loss = log_loss(y[1::2], fitted.predict_proba(X[1::2]), sample_weight=weights)
        assert fitted.validation_loss_curve_[best] == pytest.approx(loss, rel=1e-3)


def test_half_a_validation_set():
    with pytest.raises(ValueError, match="both X_val and y_val"):
        MLPRegressor().fit(X, VALUES, X_val=X)
    with pytest.raises(ValueError, match="early_stopping is False"):
        MLPRegressor(early_stopping=False).fit(X, VALUES, X_val=X, y_val=VALUES)
    with pytest.raises(ValueError, match="too small"):
        MLPRegressor(early_stopping=True).fit(X[:2], VALUES[:2])


@MODES
def test_a_row_of_weight_zero_is_absent(layers):
    frame, prices = houses()
    weights = np.arange(len(frame)) % 4
    spoilt = frame.assign(city=frame.city.where(weights > 0, "Oslo"))
    spoilt.loc[weights == 0, "income"] = 1e12
    estimator = MLPRegressor(layers, max_iter=10, early_stopping=True, random_state=0)
    kept = weights > 0
    expected = clone(estimator).fit(frame[kept], prices[kept], weights[kept]).predict(frame)
    estimator.fit(spoilt, prices.where(kept, -1e15), weights)
    assert_allclose(estimator.predict(frame), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="negative"):
        estimator.fit(frame, prices, weights - 1)


def test_class_weights_multiply_sample_weights():
    names, weights = np.array(["a", "b", "c"])[CLASSES], 1 + np.arange(len(X)) % 3

    def probabilities(class_weight, sample_weight):
        estimator = MLPClassifier(class_weight=class_weight, max_iter=3, random_state=0)
        return estimator.fit(X, names, sample_weight).predict_proba(X)

    by_hand = probabilities(None, weights * np.where(names == "b", 5, 1))
    assert_allclose(probabilities({"b": 5}, weights), by_hand, atol=1e-6)
    balanced = weights * (weights.sum() / 3 / np.bincount(CLASSES, weights))[CLASSES]
    assert_allclose(probabilities("balanced", weights), probabilities(None, balanced), atol=1e-6)
    with pytest.raises(ValueError, match="class_weight names 'B'"):
        probabilities({"B": 5}, None)


def test_each_loss_finds_its_own_statistic():
    random = np.random.default_rng(0)
    group = np.arange(4000) % 2
    noise = random.exponential(1000, len(group))
    grid = np.linspace(500, 1100, 601)
    huber = grid[np.abs(np.clip(noise[:, None] - grid, -800, 800).sum(axis=0)).argmin()]
    for loss, expected in [
        ("squared_error", noise.mean()),
        ("poisson", noise.mean()),
        ("absolute_error", np.median(noise)),
        (nnc.Quantile(0.9), np.quantile(noise, 0.9)),
        (nnc.Huber(800), huber),
    ]:
        estimator = MLPRegressor(8, loss=loss, learning_rate="cosine", learning_rate_init=0.02)
        estimator.set_params(max_iter=30, n_iter_no_change=np.inf, random_state=0)
        estimator.fit(group[:, None], noise + 5000 * group)
        assert np.mean(estimator.predict([[0], [1]]) - [0, 5000]) == pytest.approx(
            expected, rel=0.03
        )


def test_a_poisson_target_is_never_centred_nor_negative():
    estimator = MLPRegressor(loss="poisson", max_iter=20, random_state=0).fit(X, VALUES - 600)
    assert estimator.model_.target.offset == (0,)
    with pytest.raises(ValueError, match="at least 0"):
        estimator.fit(X, VALUES - 1000)


@MODES
def test_several_outputs_of_different_scales(layers):
    y = np.column_stack([1e-4 * STANDARD[:, 0], 1e9 + VALUES, np.full(len(X), 7)])
    estimator = MLPRegressor(layers, random_state=0).fit(X, y)
    assert estimator.score(X, y) > 0.9
    assert_array_equal(estimator.predict(X)[:, 2], 7)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda y: y.astype(bool)])
def test_several_labels(form):
    estimator = MLPClassifier(random_state=0).fit(X, form(FLAGS))
    assert np.mean(estimator.predict(X) == FLAGS) > 0.97
    assert_array_equal(estimator.classes_, [0, 1])


def test_results_do_not_depend_on_threads_or_pickling():
    before = nnc.info()["threads"]
    fits = [MLPRegressor(n_jobs=n, max_iter=9, random_state=0).fit(X, VALUES) for n in (1, 3, -1)]
    fits.append(pickle.loads(pickle.dumps(fits[0])))
    assert len({estimator.predict(X).tobytes() for estimator in fits}) == 1
    assert nnc.info()["threads"] == before


def test_progress_and_the_warning_at_max_iter(capsys):
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        estimator = MLPClassifier(50, max_iter=3, verbose=True, random_state=0).fit(X, CLASSES)
    assert capsys.readouterr().out.splitlines()[-1] == f"Iteration 3, loss = {estimator.loss_:.8f}"
