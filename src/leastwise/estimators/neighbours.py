"""k nearest neighbours, and local regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from scipy import special

from leastwise.errors import InputError, require_level
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import NONE, SHARE, Rule, one_of, whole
from leastwise.methods.neighbours.knn import NearestNeighbours, knn_path, nearest_rows
from leastwise.methods.neighbours.local import Local, fit_local
from leastwise.methods.neighbours.points import Points
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_DEFAULT_SPAN = 0.3


@estimator
class KNeighborsRegressor(Regressor):
    """The mean target of the `n_neighbors` nearest rows, found exactly. Rows tied for the last place share it."""

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    p: int = 2
    metric: str = "minkowski"

    _rules: ClassVar[dict[str, Rule]] = {
        "weights": one_of("uniform", "distance"),
        "p": one_of(1, 2),
        "metric": one_of("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1"),
    }
    _takes_several_targets = _keeps_column_target = True

    @property
    def _counts_rows(self) -> bool:
        return True

    def predict(self, X: Any) -> Array:
        """As in scikit-learn, `n_neighbors` and `weights` can be changed without fitting again."""
        self._require_fitted()
        if (self.n_neighbors, self.weights == "distance") != (self.state_.k, self.state_.by_distance):
            self._check_parameters()
            self.state_ = NearestNeighbours(self.state_.points, int(self.n_neighbors), self.weights == "distance")
        return super().predict(X)

    def _fit(self, data: Data) -> NearestNeighbours:
        manhattan = self.p == 1 if self.metric == "minkowski" else self.metric not in ("euclidean", "l2")
        points, group = Points.of(data.X, data.y, data.weights, manhattan)
        self._point_of_row, self.n_samples_fit_ = data.per_given_row(group, -1), len(data.y)
        return NearestNeighbours(points, int(self.n_neighbors), self.weights == "distance")

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_neighbors":
            return None
        ks, index = np.unique(-np.array(values), return_inverse=True)
        state = self._fit(data)
        return knn_path(state.points, -ks, state.by_distance).at(index)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances to the nearest training rows, and their indices. Without X, of each training row to the others."""
        self._require_fitted()
        k, points, own = n_neighbors or self.n_neighbors, self.state_.points, X is None
        if not 0 < k <= self.n_samples_fit_ - own:
            raise InputError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}."
            )
        with threads.limit(self.n_jobs):
            queries = points.locations[self._point_of_row] if own else self._matrix(X)
            distances, indices = nearest_rows(points, self._point_of_row, queries, k + own)
        if own:
            others = indices != np.arange(len(indices))[:, None]
            others[others.all(axis=1), -1] = False
            distances, indices = distances[others].reshape(-1, k), indices[others].reshape(-1, k)
        return (distances, indices) if return_distance else indices


@estimator
class LocalRegression(Regressor):
    """A polynomial of `degree` 0, 1 or 2, fitted around each query to its nearest rows (LOESS).

    Give `n_neighbors`, or `span` as a share of the rows; the default is a span of 0.3. Each of the
    `robust_passes` takes weight from rows with large residuals. Distances are in the columns' own units.
    """

    n_neighbors: int | None = None
    _: KW_ONLY
    span: float | None = None
    degree: int = 1
    kernel: str = "tricube"
    robust_passes: int = 0

    _rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": whole(1) | NONE,
        "span": SHARE | NONE,
        "degree": whole(0, 2),
        "kernel": one_of("tricube", "uniform"),
        "robust_passes": whole(0),
    }

    @property
    def _counts_rows(self) -> bool:
        return True

    def _fit(self, data: Data) -> Local:
        if self.n_neighbors and self.span:
            raise InputError("Give n_neighbors or span, not both.")
        n = len(data.y)
        least = 2 if self.span else 3 * (data.X.shape[1] + 1)
        self.n_neighbors_ = int(min(self.n_neighbors or max(int((self.span or _DEFAULT_SPAN) * n + 1e-10), least), n))
        return fit_local(
            data.X,
            data.y,
            data.weights,
            self.n_neighbors_,
            int(self.degree),
            self.kernel == "tricube",
            self.robust_passes,
        )

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the standard error of each fitted value."""
        predicted = super().predict(X)
        if not return_std:
            return predicted
        with threads.limit(self.n_jobs):
            return predicted, self.state_.standard_errors(self._matrix(X))

    def predict_band(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """Pointwise confidence bounds for the smoothed curve. They do not allow for the smoother's bias."""
        require_level(level, usual=0.95)
        predicted, errors = self.predict(X, return_std=True)
        reach = special.ndtri((1 + level) / 2) * errors
        return predicted - reach, predicted + reach
