"""A million calls leak nothing. It takes a while, so only .ci/deep runs it.

A leak of one byte a call would show in the resident memory, and a lost reference in the counts.
"""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import nnc

NET, LARGE = nnc.Network([3, 8, 2], seed=0), nnc.Network([3, 1500, 2], seed=0)
MODEL = nnc.Model.from_network(NET, names=[*"abc"])
X, Y, BAD = np.ones((2, 3), "f4"), np.ones((2, 2), "f4"), np.full((1, 3), np.nan)
OUT, ROW, MANY = np.empty_like(Y), dict.fromkeys("abc", 1.0), np.ones((12, 3))
VALUES, PARAMETERS = NET.learner.parameters.values(), NET.learner.parameters
ENGINE, GRADIENTS, SGD = NET.learner.engine, NET.gradients(X, Y), nnc.SGD(1e-9)


def refused():
    with suppress(nnc.engine.NotFiniteError):
        PARAMETERS.predict(BAD)
    with suppress(nnc.engine.UnreadableError):
        PARAMETERS.predict(Y)


# A million each of what a program does in its inner loop, and fewer of the slower calls.
CALLS = {
    "predict": (10**6, lambda: NET.predict(X)),
    "predict one row": (10**6, lambda: [NET.predict(X[0]) for _ in range(3)]),
    "predict into out": (10**6, lambda: NET.predict(X, OUT)),
    "jacobian": (10**6, lambda: NET.jacobian(X)),
    "a model's row": (10**6, lambda: MODEL.predict(ROW)),
    "step": (10**6, lambda: NET.step(X, Y, optimizer=SGD)),
    "errors": (10**6, refused),
    "predict without the GIL": (10**5, lambda: LARGE.predict(MANY)),
    "forward": (10**5, lambda: NET.forward(X)),
    "gradients": (10**5, lambda: NET.gradients(X, Y)),
    "apply": (10**5, lambda: NET.apply(GRADIENTS, SGD)),
    "fit": (10**5, lambda: NET.fit(X, Y, epochs=1, verbose=False)),
    "new objects": (10**5, lambda: ENGINE.Trainer(ENGINE.Parameters(NET.architecture, VALUES))),
}


def holdings():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    counts = [*map(sys.getrefcount, (X, Y, OUT, BAD, MANY, VALUES, X.dtype, None))]
    return pages * os.sysconf("SC_PAGE_SIZE"), np.array([sys.getallocatedblocks(), *counts])


def growth(count, call):
    for _ in range(2000):
        call()
    before = holdings()
    for _ in range(count):
        call()
    after = holdings()
    return after[0] - before[0], abs(after[1] - before[1]).max()


@pytest.mark.parametrize("name", CALLS)
def test_nothing_grows(name):
    resident, counts = growth(*CALLS[name])
    assert resident < 500_000
    assert counts < 500


def test_a_leak_would_show():
    kept = []
    resident, counts = growth(10**5, lambda: kept.append(NET.predict(X)))
    assert resident > 500_000
    assert counts > 500
