"""A fitted additive model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.axes import Axis, PackedAxes
from leastwise.methods.additive.layout import NO_AXIS, Layout, distinct_axes, grid_of, place_of
from leastwise.methods.state import State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, blocks
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item
from leastwise.runtime.stored import Stored

_ROWS_PER_TASK = 2048


@dataclass(frozen=True)
class Term(Stored):
    """A curve of one column or a table of two, with straight lines between its cells.

    Along each axis it averages zero over the training rows. So a curve is the whole average effect of its column,
    and a pair is only what the two columns add together.
    """

    axes: tuple[Axis, ...]
    values: Floats  # one for each cell
    errors: Floats | None = None  # the standard errors of a curve's values, if they were worked out

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def size(self) -> float:
        """The root mean square of its values."""
        squares = self.values**2
        for axis in self.axes:
            squares = axis.shares @ squares
        return float(np.sqrt(squares))

    def check(self, n_columns: int) -> None:
        require(len(self.axes) in (1, 2), "term")
        for axis in self.axes:
            axis.check(n_columns)
        require(self.values.shape == tuple(axis.size for axis in self.axes), "term")
        require(self.errors is None or self.errors.shape == self.values.shape, "term")


class _Packed(NamedTuple):
    axes: PackedAxes
    layout: Layout
    values: Array


@dataclass(frozen=True)
class Additive(State):
    intercept: float
    terms: tuple[Term, ...]  # curves and then pairs, each with the largest first

    def predict(self, X: Array) -> Array:
        parts = blocks(len(X), _ROWS_PER_TASK) or [slice(0)]
        sums = threads.each(lambda part: self.contributions(X[part]).sum(axis=0), parts)
        return self.intercept + np.concatenate(sums)

    def contributions(self, X: Array) -> Array:
        """(terms, rows). With the intercept they add up to the predictions."""
        axes, layout, values = self._packed
        out = np.empty((len(self.terms), len(X)))
        _look_up(layout, axes.positions(X), values, out)
        return out

    @cached_property
    def _packed(self) -> _Packed:
        tables = [term.axes for term in self.terms]
        return _Packed(
            axes=PackedAxes.of(distinct_axes(tables)),
            layout=Layout.of(tables),
            values=np.concatenate([np.empty(0), *(term.values.ravel() for term in self.terms)]),
        )

    def check(self, n_columns: int) -> None:
        for term in self.terms:
            term.check(n_columns)


@kernel
def _look_up(layout: Layout, positions: Array, values: Array, out: Array) -> None:
    for table in range(len(out)):
        grid = grid_of(layout, table)
        for row in range(out.shape[1]):
            place = place_of(grid, positions, row)
            value = _between(values, place.cell, place.across)
            if grid.outer != NO_AXIS:
                value += place.down * (_between(values, place.cell + grid.width, place.across) - value)
            out[table, row] = value


@step
def _between(values: Array, cell: int, fraction: float) -> float:
    return item(values, cell) + fraction * (item(values, cell + 1) - item(values, cell))
