"""Each steep hidden unit is a half-plane. The output counts them, against a threshold."""

import matplotlib.pyplot as plt
import numpy as np

import nnc

STEEP = 1000
# A unit is on where bias + w·x > 0: above a floor, and above either side of a V.
half_planes = np.array([[0.0, 0.0, 1.0], [1.0, 1.0, 1.0], [1.0, -1.0, 1.0]])
X = np.random.default_rng(0).uniform(-3, 3, (120, 2))
units_on = (half_planes[:, 0] + X @ half_planes[:, 1:].T > 0).sum(axis=1)

figure, axes = plt.subplots(1, 3, figsize=(12, 3.1), layout="constrained")
for ax, threshold, name in zip(
    axes, [0.5, 2.5, 7], ["union", "intersection", "nowhere"], strict=True
):
    net = nnc.Network.from_theta([STEEP * half_planes, [[-threshold, 1, 1, 1]]])
    classes = net.classify(X)
    assert (classes == (units_on > threshold)).all()
    print(f"threshold {threshold}: class 1 has {classes.sum()} of {len(X)} points ({name})")
    nnc.plot.decision_boundary(net, X, classes, hidden_lines=True, ax=ax)
    ax.set_title(f"threshold {threshold}: {name}")
figure.savefig("regions.png")
