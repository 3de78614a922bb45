"""With one hidden layer, the chain rule gives each gradient as a short formula."""

import matplotlib.pyplot as plt
import numpy as np

import nnc

W = np.array([[0.8, -0.4], [-0.6, 0.9]])  # W[k, l] joins input l to hidden unit k
w = np.array([1.2, -0.7])  # w[k] joins hidden unit k to the output
x, y = np.array([1.0, 0.5]), 0.0


def build(W):
    return nnc.Network.from_theta([np.column_stack([[0.1, -0.2], W]), [np.append(0.3, w)]])


net = build(W)
_, h, (y_hat,) = net.forward(x).a
delta = (y_hat - y) * y_hat * (1 - y_hat)  # the derivative of ½(ŷ − y)² by the output's z
by_output = delta * h
by_hidden = np.outer(delta * w * h * (1 - h), x)

backprop = net.gradients(x, y, loss="squared")
np.testing.assert_allclose(backprop.weights[1][0], by_output)
np.testing.assert_allclose(backprop.weights[0], by_hidden)
print(f"h = {h.round(4)}, y_hat = {y_hat:.4f}, delta = {delta:.4f}")
print("by w:", by_output.round(4))
print("by W:", *by_hidden.round(4))

# The gradient is the slope of the loss as that one weight moves.
moves = np.linspace(-4, 4, 81)
losses = [build(W + np.diag([move, 0])).loss(x, y, loss="squared") for move in moves]
near = np.array([-2, 2])

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
nnc.plot.network(net, x, ax=left)
right.plot(W[0, 0] + moves, losses, label="the loss")
right.plot(
    W[0, 0] + near, backprop.loss + by_hidden[0, 0] * near, "--", label="the formula's slope"
)
right.plot(W[0, 0], backprop.loss, "ko")
right.set(xlabel="W[0, 0]", ylabel="½(ŷ − y)²")
right.legend(frameon=False)
figure.savefig("closed_form.png")
