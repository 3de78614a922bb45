"""What a network gives back from a forward and a backward pass."""

from typing import Any, NamedTuple

from nnc.engine import Array


class Forward(NamedTuple):
    """Each layer's weighted sums and activations. Layer 0 is the input, so `z[0]` is None."""

    z: list[Any]
    a: list[Array]


class Gradients(NamedTuple):
    """A loss with its derivatives by the weights and by the biases.

    `deltas[l]` and `inputs` are the derivatives of each row's own loss, without its weight or the
    penalty, by `z[l]` and by the inputs. `deltas[0]` is None, and so are both without `per_row`.
    """

    loss: float
    weights: list[Array]
    biases: list[Array]
    deltas: Any
    inputs: Any
