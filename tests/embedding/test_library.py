"""The C library gives what Python does, from the file."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from library import INVALID_ARGUMENT, NOT_FINITE, StatusError, check
from numpy.testing import assert_allclose, assert_array_equal
from subjects import (
    HOSTILE,
    TASKS,
    as_text,
    c_text,
    fitted,
    hostile_model,
    new_rows,
    odd_model,
    outputs_of,
)
from support import data, random_network

import nnc


@pytest.fixture
def through_c(library, path):
    def load(model):
        model.save(path)
        return library.load(path)

    return load


@pytest.mark.parametrize("sizes", [(4, 1), (4, 7, 5, 3), (4, 130, 70, 40)], ids=str)
def test_a_network(through_c, library, path, sizes, dtype):
    net, X = random_network(sizes, activation="tanh", dtype=dtype), data(300)[0]
    outputs, slopes = through_c(net).run(X, jacobian=True)
    assert outputs.dtype == dtype
    assert_allclose(outputs, net.predict(X), atol=30 * np.finfo(dtype).eps)
    assert_allclose(slopes, net.jacobian(X), atol=30 * np.finfo(dtype).eps)
    for misalignment in (0, 1, 4):
        assert_array_equal(library.load_memory(path.read_bytes(), misalignment).run(X), outputs)


@pytest.mark.parametrize("task", TASKS)
def test_a_model_from_the_text_of_a_table(through_c, task, dtype):
    model, X = fitted(task, dtype), new_rows()
    loaded = through_c(model)
    places = [loaded.find_column(name.encode()) for name in X.columns]
    rows = np.array([[*map(loaded.read, places, row, strict=True)] for row in as_text(X)])
    assert_array_equal(rows, model.encode(X))
    outputs, slopes = loaded.run(rows, jacobian=True)
    assert_allclose(outputs, outputs_of(model, X), rtol=1e-5, atol=1e-6)
    assert_array_equal(loaded.run(rows[7:8]), loaded.run(rows)[7:8])
    expected = model.jacobian(X)
    assert_allclose(slopes, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def test_the_jacobian_is_that_of_the_normalised_probabilities(through_c):
    model = fitted("one_vs_all", "float64")
    loaded, rows = through_c(model), model.encode(new_rows())
    step = 1e-6 * np.eye(rows.shape[1])[2]
    differences = (loaded.run(rows + step) - loaded.run(rows - step)) / 2e-6
    assert_allclose(loaded.run(rows, jacobian=True)[1][:, :, 2], differences, atol=1e-8)


def test_an_odd_model(through_c):
    model, X = odd_model()
    found = through_c(model).run(model.encode(X))
    assert_allclose(found, model.predict_proba(X), atol=1e-13)
    assert found.max() < 1


def test_names_kinds_and_labels(through_c):
    model = fitted("binary")
    loaded = through_c(model)
    count = len(model.columns)
    names = [loaded.column_name(j) for j in range(count + 1)]
    assert names == [*(column.name.encode() for column in model.columns), None]
    assert [loaded.column_kind(j) for j in range(count + 1)] == [4, 0, 0, 1, 2, 3, 0, 0, 4, 5, 5]
    assert [*map(loaded.find_column, (b"rooms", b" Rooms", b"room", b"", None))] == [
        2,
        2,
        -1,
        -1,
        -1,
    ]
    assert [loaded.category_name(0, i) for i in (1, 2, 3)] == [b"Paris", "Zürich".encode(), None]
    assert [loaded.find_category(j, b"Paris") for j in (0, 1, count)] == [1, -1, -1]
    assert [*map(loaded.label_name, range(3))] == [b"cheap", b"dear", None]
    assert (loaded.find_label(b"dear"), loaded.model_task()) == (1, 2)
    with pytest.raises(StatusError, match=str(INVALID_ARGUMENT)):
        loaded.read(count, "1")


def test_a_plain_network_has_nameless_numbers(through_c):
    loaded = through_c(random_network())
    assert (loaded.model_task(), loaded.column_name(3), loaded.column_name(4)) == (0, b"", None)
    assert (loaded.find_column(b"0"), loaded.label_name(0), loaded.read(0, "2.5")) == (
        -1,
        None,
        2.5,
    )


def test_names_stay_text(through_c):
    loaded = through_c(hostile_model())
    for index, name in enumerate(map(c_text, HOSTILE)):
        assert loaded.column_name(index) == loaded.label_name(index) == name
        assert loaded.find_category(0, name) == loaded.find_column(name) == index


def test_infinity_is_refused(through_c):
    model = fitted("binary")
    rows = model.encode(new_rows())
    rows[-1, 1] = np.inf
    with pytest.raises(StatusError, match=str(NOT_FINITE)):
        through_c(model).run(rows)


def test_threads_share_a_model(through_c):
    model = fitted("multiclass")
    loaded, rows = through_c(model), np.tile(model.encode(new_rows()), (50, 1))
    with ThreadPoolExecutor(4) as pool:
        for shift, found in enumerate(pool.map(lambda n: loaded.run(rows[n:]), range(16))):
            assert_array_equal(found, loaded.run(rows)[shift:])


def test_only_a_plain_network_takes_steps(through_c, library):
    squared_loss_or_sgd, trainer = np.zeros(8), ctypes.c_void_p()
    settings = squared_loss_or_sgd.ctypes.data
    model = through_c(fitted("regression"))
    assert model.trainer_create(settings, settings, ctypes.byref(trainer)) == INVALID_ARGUMENT

    net, (X, y), loss = random_network(dtype="float64"), data(), ctypes.c_double()
    loaded = through_c(net)
    check(loaded.trainer_create(settings, settings, ctypes.byref(trainer)))
    for _ in range(3):
        check(library.c.nnc_step(trainer, X.ctypes.data, y.ctypes.data, len(X), 0.1, loss))
        assert loss.value == pytest.approx(net.step(X, y, optimizer=nnc.SGD(0.1)), rel=1e-12)
    library.c.nnc_trainer_free(trainer)
    assert_allclose(loaded.run(X), net.predict(X), atol=1e-12)
