"""The estimators on a real Dask cluster, of two processes on the loopback interface."""

import copy
import runpy

import joblib
import pandas as pd
import pytest
from frames import houses
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from support import assert_same_in_any_batch, source_tree

from nnc import MLPRegressor

dask = pytest.importorskip("dask", reason="Dask is not installed")
dd = pytest.importorskip("dask.dataframe", reason="Dask's data frames are not installed")
distributed = pytest.importorskip("distributed", reason="Dask's cluster is not installed")

X, Y = houses(1200)


@pytest.fixture(scope="module", autouse=True)
def client():
    # With no dashboard the scheduler still serves HTTP, by default on a port that may be taken.
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=options,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_search_through_joblib(client):
    estimator, grid = MLPRegressor(max_iter=10, random_state=0), {"alpha": [0, 1]}
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as tasks:
        remote = GridSearchCV(estimator, grid, cv=2, n_jobs=-1).fit(X, Y)
    assert any("fit_and_score" in str(task["key"]) for task in tasks.data)
    local = GridSearchCV(estimator, grid, cv=2).fit(X, Y)
    assert_array_equal(remote.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])


def test_partial_fit_and_predict_over_partitions():
    table = X.assign(price=Y)
    table.loc[:299, "city"] = None  # nothing tells the first partition what this column holds
    partitions = dd.from_pandas(table, npartitions=4)

    def learn_from(estimator, rows):
        return copy.deepcopy(estimator).partial_fit(rows.drop(columns="price"), rows.price)

    local = remote = MLPRegressor(random_state=0)
    for number, partition in [*enumerate(partitions.to_delayed())] * 4:
        local = learn_from(local, table[300 * number : 300 * (number + 1)])
        remote = dask.delayed(learn_from)(remote, partition)
    remote = remote.compute()
    assert local.score(X, Y) > 0.9

    def predict(rows):
        return pd.Series(remote.predict(rows), rows.index)

    # The filter empties some partitions, and Dask finds the result's type by a trial of its own.
    predicted = (
        partitions.map_partitions(lambda rows: rows.loc[700:]).map_partitions(predict).compute()
    )
    assert_same_in_any_batch(predicted, local.predict(table[700:]))
    with pytest.raises(TypeError, match="partitions"):
        remote.predict(partitions)


def test_the_example(tmp_path):
    example = runpy.run_path(source_tree() / "examples/dask_partitions.py")
    example["write_files"](tmp_path)
    assert example["run"](dd.read_csv(tmp_path / "*.csv")) > 0.96
