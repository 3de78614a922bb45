"""Turns an optimiser's settings into what the engines take: a rule, rates and a batch size."""

from typing import Self

import numpy as np

from nnc import options
from nnc.engine import Array, Rule
from nnc.errors import InputError, InputTypeError
from nnc.optimizers import LBFGS, SGD, Adam, Optimizer
from nnc.schedules import Schedule

AUTO_BATCH_ROWS = 64


def batch_rows(batch_size: object, rows: int, optimizer: Optimizer, dropout: float) -> int:
    """Return the rows in a batch, if the optimiser can work that way."""
    full_batch_only = isinstance(optimizer, LBFGS)
    if isinstance(batch_size, str):
        options.choice("a batch_size that is not a number or None", batch_size, ("auto",))
        batch_size = None if full_batch_only else AUTO_BATCH_ROWS
    size = rows if batch_size is None else min(rows, options.whole("batch_size", batch_size))
    if full_batch_only and size < rows:
        raise InputError(f"LBFGS takes the full batch, so it cannot use batch_size={batch_size}")
    if full_batch_only and dropout:
        raise InputError("LBFGS needs a loss without noise, so it cannot use dropout")
    return size


class Plan:
    """An optimiser, with its schedule pinned to steps of a network's life. Never changed."""

    __slots__ = ("_constant", "first_step", "optimizer", "rule", "schedule")

    def __init__(self, optimizer: Optimizer, schedule: Schedule | None, first_step: int) -> None:
        if not isinstance(optimizer, (SGD, Adam, LBFGS)):
            raise InputTypeError(
                f"optimizer must be nnc.SGD(...), nnc.Adam(...) or nnc.LBFGS(), not {optimizer!r}"
            )
        self.optimizer, self.schedule, self.first_step = optimizer, schedule, first_step
        self.rule = Rule(False) if isinstance(optimizer, LBFGS) else optimizer.rule()
        rate = getattr(optimizer, "learning_rate", None)
        self._constant = np.array([rate]) if isinstance(rate, float) else None

    @classmethod
    def starting(cls, optimizer: Optimizer, step: int) -> Self:
        """Return a plan whose schedule begins at `step`."""
        rate = getattr(optimizer, "learning_rate", None)
        return cls(optimizer, rate if isinstance(rate, Schedule) else None, step)

    def spanning(self, steps: int) -> Plan:
        """Return the plan for a fit of so many steps, which a schedule without a length takes."""
        if self.schedule is None or not steps:
            return self
        return Plan(self.optimizer, self.schedule.spanning(steps), self.first_step)

    def continued(self, optimizer: Optimizer, step: int) -> Plan:
        """Return the plan for new settings. A schedule that they share with the old goes on."""
        rate = getattr(optimizer, "learning_rate", None)
        if rate is not None and rate == getattr(self.optimizer, "learning_rate", None):
            return Plan(optimizer, self.schedule, self.first_step)
        return Plan.starting(optimizer, step)

    def rates(self, step: int, count: int) -> Array:
        """Return the learning rates of `count` steps."""
        if self._constant is not None:
            return self._constant.repeat(count)
        if self.schedule is None:
            raise InputError("LBFGS runs whole fits, and cannot take single steps; use SGD or Adam")
        steps = np.arange(count, dtype=np.float64) + (step - self.first_step)
        rates: Array = np.ascontiguousarray(self.schedule.rates(steps), np.float64)
        if rates.shape != steps.shape or not 0 <= rates.min() <= rates.max() < np.inf:
            raise InputError(f"{self.schedule} must give each step a finite rate of at least 0")
        return rates

    def single_rate(self, step: int) -> Array:
        """Return the rate for a lone update, as an array of one."""
        if self._constant is not None:
            return self._constant
        self.require_life(step)
        return self.rates(step, 1)

    def require_life(self, step: int) -> None:
        """Refuse to train from `step` on if nothing could be learned any more."""
        end = None if self.schedule is None else self.schedule.end
        if end is not None and step - self.first_step >= end:
            raise InputError(
                f"the schedule {self.schedule} ends at a learning rate of zero after {end} steps, "
                f"so training from its step {step - self.first_step} on would change nothing. "
                "Pass an optimizer to fit to start a schedule afresh, or make this one longer."
            )

    def advice(self, step: int) -> str:
        """Say what to do about a divergence."""
        if isinstance(self.optimizer, LBFGS):
            return "Scale the inputs and targets."
        rate = self.schedule or f"{self.rates(step, 1)[0]:g}"
        return f"Lower the learning rate ({rate}), set clip_norm, or scale the inputs and targets."
