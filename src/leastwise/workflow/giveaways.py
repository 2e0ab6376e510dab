"""Columns that give the target away. They are only named: the user knows whether they will be there to predict from."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.schema import CATEGORY, NUMBER, Schema

_MOST_ROWS, _LEAST_ROWS = 5000, 20
_MOST_TERMS = 8
# The share of the target's variance that may be left over.
_ALONE, _TOGETHER = 0.01, 1e-4


def find_giveaways(schema: Schema, raw: Array, y: Array) -> tuple[str, ...]:
    """Those that tell the target almost exactly by themselves, or else a few whose weighted sum or product does."""
    every = -(-len(y) // _MOST_ROWS)
    raw, y = raw[::every], y[::every]
    if len(y) < _LEAST_ROWS or not np.ptp(y):
        return ()
    numeric = np.flatnonzero([column.kind == NUMBER for column in schema.columns])
    values = raw[:, numeric]
    alone = set(numeric[np.minimum(_unexplained(values, y), _unexplained(_ranks(values), _ranks(y))) < _ALONE])
    alone |= {j for j, column in enumerate(schema.columns) if column.kind == CATEGORY and _is_a_label(raw[:, j], y)}
    found = sorted(alone) or numeric[_sum_of_few(np.nan_to_num(values), y)].tolist()
    if not found and y.min() > 0:
        positive = (values > 0).all(axis=0)
        found = numeric[positive][_sum_of_few(np.log(values[:, positive]), np.log(y))].tolist()
    return tuple(schema.names[j] for j in found)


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


def _is_a_label(codes: Array, y: Array) -> bool:
    codes, y = codes.astype(np.intp), (y - y.mean()) / y.std()
    sizes = np.bincount(codes)
    within, freedom = (
        len(y) - (np.bincount(codes, y) ** 2 / np.maximum(sizes, 1)).sum(),
        len(y) - np.count_nonzero(sizes),
    )
    return bool(2 * freedom > len(y) and within / freedom < _TOGETHER)


def _sum_of_few(values: Array, y: Array) -> list[int]:
    """Forward selection until nothing is left over, then without the columns that turn out not to be needed."""
    centred, target = values - values.mean(axis=0), (y - y.mean()) / (y.std() * np.sqrt(len(y)))
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    rest, left, chosen = centred.copy(), target.copy(), list[int]()
    while left @ left > _TOGETHER:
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
        if others.size and ((target - others @ np.linalg.lstsq(others, target)[0]) ** 2).sum() <= _TOGETHER:
            chosen.remove(column)
    return sorted(chosen)
