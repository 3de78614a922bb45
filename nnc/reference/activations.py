"""Each activation a = g(z), next to its slope g′(z). All are computed in float64, then rounded."""

import math
from collections.abc import Callable

import numpy as np

from nnc.engine import Array

LEAK = 0.01


def sigmoid(z: Array) -> Array:
    """1 / (1 + e⁻ᶻ), which for z < 0 is written eᶻ / (1 + eᶻ), so that nothing overflows."""
    small = np.exp(-np.abs(z))
    a: Array = np.where(z >= 0, 1, small) / (1 + small)
    return a


def softplus(z: Array) -> Array:
    """ln(1 + eᶻ) = max(z, 0) + ln(1 + e^−|z|)."""
    a: Array = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
    return a


def log_softmax(z: Array) -> Array:
    """z − ln Σ eᶻ. A shift of z changes nothing, so the largest is moved to 0."""
    shifted = z - z.max(axis=-1, keepdims=True)
    logarithms: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logarithms


def softmax(z: Array) -> Array:
    """eᶻ / Σ eᶻ, shifted likewise."""
    powers = np.exp(z - z.max(axis=-1, keepdims=True))
    a: Array = powers / powers.sum(axis=-1, keepdims=True)
    return a


def normal_cdf(z: Array) -> Array:
    """Φ(z) = ½ erfc(−z / √2). Unlike ½ (1 + erf), it keeps its digits in the left tail."""
    erfc = np.frompyfunc(math.erfc, 1, 1)
    return np.asarray(erfc(-z / math.sqrt(2)), np.float64) / 2


def normal_density(z: Array) -> Array:
    """φ(z) = Φ′(z)."""
    density: Array = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return density


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda z: z,
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, LEAK * z),
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "gelu": lambda z: z * normal_cdf(z),
    "silu": lambda z: z * sigmoid(z),
    "softplus": softplus,
    "exp": np.exp,
    "softmax": softmax,
}

# At a kink the slope is that of the left side. Softmax mixes its units, so it has no such slope.
SLOPES: dict[str, Callable[[Array], Array]] = {
    "linear": np.ones_like,
    "sigmoid": lambda z: sigmoid(z) * sigmoid(-z),  # a·(1 − a)
    "tanh": lambda z: 1 - np.tanh(z) ** 2,
    "relu": lambda z: z > 0,
    "leaky_relu": lambda z: np.where(z > 0, 1, LEAK),
    "elu": lambda z: np.where(z > 0, 1, np.exp(z)),
    "gelu": lambda z: normal_cdf(z) + z * normal_density(z),
    "silu": lambda z: sigmoid(z) * (1 + z * sigmoid(-z)),
    "softplus": sigmoid,
    "exp": np.exp,
}


def activate(name: str, z: Array) -> Array:
    """Return a = g(z), in the type of z."""
    return FUNCTIONS[name](z.astype(np.float64)).astype(z.dtype)


def pull_back(name: str, z: Array, epsilon: Array) -> Array:
    """Turn ε, a derivative by a = g(z), into δ, the derivative by z."""
    wide = z.astype(np.float64)
    delta: Array
    if name == "softmax":
        # ∂aⱼ/∂zₖ = aⱼ·([j = k] − aₖ)
        a = softmax(wide)
        delta = a * (epsilon - (epsilon * a).sum(axis=-1, keepdims=True))
    else:
        delta = epsilon * SLOPES[name](wide)
    return delta.astype(z.dtype)
