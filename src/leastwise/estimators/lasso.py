"""The lasso and the elastic net."""

import operator
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from leastwise.estimators.base import Data, estimator
from leastwise.estimators.linear import LinearModel, choose_setting, rows_of
from leastwise.estimators.parameters import NONE, NOT_NEGATIVE, UNIT, Rule, each, seed_from, whole
from leastwise.estimators.splits import folds_for
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.covariances import Covariances, FromMoments, covariances_of, suits_moments
from leastwise.methods.linear.lasso import Penalty, lasso_path
from leastwise.methods.linear.least_squares import least_squares, non_negative_least_squares
from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.linear.moments import Moments
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

_MOST_SPANS = 4  # of eps, that a grid may be widened to
_REAL_GAIN = 1e-3
_THREADED_COLUMNS = 150  # a smaller path is spent mostly in Python, where threads only get in each other's way


@estimator
class Penalised(LinearModel):
    _: KW_ONLY
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float = 1e-4
    positive: bool = False

    def _penalty(self, l1_ratio: float) -> Penalty:
        return Penalty(float(l1_ratio), bool(self.positive), float(self.tol), int(self.max_iter))

    def coefficient_path(self, X: Any, y: Any, alphas: Any = None) -> tuple[Array, Array]:
        """Falling penalties, by default a grid from the data, and the coefficients at each: (alphas, columns)."""
        penalty = self._penalty(np.max(getattr(self, "l1_ratio_", getattr(self, "l1_ratio", 1.0))))
        with threads.limit(self.n_jobs):
            covariances = covariances_of(rows_of(clone(self)._data(X, y, None)), self.fit_intercept)
            alphas = (
                penalty.grid(covariances, 100, 1e-3) if alphas is None else np.sort(np.asarray(alphas, float))[::-1]
            )
            return alphas, lasso_path(covariances, alphas, penalty, exact=len(alphas)).coefs

    def _solve(self, data: Data, alpha: float, l1_ratio: float, covariances: Covariances | None = None) -> Linear:
        if alpha * l1_ratio == 0:
            solver = non_negative_least_squares if self.positive else least_squares
            self.n_iter_, self.dual_gap_ = 1, 0.0
            return solver(rows_of(data), self.fit_intercept, alpha * data.weights.sum()).model
        coefs, intercepts, self.n_iter_, self.dual_gap_ = [], [], 0, 0.0
        for y in data.y.reshape(len(data.y), -1).T:
            own, penalty = (
                covariances or covariances_of(rows_of(data._replace(y=y)), self.fit_intercept),
                self._penalty(l1_ratio),
            )
            # On wide data a small penalty is reached sooner by way of larger ones.
            top = penalty.grid(own, 1, 1)[0]
            steps = 1 if isinstance(own, FromMoments) or alpha >= top else 1 + int(2 * np.log10(top / alpha))
            path = lasso_path(own, np.geomspace(top, alpha, steps + 1)[1:], penalty, exact=1)
            coefs.append(path.coefs[-1])
            intercepts.append(path.intercepts[-1])
            self.n_iter_, self.dual_gap_ = (
                max(self.n_iter_, int(path.epochs[-1])),
                max(self.dual_gap_, float(path.gaps[-1])),
            )
            if path.gaps[-1] > max(self.tol, 1e-12) * own.yy:
                warnings.warn(
                    f"The duality gap is still {path.gaps[-1]:.2g}. Raise max_iter.", ConvergenceWarning, stacklevel=4
                )
        return Linear(np.array(coefs).T, np.array(intercepts))


@estimator
class Lasso(Penalised):
    """Minimise half the mean squared error plus `alpha` times the sum of the coefficients' sizes.

    It stops when the duality gap is under `tol` times the target's variance, then solves exactly for
    the coefficients that are not zero.
    """

    alpha: float = 1.0

    def _fit(self, data: Data) -> Linear:
        return self._solve(data, self.alpha, getattr(self, "l1_ratio", 1.0))

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        l1_ratio = getattr(self, "l1_ratio", 1.0)
        if name != "alpha" or min(values) * l1_ratio == 0:
            return None
        alphas, index = np.unique(-np.array(values, float), return_inverse=True)
        path = lasso_path(
            covariances_of(rows_of(data), self.fit_intercept), -alphas, self._penalty(l1_ratio), exact=len(alphas)
        )
        return linear_path(-alphas[index], path.coefs[index], path.intercepts[index])


@estimator
class ElasticNet(Lasso):
    """The lasso with the penalty `alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) / 2 * sum(b²))`."""

    _: KW_ONLY
    l1_ratio: float = 0.5


