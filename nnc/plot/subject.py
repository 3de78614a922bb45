"""One view of a `Network`, a `Model` or a fitted estimator, for the pictures of its layers."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np

from nnc import options
from nnc.arrays import is_sparse, numbers
from nnc.backend import engine_of
from nnc.engine import MIXTURES, Array
from nnc.errors import InputError, InputTypeError
from nnc.model import Model
from nnc.network import Network
from nnc.tables.columns import Column, scaling_of
from nnc.training import Learner
from nnc.unwrap import unwrap


def names_of(what: str, given: Iterable[Any] | None, count: int) -> list[str] | None:
    """Return the user's names for so many things, if there are any."""
    if given is None:
        return None
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputTypeError(f"{what} must be a list of names, not {given!r}")
    names = [str(name) for name in given]
    if len(names) != count:
        raise InputError(f"{what} must have {count} names, not {len(names)}")
    return names


def column_name(column: Column, position: int) -> str:
    """Return what a picture calls a column."""
    return f"x[{position}]" if column.name is None else str(column.name)


def largest(sizes: Array, count: int) -> Array:
    """Return the positions of the `count` largest sizes, in their own order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def lengths(W: Array, axis: int) -> Array:
    """Return the length of each column (axis 0) or row (axis 1) of a matrix, without overflow."""
    return np.asarray(np.hypot.reduce(W, axis, dtype=np.float64, initial=0))


def _input_names(columns: Iterable[Column]) -> Iterator[str]:
    for position, column in enumerate(columns):
        name = column_name(column, position)
        if column.categories:
            yield from (f"{name} = {category}" for category in column.categories)
        else:
            yield name
            yield from (f"{name}, wave {k}" for k in range(MIXTURES * column.embedded))
            if column.flags_missing:
                yield f"{name} is missing"


class Layers:
    """The dense layers of one network, with what is known of its inputs and outputs.

    Attributes:
        network: The network. That of a `Model` reads scaled columns.
        weights, biases: Its parameters. Those from a column that has no effect are zero.
        inputs, outputs: A name for each unit of the first and of the last layer, if they have any.
        pixels: The inputs that would make an image: those that are a column's own value.
        notes: What a picture must say about the model.
    """

    def __init__(self, model: Any, member: int, inputs: Iterable[Any] | None) -> None:
        model = unwrap(model)
        count = len(model.members) if isinstance(model, Model) else 1
        member = options.whole("member", member, 0, count - 1)
        self.notes = [f"member {member} of an ensemble of {count} networks"] if count > 1 else []
        self.model = model
        self.inputs = names_of("inputs", inputs, model.architecture.sizes[0])
        self.outputs: list[str] | None = None
        self.pixels: Array = np.arange(model.architecture.sizes[0])
        self.network = model if isinstance(model, Network) else _member_of(model, member)
        values = self.network.learner.parameters.values()
        self.weights, self.biases = model.architecture.split(values)
        if isinstance(model, Model):
            self._describe(model)

    def _describe(self, model: Model) -> None:
        columns, widths = model.columns, [column.input.width for column in model.columns]
        if self.inputs is None and (columns[0].name is not None or max(widths) > 1):
            self.inputs = list(_input_names(columns))
        if model.target.task in ("binary", "multiclass"):
            self.outputs = [str(label) for label in model.classes[-model.target.outputs :]]
        starts = np.cumsum(widths) - widths
        if not any(column.categories for column in columns):
            self.pixels = starts
        # The weights of a column that never varied tell nothing about it.
        silent = [c.kind == "ignored" or (c.is_measured and not c.scale) for c in columns]
        for start, column in compress(zip(starts, columns, strict=True), silent):
            self.weights[0][:, start : start + 1 + MIXTURES * column.embedded] = 0
        self.notes.append("on the model's scaled inputs")

    def first_sums(self, encoded: Array) -> Array:
        """Return `z[1]` for rows as `Model.encode` gives them."""
        return self.network.learner.parameters.trace(self._scaled(encoded))[0][0]

    def _scaled(self, encoded: Array) -> Array:
        model = self.model
        if isinstance(model, Network):
            return encoded
        scaled = np.empty(encoded.shape, model.architecture.dtype)
        engine_of(model.backend).scale_rows(scaling_of(model.columns), encoded, scaled)
        return scaled

    def activations(self, row: Any) -> list[Array]:
        """Return `a` of every layer, for one row as the user has it."""
        model = self.model
        if isinstance(model, Network):
            x = _one(numbers("row", row.toarray() if is_sparse(row) else row, one_row=True))
            return self.network.forward(x).a
        x = _one(model.encode(row))
        model.predict(row)  # words the error for a value that cannot be taken
        scaled, parameters = self._scaled(x[None]), self.network.learner.parameters
        return [a[0] for a in (parameters.inputs(scaled), *parameters.trace(scaled)[1])]


def _member_of(model: Model, member: int) -> Network:
    """Return one of a model's networks, which reads scaled columns."""
    values = model.members[member].copy()
    return Network.from_learner(Learner(model.architecture, values, seed=0, backend=model.backend))


def _one(rows: Array) -> Array:
    if rows.ndim == 1 or (rows.ndim == 2 and len(rows) == 1):
        return rows.reshape(-1)
    raise InputError(f"row must be one row, but has shape {rows.shape}")
