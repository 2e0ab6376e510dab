"""Exact quantile regression with an L1 penalty: an interior point method, and then the simplex to a vertex."""

from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.duplicates import canonical_order, distinct_rows
from leastwise.methods.linear.bands import near_optimum
from leastwise.methods.linear.conditioning import Standardised, product_by_columns, require_room, whitener
from leastwise.methods.linear.interior import Problem
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.simplex import Vertex, optimal_vertex
from leastwise.runtime.arrays import Array, for_kernel, is_sparse

_FIRST_COLUMNS = 100  # under a penalty; a fit to so few takes little longer than a fit to none
_TALL = 10  # rows to a column, from which one fit to all the columns is quicker than several to some
_ROUNDING = 1e-12  # of the force on a column, as a share of the most that it could be


class QuantileFit(NamedTuple):
    model: Linear
    pulls: Array  # the slope of each row's loss, which is the solution of the dual programme
    steps: int
    is_optimal: bool


def fit_quantile(X: Array, y: Array, weights: Array, *, quantile: float, alpha: float, intercept: bool) -> QuantileFit:
    """Minimise the weighted mean of the pinball loss, plus `alpha` times the sum of the coefficients' sizes.

    A vertex uses no more columns than there are rows, and often far fewer. So columns come into play only when the
    rows pull on them harder than the penalty holds them, and the rest of a sparse X is never made dense.
    """
    n_rows, n_columns = X.shape
    weights = weights / weights.sum()
    is_tall = not is_sparse(X) and n_rows >= _TALL * n_columns
    batch = n_rows if is_tall or not alpha else _FIRST_COLUMNS
    can_move = weights @ abs(X) > alpha if alpha else np.ones(n_columns, np.bool_)
    if can_move.sum() <= batch:
        in_play = np.flatnonzero(can_move)
    else:
        level = weighted.quantile(y, weights, quantile) if intercept else 0.0
        urges = _urges(X, weights * (quantile - (y < level)), alpha, intercept)
        in_play = _most_urgent(urges, can_move, batch)

    has_left = np.zeros(n_columns, np.bool_)  # a column leaves only once, so the search must end
    steps = 0
    while True:
        require_room(n_rows + len(in_play), len(in_play))
        columns = X if len(in_play) == n_columns else X[:, in_play]
        fit = _fit_distinct_rows(for_kernel(columns), y, weights, quantile, alpha, intercept)
        steps += fit.steps
        is_waiting = can_move.copy()
        is_waiting[in_play] = False
        if not is_waiting.any():
            break
        urges = _urges(X, weights * fit.pulls, alpha, intercept)
        wanted = _most_urgent(urges, is_waiting & (urges > _ROUNDING), max(batch, len(in_play) // 2))
        if not len(wanted):
            break
        idle = in_play[(fit.model.coef == 0) & ~has_left[in_play]]
        has_left[idle] = True
        in_play = np.union1d(np.setdiff1d(in_play, idle), wanted)

    coef = np.zeros(n_columns)
    coef[in_play] = fit.model.coef
    return fit._replace(model=Linear(coef=coef, intercept=fit.model.intercept), steps=steps)


def _urges(X: Array, forces: Array, alpha: float, intercept: bool) -> Array:
    """By how much the force on each column exceeds the penalty, as a share of the most that it could be."""
    if intercept:
        forces = forces - np.abs(forces) * (forces.sum() / (np.abs(forces).sum() or 1.0))
    most = np.abs(forces) @ abs(X)
    return (np.abs(forces @ X) - alpha) / np.where(most > 0, most, 1.0)


def _most_urgent(urges: Array, allowed: Array, count: int) -> Array:
    candidates = np.flatnonzero(allowed)
    return np.sort(candidates[np.argsort(-urges[candidates], kind="stable")[:count]])


def _fit_distinct_rows(
    X: Array, y: Array, weights: Array, quantile: float, alpha: float, intercept: bool
) -> QuantileFit:
    """Where several vertices are optimal, neither the rows' order nor repeats in place of weights should choose."""
    if not X.shape[1]:  # the kernels need a column, and one of zeros changes nothing
        fit = _fit_distinct_rows(np.zeros((len(y), 1)), y, weights, quantile, 0.0, intercept)
        return fit._replace(model=Linear(coef=np.zeros(0), intercept=fit.model.intercept))
    order = canonical_order(X, y)
    groups = distinct_rows(np.column_stack([distinct_rows(X).group, y])[order])
    rows = order[groups.first]
    totals = np.bincount(groups.group, weights[order])
    fit = _fit_standardised(Standardised.of(X, y, intercept, rows), totals, quantile, alpha)
    pulls = np.empty(len(y))
    pulls[order] = fit.pulls[groups.group]
    return fit._replace(pulls=pulls)


def _fit_standardised(data: Standardised, weights: Array, quantile: float, alpha: float) -> QuantileFit:
    n_rows, width = data.design.shape
    target = data.target
    if alpha:
        # The pinball losses of b and of -b add up to |b|, so a column's penalty is two more rows with a target of 0.
        kept = np.arange(width)
        penalised = kept[data.has_intercept :]
        axes = np.eye(width)[penalised]
        design = np.vstack([data.design, axes, -axes])
        target = np.concatenate([target, np.zeros(2 * len(axes))])
        weights = np.concatenate([weights, np.tile(alpha / data.x_unit, 2)])
    else:
        kept = data.aliasing().kept
        design = data.columns(kept)

    solution = np.zeros(width)
    if not len(kept):
        return QuantileFit(model=data.model(solution), pulls=quantile - (target < 0), steps=0, is_optimal=True)
    vertex, steps = _solve(design, target, weights, quantile)
    solution[kept] = np.linalg.solve(design[vertex.basis], target[vertex.basis])
    if alpha:
        solution[penalised[vertex.on_plane[n_rows:].reshape(2, -1).any(axis=0)]] = 0
    return QuantileFit(
        model=data.model(solution), pulls=vertex.pulls[:n_rows], steps=steps, is_optimal=vertex.is_optimal
    )


def _solve(design: Array, target: Array, weights: Array, quantile: float) -> tuple[Vertex, int]:
    """For independent columns: the best vertex, and the number of interior steps and pivots."""
    n_rows, width = design.shape
    problem = Problem(
        X=product_by_columns(design, whitener(design) * np.sqrt(n_rows)),
        y=target,
        weights=weights / weights.sum(),
        low=quantile - 1,
        high=quantile,
        ridge=np.zeros((width, width)),
    )
    near = near_optimum(problem)
    vertex = optimal_vertex(problem, near)
    return vertex, near.steps + vertex.pivots
