"""Turns a chain of steps into layers, folding rescalings into weights where that loses nothing.

A rescaling after a product always folds. One before a product turns `W·(x − c)` into `W·x − W·c`,
whose terms cancel: each factor of 2 in `W·c` costs a bit. Where that is too many, the centring
stays a step of its own: a `Model`'s float64 scaling for the input, and elsewhere a linear layer.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnc.architecture import HIDDEN_ACTIVATIONS, describe
from nnc.engine import ACTIVATIONS, Array
from nnc.errors import TooLargeError
from nnc.interop.importers.chain import Apply, Dense, Rescale, Rescaling, Step, split
from nnc.interop.importers.errors import UnsupportedModelError
from nnc.interop.importers.signal import Traced
from nnc.network import Network

if TYPE_CHECKING:
    from nnc.model import Model

_LARGEST_FOLDED_TERM = {"float32": 16.0, "float64": 1024.0}
_MOST_ADDED_WEIGHTS = 2**26
_HINTS = {"LogSoftmax": "; import the model with a softmax in its place, and take the logarithm"}


class _Block(NamedTuple):
    """`activation(after(weights · before(x)))`, for x of `fan_in` units."""

    fan_in: int
    before: Rescaling
    weights: Array | None  # None where the source has no product
    after: Rescaling
    activation: str


def fold(traced: Traced) -> Network | Model:
    """Return the network, in a `Model` if there are labels, names or a scaling to keep."""
    with np.errstate(all="ignore"):  # the constructors refuse what is not finite
        return _fold(traced)


def _fold(traced: Traced) -> Network | Model:
    last, target = _head(traced)
    blocks = list(_blocks(last))[::-1]
    products = [block.weights for block in blocks if block.weights is not None]
    if not products:
        raise UnsupportedModelError("the model has no dense layer")
    wide = traced.wide or any(W.dtype.kind != "f" or W.itemsize > 4 for W in products)
    dtype = "float64" if wide else "float32"
    activations = [block.activation for block in blocks]
    _require_known(activations)
    # The limits are checked before anything is copied.
    sizes = [blocks[0].fan_in, *(len(block.after.units) for block in blocks)]
    describe(sizes, activations[:-1], activations[-1], dtype)

    classifies = traced.labels is not None or traced.multilabel
    is_model = classifies or traced.scaler or traced.names is not None or target is not None
    layers: list[tuple[Array, Array, str]] = []
    centre, scale, added = np.zeros(sizes[0]), np.ones(sizes[0]), 0

    def identity(width: int) -> Array:
        nonlocal added
        if (added := added + width**2) > _MOST_ADDED_WEIGHTS:
            raise TooLargeError(
                f"steps on {width:,} units that fold into no dense layer would need layers "
                f"of their own, with more than {_MOST_ADDED_WEIGHTS:,} weights"
            )
        return np.eye(width)

    for fan_in, before, weights, after, activation in blocks:
        weights = identity(len(before.units)) if weights is None else weights
        W, b = weights[after.units] * after.scale[:, None], after.offset
        cancels = _cancels(W, before.offset, dtype)
        if not layers and (is_model or cancels):
            is_model = True
            centre, before = _centred(before, fan_in, "float64")
            scale = _spread(before, fan_in)
            before = Rescaling.of(before.units, before.scale * scale[before.units], before.offset)
        elif cancels:
            middle, before = _centred(before, fan_in, dtype)
            layers.append((identity(fan_in), -middle, "linear"))
        folded = _widened(W * before.scale, before, fan_in)
        layers.append((folded, b + W @ before.offset, activation))

    matrices, biases, names = zip(*layers, strict=True)
    network = Network.from_weights(
        matrices, biases, activation=names[:-1], output=names[-1], dtype=dtype
    )
    if not is_model:
        return network
    from nnc.model import Model

    return Model.from_network(
        network,
        names=traced.names,
        centre=centre,
        scale=scale,
        labels=traced.labels,
        multilabel=traced.multilabel,
        target_scale=target and target.scale,
        target_offset=target and target.offset,
    )


def _head(traced: Traced) -> tuple[Step, Rescaling | None]:
    """Return the step that the network ends with, and a rescaling that no layer could follow."""
    root, after = split(traced.output)
    if isinstance(root, Apply) and root.name == "Concat" and after.equals(2):
        if traced.labels is not None:
            return Apply(1, root.parent, "sigmoid"), None
        pair = Rescaling.of(np.zeros(2, int), [0, 1])  # [1 − σ(z), σ(z)] = softmax([0, z])
        return Apply(2, Rescale(2, root.parent, pair), "softmax"), None
    final = isinstance(root, Apply) and root.name in ("softmax", "exp")
    if final and after.keeps_order(root.width) and not after.equals(root.width):
        return root, after
    return traced.output, None


def _blocks(step: Step) -> Iterator[_Block]:
    """Yield the blocks that end in `step`, the last first."""
    root, after = split(step)
    while isinstance(root, Dense | Apply):
        activation = "linear"
        if isinstance(root, Apply) and after.equals(root.width):
            activation = root.name
            root, after = split(root.parent)
        if isinstance(root, Dense):
            weights = root.weights
            root, before = split(root.parent)
        else:
            weights, before, after = None, after, _unchanged(after)
        if isinstance(root, Dense):  # the rescaling between two products goes with the first
            yield _Block(len(before.units), _unchanged(before), weights, after, activation)
            after = before
        else:
            yield _Block(root.width, before, weights, after, activation)
            after = Rescaling.of(np.arange(root.width))


def _unchanged(by: Rescaling) -> Rescaling:
    """Return the rescaling that leaves the results of `by` as they are."""
    return Rescaling.of(np.arange(len(by.units)))


def _require_known(activations: list[str]) -> None:
    for name in activations:
        if name not in ACTIVATIONS:
            raise UnsupportedModelError(
                f"{name} is no activation of nnc's, nor here a part of one{_HINTS.get(name, '')}"
            )
    for name in activations[:-1]:
        if name not in HIDDEN_ACTIVATIONS:
            raise UnsupportedModelError(f"{name.capitalize()} is taken only as the last activation")


def _cancels(W: Array, offset: Array, dtype: str) -> bool:
    """Return whether the offsets are large, in the inputs' units or in those of the sums."""
    terms = np.sqrt(np.einsum("ji,ji,i->j", W, W, offset**2))
    return bool(max(abs(offset).max(), terms.max()) > _LARGEST_FOLDED_TERM[dtype])


def _centred(by: Rescaling, fan_in: int, dtype: str) -> tuple[Array, Rescaling]:
    """Return a centre that `dtype` holds exactly, and what is left of `by` after subtracting it."""
    zeros = np.where(by.scale != 0, by.centre - by.shift / by.scale, 0).astype(dtype)
    centre = np.zeros(fan_in)
    centre[by.units] = np.where(np.isfinite(zeros), zeros, 0)
    return centre, by._replace(centre=by.centre - centre[by.units])


def _spread(by: Rescaling, fan_in: int) -> Array:
    """Return what a `Model` is to divide each column by."""
    scale = np.ones(fan_in)
    scaled = by.scale != 0
    scale[by.units[scaled]] = 1 / abs(by.scale[scaled])
    return scale


def _widened(W: Array, by: Rescaling, fan_in: int) -> Array:
    """Return weights on all `fan_in` units, from weights on those that `by` picks."""
    if by.keeps_order(fan_in):
        return W
    whole = np.zeros((len(W), fan_in))
    np.add.at(whole.T, by.units, W.T)
    return whole
