"""A row counts once toward any number of rows, whatever it weighs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from simulated import curved
from sklearn import ensemble, tree

import leastwise as lw
from leastwise.methods.trees.exact.bagging import forest_path
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits
from leastwise.methods.trees.exact.sampling import Sampling

X, y = curved(400)
X = X.astype(np.float32).astype(float)  # as scikit-learn's trees see it
QUERIES = curved(50, seed=1)[0]
PEOPLE = np.random.default_rng(0).lognormal(10, 2, 400).round()


def one_boosted_tree(**options):
    return lw.HistGradientBoostingRegressor(max_iter=1, learning_rate=1, **options)


def test_neighbours_are_counted_and_then_weighed():
    nearest = np.argsort(cdist(QUERIES, X), axis=1)[:, :7]
    expected = np.average(y[nearest], axis=1, weights=PEOPLE[nearest])
    assert_allclose(lw.KNeighborsRegressor(7).fit(X, y, PEOPLE).predict(QUERIES), expected)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_span_is_a_share_of_the_rows(columns):
    rows, query = X[:, :columns], QUERIES[:1, :columns]
    nearest = np.argsort(cdist(query, rows)[0])[:40]
    root = np.sqrt(PEOPLE[nearest])
    design = np.column_stack([np.ones(40), rows[nearest] - query])
    expected = np.linalg.lstsq(design * root[:, None], y[nearest] * root)[0][0]
    model = lw.LocalRegression(span=0.1, kernel="uniform").fit(rows, y, PEOPLE)
    assert model.predict(query)[0] == pytest.approx(expected)


def test_local_standard_errors_do_not_shrink_with_the_size_of_the_weights():
    _, plain = lw.LocalRegression().fit(X, y).predict(QUERIES, return_std=True)
    _, heavy = lw.LocalRegression().fit(X, y, np.full(400, 10**6)).predict(QUERIES, return_std=True)
    assert_allclose(heavy, plain)


@pytest.mark.parametrize("weights", [PEOPLE, np.arange(400) % 3 + 1], ids=["populations", "small counts"])
def test_leaves_of_exact_trees_hold_enough_rows(weights):
    forest = lw.ExtraTreesRegressor(3, min_samples_leaf=15, random_state=0).fit(X, y, weights)
    model_tree = lw.ModelTreeRegressor(1, min_samples_leaf=15, pruning=0).fit(X, y, weights)
    for leaves in (*forest.apply(X).T, model_tree.state_.forest.leaves(X)):
        assert np.unique(leaves, return_counts=True)[1].min() >= 15


def test_a_model_tree_fits_a_light_region_closely():
    x = np.linspace(-1, 1, 400)[:, None]
    target = np.abs(x[:, 0])
    light = x[:, 0] < 0
    model = lw.ModelTreeRegressor(1).fit(x, target, np.where(light, 1e-4, 1))
    assert lw.metrics.mae(target[light], model.predict(x[light])) < 0.005


def test_a_forest_path_cuts_by_rows():
    sizes = np.array([80, 20])
    sampling = Sampling(weights=PEOPLE, seed=0, replace=False)
    path = forest_path(TreeColumns.of(X), y, sampling, 1, Limits(), sizes)
    expected = [tree.DecisionTreeRegressor(min_samples_split=size).fit(X, y, PEOPLE).predict(X) for size in sizes]
    assert_allclose(path.predict(X), expected)
    assert_allclose([path.state(index).predict(X) for index in range(2)], expected)


@given(seed=st.integers(0, 999), leaf_size=st.integers(1, 40), gaps=st.booleans(), categories=st.booleans())
def test_boosted_leaves_hold_enough_rows_and_their_weighted_mean(seed, leaf_size, gaps, categories):
    random = np.random.default_rng(seed)
    weights = random.lognormal(0, 3, 400)
    rows = np.column_stack([(X[:, 0] * 2).round(), X[:, 1:]])
    if gaps:
        rows[random.random(rows.shape) < 0.1] = np.nan
    model = one_boosted_tree(min_samples_leaf=leaf_size, categorical_features=[0] if categories else None)
    predicted = model.fit(rows, y, weights).predict(rows)

    values, leaf, sizes = np.unique(predicted, return_inverse=True, return_counts=True)
    assert sizes.min() >= leaf_size
    assert_allclose(values, np.bincount(leaf, weights * y) / np.bincount(leaf, weights), atol=1e-5)


def test_boosting_does_not_refuse_a_leaf_for_being_light():
    side = np.arange(60)[:, None] // 20
    target = np.repeat([5.0, 0.0, 1.0], 20)
    weights = np.repeat([1, 10**6, 10**6], 20)
    assert_allclose(one_boosted_tree(min_samples_leaf=20).fit(side, target, weights).predict(side), target, atol=1e-6)


def test_weighted_boosting_equals_scikit_learn_where_bins_are_exact():
    coarse, weights = X.round(1), np.random.default_rng(0).integers(1, 1000, 400)
    ours, theirs = (
        home.HistGradientBoostingRegressor(max_iter=10, l2_regularization=500).fit(coarse, y, weights).predict(coarse)
        for home in (lw, ensemble)
    )
    assert_allclose(ours, theirs, atol=1e-5)


def test_heavy_rows_do_not_switch_on_early_stopping():
    model = lw.HistGradientBoostingRegressor(max_iter=5).fit(X, y, PEOPLE)
    assert_array_equal(model.validation_score_, [])


def test_a_kernel_does_not_take_whole_weights_for_noiseless_repeats():
    rows, target = curved(150, noise=1)
    new_rows, truth = curved(500, seed=1, noise=0)
    plain, doubled = (lw.KernelRegression().fit(rows, target, np.full(150, weight)) for weight in (1, 2))
    assert doubled.score(new_rows, truth) == pytest.approx(plain.score(new_rows, truth))
