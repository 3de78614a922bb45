"""Tune, train and predict on a Dask cluster, from CSV files that never meet in one process.

Needs: pip install "dask[dataframe,distributed]" scikit-learn
"""

import copy
import tempfile
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from nnc import MLPClassifier

CLASSES = ["stays", "leaves"]


def write_files(folder: Path, count: int = 6, rows: int = 3000) -> None:
    """Make up some customers. Later files have plans that the first does not."""
    random = np.random.default_rng(0)
    for number in range(count):
        plan = random.choice(["basic", "family", "student"][: number + 1], rows)
        bill = random.lognormal(4, 0.5, rows)
        leaves = bill > np.select([plan == "family", plan == "student"], [90, 35], 55)
        bill[random.random(rows) < 0.02] = np.nan
        table = pd.DataFrame({"plan": plan, "bill": bill, "churn": np.take(CLASSES, leaves)})
        table.to_csv(folder / f"{number}.csv", index=False)


def learn_from(estimator: MLPClassifier, partition: pd.DataFrame) -> MLPClassifier:
    """Take one pass over a partition. Dask may run a task again, so this works on a copy."""
    X, y = partition.drop(columns="churn"), partition["churn"]
    return copy.deepcopy(estimator).partial_fit(X, y, classes=CLASSES)


def predict(partition: pd.DataFrame, estimator: MLPClassifier) -> pd.Series:
    """Label a partition. Columns are matched by name, so others may be there too."""
    return pd.Series(estimator.predict(partition), partition.index, name="predicted")


def run(customers: dd.DataFrame) -> float:
    """Return the accuracy of a classifier trained on the current client's cluster."""
    sample = customers.sample(frac=0.1, random_state=0).compute()
    search = GridSearchCV(
        MLPClassifier(max_iter=10, random_state=0), {"learning_rate_init": [3e-4, 3e-3]}, cv=2
    )
    with joblib.parallel_config(backend="dask", n_jobs=-1):
        search.fit(sample.drop(columns="churn"), sample["churn"])

    # The estimator travels from partition to partition; the rows stay where they are.
    estimator = MLPClassifier(random_state=0, **search.best_params_)
    for partition in customers.to_delayed() * 3:
        estimator = dask.delayed(learn_from)(estimator, partition)
    estimator = estimator.compute()

    predicted = customers.map_partitions(predict, estimator, meta=("predicted", str))
    return float((predicted == customers["churn"]).mean().compute())


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, threads_per_worker=1) as cluster,
        Client(cluster),
    ):
        write_files(Path(folder))
        print(f"accuracy: {run(dd.read_csv(Path(folder, '*.csv'))):.1%}")
