"""Change one thing in the default recipe at a time, on splits that the docs do not report."""

import argparse
import math
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import nnc
from bench import tables
from bench.report import Ratio, Row, Table
from bench.tables import Score, over
from nnc.recipe import Problem, Recipe, default_recipe


def _with(**changes: object) -> Callable[[Problem], Recipe]:
    return lambda problem: replace(default_recipe(problem), **changes)  # type: ignore[arg-type]


def _with_adam(**changes: float) -> Callable[[Problem], Recipe]:
    return lambda p: _with(optimizer=replace(default_recipe(p).optimizer, **changes))(p)  # type: ignore[arg-type]


VARIANTS: dict[str, Callable[[Problem], Recipe]] = {
    "default": default_recipe,
    "no embeddings": _with(embeds=False),
    "one member": _with(members=1),
    "no averaging": _with(averaging=0.0),
    "constant rate": _with(schedule="constant"),
    "standard scaling": _with(robust=False, soft_clip=0.0),
    "no validation": _with(validation_fraction=0.0),
    "beta2 0.999": _with_adam(beta2=0.999),
    "no decay": _with_adam(weight_decay=0.0),
    "dropout 0.1": _with(dropout=0.1),
    "effort 0.1": partial(default_recipe, effort=0.1),
    "effort 4": partial(default_recipe, effort=4),
}


def _score(variant: str, name: str, splits: list[int]) -> Score:
    nnc.set_num_threads(1)
    X, y, _ = tables.read(name)
    task = tables.index()[name]["task"]
    fit = partial(nnc.fit_model, task=task, recipe=VARIANTS[variant])
    classifies = task == "classification"
    return tables.mean([tables.score(partial(fit, seed=s), X, y, classifies, s) for s in splits])


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.recipe", description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    parser.add_argument("--splits", nargs="+", type=int, default=[3, 4])
    parser.add_argument("--tables", nargs="+", default=list(tables.index()))
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        futures = {
            variant: [pool.submit(_score, variant, t, arguments.splits) for t in arguments.tables]
            for variant in dict.fromkeys(["default", *arguments.variants])
        }
        results = {key: [future.result() for future in each] for key, each in futures.items()}
    usual, rows = results.pop("default"), list[Row]()
    for variant, scores in results.items():
        pairs = list(zip(scores, usual, strict=True))
        error = geometric_mean(over(new.error, old.error) for new, old in pairs)
        losses = [over(new.log_loss, old.log_loss) for new, old in pairs]
        loss = geometric_mean([ratio for ratio in losses if not math.isnan(ratio)] or [math.nan])
        time = sum(new.seconds for new in scores) / sum(old.seconds for old in usual)
        changes = {"error": f"{error - 1:+.1%}", "log loss": f"{loss - 1:+.1%}"}
        rows.append({"change": variant, **changes, "time": Ratio(time)})
    print(Table("Each change, over the default recipe", rows).markdown())


if __name__ == "__main__":
    main()
