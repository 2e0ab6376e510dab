"""Local regression on one column, where a query's nearest rows are a window of the sorted ones."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.local_system import Fits, Smoother, System, closeness, solve
from leastwise.methods.neighbours.points import Points
from leastwise.methods.rounding import DOUBLE_ROUNDING
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step, summing_kernel


class Line(NamedTuple):
    """Points in the order of their one column."""

    x: Array
    y: Array
    weights: Array
    rows_before: Array  # each point, and then the number of all rows

    @classmethod
    def of(cls, points: Points) -> "Line":
        order = np.argsort(points.locations[:, 0])
        return cls(
            x=points.locations[order, 0],
            y=points.targets[order, 0],
            weights=points.weights[order],
            rows_before=np.append(0.0, np.cumsum(points.counts[order])),
        )


class _Window(NamedTuple):
    start: int
    stop: int
    radius: float
    inner_rows: float  # those that are not on its edge
    edge_rows: float


@step
def _first_above(values: Array, value: float) -> int:
    low = 0
    high = len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@step
def _window(x: Array, rows_before: Array, query: float, k: int) -> _Window:
    """The points that hold the k nearest rows, and any that tie with the last."""
    rows_through = rows_before[1:]

    # Bisect for the window's first row: it moves right while that row is farther than the one just past its end.
    low = 0
    high = int(rows_before[-1]) - k
    while low < high:
        middle = (low + high) >> 1
        first = _first_above(rows_through, middle)
        beyond = _first_above(rows_through, middle + k)
        if query - x[first] > x[beyond] - query:
            low = middle + 1
        else:
            high = middle
    start = _first_above(rows_through, low)
    stop = _first_above(rows_through, low + k - 1) + 1

    radius = float(max(query - x[start], x[stop - 1] - query))
    if start > 0 and query - x[start - 1] <= radius * (1 + TIE):
        start -= 1
    if stop < len(x) and x[stop] - query <= radius * (1 + TIE):
        stop += 1

    edge = radius * (1 - TIE)
    inner_start = start + 1 if query - x[start] >= edge else start
    inner_stop = stop - 1 if x[stop - 1] - query >= edge else stop
    inner_rows = max(rows_before[inner_stop] - rows_before[inner_start], 0.0)
    edge_rows = rows_before[stop] - rows_before[start] - inner_rows
    return _Window(start=start, stop=stop, radius=radius, inner_rows=inner_rows, edge_rows=edge_rows)


@summing_kernel
def fit_along_line(line: Line, X: Array, first: int, last: int, smoother: Smoother, system: System, fits: Fits) -> None:
    """Fit the queries from row `first` of X up to row `last`."""
    degree = smoother.degree
    n_rows = int(line.rows_before[-1])
    for setting in range(len(smoother.ks)):
        k = min(smoother.ks[setting], n_rows)
        for q in range(first, last):
            query = X[q, 0]
            window = _window(line.x, line.rows_before, query, k)
            x = line.x[window.start : window.stop]
            y = line.y[window.start : window.stop]
            weights = line.weights[window.start : window.stop]
            unit = 1 / window.radius if window.radius > 0 else 0.0
            edge_share = (k - window.inner_rows) / window.edge_rows
            tricube = smoother.tricube and window.inner_rows > 0  # it gives the edge no weight

            nearest = min(_first_above(x, query), len(x) - 1)
            if nearest > 0 and query - x[nearest - 1] < x[nearest] - query:
                nearest -= 1
            centre = x[nearest]
            origin = y[nearest]

            # The weighted sums of the powers of u, and of the target times those powers.
            s0 = s1 = s2 = s3 = s4 = 0.0
            t0 = t1 = t2 = 0.0
            for i in range(len(x)):
                u = (x[i] - centre) * unit
                weight = weights[i] * closeness(abs(x[i] - query) * unit, tricube, edge_share)
                weighted_u = weight * u
                target = y[i] - origin
                weighted_square = weighted_u * u
                s0 += weight
                s1 += weighted_u
                s2 += weighted_square
                t0 += weight * target
                t1 += weighted_u * target
                if degree == 2:
                    s3 += weighted_square * u
                    s4 += weighted_square * u * u
                    t2 += weighted_square * target
            if np.sqrt(s2 / s0) <= DOUBLE_ROUNDING * abs(centre) * unit:  # no slope can be read from rounding
                s1 = s2 = s3 = s4 = t1 = t2 = 0.0

            powers = (s0, s1, s2, s3, s4)
            products = (t0, t1, t2)
            for j in range(degree + 1):
                for m in range(j + 1):
                    penalty = smoother.ridge * s0 if j == m > 0 else 0.0
                    system.gram[j, m] = powers[j + m] + penalty
                system.right[j] = products[j]
                system.query[j] = system.query[j - 1] * (query - centre) * unit if j else 1.0
            fits.values[setting, q] = origin + solve(system)

            if smoother.with_variance:
                constant = system.query[0]
                linear = system.query[1] if degree else 0.0
                quadratic = system.query[2] if degree == 2 else 0.0
                variance = 0.0
                for i in range(len(x)):
                    u = (x[i] - centre) * unit
                    share = closeness(abs(x[i] - query) * unit, tricube, edge_share)
                    influence = share * (constant + u * (linear + u * quadratic))
                    variance += weights[i] * influence**2
                fits.variances[setting, q] = variance
                fits.leverages[setting, q] = constant
