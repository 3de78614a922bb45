"""A model's columns, target and members, to a file and back."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from nnc import options, storage
from nnc.engine import Architecture, Array
from nnc.errors import InputError
from nnc.saving.labels import read_label, text_of, type_name
from nnc.saving.networks import describe_network, fields_of, read_architecture, read_matrix
from nnc.saving.spellings import variants_for_c
from nnc.tables import text
from nnc.tables.columns import Column, Kind
from nnc.tables.errors import TableWarning, brief
from nnc.tables.targets import Target, Task

_NOTATIONS = ("", text.POINT, text.COMMA, text.DAY_FIRST, text.MONTH_FIRST)

# Real numbers go in tensors, so that C reads them exactly and needs no locale.
_SCALING = ("centre", "scale", "soft_clip")
_FLOAT64 = np.dtype(np.float64)
_SPARE_LABEL_BYTES = 2**26  # an array of text may be wider than its longest label


class Parts(NamedTuple):
    """What a `Model` is built from."""

    columns: Sequence[Column]
    target: Target
    architecture: Architecture
    members: Sequence[Array]


def _describe_column(column: Column) -> dict[str, Any]:
    fields = {"kind": column.kind, **fields_of(column)}
    if variants := variants_for_c(column):
        fields["variants"] = variants
    return {name: value for name, value in fields.items() if name not in _SCALING}


def _describe_target(target: Target) -> dict[str, Any]:
    types = [type_name(label) for label in target.labels]
    if None in types:
        example = target.labels[types.index(None)]
        warnings.warn(
            f"A file cannot hold labels of the type {type(example).__name__}, so the loaded model "
            f"will give their text, such as {brief(text_of(example))}.",
            TableWarning,
            stacklevel=4,
        )
    return {
        "task": target.task,
        "labels": [*map(text_of, target.labels)],
        "label_types": [name or "str" for name in types],
        "label_dtype": target.label_dtype,
    }


def save_parts(parts: Parts, path: storage.FilePath) -> None:
    """Write a model."""
    columns, target, architecture, members = parts
    description = {
        "network": describe_network(architecture),
        "columns": [*map(_describe_column, columns)],
        "target": _describe_target(target),
    }
    scaling = [[getattr(column, name) for column in columns] for name in _SCALING]
    arrays = {
        "parameters": np.stack(members),
        "column_scaling": np.array(scaling, _FLOAT64),
        "target_scaling": np.array([target.scale, target.offset], _FLOAT64),
    }
    storage.write(path, description, arrays)


def _texts(name: str, values: object) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(type(value) is str for value in values):
        raise InputError(f"{name} must be a list of strings")
    return tuple(values)


def _read_column(fields: dict[str, Any], scaling: Sequence[float]) -> Column:
    fields.pop("variants", None)
    column = Column(**fields, **dict(zip(_SCALING, scaling, strict=True)))  # type: ignore[arg-type]
    categories = _texts("categories", fields.get("categories", []))
    spellings = _texts("aliases", [spelling for spelling, _ in column.aliases])
    indices = [options.whole("an alias", i, 0, len(categories) - 1) for _, i in column.aliases]
    kind = options.choice("a column's kind", fields["kind"], get_args(Kind.__value__))
    options.choice("a column's notation", column.notation, _NOTATIONS)
    if (kind == "category") != bool(categories) or not isinstance(column.name, str | int | None):
        raise InputError(f"{column} is not a valid column")
    aliases = tuple(zip(spellings, indices, strict=True))
    return column._replace(categories=categories, aliases=aliases)


def _read_target(fields: Mapping[str, Any], scaling: Array) -> Target:
    options.choice("the task", fields["task"], get_args(Task.__value__))
    texts = _texts("labels", fields["labels"])
    labels = tuple(read_label(*pair) for pair in zip(texts, fields["label_types"], strict=True))
    dtype = np.dtype(fields["label_dtype"] or object)
    needed = 4 * max(map(len, texts), default=0) * len(texts)
    if dtype.kind == "V" or dtype.itemsize * len(texts) > needed + _SPARE_LABEL_BYTES:
        raise InputError(f"the labels cannot have the type {dtype}")
    scale, offset = map(tuple, scaling.tolist())
    return Target(fields["task"], scale, offset, labels, fields["label_dtype"])


def read_parts(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Parts:
    """Return the model in a file."""
    architecture = read_architecture(description["network"])
    count, outputs = architecture.parameter_count, architecture.sizes[-1]
    members = read_matrix(arrays, "parameters", architecture.dtype, None, count)
    scaling = read_matrix(arrays, "column_scaling", _FLOAT64, 3, architecture.columns).T.tolist()
    columns = [_read_column(*pair) for pair in zip(description["columns"], scaling, strict=True)]
    target_scaling = read_matrix(arrays, "target_scaling", _FLOAT64, 2, outputs)
    return Parts(
        columns, _read_target(description["target"], target_scaling), architecture, [*members]
    )
