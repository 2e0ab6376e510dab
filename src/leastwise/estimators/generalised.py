"""Generalised linear models for counts, amounts and rates."""

import warnings
from dataclasses import KW_ONLY
from typing import ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from leastwise.estimators.abilities import StartsWarm
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel, rows_of, solve_least_squares
from leastwise.estimators.parameters import Rule, inert, one_of, real
from leastwise.estimators.validation import as_target, as_weights, require_support
from leastwise.methods import weighted
from leastwise.methods.families.links import IDENTITY_LINK, LOG_LINK, Link
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.through_link import ThroughLink, without_link
from leastwise.methods.families.tweedie import GAMMA, POISSON, Tweedie
from leastwise.methods.linear.expansion import Glm
from leastwise.methods.linear.generalised import Newton
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.reweighting import MOST_STEPS, TOLERANCE, Ending
from leastwise.methods.state import State
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike


def _line_of(state: State) -> Linear:
    return cast(Linear, without_link(state))


@estimator
class GeneralisedLinearModel(StartsWarm, LinearModel):
    _: KW_ONLY
    alpha: float = 1.0
    fit_intercept: bool = True
    max_iter: int = MOST_STEPS
    tol: float = TOLERANCE
    solver: str = inert("lbfgs")
    verbose: int = inert(0)

    _rules: ClassVar[dict[str, Rule]] = {"solver": one_of("lbfgs", "newton-cholesky")}
    _takes_several_targets = False
    _saved = saves("n_iter_")

    @property
    def _family(self) -> Tweedie:
        raise NotImplementedError

    @property
    def _link(self) -> Link:
        return LOG_LINK

    @property
    def _line(self) -> Linear:
        return _line_of(self.state_)

    def _fit_from(self, earlier: State, data: Data) -> State:
        return self._fit(data, guess=_line_of(earlier))

    def _fit(self, data: Data, guess: Linear | None = None) -> State:
        self._require_support(data.y)
        line = self._fit_line(data, penalty=self.alpha * data.weights.sum(), guess=guess)
        return line if self._link is IDENTITY_LINK else ThroughLink(link=self._link.name, predictor=line)

    def _fit_line(self, data: Data, penalty: float, guess: Linear | None) -> Linear:
        if self._family.power == 0 and self._link is IDENTITY_LINK:
            self.n_iter_ = 1
            solution = solve_least_squares(data, intercept=self.fit_intercept, positive=False, penalty=penalty)
            return solution.model.only_target()

        newton = Newton(
            glm=Glm(family=self._family, link=self._link),
            intercept=self.fit_intercept,
            penalty=penalty,
            tolerance=self.tol,
            most_steps=self.max_iter,
        )
        descent = newton.fit(rows_of(data), self._column_names(), guess)
        self.n_iter_ = descent.steps
        if descent.ending is Ending.UNFINISHED:
            message = f"{type(self).__name__} did not converge in {descent.steps} steps. Raise max_iter or alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        return descent.line

    def _require_support(self, y: Array) -> None:
        if power := self._family.power:
            support = GAMMA if power >= GAMMA.power else POISSON
            require_support(y, support, type(self).__name__, may_be_all_zero=True)

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """D², the share of a constant's deviance that the model explains.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            Their weights.

        Returns
        -------
        float
            1 at best, 0 for the targets' mean, and NaN if the targets are all the same.
        """
        predicted = self.predict(X)
        actual = as_target(self, y, len(predicted), several=False)
        weights = as_weights(sample_weight, len(actual))
        actual, predicted, weights = (values[weights > 0] for values in (actual, predicted, weights))
        self._require_support(actual)
        if not np.ptp(actual):
            return np.nan
        family = self._family if self._family.power else NORMAL
        constant = np.full(len(actual), weighted.mean(actual, weights))
        return float(1 - (weights @ family.deviance(actual, predicted)) / (weights @ family.deviance(actual, constant)))

    def _right_side(self, weighted_sum: str) -> str:
        return self._link.mean_formula.format(weighted_sum)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = getattr(self, "power", None) != 0
        return tags


@estimator
class PoissonRegressor(GeneralisedLinearModel):
    """Counts, whose mean is the exponential of a line.

    For counts over an exposure, fit `counts / exposure` with `sample_weight=exposure`. It then predicts the rate.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty: half the mean deviance is minimised, plus `alpha` / 2 times the sum of squared coefficients.
        The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=100
        The most reweightings.
    tol : float, default=1e-8
        The fit ends with a step that changes the linear predictor by less than this, in root mean square.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    solver, verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients of the linear predictor.
    intercept_ : float
        Zero without `fit_intercept`.
    n_iter_ : int
        The number of reweightings of all the rows.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.PoissonRegressor(alpha=0).fit([[0], [1], [2]], [3, 6, 12]).equation()
    'y = exp(1.098612289 + 0.6931471806 * x0)'
    """

    @property
    def _family(self) -> Tweedie:
        return POISSON


@estimator
class GammaRegressor(GeneralisedLinearModel):
    """Positive amounts, whose mean is the exponential of a line and whose spread is in proportion to it.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty: half the mean deviance is minimised, plus `alpha` / 2 times the sum of squared coefficients.
        The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=100
        The most reweightings.
    tol : float, default=1e-8
        The fit ends with a step that changes the linear predictor by less than this, in root mean square.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    solver, verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients of the linear predictor.
    intercept_ : float
        Zero without `fit_intercept`.
    n_iter_ : int
        The number of reweightings of all the rows.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 10, 30]).predict([[0], [1]]).round(6)
    array([ 2., 20.])
    """

    @property
    def _family(self) -> Tweedie:
        return GAMMA


@estimator
class TweedieRegressor(GeneralisedLinearModel):
    """Targets whose variance is a power of their mean.

    Parameters
    ----------
    power : float, default=0.0
        0 is the normal family, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2, targets can be exactly
        zero and are otherwise skewed. No power lies between 0 and 1.
    link : {"auto", "identity", "log"}, default="auto"
        "auto" is the identity at power 0, and otherwise the logarithm.
    alpha : float, default=1.0
        The penalty: half the mean deviance is minimised, plus `alpha` / 2 times the sum of squared coefficients.
        The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=100
        The most reweightings.
    tol : float, default=1e-8
        The fit ends with a step that changes the linear predictor by less than this, in root mean square.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    solver, verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients of the linear predictor.
    intercept_ : float
        Zero without `fit_intercept`.
    n_iter_ : int
        The number of reweightings of all the rows.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 40]).predict([[0], [1]]).round(6)
    array([ 2., 20.])
    """

    _: KW_ONLY
    power: float = 0.0
    link: str = "auto"

    _rules: ClassVar[dict[str, Rule]] = GeneralisedLinearModel._rules | {
        "power": real("0, or a number from 1 up", lambda value: value == 0 or 1 <= value < np.inf),
        "link": one_of("auto", "identity", "log"),
    }

    @property
    def _family(self) -> Tweedie:
        return {POISSON.power: POISSON, GAMMA.power: GAMMA}.get(self.power, Tweedie(power=self.power))

    @property
    def _link(self) -> Link:
        is_identity = self.power == 0 if self.link == "auto" else self.link == "identity"
        return IDENTITY_LINK if is_identity else LOG_LINK
