"""Partial dependence: what a model does with a column, found by changing that column and predicting again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, Column

# As many labels as fit under a small chart.
_MOST_LEVELS = 8
# A column with few values is tried at each, and any other at quantiles that leave out its thin tails.
_MOST_VALUES = 32
_QUANTILES = np.linspace(0.02, 0.98, 16)


@dataclass(frozen=True)
class Effect:
    """The mean prediction when every row is given each of the values in `grid`."""

    column: Column
    grid: Array
    mean: Array


def partial_dependence(
    predict: Callable[[Array], Array], raw: Array, position: int, column: Column, values: Array
) -> Effect:
    """Averaged over the rows `raw`, on a grid that spans the column's `values`."""
    grid = _grid(column, values[~np.isnan(values)])
    changed = np.tile(raw, (len(grid), 1))
    changed[:, position] = np.repeat(grid, len(raw))
    predicted = predict(changed).reshape(len(grid), len(raw))
    return Effect(column=column, grid=grid, mean=predicted.mean(axis=1))


def _grid(column: Column, values: Array) -> Array:
    distinct = np.unique(values)
    if column.kind == CATEGORY:
        seen = distinct[(distinct >= 0) & (distinct < len(column.levels))]
        return seen[:_MOST_LEVELS]  # the commonest levels have the lowest codes
    if len(distinct) <= _MOST_VALUES:
        return distinct
    return np.unique(np.quantile(values, _QUANTILES))
