"""Polynomial regression: one exact fit, or ridge fits of every degree from one pass over the rows."""

from collections.abc import Callable

import numpy as np

from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.linear.polynomial import Monomials, Polynomial
from leastwise.methods.linear.ridge import ridge_coefficients
from leastwise.methods.linear.rows import Rows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array, blocks

_PREDICTED_ROWS = 2048  # at a time, so that the terms of all rows are never held at once


def polynomial_path(rows: Rows, basis: Monomials, penalties: Array, guard: Callable[[Spectrum], Spectrum]) -> Path:
    """Ridge fits of each degree up to that of `basis`, at each penalty per unit of weight. The settings are degrees.

    `guard` may drop directions from a degree's spectrum before it is solved.
    """
    # Terms are ordered by degree, so one Gram matrix holds every lower degree's too.
    moments = rows.reduce(basis.moments)
    degrees = np.repeat(np.arange(1, basis.degree + 1), len(penalties))
    coefs = np.zeros((len(degrees), len(basis)))
    intercepts = np.zeros(len(degrees))
    for degree in range(1, basis.degree + 1):
        n_terms = len(basis.up_to(degree))
        spectrum = guard(Spectrum.of_moments(moments.of_columns(range(n_terms))))
        fits = degrees == degree
        coefs[fits, :n_terms], intercepts[fits] = ridge_coefficients(spectrum, penalties * moments.weight)
    on_terms = linear_path(degrees, coefs, intercepts)

    def state(index: int) -> Polynomial:
        terms = basis.up_to(degrees[index])
        linear = Linear(coef=coefs[index, : len(terms)].copy(), intercept=np.asarray(intercepts[index]))
        return Polynomial(basis=terms, linear=linear)

    def predict(X: Array) -> Array:
        return np.hstack([on_terms.predict(basis.rounded(X[part])) for part in blocks(len(X), _PREDICTED_ROWS)])

    return Path(settings=degrees, state=state, shortcut=predict)
