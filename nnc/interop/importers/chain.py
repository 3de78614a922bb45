"""What a source does to one row, as steps that each point to the step before."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnc.engine import Array
from nnc.interop.importers.errors import UnsupportedModelError

_LONGEST_RUN = 100  # of rescalings in a row, each of which a pattern may have to look through


class Rescaling(NamedTuple):
    """`(x[units] − centre) · scale + shift`, in float64, with a value for each resulting unit.

    The centre is kept apart from the shift, so that a large one is never rounded by the scale.
    """

    units: Array
    centre: Array
    scale: Array
    shift: Array

    @classmethod
    def of(cls, index: Array, scale: Any = 1.0, shift: Any = 0.0) -> Rescaling:
        """Return `x[index] · scale + shift`."""
        terms = (np.broadcast_to(np.asarray(v, np.float64), len(index)) for v in (0, scale, shift))
        return cls(index, *terms)

    @property
    def offset(self) -> Array:
        """The result for x = 0."""
        return np.asarray(self.shift - self.centre * self.scale)

    def keeps_order(self, width: int) -> bool:
        """Whether each of `width` units stays in its place."""
        return np.array_equal(self.units, np.arange(width))

    def equals(self, width: int, scale: Any = 1.0, offset: Any = 0.0) -> bool:
        """Whether it is `x · scale + offset`, but for the rounding of float64."""
        return (
            self.keeps_order(width)
            and np.allclose(self.scale, scale, 1e-15, 0)
            and np.allclose(self.offset, offset, 1e-15, 0)
        )

    def same_as(self, other: Rescaling) -> bool:
        """Whether all their numbers are equal."""
        return np.array_equal(np.array(self), np.array(other), equal_nan=True)

    def then(self, other: Rescaling) -> Rescaling:
        """Return this followed by `other`."""
        index, centre, scale, shift = (term[other.units] for term in self)
        shift = (shift - other.centre) * other.scale + other.shift
        scale = scale * other.scale
        centring = (scale == 1) & (centre == 0)
        return Rescaling(
            index, np.where(centring, -shift, centre), scale, np.where(centring, 0, shift)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """A vector of `width` units. A bare `Step` is the input."""

    width: int


@dataclass(frozen=True, eq=False, repr=False)
class Dense(Step):
    """A product with `weights`, of shape `(fan_out, fan_in)` and in the source's own type."""

    parent: Step
    weights: Array


@dataclass(frozen=True, eq=False, repr=False)
class Rescale(Step):
    """A choice of units, each with a factor and a term of its own."""

    parent: Step
    by: Rescaling


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Step):
    """An activation of nnc's; or, capitalised, an operator that may turn out to be part of one."""

    parent: Step
    name: str


def rescale(step: Step, scale: Any = 1.0, shift: Any = 0.0) -> Step:
    """Return `step · scale + shift`."""
    if np.all(scale == 1) and np.all(shift == 0):
        return step
    return Rescale(step.width, step, Rescaling.of(np.arange(step.width), scale, shift))


def select(step: Step, index: Array) -> Step:
    """Return `step[index]`."""
    by = Rescaling.of(index)
    return step if by.keeps_order(step.width) else Rescale(len(index), step, by)


def _run(step: Step) -> list[Step]:
    """Return `step` and those before it, back to the first that is no rescaling."""
    steps = [step]
    while isinstance(step, Rescale):
        steps.append(step := step.parent)
        if len(steps) > _LONGEST_RUN:
            raise UnsupportedModelError(f"more than {_LONGEST_RUN} rescalings follow each other")
    return steps


def _since(base: Step, step: Step) -> Rescaling:
    run, total = _run(step), Rescaling.of(np.arange(base.width))
    for later in reversed(run[: run.index(base)]):
        assert isinstance(later, Rescale)
        total = total.then(later.by)
    return total


def split(step: Step) -> tuple[Step, Rescaling]:
    """Return the last step that is no rescaling, and all that follows it as one."""
    root = _run(step)[-1]
    return root, _since(root, step)


def meet(*steps: Step) -> tuple[Step, list[Rescaling]] | None:
    """Return the last step of which all are rescalings, with those rescalings."""
    shared = set.intersection(*(set(_run(step)) for step in steps))
    base = next((step for step in _run(steps[0]) if step in shared), None)
    return None if base is None else (base, [_since(base, step) for step in steps])


def argument(step: Step, name: str, scale: Any = 1.0, offset: Any = 0.0) -> Step | None:
    """Return z, if `step` is `name(z) · scale + offset`."""
    root, after = split(step)
    if isinstance(root, Apply) and root.name == name and after.equals(root.width, scale, offset):
        return root.parent
    return None


def history(step: Step) -> list[Step]:
    """Return all steps from the input to `step`."""
    steps = [step]
    while isinstance(step, Dense | Rescale | Apply):
        steps.append(step := step.parent)
    return steps[::-1]


def same_function(a: Step, b: Step) -> bool:
    """Return whether two chains have the same steps with the same numbers."""

    def alike(one: Step, other: Step) -> bool:
        if isinstance(one, Dense) and isinstance(other, Dense):
            return np.array_equal(one.weights, other.weights, equal_nan=True)
        if isinstance(one, Rescale) and isinstance(other, Rescale):
            return one.by.same_as(other.by)
        if isinstance(one, Apply) and isinstance(other, Apply):
            return one.name == other.name
        return type(one) is type(other) and one.width == other.width

    first, second = history(a), history(b)
    return len(first) == len(second) and all(map(alike, first, second, strict=True))
