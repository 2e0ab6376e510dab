"""Standard errors and tests for a least-squares fit."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import special

from leastwise.errors import InputError, require_level
from leastwise.methods import weighted
from leastwise.methods.linear import sandwich
from leastwise.methods.linear.assumptions import CLASSICAL, CLUSTERED, HAC, HC3, Assumptions
from leastwise.methods.linear.double_double import Extended
from leastwise.methods.linear.extended import ExtendedGram, Sweep, rounding_of
from leastwise.methods.linear.orthonormal import OrthonormalDesign
from leastwise.methods.linear.polynomial import Monomials
from leastwise.methods.linear.transforms import can_transform
from leastwise.methods.panel.groups import Groups
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_BLOCK_ROWS = 2**17  # enough work to be worth a thread
# Columns that explain this share of a constant span it, but for rounding.
_WHOLE_CONSTANT = 1 - 1e-12
# A variance below this share of the total is rounding, as where there are fewer clusters than constraints.
_LEAST_VARIANCE = 1e-14
# A new row keeps a relation between aliased columns if it misses by less than this share of their size, which allows
# for single precision.
_RELATION_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int
    p_value: float

    @classmethod
    def undefined(cls, df: int) -> "Test":
        return cls(statistic=np.nan, df=df, p_value=np.nan)


@dataclass(frozen=True)
class FittedMean:
    value: Array
    standard_error: Array


class Inference:
    """A least-squares fit and its uncertainty. Vectors start with the intercept, and are NaN where aliased.

    With `basis` the fit is on its monomials, and coefficients are given in raw powers. `row_numbers` are the user's.
    `rounding` is each column's relative error, if it has more than its type implies.
    """

    def __init__(
        self,
        X: Array,
        y: Array,
        weights: Array,
        *,
        row_numbers: Array,
        intercept: bool,
        assumptions: Assumptions,
        basis: Monomials | None = None,
        rounding: Array | None = None,
    ) -> None:
        self.y = y
        self.assumptions = assumptions
        self.notes: list[str] = []
        self.weights = weights
        self.row_numbers = row_numbers
        self.intercept = intercept
        self.errors = assumptions.errors
        self.frequency = assumptions.frequency
        self.basis = basis
        self.counts = self.given_weights if assumptions.frequency else np.broadcast_to(1.0, len(y))
        self.precision = weights / self.counts if assumptions.frequency else weights

        self._rounding = np.full(X.shape[1], rounding_of(X)) if rounding is None else rounding

        columns = self._columns(X)
        self._design_columns = columns.high
        gram = _gram_on_threads(columns, y, weights)
        self._solve(gram, columns, y)
        self._orthonormalise(gram, columns.high, y)
        self._compare_with_constant(y)
        self._estimate_covariance_of_effects()
        self._describe_coefficients()

    @property
    def given_weights(self) -> Array:
        """The user's."""
        return self.weights

    def _columns(self, X: Array) -> Extended:
        return self.basis.extended(X) if self.basis else Extended.of(X)

    def _count_absorbed(self, clusters: Sequence[Groups] = ()) -> int:
        """The parameters that have no column, less any that are nested in these clusters."""
        return 0

    def _solve(self, gram: ExtendedGram, columns: Extended, y: Array) -> None:
        self.sweep = gram.sweep(self.intercept, rounding=0.0 if self.basis else self._rounding)
        self.aliased = self.sweep.aliased
        self.kept = np.flatnonzero(~self.aliased)
        self.rank = len(self.kept)
        self.n = float(self.counts.sum())
        self.n_parameters = self.rank + self._count_absorbed()
        self.df_residual = self.n - self.n_parameters
        if not self.rank:
            raise InputError("There is no coefficient to estimate. Add a term, or keep the intercept.")
        self.residuals = _residuals_on_threads(self.sweep, columns, y)
        self._measure_noise()

    def _measure_noise(self) -> None:
        self._require_spare_rows()
        self.squared_error = float(self.weights @ self.residuals**2)
        self.variance = self.squared_error / self.df_residual

    def _require_spare_rows(self) -> None:
        if self.df_residual <= 0:
            raise InputError(
                f"{self.n:g} rows leave nothing to estimate the noise from after {self.n_parameters:,} coefficients. "
                "Use more rows or fewer terms."
            )

    def _orthonormalise(self, gram: ExtendedGram, columns: Array, y: Array) -> None:
        self.design = OrthonormalDesign(columns, self.weights, self.intercept, self.kept, products=gram.sums[0])
        self._effects = self.design.sums(self.weights * y)

        size = len(self.aliased)
        self._to_raw_powers = self.basis.raw_powers.matrix() if self.basis else np.eye(size)
        uncentre = np.eye(size)
        uncentre[0, 1:] = -self.design.centre
        # From effects to coefficients.
        self._loadings = (self._to_raw_powers @ uncentre)[:, self.kept] @ self.design.whitener

    @cached_property
    def fitted(self) -> Array:
        return self.y - self.residuals

    @property
    def expected_precision(self) -> Array:
        """Of each row, in a form that does not depend on its own residual."""
        return self.precision

    @property
    def scaled_residuals(self) -> Array:
        """Such that each has the same variance."""
        return self.residuals * np.sqrt(self.precision)

    @cached_property
    def leverage(self) -> Array:
        return self.precision * (self.design.columns**2).sum(axis=1)

    @cached_property
    def _typical_size(self) -> Array:
        return np.append(1.0, np.abs(self._design_columns).mean(axis=0))

    @cached_property
    def _effects_of_constant(self) -> Array:
        return self.design.sums(self.weights)

    def _spans_constant(self) -> bool:
        explained = self._effects_of_constant @ self._effects_of_constant
        return self.intercept or bool(explained > _WHOLE_CONSTANT * self.weights.sum())

    def _compare_with_constant(self, y: Array) -> None:
        """Without an intercept the columns may still add up to a constant, and R² and F are then about the mean too."""
        self.has_constant = self._spans_constant()
        deviations = y - weighted.mean(y, self.weights) if self.has_constant else y
        self.total_squares = float(self.weights @ deviations**2)
        self.df_model = self.rank - self.has_constant

    @property
    def overall_squares(self) -> float:
        """What R² is a share of."""
        return self.total_squares

    @property
    def df_total(self) -> float:
        return self.n - self.has_constant

    def _estimate_covariance_of_effects(self) -> None:
        """Also set `df`, the degrees of freedom of that estimate, and the `lags` of Newey-West errors."""
        meat = self._meat()
        self.df = meat.df
        self.lags = meat.lags
        self._effects_covariance = meat.covariance
        if len(self.assumptions.clusters) > 1 and sandwich.is_indefinite(meat.covariance):
            self._effects_covariance = sandwich.repaired(meat.covariance, self._loadings[self.kept])
            self.notes.append(sandwich.REPAIRED)

    def _meat(self) -> sandwich.Meat:
        """The columns are orthonormal, so the sandwich needs no bread."""
        if self.errors == CLASSICAL:
            return sandwich.Meat(covariance=np.eye(self.rank) * self.variance, df=self.df_residual)
        if not self.design.is_plain:
            return self._meat_of(self.design.columns)
        meat = self._meat_of(self.design.centred)
        return replace(meat, covariance=self.design.whitener.T @ meat.covariance @ self.design.whitener)

    def _meat_of(self, columns: Array) -> sandwich.Meat:
        scores = sandwich.Scores(columns=columns, residuals=self.precision * self.residuals, counts=self.counts)
        if self.errors == HC3:
            return sandwich.Meat(covariance=sandwich.hc3(scores, self.leverage, self.row_numbers), df=self.df_residual)
        n_parameters = self.rank + self._count_absorbed(self.assumptions.clusters)
        return sandwich.of_related_rows(scores, self.assumptions, n_parameters)

    def _describe_coefficients(self) -> None:
        parts = self.sweep.coefficients[:, :, 0]
        coef = self.basis.raw_powers.convert(parts) if self.basis else parts[0]
        self.coef = np.where(self.aliased, np.nan, coef)

        if self.errors == CLASSICAL:  # the sweep's inverse keeps more digits
            conversion = self._to_raw_powers[:, self.kept]
            covariance = conversion @ self.sweep.inverse @ conversion.T * self.variance
        else:
            covariance = self._loadings @ self._effects_covariance @ self._loadings.T
        self.covariance = np.where(self.aliased | self.aliased[:, None], np.nan, covariance)

        variances = np.maximum(self.covariance.diagonal(), 0)
        if self.errors in (CLUSTERED, HAC):
            # Residuals cancel within a cluster or period with its own coefficient, which says nothing of its precision.
            cancelled = variances < self._least_variance * (self._loadings**2).sum(axis=1)
            variances[cancelled] = np.nan
        self.standard_errors = np.sqrt(variances)

    @property
    def _least_variance(self) -> float:
        return _LEAST_VARIANCE * max(float(self._effects_covariance.trace()), self.variance)

    def critical_value(self, level: float) -> float:
        require_level(level, usual=0.95)
        return float(special.stdtrit(self.df, (1 + level) / 2))

    @property
    def _can_test(self) -> bool:
        """If the target is constant, slopes and their errors are both rounding."""
        return bool(self.total_squares)

    @property
    def t(self) -> Array:
        if not self._can_test:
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
        added = whole @ _orthogonal_complement(whole.T @ assumed)
        # With robust errors orthogonal effects are still correlated, and car::Anova takes out what the assumed ones
        # explain. Clusters are too few to estimate that: with ten, 45% of main effects in a 3 × 3 design of pure
        # noise would pass at the 5% level, against 6% without.
        if self.errors == HC3:
            added = self._uncorrelated_with(assumed, added)
        return self._wald_test(added)

    def _uncorrelated_with(self, assumed: Array, added: Array) -> Array:
        """The directions `added`, less their regression on the `assumed` ones."""
        variances, axes = np.linalg.eigh(assumed.T @ self._effects_covariance @ assumed)
        varying = variances > self._least_variance
        principal = assumed @ axes[:, varying]
        slopes = principal.T @ self._effects_covariance @ added / variances[varying, None]
        return np.linalg.qr(added - principal @ slopes).Q

    def overall_test(self) -> Test:
        """That the model explains nothing beyond a constant."""
        if self.df_model == self.rank:
            return self._wald_test(np.eye(self.rank))
        return self._wald_test(_orthogonal_complement(self._effects_of_constant[:, None]))

    def sweep_with(self, extra: Array) -> Sweep:
        """Of the design followed by further columns, which shows how they depend on it."""
        extra, rounding = self._as_fitted(extra)
        widened = Extended.of(np.column_stack([self._design_columns, extra]))
        gram = ExtendedGram.of(widened, np.empty((len(extra), 0)), self.weights)
        return gram.sweep(self.intercept, rounding=np.append(self._rounding, rounding))

    def _as_fitted(self, columns: Array) -> tuple[Array, Array]:
        """Further columns in the form that the design's own have, and the relative error of each."""
        return columns, np.zeros(columns.shape[1])

    def _wald_test(self, span: Array) -> Test:
        """That the effects are zero along these orthonormal directions."""
        df = span.shape[1]
        if not df or not self._can_test:
            return Test.undefined(df)
        covariance = span.T @ self._effects_covariance @ span
        if np.linalg.eigvalsh(covariance)[0] <= self._least_variance:
            return Test.undefined(df)
        effects = span.T @ self._effects
        statistic = float(effects @ np.linalg.solve(covariance, effects)) / df
        return Test(statistic=statistic, df=df, p_value=float(special.fdtrc(df, self.df, statistic)))

    def predict(self, X: Array) -> FittedMean:
        """At new rows. NaN for one that has a gap, is outside a transform's domain, or is not estimable."""
        X = for_kernel(X)
        rows = np.flatnonzero(self._are_in_domain(X))
        columns = self._columns(X[rows]).high
        estimable = self._are_estimable(columns)
        rows = rows[estimable]
        whitened = self.design.whiten(columns[estimable])

        value = np.full(len(X), np.nan)
        value[rows] = whitened @ self._effects
        variance = np.full(len(X), np.nan)
        variance[rows] = ((whitened @ self._effects_covariance) * whitened).sum(axis=1)
        return FittedMean(value=value, standard_error=np.sqrt(np.maximum(variance, 0)))

    def _are_in_domain(self, X: Array) -> Array:
        in_domain = np.asarray(np.isfinite(X).all(axis=1))
        if self.basis:
            in_domain &= can_transform(X, self.basis.source, self.basis.transforms)
        return in_domain

    def _are_estimable(self, columns: Array) -> Array:
        """Whether each row keeps the relations that made columns aliased. A row in an empty cell does not.

        Its prediction would depend on which columns happened to be dropped, and so on the names of levels.
        """
        relations = self.sweep.null_directions()
        rows = np.column_stack([np.ones(len(columns)), columns])
        allowed = _RELATION_TOLERANCE * (np.abs(rows) + self._typical_size) @ np.abs(relations)
        return (np.abs(rows @ relations) <= allowed).all(axis=1)


def _gram_on_threads(columns: Extended, y: Array, weights: Array) -> ExtendedGram:
    def of_block(rows: slice) -> ExtendedGram:
        return ExtendedGram.of(_rows_of(columns, rows), y[rows, None], weights[rows])

    return reduce(operator.add, threads.each(of_block, blocks(len(y), _BLOCK_ROWS)))


def _residuals_on_threads(sweep: Sweep, columns: Extended, y: Array) -> Array:
    def of_block(rows: slice) -> Array:
        return sweep.residuals(_rows_of(columns, rows), y[rows])

    return np.concatenate(threads.each(of_block, blocks(len(y), _BLOCK_ROWS)))


def _rows_of(columns: Extended, rows: slice) -> Extended:
    return Extended(high=columns.high[rows], low=columns.low[rows])


def _orthogonal_complement(directions: Array) -> Array:
    """Of independent columns."""
    return np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :]
