import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import curved
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.nonparametric.smoothers_lowess import lowess

import leastwise as lw


def test_the_nist_example(public):
    table = np.genfromtxt(public / "nist" / "loess_example.csv", delimiter=",", names=True)
    x, y = (table[name] for name in table.dtype.names[:2])
    assert_allclose(lw.LocalRegression(7).fit(x[:, None], y).predict(x[:, None]), table["fitted_secondhand"], atol=1e-6)


@pytest.mark.parametrize("passes", [0, 3])
@pytest.mark.parametrize("decimals", [1, 9])
def test_equals_statsmodels(passes, decimals):
    X, y = curved(300, 1)
    X, y[::30] = X.round(decimals), 8
    found = lw.LocalRegression(span=0.3, robust_passes=passes).fit(X, y).predict(X)
    assert_allclose(found, lowess(y, X[:, 0], 0.3, it=passes, return_sorted=False), atol=1e-7)


def smoother(X, queries, k, degree, kernel):
    rows = []
    for query in queries:
        distances = np.linalg.norm(X - query, axis=1)
        reach = distances / np.sort(distances)[k - 1]
        root = np.sqrt(np.maximum(1 - reach**3, 0) ** 3 if kernel == "tricube" else reach <= 1.0, dtype=float)
        rows.append(np.linalg.pinv(PolynomialFeatures(degree).fit_transform(X - query) * root[:, None])[0] * root)
    return np.array(rows)


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("kernel", ["tricube", "uniform"])
def test_fits_and_standard_errors_equal_the_smoother_matrix(p, degree, kernel):
    (X, y), queries = curved(120, p), curved(20, p, seed=1)[0] * 1.5
    own, new = smoother(X, X, 40, degree, kernel), smoother(X, queries, 40, degree, kernel)
    noise = ((y - own @ y) ** 2).sum() / (120 - 2 * own.trace() + (own**2).sum())
    found = lw.LocalRegression(40, degree=degree, kernel=kernel).fit(X, y).predict(queries, return_std=True)
    assert_allclose(found, [new @ y, np.sqrt(noise * (new**2).sum(axis=1))], atol=1e-7)


def test_identical_columns_give_the_fit_on_one():
    X, y = curved(100, 1)
    twice = np.hstack([X, X])
    assert_allclose(
        lw.LocalRegression(20, degree=2).fit(twice, y).predict(twice),
        lw.LocalRegression(20, degree=2).fit(X, y).predict(X),
        atol=1e-8,
    )


def test_a_neighbourhood_of_one_location_gives_its_mean():
    X = np.repeat([[0.0], [1.0], [5.0]], 4, axis=0)
    assert_allclose(lw.LocalRegression(3).fit(X, np.arange(12.0)).predict([[0], [0.1], [9]]), [1.5, 1.5, 9.5])


@pytest.mark.parametrize("p", [1, 2])
def test_bands_take_linear_memory(p):
    X, y = curved(30_000, p)
    lw.LocalRegression(9).fit(X[:50], y[:50]).predict_band(X[:5])
    tracemalloc.start()
    lower, upper = lw.LocalRegression(600 // p**2).fit(X, y).predict_band(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and (lower < upper).all()
