"""`to_shap`, in the real package, on simulated rows."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose

import leastwise as lw

RANDOM = np.random.default_rng(0)
FULL = 1 + 1e-9 * RANDOM.uniform(size=(200, 3))  # single precision cannot tell these apart
y = np.exp(1e9 * (FULL - 1) @ [1, -1, 0.5] + 0.2 * RANDOM.normal(size=200))
X = np.where(RANDOM.uniform(size=FULL.shape) < [0.2, 0.1, 0], np.nan, FULL)
WEIGHTS = RANDOM.uniform(0.2, 3, 200)
MODELS = [
    lw.DecisionTreeRegressor(),
    lw.DecisionTreeRegressor(min_samples_leaf=200),
    lw.RandomForestRegressor(4, random_state=0),
    lw.ExtraTreesRegressor(4, random_state=0),
    lw.BaggingRegressor(n_estimators=4, max_features=2, random_state=0),
    lw.BaggingRegressor(lw.HistGradientBoostingRegressor(max_iter=3), 3, bootstrap_features=True, random_state=0),
    lw.HistGradientBoostingRegressor(max_iter=10, subsample=0.5, early_stopping=True, random_state=0),
    lw.HistGradientBoostingRegressor("poisson", max_iter=10),
]


def total(form, rows):
    explainer = shap.TreeExplainer(form)
    return explainer.shap_values(rows).sum(axis=1) + explainer.expected_value


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_values_of_a_loaded_model_add_up(model, tmp_path):
    lw.save(model.fit(X, y, WEIGHTS), tmp_path / "model.lwm")
    form = lw.load(tmp_path / "model.lwm").to_shap()
    thresholds = np.concatenate([tree["thresholds"][tree["features"] >= 0] for tree in form["trees"]])
    at_thresholds = np.tile(thresholds[np.isfinite(thresholds), None], 3)
    rows = np.vstack([X, at_thresholds, np.nextafter(at_thresholds, 2), np.full(3, np.nan)])
    predicted = model.predict(rows)
    is_linked = getattr(model, "loss", None) == "poisson"
    assert_allclose(total(form, rows), np.log(predicted) if is_linked else predicted, rtol=0, atol=1e-12)


def test_several_targets_add_up():
    model = lw.RandomForestRegressor(3, random_state=0).fit(X, np.column_stack([y, np.sin(y)]))
    assert_allclose(total(model.to_shap(), X), model.predict(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("weights", [np.full(200, 3.0), WEIGHTS])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_boosting_keeps_each_leafs_training_weight(loss, weights):
    model = lw.HistGradientBoostingRegressor(loss, max_iter=2, subsample=0.7, warm_start=True).fit(X, y, weights)
    last = model.set_params(max_iter=4).fit(X, y, weights).to_shap()["trees"][-1]
    leaves = getattr(model.state_, "predictor", model.state_).leaves(X)
    assert_allclose(last["node_sample_weight"][leaves], np.bincount(leaves, weights)[leaves])
    assert_allclose(last["node_sample_weight"][0], weights.sum())


def test_the_values_are_shapleys():
    """On a full grid whose weights are a product, the columns are independent, and a tree can fit every cell."""
    grid = np.indices((2, 3, 2)).reshape(3, -1).T
    weights = np.array([1, 3])[grid[:, 0]] * np.array([2, 1, 5])[grid[:, 1]] * np.array([4, 1])[grid[:, 2]]
    targets = y[: len(grid)]
    model = lw.DecisionTreeRegressor().fit(grid, targets, weights)

    def mean_given(row, known):
        agree = (grid[:, known] == row[known]).all(axis=1)
        return np.average(targets[agree], weights=weights[agree])

    expected = np.zeros(grid.shape)
    orders = list(map(list, permutations(range(3))))
    for values, row in zip(expected, grid, strict=True):
        for order in orders:
            values[order] += np.diff([mean_given(row, order[:count]) for count in range(4)]) / len(orders)
    assert_allclose(shap.TreeExplainer(model.to_shap()).shap_values(grid), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_levels", [4, 100])
def test_a_split_of_a_category_is_refused(n_levels):
    codes = np.arange(200) % n_levels
    model = lw.DecisionTreeRegressor().fit(pd.DataFrame({"town": codes.astype(str)}), codes)
    with pytest.raises(lw.InputError, match="levels of 'town'"):
        model.to_shap()


@pytest.mark.parametrize(("member", "words"), [(lw.Ridge(), "a Ridge is none"), (MODELS[-1], "through a link")])
def test_bagging_that_is_no_sum_of_trees_is_refused(member, words):
    with pytest.raises(lw.InputError, match=words):
        lw.BaggingRegressor(member, 2).fit(FULL, y).to_shap()


@pytest.mark.parametrize("name", ["RandomForestRegressor", "HistGradientBoostingRegressor", "BaggingRegressor"])
def test_an_older_file_says_what_it_lacks(name):
    model = lw.load(Path(__file__).parents[1] / "store" / "released" / f"{name}.lwm")
    with pytest.raises(lw.InputError, match="saved without"):
        model.to_shap()
