"""Local regression. As in `predict`, terms are measured from the nearest row and in units of the radius."""

import numpy as np

from leastwise.exporting.graph.axes import expand_dims, inner_products, take
from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import look_up
from leastwise.exporting.lowering.neighbours import Ball, ball_around
from leastwise.exporting.lowering.states import predicted
from leastwise.methods.neighbours.local import Local
from leastwise.methods.rounding import DOUBLE_ROUNDING
from leastwise.runtime.arrays import Array
from leastwise.runtime.small_systems import LEAST_PIVOT


@predicted.register
def _local(state: Local, X: Array) -> Array:
    points = state.points
    ball = ball_around(X, points, state.k)
    unit = np.where(ball.radius > 0, 1 / ball.radius, 0.0)
    closeness = _tricube(ball, unit) if state.tricube else ball.shares
    weights = expand_dims(closeness * look_up(points.weights, ball.indices), 2)

    located = look_up(points.locations, ball.indices)
    centre = take(located, [0], axis=1)
    offsets = located - centre
    offsets = offsets * (np.abs(offsets) > DOUBLE_ROUNDING * np.abs(centre))
    design = _terms(offsets * unit[:, None], state.degree)
    query = _terms((X[:, None] - centre) * unit[:, None], state.degree)
    targets = look_up(points.targets, ball.indices)
    origin = take(targets, [0], axis=1)

    # The normal equations, with their right side as a last column.
    equations = inner_products(design * weights, np.concatenate([design, targets - origin], axis=2))
    if state.ridge:
        penalties = np.eye(*equations.shape[1:]) * state.ridge / X.shape[1]
        penalties[0, 0] = 0
        equations = equations + equations[:, :1, :1] * penalties
    return _fit_at(np.concatenate([query, origin], axis=2), equations)


def _tricube(ball: Ball, unit: Array) -> Array:
    """It gives the edge no weight, so a ball that is all edge is weighted uniformly."""
    reach = ball.distances * unit
    rest = (1 - reach * reach * reach) * ball.is_inner
    return np.where(ball.inner_rows > 0, rest * rest * rest, ball.shares)


def _terms(offsets: Array, degree: int) -> Array:
    """Along the last axis: 1, then each column, then the products of each pair, as far as the degree allows."""
    first, second = np.tril_indices(offsets.shape[2])
    ones = filled_like(take(offsets, [0], axis=2), 1.0)
    products = take(offsets, first, axis=2) * take(offsets, second, axis=2)
    return np.concatenate([ones, offsets, products][: degree + 1], axis=2)


def _fit_at(query: Array, equations: Array) -> Array:
    """`query` is the query's terms, and then a number to add to the fit.

    Gaussian elimination clears its terms, which leaves the fit in their stead. A term that the earlier ones explain
    is passed over.
    """
    terms = np.arange(equations.shape[1])
    least_pivots = LEAST_PIVOT * equations[:, terms, terms][:, None]
    signs = np.append(np.full(len(terms), -1.0), 1.0)
    system = np.concatenate([equations, query * signs], axis=1)
    for term in terms:
        row = take(system, [term], axis=1)
        pivot = take(row, [term], axis=2)
        divisor = np.where(pivot > take(least_pivots, [term], axis=2), pivot, np.inf)
        system = system - take(system, [term], axis=2) * (row / divisor)
    return system[:, -1, -1]
