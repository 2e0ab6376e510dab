"""The compiled fits of local regression.

`system` holds the normal equations' lower triangle, then their right side, then the query's own
terms. Terms are measured from the nearest row and in units of the radius, which keeps them well
scaled; a term that the neighbourhood cannot determine is dropped.
"""

from typing import Any

import numpy as np

from leastwise.methods.rounding import DOUBLE_ROUNDING
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step, summing_kernel
from leastwise.runtime.small_systems import factor_small, solve_small


@step
def _closeness(reach: float, tricube: bool, edge_share: float) -> float:
    """The kernel's weight at `reach` radii. Under the uniform kernel, rows on the edge share what is left of k."""
    if tricube:
        rest = max(1 - reach * reach * reach, 0.0)
        return rest * rest * rest
    return 1.0 if reach < 1 - TIE else edge_share


@step
def _offset(value: float, origin: float) -> float:
    """Zero if only rounding parts the two: a column can be constant in a neighbourhood and vary elsewhere."""
    offset = value - origin
    return offset if abs(offset) > DOUBLE_ROUNDING * abs(origin) else 0.0


@step
def _solve(system: Array) -> float:
    """Return the fit, leaving in the last row the combination of terms that gives each row's influence."""
    terms = system.shape[1]
    factor_small(system, terms)
    solve_small(system, terms, system[terms + 1])
    fit = 0.0
    for j in range(terms):
        fit += system[terms, j] * system[terms + 1, j]
    return fit


@step
def _first_above(values: Array, value: float) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if values[middle] > value else (middle + 1, high)
    return low


@summing_kernel
def along_line(line: Array, X: Array, first: int, last: int, options: Any, system: Array, out: Array) -> None:
    """With one column the nearest rows are a window of the sorted ones."""
    ks, degree, tricube, ridge, spread = options
    running, n = line[3], np.int64(line[3, -1])
    for setting in range(len(ks)):
        k = min(ks[setting], n)
        for q in range(first, last):
            x, query = line[0], X[q, 0]
            low, high = 0, n - k
            while low < high:
                middle = (low + high) >> 1
                if query - x[_first_above(running, middle)] > x[_first_above(running, middle + k)] - query:
                    low = middle + 1
                else:
                    high = middle
            start, stop = _first_above(running, low), _first_above(running, low + k - 1) + 1
            radius = max(query - x[start], x[stop - 1] - query)
            start -= start > 0 and query - x[start - 1] <= radius * (1 + TIE)
            stop += stop < len(x) and x[stop] - query <= radius * (1 + TIE)
            inner_start = start + (query - x[start] >= radius * (1 - TIE))
            inner_stop = max(stop - (x[stop - 1] - query >= radius * (1 - TIE)), inner_start)
            places = running[stop - 1] - (running[start - 1] if start else 0.0)
            inner = (
                running[inner_stop - 1] - running[inner_start - 1] * (inner_start > 0)
                if inner_stop > inner_start
                else 0.0
            )
            edge_share, tapered = (k - inner) / (places - inner), tricube and inner > 0
            x, y, w = line[0, start:stop], line[1, start:stop], line[2, start:stop]
            near = min(_first_above(x, query), len(x) - 1)
            near -= near > 0 and query - x[near - 1] < x[near] - query
            centre, origin, unit = x[near], y[near], 1 / radius if radius > 0 else 0.0
            s0 = s1 = s2 = s3 = s4 = t0 = t1 = t2 = 0.0
            for i in range(len(x)):
                u, weight = ((x[i] - centre) * unit, w[i] * _closeness(abs(x[i] - query) * unit, tapered, edge_share))
                once, target = weight * u, y[i] - origin
                twice = once * u
                s0, s1, s2, t0, t1 = (s0 + weight, s1 + once, s2 + twice, t0 + weight * target, t1 + once * target)
                if degree == 2:
                    s3, s4, t2 = s3 + twice * u, s4 + twice * u * u, t2 + twice * target
            if np.sqrt(s2 / s0) <= DOUBLE_ROUNDING * abs(centre) * unit:  # no slope can be read from rounding
                s1 = s2 = s3 = s4 = t1 = t2 = 0.0
            moments, sides = (s0, s1, s2, s3, s4), (t0, t1, t2)
            for j in range(degree + 1):
                for m in range(j + 1):
                    system[j, m] = moments[j + m] + (ridge * s0 if j == m > 0 else 0.0)
                system[degree + 1, j] = sides[j]
                system[degree + 2, j] = system[degree + 2, j - 1] * (query - centre) * unit if j else 1.0
            out[setting, q, 0] = origin + _solve(system)
            if spread:
                blend, variance = system[degree + 2], 0.0
                a, b, c = blend[0], blend[1] if degree else 0.0, blend[2] if degree == 2 else 0.0
                for i in range(len(x)):
                    u = (x[i] - centre) * unit
                    variance += (
                        w[i] * (_closeness(abs(x[i] - query) * unit, tapered, edge_share) * (a + u * (b + u * c))) ** 2
                    )
                out[setting, q, 1], out[setting, q, 2] = variance, a


