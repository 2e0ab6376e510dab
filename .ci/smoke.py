"""The main job as whole processes, for other platforms and versions. It needs only pytest and `leastwise[export]`."""

import json
import os
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.cli.main import PIPE_CLOSED

COMMAND = [sys.executable, "-m", "leastwise"]
FIT = "fit", "rides.parquet", "--target", "fare", "--json"
NOISE = 1.0
# Tokyo has no summer time.
ZONE = "Asia/Tokyo"
HOURS_AHEAD = 9


def simulated_rides(count, seed):
    """Fares depend on the hour, so that a mistaken time zone shows."""
    random = np.random.default_rng(seed)
    hours = random.integers(0, 24 * 60, count)
    distance = random.uniform(1, 20, count)
    car = random.choice(["small", "large", "coupé"], count)
    fare = 10 + 2 * distance + 5 * (car == "large") + 8 * (hours % 24 < 6) + random.normal(0, NOISE, count)
    start = [datetime(2024, 1, 1) + timedelta(hours=int(hour)) for hour in hours]
    return pa.table({"start": start, "distance": distance, "car": car, "fare": fare})


NEW_RIDES = simulated_rides(200, seed=1)


def run(*arguments):
    done = subprocess.run([*COMMAND, *arguments], input="", capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done


def predictions_for(table, model="rides.lwm"):
    pq.write_table(table, "new.parquet")
    run("predict", model, "new.parquet", "--output", "predicted.parquet")
    return pq.read_table("predicted.parquet")["prediction"].to_numpy()


def errors_by_method(fit):
    return {entry["method"]: entry["rmse"] for entry in json.loads(fit.stdout)["leaderboard"]}


def cached_kernels():
    return {file: file.stat().st_mtime_ns for file in Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")}


@pytest.fixture(scope="module", autouse=True)
def first_fit(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("smoke"))
        pq.write_table(simulated_rides(400, seed=0), "rides.parquet")
        yield run(*FIT)


@pytest.fixture(scope="module")
def predictions():
    return predictions_for(NEW_RIDES)


def test_no_method_fails(first_fit):
    """One that does is skipped, with the name of its exception as the reason."""
    assert not [entry for entry in json.loads(first_fit.stdout)["skipped"] if "Error" in entry["reason"]]


def test_the_report_has_charts():
    assert "data:image/svg+xml" in Path("rides.html").read_text(encoding="utf-8")


def test_a_second_process_runs_from_the_cache(first_fit):
    kernels = cached_kernels()
    second_fit = run(*FIT, "--model", "second.lwm", "--no-report")
    assert kernels
    assert cached_kernels() == kernels
    assert "Compiling" not in second_fit.stderr
    assert errors_by_method(second_fit) == errors_by_method(first_fit)


def test_predictions_miss_by_little_more_than_the_noise(predictions):
    assert np.std(predictions - NEW_RIDES["fare"].to_numpy()) < 1.5 * NOISE


def test_zoned_dates_are_read_by_their_own_clock(predictions):
    in_utc = NEW_RIDES["start"].to_numpy() - np.timedelta64(HOURS_AHEAD, "h")
    zoned = NEW_RIDES.set_column(0, "start", pa.array(in_utc, pa.timestamp("us", ZONE)))
    assert_array_equal(predictions_for(zoned), predictions)


def test_a_closed_pipe_is_no_error():
    pq.write_table(simulated_rides(3000, seed=2), "many.parquet")  # more than a pipe holds
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "rides.lwm", "many.parquet"], **pipes) as process:
        assert process.stdout.readline().startswith(b"start,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == PIPE_CLOSED


def test_exported_sql_predicts_the_same():
    run(*FIT, "--for", "sql", "--method", "boosting", "--model", "small.lwm", "--no-report")
    run("export", "small.lwm", "--output", "rides.sql")
    database = duckdb.connect()
    database.register("input", NEW_RIDES)
    found = database.execute(Path("rides.sql").read_text(encoding="utf-8")).fetchnumpy()
    assert_allclose(found["prediction"], predictions_for(NEW_RIDES, "small.lwm"), rtol=1e-4)


def test_exported_onnx_is_valid():
    run("export", "rides.lwm", "--output", "rides.onnx")
    onnx.checker.check_model("rides.onnx", full_check=True)
