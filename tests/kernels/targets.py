"""Runs the same cases on an engine in this process, or on another build of the C library."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pytest

from nnc import _native
from nnc.backend import ISAS
from nnc.engine import ACTIVATIONS, LOSSES, Batches, Cursor, Examples, Objective, Rule

# Each is a command that runs a build of tests/c/driver.c, with its first argument, in the
# variable NNC_DRIVER_<NAME>.
FOREIGN = ["neon", "scalar", "windows", "musl", "sanitized"]
TARGETS = [*ISAS, *(f"driver-{name}" for name in FOREIGN)]
STEPS, JACOBIAN_ROWS = 3, 3


class Case(NamedTuple):
    architecture: object
    values: np.ndarray
    X: np.ndarray
    y: np.ndarray | None = None  # without targets, only the outputs are computed
    objective: Objective = Objective("squared")
    rule: Rule = Rule(adam=False)
    batch_size: int = 1 << 20
    dropout: float = 0.0
    rate: float = 0.01


@contextmanager
def using_isa(name):
    if name not in _native.supported_isas():
        pytest.skip(f"this CPU does not run {name}")
    before = _native.isa()
    _native.select_isa(name)
    try:
        yield
    finally:
        _native.select_isa(before)


@pytest.fixture(params=ISAS)
def each_isa(request):
    """Runs a test on each instruction set, and lets it set the threads."""
    threads = _native.threads()
    with using_isa(request.param):
        yield
    _native.set_threads(threads)


def run_on_engine(engine, case):
    parameters = engine.Parameters(case.architecture, case.values)
    results = {"outputs": parameters.predict(case.X)}
    if case.y is None:
        return results
    examples = Examples(case.X, case.y)
    results["jacobian"] = parameters.jacobian(case.X[:JACOBIAN_ROWS])[1]
    results["loss"], results["gradient"] = parameters.gradient(examples, case.objective, False)[:2]
    batches = Batches(case.batch_size, True, 1, case.dropout)
    rates = np.full(STEPS, case.rate)
    trainer = engine.Trainer(parameters, None)
    trained = trainer.run(
        parameters, examples, case.objective, case.rule, batches, Cursor(0), rates, 1e9
    )
    return results | {"trained": trained[0].values()}


def encode(case):
    def numbers(*values):
        return np.array(values, np.float64).tobytes()

    shape, rule = case.architecture, case.rule
    head = numbers(shape.dtype == np.float64, len(shape.activations), len(case.X), *shape.sizes)
    head += numbers(*map(ACTIVATIONS.index, shape.activations))
    head += numbers(len(shape.inputs or ()), *np.ravel(shape.inputs or ()))
    head += case.values.tobytes() + case.X.tobytes()
    if case.y is None:
        return head + numbers(0)
    head += numbers(STEPS, len(case.X[:JACOBIAN_ROWS])) + case.y.tobytes()
    head += numbers(LOSSES.index(case.objective.loss), *case.objective[1:])
    head += numbers(2 if rule.adam else rule.nesterov, *rule[1:4], *rule[5:])
    return head + numbers(case.batch_size, case.dropout, case.rate)


def decode(case, file):
    def array(*shape, dtype=case.architecture.dtype):
        return np.fromfile(file, dtype, int(np.prod(shape))).reshape(shape)

    sizes = case.architecture.sizes
    results = {"outputs": array(len(case.X), sizes[-1])}
    if case.y is not None:
        results["jacobian"] = array(len(case.X[:JACOBIAN_ROWS]), sizes[-1], case.X.shape[1])
        results["loss"] = array(dtype=np.float64)
        results["gradient"] = array(len(case.values))
        results["trained"] = array(len(case.values))
    return results


def run_on(target, cases):
    if not target.startswith("driver-"):
        with using_isa(target):
            return [run_on_engine(_native, case) for case in cases]
    variable = "NNC_" + target.upper().replace("-", "_")
    if variable not in os.environ:
        pytest.skip(f"{variable} is unset: this needs a special build of the C library")
    with TemporaryDirectory() as folder:
        Path(folder, "cases").write_bytes(b"".join(map(encode, cases)))
        command = [*shlex.split(os.environ[variable]), str(len(cases)), "cases", "results"]
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True)
        with Path(folder, "results").open("rb") as file:
            return [decode(case, file) for case in cases]
