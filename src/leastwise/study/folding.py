"""Which folds a table that is held in memory gets."""

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.folds import Fold, assign, make_folds
from leastwise.options import Options
from leastwise.runtime.arrays import Array
from leastwise.table.training import Training

# From here one held-out part measures error well enough, and the time is better spent on training.
HOLDOUT_FROM = 150_000
_HELD_OUT_ROWS = 50_000
_LEAST_PARTS = 10  # of which one is held out
# One stretch of time could not choose its own settings, so a long table keeps its last few.
_LAST_STRETCHES = 3
_FOLDS = {"quick": 4, "normal": 6, "thorough": 10}


def usual_folds(options: Options) -> int:
    return options.folds or _FOLDS[options.effort]


def plan_folds(table: Training, options: Options) -> list[Fold]:
    n = len(table.y)
    if n < HOLDOUT_FROM or options.folds:
        return make_folds(n, usual_folds(options), options.seed, table.groups, table.times)
    if table.times is not None:
        return make_folds(n, _LEAST_PARTS, options.seed, table.groups, table.times)[-_LAST_STRETCHES:]
    parts = max(n // _HELD_OUT_ROWS, _LEAST_PARTS)
    is_held_out = assign(n, parts, options.seed, table.groups) == 0
    return [Fold(train=np.flatnonzero(~is_held_out), test=np.flatnonzero(is_held_out))]


def without_copies(fold: Fold, labels: Array) -> Fold:
    """Without the training rows that have the label of a test row."""
    train = fold.train[~np.isin(labels[fold.train], labels[fold.test])]
    if not len(train):
        raise InputError("The groups are copies of each other, so none can be held out. Leave out --group.")
    return Fold(train=train, test=fold.test)
