"""What the estimators learn from real and awkward tables, alone and in scikit-learn's tools."""

import json
import os

import joblib
import numpy as np
import pandas as pd
import pytest
from frames import houses
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nnc import MLPClassifier, MLPRegressor
from nnc.engine import Examples
from nnc.fitting import Goal
from nnc.fitting.holdout import Holdout

pytestmark = pytest.mark.filterwarnings("ignore:Training reached its limit")

X, Y = houses(400)
DEAR = np.where(Y.median() < Y, "dear", "cheap")
MODES = pytest.mark.parametrize("layers", [None, 100], ids=["default", "plain"])


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"early_stopping": True},
        {"solver": "lbfgs"},
        {"hidden_layer_sizes": 100},
        {"hidden_layer_sizes": 100, "early_stopping": True},
    ],
    ids=str,
)
def test_small_unscaled_tables(name, settings):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert cross_val_score(MLPClassifier(random_state=0, **settings), X, y).mean() > 0.93


def test_real_tables_fit_straight_from_read_csv(data_dir):
    tables = json.loads((data_dir / "tabular/index.json").read_text())
    assert len(tables) == 12
    for table in tables:
        X = pd.read_csv(data_dir / f"tabular/{table['name']}.csv.gz").sample(frac=1, random_state=0)
        y, cut = X.pop(table["target"]), len(X) * 4 // 5
        classify = table["task"] == "classification"
        estimator = (MLPClassifier if classify else MLPRegressor)(max_iter=5, random_state=0)
        least = y[cut:].value_counts(normalize=True).max() + 0.04 if classify else 0.3
        assert estimator.fit(X[:cut], y[:cut]).score(X[cut:], y[cut:]) > least, table["name"]


@MODES
def test_two_per_cent_of_positives(layers):
    X = np.random.default_rng(0).normal(size=(6000, 5))
    y = X[:, 0] + X[:, 1] > 2.9
    estimator = MLPClassifier(layers, early_stopping=True, random_state=0).fit(X[:2000], y[:2000])
    assert recall_score(y[2000:], estimator.predict(X[2000:])) > 0.75


@MODES
def test_a_class_with_one_row(layers):
    X, y = datasets.load_iris(return_X_y=True)
    X, y = np.vstack([X, [1, 9, 9, 0]]), np.append(y, 3)
    estimator = MLPClassifier(layers, early_stopping=True, random_state=0).fit(X, y)
    assert estimator.predict_proba(X).shape == (151, 4)
    assert estimator.score(X, y) > 0.93


@MODES
def test_a_long_plateau_at_the_start(layers):
    X = np.random.default_rng(0).choice([-1, 1], (600, 8))
    y = X[:, :4].prod(axis=1)
    estimator = MLPClassifier(layers, early_stopping=True, random_state=0)
    assert estimator.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


@MODES
def test_one_class(layers):
    estimator = MLPClassifier(layers, max_iter=3).fit(X, ["only"] * len(X))
    assert_array_equal(estimator.predict_proba(X), np.ones((len(X), 1)), strict=True)
    assert_array_equal(estimator.predict_log_proba(X), np.zeros((len(X), 1)), strict=True)
    assert_array_equal(estimator.predict(X), "only")


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (MLPRegressor(), np.random.default_rng(5).normal(size=len(X))),
        (MLPClassifier(), np.random.default_rng(5).integers(3, size=len(X))),
        (MLPRegressor(20, learning_rate_init=30, max_iter=5), Y),
        (MLPClassifier(20, alpha=1e4, max_iter=100), DEAR),
    ],
)
def test_a_fit_no_better_than_a_constant_says_so(estimator, y):
    with pytest.warns(ConvergenceWarning) as caught:
        estimator.set_params(random_state=0).fit(X, y)
    assert "no better than a constant" in str(caught[-1].message)


def test_members_validate_on_different_rows_with_each_class_in_proportion():
    y = np.repeat([0, 1, 2], [900, 99, 1])
    data = Goal(classify=True).read(np.zeros((1000, 1)), y)
    holdout, seen = Holdout(data, 0.1, members=9, seed=0), set()
    for member in range(9):
        training, held = (part.indices for part in holdout.split(Examples(None, y), member))
        assert sorted([*training, *held]) == list(range(1000))
        assert_allclose(np.bincount(y[held], minlength=3), [90, 10, 0], atol=1)
        assert 999 in training
        assert seen.isdisjoint(held)
        seen.update(held)


def test_a_parallel_search_over_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), MLPClassifier(max_iter=20, random_state=0))
    grid = {"mlpclassifier__hidden_layer_sizes": [None, 1]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n).fit(X, DEAR) for n in (1, 2))
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"]
    )
    assert parallel.best_score_ > 0.9


def test_calibration():
    calibrated = CalibratedClassifierCV(MLPClassifier(max_iter=20, random_state=0), cv=2)
    assert calibrated.fit(X, DEAR).score(X, DEAR) > 0.95


def test_inspection():
    frame = X.assign(noise=np.random.default_rng(1).normal(size=len(X)))
    estimator = MLPRegressor(random_state=0).fit(frame, Y)
    importances = permutation_importance(estimator, frame, Y, random_state=0).importances_mean
    assert importances[:-1].min() > 20 * importances[-1]
    by_city = partial_dependence(estimator, frame, ["city"], categorical_features=["city"])
    new_york, paris, _ = by_city["average"][0]
    assert paris - new_york == pytest.approx(8e4, rel=0.05)
    by_income = partial_dependence(estimator, frame, ["income"], grid_resolution=5)
    slope = np.polyfit(by_income["grid_values"][0], by_income["average"][0], 1)[0]
    assert slope == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_joblib(tmp_path, mmap_mode):
    estimator = MLPClassifier(max_iter=5, random_state=0).fit(X, DEAR)
    joblib.dump(estimator, path := os.fspath(tmp_path / "estimator"))
    loaded = joblib.load(path, mmap_mode)
    assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))
    for each in (loaded, estimator):
        each.partial_fit(X, DEAR)
    assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))
