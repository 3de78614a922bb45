"""A table in, labels or values out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nnc.arrays import row_blocks
from nnc.backend import engine_of, resolve
from nnc.engine import (
    Architecture,
    Array,
    Ensemble,
    Examples,
    NotFiniteError,
    Objective,
    Rows,
    UnreadableError,
)
from nnc.errors import InputError
from nnc.layers import read_only
from nnc.losses import objective_for
from nnc.network import Network
from nnc.tables.columns import Column, Name, inputs_of, scaling_of
from nnc.tables.dataset import encode_rows, encode_targets, join
from nnc.tables.encoding import Encoder
from nnc.tables.sources import Table, is_pandas, open_table
from nnc.tables.targets import Target, read_labels, read_values
from nnc.training import Learner

if TYPE_CHECKING:
    from nnc.storage import FilePath


def _is_one_value(value: object) -> bool:
    return not hasattr(value, "__len__") or isinstance(value, str | bytes)


class Model:
    """An encoding of columns and targets, with the networks whose outputs are averaged. Immutable.

    Wherever it takes X, that is a table: a NumPy array; a pandas, Polars or Arrow table; a SciPy
    sparse matrix; a dict of columns; or a list of rows. Or it is one row, as a dict, a list, a 1-D
    array or a pandas Series, and the result then has no axis for rows.

    Attributes:
        columns: What was learned about each column.
        target: The task, and its labels or the scale of its values.
        architecture: The layers, which all members share.
        members: Each network's parameters, as a read-only flat vector.
        backend: The engine that runs it.
    """

    columns: tuple[Column, ...]
    target: Target
    architecture: Architecture
    members: tuple[Array, ...]
    backend: str

    def __init__(
        self,
        columns: Sequence[Column],
        target: Target,
        architecture: Architecture,
        members: Sequence[Array],
        *,
        backend: str | None = None,
    ) -> None:
        values = tuple(read_only(np.array(member, architecture.dtype)) for member in members)
        _require_consistent(columns, target, architecture, values)
        vars(self).update(
            columns=tuple(columns),
            target=target,
            architecture=architecture,
            members=values,
            backend=resolve(backend),
        )
        self._engine = engine_of(self.backend)
        self._scaling = scaling_of(columns)
        self._parameters = [self._engine.Parameters(architecture, member) for member in values]
        scale, offset = np.array([target.scale, target.offset], np.float64)
        self._ensemble = self._engine.Ensemble(self._scaling, self._parameters, scale, offset)
        self._classes = target.classes
        self._nearly_one = 1 - float(np.finfo(architecture.dtype).epsneg)

    @classmethod
    def from_network(
        cls,
        network: Network,
        *,
        names: Sequence[Name] | None = None,
        centre: Any = None,
        scale: Any = None,
        labels: Any = None,
        multilabel: bool = False,
        target_scale: Any = None,
        target_offset: Any = None,
    ) -> Self:
        """Wrap a network that reads `(x − centre) / scale`.

        It chooses among `labels`, if they are given, or with `multilabel` says yes or no for each
        output. Otherwise it predicts `target_offset + target_scale · output`.
        """
        width, outputs = network.sizes[0], network.sizes[-1]

        def each(values: Any, default: float, count: int) -> tuple[float, ...]:
            array = np.asarray(default if values is None else values, np.float64).ravel()
            if array.size not in (1, count):
                raise InputError(f"Expected {count} values to scale by, got {array.size}.")
            return tuple(np.broadcast_to(array, count).tolist())

        if names is not None and len(names) != width:
            raise InputError(f"The network takes {width} columns, but got {len(names)} names.")
        called = [None] * width if names is None else np.asarray(names, object).tolist()
        scalings = zip(called, each(centre, 0, width), each(scale, 1, width), strict=True)
        columns = [Column(name, "number", at, by) for name, at, by in scalings]
        if multilabel:
            target = Target.of_flags(outputs)
        elif labels is None:
            scaled = each(target_scale, 1, outputs), each(target_offset, 0, outputs)
            target = Target("regression", *scaled)
        else:
            target = Target.of_labels(np.asarray(labels))
            if outputs == len(target.labels) == 2:
                target = target._replace(task="multiclass", scale=(1.0, 1.0), offset=(0.0, 0.0))
        values = network.learner.parameters.values()
        return cls(columns, target, network.architecture, [values], backend=network.backend)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A Model is immutable; build another to change {name}.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.target, self.architecture, self.members)

    def __repr__(self) -> str:
        count, sizes = len(self.members), "-".join(map(str, self.architecture.sizes))
        networks = f"{count} networks" if count > 1 else "1 network"
        return (
            f"<Model: {self.target.task} from {len(self.columns)} columns, {networks} of {sizes}>"
        )

    @property
    def classes(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns; none for a regression."""
        return self._classes.copy()

    def predict(self, X: Any) -> Any:
        """Return labels, or values in the targets' units; with several outputs, one column each."""
        outputs, task = self._outputs(X), self.target.task
        if task == "regression":
            return outputs if outputs.shape[-1] > 1 else outputs.T[0]
        if task == "multiclass":
            return self._classes[outputs.argmax(-1)]
        if task == "multilabel":
            return (outputs >= 0.5).astype(self.target.label_dtype)
        if outputs.ndim == 1:
            return self._classes[int(outputs.item() >= 0.5)]
        return self._classes.take(outputs[:, 0] >= 0.5)

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each of `classes`."""
        task = self._classification_task()
        outputs = self._outputs(X)
        if task != "multiclass":  # a sigmoid rounds to 1 long before the other class is impossible
            np.minimum(outputs, self._nearly_one, out=outputs)
        if task == "binary":
            return np.concatenate((1 - outputs, outputs), -1)
        if task == "multiclass":  # rounding in float32 would upset those who check the sum
            outputs /= np.add.reduce(outputs, -1, keepdims=True)
        return outputs

    def predict_log_proba(self, X: Any) -> Array:
        """Return the probabilities' logarithms, which stay finite where those round to 0."""
        probabilities = self.predict_proba(X)
        small = probabilities < 1e-3  # these have lost digits, which the scores still have
        logs = self._map(X, self._log_probabilities) if small.any() else probabilities
        return np.log(probabilities, out=logs, where=~small)

    def jacobian(self, X: Any) -> Array:
        """Return derivatives by the raw columns, in the user's units: (rows, outputs, columns).

        The outputs are a regression's values, or `predict_proba`'s columns. The derivative by a
        date or a duration is per second, and by a category or a missing value it is 0.
        """
        return self._map(X, self._slopes)

    def _slopes(self, rows: Rows) -> Array:
        outputs, slopes = self._ensemble.jacobian(rows)
        if self.target.task == "binary":
            return np.concatenate((-slopes, slopes), -2)
        if self.target.task == "multiclass" and self.architecture.activations[-1] == "sigmoid":
            total = outputs.sum(-1, keepdims=True)[..., None]  # which `predict_proba` divides by
            slopes = (slopes - outputs[..., None] / total * slopes.sum(-2, keepdims=True)) / total
        return slopes

    @property
    def ensemble(self) -> Ensemble:
        """The engine's object, which runs rows as `encode` gives them."""
        return self._ensemble

    def encode(self, X: Any) -> Array:
        """Return X as the engines read it, before scaling: a float64 for each of `columns`."""
        return self._map(X, lambda rows: np.array(rows, np.float64), dense=True)

    def save(self, path: FilePath) -> None:
        """Write a file for `nnc.load` and the C library. An older one survives any failure."""
        from nnc.saving.models import Parts, save_parts

        save_parts(Parts(self.columns, self.target, self.architecture, self.members), path)

    def verification_cases(
        self, X: Any, y: Any = None
    ) -> Iterator[tuple[Learner, Examples, Objective | None]]:
        """Yield each network with the encoded examples, for `nnc.verify`."""
        table, objective = open_table(X), None
        examples = encode_rows(table, self._encoder, self._engine)
        if y is not None:
            read = read_values if self.target.task == "regression" else read_labels
            targets = encode_targets(join(table, read(y, self.target)), self.target, self._engine)
            examples = examples._replace(y=targets)
            objective = objective_for(self.architecture.activations[-1])
        for values in self.members:
            learner = Learner(self.architecture, values.copy(), seed=0, backend=self.backend)
            yield learner, examples, objective

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.columns)

    def _classification_task(self) -> str:
        if self.target.task == "regression":
            raise InputError("This model is a regression, and has no probabilities; use predict.")
        return self.target.task

    def _outputs(self, X: Any) -> Array:
        """Run the ensemble, by the shortest way for an array of numbers and for one row."""
        encoder = self._encoder
        row = X if type(X) is np.ndarray and encoder.takes_numbers else self._one_row(X)
        if row is not None:
            try:
                return self._ensemble.predict(row)
            except UnreadableError, NotFiniteError:
                pass  # the long way converts the array, or says what is wrong
        return self._map(X, self._ensemble.predict)

    def _one_row(self, X: Any) -> Array | None:
        """Return X encoded, if it is one row: 1-D if it is bare, and 2-D if it is a small array."""
        if type(X) is dict or isinstance(X, Mapping):
            if any(map(_is_one_value, X.values())):
                return self._encoder.named_row(X)
        elif isinstance(X, np.ndarray):
            if X.dtype.names is None and (X.ndim == 1 or (X.ndim == 2 and len(X) == 1)):
                return self._encoder.array_row(X)
        elif isinstance(X, list | tuple):
            if X and _is_one_value(X[0]) and not isinstance(X, Table):
                fields = getattr(X, "_fields", None)
                if fields and self.columns[0].name is not None:
                    return self._encoder.named_row(dict(zip(fields, X, strict=True)))
                return self._encoder.row(X)
        elif is_pandas(X, "Series"):
            if self.columns[0].name is None:
                return self._encoder.row(X.tolist())
            return self._encoder.named_row(X.to_dict())
        return None

    def _map(self, X: Any, function: Callable[[Rows], Array], dense: bool = False) -> Array:
        """Apply a function of encoded rows to whatever holds them, a block at a time."""
        encoder = self._encoder

        def apply(rows: Rows, first_row: int | None) -> Array:
            try:
                return function(rows)
            except NotFiniteError as error:
                encoder.explain(rows, first_row, error)

        if (row := self._one_row(X)) is not None:
            return apply(row[None], None)[0] if row.ndim == 1 else apply(row, 0)
        table = open_table(np.empty((0, len(self.columns))) if isinstance(X, list) and not X else X)
        if not dense and (whole := encoder.whole(table)) is not None:
            return apply(whole, 0)
        if table.shape[0] == 1 and table.matrix is None:
            return apply(encoder.first_row(table)[None], 0)
        empty = apply(np.empty((0, len(self.columns))), 0)
        results = np.empty((table.shape[0], *empty.shape[1:]))
        for rows, block in encoder.blocks(table):
            results[rows] = apply(block, rows.start)
        return results

    def _log_probabilities(self, X: Rows) -> Array:
        logs = np.empty((X.shape[0], len(self._classes)))
        for rows, block in row_blocks(X, len(self.columns)):
            scaled = np.empty(block.shape, self.architecture.dtype)
            self._engine.scale_rows(self._scaling, block, scaled)
            z = np.array([member.scores(scaled) for member in self._parameters], np.float64)
            if self.target.task == "binary":
                z = np.concatenate((-z, z), -1)
            if self.architecture.activations[-1] == "sigmoid":
                z = -np.logaddexp(0, -z)
            if self.target.task == "multiclass":
                z -= np.logaddexp.reduce(z, -1, keepdims=True)
            logs[rows] = np.logaddexp.reduce(z, 0) - np.log(len(z))
        return logs


