"""Activations that sources spell as several operators, or with settings of their own.

Here alone may two branches join. Each function returns the step that the spelling stands for.
"""

import math
from typing import Any

import numpy as np

from nnc.interop.importers.chain import (
    Apply,
    Rescale,
    Rescaling,
    Step,
    argument,
    meet,
    rescale,
    split,
)
from nnc.interop.importers.errors import UnsupportedModelError
from nnc.reference.activations import LEAK

# PyTorch's softplus returns z above this, where the two differ by less than 2.1e-9.
SOFTPLUS_THRESHOLD = 20


def is_rounded(value: Any, constant: float) -> bool:
    """Return whether `value` is `constant`, as nearly as a file's float32 can say it."""
    return np.allclose(np.asarray(value, np.float64), constant, 1.2e-7, 0)


def apply(z: Step, name: str) -> Step:
    """Return `name(z)`, or the activation which that completes."""
    if name == "Reciprocal" and (inner := argument(z, "exp", offset=1)):
        return apply(rescale(inner, -1), "sigmoid")
    if name == "Log" and (inner := argument(z, "exp", offset=1)):
        return apply(inner, "softplus")
    if name == "Log" and (inner := argument(z, "softmax")):
        return apply(inner, "LogSoftmax")
    if name == "exp" and (inner := argument(z, "LogSoftmax")):
        return apply(inner, "softmax")
    if name == "softmax":
        z = argument(z, "Sub of ReduceMax") or z
    return z if name == "linear" else Apply(z.width, z, name)


def leaky(z: Step, slope: Any) -> Step:
    """Return z where it is positive, and else `slope · z`."""
    for name, known in (("relu", 0), ("leaky_relu", LEAK), ("linear", 1)):
        if is_rounded(slope, known):
            return apply(z, name)
    slopes = np.unique(slope)
    found = f"of {slopes[0]:.7g}" if len(slopes) == 1 else "for each unit"
    raise UnsupportedModelError(f"it has a leaky slope {found}, but nnc's leaky_relu has {LEAK}")


def _factor(step: Step, z: Step) -> Any:
    """Return k, if `step` is `k · z`."""
    if found := meet(step, z):
        base, both = found
        if all(by.equals(base.width, by.scale) for by in both) and both[1].scale.all():
            return both[0].scale / both[1].scale
    return None


def _is(step: Step | None, z: Step) -> bool:
    factor = None if step is None else _factor(step, z)
    return factor is not None and bool(np.all(factor == 1))


def _branches(what: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"it {what}; nnc's networks are one chain of layers")


def add(a: Step, b: Step) -> Step:
    """Return `a + b`, which only the start of a softmax may be."""
    if _is(_spread(b, "ReduceMax", -1), a):
        return apply(a, "Sub of ReduceMax")
    raise _branches("joins two branches, as a skip connection does")


def _spread(step: Step, reduction: str, scale: float = 1) -> Step | None:
    """Return z, if each unit of `step` is `scale · reduction(z)`."""
    root, after = split(step)
    plain = np.all(after.scale == scale) and not after.offset.any()
    return root.parent if plain and isinstance(root, Apply) and root.name == reduction else None


def divide(a: Step, b: Step) -> Step:
    """Return `a / b`: a softmax, or a SiLU."""
    if _is(_spread(b, "ReduceSum"), a) and (z := argument(a, "exp")):
        return apply(z, "softmax")
    return multiply(a, apply(b, "Reciprocal"))


def multiply(a: Step, b: Step) -> Step:
    """Return `a · b`: a SiLU or a GELU, with its constants in any place."""
    for value, gate in ((a, b), (b, a)):
        root, after = split(gate)
        if not isinstance(root, Apply) or not after.keeps_order(root.width):
            continue
        if (factor := _factor(value, u := root.parent)) is None:
            continue
        if root.name == "sigmoid" and not after.offset.any():
            return rescale(apply(u, "silu"), factor * after.scale)
        if root.name == "Erf" and np.all(abs(after.offset) == abs(after.scale)):
            # k·u · q·(1 ± erf u) = 2·q·k·u · Φ(z), where z = ±√2·u
            base, (of_value, of_u) = meet(value, u) or (u, [])
            stretch = math.sqrt(2) * of_u.scale * np.where(after.offset == after.scale, 1, -1)
            stretch = np.ones(1) if is_rounded(stretch, 1) else stretch
            z = rescale(base, stretch)
            return rescale(apply(z, "gelu"), 2 * after.offset * of_value.scale / stretch)
    raise _branches("multiplies two branches, and is neither SiLU nor the exact GELU (by erf)")


def maximum(a: Step, b: Step) -> Step:
    """Return `max(a, b)`: a leaky ReLU."""
    for z, other in ((a, b), (b, a)):
        if (slope := _factor(other, z)) is not None and np.all(slope <= 1):
            return leaky(z, slope)
    raise _branches("takes the larger of two branches")


def where(z: Step, threshold: float, above: Step | None, below: Step | None) -> Step:
    """Return `above` where `z > threshold`, and else `below`. None stands for zeros."""
    if threshold == 0 and above is None and _is(below, z):
        return apply(z, "Min")
    if threshold == 0 and _is(above, z):
        if below is None:
            return apply(z, "relu")
        if (slope := _factor(below, z)) is not None:
            return leaky(z, slope)
        inner = argument(below, "exp", offset=-1)
        if inner and _is(argument(inner, "Min") or inner, z):
            return apply(z, "elu")
    if threshold >= SOFTPLUS_THRESHOLD and above and below:
        factor = _factor(above, z)
        if factor is not None and _is(argument(below, "softplus", factor), z):
            return below
    raise _branches("chooses between branches, and is no ReLU, leaky ReLU, ELU or softplus")


def concatenate(parts: list[Step]) -> Step:
    """Return parts side by side: rescaled columns of one step, or a binary classifier's two."""
    widths = [part.width for part in parts]
    z = argument(parts[-1], "sigmoid") if widths == [1, 1] else None
    if z and argument(parts[0], "sigmoid", -1, 1) is z:
        return Apply(2, z, "Concat")
    if not (found := meet(*parts)):
        raise _branches("joins several branches")
    base, each = found
    return Rescale(sum(widths), base, Rescaling(*map(np.concatenate, zip(*each, strict=True))))
