"""Sums over the spots near a position. A blend's folds know mostly the same spots, so one search serves them all.

Each fold's chart has a lane of a vector, so one pass over the spots that were found serves them all too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.search import Index
from leastwise.runtime.arrays import Array, aligned_zeros, round_up
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import LINE_DOUBLES, Vector, item, lanes_below, load_line, splat_line, store, where_below

# A neighbourhood reaches to the spot that is this far down the list of the nearest, whose own weight is nothing.
NEIGHBOURHOODS = (4, 12, 36)
PRIOR_ROWS = 0.1  # the pull toward the overall mean
NEAREST, FARTHEST = 1e-100, 1e100
# A target and a residual for each neighbourhood, and then the sparseness.
FROM_NEIGHBOURS = 2 * len(NEIGHBOURHOODS) + 1

# The shared list allows for each chart that knows at least this share of the spots, and for so much bad luck.
_LEAST_SHARE = 0.5
_DEVIATIONS = 3
_LENGTHENING = 2  # of the list, for a position that had worse luck
_N_FIELDS = 4
_WEIGHT, _TARGET, _RESIDUAL, _IS_KNOWN = range(_N_FIELDS)


class Chart(NamedTuple):
    """What one fold knows."""

    points: Array
    weights: Array
    sums: Array  # (spots, 2)


class _Stacked(NamedTuple):
    """All the charts."""

    n_charts: int
    # (spots, fields, charts), with zeros where a chart lacks the spot. Spare spots let a line start anywhere.
    sums: Array
    sizes: Array  # (neighbourhoods, charts), in spots. The spare lanes of the last line never lack any


class _Weighed(NamedTuple):
    """One neighbourhood of one position, with a lane for each of some charts."""

    lacking: Array  # how many of its spots were not on the list
    radius: Array
    weight: Array
    target: Array
    residual: Array


class _Listed(NamedTuple):
    """The spots that are nearest to each of some positions, nearest first."""

    distances: Array
    spots: Array


class Atlas:
    """Charts whose points are in the same units. None is empty."""

    def __init__(self, charts: Sequence[Chart]) -> None:
        self._charts = charts
        points, self._stacked = _united(charts)
        self._index = Index(points)
        shares = [len(chart.points) / len(points) for chart in charts]
        share = min((share for share in shares if share >= _LEAST_SHARE), default=1.0)
        wanted = NEIGHBOURHOODS[-1]
        length = math.ceil((wanted + _DEVIATIONS * math.sqrt(wanted * (1 - share))) / share)
        self._length = min(length, len(points))
        self._alone: dict[int, Atlas] = {}  # for the charts that have needed a search of their own

    def __len__(self) -> int:
        return len(self._charts)

    def summarise(self, positions: Array, out: Array) -> None:
        """Fill `out[chart, position, :FROM_NEIGHBOURS]`. No position has a gap."""
        queries = np.clip(positions, -FARTHEST, FARTHEST)
        is_short = np.zeros((len(self), len(queries)), bool)

        def use(rows: Array, distances: Array, spots: Array) -> None:
            weighed = _Weighed(**{field: np.empty(LINE_DOUBLES) for field in _Weighed._fields})
            _summarise(self._stacked, _Listed(distances=distances, spots=spots), weighed, rows, out, is_short)

        self._index.visit(queries, self._length, use, with_ties=False)
        if not is_short.any():
            return
        unlucky = np.flatnonzero(is_short.any(axis=0)).astype(np.uint32)
        longer = min(_LENGTHENING * self._length, len(self._index.points))
        self._index.visit(queries[unlucky], longer, lambda rows, *found: use(unlucky[rows], *found), with_ties=False)
        for which in np.flatnonzero(is_short.any(axis=1)).tolist():
            rows = np.flatnonzero(is_short[which])
            out[which, rows, :FROM_NEIGHBOURS] = self._summarise_alone(which, queries[rows])

    def _summarise_alone(self, which: int, positions: Array) -> Array:
        if which not in self._alone:
            self._alone[which] = Atlas([self._charts[which]])
        out = np.empty((1, len(positions), FROM_NEIGHBOURS))
        self._alone[which].summarise(positions, out)
        return out[0]


def _united(charts: Sequence[Chart]) -> tuple[Array, _Stacked]:
    """With the different points of them all."""
    points = np.vstack([chart.points for chart in charts])
    lengths = [len(chart.points) for chart in charts]
    # Each chart's points are in order already, which a stable sort makes use of.
    _, firsts, spots = np.unique(points.view(complex)[:, 0], return_index=True, return_inverse=True)
    sums = aligned_zeros((len(firsts) + LINE_DOUBLES, _N_FIELDS, len(charts)))
    for which, (chart, own) in enumerate(zip(charts, np.split(spots, np.cumsum(lengths)[:-1]), strict=True)):
        sums[own, :, which] = np.column_stack([chart.weights, chart.sums, np.ones(len(own))])
    sizes = np.full((len(NEIGHBOURHOODS), round_up(len(charts), LINE_DOUBLES)), -np.inf)
    sizes[:, : len(charts)] = np.minimum.outer(NEIGHBOURHOODS, sums[:, _IS_KNOWN].sum(axis=0))
    return points[firsts], _Stacked(n_charts=len(charts), sums=sums, sizes=sizes)


@kernel
def _summarise(charts: _Stacked, listed: _Listed, weighed: _Weighed, rows: Array, out: Array, is_short: Array) -> None:
    """`weighed` is scratch space. A row `is_short` for a chart if its list has too few of that chart's spots."""
    for query, row in enumerate(rows):
        spots, distances = listed.spots[query], listed.distances[query]
        for first in range(0, charts.n_charts, LINE_DOUBLES):
            n_lanes = min(LINE_DOUBLES, charts.n_charts - first)
            for which in range(len(NEIGHBOURHOODS)):
                n_within = _find_edge(charts, first, which, spots, distances, weighed)
                _weigh(charts, first, spots[:n_within], distances, weighed)
                for lane in range(n_lanes):
                    out[first + lane, row, 2 * which] = weighed.target[lane] / weighed.weight[lane]
                    out[first + lane, row, 2 * which + 1] = weighed.residual[lane] / weighed.weight[lane]

            for lane in range(n_lanes):  # of the largest neighbourhood, which came last
                radius = weighed.radius[lane]
                out[first + lane, row, FROM_NEIGHBOURS - 1] = radius / np.sqrt(weighed.weight[lane] / radius)
                is_short[first + lane, row] = weighed.lacking[lane] > 0


