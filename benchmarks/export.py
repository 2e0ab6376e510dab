"""The default model in ONNX Runtime, beside `predict`."""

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

# The tests make the rows that are hard on an export.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
exported = importlib.import_module("exported")

TITLE = "Export"
METHOD = """\
The default model of each of the 15 public tables of the main job, in ONNX Runtime with its default settings, in a
process that cannot import leastwise. `worst` is the greatest difference from `predict_table` in a prediction or a
bound, over the target's standard deviation. Its rows are the test rows, copies of them with gaps, unseen levels and far
values, copies with values exactly at the trees' thresholds, and training rows. `one row` is ONNX Runtime's median time
for a prediction and its interval, over that of `predict` for the prediction alone."""

_MOST_HARD_ROWS = 1000  # of each kind
_SINGLE_ROWS = 100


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


def onnx_figures(model, train, test):
    hard = hard_rows(model, train, test)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        exporting, _ = onnx_alone.timed(lw.export, model, path)
        found = _in_onnx_runtime(model, path, test, hard)
        megabytes = path.stat().st_size / 1e6
    differences = found["outputs"] - model.predict_table(hard)[exported.OUTPUTS].to_numpy()
    worst = np.abs(differences).max() / train[model.target.name].std()
    return {
        "worst": f"{worst:.1e} ({verdict(worst <= exported.TOLERANCE)})",
        "one row": against(found["one_row"] / _one_row_seconds(model, test), 1),
        "its time": seconds_text(found["one_row"]),
        "rows a second": f"{len(test) / found['batch']:,.0f}",
        "to export": seconds_text(exporting),
        "to open": seconds_text(found["opening"]),
        "MB": f"{megabytes:.1f}",
    }


def rows(wanted):
    if not yardstick.is_here():
        return
    for task in yardstick.module("suite").tasks():
        if wanted(task.name):
            model = lw.compare(task.train, task.target).model
            yield {"table": task.name} | onnx_figures(model, task.train, task.test)
