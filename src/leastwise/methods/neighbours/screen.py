"""A search through every point: shortlist in single precision, then measure the shortlist exactly."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.shortlist import (
    DISTANCES,
    INDICES,
    NEAREST,
    clear,
    insert,
    insert_marked,
    shortlist_shape,
)
from leastwise.methods.neighbours.tree import Nearest
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_zeros, blocks, count_blocks, round_up
from leastwise.runtime.kernel import kernel, step, summing_kernel, summing_step
from leastwise.runtime.simd import DOUBLES, SINGLES, VECTOR_BYTES, item, lanes_below, load, multiply_add, splat, store
from leastwise.runtime.singles import rounding_bound
from leastwise.runtime.tiles import TILE_ROWS, tile_product

# With this many more on the shortlist than are wanted, rounding seldom leaves any doubt.
SPARE_CANDIDATES = 5

_POINTS_FOR_CENTRE = 30
_VECTORS_PER_TASK = 8192
_TRANSPOSED_COLUMNS = 128  # at a time, so that their part of a panel stays in the nearest cache
_CACHED_POINT_BYTES = 2**15  # so many are put to all the queries before the next are read
_FARTHEST = 1e15  # a scaled query's products with the points must be finite in single precision


class _Shortlists(NamedTuple):
    """By score: the squared distance, scaled, less the query's own squared length."""

    entries: Array  # a shortlist for each query
    bounds: Array  # the worst score on each
    length: int


class _Scratch(NamedTuple):
    shortlist: Array  # by exact distance
    lanes: Array


