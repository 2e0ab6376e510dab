"""Least squares on the columns, and on their powers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.linear import LinearModel, rows_of
from leastwise.estimators.validation import as_matrix, match_columns
from leastwise.methods import weighted
from leastwise.methods.linear.least_squares import Solution, least_squares, non_negative_least_squares
from leastwise.methods.linear.polynomial import TRANSFORMS, Monomials, Polynomial, transform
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

    def _keep(self, data: Data, solution: Solution) -> None:
        self._training, self.rank_, self._aliased = data, solution.rank, solution.aliased
        self._total_weight = float(data.weights.sum())

    @property
    def aliased_(self) -> list[str]:
        """The terms that are combinations of earlier ones. They share their effect with those."""
        names = self._term_names(self._column_names())
        if self._aliased is None and self.rank_ < len(names):
            raise AttributeError("The design is too wide for its aliased columns to be named; see rank_.")
        return [] if self._aliased is None else [names[j] for j in np.flatnonzero(self._aliased)]

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: str = "classical",
        cluster: Any = None,
        weight_kind: str | None = None,
        level: float = 0.95,
        feature_names: Sequence[str] | None = None,
    ) -> "WriteUp":
        """Standard errors, tests and diagnostics.

        `errors` is "classical" or "hc3"; `cluster` gives each row's group. `weight_kind` is "precision",
        the default, or "frequency". A saved estimator holds no rows, so after loading pass the training rows
        again.
        """
        from leastwise.report.write_up import WriteUp, infer

        self._require_fitted()
        if getattr(self, "positive", False) or getattr(self, "alpha", 0) or np.prod(self._target_shape) > 1:
            raise InputError("A summary needs plain least squares on one target: no penalty, and no positive=True.")
        if X is None and "_training" not in vars(self):
            raise InputError("A saved estimator holds no training rows. Pass them: summary(X, y).")
        data = self._training if X is None else self._data(X, y, sample_weight, reset=False)
        counted = np.ones(len(data.y), bool) if data.position is None else data.position >= 0
        if cluster is not None and len(cluster) == len(counted):
            cluster = np.asarray(cluster, object)[counted]
        with threads.limit(self.n_jobs):
            inference = infer(
                data.X,
                data.y.ravel(),
                data.weights,
                row_numbers=np.flatnonzero(counted) + 1,
                intercept=self.fit_intercept,
                errors=errors,
                cluster=cluster,
                weight_kind=weight_kind,
                basis=getattr(self.state_, "basis", None),
            )
            self._require_fitted_rows(data, refitted=inference.fitted)
            return WriteUp(
                inference,
                columns=self._term_names(self._column_names(feature_names)),
                target="y",
                design=self._matrix_with_gaps,
                level=level,
            )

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
    """Least squares, correct to about twelve digits however the columns are scaled or related.

    Fitted: `coef_`, `intercept_`, `rank_`, `aliased_`. See also `summary` and `equation`.
    """

    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False

    def _fit(self, data: Data) -> Any:
        solution = (non_negative_least_squares if self.positive else least_squares)(rows_of(data), self.fit_intercept)
        self._keep(data, solution)
        return solution.model


@estimator
class PolynomialRegression(LeastSquares):
    """Least squares on all monomials up to `degree`, with a ridge penalty `alpha` on those of the standardised columns.

    `transforms` maps a column's name or position to "log", "exp", "sqrt", "square" or "identity", or
    to a list of these, which take the column's place. `coef_` and `intercept_` are in the user's own
    powers and units, ordered as by scikit-learn's PolynomialFeatures; `terms_` names them.
    """

    degree: int = 2
    _: KW_ONLY
    alpha: float = 0.0
    interaction_only: bool = False
    transforms: Mapping[Any, str | Sequence[str]] | None = None
    fit_intercept: bool = True

    _keeps_sparse = _checks_finite_itself = False
    _cancels = True

    def _variables(self) -> list[tuple[int, str]]:
        names = self._column_names()
        chosen: dict[int, Sequence[str]] = {}
        for column, kinds in (self.transforms or {}).items():
            if column not in names and column not in range(len(names)):
                raise InputError(f"transforms names the column {column!r}, which X does not have.")
            chosen[names.index(column) if column in names else column] = kinds = (
                [kinds] if isinstance(kinds, str) else kinds
            )
            if not (kinds and set(kinds) <= set(TRANSFORMS)):
                raise InputError(f"A transform must be one of {', '.join(TRANSFORMS)}, not {kinds}.")
        return [(j, kind) for j in range(len(names)) for kind in chosen.get(j, ["identity"])]

    def _fit(self, data: Data) -> Polynomial:
        variables = self._variables()
        source, kinds = zip(*variables, strict=True)
        centre, spread = weighted.mean_and_spread(transform(data.X, np.array(source), kinds), data.weights)
        scale = spread if self.fit_intercept else np.hypot(spread, centre)
        basis = Monomials.of(centre * self.fit_intercept, scale, self.degree, self.interaction_only, variables)
        solution = least_squares(rows_of(data, len(basis)), self.fit_intercept, self.alpha, basis)
        self._keep(data, solution)
        model = solution.model
        exact = solution.rank == len(basis)  # then the low parts carry the digits that converting cancels
        self._parts = (
            solution.sweep.coefficients if solution.sweep and exact else np.vstack([model.intercept, model.coef])[None]
        )
        return Polynomial(basis, model)

    def _raw(self) -> Array:
        return np.array([self.state_.basis.in_raw_powers(parts) for parts in self._parts.transpose(2, 0, 1)])

    @property
    def coef_(self) -> Array:
        return self._raw()[:, 1:].reshape(*self._target_shape, -1)

    @property
    def intercept_(self) -> Any:
        return self._raw()[:, 0].reshape(self._target_shape)[()]

    @property
    def terms_(self) -> list[str]:
        return self._term_names(self._column_names())

    def _term_names(self, columns: list[str]) -> list[str]:
        return list(self.state_.basis.names(columns))
