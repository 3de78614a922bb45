"""Any chain of steps folds into layers that compute the same."""

import numpy as np
import pytest

from nnc.interop.importers.fold import fold
from nnc.interop.importers.signal import Signal, Traced
from nnc.reference.activations import FUNCTIONS


@pytest.mark.parametrize("seed", range(150))
def test_random_chains(seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(6, 4))
    values, signal = X, Signal.of_input((2, 4))
    kinds = ["dense", "shift", "scale", "far", "pick", "tanh", "silu"]
    for kind in generator.permutation(["dense", *generator.choice(kinds, 7)]):
        width = values.shape[1]
        vector = generator.normal(size=width) * (generator.random(width) > 0.2)
        if kind == "dense":
            W = generator.normal(size=(width, generator.integers(1, 6)))
            values, signal = values @ W, signal @ W
        elif kind in ("shift", "far"):
            vector *= 3000 if kind == "far" else 1
            values, signal = values - vector, signal - vector
        elif kind == "scale":
            values, signal = values * vector, signal * vector
        elif kind == "pick":
            units = generator.integers(width, size=generator.integers(1, 6))
            values, signal = values[:, units], signal.pick(lambda x, units=units: x[:, units])
        else:
            values, signal = FUNCTIONS[kind](values), signal.apply(str(kind))
    imported = fold(Traced(signal.in_order(), scaler=seed % 2 == 1))
    found = imported.predict(X).reshape(values.shape)
    np.testing.assert_allclose(found, values, rtol=1e-10, atol=1e-10)
