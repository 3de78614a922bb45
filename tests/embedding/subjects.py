"""Models, files and compilers for the tests of saving and exporting."""

import json
import shutil
import subprocess
import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from frames import QUICK, fit, houses
from support import random_network

import nnc
from nnc.tables.columns import Column, inputs_of
from nnc.tables.targets import Target

HOSTILE = ['*/ "x\\', "%s%n", "a??/", "line\nbreak", "Zürich \U0001f600", "/*", "nul\0in", "\x017"]
TASKS = (
    "regression",
    "outputs",
    "poisson",
    "binary",
    "multiclass",
    "multilabel",
    "one_vs_all",
    "one_class",
)


def table(rows=200, seed=0):
    """Return a frame with every kind of column and with gaps, and its prices."""
    X, y = houses(rows, seed)
    random = np.random.default_rng(seed + 1)
    X["wait"] = pd.to_timedelta(random.integers(200_000, size=rows), "s")
    X["stamp"] = 1.7e9 + random.uniform(0, 100, rows)
    X["year"] = 2024
    X["floor"] = pd.Categorical(random.integers(1, 4, rows))
    X["empty"] = np.nan
    X.loc[::7, "income"] = np.nan
    X.loc[::11, "city"] = None
    return X, y.to_numpy()


def new_rows():
    """Return rows with what training never saw: a category, gaps, an outlier, another year."""
    X, _ = table(40, seed=5)
    X.loc[1, "city"], X.loc[2, "city"] = "Atlantis", "PARIS"
    X.loc[6, "city"] = "ZÜRICH"
    X.loc[3, ["stamp", "sold", "wait"]] = np.nan, pd.NaT, pd.NaT
    X.loc[4, "income"], X.loc[5, "year"] = 1e20, 2031
    return X


def as_text(X):
    """Return a frame's cells as a CSV file has them."""
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in X.itertuples(False)]


@cache
def fitted(task, dtype="float32"):
    """Return an ensemble for one of TASKS, on `table`."""
    X, y = table()
    recipe = replace(QUICK, hidden=(9, 5), members=3, epochs=5, dtype=dtype, activation="silu")
    recipe = replace(recipe, embeds=task not in ("outputs", "multilabel"))
    rank = y.argsort().argsort() / len(y)
    if task == "one_vs_all":
        model = fitted("multiclass", dtype)
        layers = model.architecture._replace(activations=("silu", "silu", "sigmoid"))
        return nnc.Model(model.columns, model.target, layers, model.members)
    if task in ("regression", "outputs", "poisson"):
        y = {"regression": y, "outputs": np.c_[y, rank], "poisson": (10 * rank).round()}[task]
        return fit(X, y, recipe=recipe, loss="poisson" if task == "poisson" else None)
    labels = {
        "binary": np.where(rank > 0.5, "dear", "cheap"),
        "multiclass": (3 * rank).astype(int) * 10,
        "multilabel": np.c_[rank > 0.3, X.garden],
        "one_class": np.full(len(y), "same"),
    }
    return fit(X, labels[task], "classification", recipe=recipe)


def hostile_model():
    """Return a classifier whose columns, categories and labels would break careless quoting."""
    columns = [Column(name) for name in HOSTILE[1:]]
    columns.insert(
        0, columns[0]._replace(name=HOSTILE[0], kind="category", categories=tuple(HOSTILE))
    )
    net = random_network((2 * len(HOSTILE) - 1, len(HOSTILE)), output="softmax")
    layers = net.architecture._replace(inputs=tuple(column.input for column in columns))
    target = Target.of_labels(np.array(HOSTILE, object))
    return nnc.Model(columns, target, layers, [net.learner.parameters.values()])


def odd_model():
    """Return what no fit makes: an ignored column with weights, between other kinds of input."""
    columns = [
        Column("a", embedded=True),
        Column("b", "ignored", flags_missing=True, embedded=True),
        Column("c"),
        Column("d", flags_missing=True, embedded=True),
    ]
    layers = nnc.Network([15, 2], output="sigmoid", dtype="float64").architecture
    layers = layers._replace(inputs=inputs_of(columns))
    members = np.random.default_rng(0).normal(0, 0.5, (2, layers.parameter_count))
    X = pd.DataFrame(
        [[1, 5, 2, np.nan], [np.nan, 6, np.nan, 0.5], [1e6, 7, 0, 0], [-1e6, 7, 0, 0]],
        columns=[*"abcd"],
    )
    return nnc.Model(columns, Target.of_flags(2), layers, members), X


def c_text(name):
    """Return the bytes by which C knows a name."""
    return str(name).encode().replace(b"\0", b"\xc0\x80")


def outputs_of(model, X):
    """Return what C gives for a table."""
    if model.target.task == "regression":
        return model.predict(X).reshape(len(X), -1)
    return model.predict_proba(X)


def sealed(content):
    """Return a file's bytes with the right checksum."""
    return content[:-4] + zlib.crc32(content[:-4]).to_bytes(4, "little")


def rewritten(content, edit):
    """Return a valid container after `edit(description, arrays)`."""
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    description, arrays = json.loads(header["__metadata__"]["nnc"]), safetensors.numpy.load(content)
    edit(description, arrays)
    return sealed(safetensors.numpy.save(arrays, {"nnc": json.dumps(description)}))


def tool(name):
    """Return a program's path, or skip the test."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(*command, **options):
    """Run a program that must succeed, and return what it printed."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def onnx_feeds(model, X):
    """Return a frame as an exported graph takes it."""
    cells = zip(model.columns, np.array(as_text(X), object).T, model.encode(X).T, strict=True)
    return {
        column.name: (texts if column.categories else numbers)[:, None]
        for column, texts, numbers in cells
        if column.kind != "ignored"
    }
