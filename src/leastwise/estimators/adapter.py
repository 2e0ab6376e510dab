"""Any scikit-learn regressor, as the function that the curves are handed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from leastwise.estimators.base import Regressor
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.table.inputs import is_pandas


def take_rows(X: Any, rows: Array) -> Any:
    return X.iloc[rows] if is_pandas(X) else X.take(rows, axis=0) if type(X) is np.ndarray else X[rows]


@dataclass(frozen=True)
class Learner:
    """Fits copies of `estimator`: one for each of the `values` of a parameter, or one for all if it can."""

    estimator: Any
    X: Any
    weights: Array | None = None
    name: str | None = None
    values: Sequence[Any] = (None,)

    @staticmethod
    def indexable(X: Any) -> Any:
        return X.tocsr() if is_sparse(X) else X if hasattr(X, "shape") else np.asarray(X)

    def _copies(self) -> Iterator[BaseEstimator]:
        for value in self.values:
            yield clone(self.estimator).set_params(**({self.name: value} if self.name else {}))

    @cached_property
    def _takes_repeats_as_weights(self) -> bool:
        return isinstance(self.estimator, Regressor) and not any(copy._counts_rows for copy in self._copies())

    def __call__(self, train: Array, y: Array, test: Array) -> Array:
        """Learn `y` from the rows `train`, and predict the rows `test`: (values, rows)."""
        weights = None if self.weights is None else self.weights[train]
        if weights is None:  # a bootstrap's repeats cost less as weights
            starts = np.flatnonzero(np.append(True, (train[1:] != train[:-1]) | (y[1:] != y[:-1])))
            if len(starts) < len(train) and self._takes_repeats_as_weights:
                train, y, weights = train[starts], y[starts], np.diff(starts, append=len(train))
        X, queries = take_rows(self.X, train), take_rows(self.X, test)
        if self.name and isinstance(self.estimator, Regressor) and type(self.estimator)._path is not Regressor._path:
            copy = clone(self.estimator)
            for value in self.values:
                setattr(copy, self.name, value)
                copy._check_parameters()
            if path := copy._path(copy._data(X, y, weights), self.name, self.values):
                return path.predict(copy._matrix(queries))
        extra = {} if weights is None else {"sample_weight": weights}
        return np.array([np.ravel(copy.fit(X, y, **extra).predict(queries)) for copy in self._copies()])
