"""From a CSV file as an office exports it to probabilities that can be taken at their word.

Needs: pip install scikit-learn pandas matplotlib
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import log_loss

import nnc


def write_loans(path: str, rows: int = 12_000) -> np.ndarray:
    """Make up some loans, and return the true chance that each is not repaid."""
    random = np.random.default_rng(0)
    income = random.lognormal(10.7, 0.5, rows)
    amount = random.uniform(1_000, 40_000, rows)
    purpose = random.choice(["Car", "car ", "Home", "Business", ""], rows)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 1400, rows), "D")
    undeclared = random.random(rows) < 0.08
    score = 5 * np.tanh(amount / income) + 1.2 * (purpose == "Business") + undeclared - 4.2
    chance = 1 / (1 + np.exp(-score))
    table = {
        "id": [f"L-{number:06}" for number in range(rows)],
        "income": np.where(undeclared, np.nan, income.round()),
        "amount": [f"${value:,.2f}" for value in amount],
        "purpose": purpose,
        "opened": opened.strftime("%d/%m/%Y"),
        "branch": 7,
        "outcome": np.where(random.random(rows) < chance, "unpaid", "repaid"),
    }
    pd.DataFrame(table).to_csv(path, index=False)
    return chance


true_chance = write_loans("loans.csv")
X = pd.read_csv("loans.csv")
y = X.pop("outcome")
train, spare, test = slice(6000), slice(6000, 8000), slice(8000, None)
print(X.head(3), end="\n\n")

# No cleaning: gaps, spellings, dollars, dates, the identifier and the constant are all read.
classifier = nnc.MLPClassifier(random_state=0).fit(X[train], y[train])
for column in classifier.model_.columns:
    print(f"{column.name:8} {column.kind:9}", *column.categories)


def log_odds(rows: slice) -> np.ndarray:
    return np.diff(classifier.predict_log_proba(X[rows]))


# Cross-entropy rewards honest probabilities, so they are often good as they are. One neuron on
# rows that the fit never saw corrects any overconfidence or tilt that is left (Platt scaling).
platt = nnc.Network.from_theta([[[0, 1]]])
platt.fit(log_odds(spare), y[spare] == "unpaid", optimizer=nnc.LBFGS())
chances = {
    "as fitted": classifier.predict_proba(X[test])[:, 1],
    "calibrated": platt.predict(log_odds(test))[:, 0],
}
print(f"\nlog loss of the true chances: {log_loss(y[test], true_chance[test]):.3f}")
for name, chance in chances.items():
    miss = np.abs(chance - true_chance[test]).mean()
    print(f"{name}: log loss {log_loss(y[test], chance):.3f}, {miss:.3f} from the true chance")
    assert miss < 0.06

# The saved model answers for one row, and needs neither pandas nor scikit-learn.
classifier.save("loans.nnc")
platt.save("platt.nnc")
model, platt = nnc.load("loans.nnc"), nnc.load("platt.nnc")
loan = {"income": None, "amount": 25_000, "purpose": "Boat", "opened": "2024-06-01", "branch": 7}
(chance,) = platt.predict(np.diff(model.predict_log_proba(loan)))
print(f"\na new loan is {chance:.0%} likely to go {model.classes[1]}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
for (name, chance), marker in zip(chances.items(), "o^", strict=True):
    CalibrationDisplay.from_predictions(
        y[test] == "unpaid",
        chance,
        n_bins=8,
        strategy="uniform",
        name=name,
        curve_kwargs={"marker": marker},
        ax=left,
    )
left.set(xlabel="predicted chance of going unpaid", ylabel="share that went unpaid")
nnc.plot.decision_boundary(model, X[-800:], y[-800:], columns=("income", "amount"), ax=right)
figure.savefig("messy_table.png")
