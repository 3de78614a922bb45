"""The least time that a case could take on this CPU, from rates that are measured on the spot.

A floor counts only work that nnc's arithmetic cannot avoid, each part at the best rate of the unit
that bounds it. It leaves out every copy, loss, branch and cache miss of a batch.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bench import machine, timing
from bench.cases import Case, make_problem
from bench.contenders import nnc as ours

# The places that one value takes in the FMA units, a division counting as two.
ACTIVATION_PLACES = {"tanh": 8, "sigmoid": 12, "softmax": 10}
ADAM_PLACES = 12


class Floor(NamedTuple):
    seconds: float
    bound: str


class _Layer(NamedTuple):
    inputs: int
    outputs: int
    activation: str
    input_density: float  # the share that is not zero
    delta_density: float


def _layers(case: Case) -> Iterator[_Layer]:
    """Find the zeros as the timing meets them: at the first weights, or after the warm-up."""
    problem = make_problem(case)
    net = ours.network(case, problem.layers)
    if case.job == "fit":
        net.fit(
            problem.X,
            problem.y,
            epochs=case.warm_up_calls + 1,
            batch_size=case.batch,
            verbose=False,
        )
    densities = [float(np.mean(a != 0)) for a in net.forward(problem.X[:4096]).a]
    activations = (*net.activation, net.output)
    for i, sizes in enumerate(pairwise(case.sizes)):
        deltas = densities[i + 1] if activations[i] == "relu" else 1.0
        yield _Layer(*sizes, activations[i], densities[i], deltas)


def _of_a_batch(case: Case, layers: list[_Layer], isa: str, peak: float) -> Floor:
    """A product is dense at the FMA peak, or skips one operand's zeros at the rate of loads."""
    skipping = machine.cost_of_loading(isa, case.dtype)
    places = {"FMA units": 0.0, "load ports": 0.0}
    for i, layer in enumerate(layers):
        weights, densities = layer.inputs * layer.outputs, [layer.input_density]
        if case.job == "fit":
            densities += [min(layer.input_density, layer.delta_density)]
            densities += [layer.delta_density] * (i > 0)
            places["FMA units"] += ADAM_PLACES * (weights + layer.outputs)
        for density in densities:
            cost = min(1, density * skipping)
            places["load ports" if cost < 1 else "FMA units"] += case.batch * weights * cost
        each = ACTIVATION_PLACES.get(layer.activation, 0)
        places["FMA units"] += case.batch * layer.outputs * each
    return Floor(2 * sum(places.values()) / peak, max(places, key=places.__getitem__))


def _of_one_row(case: Case, layers: list[_Layer], isa: str, threads_share: bool) -> Floor:
    """A call of a method in C, and then the weights that meet no zero, from their cache."""
    needed = sum(layer.inputs * layer.input_density * layer.outputs for layer in layers)
    size = int(needed) * np.dtype(case.dtype).itemsize
    reading = size / machine.read_rate(isa, size, threads_share)
    calling = timing.race({"call": timing.timer([].count, None)}, 3)["call"]
    return Floor(calling + reading, "reading weights" if reading > calling else "Python's call")


def floor(case: Case, isa: str, peak: float) -> Floor:
    """Return the floor of a training step or a prediction, on this process's cores."""
    layers = list(_layers(case))
    if case.job == "predict" and case.batch == 1:
        # Threads exchange each layer's values, which only a large network can repay.
        return _of_one_row(case, layers, isa, case.weight_count > 2**18)
    return _of_a_batch(case, layers, isa, peak)
