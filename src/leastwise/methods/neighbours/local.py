"""Local regression: a weighted polynomial through each query's nearest rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.polynomial import count_terms
from leastwise.methods.neighbours import local_fits
from leastwise.methods.neighbours.points import Points
from leastwise.methods.state import Path, State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.memory import require_memory

# A row that robustness rejects keeps a trace of weight, so that no neighbourhood is ever empty.
_REJECTED = 1e-12


@dataclass(frozen=True)
class Local(State):
    points: Points
    k: int
    degree: int = 1
    tricube: bool = True
    ridge: float = 0.0  # on slopes, as a share of the neighbourhood's spread
    within: float = 0.0  # the squared error among rows that share a location

    def predict(self, X: Array) -> Array:
        return self.evaluate(X, np.array([self.k]))[0, :, 0]

    def standard_errors(self, X: Array) -> Array:
        return np.sqrt(self._noise * self.evaluate(X, np.array([self.k]), spread=True)[0, :, 1])

    @cached_property
    def _noise(self) -> float:
        """The residual variance, on the degrees of freedom of a linear smoother."""
        points = self.points
        fitted, variance, influence = self.evaluate(points.locations, np.array([self.k]), spread=True)[0].T
        freedom = points.counts.sum() + points.weights @ (variance - 2 * influence)
        squares = self.within + points.weights @ (points.targets[:, 0] - fitted) ** 2
        return float(squares / freedom) if freedom > 1e-6 else np.nan

    @cached_property
    def _line(self) -> Array:
        """For one column: sorted locations, targets, weights and the running count of rows."""
        points, order = self.points, np.argsort(self.points.locations[:, 0])
        columns = points.locations[order, 0], points.targets[order, 0], points.weights[order]
        return np.array([*columns, np.cumsum(points.counts[order])])

    def evaluate(self, X: Array, ks: Array, spread: bool = False) -> Array:
        """For each k and row: the fit, its variance per unit of noise, and a unit of weight's own influence."""
        X, points = for_kernel(X), self.points
        out = np.zeros((len(ks), len(X), 3))
        terms = 1 + count_terms(X.shape[1], self.degree)
        options = ks, self.degree, self.tricube, float(self.ridge), spread
        if X.shape[1] == 1:
            line = self._line

            def slide(rows: slice) -> None:
                local_fits.along_line(line, X, rows.start, rows.stop, options, np.empty((terms + 2, terms)), out)

            threads.each(slide, blocks(len(X), max(2**22 // int(ks.max()), 16)))
            return out

        def fit(rows: Array, distances: Array, indices: Array) -> None:
            scratch = np.empty((terms + 3, distances.shape[1])), np.empty((terms + 2, terms))
            data = points.locations, points.targets, points.weights, points.counts
            local_fits.among_neighbours(data, X, rows, distances, indices, options, *scratch, out)

        require_memory(
            16.0 * terms * (terms + min(ks.max(), len(points.weights))),
            f"A local fit of {terms:,} terms",
            "Lower the degree.",
        )
        points.index.visit(X, min(int(ks.max()), len(points.weights)), fit)
        return out

    def check(self, n_columns: int) -> None:
        self.points.check(n_columns)
        require(0 < self.k < 2**62 and self.degree in (0, 1, 2) and self.points.targets.shape[1] == 1, "local fit")

    @property
    def holds_rows(self) -> bool:
        return True


def fit_local(X: Array, y: Array, weights: Array, k: int, degree: int, tricube: bool, robust_passes: int = 0) -> Local:
    """Each robust pass reweights rows by the bisquare of their residual over six median residuals."""
    points, group = Points.of(X, y, weights)
    model, trusted = Local(points, k, degree, tricube), weights
    for _ in range(robust_passes):
        misses = np.abs(y - model.predict(points.locations)[group])
        scale = max(6 * weighted.quantile(misses, weights, 0.5), 1e-12 * np.abs(y).max()) or 1.0
        trusted = weights * np.maximum((1 - np.minimum(misses / scale, 1) ** 2) ** 2, _REJECTED)
        model = replace(model, points=model.points.reweighted(group, y[:, None], trusted))
    return replace(model, within=float(trusted @ (y - model.points.targets[group, 0]) ** 2))


def local_path(points: Points, ks: Array, ridge: float) -> Path:
    """Local lines for every k from one search."""
    states = [Local(points, int(k), ridge=ridge) for k in ks]
    return Path(ks, states.__getitem__, lambda X: states[0].evaluate(X, np.array(ks, np.int64))[:, :, 0])
