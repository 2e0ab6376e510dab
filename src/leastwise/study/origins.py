"""From which origins forecasts are learned and scored."""

from typing import NamedTuple

import numpy as np

from leastwise.features.history.history import History, Located
from leastwise.options import Options
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.study.folding import usual_folds

# Two stretches are scored, so that each can choose for the other, and before them one is learned from.
LEAST_STRETCHES = 2
_LEAST_STEPS_TO_LEARN = 4  # beside one horizon
# The scored stretches take this share of the time, or if their horizons need more, up to that one.
_USUAL_SCORED_SHARE, _MOST_SCORED_SHARE = 0.25, 0.5
# A stretch that is longer than the horizon is forecast from several origins, until it has enough examples.
_MOST_ORIGINS, _ENOUGH_SCORED, _MOST_SCORED = 8, 3000, 20_000
# A short table's rows are each seen from several origins, until there are enough examples.
_MOST_REPEATS, _ENOUGH_EXAMPLES, _MOST_EXAMPLES = 6, 12_000, 100_000
# Each fold keeps its own copies of its examples, so a table with more than the most gets fewer stretches.
_STRETCHES_OF_A_LONG_TABLE = 3


class RowsAtOrigins(NamedTuple):
    rows: Array  # of the table
    origins: Array  # the last step that each may know


def steps_needed(horizon: int) -> int:
    return (LEAST_STRETCHES + 1) * horizon + _LEAST_STEPS_TO_LEARN


def longest_horizon(n_steps: int) -> int:
    return (n_steps - _LEAST_STEPS_TO_LEARN) // (LEAST_STRETCHES + 1)


def most_stretches(options: Options, n_rows: int) -> int:
    return _STRETCHES_OF_A_LONG_TABLE if n_rows > _MOST_EXAMPLES and not options.folds else usual_folds(options)


def cutoffs(n_steps: int, horizon: int, folds: int) -> Array:
    """The last step that each fold trains on, and then the last of all. A fold is scored up to the next cutoff."""
    count = int(np.clip(_MOST_SCORED_SHARE * n_steps // horizon, LEAST_STRETCHES, folds))
    stretch = max(int(_USUAL_SCORED_SHARE * n_steps / count), horizon)
    return n_steps - 1 - stretch * np.arange(count, -1, -1)


def training_examples(history: History, located: Located, seed: int) -> RowsAtOrigins:
    """Each row that has a past, from a random number of steps before it. Of too many rows, the latest are likeliest."""
    random = np.random.default_rng(seed)
    ages = located.steps - history.panel.first_steps[located.series]
    rows = np.flatnonzero(ages > 0)
    if len(rows) > _MOST_EXAMPLES:
        lateness = located.steps[rows] / history.last_step
        rows = np.sort(rows[np.argsort(random.random(len(rows)) / lateness)[:_MOST_EXAMPLES]])
    repeats = int(np.clip(_ENOUGH_EXAMPLES // max(len(rows), 1), 1, min(_MOST_REPEATS, history.horizon)))

    # A row's repeats are spread evenly over the horizon.
    shares = (random.random(len(rows))[:, None] + np.arange(repeats)) / repeats
    ahead = 1 + (shares * np.minimum(ages[rows], history.horizon)[:, None]).astype(np.int64)
    return RowsAtOrigins(rows=np.repeat(rows, repeats), origins=(located.steps[rows, None] - ahead).ravel())


def scored_examples(history: History, located: Located, cutoff: int, end: int, seed: int) -> RowsAtOrigins:
    """Whole horizons between a fold's cutoff and its end, of the series that had begun by their origins."""
    horizon = history.horizon
    n_series = len(history.panel)
    wanted = int(np.clip(_ENOUGH_SCORED // (n_series * horizon), 1, _MOST_ORIGINS))
    origins = np.unique(np.linspace(end - horizon, cutoff, wanted).round().astype(np.int64))

    in_stretch = np.flatnonzero((located.steps > cutoff) & (located.steps <= end))
    scored_series = sample_of(np.unique(located.series[in_stretch]), max(_MOST_SCORED // horizon, 1), seed)
    candidates = in_stretch[np.isin(located.series[in_stretch], scored_series)]
    ahead = located.steps[candidates] - origins[:, None]
    is_scored = (ahead > 0) & (ahead <= horizon) & history.has_past(located.series[candidates], origins[:, None])
    which_origin, which_row = np.nonzero(is_scored)
    return RowsAtOrigins(rows=candidates[which_row], origins=origins[which_origin])
