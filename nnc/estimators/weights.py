"""`coefs_` and `intercepts_`: one network's layers, with the scaling of both sides folded in."""

import numpy as np

from nnc.engine import Array
from nnc.model import Model
from nnc.tables.columns import title


def _obstacle(model: Model) -> str | None:
    """Return why no matrices on the raw columns would give the model's predictions."""
    if len(model.members) > 1:
        return (
            f"this model averages {len(model.members)} networks (name hidden_layer_sizes for one)"
        )
    if len(model.target.labels) == 1:
        return "with one class, the probability is always 1"
    for position, column in enumerate(model.columns):
        called = title(column.name, position)
        if column.soft_clip:
            return "this model clips its columns softly (name hidden_layer_sizes for a plain one)"
        if column.kind not in ("number", "boolean"):
            return f"{called} is not a number ({column.kind})"
        if column.flags_missing:
            return f"{called} has missing values, which have weights of their own"
    return None


def folded_layers(model: Model) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Return read-only weights, (fan_in, fan_out), and biases, from raw columns to raw targets."""
    if obstacle := _obstacle(model):
        raise AttributeError(
            f"coefs_ and intercepts_ cannot be exact: {obstacle}. Read model_.jacobian(X) for each "
            "column's effect, or model_.columns, model_.architecture and model_.members for the "
            "encoding and the weights."
        )
    weights, biases = model.architecture.split(model.members[0].astype(np.float64))
    weights[0] *= [1 / column.scale if column.scale else 0.0 for column in model.columns]
    biases[0] -= weights[0] @ [column.centre for column in model.columns]
    scale = np.array(model.target.scale)
    if model.architecture.activations[-1] == "exp":
        biases[-1] += np.log(np.maximum(scale, np.finfo(np.float64).tiny))
    else:
        weights[-1] *= scale[:, None]
        biases[-1][:] = model.target.offset + scale * biases[-1]
    for array in (*weights, *biases):
        array.flags.writeable = False
    return tuple(matrix.T for matrix in weights), tuple(biases)