@step
def _field(charts: _Stacked, first: int, spot: int, field: int) -> Vector:
    """For the charts from `first` on."""
    return load_line(charts.sums, (np.int64(spot) * _N_FIELDS + field) * charts.n_charts + first)


@step
def _find_edge(charts: _Stacked, first: int, which: int, spots: Array, distances: Array, weighed: _Weighed) -> int:
    """Go down the list until every chart has a neighbourhood's spots. Return how far that was."""
    zero = radius = splat_line(distances, 0)
    lacking = load_line(charts.sizes[which], first)
    rank = 0
    while rank < len(spots) and lanes_below(zero, lacking):
        radius = where_below(zero, lacking, splat_line(distances, item(distances, rank)), radius)
        lacking = lacking - _field(charts, first, item(spots, rank), _IS_KNOWN)
        rank += 1
    store(weighed.lacking, 0, lacking)
    store(weighed.radius, 0, radius + splat_line(distances, NEAREST))
    return rank


@step
def _weigh(charts: _Stacked, first: int, spots: Array, distances: Array, weighed: _Weighed) -> None:
    """Weights fall smoothly to nothing at a neighbourhood's edge, so that a tie for the last place decides nothing."""
    radius = load_line(weighed.radius, 0)
    # Each spot's closeness is its margin over the radius. That divisor cancels in the means.
    weight = splat_line(distances, PRIOR_ROWS) * radius
    zero = target = residual = splat_line(distances, 0)
    for rank, spot in enumerate(spots):
        distance = splat_line(distances, item(distances, rank))
        margin = where_below(distance, radius, radius - distance, zero)
        weight = weight + margin * _field(charts, first, spot, _WEIGHT)
        target = target + margin * _field(charts, first, spot, _TARGET)
        residual = residual + margin * _field(charts, first, spot, _RESIDUAL)
    store(weighed.weight, 0, weight)
    store(weighed.target, 0, target)
    store(weighed.residual, 0, residual)
