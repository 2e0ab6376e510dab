"""How well a least-squares model fits, and whether its assumptions hold."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.methods import weighted
from leastwise.methods.linear.inference import Inference, Test
from leastwise.methods.linear.least_squares import least_squares
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.sandwich import FULL_LEVERAGE
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class FitStatistics:
    r2: float
    adjusted_r2: float
    residual_se: float
    log_likelihood: float


def fit_statistics(fit: Inference) -> FitStatistics:
    r2 = 1 - fit.squared_error / fit.overall_squares if fit.overall_squares else np.nan
    with np.errstate(divide="ignore"):
        log_likelihood = -fit.n / 2 * (np.log(2 * np.pi * fit.squared_error / fit.n) + 1)
    log_likelihood += np.log(fit.precision).sum() / 2
    return FitStatistics(
        r2=r2,
        adjusted_r2=1 - (1 - r2) * fit.df_total / fit.df_residual,
        residual_se=np.sqrt(fit.variance),
        log_likelihood=log_likelihood,
    )


def inflation_factors(fit: Inference) -> Array:
    """How many times collinearity multiplies each coefficient's variance. The intercept has none."""
    inverse_diagonal = (fit.design.whitener**2).sum(axis=1)
    column_squares = (fit.design.triangle**2).sum(axis=0)
    factors = np.full(len(fit.aliased), np.nan)
    factors[fit.kept] = inverse_diagonal * column_squares
    factors[0] = np.nan
    return factors


def condition_number(fit: Inference) -> float:
    """Of the centred columns, each scaled to unit length, so that units do not affect it."""
    triangle = fit.design.triangle
    return float(np.linalg.cond(triangle / np.linalg.norm(triangle, axis=0)))


def cooks_distance(fit: Inference) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = fit.scaled_residuals**2 / (fit.n_parameters * fit.variance)
        distance = scaled * fit.leverage / (1 - fit.leverage) ** 2
    return np.where(fit.leverage < FULL_LEVERAGE, distance, np.nan)


def durbin_watson(fit: Inference) -> float:
    if not fit.squared_error:
        return np.nan
    return float((np.diff(fit.scaled_residuals) ** 2).sum() / fit.squared_error)


def breusch_pagan(fit: Inference) -> Test:
    """Koenker's form: do the columns explain the squared residuals?"""
    squares = fit.precision * fit.residuals**2
    return _score_test(fit.design.centred, squares, fit.counts)


def breusch_godfrey(fit: Inference) -> Test:
    """Does each residual help to predict the next?"""
    root = np.sqrt(fit.expected_precision)
    scaled = fit.scaled_residuals
    previous = np.append(0, scaled[:-1])
    columns = np.column_stack([fit.design.centred * root[:, None], previous])
    return _score_test(columns, scaled, fit.counts, df=1)


def _score_test(X: Array, y: Array, counts: Array, df: int | None = None) -> Test:
    """n R² of an auxiliary regression, by default with a degree of freedom for each of its columns."""
    solution = least_squares(ArrayRows(X=X, y=y, weights=counts))
    if df is None:
        df = solution.rank
    total = counts @ (y - weighted.mean(y, counts)) ** 2
    if not total or not df:
        return Test.undefined(df)
    unexplained = counts @ (y - solution.model.predict(X)[:, 0]) ** 2
    statistic = float(counts.sum() * (1 - unexplained / total))
    return Test(statistic=statistic, df=df, p_value=float(special.chdtrc(df, max(statistic, 0))))
