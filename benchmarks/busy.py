"""Default threads against one, while other work wants the same cores."""

import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from sklearn.model_selection import GridSearchCV

import leastwise as lw
from benchmarks.simulated import friedman
from benchmarks.timing import against, best_times, seconds_text
from leastwise.runtime import threads

TITLE = "Busy cores"
METHOD = """\
Boosting of 50 trees on ten simulated columns, with its default threads and with one, while other work competes for the
cores. Its threads wait for each other at every split, so it suffers most. Each time is of five fits."""

_FITS = 5
_MOST_SLOWING = 1.5


@contextmanager
def _other_programs(count):
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()


def _boosting(n_jobs):
    return lw.HistGradientBoostingRegressor(max_iter=50, early_stopping=False, n_jobs=n_jobs)


def _fit_in_turn(n_jobs, X, y):
    for _ in range(_FITS):
        _boosting(n_jobs).fit(X, y)


def _search(n_jobs, X, y):
    GridSearchCV(_boosting(n_jobs), {}, cv=_FITS, n_jobs=-1, refit=False).fit(X, y)


def rows(wanted):
    for situation, work, n_programs in (
        ("a program on one core", _fit_in_turn, 1),
        ("a program on each core", _fit_in_turn, threads.cores()),
        ("inside `GridSearchCV(n_jobs=-1)`", _search, 0),
    ):
        for n_rows in (20_000, 200_000) if wanted(situation) else ():
            table = friedman(n_rows, 10)
            with _other_programs(n_programs):
                (alone, _), (together, _) = best_times(*(partial(work, n_jobs, *table) for n_jobs in (1, None)))
            yield {
                "situation": situation,
                "rows": f"{n_rows:,}",
                "one thread": seconds_text(alone),
                "default, over that": against(together / alone, _MOST_SLOWING),
            }
