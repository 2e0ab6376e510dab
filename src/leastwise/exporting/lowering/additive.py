"""The additive model."""

from collections.abc import Sequence

import numpy as np

from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import by_code, interpolated, look_up_each
from leastwise.exporting.lowering.states import predicted
from leastwise.methods.additive.axes import GAP, Axis
from leastwise.methods.additive.layout import distinct_axes
from leastwise.methods.additive.model import Additive, Term
from leastwise.runtime.arrays import Array

# As a share of the largest pair's range. Written in full, the pairs' tables would be most of a query.
_ROUNDING_OF_PAIRS = 1e-7


@predicted.register
def _additive(state: Additive, X: Array) -> Array:
    curves = [term for term in state.terms if len(term.axes) == 1]
    pairs = [term for term in state.terms if len(term.axes) == 2]
    if not curves:
        return filled_like(X[:, 0], state.intercept)
    total = _along([curve.axes[0] for curve in curves], [curve.values for curve in curves], X).sum(axis=1)
    if pairs:
        total = total + _pairs(pairs, X).sum(axis=1)
    return total + state.intercept


def _along(axes: Sequence[Axis], values: Sequence[Array], X: Array) -> Array:
    """A column for each axis: its cells' values, at the row's place on it."""
    columns = np.array([axis.column for axis in axes])
    for_gaps = np.array([own[GAP] for own in values])
    numbers = [j for j, axis in enumerate(axes) if not axis.is_category]
    categories = [j for j, axis in enumerate(axes) if axis.is_category]
    parts = []
    if numbers:
        x = X[:, columns[numbers]]
        present = interpolated(x, [axes[j].knots for j in numbers], [values[j][1:] for j in numbers])
        parts.append(np.where(np.isnan(x), for_gaps[numbers], present))
    if categories:
        parts.append(by_code([values[j][1:] for j in categories], X[:, columns[categories]], for_gaps[categories]))
    return np.hstack(parts)[:, np.argsort([*numbers, *categories])]


def _pairs(pairs: Sequence[Term], X: Array) -> Array:
    axes = distinct_axes([pair.axes for pair in pairs])
    sizes = np.array([axis.size for axis in axes])
    positions = _along(axes, [np.arange(float(size)) for size in sizes], X)
    cells = np.minimum(np.floor(positions), sizes - 2)
    fractions = positions - cells

    outer, inner = np.array([[axes.index(axis) for axis in pair.axes] for pair in pairs]).T
    corners = cells[:, outer] * (sizes[inner] - 1) + cells[:, inner]
    tolerance = _ROUNDING_OF_PAIRS * max(float(np.ptp(pair.values)) for pair in pairs)
    square = look_up_each([_squares(pair.values) for pair in pairs], corners, tolerance)
    down, across = fractions[:, outer], fractions[:, inner]
    return square[:, :, 0] + across * square[:, :, 1] + down * (square[:, :, 2] + across * square[:, :, 3])


def _squares(values: Array) -> Array:
    """For each square of four cells: its first value, its rise across, its rise down, and its twist."""
    across = np.diff(values, axis=1)
    parts = [values[:-1, :-1], across[:-1], np.diff(values, axis=0)[:, :-1], np.diff(across, axis=0)]
    return np.column_stack([part.ravel() for part in parts])
