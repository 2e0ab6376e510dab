"""Ridge regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel, choose_setting, falling, over_folds, rows_of, solve_least_squares
from leastwise.estimators.parameters import NONE, NOT_NEGATIVE, Rule, each
from leastwise.estimators.splits import CrossValidator, folds_for
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.ridge import HeldOutErrors, leave_one_out, ridge_coefficients, ridge_path
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

_GRID_SIZE = 80  # several penalties to each power of ten


@estimator
class RidgeFamily(LinearModel):
    def _spectrum(self, data: Data) -> Spectrum:
        return Spectrum.of(rows_of(data), self.fit_intercept)

    def coefficient_path(self, X: MatrixLike, y: ArrayLike, alphas: ArrayLike | None = None) -> tuple[Array, Array]:
        """The coefficients at many penalties, from one factorisation. The estimator is left as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The predictors.
        y : array-like of shape (n_samples,)
            The target.
        alphas : array-like, optional
            The penalties; by default a falling grid from the data.

        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
            The penalties.
        coefs : ndarray of shape (n_alphas, n_features)
            The coefficients at each.
        """
        with threads.limit(self.n_jobs):
            spectrum = self._spectrum(clone(self)._data(X, y, None))
            grid = spectrum.penalties(_GRID_SIZE) if alphas is None else np.asarray(alphas, float)
            return grid, ridge_coefficients(spectrum, grid).coefs


@estimator
class Ridge(RidgeFamily):
    """Minimise the sum of squared errors plus `alpha` times the sum of squared coefficients.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty. The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.Ridge(alpha=2).fit([[0], [1], [2]], [0, 2, 4]).equation()
    'y = 1 + 1 * x0'
    """

    alpha: float = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False

    def _fit(self, data: Data) -> Linear:
        return solve_least_squares(data, intercept=self.fit_intercept, positive=self.positive, penalty=self.alpha).model

    def _path(self, data: Data, name: str, values: Sequence[float]) -> Path | None:
        if name != "alpha" or self.positive:
            return None
        return ridge_path(self._spectrum(data), np.array(values, float))


@estimator
class RidgeCV(RidgeFamily):
    """Ridge with the penalty chosen by exact leave-one-out, or by the folds in `cv`.

    Parameters
    ----------
    alphas : float or array-like, optional
        The penalties to try. By default a grid from the data runs from almost the mean to almost least squares.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    cv : int, splitter or iterable of (train, test), optional
        The folds, or how many random ones to make. By default each row is left out in turn.
    rule : {"min", "one_se"}, default="min"
        Take the alpha with the least error, or the largest within one standard error of that.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    alpha_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_alphas,)
        Those that were tried, falling.
    mse_path_ : ndarray of shape (n_alphas,)
        The held-out mean squared error of each.
    best_score_ : float
        Minus that of the chosen one.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(scale=0.1, size=200)
    >>> lw.RidgeCV(alphas=[0.1, 10, 1000]).fit(X, y).alpha_
    0.1
    """

    alphas: ArrayLike | None = None
    _: KW_ONLY
    fit_intercept: bool = True
    cv: CrossValidator = None
    rule: str = "min"

    _rules: ClassVar[dict[str, Rule]] = {"alphas": NONE | NOT_NEGATIVE | each(NOT_NEGATIVE)}
    _saved = saves("alpha_", "alphas_", "best_score_", "mse_path_")

    def _fit(self, data: Data) -> Linear:
        if len(data.y) < 2:
            raise InputError("Cross-validation needs at least 2 rows, but n_samples=1.")
        spectrum = self._spectrum(data)
        alphas = spectrum.penalties(_GRID_SIZE) if self.alphas is None else falling(self.alphas)
        if self.cv is None:
            errors = leave_one_out(rows_of(data), spectrum, alphas, self.fit_intercept)
        else:
            errors = self._cross_validate(data, alphas)
        chosen = choose_setting(errors, self.rule)

        self.alphas_ = alphas
        self.mse_path_ = errors.mean
        self.alpha_ = float(alphas[chosen])
        self.best_score_ = -float(errors.mean[chosen])
        return spectrum.solve(self.alpha_)

    def _cross_validate(self, data: Data, alphas: Array) -> HeldOutErrors:
        def score(fold: Fold) -> Array:
            spectrum = self._spectrum(data.take(fold.train))
            test = rows_of(data.take(fold.test))
            errors = np.empty(len(alphas))
            for index, alpha in enumerate(alphas):
                misses = spectrum.solve(alpha).predict(test.X) - test.Y
                errors[index] = np.average((misses**2).mean(axis=1), weights=test.weights)
            return errors

        by_fold = threads.each(score, folds_for(self.cv, data, seed=0))
        return over_folds(np.array(by_fold), axis=0)
