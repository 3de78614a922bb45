"""What an engine does, and the plain data that it is told with.

`nnc._native` and `nnc.reference` both implement `Engine`. Engines do arithmetic and trust their
arguments; the layers above check the user's input and word the errors.

Parameters, gradients and moments cross this boundary as one flat vector: for each layer its
weights, `(fan_out, fan_in)` row by row, then its biases; and last, the embeddings.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

# The order of these names is that of the enumerations in the C library.
ACTIVATIONS = (
    "linear",
    "sigmoid",
    "tanh",
    "relu",
    "leaky_relu",
    "elu",
    "gelu",
    "silu",
    "softplus",
    "softmax",
    "exp",
)
LOSSES = ("squared", "cross_entropy", "absolute", "huber", "quantile", "poisson", "given")


class NotFiniteError(ArithmeticError):
    """Some z, loss or updated parameter is NaN or infinite. The caller finds out why."""


class UnreadableError(TypeError):
    """`predict` or `jacobian` was handed something other than rows that it can read in place."""


WAVES, MIXTURES, WAVE_GAIN = 16, 3, 4


class Input(NamedTuple):
    """How the input stage turns one column into values for the first dense layer.

    A category arrives as its index and gives a one-hot vector, which is all zeros for NaN.
    A number gives x, which is itself or 0 for NaN; then its embedding, if it has one; and then,
    with `flags_missing`, whether it was NaN.

    The embedding is `MIXTURES` weighted sums of `WAVES` cosines of
    `2π (WAVE_GAIN · frequency · x + phase)`. It learns the frequencies, the phases and each sum's
    weights, and none of them decays. The gain makes the frequencies learn faster than the rest.
    """

    categories: int = 0  # 0 for a number
    flags_missing: bool = False
    embedded: bool = False

    @property
    def width(self) -> int:
        """How many values the column becomes."""
        return self.categories or 1 + MIXTURES * self.embedded + self.flags_missing


class Architecture(NamedTuple):
    """A network without its parameters."""

    sizes: tuple[int, ...]
    activations: tuple[str, ...]  # one for each layer after the input; the last is the output
    dtype: np.dtype[Any]
    inputs: tuple[Input, ...] | None = None  # an input stage, whose widths sum to sizes[0]

    @property
    def columns(self) -> int:
        """The width of the rows that the network reads."""
        return self.sizes[0] if self.inputs is None else len(self.inputs)

    @property
    def parameter_count(self) -> int:
        """The length of the flat vector."""
        layers = sum((a + 1) * b for a, b in zip(self.sizes, self.sizes[1:], strict=False))
        return layers + self._embedded_columns * (2 + MIXTURES) * WAVES

    @property
    def _embedded_columns(self) -> int:
        return sum(column.embedded for column in self.inputs or ())

    def embeddings(self, values: Array) -> Array:
        """Return a view of a flat vector's end: (embedded columns, 2 + MIXTURES, WAVES)."""
        shape = (self._embedded_columns, 2 + MIXTURES, WAVES)
        return values[len(values) - shape[0] * shape[1] * shape[2] :].reshape(shape)

    def split(self, values: Array) -> tuple[list[Array], list[Array]]:
        """Return views of the weights and of the biases in a flat vector."""
        weights, biases, start = [], [], 0
        for fan_in, fan_out in zip(self.sizes, self.sizes[1:], strict=False):
            middle = start + fan_out * fan_in
            weights.append(values[start:middle].reshape(fan_out, fan_in))
            start = middle + fan_out
            biases.append(values[middle:start])
        return weights, biases


class Scaling(NamedTuple):
    """Brings raw columns to a network's scale, in float64 and before any cast.

    `u = (x − centre) · (1 / scale)`; then, where `soft_clip` is positive, and with u within ±1e9,
    `u / √(1 + (u / soft_clip)²)`. NaN stays NaN, and infinity raises `NotFiniteError`.
    Each field is a contiguous float64 array with a value for each column.
    """

    centre: Array
    scale: Array
    soft_clip: Array


class SparseRows(NamedTuple):
    """Compressed sparse rows, each with its positions in rising order."""

    data: Array  # contiguous float32 or float64
    indices: Array  # contiguous int32
    indptr: Array  # contiguous int64
    shape: tuple[int, int]
    longest: int  # no row stores more values


# A 2-D array of booleans, integers or floats of up to 64 bits, with any strides and byte order.
type Rows = Array | SparseRows


class Examples(NamedTuple):
    """Rows with their targets. Every array is read in place, like `Rows`."""

    X: Rows
    y: Array  # targets (rows, outputs), or class indices (rows,)
    weights: Array | None = None  # (rows,)
    mean_weight: float = 1.0  # over the rows that take part
    indices: Array | None = None  # contiguous int64: the rows that take part, if not all do
    scaling: Scaling | None = None  # applied to X as it is read

    @property
    def size(self) -> int:
        """How many rows take part."""
        return int(self.X.shape[0] if self.indices is None else len(self.indices))


class Objective(NamedTuple):
    """The function to minimise.

    Under the loss "given", `y` is the derivative by the outputs, and a row's loss is `Σ y·ŷ`.
    """

    loss: str
    parameter: float = 0.0  # Huber's delta, or the quantile
    l2: float = 0.0


class Rule(NamedTuple):
    """How a gradient moves the parameters: as `torch.optim.SGD` or `AdamW`, sparing biases."""

    adam: bool
    beta1: float = 0.0  # or SGD's momentum; at 0, SGD leaves its moments alone
    beta2: float = 0.0
    epsilon: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0
    clip_norm: float = 0.0  # if positive, a longer gradient, L2 included, is scaled to this length


