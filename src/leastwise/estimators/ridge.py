"""Ridge regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import get_scorer

from leastwise.errors import InputError
from leastwise.estimators.abilities import HoldsRowsOut
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel, choose_setting, falling, rows_of, solve_least_squares
from leastwise.estimators.parameters import (
    COUNT,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    SCORER,
    Rule,
    Seed,
    each,
    inert,
    one_of,
)
from leastwise.estimators.ridge_search import Choice, by_folds, scored_leaving_one_out, squared_error
from leastwise.estimators.scorers import Scorer, negated_score
from leastwise.estimators.splits import CrossValidator, folds_for
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.ridge import (
    HeldOutErrors,
    leave_one_out,
    leave_one_out_predictions,
    ridge_coefficients,
    ridge_path,
)
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.linear.wide_ridge import WideRidge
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
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty, or one for each target. The columns are not standardised first.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    copy_X, max_iter, tol, solver, random_state : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    n_iter_ : ndarray of shape (n_targets,)
        Ones, since no fit is cut short.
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

    alpha: float | Sequence[float] | Array = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False
    copy_X: bool = inert(True)
    max_iter: int | None = inert(None)
    tol: float = inert(1e-4)
    solver: str = inert("auto")
    random_state: Seed = inert(None)

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": NOT_NEGATIVE | each(NOT_NEGATIVE),
        "max_iter": COUNT | NONE,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    }

    @property
    def n_iter_(self) -> Array:
        return np.ones(self._line.intercept.size, int)

    def _fit(self, data: Data) -> Linear:
        alphas = np.array(self.alpha, float, ndmin=1)
        if len(alphas) == 1:
            return self._solve(data, alphas.item())
        targets = rows_of(data).Y.T
        if len(alphas) != len(targets):
            raise InputError(f"Give one alpha, or one for each target: y has {len(targets)}, but alpha {len(alphas)}.")
        lines = [self._solve(data._replace(y=y), alpha) for y, alpha in zip(targets, alphas, strict=True)]
        return Linear(
            coef=np.hstack([line.coef for line in lines]), intercept=np.hstack([line.intercept for line in lines])
        )

    def _solve(self, data: Data, alpha: float) -> Linear:
        return solve_least_squares(data, intercept=self.fit_intercept, positive=self.positive, penalty=alpha).model

    def _path(self, data: Data, name: str, values: Sequence[float]) -> Path | None:
        if name != "alpha" or self.positive or any(map(np.ndim, values)):
            return None
        return ridge_path(self._spectrum(data), np.array(values, float))


@estimator
class RidgeCV(HoldsRowsOut, RidgeFamily):
    """Ridge with the penalty chosen by exact leave-one-out, or by the folds in `cv`.

    Parameters
    ----------
    alphas : float or array-like, optional
        The penalties to try. By default a grid from the data runs from almost the mean to almost least squares.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    cv : int, splitter or iterable of (train, test), optional
        The folds, or how many random ones to make. By default each row is left out in turn; with `groups`,
        there are five folds.
    rule : {"min", "one_se"}, default="min"
        Take the alpha with the least error, or the largest within one standard error of that.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, to choose by in place of squared error.
    store_cv_results : bool, default=False
        Whether to keep `cv_results_`. It needs each row to be left out in turn.
    alpha_per_target : bool, default=False
        Whether each of several targets gets its own alpha.
    gcv_mode : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen penalty. With `alpha_per_target` it has an entry for each target, as do `mse_path_` and
        `best_score_`.
    alphas_ : ndarray of shape (n_alphas,)
        Those that were tried, falling.
    mse_path_ : ndarray of shape (n_alphas,)
        The held-out mean squared error of each.
    best_score_ : float
        Minus that of the chosen one, or its score by `scoring`.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        With `store_cv_results`: each left-out row's squared error times its weight, or with `scoring` its prediction.
        The alphas are in the order given. A row of zero weight has NaN.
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
    scoring: str | Scorer | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    gcv_mode: str | None = inert(None)

    _rules: ClassVar[dict[str, Rule]] = {
        "alphas": NONE | NOT_NEGATIVE | each(NOT_NEGATIVE),
        "scoring": NONE | SCORER,
        "store_cv_results": FLAG,
        "alpha_per_target": FLAG,
    }
    _saved = saves("alpha_", "alphas_", "best_score_", "mse_path_", "cv_results_")

    def _fit(self, data: Data) -> Linear:
        if len(data.y) < 2:
            raise InputError("Cross-validation needs at least 2 rows, but n_samples=1.")
        folds = self._folds(data)
        self.__dict__.pop("cv_results_", None)
        if folds is None and (line := self._fit_without_spectrum(data)):
            return line
        spectrum = self._spectrum(data)
        self.alphas_ = spectrum.penalties(_GRID_SIZE) if self.alphas is None else falling(self.alphas)

        if self.alpha_per_target and data.y.ndim > 1:
            choices = [
                self._choose(data._replace(y=y), spectrum.of_target(target), folds) for target, y in enumerate(data.y.T)
            ]
            self.alpha_: float | Array = np.array([choice.alpha for choice in choices])
            self.best_score_: float | Array = np.array([choice.score for choice in choices])
            self.mse_path_ = np.array([choice.squared_errors for choice in choices])
        else:
            self.alpha_, self.best_score_, self.mse_path_ = self._choose(data, spectrum, folds)

        if self.store_cv_results:
            self.cv_results_ = self._results_by_row(data, spectrum)
        return spectrum.solve(self.alpha_)

    def _fit_without_spectrum(self, data: Data) -> Linear | None:
        """If only the leave-one-out errors of given penalties are wanted, and there is a quicker way to those."""
        if self.alphas is None or self.scoring is not None or self.store_cv_results or self.alpha_per_target:
            return None
        self.alphas_ = falling(self.alphas)
        wide = WideRidge.of(rows_of(data), self.alphas_, self.fit_intercept)
        if wide is None:
            return None
        chosen = choose_setting(wide.errors, self.rule)
        self.alpha_ = float(self.alphas_[chosen])
        self.best_score_ = -float(wide.errors.mean[chosen])
        self.mse_path_ = wide.errors.mean
        return wide.line(chosen)

    def _folds(self, data: Data) -> list[Fold] | None:
        """None if each row is left out in turn."""
        if self.cv is None and data.groups is None:
            if self.scoring is not None and self.rule == "one_se":
                raise InputError("With scoring, rule='one_se' needs the scores of several folds. Set cv.")
            return None
        if self.store_cv_results:
            raise InputError("store_cv_results needs each row to be left out in turn, so give neither cv nor groups.")
        return folds_for(self.cv, data, seed=0)

    def _choose(self, data: Data, spectrum: Spectrum, folds: list[Fold] | None) -> Choice:
        if folds is None:
            squared_errors = leave_one_out(rows_of(data), spectrum, self.alphas_, self.fit_intercept)
        else:
            squared_errors = by_folds(data, folds, self.alphas_, self.fit_intercept, squared_error)
        losses = squared_errors if self.scoring is None else self._negated_scores(data, spectrum, folds)
        chosen = choose_setting(losses, self.rule)
        return Choice(
            alpha=float(self.alphas_[chosen]), score=-float(losses.mean[chosen]), squared_errors=squared_errors.mean
        )

    def _negated_scores(self, data: Data, spectrum: Spectrum, folds: list[Fold] | None) -> HeldOutErrors:
        scorer = get_scorer(self.scoring)

        def loss(line: Linear, test: Data) -> float:
            fitted = Ridge(fit_intercept=self.fit_intercept)
            fitted.state_ = line
            fitted.n_features_in_ = self.n_features_in_
            fitted._target_shape = test.y.shape[1:]
            return negated_score(scorer, fitted, test)

        if folds is None:
            losses = scored_leaving_one_out(data, spectrum, self.alphas_, self.fit_intercept, scorer)
        else:
            with threads.limit(1):  # a user's scorer may not be safe on threads
                losses = by_folds(data, folds, self.alphas_, self.fit_intercept, loss)
        if np.isposinf(losses.mean).all():
            raise InputError(f"scoring={self.scoring!r} gives no score at any alpha. Are the folds too small for it?")
        return losses

    def _results_by_row(self, data: Data, spectrum: Spectrum) -> Array:
        alphas = self.alphas_ if self.alphas is None else np.array(self.alphas, float, ndmin=1)
        rows = rows_of(data)
        results = leave_one_out_predictions(rows, spectrum, alphas, self.fit_intercept)
        if self.scoring is None:
            results = data.weights[:, None, None] * (results - rows.Y[:, :, None]) ** 2
        return data.per_given_row(results.reshape(*data.y.shape, -1))
