"""`Model`: one row in any form, labels, derivatives, and its plain data."""

import json
import pickle
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from frames import QUICK, fit, houses
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_in_any_batch, random_network, run_python

import nnc
from nnc import Model, TableError, TableWarning
from nnc.tables.columns import Column
from nnc.tables.targets import Target

X, Y = houses()
DEAR = (Y.median() < Y).to_numpy()
TIERS = pd.qcut(Y, 3, ["low", "mid", "high"])
TWO = replace(QUICK, members=2, validation_fraction=0.1)
MODELS = {
    "regression": fit(X, Y, recipe=TWO),
    "several values": fit(X, np.column_stack([Y, X.rooms]), recipe=TWO),
    "counts": fit(X, X.rooms * 100, loss="poisson", recipe=TWO),
    "binary": fit(X, DEAR, "classification", recipe=TWO),
    "multiclass": fit(X, TIERS, "classification", recipe=TWO),
    "multilabel": fit(X, np.column_stack([DEAR, X.garden]), "classification", recipe=TWO),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


def outputs(model, X):
    if model.target.task == "regression":
        return model.predict(X).reshape(len(X), -1)
    return model.predict_proba(X)


@pytest.mark.parametrize(
    "row",
    [
        X.iloc[5],
        X.iloc[5][::-1],
        X.iloc[5].tolist(),
        X.to_numpy()[5],
        X.to_dict("records")[5],
        {"unused": [], **X.to_dict("records")[5]},
        X.astype(str).to_dict("records")[5],
        X.rename(columns=str.upper).to_dict("records")[5],
        list(X.itertuples())[5],
    ],
)
def test_one_row_gives_what_it_gives_in_a_table(model, row):
    assert_same_in_any_batch(model.predict(row), model.predict(X)[5])
    assert np.shape(model.predict(row)) == model.predict(X).shape[1:]
    assert_same_in_any_batch(model.jacobian(row), model.jacobian(X)[5])
    if model.target.task != "regression":
        assert_same_in_any_batch(model.predict_proba(row), model.predict_proba(X)[5])
        assert_same_in_any_batch(model.predict_log_proba(row), model.predict_log_proba(X)[5])


@pytest.mark.parametrize("frame", [X.drop(columns="city"), X.assign(city=pd.Categorical(X.rooms))])
def test_an_array_of_numbers_gives_dates_in_seconds(frame):
    model = fit(frame, Y)
    numbers = frame.assign(sold=(frame.sold - pd.Timestamp(0)).dt.total_seconds()).to_numpy(float)
    for rows in (slice(None), slice(1), 0):
        assert_same_in_any_batch(model.predict(numbers[rows]), model.predict(frame)[rows])
        assert_same_in_any_batch(model.jacobian(numbers[rows]), model.jacobian(frame)[rows])


def test_mistakes_in_one_row():
    model, row = MODELS["regression"], X.to_dict("records")[0]
    short = {name: row[name] for name in X if name != "rooms"}
    for lacking in (short, defaultdict(float, short)):
        with pytest.raises(TableError, match="lacks the column 'rooms'"):
            model.predict(lacking)
    for wrong in ([*row.values(), 1], [*short.values()]):
        with pytest.raises(TableError, match=f"has {len(wrong)} features.*expecting 5"):
            model.predict(wrong)
    for value, cause in [("many", "not a number"), ([3], "not one value"), (10**400, "infinite")]:
        with pytest.raises(TableError, match=f"'rooms' has .*{cause}"):
            model.predict(row | {"rooms": value})
    with pytest.raises(TypeError, match="Expected a table or an array, got str"):
        model.predict("houses.csv")


@pytest.mark.parametrize(
    "value", [np.datetime64("2024-01-31", "ns"), np.timedelta64(5, "ns"), np.complex128(1j)]
)
def test_what_merely_converts_to_a_float_is_no_number(value):
    model, row = MODELS["regression"], X.to_dict("records")[0] | {"rooms": value}
    for bare in (row, [*row.values()]):
        with pytest.raises(TableError, match=r"'rooms' has .*not a number"):
            model.predict(bare)


def test_numpys_text_in_a_row_is_read_in_its_columns_notation():
    model = fit({"price": ["1.200,5", "3.400,5", "900,5"] * 9}, [1.0, 2.0, 0.0] * 9)
    assert model.encode([np.str_("1.234")]) == model.encode(["1.234"]) == 1234


def test_a_column_without_a_soft_clip_is_never_clamped(backend, dtype):
    net = nnc.Network.from_weights([[[2, 0]]], [[0]], dtype=dtype, backend=backend)
    bare = Model.from_network(net)
    columns = bare.columns[0]._replace(scale=0.5), bare.columns[1]._replace(soft_clip=3.0)
    mixed = Model(columns, bare.target, bare.architecture, bare.members, backend=backend)
    for model, slope in ((bare, 2), (mixed, 4)):
        assert model.predict([2.0**70, 1]) == slope * 2.0**70
        assert_array_equal(model.jacobian([2.0**70, 1]), [[slope, 0]])
        with pytest.raises(TableError, match="far beyond"):
            model.predict([1.7e308, 1])


@pytest.mark.parametrize("empty", [X[:0], pl.from_pandas(X[:0]), np.empty((0, 5)), []])
def test_no_rows(model, empty):
    assert model.predict(empty).shape == (0, *model.predict(X).shape[1:])


@pytest.mark.parametrize("name", ["income", "rooms", "sold"])
def test_the_jacobian_is_in_the_users_units(model, name):
    # A difference across a ReLU's corner is no derivative.
    smooth = model.architecture._replace(activations=("tanh", model.architecture.activations[-1]))
    model = Model(model.columns, model.target, smooth, model.members)
    wide = smooth._replace(dtype=np.dtype(np.float64))
    exact = Model(model.columns, model.target, wide, model.members)
    position = list(X).index(name)
    step = {"income": 0.01, "rooms": 1e-6, "sold": 10}[name]
    shift = pd.Timedelta(seconds=step) if name == "sold" else step
    above, below = (outputs(exact, X.assign(**{name: X[name] + s})) for s in (shift, -shift))
    expected, jacobian = (above - below) / (2 * step), model.jacobian(X)
    assert_allclose(jacobian[..., position], expected, atol=1e-4 * np.abs(expected).max())
    assert not jacobian[..., 0].any()


def test_a_model_is_plain_data(model, backend):
    columns, target = json.loads(json.dumps([model.columns, model.target], allow_nan=False))
    columns = [Column(*fields) for fields in columns]
    rebuilt = Model(columns, Target(*target), model.architecture, model.members, backend=backend)
    assert_allclose(outputs(rebuilt, X), outputs(model, X), rtol=1e-5, atol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X), strict=True)


