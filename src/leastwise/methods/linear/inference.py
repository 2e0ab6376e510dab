"""Standard errors, tests and diagnostics for a least-squares fit."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.errors import InputError, require_level
from leastwise.methods import weighted
from leastwise.methods.linear.extended import ExtendedGram, residuals
from leastwise.methods.linear.least_squares import least_squares, rounding_of
from leastwise.methods.linear.polynomial import TRANSFORMS, Monomials
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime.arrays import Array, for_kernel

# A leverage above this is 1 but for rounding.
_FULL_LEVERAGE = 1 - 1e-10
# Columns that explain this share of a constant span it, but for rounding.
_WHOLE_CONSTANT = 1 - 1e-12
# A variance below this share of the total is rounding, as where there are fewer clusters than constraints.
_LEAST_VARIANCE = 1e-14
# A new row keeps a relation between aliased columns if it misses by less than this share of their size, which allows
# for single precision.
_RELATION_TOLERANCE = 1e-5
_NO_LOW_PARTS = np.empty((0, 0))


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int
    p_value: float

    @classmethod
    def undefined(cls, df: int) -> "Test":
        return cls(statistic=np.nan, df=df, p_value=np.nan)


@dataclass(frozen=True)
class FitStatistics:
    r2: float
    adjusted_r2: float
    residual_se: float
    log_likelihood: float
    aic: float
    bic: float


@dataclass(frozen=True)
class FittedMean:
    value: Array
    standard_error: Array


class Inference:
    """A least-squares fit and its uncertainty. Vectors start with the intercept, and are NaN where aliased.

    With `frequency`, a weight counts identical rows; without, it is a row's precision. With `basis`
    the fit is on its monomials, and coefficients are given in raw powers. `row_numbers` are the user's.
    """

    def __init__(
        self,
        X: Array,
        y: Array,
        weights: Array,
        *,
        row_numbers: Array,
        intercept: bool,
        errors: str,
        clusters: Array | None,
        frequency: bool,
        basis: Monomials | None,
    ) -> None:
        self.weights = weights
        self.row_numbers = row_numbers
        self.intercept = intercept
        self.errors = errors if clusters is None else "clustered"
        self.frequency = frequency
        self.basis = basis
        self.counts = weights if frequency else np.ones(len(y))
        self.precision = weights / self.counts

        high, low = basis(X) if basis else (for_kernel(X), _NO_LOW_PARTS)
        self._solve(high, low, y, rounding=0.0 if basis else rounding_of(X))
        self._orthonormalise(high, y)
        self.df = self.df_residual if clusters is None else int(clusters.max())  # one less than the clusters
        self._meat = self._score_covariance(clusters)
        self._describe_coefficients()

    def _solve(self, high: Array, low: Array, y: Array, rounding: float) -> None:
        gram = ExtendedGram.of(high, y[:, None], self.weights, low)
        self.sweep = gram.sweep(self.intercept, rounding=rounding)
        self.aliased = self.sweep.aliased
        self.kept = np.flatnonzero(~self.aliased)
        self.rank = len(self.kept)
        self.n = float(self.counts.sum())
        self.df_residual = self.n - self.rank
        if not self.rank:
            raise InputError("There is no coefficient to estimate. Add a term, or keep the intercept.")
        if self.df_residual <= 0:
            raise InputError(
                f"{self.n:g} rows leave nothing to estimate the noise from after {self.rank} coefficients. "
                "Use more rows or fewer terms."
            )
        self._parts = np.ascontiguousarray(self.sweep.coefficients[:, :, 0])
        self.residuals = np.empty(len(y))
        residuals(high, low, for_kernel(y), self._parts, self.residuals)
        self.fitted = y - self.residuals
        self.squared_error = float(self.weights @ self.residuals**2)
        self.variance = self.squared_error / self.df_residual

    def _orthonormalise(self, columns: Array, y: Array) -> None:
        """Tests work on orthonormal columns, design @ whitener, which stay accurate however collinear the design is.

        Their coefficients are the effects.
        """
        weights = self.weights
        self._centre = weighted.mean(columns, weights) * self.intercept
        self._typical_size = np.append(1.0, np.abs(columns).mean(axis=0))
        self._design = self._centred(columns)
        self._triangle = np.asarray(np.linalg.qr(self._design * np.sqrt(weights)[:, None], mode="r"))
        self._whitener = np.linalg.inv(self._triangle)
        self._orthonormal = self._design @ self._whitener
        self._effects = self._orthonormal.T @ (weights * y)
        self.leverage = self.precision * (self._orthonormal**2).sum(axis=1)

        # Without an intercept the columns may still add up to a constant, and R² and F are then about the mean too.
        self._constant = self._orthonormal.T @ weights
        self.has_constant = self.intercept or bool(self._constant @ self._constant > _WHOLE_CONSTANT * weights.sum())
        baseline = weighted.mean(y, weights) if self.has_constant else 0.0
        self.total_squares = float(weights @ (y - baseline) ** 2)
        self.df_model = self.rank - self.has_constant

    def _centred(self, columns: Array) -> Array:
        return np.column_stack([np.ones(len(columns)), columns - self._centre])[:, self.kept]

    def _score_covariance(self, clusters: Array | None) -> Array:
        """The covariance of the effects."""
        if self.errors == "classical":
            return np.eye(self.rank) * self.variance
        scores = self._orthonormal * (self.precision * self.residuals)[:, None]
        if clusters is None:
            if len(exact := self.row_numbers[self.leverage > _FULL_LEVERAGE]):
                raise InputError(
                    f"HC3 errors are undefined: row {exact[0]:,} alone decides a coefficient (its leverage is 1). "
                    "Merge its rare category with another, or use classical errors."
                )
            scores /= (1 - self.leverage)[:, None]
            return scores.T @ (scores * self.counts[:, None])
        groups = int(clusters.max()) + 1
        if groups < 2:
            raise InputError("Clustered errors need at least two clusters.")
        totals = np.column_stack([np.bincount(clusters, score * self.counts) for score in scores.T])
        small_sample_correction = groups / (groups - 1) * (self.n - 1) / self.df_residual
        return totals.T @ totals * small_sample_correction

    def _describe_coefficients(self) -> None:
        size = len(self.aliased)
        uncentre = np.eye(size)
        uncentre[0, 1:] = -self._centre
        to_raw_powers = self.basis.conversion() if self.basis else np.eye(size)
        self._loadings = (to_raw_powers @ uncentre)[:, self.kept] @ self._whitener  # from effects to coefficients
        if self.errors == "classical":  # the sweep's inverse keeps more digits
            conversion = to_raw_powers[:, self.kept]
            covariance = conversion @ self.sweep.inverse @ conversion.T * self.variance
        else:
            covariance = self._loadings @ self._meat @ self._loadings.T
        coef = self.basis.in_raw_powers(self._parts) if self.basis else self._parts[0]
        self.coef = np.where(self.aliased, np.nan, coef)
        self.covariance = np.where(self.aliased | self.aliased[:, None], np.nan, covariance)
        variances = np.maximum(self.covariance.diagonal(), 0)
        if self.errors == "clustered":
            # Residuals cancel within a cluster that has its own coefficient, which says nothing of its precision.
            cancelled = variances < self._least_variance * (self._loadings**2).sum(axis=1)
            variances[cancelled] = np.nan
        self.standard_errors = np.sqrt(variances)

    def critical_value(self, level: float) -> float:
        require_level(level, usual=0.95)
        return float(special.stdtrit(self.df, (1 + level) / 2))

    @property
    def t(self) -> Array:
        if not self.total_squares:  # the target is constant, so slopes and their errors are both rounding
            return np.full(len(self.coef), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self.standard_errors

    @property
    def p_values(self) -> Array:
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    def coefficient_test(self, index: int) -> Test:
        """The Wald F test that one coefficient is zero."""
        if self.aliased[index]:
            return Test.undefined(df=0)
        loading = self._loadings[index]
        return self._wald_test(loading[:, None] / np.linalg.norm(loading))

    def further_test(self, constraints: Array, given: Array) -> Test:
        """The Wald F test of what `constraints @ coef = 0` adds to `given @ coef = 0`, which it must imply.

        Each has independent rows.
        """
        whole = np.linalg.qr((constraints @ self._loadings).T).Q
        if not len(given):
            return self._wald_test(whole)
        assumed = np.linalg.qr((given @ self._loadings).T).Q
        added = whole @ np.linalg.qr(whole.T @ assumed, mode="complete").Q[:, len(given) :]
        # With robust errors orthogonal effects are still correlated, and car::Anova takes out what the assumed ones
        # explain. Clusters are too few to estimate that: with ten, 45% of main effects in a 3 × 3 design of pure
        # noise would pass at the 5% level, against 6% without.
        if self.errors != "hc3":
            return self._wald_test(added)
        variances, axes = np.linalg.eigh(assumed.T @ self._meat @ assumed)
        varying = variances > self._least_variance
        assumed = assumed @ axes[:, varying]
        slopes = assumed.T @ self._meat @ added / variances[varying, None]
        return self._wald_test(np.linalg.qr(added - assumed @ slopes).Q)

    def overall_test(self) -> Test:
        """That the model explains nothing beyond a constant."""
        constant_first = np.linalg.qr(self._constant[:, None], mode="complete").Q
        return self._wald_test(constant_first[:, 1:] if self.has_constant else constant_first)

    @property
    def _least_variance(self) -> float:
        return _LEAST_VARIANCE * max(float(self._meat.trace()), self.variance)

    def _wald_test(self, span: Array) -> Test:
        """That the effects are zero along these orthonormal directions."""
        df = span.shape[1]
        covariance = span.T @ self._meat @ span
        if not (df and self.total_squares) or np.linalg.eigvalsh(covariance)[0] <= self._least_variance:
            return Test.undefined(df)
        effects = span.T @ self._effects
        statistic = float(effects @ np.linalg.solve(covariance, effects)) / df
        return Test(statistic=statistic, df=df, p_value=float(special.fdtrc(df, self.df, statistic)))

    def fit_statistics(self) -> FitStatistics:
        r2 = 1 - self.squared_error / self.total_squares if self.total_squares else np.nan
        with np.errstate(divide="ignore"):
            likelihood = -self.n / 2 * (np.log(2 * np.pi * self.squared_error / self.n) + 1)
        likelihood += np.log(self.precision).sum() / 2
        return FitStatistics(
            r2=r2,
            adjusted_r2=1 - (1 - r2) * (self.n - self.has_constant) / self.df_residual,
            residual_se=np.sqrt(self.variance),
            log_likelihood=likelihood,
            aic=2 * self.rank - 2 * likelihood,
            bic=np.log(self.n) * self.rank - 2 * likelihood,
        )

    def inflation_factors(self) -> Array:
        """How many times collinearity multiplies each coefficient's variance."""
        factors = np.full(len(self.aliased), np.nan)
        factors[self.kept] = (self._whitener**2).sum(axis=1) * (self._triangle**2).sum(axis=0)
        factors[0] = np.nan
        return factors

    def condition_number(self) -> float:
        """Of the centred columns, each scaled to unit length, so that units do not affect it."""
        return float(np.linalg.cond(self._triangle / np.linalg.norm(self._triangle, axis=0)))

    def cooks_distance(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = self.precision * self.residuals**2 / (self.rank * self.variance)
            return np.where(self.leverage < _FULL_LEVERAGE, scaled * self.leverage / (1 - self.leverage) ** 2, np.nan)

    def breusch_pagan(self) -> Test:
        """Koenker's form: do the columns explain the squared residuals?"""
        squares = self.precision * self.residuals**2
        return self._score_test(self._design, squares, df=None)

    def durbin_watson(self) -> float:
        scaled = self.residuals * np.sqrt(self.precision)
        return float((np.diff(scaled) ** 2).sum() / self.squared_error) if self.squared_error else np.nan

    def breusch_godfrey(self) -> Test:
        """Does each residual help to predict the next?"""
        root = np.sqrt(self.precision)
        scaled = self.residuals * root
        previous = np.append(0, scaled[:-1])
        return self._score_test(np.column_stack([self._design * root[:, None], previous]), scaled, df=1)

    def _score_test(self, X: Array, y: Array, df: int | None) -> Test:
        """n R² of an auxiliary regression, by default with a degree of freedom for each of its columns."""
        solution = least_squares(ArrayRows(X, y, self.counts))
        df = df or solution.rank
        total = self.counts @ (y - weighted.mean(y, self.counts)) ** 2
        if not (total and df):
            return Test.undefined(df)
        unexplained = self.counts @ (y - solution.model.predict(X)[:, 0]) ** 2
        statistic = float(self.n * (1 - unexplained / total))
        return Test(statistic=statistic, df=df, p_value=float(special.chdtrc(df, max(statistic, 0))))

    def predict(self, X: Array) -> FittedMean:
        """At new rows. NaN for one that has a gap, is outside a transform's domain, or is not estimable."""
        X = for_kernel(X)
        rows = np.flatnonzero(self._are_in_domain(X))
        columns = self.basis(X[rows])[0] if self.basis else X[rows]
        estimable = self._are_estimable(columns)
        rows = rows[estimable]
        whitened = self._centred(columns[estimable]) @ self._whitener

        value = np.full(len(X), np.nan)
        value[rows] = whitened @ self._effects
        variance = np.full(len(X), np.nan)
        variance[rows] = ((whitened @ self._meat) * whitened).sum(axis=1)
        return FittedMean(value=value, standard_error=np.sqrt(np.maximum(variance, 0)))

    def _are_in_domain(self, X: Array) -> Array:
        finite = np.asarray(np.isfinite(X).all(axis=1))
        if self.basis:
            with np.errstate(all="ignore"):
                for column, name in zip(self.basis.source, self.basis.transforms, strict=True):
                    finite &= np.isfinite(TRANSFORMS[name](X[:, column]))
        return finite

    def _are_estimable(self, columns: Array) -> Array:
        """Whether each row keeps the relations that made columns aliased. A row in an empty cell does not.

        Its prediction would depend on which columns happened to be dropped, and so on the names of levels.
        """
        relations = self.sweep.null_directions()
        rows = np.column_stack([np.ones(len(columns)), columns])
        allowed = _RELATION_TOLERANCE * (np.abs(rows) + self._typical_size) @ np.abs(relations)
        return (np.abs(rows @ relations) <= allowed).all(axis=1)
