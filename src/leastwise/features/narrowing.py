"""Which columns of a very wide table to read, where only so many can be."""

from dataclasses import replace

import numpy as np

from leastwise.features.sketch import sketch_of
from leastwise.features.step import Columns, Target
from leastwise.methods import weighted
from leastwise.methods.trees.exact.model_tree import fill_gaps, means_of_present
from leastwise.runtime.arrays import Array


def columns_to_read(table: Columns, target: Target, among: Array, most: int) -> Array:
    """Half are those that a booster uses most, which finds bends and passes over copies. The rest correlate most."""
    ranks = np.searchsorted(np.sort(target.y), target.y).astype(float)  # so that no wild target chooses
    sketch = sketch_of(table, replace(target, y=ranks))
    used = sketch.important(among, most // 2)
    others = np.setdiff1d(among, used)
    strengths = _strengths(sketch.X[:, others], ranks, target.weights)
    return np.append(used, others[np.argsort(-strengths, kind="stable")[: most - len(used)]])


def _strengths(X: Array, y: Array, weights: Array) -> Array:
    """In proportion to the size of each column's correlation with y."""
    filled = fill_gaps(X, means_of_present(X, weights))
    means, spreads = weighted.mean_and_spread(filled, weights)
    return np.abs(weights * (y - weighted.mean(y, weights)) @ (filled - means)) / spreads
