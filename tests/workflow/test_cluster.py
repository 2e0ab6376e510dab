"""A cluster gives what this machine gives."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import Midway, local_client
from numpy.testing import assert_allclose
from simulated import frame, houses, straight

import leastwise as lw
from leastwise.evaluation.cluster.connecting import runner_for
from leastwise.runtime import threads


@pytest.fixture(scope="module")
def client():
    with local_client(processes=True) as client:
        yield client


def errors(result):
    return [(entry.method, entry.rmse) for entry in result.leaderboard]


def assert_same(spread, local, rows):
    assert errors(spread) == errors(local)
    assert_allclose(spread.model.predict(rows), local.model.predict(rows), rtol=1e-12)


def sales():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=90)
    table = pd.DataFrame({"day": np.tile(days, 3), "shop": np.repeat(list("abc"), len(days))})
    return table.assign(y=20 + 3 * table.day.dt.day_of_week + rng.normal(size=len(table)))


def reviews():
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "bad", "room", "view", "staff", "clean", "noisy", "small"], size=(200, 6))
    return pd.DataFrame({"review": list(map(" ".join, words)), "y": (words == "good").sum(axis=1) + rng.random(200)})


def counts(n=200):
    X, _ = straight(n, 3)
    return frame(X, np.random.default_rng(0).poisson(np.exp(0.5 * np.tanh(X[:, 0]))))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        pytest.param(sales(), {"time": "day", "series": "shop", "horizon": 3}, id="forecast"),
        pytest.param(reviews(), {"text": "review"}, id="text"),
        pytest.param(counts(), {"family": "poisson"}, id="counts"),
        pytest.param(houses(200).rename(columns={"price": "y"}), {"method": "additive"}, id="additive"),
        pytest.param(houses(200).rename(columns={"price": "y"}), {"for_": "sql"}, id="sql"),
    ],
)
def test_a_table_in_memory(client, table, options):
    local = lw.compare(table, "y", effort="quick", **options)
    spread = lw.compare(table, "y", effort="quick", client=client, **options)
    assert_same(spread, local, None if "horizon" in options else table)


def test_a_dask_frame_that_the_cluster_holds(streaming, client):
    table = frame(*straight(9000))
    lazy = dd.from_pandas(table, 4)
    options = {"method": ["ridge", "boosting"], "effort": "quick"}  # boosting reads the partitions here
    spread = lw.compare(client.persist(lazy), "y", client=client, **options)
    assert_same(spread, lw.compare(lazy, "y", **options), table)


def test_the_folds_of_a_stream_make_their_passes_at_once(streaming, client, tmp_path):
    table = counts(9000)
    table.to_parquet(tmp_path / "part.parquet", row_group_size=3000)
    options = {"method": "lasso", "family": "poisson", "threads": 4}
    assert_same(lw.compare(tmp_path, "y", client=client, **options), lw.compare(tmp_path, "y", **options), table)


def test_lazy_predictions(client, compared):
    rows = houses(99, 1)
    lazy = dd.from_pandas(rows, 3)
    assert_allclose(client.compute(compared.model.predict(lazy)).result(), compared.model.predict(rows), rtol=1e-12)
    table = client.compute(compared.model.predict_table(lazy, level=0.5)).result()
    assert_allclose(table.upper, compared.model.predict_table(rows, level=0.5).upper, rtol=1e-12)


def test_the_command_line(client, run):
    table = houses(200)
    table.to_csv("houses.csv", index=False)
    command = ["fit", "houses.csv", "--target=price", "--method=ridge", "--no-report"]
    run(*command, "--model=local.lwm")
    run(*command, "--model=spread.lwm", "--scheduler", client.scheduler.address)
    assert_allclose(lw.load("spread.lwm").predict(table), lw.load("local.lwm").predict(table), rtol=1e-12)


def test_a_task_takes_one_thread_of_a_worker_that_has_several():
    found = {}
    with local_client(n_workers=1, threads=2) as client, runner_for(None, client) as runner:
        runner(lambda *_: threads.count(), None, range(2), found.__setitem__)
    assert found == {0: 1, 1: 1}


def test_a_worker_that_is_killed_costs_nothing(client, compared):
    killer = Midway(client.cluster.workers[0].process.process._process.kill)
    result = lw.compare(houses(600), "price", effort="quick", scheduler=client.scheduler.address, progress=killer)
    assert killer.once.locked()
    assert_same(result, compared, houses(99, 1))
