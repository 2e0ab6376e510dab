import numpy as np
from numpy.testing import assert_allclose
from simulated import curved
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import leastwise as lw
from leastwise.methods.kernel.likelihood import likelihood_slopes


def test_equals_a_gaussian_process():
    (X, y), queries, lengths = curved(150, 3), curved(30, 3, seed=1)[0], np.array([1.0, 4.0, 0.7])
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    mean = np.average(y, weights=weights)
    process = GaussianProcessRegressor(kernels.Matern(lengths, nu=2.5), alpha=0.1 / weights, optimizer=None).fit(
        X, y - mean
    )
    assert_allclose(
        lw.KernelRegression(0.1, length_scale=lengths).fit(X, y, weights).predict(queries),
        process.predict(queries) + mean,
        atol=1e-8,
    )


def test_likelihood_slopes_equal_finite_differences():
    X, y = curved(40, 2)

    def likelihood(point):
        matrix = kernels.Matern(np.exp(-point[:2]), nu=2.5)(X) + np.exp(point[2]) * np.eye(40)
        return -20 * np.log(y @ np.linalg.solve(matrix, y)) - np.linalg.slogdet(matrix)[1] / 2

    point = np.array([0.0, 0.0, -2.0])
    expected = [(likelihood(point + step) - likelihood(point - step)) / 2e-6 for step in np.eye(3) * 1e-6]
    assert_allclose(likelihood_slopes(X, y, np.full(40, np.exp(-2))), expected, rtol=1e-5)


def test_useless_columns_get_long_scales_and_far_rows_the_mean():
    X, y = curved(400, 6)
    model = lw.KernelRegression().fit(X, y)
    assert set(np.argsort(model.length_scale_)[:3]) == {0, 3, 5}
    assert_allclose(model.predict(np.full((1, 6), 1e6)), y.mean())


def test_landmarks_come_close_to_the_exact_fit():
    (X, y), (queries, actual) = curved(1500, 3), curved(1000, 3, seed=1)
    exact, thinned = (
        lw.metrics.rmse(actual, lw.KernelRegression(max_landmarks=most).fit(X, y).predict(queries))
        for most in (1500, 300)
    )
    assert exact < 0.23 and thinned < 1.05 * exact
