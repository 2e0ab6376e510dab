from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.methods.linear import thin_product
from leastwise.methods.linear.covariances import FromRows
from leastwise.methods.linear.rough_copy import RoughCopy
from leastwise.methods.linear.rows import ArrayRows


@pytest.fixture
def always_rough(monkeypatch):
    monkeypatch.setattr(thin_product, "_LEAST_CELLS", 0)


def wide(n=40, p=211):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, p)) + 100 * random.normal(size=p)
    return X, X[:, :5].sum(axis=1) + random.normal(size=n)


@pytest.mark.parametrize("shape", [(1, 1), (300, 64), (131, 53), (9, 95)])
@pytest.mark.parametrize("unit", [1e-50, 1.0, 1e20])
def test_products_are_within_their_bounds(shape, unit):
    X = wide(*shape)[0] * unit
    rows = np.random.default_rng(1).normal(size=(5, len(X))) / unit
    copy, exact = RoughCopy.with_product(rows[:2], X)
    assert_allclose(exact, rows[:2] @ X, atol=1e-9)
    values, bounds = copy.product(rows)
    assert (np.abs(values - rows @ (X - X[0])) <= bounds).all()
    assert unit < 1 or bounds.max() < 0.01


def test_a_gradient_a_hair_from_the_limit_falls_on_its_true_side(always_rough):
    X, y = wide()
    data = FromRows.of(ArrayRows(X, y, np.ones(len(y))))
    columns, coefs = np.arange(3), np.ones((2, 3))
    exact = np.abs(replace(data, rough=None).gradients(columns, coefs, np.ones(2))[0])
    for j in range(3, 40):
        limits = exact[j] * np.array([1 - 1e-9, 1 + 1e-9])
        assert (np.abs(data.gradients(columns, coefs, limits)[:, j]) > limits).tolist() == [True, False]


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
@pytest.mark.parametrize("intercept", [True, False])
def test_fits_are_those_without_the_copy(monkeypatch, unit, intercept):
    X, y = wide()
    X = (X if intercept else X - X.mean(axis=0)) * unit
    X[:, 7] = unit

    def fits():
        search = lw.LassoCV(cv=2, alphas=8, eps=0.05, tol=1e-10, fit_intercept=intercept).fit(X, y)
        return np.append(search.coef_ * unit, search.mse_path_)

    plain = fits()
    monkeypatch.setattr(thin_product, "_LEAST_CELLS", 0)
    assert_allclose(fits(), plain, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("column", [0, 2002])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_first_pass_finds_what_is_not_finite(always_rough, column, value):
    X, y = wide(60, 2003)
    X[30, column] = value
    with pytest.raises(ValueError, match="NaN"):
        lw.Lasso().fit(X, y)