class Batches(NamedTuple):
    """How an epoch is cut up. `nnc.random` defines the order and the dropout masks."""

    size: int
    shuffle: bool
    seed: int
    dropout: float = 0.0  # after every hidden layer


class Cursor(NamedTuple):
    """Where training stands."""

    step: int  # of the network's life: the counter of its random stream
    batch: int = 0  # within the epoch
    loss: float = 0.0  # the epoch's, so far


class Gradient(NamedTuple):
    """The objective, its gradient and, if asked for, the derivatives of each row's own loss."""

    loss: float
    values: Array  # flat
    deltas: list[Array] | None  # for layers 1 and up, (rows, units), without the row's weight
    inputs: Array | None  # (rows, sizes[0]), likewise


class Moments(NamedTuple):
    """An optimiser's memory."""

    updates: int
    first: Array  # flat; SGD's velocity
    second: Array  # flat


class Parameters(Protocol):
    """A network's values. Immutable, so any thread may use one while another trains from it.

    Every method that runs rows raises `NotFiniteError` if a z is not finite, as it is after an
    input that is not, and answers Ctrl-C promptly. Results have the network's type. Only the native
    engine gives a row the same bits in any batch; the reference rounds as its BLAS does.
    """

    def __init__(self, architecture: Architecture, values: Array) -> None: ...

    def values(self) -> Array:
        """Return a new flat vector."""

    def predict(self, X: object, /) -> Array:
        """Return the outputs of `Rows`, or of a 1-D row.

        It checks its own argument, for speed, and raises `UnreadableError` unless `X` is
        `SparseRows` or exactly an `ndarray`, of a readable type and the right width.
        """

    def predict_into(self, X: object, out: Array, /) -> Array:
        """Return the same in `out`.

        That is unreadable unless it is a writable, aligned, C-contiguous array of the result's type
        and shape, whose memory lies clear of `X`.
        """

    def inputs(self, X: Rows) -> Array:
        """Return a[0]: what the input stage makes of the rows."""

    def scores(self, X: Rows) -> Array:
        """Return the last layer's z."""

    def trace(self, X: Rows) -> tuple[list[Array], list[Array]]:
        """Return z and a for layers 1 and up."""

    def jacobian(self, X: object, /) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives by the columns: (rows, outputs, columns).

        Takes, and refuses, what `predict` does. The derivative by a category, or by a missing
        number, is 0.
        """

    def loss(self, examples: Examples, objective: Objective) -> float:
        """Return `Σ w·loss / (rows · mean_weight)` plus the L2 penalty."""

    def gradient(self, examples: Examples, objective: Objective, per_row: bool) -> Gradient:
        """Return the same with its gradient."""


class Trainer(Protocol):
    """An optimiser's moments, at first zero, and the means to take steps. For one thread at a time.

    After `NotFiniteError` the moments are garbage, and the trainer is to be dropped.
    """

    def __init__(self, like: Any, moments: Moments | None = None) -> None:
        """Prepare for parameters of the same engine and architecture as `like`."""

    def moments(self) -> Moments:
        """Return a copy of the moments."""

    def copy(self) -> Self:
        """Return a trainer that goes on from the same moments."""

    def run(
        self,
        start: Any,
        examples: Examples,
        objective: Objective,
        rule: Rule,
        batches: Batches,
        cursor: Cursor,
        rates: Array,
        seconds: float,
    ) -> tuple[Parameters, Cursor, list[float]]:
        """Take a step for each learning rate (float64), across epochs, or fewer once time is up.

        Returns new parameters, the new cursor, and the loss of each epoch that ended. That is the
        L2 penalty at the epoch's start, plus `Σ w·loss / (rows · mean_weight)` with each row's loss
        as its batch found it. A batch's gradient divides by its own rows times `mean_weight`.

        At least one step is taken, unless Ctrl-C arrives during a long first step, which then
        changes nothing.
        """

    def apply(self, start: Any, gradient: Array, rule: Rule, rate: float) -> Parameters:
        """Return the parameters after one update by a flat gradient."""


class Ensemble(Protocol):
    """Raw columns in, the user's units out: `offset + scale · (mean of the members' outputs)`.

    Immutable. Members share one architecture; `scale`, `offset` and all results are float64.
    """

    def __init__(
        self, scaling: Scaling, members: Sequence[Any], scale: Array, offset: Array
    ) -> None: ...

    def predict(self, X: object, /) -> Array:
        """Return the outputs. Takes, and refuses, what `Parameters.predict` does."""

    def jacobian(self, X: object, /) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives by the raw columns."""


class Engine(Protocol):
    """The module `nnc._native` or `nnc.reference`."""

    @property
    def Parameters(self) -> type[Parameters]: ...  # noqa: N802

    @property
    def Trainer(self) -> type[Trainer]: ...  # noqa: N802

    @property
    def Ensemble(self) -> type[Ensemble]: ...  # noqa: N802

    def scale_rows(self, scaling: Scaling, X: Rows, out: Array) -> None:
        """Write the scaled rows to `out`, a C-contiguous float32 or float64 array."""

    def isa(self) -> str:
        """Name the instruction set that new parameters will use."""

    def threads(self) -> int:
        """Return the most threads that one call uses."""

    def set_threads(self, count: int) -> None:
        """Change that number."""
