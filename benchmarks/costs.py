"""Refit the cost table to this machine."""

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import leastwise as lw
from benchmarks.simulated import friedman
from leastwise.catalogue.listing import CATALOGUE

TITLE = "The cost table"
METHOD = """\
Each method is fitted by itself on one thread, on simulated tables of several shapes. The prices of `catalogue/costs.py`
are then refitted to its trials' times, in logarithms and with a pull toward the present ones. Changing a price changes
the plans, and so the models."""

SHAPES = [(200, 5), (500, 40), (3000, 8), (3000, 100), (30_000, 6), (30_000, 30)]
# Against a factor e in one trial's time. It settles operations that always come together.
PULL = 0.5


def _timed_trials(wanted):
    for name in filter(wanted, CATALOGUE):
        for n, p in SHAPES:
            X, y = friedman(n, p)
            table = pd.DataFrame(X).add_prefix("x").assign(y=y)
            try:
                findings = lw.compare(table, "y", method=name, threads=1)._findings
            except lw.InputError:  # it does not suit this shape
                continue
            for trial in findings.contenders[name].trials:
                if trial.variant.plan.cost:
                    # The median passes over the fold that loaded the kernels.
                    yield trial.variant.plan.work, np.median([fit.seconds for fit in trial.fits])


def rows(wanted):
    works, seconds = zip(*_timed_trials(wanted), strict=True)
    operations = list(dict.fromkeys(operation for work in works for operation in work.counts))
    nominal = np.array([[work.counts.get(one, 0) * one.seconds for one in operations] for work in works])

    def misses(log_factors):
        return np.log(nominal @ np.exp(log_factors) / seconds)

    present = np.zeros(len(operations))
    refitted = least_squares(lambda log_factors: np.append(misses(log_factors), PULL * log_factors), present).x
    for one, factor in zip(operations, np.exp(refitted), strict=True):
        yield {"operation": one.name, "seconds now": f"{one.seconds:.2g}", "refitted": f"{factor * one.seconds:.2g}"}
    for name, log_factors in (("present", present), ("refitted", refitted)):
        yield {"prices": name, "typical miss": f"{np.exp(np.median(np.abs(misses(log_factors)))):.2f}×"}