@estimator
class LassoCV(Penalised):
    """The lasso with `alpha` chosen by cross-validation.

    `alphas` is a list, or the size of a grid that falls to `eps` times the least penalty that zeroes
    everything; such a grid is extended while that lowers the error. `rule="one_se"` takes the largest
    penalty within one standard error of the best. Fitted: `alpha_`, `alphas_`, `mse_path_`.
    """

    _: KW_ONLY
    eps: float = 1e-3
    alphas: Any = 100
    cv: Any = None
    rule: str = "min"
    random_state: Any = None

    _rules: ClassVar[dict[str, Rule]] = {"alphas": whole(1) | each(NOT_NEGATIVE) | NONE, "l1_ratio": UNIT | each(UNIT)}
    _takes_several_targets = False

    def _fit(self, data: Data) -> Linear:
        folds = folds_for(self.cv, data, 0 if self.random_state is None else seed_from(self.random_state))
        whole_set, score = self._scorer(data, folds)
        ratios = np.array(getattr(self, "l1_ratio", 1.0), float, ndmin=1)
        penalties = [self._penalty(ratio) for ratio in ratios]
        given = np.ndim(self.alphas) == 1
        count = 100 if given or self.alphas is None else self.alphas

        def search(spans: int) -> tuple[Array, Array]:
            size, depth = spans * (count - 1) + 1, self.eps**spans
            grids = np.array(
                [
                    np.sort(self.alphas)[::-1] if given else penalty.grid(whole_set, size, depth)
                    for penalty in penalties
                ],
                float,
            )
            tasks = [
                (fold, grid, penalty)
                for grid, penalty in zip(grids, penalties, strict=True)
                for fold in range(len(folds))
            ]
            with threads.limit(1 if len(whole_set.xy) < _THREADED_COLUMNS else None):
                errors = threads.each(lambda task: score(*task), tasks)
            return grids, np.reshape(errors, (len(ratios), len(folds), -1)).transpose(0, 2, 1)

        grids, errors = search(1)
        for spans in range(2, 2 if given else _MOST_SPANS + 1):
            least = errors.mean(axis=2).min()
            if errors[:, -1].mean(axis=1).min() > least * (1 + _REAL_GAIN) or least <= self.tol**2 * whole_set.yy * 100:
                break
            wider = search(spans)
            if wider[1].mean(axis=2).min() > least * (1 - _REAL_GAIN):
                break
            grids, errors = wider
        mean = errors.mean(axis=2)
        mix = int(np.argmin(mean.min(axis=1)))
        best = choose_setting(mean[mix], errors[mix].std(axis=1) / np.sqrt(max(len(folds) - 1, 1)), self.rule)
        self.alpha_ = float(grids[mix, best])
        self.alphas_, self.mse_path_ = (
            grids[0] if given or len(ratios) == 1 else grids,
            errors[0] if len(ratios) == 1 else errors,
        )
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = float(ratios[mix])
        return self._solve(data, self.alpha_, ratios[mix], whole_set)

    def _scorer(self, data: Data, folds: list[Fold]) -> tuple[Covariances, Any]:
        """All rows' covariances, and a function from a fold, a grid and a penalty to held-out errors."""
        n = len(data.y)
        partition = (
            all(len(fold.train) + len(fold.test) == n for fold in folds)
            and (np.bincount(np.concatenate([fold.test for fold in folds]), minlength=n) == 1).all()
        )
        if partition and suits_moments(data.X):

            def moments_of(fold: Fold) -> Moments:
                parts = (data.take(fold.test[part]) for part in blocks(len(fold.test), 2048))
                return reduce(operator.add, (Moments.of(part.X, part.y[:, None], part.weights) for part in parts))

            held_out = threads.each(moments_of, folds)

            def from_moments(fold: int, grid: Array, penalty: Penalty) -> Array:
                training = reduce(operator.add, held_out[:fold] + held_out[fold + 1 :])
                path = lasso_path(FromMoments.of(training, self.fit_intercept), grid, penalty)
                return held_out[fold].squared_errors(path.coefs, path.intercepts) / held_out[fold].weight

            return FromMoments.of(reduce(operator.add, held_out), self.fit_intercept), from_moments

        def from_rows(fold: int, grid: Array, penalty: Penalty) -> Array:
            training = data._replace(weights=data.weights * np.bincount(folds[fold].train, minlength=n))  # no copy of X
            path = lasso_path(covariances_of(rows_of(training), self.fit_intercept), grid, penalty)
            test, used = data.take(folds[fold].test), np.flatnonzero(path.coefs.any(axis=0))
            misses = test.X[:, used] @ path.coefs[:, used].T + path.intercepts - test.y[:, None]
            return np.asarray(test.weights @ misses**2 / test.weights.sum())

        return covariances_of(rows_of(data), self.fit_intercept), from_rows


@estimator
class ElasticNetCV(LassoCV):
    """The elastic net with `alpha` chosen by cross-validation, and `l1_ratio_` too if `l1_ratio` is a list."""

    _: KW_ONLY
    l1_ratio: Any = 0.5
