"""Nearest neighbours, and a model that they correct."""

from typing import NamedTuple

import numpy as np

from leastwise.exporting.graph.axes import expand_dims, inner_products, nearest, sums_before, take
from leastwise.exporting.graph.tables import look_up
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.lowering.states import predicted
from leastwise.methods.neighbours.knn import NearestNeighbours
from leastwise.methods.neighbours.points import Points
from leastwise.methods.trees.exact.model_tree import Corrected
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array


class Ball(NamedTuple):
    """The points that hold the k nearest rows, and any that tie with the last. Points outside it may follow them."""

    indices: Array
    distances: Array
    shares: Array  # 1 inside, what is left of k on the edge, and 0 outside
    is_inner: Array
    radius: Array  # (rows, 1), as is the next
    inner_rows: Array


def ball_around(X: Array, points: Points, k: int) -> Ball:
    if points.other_power is not None:
        raise NotExportable(f"Neighbours can be exported with p=1 or p=2, but not with p={points.other_power:g}.")
    indices, distances = nearest(X, points.locations, k, points.manhattan)
    counts = look_up(points.counts, indices)
    radius = np.where(sums_before(counts) < k, distances, 0.0).max(axis=1)[:, None]
    margin = radius * TIE  # ONNX Runtime would take 1 + TIE for 1, and skip a product with it
    is_inner = distances < radius - margin
    is_within = distances <= radius + margin
    inner_rows = (counts * is_inner).sum(axis=1)[:, None]
    edge_rows = (counts * is_within).sum(axis=1)[:, None] - inner_rows
    edge_share = np.minimum((k - inner_rows) / edge_rows, 1)
    shares = np.where(is_inner, 1.0, edge_share * is_within)
    return Ball(
        indices=indices, distances=distances, shares=shares, is_inner=is_inner, radius=radius, inner_rows=inner_rows
    )


@predicted.register
def _nearest_neighbours(state: NearestNeighbours, X: Array) -> Array:
    points = state.points
    ball = ball_around(X, points, state.k)
    shares = ball.shares
    if state.by_distance:
        is_on_point = take(ball.distances, [0], axis=1) == 0
        shares = np.where(is_on_point, ball.distances == 0, shares / ball.distances)
    weights = shares * look_up(points.weights, ball.indices)
    totals = inner_products(expand_dims(weights, 2), look_up(points.targets, ball.indices))[:, 0]
    means = totals / weights.sum(axis=1)[:, None]
    return means[:, 0] if means.shape[1] == 1 else means


@predicted.register
def _corrected(state: Corrected, X: Array) -> Array:
    return predicted(state.model, X) + predicted(state.residuals, state.standardised(X))
