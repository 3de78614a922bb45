"""A curved boundary needs products of the inputs, or a hidden layer. Only the layer scales."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import nnc

X, y = make_circles(300, noise=0.09, factor=0.4, random_state=0)
first, second = np.triu_indices(2)
with_pairs = np.column_stack([X, X[:, first] * X[:, second]])  # x₀, x₁, x₀², x₀x₁, x₁²


def fit(sizes, X):
    net = nnc.Network(sizes, activation="tanh", output="sigmoid", seed=0)
    net.fit(X, y, epochs=200, optimizer=nnc.Adam(0.05))
    return net, np.mean(net.classify(X) == y)


straight, straight_accuracy = fit([2, 1], X)  # no hidden layer: logistic regression
_, pairs_accuracy = fit([5, 1], with_pairs)
curved, curved_accuracy = fit([2, 4, 1], X)
print(f"logistic regression: {straight_accuracy:.0%} right")
print(f"  with all pairs:    {pairs_accuracy:.0%}")
print(f"four hidden units:   {curved_accuracy:.0%}\n")
assert straight_accuracy < 0.7
assert min(pairs_accuracy, curved_accuracy) > 0.97


def pairs(n):
    return n * (n + 1) // 2


def hidden_weights(n, units=25):
    return (n + 1) * units + units + 1


print("inputs      pairs  weights with 25 hidden units")
for n in 2, 100, 50 * 50:
    print(f"{n:6,} {pairs(n):10,} {hidden_weights(n):8,}")

figure, axes = plt.subplots(1, 3, figsize=(11, 3.3), layout="constrained")
nnc.plot.decision_boundary(straight, X, y, ax=axes[0]).set_title("no hidden layer")
nnc.plot.decision_boundary(curved, X, y, ax=axes[1]).set_title("four hidden units")
n = np.arange(2, 2501)
axes[2].loglog(n, pairs(n), label="all pairs")
axes[2].loglog(n, hidden_weights(n), "--", label="25 hidden units")
axes[2].set(xlabel="inputs", ylabel="weights", title="what the curve costs")
axes[2].legend(frameon=False)
figure.savefig("why_hidden_layers.png")
