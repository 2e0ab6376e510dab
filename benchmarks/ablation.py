"""What each part of the default fit earns, and what more or less budget would do. Defaults are settled by this."""

import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

import leastwise as lw
from benchmarks import yardstick
from benchmarks.simulated import friedman
from leastwise.catalogue.listing import CATALOGUE
from leastwise.features import learning
from leastwise.search import budget

TITLE = "What each part earns"
METHOD = """\
The default `compare` on one split of the 8 TabArena tables, the 15 of the main job, the 4 with text and 5 simulated
ones, and again without one part, on the tables whose saved model uses it. RMSE and processor time are without the part
over with it, as geometric means, so above 1 the part helps. A repeat with other draws moves one table by about 1%.
`--only budget` gives half and twice the budget on every table instead."""

METHODS = ["rough-kernel"]
BUDGETS = [0.5, 2]


class Task(NamedTuple):
    name: str
    target: str
    train: pd.DataFrame
    test: pd.DataFrame


class Result(NamedTuple):
    rmse: float
    seconds: float
    parts: set


def _simulated():
    """Kinds of table that the public ones lack."""
    random = np.random.default_rng(0)
    n = 2000
    noise = random.normal(size=n)
    amounts = random.normal(size=(n, 5)) * [30, 10, 5, 2, 1]
    spectra = amounts @ np.cos(np.outer(np.arange(5), np.linspace(0, np.pi, 60))) + random.normal(size=(n, 60))
    days = pd.date_range("2018-01-01", periods=n)
    shop, item = random.integers(0, 20, (2, n))
    X, y = friedman(n, 10)
    tables = {
        "spectra": pd.DataFrame(spectra).assign(y=np.abs(amounts[:, 3]) + amounts[:, 4] ** 2 + noise / 3)[:450],
        "paydays": pd.DataFrame({"day": days, "y": 3 * days.day.isin([1, 15]) + (days.dayofweek > 4) + noise}),
        "shops and items": pd.DataFrame({"shop": shop, "item": item})
        .map("no. {}".format)
        .assign(y=random.normal(size=(20, 20))[shop, item] + noise),
        "Friedman": pd.DataFrame(X).assign(y=y),
        "noise": pd.DataFrame(X).assign(y=noise),
    }
    for name, table in tables.items():
        table = table.sample(frac=1, random_state=0)
        yield Task(name=name, target="y", train=table[len(table) // 3 :], test=table[: len(table) // 3])


def _tasks():
    yield from _simulated()
    if yardstick.is_here():
        yield from yardstick.module("arena").tasks()
        yield from yardstick.module("suite").tasks()
        for job in yardstick.module("jobs").text():
            yield Task(job.name, job.target, *next(job.splits()))


def _fit(task):
    start = time.process_time()
    result = lw.compare(task.train, task.target)
    seconds = time.process_time() - start
    variants = [trial.variant for trial, _ in result._findings.winner.chosen]
    parts = {kind.extra for variant in variants for kind in variant.extras.kinds} | {one.method for one in variants}
    rmse = lw.metrics.rmse(task.test[task.target], result.model.predict(task.test))
    return Result(rmse=rmse, seconds=seconds, parts=parts)


def _without_step(kind):
    return mock.patch.object(learning, "STEPS", [other for other in learning.STEPS if other is not kind])


@contextmanager
def _without_method(name):
    with mock.patch.dict(CATALOGUE):
        del CATALOGUE[name]
        yield


def _with_budget(factor):
    return mock.patch.dict(budget.BY_EFFORT, normal=factor * budget.BY_EFFORT["normal"])


def _row(title, change, fitted):
    with change():
        pairs = [(task.name, usual, _fit(task)) for task, usual in fitted]
    errors = np.array([changed.rmse / usual.rmse for _, usual, changed in pairs])
    times = np.array([changed.seconds / usual.seconds for _, usual, changed in pairs])
    return {
        "change": title,
        "tables": len(pairs),
        "RMSE": f"{np.exp(np.log(errors).mean()):.3f}",
        "time": f"{np.exp(np.log(times).mean()):.2f}",
        "least": f"{errors.min():.3f}, {pairs[errors.argmin()][0]}",
        "most": f"{errors.max():.3f}, {pairs[errors.argmax()][0]}",
    }


def rows(wanted):
    removals = {kind.extra: partial(_without_step, kind) for kind in learning.STEPS if kind.extra}
    removals |= {name: partial(_without_method, name) for name in METHODS}
    tasks = list(_tasks())
    _fit(tasks[0])  # so that no time is that of loading the kernels
    fitted = [(task, _fit(task)) for task in tasks]
    for part in filter(wanted, removals):
        using = [(task, result) for task, result in fitted if part in result.parts]
        if using:
            yield _row(f"without {part}", removals[part], using)
    if wanted("budget") and not any(map(wanted, removals)):
        for factor in BUDGETS:
            yield _row(f"{factor} times the budget", partial(_with_budget, factor), fitted)
