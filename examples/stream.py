"""Learn from a stream, a row at a time, and follow a machine whose behaviour changes.

Needs: pip install matplotlib
"""

import time
from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np

import nnc

ROWS, REPAIR = 20_000, 10_000
NOISE = 0.05


def readings() -> Iterator[tuple[np.ndarray, float]]:
    """Yield a pump's load, speed and temperature, each from −1 to 1, with the power it draws."""
    random = np.random.default_rng(0)
    for row in range(ROWS):
        load, speed, temperature = x = random.uniform(-1, 1, 3)
        friction = 0.8 if row < REPAIR else 0.2
        power = load * speed + friction * (speed + 1) ** 2 / 2 + 0.3 * np.sin(3 * temperature)
        yield x, power + random.normal(0, NOISE)


net = nnc.Network([3, 32, 32, 1], activation="silu", seed=0)
# A rate that never decays keeps the network ready for change. The clip bounds a wild row's pull.
net.optimizer = nnc.Adam(2e-3, clip_norm=1)
frozen = None
errors = np.full((ROWS, 2), np.nan)

start = time.perf_counter()
for row, (x, y) in enumerate(readings()):
    if row == REPAIR // 2:
        frozen = net.copy()  # as if it had been trained once, and shipped
    if frozen is not None:
        errors[row, 1] = frozen.predict(x)[0] - y
    errors[row, 0] = net.predict(x)[0] - y  # predict first, so that every row is a fair test
    net.step(x, y)
seconds = time.perf_counter() - start

rms = np.sqrt((errors.reshape(-1, 250, 2) ** 2).mean(axis=1))
learning, shipped = rms[-8:].mean(axis=0)
print(f"{ROWS / seconds:,.0f} rows a second, this script's own work included")
print(f"error at the end: {learning:.3f} learning, {shipped:.3f} frozen; the noise is {NOISE}")
assert learning < 2 * NOISE < shipped / 3

figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
rows = np.arange(125, ROWS, 250)
ax.plot(rows, rms[:, 0], label="keeps learning")
ax.plot(rows, rms[:, 1], "--", label=f"frozen at row {REPAIR // 2:,}")
ax.axhline(NOISE, color="grey", linestyle=":", label="the noise")
ax.set(xlabel=f"row; the pump is repaired at {REPAIR:,}", ylabel="error (root mean square)", ylim=0)
ax.legend(frameon=False)
figure.savefig("stream.png")
