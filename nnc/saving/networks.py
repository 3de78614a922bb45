"""A network's layers, parameters and training state, to a file and back."""

import json
from collections.abc import Mapping
from typing import Any

from nnc import options, storage
from nnc.architecture import describe
from nnc.arrays import require_finite
from nnc.engine import Architecture, Array, Input
from nnc.errors import InputError
from nnc.training import Learner

_TRAINING = ("seed", "dropout", "steps", "optimizer", "schedule", "schedule_start", "updates")
_MOMENTS = ("first_moment", "second_moment")


def fields_of(record: Any) -> dict[str, Any]:
    """Return the fields of a named tuple that differ from their defaults."""
    defaults = record._field_defaults
    fields = {name: value for name, value in record._asdict().items() if value != defaults[name]}
    return {n: bool(value) if type(defaults[n]) is bool else value for n, value in fields.items()}


def describe_network(architecture: Architecture) -> dict[str, Any]:
    """Return an architecture as plain data."""
    described: dict[str, Any] = {
        "dtype": architecture.dtype.name,
        "sizes": architecture.sizes,
        "activations": architecture.activations,
    }
    if architecture.inputs is not None:
        described["inputs"] = [*map(fields_of, architecture.inputs)]
    return described


def _read_input(fields: Mapping[str, Any]) -> Input:
    column = Input(**fields)
    for name, default in Input._field_defaults.items():
        value = getattr(column, name)
        if type(value) is not type(default) or value < 0:
            raise InputError(f"an input's {name} is {value!r}")
    if column.categories and column.embedded:
        raise InputError("a category cannot be embedded")
    return column


def read_architecture(described: Mapping[str, Any]) -> Architecture:
    """Undo `describe_network`."""
    *hidden, output = described["activations"]
    inputs = tuple(map(_read_input, described["inputs"])) if "inputs" in described else None
    dtype = options.choice("dtype", described["dtype"], ("float32", "float64"))
    architecture = describe(described["sizes"], hidden, output, dtype, inputs)
    if inputs is not None and sum(column.width for column in inputs) != architecture.sizes[0]:
        raise InputError("the inputs do not fit the first layer")
    return architecture


def read_matrix(
    arrays: Mapping[str, Array], name: str, dtype: Any, rows: int | None, columns: int
) -> Array:
    """Return a finite matrix of a known type and shape. With `rows` None it may have any."""
    matrix = arrays[name]
    expected = (max(len(matrix), 1) if rows is None else rows, columns)
    if matrix.dtype != dtype or matrix.shape != expected:
        raise InputError(f"{name} is {matrix.dtype} {matrix.shape}, not {dtype} {expected}")
    require_finite(name, matrix, matrix.dtype)
    return matrix


def save_learner(learner: Learner, path: storage.FilePath, training_state: bool) -> None:
    """Write a network."""
    description = {"network": describe_network(learner.architecture)}
    if not options.flag("training_state", training_state):
        storage.write(path, description, {"parameters": learner.parameters.values()[None]})
        return
    state = learner.state()
    description["training"] = {name: state[name] for name in _TRAINING}
    try:
        json.dumps(description["training"], allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the schedule's fields must be plain numbers and names to be saved ({error}); "
            "pass training_state=False to save the network without it"
        ) from None
    moments = {name: state[name][None] for name in _MOMENTS if state[name] is not None}
    storage.write(path, description, {"parameters": state["values"][None], **moments})


def read_learner(
    description: Mapping[str, Any],
    arrays: Mapping[str, Array],
    training_state: bool,
    backend: str | None,
) -> Learner:
    """Return the network in a file."""
    architecture = read_architecture(description["network"])

    def vector(name: str) -> Array:
        return read_matrix(
            arrays, name, architecture.dtype, 1, architecture.parameter_count
        ).ravel()

    values = vector("parameters")
    if not training_state or "training" not in description:
        return Learner(architecture, values, backend=backend)
    state = {name: description["training"][name] for name in _TRAINING}
    has_moments = any(name in arrays for name in _MOMENTS)
    state |= {name: vector(name) if has_moments else None for name in _MOMENTS}
    try:
        return Learner.from_state(
            state | architecture._asdict() | {"values": values, "backend": backend}
        )
    except InputError as error:
        raise InputError(
            f"{error}. If it was trained with a schedule of your own, import that class first, or "
            "pass training_state=False"
        ) from None
