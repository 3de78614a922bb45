"""Reports on each epoch: scikit-learn's validation score, and its line of progress."""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nnc.arrays import BLOCK_VALUES, sparse_rows
from nnc.backend import engine_of
from nnc.engine import Array, Examples, Parameters, SparseRows
from nnc.fitting.member import Observer
from nnc.history import History


def _outputs(parameters: Parameters, examples: Examples, rows: Array, width: int) -> Array:
    X = examples.X
    runs = np.array_split(rows, min(len(rows), 1 + len(rows) * X.shape[1] // BLOCK_VALUES))
    if not isinstance(X, SparseRows):
        return np.concatenate([parameters.predict(X[run]) for run in runs])
    assert examples.scaling is not None
    network = engine_of().Ensemble(examples.scaling, [parameters], np.ones(width), np.zeros(width))
    return network.predict(sparse_rows(csr_array((X.data, X.indices, X.indptr), X.shape)[rows]))


def _score(parameters: Parameters, examples: Examples, classify: bool, width: int) -> float:
    """Return the accuracy, or R² averaged over the outputs, which no scaling changes."""
    rows = np.arange(examples.size) if examples.indices is None else examples.indices
    outputs, y = _outputs(parameters, examples, rows, width), examples.y[rows]
    mean = partial(
        np.average, axis=0, weights=None if examples.weights is None else examples.weights[rows]
    )
    if classify:
        return float(
            mean(outputs.argmax(1) == y if y.ndim == 1 else ((outputs >= 0.5) == y).all(1))
        )
    error, variance = mean((outputs - y) ** 2), mean((y - mean(y)) ** 2)
    unexplained = np.divide(error, variance, out=np.ones(width), where=variance > 0)
    return float(1 - unexplained.mean())


class Reporter:
    """Gives each member an observer, and keeps their scores."""

    def __init__(self, classify: bool, outputs: int, scoring: bool, verbose: bool) -> None:
        self._classify, self._outputs = classify, outputs
        self._scoring, self._verbose = scoring, verbose
        self.scores: defaultdict[int, list[float]] = defaultdict(list)

    def __call__(self, member: int) -> Observer:
        return partial(self._observe, member)

    def _observe(
        self, member: int, parameters: Parameters, validation: Examples | None, history: History
    ) -> None:
        if self._scoring and validation is not None:
            score = _score(parameters, validation, self._classify, self._outputs)
            self.scores[member].append(score)
        if self._verbose:
            line = f"Iteration {history.epochs}, loss = {history.loss[-1]:.8f}"
            if validation is not None:
                line += f", validation loss = {history.validation_loss[-1]:.8f}"
            # One write, so that members' lines never mingle.
            print(line + f" (network {member})" * (member > 0) + "\n", end="")
