"""One case, in a worker: warm every contender up, check what it gave, and race them."""

import importlib
from collections import deque
from collections.abc import Sequence
from functools import lru_cache, partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import nnc
from bench import machine, timing
from bench.cases import Array, Case, Problem, make_problem
from bench.contenders import PEERS, Entry
from bench.contenders import nnc as ours

TOLERANCES = {"float32": 1e-4, "float64": 1e-10}  # of the largest value


class Outcome(NamedTuple):
    seconds: dict[str, float]  # a step, for each contender that can do the job
    peak: float  # FLOP/s, which moves with the host's load, and so takes its turn in each round
    faults: list[str]


def isa() -> str:
    """Name the instruction set that nnc uses in this process."""
    return str(nnc.info()["isa"])


def _timer(name: str, entry: Entry, problem: Problem) -> timing.Timer:
    if problem.case.layout:
        run = timing.timer(lambda X: entry.call(entry.load(X)), problem.X)
    elif problem.case.kept:
        run = timing.timer(entry.call, entry.load(problem.X), keep=deque(maxlen=64).append)
    else:
        run = timing.timer(entry.call, entry.load(problem.X))

    def in_its_mode(calls: int) -> float:
        machine.flush_subnormals(name != "nnc")  # nnc has to look after itself
        return run(calls)

    return in_its_mode


def warm_up(name: str, problem: Problem) -> tuple[timing.Timer, Any] | None:
    """Return a timer of the contender's fastest way, and its first result; None if it has none."""
    machine.flush_subnormals(name != "nnc")
    job = getattr(importlib.import_module(f"bench.contenders.{name}"), problem.case.job, None)
    ways = []
    for entry in job(problem) if job else ():
        for _ in range(problem.case.warm_up_calls):
            result = entry.read(entry.call(entry.load(problem.X)))
        ways.append((_timer(name, entry, problem), result))
    if len(ways) > 1:
        timing.settle()
        trials = [[timing.one_round(run) for run, _ in ways] for _ in range(2)]
        return ways[int(np.min(trials, axis=0).argmin())]
    return ways[0] if ways else None


def _flat(result: Any) -> Array:
    if isinstance(result, list | tuple):
        return np.concatenate([_flat(part) for part in result])
    return np.asarray(result, np.float64).ravel()


def _wrong_values(case: Case, results: dict[str, Any]) -> list[str]:
    expected = _flat(results["nnc"])
    errors = {name: abs(_flat(r) - expected).max() for name, r in results.items()}
    return [
        f"{case.label}: {name} and nnc differ by {error:.1e}"
        for name, error in errors.items()
        if not error <= TOLERANCES[case.dtype] * abs(expected).max()
    ]


def _wrong_losses(problem: Problem, results: dict[str, Any]) -> list[str]:
    """Shuffles differ, so losses need only be close beside the change that training made."""
    case = problem.case

    def loss(layers: Any) -> float:
        layers = [(W.astype(case.dtype), b.astype(case.dtype)) for W, b in layers]
        return ours.network(case, layers).loss(problem.X, problem.y, loss=ours.loss(case))

    initial, losses = loss(problem.layers), {name: loss(r) for name, r in results.items()}
    usual = median(losses.values())
    return [
        f"{case.label}: {name} took the loss from {initial:.4g} to {value:.4g}, not {usual:.4g}"
        for name, value in losses.items()
        if not abs(value - usual) <= 0.25 * abs(initial - usual)
    ]


def run(case: Case, rivals: Sequence[str], rounds: int, patience: float) -> Outcome:
    """Time nnc and those rivals that can do the job."""
    problem = make_problem(case)
    ready = {name: way for name in ("nnc", *rivals) if (way := warm_up(name, problem))}
    results = {name: result for name, (_, result) in ready.items()}
    machine.flush_subnormals(False)
    if len(results) == 1:
        faults = []
    elif case.job in ("fit", "step"):
        faults = _wrong_losses(problem, results)
    else:
        faults = _wrong_values(case, results)
    timers = {name: timer for name, (timer, _) in ready.items()}
    peers = [name for name in ready if name in PEERS]
    timers["peak"] = partial(machine.seconds_at_peak, isa(), case.dtype)
    seconds = timing.race(timers, rounds, peers, patience)
    machine.flush_subnormals(False)
    peak = machine.PEAK_FLOPS / seconds.pop("peak")
    return Outcome({name: value / case.steps for name, value in seconds.items()}, peak, faults)


@lru_cache(maxsize=1)
def _timer_of_nnc(case: Case) -> timing.Timer:
    way = warm_up("nnc", make_problem(case))
    assert way
    return way[0]


def time_nnc(case: Case, calls: int) -> float:
    """Return the seconds of some calls to nnc alone, for races between processes."""
    seconds = _timer_of_nnc(case)(calls)
    timing.settle()
    return seconds
