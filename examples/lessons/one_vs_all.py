"""Ten sigmoid outputs, each of which asks of a digit "is it mine?". The surest one wins."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import nnc

X, y = load_digits(return_X_y=True)
X = X / 16
train, test = np.split(np.random.default_rng(0).permutation(len(X)), [1400])

net = nnc.Network([64, 25, 10], activation="sigmoid", output="sigmoid", seed=0)
# Class indices become one-hot targets. A textbook's λ over m rows is l2 = λ / m.
history = net.fit(
    X[train],
    y[train],
    epochs=150,
    optimizer=nnc.Adam(nnc.CosineDecay(0.03)),
    l2=0.3 / len(train),
    validation_data=(X[test], y[test]),
)
accuracy = np.mean(net.classify(X[test]) == y[test])
print(f"{accuracy:.1%} right, of {len(test)} digits that training never saw")
assert accuracy > 0.95

outputs = net.predict(X[test])
hardest = outputs.max(axis=1).argmin()
print(f"the hardest digit is a {y[test][hardest]}; its outputs are", outputs[hardest].round(2))
print(f"they sum to {outputs[hardest].sum():.2f}: unlike softmax, each answers on its own")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), layout="constrained", width_ratios=[4, 5]
)
nnc.plot.history(history, ax=left).set_title("cross-entropy, summed over ten outputs")
nnc.plot.weights(net, ax=right).set_title("what each hidden unit looks for")
figure.savefig("one_vs_all.png")
