"""The rough kernel and soft neighbours, against direct sums, scikit-learn and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from simulated import frame
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import leastwise as lw
from leastwise.methods.embedded.learning import Rows, Sizes, embed, point_slopes
from leastwise.methods.embedded.rough_kernel import Likelihood, fit_rough_kernel
from leastwise.methods.embedded.soft_neighbours import LeaveOneOut, fit_soft_neighbours
from leastwise.runtime import threads

SIZES = Sizes(batch_rows=64, metric_steps=30, bend_steps=20, cell_rows=50, partitions=2)
FITS = [fit_rough_kernel, fit_soft_neighbours]


def ridges(n, p=3, seed=0):
    """A target that turns along one diagonal, with uneven weights."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, np.sin(2 * (X[:, 0] - X[:, -1])) + 0.05 * random.normal(size=n), random.uniform(0.5, 2, n)


def members_of_cell(cells, partition, point):
    node = 0
    while node < cells.thresholds.shape[1]:
        is_above = point @ cells.directions[partition, node] > cells.thresholds[partition, node]
        node = 2 * node + (2 if is_above else 1)
    return cells.orders[partition, cells.spans[node - cells.thresholds.shape[1]]]


def mean_over_cells(model, queries, predict):
    partitions = range(len(model.cells.orders))
    return [
        np.mean([predict(members_of_cell(model.cells, partition, point), point[None]) for partition in partitions])
        for point in model.embedding(queries)
    ]


def test_each_cell_is_a_gaussian_process():
    X, y, weights = ridges(170)
    model = fit_rough_kernel(X, y, weights, SIZES, seed=0)
    likelihood = Likelihood()
    embed(X, y, weights, likelihood, SIZES, seed=0)
    noise = likelihood.noise(weights / weights.mean())
    kernel = (1 - model.smoothness) * Matern(1, nu=0.5) + model.smoothness * Matern(np.sqrt(3), nu=1.5)

    def predict(rows, point):
        mean = np.average(y[rows], weights=weights[rows])
        process = GaussianProcessRegressor(kernel, alpha=noise[rows], optimizer=None)
        return mean + process.fit(model.embedding(X[rows]), y[rows] - mean).predict(point)

    queries, _, _ = ridges(20, seed=1)
    assert_allclose(model.predict(queries), mean_over_cells(model, queries, predict), atol=1e-3)


def test_soft_neighbours_are_a_weighted_mean():
    X, y, weights = ridges(170)
    model = fit_soft_neighbours(X, y, weights, SIZES, seed=0)

    def predict(rows, point):
        return softmax(np.log(weights[rows]) - cdist(point, model.embedding(X[rows]))[0]) @ y[rows]

    queries, _, _ = ridges(20, seed=1)
    assert_allclose(model.predict(queries), mean_over_cells(model, queries, predict), atol=1e-5)


def log_likelihood(points, y, weights, logs=(-3.0, -1.0)):
    distances = cdist(points, points)
    covariance = (1 + expit(logs[1]) * distances) * np.exp(-distances) + np.diag(np.exp(logs[0]) / weights)
    y = y - np.average(y, weights=weights)
    return -(len(y) * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]) / 2


def minus_half_the_error(points, y, weights):
    logits = np.log(weights) - cdist(points, points)
    np.fill_diagonal(logits, -np.inf)
    return -weights @ (y - softmax(logits, axis=1) @ y) ** 2 / 2


def finite_differences(function, at):
    nudges = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + nudge) - function(at - nudge)) / 2e-6 for nudge in nudges], at.shape)


def in_single_precision(*arrays):
    return Rows(*(array.astype(np.float32) for array in arrays))


@pytest.mark.parametrize(
    ("criterion", "objective"), [(Likelihood, log_likelihood), (LeaveOneOut, minus_half_the_error)]
)
def test_slopes_in_the_points(criterion, objective):
    points, y, weights = ridges(25)
    batch = in_single_precision(points, y, weights)
    expected = finite_differences(lambda moved: objective(moved, y, weights), points)
    assert_allclose(point_slopes(batch.X, batch, criterion(), rate=0), expected, atol=1e-4)


def test_slopes_in_the_penalty_and_the_smoothness():
    points, y, weights = ridges(25)
    batch = in_single_precision(points, y, weights)
    likelihood = Likelihood()
    point_slopes(batch.X, batch, likelihood, rate=0)
    expected = finite_differences(lambda logs: log_likelihood(points, y, weights, logs), likelihood.logs)
    assert_allclose(likelihood.adam.first_moment / (1 - likelihood.adam.momentum), expected, atol=1e-4)


@pytest.mark.parametrize("fit", FITS)
def test_the_metric_finds_the_direction_that_matters(fit):
    model = fit(*ridges(800, 5), replace(SIZES, batch_rows=128, bend_steps=0), seed=0)
    longest = np.linalg.svd(model.embedding.metric).U[:, 0]
    assert abs(longest @ [1, 0, 0, 0, -1]) / np.sqrt(2) > 0.99


@pytest.mark.parametrize("fit", FITS)
def test_a_bend_helps_where_the_scale_varies(fit):
    X = np.random.default_rng(0).uniform(-2, 2, (1500, 4))
    y = np.sin(3 * X[:, 0] * X[:, 1])

    def error(bend_steps):
        sizes = replace(SIZES, batch_rows=128, bend_steps=bend_steps, cell_rows=500)
        return np.std(fit(X[:500], y[:500], np.ones(500), sizes, seed=0).predict(X[500:]) - y[500:])

    assert error(300) < 0.8 * error(0)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    fit=st.sampled_from(FITS),
    n=st.integers(1, 130),
    p=st.integers(1, 4),
    levels=st.sampled_from([0, 1, 1000]),
    unit=st.sampled_from([0, 1e-100, 1, 1e100]),
    weight_power=st.sampled_from([0, 1, 100]),
)
def test_awkward_rows_give_a_sound_model(fit, n, p, levels, unit, weight_power):
    X, y, weights = ridges(n, p)
    X = np.round(X * levels) / max(levels, 1)
    model = fit(X, unit * y, weights**weight_power, SIZES, seed=0)
    model.check(p)
    predicted = model.predict(np.vstack([X, np.full((1, p), 1e150)]))
    assert np.abs(predicted).max() <= 10 * unit


@pytest.mark.parametrize("fit", FITS)
def test_neither_threads_nor_other_rows_change_a_prediction(fit):
    X, y, weights = ridges(300)
    with threads.limit(1):
        model = fit(X, y, weights, SIZES, seed=0)
    with threads.limit(3):
        together = fit(X, y, weights, SIZES, seed=0).predict(X)
    assert_array_equal([model.predict(row[None])[0] for row in X], together)


def test_a_blend_holds_one_fit_of_all_the_rows():
    X, y, _ = ridges(200)
    blend = lw.compare(frame(X, y), "y", method=["rough-kernel", "linear"], effort="quick").model.blend
    fits = [member.state.states[0] for member in blend.members if member.method == "rough-kernel"]
    assert {len(fit.cells.points) for fit in fits} == {200}


def test_a_wide_table_is_skipped():
    X, y, _ = ridges(100, 70)
    result = lw.compare(frame(X, y), "y", method=["rough-kernel", "ridge"], effort="quick")
    assert "70 features" in result.leaderboard.skipped["rough-kernel"]
