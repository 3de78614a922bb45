"""A network's changing state, and the loops that train it. The data is trusted here."""

import os
from collections.abc import Callable
from functools import partial
from itertools import starmap
from threading import Event, RLock
from typing import Any, Literal, NoReturn, Self
from weakref import WeakSet

import numpy as np

from nnc import lbfgs, options
from nnc.architecture import describe, initial_values, require_memory
from nnc.backend import engine_of, has_native, resolve
from nnc.engine import (
    Architecture,
    Array,
    Batches,
    Cursor,
    Examples,
    Input,
    Moments,
    NotFiniteError,
    Objective,
    Parameters,
    SparseRows,
    Trainer,
)
from nnc.errors import DivergenceError, InputError
from nnc.history import Callback, History, Monitor
from nnc.optimizers import LBFGS, Adam, Optimizer, from_plain, to_plain
from nnc.plan import Plan, batch_rows
from nnc.progress import Progress

# Between chunks Python publishes the weights, moves the bar and hears Ctrl-C.
_CHUNK_SECONDS = 0.05
_CHUNK_STEPS = 2**15
# In float64 a run can explode and stay finite, or kill its ReLUs and come back. So a loss this many
# times the untrained one is a divergence too. Only a suspect loss is worth that comparison's cost.
_BLOW_UP = 1e9
_SUSPECT_LOSS = 1e16
_TRAINING_COPIES = 5  # published and private values, two moments, and a gradient
_FIRST_PLAN = Plan.starting(Adam(), 0)

_learners: WeakSet[Learner] = WeakSet()


