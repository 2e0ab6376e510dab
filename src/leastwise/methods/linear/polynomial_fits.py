"""Polynomial regression: one exact fit, or ridge fits of every degree from one pass over the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.least_squares import Solution, least_squares
from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.linear.polynomial import Monomials, Polynomial, Variables
from leastwise.methods.linear.ridge import ridge_coefficients
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.linear.transforms import transform
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array, blocks

_PREDICTED_ROWS = 2048  # at a time, so that the terms of all rows are never held at once


class PolynomialFit(NamedTuple):
    state: Polynomial
    solution: Solution
    parts: Array  # (parts, 1 + terms, targets), which add up to the coefficients with all the digits that are known


def fit_polynomial(
    rows: ArrayRows, variables: Variables, *, degree: int, interaction_only: bool, intercept: bool, penalty: float
) -> PolynomialFit:
    """Least squares on the monomials of the standardised variables, with a ridge `penalty` on their coefficients."""
    values = transform(rows.X, variables.source, variables.transforms)
    centre, scale = weighted.mean_and_spread(values, rows.weights)
    del values  # as large as X, and not needed while solving
    if not intercept:  # centring would bring one in
        scale = np.hypot(scale, centre)
        centre = np.zeros_like(centre)
    basis = Monomials.of(centre, scale, degree, interaction_only, variables)

    solution = least_squares(replace(rows, width=len(basis)), intercept, penalty, basis)
    model = solution.model
    if solution.sweep and solution.rank == len(basis):
        parts = solution.sweep.coefficients  # the low parts carry the digits that raw powers cancel
    else:
        parts = np.vstack([model.intercept, model.coef])[None]
    return PolynomialFit(state=Polynomial(basis=basis, linear=model), solution=solution, parts=parts)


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
