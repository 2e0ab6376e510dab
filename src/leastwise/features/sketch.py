"""A quick boosted model, from which builders learn which columns matter and what is left to explain."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.features.step import Columns, Target
from leastwise.methods import weighted
from leastwise.methods.categories import level_means
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting
from leastwise.methods.trees.forest import Forest
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.table.columns.schema import CATEGORY, TEXT

_MOST_ROWS = 6000
_BINS = 64
_ROUNDS = 60
_RECIPE = Boosting(rate=0.2, leaves=16, leaf_size=8, l2=2.0, thresholds=8)
_ROWS_PER_LEAF = 40
_LEAST_LEAVES = 4
# A column matters if it has this share of all the gain.
_LEAST_SHARE = 0.002
LEAST_ROWS = 60  # with fewer, validation could not tell what helps


@dataclass(frozen=True)
class Sketch:
    X: Array  # the table's columns, with each category as its levels' cross-fitted effects
    target: Target
    rows: Array | slice  # that it learned from
    gains: Array
    forest: Forest

    def residuals(self) -> Array:
        """Of every row."""
        return self.target.y - self.forest.predict(self.X)

    def important(self, among: Array, most: int) -> Array:
        """Of these columns, those that matter, the most important first."""
        ranked = among[np.argsort(-self.gains[among], kind="stable")[:most]]
        return ranked[self.gains[ranked] > _LEAST_SHARE * self.gains.sum()]

    def gains_beside_own(self, candidates: Array) -> Array:
        """Each candidate's share of the gain, in a fit to them and the table's own columns on the sketch's rows."""
        X = np.hstack([self.X[self.rows], candidates])
        gains = _boosted(X, self.target, self.rows).gains_by_column(_ROUNDS)
        return gains[self.X.shape[1] :] / (gains.sum() or 1)

    def residuals_without(self, columns: Array) -> Array:
        others = np.delete(self.X, columns, axis=1)
        if not others.size:
            return self.target.y - weighted.mean(self.target.y, self.target.weights)
        return self.target.y - _boosted(others[self.rows], self.target, self.rows).forest().predict(others)


def sketch_of(table: Columns, target: Target) -> Sketch:
    return target.cache.get("sketch", lambda: _learn(table, target))


def _learn(table: Columns, target: Target) -> Sketch:
    X = table.values
    categories = np.flatnonzero(table.of_kind(CATEGORY))
    if len(categories) or table.texts:
        X = np.where(table.of_kind(TEXT), 0.0, X)  # a copy, without the codes of strings, which say nothing
    for source in categories.tolist():
        n_levels = len(table.columns[source].levels)
        _, X[:, source] = level_means(table.codes(source), n_levels, target.y, target.weights, target.seed + source)

    rows = sample_rows(len(X), _MOST_ROWS, target.seed)
    booster = _boosted(X[rows], target, rows)
    return Sketch(X=X, target=target, rows=rows, gains=booster.gains_by_column(_ROUNDS), forest=booster.forest())


def _boosted(X: Array, target: Target, rows: Array | slice) -> Booster:
    weights = target.weights[rows]
    leaves = int(np.clip(len(X) // _ROWS_PER_LEAF, _LEAST_LEAVES, _RECIPE.leaves))
    bins = Bins.of(X, weights, most=_BINS)
    booster = Booster(bins, bins.codes(X), target.y[rows], weights, replace(_RECIPE, leaves=leaves, seed=target.seed))
    booster.advance(_ROUNDS)
    return booster


def largest_gains(gains: Array, most: int, least: float = _LEAST_SHARE) -> Array:
    """The positions of the largest gains."""
    ranked = np.argsort(-gains, kind="stable")[:most]
    return ranked[gains[ranked] > least]
