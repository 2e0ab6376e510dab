"""Each column's contribution to a prediction: its Shapley value against a reference row."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from leastwise.runtime.arrays import Array

# Five columns have 120 orders, and six have too many to try them all.
_MOST_EXACT_COLUMNS = 5
# How many predictions to spend on a row when orders are sampled.
_PREDICTIONS = 1500
_LEAST_SAMPLED_ORDERS = 2
_BATCH_CELLS = 2**22  # 32 MB


def shapley(predict: Callable[[Array], Array], reference: Array, row: Array) -> Array:
    """Change the reference into the row a column at a time, in many orders, and average each column's step.

    The steps of every order add up to the whole difference, and so do their averages.
    """
    are_both_missing = np.isnan(row) & np.isnan(reference)
    differing = np.flatnonzero((row != reference) & ~are_both_missing)
    turns = _turns(len(differing))
    n_batches = max(turns.size * len(row) // _BATCH_CELLS, 1)

    totals = np.zeros(len(row))
    for batch in np.array_split(turns, n_batches):
        stages = _stages(reference, row, differing, batch)
        predicted = predict(stages.reshape(-1, len(row))).reshape(len(batch), -1)
        step_by_turn = np.diff(predicted)
        step_by_column = np.take_along_axis(step_by_turn, batch, axis=1)
        totals[differing] += step_by_column.sum(axis=0)
    return totals / len(turns)


def _turns(n_columns: int) -> Array:
    """The turn at which each column changes in each order: (orders, columns).

    All orders are tried if there are few, and otherwise seeded ones, each with its reverse.
    """
    if n_columns <= _MOST_EXACT_COLUMNS:
        return np.array(list(permutations(range(n_columns))), int)
    random = np.random.default_rng(0)
    n_orders = max(_PREDICTIONS // n_columns // 2, _LEAST_SAMPLED_ORDERS)
    forwards = np.array([random.permutation(n_columns) for _ in range(n_orders)])
    backwards = n_columns - 1 - forwards
    return np.vstack([forwards, backwards])


def _stages(reference: Array, row: Array, differing: Array, turns: Array) -> Array:
    """The rows on the way from the reference to the row: (orders, stages, columns)."""
    n_stages = len(differing) + 1
    has_changed = turns[:, None] < np.arange(n_stages)[:, None]
    stages = np.tile(reference, (len(turns), n_stages, 1))
    stages[:, :, differing] = np.where(has_changed, row[differing], reference[differing])
    return stages
