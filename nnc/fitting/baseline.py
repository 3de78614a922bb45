"""The best constant prediction: where the networks start, and what they must beat."""

from __future__ import annotations

import numpy as np

from nnc.engine import Architecture, Array, Engine, Examples, Objective
from nnc.tables.dataset import Dataset


def constant_scores(data: Dataset, y: Array, objective: Objective, output: str) -> Array:
    """Return the last layer's z that fits the encoded targets best without any input."""
    if objective.loss in ("absolute", "huber", "quantile"):
        level = objective.parameter if objective.loss == "quantile" else 0.5
        return np.asarray(np.quantile(y if data.keep is None else y[data.keep], level, axis=0))
    weights = data.weights
    if output == "softmax":
        mean = np.bincount(y, weights, data.target.outputs) / (data.size * data.mean_weight)
    elif weights is None:
        mean = y.mean(axis=0, dtype=np.float64)
    else:
        mean = np.einsum("i,ij->j", weights, y, dtype=np.float64) / (data.size * data.mean_weight)
    if output == "linear":
        return np.asarray(mean)
    floor = 0.01 / data.size  # what never occurs gets a very low score, but a finite one
    scores = np.log(mean + floor)
    return np.asarray(scores - np.log1p(floor - mean) if output == "sigmoid" else scores)


def constant_loss(
    scores: Array, examples: Examples, objective: Objective, output: str, engine: Engine
) -> float:
    """Return the loss of constant scores, which is that of a layer without weights."""
    layer = Architecture((1, len(scores)), (output,), np.dtype(np.float32))
    values = np.concatenate((np.zeros_like(scores), scores), dtype=np.float32)
    nothing = np.broadcast_to(np.float32(0), (examples.X.shape[0], 1))
    return engine.Parameters(layer, values).loss(
        examples._replace(X=nothing, scaling=None), objective
    )
