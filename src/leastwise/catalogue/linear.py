"""The linear family."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.catalogue.method import Method, NotApplicable, Plan, Shape
from leastwise.features.encoding import EQUALS, GAP, LINEAR
from leastwise.methods import weighted
from leastwise.methods.isotonic import fit_isotonic
from leastwise.methods.linear.cancelling import without_idle_directions
from leastwise.methods.linear.covariances import Covariances, FromMoments, FromRows
from leastwise.methods.linear.descent import Descent, Recipe
from leastwise.methods.linear.lasso import Penalty, lasso_path
from leastwise.methods.linear.least_squares import least_squares
from leastwise.methods.linear.model import Linear, linear_path
from leastwise.methods.linear.polynomial import Monomials, count_terms
from leastwise.methods.linear.polynomial_fits import polynomial_path
from leastwise.methods.linear.ridge import ridge_coefficients
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.rounding import divisor
from leastwise.methods.state import Chain, OnColumns, Path, State
from leastwise.runtime.arrays import Array
from leastwise.study.fold_data import Prepared

# Penalties are per unit of weight and of the target's spread, so that one grid serves every fold.
_RIDGE = np.geomspace(1e3, 1e-9, 37)
_LASSO = np.geomspace(1, 1e-4, 33)
# With about as many columns as rows, smaller penalties only fit the noise, and slowly.
_WIDE_LASSO = _LASSO[:19]
_POLYNOMIAL_RIDGE = np.array([1e-1, 1e-2, 1e-3, 1e-5, 1e-9])


def _spread(data: Prepared) -> Array:
    """What each feature is divided by. Indicators share one scale, so that rare levels are shrunk more."""
    if data.is_wide:
        _, spread = weighted.mean_and_spread(data.X, data.weights)
    else:
        spread = divisor(data.moments.mean, data.moments.spread)[:-1]
    return np.where(np.isin(data.encoder.steps[:, 2], (EQUALS, GAP)), 0.5, spread)


def _respecting(data: Prepared, solve: Callable[[Array], tuple[Array, Array]], settings: Array) -> Path:
    """`solve(spread)` gives a path on scaled features. One that goes against its direction is taken out."""
    spread = _spread(data)
    coefs, intercepts = solve(spread)
    coefs = coefs / spread
    while len(wrong := np.flatnonzero((coefs * data.directions < 0).any(axis=1))):
        spread[(coefs[wrong] * data.directions < 0).any(axis=0)] = np.inf
        again = solve(spread)
        coefs[wrong], intercepts[wrong] = again[0][wrong] / spread, again[1][wrong]
    return linear_path(settings, coefs, intercepts)


def _guarded(data: Prepared, spectrum: Spectrum) -> Spectrum:
    if not data.is_guarded:
        return spectrum
    if data.is_wide:
        target_squares = data.weights @ (data.y - weighted.mean(data.y, data.weights)) ** 2
    else:
        target_squares = data.moments.scatter[-1, -1]
    return without_idle_directions(spectrum, float(target_squares), data.count)


def _spectrum(data: Prepared, spread: Array) -> Spectrum:
    if data.is_wide:
        return Spectrum.of(replace(data.rows, X=data.X / spread))
    return Spectrum.of_moments(data.moments.rescaled(spread))


def _ridge(data: Prepared, penalties: Array = _RIDGE) -> Path:
    total_weight = data.weights.sum() if data.is_wide else data.moments.weight

    def solve(spread: Array) -> tuple[Array, Array]:
        return ridge_coefficients(_guarded(data, _spectrum(data, spread)), penalties * total_weight)

    return _respecting(data, solve, penalties)


def _columns_cancel(data: Prepared) -> bool:
    spectrum = _spectrum(data, _spread(data))
    return _guarded(data, spectrum) is not spectrum


def _linear(data: Prepared) -> Path:
    if data.is_guarded and _columns_cancel(data):
        return _ridge(data, np.zeros(1))
    model = least_squares(data.rows, moments=None if data.is_wide else data.moments).model.only_target()
    if (model.coef * data.directions < 0).any():
        return _ridge(data, np.zeros(1))
    negligible = 1e-19 * np.ptp(data.y)  # an exact fit leaves such dust, which would clutter its equation
    coef = model.coef * (np.abs(model.coef) * _spread(data) > negligible)
    return Path.of([Linear(coef, np.asarray(model.intercept * (abs(model.intercept) > negligible)))])


def _lasso(data: Prepared, grid: Array, l1_ratio: float = 1.0) -> Path:
    def solve(spread: Array) -> tuple[Array, Array]:
        found: Covariances
        found = (
            FromRows.of(replace(data.rows, X=data.X / spread))
            if data.is_wide
            else FromMoments.of(data.moments.rescaled(spread))
        )
        # The two penalties have different units unless the target has none.
        unit = np.sqrt(found.yy) or 1.0
        l1, l2 = unit, (1 - l1_ratio) / l1_ratio
        path = lasso_path(found, grid * (l1 + l2), Penalty(l1 / (l1 + l2), tol=1e-5), exact=len(grid) * data.is_final)
        return path.coefs, path.intercepts

    return _respecting(data, solve, grid)


def _descent(data: Prepared, epochs: int, penalties: tuple[float, ...]) -> Path:
    def descend(l2: float) -> Linear:
        recipe = Recipe("absolute_error" if data.absolute else "squared_error", l2=l2, seed=data.seed)
        descent = Descent.start(data.rows, recipe, None if data.is_wide else data.moments)
        descent.run(data.blocks, recipe, epochs, 1e-3, 4)
        return descent.model()

    return Path.of(list(map(descend, penalties)), penalties)


def _polynomial(data: Prepared, degree: int) -> Path:
    centre, _ = data.moments.centres()
    basis = Monomials.of(centre, _spread(data), degree)
    return polynomial_path(data.rows_of_width(len(basis)), basis, _POLYNOMIAL_RIDGE, guard=partial(_guarded, data))


def _isotonic(data: Prepared, columns: int) -> Path:
    """On the single column that it fits best, and on the linear model's output."""
    X, y, weights = data.X, data.y, data.weights
    strength = np.abs(weights * (y - y.mean()) @ (X - X.mean(axis=0))) / _spread(data)
    strongest = np.argsort(-strength, kind="stable")[:3].astype(np.int32)
    singles: list[State] = [
        OnColumns(strongest[[k]], fit_isotonic(X[:, j], y, weights, None)) for k, j in enumerate(strongest)
    ]
    single = min(singles, key=lambda model: weights @ (model.predict(X) - y) ** 2)
    line = _ridge(data, np.array([X.shape[1] / len(y)]) ** 2).state(0)
    return Path.of([single, Chain(line, fit_isotonic(line.predict(X), y, weights))], [1, columns])


