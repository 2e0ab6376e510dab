"""Compiling ahead of use. A kernel compiles when it is first called, so this rehearses each job on simulated rows."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import leastwise as lw
from leastwise.methods.embedded.learning import Sizes
from leastwise.methods.embedded.rough_kernel import fit_rough_kernel
from leastwise.methods.embedded.soft_neighbours import fit_soft_neighbours
from leastwise.runtime.arrays import Array
from leastwise.workflow.loading import STREAM_FROM

_ROWS = 600
# Tables of these sizes are handled by kernels of their own.
_WIDE_SHAPES = ((50, 1500), (500, 5000))
_LONG_ROWS = 150_000
_STREAMED_COLUMNS = 20
_DUALS_WITHOUT_NOISE = 1000  # times the usual ones. Such large terms are summed in double precision.
_WORDS = ("bright", "quiet", "small", "garden", "view", "old", "near", "park", "station", "renovated", "noisy")
_NUMBERS = ["a", "b", "c"]


class Rehearsal(NamedTuple):
    name: str
    run: Callable[[], object]


def _simulated_table() -> pd.DataFrame:
    """A column of each kind, and a target of each kind that depends on them."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 2, (_ROWS, len(_NUMBERS))), columns=_NUMBERS)
    table["gappy"] = np.where(random.random(_ROWS) < 0.1, np.nan, random.normal(size=_ROWS))
    table["kind"] = random.choice(list("pqrs"), _ROWS)
    table["shop"] = [f"shop {number}" for number in random.integers(40, size=_ROWS)]
    table["day"] = pd.date_range("2020-01-01", periods=_ROWS)
    table["latitude"] = random.uniform(40, 41, _ROWS)
    table["longitude"] = random.uniform(10, 11, _ROWS)
    table["notes"] = [" ".join(random.choice(_WORDS, 6)) for _ in range(_ROWS)]
    table["size"] = random.uniform(0.5, 2, _ROWS)

    signal = np.sin(5 * table.a * table.b) + table.c + (table.kind == "p") + table.notes.str.contains("view")
    table["y"] = signal + random.normal(0, 0.2, _ROWS)
    table["count"] = random.poisson(table["size"] * np.exp(signal / 2))
    return table


def _main_job(table: pd.DataFrame, target: str, **options: Any) -> None:
    result = lw.compare(table, target, **options)
    with tempfile.TemporaryDirectory() as folder:
        result.report(Path(folder) / "report.html")
    if "horizon" in options:
        result.model.predict_table()
        return
    for rows in (table, table[:1]):
        result.model.predict_table(rows, quantiles=[0.5])
    result.model.explain(table[:1])
    result.model.drift_summary(table)
    lw.evaluate(result.model, table)


def _formulas(table: pd.DataFrame) -> None:
    str(lw.ols("y ~ a + b + kind", table, errors="hc3"))
    str(lw.ols("y ~ a + b | shop + kind", table, cluster="shop"))
    str(lw.glm("count ~ a + b | shop", table, family="poisson"))


def _estimators(table: pd.DataFrame) -> None:
    X = table[_NUMBERS].to_numpy()
    y = table["count"].to_numpy() + 1  # with ties, and positive for a logarithmic link
    for name in lw.__all__:
        kind = getattr(lw, name)
        if hasattr(kind, "fit") and kind not in (lw.AutoRegressor, lw.RegressionClassifier, lw.IsotonicRegression):
            kind().fit(X, y).predict(X)
    for model in (lw.IsotonicRegression(), lw.LocalRegression()):
        model.fit(X[:, :1], y).predict(X[:, :1])
    lw.KNeighborsRegressor(p=3).fit(X, y).predict(X)
    lw.DecisionTreeRegressor().fit(X, y).get_depth()


def _noise(n_rows: int, n_columns: int) -> tuple[Array, Array]:
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return X, X[:, 0] + np.sin(X[:, 1])


def _wide_tables() -> None:
    for shape in _WIDE_SHAPES:
        X, y = _noise(*shape)
        lasso = lw.LassoCV(alphas=[0.5, 0.05], cv=2)
        for model in (lasso, lw.RidgeCV(), lw.SGDRegressor(max_iter=1, tol=None), lw.KNeighborsRegressor()):
            model.fit(X, y).predict(X)


def _long_tables() -> None:
    X, y = _noise(_LONG_ROWS, 2)
    lw.LinearRegression().fit(X, y).summary()

    # A comparison tries these only where it would take long.
    X, y = _noise(_ROWS, 2)
    sizes = Sizes(batch_rows=128, metric_steps=2, bend_steps=2, cell_rows=_ROWS, partitions=1)
    fit_soft_neighbours(X, y, np.ones(_ROWS), sizes, seed=0).predict(X)
    kernel = fit_rough_kernel(X, y, np.ones(_ROWS), sizes, seed=0)
    replace(kernel, duals=kernel.duals * _DUALS_WITHOUT_NOISE).predict(X)


def _streaming() -> None:
    n_rows = STREAM_FROM["linear"] // _STREAMED_COLUMNS + 1
    values = np.random.default_rng(0).normal(size=n_rows + _STREAMED_COLUMNS)
    columns = {f"x{shift}": values[shift : shift + n_rows] for shift in range(_STREAMED_COLUMNS)}  # views of one array
    lw.compare(columns, "x0", method="ridge")


def rehearsals() -> Iterator[Rehearsal]:
    table = _simulated_table()
    yield Rehearsal(name="fit and predict", run=partial(_main_job, table.drop(columns="count"), "y", text="notes"))

    quickly = partial(_main_job, effort="quick")
    amounts = table[[*_NUMBERS, "size", "y"]]
    counts = table[[*_NUMBERS, "size", "count"]]
    yield Rehearsal(name="absolute error", run=partial(quickly, amounts, "y", metric="mae", weight="size"))
    yield Rehearsal(name="counts", run=partial(quickly, counts, "count", family="poisson", exposure="size"))
    yield Rehearsal(name="forecasts", run=partial(quickly, table[["day", "y"]], "y", time="day", horizon=7))
    yield Rehearsal(name="ols and glm", run=partial(_formulas, table))
    yield Rehearsal(name="estimators", run=partial(_estimators, table))
    yield Rehearsal(name="wide tables", run=_wide_tables)
    yield Rehearsal(name="long tables", run=_long_tables)
    yield Rehearsal(name="streaming", run=_streaming)


def compile_ahead(announce: Callable[[str], None]) -> None:
    for rehearsal in rehearsals():
        announce(rehearsal.name)
        with warnings.catch_warnings(action="ignore"):  # they would be about rows that the user never sees
            rehearsal.run()
