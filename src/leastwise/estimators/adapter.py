"""Any scikit-learn regressor, as the function that the curves are handed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from leastwise.estimators.base import Regressor
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.table.inputs import MatrixLike, is_pandas


def indexable(X: Any) -> Any:
    """`X` in a form that has a shape and gives up its rows. A frame stays one, since an estimator may want it so."""
    if is_sparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") else np.asarray(X)


def _take_rows(X: Any, rows: Array) -> MatrixLike:
    if is_pandas(X):
        return X.iloc[rows]
    if type(X) is np.ndarray:
        return X.take(rows, axis=0)  # which is quicker than indexing
    return X[rows]


# Ours or anyone's that keeps scikit-learn's protocol.
AnyEstimator: TypeAlias = BaseEstimator


@dataclass(frozen=True, kw_only=True)
class Learner:
    """Fits copies of `estimator`: one for each of the `values` of the parameter `name`, or one for all if it can."""

    estimator: BaseEstimator
    X: MatrixLike  # as `indexable` gives it
    weights: Array | None = None
    name: str | None = None
    values: Sequence[object] = (None,)

    def __call__(self, train: Array, y: Array, test: Array) -> Array:
        """Learn `y` from the rows `train`, and predict the rows `test`: (values, rows)."""
        if self.weights is not None:
            return self._fit_and_predict(train, y, self.weights[train], test)
        # A bootstrap's repeats cost less as weights.
        starts = _starts_of_runs(train, y)
        if len(starts) < len(train) and self._takes_repeats_as_weights:
            repeats = np.diff(starts, append=len(train))
            return self._fit_and_predict(train[starts], y[starts], repeats, test)
        return self._fit_and_predict(train, y, None, test)

    def _fit_and_predict(self, train: Array, y: Array, weights: Array | None, test: Array) -> Array:
        X = _take_rows(self.X, train)
        queries = _take_rows(self.X, test)
        if self.name and _has_paths(self.estimator):
            copy = self._checked_copy(self.name)
            path = copy._path(copy._data(X, y, weights), self.name, self.values)
            if path is not None:
                return path.predict(copy._matrix(queries))
        fitted = (fit_with_weights(copy, X, y, weights) for copy in self._copies())
        return np.array([np.ravel(copy.predict(queries)) for copy in fitted])

    def _checked_copy(self, name: str) -> Regressor:
        """A path is not made by `fit`, which would have checked each value."""
        copy: Regressor = clone(self.estimator)
        for value in self.values:
            setattr(copy, name, value)
            copy._check_parameters()
        return copy

    def _copies(self) -> Iterator[BaseEstimator]:
        for value in self.values:
            setting = {self.name: value} if self.name else {}
            yield clone(self.estimator).set_params(**setting)

    @cached_property
    def _takes_repeats_as_weights(self) -> bool:
        return isinstance(self.estimator, Regressor) and not any(copy._counts_rows for copy in self._copies())


def fit_with_weights(estimator: BaseEstimator, X: MatrixLike, y: Array, weights: ArrayLike | None) -> BaseEstimator:
    """Not every estimator takes `sample_weight`, so it is passed only if there are weights."""
    if weights is None:
        return estimator.fit(X, y)
    return estimator.fit(X, y, sample_weight=weights)


def _has_paths(estimator: BaseEstimator) -> bool:
    return isinstance(estimator, Regressor) and type(estimator)._path is not Regressor._path


def _starts_of_runs(rows: Array, y: Array) -> Array:
    """Where each run of one row with one target starts."""
    differs_from_previous = (rows[1:] != rows[:-1]) | (y[1:] != y[:-1])
    return np.flatnonzero(np.append(True, differs_from_previous))
