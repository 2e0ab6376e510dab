"""The default model in ONNX Runtime, and one that was fitted for SQL in databases, beside `predict`."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import leastwise as lw
from benchmarks import onnx_alone, yardstick
from benchmarks.timing import against, seconds_text, verdict
from leastwise.table.limits import MOST_SQL_BYTES

# The tests make the rows that are hard on an export.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
databases = importlib.import_module("databases")
exported = importlib.import_module("exported")

TITLE = "Export"
METHOD = """\
The default model of each of the 15 public tables of the main job, in ONNX Runtime with its default settings, in a
process that cannot import leastwise. `worst` is the greatest difference from `predict_table` in a prediction or a
bound, over the target's standard deviation. Its rows are the test rows, copies of them with gaps, unseen levels and far
values, copies with values exactly at the trees' thresholds, and training rows. `one row` is ONNX Runtime's median time
for a prediction and its interval, over that of `predict` for the prediction alone.

The second table is of `--for sql`. `RMSE` is on the test rows, over the default model's, and `estimate` is the error
that the fit promised, over that on the test rows. `kB` is the longest of the three dialects' queries, and each engine's
column is its `worst`, on up to 200 rows of each kind. The sizes that plans aim at were settled on these tables."""

_MOST_HARD_ROWS = 1000  # of each kind
_MOST_HARD_ROWS_IN_SQL = 200
_SINGLE_ROWS = 100
_SQL_TARGET = 1.06
_ENGINES = ("duckdb", "sqlite", "postgres")


def hard_rows(model, train, test):
    some = test[:_MOST_HARD_ROWS]
    return pd.concat(
        [test, exported.awkward(some), exported.at_thresholds(model, some), train[:_MOST_HARD_ROWS]], ignore_index=True
    )


def _in_onnx_runtime(model, path, plain, hard):
    used = [column for column in model.schema.columns if not column.is_ignored]
    for name, table in {"plain": plain, "hard": hard}.items():
        feed = {column.name: exported.onnx_column(table[column.name], column.kind == "category") for column in used}
        np.savez(path.with_name(name), **{key: np.array(cells.tolist()) for key, cells in feed.items()})
    subprocess.run([sys.executable, "-I", onnx_alone.__file__, path, path.parent], check=True)
    return dict(np.load(path.with_name("found.npz")))


def _one_row_seconds(model, test):
    single_rows = [test[row : row + 1] for row in range(min(_SINGLE_ROWS, len(test)))]
    return np.median([onnx_alone.timed(model.predict, row)[0] for row in single_rows])


def _worst(outputs, model, hard, train):
    differences = outputs - model.predict_table(hard)[exported.OUTPUTS].to_numpy()
    worst = np.abs(differences).max() / train[model.target.name].std()
    return f"{worst:.1e} ({verdict(worst <= exported.TOLERANCE)})"


def onnx_figures(model, train, test):
    hard = hard_rows(model, train, test)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        exporting, _ = onnx_alone.timed(lw.export, model, path)
        found = _in_onnx_runtime(model, path, test, hard)
        megabytes = path.stat().st_size / 1e6
    return {
        "worst": _worst(found["outputs"], model, hard, train),
        "one row": against(found["one_row"] / _one_row_seconds(model, test), 1),
        "its time": seconds_text(found["one_row"]),
        "rows a second": f"{len(test) / found['batch']:,.0f}",
        "to export": seconds_text(exporting),
        "to open": seconds_text(found["opening"]),
        "MB": f"{megabytes:.1f}",
    }


def _rmse(model, test):
    return lw.metrics.rmse(test[model.target.name], model.predict(test))


def _query(model, engine):
    with tempfile.TemporaryDirectory() as folder:
        return exported.export(model, Path(folder, "model.sql"), dialect=engine).read_text(encoding="utf-8")


def sql_figures(model, train, test):
    queries = {engine: _query(model, engine) for engine in _ENGINES}
    most_bytes = max(len(query.encode()) for query in queries.values())
    predicted = model.predict_table(test)
    actual = test[model.target.name].to_numpy()
    figures = {
        "estimate": f"{model.summary.estimate.rmse / _rmse(model, test):.3f}",
        "coverage": f"{np.mean((predicted.lower <= actual) & (actual <= predicted.upper)):.3f}",
        "kB": f"{most_bytes / 1e3:.0f} ({verdict(most_bytes < MOST_SQL_BYTES)})",
    }
    hard = hard_rows(model, train[:_MOST_HARD_ROWS_IN_SQL], test[:_MOST_HARD_ROWS_IN_SQL])
    for engine, query in queries.items():
        if engine != "postgres" or databases.POSTGRES:
            found = databases.run_sql(query, hard.reset_index(), engine).sort_values("index")  # a table has no order
            figures[engine] = _worst(found[exported.OUTPUTS].to_numpy(float), model, hard, train)
    return figures


def rows(wanted):
    if not yardstick.is_here():
        return
    tasks = [task for task in yardstick.module("suite").tasks() if wanted(task.name)]
    default_errors = []
    for task in tasks:
        model = lw.compare(task.train, task.target).model
        default_errors.append(_rmse(model, task.test))
        yield {"table": task.name} | onnx_figures(model, task.train, task.test)

    ratios = []
    for task, default_error in zip(tasks, default_errors, strict=True):
        model = lw.compare(task.train, task.target, for_="sql").model
        ratios.append(_rmse(model, task.test) / default_error)
        yield {"table": task.name, "RMSE": f"{ratios[-1]:.3f}"} | sql_figures(model, task.train, task.test)
    if ratios:
        yield {"RMSE for SQL, geometric mean": against(np.exp(np.log(ratios).mean()), _SQL_TARGET)}
