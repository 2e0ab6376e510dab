"""The mean target of the k nearest rows. Rows tied for the last place share it."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.neighbours.points import MOST_NEIGHBOURS, Neighbours, PointArrays, Points
from leastwise.methods.state import Path, State, require
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel

_LOOK_AHEAD = 2  # neighbours lie anywhere among the points, so they are fetched this many queries early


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
        require(0 < self.k < MOST_NEIGHBOURS, "neighbour count")

    @property
    def holds_rows(self) -> bool:
        return True


def knn_path(points: Points, ks: Array, by_distance: bool = False) -> Path:
    """Every k from one search. `ks` fall."""
    rising = np.array(ks[::-1], np.int64)

    def state(index: int) -> NearestNeighbours:
        return NearestNeighbours(points=points, k=int(ks[index]), by_distance=by_distance)

    def predict_all(X: Array) -> Array:
        return _means(points, X, rising, by_distance)[::-1, :, 0]

    return Path(settings=ks, state=state, shortcut=predict_all)


def nearest_rows(points: Points, point_of_row: Array, X: Array, k: int) -> tuple[Array, Array]:
    """Distances and indices of the k nearest of the rows that were merged into the points."""
    rows_by_point = np.argsort(point_of_row, kind="stable")
    starts = np.searchsorted(point_of_row[rows_by_point], np.arange(len(points.weights) + 1))
    distances = np.empty((len(X), k))
    indices = np.empty((len(X), k), np.int64)

    def unmerge(found: Neighbours) -> None:
        sizes = starts[found.indices + 1] - starts[found.indices]
        places_filled = np.minimum(sizes.cumsum(axis=1), k)
        taken = np.diff(places_filled, axis=1, prepend=0).ravel()  # the rows that each point gives
        rank_at_point = np.arange(taken.sum()) - np.repeat(taken.cumsum() - taken, taken)
        positions = np.repeat(starts[found.indices], taken) + rank_at_point
        distances[found.rows] = np.repeat(found.distances, taken).reshape(-1, k)
        indices[found.rows] = rows_by_point[positions].reshape(-1, k)

    points.visit(X, k, unmerge)
    return distances, indices


def _means(points: Points, X: Array, ks: Array, by_distance: bool) -> Array:
    """Shaped (ks, rows, targets). `ks` rise."""
    means = np.empty((len(ks), X.shape[0], points.targets.shape[1]))
    points.visit(X, int(ks[-1]), lambda found: _average(points.arrays, found, ks, by_distance, means))
    return means


@kernel
def _average(points: PointArrays, found: Neighbours, ks: Array, by_distance: bool, means: Array) -> None:
    """Walk outward a ring of tied points at a time; the ring that passes k counts only in part."""
    rows, distances, indices = found
    n_found = distances.shape[1]
    n_targets = points.targets.shape[1]
    for q in range(len(rows)):
        for point in indices[min(q + _LOOK_AHEAD, len(rows) - 1)]:
            prefetch(points.targets, point * n_targets)
            prefetch(points.weights, point)
            prefetch(points.counts, point)

        # Weighted by distance, a point at the query itself outweighs all the others.
        is_on_point = by_distance and distances[q, 0] == 0
        for t in range(n_targets):
            origin = points.targets[indices[q, 0], t]
            total = weight = places = 0.0
            m = 0
            setting = 0
            while setting < len(ks):
                ring_total = ring_weight = ring_places = 0.0
                edge = distances[q, m] * (1 + TIE)
                while m < n_found and distances[q, m] <= edge:
                    point = indices[q, m]
                    share = points.weights[point]
                    if by_distance and not is_on_point:
                        share /= distances[q, m]
                    ring_total += share * (points.targets[point, t] - origin)
                    ring_weight += share
                    ring_places += points.counts[point]
                    m += 1

                is_last_ring = m == n_found or is_on_point
                while setting < len(ks) and (places + ring_places >= ks[setting] or is_last_ring):
                    part = min((ks[setting] - places) / ring_places, 1.0)
                    means[setting, rows[q], t] = origin + (total + part * ring_total) / (weight + part * ring_weight)
                    setting += 1
                total += ring_total
                weight += ring_weight
                places += ring_places
