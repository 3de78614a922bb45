"""A run of a tiny network's steps is played from a script. A step alone goes the usual way."""

import itertools

import numpy as np
import pytest
from targets import each_isa  # noqa: F401

from nnc import _native
from nnc.architecture import HIDDEN_ACTIVATIONS
from nnc.engine import Architecture, Batches, Cursor, Examples, NotFiniteError, Objective, Rule

# Lone, narrow and wide layers in each place, more than one panel, and a script that does not fit.
SHAPES = [(1, 1), (2, 8, 1), (4, 16, 3), (3, 20, 17, 2), (33, 2, 9), (2, 70, 1), (5, 1, 6, 1)]
SHAPES += [(1, 4, 66, 2), (3,) * 14, (11, 40, 24, 2), (20, 100, 1)]
HEADS = [("linear", "squared"), ("sigmoid", "cross_entropy"), ("tanh", "huber"), ("exp", "poisson")]
RULES = [Rule(True, 0.9, 0.999, 1e-8), Rule(False, 0.9, weight_decay=0.1), Rule(False, clip_norm=1)]
STEPS = 7

pytestmark = pytest.mark.usefixtures("each_isa")


def train(start, examples, objective, rule, batch_size, runs):
    trainer, cursor, losses = _native.Trainer(start, None), Cursor(0), []
    for steps in runs:
        settings = objective, rule, Batches(batch_size, True, 1, 0), cursor
        start, cursor, ended = trainer.run(start, examples, *settings, np.full(steps, 0.01), 1e9)
        losses += ended
    return start.values(), [*losses, cursor.loss]


@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_a_run_has_the_bits_of_its_steps_alone(sizes, dtype):
    random = np.random.default_rng(0)
    heads = HEADS + [("softmax", "cross_entropy")] * (sizes[-1] > 1)
    settings = zip(*map(itertools.cycle, (HIDDEN_ACTIVATIONS, RULES)), strict=True)
    for (output, loss), size in itertools.product(heads, (1, 3, 4, 7, 8, 15, 17, 40)):
        (hidden, rule), rows = next(settings), 2 * size + size // 2
        activations = (hidden,) * (len(sizes) - 2) + (output,)
        architecture = Architecture(sizes, activations, np.dtype(dtype))
        values = random.normal(0, 0.3, architecture.parameter_count).astype(dtype)
        X, y = random.normal(size=(rows, sizes[0])), random.random((rows, sizes[-1]))
        weights = random.uniform(0.5, 1.5, rows)
        examples = Examples(X, y, weights, weights.mean()) if size % 2 else Examples(X, y)
        job = _native.Parameters(architecture, values), examples, Objective(loss, 0.5), rule, size
        for played, alone in zip(train(*job, [STEPS]), train(*job, [1] * STEPS), strict=True):
            np.testing.assert_array_equal(played, alone, f"{architecture} in batches of {size}")


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("sizes", [(2, 1), (2, 8, 1), (20, 2, 3)], ids=str)
def test_a_script_notices_a_value_that_is_not_finite(sizes, value):
    activations = ("tanh",) * (len(sizes) - 2) + ("linear",)
    architecture = Architecture(sizes, activations, np.dtype("float32"))
    start = _native.Parameters(architecture, np.ones(architecture.parameter_count, np.float32))
    for row in range(12):
        X, y = np.ones((12, sizes[0])), np.zeros((12, sizes[-1]))
        X[row, 1] = value
        with pytest.raises(NotFiniteError):
            train(start, Examples(X, y), Objective("absolute"), RULES[0], 4, [3])


@pytest.mark.parametrize("columns", [1, 3, 4, 5, 8, 9, 16, 17])
def test_a_script_reads_each_type_as_a_step_does(columns, dtype):
    random = np.random.default_rng(0)
    wide, labels = random.normal(size=(20, 2 * columns)), random.integers(3, size=(20, 2))
    inputs = [wide.astype(kind)[::-1, :columns] for kind in ("f4", "f8", ">f8", "i8")]
    inputs += [wide[:, ::2], np.asfortranarray(wide[:, :columns])]
    for X, kind, outputs in itertools.product(inputs, ("f4", "f8", ">f4", "i8", "u1"), (1, 3)):
        y = labels.astype(kind)[:, :1] if outputs == 1 else labels.astype(kind)[:, 0]
        architecture = Architecture((columns, 5, outputs), ("relu", "linear"), np.dtype(dtype))
        values = random.normal(0, 0.3, architecture.parameter_count).astype(dtype)
        start = _native.Parameters(architecture, values)
        settings = Objective("squared"), RULES[0], 8
        played = train(start, Examples(X, y), *settings, [STEPS])
        plain = Examples(np.ascontiguousarray(X, dtype), y.astype(dtype))
        for found, alone in zip(played, train(start, plain, *settings, [1] * STEPS), strict=True):
            np.testing.assert_array_equal(found, alone, f"{X.dtype} {X.strides}, {kind}, {outputs}")
