"""What the compiled fits of local regression share.

Terms are measured from the nearest row and in units of the radius, which keeps them well scaled. A term that the
neighbourhood cannot determine is dropped.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.small_systems import factor_small, solve_small


class Smoother(NamedTuple):
    ks: Array  # the numbers of neighbours
    degree: int
    tricube: bool
    ridge: float
    with_variance: bool


class Fits(NamedTuple):
    """Each is shaped (ks, queries). The last two are filled in only `with_variance`."""

    values: Array
    variances: Array  # per unit of noise
    leverages: Array  # of a unit of weight at the nearest row

    @classmethod
    def zeros(cls, n_settings: int, n_queries: int) -> "Fits":
        shape = n_settings, n_queries
        return cls(values=np.zeros(shape), variances=np.zeros(shape), leverages=np.zeros(shape))


class System(NamedTuple):
    """The normal equations of one fit."""

    gram: Array  # only the lower triangle is used
    right: Array
    query: Array  # the query's own terms

    @classmethod
    def empty(cls, terms: int) -> "System":
        return cls(gram=np.empty((terms, terms)), right=np.empty(terms), query=np.empty(terms))


@step
def closeness(reach: float, tricube: bool, edge_share: float) -> float:
    """The kernel's weight at `reach` radii. Under the uniform kernel, rows on the edge share what is left of k."""
    is_inner = reach < 1 - TIE
    if tricube:  # even a trace of weight would let a row on the edge decide a slope that no other row shows
        rest = 1 - reach * reach * reach if is_inner else 0.0
        return rest * rest * rest
    return 1.0 if is_inner else edge_share


@step
def solve(system: System) -> float:
    """Return the fit. `system.query` becomes the combination of a row's terms that gives its influence on the fit."""
    terms = len(system.query)
    factor_small(system.gram, terms)
    solve_small(system.gram, terms, system.query)
    fit = 0.0
    for j in range(terms):
        fit += system.right[j] * system.query[j]
    return fit
