"""Least squares on the columns, and on their powers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.linear import LinearModel, rows_of, solve_least_squares
from leastwise.estimators.parameters import inert
from leastwise.estimators.validation import as_matrix, match_columns
from leastwise.methods.linear.least_squares import Solution
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.polynomial import POLYNOMIAL_DIGITS, Monomials, Polynomial, Variables
from leastwise.methods.linear.polynomial_fits import fit_polynomial
from leastwise.methods.linear.transforms import IDENTITY, TRANSFORMS
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

if TYPE_CHECKING:
    from leastwise.report.write_up import WriteUp

# How far a refit on the same rows may be from the fit: a share of the target's range, which allows for single
# precision, and a share of its size, which allows for rounding in a target far from zero.
_DRIFT_BY_RANGE = 1e-4
_DRIFT_BY_SIZE = 1e-9


@estimator
class LeastSquares(LinearModel):
    _unsaved = ("_training",)
    _keeps_column_target = True
    _saved = saves("rank_", aliased="_aliased", total_weight="_total_weight")

    @property
    def _is_plain(self) -> bool:
        """Whether the fit has neither a penalty nor a constraint."""
        raise NotImplementedError

    @property
    def _basis(self) -> Monomials | None:
        """The terms that the fit is linear in, if they are not the columns."""
        return None

    def _keep(self, data: Data, solution: Solution) -> None:
        self._training = data
        self.rank_ = solution.rank
        self._aliased = solution.aliased
        self._total_weight = float(data.weights.sum())

    @property
    def aliased_(self) -> list[str]:
        """The terms that are combinations of earlier ones. They share their effect with those."""
        names = self._term_names(self._column_names())
        if self._aliased is not None:
            return [names[j] for j in np.flatnonzero(self._aliased)]
        if self.rank_ < len(names):
            raise AttributeError("The design is too wide for its aliased columns to be named; see rank_.")
        return []

    def summary(
        self,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        errors: str = "classical",
        cluster: ArrayLike | None = None,
        lags: int | None = None,
        time: ArrayLike | None = None,
        weight_kind: str | None = None,
        level: float = 0.95,
        feature_names: Sequence[str] | None = None,
    ) -> "WriteUp":
        """Standard errors, tests and diagnostics, for a fit to one target without a penalty or `positive`.

        Parameters
        ----------
        X, y, sample_weight : array-like, optional
            The rows that were fitted. A saved estimator holds none, so pass them again after loading.
        errors : {"classical", "hc3", "hac"}, default="classical"
            The kind of standard error. HC3 allows the noise to differ in size from row to row. Newey-West errors,
            "hac", also allow it to be related over time.
        cluster : array-like of shape (n_samples,) or (n_samples, 2), optional
            Each row's group, within which errors may be related, or its two groups. It gives clustered standard errors.
        lags : int, optional
            For "hac", how many periods apart errors may be related. The default is that of `ols`.
        time : array-like of shape (n_samples,), optional
            For "hac", each row's period, as a number or a date. Without it, each row is a period, in their order.
        weight_kind : {"precision", "frequency"}, optional
            Whether a weight is the inverse of a row's variance, which is the default, or counts identical rows.
        level : float, default=0.95
            The coverage of the confidence intervals.
        feature_names : sequence of str, optional
            The columns' names; by default those of the fitted frame, or x0, x1 and so on.

        Returns
        -------
        WriteUp
            The same as `ols` returns. It prints as tables.
        """
        # These bring in pandas and SciPy's distributions, which fitting should not wait for.
        from leastwise.methods.linear.assumptions import checked_assumptions
        from leastwise.methods.linear.inference import Inference
        from leastwise.methods.panel.labels import clusters_of, periods_of
        from leastwise.report.write_up import WriteUp

        self._require_fitted()
        if not self._is_plain or np.prod(self._target_shape) > 1:
            raise InputError("A summary needs plain least squares on one target: no penalty, and no positive=True.")
        data = self._kept_rows() if X is None else self._data(X, y, sample_weight, reset=False)

        has_weight = np.ones(len(data.y), bool) if data.position is None else data.position >= 0
        assumptions = checked_assumptions(
            data.weights,
            errors=errors,
            weight_kind=weight_kind,
            clusters=[] if cluster is None else clusters_of(cluster, has_weight),
            periods=None if time is None else periods_of(time, has_weight),
            lags=lags,
        )

        with threads.limit(self.n_jobs):
            inference = Inference(
                data.X,
                data.y.ravel(),
                data.weights,
                row_numbers=np.flatnonzero(has_weight) + 1,
                intercept=self.fit_intercept,
                assumptions=assumptions,
                basis=self._basis,
            )
            self._require_fitted_rows(data, refitted=inference.fitted)
            names = self._term_names(self._column_names(feature_names))
            return WriteUp(inference, columns=names, target="y", design=self._matrix_with_gaps, level=level)

    def _kept_rows(self) -> Data:
        if "_training" not in vars(self):
            raise InputError("A saved estimator holds no training rows. Pass them: summary(X, y).")
        return self._training

    def _require_fitted_rows(self, data: Data, refitted: Array) -> None:
        drift = np.abs(refitted - self.state_.predict(data.X).ravel()).max()
        allowed = _DRIFT_BY_RANGE * np.ptp(data.y) + _DRIFT_BY_SIZE * np.abs(data.y).max()
        reweighted = not np.isclose(data.weights.sum(), self._total_weight, atol=0)
        if reweighted or drift > allowed:
            raise InputError(
                "These are not the rows that were fitted, or they have changed since. Pass the originals: "
                "summary(X, y, sample_weight)."
            )

    def _matrix_with_gaps(self, X: MatrixLike) -> Array:
        matrix = as_matrix(self, X, self._keeps_sparse)
        match_columns(self, X, matrix.shape[1], reset=False)
        return matrix


@estimator
class LinearRegression(LeastSquares):
    """Least squares, correct to about twelve digits in any units, for designs with a condition number up to 1e9.

    `summary` gives standard errors and tests, and `equation` writes the fit out.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    copy_X, tol : optional
        Accepted and checked as in scikit-learn, but without effect.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    rank_ : int
        The number of terms that are not combinations of others.
    aliased_ : list of str
        The terms that are combinations of earlier ones. They share their effect with those.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> line = lw.LinearRegression().fit([[2], [3], [5], [7], [9]], [4, 5, 7, 10, 15])
    >>> line.equation()
    'y = 0.3048780488 + 1.518292683 * x0'
    >>> line.predict([[8]]).round(2).tolist()
    [12.45]
    """

    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False
    copy_X: bool = inert(True)
    tol: float = inert(1e-6)

    @property
    def _is_plain(self) -> bool:
        return not self.positive

    def _fit(self, data: Data) -> Linear:
        solution = solve_least_squares(data, intercept=self.fit_intercept, positive=self.positive)
        self._keep(data, solution)
        return solution.model


@estimator
class PolynomialRegression(LeastSquares):
    """Least squares on all monomials of the columns, up to a degree.

    Parameters
    ----------
    degree : int, default=2
        The highest total power in a term.
    alpha : float, default=0.0
        A ridge penalty on the coefficients that the monomials of the standardised columns have.
    interaction_only : bool, default=False
        Whether to leave out the terms in which a column is raised to a power.
    transforms : mapping, optional
        From a column's name or position to "log", "exp", "sqrt", "square" or "identity", or to a list of these,
        which take the column's place.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        In the user's own powers and units, ordered as by scikit-learn's PolynomialFeatures.
    intercept_ : float or ndarray of shape (n_targets,)
        Zero without `fit_intercept`.
    terms_ : list of str
        The terms' names.
    rank_ : int
        The number of terms that are not combinations of others.
    aliased_ : list of str
        The terms that are combinations of earlier ones. They share their effect with those.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import leastwise as lw
    >>> parabola = lw.PolynomialRegression(2).fit([[0], [1], [2], [3]], [1, 6, 17, 34])
    >>> parabola.terms_
    ['x0', 'x0^2']
    >>> parabola.coef_.round(6).tolist()
    [2.0, 3.0]
    """

    degree: int = 2
    _: KW_ONLY
    alpha: float = 0.0
    interaction_only: bool = False
    transforms: Mapping[str | int, str | Sequence[str]] | None = None
    fit_intercept: bool = True

    _keeps_sparse = False
    _checks_finite_itself = False
    _equation_digits = POLYNOMIAL_DIGITS
    _saved = saves(parts="_parts")

    @property
    def _is_plain(self) -> bool:
        return not self.alpha

    @property
    def _basis(self) -> Monomials:
        return self.state_.basis

    def _fit(self, data: Data) -> Polynomial:
        fit = fit_polynomial(
            rows_of(data),
            _variables(self._column_names(), self.transforms or {}),
            degree=self.degree,
            interaction_only=self.interaction_only,
            intercept=self.fit_intercept,
            penalty=self.alpha,
        )
        self._keep(data, fit.solution)
        self._parts = fit.parts
        return fit.state

    def _in_raw_powers(self) -> Array:
        """Shaped (targets, 1 + terms)."""
        by_target = self._parts.transpose(2, 0, 1)
        return np.array([self._basis.raw_powers.convert(parts) for parts in by_target])

    @property
    def coef_(self) -> Array:
        return self._in_raw_powers()[:, 1:].reshape(*self._target_shape, -1)

    @property
    def intercept_(self) -> Array | float:
        return self._for_each_target(self._in_raw_powers()[:, 0])

    @property
    def terms_(self) -> list[str]:
        return self._term_names(self._column_names())

    def _term_names(self, columns: list[str]) -> list[str]:
        return self._basis.names(columns)


def _variables(names: list[str], transforms: Mapping[str | int, str | Sequence[str]]) -> Variables:
    by_column: list[Sequence[str]] = [[IDENTITY] for _ in names]
    for column, given in transforms.items():
        position = _position_of(column, names)
        kinds = [given] if isinstance(given, str) else given
        if not kinds or not set(kinds) <= set(TRANSFORMS):
            raise InputError(f"A transform must be one of {', '.join(TRANSFORMS)}, not {kinds}.")
        by_column[position] = kinds
    source = [position for position, kinds in enumerate(by_column) for _ in kinds]
    flat = tuple(kind for kinds in by_column for kind in kinds)
    return Variables(source=np.array(source, np.int32), transforms=flat)


def _position_of(column: str | int, names: list[str]) -> int:
    if column in names:
        return names.index(str(column))
    if column in range(len(names)):
        return int(column)
    raise InputError(f"transforms names the column {column!r}, which X does not have.")
