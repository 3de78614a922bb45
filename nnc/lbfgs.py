"""Runs SciPy's L-BFGS on an engine's loss and gradient."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from nnc.architecture import require_memory
from nnc.engine import Architecture, Array, Examples, NotFiniteError, Objective, Parameters
from nnc.optimizers import LBFGS

_UNLIMITED = 2**31 - 1


def require_means(architecture: Architecture, settings: LBFGS) -> None:
    """Raise if SciPy, or the memory that it will take, is missing."""
    if find_spec("scipy") is None:
        raise ImportError("LBFGS needs SciPy: pip install scipy")
    # SciPy keeps two float64 vectors for each remembered step, and about ten more.
    copies = (2 * settings.memory + 10) * 8 // architecture.dtype.itemsize
    require_memory(architecture, copies, "L-BFGS on")


def minimize(
    start: Array,
    build: Callable[[Array], Parameters],
    examples: Examples,
    objective: Objective,
    settings: LBFGS,
    iterations: int,
    after_iteration: Callable[[Parameters, float], bool],
) -> str:
    """Iterate from a flat vector until `after_iteration` returns True. Say what else stopped it."""
    from scipy import optimize

    last_finite: tuple[float, Array] | None = None

    def at(values: Array) -> Parameters:
        with np.errstate(all="ignore"):
            return build(values.astype(start.dtype, copy=False))

    def evaluate(values: Array) -> tuple[float, Array]:
        nonlocal last_finite
        try:
            gradient = at(values).gradient(examples, objective, False)
            if not np.isfinite(gradient.values).all():
                raise NotFiniteError
        except NotFiniteError:
            if last_finite is None:
                raise
            # The line search gives up at infinity, but backs away from a point that is uphill.
            loss, slope = last_finite
            return loss + abs(loss) + 1, -slope
        last_finite = gradient.loss, gradient.values.astype(np.float64, copy=False)
        return last_finite

    def report(intermediate_result: Any) -> None:  # SciPy goes by this argument's name
        if after_iteration(at(intermediate_result.x), float(intermediate_result.fun)):
            raise StopIteration

    most_evaluations = min(settings.max_evaluations or _UNLIMITED, _UNLIMITED)
    result = optimize.minimize(
        evaluate,
        start.astype(np.float64),
        jac=True,
        method="L-BFGS-B",
        callback=report,
        options={
            "maxcor": settings.memory,
            "maxiter": min(iterations, _UNLIMITED),
            "maxfun": most_evaluations,
            "maxls": 50,
            "gtol": settings.tolerance,
            "ftol": 0.0,  # SciPy's test is absolute below a loss of 1, and would end good fits
        },
    )
    if result.nit >= iterations:
        return "epochs"
    return "evaluations" if result.nfev > most_evaluations else "convergence"
