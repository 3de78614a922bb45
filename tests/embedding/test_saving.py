"""Saving and loading in Python."""

import os
import pickle
import signal
import stat
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from frames import fit
from numpy.testing import assert_allclose, assert_array_equal
from subjects import TASKS, fitted, hostile_model, new_rows, outputs_of, rewritten, table
from support import assert_same_bits, data, random_network, run_python

import nnc
from nnc import storage

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and limits")


def reloaded(model, path, **options):
    model.save(path, **options)
    return nnc.load(path)


def test_a_network_comes_back_whole(path, dtype, backend):
    net = random_network(activation=["gelu", "tanh"], output="softmax", dtype=dtype, dropout=0.25)
    net.save(str(path))
    loaded = nnc.load(path, backend=backend)
    assert_same_bits(loaded, net)
    assert (loaded.architecture, loaded.dropout, loaded.seed) == (net.architecture, 0.25, net.seed)
    assert loaded.backend == backend


@pytest.mark.parametrize(
    "optimizer",
    [
        nnc.SGD(0.1),
        nnc.SGD(0.1, 0.9),
        nnc.Adam(0.01),
        nnc.Adam(nnc.CosineDecay(0.01, 40, warmup=3)),
    ],
    ids=repr,
)
def test_training_goes_on_across_a_save_with_the_same_bits(path, optimizer):
    X, y = data()
    whole, pieces = (nnc.Network([4, 6, 3], dropout=0.2, seed=2**64 - 1) for _ in range(2))
    whole.fit(X, y, epochs=5, batch_size=16, optimizer=optimizer)
    pieces.optimizer = optimizer
    for _ in range(5):
        pieces = reloaded(pieces, path)
        pieces.fit(X, y, epochs=1, batch_size=16)
    assert_same_bits(pieces, whole)


def test_the_training_state_can_be_left_out(path):
    net = random_network((4, 300, 3))
    net.fit(*data(), epochs=1, optimizer=nnc.SGD(0.01, 0.5))
    net.save(path)
    full, ignored = path.stat().st_size, nnc.load(path, training_state=False)
    for bare in (ignored, reloaded(net, path, training_state=False)):
        assert_same_bits(bare, net)
        assert (bare.optimizer, bare.learner.steps) == (nnc.Adam(), 0)
    assert path.stat().st_size < 0.4 * full


@dataclass(frozen=True)
class Listed(nnc.Schedule):
    values: object

    def rates(self, steps):
        return np.asarray(self.values)[steps.astype(int)]


def test_a_schedule_of_ones_own_never_costs_the_weights(path):
    net = random_network()
    net.optimizer = nnc.SGD(Listed(np.ones(3)))
    with pytest.raises(nnc.InputError, match="training_state=False"):
        net.save(path)
    net = random_network()
    net.optimizer = nnc.SGD(Listed([0.1, 0.2]))
    assert reloaded(net, path).optimizer == net.optimizer
    assert "training_state=False" in run_python(f"import nnc; nnc.load({str(path)!r})").stderr
    assert not run_python(f"import nnc; nnc.load({str(path)!r}, training_state=False)").stderr


@pytest.mark.parametrize("task", TASKS)
def test_a_model_comes_back_with_the_same_bits(path, task):
    model, X = fitted(task), new_rows()
    loaded = reloaded(model, path)
    assert (loaded.columns, loaded.target) == (model.columns, model.target)
    assert outputs_of(loaded, X).tobytes() == outputs_of(model, X).tobytes()
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_allclose(outputs_of(nnc.load(path, backend="reference"), X), outputs_of(model, X), 1e-4)


def test_an_estimator_saves_its_model(path):
    X, y = table()
    with pytest.raises(ValueError, match="not fitted"):
        nnc.MLPRegressor().save(path)
    estimator = nnc.MLPRegressor(random_state=0).fit(X, y)
    assert_array_equal(reloaded(estimator, path).predict(X), estimator.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([3, 200], np.uint8),
        np.array([-1.0, 1e20]),
        np.array([2**70, 1], object),
        np.array(["1", "True"]),
        np.array([b"a", b"bc"]),
        np.array([b"\xff", b"bc"], object),
        np.array(["2024-01-01", "2025-01-01"], "M8[D]"),
        np.array([1, 2], "m8[h]"),
        np.array([date(2024, 1, 1), date(2025, 1, 1)]),
        np.array([Decimal("0.10"), Decimal(2)]),
    ],
    ids=repr,
)
def test_labels_come_back_as_given(path, labels):
    model = nnc.Model.from_network(random_network((4, 1), output="sigmoid"), labels=labels)
    found = reloaded(model, path).classes
    assert_array_equal(found, labels, strict=True)
    assert [*map(type, found)] == [*map(type, labels)]


