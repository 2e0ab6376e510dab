"""Compiling ahead of use. A kernel compiles when it is first called, so this rehearses each job on simulated rows."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import leastwise as lw

_ROWS = 600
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
    y = np.exp(table.y.to_numpy() / 2)  # positive, for those with a logarithmic link
    for name in lw.__all__:
        kind = getattr(lw, name)
        if hasattr(kind, "fit") and kind not in (lw.AutoRegressor, lw.RegressionClassifier):
            columns = X[:, :1] if kind is lw.IsotonicRegression else X
            kind().fit(columns, y).predict(columns)


def rehearsals() -> Iterator[Rehearsal]:
    table = _simulated_table()
    yield Rehearsal("fit and predict", partial(_main_job, table.drop(columns="count"), "y", text="notes"))

    quickly = partial(_main_job, effort="quick")
    amounts = table[[*_NUMBERS, "size", "y"]]
    counts = table[[*_NUMBERS, "size", "count"]]
    yield Rehearsal("absolute error", partial(quickly, amounts, "y", metric="mae", weight="size"))
    yield Rehearsal("counts", partial(quickly, counts, "count", family="poisson", exposure="size"))
    yield Rehearsal("forecasts", partial(quickly, table[["day", "y"]], "y", time="day", horizon=7))
    yield Rehearsal("ols and glm", partial(_formulas, table))
    yield Rehearsal("estimators", partial(_estimators, table))


def compile_ahead(announce: Callable[[str], None]) -> None:
    for rehearsal in rehearsals():
        announce(rehearsal.name)
        with warnings.catch_warnings(action="ignore"):  # they would be about rows that the user never sees
            rehearsal.run()
