"""scikit-learn's parameters and attributes of trees, forests, bagging and boosting, on simulated rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as their
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.tree import export_graphviz

import leastwise as lw
from leastwise.methods.trees.nodes import LEAF, column_of

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(300, 4)).astype(np.float32).astype(float)  # which scikit-learn's trees hold exactly
y = np.exp(X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] * 2 + 0.3 * RANDOM.normal(size=300))
WEIGHTS = RANDOM.uniform(0.2, 3, 300)
REPEATS = 2.0 * RANDOM.integers(0, 3, 300)
CRITERIA = ["squared_error", "absolute_error", "poisson"]
BAGGED = [lw.RandomForestRegressor, lw.ExtraTreesRegressor, lw.BaggingRegressor]


def with_levels(n_levels):
    codes = (X[:, 0] * n_levels).astype(int)
    levels = pd.Series([f"level {code}" for code in codes], dtype="category").mask(X[:, 3] > 0.9)
    return pd.DataFrame({"kind": levels, "size": np.where(X[:, 1] > 0.8, np.nan, X[:, 2])})


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("limit", [{"min_weight_fraction_leaf": 0.075}, {"monotonic_cst": [1, -1, 0, -1]}])
def test_trees_equal_scikit_learns(criterion, weights, limit):
    if criterion == "absolute_error" and weights is None and "monotonic_cst" in limit:
        pytest.skip("two cuts tie here, and rounding chooses between them in scikit-learn")
    settings = {"criterion": criterion, "min_samples_leaf": 8, "max_depth": 4} | limit
    ours = lw.DecisionTreeRegressor(**settings).fit(X, y, weights)
    theirs = their.DecisionTreeRegressor(random_state=0, **settings).fit(X, y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X))
    for name in ["value", "impurity", "n_node_samples", "weighted_n_node_samples", "threshold", "feature"]:
        along_paths = [getattr(model.tree_, name)[model.decision_path(X).indices] for model in (ours, theirs)]
        assert_allclose(*along_paths, rtol=1e-6, err_msg=name)


def test_friedman_mse_is_squared_error():
    model = lw.DecisionTreeRegressor(criterion="friedman_mse", max_depth=4).fit(X, y)
    assert_allclose(model.predict(X), their.DecisionTreeRegressor(max_depth=4).fit(X, y).predict(X))


@pytest.mark.parametrize("kind", BAGGED[:2])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("pruning", [{}, {"max_leaf_nodes": 20}])
def test_forests_are_monotone(kind, criterion, pruning):
    gappy = np.where(np.random.default_rng(1).uniform(size=X.shape) < 0.1, np.nan, X)
    model = kind(3, criterion=criterion, monotonic_cst={"x2": -1}, random_state=0, **pruning).fit(gappy, y)
    grid = np.repeat(gappy, 30, axis=0)
    grid[:, 2] = np.tile(np.linspace(0, 1, 30), len(X))
    assert np.diff(model.predict(grid).reshape(-1, 30)).max() <= 0


def path_by_hand(tree, row):
    path = [0]
    while tree.children_left[node := path[-1]] != -1:
        cell = row[tree.feature[node]]
        if pd.isna(cell):
            goes_left = tree.missing_go_to_left[node]
        elif node in tree.levels_on_left:
            goes_left = cell in tree.levels_on_left[node]
        else:
            goes_left = cell <= tree.threshold[node]
        path.append(tree.children_left[node] if goes_left else tree.children_right[node])
    return path


@pytest.mark.parametrize("n_levels", [6, 63, 100])
def test_the_arrays_lead_where_rows_go(n_levels):
    table = with_levels(n_levels)
    model = lw.DecisionTreeRegressor(max_depth=6).fit(table, y)
    paths = [path_by_hand(model.tree_, row) for row in table.to_numpy()]
    assert model.decision_path(table).tolil().rows.tolist() == paths
    assert_array_equal(model.apply(table), [path[-1] for path in paths])
    assert_array_equal(model.tree_.value[model.apply(table), 0, 0], model.predict(table))
    assert np.flatnonzero(np.isnan(model.tree_.threshold)).tolist() == list(model.tree_.levels_on_left) != []


def test_the_arrays_are_read_only_and_follow_a_new_fit():
    model = lw.DecisionTreeRegressor(max_depth=1).fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.value[0] = 0
    assert model.set_params(max_depth=2).fit(X, y).tree_.node_count == 7


def test_what_is_for_one_target_refuses_several():
    targets = np.column_stack([y, -y])
    with pytest.raises(AttributeError, match="one target"):
        _ = lw.DecisionTreeRegressor().fit(X, targets).tree_
    with pytest.raises(lw.InputError, match="one target"):
        lw.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]).fit(X, targets)


def test_a_forests_paths_are_its_trees_side_by_side():
    model = lw.RandomForestRegressor(3, random_state=0).fit(X, y)
    indicator, starts = model.decision_path(X)
    for index, tree in enumerate(model):
        assert (indicator[:, starts[index] : starts[index + 1]] != tree.tree_.decision_path(X)).nnz == 0
        assert_array_equal(model.apply(X)[:, index], tree.apply(X))


@pytest.mark.parametrize("kind", BAGGED)
@pytest.mark.parametrize("weights", [np.ones(300), WEIGHTS, REPEATS])
def test_the_samples_are_the_rows_that_each_tree_saw(kind, weights, tmp_path):
    lw.save(kind(n_estimators=3, bootstrap=True).fit(X, y, weights), tmp_path / "model.lwm")
    model = lw.load(tmp_path / "model.lwm")
    each_draw = np.full(300, 2.0) if weights is REPEATS else weights  # small multiples are drawn as repeated rows
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert_allclose(tree.tree_.value[0], np.average(y[rows], weights=each_draw[rows]))
        if kind is not lw.BaggingRegressor:
            assert_allclose(tree.tree_.weighted_n_node_samples, each_draw[rows] @ tree.decision_path(X[rows]))


@pytest.mark.parametrize("kind", BAGGED)
def test_a_warm_ensemble_equals_one_fit(kind, tmp_path):
    cold = kind(n_estimators=12, bootstrap=True, oob_score=True, random_state=0).fit(X, y, WEIGHTS)
    first = clone(cold).set_params(n_estimators=5, oob_score=False, warm_start=True).fit(X, y, WEIGHTS)
    lw.save(first, tmp_path / "model.lwm")
    warm = lw.load(tmp_path / "model.lwm").set_params(n_estimators=12, oob_score=True).fit(X, y, WEIGHTS)
    assert_array_equal(warm.predict(X), cold.predict(X))
    assert_array_equal(warm.oob_prediction_, cold.oob_prediction_)


def test_a_warm_forest_keeps_its_trees_and_its_levels():
    table = with_levels(6)
    model = lw.RandomForestRegressor(2, warm_start=True).fit(table, y)
    before = model.estimators_[1].predict(table)
    later = X[:, 0] > 0.5
    model.set_params(n_estimators=4).fit(table[later].astype({"kind": object}), y[later])
    assert_array_equal(model.estimators_[1].predict(table), before)


@pytest.mark.parametrize(
    ("change", "targets", "words"),
    [
        ({"n_estimators": 2}, y, "at least the 3"),
        ({"oob_score": True}, y[::-1], "the same rows"),
        ({}, np.column_stack([y, y]), "as many targets"),
    ],
)
def test_a_refused_warm_start_leaves_the_model(change, targets, words):
    model = lw.RandomForestRegressor(3, warm_start=True).fit(X, y)
    before = model.predict(X)
    with pytest.raises(lw.InputError, match=words):
        model.set_params(**change).fit(X, targets)
    assert_array_equal(model.predict(X), before)


def test_groups_of_columns_can_be_saved_as_a_tuple_of_sets(tmp_path):
    model = lw.HistGradientBoostingRegressor(max_iter=3, interaction_cst=({0, 1}, {2})).fit(X, y)
    lw.save(model, tmp_path / "m.lwm")
    assert_array_equal(lw.load(tmp_path / "m.lwm").fit(X, y).predict(X), model.predict(X))


def test_a_function_scores_out_of_the_bag():
    model = lw.RandomForestRegressor(40, oob_score=mean_absolute_error, random_state=0).fit(X, y)
    assert_allclose(model.oob_score_, np.abs(y - model.oob_prediction_).mean())


def test_members_read_columns_drawn_with_replacement():
    model = lw.BaggingRegressor(bootstrap=False, bootstrap_features=True, random_state=0).fit(X, y)
    assert any(len(set(columns)) < 4 for columns in model.estimators_features_)
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    assert_allclose(model.predict(X), np.mean([tree.predict(X[:, columns]) for tree, columns in members], axis=0))


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("stops", [False, True])
def test_warm_boosting_equals_one_fit(loss, stops):
    settings = {"early_stopping": stops, "subsample": 0.8, "random_state": 0}
    cold = lw.HistGradientBoostingRegressor(loss, max_iter=15, **settings).fit(X, y, WEIGHTS)
    warm = clone(cold).set_params(max_iter=6, warm_start=True).fit(X, y, WEIGHTS)
    warm.set_params(max_iter=15, random_state=1).fit(X, y, WEIGHTS)
    assert_allclose(warm.predict(X), cold.predict(X))
    assert_allclose(warm.validation_score_, cold.validation_score_)
    assert_allclose(warm.feature_importances_, cold.feature_importances_)


def branches(forest):
    """The set of columns above each node."""
    for index in range(len(forest)):
        tree = forest.tree(index)
        above = {0: frozenset()}
        for node in np.flatnonzero(tree.test != LEAF):
            above[tree.left[node]] = above[tree.left[node] + 1] = above[node] | {column_of(tree.test[node])}
        yield from above.values()


@pytest.mark.parametrize("share", [1.0, 0.3])
@pytest.mark.parametrize(
    ("given", "largest"),
    [
        ("no_interactions", [{0}, {1}, {2}, {3}]),
        ("pairwise", [{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}]),
        ([{0, 1}], [{0, 1}, {2, 3}]),
        ([("x0", "x1"), [1, 2]], [{0, 1}, {1, 2}, {3}]),
    ],
)
def test_branches_use_just_the_allowed_groups(given, largest, share):
    model = lw.HistGradientBoostingRegressor(interaction_cst=given, max_features=share, random_state=0).fit(X, y)
    found = set(branches(model.state_))
    assert {one for one in found if not any(one < other for other in found)} == set(map(frozenset, largest))


@pytest.mark.parametrize("given", ["all", [0, 1], [[4]], [[-1]], [["x9"]], [[0.5]], 3])
def test_bad_groups_are_refused(given):
    with pytest.raises(lw.InputError, match="interaction_cst"):
        lw.HistGradientBoostingRegressor(interaction_cst=given).fit(X, y)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("scoring", [None, "r2", lambda model, X, y: r2_score(y, model.predict(X.copy()))])
def test_boosting_stops_by_its_scoring(loss, scoring):
    settings = {"early_stopping": True, "validation_fraction": None, "tol": 0.05, "n_iter_no_change": 3}
    model = lw.HistGradientBoostingRegressor(loss, scoring=scoring, **settings).fit(X, y)
    assert 3 < model.n_iter_ < 50
    assert_allclose(model.validation_score_[1:], [r2_score(y, stage) for stage in model.staged_predict(X)])


def test_export_graphviz_draws_the_split():
    model = lw.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 0, 5, 5])
    assert "age <= 2.5" in export_graphviz(model, feature_names=["age"], filled=True)


@pytest.mark.parametrize(("categorical", "expected"), [(None, None), ([1], [False, True])])
def test_boosting_says_which_columns_are_categories(categorical, expected):
    model = lw.HistGradientBoostingRegressor(max_iter=1, categorical_features=categorical)
    model.fit([[1, 0], [2, 1], [3, 0], [4, 1]], [0, 1, 2, 3])
    assert np.array_equal(model.is_categorical_, expected)
