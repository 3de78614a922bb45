"""The grid's jobs on networks drawn from a seed, which nothing was tuned to."""

import math
import random
from collections.abc import Iterator

from bench.cases import Case
from bench.compare import compare, three_jobs
from bench.options import Options
from bench.report import Table

NETWORKS = 16


def _draw(rng: random.Random) -> Case:
    def size(least: int, most: int) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    width, outputs = size(12, 700), rng.choice([1, 1, 2, 3, 5, 10, 20, 50])
    hidden = [round(width * rng.choice([1, 1, 0.7, 0.5])) for _ in range(rng.randint(1, 3))]
    activation, batch = rng.choice(["relu", "relu", "tanh"]), size(16, 512)
    output = "softmax" if outputs > 3 else "linear"
    sizes = (size(3, 1000), *hidden, outputs)
    return Case(sizes, activation, output, batch, note=f"{activation}, batch {batch}")


def run(options: Options) -> Iterator[Table]:
    rng = random.Random(options.seed)
    cases = sorted((_draw(rng) for _ in range(NETWORKS)), key=lambda case: case.weight_count)
    return compare(three_jobs(cases, f"Drawn from seed {options.seed}: "), options)
