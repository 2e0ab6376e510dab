"""Leakage: columns that give the target away. They are only named, since the user knows if they will be to hand."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.table.columns.schema import NUMBER, Schema
from leastwise.table.training import Training

_MOST_ROWS, _LEAST_ROWS = 5000, 20
_MOST_TERMS = 8
# The share of the target's variance that is left over by an exact leak, and by a blurred one.
_EXACT, _BLURRED = 1e-4, 0.01
# One giant row can make any two columns look correlated, so a straight line counts only if the ranks roughly agree.
_ROUGH = 0.1
# The evidence, as a squared normal deviate, that one column has something to do with the target.
_RELATED = 9


def find_leaks(table: Training) -> tuple[str, ...]:
    """Those that tell the target almost exactly by themselves, or else a few whose weighted sum or product does.

    A table's only column is its whole point, and its time and its exposure are always known.
    """
    rows = sample_rows(len(table.y), _MOST_ROWS)
    schema = table.schema
    if len(table.y) < _LEAST_ROWS or len(schema.predictors) == 1:
        return ()
    raw = table.raw[rows]
    found = _leaks_of(table.rates[rows], raw, schema)
    if schema.exposure is not None and not found:
        of_totals = _leaks_of(table.y[rows], raw, schema)
        # Where the exposure tells the total, so does any other measure of size.
        found = [] if schema.exposure in of_totals else of_totals
    return tuple(schema.names[j] for j in found if j not in (table.time_column, schema.exposure))


def _leaks_of(y: Array, raw: Array, schema: Schema) -> list[int]:
    if not np.ptp(y):
        return []
    is_number = np.array([column.kind == NUMBER for column in schema.columns])
    found = _lone_leaks(raw, y, is_number, schema.is_category)
    numeric = np.flatnonzero(is_number)
    if not found:
        found = numeric[_sum_of_few(np.nan_to_num(raw[:, numeric]), y)].tolist()
    if not found and y.min() > 0:
        positive = numeric[(raw[:, numeric] > 0).all(axis=0)]
        found = positive[_sum_of_few(np.log(raw[:, positive]), np.log(y))].tolist()
    return found


def _lone_leaks(raw: Array, y: Array, is_number: Array, is_category: Array) -> list[int]:
    """A column that fits well, but not exactly, is suspect only if it makes other related columns needless."""
    unexplained = np.ones(raw.shape[1])
    by_rank = _unexplained(_ranks(raw[:, ~is_category]), _ranks(y))
    by_line = _unexplained(raw[:, ~is_category], y)
    unexplained[~is_category] = np.where(by_rank < _ROUGH, np.minimum(by_line, by_rank), by_rank)
    for j in np.flatnonzero(is_category):
        unexplained[j] = _unexplained_by_levels(raw[:, j], y)

    exact = (unexplained < _EXACT) & (is_number | is_category)
    blurred = (unexplained < _BLURRED) & is_number
    by_chance = (_RELATED + 2 * np.log(raw.shape[1])) / len(y)
    related = unexplained < 1 - min(by_chance, 1 - _ROUGH)
    others_matter = np.count_nonzero(related) > 1
    return np.flatnonzero(exact | (blurred & others_matter)).tolist()


def _ranks(values: Array) -> Array:
    """Tied values share a rank, and gaps stay gaps."""
    if values.ndim > 1:
        return np.array([_ranks(column) for column in values.T]).reshape(values.shape[::-1]).T
    return np.where(np.isnan(values), np.nan, np.searchsorted(np.sort(values), values))


def _unexplained(values: Array, y: Array) -> Array:
    """By a straight line in each column, over the rows that have it, if those are at least half."""
    present = ~np.isnan(values)
    counts = np.maximum(present.sum(axis=0), 1)
    x, z = (np.where(present, part, 0) for part in (values, (y - y.mean())[:, None] / y.std()))
    x, z = ((part - part.sum(axis=0) / counts) * present for part in (x, z))
    spreads = (x * x).sum(axis=0) * (z * z).sum(axis=0)
    return 1 - np.divide(
        (x * z).sum(axis=0) ** 2, spreads, out=np.zeros(len(counts)), where=(spreads > 0) & (2 * counts > len(y))
    )


def _unexplained_by_levels(codes: Array, y: Array) -> float:
    """By each level's mean, if the levels are few enough for that to say anything."""
    codes, y = codes.astype(np.intp), (y - y.mean()) / y.std()
    sizes = np.bincount(codes)
    within = len(y) - (np.bincount(codes, y) ** 2 / np.maximum(sizes, 1)).sum()
    freedom = len(y) - np.count_nonzero(sizes)
    return float(within / freedom) if 2 * freedom > len(y) else 1.0


def _sum_of_few(values: Array, y: Array) -> list[int]:
    """Forward selection until nothing is left over, then without the columns that turn out not to be needed."""
    centred, target = values - values.mean(axis=0), (y - y.mean()) / (y.std() * np.sqrt(len(y)))
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    rest, left, chosen = centred.copy(), target.copy(), list[int]()
    while left @ left > _EXACT:
        sizes = np.einsum("ij,ij->j", rest, rest)
        gains = (left @ rest) ** 2 / np.maximum(sizes, 1e-12)
        # Each term of a short sum explains a good part of what the others leave.
        if len(chosen) >= min(_MOST_TERMS, len(y) // 8) or gains.max(initial=0) < 0.08 * (left @ left):
            return []
        chosen.append(int(gains.argmax()))
        direction = rest[:, chosen[-1]] / np.sqrt(sizes[chosen[-1]])
        rest -= np.outer(direction, direction @ rest)
        left -= direction * (direction @ left)
    for column in chosen.copy():
        others = centred[:, [j for j in chosen if j != column]]
        if others.size and ((target - others @ np.linalg.lstsq(others, target)[0]) ** 2).sum() <= _EXACT:
            chosen.remove(column)
    return sorted(chosen)