def test_what_was_learned_prints():
    model = MODELS["binary"]
    assert repr(model) == "<Model: binary from 5 columns, 2 networks of 7-16-1>"
    assert repr(model.columns[0]) == (
        "Column(name='city', kind='category', categories=('New York', 'Paris', 'Zürich'))"
    )
    row = {"city": "paris", "income": None, "rooms": "3", "garden": True, "sold": "1970-01-02"}
    assert_array_equal(model.encode(row), [1, np.nan, 3, 1, 86400])


def test_a_model_is_immutable():
    model = MODELS["binary"]
    with pytest.raises(AttributeError, match="immutable"):
        model.columns = ()
    with pytest.raises(ValueError, match="read-only"):
        model.members[0][0] = 1


def test_parts_that_do_not_fit():
    model = MODELS["binary"]
    parts = {
        name: getattr(model, name) for name in ("columns", "target", "architecture", "members")
    }
    for wrong, message in [
        ({"columns": model.columns[1:]}, "columns do not fit"),
        ({"target": MODELS["multiclass"].target}, "3 labels"),
        ({"members": [model.members[0][1:]]}, "parameters"),
        ({"members": []}, "at least one member"),
        ({"members": [model.members[0] * np.nan]}, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            Model(**parts | wrong)


def test_from_a_network(backend):
    raw = np.random.default_rng(0).normal(1e9, 10, (20, 4))
    net = random_network(backend=backend)
    model = Model.from_network(net, centre=1e9, scale=10, target_scale=[1, 2, 3], target_offset=5)
    assert_allclose(model.predict(raw), 5 + net.predict((raw - 1e9) / 10) * [1, 2, 3], atol=1e-5)
    with pytest.raises(TableError, match="missing value"):
        model.predict([np.nan, 0, 0, 0])
    for outputs, output in [(1, "sigmoid"), (2, "softmax"), (3, "sigmoid")]:
        net = random_network((4, 5, outputs), output=output, backend=backend)
        labels = np.array(["a", "b", "c"][: max(2, outputs)])
        model = Model.from_network(net, names=[*"wxyz"], centre=1e9, labels=labels)
        frame = pd.DataFrame(raw, columns=[*"wxyz"]).iloc[:, ::-1]
        assert_array_equal(model.predict(frame), labels[net.classify(raw - 1e9)])


def test_both_engines_agree(model):
    assert nnc.verify(model, X).ok
    assert nnc.verify(model, X, model.predict(X)).ok


@pytest.mark.parametrize("name", ["binary", "multiclass", "multilabel"])
def test_log_probabilities_stay_finite(name):
    model = MODELS[name]
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X), atol=1e-6)
    sure = Model(model.columns, model.target, model.architecture, [100 * model.members[0]])
    logs = sure.predict_log_proba(X)
    assert np.isfinite(logs).all()
    assert logs.min() < -1000