def _require_consistent(
    columns: Sequence[Column], target: Target, architecture: Architecture, members: Sequence[Array]
) -> None:
    inputs, count = inputs_of(columns), architecture.parameter_count
    widths = sum(column.width for column in inputs)
    bare = architecture.inputs is None and widths == len(columns)
    if widths != architecture.sizes[0] or not (bare or architecture.inputs == inputs):
        raise InputError("The columns do not fit the network's inputs.")
    outputs, output = architecture.sizes[-1], architecture.activations[-1]
    labels = {"regression": 0, "binary": 2 * (outputs == 1)}.get(target.task, outputs)
    if (target.outputs, len(target.offset), len(target.labels)) != (outputs, outputs, labels):
        raise InputError(
            f"A {target.task} target with {len(target.labels)} labels and {target.outputs} scales "
            f"does not fit a network with {outputs} outputs."
        )
    if target.task != "regression" and output not in ("sigmoid", "softmax"):
        raise InputError(f"A classifier needs a sigmoid or softmax output, not {output}.")
    if not members or any(member.shape != (count,) for member in members):
        raise InputError(f"A model needs at least one member, each of {count} parameters.")
    numbers: list[Any] = [*scaling_of(columns), target.scale, target.offset, *members]
    if not all(np.isfinite(values).all() for values in numbers):
        raise InputError("A model's weights, centres and scales must be finite.")
