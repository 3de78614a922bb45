"""Follow one row through a network: a product, a sum and a sigmoid for each layer."""

import numpy as np

import nnc

# A row for each unit: its bias, then its weight for each unit of the layer before.
thetas = [
    np.array([[0.5, 1.0, -2.0], [-1.0, 3.0, 0.5], [0.0, -1.5, 1.0]]),
    np.array([[-1.0, 2.0, 1.5, -3.0]]),
]
x = np.array([1.0, 0.5])

net = nnc.Network.from_theta(thetas)
trace = net.forward(x)

a = x
print("a[0] =", a)
for layer, theta in enumerate(thetas, start=1):
    z = theta @ np.append(1, a)  # the 1 is the bias unit
    a = 1 / (1 + np.exp(-z))
    print(f"z[{layer}] =", z.round(3))
    print(f"a[{layer}] =", a.round(3))
    np.testing.assert_allclose(trace.z[layer], z)
    np.testing.assert_allclose(trace.a[layer], a)

nnc.plot.network(net, x).figure.savefig("forward_propagation.png")