class Screen(NamedTuple):
    """Each point x, centred and scaled, is held as (-2 x, |x|²), so that its product with (q, 1) is its score."""

    points: Array
    centre: Array
    scale: float
    panels: Array  # (panel, column, point), with a point for each lane of a vector

    @classmethod
    def of(cls, points: Array) -> "Screen":
        n_points, p = points.shape
        # Any centre and scale give the same neighbours: poor ones only leave more queries in doubt.
        sample = np.sort(points[:: max(n_points // _POINTS_FOR_CENTRE, 1)], axis=0)
        centre = sample[len(sample) // 2]
        scale = 1 / (np.abs(sample - centre).mean() or 1.0)
        panels = aligned_zeros((count_blocks(n_points, SINGLES), p + 1, SINGLES), np.float32)

        screen = cls(points=points, centre=centre, scale=scale, panels=panels)
        parts = blocks(len(panels), max(_VECTORS_PER_TASK // p, 1))
        threads.each(lambda part: _fill_panels(screen, part.start, part.stop), parts)
        return screen

    def search(self, queries: Array, nearest: Nearest) -> Array:
        """Fill in `nearest`, and return which queries may have lost a neighbour to rounding."""
        n_queries, p = queries.shape
        scaled = np.zeros((round_up(n_queries, TILE_ROWS), p + 1), np.float32)
        lengths = np.empty(n_queries)
        _scale_queries(self, queries, scaled, lengths)
        shortlists = self._shortlist(scaled, nearest.distances.shape[1] + SPARE_CANDIDATES)
        is_doubtful = np.empty(n_queries, np.bool_)
        scratch = _Scratch(shortlist=aligned_zeros(shortlists.entries.shape[1:]), lanes=np.empty(DOUBLES))
        _measure(self, queries, lengths, shortlists, scratch, nearest, is_doubtful)
        return is_doubtful

    def _shortlist(self, scaled: Array, length: int) -> _Shortlists:
        shortlists = _Shortlists(
            entries=aligned_zeros((len(scaled), *shortlist_shape(length))),
            bounds=np.empty(len(scaled), np.float32),
            length=length,
        )
        _score_all(self.panels, scaled, shortlists, np.empty(SINGLES, np.float32))
        return shortlists


@summing_kernel
def _fill_panels(screen: Screen, first_panel: int, end_panel: int) -> None:
    points, centre, scale, panels = screen
    n_points, p = points.shape
    for panel in range(first_panel, end_panel):
        count = min(SINGLES, n_points - panel * SINGLES)
        for start in range(0, p, _TRANSPOSED_COLUMNS):
            for lane in range(count):
                point = points[panel * SINGLES + lane]
                for j in range(np.uint64(start), np.uint64(min(start + _TRANSPOSED_COLUMNS, p))):
                    panels[panel, j, lane] = -2 * _scaled(point[j], centre[j], scale)
        for lane in range(count):
            panels[panel, p, lane] = _squared_length(points[panel * SINGLES + lane], centre, scale)
        for lane in range(count, SINGLES):
            panels[panel, p, lane] = np.inf  # so that the padding is never shortlisted


@summing_kernel
def _scale_queries(screen: Screen, queries: Array, scaled: Array, lengths: Array) -> None:
    """Write each query as (q, 1), and its squared length."""
    _, centre, scale, _ = screen
    n_queries, p = queries.shape
    for q in range(n_queries):
        length = 0.0
        for j in range(p):
            value = min(max(_scaled(queries[q, j], centre[j], scale), -_FARTHEST), _FARTHEST)
            scaled[q, j] = value
            length += value * value
        scaled[q, p] = 1
        lengths[q] = length


@step
def _scaled(value: float, centre: float, scale: float) -> float:
    """A step of its own, so that the subtraction comes first even where sums may be reordered."""
    return (value - centre) * scale


@summing_step
def _squared_length(point: Array, centre: Array, scale: float) -> float:
    total = 0.0
    for j in range(len(point)):
        total += _scaled(point[j], centre[j], scale) ** 2
    return total


@kernel
def _score_all(panels: Array, queries: Array, shortlists: _Shortlists, scores: Array) -> None:
    """Keep each query's lowest products with the points in `panels`."""
    entries, bounds, length = shortlists
    depth = queries.shape[1]
    for q in range(len(queries)):
        clear(entries[q])
        bounds[q] = np.inf

    cached_panels = max(_CACHED_POINT_BYTES // (VECTOR_BYTES * depth), 1)
    for first in range(0, len(panels), cached_panels):
        for q in range(0, len(queries), TILE_ROWS):
            for panel in range(first, min(first + cached_panels, len(panels))):
                tile = tile_product(queries, q * depth, depth, 1, panels, panel * depth * SINGLES, SINGLES, depth)
                # Written out, the usual case leaves the tile in registers.
                any_closer = lanes_below(tile[0], splat(scores, item(bounds, q)))
                any_closer |= lanes_below(tile[1], splat(scores, item(bounds, q + 1)))
                any_closer |= lanes_below(tile[2], splat(scores, item(bounds, q + 2)))
                any_closer |= lanes_below(tile[3], splat(scores, item(bounds, q + 3)))
                if not any_closer:
                    continue
                for r in range(TILE_ROWS):
                    closer = lanes_below(tile[r], splat(scores, item(bounds, q + r)))
                    if closer:
                        store(scores, 0, tile[r])
                        insert_marked(entries[q + r], closer, scores, panel * SINGLES)
                        bounds[q + r] = entries[q + r, DISTANCES, NEAREST + length - 1]


@kernel
def _measure(
    screen: Screen,
    queries: Array,
    lengths: Array,
    shortlists: _Shortlists,
    scratch: _Scratch,
    nearest: Nearest,
    is_doubtful: Array,
) -> None:
    """Rank each query's candidates by their exact distances, until the scores of the rest rule them out."""
    points = screen.points
    ranked = scratch.shortlist
    k = nearest.distances.shape[1]
    for q in range(len(queries)):
        candidates = shortlists.entries[q]
        clear(ranked)
        is_doubtful[q] = True
        for m in range(shortlists.length):
            index = min(int(candidates[INDICES, NEAREST + m]), len(points) - 1)
            insert(ranked, _squared_distance(points[index], queries[q], scratch.lanes), index)

            # No point that is left scores less than the next candidate, or than the last.
            least_score = candidates[DISTANCES, NEAREST + min(m + 1, shortlists.length - 1)]
            reach = ranked[DISTANCES, NEAREST + k - 1] * screen.scale**2
            if m + 1 >= k and _is_surely_beyond(reach, least_score, lengths[q], points.shape[1]):
                is_doubtful[q] = False
                break

        for m in range(k):
            nearest.distances[q, m] = ranked[DISTANCES, NEAREST + m]
            nearest.indices[q, m] = np.int64(ranked[INDICES, NEAREST + m])


@step
def _is_surely_beyond(reach: float, score: float, length: float, n_columns: int) -> bool:
    """Whether a point with this score is, whatever its rounding. These are all squares, on the panels' scale."""
    magnitude = (2 * np.sqrt(length) + np.sqrt(reach)) ** 2
    rounding = rounding_bound(n_columns, magnitude)
    return score < np.inf and score + length - rounding > reach


@step
def _squared_distance(point: Array, query: Array, lanes: Array) -> float:
    in_vectors = len(point) - len(point) % DOUBLES
    total = 0.0
    if in_vectors:
        sums = splat(lanes, 0)
        for j in range(0, in_vectors, DOUBLES):
            gaps = load(point, j) - load(query, j)
            sums = multiply_add(gaps, gaps, sums)
        store(lanes, 0, sums)
        for lane in range(DOUBLES):
            total += lanes[lane]
    for j in range(in_vectors, len(point)):
        gap = point[j] - query[j]
        total = multiply_add(gap, gap, total)
    return total
