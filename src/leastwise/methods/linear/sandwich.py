"""The middle of a sandwich estimator: the covariance of the total of the rows' scores, however they are related.

A row's score is its columns times its residual, weighted as the fit weights it. Corrections for small samples are
those of fixest.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.linear.assumptions import CLUSTERED, HAC, Assumptions
from leastwise.methods.panel.groups import Groups
from leastwise.runtime.arrays import Array

# A leverage above this is 1 but for rounding.
FULL_LEVERAGE = 1 - 1e-10
# An eigenvalue that is negative by less than this share of the largest is rounding.
_ROUNDING = 1e-12

REPAIRED = (
    "The two-way clustered covariance was not positive semi-definite, so its negative eigenvalues are set to zero "
    "(Cameron, Gelbach and Miller). This often means too few clusters."
)


@dataclass(frozen=True)
class Scores:
    columns: Array
    residuals: Array  # each times its row's precision
    counts: Array  # how many identical rows each stands for

    def totals(self, groups: Groups) -> Array:
        return groups.totals(self.columns, self.residuals * self.counts)


@dataclass(frozen=True)
class Meat:
    covariance: Array
    df: float  # of the t and F distributions that go with it
    lags: int | None = None


def hc3(scores: Scores, leverage: Array, row_numbers: Array) -> Array:
    decisive = row_numbers[leverage > FULL_LEVERAGE]
    if len(decisive):
        raise InputError(
            f"HC3 errors are undefined: row {decisive[0]:,} alone decides a coefficient (its leverage is 1). "
            "Merge its rare category with another, or use classical errors."
        )
    inflated = scores.columns * scores.residuals[:, None]
    inflated /= (1 - leverage)[:, None]
    return inflated.T @ (inflated * scores.counts[:, None])


def of_related_rows(scores: Scores, assumptions: Assumptions, n_parameters: int) -> Meat:
    """For clustered or Newey-West errors. `n_parameters` leaves out fixed effects that are nested in the clusters."""
    assert assumptions.errors in (CLUSTERED, HAC)
    if assumptions.errors == CLUSTERED:
        return _clustered(scores, assumptions.clusters, n_parameters)
    return _newey_west(scores, assumptions.periods, assumptions.lags, n_parameters)


def _clustered(scores: Scores, clusters: tuple[Groups, ...], n_parameters: int) -> Meat:
    fewest = min(groups.count for groups in clusters)
    if fewest < 2:
        raise InputError("Clustered errors need at least two clusters.")

    def within(groups: Groups) -> Array:
        totals = scores.totals(groups)
        return totals.T @ totals

    covariance = within(clusters[0])
    if len(clusters) == 2:  # pairs of rows that share both clusters must count once
        first, second = clusters
        covariance += within(second) - within(first.crossed_with(second))
    return Meat(covariance=covariance * _correction(scores, fewest, n_parameters), df=fewest - 1)


def _newey_west(scores: Scores, periods: Groups | None, lags: int | None, n_parameters: int) -> Meat:
    """With Bartlett's weights. Rows that share a period are added up first, which is Driscoll and Kraay's form."""
    series = scores.totals(periods) if periods else scores.columns * scores.residuals[:, None]
    n_periods = len(series)
    if n_periods < 2:
        raise InputError("Newey-West errors need at least two periods.")
    if lags is None:
        lags = default_lags(n_periods)
    if lags >= n_periods:
        raise InputError(f"There are {n_periods:,} periods, so the lags must be fewer than that, not {lags:,}.")

    covariance = series.T @ series
    for lag in range(1, lags + 1):
        lagged = series[lag:].T @ series[:-lag]
        covariance += (1 - lag / (lags + 1)) * (lagged + lagged.T)
    is_one_series = n_periods == scores.counts.sum()
    df = n_periods - n_parameters if is_one_series else n_periods - 1
    return Meat(covariance=covariance * _correction(scores, n_periods, n_parameters), df=df, lags=lags)


def default_lags(n_periods: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (n_periods / 100) ** (2 / 9))


def _correction(scores: Scores, n_groups: int, n_parameters: int) -> float:
    n = float(scores.counts.sum())
    return n_groups / (n_groups - 1) * (n - 1) / (n - n_parameters)


def is_indefinite(covariance: Array) -> bool:
    """Of the coefficients of orthonormal columns, which have no units."""
    variances = np.linalg.eigvalsh(covariance)
    return bool(variances[0] < -_ROUNDING * np.abs(variances).max())


def repaired(covariance: Array, loadings: Array) -> Array:
    """Such that `loadings @ covariance @ loadings.T`, the coefficients' own, has its negative eigenvalues at zero."""
    of_coefficients = loadings @ covariance @ loadings.T
    # With the largest first, small variances keep their digits beside large ones.
    order = np.argsort(-np.abs(of_coefficients.diagonal()))
    variances, axes = np.linalg.eigh(of_coefficients[np.ix_(order, order)])
    root = np.linalg.solve(loadings[order], axes * np.sqrt(np.maximum(variances, 0)))
    return root @ root.T
