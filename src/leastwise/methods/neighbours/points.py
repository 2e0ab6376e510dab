"""Training rows as the neighbour methods hold them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.methods.duplicates import distinct_rows
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats, for_kernel


@dataclass(frozen=True)
class Points:
    """Rows at one location are merged, so that a tie among thousands of them costs nothing."""

    locations: Floats
    targets: Floats  # (points, targets): weighted means
    weights: Floats
    counts: Floats  # the rows at each point, which is how many of the k places it fills
    manhattan: bool = False

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array, manhattan: bool = False) -> tuple["Points", Array]:
        """The points, and which of them each row became."""
        X, Y = for_kernel(X), y.reshape(len(y), -1)
        first, group = distinct_rows(X)
        if len(first) == len(X):
            points = cls(
                locations=X.copy(),
                targets=np.array(Y, float, order="C"),
                weights=weights.copy(),
                counts=np.ones(len(X)),
                manhattan=manhattan,
            )
            return points, group
        merged = cls(
            locations=X[first],
            targets=Y[first],
            weights=weights[first],
            counts=np.bincount(group).astype(float),
            manhattan=manhattan,
        )
        return merged.reweighted(group, Y, weights), group

    def reweighted(self, group: Array, Y: Array, weights: Array) -> "Points":
        totals = np.bincount(group, weights)
        changes = np.column_stack([np.bincount(group, weights * y) for y in (Y - self.targets[group]).T])
        points = replace(self, targets=for_kernel(self.targets + changes / totals[:, None]), weights=totals)
        if "index" in vars(self):
            vars(points)["index"] = self.index
        return points

    @cached_property
    def index(self) -> Index:
        return Index(self.locations, self.manhattan)

    def check(self, n_columns: int) -> None:
        n = self.weights.size
        require(
            n and self.locations.shape == (n, n_columns) and self.weights.shape == self.counts.shape == (n,), "rows"
        )
        require(self.targets.ndim == 2 and len(self.targets) == n and self.targets.size, "targets")
        require(np.isfinite(self.locations).all() and (self.weights > 0).all(), "rows")
        require((self.counts >= 1).all() and self.counts.sum() < 2**41 and (self.counts % 1 == 0).all(), "row counts")
