"""Local regression: a weighted polynomial through each query's nearest rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.polynomial import count_terms
from leastwise.methods.neighbours.local_fits import Design, fit_among_neighbours
from leastwise.methods.neighbours.local_line import Line, fit_along_line
from leastwise.methods.neighbours.local_system import Fits, Smoother, System
from leastwise.methods.neighbours.points import MOST_NEIGHBOURS, Neighbours, Points
from leastwise.methods.state import Path, State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.memory import require_memory

# Robustness rejects a row that is this many median residuals from the fit, as Cleveland's does.
_REJECTED_FROM = 6
# It keeps a trace of weight, so that no neighbourhood is ever empty.
_REJECTED_WEIGHT = 1e-12
# A residual under this share of the largest target is rounding, and no reason to reject a row.
_NEGLIGIBLE_RESIDUAL = 1e-12
# With fewer residual degrees of freedom the fit interpolates, and says nothing of the noise.
_LEAST_FREEDOM = 1e-6

_PAIRS_PER_TASK = 2**22  # of a query and a neighbour
_LEAST_QUERIES_PER_TASK = 16
_BYTES_PER_CELL = 16.0  # of the design and the normal equations, with as much again to spare


@dataclass(frozen=True)
class Local(State):
    points: Points
    k: int
    degree: int = 1
    tricube: bool = True
    ridge: float = 0.0  # on slopes, as a share of the neighbourhood's spread
    within: float = 0.0  # the squared error among rows that share a location

    def predict(self, X: Array) -> Array:
        return self._smooth(X, self._smoother).values[0]

    def standard_errors(self, X: Array) -> Array:
        fits = self.evaluate(X, np.array([self.k]), with_variance=True)
        return np.sqrt(self._noise * fits.variances[0])

    @cached_property
    def _noise(self) -> float:
        """The residual variance, on the degrees of freedom of a linear smoother."""
        points = self.points
        fits = self.evaluate(points.locations, np.array([self.k]), with_variance=True)
        freedom = points.counts.sum() + points.weights @ (fits.variances[0] - 2 * fits.leverages[0])
        residuals = points.targets[:, 0] - fits.values[0]
        squares = self.within + points.weights @ residuals**2
        return float(squares / freedom) if freedom > _LEAST_FREEDOM else np.nan

    @cached_property
    def _line(self) -> Line:
        return Line.of(self.points)

    @cached_property
    def _smoother(self) -> Smoother:
        ks = np.array([self.k])
        return Smoother(ks=ks, degree=self.degree, tricube=self.tricube, ridge=float(self.ridge), with_variance=False)

    def evaluate(self, X: Array, ks: Array, with_variance: bool = False) -> Fits:
        """The fit at each row, for each number of neighbours in `ks`."""
        return self._smooth(X, self._smoother._replace(ks=ks, with_variance=with_variance))

    def _smooth(self, X: Array, smoother: Smoother) -> Fits:
        X = for_kernel(X)
        fits = Fits.zeros(len(smoother.ks), len(X))
        if X.shape[1] == 1:
            self._fit_along_line(X, smoother, fits)
        else:
            self._fit_among_neighbours(X, smoother, fits)
        return fits

    def _fit_along_line(self, X: Array, smoother: Smoother, fits: Fits) -> None:
        line = self._line

        def fit(rows: slice) -> None:
            fit_along_line(line, X, rows.start, rows.stop, smoother, System.empty(1 + self.degree), fits)

        queries_per_task = max(_PAIRS_PER_TASK // int(smoother.ks.max()), _LEAST_QUERIES_PER_TASK)
        threads.each(fit, blocks(len(X), queries_per_task))

    def _fit_among_neighbours(self, X: Array, smoother: Smoother, fits: Fits) -> None:
        terms = 1 + count_terms(X.shape[1], self.degree)
        most_points = min(max(smoother.ks.tolist()), len(self.points.weights))
        size = _BYTES_PER_CELL * terms * (terms + most_points)
        require_memory(size, f"A local fit of {terms:,} terms", "Lower the degree.")

        def fit(found: Neighbours) -> None:
            design = Design.empty(terms, found.distances.shape[1])
            fit_among_neighbours(self.points.arrays, X, found, smoother, design, System.empty(terms), fits)

        self.points.visit(X, most_points, fit)

    def check(self, n_columns: int) -> None:
        self.points.check(n_columns)
        require(0 < self.k < MOST_NEIGHBOURS, "local fit")
        require(self.degree in (0, 1, 2), "local fit")
        require(self.points.targets.shape[1] == 1, "local fit")

    @property
    def holds_rows(self) -> bool:
        return True


def fit_local(X: Array, y: Array, weights: Array, k: int, degree: int, tricube: bool, robust_passes: int = 0) -> Local:
    """Each robust pass takes weight from the rows that the last fit missed by most."""
    points, group = Points.of(X, y, weights)
    model = Local(points=points, k=k, degree=degree, tricube=tricube)
    robust_weights = weights
    for _ in range(robust_passes):
        residuals = y - model.predict(points.locations)[group]
        robust_weights = weights * _bisquare(residuals, y, weights)
        model = replace(model, points=model.points.reweighted(group, y[:, None], robust_weights))
    deviations = y - model.points.targets[group, 0]
    return replace(model, within=float(robust_weights @ deviations**2))


def _bisquare(residuals: Array, y: Array, weights: Array) -> Array:
    """The share of its weight that each row keeps."""
    sizes = np.abs(residuals)
    median = weighted.quantile(sizes, weights, 0.5)
    limit = max(_REJECTED_FROM * median, _NEGLIGIBLE_RESIDUAL * np.abs(y).max()) or 1.0
    reach = np.minimum(sizes / limit, 1)
    return np.maximum((1 - reach**2) ** 2, _REJECTED_WEIGHT)


def local_path(points: Points, ks: Array, ridge: float) -> Path:
    """Local lines for every k from one search."""
    states = [Local(points=points, k=int(k), ridge=ridge) for k in ks]

    def predict_all(X: Array) -> Array:
        return states[0].evaluate(X, np.array(ks, np.int64)).values

    return Path(settings=ks, state=states.__getitem__, shortcut=predict_all)
