"""Local regression. As in `predict`, terms are measured from the nearest row and in units of the radius."""

from collections.abc import Sequence

import numpy as np

from leastwise.exporting.graph.axes import expand_dims, inner_products, take
from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import look_up
from leastwise.exporting.lowering.neighbours import Ball, ball_around
from leastwise.exporting.lowering.states import predicted, predicted_together
from leastwise.methods.neighbours.local import Local
from leastwise.methods.rounding import DOUBLE_ROUNDING
from leastwise.runtime.arrays import Array
from leastwise.runtime.small_systems import LEAST_PIVOT


@predicted.register
def _local(state: Local, X: Array) -> Array:
    return _fits([_system(state, X)])[:, 0]


@predicted_together.register
def _locals(first: Local, states: Sequence[Local], features: Sequence[Array]) -> list[Array]:
    systems = [_system(state, X) for state, X in zip(states, features, strict=True)]
    by_position: dict[int, Array] = {}
    for shape in dict.fromkeys(system.shape for system in systems):
        alike = [position for position, system in enumerate(systems) if system.shape == shape]
        fits = _fits([systems[position] for position in alike])
        by_position |= {position: fits[:, column] for column, position in enumerate(alike)}
    return [by_position[position] for position in range(len(systems))]


def _system(state: Local, X: Array) -> Array:
    """The normal equations, with their right side as a last column.

    A last row has the query's terms, negated, and then the target from which the others are measured.
    """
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

    equations = inner_products(design * weights, np.concatenate([design, targets - origin], axis=2))
    if state.ridge:
        penalties = np.eye(*equations.shape[1:]) * state.ridge / X.shape[1]
        penalties[0, 0] = 0
        equations = equations + equations[:, :1, :1] * penalties
    return np.concatenate([equations, np.concatenate([-query, origin], axis=2)], axis=1)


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


def _fits(systems: Sequence[Array]) -> Array:
    """A column for each. Gaussian elimination clears the query's terms, which leaves the fit in the last cell.

    A term that the earlier ones explain is passed over.
    """
    stack = np.concatenate([system[:, None] for system in systems], axis=1)
    terms = np.arange(stack.shape[-1] - 1)
    least_pivots = LEAST_PIVOT * stack[:, :, None, terms, terms]
    for term in terms:
        row = take(stack, [term], axis=2)
        pivot = take(row, [term], axis=3)
        divisor = np.where(pivot > take(least_pivots, [term], axis=3), pivot, np.inf)
        stack = stack - take(stack, [term], axis=3) * (row / divisor)
    return stack[:, :, -1, -1]
