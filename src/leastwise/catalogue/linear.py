"""Straight lines: least squares, ridge, the lasso and the elastic net."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import Method, Plan, Shape
from leastwise.features.encoding import LINEAR
from leastwise.methods import weighted
from leastwise.methods.linear.cancelling import without_idle_directions
from leastwise.methods.linear.covariances import Covariances, FromMoments, FromRows
from leastwise.methods.linear.lasso import Penalty, lasso_path
from leastwise.methods.linear.least_squares import least_squares
from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.linear.ridge import ridge_coefficients
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.rounding import divisor
from leastwise.methods.state import Path
from leastwise.model.target import LOG, PLAIN, SMOOTHED
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData, feature_directions

# Penalties are per unit of weight and of the target's spread, so that one grid serves every fold.
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-9, 37)
_LASSO_PENALTIES = np.geomspace(1, 1e-4, 33)
# With about as many columns as rows, smaller penalties only fit the noise, and slowly.
_WIDE_LASSO_PENALTIES = _LASSO_PENALTIES[:19]
_NO_PENALTY = np.zeros(1)
_ELASTIC_NET_L1_RATIO = 0.3
_LASSO_TOLERANCE = 1e-5
# Indicators share the scale of an even split, so that rare levels are shrunk more.
_SPREAD_OF_AN_INDICATOR = 0.5
# An exact fit leaves coefficients of this share of the target's range, which would clutter its equation.
_DUST = 1e-19


class _Lines(NamedTuple):
    coefs: Array  # (settings, features)
    intercepts: Array


def feature_spreads(data: FoldData) -> Array:
    """What each feature is divided by before it is penalised."""
    if data.is_wide:
        _, spreads = weighted.mean_and_spread(data.sample.X, data.sample.weights)
    else:
        spreads = divisor(data.moments.mean, data.moments.spread)[:-1]
    return np.where(data.encoder.is_indicator, _SPREAD_OF_AN_INDICATOR, spreads)


def _path_within_directions(data: FoldData, solve: Callable[[Array], _Lines], settings: Array) -> Path:
    """`solve(spreads)` fits the features divided by those. One that goes against its direction is taken out."""
    directions = feature_directions(data)
    spreads = feature_spreads(data)
    lines = solve(spreads)
    coefs, intercepts = lines.coefs / spreads, lines.intercepts
    while (goes_against := coefs * directions < 0).any():
        wrong = goes_against.any(axis=1)
        spreads[goes_against.any(axis=0)] = np.inf
        lines = solve(spreads)
        coefs[wrong] = lines.coefs[wrong] / spreads
        intercepts[wrong] = lines.intercepts[wrong]
    return linear_path(settings, coefs, intercepts)


def guarded_spectrum(data: FoldData, spectrum: Spectrum) -> Spectrum:
    if not data.conditions.is_guarded:
        return spectrum
    if data.is_wide:
        rows = data.sample
        target_squares = rows.weights @ (rows.y - rows.mean_target) ** 2
    else:
        target_squares = data.moments.scatter[-1, -1]
    return without_idle_directions(spectrum, float(target_squares), data.count)


def _divided_rows(data: FoldData, spreads: Array) -> ArrayRows:
    return replace(data.sample.rows(), X=data.sample.X / spreads)


def _spectrum(data: FoldData, spreads: Array) -> Spectrum:
    if data.is_wide:
        return Spectrum.of(_divided_rows(data, spreads))
    return Spectrum.of_moments(data.moments.rescaled(spreads))


def _covariances(data: FoldData, spreads: Array) -> Covariances:
    if data.is_wide:
        return FromRows.of(_divided_rows(data, spreads))
    return FromMoments.of(data.moments.rescaled(spreads))


def fit_ridge(data: FoldData, penalties: Array) -> Path:
    total_weight = data.sample.weights.sum() if data.is_wide else data.moments.weight

    def solve(spreads: Array) -> _Lines:
        spectrum = guarded_spectrum(data, _spectrum(data, spreads))
        return _Lines(*ridge_coefficients(spectrum, penalties * total_weight))

    return _path_within_directions(data, solve, penalties)


def _columns_cancel(data: FoldData) -> bool:
    spectrum = _spectrum(data, feature_spreads(data))
    return guarded_spectrum(data, spectrum) is not spectrum


def _fit_least_squares(data: FoldData, _: None) -> Path:
    if data.conditions.is_guarded and _columns_cancel(data):
        return fit_ridge(data, _NO_PENALTY)
    line = least_squares(data.rows(), moments=None if data.is_wide else data.moments).model.only_target()
    if (line.coef * feature_directions(data) < 0).any():
        return fit_ridge(data, _NO_PENALTY)

    dust = _DUST * np.ptp(data.sample.y)
    coef = line.coef * (np.abs(line.coef) * feature_spreads(data) > dust)
    intercept = line.intercept * (abs(line.intercept) > dust)
    return Path.of([Linear(coef=coef, intercept=np.asarray(intercept))])


def _fit_elastic_net(data: FoldData, penalties: Array, l1_ratio: float) -> Path:
    def solve(spreads: Array) -> _Lines:
        covariances = _covariances(data, spreads)
        # The L1 penalty has the target's units, and the L2 penalty none.
        l1 = np.sqrt(covariances.yy) or 1.0
        l2 = (1 - l1_ratio) / l1_ratio
        penalty = Penalty(l1 / (l1 + l2), tol=_LASSO_TOLERANCE)
        solved_exactly = len(penalties) if data.conditions.is_final else 0
        path = lasso_path(covariances, penalties * (l1 + l2), penalty, exact=solved_exactly)
        return _Lines(coefs=path.coefs, intercepts=path.intercepts)

    return _path_within_directions(data, solve, penalties)


def gram_work(rows: int, width: int) -> Work:
    """To form the smaller of X'X and XX', and decompose it."""
    size = min(rows, width)
    each_cell = costs.ENCODED_CELL + size * costs.GRAM_TERM
    return rows * width * each_cell + size**3 * costs.EIGEN_TERM + costs.LINEAR_FIT


def _plan_least_squares(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=gram_work(shape.rows, shape.linear_width), scale=PLAIN)]


def _on_each_scale(shape: Shape, penalties: Array) -> list[Plan[Array]]:
    work = gram_work(shape.rows, shape.linear_width)
    return [Plan(settings=penalties, work=work, scale=scale) for scale in (PLAIN, LOG, SMOOTHED)]


def _plan_ridge(shape: Shape, seconds: float) -> list[Plan[Array]]:
    return _on_each_scale(shape, _RIDGE_PENALTIES)


def _plan_lasso(shape: Shape, seconds: float) -> list[Plan[Array]]:
    return _on_each_scale(shape, _WIDE_LASSO_PENALTIES if shape.linear_width > shape.rows else _LASSO_PENALTIES)


LEAST_SQUARES = Method(
    name="linear",
    encoding=LINEAR,
    fit=_fit_least_squares,
    plans=_plan_least_squares,
    extrapolates=True,
    budget_share=0.04,
    readable=True,
    can_be_monotone=True,
    streams=True,
)
RIDGE = Method(
    name="ridge",
    encoding=LINEAR,
    fit=fit_ridge,
    plans=_plan_ridge,
    flexibility="penalty",
    extrapolates=True,
    budget_share=0.04,
    readable=True,
    can_be_monotone=True,
    streams=True,
)
LASSO = replace(RIDGE, name="lasso", fit=partial(_fit_elastic_net, l1_ratio=1.0), plans=_plan_lasso)
ELASTIC_NET = replace(LASSO, name="elastic-net", fit=partial(_fit_elastic_net, l1_ratio=_ELASTIC_NET_L1_RATIO))
STRAIGHT_LINES = tuple(method.name for method in (LEAST_SQUARES, LASSO, RIDGE, ELASTIC_NET))
