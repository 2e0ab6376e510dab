"""Fitted model trees, which have a linear model in each leaf."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.model import Linear
from leastwise.methods.neighbours.knn import NearestNeighbours
from leastwise.methods.neighbours.points import Points
from leastwise.methods.rounding import constant_columns
from leastwise.methods.state import State, indexes_into, require
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, blocks
from leastwise.runtime.long_tables import column_extremes, weighted_total

_BLOCK_ROWS = 4096  # few enough for the rows and their equations to stay in the cache
_LEAST_WEIGHT = 1e-300  # keeps a column with no values from dividing by zero


def fill_gaps(X: Array, fill: Array) -> Array:
    return np.where(np.isnan(X), fill, X)


def means_of_present(X: Array, weights: Array) -> Array:
    """Each column's mean without its gaps, or 0 if it has only gaps."""
    lowest = np.nan_to_num(column_extremes(np.fmin, X))  # measured from here, a constant column's mean is exact
    total = weighted_total(lambda rows: np.fmax(rows - lowest, 0), X, weights)
    present = weighted_total(lambda rows: ~np.isnan(rows), X, weights)
    return lowest + total / np.maximum(present, _LEAST_WEIGHT)


@dataclass(frozen=True)
class ModelTree(State):
    """A leaf predicts `root` plus its own equation in `columns`, within its bounds. A gap counts as `fill`."""

    forest: Forest  # whose leaves' values number them
    fill: Floats
    root: Linear
    columns: Ints
    equations: Floats  # for each leaf: the intercept, then the slopes
    bounds: Floats  # for each leaf: the least and the greatest prediction

    def predict(self, X: Array) -> Array:
        if len(X) <= _BLOCK_ROWS:
            return self._predict_block(X)
        return np.concatenate(threads.each(lambda rows: self._predict_block(X[rows]), blocks(len(X), _BLOCK_ROWS)))

    def _predict_block(self, X: Array) -> Array:
        leaf = self.forest.predict(X).astype(np.intp)
        filled = fill_gaps(X, self.fill)
        equations = self.equations.take(leaf, axis=0)
        own = equations[:, 0] + np.einsum("ij,ij->i", equations[:, 1:], filled.take(self.columns, axis=1))
        predicted = self.root.predict(filled) + own
        low, high = self.bounds.take(leaf, axis=0).T
        return np.minimum(np.maximum(predicted, low), high)

    def check(self, n_columns: int) -> None:
        self.forest.check(n_columns)
        self.root.check(n_columns)
        require(self.fill.shape == self.root.coef.shape and self.columns.ndim == 1, "model tree")
        n_leaves = self.bounds.size // 2
        require(self.bounds.shape == (n_leaves, 2), "leaves")
        require(self.equations.shape == (n_leaves, len(self.columns) + 1), "leaves")
        require(len(self.forest) == 1 and self.forest.base == 0 and self.forest.scale == 1, "model tree")
        require(indexes_into(self.forest.number[self.forest.test == LEAF], n_leaves), "leaves")
        require(indexes_into(self.columns, n_columns), "leaf columns")


@dataclass(frozen=True)
class Corrected(State):
    """A model plus the mean of its residuals on the nearest training rows."""

    model: State
    fill: Floats
    scale: Floats
    residuals: NearestNeighbours

    @classmethod
    def of(cls, model: State, X: Array, y: Array, weights: Array, k: int) -> "Corrected":
        fill = means_of_present(X, weights)
        filled = fill_gaps(X, fill)
        _, spread = weighted.mean_and_spread(filled, weights)
        scale = np.where(constant_columns(X), 0.0, 1 / spread)
        points, _ = Points.of((filled - fill) * scale, y - model.predict(X), weights)
        return cls(model=model, fill=fill, scale=scale, residuals=NearestNeighbours(points, k, by_distance=True))

    def predict(self, X: Array) -> Array:
        return self.model.predict(X) + self.residuals.predict(self.standardised(X))

    def standardised(self, X: Array) -> Array:
        return (fill_gaps(X, self.fill) - self.fill) * self.scale

    def check(self, n_columns: int) -> None:
        self.model.check(n_columns)
        self.residuals.check(n_columns)
        require(self.fill.shape == self.scale.shape == (n_columns,), "correction")

    @property
    def holds_rows(self) -> bool:
        return True
