"""k nearest neighbours, and local regression."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, overload

import numpy as np
from scipy import sparse, special

from leastwise.errors import InputError, require_level
from leastwise.estimators.base import DROPPED, Data, Regressor, estimator, saves
from leastwise.estimators.parameters import CALLABLE, COUNT, NONE, SHARE, Rule, inert, one_of, real, whole
from leastwise.methods.neighbours.knn import NearestNeighbours, knn_path, nearest_rows
from leastwise.methods.neighbours.local import Local, fit_local
from leastwise.methods.neighbours.points import Points
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# The Minkowski distances that have names.
_POWERS = {"manhattan": 1, "cityblock": 1, "l1": 1, "euclidean": 2, "l2": 2, "chebyshev": np.inf, "infinity": np.inf}

_DEFAULT_SPAN = 0.3
_SPAN_SLACK = 1e-10  # so that rounding does not make 0.29 of 100 rows 28
_LEAST_IN_SPAN = 2
_LEAST_PER_COEFFICIENT = 3  # of a local line, under the default span


@estimator
class KNeighborsRegressor(Regressor):
    """The mean target of the `n_neighbors` nearest rows, found exactly. Rows tied for the last place share it.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows to average.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Whether they count equally, or by the inverse of their distance. A function turns an array of distances,
        shaped (n_queries, n_neighbors), into weights. It gets just that many rows, so no tie is shared, and the
        estimator can then be pickled but not saved or exported.
    p : float, default=2
        The power of the metric "minkowski": 1 is Manhattan distance, 2 is Euclidean and infinity is Chebyshev's.
        With any but 1 and 2, each query scans all the rows, and the estimator cannot be exported.
    metric : {"minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev"}, default="minkowski"
        How distance is measured, in the columns' own units.
    metric_params : None
        No metric here has any.
    algorithm, leaf_size : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of training rows of positive weight.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.KNeighborsRegressor(2).fit([[0], [1], [2], [9]], [10, 20, 30, 90])
    >>> model.predict([[0.4], [8]])
    array([15., 60.])
    >>> model.kneighbors([[8]])
    (array([[1., 6.]]), array([[3, 2]]))
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str | Callable[[Array], Array] | None = "uniform"
    p: float = 2
    metric: str = "minkowski"
    metric_params: None = None
    algorithm: str = inert("auto")
    leaf_size: int = inert(30)

    _rules: ClassVar[dict[str, Rule]] = {
        "weights": one_of("uniform", "distance", None) | CALLABLE,
        "p": real("a positive number or infinity", lambda value: value > 0),
        "metric": one_of("minkowski", *_POWERS),
        "metric_params": NONE,
    }
    _takes_several_targets = True
    _keeps_column_target = True
    _saved = saves("n_samples_fit_", point_of_row="_point_of_row")

    @property
    def _counts_rows(self) -> bool:
        return True

    def predict(self, X: MatrixLike) -> Array:
        """Predict the target of each row. `n_neighbors` and `weights` can be changed without fitting again.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        self._require_fitted()
        self._follow_parameters()
        return self._weighted_by(self.weights, X) if callable(self.weights) else super().predict(X)

    def _weighted_by(self, weigh: Callable[[Array], Array], X: MatrixLike) -> Array:
        """Rows at one location were merged, so each has their mean target and their mean weight."""
        distances, indices = self.kneighbors(X, min(self.n_neighbors, self.n_samples_fit_))
        shares = np.asarray(weigh(distances), float)
        if shares.shape != distances.shape:
            raise InputError(
                f"The function in 'weights' must keep the shape {distances.shape}, not give {shares.shape}."
            )
        points = self.state_.points
        found = self._point_of_row[indices]
        shares = shares * points.weights[found] / points.counts[found]
        totals = shares.sum(axis=1, keepdims=True)
        if not (np.isfinite(totals) & (totals != 0)).all():
            raise InputError("The function in 'weights' gave a row weights that are not finite, or that sum to zero.")
        return self._shaped(np.einsum("qk,qkt->qt", shares / totals, points.targets[found]))

    def _follow_parameters(self) -> None:
        if self.n_neighbors != self.state_.k or self._by_distance != self.state_.by_distance:
            self._check_parameters()
            self.state_ = self._state_on(self.state_.points)

    @property
    def _by_distance(self) -> bool:
        return self.weights == "distance"

    def _state_on(self, points: Points) -> NearestNeighbours:
        return NearestNeighbours(points=points, k=int(self.n_neighbors), by_distance=self._by_distance)

    def _fit(self, data: Data) -> NearestNeighbours:
        points, group = Points.of(data.X, data.y, data.weights)
        self._point_of_row = data.per_given_row(group, DROPPED)
        self.n_samples_fit_ = len(data.y)
        return self._state_on(points.measured_by(_POWERS.get(self.metric, self.p)))

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_neighbors" or callable(self.weights):
            return None
        negated_ks, positions = np.unique(-np.array(values), return_inverse=True)  # so that the ks fall
        state = self._fit(data)
        return knn_path(state.points, -negated_ks, state.by_distance).at(positions)

    def kneighbors(
        self, X: MatrixLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """Find the training rows nearest to each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features), optional
            The rows to search from. By default each training row, which is then not its own neighbour.
        n_neighbors : int, optional
            How many to find. By default, the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_neighbors)
            Rising along each row. Only with `return_distance`.
        indices : ndarray of shape (n_samples, n_neighbors)
            The neighbours' positions among the training rows.
        """
        self._require_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not COUNT.allows(k):
            raise InputError(f"n_neighbors must be {COUNT.wording}, not {k!r}.")
        searched = k + 1 if X is None else k
        if searched > self.n_samples_fit_:
            raise InputError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}."
            )
        if X is None and (self._point_of_row == DROPPED).any():
            raise InputError("Rows of zero weight were not kept, so their neighbours cannot be found. Pass X.")
        points = self.state_.points
        with threads.limit(self.n_jobs):
            queries = points.locations[self._point_of_row] if X is None else self._matrix(X)
            distances, indices = nearest_rows(points, self._point_of_row, queries, searched)
        if X is None:
            is_other = indices != np.arange(len(indices))[:, None]
            is_other[is_other.all(axis=1), -1] = False  # a row that its copies crowded out drops the last instead
            distances = distances[is_other].reshape(-1, k)
            indices = indices[is_other].reshape(-1, k)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: MatrixLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> sparse.csr_matrix:
        """The same neighbours as `kneighbors` finds, as a sparse matrix.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features), optional
            The rows to search from. By default each training row, which is then not its own neighbour.
        n_neighbors : int, optional
            How many to find. By default, the estimator's own number.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether a neighbour's entry is 1, or its distance.

        Returns
        -------
        sparse matrix of shape (n_samples, n_training_rows)
        """
        if mode not in ("connectivity", "distance"):
            raise InputError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
        distances, indices = self.kneighbors(X, n_neighbors)
        entries = distances if mode == "distance" else np.ones_like(distances)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return sparse.csr_matrix((entries.ravel(), indices.ravel(), starts), (len(indices), len(self._point_of_row)))


@estimator
class LocalRegression(Regressor):
    """A polynomial of `degree` 0, 1 or 2, fitted around each query to its nearest rows (LOESS).

    Distances are in the columns' own units.

    Parameters
    ----------
    n_neighbors : int, optional
        The rows in each fit. Give this or `span`, not both.
    span : float, optional
        The same, as a share of the rows. With neither it is 0.3, but at least three rows for each column and
        three more.
    degree : {0, 1, 2}, default=1
        A local mean, line or quadratic.
    kernel : {"tricube", "uniform"}, default="tricube"
        Whether a row's weight falls with its distance, or all count equally.
    robust_passes : int, default=0
        How many times to fit again, each time taking weight from rows with large residuals.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    n_neighbors_ : int
        The rows in each fit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = lw.LocalRegression(span=0.1, degree=2).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1], [4]]).round(2)
    array([ 0.84, -0.76])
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
    _saved = saves("n_neighbors_")

    @property
    def _counts_rows(self) -> bool:
        return True

    def _fit(self, data: Data) -> Local:
        if self.n_neighbors and self.span:
            raise InputError("Give n_neighbors or span, not both.")
        self.n_neighbors_ = int(min(self._wanted_neighbours(*data.X.shape), len(data.y)))
        return fit_local(
            data.X,
            data.y,
            data.weights,
            k=self.n_neighbors_,
            degree=int(self.degree),
            tricube=self.kernel == "tricube",
            robust_passes=self.robust_passes,
        )

    def _wanted_neighbours(self, n_rows: int, n_columns: int) -> int:
        if self.n_neighbors:
            return self.n_neighbors
        span = self.span or _DEFAULT_SPAN
        least = _LEAST_IN_SPAN if self.span else _LEAST_PER_COEFFICIENT * (n_columns + 1)
        return max(int(span * n_rows + _SPAN_SLACK), least)

    @overload
    def predict(self, X: MatrixLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: MatrixLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: MatrixLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Fit a polynomial around each row, and read it there.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had, in the same order.
        return_std : bool, default=False
            Whether to return the standard errors too.

        Returns
        -------
        predicted : ndarray of shape (n_samples,)
            The predictions.
        standard_errors : ndarray of shape (n_samples,)
            Those of the fitted values, without the noise of a new row. Only with `return_std`.
        """
        predicted = super().predict(X)
        if not return_std:
            return predicted
        with threads.limit(self.n_jobs):
            return predicted, self.state_.standard_errors(self._matrix(X))

    def predict_band(self, X: MatrixLike, level: float = 0.95) -> tuple[Array, Array]:
        """Pointwise confidence bounds for the smoothed curve. They do not allow for the smoother's bias.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had, in the same order.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples,)
            The bounds.
        """
        require_level(level, usual=0.95)
        predicted, errors = self.predict(X, return_std=True)
        reach = special.ndtri((1 + level) / 2) * errors
        return predicted - reach, predicted + reach
