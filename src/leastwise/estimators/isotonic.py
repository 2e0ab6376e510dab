"""Isotonic regression."""

from dataclasses import KW_ONLY
from typing import ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator, saves
from leastwise.estimators.parameters import FLAG, NONE, Rule, one_of, real
from leastwise.estimators.validation import Matrix
from leastwise.methods.isotonic import Isotonic, fit_isotonic
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

_BOUND = NONE | real("a number", lambda value: value == value)


@estimator
class IsotonicRegression(TransformerMixin, Regressor):
    """The best monotone fit to one column, joined by straight lines.

    Parameters
    ----------
    y_min : float, optional
        The least value to predict.
    y_max : float, optional
        The greatest value to predict.
    increasing : bool or "auto", default=True
        Whether the fit rises or falls. "auto" takes the direction that fits better.
    out_of_bounds : {"clip", "nan", "raise"}, default="clip"
        What a value outside the training range gets: the prediction at the nearer end, NaN, or an `InputError`.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    X_thresholds_ : ndarray of shape (n_knots,)
        Where the fit bends, in rising order.
    y_thresholds_ : ndarray of shape (n_knots,)
        Its values there.
    X_min_ : float
        The least value in training.
    X_max_ : float
        The greatest.
    increasing_ : bool
        The direction taken.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.IsotonicRegression().fit([1, 2, 3, 4], [1, 4, 2, 5])
    >>> model.predict([1, 2, 3, 3.5])
    array([1., 3., 3., 4.])
    """

    _: KW_ONLY
    y_min: float | None = None
    y_max: float | None = None
    increasing: bool | str = True
    out_of_bounds: str = "clip"

    _rules: ClassVar[dict[str, Rule]] = {
        "y_min": _BOUND,
        "y_max": _BOUND,
        "increasing": FLAG | one_of("auto"),
        "out_of_bounds": one_of("clip", "nan", "raise"),
    }
    _saved = saves("X_min_", "X_max_", "X_thresholds_", "y_thresholds_", "increasing_")

    def _matrix(self, X: MatrixLike, reset: bool = False) -> Matrix:
        if np.ndim(cast(ArrayLike, X)) == 1:
            X = np.asarray(X)[:, None]
        matrix = super()._matrix(X, reset)
        if matrix.shape[1] != 1:
            raise InputError(f"Isotonic regression takes one column, but X has {matrix.shape[1]}.")
        return matrix

    def _fit(self, data: Data) -> Isotonic:
        direction = None if self.increasing == "auto" else bool(self.increasing)
        fit = fit_isotonic(data.X[:, 0], data.y, data.weights, direction)
        floor = -np.inf if self.y_min is None else self.y_min
        self.increasing_ = bool(fit.values[-1] >= fit.values[0]) if direction is None else direction
        self.X_thresholds_ = fit.knots
        self.X_min_ = fit.knots[0]
        self.X_max_ = fit.knots[-1]
        self.y_thresholds_ = np.clip(fit.values, floor, self.y_max)
        return Isotonic(knots=fit.knots, values=self.y_thresholds_)

    def predict(self, X: MatrixLike) -> Array:
        """Read the fit at each value.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, 1)
            The values of the one column.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions. Outside the training range they follow `out_of_bounds`.
        """
        predicted = super().predict(X)
        if self.out_of_bounds == "clip":
            return predicted

        x = self._matrix(X)[:, 0]
        nearest = np.clip(x, self.X_min_, self.X_max_)
        outside = varies(nearest, np.abs(x - nearest) / 2, x.dtype)  # by more than rounding
        if self.out_of_bounds == "raise" and outside.any():
            training_range = f"{self.X_min_:g} to {self.X_max_:g}"
            raise InputError(f"The value {x[outside][0]:g} is outside the training range, {training_range}.")
        predicted[outside] = np.nan
        return predicted

    def transform(self, X: MatrixLike) -> Array:
        """The same as `predict`, so that the fit can be a step of a pipeline.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, 1)
            The values of the one column.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self.predict(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """The name of the column that `transform` gives, which lets `set_output` make it a frame.

        Parameters
        ----------
        input_features : array-like of str, optional
            Not used: the name is always the same.

        Returns
        -------
        ndarray of shape (1,)
        """
        self._require_fitted()
        return np.array([f"{type(self).__name__.lower()}0"], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags
