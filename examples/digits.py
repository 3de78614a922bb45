"""Train on scikit-learn's handwritten digits, then check the kernels against the reference."""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits

import nnc

X, y = load_digits(return_X_y=True)
X = X / 16  # a Network scales nothing, and these pixels run from 0 to 16
train, test = np.split(np.random.default_rng(0).permutation(len(X)), [1400])

net = nnc.Network([64, 128, 10], output="softmax", dropout=0.2, seed=0)
optimizer = nnc.Adam(nnc.CosineDecay(0.01, warmup=0.1))
start = time.perf_counter()
history = net.fit(X[train], y[train], epochs=50, optimizer=optimizer)
seconds = time.perf_counter() - start
accuracy = np.mean(net.classify(X[test]) == y[test])

print(net)
print(f"accuracy: {accuracy:.1%} on {len(test)} digits that training never saw")
print(f"time: {seconds * 1000:.0f} ms for {history.epochs} epochs of {len(train)} digits")
print("instruction set: {isa} ({backend} engine, up to {threads} threads)".format(**nnc.info()))
if net.backend == "native":  # an install with no C compiler has only the reference
    report = nnc.verify(net, X[test], y[test])
    print(report)
    sys.exit(0 if report.ok else 1)
