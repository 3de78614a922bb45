"""Every kernel against the reference engine, at sizes around the edges of the tiles."""

import itertools
from functools import cache

import numpy as np
import pytest
from targets import TARGETS, Case, run_on, run_on_engine

from nnc import reference
from nnc.architecture import HIDDEN_ACTIVATIONS
from nnc.engine import ACTIVATIONS, Architecture, Input, Objective, Rule


def around(*edges):
    return sorted({edge + shift for edge in edges for shift in (-1, 0, 1)})


# Vectors of 2 to 16 lanes; tiles of 2 to 4 vectors; panels of 8 to 13; groups of 32.
WIDTHS = around(2, 4, 8, 12, 16, 24, 32, 48, 52, 64, 88, 96, 104, 128, 152, 176, 256, 512)
WIDTHS += [10, 20, 40, 80, 144, 160, 650]
# Tiles of 3 to 8 rows; strips of 16 and 24; a word of bits; tiles, chunks and blocks of rows.
ROWS = around(2, 4, 6, 8, 16, 24, 48, 64, 240, 256, 512)
# A vector; a word of bits, and the shorter panels of small caches; the deepest dense panel.
DEPTHS = around(2, 16, 32, 48, 64, 128, 2048)


def exact_case(random, sizes, rows, dtype, zeros):
    """Small integers, so that every sum is exact in any order, and so is a mean of 2^n rows."""

    def integers(shape, zeros):
        return (random.choice([-1, 1], shape) * (random.random(shape) >= zeros)).astype(dtype)

    activations = ("relu",) * (len(sizes) - 2) + ("linear",)
    architecture = Architecture(sizes, activations, np.dtype(dtype))
    values = integers(architecture.parameter_count, 0.3)
    X, y = integers((rows, sizes[0]), zeros), integers((rows, sizes[-1]), 0.3)
    return Case(architecture, values, X, y, Objective("given"), rate=0.0)


@cache
def exact_cases(dtype):
    random = np.random.default_rng(0)
    shapes = [((70, width, 3), rows) for width in WIDTHS for rows in (1, 37)]
    shapes += [((width, 130, 1), 70) for width in WIDTHS]
    shapes += [((5, 67, width), 21) for width in WIDTHS]
    shapes += [((6, width, 130, 2), 19) for width in WIDTHS]
    shapes += [((131, 140, 100, outputs), rows) for rows in ROWS for outputs in (1, 10)]
    shapes += [((depth, units, 2), 50) for depth in DEPTHS for units in (25, 200)]
    # Five vectors, so deep that they are packed, or that they lie in panels.
    shapes += [((depth, units, 2), 50) for depth in (900, 3400) for units in (20, 40, 80)]
    shapes += [((450, 1030), 300)]  # its gradient turns the inputs, in several chunks
    cases = [
        exact_case(random, sizes, rows, dtype, zeros)
        for sizes, rows in shapes
        for zeros in (0, 0.85)
    ]
    return cases, [run_on_engine(reference, case) for case in cases]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_products_are_exact_on_integers(target, dtype):
    cases, expectations = exact_cases(dtype)
    for case, found, expected in zip(cases, run_on(target, cases), expectations, strict=True):
        where = f"{case.architecture.sizes} on {len(case.X)} rows"
        for name in ("outputs", "jacobian", "trained"):
            np.testing.assert_array_equal(found[name], expected[name], f"{name} of {where}")
        # Only the division by the number of rows rounds, and the integer sums can be had back.
        sums = [np.rint(each["gradient"].astype(float) * len(case.X)) for each in (found, expected)]
        np.testing.assert_array_equal(*sums, f"gradient of {where}")


OUTPUTS = [
    *((name, Objective("squared", l2=0.01)) for name in ACTIVATIONS),
    ("softmax", Objective("cross_entropy")),
    ("softmax", Objective("given")),
    ("sigmoid", Objective("cross_entropy")),
    ("linear", Objective("absolute")),
    ("linear", Objective("huber", 0.4)),
    ("linear", Objective("quantile", 0.8)),
    ("exp", Objective("poisson")),
]
# With a small epsilon, Adam blows the rounding of a nearly zero gradient up to a whole step.
RULES = [
    Rule(False),
    Rule(False, 0.9, weight_decay=0.1),
    Rule(False, 0.8, nesterov=True, weight_decay=0.1, clip_norm=0.05),
    Rule(True, 0.9, 0.99, 0.01, weight_decay=0.1),
    Rule(True, 0.9, 0.999, 0.01, clip_norm=0.05),
]


def staged_case(random, dtype, rule, rows):
    inputs = (Input(embedded=True), Input(3), Input(0, True, True), Input(0, True), *[Input()] * 19)
    sizes = (sum(column.width for column in inputs), 90, 2)
    architecture = Architecture(sizes, ("tanh", "linear"), np.dtype(dtype), inputs)
    values = random.normal(0, 0.12, architecture.parameter_count).astype(dtype)
    X, y = random.normal(size=(rows, len(inputs))), random.normal(size=(rows, 2))
    X[:, 1] = random.integers(3, size=rows)
    X[random.random(X.shape) < 0.15] = np.nan
    return Case(architecture, values, X.astype(dtype), y.astype(dtype), rule=rule)


@cache
def smooth_cases(dtype):
    random = np.random.default_rng(1)
    hidden, rules = itertools.cycle(HIDDEN_ACTIVATIONS), itertools.cycle(RULES)
    batches = itertools.cycle([(1, 0), (3, 0.3), (17, 0), (40, 0.5), (32, 0), (2, 0), (19, 0.1)])
    cases = []
    # On AVX2, the most classes whose loss is found transposed, and one more.
    edges = itertools.product([("softmax", Objective("cross_entropy"))], (32, 33))
    usual = itertools.product(OUTPUTS, (1, 3, 10, 16, 17, 40))
    for (output, objective), outputs in itertools.chain(usual, edges):
        sizes = (7, 33, 70, max(outputs, 2) if output == "softmax" else outputs)
        architecture = Architecture(sizes, (next(hidden), next(hidden), output), np.dtype(dtype))
        values = random.normal(0, 0.12, architecture.parameter_count).astype(dtype)
        X, y = random.normal(size=(40, 7)), random.random((40, sizes[-1])) / np.sqrt(outputs)
        data = (X.astype(dtype), y.astype(dtype))
        cases.append(Case(architecture, values, *data, objective, next(rules), *next(batches)))
    cases += [
        staged_case(random, dtype, rule, rows)
        for rule, rows in zip(RULES, (1, 5, 40, 300, 700), strict=True)
    ]
    return cases, [run_on_engine(reference, case) for case in cases]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_activations_losses_and_updates_agree(target, dtype):
    cases, expectations = smooth_cases(dtype)
    for case, found, expected in zip(cases, run_on(target, cases), expectations, strict=True):
        # Half an epsilon for each term of the longest sum, in each of the two engines.
        tolerance = max(case.architecture.sizes) * np.finfo(dtype).eps
        for name, right in expected.items():
            error = np.max(np.abs(found[name] - right)) / np.max(np.abs(right))
            assert error <= tolerance, (name, case.architecture, case.objective, case.rule)
