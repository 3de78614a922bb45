"""PyTorch: functional calls, which spare it the modules' overhead, and fused optimisers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.cases import HUBER_DELTA, LEARNING_RATE, MOMENTUM, QUANTILE, Layers, Problem
from bench.contenders import Entry, unchanged

torch.manual_seed(0)

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": unchanged,
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
    "relu": torch.relu_,
    "leaky_relu": functional.leaky_relu_,
    "elu": functional.elu_,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "softplus": functional.softplus,
    "softmax": partial(torch.softmax, dim=1),
    "exp": torch.exp_,
}
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "squared": lambda z, y: functional.mse_loss(z, y) * (z.shape[1] / 2),
    "softmax": functional.cross_entropy,
    "sigmoid": lambda z, y: functional.binary_cross_entropy_with_logits(z, y) * z.shape[1],
    "absolute": lambda z, y: functional.l1_loss(z, y) * z.shape[1],
    "huber": lambda z, y: functional.huber_loss(z, y, delta=HUBER_DELTA) * z.shape[1],
    "quantile": lambda z, y: (
        functional.leaky_relu(y - z, 1 - 1 / QUANTILE).sum() * QUANTILE / len(z)
    ),
    "poisson": lambda z, y: functional.poisson_nll_loss(z, y) * z.shape[1],
}
OPTIMIZERS: dict[str, Any] = {
    "Adam": partial(torch.optim.Adam, lr=LEARNING_RATE, fused=True),
    "SGD": partial(torch.optim.SGD, lr=LEARNING_RATE, momentum=MOMENTUM, fused=True),
}


class _Model:
    def __init__(self, problem: Problem) -> None:
        self.case = case = problem.case
        learns = case.job != "predict"
        self.layers = [[torch.tensor(p, requires_grad=learns) for p in ps] for ps in problem.layers]
        self.parameters = [p for layer in self.layers for p in layer]
        self.hidden, self.output = ACTIVATIONS[case.activation], ACTIVATIONS[case.output]
        self.loss = LOSSES[case.output if case.loss_name == "cross_entropy" else case.loss_name]
        self.y = torch.from_numpy(problem.y)

    def load(self, X: Any) -> Tensor:
        rows = torch.as_tensor(X, dtype=self.parameters[0].dtype)
        return rows.requires_grad_() if self.case.per_row else rows

    def derivatives(self, result: Tensor, X: Tensor, by_result: Tensor | None = None) -> Any:
        wanted = [*self.parameters, X] if self.case.per_row else self.parameters
        return torch.autograd.grad(result, wanted, by_result)[: len(self.parameters)]

    def scores(self, a: Tensor, dropout: float = 0.0) -> Tensor:
        for W, b in self.layers[:-1]:
            a = self.hidden(functional.linear(a, W, b))
            if dropout:
                a = functional.dropout(a, dropout)
        return functional.linear(a, *self.layers[-1])

    def backpropagate(self, optimizer: Any, X: Tensor, y: Tensor) -> Any:
        optimizer.zero_grad()
        loss: Any = self.loss(self.scores(X, self.case.dropout), y)
        loss.backward()
        return loss


def _layers(tensors: Any) -> Layers:
    arrays = [tensor.detach().numpy().copy() for tensor in tensors]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _lbfgs(problem: Problem, X: Tensor) -> Any:
    model, iterations = _Model(problem), problem.case.epochs
    optimizer: Any = torch.optim.LBFGS(
        model.parameters,
        max_iter=iterations,
        max_eval=20 * iterations,
        history_size=10,
        line_search_fn="strong_wolfe",
    )
    optimizer.step(partial(model.backpropagate, optimizer, X, model.y))
    return model.parameters


def fit(problem: Problem) -> Iterator[Entry]:
    case, model = problem.case, _Model(problem)
    if case.optimizer == "L-BFGS":
        yield Entry(partial(_lbfgs, problem), model.load, _layers)
        return
    optimizer = OPTIMIZERS[case.optimizer](model.parameters)
    X_held, y_held = map(torch.from_numpy, problem.validation)

    def batches(X: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        if case.batch == case.rows:
            yield X, model.y
        else:
            for rows in torch.randperm(case.rows).view(-1, case.batch):
                yield X.index_select(0, rows), model.y.index_select(0, rows)

    def call(X: Tensor) -> Any:
        for _ in range(case.epochs):
            for batch in batches(X):
                model.backpropagate(optimizer, *batch)
                optimizer.step()
            if case.validation:
                with torch.inference_mode():
                    model.loss(model.scores(X_held), y_held)
        return model.parameters

    yield Entry(call, model.load, _layers)


step = fit


def predict(problem: Problem) -> Iterator[Entry]:
    model = _Model(problem)

    def outputs(X: Tensor) -> Tensor:
        return model.output(model.scores(X))

    def inferred(X: Tensor) -> Tensor:
        with torch.inference_mode():
            return outputs(X)

    # No tensor wants a gradient, so entering the mode can cost more than it saves.
    yield from (Entry(call, model.load, Tensor.numpy) for call in (inferred, outputs))


def gradients(problem: Problem) -> Iterator[Entry]:
    model = _Model(problem)

    def call(X: Tensor) -> Any:
        return model.derivatives(model.loss(model.scores(X), model.y), X)

    yield Entry(call, model.load, _layers)


def backward(problem: Problem) -> Iterator[Entry]:
    model = _Model(problem)

    def call(X: Tensor) -> Any:
        return model.derivatives(model.output(model.scores(X)), X, model.y)

    yield Entry(call, model.load, _layers)
