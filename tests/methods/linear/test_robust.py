"""Quantile fits against a linear programme, and Huber fits against their optimality conditions and scikit-learn."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw
from leastwise.methods.linear.interior import Estimate, Problem
from leastwise.methods.linear.quantile import fit_quantile
from leastwise.methods.linear.simplex import optimal_vertex

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning")

FLAWS = ("ties", "collinear", "constant", "rare level", "exact", "mostly zero", "wild", "duplicates", "weights")
QUANTILES = (1e-6, 0.01, 0.25, 0.5, 0.9, 1 - 1e-6)


def table(n, p, flaws=(), seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    noise = 0 if "exact" in flaws else random.standard_t(2, n)
    if "ties" in flaws:
        X, noise = X.round(), np.round(noise)
    if "rare level" in flaws:
        X[:, p // 2] = np.arange(n) < 2
    if "constant" in flaws:
        X[:, 0] = 0.3
    if "collinear" in flaws:
        X[:, -1] = X[:, 0] - 2 * X[:, p // 3]
    y = 1 + X @ random.integers(-2, 3, p) + noise
    if "mostly zero" in flaws:
        y *= random.random(n) < 0.3
    if "wild" in flaws:
        y[0] = 1e6
    rows = random.integers(n, size=n) if "duplicates" in flaws else np.arange(n)
    return X[rows], y[rows], random.lognormal(0, 2, n) if "weights" in flaws else np.ones(n)


TABLES = st.builds(
    table,
    n=st.sampled_from([1, 2, 4, 12, 40, 150]),
    p=st.sampled_from([1, 2, 5, 20]),
    flaws=st.sets(st.sampled_from(FLAWS)),
    seed=st.integers(0, 1000),
)


def pinball(residuals, weights, quantile):
    return np.average(np.maximum(quantile * residuals, (quantile - 1) * residuals), weights=weights)


def quantile_loss(model, X, y, weights):
    return pinball(y - model.predict(X), weights, model.quantile) + model.alpha * np.abs(model.coef_).sum()


def programme_loss(X, y, weights, quantile, penalties, intercept=True):
    """At HiGHS's solution, whose variables are the positive and negative parts of coefficients and residuals."""
    design = np.column_stack([X, np.full(len(y), float(intercept))])
    penalties = np.append(np.broadcast_to(penalties, X.shape[1]), 0)
    shares = weights / weights.sum()
    costs = np.concatenate([penalties, penalties, quantile * shares, (1 - quantile) * shares])
    identity = np.eye(len(y))
    solution = linprog(1000 * costs, A_eq=np.hstack([design, -design, identity, -identity]), b_eq=y).x
    coef = np.subtract(*solution[: 2 * len(penalties)].reshape(2, -1))
    return pinball(y - design @ coef, weights, quantile) + penalties @ np.abs(coef)


def at_most(loss, rival, y):
    return loss <= rival * (1 + 1e-9) + 1e-11 * (1 + np.abs(y).max())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(TABLES, st.sampled_from(QUANTILES), st.sampled_from([0, 1e-8, 0.01, 1]), st.booleans(), st.booleans())
def test_quantile_reaches_the_linear_programmes_objective(rows, quantile, alpha, intercept, badly_scaled):
    X, y, weights = rows
    units = np.resize([1e6, 1e-6, 1.0] if badly_scaled else [1.0], X.shape[1])
    model = lw.QuantileRegressor(quantile=quantile, alpha=alpha, fit_intercept=intercept).fit(X * units, y, weights)
    best = programme_loss(X, y, weights, quantile, alpha / units, intercept)
    assert at_most(quantile_loss(model, X * units, y, weights), best, y)


@pytest.mark.parametrize("flaws", [(), *zip(FLAWS), ("ties", "mostly zero")], ids=str)
@pytest.mark.parametrize(("quantile", "alpha"), [(0.5, 0), (0.9, 0.01), (0.001, 0)])
def test_a_long_quantile_fit_has_a_dual_solution_of_equal_value(flaws, quantile, alpha):
    X, y, weights = table(8000, 6, flaws)
    fit = fit_quantile(X, y, weights, quantile=quantile, alpha=alpha, intercept=True)
    forces = np.clip(fit.pulls, quantile - 1, quantile) * weights / weights.sum()
    assert abs(forces.sum()) < 1e-11
    assert np.abs(forces @ X).max() < alpha + 1e-11
    loss = pinball(y - fit.model.predict(X), weights, quantile) + alpha * np.abs(fit.model.coef).sum()
    assert loss == pytest.approx(forces @ y, rel=1e-10, abs=1e-11)


@pytest.mark.parametrize("flaws", [(), ("ties",), ("exact", "wild"), ("ties", "mostly zero", "duplicates")], ids=str)
def test_the_simplex_finds_the_optimum_from_a_poor_start(flaws):
    X, y, weights = table(200, 6, flaws)
    problem = Problem(X=X, y=y, weights=weights / 200, low=-0.7, high=0.3, ridge=np.zeros((6, 6)))
    start = Estimate(coef=np.full(6, 100.0), scale=0, pulls=np.zeros(200), steps=0, converged=False)
    basis = optimal_vertex(problem, start).basis
    loss = pinball(y - X @ np.linalg.solve(X[basis], y[basis]), weights, 0.3)
    assert at_most(loss, programme_loss(X, y, weights, 0.3, 0, intercept=False), y)


