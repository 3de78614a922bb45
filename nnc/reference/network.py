"""The forward pass and backpropagation.

Each row of an array is one example, so the textbook's W·a is written a @ W.T. Values are indexed by
layer: a[0] is the input, and W[i] leads from layer i to layer i + 1.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nnc.engine import (
    Architecture,
    Array,
    Examples,
    Gradient,
    Objective,
    Rows,
    UnreadableError,
)
from nnc.reference import input_stage
from nnc.reference.activations import activate, pull_back
from nnc.reference.losses import loss_and_delta
from nnc.reference.rows import blocks, quietly, read, readable, require_finite

# Dropout's factors for each hidden layer: 0 for a dropped unit, and 1 / (1 − p) for a kept one.
type Masks = dict[int, Array]
type Layers = dict[int, Array]


class Parameters:
    """A network's values, and all that can be computed from them. See `engine.Parameters`."""

    def __init__(self, architecture: Architecture, values: Array) -> None:
        self.architecture = architecture
        self._values = np.array(values, architecture.dtype)
        self.W, self.b = architecture.split(self._values)
        self.embeddings = architecture.embeddings(self._values)
        self.g = dict(enumerate(architecture.activations, 1))
        self.last = len(self.W)

    def weighted_sums(self, layer: int, before: Array) -> Array:
        """Return a layer's z = W·a + b, from the activations before it."""
        z: Array = before @ self.W[layer - 1].T + self.b[layer - 1]
        return z

    def forward(self, x: Array, masks: Masks | None = None) -> tuple[Layers, Layers]:
        """Return z and a of each layer, for a block of rows."""
        z: Layers = {}
        a: Layers = {0: np.ascontiguousarray(x, self.architecture.dtype)}
        if self.architecture.inputs is not None:
            a[0] = input_stage.forward(self.architecture.inputs, self.embeddings, a[0])
        for i in range(1, self.last + 1):
            z[i] = self.weighted_sums(i, a[i - 1])
            require_finite(z[i])
            a[i] = activate(self.g[i], z[i])
            if masks and i in masks:
                a[i] *= masks[i]
        return z, a

    def backward(self, z: Layers, last_delta: Array, masks: Masks | None = None) -> Layers:
        """Return δ of each layer, from that of the last."""
        delta = {self.last: last_delta}
        for i in range(self.last - 1, 0, -1):
            epsilon = delta[i + 1] @ self.W[i]
            if masks and i in masks:
                epsilon *= masks[i]
            delta[i] = pull_back(self.g[i], z[i], epsilon)
        return delta

    def batch_gradient(
        self,
        examples: Examples,
        objective: Objective,
        batch: range | Array,
        masks_at: Callable[[Array], Masks] | None = None,
        each_block: Callable[[Array, Layers], None] | None = None,
    ) -> tuple[float, Array]:
        """Return the mean loss of some examples, and the gradient of that plus the L2 penalty."""
        gradient = np.zeros_like(self._values)
        dW, db = self.architecture.split(gradient)
        loss = 0.0
        for positions, x, y, share in self.read(examples, batch):
            masks = masks_at(positions) if masks_at else None
            z, a = self.forward(x, masks)
            losses, last_delta = loss_and_delta(objective, self.g[self.last], z[self.last], y)
            delta = self.backward(z, last_delta, masks)
            loss += float(share @ losses)
            for i in range(self.last):
                weighted = share.astype(gradient.dtype)[:, None] * delta[i + 1]
                dW[i] += weighted.T @ a[i]
                db[i] += weighted.sum(axis=0)
            if len(self.embeddings):
                epsilon = share.astype(gradient.dtype)[:, None] * delta[1] @ self.W[0]
                self.architecture.embeddings(gradient)[:] += input_stage.gradient(
                    self.architecture.inputs or (), self.embeddings, x, epsilon
                )
            if each_block:
                each_block(positions, delta)
        require_finite(loss)
        if objective.l2:
            for i in range(self.last):
                dW[i] += objective.l2 * self.W[i]
        return loss, gradient

    def penalty(self, l2: float) -> float:
        """Return (l2 / 2)·Σ W²."""
        if not l2:
            return 0.0
        penalty = l2 / 2 * sum(float(np.square(W, dtype=np.float64).sum()) for W in self.W)
        require_finite(penalty)
        return penalty

    def block_jacobian(self, x: Array) -> tuple[Array, Array]:
        """Return a block's outputs and Jacobians."""
        z, a = self.forward(x)
        return a[self.last], self.jacobian_at(x, z)

    def jacobian_at(self, x: Array, z: Layers) -> Array:
        """Return the Jacobians (rows, outputs, columns), by backpropagating from each output."""
        z = {i: values[:, None, :] for i, values in z.items()}  # an axis for the outputs
        identity = np.eye(self.architecture.sizes[-1])
        delta = self.backward(z, pull_back(self.g[self.last], z[self.last], identity))
        jacobian: Array = delta[1] @ self.W[0]
        if self.architecture.inputs is not None:
            jacobian = input_stage.pull_back(self.architecture.inputs, self.embeddings, x, jacobian)
        return jacobian

    def blocks(self, count: int, passes: int = 1) -> Iterator[Array]:
        """Yield runs of positions whose activations fit in a block, `passes` times over."""
        return blocks(count, passes * sum(self.architecture.sizes))

    def read(
        self, examples: Examples, batch: range | Array
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield each block's positions in the batch, inputs, targets and shares of the mean."""
        for positions in self.blocks(len(batch)):
            rows = batch.start + positions if isinstance(batch, range) else batch[positions]
            if examples.indices is not None:
                rows = examples.indices[rows]
            y = examples.y[rows]
            if y.ndim == 1:
                y = y[:, None] == np.arange(self.architecture.sizes[-1])  # one-hot
            w = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
            share = w.astype(np.float64) / (len(batch) * examples.mean_weight)
            x = read(examples.X, rows, examples.scaling)
            yield positions, x, y.astype(self.architecture.dtype), share

    def _empty(self, *shape: int) -> Array:
        return np.empty(shape, self.architecture.dtype)

    # The rest is the engine's interface: the passes above, over all blocks.

    def values(self) -> Array:
        return self._values.copy()

    def predict(self, X: object, /) -> Array:
        X, leading = readable(X, self.architecture.columns)
        return self._fill(self._empty(*leading, self.architecture.sizes[-1]), X)

    def predict_into(self, X: object, out: Array, /) -> Array:
        X, leading = readable(X, self.architecture.columns)
        shape = (*leading, self.architecture.sizes[-1])
        if not (
            type(out) is np.ndarray
            and (out.shape, out.dtype) == (shape, self.architecture.dtype)
            and out.flags.carray
            and not np.may_share_memory(out, X if isinstance(X, np.ndarray) else X.data)
        ):
            raise UnreadableError
        return self._fill(out, X)

    @quietly
    def _fill(self, out: Array, X: Rows) -> Array:
        for rows in self.blocks(X.shape[0]):
            _, a = self.forward(read(X, rows))
            np.atleast_2d(out)[rows] = a[self.last]
        return out

    @quietly
    def inputs(self, X: Rows) -> Array:
        inputs = self._empty(X.shape[0], self.architecture.sizes[0])
        for rows in self.blocks(X.shape[0]):
            _, a = self.forward(read(X, rows))
            inputs[rows] = a[0]
        return inputs

    @quietly
    def scores(self, X: Rows) -> Array:
        scores = self._empty(X.shape[0], self.architecture.sizes[-1])
        for rows in self.blocks(X.shape[0]):
            z, _ = self.forward(read(X, rows))
            scores[rows] = z[self.last]
        return scores

    @quietly
    def trace(self, X: Rows) -> tuple[list[Array], list[Array]]:
        all_z = [self._empty(X.shape[0], units) for units in self.architecture.sizes[1:]]
        all_a = [np.empty_like(z) for z in all_z]
        for rows in self.blocks(X.shape[0]):
            z, a = self.forward(read(X, rows))
            for i in z:
                all_z[i - 1][rows], all_a[i - 1][rows] = z[i], a[i]
        return all_z, all_a

    @quietly
    def jacobian(self, X: object, /) -> tuple[Array, Array]:
        X, leading = readable(X, self.architecture.columns)
        (count, columns), width = X.shape, self.architecture.sizes[-1]
        outputs, jacobians = self._empty(count, width), self._empty(count, width, columns)
        for rows in self.blocks(count, width):
            outputs[rows], jacobians[rows] = self.block_jacobian(read(X, rows))
        return outputs.reshape(*leading, width), jacobians.reshape(*leading, width, columns)

    @quietly
    def loss(self, examples: Examples, objective: Objective) -> float:
        loss = 0.0
        for _, x, y, share in self.read(examples, range(examples.size)):
            z, _ = self.forward(x)
            losses, _ = loss_and_delta(objective, self.g[self.last], z[self.last], y)
            loss += float(share @ losses)
        require_finite(loss)
        return loss + self.penalty(objective.l2)

    @quietly
    def gradient(self, examples: Examples, objective: Objective, per_row: bool) -> Gradient:
        count = examples.size if per_row else 0
        inputs, *deltas = (self._empty(count, units) for units in self.architecture.sizes)

        def keep(positions: Array, delta: Layers) -> None:
            inputs[positions] = delta[1] @ self.W[0]
            for i in delta:
                deltas[i - 1][positions] = delta[i]

        loss, values = self.batch_gradient(
            examples, objective, range(examples.size), each_block=keep if per_row else None
        )
        require_finite(values)
        loss += self.penalty(objective.l2)
        if per_row:
            return Gradient(loss, values, deltas, inputs)
        return Gradient(loss, values, None, None)
