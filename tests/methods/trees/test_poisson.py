"""Exact trees by the Poisson deviance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import xlogy
from sklearn import tree

import leastwise as lw


def counts(n_rows=1000):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3)).astype(np.float32).astype(float)
    return X, random.poisson(np.exp(X[:, 0] - X[:, 1] ** 2)).astype(float), random.uniform(0.5, 2, n_rows)


def half_deviance(y, weights, mean=None):
    mean = np.average(y, weights=weights) if mean is None else mean
    return weights @ (xlogy(y, y / mean) - y + mean)


@given(st.integers(0, 10_000), st.integers(2, 40), st.integers(1, 3))
def test_the_split_is_the_brute_force_one_among_those_with_events_on_both_sides(seed, n, leaf_size):
    random = np.random.default_rng(seed)
    X = random.integers(0, 8, (n, 2)).astype(float)
    X[random.random(n) < 0.2, 1] = np.nan
    y = random.poisson(random.lognormal(-0.5, 1, n)).astype(float)
    y[0] += 1
    weights = random.lognormal(0, 2, n)

    sides = [side for column in X.T for cut in range(8) for side in (column <= cut, column > cut)]
    losses = [
        half_deviance(y[side], weights[side]) + half_deviance(y[~side], weights[~side])
        for side in sides
        if leaf_size <= side.sum() <= n - leaf_size and y[side].any() and y[~side].any()
    ]
    model = lw.DecisionTreeRegressor(criterion="poisson", max_depth=1, min_samples_leaf=leaf_size).fit(X, y, weights)
    best = min(losses, default=half_deviance(y, weights))
    assert half_deviance(y, weights, model.predict(X)) == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize(
    "limit", [{"max_depth": 4}, {"max_leaf_nodes": 12}, {"ccp_alpha": 0.004}, {"min_impurity_decrease": 0.004}]
)
def test_the_tree_is_scikit_learns(limit):
    X, y, weights = counts()
    ours, theirs = (
        module.DecisionTreeRegressor(criterion="poisson", min_samples_leaf=10, **limit).fit(X, y, weights)
        for module in (lw, tree)
    )
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(("unit", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e8)])
def test_a_step_is_found_in_any_unit_and_on_any_level(unit, shift):
    X = np.arange(100.0)[:, None]
    y = shift + unit * np.where(X[:, 0] < 37, 1, 2)
    assert_allclose(lw.DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X, y).predict(X), y, rtol=1e-14)


@pytest.mark.parametrize("kind", [lw.RandomForestRegressor, lw.ExtraTreesRegressor])
def test_no_tree_of_a_forest_predicts_zero(kind):
    X, y, weights = counts()
    X[:, 2] = np.digitize(X[:, 2], [-1, 0, 1])
    forest = kind(5, criterion="poisson", categorical_features=[2], random_state=0).fit(X, y, weights)
    assert min(member.predict(X).min() for member in forest.estimators_) > 0


def test_a_sample_without_events_is_one_leaf():
    X = np.arange(10.0)[:, None]
    forest = lw.RandomForestRegressor(20, criterion="poisson", random_state=0).fit(X, X[:, 0] == 3)
    assert np.isfinite(forest.predict(X)).all()


@pytest.mark.parametrize("kind", [lw.DecisionTreeRegressor, lw.RandomForestRegressor])
@pytest.mark.parametrize(("y", "message"), [([1, -2], "zero or more"), ([[1, 0], [2, 0]], "a value above zero")])
def test_a_target_that_is_no_count_is_refused(kind, y, message):
    with pytest.raises(lw.InputError, match=message):
        kind(criterion="poisson").fit([[1], [2]], y)
