"""Rows whose columns are the same but for rounding or jitter."""

import numpy as np

from leastwise.methods.neighbours.search import Index
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import Schema

# Near rows stay near in any projection, and a search in few dimensions is quick.
_DIMENSIONS = 6
# In units of the columns' spreads. Rows that are farther apart are different rows, however isolated they are.
_FARTHEST = 0.15
# A row's twins are this many times nearer to it than any other row is.
_ISOLATIONS = (4, 10, 100, 1000, 10_000)
# Among rows that lie along a line, one in `isolation` has a twin by chance. Real twins are clearly more common.
_TIMES_CHANCE, _LEAST_TWINNED_ROWS = 2.5, 3
_NEARLY_ALL = 0.95
_MOST_TWINS = 63
_PROBED_ROWS = 1000
_SAMPLED_ROWS = 1000
# In units of the columns' spreads: where a gap is put, and how far apart levels are.
_APART = 7.0
_BLOCK_ROWS = 8192


def label_near_rows(schema: Schema, rows: Array) -> Array:
    """For each of these distinct rows, the position of the first one that is nearly the same."""
    labels = np.arange(len(rows))
    if schema.is_category.all() or len(rows) < 2 * _LEAST_TWINNED_ROWS:
        return labels

    index = Index(_project(rows, schema.is_category))
    probes = sample_of(index.points, _PROBED_ROWS)
    distances, _ = _nearest(index, probes, _MOST_TWINS + 2)
    twins = {isolation: _count_twins(distances, isolation) for isolation in _ISOLATIONS}
    twinned = {
        isolation: np.count_nonzero(counts)
        for isolation, counts in twins.items()
        if np.count_nonzero(counts) > _TIMES_CHANCE * len(probes) / isolation + _LEAST_TWINNED_ROWS
    }
    if not twinned:
        return labels
    # A stricter test lets in fewer rows that are close by chance.
    strictest = max(isolation for isolation, rows in twinned.items() if rows >= _NEARLY_ALL * max(twinned.values()))
    return _label(index, strictest, int(twins[strictest].max()))


def _project(rows: Array, is_category: Array) -> Array:
    sample = sample_of(rows, _SAMPLED_ROWS)
    centre = _medians(sample)
    spread = _spreads(np.abs(sample - centre))
    spread[is_category] = 1 / _APART

    width = rows.shape[1]
    directions = np.eye(width)
    if width > _DIMENSIONS:
        directions = np.random.default_rng(0).normal(size=(width, _DIMENSIONS)) / np.sqrt(_DIMENSIONS)
    directions /= np.sqrt(width)

    points = np.empty((len(rows), directions.shape[1]))

    def project(block: slice) -> None:
        scaled = ((rows[block] - centre) / spread).clip(-1e100, 1e100)
        scaled[np.isnan(scaled)] = _APART
        points[block] = scaled @ directions

    threads.each(project, blocks(len(rows), _BLOCK_ROWS))
    return points


def _medians(sample: Array) -> Array:
    present = np.count_nonzero(~np.isnan(sample), axis=0)
    middles = np.sort(sample, axis=0)[present // 2, np.arange(sample.shape[1])]
    return np.nan_to_num(middles)


def _spreads(deviations: Array) -> Array:
    """A typical deviation from the median, which a wild value does not sway. It is 1 for a constant column."""
    typical = _medians(np.where(deviations > 0, deviations, np.nan))
    return np.where(typical > 0, 1.5 * typical, 1.0)


def _nearest(index: Index, queries: Array, count: int) -> tuple[Array, Array]:
    """Distances to the nearest points, the query itself among them, and their positions."""
    count = min(count, len(index.points))
    distances = np.empty((len(queries), count))
    positions = np.empty((len(queries), count), np.int64)

    def keep(rows: Array, found_distances: Array, found_positions: Array) -> None:
        distances[rows] = found_distances[:, :count]
        positions[rows] = found_positions[:, :count]

    index.visit(queries, count, keep)
    return distances, positions


def _count_twins(distances: Array, isolation: float) -> Array:
    """For each query, the most neighbours that are near to it, with every other one far beyond them."""
    last, following = distances[:, 1:-1], distances[:, 2:]
    are_twins = (last < _FARTHEST) & (following > isolation * last)
    return np.asarray((are_twins * np.arange(1, last.shape[1] + 1)).max(axis=1))


def _label(index: Index, isolation: float, most_twins: int) -> Array:
    # Rows that were not probed can have more twins than any that was.
    distances, positions = _nearest(index, index.points, min(2 * most_twins, _MOST_TWINS) + 2)
    in_set = np.arange(positions.shape[1]) <= _count_twins(distances, isolation)[:, None]
    labels = np.where(in_set, positions, len(positions)).min(axis=1)
    return np.asarray(labels[labels])