def test_a_regression_has_no_probabilities():
    with pytest.raises(ValueError, match="regression"):
        MODELS["regression"].predict_proba(X)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (np.where(DEAR, "dear", "cheap"), "<U5"),
        (np.where(DEAR, b"dear", b"cheap"), "S5"),
        (pd.Series(np.where(DEAR, "1", "01")), object),
        (pl.Series(np.where(DEAR, "dear", "cheap")).cast(pl.Categorical), object),
        (pa.chunked_array([np.where(DEAR, "dear", "cheap")]), object),
        (pa.array(DEAR), bool),
        (DEAR, bool),
        (DEAR.tolist(), bool),
        (pd.Series(DEAR, dtype="boolean"), bool),
        (pd.Series(DEAR, dtype=object), bool),
        (pd.Series(2**60 + DEAR, dtype="Int64"), np.int64),
        (np.where(DEAR, -1, 7).astype(np.int8), np.int8),
        (DEAR * 2.0, float),
        (pd.Categorical(DEAR * 0.5), float),
        (pd.qcut(Y, 2), object),
        (np.datetime64("2020-01-01", "ns") + DEAR.astype(int).astype("m8[ns]"), "M8[ns]"),
    ],
)
def test_labels_come_back_as_given(labels, dtype):
    predicted = fit(X, labels, "classification").predict(X)
    assert predicted.dtype == dtype
    assert np.mean(predicted == np.asarray(labels)) > 0.95


def test_labels_that_are_probably_mistakes():
    with pytest.warns(TableWarning, match="both 'Dear ' and 'dear'"):
        fit(X, ["Dear ", *np.where(DEAR, "dear", "cheap").tolist()[1:]], "classification")
    with pytest.raises(TableError, match="mixes types"):
        fit(X, ["dear", *DEAR.tolist()[1:]], "classification")
    with pytest.raises(TableError, match="continuous"):
        fit(X, Y, "classification")
    with pytest.raises(TableError, match="yes-or-no"):
        fit(X, X[["rooms", "garden"]], "classification")


def test_many_threads_predict_at_once():
    model, rows = MODELS["regression"], X.to_dict("records")
    with ThreadPoolExecutor(4) as pool:
        assert_same_in_any_batch(list(pool.map(model.predict, rows)), model.predict(X))


def test_a_model_needs_neither_scikit_learn_nor_a_frame_library():
    result = run_python(
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['sklearn', 'scipy', 'pandas', 'narwhals']))\n"
        "import nnc\n"
        "model = nnc.fit_model({'pet': ['cat', 'dog'] * 40}, [4, 30] * 40, 'regression', seed=0)\n"
        "print(round(model.predict({'pet': 'dog'})))\n"
        "nnc.MLPClassifier"
    )
    assert result.stdout == "30\n"
    assert "pip install scikit-learn" in result.stderr


def test_a_dict_of_one_column():
    model = fit(X[["city"]], Y)
    assert model.predict({"city": X.city[0]}) == pytest.approx(model.predict(X[:1])[0])
