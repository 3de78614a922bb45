"""Tables that several test files use."""

import numpy as np
import pandas as pd

import nnc
from nnc.recipe import Recipe

QUICK = Recipe(
    (16,), robust=True, soft_clip=3.0, epochs=20, batch_size=16, optimizer=nnc.Adam(0.01)
)


def houses(rows=200, seed=0):
    """Return a frame with a column of each kind, and prices that depend on every column."""
    random = np.random.default_rng(seed)
    days, income = random.integers(700, size=rows), random.uniform(800, 90_000, rows).round(2)
    X = pd.DataFrame(
        {
            "city": random.choice(["Paris", "New York", "Zürich"], rows),
            "income": income,
            "rooms": random.integers(1, 6, rows),
            "garden": random.random(rows) < 0.4,
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = 2e5 + 8e4 * (X.city == "Paris") + income + 2e4 * X.rooms + 5e4 * X.garden + 100 * days
    return X, y


def fit(X, y, task="regression", **keywords):
    """Return a small model, which is the same whenever the encoded table is."""
    return nnc.fit_model(X, y, task, **{"recipe": QUICK, "seed": 0} | keywords)


def r2(model, X, y):
    return 1 - np.mean((model.predict(X) - np.asarray(y)) ** 2) / np.var(y)
