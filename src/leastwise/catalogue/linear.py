"""Straight lines: least squares, ridge, the lasso and the elastic net."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.linked_lines import Problem, linked_path, usual_passes
from leastwise.catalogue.method import Method, Plan, Shape
from leastwise.features.encoding import LINEAR
from leastwise.methods import weighted
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.linear.cancelling import without_idle_directions
from leastwise.methods.linear.covariances import Covariances, FromMoments, FromRows
from leastwise.methods.linear.lasso import Penalty, lasso_path
from leastwise.methods.linear.least_squares import least_squares
from leastwise.methods.linear.model import Coefficients, Linear, linear_path
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.ridge import ridge_coefficients
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.rounding import divisor
from leastwise.methods.state import Path
from leastwise.model.target import LOG, PLAIN, SMOOTHED
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import FoldData, family_to_fit, feature_directions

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

# The lines for a problem whose features are divided by some spreads, at each of some penalties.
_DividedSolver = Callable[[Problem, Array, Array], Coefficients]


def feature_spreads(data: FoldData) -> Array:
    """What each feature is divided by before it is penalised."""
    if data.is_wide:
        _, spreads = weighted.mean_and_spread(data.sample.X, data.sample.weights)
    else:
        spreads = divisor(data.moments.mean, data.moments.spread)[:-1]
    return np.where(data.encoder.is_indicator, _SPREAD_OF_AN_INDICATOR, spreads)


def _own_problem(data: FoldData) -> Problem:
    squares = data.sample.rows() if data.is_wide else data.moments
    return Problem(squares=squares, weight=_total_weight(squares))


def _total_weight(squares: Moments | ArrayRows) -> float:
    return squares.weight if isinstance(squares, Moments) else squares.weights.sum()


def _path(data: FoldData, solve_divided: _DividedSolver, penalties: Array) -> Path:
    solve = partial(_within_directions, solve_divided, feature_spreads(data), feature_directions(data))
    family = family_to_fit(data)
    if isinstance(family, LinkedFamily):
        return linked_path(data, family, solve, penalties)
    return linear_path(penalties, *solve(_own_problem(data), penalties))


def _within_directions(
    solve: _DividedSolver, spreads: Array, directions: Array, problem: Problem, penalties: Array
) -> Coefficients:
    """A feature that goes against its direction is taken out."""
    lines = solve(problem, spreads, penalties)
    coefs, intercepts = lines.coefs / spreads, lines.intercepts
    while (goes_against := coefs * directions < 0).any():
        wrong = goes_against.any(axis=1)
        spreads = np.where(goes_against.any(axis=0), np.inf, spreads)
        lines = solve(problem, spreads, penalties)
        coefs[wrong] = lines.coefs[wrong] / spreads
        intercepts[wrong] = lines.intercepts[wrong]
    return Coefficients(coefs=coefs, intercepts=intercepts)


def guarded_spectrum(data: FoldData, spectrum: Spectrum, problem: Problem | None = None) -> Spectrum:
    """`problem` is what the spectrum came from, if that has not the data's own target."""
    if not data.conditions.is_guarded:
        return spectrum
    squares = (problem or _own_problem(data)).squares
    if isinstance(squares, Moments):
        target_squares = squares.scatter[-1, -1]
    else:
        target_squares = squares.weights @ (squares.y - weighted.mean(squares.y, squares.weights)) ** 2
    return without_idle_directions(spectrum, float(target_squares), data.count)


def _spectrum(problem: Problem, spreads: Array) -> Spectrum:
    squares = problem.squares
    if isinstance(squares, Moments):
        return Spectrum.of_moments(squares.rescaled(spreads))
    return Spectrum.of(replace(squares, X=squares.X / spreads))


def _covariances(problem: Problem, spreads: Array) -> Covariances:
    squares = problem.squares
    if isinstance(squares, Moments):
        return FromMoments.of(squares.rescaled(spreads))
    return FromRows.of(replace(squares, X=squares.X / spreads))


