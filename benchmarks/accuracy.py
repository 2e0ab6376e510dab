"""The main job on public tables, against recorded results of other systems."""

import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, RidgeCV

import leastwise as lw
from benchmarks import yardstick
from benchmarks.simulated import friedman, linear
from benchmarks.timing import against, best_times, run_process, seconds_text, verdict

TITLE = "The main job"
METHOD = """\
The first table is of simulated kinds of table that the public ones lack: the default model's RMSE on fresh rows, over
that of the best of four scikit-learn estimators with hindsight. `estimate / actual` is the error that the fit promised,
over that on the test rows.

The second is of `leastwise fit` and `predict`, as whole processes, on 15 public tables of 400 to 54,000 rows, each
with one fixed split that holds out a quarter. RMSE is the geometric mean of ours over the peer's, and time is our total
over theirs. AutoGluon is version 1.6 with its default preset and at most 120 s a table, on two cores, without its
fastai network; the other peers use their defaults. The peers' results are recorded ones, with times scaled by a fixed
LightGBM job. Coverage is of 90% intervals; their score is Winkler's, over that of the best constant width.

The third is what one of those tables' models costs to keep and to use, in Python.

Defaults were settled on these tables, among others. This section and the next two need `LEASTWISE_DATA`, with the
scoring scripts in `yardstick/` beside it."""

# Options, the peer, and the targets for RMSE and time.
RUNS = [
    ("", "autogluon", 0.93, 1 / 8),
    ("--effort quick", "autogluon", 1.04, 1 / 25),
    ("--effort thorough", "autogluon", 0.93, 1),
    ("--method boosting", "catboost", 1.0, 2),
    ("--method forest", "forest", 1.0, None),
    ("--method model-tree", "cubist", 0.97, None),
    ("--method mlp --only kin8nm", "autogluon", 0.92, 0.1),
]
_WORST_DEFAULT_TABLE = 1.0


def _model_rows(data):
    path = data / "tables" / "california_housing.csv"
    with tempfile.TemporaryDirectory() as folder:
        fit = "leastwise", "fit", path, "--target", "median_house_value", "--model", "m.lwm"
        bare, reported = (run_process(*fit, *extra, cwd=folder)[0] for extra in (["--no-report"], []))
        size, page = (Path(folder, name).stat().st_size / 1e6 for name in ("m.lwm", "california_housing.html"))
        model, table = lw.load(Path(folder, "m.lwm")), pd.read_csv(path)
    (batch, _), (single, _) = best_times(*(partial(model.predict_table, rows) for rows in (table, table[:1])))
    for what, measured, target, met in (
        ("model file", f"{size:.1f} MB", "20 MB", size < 20),
        ("rows a second, with intervals", f"{len(table) / batch:,.0f}", "200,000", len(table) / batch >= 200_000),
        ("one row, with its interval", seconds_text(single), "3 ms", single <= 0.003),
        (
            "time that the report adds",
            seconds_text(reported - bare),
            "30% or 2 s",
            reported - bare <= max(2, 0.3 * bare),
        ),
        ("report file", f"{page:.2f} MB", "2 MB", page < 2),
    ):
        yield {"default model of california_housing": what, "measured": measured, "target": f"{target}, {verdict(met)}"}


def _simulated_rows():
    """Kinds of table that the public ones lack, against whichever standard tool turns out best on the test rows."""
    (normal, line), unit = linear(4000, 10), friedman(4000, 5)[0]
    for kind, n, (X, y) in (
        ("tiny, 30 × 4", 30, linear(3000, 4)),
        ("wide, 100 × 1,000", 100, linear(3000, 1000, used=5)),
        ("collinear, 500 × 40", 500, linear(3000, 40, 0.99)),
        ("linear, 5,000 × 20", 5000, linear(8000, 20)),
        ("nearly linear, 1,000 × 10", 1000, (normal, line + normal[:, 0] ** 2 / 4)),
        ("noiseless, 1,000 × 5", 1000, (unit, np.sin(6 * unit[:, 0] * unit[:, 1]) + unit[:, 2])),
    ):
        result = lw.compare(pd.DataFrame(X[:n]).assign(y=y[:n]), "y")
        error = lw.metrics.rmse(y[n:], result.model.predict(pd.DataFrame(X[n:])))
        peers = (
            RidgeCV(np.geomspace(1e-3, 1e3, 30)),
            LassoCV(),
            HistGradientBoostingRegressor(),
            ExtraTreesRegressor(),
        )
        errors = {type(peer).__name__: lw.metrics.rmse(y[n:], peer.fit(X[:n], y[:n]).predict(X[n:])) for peer in peers}
        best = min(errors, key=errors.get)
        yield {
            "simulated table": kind,
            "best of four in scikit-learn": best,
            "RMSE": f"{error / errors[best]:.3f}",
            "estimate / actual": f"{result.estimate.rmse / error:.2f}",
        }


def rows(wanted):
    if wanted("simulated"):
        yield from _simulated_rows()
    if not yardstick.is_here():
        return
    model_rows = list(_model_rows(yardstick.DATA)) if wanted("california_housing") else []
    for options, peer, most_error, most_time in RUNS:
        if wanted(options or "default"):
            text = yardstick.printed_by("score.py", *options.split())
            error, _, worst, time = map(float, re.search(rf"^{peer} +(.*)$", text, re.M)[1].split())
            coverage, estimate, score = map(float, re.findall(r"(?:coverage|mean): (\S+)", text))
            yield {
                "options": f"`{options}`" if options else "default",
                "peer": peer,
                "RMSE": against(error, most_error),
                "worst table": against(worst, None if options else _WORST_DEFAULT_TABLE),
                "time": against(time, most_time),
                "coverage": f"{coverage:.3f}",
                "interval score": f"{score:.2f}",
                "estimate / actual": f"{estimate:.2f}",
            }
    yield from model_rows
