"""The mean target of the k nearest rows. Rows tied for the last place share it."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.neighbours.points import Points
from leastwise.methods.state import Path, State, require
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel


@dataclass(frozen=True)
class NearestNeighbours(State):
    points: Points
    k: int
    by_distance: bool = False

    def predict(self, X: Array) -> Array:
        means = _means(self.points, X, np.array([self.k]), self.by_distance)[0]
        return means[:, 0] if means.shape[1] == 1 else means

    def check(self, n_columns: int) -> None:
        self.points.check(n_columns)
        require(0 < self.k < 2**62, "neighbour count")

    @property
    def holds_rows(self) -> bool:
        return True


def knn_path(points: Points, ks: Array, by_distance: bool = False) -> Path:
    """Every k from one search. `ks` fall."""
    return Path(
        ks,
        lambda index: NearestNeighbours(points, int(ks[index]), by_distance),
        lambda X: _means(points, X, np.array(ks[::-1], np.int64), by_distance)[::-1, :, 0],
    )


def nearest_rows(points: Points, point_of_row: Array, X: Array, k: int) -> tuple[Array, Array]:
    """Distances and indices of the k nearest of the rows that were merged into the points."""
    rows = np.argsort(point_of_row, kind="stable")
    starts = np.searchsorted(point_of_row[rows], np.arange(len(points.weights) + 1))
    distances, indices = np.empty((len(X), k)), np.empty((len(X), k), np.int64)

    def spread(queries: Array, found: Array, nearest: Array) -> None:
        sizes = starts[nearest + 1] - starts[nearest]
        taken = np.diff(np.minimum(sizes.cumsum(axis=1), k), axis=1, prepend=0).ravel()
        within = np.arange(taken.sum()) - np.repeat(taken.cumsum() - taken, taken)
        distances[queries] = np.repeat(found, taken).reshape(-1, k)
        indices[queries] = rows[np.repeat(starts[nearest], taken) + within].reshape(-1, k)

    points.index.visit(X, min(k, len(points.weights)), spread)
    return distances, indices


def _means(points: Points, X: Array, ks: Array, by_distance: bool) -> Array:
    means = np.empty((len(ks), X.shape[0], points.targets.shape[1]))

    def average(rows: Array, distances: Array, indices: Array) -> None:
        _average(points.targets, points.weights, points.counts, ks, by_distance, rows, distances, indices, means)

    points.index.visit(X, min(int(ks[-1]), len(points.weights)), average)
    return means


@kernel
def _average(
    targets: Array,
    weights: Array,
    counts: Array,
    ks: Array,
    by_distance: bool,
    rows: Array,
    distances: Array,
    indices: Array,
    means: Array,
) -> None:
    """Walk outward a ring of tied points at a time; the ring that passes k counts only in part."""
    found = distances.shape[1]
    for q in range(len(rows)):
        exact = by_distance and distances[q, 0] == 0
        for t in range(targets.shape[1]):
            origin = targets[indices[q, 0], t]
            total = weight = places = 0.0
            m = setting = 0
            while setting < len(ks):
                ring_total = ring_weight = ring_places = 0.0
                edge = distances[q, m] * (1 + TIE)
                while m < found and distances[q, m] <= edge:
                    point = indices[q, m]
                    share = weights[point] / distances[q, m] if by_distance and not exact else weights[point]
                    ring_total += share * (targets[point, t] - origin)
                    ring_weight += share
                    ring_places += counts[point]
                    m += 1
                while setting < len(ks) and (places + ring_places >= ks[setting] or m == found or exact):
                    part = min((ks[setting] - places) / ring_places, 1.0)
                    means[setting, rows[q], t] = origin + (total + part * ring_total) / (weight + part * ring_weight)
                    setting += 1
                total, weight, places = total + ring_total, weight + ring_weight, places + ring_places
