"""The activations in arithmetic of any precision."""

import mpmath

EXACT = {
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "tanh": mpmath.tanh,
    "exp": mpmath.exp,
    "relu": lambda z: max(z, 0),
    "leaky_relu": lambda z: z if z > 0 else z / 100,
    "elu": lambda z: z if z > 0 else mpmath.expm1(z),
    "gelu": lambda z: z * mpmath.ncdf(max(min(z, 100), -100)),
    "silu": lambda z: z / (1 + mpmath.exp(-z)),
    "softplus": lambda z: max(z, 0) + mpmath.log1p(mpmath.exp(-abs(z))),
}
RELATIVE_TO_THE_END = ("sigmoid", "tanh", "exp")
