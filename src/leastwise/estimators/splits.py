"""Rows that an estimator holds out from its own training: for `cv`, and for early stopping."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from leastwise.estimators.base import Data
from leastwise.evaluation.folds import Fold, make_folds
from leastwise.methods.duplicates import canonical_order
from leastwise.runtime.arrays import is_sparse


def given_folds(cv: Any, X: Any, y: Any, groups: Any = None) -> list[Fold]:
    """From a scikit-learn splitter, or from pairs of training and test rows."""
    everything = np.arange(len(y))
    return [Fold(everything[train], everything[test]) for train, test in check_cv(cv).split(X, y, groups)]


def hold_out(data: Data, share: float, seed: int) -> tuple[Data, Data | None]:
    """Rows to train on, and rows to stop on: None if there are too few to tell when to stop."""
    order, size = np.random.default_rng(seed).permutation(len(data.y)), int(np.ceil(share * len(data.y)))
    if min(size, len(order) - size) < 2:
        return data, None
    return data.take(np.sort(order[size:])), data.take(np.sort(order[:size]))


def folds_for(cv: Any, data: Data, seed: int) -> list[Fold]:
    """A number gives seeded random folds, which do not depend on the rows' order."""
    if cv is None or isinstance(cv, Integral):
        X = data.X @ np.sin(np.arange(1.0, data.X.shape[1] + 1))[:, None] if is_sparse(data.X) else data.X
        order = canonical_order(X, data.y)
        folds = make_folds(len(order), 5 if cv is None else int(cv), seed)
        return [Fold(order[fold.train], np.sort(order[fold.test])) for fold in folds]
    if data.position is None:
        return given_folds(cv, data.X, data.y)
    given = given_folds(cv, data.position[:, None], data.per_given_row(data.y, 0))
    folds = [Fold(*(data.position[rows][data.position[rows] >= 0] for rows in fold)) for fold in given]
    return [fold for fold in folds if len(fold.train) and len(fold.test)]
