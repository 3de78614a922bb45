"""Estimators, and what skl2onnx makes of them, agree with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as prep
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import nnc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

U = np.random.default_rng(0).normal(size=(60, 4))
X = U * [1, 2, 0.5, 3] + [0, 5, -1, 2]
RAW = U * [1e-3, 100, 1e6, 0] + [0, 1.7e9, 5e6, 2024]
LABELS = {
    "binary": np.where(U[:, 0] > 0, 7, -2),
    "boolean": U[:, 0] > 0,
    "text": np.array(["ant", "bé", "cow"])[U[:, :3].argmax(1)],
    "multilabel": (U[:, :3] > 0).astype(int),
}


def mlp(kind=MLPRegressor, **options):
    return kind(hidden_layer_sizes=(6, 5), solver="lbfgs", max_iter=5, random_state=0, **options)


def agrees(imported, estimator, X, tolerance=1e-12):
    expected = estimator.predict(X)
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_array_equal(imported.predict(X), expected)
        found, expected = imported.predict_proba(X), estimator.predict_proba(X)
    else:
        found = imported.predict(X).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
    return imported


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_a_bare_regressor_is_a_network(activation, dtype):
    rows = X.astype(dtype)
    estimator = mlp(activation=activation).set_params(solver="adam").fit(rows, rows[:, :2])
    net = agrees(nnc.from_sklearn(estimator), estimator, rows, 20 * np.finfo(dtype).eps)
    assert net.dtype == dtype
    for ours, theirs in zip(net.weights, estimator.coefs_, strict=True):
        np.testing.assert_array_equal(ours, theirs.T)


@pytest.mark.parametrize("name", LABELS)
def test_classifiers(name):
    estimator = mlp(MLPClassifier).fit(X, LABELS[name])
    model = agrees(nnc.from_sklearn(estimator), estimator, X)
    assert model.predict(X).dtype == estimator.predict(X).dtype
    agrees(model, estimator, X * 1e12)


STEPS = [
    [prep.StandardScaler()],
    [prep.RobustScaler(), "passthrough"],
    [prep.MaxAbsScaler()],
    [prep.StandardScaler(with_mean=False), prep.RobustScaler(with_centering=False)],
    [make_pipeline(prep.StandardScaler(), prep.MinMaxScaler((-1, 1)))],
    [prep.StandardScaler(), PCA(2, whiten=True)],
    [prep.StandardScaler(), SelectKBest(lambda X, y: np.array([3, 2, 0, 1]), k=2)],
    [make_column_transformer((prep.RobustScaler(), [2, 1]), ("passthrough", [0]))],
]


@pytest.mark.parametrize("steps", STEPS)
def test_pipelines_on_raw_columns(steps):
    pipeline = make_pipeline(*steps, mlp()).fit(RAW, U[:, 0])
    assert isinstance(agrees(nnc.from_sklearn(pipeline), pipeline, RAW), nnc.Model)


def test_a_float32_network_scales_in_float64():
    scaler = prep.StandardScaler().fit(RAW)
    scaled = scaler.transform(RAW).astype(np.float32)
    pipeline = make_pipeline(scaler, mlp().set_params(solver="adam").fit(scaled, scaled[:, 0]))
    assert agrees(nnc.from_sklearn(pipeline), pipeline, RAW, 1e-6).architecture.dtype == "float32"


def test_columns_go_by_name():
    table = pd.DataFrame(X, columns=list("abcd"))
    columns = make_column_transformer((prep.MinMaxScaler(), ["d", "a"]), remainder="passthrough")
    for estimator in (mlp(), make_pipeline(columns, mlp())):
        model = nnc.from_sklearn(estimator.fit(table, U[:, 0]))
        np.testing.assert_allclose(model.predict(table[list("dcba")]), estimator.predict(table))


@pytest.mark.parametrize(
    "estimator",
    [
        TransformedTargetRegressor(mlp(), transformer=prep.StandardScaler()),
        TransformedTargetRegressor(mlp(), transformer=prep.MinMaxScaler()),
        TransformedTargetRegressor(mlp(), func=np.log1p, inverse_func=np.expm1),
        GridSearchCV(make_pipeline(prep.StandardScaler(), mlp()), {}, cv=2),
    ],
)
def test_wrappers(estimator):
    agrees(nnc.from_sklearn(estimator.fit(X, 3e5 + 1e4 * U[:, 0])), estimator, X)


class Shifted(MLPRegressor):
    def predict(self, X):
        return super().predict(X) + 1


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Ridge(), "Ridge"),
        (mlp(Shifted), "Shifted.*predict"),
        (make_pipeline(SimpleImputer(), mlp()), "SimpleImputer"),
        (make_pipeline(prep.Normalizer(), mlp()), "Normalizer"),
        (make_pipeline(prep.MinMaxScaler(clip=True), mlp()), "MinMaxScaler.*clip"),
        (make_pipeline(prep.FunctionTransformer(np.sin), mlp()), "FunctionTransformer.*sin"),
        (TransformedTargetRegressor(mlp(), func=np.arcsinh, inverse_func=np.sinh), "Function"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(nnc.UnsupportedModelError, match=message):
        nnc.from_sklearn(estimator.fit(X, U[:, 0]))


def test_what_is_no_fitted_estimator():
    with pytest.raises(ValueError, match="not fitted"):
        nnc.from_sklearn(mlp())
    with pytest.raises(nnc.InputTypeError):
        nnc.from_sklearn("model.pkl")


@pytest.fixture
def to_onnx(monkeypatch):
    # skl2onnx 1.20 imports these two, which scikit-learn has removed.
    for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
        monkeypatch.setattr(f"sklearn.linear_model.{name}", type(name, (), {}), raising=False)
    return pytest.importorskip("skl2onnx", reason="skl2onnx is not installed").to_onnx


@pytest.mark.parametrize("name", ["binary", "text", "multilabel"])
@pytest.mark.parametrize(
    "options",
    [{}, {"zipmap": False}, {"zipmap": "columns"}, {"zipmap": False, "output_class_labels": True}],
)
def test_skl2onnx_classifiers(to_onnx, name, options):
    pipeline = make_pipeline(prep.StandardScaler(), mlp(MLPClassifier)).fit(X, LABELS[name])
    model = to_onnx(pipeline, X.astype(np.float32), options={id(pipeline[-1]): options})
    agrees(nnc.from_onnx(model), pipeline, X, 1e-5)


@pytest.mark.parametrize("outputs", [0, [0, 1]])
@pytest.mark.parametrize("scalers", [[], [prep.RobustScaler()], [prep.MinMaxScaler()]])
def test_skl2onnx_regressors(to_onnx, scalers, outputs, dtype):
    pipeline = make_pipeline(*scalers, mlp()).fit(X, U[:, outputs])
    imported = nnc.from_onnx(to_onnx(pipeline, X.astype(dtype)))
    agrees(imported, pipeline, X, 100 * np.finfo(dtype).eps)


def test_skl2onnx_with_an_input_for_each_column(to_onnx):
    table = pd.DataFrame(X.astype(np.float32), columns=list("abcd"))
    columns = make_column_transformer((prep.StandardScaler(), ["d", "a"]), remainder="passthrough")
    pipeline = make_pipeline(columns, mlp(MLPClassifier)).fit(table, LABELS["text"])
    model = agrees(nnc.from_onnx(to_onnx(pipeline, table)), pipeline, table, 1e-5)
    assert [column.name for column in model.columns] == list("abcd")
