"""A sigmoid's slope is at most ¼, and ten of them starve the first layer. ReLU's slope is 1."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import nnc

X, y = make_moons(500, noise=0.15, random_state=0)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
ratio, accuracy = {}, {}
for name in "sigmoid", "relu":
    net = nnc.Network([2, *[16] * 10, 1], activation=name, output="sigmoid", seed=0)
    first, *_, last = map(np.linalg.norm, net.gradients(X, y).weights)
    nnc.plot.gradient_flow(net, X, y, label=name, ax=left)

    # Plain gradient descent, whose steps are as small as the gradient. Adam would rescale them.
    history = net.fit(X, y, epochs=100, optimizer=nnc.SGD(nnc.CosineDecay(0.05)))
    nnc.plot.history(history, label=name, ax=right)

    ratio[name], accuracy[name] = first / last, np.mean(net.classify(X) == y)
    print(f"{name}: the first layer's gradient is {ratio[name]:.0e} of the last's;", end=" ")
    print(f"after training, {accuracy[name]:.0%} right")

left.set_title("before training")
right.set_title("training")
figure.savefig("vanishing_gradient.png")

assert ratio["sigmoid"] < 1e-5 < 0.01 < ratio["relu"]
assert accuracy["sigmoid"] < 0.6 < 0.95 < accuracy["relu"]