@pytest.mark.parametrize("alpha", [0, 1e-4, 0.02])
def test_a_wide_sparse_quantile_fit_is_a_vertex(alpha):
    X, y, weights = table(60, 500)
    X *= np.abs(X) > 1.5
    model = lw.QuantileRegressor(alpha=alpha).fit(sparse.csr_array(X), y)
    assert at_most(quantile_loss(model, X, y, weights), programme_loss(X, y, weights, 0.5, alpha), y)
    assert np.count_nonzero(model.coef_) < 60


def test_quantile_coefficients_are_scikit_learns():
    X, y, weights = table(200, 8, ["weights"])
    ours, theirs = (kind.QuantileRegressor(quantile=0.7, alpha=0.1).fit(X, y, weights) for kind in (lw, linear_model))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("kind", [lw.QuantileRegressor, lw.HuberRegressor])
def test_how_wild_a_target_is_makes_no_difference(kind):
    X, y, _ = table(200, 3)
    mild, wild = (kind(alpha=0).fit(X, np.append(size, y[1:])) for size in (1e3, 1e15))
    assert_allclose(wild.predict(X), mild.predict(X), atol=1e-7)


@pytest.mark.parametrize("kind", [lw.QuantileRegressor, lw.HuberRegressor])
def test_units_make_no_difference_without_a_penalty(kind):
    X, y, _ = table(200, 4, ["collinear"])
    units = np.array([1e-12, 1e12, 3, 1e-5])
    rescaled = kind(alpha=0).fit(X * units, y * 1e9).predict(X * units) / 1e9
    assert_allclose(rescaled, kind(alpha=0).fit(X, y).predict(X), atol=1e-8)


def huber_loss(model, X, y, weights):
    sizes, scale, epsilon = np.abs(y - model.predict(X)), model.scale_, model.epsilon
    losses = np.where(sizes <= epsilon * scale, sizes**2 / scale, 2 * epsilon * sizes - epsilon**2 * scale)
    return (weights @ (scale + losses) + model.alpha * model.coef_ @ model.coef_) / weights.sum()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(TABLES, st.sampled_from([1, 1.35, 3]), st.sampled_from([0, 1e-4, 10]), st.booleans(), st.booleans())
def test_huber_is_at_or_below_scikit_learns_objective(rows, epsilon, alpha, intercept, badly_scaled):
    X, y, weights = rows
    X = X * np.resize([1e4, 1e-4, 1.0] if badly_scaled else [1.0], X.shape[1])
    parameters = {"epsilon": epsilon, "alpha": alpha, "fit_intercept": intercept}
    ours = lw.HuberRegressor(**parameters).fit(X, y, weights)
    with warnings.catch_warnings(action="ignore"):
        try:
            theirs = linear_model.HuberRegressor(**parameters).fit(X, y, weights)
        except ValueError:  # its line search gave up
            return
    assert at_most(huber_loss(ours, X, y, weights), huber_loss(theirs, X, y, weights), y)


@pytest.mark.parametrize("flaw", [flaw for flaw in FLAWS if flaw not in ("exact", "mostly zero")])
@pytest.mark.parametrize(("n", "p", "alpha"), [(300, 6, 0), (300, 6, 5), (20, 60, 3000)])
def test_huber_meets_its_optimality_conditions(flaw, n, p, alpha):
    X, y, weights = table(n, p, [flaw])
    model = lw.HuberRegressor(alpha=alpha).fit(X, y, weights)
    standardised = (y - model.predict(X)) / model.scale_
    pulls = np.clip(standardised, -1.35, 1.35)
    assert np.average(pulls, weights=weights) == pytest.approx(0, abs=1e-8)
    assert np.average(pulls**2, weights=weights) == pytest.approx(1, abs=1e-8)
    assert_allclose((weights * pulls) @ X, alpha * model.coef_, atol=1e-8 * weights.sum())
    assert_array_equal(model.outliers_, np.abs(standardised) > 1.35)


def test_huber_at_a_scale_of_zero_finds_the_line_and_its_outliers():
    X, y, _ = table(100, 3, ["exact"])
    is_spoilt = np.arange(100) % 10 == 0
    model = lw.HuberRegressor().fit(X, y + 50 * is_spoilt)
    assert_allclose(model.predict(X), y, atol=1e-9)
    assert 0 < model.scale_ < 1e-9
    assert_array_equal(model.outliers_, is_spoilt)


def test_huber_with_an_epsilon_of_one_is_median_regression():
    X, y, weights = table(101, 3)
    residuals = y - lw.HuberRegressor(epsilon=1, alpha=0).fit(X, y).predict(X)
    assert at_most(pinball(residuals, weights, 0.5), programme_loss(X, y, weights, 0.5, 0), y)


def test_huber_converges_on_four_rows_of_which_one_is_wild():
    X = np.array([[-0.90281, 1.08108], [0.64694, 0.0858], [-0.27395, -1.48646], [1.46396, -0.43424]])
    assert lw.HuberRegressor().fit(X, [1e9, 0, 1, 1]).n_iter_ < 50


def test_a_row_of_zero_weight_is_no_outlier():
    X, y, weights = table(50, 2, ["wild"])
    weights[0] = 0
    outliers = lw.HuberRegressor().fit(X, y, weights).outliers_
    assert_array_equal(outliers, np.append(False, lw.HuberRegressor().fit(X[1:], y[1:]).outliers_))


def test_huber_warns_when_it_runs_out_of_steps():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        lw.HuberRegressor(max_iter=1).fit(*table(100, 3))


@pytest.mark.parametrize(
    "model", [lw.HuberRegressor(epsilon=0.9), lw.QuantileRegressor(quantile=0), lw.QuantileRegressor(quantile=1)]
)
def test_parameters_out_of_range_are_refused(model):
    with pytest.raises(lw.InputError, match="must be"):
        model.fit(*table(10, 1))
