"""Sums over the spots near a position. A blend's folds know mostly the same spots, so one search serves them all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.search import Index
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

# A neighbourhood reaches to the spot that is this far down the list of the nearest, whose own weight is nothing.
NEIGHBOURHOODS = (4, 12, 36)
PRIOR_ROWS = 0.1  # the pull toward the overall mean
NEAREST, FARTHEST = 1e-100, 1e100
# A target and a residual for each neighbourhood, and then the sparseness.
FROM_NEIGHBOURS = 2 * len(NEIGHBOURHOODS) + 1

# The shared list allows for each chart that knows at least this share of the spots, and for so much bad luck.
_LEAST_SHARE = 0.5
_DEVIATIONS = 3
_UNKNOWN = -1
_WEIGHT, _TARGET, _RESIDUAL = range(3)


class Chart(NamedTuple):
    """What one fold knows."""

    points: Array
    weights: Array
    sums: Array  # (spots, 2)


class _Stacked(NamedTuple):
    """All the charts."""

    sizes: Array
    entries: Array  # (charts, spots of any chart): where in `sums` the chart has the spot, or `_UNKNOWN`
    sums: Array  # (entries, 3)


class _Listed(NamedTuple):
    """The spots that are nearest to a position, or to each of several, nearest first."""

    distances: Array
    spots: Array


class Atlas:
    """Charts whose points are in the same units. None is empty."""

    def __init__(self, charts: Sequence[Chart]) -> None:
        self._charts = charts
        points, self._stacked = _united(charts)
        self._index = Index(points)
        shares = (self._stacked.sizes / len(points)).tolist()
        share = min((share for share in shares if share >= _LEAST_SHARE), default=1.0)
        wanted = NEIGHBOURHOODS[-1]
        length = math.ceil((wanted + _DEVIATIONS * math.sqrt(wanted * (1 - share))) / share)
        self._length = min(length, len(points))
        self._alone: dict[int, Atlas] = {}  # for the charts that have needed a search of their own

    def __len__(self) -> int:
        return len(self._charts)

    def summarise(self, positions: Array) -> Array:
        """(charts, positions, `FROM_NEIGHBOURS`). No position has a gap."""
        queries = np.clip(positions, -FARTHEST, FARTHEST)
        out = np.empty((len(self._charts), len(queries), FROM_NEIGHBOURS))
        is_short = np.zeros(out.shape[:2], bool)

        def use(rows: Array, distances: Array, spots: Array) -> None:
            listed = _Listed(distances=distances, spots=spots)
            known = _Listed(distances=np.empty(self._length), spots=np.empty(self._length, np.int32))
            _summarise(self._stacked, listed, known, rows, out, is_short)

        self._index.visit(queries, self._length, use, with_ties=False)
        for which in np.flatnonzero(is_short.any(axis=1)).tolist():
            if which not in self._alone:
                self._alone[which] = Atlas([self._charts[which]])
            [out[which, is_short[which]]] = self._alone[which].summarise(queries[is_short[which]])
        return out


def _united(charts: Sequence[Chart]) -> tuple[Array, _Stacked]:
    """With the different points of them all."""
    points = np.vstack([chart.points for chart in charts])
    sums = np.vstack([np.column_stack([chart.weights, chart.sums]) for chart in charts])
    lengths = [len(chart.points) for chart in charts]
    # Each chart's points are in order already, which a stable sort makes use of.
    _, firsts, spots = np.unique(points.view(complex)[:, 0], return_index=True, return_inverse=True)
    entries = np.full((len(charts), len(firsts)), _UNKNOWN, np.int32)
    entries[np.repeat(np.arange(len(charts)), lengths), spots] = np.arange(len(points))
    return points[firsts], _Stacked(sizes=np.count_nonzero(entries != _UNKNOWN, axis=1), entries=entries, sums=sums)


@kernel
def _summarise(charts: _Stacked, listed: _Listed, known: _Listed, rows: Array, out: Array, is_short: Array) -> None:
    """`known` is scratch space. A row `is_short` for a chart if its list has too few of that chart's spots."""
    length = listed.spots.shape[1]
    for chart in range(len(out)):
        entries = charts.entries[chart]
        wanted = min(NEIGHBOURHOODS[-1], charts.sizes[chart])
        for query in range(len(rows)):
            n_known = np.uint64(0)
            for at in range(query * length, (query + 1) * length):
                entry = item(entries, item(listed.spots, at))
                known.spots[n_known] = entry
                known.distances[n_known] = item(listed.distances, at)
                n_known += np.uint64(entry != _UNKNOWN)
            if n_known < wanted:
                is_short[chart, rows[query]] = True
            else:
                _weigh(charts.sums, known, wanted, out[chart, rows[query]])


@step
def _weigh(sums: Array, known: _Listed, n_known: int, out: Array) -> None:
    """Weights fall smoothly to nothing at a neighbourhood's edge, so that a tie for the last place decides nothing."""
    radius = weight = 0.0
    for which, wanted in enumerate(NEIGHBOURHOODS):
        size = min(wanted, n_known)
        radius = known.distances[size - 1] + NEAREST
        # Each spot's closeness is its margin over the radius. That divisor cancels in the means.
        weight = PRIOR_ROWS * radius
        target = residual = 0.0
        for rank in range(size):
            at = 3 * item(known.spots, rank)
            margin = radius - item(known.distances, rank)
            weight += margin * item(sums, at + _WEIGHT)
            target += margin * item(sums, at + _TARGET)
            residual += margin * item(sums, at + _RESIDUAL)
        out[2 * which] = target / weight
        out[2 * which + 1] = residual / weight
    out[FROM_NEIGHBOURS - 1] = radius / np.sqrt(weight / radius)
