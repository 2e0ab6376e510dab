"""A number's line, bend, steps and detail add up to one curve through all their knots, which one pass can serve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.axes import Axis, PackedAxes
from leastwise.methods.additive.layout import Layout
from leastwise.runtime.arrays import Array

Table = Sequence[Axis]


class Links(NamedTuple):
    """Each link gives a merged cell what lies a `fraction` of the way from an original `cell` to the next."""

    merged: Array
    cell: Array
    fraction: Array


class Merged(NamedTuple):
    tables: list[Table]
    links: Links


def merge_curves(tables: Sequence[Table]) -> Merged:
    """Pairs and categories stay as they are."""
    curves = {number: axes[0] for number, axes in enumerate(tables) if len(axes) == 1 and not axes[0].is_category}
    others = [number for number in range(len(tables)) if number not in curves]
    unions = _unions(list(curves.values()))
    merged: list[Table] = [*([axis] for axis in unions.values()), *(tables[number] for number in others)]

    # For each table: which merged table it goes into, and where that one's cells lie among its own.
    places = {column: place for place, column in enumerate(unions)}
    homes = [*(places[axis.column] for axis in curves.values()), *range(len(unions), len(merged))]
    starts, merged_starts = Layout.of(tables).starts, Layout.of(merged).starts
    sizes, merged_sizes = np.diff(starts), np.diff(merged_starts)
    positions = [*_positions_of_cells(unions, list(curves.values())), *(np.arange(sizes[one]) for one in others)]

    counts = merged_sizes[homes]
    numbers = np.array([*curves, *others], np.intp).repeat(counts)
    position = np.concatenate([np.empty(0), *positions])
    below = np.minimum(position.astype(np.int64), sizes[numbers] - 2)
    shifts = merged_starts[homes] - (counts.cumsum() - counts)
    links = Links(
        merged=np.arange(len(position)) + shifts.repeat(counts), cell=starts[numbers] + below, fraction=position - below
    )
    return Merged(tables=merged, links=links)


def _unions(axes: Sequence[Axis]) -> dict[int, Axis]:
    """For each of their columns, an axis with all their knots."""
    knots: dict[int, list[Array]] = {}
    for axis in axes:
        knots.setdefault(axis.column, []).append(axis.knots)
    return {
        column: Axis(column=column, knots=np.unique(np.concatenate(own)), is_category=False, shares=np.empty(0))
        for column, own in knots.items()
    }


def _positions_of_cells(unions: dict[int, Axis], axes: Sequence[Axis]) -> list[Array]:
    """On each axis, those of its column's union: the gap, and then the knots."""
    if not axes:
        return []
    values = np.full((max(union.size for union in unions.values()), max(unions) + 1), np.nan)
    for column, union in unions.items():
        values[1 : union.size, column] = union.knots
    positions = PackedAxes.of(axes).positions(values)
    return [own[: unions[axis.column].size] for axis, own in zip(axes, positions, strict=True)]
