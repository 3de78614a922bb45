"""Trains the two models that score.c and reach.cpp use, and writes them in the current folder."""

import csv

import numpy as np

import nnc

random = np.random.default_rng(0)

# A classifier of parcels, from a table with categories, dates and gaps.
carrier = random.choice(["Post", "Swift, Inc.", "Vélo"], 2000)
km, day = random.uniform(1, 900, 2000).round(), random.integers(365, size=2000)
late = km / 300 + 2 * (carrier == "Post") + day / 200 + random.normal(0, 0.5, 2000) > 3
km[::17] = np.nan
parcels = {"carrier": carrier, "km": km, "sent": np.datetime64("2025-01-01") + day.astype("m8[D]")}
model = nnc.fit_model(parcels, np.where(late, "late", "on time"), "classification", seed=0)
model.save("parcels.safetensors")

# New parcels: the columns in another order, with a gap and a carrier that training never saw.
new = {
    "sent": ["2025-12-20", "2025-01-05", "2025-06-01"],
    "carrier": ["post", "Swift, Inc.", "Zeppelin"],
    "km": ["850", "", "420"],
}
with open("parcels.csv", "w", newline="", encoding="utf-8") as file:
    csv.writer(file).writerows([new, *zip(*new.values(), strict=True)])
assert model.predict(new)[:2].tolist() == ["late", "on time"]
np.savetxt("expected.csv", model.predict_proba(new), "%.9f", ",")

# Where the hand of an arm with two unit links is, for the angles of its shoulder and its elbow.
angles = random.uniform([-0.5, 0.3], [2, 2.5], (4000, 2))
directions = angles.cumsum(axis=1)
hand = np.c_[np.cos(directions).sum(axis=1), np.sin(directions).sum(axis=1)]
arm = nnc.Network([2, 48, 48, 2], activation="tanh", seed=0)
arm.fit(angles, hand, epochs=150, optimizer=nnc.Adam(nnc.CosineDecay(0.01)))
assert np.abs(arm.predict(angles) - hand).max() < 0.05
arm.save("arm.safetensors", training_state=False)

print("Wrote parcels.safetensors, parcels.csv, expected.csv and arm.safetensors.")
