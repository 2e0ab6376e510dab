"""Boosting through a link."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor as TheirBoosting

import leastwise as lw
from leastwise.errors import DivergenceError
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, Tweedie
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting

FAMILIES = [POISSON, Tweedie(power=1.3), GAMMA, BINOMIAL]
LOSSES = ["poisson", "gamma"]


def shares(n_rows=400):
    """Targets that every family supports, on columns of few values, with unequal weights."""
    random = np.random.default_rng(0)
    X = random.integers(0, 8, (n_rows, 3)).astype(float)
    return X, random.beta(1 + X[:, 0], 9 + X[:, 1]), random.uniform(0.2, 3, n_rows)


def boosted(X, y, weights, rounds, **settings):
    bins = Bins.of(X, weights)
    booster = Booster(bins, bins.codes(X), y, weights, Boosting(**settings))
    booster.advance(rounds)
    return booster.forest()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_leaf_takes_the_newton_step_of_its_deviance(family):
    X, y, weights = shares()
    forest = boosted(X, y, weights, rounds=2, loss=family, rate=1, leaves=4)
    before, after = forest.staged(X, np.array([1, 2]))
    leaves = forest.leaves(X)
    for leaf in np.unique(leaves):
        own = leaves == leaf
        nudge = 1e-4
        below, at, above = (
            family.deviance(y[own], family.link.mean(before[own] + change)) @ weights[own]
            for change in (-nudge, 0, nudge)
        )
        step = nudge * (below - above) / 2 / (above - 2 * at + below)
        assert_allclose((after - before)[own], step, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_group_ends_at_its_weighted_mean(family):
    X, y, weights = shares()
    groups = X[:, 0].astype(int)
    forest = boosted(X[:, :1], y, weights, rounds=30, loss=family, rate=0.5)
    means = np.bincount(groups, weights * y) / np.bincount(groups, weights)
    assert_allclose(family.link.mean(forest.predict(X[:, :1])), means[groups], rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES[:3])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_the_target_changes_no_tree(family, unit):
    X, y, weights = shares()
    usual, other = (boosted(X, target, weights, rounds=5, loss=family, l2=20).predict(X) for target in (y, y * unit))
    assert_allclose(other - np.log(unit), usual, atol=1e-6)


@pytest.mark.parametrize("family", [POISSON, Tweedie(power=1.9), BINOMIAL])
@pytest.mark.parametrize("events", [0, 1, 200, 400])
def test_leaves_of_nothing_but_zeros_or_ones_stay_finite(family, events):
    X = np.arange(400.0)[:, None]
    y = (X[:, 0] < events).astype(float)
    forest = boosted(X, y, np.ones(400), rounds=300, loss=family, rate=1, leaf_size=1, row_share=0.8)
    assert family.link.mean(forest.predict(X)).mean() == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("loss", LOSSES)
def test_predictions_are_scikit_learns(loss):
    X, y, weights = shares()
    y += 0.2  # so that no step is long enough to be bounded
    settings = {"loss": loss, "max_iter": 10, "max_leaf_nodes": 5, "l2_regularization": 3.0}
    ours = lw.HistGradientBoostingRegressor(**settings).fit(X, y, weights)
    assert_allclose(ours.predict(X), TheirBoosting(**settings).fit(X, y, weights).predict(X), rtol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_staged_predictions_and_held_out_losses_are_those_of_means(loss):
    X, y, weights = shares()
    model = lw.HistGradientBoostingRegressor(loss, early_stopping=True, random_state=0).fit(X, y, weights)
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert 1 < model.n_iter_ < model.max_iter
    assert model.validation_score_[0] * 0.7 < model.validation_score_.max() < 0


def test_a_curve_of_rounds_scores_means():
    X, y, _ = shares()
    model = lw.HistGradientBoostingRegressor("gamma", max_iter=3)
    path = model._path(model._data(X, y, None), "max_iter", [3, 1])
    assert_array_equal(path.predict(X)[0], model.fit(X, y).predict(X))
    assert_array_equal(path.state(0).predict(X), model.predict(X))


def test_a_monotone_column_is_obeyed():
    X, y, weights = shares()
    model = lw.HistGradientBoostingRegressor("poisson", monotonic_cst=[0, 0, 1], min_samples_leaf=2).fit(X, y, weights)
    by_value = [model.predict(np.column_stack([X[:, :2], np.full(len(X), value)])) for value in range(8)]
    assert (np.diff(by_value, axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, -2, 3], "zero or more, but it has -2"),
        ("poisson", [0, 0, 0], "a value above zero"),
        ("gamma", [1, 0, 3], "above zero, but it has 0"),
    ],
)
def test_a_target_outside_the_support_is_refused(loss, y, message):
    with pytest.raises(lw.InputError, match=message):
        lw.HistGradientBoostingRegressor(loss).fit([[1], [2], [3]], y)


def test_a_rate_that_diverges_is_reported():
    X, y, _ = shares()
    with pytest.raises(DivergenceError):
        lw.HistGradientBoostingRegressor("poisson", learning_rate=30).fit(X, y)