def fit_ridge(data: FoldData, penalties: Array) -> Path:
    def solve(problem: Problem, spreads: Array, penalties: Array) -> Coefficients:
        spectrum = guarded_spectrum(data, _spectrum(problem, spreads), problem)
        return ridge_coefficients(spectrum, penalties * problem.weight)

    return _path(data, solve, penalties)


def _columns_cancel(data: FoldData) -> bool:
    spectrum = _spectrum(_own_problem(data), feature_spreads(data))
    return guarded_spectrum(data, spectrum) is not spectrum


def _fit_least_squares(data: FoldData, _: None) -> Path:
    is_linked = isinstance(family_to_fit(data), LinkedFamily)
    if is_linked or (data.conditions.is_guarded and _columns_cancel(data)):
        return fit_ridge(data, _NO_PENALTY)
    line = least_squares(data.rows(), moments=None if data.is_wide else data.moments).model.only_target()
    if (line.coef * feature_directions(data) < 0).any():
        return fit_ridge(data, _NO_PENALTY)

    dust = _DUST * np.ptp(data.sample.y)
    coef = line.coef * (np.abs(line.coef) * feature_spreads(data) > dust)
    intercept = line.intercept * (abs(line.intercept) > dust)
    return Path.of([Linear(coef=coef, intercept=np.asarray(intercept))])


def _fit_elastic_net(data: FoldData, penalties: Array, l1_ratio: float) -> Path:
    def solve(problem: Problem, spreads: Array, penalties: Array) -> Coefficients:
        covariances = _covariances(problem, spreads)
        # The L1 penalty has the target's units, and the L2 penalty none.
        l1 = problem.target_spread or np.sqrt(covariances.yy) or 1.0
        l2 = (1 - l1_ratio) / l1_ratio
        penalty = Penalty(l1 / (l1 + l2), tol=_LASSO_TOLERANCE)
        alphas = penalties * (l1 + l2) * (problem.weight / _total_weight(problem.squares))
        path = lasso_path(covariances, alphas, penalty, exact=len(alphas) if data.conditions.is_final else 0)
        return Coefficients(coefs=path.coefs, intercepts=path.intercepts)

    return _path(data, solve, penalties)


def gram_work(rows: int, width: int) -> Work:
    """To form the smaller of X'X and XX', and decompose it."""
    size = min(rows, width)
    each_cell = costs.ENCODED_CELL + size * costs.GRAM_TERM
    return rows * width * each_cell + size**3 * costs.EIGEN_TERM + costs.LINEAR_FIT


def _linked_work(shape: Shape) -> Work:
    """The rows are encoded only once, but a pass that reweights them costs about as much."""
    each_pass = gram_work(shape.rows, shape.linear_width) + shape.rows * costs.REWEIGHTED_ROW
    return usual_passes(shape.rows, shape.linear_width) * each_pass


def _usual_work(shape: Shape) -> Work:
    return _linked_work(shape) if shape.is_linked else gram_work(shape.rows, shape.linear_width)


def _plan_least_squares(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=_usual_work(shape), scale=PLAIN)]


def _on_each_scale(shape: Shape, penalties: Array) -> list[Plan[Array]]:
    return [Plan(settings=penalties, work=_usual_work(shape), scale=scale) for scale in (PLAIN, LOG, SMOOTHED)]


def _plan_ridge(shape: Shape, seconds: float) -> list[Plan[Array]]:
    """The log link is tried only where it is affordable, so that it never costs the other scales any rows."""
    plans = _on_each_scale(shape, _RIDGE_PENALTIES)
    through_link = Plan(settings=_RIDGE_PENALTIES, work=_linked_work(shape), scale=LOG_LINK.name)
    return [*plans, through_link] if through_link.cost <= seconds else plans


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
    learns_links=True,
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
    learns_links=True,
    streams=True,
)
LASSO = replace(RIDGE, name="lasso", fit=partial(_fit_elastic_net, l1_ratio=1.0), plans=_plan_lasso)
ELASTIC_NET = replace(LASSO, name="elastic-net", fit=partial(_fit_elastic_net, l1_ratio=_ELASTIC_NET_L1_RATIO))
STRAIGHT_LINES = tuple(method.name for method in (LEAST_SQUARES, LASSO, RIDGE, ELASTIC_NET))
