"""Rows that an estimator holds out from its own training: for `cv`, and for early stopping."""

from collections.abc import Iterable
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, check_cv

from leastwise.errors import InputError
from leastwise.estimators.base import DROPPED, Data
from leastwise.estimators.parameters import count_or_share
from leastwise.estimators.validation import Matrix
from leastwise.evaluation.folds import Fold, make_folds
from leastwise.methods.duplicates import canonical_order
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.table.inputs import MatrixLike

# A number of folds, a scikit-learn splitter, or pairs of training and test rows.
CrossValidator: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None

_DEFAULT_FOLDS = 5
# With fewer rows on either side, a held-out error cannot tell when to stop.
_LEAST_ROWS_A_SIDE = 2


def fold_count(cv: CrossValidator) -> int | None:
    """The number of random folds that `cv` asks for, or None if it gives the folds itself."""
    if cv is None:
        return _DEFAULT_FOLDS
    return int(cv) if isinstance(cv, Integral) else None


def given_folds(cv: CrossValidator, X: MatrixLike, y: Array, groups: ArrayLike | None = None) -> list[Fold]:
    """From a scikit-learn splitter, or from pairs of training and test rows."""
    rows = np.arange(len(y))  # indexing turns masks and lists into positions
    return [Fold(train=rows[train], test=rows[test]) for train, test in check_cv(cv).split(X, y, groups)]


def hold_out(data: Data, size: int | float, seed: int) -> tuple[Data, Data | None]:
    """Rows to train on, and rows to stop on: None if there are too few to tell when to stop."""
    n_rows = len(data.y)
    n_held = count_or_share(size, n_rows, np.ceil)
    if min(n_held, n_rows - n_held) < _LEAST_ROWS_A_SIDE:
        return data, None
    random = np.random.default_rng(seed)
    held = random.permutation(n_rows)[:n_held] if data.groups is None else _whole_groups(data.groups, n_held, random)
    is_held = np.zeros(n_rows, bool)
    is_held[held] = True
    return data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))


def _whole_groups(groups: Array, n_wanted: int, random: np.random.Generator) -> Array:
    """The rows of random groups: about as many as are wanted, from at least one group and never from all."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("All rows are in one group, so none can be held out. Early stopping needs two groups or more.")
    shuffled = random.permutation(len(sizes))
    rows_so_far = np.cumsum(sizes[shuffled[:-1]])
    n_groups = 1 + np.argmin(np.abs(rows_so_far - n_wanted))
    return np.flatnonzero(np.isin(group_of_row, shuffled[:n_groups]))


def folds_for(cv: CrossValidator, data: Data, seed: int) -> list[Fold]:
    """A number gives seeded random folds, which do not depend on the rows' order. No fold splits a group."""
    count = fold_count(cv)
    if count is not None:
        order = canonical_order(_sort_keys(data.X), data.y)
        folds = make_folds(len(order), count, seed, groups=None if data.groups is None else data.groups[order])
        return [Fold(train=order[fold.train], test=np.sort(order[fold.test])) for fold in folds]
    folds = _users_folds(cv, data)
    if data.groups is not None and any(_splits_a_group(fold, data.groups) for fold in folds):
        raise InputError("cv trains and tests on rows of the same group. Give a number of folds, or GroupKFold.")
    return folds


def _splits_a_group(fold: Fold, groups: Array) -> bool:
    return bool(np.isin(groups[fold.test], groups[fold.train]).any())


def _users_folds(cv: CrossValidator, data: Data) -> list[Fold]:
    if data.position is None:
        return given_folds(cv, data.X, data.y, data.groups)

    # The user's folds number all the rows that were given, those of zero weight among them.
    groups = None if data.groups is None else data.per_given_row(data.groups, fill=DROPPED)
    given = given_folds(cv, data.position[:, None], data.per_given_row(data.y, fill=0), groups)
    folds = [Fold(train=_kept(data.position[fold.train]), test=_kept(data.position[fold.test])) for fold in given]
    return [fold for fold in folds if len(fold.train) and len(fold.test)]


def _sort_keys(X: Matrix) -> Array:
    """Dense columns by which to order the rows. Sparse rows get one: a sum in which different rows hardly ever tie."""
    if not is_sparse(X):
        return X
    multipliers = np.sin(np.arange(1.0, X.shape[1] + 1))
    return X @ multipliers[:, None]


def _kept(positions: Array) -> Array:
    return positions[positions != DROPPED]
