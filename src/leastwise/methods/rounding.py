"""Telling a column that varies from one that is constant but for rounding, such as 0.3 and 0.1 + 0.2."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from leastwise.runtime.arrays import Array, is_sparse

if TYPE_CHECKING:
    from scipy.sparse import sparray

# A short calculation is off by a unit or two in the last place, and a measurement never varies so little.
_LAST_PLACES = 4
# The largest spread that is only rounding, as a share of the values' size.
DOUBLE_ROUNDING = _LAST_PLACES * float(np.finfo(np.float64).eps)
_SINGLE_ROUNDING = _LAST_PLACES * float(np.finfo(np.float32).eps)

# Nearly every column shows within a few rows that it varies, so the search reads blocks that start small and grow.
_FIRST_BLOCK_ROWS = 8
_BLOCK_GROWTH = 4


def varies(centre: ArrayLike, spread: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """Whether values that lie `spread` from `centre` differ by more than the rounding of their `dtype`.

    The spread can be a standard deviation or half a range.
    """
    rounding = _SINGLE_ROUNDING if dtype == np.float32 else DOUBLE_ROUNDING
    return np.asarray(spread) > rounding * np.abs(centre)


def divisor(centre: Array, spread: Array, dtype: DTypeLike = np.float64) -> Array:
    """What to divide each centred column by to standardise it.

    That is its spread, or its size if the spread is only rounding, which then stays negligible. With none, it is 1.
    """
    unit = np.where(varies(centre, spread, dtype), spread, np.abs(centre))
    return np.where(spread > 0, unit, 1.0)


def constant_columns(X: Array) -> Array:
    """Which columns are constant, exactly or but for rounding. Gaps are passed over, and X can be sparse."""
    if is_sparse(X):
        return _is_constant(*_sparse_extremes(X))

    constant = np.zeros(X.shape[1], np.bool_)
    constant[_constant_among(X, np.ones(X.shape[1], np.bool_))] = True
    return constant


def without_rounding(X: Array) -> Array:
    """X, or a copy in which each column that is constant but for rounding is exactly constant. Gaps stay gaps."""
    if is_sparse(X):
        return _sparse_without_rounding(X)

    # A column that starts with zero is constant only if it is all zero. That spares a search of rare indicators.
    columns = _constant_among(X, X[0] != 0)
    if not len(columns):
        return X
    cells = X[:, columns]
    low, high = _extremes(cells)
    if not (low < high).any():
        return X
    levelled = X.copy()
    levelled[:, columns] = np.where(np.isnan(cells), np.nan, low)
    return levelled


def _constant_among(X: Array, wanted: Array) -> Array:
    """The positions of the constant columns, among those that are `wanted`."""
    rows_read = _FIRST_BLOCK_ROWS
    suspects = np.flatnonzero(wanted & _is_constant(*_extremes(X[:rows_read])))
    while len(suspects) and rows_read < len(X):
        rows_read *= _BLOCK_GROWTH
        suspects = suspects[_is_constant(*_extremes(X[:rows_read, suspects]))]
    return suspects


def _sparse_without_rounding(X: "sparray") -> Array:
    rows = X.tocsr()
    # A column with a zero in it is constant only if it is all zero, so only full ones can hold rounding.
    stored = np.bincount(rows.indices, minlength=X.shape[1])
    full = np.flatnonzero(stored >= X.shape[0])
    if not len(full):
        return X
    low, high = _sparse_extremes(rows[:, full])
    rounded = _is_constant(low, high) & (low < high)
    if not rounded.any():
        return X

    levelled = rows.copy()
    levelled.sum_duplicates()
    for column, value in zip(full[rounded], low[rounded], strict=True):
        levelled.data[levelled.indices == column] = value
    return levelled


def _extremes(X: Array) -> tuple[Array, Array]:
    return np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)


def _sparse_extremes(X: "sparray") -> tuple[Array, Array]:
    columns = X.tocsc()
    return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()


def _is_constant(low: Array, high: Array) -> Array:
    """From each column's extremes. A column of gaps is constant, and one that reaches infinity is not."""
    with np.errstate(invalid="ignore"):
        half_range = high / 2 - low / 2
    return ~(varies(low, half_range, low.dtype) | np.isinf(low) | np.isinf(high))
