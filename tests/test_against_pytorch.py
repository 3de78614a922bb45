"""In float64, outputs, gradients and whole runs of training agree with PyTorch to 1e-9."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import HIDDEN, OUTPUTS_AND_LOSSES, data, flat, random_network

import nnc


def assert_close(found, expected):
    assert_allclose(found, expected.detach().numpy(), rtol=1e-9, atol=1e-11)


class Twin:
    """The same network in PyTorch."""

    def __init__(self, torch, net):
        self.torch, self.names = torch, (*net.activation, net.output)
        self.weights = [torch.tensor(W, requires_grad=True) for W in net.weights]
        self.biases = [torch.tensor(b, requires_grad=True) for b in net.biases]
        self.parameters = self.weights + self.biases

    def __call__(self, a):
        functional = self.torch.nn.functional
        special = {"linear": lambda z: z, "exp": self.torch.exp, "softmax": lambda z: z.softmax(-1)}
        for name, W, b in zip(self.names, self.weights, self.biases, strict=True):
            self.z = functional.linear(a, W, b)
            a = (special.get(name) or getattr(functional, name))(self.z)
        return a

    def row_losses(self, X, y, loss):
        functional, a = self.torch.nn.functional, self(X)
        each = {"reduction": "none"}
        if loss == "cross_entropy" and self.names[-1] == "softmax":
            return functional.cross_entropy(self.z, y, **each)
        if loss == "cross_entropy":
            terms = functional.binary_cross_entropy_with_logits(self.z, y, **each)
        elif loss == "squared":
            terms = functional.mse_loss(a, y, **each) / 2
        elif loss == "absolute":
            terms = functional.l1_loss(a, y, **each)
        elif loss == "poisson":
            terms = functional.poisson_nll_loss(self.z, y, **each)
        elif isinstance(loss, nnc.Huber):
            terms = functional.huber_loss(a, y, delta=loss.delta, **each)
        else:
            terms = self.torch.maximum(loss.q * (y - a), (loss.q - 1) * (y - a))
        return terms.sum(1)

    def penalty(self, l2):
        return l2 / 2 * sum((W**2).sum() for W in self.weights)

    def flat(self, tensors):
        return self.torch.cat([tensor.ravel() for tensor in tensors])


@pytest.mark.parametrize("activation", HIDDEN)
@pytest.mark.parametrize(("output", "loss"), OUTPUTS_AND_LOSSES, ids=str)
def test_outputs_and_gradients(torch, activation, output, loss, backend):
    net = random_network(activation=activation, output=output, dtype="float64", backend=backend)
    twin, (X, y) = Twin(torch, net), data()
    w = np.random.default_rng(1).uniform(0, 2, len(X))
    w[::7] = 0
    rows = torch.tensor(X, requires_grad=True)
    assert_close(net.predict(X), twin(rows))

    found = net.gradients(X, y, loss=loss, l2=0.1, sample_weight=w)
    losses = twin.row_losses(rows, torch.tensor(y), loss)
    total = losses @ torch.tensor(w / w.sum()) + twin.penalty(0.1)
    inputs, last_delta = torch.autograd.grad(losses.sum(), [rows, twin.z], retain_graph=True)
    assert_close(found.loss, total)
    assert_close(net.loss(X, y, loss=loss, l2=0.1, sample_weight=w), total)
    assert_close(flat(found), twin.flat(torch.autograd.grad(total, twin.parameters)))
    assert_close(found.inputs, inputs)
    assert_close(found.deltas[-1], last_delta)


@pytest.mark.parametrize("output", ["linear", "softmax", "exp", "gelu"])
@pytest.mark.parametrize("sizes", [(4, 7, 3), (4, 6, 6, 9), (4, 2)])
def test_backward_and_jacobian(torch, sizes, output, backend):
    net = random_network(sizes, activation="silu", output=output, dtype="float64", backend=backend)
    twin, (X, upstream) = Twin(torch, net), data(6, 4, sizes[-1])
    rows = torch.tensor(X, requires_grad=True)
    *expected, inputs = torch.autograd.grad(
        twin(rows), [*twin.parameters, rows], torch.tensor(upstream)
    )
    found = net.backward(X, upstream)
    assert_close(flat(found), twin.flat(expected))
    assert_close(found.inputs, inputs)
    jacobians = [torch.autograd.functional.jacobian(twin, row) for row in rows]
    assert_close(net.jacobian(X), torch.stack(jacobians))


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "elu"])
def test_slopes_at_the_kink(torch, activation, backend):
    net = nnc.Network([2, 3, 1], activation=activation, dtype="float64", seed=0, backend=backend)
    expected = torch.autograd.functional.jacobian(Twin(torch, net), torch.zeros(2).double())
    assert_close(net.jacobian([0, 0]), expected)


OPTIMIZERS = [
    nnc.SGD(0.1),
    nnc.SGD(0.05, momentum=0.9, weight_decay=0.01),
    nnc.SGD(0.05, momentum=0.8, nesterov=True, weight_decay=0.01),
    nnc.SGD(0.1, momentum=0.5, clip_norm=0.2),
    nnc.Adam(),
    nnc.Adam(0.01, 0.8, 0.95, 1e-4, weight_decay=0.1),
    nnc.Adam(0.01, clip_norm=0.2),
]


@pytest.mark.parametrize("way", ["fit", "step", "apply"])
@pytest.mark.parametrize("settings", OPTIMIZERS, ids=range(len(OPTIMIZERS)))
def test_a_hundred_steps(torch, settings, way, backend):
    net = random_network(activation="tanh", output="softmax", dtype="float64", backend=backend)
    twin, (X, y) = Twin(torch, net), data(50)
    groups = [
        {"params": twin.weights, "weight_decay": settings.weight_decay},
        {"params": twin.biases, "weight_decay": 0},
    ]
    if isinstance(settings, nnc.SGD):
        optimizer = torch.optim.SGD(
            groups, settings.learning_rate, settings.momentum, nesterov=settings.nesterov
        )
    else:
        betas = settings.beta1, settings.beta2
        optimizer = torch.optim.AdamW(groups, settings.learning_rate, betas, settings.epsilon)

    if way == "fit":
        net.fit(X, y, epochs=25, batch_size=16, optimizer=settings, l2=0.02, shuffle=False)
    for start in [0, 16, 32, 48] * 25:
        batch = X[start : start + 16], y[start : start + 16]
        optimizer.zero_grad()
        loss = twin.row_losses(*map(torch.tensor, batch), "cross_entropy").mean()
        (loss + twin.penalty(0.02)).backward()
        if settings.clip_norm:  # by hand, as PyTorch's adds 1e-6 to the length
            length = twin.flat(tensor.grad for tensor in twin.parameters).norm()
            for tensor in twin.parameters:
                tensor.grad *= min(1, settings.clip_norm / length)
        optimizer.step()
        if way == "step":
            net.step(*batch, optimizer=settings, l2=0.02)
        elif way == "apply":
            net.apply(net.gradients(*batch, l2=0.02), settings)
    assert_close(flat(net), twin.flat(twin.parameters))
