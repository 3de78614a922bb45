"""Checks scikit-learn's parameters, and lays those that are set over a recipe."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from joblib import cpu_count  # type: ignore[import-untyped]

from nnc import options
from nnc.architecture import HIDDEN_ACTIVATIONS, SKLEARN_ACTIVATIONS
from nnc.errors import InputError
from nnc.optimizers import LBFGS, SGD, Optimizer
from nnc.recipe import Problem, Recipe, checked_effort, default_recipe, plain_recipe

_PATIENCE_EPOCHS = 10
_PATIENCE_STEPS = 200  # a small table's ten epochs may end before learning has begun


def _layers(name: str, sizes: Any) -> tuple[int, ...]:
    several = isinstance(sizes, Iterable) and not isinstance(sizes, str)
    return tuple(options.whole(f"Each of {name}", size) for size in (sizes if several else [sizes]))


def _activation(name: str, value: Any) -> str:
    chosen = options.choice(name, value, (*SKLEARN_ACTIVATIONS, *HIDDEN_ACTIVATIONS))
    return SKLEARN_ACTIVATIONS.get(chosen, chosen)


def _positive(name: str, value: Any) -> float:
    return options.real(name, value, positive=True)


def _fraction(name: str, value: Any) -> float:
    return options.real(name, value, below=1)


_CHECKS: dict[str, Any] = {
    "hidden_layer_sizes": _layers,
    "activation": _activation,
    "solver": lambda name, value: options.choice(name, value, ("adam", "sgd", "lbfgs")),
    "alpha": options.real,
    "batch_size": options.whole,
    "learning_rate": lambda name, value: options.choice(
        name, value, ("constant", "invscaling", "adaptive", "cosine")
    ),
    "learning_rate_init": _positive,
    "power_t": options.real,
    "max_iter": options.whole,
    "shuffle": options.flag,
    "tol": options.real,
    "warm_start": options.flag,
    "momentum": _fraction,
    "nesterovs_momentum": options.flag,
    "early_stopping": options.flag,
    "validation_fraction": _fraction,
    "beta_1": _fraction,
    "beta_2": _fraction,
    "epsilon": _positive,
    "n_iter_no_change": lambda name, n: n if n == math.inf else options.whole(name, n),
    "max_fun": options.whole,
    "effort": checked_effort,
}
_RECIPE_FIELDS = {
    "hidden_layer_sizes": "hidden",
    "activation": "activation",
    "alpha": "alpha",
    "batch_size": "batch_size",
    "power_t": "power",
    "max_iter": "epochs",
    "shuffle": "shuffle",
    "tol": "tolerance",
}
_ADAM_FIELDS = {
    "learning_rate_init": "learning_rate",
    "beta_1": "beta1",
    "beta_2": "beta2",
    "epsilon": "epsilon",
}


def checked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that the user has set, as plain values. None and "auto" are unset."""
    given = {name: parameters[name] for name in _CHECKS}
    return {
        name: _CHECKS[name](name, value)
        for name, value in given.items()
        if value is not None and not (isinstance(value, str) and value == "auto")
    }


def thread_count(n_jobs: Any) -> int | None:
    """Read `n_jobs` as joblib does: -1 is every core, and -2 all but one."""
    if n_jobs is None:
        return None
    if options.whole("n_jobs", n_jobs, -(2**31), 2**31 - 1) == 0:
        raise InputError("n_jobs must not be 0; use 1 for one thread, or -1 for every core.")
    return int(n_jobs) if n_jobs > 0 else max(1, cpu_count() + 1 + int(n_jobs))


def is_plain(given: Mapping[str, Any]) -> bool:
    """Return whether the user asks for one plain network."""
    return "hidden_layer_sizes" in given or given.get("solver") == "lbfgs"


def _renamed(given: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {ours: given[theirs] for theirs, ours in names.items() if theirs in given}


def _optimizer(given: Mapping[str, Any], recipe: Recipe) -> Optimizer:
    solver = given.get("solver", "adam")
    if solver == "lbfgs":
        return LBFGS(tolerance=recipe.tolerance, max_evaluations=given.get("max_fun"))
    if solver == "sgd":
        momentum = given.get("momentum", 0.9)
        rate = given.get("learning_rate_init", 1e-3 if is_plain(given) else 1e-2)
        return SGD(rate, momentum, bool(momentum) and given.get("nesterovs_momentum", True))
    return replace(recipe.optimizer, **_renamed(given, _ADAM_FIELDS))


def recipe_for(given: Mapping[str, Any], problem: Problem) -> Recipe:
    """Return the recipe for a problem, in which whatever the user has set holds."""
    effort = given.get("effort", 1.0)
    if effort != 1 and (is_plain(given) or problem.streaming):
        raise InputError(
            "effort shapes the default recipe. It has no meaning for partial_fit, or beside "
            "hidden_layer_sizes or solver='lbfgs'; use max_iter there."
        )
    recipe = plain_recipe(problem) if is_plain(given) else default_recipe(problem, effort)
    recipe = replace(recipe, **_renamed(given, _RECIPE_FIELDS))
    optimizer = _optimizer(given, recipe)
    if isinstance(optimizer, LBFGS):
        # Its line search needs more digits than float32 has. It stops by its own rule.
        return replace(recipe, optimizer=optimizer, dtype="float64")

    schedule = given.get("learning_rate", recipe.schedule)
    if schedule in ("invscaling", "adaptive") and not isinstance(optimizer, SGD):
        schedule = "constant"  # as in scikit-learn, these are for SGD alone

    stopping = given.get("early_stopping")
    usual = 0.2 if problem.rows < 500 else 0.1  # a dozen rows cannot tell which epoch is best
    fraction = given.get("validation_fraction", recipe.validation_fraction or usual)
    if stopping and not fraction:
        raise InputError("early_stopping=True needs a validation_fraction above 0.")
    asked = stopping or (not is_plain(given) and "validation_fraction" in given)
    if stopping is False or not (asked or recipe.validation_fraction):
        fraction = 0.0

    patience = recipe.patience
    if (
        stopping
        or is_plain(given)
        or schedule == "adaptive"
        or {"tol", "n_iter_no_change"} & {*given}
    ):
        steps = -(-problem.rows // recipe.batch_size)
        # While an annealed rate is high, the loss stalls long before the best epochs come.
        annealing = recipe.epochs // 2 if schedule == "cosine" else 0
        stale = given.get(
            "n_iter_no_change", max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // steps, annealing)
        )
        patience = None if stale == math.inf else stale + 1  # it stops after *more* than so many

    recipe = replace(
        recipe,
        optimizer=optimizer,
        schedule=schedule,
        # At the other rates, training can be taken up again with the same result as if unbroken.
        averaging=recipe.averaging if schedule == "cosine" else 0.0,
        validation_fraction=fraction,
        patience=patience,
        outlasts_plateau="n_iter_no_change" not in given,
    )
    if not problem.streaming:
        return recipe
    if stopping or given.get("learning_rate") == "cosine":
        setting = "early_stopping=True" if stopping else "learning_rate='cosine'"
        raise InputError(f"partial_fit does not support {setting}: it cannot know the end.")
    return replace(recipe, epochs=1, validation_fraction=0.0)
