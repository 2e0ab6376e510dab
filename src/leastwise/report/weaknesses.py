"""Weak spots in plain words."""

import shlex

from leastwise.analysis.weakness.faults import LARGE_MISSES, NARROW_INTERVALS, RUNS_HIGH, RUNS_LOW
from leastwise.analysis.weakness.spots import WeakSpot
from leastwise.evaluation.tabulate import figure
from leastwise.model.model import Model


def finding(spot: WeakSpot) -> str:
    """A sentence on all that is wrong there."""
    bias = figure(abs(spot.inside.bias), 3)
    clauses = {
        RUNS_HIGH: f"predictions are too high by {bias} on average",
        RUNS_LOW: f"predictions are too low by {bias} on average",
        LARGE_MISSES: f"misses are {spot.miss_ratio:.1f} times the usual for such predictions",
        NARROW_INTERVALS: f"the intervals hold for only {spot.inside.coverage:.0%}",
    }
    return f"In these {len(spot.row_numbers):,} held-out rows, {', and '.join(clauses[one] for one in spot.faults)}."


def remedy(spot: WeakSpot, model: Model) -> str:
    """For its first fault: a bias also makes misses large, and large misses make intervals fail."""
    fault = spot.faults[0]
    if fault == LARGE_MISSES:
        is_covered = NARROW_INTERVALS not in spot.faults
        caution = "Go by their intervals" if is_covered else "Allow them a wider margin"
        return f"{caution}, and look for a column that tells them apart, or for errors in their records."
    if fault == NARROW_INTERVALS:
        return "Allow them a wider margin, as with a higher --level."
    if len(model.leaderboard) == 1:
        return "Without --method, another method may learn what this one misses."
    column = shlex.quote(spot.columns[0])
    return f"Add a column that says what sets them apart, and watch them on fresh rows with evaluate --by {column}."
