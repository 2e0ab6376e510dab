"""A cluster that loses workers gives the local result, and one that cannot work says why."""

import shutil
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import dask.dataframe as dd
import pytest
from clusters import WITHOUT_LEASTWISE, Midway, add_worker, dask_process, local_client, lose, worker_process
from distributed import Client, get_worker
from simulated import houses

import leastwise as lw
from leastwise.evaluation.cluster import parcels, watch
from leastwise.evaluation.cluster.connecting import runner_for


@pytest.fixture
def client():
    with local_client() as client:
        yield client


@pytest.fixture(params=["in memory", "parquet", "frame"])
def fit(request, tmp_path):
    """By each route, with work that is not sent until the line has its result, so that a fault then must be noticed.

    A polynomial makes more passes over a stream, and in memory the neighbours wait for the opening methods.
    """
    methods = ["linear", "knn" if request.param == "in memory" else "polynomial"]
    table = houses(300)[["area", "age", "price"]]
    if request.param != "in memory":
        request.getfixturevalue("streaming")
    if request.param == "parquet":
        table.to_parquet(tmp_path / "houses.parquet", row_group_size=150)
        table = tmp_path
    elif request.param == "frame":
        table = dd.from_pandas(table, 2)

    def errors(**where):
        result = lw.compare(table, "price", method=methods, effort="quick", threads=1, **where)
        return [(entry.method, entry.rmse) for entry in result.leaderboard]

    return errors


def holders(client):
    return {worker for key, workers in client.who_has().items() if key.startswith("array") for worker in workers}


def test_the_last_holder_of_an_idle_table_is_lost(client):
    table = list(range(5))
    found = {}
    with runner_for(None, client) as runner:
        runner(list.__getitem__, table, [0], found.__setitem__)
        while len(holders(client)) > 1:
            client.amm.run_once()  # as Dask does every two seconds
        [holder] = holders(client)
        lose(client, [holder])
        runner(list.__getitem__, table, range(5), found.__setitem__)
    assert found == dict(enumerate(table))


def test_a_worker_is_lost_while_the_table_is_on_its_way_to_it(client):
    def die_on_fetching(worker):
        async def die(*_, **__):
            await client.cluster.scheduler.remove_worker(worker.address, stimulus_id="test")
            raise ConnectionResetError

        worker.gather_dep = worker.handlers["gather"] = die  # for a task, and for a broadcast

    for worker in client.cluster.workers.values():
        die_on_fetching(worker)
    found = {}
    with runner_for(None, client) as runner:
        runner(list.__getitem__, [5, 6], range(2), found.__setitem__)
    assert found == {0: 5, 1: 6}
    assert len(client.nthreads()) == 1


def test_all_workers_are_lost_and_a_new_one_joins(client, fit):
    def replace_workers():
        lose(client, client.nthreads())
        add_worker(client)

    midway = Midway(replace_workers)
    assert fit(client=client, progress=midway) == fit()
    assert midway.once.locked()


def test_no_worker_is_left(client, fit, monkeypatch):
    monkeypatch.setattr(watch, "_NEXT_WORKER_SECONDS", 0)
    with pytest.raises(lw.InputError, match="lost all its workers"):
        fit(client=client, progress=Midway(lambda: lose(client, client.nthreads())))


def test_work_that_ends_every_worker_is_given_up():
    def leave(*_):
        worker = get_worker()
        worker.loop.add_callback(worker.batched_stream.abort)
        time.sleep(0.2)

    with (
        local_client(n_workers=9) as client,  # each try ends the two that hold a copy
        runner_for(None, client) as runner,
        pytest.raises(lw.InputError, match="keeps losing this work"),
    ):
        runner(leave, None, [0], print)


def test_a_file_that_the_workers_lack_is_named(client, tmp_path):
    houses(50).to_csv(tmp_path / "houses.csv", index=False)
    table = dd.read_csv(tmp_path / "houses.csv")
    (tmp_path / "houses.csv").unlink()
    with pytest.raises(lw.InputError, match=r"cannot do the work.*houses\.csv"):
        lw.compare(table, "price", client=client)


def test_a_worker_lets_go_of_a_table_when_dask_does():
    parcel = parcels.pack(len)
    key = id(parcel)
    assert parcels.call(parcel, "abc") == 3
    del parcel
    assert key not in parcels._opened


def test_an_unreachable_scheduler():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(lw.InputError, match="No Dask scheduler answers"):
            lw.compare(houses(50), "price", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(watch, "_FIRST_WORKER_SECONDS", 0)
    with local_client(n_workers=0) as client, pytest.raises(lw.InputError, match="has no workers"):
        lw.compare(houses(50), "price", client=client)


def test_the_cluster_is_closed(client, fit):
    with pytest.raises(lw.InputError, match="connection to the Dask scheduler is lost"):
        fit(scheduler=client.scheduler.address, progress=Midway(client.cluster.close))


def test_a_scheduler_needs_no_leastwise_and_is_missed_when_it_is_killed(tmp_path):
    file = tmp_path / "scheduler.json"
    with dask_process("scheduler", "--port=0", "--scheduler-file", file, setup=WITHOUT_LEASTWISE) as scheduler:
        with Client(scheduler_file=file, set_as_default=False) as client:  # which waits for the file
            address = client.scheduler.address
        midway = Midway(scheduler.kill)
        with worker_process(address), pytest.raises(lw.InputError, match="connection to the Dask scheduler is lost"):
            lw.compare(houses(200), "price", effort="quick", scheduler=address, progress=midway)
        assert midway.once.locked()


def test_a_worker_without_leastwise(compared, run):
    houses(50).to_csv("houses.csv", index=False)
    with local_client(n_workers=0) as client, worker_process(client.scheduler.address, WITHOUT_LEASTWISE):
        client.wait_for_workers(1)
        status, _, errors = run("fit", "houses.csv", "--target=price", "--scheduler", client.scheduler.address)
        assert status == 2
        assert "has no leastwise" in errors
        with pytest.raises(ImportError, match="has no leastwise"):
            client.compute(compared.model.predict(dd.from_pandas(houses(50), 2))).result()


def test_a_worker_with_other_code_of_the_same_version_joins_late(client, tmp_path):
    other = shutil.copytree(
        Path(lw.__file__).parent, tmp_path / "leastwise", ignore=shutil.ignore_patterns("__pycache__")
    )
    with open(other / "catalogue" / "costs.py", "a") as file:
        file.write("ENCODED_CELL *= 2\n")

    with ExitStack() as cleanup:

        def replace_workers():
            lose(client, client.nthreads())
            cleanup.enter_context(worker_process(client.scheduler.address, f"sys.path.insert(0, {str(tmp_path)!r})"))

        with pytest.raises(lw.InputError, match=r"has another leastwise \(\d.*\+"):
            lw.compare(houses(200), "price", effort="quick", client=client, progress=Midway(replace_workers))
