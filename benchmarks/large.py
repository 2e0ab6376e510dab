"""Large tables, through the command line."""

import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import leastwise as lw
from benchmarks.simulated import friedman, friedman_table
from benchmarks.timing import best_times, run_process, seconds_text, verdict
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles, prepare, training_source

TITLE = "Large tables"
METHOD = """\
Simulated tables of 20 columns, in files of a million rows. Commands are whole processes, run once, and memory is
their peak resident size. Scanning is the quicker of DuckDB summing every column and PyArrow reading every batch."""

_COLUMNS = 20
_SCANS = (
    "import duckdb; duckdb.sql(\"select sum(columns(*)) from 'parts/*.parquet'\").fetchall()",
    "import pyarrow.dataset as d; sum(b.num_rows for b in d.dataset('parts').to_batches())",
)


def _write_parts(folder, count):
    (folder / "parts").mkdir(exist_ok=True)
    for index in range(count):
        if not (path := folder / f"parts/part-{index}.parquet").exists():
            pq.write_table(friedman_table(1_000_000, _COLUMNS, index), path, use_dictionary=False)


def _read_for_training(path):
    roles = Roles("y")
    source = training_source(open_table(path, Dialect()), roles)
    return prepare(source.read(), source, roles, Dialect())


def _reading(folder, town="town", line_end="\n"):
    path = str(folder / "clean.csv")
    table = friedman_table(1_000_000, _COLUMNS, 0).select(["x0", "x1", "x2", "x3", "x4", "x5", "y"])
    table = table.append_column("town", pa.array([f"{town} {k % 40}" for k in range(len(table))]))
    table.to_pandas().to_csv(path, index=False, lineterminator=line_end)
    (ours, _), (library, _) = best_times(lambda: _read_for_training(path), lambda: duckdb.read_csv(path).fetchnumpy())
    return f"{seconds_text(ours)}, {ours / library:.2f}× DuckDB alone", "1.5×", ours <= 1.5 * library


def _reading_from_windows(folder):
    return _reading(folder, town="Genève", line_end="\r\n")


def _default_fit(folder):
    from lightgbm import LGBMRegressor

    _write_parts(folder, 1)
    seconds, memory = run_process(
        "leastwise", "fit", "parts/part-0.parquet", "--target", "y", "--model", "default.lwm", cwd=folder
    )
    (X, y), (queries, actual) = friedman(1_000_000, _COLUMNS), friedman(100_000, _COLUMNS, 999)
    peer_seconds, peer = best_times(lambda: LGBMRegressor(verbose=-1).fit(X, y))[0]
    predicted = lw.load(folder / "default.lwm").predict(friedman_table(100_000, _COLUMNS, 999))
    ratio = lw.metrics.rmse(actual, predicted) / lw.metrics.rmse(actual, peer.predict(queries))
    measured = f"{seconds_text(seconds)}, {seconds / peer_seconds:.1f}× LightGBM; error × {ratio:.3f}; {memory:.2f} GB"
    return measured, "4×, a lower error, 2 GB", seconds <= 4 * peer_seconds and ratio < 1 and memory < 2


def _predicting(folder):
    _write_parts(folder, 10)
    pq.write_table(friedman_table(5000, _COLUMNS, 998), folder / "small.parquet")
    run_process("leastwise", "fit", "small.parquet", "--target", "y", "--effort", "quick", "--no-report", cwd=folder)
    seconds, memory = run_process(
        "leastwise", "predict", "small.lwm", "parts/part-?.parquet", "--output", "out.parquet", cwd=folder
    )
    (folder / "out.parquet").unlink()
    return f"{seconds_text(seconds)}; {memory:.2f} GB", "1 GB", memory < 1


def _streamed_ridge(folder):
    _write_parts(folder, 50)
    scan = min(run_process(sys.executable, "-c", code, cwd=folder)[0] for code in _SCANS * 2)
    fit = "leastwise", "fit", "parts", "--target", "y", "--method", "ridge", "--no-report"
    seconds, memory = min(run_process(*fit, cwd=folder) for _ in range(2))
    assert np.isfinite(lw.load(folder / "parts.lwm").summary.estimate.rmse)
    return (
        f"{seconds_text(seconds)}, {seconds / scan:.2f}× scanning; {memory:.2f} GB",
        "1.5×, 1.5 GB",
        seconds <= 1.5 * scan and memory < 1.5,
    )


def rows(wanted):
    with tempfile.TemporaryDirectory() as folder:
        for work, measure in (
            ("reading a clean CSV of 1M rows", _reading),
            ("the same with Windows line ends and accents", _reading_from_windows),
            ("default `fit`, 1M rows", _default_fit),
            ("`predict`, 10M rows", _predicting),
            ("ridge, 50M rows", _streamed_ridge),
        ):
            if wanted(work):
                measured, target, met = measure(Path(folder))
                yield {"work": work, "measured": measured, "target": f"{target}, {verdict(met)}"}
