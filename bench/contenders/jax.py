# mypy: allow-untyped-calls
"""JAX with optax: a whole fit is one compiled scan, on donated buffers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax  # type: ignore[import-untyped]

from bench.cases import HUBER_DELTA, LEARNING_RATE, MOMENTUM, QUANTILE, Case, Layers, Problem
from bench.contenders import Entry, unchanged

jax.config.update("jax_cpu_enable_async_dispatch", False)  # spares each call a change of thread

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    **{n: getattr(jax.nn, n) for n in ("sigmoid", "relu", "leaky_relu", "elu", "silu", "softplus")},
    "linear": unchanged,
    "tanh": jnp.tanh,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "softmax": jax.nn.softmax,
    "exp": jnp.exp,
}
LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "squared": optax.l2_loss,
    "softmax": optax.softmax_cross_entropy_with_integer_labels,
    "sigmoid": optax.sigmoid_binary_cross_entropy,
    "absolute": lambda z, y: jnp.abs(z - y),
    "huber": partial(optax.huber_loss, delta=HUBER_DELTA),
    "quantile": lambda z, y: jnp.maximum(QUANTILE * (y - z), (QUANTILE - 1) * (y - z)),
    "poisson": lambda z, y: jnp.exp(z) - y * z,
}


def _start(problem: Problem) -> tuple[Any, Callable[[Any], Any]]:
    """Return the parameters, and the function that loads rows."""
    jax.config.update("jax_enable_x64", problem.case.dtype == "float64")
    parameters = [(jnp.array(W.T), jnp.array(b)) for W, b in problem.layers]
    return parameters, lambda X: jax.device_put(np.asarray(X, problem.case.dtype))


def _layers(parameters: Any) -> Layers:
    return [(np.array(W).T, np.array(b)) for W, b in parameters]


def _scores(case: Case, parameters: Any, a: Any, key: Any = None) -> Any:
    for layer, (W, b) in enumerate(parameters[:-1]):
        a = ACTIVATIONS[case.activation](a @ W + b)
        if key is not None:
            kept = jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - case.dropout, a.shape)
            a = jnp.where(kept, a / (1 - case.dropout), 0)
    W, b = parameters[-1]
    return a @ W + b


def _outputs(case: Case, parameters: Any, X: Any) -> Any:
    return ACTIVATIONS[case.output](_scores(case, parameters, X))


def _loss(case: Case, parameters: Any, X: Any, y: Any, key: Any = None) -> Any:
    name = case.output if case.loss_name == "cross_entropy" else case.loss_name
    return LOSSES[name](_scores(case, parameters, X, key), y).sum() / len(X)


def _optimizer(case: Case) -> Any:
    if case.optimizer == "SGD":
        return optax.sgd(LEARNING_RATE, MOMENTUM)
    return optax.adam(LEARNING_RATE) if case.optimizer == "Adam" else optax.lbfgs()


def _update(case: Case, state: Any, X: Any, y: Any, key: Any = None) -> tuple[Any, Any]:
    parameters, moments = state
    objective, extras = partial(_loss, case, X=X, y=y, key=key), {}
    if case.optimizer == "L-BFGS":
        loss, gradient = optax.value_and_grad_from_state(objective)(parameters, state=moments)
        extras = {"value": loss, "grad": gradient, "value_fn": objective}
    else:
        loss, gradient = jax.value_and_grad(objective)(parameters)
    change, moments = _optimizer(case).update(gradient, moments, parameters, **extras)
    return (optax.apply_updates(parameters, change), moments), loss


def _training(problem: Problem, train: Any, draw: Callable[[], Any]) -> Entry:
    """Compile `train(state, X, y, draw())`, and carry its state from call to call."""
    parameters, load = _start(problem)
    state, y = (parameters, _optimizer(problem.case).init(parameters)), jnp.array(problem.y)
    goes_on = problem.case.optimizer != "L-BFGS"
    compiled = jax.jit(train, donate_argnums=0 if goes_on else ())

    def call(X: Any) -> Any:
        nonlocal state
        trained, losses = compiled(state, X, y, draw())
        losses.block_until_ready()
        if goes_on:
            state = trained
        return trained[0]

    return Entry(call, load, _layers)


def fit(problem: Problem) -> Iterator[Entry]:
    case, rng = problem.case, np.random.default_rng(0)
    indices = np.tile(np.arange(case.rows, dtype=np.int32), (case.epochs, 1))

    def shuffle() -> Any:  # NumPy does this many times faster than XLA
        orders = rng.permuted(indices, axis=1) if case.batch < case.rows else indices
        return orders.reshape(case.epochs, -1, case.batch)

    def train(state: Any, X: Any, y: Any, orders: Any) -> Any:
        def batch(state: Any, rows: Any) -> Any:
            key = jax.random.key(rows[0]) if case.dropout else None
            if case.batch == case.rows:
                return _update(case, state, X, y, key)
            return _update(case, state, X[rows], y[rows], key)

        def epoch(state: Any, order: Any) -> Any:
            state, losses = jax.lax.scan(batch, state, order)
            if case.validation:
                return state, _loss(case, state[0], *problem.validation)
            return state, losses.mean()

        return jax.lax.scan(epoch, state, orders)

    yield _training(problem, train, shuffle)


def step(problem: Problem) -> Iterator[Entry]:
    yield _training(problem, partial(_update, problem.case), lambda: None)


def predict(problem: Problem) -> Iterator[Entry]:
    parameters, load = _start(problem)
    compiled = jax.jit(lambda X: _outputs(problem.case, parameters, X))
    yield Entry(lambda X: compiled(X).block_until_ready(), load)


def _differentiating(problem: Problem, objective: Any) -> Entry:
    parameters, load = _start(problem)
    wanted = (0, 1) if problem.case.per_row else (0,)
    compiled, y = jax.jit(jax.value_and_grad(objective, wanted)), jnp.array(problem.y)

    def call(X: Any) -> Any:
        value, gradient = compiled(parameters, X, y)
        value.block_until_ready()
        return gradient[0]

    return Entry(call, load, _layers)


def gradients(problem: Problem) -> Iterator[Entry]:
    yield _differentiating(problem, partial(_loss, problem.case))


def backward(problem: Problem) -> Iterator[Entry]:
    yield _differentiating(problem, lambda p, X, y: jnp.vdot(_outputs(problem.case, p, X), y))


def jacobian(problem: Problem) -> Iterator[Entry]:
    parameters, load = _start(problem)
    outputs = partial(_outputs, problem.case, parameters)

    def entry(mode: Any) -> Entry:
        compiled = jax.jit(lambda x: (outputs(x), mode(outputs)(x)))
        return Entry(lambda x: jax.block_until_ready(compiled(x)), lambda X: load(X[0]))

    yield from map(entry, (jax.jacfwd, jax.jacrev))
