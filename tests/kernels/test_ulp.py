"""The activations' error bounds, against arithmetic of 40 digits."""

from functools import cache

import mpmath
import numpy as np
import pytest
from exact import EXACT, RELATIVE_TO_THE_END
from targets import TARGETS, Case, run_on

from nnc.engine import Architecture


@cache
def truth(name, dtype):
    """Return arguments, and each exact result as its nearest value and the rest in ulp."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    lowest, highest = np.log(float(limits.tiny)), np.log(float(limits.max))
    sizes = np.exp(random.uniform(lowest + 0.01, highest - 0.01, 200))
    edges = np.array([0, lowest + 1e-4, lowest + 0.5, highest - 1e-4, highest - 0.5])
    near_zero = random.normal(size=1500) * random.choice([0.2, 1, 4], 1500)
    z = np.concatenate([sizes, -sizes, edges, near_zero, random.uniform(lowest, highest, 300)])
    z = z[z < highest].astype(dtype) if name == "exp" else z.astype(dtype)
    with mpmath.workdps(40):
        exact = [mpmath.mpf(EXACT[name](mpmath.mpf(float(value)))) for value in z]
        nearest = np.array([float(value) for value in exact]).astype(dtype)
        ulp = np.spacing(np.maximum(np.abs(nearest), limits.tiny)).astype(float)
        rest = [float((e - float(n)) / u) for e, n, u in zip(exact, nearest, ulp, strict=True)]
    return z, nearest, ulp, np.array(rest)


def alone(name, z):
    return Case(Architecture((1, 1), (name,), z.dtype), np.array([1, 0], z.dtype), z[:, None])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_activations_keep_their_bounds(target, dtype):
    limits = np.finfo(dtype)
    results = run_on(target, [alone(name, truth(name, dtype)[0]) for name in EXACT])
    for name, result in zip(EXACT, results, strict=True):
        z, nearest, ulp, rest = truth(name, dtype)
        difference = result["outputs"][:, 0].astype(float) - nearest
        if name in RELATIVE_TO_THE_END:
            excused = (np.abs(nearest) < limits.tiny) & (np.abs(difference) <= limits.tiny)
        else:
            excused = np.abs(difference) <= limits.eps
        error = np.abs(np.where(excused, 0, difference) / ulp - rest)
        assert error.max() <= 4, f"{name}({z[error.argmax()]!r}) is {error.max():.1f} ulp off"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_exp_overflows_to_infinity(target, dtype):
    z = np.array([np.log(np.finfo(dtype).max) + 0.01, 1e4, 1e30], dtype)
    assert np.all(run_on(target, [alone("exp", z)])[0]["outputs"] == np.inf)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_tanh_is_odd_and_ends_at_one(target, dtype):
    z = np.append(np.linspace(0, 25, 20_000), np.finfo(dtype).max).astype(dtype)
    above, below = (r["outputs"] for r in run_on(target, [alone("tanh", z), alone("tanh", -z)]))
    np.testing.assert_array_equal(above, -below)
    assert (above[0], above.max(), above[-1]) == (0, 1, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("target", TARGETS)
def test_the_sigmoid_goes_from_zero_to_one(target, dtype):
    z = np.append(np.linspace(0, 800, 20_000), np.finfo(dtype).max).astype(dtype)
    results = run_on(target, [alone("sigmoid", z), alone("sigmoid", -z)])
    above, below = (r["outputs"][:, 0] for r in results)
    assert (below[-1], below.min(), below.max()) == (0, 0, 0.5)
    assert (above.min(), above.max(), above[-1]) == (0.5, 1, 1)


@pytest.mark.parametrize(
    ("name", "end", "function"),
    [("tanh", 11, np.tanh), ("sigmoid", -11, lambda z: 1 / (1 + np.exp(-z)))],
    ids=["tanh", "sigmoid"],
)
@pytest.mark.parametrize("target", TARGETS)
def test_the_bound_holds_between_all_of_a_tables_steps(target, name, end, function):
    z = np.linspace(0, end, 40_001, dtype=np.float32)[1:]
    exact = function(z.astype(float))
    found = run_on(target, [alone(name, z)])[0]["outputs"][:, 0]
    assert np.max(np.abs(found - exact) / np.spacing(np.float32(exact * (1 - 1e-7)))) <= 4
