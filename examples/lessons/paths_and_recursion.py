"""A deep gradient is a sum over paths. Backpropagation gets that sum without listing them."""

from itertools import pairwise, product

import matplotlib.pyplot as plt
import numpy as np

import nnc

sizes = [2, 2, 2, 2, 1]
net = nnc.Network.from_theta(
    [
        [[0.1, 0.8, -0.4], [-0.2, -0.6, 0.9]],
        [[0.0, 1.5, -1.0], [0.3, 2.0, 0.5]],
        [[-0.5, 1.0, 2.0], [0.2, -1.5, 1.0]],
        [[0.1, 2.0, -1.0]],
    ]
)
x, y = np.array([1.0, 0.5]), 0.0
W, a = net.weights, net.forward(x).a
slope = [layer * (1 - layer) for layer in a]  # a sigmoid's g′(z) is a·(1 − a)
error = a[-1] - y  # the derivative of ½(ŷ − y)² by ŷ

# The gradient of W[0][0, 0], which feeds unit 0 of layer 1: one product for each way on from there.
paths, by_paths = [(0, *rest) for rest in product(*map(range, sizes[2:]))], 0.0
for path in paths:
    term = x[0] * slope[1][0] * error[0]
    for layer, (unit, following) in enumerate(pairwise(path), start=1):
        term *= W[layer][following, unit] * slope[layer + 1][following]
    print(f"units {path}: {term:+.6f}")
    by_paths += term

# The paths share their ends. ε[l], the derivative by a[l], sums all that lies beyond a unit.
epsilon = error
for layer in reversed(range(len(W))):
    delta = epsilon * slope[layer + 1]
    epsilon = W[layer].T @ delta
by_recursion = delta[0] * x[0]

backprop = net.gradients(x, y, loss="squared")
print(f"sum over paths:     {by_paths:+.6f}")
print(f"recursion:          {by_recursion:+.6f}")
print(f"net.gradients:      {backprop.weights[0][0, 0]:+.6f}")
np.testing.assert_allclose([by_paths, by_recursion], backprop.weights[0][0, 0])
np.testing.assert_allclose(epsilon, backprop.inputs)

figure, (left, right) = plt.subplots(
    1, 2, figsize=(12, 3.6), layout="constrained", width_ratios=[5, 2]
)
nnc.plot.network(net, x, ax=left)
depths, width = np.arange(1, 11), 10
right.semilogy(depths, width**depths, "o-", label="paths")
right.semilogy(depths, 2 * width + (depths - 1) * width**2, "^--", label="the recursion")
right.set(xlabel="hidden layers of 10 units", ylabel="terms to add, for one input")
right.legend(frameon=False)
figure.savefig("paths_and_recursion.png")
