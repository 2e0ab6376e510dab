"""Least squares on ill-conditioned problems, against the same doubles worked in exact rational arithmetic."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures

import leastwise as lw

TWELVE_DIGITS = 1e-12
NINE_DIGITS = 1e-9


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    degree: int = 1
    intercept: bool = True


@dataclass(frozen=True)
class Answer:
    """The intercept comes first, if there is one."""

    coef: np.ndarray
    standard_errors: np.ndarray


def as_fractions(values):
    return np.vectorize(Fraction, otypes=[object])(values)


def exact_design(problem):
    powers = PolynomialFeatures(problem.degree, include_bias=problem.intercept).fit(problem.X).powers_
    X = as_fractions(problem.X)
    return np.column_stack([np.prod(X ** term.astype(object), axis=1) for term in powers])


def exact_inverse(matrix):
    """By Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    size = len(matrix)
    table = np.hstack([matrix, as_fractions(np.eye(size))])
    for k in range(size):
        table[k] /= table[k, k]
        others = np.arange(size) != k
        table[others] -= np.outer(table[others, k], table[k])
    return table[:, size:]


def solve_exactly(problem):
    """The normal equations, rounded only at the end."""
    design = exact_design(problem)
    y = as_fractions(problem.y)
    weights = as_fractions(problem.weights)
    weighted = design.T * weights
    inverse = exact_inverse(weighted @ design)
    xy = weighted @ y
    coef = inverse @ xy
    variance = (weights @ y**2 - coef @ xy) / (len(y) - len(coef))
    return Answer(coef=coef.astype(float), standard_errors=np.sqrt((variance * inverse.diagonal()).astype(float)))


def nearly_collinear(rng, n=40, weighted=False, intercept=True):
    """One column is the sum of two others, but for its eighth digit."""
    X = rng.normal(size=(n, 4))
    X[:, 3] = X[:, 0] + X[:, 1] + 1e-8 * X[:, 3]
    y = X @ [1, 2, 3, 4] + rng.normal(size=n)
    weights = 10 ** rng.uniform(-4, 4, n) if weighted else np.ones(n)
    return Problem(X=X, y=y, weights=weights, intercept=intercept)


def far_from_zero(rng, offset=1e7):
    """Trending columns of very different sizes, each of which varies little beside its mean."""
    trend = np.arange(25.0)[:, None]
    X = [offset, 1e-3, 2000, 1e5] + (trend + rng.normal(scale=0.05, size=(25, 4))) * [1, 1e-9, 1, 30]
    y = X @ [2, 1e9, -3, 0.1] + rng.normal(size=25)
    return Problem(X=X, y=y, weights=np.ones(25))


def almost_exact(rng):
    """The residuals are in the eleventh digit of the target, so the standard errors rest on what cancels."""
    X = np.vander(np.linspace(1, 2, 30), 7)[:, :-1]
    y = X.sum(axis=1) + 1 + rng.normal(scale=1e-9, size=30)
    return Problem(X=X, y=y, weights=np.ones(30))


def curve(rng, low, high, degree, n_columns=1, weighted=False, intercept=True):
    X = rng.uniform(low, high, (60, n_columns))
    y = np.sin(6 * (X - low) / (high - low)).prod(axis=1) + rng.normal(scale=0.01, size=60)
    weights = rng.uniform(0.1, 10, 60) if weighted else np.ones(60)
    return Problem(X=X, y=y, weights=weights, degree=degree, intercept=intercept)


LINEAR = {
    "nearly collinear": nearly_collinear,
    "weights of every size": lambda rng: nearly_collinear(rng, weighted=True),
    "no intercept": lambda rng: nearly_collinear(rng, intercept=False),
    "far from zero": far_from_zero,
    "almost exact": almost_exact,
}
POLYNOMIAL = {
    "degree 10": lambda rng: curve(rng, -9, -3, degree=10),
    "years": lambda rng: curve(rng, 1990, 2020, degree=6),
    "millions, weighted": lambda rng: curve(rng, 1e6, 3e6, degree=5, weighted=True),
    "two columns": lambda rng: curve(rng, 1000, 1010, degree=3, n_columns=2),
    "through the origin": lambda rng: curve(rng, 10, 20, degree=6, intercept=False),
}


@cache
def solved(name):
    problem = (LINEAR | POLYNOMIAL)[name](np.random.default_rng(0))
    return problem, solve_exactly(problem)


def fit_estimator(problem):
    if problem.degree == 1:
        model = lw.LinearRegression(fit_intercept=problem.intercept)
    else:
        model = lw.PolynomialRegression(problem.degree, fit_intercept=problem.intercept)
    return model.fit(problem.X, problem.y, problem.weights)


def coefficients_of(model):
    return np.append(model.intercept_, model.coef_) if model.fit_intercept else model.coef_


def assert_twelve_digits(write_up, answer):
    assert_allclose(write_up.coef, answer.coef, rtol=TWELVE_DIGITS)
    assert_allclose(write_up.standard_errors, answer.standard_errors, rtol=TWELVE_DIGITS)


@pytest.mark.parametrize("name", LINEAR | POLYNOMIAL)
def test_the_problem_defeats_plain_doubles(name):
    problem, answer = solved(name)
    root = np.sqrt(problem.weights)
    plain = np.linalg.lstsq(exact_design(problem).astype(float) * root[:, None], problem.y * root)[0]
    assert np.abs(plain / answer.coef - 1).max() > 100 * TWELVE_DIGITS


@pytest.mark.parametrize("name", LINEAR | POLYNOMIAL)
def test_the_estimators_coefficients(name):
    problem, answer = solved(name)
    assert_allclose(coefficients_of(fit_estimator(problem)), answer.coef, rtol=TWELVE_DIGITS)


@pytest.mark.parametrize("name", LINEAR | POLYNOMIAL)
def test_the_estimators_summary(name):
    problem, answer = solved(name)
    assert_twelve_digits(fit_estimator(problem).summary(), answer)


@pytest.mark.parametrize("name", LINEAR)
def test_ols(name):
    problem, answer = solved(name)
    table = pd.DataFrame(problem.X).add_prefix("x").assign(y=problem.y, w=problem.weights)
    formula = "y ~ ." if problem.intercept else "y ~ . - 1"
    assert_twelve_digits(lw.ols(formula, table, weight="w"), answer)


def repeated(problem):
    """Long enough to be summed in several blocks. Repeating every row leaves the exact coefficients as they were."""
    rows = np.tile(np.arange(len(problem.y)), 200_000 // len(problem.y))
    return replace(problem, X=problem.X[rows], y=problem.y[rows], weights=problem.weights[rows])


@pytest.mark.parametrize("name", LINEAR)
def test_a_long_table(name):
    problem, answer = solved(name)
    assert_allclose(coefficients_of(fit_estimator(repeated(problem))), answer.coef, rtol=TWELVE_DIGITS)


@pytest.mark.parametrize("name", POLYNOMIAL)
def test_a_long_table_keeps_nine_digits_in_raw_powers(name):
    """Its standardised terms can be well enough conditioned to be solved in doubles, leaving no digits to spare."""
    problem, answer = solved(name)
    assert_allclose(coefficients_of(fit_estimator(repeated(problem))), answer.coef, rtol=NINE_DIGITS)


def test_digits_go_gradually_past_a_condition_number_of_1e10():
    """X'X squares the condition number, and is held to 32 digits."""
    problem = far_from_zero(np.random.default_rng(0), offset=1e9)
    assert_allclose(coefficients_of(fit_estimator(problem)), solve_exactly(problem).coef, rtol=NINE_DIGITS)
