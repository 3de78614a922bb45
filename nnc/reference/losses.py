"""Each row's loss ℓ, next to δ = ∂ℓ/∂z of the last layer."""

import numpy as np

from nnc.engine import Array, Objective
from nnc.reference.activations import FUNCTIONS, log_softmax, pull_back, softplus
from nnc.reference.rows import require_finite


def loss_and_delta(objective: Objective, output: str, z: Array, y: Array) -> tuple[Array, Array]:
    """Return ℓ (rows,) in float64, and δ (rows, outputs) in the type of z."""
    wide, y = z.astype(np.float64), y.astype(np.float64)
    a = FUNCTIONS[output](wide)
    # Likelihoods are computed from z, so they stay finite where an output rounds to 0 or 1.
    if objective.loss == "cross_entropy" and output == "softmax":
        terms = np.where(y > 0, -y * log_softmax(wide), 0)
        delta = a * y.sum(axis=1, keepdims=True) - y
    elif objective.loss == "cross_entropy":
        # −ln a = softplus(−z), and −ln(1 − a) = softplus(z)
        terms = y * softplus(-wide) + (1 - y) * softplus(wide)
        delta = a - y
    elif objective.loss == "poisson":
        terms = a - y * wide
        delta = a - y
    else:
        terms, epsilon = _of_outputs(objective, a, y)
        delta = pull_back(output, wide, epsilon)
    require_finite(terms.astype(z.dtype))
    return terms.sum(axis=1), delta.astype(z.dtype)


def _of_outputs(objective: Objective, a: Array, y: Array) -> tuple[Array, Array]:
    """Return the terms of a loss that is written in the outputs a, and ε = ∂ℓ/∂a."""
    error = a - y
    if objective.loss == "squared":
        return error**2 / 2, error
    if objective.loss == "absolute":
        return np.abs(error), np.sign(error)
    if objective.loss == "huber":
        # ½ error² up to the threshold, and its tangent beyond.
        slope = np.clip(error, -objective.parameter, objective.parameter)
        return slope * (error - slope / 2), slope
    if objective.loss == "quantile":
        # A unit too high costs 1 − q, and a unit too low costs q.
        q = objective.parameter
        slope = (1 - q) * (error > 0) - q * (error < 0)
        return slope * error, slope
    return y * a, y  # "given": y is ε itself
