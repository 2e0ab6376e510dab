import threading
import time
from dataclasses import astuple
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from by_hand import work
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from simulated import curved, houses
from sklearn import tree

import leastwise as lw
from leastwise.methods.trees.exact import bagging
from leastwise.methods.trees.exact.bagging import forest_path, grow_forest
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits, grow
from leastwise.methods.trees.exact.joining import ForestJoiner
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.methods.trees.forest import Forest
from leastwise.runtime import threads

X, y = curved(3000, 5)
X = X.astype(np.float32).astype(float)
WEIGHTS = {
    "none": None,
    "fractions": np.random.default_rng(0).uniform(0.5, 2, len(y)),
    "small counts": np.random.default_rng(0).integers(1, 4, len(y)),
    "populations": np.random.default_rng(0).integers(10**5, 10**7, len(y)),
}


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 6},
        {"min_samples_leaf": 15},
        {"min_samples_split": 0.02},
        {"max_leaf_nodes": 30},
        {"min_impurity_decrease": 0.003},
        {"ccp_alpha": 0.002},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", WEIGHTS)
def test_equals_scikit_learn(options, kind):
    weights = WEIGHTS[kind]
    ours, theirs = (home.DecisionTreeRegressor(**options).fit(X, y, weights) for home in (lw, tree))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    assert ours.get_depth() == theirs.get_depth()
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=2e-3)


def test_gaps_are_split_as_scikit_learn_splits_them():
    gappy = np.where((np.random.default_rng(0).random(X.shape) < 0.15) & (y[:, None] > -1), np.nan, X)
    ours, theirs = (
        home.DecisionTreeRegressor(max_depth=5, min_samples_leaf=10).fit(gappy, y).predict(gappy) for home in (lw, tree)
    )
    assert_allclose(ours, theirs, atol=1e-9)


def test_the_pruning_path_equals_scikit_learn():
    ours, theirs = (
        home.DecisionTreeRegressor(min_samples_leaf=5).cost_complexity_pruning_path(X[:400], y[:400])
        for home in (lw, tree)
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-10)
    assert_allclose(ours.impurities, theirs.impurities, atol=1e-10)


def test_the_pruning_path_ignores_the_estimators_own_alpha():
    pruned = lw.DecisionTreeRegressor(ccp_alpha=0.1).cost_complexity_pruning_path(X[:400], y[:400])
    unpruned = lw.DecisionTreeRegressor().cost_complexity_pruning_path(X[:400], y[:400])
    assert_allclose(pruned.ccp_alphas, unpruned.ccp_alphas)


@pytest.mark.parametrize("random_cuts", [False, True])
def test_a_forest_path_ends_at_the_whole_forest(random_cuts):
    columns = TreeColumns.of(X)
    sampling = Sampling(weights=WEIGHTS["fractions"], seed=0)
    limits = Limits(columns=2, random_cuts=random_cuts)
    forest = grow_forest(columns, y, sampling, range(3), limits).forest
    path = forest_path(columns, y, sampling, 3, limits, sizes=np.array([20, 2]))
    assert_allclose(path.predict(X)[-1], forest.predict(X), atol=1e-12)


@given(st.integers(0, 10_000), st.integers(2, 80), st.integers(1, 19), st.booleans())
def test_the_unsorted_search_equals_the_sorted_one(seed, n, p, random_cuts):
    random = np.random.default_rng(seed)
    X = random.integers(0, random.choice([1, 2, 2, 4, 10**6], p), (n, p)).astype(float)
    X[random.random((n, p)) < random.choice([0, 0, 0.2, 0.9], p)] = np.nan
    y = random.integers(0, random.choice([3, 1000]), n).astype(float)
    weights = np.append(1.0, random.choice([0, 1, 1, 2.5], n - 1))
    columns = TreeColumns.of(X, categorical=(random.random(p) < 0.1) & ~(X > 3).any(axis=0))
    limits = Limits(
        leaf_size=random.integers(1, 4),
        leaf_share=random.choice([0, 0.1]),
        columns=random.integers(1, p + 1),
        random_cuts=random_cuts,
    )
    only_sorted = limits._replace(directions=np.zeros(p))  # a constraint that never binds
    mixed, expected = (grow(columns, y, weights, how, seed).forest() for how in (limits, only_sorted))
    assert_array_equal(mixed.test, expected.test)
    assert_allclose(mixed.number, expected.number, rtol=1e-12)