@summing_kernel
def among_neighbours(
    data: Any,
    X: Array,
    rows: Array,
    distances: Array,
    indices: Array,
    options: Any,
    design: Array,
    system: Array,
    out: Array,
) -> None:
    """`design` holds a row for each term, then the targets, the weights, and a spare row."""
    locations, targets, weights, counts = data
    ks, degree, tricube, ridge, spread = options
    p, terms, found = X.shape[1], system.shape[1], distances.shape[1]
    share, spare, own = design[terms + 1], design[terms + 2], system[terms + 1]
    for q in range(len(rows)):
        near, query = indices[q, 0], X[rows[q]]
        for setting in range(len(ks)):
            size, places = 0, 0.0
            while size < found and places < ks[setting]:
                places += counts[indices[q, size]]
                size += 1
            radius = distances[q, size - 1]
            while size < found and distances[q, size] <= radius * (1 + TIE):
                places += counts[indices[q, size]]
                size += 1
            inner, m = places, size
            while m and distances[q, m - 1] >= radius * (1 - TIE):
                m -= 1
                inner -= counts[indices[q, m]]
            edge_share, tapered = min((ks[setting] - inner) / (places - inner), 1.0), tricube and m > 0
            unit = 1 / radius if radius > 0 else 0.0
            for m in range(size):
                point = indices[q, m]
                design[0, m], design[terms, m] = 1.0, targets[point, 0] - targets[near, 0]
                share[m] = weights[point] * _closeness(distances[q, m] * unit, tapered, edge_share)
                for j in range(p if degree else 0):
                    design[1 + j, m] = _offset(locations[point, j], locations[near, j]) * unit
            own[0], term = 1.0, 1 + p
            for j in range(p if degree else 0):
                own[1 + j] = (query[j] - locations[near, j]) * unit
                for other in range(j + 1 if degree == 2 else 0):
                    own[term] = own[1 + j] * own[1 + other]
                    for m in range(size):
                        design[term, m] = design[1 + j, m] * design[1 + other, m]
                    term += 1
            for j in range(terms + 1):
                for m in range(size):
                    spare[m] = share[m] * design[j, m]
                for other in range(min(j + 1, terms)):
                    total, column = 0.0, design[other]
                    for m in range(size):
                        total += spare[m] * column[m]
                    system[j, other] = total + (ridge * system[0, 0] / p if j == other > 0 else 0.0)
            out[setting, rows[q], 0] = targets[near, 0] + _solve(system)
            if spread:
                variance = 0.0
                for m in range(size):
                    influence = 0.0
                    for j in range(terms):
                        influence += own[j] * design[j, m]
                    variance += (share[m] * influence) ** 2 / weights[indices[q, m]]
                out[setting, rows[q], 1], out[setting, rows[q], 2] = variance, own[0]
