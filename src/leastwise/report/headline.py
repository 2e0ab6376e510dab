"""The one error of the report's first screen, with what a reader needs in order to judge it."""

from typing import NamedTuple

import numpy as np

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import figure
from leastwise.methods import weighted
from leastwise.methods.families.linked import DEVIANCE
from leastwise.model.model import Model

_DIGITS = 3
# Misses on harder rows are called about the same if they are within this share of the usual ones.
_SAME_WITHIN = 0.05


class Headline(NamedTuple):
    miss: str  # the mean absolute error
    meaning: str
    size: str  # of the target
    caveats: list[str]
    how_judged: str  # against the baseline, unless that was by the same error


def headline(model: Model, diagnostics: Diagnostics) -> Headline:
    return Headline(
        miss=figure(model.summary.estimate.mae, _DIGITS),
        meaning=_meaning(model),
        size=_size(model, diagnostics),
        caveats=_caveats(model),
        how_judged=_how_judged(model),
    )


def _meaning(model: Model) -> str:
    rows = "rows that the model has not seen"
    if history := model.history:
        of_each = " of one series" if len(history.panel) > 1 else ""
        rows = f"forecasts{of_each} up to {history.keys.clock.span(history.horizon)} ahead"
    weighting = f", with rows weighted by {model.weight.name}" if model.weight else ""
    return f"That is the average miss on {rows}{weighting}."


def _size(model: Model, diagnostics: Diagnostics) -> str:
    """Of the same rows as the error, and with the same weights."""
    actual = diagnostics.actual
    name = model.target.name
    if actual.min() < 0:  # then the average can be near zero, however large the values are
        low, high = (weighted.quantile(actual, diagnostics.weights, level) for level in (0.1, 0.9))
        return f"Eight in ten values of {name} lie between {figure(low, _DIGITS)} and {figure(high, _DIGITS)}."

    average = float(np.average(actual, weights=diagnostics.weights))
    size = f"The average of {name} is {figure(average, _DIGITS)}"
    share_of_zeros = np.average(actual == 0, weights=diagnostics.weights)
    if share_of_zeros > 0.5 and average > 0:
        use = " So judge it on totals over many rows, not on one." if model.blend.family.predicts_mean else ""
        return f"{size}, but {_share(share_of_zeros)} of rows have none.{use}"
    if average == 0:
        return f"{size}."
    return f"{size}, so the miss is {_share(model.summary.estimate.mae / average)} of that."


def _share(share: float) -> str:
    if share < 0.01:
        return "under 1%"
    if 0.99 < share < 1:
        return "over 99%"
    return f"{share:,.0%}"


def _caveats(model: Model) -> list[str]:
    """Harder rows are set against the one error, and get no figure of their own."""
    summary = model.summary
    harder = {f"For a new {name}": estimate for name, estimate in summary.new_id_estimates.items()}
    if summary.later_estimate:
        harder["On dates after those in the table"] = summary.later_estimate
    return [f"{rows}, expect {_against(estimate, summary.estimate)}." for rows, estimate in harder.items()]


def _against(harder: Scores, usual: Scores) -> str:
    if harder.mae <= (1 + _SAME_WITHIN) * usual.mae:
        return "about the same"
    if usual.mae == 0:
        return "larger misses"
    ratio = harder.mae / usual.mae
    return f"misses {ratio - 1:.0%} larger" if ratio < 2 else f"misses {figure(ratio, 2)} times as large"


def _how_judged(model: Model) -> str:
    metric = model.leaderboard.metric
    if metric == DEVIANCE:
        return "Here each miss is judged against the scatter that is usual for its size."
    return "Here large misses count extra." if metric == "rmse" else ""
