"""Learning rates that change from step to step. A step is one batch, and the first is step 0."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from nnc import options
from nnc.engine import Array
from nnc.errors import InputError


class Schedule:
    """The base of all schedules. A subclass is a frozen dataclass that defines `rates`."""

    def rates(self, steps: Array) -> Array:
        """Return the rate at each of `steps`, a float64 array."""
        raise NotImplementedError

    def spanning(self, steps: int) -> Schedule:
        """Return this schedule with a length, if it needs one and has none."""
        return self

    @property
    def end(self) -> int | None:
        """The step from which the rate is zero for good, if there is one."""
        return None


@dataclass(frozen=True)
class _Annealing(Schedule):
    rate: float
    steps: int | None = None
    _: KW_ONLY
    warmup: float = 0
    final: float = 0.0

    def __post_init__(self) -> None:
        options.settle(
            self,
            rate=options.real("rate", self.rate, positive=True),
            steps=None if self.steps is None else options.whole("steps", self.steps),
            warmup=options.real("warmup", self.warmup, below=self.steps or np.inf),
            final=options.real("final", self.final),
        )

    def remaining(self, progress: Array) -> Array:
        """Return how much of the fall is still to come, as `progress` goes from 0 to 1."""
        raise NotImplementedError

    def rates(self, steps: Array) -> Array:
        if self.steps is None:
            raise InputError(f"{self} takes its length from a fit; here it needs steps=")
        warmup = self.warmup * self.steps if self.warmup < 1 else self.warmup
        progress = np.clip((steps - warmup) / (self.steps - warmup), 0, 1)
        falling = self.final + (self.rate - self.final) * self.remaining(progress)
        return np.where(steps < warmup, self.rate * (steps + 1) / (warmup + 1), falling)

    def spanning(self, steps: int) -> Schedule:
        return type(self)(self.rate, self.steps or steps, warmup=self.warmup, final=self.final)

    @property
    def end(self) -> int | None:
        return None if self.final else self.steps


class CosineDecay(_Annealing):
    """Rises in a line to `rate` during `warmup`, then falls along a half cosine to `final`.

    `steps` is the whole length, by default that of the fit. `warmup` is a number of steps or, if
    below 1, a share of them. With `warmup=0.3` this is a one-cycle schedule.
    """

    def remaining(self, progress: Array) -> Array:
        share: Array = (1 + np.cos(np.pi * progress)) / 2
        return share


class LinearDecay(_Annealing):
    """Like `CosineDecay`, but falls in a straight line."""

    def remaining(self, progress: Array) -> Array:
        return 1 - progress


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """`rate · factor^(step / every)`."""

    rate: float
    factor: float
    every: int = 1

    def __post_init__(self) -> None:
        options.settle(
            self,
            rate=options.real("rate", self.rate, positive=True),
            factor=options.real("factor", self.factor, positive=True, below=1),
            every=options.whole("every", self.every),
        )

    def rates(self, steps: Array) -> Array:
        with np.errstate(under="ignore"):
            return self.rate * self.factor ** (steps / self.every)


class StepDecay(ExponentialDecay):
    """`rate · factor^⌊step / every⌋`: level, with a drop after each `every` steps."""

    def rates(self, steps: Array) -> Array:
        return super().rates(steps - steps % self.every)


@dataclass(frozen=True)
class InverseScaling(Schedule):
    """`rate / (1 + step / every)^power`."""

    rate: float
    power: float = 0.5
    every: int = 1

    def __post_init__(self) -> None:
        options.settle(
            self,
            rate=options.real("rate", self.rate, positive=True),
            power=options.real("power", self.power),
            every=options.whole("every", self.every),
        )

    def rates(self, steps: Array) -> Array:
        return self.rate * (1 + steps / self.every) ** -self.power
