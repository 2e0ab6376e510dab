"""The lasso and the elastic net."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from leastwise.estimators.abilities import HoldsRowsOut, StartsWarm
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.lasso_search import LassoSearch
from leastwise.estimators.linear import LinearModel, choose_setting, falling, over_folds, rows_of, solve_least_squares
from leastwise.estimators.parameters import (
    FLAG,
    NONE,
    NOT_NEGATIVE,
    UNIT,
    Rule,
    Seed,
    each,
    inert,
    one_of,
    seed_from,
    whole,
)
from leastwise.estimators.splits import CrossValidator, folds_for
from leastwise.methods.linear.covariances import Covariances, covariances_of
from leastwise.methods.linear.lasso import Penalty, lasso_at, lasso_path
from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# The customary grid, as in glmnet and scikit-learn.
_GRID_SIZE = 100
_GRID_DEPTH = 1e-3
_LEAST_TOL = 1e-12  # rounding alone can leave a gap of this share of the variance
_GRAM_MATRIX = Rule(wording="a square matrix", allows=lambda value: np.ndim(value) == 2 and len(value) == len(value[0]))


@estimator
class Penalised(LinearModel):
    _: KW_ONLY
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float = 1e-4
    positive: bool = False
    precompute: bool | str | Array = inert(False)
    copy_X: bool = inert(True)
    selection: str = inert("cyclic")

    _rules: ClassVar[dict[str, Rule]] = {"precompute": FLAG | one_of("auto") | _GRAM_MATRIX}
    _saved = saves("dual_gap_", "n_iter_")

    @property
    def _l1_share(self) -> float:
        """The L1 part of the penalty."""
        return 1.0

    def _penalty(self, l1_ratio: float) -> Penalty:
        return Penalty(
            l1_ratio=float(l1_ratio),
            positive=bool(self.positive),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )

    def _covariances(self, data: Data) -> Covariances:
        return covariances_of(rows_of(data), self.fit_intercept)

    def coefficient_path(self, X: MatrixLike, y: ArrayLike, alphas: ArrayLike | None = None) -> tuple[Array, Array]:
        """The coefficients at many penalties, each fit starting from the last. The estimator is left as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The predictors.
        y : array-like of shape (n_samples,)
            The target.
        alphas : array-like, optional
            The penalties; by default a grid from the data.

        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
            The penalties, falling.
        coefs : ndarray of shape (n_alphas, n_features)
            The coefficients at each.
        """
        penalty = self._penalty(self._l1_share)
        with threads.limit(self.n_jobs):
            covariances = self._covariances(clone(self)._data(X, y, None))
            grid = penalty.grid(covariances, _GRID_SIZE, _GRID_DEPTH) if alphas is None else falling(alphas)
            return grid, lasso_path(covariances, grid, penalty, exact=len(grid)).coefs

    def _solve(
        self, data: Data, alpha: float, l1_ratio: float, known: Covariances | None = None, start: Linear | None = None
    ) -> Linear:
        """`known` are the covariances of the data, if it has one target. `start` is an earlier fit to go on from."""
        if alpha * l1_ratio == 0:
            return self._solve_without_l1(data, alpha)

        penalty = self._penalty(l1_ratio)
        self.n_iter_ = 0
        self.dual_gap_ = 0.0
        coefs = []
        intercepts = []
        for target, y in enumerate(rows_of(data).Y.T):
            covariances = known or self._covariances(data._replace(y=y))
            fit = lasso_at(covariances, alpha, penalty, None if start is None else start.coef[:, target])
            coefs.append(fit.coef)
            intercepts.append(fit.intercept)
            gap = float(fit.gap)
            self.n_iter_ = max(self.n_iter_, fit.epochs)
            self.dual_gap_ = max(self.dual_gap_, gap)
            if gap > max(self.tol, _LEAST_TOL) * covariances.yy:
                warnings.warn(f"The duality gap is still {gap:.2g}. Raise max_iter.", ConvergenceWarning, stacklevel=5)
        return Linear(coef=np.array(coefs).T, intercept=np.array(intercepts))

    def _solve_without_l1(self, data: Data, alpha: float) -> Linear:
        self.n_iter_ = 1
        self.dual_gap_ = 0.0
        penalty = alpha * data.weights.sum()  # ridge sets it against the sum of squared errors, not their mean
        return solve_least_squares(data, intercept=self.fit_intercept, positive=self.positive, penalty=penalty).model


@estimator
class Lasso(StartsWarm, Penalised):
    """Minimise half the mean squared error plus `alpha` times the sum of the coefficients' sizes.

    It stops when the duality gap is small, then solves exactly for the coefficients that are not zero.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty. The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=1000
        The most passes over the columns, for each alpha.
    tol : float, default=1e-4
        The duality gap at which to stop, as a share of the target's variance.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    precompute, copy_X, selection, random_state : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The same.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    n_iter_ : int
        The passes that the final fit took.
    dual_gap_ : float
        Its duality gap, which bounds how far the objective is from its minimum.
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
    >>> lw.Lasso(alpha=0.5).fit(X, y).coef_.round(1).tolist()
    [2.5, -1.5, 0.0]
    """

    alpha: float = 1.0
    _: KW_ONLY
    random_state: Seed = inert(None)

    @property
    def sparse_coef_(self) -> csr_matrix:
        return csr_matrix(np.atleast_2d(self.coef_))

    def _fit_from(self, earlier: Linear, data: Data) -> Linear:
        has_same_targets = earlier.coef.shape[1] == rows_of(data).Y.shape[1]
        return self._solve(data, self.alpha, self._l1_share, start=earlier if has_same_targets else None)

    def _fit(self, data: Data) -> Linear:
        return self._solve(data, self.alpha, self._l1_share)

    def _path(self, data: Data, name: str, values: Sequence[float]) -> Path | None:
        if name != "alpha" or min(values) * self._l1_share == 0:
            return None
        negated, position = np.unique(-np.array(values, float), return_inverse=True)
        alphas = -negated  # distinct and falling
        path = lasso_path(self._covariances(data), alphas, self._penalty(self._l1_share), exact=len(alphas))
        return linear_path(alphas[position], path.coefs[position], path.intercepts[position])


@estimator
class ElasticNet(Lasso):
    """The lasso with the penalty `alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) / 2 * sum(b²))`.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty. The columns are not standardised first.
    l1_ratio : float, default=0.5
        From 0, which is ridge, to 1, which is the lasso.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=1000
        The most passes over the columns, for each alpha.
    tol : float, default=1e-4
        The duality gap at which to stop, as a share of the target's variance.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, which must have had the same columns.
    precompute, copy_X, selection, random_state : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The same.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    n_iter_ : int
        The passes that the final fit took.
    dual_gap_ : float
        Its duality gap, which bounds how far the objective is from its minimum.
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
    >>> lw.ElasticNet(alpha=0.5, l1_ratio=0.8).fit(X, y).coef_.round(1).tolist()
    [2.4, -1.5, 0.0]
    """

    _: KW_ONLY
    l1_ratio: float = 0.5

    @property
    def _l1_share(self) -> float:
        return self.l1_ratio


@estimator
class LassoCV(HoldsRowsOut, Penalised):
    """The lasso with `alpha` chosen by cross-validation.

    Parameters
    ----------
    eps : float, default=1e-3
        A grid falls to this share of the least alpha that makes every coefficient zero. It is extended while that
        lowers the error.
    alphas : int or array-like, default=100
        The size of the grid, or the alphas to try.
    cv : int, splitter or iterable of (train, test), optional
        The folds, or how many random ones to make; by default 5.
    rule : {"min", "one_se"}, default="min"
        Take the alpha with the least error, or the largest within one standard error of that.
    random_state : int, Generator or RandomState, optional
        Seeds the folds. Without it they are the same every time.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=1000
        The most passes over the columns, for each alpha.
    tol : float, default=1e-4
        The duality gap at which to stop, as a share of the target's variance.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    precompute, copy_X, selection, verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients.
    intercept_ : float
        Zero without `fit_intercept`.
    alpha_ : float
        The chosen penalty.
    alphas_ : ndarray of shape (n_alphas,)
        Those that were tried, falling.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        The held-out mean squared errors.
    n_iter_ : int
        The passes that the final fit took.
    dual_gap_ : float
        Its duality gap, which bounds how far the objective is from its minimum.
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
    >>> lw.LassoCV(rule="one_se").fit(X, y).coef_.round(1).tolist()
    [3.0, -2.0, 0.0]
    """

    _: KW_ONLY
    eps: float = _GRID_DEPTH
    alphas: int | Sequence[float] | Array | None = _GRID_SIZE
    cv: CrossValidator = None
    rule: str = "min"
    random_state: Seed = None
    verbose: int = inert(0)

    _rules: ClassVar[dict[str, Rule]] = Penalised._rules | {
        "alphas": whole(1) | each(NOT_NEGATIVE) | NONE,
        "l1_ratio": UNIT | each(UNIT),
    }
    _takes_several_targets = False
    _saved = saves("alpha_", "alphas_", "mse_path_")

    @property
    def _l1_ratios(self) -> Array:
        """Those to choose among."""
        return np.ones(1)

    def _keep_l1_ratio(self, chosen: float) -> None:
        """The lasso has no choice to record."""

    def _fit(self, data: Data) -> Linear:
        seed = 0 if self.random_state is None else seed_from(self.random_state)
        mixtures = [self._penalty(ratio) for ratio in self._l1_ratios]
        search = LassoSearch(data, folds_for(self.cv, data, seed), mixtures, self.fit_intercept)
        alphas = np.asarray(_GRID_SIZE if self.alphas is None else self.alphas)
        is_grid_given = alphas.ndim == 1
        if is_grid_given:
            scored = search.on_given_grid(falling(alphas))
        else:
            scored = search.on_widening_grid(count=int(alphas), eps=self.eps)

        best = scored.best_mixture
        chosen = choose_setting(over_folds(scored.errors[best], axis=1), self.rule)
        l1_ratio = mixtures[best].l1_ratio

        has_one_mixture = len(mixtures) == 1
        self.alpha_ = float(scored.alphas[best, chosen])
        self.alphas_ = scored.alphas[0] if is_grid_given or has_one_mixture else scored.alphas
        self.mse_path_ = scored.errors[0] if has_one_mixture else scored.errors
        self._keep_l1_ratio(l1_ratio)
        return self._solve(data, self.alpha_, l1_ratio, known=search.covariances)


@estimator
class ElasticNetCV(LassoCV):
    """The elastic net with `alpha` chosen by cross-validation, and `l1_ratio` too if it is a list.

    Parameters
    ----------
    l1_ratio : float or array-like, default=0.5
        From 0, which is ridge, to 1, which is the lasso; or several to choose among.
    eps : float, default=1e-3
        A grid falls to this share of the least alpha that makes every coefficient zero. It is extended while that
        lowers the error.
    alphas : int or array-like, default=100
        The size of the grid, or the alphas to try.
    cv : int, splitter or iterable of (train, test), optional
        The folds, or how many random ones to make; by default 5.
    rule : {"min", "one_se"}, default="min"
        Take the alpha with the least error, or the largest within one standard error of that.
    random_state : int, Generator or RandomState, optional
        Seeds the folds. Without it they are the same every time.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    max_iter : int, default=1000
        The most passes over the columns, for each alpha.
    tol : float, default=1e-4
        The duality gap at which to stop, as a share of the target's variance.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    precompute, copy_X, selection, verbose : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients.
    intercept_ : float
        Zero without `fit_intercept`.
    alpha_, l1_ratio_ : float
        The chosen penalty and mixture.
    alphas_ : ndarray of shape (n_alphas,) or (n_ratios, n_alphas)
        Those that were tried, falling. Each of several ratios has its own grid, unless the alphas were given.
    mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_ratios, n_alphas, n_folds)
        The held-out mean squared errors.
    n_iter_ : int
        The passes that the final fit took.
    dual_gap_ : float
        Its duality gap, which bounds how far the objective is from its minimum.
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
    >>> lw.ElasticNetCV(l1_ratio=[0.5, 0.9]).fit(X, y).coef_[:2].round(1).tolist()
    [3.0, -2.0]
    """

    _: KW_ONLY
    l1_ratio: float | Sequence[float] | Array = 0.5

    _saved = saves("l1_ratio_")

    @property
    def _l1_ratios(self) -> Array:
        return np.array(self.l1_ratio, float, ndmin=1)

    @property
    def _l1_share(self) -> float:
        """The chosen ratio, or before a fit the largest."""
        return getattr(self, "l1_ratio_", self._l1_ratios.max())

    def _keep_l1_ratio(self, chosen: float) -> None:
        self.l1_ratio_ = chosen
