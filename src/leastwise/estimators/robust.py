"""Linear fits that wild targets cannot drag far: Huber's, and a quantile's."""

import warnings
from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leastwise.estimators.abilities import StartsWarm
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel
from leastwise.estimators.parameters import NONE, PROPER_SHARE, Rule, inert, one_of, real
from leastwise.methods.linear.huber import Start, fit_huber
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.quantile import fit_quantile


@estimator
class HuberRegressor(StartsWarm, LinearModel):
    """Squared error for rows near the fit and absolute error for the rest, with the scale fitted too.

    It minimises Σ w (s + s H(r / s)) + alpha Σ b² over the coefficients b and the scale s, where H(z) is z² up to
    `epsilon` and a straight line beyond.

    Parameters
    ----------
    epsilon : float, default=1.35
        How many scales from the fit an outlier lies; at least 1. Smaller is more robust.
    max_iter : int, default=100
        The most steps to take.
    alpha : float, default=0.0001
        The penalty on the squared coefficients. The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    tol : float, default=1e-10
        Newton's method stops when no slope of the mean loss exceeds this, with the columns made orthonormal.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    n_jobs : int, optional
        The most threads to use. This fit uses one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients.
    intercept_ : float
        Zero without `fit_intercept`.
    scale_ : float
        The fitted scale. It is all but zero if the fit passes through most of the rows.
    outliers_ : ndarray of bool, of shape (n_samples,)
        Whether each row lies over `epsilon` scales from the fit. False for a row of zero weight.
    n_iter_ : int
        The number of steps taken.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.HuberRegressor().fit([[0], [1], [2], [3], [4], [5]], [0, 2, 4, 90, 8, 10])
    >>> model.coef_.round(3).tolist(), model.outliers_.tolist()
    ([2.0], [False, False, False, True, False, False])
    """

    _: KW_ONLY
    epsilon: float = 1.35
    max_iter: int = 100
    alpha: float = 0.0001
    fit_intercept: bool = True
    tol: float = 1e-10

    _rules: ClassVar[dict[str, Rule]] = {"epsilon": real("a number from 1 up", lambda value: 1 <= value < np.inf)}
    _takes_several_targets = False
    _keeps_sparse = False
    _checks_finite_itself = False
    _saved = saves("scale_", "outliers_", "n_iter_")

    def _fit_from(self, earlier: Linear, data: Data) -> Linear:
        return self._fit(data, Start(model=earlier, scale=self.scale_))

    def _fit(self, data: Data, start: Start | None = None) -> Linear:
        fit = fit_huber(
            data.X,
            data.y,
            data.weights,
            epsilon=float(self.epsilon),
            alpha=self.alpha,
            intercept=bool(self.fit_intercept),
            max_steps=self.max_iter,
            tol=self.tol,
            start=start,
        )
        if not fit.converged:
            message = f"The fit had not converged after {fit.steps} steps. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.scale_ = fit.scale
        self.outliers_ = data.per_given_row(fit.outliers, fill=False)
        self.n_iter_ = fit.steps
        return fit.model


@estimator
class QuantileRegressor(LinearModel):
    """A linear model of a quantile, at an exact solution of its linear programme.

    It minimises the weighted mean of the pinball loss, plus `alpha` times the sum of the coefficients' sizes.

    Parameters
    ----------
    quantile : float, default=0.5
        The share of the targets that should lie below the fit, strictly between 0 and 1.
    alpha : float, default=1.0
        The L1 penalty. The columns are not standardised first, and if they are, the default leaves only the
        intercept: pass 0 for plain quantile regression.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    solver, solver_options : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. This fit uses one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients. Those that the penalty removes are exactly zero.
    intercept_ : float
        Zero without `fit_intercept`.
    n_iter_ : int
        The number of interior point steps and simplex pivots.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.QuantileRegressor(alpha=0).fit([[0], [1], [2], [3], [4]], [1, 3, 90, 7, 9]).equation()
    'y = 1 + 2 * x0'
    """

    _: KW_ONLY
    quantile: float = 0.5
    alpha: float = 1.0
    fit_intercept: bool = True
    solver: str = inert("highs")
    solver_options: dict[str, object] | None = inert(None)

    _rules: ClassVar[dict[str, Rule]] = {
        "quantile": PROPER_SHARE,
        "solver": one_of("highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex"),
        "solver_options": Rule(wording="a dict", allows=lambda value: isinstance(value, dict)) | NONE,
    }
    _takes_several_targets = False
    _checks_finite_itself = False
    _saved = saves("n_iter_")

    def _fit(self, data: Data) -> Linear:
        fit = fit_quantile(
            data.X,
            data.y,
            data.weights,
            quantile=float(self.quantile),
            alpha=self.alpha,
            intercept=bool(self.fit_intercept),
        )
        if not fit.is_optimal:
            message = "Rounding kept the fit from being proved optimal. Drop columns that are nearly collinear."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.n_iter_ = fit.steps
        return fit.model
