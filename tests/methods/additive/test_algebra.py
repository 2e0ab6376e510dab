"""The additive model's kernels and solver, against dense linear algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize

from leastwise.errors import ModelFileError
from leastwise.methods.additive import banded, components
from leastwise.methods.additive.axes import Axis
from leastwise.methods.additive.design import Design, Positions
from leastwise.methods.additive.lanes import LANES, REAL
from leastwise.methods.additive.layout import Layout
from leastwise.methods.additive.marginals import Marginal
from leastwise.methods.additive.smoother import Smoother
from leastwise.methods.additive.terms import model_of
from leastwise.methods.additive.working import Working
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import POISSON


def table(seed, rows=120):
    """Two numbers, one with gaps, and a category."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=rows), random.exponential(size=rows), random.integers(3, size=rows)])
    X[random.random(rows) < 0.1, 1] = np.nan
    weights = random.uniform(0.5, 1.5, rows)
    marginals = [Marginal.of(X, column, column == 2, weights) for column in range(3)]
    sides = [components.side_of_pair(marginal, 4 + marginal.column, []) for marginal in marginals]
    parts = [part for marginal in marginals for part in components.linear_components(marginal)]
    parts += [components.bend_component(marginals[0]), components.detail_component(marginals[1], 200)]
    parts += [components.pair_component(sides[0], sides[1]), components.pair_component(sides[1], sides[2])]
    return X, weights, marginals, parts


def dense_axis(axis, X):
    x = X[:, axis.column]
    hats = [np.interp(x, axis.knots, unit) for unit in np.eye(len(axis.knots))]
    return np.column_stack([np.isnan(x), *(np.where(np.isnan(x), 0, hat) for hat in hats)])


def dense_design(part, X):
    first, *others = (dense_axis(axis, X) for axis in part.axes)
    return (first[:, :, None] * others[0][:, None]).reshape(len(X), -1) if others else first


def dense_matrix(part, diagonals):
    width = part.shape[-1]
    offsets = range(5) if len(part.axes) == 1 else (0, 1, width - 1, width, width + 1)
    size = len(diagonals)
    upper = sum(np.diag(diagonals[: size - k, d], k) for d, k in enumerate(offsets) if k < size)
    return upper + np.triu(upper, 1).T


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(12, 90))
def test_the_design_is_that_of_hat_functions(seed, rows):
    X, weights, _, parts = table(seed, rows)
    design = Design(Positions(X), [part.axes for part in parts])
    blocks = [dense_design(part, X) for part in parts]
    dense = np.hstack(blocks)
    random = np.random.default_rng(seed)
    values, by_row = random.normal(size=(design.n_cells, LANES)), random.normal(size=(rows, LANES))

    assert_allclose(design.times(values), dense @ values, atol=1e-4)
    centred = by_row - np.average(by_row, axis=0, weights=weights)
    assert_allclose(design.centred_sums(by_row, weights), (dense.T * weights) @ centred, atol=1e-4)
    grams = np.split(design.gram(weights), design.layout.starts[1:-1])
    for part, block, gram in zip(parts, blocks, grams, strict=True):
        assert_allclose(dense_matrix(part, gram), (block.T * weights) @ block, atol=1e-4)


@pytest.mark.parametrize("knots", [[-1e308, 1e308], [0, np.nan], [1, 1], []])
def test_knots_that_would_give_no_position_are_refused(knots):
    axis = Axis(column=0, knots=np.array(knots, float), is_category=False, shares=np.ones(len(knots) + 1))
    with pytest.raises(ModelFileError, match="knots"):
        axis.check(n_columns=1)


def test_a_pairs_prior_is_the_product_of_its_sides():
    _, _, marginals, _ = table(0)
    longer, shorter = (components.side_of_pair(marginals[j], knots, []) for j, knots in ((0, 7), (1, 4)))
    pair = components.pair_component(shorter, longer)
    expected = np.kron(dense_matrix(longer, longer.precision), dense_matrix(shorter, shorter.precision))
    assert_allclose(dense_matrix(pair, pair.precision), expected)


def test_priors_are_multiplied_and_solved_exactly():
    *_, parts = table(1)
    layout = Layout.of([part.axes for part in parts])
    diagonals = np.concatenate([part.precision for part in parts])
    dense = block_diag(*(dense_matrix(part, part.precision) for part in parts))
    vectors = np.random.default_rng(0).normal(size=(len(dense), LANES))

    product = np.zeros_like(vectors)
    banded.multiply(layout, diagonals, np.ones(len(parts)), vectors, product)
    assert_allclose(product, dense @ vectors, atol=1e-9)
    banded.solve(layout, banded.factored(layout, diagonals), product, True)
    assert_allclose(product, vectors, atol=1e-7)


def smoother_of(family, y, X, weights, parts):
    smoother = Smoother(X, Working.start(family, y, weights), np.random.default_rng(0))
    smoother.add(parts)
    return smoother


@pytest.mark.parametrize("family", [NORMAL, POISSON], ids=lambda family: family.name)
def test_the_solution_is_where_the_penalised_deviance_is_level(family):
    X, weights, _, parts = table(2)
    y = np.random.default_rng(2).poisson(np.exp(1 + np.sin(X[:, 0]))).astype(float)
    smoother = smoother_of(family, y, X, weights, parts)
    for _ in range(60):
        smoother.settle()

    dense = np.hstack([dense_design(part, X) for part in parts])
    values = smoother.values[:, REAL]
    predictor = smoother.intercept + dense @ values
    misses = y - predictor if family is NORMAL else (y - np.exp(predictor)) / np.average(y, weights=weights)
    priors = [
        dense_matrix(part, part.precision) / variance for part, variance in zip(parts, smoother.variances, strict=True)
    ]
    assert_allclose(dense.T @ (weights * misses), smoother.noise * block_diag(*priors) @ values, atol=0.02)


def test_learned_variances_nearly_maximise_the_marginal_likelihood():
    X, weights, _, parts = table(3, rows=200)
    y = np.sin(2 * X[:, 0]) + X[:, 2] * np.nan_to_num(X[:, 1]) + np.random.default_rng(3).normal(0, 0.3, 200)
    blocks = [dense_design(part, X) for part in parts]
    kernels = [
        B @ np.linalg.solve(dense_matrix(part, part.precision), B.T) for part, B in zip(parts, blocks, strict=True)
    ]
    kernels.append(np.diag(1 / weights))

    def loss(log_variances):
        covariance = 1e3 + np.tensordot(np.exp(log_variances), kernels, 1)
        return (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]) / 2

    smoother = smoother_of(NORMAL, y, X, weights, parts)
    start = loss(np.log([*smoother.variances, smoother.noise]))
    smoother.learn(15)
    learned = np.log([*smoother.variances, smoother.noise])
    least = minimize(loss, learned, method="L-BFGS-B", options={"maxiter": 15}).fun
    assert start > least + 50
    assert loss(learned) < least + 2


def test_terms_add_up_to_the_components_and_each_averages_zero():
    X, weights, marginals, parts = table(4)
    random = np.random.default_rng(4)
    values = {part: random.normal(size=part.shape) for part in parts}
    model = model_of(values, 3.0, dict(enumerate(marginals)))

    expected = 3 + sum(dense_design(part, X) @ values[part].ravel() for part in parts)
    assert_allclose(model.predict(X), expected)
    assert_allclose(model.contributions(X)[:3] @ weights, 0, atol=1e-9)
