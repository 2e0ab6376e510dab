"""The parts of boosting that a fitted model's accuracy would not show to be wrong."""

import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from simulated import curved

import leastwise as lw
from leastwise.methods import weighted
from leastwise.methods.trees.boosting import booster, crew, rounds
from leastwise.methods.trees.boosting.binning import MISSING_BIN, Bins
from leastwise.methods.trees.boosting.quickselect import WEIGHTED_VALUE, weighted_quantile
from leastwise.methods.trees.boosting.workspace import Member
from leastwise.runtime import barrier, teams


def awkward_rows():
    """A category in the first column, gaps everywhere, and unequal weights."""
    random = np.random.default_rng(0)
    X, y = curved(601, 5)
    X[:, 0] = np.digitize(X[:, 0], np.linspace(-2, 2, 20))
    X[random.random(X.shape) < 0.1] = np.nan
    return X, y, random.uniform(0.1, 2, len(y))


def test_a_bin_holds_the_values_between_its_edges():
    X, _, weights = awkward_rows()
    bins = Bins.of(X, weights, most=16)
    for values, edges, codes in zip(X.T, bins.edges, bins.codes(X).T, strict=True):
        expected = np.where(np.isnan(values), MISSING_BIN, 1 + np.searchsorted(edges[1:], values))
        assert_array_equal(codes, expected)


def test_a_heavily_repeated_value_leaves_the_other_bins_to_the_rest():
    X = np.append(np.zeros(910), np.arange(1, 91)).reshape(-1, 1)
    codes = Bins.of(X, np.ones(len(X)), most=10).codes(X)
    assert np.bincount(codes[:, 0]).tolist() == [0, 910] + [10] * 9


def test_quickselect_gives_the_quantile_that_sorting_does():
    select = numba.njit(lambda sample, level: weighted_quantile(sample, len(sample), level))
    random = np.random.default_rng(0)
    for size in range(1, 60):
        values = random.integers(0, 12, size).astype(float)
        weights = random.integers(1, 4, size).astype(float)
        for level in (0.1, 0.25, 0.5, 0.9):
            sample = np.empty(size, WEIGHTED_VALUE)
            sample["value"] = values
            sample["weight"] = weights
            assert select(sample, level) == weighted.quantile(values, weights, level)


LOSSES = ["squared_error", "absolute_error", "huber", "poisson"]


def predictions_of(loss, rounds, n_jobs):
    X, y, weights = awkward_rows()
    model = lw.HistGradientBoostingRegressor(
        loss, max_iter=rounds, subsample=0.7, max_features=0.6, categorical_features=[0], random_state=0, n_jobs=n_jobs
    )
    return model.fit(X, np.abs(y), weights).predict(X)


def test_a_table_too_large_to_copy_by_column_gets_the_same_trees(monkeypatch):
    copied = predictions_of("squared_error", rounds=5, n_jobs=1)
    monkeypatch.setattr("leastwise.methods.trees.boosting.inputs._MOST_COPIED_BYTES", 0)
    assert_array_equal(predictions_of("squared_error", rounds=5, n_jobs=1), copied)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_team_with_uneven_shares_grows_the_trees_of_one_thread(monkeypatch, lost_seconds, loss):
    monkeypatch.setattr(barrier, "GRACE", 10**12)
    assert_array_equal(predictions_of(loss, rounds=3, n_jobs=3), predictions_of(loss, rounds=3, n_jobs=1))
    assert not lost_seconds


@pytest.mark.parametrize("loss", LOSSES)
def test_rounds_that_a_team_abandons_are_grown_again(monkeypatch, lost_seconds, loss):
    alone = predictions_of(loss, rounds=40, n_jobs=1)
    sizes = itertools.cycle([4, 3, 3, 2, 2, 1])  # four on three threads cannot meet, however idle the machine is
    monkeypatch.setattr(teams, "affordable_size", lambda: next(sizes))
    monkeypatch.setattr(booster, "_ROUNDS_PER_CALL", 3)
    monkeypatch.setattr(barrier, "GRACE", 0)
    assert_array_equal(predictions_of(loss, rounds=40, n_jobs=3), alone)
    assert lost_seconds


@pytest.mark.parametrize("failing_rank", [0, 1])
def test_a_members_failure_is_raised_and_leaves_no_thread_spinning(monkeypatch, lost_seconds, failing_rank):
    def boost(*arguments):
        member = next(argument for argument in arguments if isinstance(argument, Member))
        if member.rank == failing_rank:
            raise KeyboardInterrupt
        return rounds.boost(*arguments)

    monkeypatch.setattr(crew, "boost", boost)
    with pytest.raises(KeyboardInterrupt):
        predictions_of("squared_error", rounds=3, n_jobs=2)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_trees_whose_bag_is_empty_change_nothing(loss):
    X, y = curved(50)
    model = lw.HistGradientBoostingRegressor(loss, max_iter=3, subsample=1e-9, random_state=0).fit(X, y)
    start = y.mean() if loss == "squared_error" else np.median(y)
    assert model.predict(X) == pytest.approx(start)


def test_importances_leave_out_the_rounds_that_early_stopping_discards():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = X[:, 0] + np.random.default_rng(1).normal(size=400)
    short, long = (
        lw.HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=patience, random_state=0).fit(X, y)
        for patience in (20, 60)
    )
    assert short.n_iter_ == long.n_iter_
    assert_array_equal(short.feature_importances_, long.feature_importances_)


def test_huber_stops_early_on_pure_noise():
    random = np.random.default_rng(0)
    model = lw.HistGradientBoostingRegressor("huber", early_stopping=True, min_samples_leaf=1, random_state=0)
    assert model.fit(random.normal(size=(600, 20)), random.normal(size=600)).n_iter_ < 10
