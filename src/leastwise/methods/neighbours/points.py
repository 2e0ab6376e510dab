"""Training rows as the neighbour methods hold them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.duplicates import distinct_rows
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.runtime.stored import Stored

_MOST_ROWS = 2**41  # more than any table has, and few enough to be counted exactly in doubles
MOST_NEIGHBOURS = 2**62  # so that a kernel's sums of them do not overflow


class Neighbours(NamedTuple):
    """The nearest points to some of the queries."""

    rows: Array  # which queries
    distances: Array  # (rows, neighbours), rising
    indices: Array


class PointArrays(NamedTuple):
    """`Points`, for a kernel."""

    locations: Array
    targets: Array
    weights: Array
    counts: Array


@dataclass(frozen=True)
class Points(Stored):
    """Rows at one location are merged, so that a tie among thousands of them costs nothing."""

    locations: Floats
    targets: Floats  # (points, targets): weighted means
    weights: Floats
    counts: Floats  # the rows at each point, which is how many of the k places it fills
    manhattan: bool = False
    other_power: float | None = None  # of a Minkowski distance that is neither Euclidean nor Manhattan

    @classmethod
    def of(
        cls, X: Array, y: Array, weights: Array, manhattan: bool = False, copy: bool = True
    ) -> tuple["Points", Array]:
        """The points, and which of them each row became. Without `copy`, their locations may be X itself."""
        X = for_kernel(X)
        Y = y.reshape(len(y), -1)
        first, group = distinct_rows(X)
        if len(first) == len(X):
            points = cls(
                locations=X.copy() if copy else X,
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

    def measured_by(self, power: float) -> "Points":
        """With the Minkowski distance of this power, which is infinite for Chebyshev's."""
        return replace(self, manhattan=bool(power == 1), other_power=None if power in (1, 2) else float(power))

    def reweighted(self, group: Array, Y: Array, weights: Array) -> "Points":
        """With new weights for the rows, each of which is at the point that `group` names."""
        totals = np.bincount(group, weights)
        deviations = Y - self.targets[group]  # measured from the old means, equal targets stay exact
        sums = np.column_stack([np.bincount(group, weights * column) for column in deviations.T])
        points = replace(self, targets=for_kernel(self.targets + sums / totals[:, None]), weights=totals)
        if "index" in vars(self):  # the locations are the same, so it need not be built again
            vars(points)["index"] = self.index
        return points

    @cached_property
    def index(self) -> Index:
        return Index(self.locations, self.manhattan, self.other_power)

    @cached_property
    def arrays(self) -> PointArrays:
        return PointArrays(locations=self.locations, targets=self.targets, weights=self.weights, counts=self.counts)

    def visit(self, queries: Array, k: int, use: Callable[[Neighbours], None]) -> None:
        """As `Index.visit`, with enough points to hold k rows, or with all of them."""

        def hand_over(rows: Array, distances: Array, indices: Array) -> None:
            use(Neighbours(rows=rows, distances=distances, indices=indices))

        self.index.visit(queries, min(k, len(self.weights)), hand_over)

    def check(self, n_columns: int) -> None:
        n = self.weights.size
        require(n and self.locations.shape == (n, n_columns), "rows")
        require(self.weights.shape == self.counts.shape == (n,), "rows")
        require(self.targets.ndim == 2 and len(self.targets) == n and self.targets.size, "targets")
        require(self.other_power is None or self.other_power > 0, "distance")
        require(np.isfinite(self.locations).all(), "rows")
        require((self.weights > 0).all(), "rows")
        require((self.counts >= 1).all() and self.counts.sum() < _MOST_ROWS, "row counts")
        require((self.counts % 1 == 0).all(), "row counts")
