import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import curved, straight
from sklearn import ensemble, linear_model, preprocessing, svm

import leastwise as lw
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits, grow
from leastwise.methods.trees.nodes import column_of

X, y = curved(2000, 6)
QUERIES, ACTUAL = curved(2000, 6, seed=1)


def error(model):
    return lw.metrics.rmse(ACTUAL, model.fit(X, y).predict(QUERIES))


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor", "HistGradientBoostingRegressor"])
def test_as_accurate_as_scikit_learn(name):
    assert error(getattr(lw, name)(random_state=0)) < 1.03 * error(getattr(ensemble, name)(random_state=0))


@pytest.mark.parametrize(
    "model", [lw.RandomForestRegressor(60), lw.BaggingRegressor(lw.KNeighborsRegressor(), 40)], ids=repr
)
def test_out_of_bag_error_is_that_of_new_rows(model):
    unseen = error(model.set_params(oob_score=True, random_state=0))
    assert lw.metrics.rmse(y, model.oob_prediction_) == pytest.approx(unseen, rel=0.15)
    noise = np.random.default_rng(0).normal(size=len(y))
    assert model.fit(X, noise).oob_score_ < 0.02


def test_a_forest_is_the_mean_of_its_trees_and_knows_the_useful_columns():
    model = lw.RandomForestRegressor(20, max_features="sqrt", random_state=0).fit(X, y)
    assert_allclose(np.mean([tree.predict(QUERIES) for tree in model.estimators_], axis=0), model.predict(QUERIES))
    assert set(np.argsort(model.feature_importances_)[-3:]) == {0, 3, 5}


def test_large_whole_weights_leave_rows_out_of_the_bag():
    weights = np.random.default_rng(0).integers(50, 500, len(y))
    assert lw.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y, weights).oob_score_ > 0.85


def test_numbers_held_as_objects_are_numbers():
    model = lw.DecisionTreeRegressor().fit(pd.DataFrame(X).astype(object), y)
    assert_array_equal(model.predict(QUERIES), lw.DecisionTreeRegressor().fit(X, y).predict(QUERIES))


def test_boosting_that_diverges_says_so():
    with pytest.raises(lw.DivergenceError, match="learning rate"):
        lw.HistGradientBoostingRegressor(learning_rate=10.0).fit(X, y)


def test_bagging_a_foreign_regressor():
    assert error(lw.BaggingRegressor(svm.SVR(), 3, random_state=0)) < 0.5


def test_boosting_equals_scikit_learn_where_bins_are_exact():
    coarse = X.round(1)
    ours, theirs = (
        home.HistGradientBoostingRegressor(max_iter=15, l2_regularization=2).fit(coarse, y).predict(coarse)
        for home in (lw, ensemble)
    )
    assert_allclose(ours, theirs, atol=1e-5)


def test_too_few_rows_to_split_gives_the_mean_at_every_round():
    model = lw.HistGradientBoostingRegressor().fit(X[:30], y[:30] + 100)
    assert_allclose(list(model.staged_predict(QUERIES[:3])), np.full((100, 3), y[:30].mean() + 100), rtol=1e-12)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantile_loss_covers_its_share(level):
    X, y = curved(8000, 3, noise=1)
    model = lw.HistGradientBoostingRegressor("quantile", quantile=level, max_leaf_nodes=8).fit(X[:5000], y[:5000])
    assert np.mean(y[5000:] < model.predict(X[5000:])) == pytest.approx(level, abs=0.03)


def test_a_leaf_holds_the_weighted_median():
    random = np.random.default_rng(0)
    side, y, counts = (
        np.arange(60)[:, None] % 2,
        random.integers(0, 9, 60) + np.arange(60) % 2 * 20,
        random.integers(1, 4, 60),
    )
    model = lw.HistGradientBoostingRegressor("absolute_error", max_iter=1, learning_rate=1, min_samples_leaf=1).fit(
        side, y, counts
    )
    assert_allclose(model.predict([[0], [1]]), [np.median(y[k::2].repeat(counts[k::2])) for k in (0, 1)])


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_ignore_outliers(loss):
    spoiled = y + 200 * (np.arange(len(y)) % 50 == 0)
    assert (
        lw.metrics.rmse(ACTUAL, lw.HistGradientBoostingRegressor(loss, max_iter=200).fit(X, spoiled).predict(QUERIES))
        < 0.6
    )


@pytest.mark.parametrize(
    "options", [{}, {"loss": "absolute_error"}, {"max_thresholds": 1, "subsample": 0.6, "max_features": 0.5}], ids=str
)
def test_monotonic_constraints_hold_everywhere(options):
    model = lw.HistGradientBoostingRegressor(monotonic_cst=[1, 0, 0, 0, 0, -1], random_state=0, **options).fit(X, y)
    for column, sign in ((0, 1), (5, -1)):
        rows = QUERIES[:50].repeat(60, axis=0)
        rows[:, column] = np.tile(np.linspace(-4, 4, 60), 50)
        steps = sign * np.diff(model.predict(rows).reshape(50, 60))
        assert steps.min() >= -1e-12 and steps.max() > 0


