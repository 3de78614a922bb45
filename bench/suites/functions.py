"""Every activation and loss; wide tanh and GELU networks; dropout, SGD, L-BFGS and validation."""

from collections.abc import Iterator
from dataclasses import replace

from bench.cases import MEDIUM, SMALL, Case
from bench.compare import Comparison, compare, train_and_predict
from bench.options import Options
from bench.report import Table
from nnc.engine import ACTIVATIONS

HIDDEN = [name for name in ACTIVATIONS if name not in ("softmax", "exp")]
LOSSES = (
    ("linear", "squared"),
    ("sigmoid", "cross_entropy"),
    ("softmax", "cross_entropy"),
    ("linear", "absolute"),
    ("linear", "huber"),
    ("linear", "quantile"),
    ("exp", "poisson"),
)
MANY_OUTPUTS = Case((30, 48, 40), "relu", "linear", 96)  # so that the loss is much of the work
WIDE = Case((900, 1100, 1000, 12), "tanh", "softmax", 384)


def _ways_to_train(case: Case) -> list[Case]:
    return [
        replace(case, dropout=0.2, note="dropout"),
        replace(case, optimizer="SGD", note="SGD"),
        replace(case, optimizer="L-BFGS", batch=2000, batches=1, epochs=20, note="L-BFGS"),
        replace(case, validation=True, batches=20, epochs=10, note="validation"),
    ]


def run(options: Options) -> Iterator[Table]:
    activations = [replace(case, activation=n, note=n) for case in (SMALL, MEDIUM) for n in HIDDEN]
    losses = [replace(MANY_OUTPUTS, output=o, loss=n, note=f"{o}, {n}") for o, n in LOSSES]
    wide = [replace(WIDE, activation=name, note=name) for name in ("tanh", "gelu")]
    tables = [
        Comparison("Activations", train_and_predict(activations)),
        Comparison("Losses, a training step", losses),
        Comparison("Wide smooth networks", train_and_predict(wide)),
        Comparison("Ways to train, a step", _ways_to_train(SMALL) + _ways_to_train(MEDIUM)),
    ]
    return compare(tables, options)