def test_trees_are_joined_in_order_however_they_arrive():
    columns = TreeColumns.of(X)
    trees = [grow(columns, y, np.ones(len(y)), Limits(depth=depth)).forest() for depth in (1, 6, 2, 8, 1)]
    joiner = ForestJoiner(len(trees))
    for index in (2, 0, 1, 4, 3):
        joiner.add(index, trees[index])
    for ours, expected in zip(astuple(joiner.mean()), astuple(Forest.mean_of(trees)), strict=True):
        assert_array_equal(ours, expected)


def test_a_large_table_grows_few_trees_at_once(monkeypatch):
    monkeypatch.setattr(bagging, "_LEAST_WORKING_BYTES", 0)
    growers = set()

    def grow_member(member):
        growers.add(threading.get_ident())
        time.sleep(0.002)  # so that every thread that may takes a turn
        return member

    def grow_all():
        return bagging.map_members(grow_member, range(3, 20), TreeColumns.of(X))

    with threads.limit(8):
        grown, _ = threads.both(grow_all, lambda: None)  # in a task, whose threads are only lent
    assert grown == list(range(3, 20))
    assert len(growers) <= 2


def test_bagging_shares_its_sorting_without_changing_its_trees():
    shared, apart = (
        lw.BaggingRegressor(member, n_estimators=3, random_state=0).fit(X, y, WEIGHTS["fractions"])
        for member in (None, lw.DecisionTreeRegressor())
    )
    assert_allclose(shared.predict(X + 0.01), apart.predict(X + 0.01))


def absolute_loss(y, weights):
    return (np.abs(y[:, None] - y) @ weights).min()


@given(st.integers(0, 10_000), st.integers(2, 40), st.booleans())
def test_absolute_error_finds_the_brute_force_split(seed, n, whole):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 8, (n, 2)).astype(float), random.integers(0, 5, n).astype(float)
    weights = random.integers(1, 5, n).astype(float) if whole else random.lognormal(0, 2, n)
    sides = [column <= cut for column in X.T for cut in np.unique(column)[:-1]]
    best = min(
        (absolute_loss(y[left], weights[left]) + absolute_loss(y[~left], weights[~left]) for left in sides),
        default=absolute_loss(y, weights),
    )
    predicted = lw.DecisionTreeRegressor(criterion="absolute_error", max_depth=1).fit(X, y, weights).predict(X)
    assert weights @ np.abs(y - predicted) == pytest.approx(best, abs=1e-8)


@given(st.integers(0, 10_000))
def test_a_category_is_split_into_the_best_two_sets(seed):
    random = np.random.default_rng(seed)
    codes, y = random.integers(0, 6, 50), random.normal(size=50)
    sides = [np.isin(codes, subset) for size in (1, 2, 3) for subset in combinations(np.unique(codes), size)]
    best = min(y[left].var() * left.sum() + y[~left].var() * (~left).sum() for left in sides)
    predicted = (
        lw.DecisionTreeRegressor(max_depth=1, categorical_features=[0]).fit(codes[:, None], y).predict(codes[:, None])
    )
    assert ((y - predicted) ** 2).sum() == pytest.approx(best)


@pytest.mark.parametrize(
    "model", [lw.DecisionTreeRegressor(), lw.HistGradientBoostingRegressor(min_samples_leaf=1)], ids=repr
)
def test_an_unseen_level_or_a_new_gap_follows_the_heavier_side(model):
    table = pd.DataFrame({"kind": ["a"] * 3 + ["b"] * 9, "size": 1.0})
    model.fit(table, [0] * 3 + [1] * 9)
    assert_allclose(model.predict(pd.DataFrame({"kind": ["a", "new", None], "size": 1.0})), [0, 1, 1], atol=1e-3)
    assert_allclose(model.fit(np.arange(12.0)[:, None], [0] * 3 + [1] * 9).predict([[np.nan]]), 1, atol=1e-3)


def test_a_very_deep_tree():
    X, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    model = lw.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() > 3000
    assert (model.predict(X) == y).all()
    assert len(model.rules().splitlines()) == 4000


@pytest.mark.parametrize(
    "model", [lw.DecisionTreeRegressor(max_depth=5), lw.ModelTreeRegressor(1), lw.ModelTreeRegressor(3)], ids=repr
)
def test_printed_rules_worked_by_hand(model):
    table, new = houses(400).drop(columns="garden"), houses(40, seed=1).drop(columns=["garden", "price"])
    new.loc[:5, "area"], new.loc[6, "town"] = 900, "Elsewhere"  # the clamp, and an unseen level
    rules = model.fit(table.drop(columns="price"), table.price).rules()
    assert_allclose([work(rules, row) for row in new.to_dict("records")], model.predict(new), rtol=1e-7)
