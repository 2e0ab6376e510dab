"""The baseline."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import Rule, one_of
from leastwise.estimators.validation import match_columns
from leastwise.methods.baseline import fit_baseline
from leastwise.methods.state import Constant
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike


@estimator
class DummyRegressor(Regressor):
    """Predict one number for every row, whatever X holds.

    Parameters
    ----------
    strategy : {"mean", "median", "mode", "quantile", "constant"}, default="mean"
        Which number: a weighted statistic of the target, or `constant`.
    constant : float or array-like of shape (n_targets,), optional
        What the strategy "constant" predicts.
    quantile : float, optional
        The level, from 0 to 1, of the strategy "quantile".
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    constant_ : ndarray of shape (1, n_targets)
        The prediction.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.DummyRegressor(strategy="median").fit([[0], [1], [2]], [1, 2, 90])
    >>> model.predict([[5], [6]])
    array([2., 2.])
    """

    _: KW_ONLY
    strategy: str = "mean"
    constant: ArrayLike | None = None
    quantile: float | None = None

    _rules: ClassVar[dict[str, Rule]] = {"strategy": one_of("mean", "median", "mode", "quantile", "constant")}
    _takes_gaps = True
    _takes_several_targets = True

    def predict(self, X: MatrixLike) -> Array:
        """Predict the constant for each row.

        Parameters
        ----------
        X : array-like
            Only its number of rows is read.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        self._require_fitted()
        return self._shaped(self.state_.predict(self._matrix(X)))  # limiting the threads would take longer than this

    def _matrix(self, X: MatrixLike, reset: bool = False) -> Array:
        """Only the shape of X is read."""
        shape = X.shape if hasattr(X, "shape") else np.asarray(X, object).shape
        if not (shape and shape[0]):
            raise InputError("X has no rows.")
        if reset:
            n_columns = shape[1] if len(shape) > 1 else 1
            match_columns(self, X, n_columns, reset)
        return np.empty((shape[0], 0))

    def _fit(self, data: Data) -> Constant:
        if self.strategy in ("constant", "quantile") and getattr(self, self.strategy) is None:
            raise InputError(f"strategy={self.strategy!r} needs a value for the {self.strategy!r} parameter.")
        if self.strategy == "constant":
            return self._given_constant(data.y.shape[1:])
        level = 0.5 if self.strategy == "median" or self.quantile is None else self.quantile
        return fit_baseline(data.y, data.weights, self.strategy, level)

    def _given_constant(self, shape: tuple[int, ...]) -> Constant:
        values = np.squeeze(np.asarray(self.constant, float))
        if values.shape not in ((), shape) or not np.isfinite(values).all():
            raise InputError(f"constant must be a finite number, or one for each target, not {self.constant!r}.")
        return Constant(np.full(shape, values))

    def score(self, X: MatrixLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the prediction.

        Parameters
        ----------
        X : array-like or None
            Only its number of rows is read, so it may be None.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            Their weights.

        Returns
        -------
        float
        """
        return super().score(y if X is None else X, y, sample_weight)

    @property
    def constant_(self) -> Array:
        return np.reshape(self.state_.value, (1, -1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True
        tags.regressor_tags.poor_score = True
        return tags
