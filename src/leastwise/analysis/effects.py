"""What a model does with each column, found by changing that column and predicting again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, Column

_GRID = 16
_MOST_LEVELS = 8


@dataclass(frozen=True)
class Effect:
    """The mean prediction when every row is given each of the values in `grid`: partial dependence."""

    column: Column
    grid: Array
    mean: Array


def partial_dependence(
    predict: Callable[[Array], Array], raw: Array, position: int, column: Column, values: Array
) -> Effect:
    """The grid spans the middle of `values`, or their commonest levels."""
    values = values[~np.isnan(values)]
    grid = np.unique(values)
    if column.kind == CATEGORY:
        grid = grid[grid >= 0][:_MOST_LEVELS]
    elif len(grid) > 2 * _GRID:
        grid = np.unique(np.quantile(values, np.linspace(0.02, 0.98, _GRID)))
    changed = np.tile(raw, (len(grid), 1))
    changed[:, position] = np.repeat(grid, len(raw))
    return Effect(column, grid, predict(changed).reshape(len(grid), len(raw)).mean(axis=1))


def shuffled_predictions(predict: Callable[[Array], Array], raw: Array, positions: Array, donors: Array) -> Array:
    """Predictions with each of these columns in turn taken from the `donors`: (columns, rows)."""

    def with_column(position: int) -> Array:
        changed = raw.copy()
        changed[:, position] = donors[:, position]
        return changed

    step = max(2**20 // raw.size, 1)
    batches = (
        np.vstack([with_column(position) for position in positions[start : start + step]])
        for start in range(0, len(positions), step)
    )
    return np.concatenate([predict(batch) for batch in batches]).reshape(len(positions), len(raw))
