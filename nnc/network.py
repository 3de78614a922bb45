"""`Network`, the public face of one dense network. It checks input and words the errors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np

from nnc import layers
from nnc.architecture import describe
from nnc.arrays import BLOCK_VALUES, as_rows, require_finite, row_blocks
from nnc.backend import engine_of, has_native, resolve
from nnc.engine import (
    Architecture,
    Array,
    Examples,
    NotFiniteError,
    Objective,
    Rows,
    UnreadableError,
)
from nnc.errors import InputError, InputTypeError, NumericOverflowError
from nnc.examples import as_examples
from nnc.history import Callback, History
from nnc.losses import Loss, objective_for
from nnc.optimizers import Optimizer
from nnc.results import Forward, Gradients
from nnc.training import Learner

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from nnc.storage import FilePath

# Under the other outputs the largest z wins too, and z tells apart outputs that round to a tie.
_NOT_INCREASING = ("relu", "gelu", "silu")


def _classes_of(scores: Array) -> Array:
    return (scores[:, 0] >= 0).astype(np.int64) if scores.shape[1] == 1 else scores.argmax(1)


class Network:
    """A dense network: `z[l+1] = W[l] a[l] + b[l]` and `a[l+1] = g(z[l+1])`. It scales nothing.

    Rows may be any array of real numbers, nested lists or a SciPy sparse matrix. A 1-D array is one
    row, and gives results without the axis of rows. Any thread may predict while another trains.

    Args:
        sizes: The number of inputs, of units in each hidden layer, and of outputs.
        activation: One name, or one for each hidden layer: sigmoid, tanh, relu, leaky_relu, elu,
            gelu, silu, softplus or linear.
        output: One of those, softmax or exp.
        dropout: The share of hidden units that `fit` and `step` drop at random from each row.
        dtype: float32 or float64.
        seed: Fixes the first weights, the batches and the dropout masks.
        backend: "native" or "reference".
    """

    __slots__ = ("__dict__", "__weakref__", "_learner")  # the native `predict` reads this directly

    def __init__(
        self,
        sizes: Iterable[int],
        *,
        activation: str | Sequence[str] = "relu",
        output: str = "linear",
        dropout: float = 0.0,
        dtype: DTypeLike = "float32",
        seed: int | None = None,
        backend: str | None = None,
    ) -> None:
        architecture = describe(sizes, activation, output, dtype)
        self._attach(Learner(architecture, seed=seed, dropout=dropout, backend=backend))

    def _attach(self, learner: Learner) -> Self:
        self._learner, self._architecture = learner, learner.architecture
        self._width = learner.architecture.columns
        self._default_objective = objective_for(self.output)
        return self

    @classmethod
    def from_learner(cls, learner: Learner) -> Self:
        """Return a network that shares its state with a `Learner`."""
        return cls.__new__(cls)._attach(learner)

    @classmethod
    def from_weights(
        cls,
        weights: Iterable[ArrayLike],
        biases: Iterable[ArrayLike],
        *,
        activation: str | Sequence[str] = "relu",
        output: str = "linear",
        dropout: float = 0.0,
        dtype: DTypeLike | None = None,
        seed: int | None = None,
        backend: str | None = None,
    ) -> Self:
        """Build from matrices `(fan_out, fan_in)` and vectors. `dtype` defaults to theirs."""
        W, b = layers.per_layer("weights", weights), layers.per_layer("biases", biases)
        dtype = layers.type_of(W + b) if dtype is None else dtype
        architecture = describe(layers.sizes_of(W), activation, output, dtype)
        values = layers.flatten(architecture, W, b)
        learner = Learner(architecture, values, seed=seed, dropout=dropout, backend=backend)
        return cls.from_learner(learner)

    @classmethod
    def from_theta(
        cls,
        thetas: Iterable[ArrayLike],
        *,
        activation: str | Sequence[str] = "sigmoid",
        output: str = "sigmoid",
        **keywords: Any,
    ) -> Self:
        """Build from the textbooks' matrices `Θ = [b | W]`, with the keywords of `from_weights`."""
        weights, biases = layers.split_theta(thetas)
        return cls.from_weights(weights, biases, activation=activation, output=output, **keywords)

    @property
    def learner(self) -> Learner:
        """The state beneath: the engine's parameters, the optimiser and the random stream."""
        return self._learner

    @property
    def architecture(self) -> Architecture:
        """The sizes, the activations and the type together."""
        return self._architecture

    @property
    def sizes(self) -> tuple[int, ...]:
        """The width of each layer, the input first."""
        return self._architecture.sizes

    @property
    def activation(self) -> tuple[str, ...]:
        """The activation of each hidden layer."""
        return self._architecture.activations[:-1]

    @property
    def output(self) -> str:
        """The activation of the last layer."""
        return self._architecture.activations[-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the weights, the arithmetic and the results."""
        return self._architecture.dtype

    @property
    def dropout(self) -> float:
        """The share of hidden units that training drops."""
        return self._learner.dropout

    @property
    def seed(self) -> int:
        """The seed of the random stream, drawn at random if none was given."""
        return self._learner.seed

    @property
    def backend(self) -> str:
        """The engine: "native" or "reference"."""
        return self._learner.backend

    @property
    def optimizer(self) -> Optimizer:
        """The settings that training goes on with. A callback may assign others."""
        return self._learner.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        self._learner.optimizer = optimizer

    @property
    def weights(self) -> tuple[Array, ...]:
        """A read-only snapshot of each layer's `W`, of shape `(fan_out, fan_in)`."""
        return tuple(self._snapshot()[0])

    @property
    def biases(self) -> tuple[Array, ...]:
        """A read-only snapshot of each layer's `b`."""
        return tuple(self._snapshot()[1])

    @property
    def theta(self) -> tuple[Array, ...]:
        """A read-only snapshot of each layer's `Θ = [b | W]`."""
        pairs = zip(*self._snapshot(), strict=True)
        return tuple(layers.read_only(np.column_stack([b, W])) for W, b in pairs)

    def _snapshot(self) -> tuple[list[Array], list[Array]]:
        return self._architecture.split(layers.read_only(self._learner.parameters.values()))

    def set_weights(self, weights: Iterable[ArrayLike], biases: Iterable[ArrayLike]) -> None:
        """Replace all weights and biases. The optimiser keeps its moments."""
        self._learner.set_values(layers.flatten(self._architecture, weights, biases))

    def predict(self, X: ArrayLike, out: Array | None = None) -> Array:
        """Return the output layer, in `out` if that is given."""
        try:
            if out is None:
                return self._learner.parameters.predict(X)
            return self._learner.parameters.predict_into(X, out)
        except UnreadableError, NotFiniteError:
            pass
        return self._predict_refused(X, out)

    def _predict_refused(self, X: ArrayLike, out: Array | None) -> Array:
        """Convert what the engine would not take as it is, or say what is wrong with it."""
        rows, single = as_rows(X, self._width)
        try:
            if out is not None:
                return self._predict_into(rows, single, out)
            outputs = self._learner.parameters.predict(rows)
        except NotFiniteError:
            self._explain(rows)
        return outputs[0] if single else outputs

    def _predict_into(self, rows: Rows, single: bool, out: Array) -> Array:
        shape = self.sizes[-1:] if single else (rows.shape[0], self.sizes[-1])
        if not isinstance(out, np.ndarray) or out.dtype != self.dtype:
            found = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
            raise InputTypeError(f"out must be a {self.dtype} array, not {found}")
        if out.shape != shape:
            raise InputError(f"out must have shape {shape}, not {out.shape}")
        if not out.flags.writeable:
            raise InputError("out is read-only")
        parameters, target = self._learner.parameters, np.atleast_2d(np.asarray(out))
        try:
            parameters.predict_into(rows, target)
        except UnreadableError:  # it is strided, or overlaps the rows
            target[...] = parameters.predict(rows)
        return out

    def classify(self, X: ArrayLike) -> Any:
        """Return class indices: the largest output, or whether a single sigmoid is at least ½."""
        outputs, output, parameters = self.sizes[-1], self.output, self._learner.parameters
        if outputs == 1 and output != "sigmoid":
            raise InputError(
                f"a single {output} output names no class; use predict, or output='sigmoid'"
            )
        score = parameters.predict if output in _NOT_INCREASING else parameters.scores
        rows, single = as_rows(X, self._width)
        try:
            if single:
                return score(rows).argmax() if outputs > 1 else np.int64(score(rows).item() >= 0)
            if rows.shape[0] * outputs <= BLOCK_VALUES:
                return _classes_of(score(rows))
            classes = np.empty(rows.shape[0], np.int64)
            for where, block in row_blocks(rows, outputs):
                classes[where] = _classes_of(score(block))
        except NotFiniteError:
            self._explain(rows)
        return classes

    def forward(self, X: ArrayLike) -> Forward:
        """Return `z` and `a` of every layer."""
        rows, single = as_rows(X, self._width)
        try:
            z, a = self._learner.parameters.trace(rows)
        except NotFiniteError:
            self._explain(rows)
        inputs = rows.astype(self.dtype) if isinstance(rows, np.ndarray) else X
        if single:
            first = inputs[0] if isinstance(inputs, np.ndarray) else inputs
            z, a, inputs = [layer[0] for layer in z], [layer[0] for layer in a], first
        return Forward([None, *z], [inputs, *a])  # type: ignore[list-item]

    def value_and_jacobian(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives by the inputs: `(outputs, inputs)` a row."""
        try:
            return self._learner.parameters.jacobian(X)
        except UnreadableError, NotFiniteError:
            pass
        rows, single = as_rows(X, self._width)
        try:
            outputs, jacobians = self._learner.parameters.jacobian(rows)
        except NotFiniteError:
            self._explain(rows)
        return (outputs[0], jacobians[0]) if single else (outputs, jacobians)

    def jacobian(self, X: ArrayLike) -> Array:
        """Return the derivatives of the outputs by the inputs: `(outputs, inputs)` a row."""
        return self.value_and_jacobian(X)[1]

    def loss(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        loss: Loss | None = None,
        l2: float = 0.0,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the weighted mean of the rows' losses, plus `(l2 / 2)·Σ W²`.

        `y` holds targets, or class indices where there are several outputs. `loss` is "squared",
        "cross_entropy", "absolute", "poisson", a `Huber` or a `Quantile`. The default is
        cross-entropy for softmax and sigmoid outputs, and else squared.
        """
        objective = self._objective(loss, l2)
        examples, _ = as_examples(self._architecture, objective.loss, X, y, sample_weight)
        if examples.indices is not None:  # the engine will not see every row
            require_finite("X", examples.X, self.dtype)
        try:
            return self._learner.parameters.loss(examples, objective)
        except NotFiniteError:
            self._explain(examples.X)

    def gradients(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        loss: Loss | None = None,
        l2: float = 0.0,
        sample_weight: ArrayLike | None = None,
        per_row: bool = True,
    ) -> Gradients:
        """Return what `loss` does, with its derivatives. `per_row=False` saves time and memory."""
        objective = self._objective(loss, l2)
        examples, single = as_examples(self._architecture, objective.loss, X, y, sample_weight)
        if examples.indices is not None:  # rows of weight zero have their own deltas too
            mean = examples.mean_weight * examples.size / examples.X.shape[0]
            examples = examples._replace(indices=None, mean_weight=mean)
        return self._differentiate(examples, objective, single, per_row)

    def backward(
        self, X: ArrayLike, output_gradient: ArrayLike, *, per_row: bool = True
    ) -> Gradients:
        """Return the gradients of a loss of your own, from its derivatives by the outputs.

        They are summed over rows, as by autograd. `.loss` is `Σ output_gradient · outputs`.
        """
        (rows, y, *_), single = as_examples(self._architecture, "given", X, output_gradient)
        summed = Examples(rows, y, None, 1 / len(y))
        return self._differentiate(summed, Objective("given"), single, per_row)

    def _differentiate(
        self, examples: Examples, objective: Objective, single: bool, per_row: bool
    ) -> Gradients:
        try:
            found = self._learner.parameters.gradient(examples, objective, bool(per_row))
        except NotFiniteError:
            self._explain(examples.X)
        deltas, inputs = found.deltas, found.inputs
        if single and deltas is not None and inputs is not None:
            deltas, inputs = [delta[0] for delta in deltas], inputs[0]
        weights, biases = self._architecture.split(found.values)
        return Gradients(found.loss, weights, biases, deltas and [None, *deltas], inputs)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        epochs: int = 100,
        batch_size: int | Literal["auto"] | None = "auto",
        optimizer: Optimizer | None = None,
        loss: Loss | None = None,
        l2: float = 0.0,
        sample_weight: ArrayLike | None = None,
        shuffle: bool = True,
        validation_data: Sequence[ArrayLike] | None = None,
        patience: int | None = None,
        min_improvement: float = 0.0,
        callback: Callback | None = None,
        verbose: bool | None = None,
    ) -> History:
        """Train, going on from the present weights, optimiser and random stream.

        `y`, `loss`, `l2` and `sample_weight` are those of `Network.loss`.

        Args:
            batch_size: None is the full batch; "auto" is 64, or the full batch under L-BFGS.
            optimizer: By default the last one used, at first `Adam()`. New settings keep the
                moments, and another kind resets them. A schedule passed here starts afresh.
            validation_data: `(X, y)` or `(X, y, sample_weight)`, whose loss each epoch records.
            patience: Stop after so many epochs in a row that lower the best validation loss by no
                more than `min_improvement`. The fit then ends with the best epoch's weights.
            callback: Called with the history after each epoch. Returning True stops the fit.
            verbose: Whether to show a bar. By default a long fit in a terminal or notebook does.

        Raises:
            InputError: The network is as it was.
            DivergenceError: The network keeps its last finite weights.
        """
        objective = self._objective(loss, l2)
        examples, _ = as_examples(self._architecture, objective.loss, X, y, sample_weight)
        if patience is not None and validation_data is None:
            raise InputError("patience watches the validation loss, so it needs validation_data")
        if min_improvement and patience is None:
            raise InputError("min_improvement has no effect without patience")
        if callback is not None and not callable(callback):
            raise InputTypeError(f"callback must be a function, not {callback!r}")
        return self._learner.fit(
            examples,
            objective,
            epochs=epochs,
            batch_size=batch_size,
            optimizer=optimizer,
            shuffle=shuffle,
            validation=self._validation(validation_data, objective),
            patience=patience,
            tolerance=min_improvement,
            callback=callback,
            verbose=None if verbose is None else bool(verbose),
            check_rows=lambda: require_finite("X", examples.X, self.dtype),
        )

    def _validation(self, data: object, objective: Objective) -> Examples | None:
        if data is None:
            return None
        if not isinstance(data, (tuple, list)) or len(data) not in (2, 3):
            raise InputTypeError("validation_data must be (X, y) or (X, y, sample_weight)")
        examples, _ = as_examples(self._architecture, objective.loss, *data, prefix="validation ")
        require_finite("validation X", examples.X, self.dtype)
        return examples

    def step(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        optimizer: Optimizer | None = None,
        loss: Loss | None = None,
        l2: float = 0.0,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Make one update from these rows, and return their loss before it.

        The options are those of `fit`, except that a schedule which is in use goes on.
        """
        architecture, objective = self._architecture, self._objective(loss, l2)
        examples, _ = as_examples(architecture, objective.loss, X, y, sample_weight)
        require_finite("X", examples.X, architecture.dtype)
        return self._learner.step(examples, objective, optimizer)

    def apply(
        self,
        gradients: Gradients | tuple[Iterable[ArrayLike], Iterable[ArrayLike]],
        optimizer: Optimizer | None = None,
    ) -> None:
        """Make one update by `Gradients`, edited or not, or by a pair `(weights, biases)`."""
        if isinstance(gradients, Gradients):
            gradients = gradients.weights, gradients.biases
        elif not isinstance(gradients, (tuple, list)) or len(gradients) != 2:
            raise InputTypeError("gradients must be Gradients, or a pair (weights, biases)")
        self._learner.apply(layers.flatten(self._architecture, *gradients), optimizer)

    def _objective(self, loss: Loss | None, l2: float) -> Objective:
        if loss is None and type(l2) is float and not l2:
            return self._default_objective
        return objective_for(self.output, loss, l2)

    def _explain(self, rows: Rows) -> NoReturn:
        """Say why the engine met a value that is not finite."""
        require_finite("X", rows, self.dtype)
        raise NumericOverflowError(
            f"the inputs are finite, but a layer, the loss or a gradient overflows {self.dtype}; "
            "scale the data, or see whether training has blown up the weights"
        ) from None

    def copy(self, *, dtype: DTypeLike | None = None, backend: str | None = None) -> Self:
        """Return an independent network with the same state, in another type or engine if asked."""
        state = self._learner.state()
        if dtype is not None:
            target = describe(self.sizes, self.activation, self.output, dtype)
            values = layers.flatten(target, *self._architecture.split(state["values"]))
            state.update(dtype=target.dtype.name, values=values)
        if backend is not None:
            engine_of(resolve(backend))
            state["backend"] = backend
        return self.from_learner(Learner.from_state(state))

    def save(self, path: FilePath, *, training_state: bool = True) -> None:
        """Write a file for `nnc.load` and the C library. An older one survives any failure.

        The training state is the optimiser, its moments, the dropout and the random stream.
        """
        from nnc.saving.networks import save_learner

        save_learner(self._learner, path, training_state)

    def __getstate__(self) -> dict[str, Any]:
        own = ("_architecture", "_width", "_default_objective")
        added = {name: value for name, value in vars(self).items() if name not in own}
        return {"learner": self._learner.state(), "attributes": added}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._attach(Learner.from_state(state["learner"]))

    def __repr__(self) -> str:
        hidden = self.activation[0] if len(set(self.activation)) == 1 else list(self.activation)
        shown = {"activation": hidden, "output": self.output, "dropout": self.dropout}
        shown |= {"dtype": self.dtype.name, "backend": self.backend}
        keywords = ", ".join(f"{name}={value!r}" for name, value in shown.items() if value)
        return f"{type(self).__name__}({list(self.sizes)}, {keywords})"


if has_native():
    from nnc._native import shorten_predict

    shorten_predict(Network, Learner)