def test_threads_do_not_change_a_sampled_quantile_model():
    X, y = curved(30_000, 8)
    weights = np.random.default_rng(0).random(len(y))
    models = (
        lw.HistGradientBoostingRegressor(
            "quantile", quantile=0.3, subsample=0.7, max_iter=12, random_state=0, n_jobs=jobs
        )
        for jobs in (1, 2)
    )
    assert_array_equal(*(model.fit(X, y, weights).predict(X[:500]) for model in models))


def test_early_stopping_keeps_the_best_round():
    model = lw.HistGradientBoostingRegressor(max_iter=2000, early_stopping=True, random_state=0).fit(
        *curved(1500, noise=2)
    )
    assert model.n_iter_ == np.argmax(model.validation_score_) < 100


@pytest.mark.parametrize("levels", [50, 800])
def test_a_useless_category_of_many_levels_does_little_harm(levels):
    labels = np.random.default_rng(0).integers(levels, size=(2, len(y))).astype(str)
    model = lw.HistGradientBoostingRegressor().fit(pd.DataFrame(X).add_prefix("x").assign(code=labels[0]), y)
    predicted = model.predict(pd.DataFrame(QUERIES).add_prefix("x").assign(code=labels[1]))
    assert lw.metrics.rmse(ACTUAL, predicted) < 1.06 * error(lw.HistGradientBoostingRegressor())


def test_a_model_tree_finds_pieces_of_lines_and_is_clamped_beyond_them():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    y = np.where(X[:, 0] > 0, 5 + 3 * X[:, 1], -2 * X[:, 2])
    model = lw.ModelTreeRegressor().fit(X[:700], y[:700])
    assert np.median(np.abs(model.predict(X[700:]) - y[700:])) < 0.05
    assert 8 < model.predict([[0.5, 1e6, 0]])[0] < 9


@pytest.mark.parametrize("seed", range(3))
def test_a_model_tree_finds_an_interaction_of_columns_that_do_nothing_alone(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(17_000, 14))
    truth = 3 * np.sin(X[:, 0] * X[:, 1]) + 2 * np.abs(X[:, 2]) + X[:, 13]
    model = lw.ModelTreeRegressor().fit(X[2000:], truth[2000:] + random.normal(size=15_000))
    assert lw.metrics.rmse(truth[:2000], model.predict(X[:2000])) < 0.5  # without the interaction it would be 1.5


def test_a_model_tree_keeps_a_lesser_column_beside_a_dominant_one():
    X = np.random.default_rng(0).normal(size=(9000, 4))
    y = 60 * np.sin(X[:, 0]) + 6 * (X[:, 1] > 0)
    model = lw.ModelTreeRegressor().fit(X[1000:], y[1000:])
    assert lw.metrics.mae(y[:1000], model.predict(X[:1000])) < 0.5  # a line in place of the step would miss by 1.5


def test_small_leaves_do_not_clamp_a_line():
    X = np.random.default_rng(0).uniform(size=(200, 5))
    model = lw.ModelTreeRegressor(pruning=0).fit(X[:120], X[:120, 0])
    assert_allclose(model.predict(X[120:]), X[120:, 0], atol=0.01)


def test_removing_trends_leaves_each_side_the_residuals_of_its_weighted_line():
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    targets = y.copy()
    stump = grow(TreeColumns.of(X), targets, weights, Limits(depth=1, removes_trends=True))
    x = X[:, column_of(stump.test[0])]
    leaves = stump.forest().leaves(X)
    for leaf in (1, 2):
        rows = leaves == leaf
        _, (squared_error,), *_ = np.polyfit(x[rows], y[rows], 1, w=np.sqrt(weights[rows]), full=True)
        assert_allclose(stump.loss[leaf], squared_error)
    assert_array_equal(targets, y)


def test_a_model_tree_of_a_line_is_pruned_to_almost_nothing():
    X, y = straight(2000)
    assert (
        lw.ModelTreeRegressor(1).fit(X, y).get_n_leaves()
        < lw.ModelTreeRegressor(1, pruning=0).fit(X, y).get_n_leaves() / 4
    )


@pytest.mark.parametrize("columns", [20, 300])
def test_the_root_of_a_model_tree_is_ridge_on_standardised_columns(columns):
    X, y = straight(60, columns)
    X = X * np.geomspace(1e-3, 1e3, columns) + 5
    standardised = preprocessing.scale(X)
    expected = linear_model.Ridge(0.01 + columns**2 / 60).fit(standardised, y).predict(standardised)
    assert_allclose(lw.ModelTreeRegressor(1).fit(X, y).state_.root.predict(X), expected)


def test_a_wide_model_tree_takes_linear_memory():
    X, y = straight(40, 2000)
    lw.ModelTreeRegressor().fit(X[:, :600], y)  # compile first
    tracemalloc.start()
    lw.ModelTreeRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes  # one matrix of columns by columns is 50 times X


def test_the_neighbour_correction_removes_training_residuals():
    assert_allclose(lw.ModelTreeRegressor(n_neighbors=3).fit(X, y).predict(X), y, atol=1e-9)


def test_servo(public):
    assert lw.compare(public / "files" / "servo.arff", "class", method="model-tree", folds=10).estimate.mae <= 0.45
