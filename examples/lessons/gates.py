"""One neuron is a logic gate. XNOR takes two layers, whether it is built or learned."""

import matplotlib.pyplot as plt
import numpy as np

import nnc

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AND, OR, NOR = [-30, 20, 20], [-10, 20, 20], [10, -20, -20]  # a bias, then a weight an input
gates = {
    "AND": nnc.Network.from_theta([[AND]]),
    "OR": nnc.Network.from_theta([[OR]]),
    "NOR": nnc.Network.from_theta([[NOR]]),
    "XNOR": nnc.Network.from_theta([[AND, NOR], [OR]]),
}

figure, axes = plt.subplots(
    2, 4, figsize=(13, 5.6), layout="constrained", width_ratios=[1, 1, 1, 2.3]
)
print("gate  z for 00, 01, 10, 11   class")
for (name, net), (above, below) in zip(gates.items(), axes.T, strict=True):
    z, classes = net.forward(X).z[-1][:, 0], net.classify(X)
    print(f"{name:5}", *(f"{value:4.0f}" for value in z), "  ", *classes)
    nnc.plot.network(net, ax=above).set_title(name)
    nnc.plot.decision_boundary(net, X, classes, ax=below)
figure.savefig("gates.png")

# From random weights, a hidden layer learns XNOR. A single unit has only one line to draw.
xnor = gates["XNOR"].classify(X)
for sizes in [2, 1], [2, 4, 1]:
    net = nnc.Network(sizes, activation="sigmoid", output="sigmoid", seed=0)
    loss = net.fit(X, xnor, epochs=1000, optimizer=nnc.Adam(0.1)).loss[-1]
    print(f"{sizes} learns {net.predict(X)[:, 0].round(2)}, at a loss of {loss:.3f}")
    assert loss > 0.69 if len(sizes) == 2 else loss < 0.01
