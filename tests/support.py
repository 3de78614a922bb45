"""Data and assertions that several test files use."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnc
from nnc.architecture import HIDDEN_ACTIVATIONS
from nnc.engine import ACTIVATIONS

HIDDEN = HIDDEN_ACTIVATIONS
# Every output with every loss that it takes.
OUTPUTS_AND_LOSSES = [
    *((output, "squared") for output in ACTIVATIONS),
    ("softmax", "cross_entropy"),
    ("sigmoid", "cross_entropy"),
    ("linear", "absolute"),
    ("linear", nnc.Huber(0.4)),
    ("linear", nnc.Quantile(0.8)),
    ("exp", "poisson"),
]


def data(rows=50, inputs=4, outputs=3, seed=0):
    """Return inputs, and targets between 0 and 1 that suit every loss."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, inputs))
    return X, (1 + np.tanh(X @ generator.normal(size=(inputs, outputs)))) / 2


def random_network(sizes=(4, 7, 5, 3), seed=0, **keywords):
    """Return a network whose biases are not zero, so that losing one shows."""
    net = nnc.Network(sizes, seed=seed, **keywords)
    generator = np.random.default_rng(seed)
    net.set_weights(net.weights, [generator.normal(0, 0.3, b.shape) for b in net.biases])
    return net


def flat(holder):
    """Return the weights and biases of a network, or of gradients, as one vector."""
    return np.concatenate([array.ravel() for array in (*holder.weights, *holder.biases)])


def assert_same_bits(a, b):
    assert flat(a).tobytes() == flat(b).tobytes()


def assert_close(found, expected, rtol=1e-7, atol=0):
    np.testing.assert_allclose(found, expected, rtol, atol, strict=True)


def assert_same_in_any_batch(found, expected):
    """Compare a model's answers for the same rows, from batches of different sizes.

    The native engine promises the same bits. The reference leaves the order of its sums to BLAS,
    which picks one by the batch's size, so there they agree to the rounding of a float32 network.
    """
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype.kind == "f") == (expected.shape, expected.dtype.kind == "f")
    if nnc.info()["backend"] == "native" or expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, strict=expected.dtype.kind == "f")
    else:
        rounding = 32 * np.finfo(np.float32).eps * abs(expected).max()
        np.testing.assert_allclose(found, expected, 0, rounding)


def whole_state(net):
    """Return bytes that differ if anything about a network does, its optimiser included."""
    return pickle.dumps(net)


def run_python(code, **variables):
    """Run code in a new interpreter, with only the given settings for nnc."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NNC_", "OMP_"))}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


def source_tree():
    """Return the project's folder, or skip if the tests were copied out of it."""
    root = Path(__file__).parents[1]
    if not (root / "csrc").is_dir():
        pytest.skip("this needs the source tree", allow_module_level=True)
    return root