def _gram_cost(rows: int, width: int) -> float:
    small = min(rows, width)
    return rows * width * (4e-9 + small * 1.2e-11) + small**3 * 1.5e-10 + 3e-4


def _on_both_scales(cost: float, **settings: object) -> list[Plan]:
    return [Plan(cost, settings, scale=scale) for scale in ("plain", "log")]


def _plan_linear(shape: Shape, allowance: float) -> list[Plan]:
    return [Plan(_gram_cost(shape.rows, shape.linear_width), scale="plain")]


def _plan_ridge(shape: Shape, allowance: float) -> list[Plan]:
    return _on_both_scales(_gram_cost(shape.rows, shape.linear_width))


def _plan_lasso(shape: Shape, allowance: float) -> list[Plan]:
    grid = _WIDE_LASSO if shape.linear_width > shape.rows else _LASSO
    return _on_both_scales(_gram_cost(shape.rows, shape.linear_width), grid=grid)


def _plan_isotonic(shape: Shape, allowance: float) -> list[Plan]:
    cost = 2 * _gram_cost(shape.rows, shape.linear_width) + shape.rows * 2e-7
    return [Plan(cost, {"columns": shape.linear_width}, scale="plain")]


def _plan_descent(shape: Shape, allowance: float) -> list[Plan]:
    penalties = (1e-5,) if shape.rows > 200 * shape.linear_width else (3.0, 0.3, 1e-2, 1e-5)
    epoch = (shape.rows * (15e-9 + 0.6e-9 * shape.linear_width) + 3e-5) * len(penalties)
    epochs = int(np.clip(allowance / epoch, 8, 200))
    return [Plan(epochs * epoch, {"epochs": epochs, "penalties": penalties}, scale="plain")]


def _plan_polynomial(shape: Shape, allowance: float) -> list[Plan]:
    def cost(degree: int) -> float:
        terms = count_terms(shape.linear_width, degree)
        return _gram_cost(shape.rows, terms) + terms**3 * 4e-10

    terms = count_terms(shape.linear_width, 2)
    if terms > min(max(2 * shape.rows, 30), 2000):
        raise NotApplicable(f"degree 2 already has {terms:,} terms, too many for {shape.rows:,} rows")
    degree = 2
    while (
        degree < 8
        and count_terms(shape.linear_width, degree + 1) <= min(shape.rows / 2, 500)
        and cost(degree + 1) <= allowance
    ):
        degree += 1
    return [Plan(cost(degree), {"degree": degree}, scale="plain")]


LEAST_SQUARES = Method(
    "linear", LINEAR, _linear, _plan_linear, "", True, 0.04, readable=True, can_be_monotone=True, streams=True
)
LASSO = replace(LEAST_SQUARES, name="lasso", fit=_lasso, plans=_plan_lasso, flexibility="penalty")
RIDGE = replace(LASSO, name="ridge", fit=_ridge, plans=_plan_ridge)
ELASTIC_NET = replace(LASSO, name="elastic-net", fit=partial(_lasso, l1_ratio=0.3))
DESCENT = Method(
    "gradient-descent", LINEAR, _descent, _plan_descent, "penalty", True, 0.005, readable=True, streams=True
)
POLYNOMIAL = Method(
    "polynomial",
    LINEAR,
    _polynomial,
    _plan_polynomial,
    "degree",
    True,
    0.015,
    readable=True,
    streams=True,
    least_rows=6,
)
ISOTONIC = Method(
    name="isotonic", view=LINEAR, fit=_isotonic, plans=_plan_isotonic, flexibility="columns", extrapolates=False
)
