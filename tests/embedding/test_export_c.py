"""Exported C compiles cleanly, and gives nnc's answers."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import REFUSED, STRICT, run_here, run_on_cortex_m4
from frames import QUICK, fit
from numpy.testing import assert_allclose, assert_array_equal
from subjects import (
    HOSTILE,
    TASKS,
    c_text,
    fitted,
    hostile_model,
    new_rows,
    odd_model,
    outputs_of,
    run,
    table,
    tool,
)
from support import HIDDEN, data, random_network

import nnc

SANITIZED = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
BUILDS = {
    "c99": ("gcc", ("-std=c99", "-O2")),
    "c++11": ("g++", ("-x", "c++", "-std=c++11", "-Os")),
    "scalar": ("gcc", ("-O0", "-DNNC_SCALAR")),
    "sanitized": ("gcc", ("-O1", *SANITIZED)),
    "clang": ("clang", ("-O2",)),
    "clang++": ("clang++", ("-x", "c++", "-std=c++20", "-Os")),
}


def every_activation(dtype):
    """Return a network with narrow and wide layers, and sizes about each edge of a tile."""
    sizes = (5, 33, 3, 70, 4, 9, 16, 7, 2, 6, 5)
    return random_network(sizes, activation=HIDDEN[::-1], output="softmax", dtype=dtype)


def assert_close(found, expected, dtype):
    tolerance = 80 * np.finfo(dtype).eps
    assert_allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("build", BUILDS)
def test_a_network(tmp_path, build, dtype):
    net, X = every_activation(dtype), data(20, 5)[0]
    assert np.ptp(net.predict(X), axis=0).max() > 1e-3
    assert_close(run_here(tmp_path, net, X, *BUILDS[build]), net.predict(X), dtype)


@pytest.mark.parametrize("build", BUILDS)
def test_a_model_under_each_compiler(tmp_path, build):
    model, X = fitted("binary"), new_rows()
    assert_close(run_here(tmp_path, model, X, *BUILDS[build]), outputs_of(model, X), "float32")


@pytest.mark.parametrize(
    ("task", "dtype"), [*((task, "float32") for task in TASKS), ("multiclass", "float64")]
)
def test_a_model_of_each_task(tmp_path, task, dtype):
    model, X = fitted(task, dtype), new_rows()
    assert_close(run_here(tmp_path, model, X), outputs_of(model, X), dtype)


def test_a_model_without_an_input_stage(tmp_path):
    model = nnc.Model.from_network(random_network(), centre=1.7e9, scale=30, target_offset=5)
    X = pd.DataFrame(1.7e9 + 30 * data(5)[0])
    expected = model.predict(X.to_numpy())
    X.iloc[2, 1], expected[2] = np.nan, REFUSED
    assert_close(run_here(tmp_path, model, X), expected, "float32")


def test_an_odd_model(tmp_path):
    model, X = odd_model()
    found = run_here(tmp_path, model, X)
    assert_close(found, model.predict_proba(X), "float64")
    assert found.max() < 1


@pytest.mark.parametrize("build", ["c99", "c++11", "sanitized"])
@pytest.mark.parametrize("embeds", [False, True])
def test_a_model_with_fewer_columns_than_a_vector_has_lanes(tmp_path, build, embeds):
    X, y = table()
    X = X[["rooms", "garden"]]
    model = fit(X, y, recipe=replace(QUICK, embeds=embeds, epochs=5))
    assert_close(run_here(tmp_path, model, X, *BUILDS[build]), outputs_of(model, X), "float32")


def test_a_deep_network(tmp_path):
    net, X = random_network((4, *[6] * 20, 1), activation="elu", output="exp"), data(5)[0]
    assert_close(run_here(tmp_path, net, X), net.predict(X), "float32")


def test_on_a_cortex_m4(tmp_path, dtype):
    net, X = every_activation(dtype), data(20, 5)[0]
    assert_close(run_on_cortex_m4(tmp_path, net, X), net.predict(X), dtype)
    model, X = fitted("multiclass", dtype), new_rows()
    assert_close(run_on_cortex_m4(tmp_path, model, X), outputs_of(model, X), dtype)


def test_weights_are_exact_whatever_numpy_prints(tmp_path, dtype):
    limits = np.finfo(dtype)
    weights = np.array([2e-7, 1 / 3, -1e22, 5, limits.max, limits.tiny, 123456.789], dtype)
    net = nnc.Network.from_weights([weights[:, None]], [np.zeros_like(weights)])
    with np.printoptions(legacy="1.13", precision=2):
        assert_array_equal(run_here(tmp_path, net, [[1.0]])[0], weights)


def test_what_is_not_finite_is_refused_through_relu(tmp_path):
    net = nnc.Network.from_weights([[[-10]], [[1]]], [[0], [0]], dtype="float32")
    found = run_here(tmp_path, net, [[np.nan], [np.inf], [3e38], [-1.0]])
    assert found.ravel().tolist() == [REFUSED, REFUSED, REFUSED, 10]


def shared_library(folder, *names):
    sources = [f"{name}.c" for name in names]
    run(tool("cc"), "-O1", "-shared", "-fPIC", *STRICT, *sources, "-lm", "-o", "lib.so", cwd=folder)
    return ctypes.CDLL(str(folder / "lib.so"))


def test_two_models_link_and_threads_share_one(tmp_path):
    nets = {"one": random_network((4, 300, 300, 3)), "Other_2": random_network(seed=1)}
    for name, net in nets.items():
        nnc.export_c(net, tmp_path, name)
    library, X = shared_library(tmp_path, *nets), data(400)[0].astype(np.float32)

    def predict(name):
        found = np.empty((len(X), 3), np.float32)
        for row, outputs in zip(X, found, strict=True):
            assert getattr(library, f"{name}_predict")(row.ctypes, outputs.ctypes) == 0
        assert_close(found, nets[name].predict(X), "float32")

    with ThreadPoolExecutor(4) as pool:
        [*pool.map(predict, [*nets] * 4)]


def test_it_has_no_heap_no_variables_and_only_its_own_symbols(tmp_path):
    nnc.export_c(fitted("binary"), tmp_path / "new" / "folder", "price")
    run(tool("gcc"), "-O2", "-fno-pie", "-c", "new/folder/price.c", cwd=tmp_path)
    symbols = [line.split()[-2:] for line in run(tool("nm"), tmp_path / "price.o").splitlines()]
    called = {name for kind, name in symbols if kind == "U"}
    assert called <= {"memcpy", "memset", "sqrt", "ldexp", "strcmp", "strlen", "__stack_chk_fail"}
    assert {kind for kind, name in symbols if not name.startswith("price_")} <= set("Utr")


def test_names_stay_text(tmp_path):
    nnc.export_c(hostile_model(), tmp_path)
    library = shared_library(tmp_path, "m")
    for what in ("column", "label", "category"):
        name_at, find = (getattr(library, f"m_{f}") for f in (f"{what}_name", f"find_{what}"))
        name_at.restype, column = ctypes.c_char_p, [ctypes.c_size_t(0)] * (what == "category")
        for index, name in enumerate(map(c_text, HOSTILE)):
            assert (name_at(*column, ctypes.c_size_t(index)), find(*column, name)) == (name, index)
        assert name_at(*column, ctypes.c_size_t(len(HOSTILE))) is None


def test_fast_math_is_an_error_and_not_a_wrong_answer(tmp_path):
    nnc.export_c(random_network(), tmp_path)
    with pytest.raises(AssertionError, match="-fno-fast-math"):
        run(tool("gcc"), "-Ofast", "-c", "m.c", cwd=tmp_path)


@pytest.mark.parametrize("name", ["", "1m", "a-b", "../m", "m\n", "é", "nnc", "Math", None])
def test_a_bad_name_writes_nothing(tmp_path, name):
    with pytest.raises(nnc.InputError, match="name"):
        nnc.export_c(random_network(), tmp_path, name)
    assert not [*tmp_path.iterdir()]


def test_what_cannot_be_exported(tmp_path):
    with pytest.raises(nnc.TooLargeError, match="stack"):
        nnc.export_c(nnc.Network([1, 200_000, 1]), tmp_path)
    with pytest.raises(nnc.InputError, match="not fitted"):
        nnc.export_c(nnc.MLPClassifier(), tmp_path)
    with pytest.raises(TypeError, match="not str"):
        nnc.export_c("model.safetensors", tmp_path)