def _after_fork() -> None:
    """Free each lock whose thread the child lacks, and drop the moments that it left half done."""
    for learner in _learners:
        if learner._lock.acquire(blocking=False):
            learner._lock.release()
        else:
            learner._lock, learner._trainer = RLock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Learner:
    """Parameters with all that decides their next step: optimiser, moments and random stream.

    Any thread may read `parameters`, which is replaced whole. Calls that train take turns.

    Python raises KeyboardInterrupt as a call returns, before its result is stored. That would lose
    a chunk's weights but keep its moments. So the trainer is called by unpacking a `starmap`, which
    stores the result with no such gap.
    """

    __slots__ = (
        "__weakref__",
        "_cursor",
        "_lock",
        "_parameter_count",
        "_plan",
        "_requested_backend",
        "_trainer",
        "architecture",
        "backend",
        "dropout",
        "engine",
        "parameters",
        "seed",
    )

    def __init__(
        self,
        architecture: Architecture,
        values: Array | None = None,
        *,
        seed: int | None = None,
        dropout: float = 0.0,
        backend: str | None = None,
    ) -> None:
        """Start from a flat vector of the network's type, or else from random weights."""
        if seed is None:
            seed = int.from_bytes(os.urandom(8))
        self.architecture, self._parameter_count = architecture, architecture.parameter_count
        self.seed = options.whole("seed", seed, 0, 2**64 - 1)
        self.dropout = options.real("dropout", dropout, below=1)
        self.backend, self._requested_backend = resolve(backend), backend
        self.engine = engine_of(self.backend)
        if values is None:
            values = initial_values(architecture, self.seed)
        self.parameters: Parameters = self.engine.Parameters(architecture, values)
        self._trainer: Trainer | None = None  # None stands for moments of zero
        self._plan = _FIRST_PLAN
        self._cursor = Cursor(0)
        self._lock = RLock()
        _learners.add(self)

    @property
    def steps(self) -> int:
        """How many updates SGD and Adam have made in this network's life."""
        return self._cursor.step

    @property
    def optimizer(self) -> Optimizer:
        """The settings in use. A callback may assign others, which hold from the next epoch."""
        return self._plan.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        with self._lock:
            self._adopt(self._plan.continued(optimizer, self.steps))

    def set_values(self, values: Array) -> None:
        """Replace the parameters by a flat vector, and keep the moments."""
        with self._lock:
            self.parameters = self.engine.Parameters(self.architecture, values)

    def fit(
        self,
        examples: Examples,
        objective: Objective,
        *,
        epochs: int,
        batch_size: int | Literal["auto"] | None = "auto",
        optimizer: Optimizer | None = None,
        shuffle: bool = True,
        validation: Examples | None = None,
        patience: int | None = None,
        tolerance: float = 0.0,
        callback: Callback | None = None,
        verbose: bool | None = False,
        check_rows: Callable[[], None] | None = None,
        cancel: Event | None = None,
        average: Callable[[Parameters], Parameters] | None = None,
    ) -> History:
        """Train, as `Network.fit` describes.

        Without validation, `patience` watches the training loss and restores nothing.
        `check_rows` raises `InputError` if `examples.X` holds a bad value. It is called only if
        that is cheap or the engine meets such a value, and then the fit is undone.
        `cancel` ends the fit after a chunk: it stands in for Ctrl-C, which only one thread hears.
        What `average` makes of each epoch's parameters is validated, and kept, in their place.
        """
        epochs = options.whole("epochs", epochs, 0)
        shuffle = options.flag("shuffle", shuffle)
        patience = None if patience is None else options.whole("patience", patience)
        tolerance = options.real("tolerance", tolerance)
        monitor = Monitor(objective, validation, patience, tolerance, callback, cancel, average)
        history, progress = monitor.history, Progress(epochs, verbose)
        with self._lock:
            plan, rows = self._plan, examples.size
            size = batch_rows(batch_size, rows, optimizer or plan.optimizer, self.dropout)
            epoch_steps = -(-rows // size)
            is_same = optimizer is plan.optimizer and plan.schedule is None
            if optimizer is not None and not is_same:
                plan = Plan.starting(optimizer, self.steps)
            plan = plan.spanning(epochs * epoch_steps)
            plan.require_life(self.steps + (epochs - 1) * epoch_steps)
            if isinstance(plan.optimizer, LBFGS):
                lbfgs.require_means(self.architecture, plan.optimizer)
            undo = self._guard(examples, epochs, check_rows)
            self._adopt(plan)
            try:
                if not isinstance(plan.optimizer, LBFGS):
                    batches = Batches(size, shuffle, self.seed, self.dropout)
                    self._run_epochs(examples, objective, batches, epochs, monitor, progress)
                elif epochs:
                    self._run_lbfgs(examples, objective, plan.optimizer, epochs, monitor, progress)
            except NotFiniteError:
                self._fail(undo, f"in epoch {history.epochs}")
            finally:
                progress.close()
            if monitor.best is not None:
                self.parameters = monitor.best
        history.stopped_by = history.stopped_by or "epochs"
        return history

    def step(
        self, examples: Examples, objective: Objective, optimizer: Optimizer | None = None
    ) -> float:
        """Make one update from all the examples, and return their loss before it."""
        with self._lock:
            cursor = self._cursor
            if cursor.batch:
                cursor = Cursor(cursor.step)
            trainer, rates = self._prepare_one(optimizer)
            batches = Batches(examples.size, False, self.seed, self.dropout)
            call = (
                self.parameters,
                examples,
                objective,
                self._plan.rule,
                batches,
                cursor,
                rates,
                0.0,
            )
            try:
                [(self.parameters, self._cursor, losses)] = starmap(trainer.run, (call,))
            except NotFiniteError:
                self._fail(None, "in this step")
        return losses[0]

    def apply(self, gradient: Array, optimizer: Optimizer | None = None) -> None:
        """Make one update by a flat gradient of the network's type."""
        with self._lock:
            trainer, rates = self._prepare_one(optimizer)
            call = self.parameters, gradient, self._plan.rule, float(rates[0])
            after = Cursor(self.steps + 1)
            try:
                [self.parameters], self._cursor = starmap(trainer.apply, (call,)), after
            except NotFiniteError:
                self._fail(None, "in this update")

    def _prepare_one(self, optimizer: Optimizer | None) -> tuple[Trainer, Array]:
        plan, step = self._plan, self._cursor.step
        if optimizer is not None and optimizer is not plan.optimizer:
            plan = plan.continued(optimizer, step)
        rates = plan.single_rate(step)
        if plan is not self._plan:
            self._adopt(plan)
        return self._trainer or self._new_trainer(), rates

    def _adopt(self, plan: Plan) -> None:
        same_kind = type(plan.optimizer) is type(self._plan.optimizer)
        self._plan, self._trainer = plan, self._trainer if same_kind else None

    def _new_trainer(self, moments: Moments | None = None) -> Trainer:
        require_memory(self.architecture, _TRAINING_COPIES, "training")
        self._trainer = self.engine.Trainer(self.parameters, moments)
        return self._trainer

    def _run_epochs(
        self,
        examples: Examples,
        objective: Objective,
        batches: Batches,
        epochs: int,
        monitor: Monitor,
        progress: Progress,
    ) -> None:
        history, epoch_steps = monitor.history, -(-examples.size // batches.size)
        self._cursor = Cursor(self.steps)  # an interrupted epoch is not taken up again
        most, first, plausible = _CHUNK_STEPS, self.parameters, _SUSPECT_LOSS
        while history.epochs < epochs and not monitor.should_stop():
            plan, cursor = self._plan, self._cursor
            epochs_ahead = 1 if monitor.needs_each_epoch else epochs - history.epochs
            rates = plan.rates(cursor.step, min(epochs_ahead * epoch_steps - cursor.batch, most))
            trainer = self._trainer or self._new_trainer()
            call = self.parameters, examples, objective, plan.rule, batches, cursor, rates
            [(self.parameters, self._cursor, losses)] = starmap(
                trainer.run, ((*call, _CHUNK_SECONDS),)
            )
            if (highest := max([self._cursor.loss, *losses])) > plausible:
                plausible = _BLOW_UP * self._untrained_loss(first, examples, objective)
                if highest > plausible:
                    self.parameters, self._cursor = call[0], cursor
                    raise NotFiniteError
            # Rates that the next chunk has no time for are not worth computing.
            most = min(_CHUNK_STEPS, 2 * (self.steps - cursor.step) + 256)
            if not monitor.needs_each_epoch:
                history.loss += losses
            elif losses:
                monitor.end_epoch(self.parameters, losses[0])
            progress.show(history, self._cursor.batch / epoch_steps)

    def _untrained_loss(self, first: Parameters, examples: Examples, objective: Objective) -> float:
        """Return the loss at the fit's start or that of zero weights, whichever is larger."""
        zero = self.engine.Parameters(self.architecture, np.zeros_like(first.values()))
        return max(abs(parameters.loss(examples, objective)) for parameters in (first, zero))

    def _run_lbfgs(
        self,
        examples: Examples,
        objective: Objective,
        settings: LBFGS,
        epochs: int,
        monitor: Monitor,
        progress: Progress,
    ) -> None:
        def publish(parameters: Parameters, loss: float) -> bool:
            self.parameters = parameters
            monitor.end_epoch(parameters, loss)
            progress.show(monitor.history)
            return monitor.should_stop()

        start, build = self.parameters.values(), partial(self.engine.Parameters, self.architecture)
        reason = lbfgs.minimize(start, build, examples, objective, settings, epochs, publish)
        monitor.history.stopped_by = monitor.history.stopped_by or reason

    def _guard(
        self, examples: Examples, epochs: int, check_rows: Callable[[], None] | None
    ) -> Callable[[], None] | None:
        """Check the rows now; or return what checks them later and, if they are bad, goes back.

        A pass over many rows costs more than a copy of the moments, and the first epoch makes that
        pass anyway, unless it leaves rows out.
        """
        if check_rows is None:
            return None
        trainer, X = self._trainer, examples.X
        values = X.data.size if isinstance(X, SparseRows) else X.size
        cheaper_now = trainer is not None and values < 2 * self._parameter_count
        if (
            cheaper_now
            or examples.indices is not None
            or examples.weights is not None
            or not epochs
        ):
            check_rows()
            return None
        before = self.parameters, trainer and trainer.copy(), self._plan, self._cursor

        def undo_if_rows_are_bad() -> None:
            try:
                check_rows()
            except InputError:
                self.parameters, self._trainer, self._plan, self._cursor = before
                raise

        return undo_if_rows_are_bad

    def _fail(self, undo: Callable[[], None] | None, when: str) -> NoReturn:
        self._trainer = None
        if undo is not None:
            undo()
        raise DivergenceError(
            f"training diverged {when}: the loss or the weights exploded. "
            f"{self._plan.advice(self.steps)} The network keeps its last finite weights."
        ) from None

    def state(self) -> dict[str, Any]:
        """Return all that `from_state` needs, as arrays beside values that JSON can hold.

        The arrays are "values", "first_moment" and "second_moment"; the last two may be None.
        """
        architecture, inputs = self.architecture, self.architecture.inputs
        with self._lock:
            moments = self._trainer.moments() if self._trainer else (0, None, None)
            return {
                "sizes": list(architecture.sizes),
                "activations": list(architecture.activations),
                "dtype": architecture.dtype.name,
                "inputs": None if inputs is None else [list(column) for column in inputs],
                "seed": self.seed,
                "dropout": self.dropout,
                "backend": self._requested_backend,
                "steps": self.steps,
                "optimizer": to_plain(self._plan.optimizer),
                "schedule": to_plain(self._plan.schedule),
                "schedule_start": self._plan.first_step,
                "values": self.parameters.values(),
                **dict(zip(("updates", "first_moment", "second_moment"), moments, strict=True)),
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return a learner that goes on exactly where the one that gave `state` stood."""
        learner = cls.__new__(cls)
        learner.__setstate__(state)
        return learner

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        *hidden, output = state["activations"]
        inputs = state["inputs"] and tuple(starmap(Input, state["inputs"]))
        architecture = describe(state["sizes"], hidden, output, state["dtype"], inputs)

        def flat(name: str) -> Array:
            values: Array = np.ascontiguousarray(state[name], architecture.dtype)
            if values.shape != (architecture.parameter_count,):
                raise InputError(f"{name} has shape {values.shape}, which does not fit the layers")
            return values

        Learner.__init__(
            self,
            architecture,
            flat("values"),
            seed=state["seed"],
            dropout=state["dropout"],
            backend=state["backend"] if has_native() else None,
        )
        self._cursor = Cursor(options.whole("steps", state["steps"], 0))
        first_step = options.whole("schedule_start", state["schedule_start"], 0, self.steps)
        self._plan = Plan(from_plain(state["optimizer"]), from_plain(state["schedule"]), first_step)
        if state["first_moment"] is not None:
            updates = options.whole("updates", state["updates"], 0)
            self._new_trainer(Moments(updates, flat("first_moment"), flat("second_moment")))
