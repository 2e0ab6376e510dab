import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression
from sklearn import isotonic

import leastwise as lw


@pytest.mark.parametrize("weights", [None, [1, 1, 1, 1], [0.1] * 4])
def test_the_median_of_an_even_count(weights):
    assert lw.DummyRegressor(strategy="median").fit([[0]] * 4, [1, 2, 5, 9], weights).predict([[7]]) == 3.5


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 3.8),
        ({"strategy": "mode"}, 2),
        ({"strategy": "quantile", "quantile": 0.7}, 5),
        ({"strategy": "constant", "constant": 7}, 7),
    ],
)
def test_baselines(options, expected):
    assert lw.DummyRegressor(**options).fit([["any"]] * 5, [1, 2, 2, 5, 9]).predict([["thing"]]) == pytest.approx(
        expected
    )


@given(st.integers(0, 999), st.sampled_from([1, 7, 5000]), st.booleans())
def test_isotonic_equals_scipy(seed, n, increasing):
    random = np.random.default_rng(seed)
    x, weights = random.normal(size=n), random.uniform(0.1, 2, n)
    y, order = x * (increasing - 0.5) + random.normal(size=n), np.argsort(x)
    found = lw.IsotonicRegression(increasing=increasing).fit_transform(x, y, sample_weight=weights)
    assert_allclose(
        found[order], isotonic_regression(y[order], weights=weights[order], increasing=increasing).x, atol=1e-10
    )


def test_isotonic_ties_direction_and_bounds():
    random = np.random.default_rng(0)
    x, queries = random.integers(0, 30, 400).astype(float), np.linspace(-3, 33, 100)
    y, weights = random.normal(size=400) * 5 - x, random.random(400)
    ours, theirs = (
        home.IsotonicRegression(increasing="auto", out_of_bounds="nan", y_min=-25).fit(x, y, weights)
        for home in (lw, isotonic)
    )
    assert not ours.increasing_
    assert_allclose(ours.predict(queries), theirs.predict(queries))
    with pytest.raises(lw.InputError, match="outside the training range"):
        ours.set_params(out_of_bounds="raise").predict(queries)
