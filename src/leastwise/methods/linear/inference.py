"""Standard errors, tests and diagnostics for a least-squares fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from leastwise.errors import InputError, require_level
from leastwise.methods import weighted
from leastwise.methods.linear.extended import ExtendedGram, residuals
from leastwise.methods.linear.least_squares import least_squares, rounding_of
from leastwise.methods.linear.polynomial import Monomials
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime.arrays import Array, for_kernel


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int
    p_value: float


class Inference:
    """A least-squares fit and its uncertainty. Vectors start with the intercept, and are NaN where aliased.

    With `frequency`, a weight counts identical rows; without, it is a row's precision. With `basis`
    the fit is on its monomials, and coefficients are given in raw powers.
    """

    def __init__(
        self,
        X: Any,
        y: Array,
        weights: Array,
        intercept: bool = True,
        errors: str = "classical",
        clusters: Array | None = None,
        frequency: bool = True,
        basis: Monomials | None = None,
    ) -> None:
        self.intercept, self.basis, self.weights = intercept, basis, weights
        self.errors = errors if clusters is None else "clustered"
        self.counts = weights if frequency else np.ones(len(y))
        self.precision = weights / self.counts
        high, low = basis(X) if basis else (for_kernel(X), np.empty((0, 0)))
        sweep = ExtendedGram.of(high, y[:, None], weights, low).sweep(intercept, 0, 0.0 if basis else rounding_of(X))
        self.aliased, self.kept = sweep.aliased, np.flatnonzero(~sweep.aliased)
        self.n, self.rank = float(self.counts.sum()), len(self.kept)
        self.df_residual = self.n - self.rank
        if self.df_residual <= 0:
            raise InputError(
                f"{self.n:g} rows leave nothing to estimate the noise from after {self.rank} coefficients. "
                "Use more rows or fewer terms."
            )
        parts = np.ascontiguousarray(sweep.coefficients[:, :, 0])
        self.residuals = np.empty(len(y))
        residuals(high, low, for_kernel(y), parts, self.residuals)
        self.fitted = y - self.residuals
        self.squared_error = float(weights @ self.residuals**2)
        self.variance = self.squared_error / self.df_residual

        # Everything below works on orthonormal columns, design @ whitener, which stay accurate
        # however collinear the design is.
        self._centre = weighted.mean(high, weights) * intercept
        self._design = self._centred(high)
        self._triangle: Any = np.linalg.qr(self._design * np.sqrt(weights)[:, None], mode="r")
        self._whitener = np.linalg.inv(self._triangle)
        self._orthonormal = self._design @ self._whitener
        self.leverage = self.precision * (self._orthonormal**2).sum(axis=1)
        # Without an intercept the columns may still add up to a constant, and R² and F are then about the mean too.
        self._constant = self._orthonormal.T @ weights
        self.has_constant = bool(self._constant @ self._constant > (1 - 1e-12) * weights.sum()) or intercept
        self.total_squares = float(weights @ (y - weighted.mean(y, weights) * self.has_constant) ** 2)
        self.df_model, self.df = self.rank - self.has_constant, self.df_residual
        self._meat = self._score_covariance(clusters)

        uncentre = np.eye(len(self.aliased))
        uncentre[0, 1:] = -self._centre
        convert = basis.conversion() if basis else np.eye(len(self.aliased))
        self._loadings = (convert @ uncentre)[:, self.kept] @ self._whitener
        covariance = self._loadings @ self._meat @ self._loadings.T
        if self.errors == "classical":  # the sweep's inverse keeps more digits
            covariance = convert[:, self.kept] @ sweep.inverse @ convert[:, self.kept].T * self.variance
        self.covariance = np.where(self.aliased | self.aliased[:, None], np.nan, covariance)
        self.coef = np.where(self.aliased, np.nan, basis.in_raw_powers(parts) if basis else parts[0])
        self.standard_errors = np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        self._effects = self._orthonormal.T @ (weights * y)

    def _centred(self, columns: Array) -> Array:
        return np.column_stack([np.ones(len(columns)), columns - self._centre])[:, self.kept]

    def _score_covariance(self, clusters: Array | None) -> Array:
        """The covariance of the coefficients of the orthonormal columns."""
        if self.errors == "classical":
            return np.eye(self.rank) * self.variance
        scores = self._orthonormal * (self.precision * self.residuals)[:, None]
        if clusters is None:
            if len(exact := np.flatnonzero(self.leverage > 1 - 1e-10)):
                raise InputError(
                    f"HC3 errors are undefined: row {exact[0] + 1} alone decides a coefficient (its leverage is 1). "
                    "Merge its rare category with another, or use classical errors."
                )
            scores /= (1 - self.leverage)[:, None]
            return scores.T @ (scores * self.counts[:, None])
        groups = int(clusters.max()) + 1
        if groups < 2:
            raise InputError("Clustered errors need at least two clusters.")
        totals = np.column_stack([np.bincount(clusters, score * self.counts) for score in scores.T])
        self.df = groups - 1
        return totals.T @ totals * (groups / (groups - 1) * (self.n - 1) / self.df_residual)

    def critical_value(self, level: float) -> float:
        require_level(level, usual=0.95)
        return float(special.stdtrit(self.df, (1 + level) / 2))

    @property
    def t(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self.standard_errors

    @property
    def p_values(self) -> Array:
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    def joint_test(self, indices: Sequence[int]) -> Test:
        """The Wald F test that these coefficients are all zero."""
        indices = [index for index in indices if not self.aliased[index]]
        return self._wald_test(np.linalg.qr(self._loadings[indices].T)[0])

    def overall_test(self) -> Test:
        """That the model explains nothing beyond a constant."""
        return self._wald_test(np.linalg.qr(self._constant[:, None], mode="complete")[0][:, int(self.has_constant) :])

    def _wald_test(self, span: Array) -> Test:
        covariance, effects, df = span.T @ self._meat @ span, span.T @ self._effects, span.shape[1]
        if not df or np.linalg.matrix_rank(covariance) < df:
            return Test(np.nan, df, np.nan)
        statistic = float(effects @ np.linalg.solve(covariance, effects)) / df
        return Test(statistic, df, float(special.fdtrc(df, self.df, statistic)))

    def fit_statistics(self) -> Mapping[str, float]:
        r2 = 1 - self.squared_error / self.total_squares if self.total_squares else np.nan
        with np.errstate(divide="ignore"):
            likelihood = -self.n / 2 * (np.log(2 * np.pi * self.squared_error / self.n) + 1)
        likelihood += np.log(self.precision).sum() / 2
        return {
            "r2": r2,
            "adjusted_r2": 1 - (1 - r2) * (self.n - self.has_constant) / self.df_residual,
            "residual_se": np.sqrt(self.variance),
            "log_likelihood": likelihood,
            "aic": 2 * self.rank - 2 * likelihood,
            "bic": np.log(self.n) * self.rank - 2 * likelihood,
        }

    def inflation_factors(self) -> Array:
        """How many times collinearity multiplies each coefficient's variance."""
        factors = np.full(len(self.aliased), np.nan)
        factors[self.kept] = (self._whitener**2).sum(axis=1) * (self._triangle**2).sum(axis=0)
        factors[0] = np.nan
        return factors

    def condition_number(self) -> float:
        """Of the centred columns, each scaled to unit length, so that units do not affect it."""
        return float(np.linalg.cond(self._triangle / np.linalg.norm(self._triangle, axis=0))) if self.rank else np.nan

    def cooks_distance(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = self.precision * self.residuals**2 / (self.rank * self.variance)
            return np.where(self.leverage < 1 - 1e-10, scaled * self.leverage / (1 - self.leverage) ** 2, np.nan)

    def breusch_pagan(self) -> Test:
        """Koenker's form: do the columns explain the squared residuals?"""
        squares = self.precision * self.residuals**2
        return self._score_test(self._design, squares, None)

    def durbin_watson(self) -> float:
        scaled = self.residuals * np.sqrt(self.precision)
        return float((np.diff(scaled) ** 2).sum() / self.squared_error) if self.squared_error else np.nan

    def breusch_godfrey(self) -> Test:
        """Does each residual help to predict the next?"""
        root = np.sqrt(self.precision)
        scaled = self.residuals * root
        return self._score_test(np.column_stack([self._design * root[:, None], np.append(0, scaled[:-1])]), scaled, 1)

    def _score_test(self, X: Array, y: Array, df: int | None) -> Test:
        solution = least_squares(ArrayRows(X, y, self.counts))
        df = df or solution.rank
        total = self.counts @ (y - weighted.mean(y, self.counts)) ** 2
        if not (total and df):
            return Test(np.nan, df, np.nan)
        statistic = float(self.n * (1 - self.counts @ (y - solution.model.predict(X)[:, 0]) ** 2 / total))
        return Test(statistic, df, float(special.chdtrc(df, max(statistic, 0))))

    def predict(self, X: Any) -> tuple[Array, Array]:
        """The fitted mean at new rows, and its standard error."""
        columns = self.basis(X)[0] if self.basis else for_kernel(X)
        whitened = self._centred(columns) @ self._whitener
        return whitened @ self._effects, np.sqrt(np.maximum(((whitened @ self._meat) * whitened).sum(axis=1), 0))
