"""Barrodale and Roberts' simplex method, which takes a quantile fit from near the optimum to an exact vertex.

A vertex is a plane through as many rows as there are columns: the basis. Every other row pulls on the plane with the
slope of its loss. The vertex is optimal if the basis can balance those with pulls of its own that are within bounds.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from leastwise.methods.linear.conditioning import row_lengths
from leastwise.methods.linear.interior import Estimate, Problem
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_ROUNDING = 1e-14  # of a sum, as a share of its terms' sizes
# Rows nearer than this share of the mean distance are equally near, so that their independence decides among them.
_EQUALLY_NEAR = 1e-6
_CANDIDATES_PER_COLUMN = 4  # the nearest rows, which nearly always hold a basis
_CLEARLY_INDEPENDENT = 1e-4
_PIVOTS_PER_COLUMN = 200  # far more than are ever needed, even from a cold start
_LEAST_PIVOTS_BETWEEN_INVERSIONS = 20
_MOST_RESTARTS = 4
_MUCH_FINER = 1e-2
_FIRST_CROSSINGS = 64  # a step seldom passes more rows, so the rest need not be sorted


class Vertex(NamedTuple):
    basis: Array
    on_plane: Array  # whether each row is, which ties allow outside the basis too
    pulls: Array
    pivots: int
    is_optimal: bool


def optimal_vertex(problem: Problem, near: Estimate) -> Vertex:
    walk = _Walk(problem, _nearest_basis(problem, near.coef))
    pivots = 0
    for _ in range(_MOST_RESTARTS):
        vertex = walk.finish(near.pulls)
        pivots += vertex.pivots
        if not vertex.pivots:
            break
        # A walk that began at a wild row has residuals as coarse as that row's.
        fresh = _Walk(problem, vertex.basis)
        if np.median(fresh.rounding) >= _MUCH_FINER * np.median(walk.rounding):
            break
        walk = fresh
    return vertex._replace(pivots=pivots)


def _nearest_basis(problem: Problem, coef: Array) -> Array:
    """Independent rows near this plane: those that Gaussian elimination picks when nearer rows are made longer."""
    distances = np.abs(problem.y - problem.X @ coef)
    distances += _EQUALLY_NEAR * distances.mean() or 1.0
    count = _CANDIDATES_PER_COLUMN * len(coef)
    if count < len(distances):
        basis, least_pivot = _eliminate(problem.X, np.argpartition(distances, count)[:count], distances)
        if least_pivot > _CLEARLY_INDEPENDENT:
            return basis
    return _eliminate(problem.X, np.arange(len(distances)), distances)[0]


def _eliminate(X: Array, rows: Array, distances: Array) -> tuple[Array, float]:
    """The pivot rows among these, and the least pivot as it would be had its row not been stretched."""
    factors, swaps, _ = linalg.lapack.dgetrf(X[rows] / distances[rows, None])
    for place, other in enumerate(swaps):
        rows[place], rows[other] = rows[other], rows[place]
    basis = rows[: len(swaps)]
    return basis, np.abs(factors.diagonal() * distances[basis]).min()


class _Walk:
    """From vertex to vertex, downhill.

    Ties could make it go round in circles. So the target is given an infinitely small random part, whose residuals,
    the `shadows`, say on which side a row on the plane lies.
    """

    def __init__(self, problem: Problem, basis: Array) -> None:
        self.problem = problem
        self.basis = basis.copy()
        X, y = problem.X, problem.y
        self.edges = np.linalg.inv(X[basis])  # each column lifts the plane at one row of the basis alone
        coef = np.linalg.solve(X[basis], y[basis])
        self.rounding = _ROUNDING * (np.abs(y) + row_lengths(X) * np.linalg.norm(coef))
        self.residuals = y - X @ coef
        self.shadows = np.random.default_rng(0).random(len(y)) - 0.5
        self._settle()

    def finish(self, guessed_pulls: Array) -> Vertex:
        """Pivot until the vertex is optimal. A good guess at the pulls of tied rows can show that it already is."""
        n_columns = len(self.basis)
        guess = np.clip(guessed_pulls, self.problem.low, self.problem.high)
        pulls, excess = self._balance(np.where(self.residuals == 0, guess, self._pulls()))
        pivots = 0
        if excess.any():
            pulls, excess = self._balance(self._pulls())
        while excess.any() and pivots < _PIVOTS_PER_COLUMN * n_columns:
            threads.checkpoint()
            steepness = np.abs(excess) / np.linalg.norm(self.edges, axis=0)
            leaving = int(np.argmax(steepness))
            if not self._pivot(leaving, excess[leaving]):
                break
            pivots += 1
            if pivots % max(n_columns, _LEAST_PIVOTS_BETWEEN_INVERSIONS) == 0:
                self.edges = np.linalg.inv(self.problem.X[self.basis])
            pulls, excess = self._balance(self._pulls())
        on_plane = self.residuals == 0
        return Vertex(basis=self.basis, on_plane=on_plane, pulls=pulls, pivots=pivots, is_optimal=not excess.any())

    def _settle(self) -> None:
        self.residuals[np.abs(self.residuals) <= self.rounding] = 0
        self.residuals[self.basis] = 0
        self.shadows[self.basis] = 0

    def _sides(self) -> Array:
        return np.sign(np.where(self.residuals == 0, self.shadows, self.residuals))

    def _pulls(self) -> Array:
        return np.where(self._sides() > 0, self.problem.high, self.problem.low)

    def _balance(self, pulls: Array) -> tuple[Array, Array]:
        """Fill in the pulls of the basis. Also give the force by which each is out of bounds, beyond rounding."""
        X, _, weights, low, high, *_ = self.problem
        forces = weights * pulls
        forces[self.basis] = 0
        needed = -(forces @ X) @ self.edges
        held = weights[self.basis]
        pulls[self.basis] = needed / held
        size = np.sqrt(len(X)) * np.hypot(np.linalg.norm(forces), np.linalg.norm(needed))
        rounding = _ROUNDING * size * np.linalg.norm(self.edges, axis=0)
        return pulls, needed - np.clip(needed, low * held - rounding, high * held + rounding)

    def _pivot(self, leaving: int, excess: float) -> bool:
        """Free one row of the basis, and move the plane until the loss stops falling. False if it never does."""
        X, _, weights, low, high, *_ = self.problem
        lifts = X @ (-np.sign(excess) * self.edges[:, leaving])
        approached = self._sides() * lifts > 0
        bends = (high - low) * weights * np.abs(lifts)  # how much the loss's slope rises as the plane passes each row
        is_tied = self.residuals == 0
        tied = np.flatnonzero(approached & is_tied)
        slope_past_ties = bends[tied].sum() - abs(excess)

        if slope_past_ties >= 0:
            entering = tied[_last_crossing(self.shadows[tied] / lifts[tied], bends[tied], abs(excess))]
        else:
            apart = np.flatnonzero(approached & ~is_tied)
            if not len(apart):
                return False
            entering = apart[_last_crossing(self.residuals[apart] / lifts[apart], bends[apart], -slope_past_ties)]
        self.residuals -= self.residuals[entering] / lifts[entering] * lifts
        self.shadows -= self.shadows[entering] / lifts[entering] * lifts

        # Sherman and Morrison's update of the inverse.
        heights = X[entering] @ self.edges
        edge = self.edges[:, leaving] / heights[leaving]
        self.edges -= np.outer(edge, heights)
        self.edges[:, leaving] = edge
        self.basis[leaving] = entering
        self._settle()
        return True


def _last_crossing(distances: Array, bends: Array, fall: float) -> int:
    """Going outward, the position at which the bends add up to `fall`."""
    order = np.argpartition(distances, min(_FIRST_CROSSINGS, len(distances) - 1))[:_FIRST_CROSSINGS]
    if bends[order].sum() < fall:
        order = np.arange(len(distances))
    order = order[np.argsort(distances[order])]
    passed = int(np.searchsorted(np.cumsum(bends[order]), fall))
    return int(order[min(passed, len(order) - 1)])