def test_labels_that_a_file_cannot_hold_become_their_text_with_a_warning(path):
    X, y = table()
    model = fit(X, pd.cut(y, 2), "classification")
    with pytest.warns(nnc.TableWarning, match="Interval"):
        model.save(path)
    assert nnc.load(path).predict(X).tolist() == [*map(str, model.predict(X))]


def test_names_stay_text(path):
    model = hostile_model()
    loaded = reloaded(model, path)
    assert (loaded.columns, loaded.target) == (model.columns, model.target)


def test_the_file_is_plain_safetensors_and_the_same_each_time(path):
    net = random_network()
    net.save(path)
    first = path.read_bytes()
    assert_array_equal(safetensors.numpy.load(first)["parameters"][0, :28], net.weights[0].ravel())
    nnc.load(path).save(path)
    assert path.read_bytes() == first


def test_arrays_of_any_layout_are_written_right(path):
    matrix = np.arange(12.0).reshape(3, 4)
    arrays = {"transposed": matrix.T, "strided": matrix[::-1, ::2], "swapped": matrix.astype(">f4")}
    storage.write(path, {}, arrays)
    for name, array in storage.read(path)[1].items():
        assert_array_equal(array, arrays[name])


@posix
def test_a_new_file_has_the_umasks_mode_and_an_old_one_keeps_its_own(path):
    before = os.umask(0o027)
    try:
        random_network().save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        path.chmod(0o600)
        random_network().save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    finally:
        os.umask(before)


@posix
def test_saving_goes_through_links_and_pipes(tmp_path, path):
    net, link, pipe = random_network(), tmp_path / "latest", tmp_path / "pipe"
    link.symlink_to(path)
    net.save(link)
    assert link.is_symlink()
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        net.save(pipe)
        assert reader.read() == path.read_bytes()


@posix
@pytest.mark.parametrize("killed", [False, True])
def test_the_older_file_survives_a_full_disk_or_a_kill(tmp_path, path, killed):
    random_network().save(path)
    older = path.read_bytes()
    done = run_python(f"""
import resource, signal, nnc, nnc.saving.networks
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
nnc.Network([100, 100]).save({str(path)!r})""")
    assert path.read_bytes() == older
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert "OSError" in done.stderr
        assert [*tmp_path.iterdir()] == [path]


def test_failed_reads_and_writes_are_os_errors_that_name_the_path(tmp_path):
    for act in (nnc.load, random_network().save):
        with pytest.raises(FileNotFoundError, match="wanted"):
            act(tmp_path / "absent" / "wanted")
        with pytest.raises(OSError, match=tmp_path.name):
            act(tmp_path)
        with pytest.raises(TypeError, match="path"):
            act(3)


def test_other_files_are_named_for_what_they_are(path):
    foreign = safetensors.numpy.save({"weight": np.ones(3)})
    for content in (b"", pickle.dumps(random_network()), foreign, b"a,b\n1,2\n" * 9):
        path.write_bytes(content)
        with pytest.raises(nnc.FileFormatError, match="not a file that nnc saved"):
            nnc.load(path)


def test_a_newer_version_is_named(path):
    random_network().save(path)
    path.write_bytes(rewritten(path.read_bytes(), lambda d, _: d.update(version=2)))
    with pytest.raises(nnc.FileFormatError, match="version 2, newer"):
        nnc.load(path)


def test_loading_needs_no_other_heavy_library(path):
    fitted("binary").save(path)
    code = f"import sys, nnc; nnc.load({str(path)!r})"
    assert run_python(code + "; print({'sklearn', 'pandas'} & {*sys.modules})").stdout == "set()\n"
