"""A model's answers as one picture can show them: a class, or one value, for each encoded row."""

from typing import Any, NamedTuple

import numpy as np

from nnc import options
from nnc.arrays import as_rows, is_sparse, require_finite
from nnc.engine import Array
from nnc.errors import InputError
from nnc.examples import as_examples
from nnc.model import Model
from nnc.network import Network
from nnc.tables.columns import Column
from nnc.tables.dataset import join
from nnc.tables.sources import open_table
from nnc.tables.targets import read_labels, read_values

_MOST_ROWS = 2000
_MOST_CELLS = 2**22
_TINY = 1e-300
_HUGE = 1e150  # stands in for an exp that overflows, and can still be squared


class Answers(NamedTuple):
    """For a classifier, each row's class and its lead over the next; else just a value."""

    values: Array
    leads: Array


class Question:
    """A model, with a sample of the user's rows and their targets.

    Attributes:
        columns: What the model knows of each column; only a name, for a `Network`.
        labels: The classes, or None if the answer is a value.
        rows: The sample, as `Model.encode` gives it.
        y: The sample's class indices or values, if they were given.
        total: How many rows there were.
    """

    def __init__(self, model: Network | Model, X: Any, y: Any, output: int | None) -> None:
        self.model = model
        outputs = model.architecture.sizes[-1]
        self.output = 0 if output is None else options.whole("output", output, 0, outputs - 1)
        self.labels: list[Any] | None = None
        if isinstance(model, Network):
            rows, y = self._read_for_network(model, X, y, output is None)
        else:
            rows, y = self._read_for_model(model, X, y, output is None)
        self.total = rows.shape[0]
        if not self.total:
            raise InputError("X has no rows, so there is nothing to draw")
        if y is not None and y.ndim == 2:
            y = y[:, self.output]
        most = min(_MOST_ROWS, max(100, _MOST_CELLS // rows.shape[1]))
        picked = _sample(self.total, most, y if self.labels else None)
        self.y: Array | None = None if y is None else y[picked]
        rows = rows[picked]
        if is_sparse(rows):
            rows = rows.toarray() if isinstance(model, Network) else model.encode(rows)
        self.rows: Array = np.asarray(rows, np.float64)

    def _read_for_network(self, net: Network, X: Any, y: Any, whole: bool) -> tuple[Any, Any]:
        width, outputs = net.sizes[0], net.sizes[-1]
        rows = as_rows(X, width)[0]
        require_finite("X", rows, net.dtype)
        names = getattr(X, "column_names", getattr(X, "columns", [None] * width))
        self.columns = tuple(map(Column, names))
        classifies = net.output in ("sigmoid", "softmax")
        if y is not None:
            y = np.asarray(as_examples(net.architecture, "squared", X, y)[0].y, np.float64)
            if y.ndim == 1:  # class indices
                classifies, y = True, y if whole else 1.0 * (y == self.output)
            elif not ((y == 0) | (y == 1)).all():
                classifies = False
            elif outputs > 1 and whole:
                classifies = classifies and bool((y.sum(axis=1) == 1).all())
                y = y.argmax(axis=1) if classifies else y
        if classifies and whole:
            self.labels = list(range(max(outputs, 2)))
        return X.tocsr() if is_sparse(X) else rows, y

    def _read_for_model(self, model: Model, X: Any, y: Any, whole: bool) -> tuple[Any, Any]:
        table, task = open_table(X), model.target.task
        model.predict(table)  # words the error for a value that cannot be taken
        self.columns = model.columns
        if whole and task in ("binary", "multiclass"):
            self.labels = list(model.classes)
        if y is not None:
            read = read_values if task == "regression" else read_labels
            y = join(table, read(y, model.target)).y
            if not whole and task == "multiclass":
                y = 1.0 * (y == self.output)
        return table.matrix if table.is_sparse else model.encode(table), y

    def ask(self, rows: Array) -> Answers:
        """Run the model on encoded rows."""
        model = self.model
        if isinstance(model, Network) and self.labels:
            # Unlike the outputs, z does not saturate, so a boundary between two rows is smooth.
            return Answers(model.classify(rows), _leads(model.learner.parameters.scores(rows)))
        outputs = (
            model.predict(rows) if isinstance(model, Network) else model.ensemble.predict(rows)
        )
        if not self.labels:
            values = np.clip(outputs[:, self.output].astype(np.float64), -_HUGE, _HUGE)
            return Answers(values, np.zeros(len(rows)))
        if len(self.labels) == 2 and outputs.shape[1] == 1:
            outputs = np.column_stack([np.nextafter(1 - outputs, 0), outputs])  # ½ is class 1
        return Answers(outputs.argmax(axis=1), _leads(np.log(np.maximum(outputs, _TINY))))


def _leads(scores: Array) -> Array:
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0], dtype=np.float64)
    second, best = np.partition(scores.astype(np.float64), -2, axis=1)[:, -2:].T
    return np.asarray(best - second)


def _sample(total: int, most: int, classes: Array | None) -> Array:
    """Pick rows at random, and a few more of each class, so that a rare one is not lost."""
    if total <= most:
        return np.arange(total)
    order = np.random.default_rng(0).permutation(total)
    if classes is None:
        return np.sort(order[:most])
    by_class = order[np.argsort(classes[order], kind="stable")]
    rank = np.arange(total) - np.searchsorted(classes[by_class], classes[by_class])
    return np.union1d(order[:most], by_class[rank < 5])
