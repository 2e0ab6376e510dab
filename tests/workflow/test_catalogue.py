"""What every method of the catalogue promises the comparison, and what happens to one that breaks a promise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import curved, frame, houses, straight

import leastwise as lw
from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import Shape
from leastwise.features.encoding import LINEAR, SCALED
from leastwise.features.learning import count_features, own_columns
from leastwise.methods.state import Path
from leastwise.search.fitting import fit_variant
from leastwise.study.study import EVERYTHING

# Those of forecasts have tests of their own.
METHODS = {name: method for name, method in CATALOGUE.items() if method.needs != "history"}
TABLES = {
    "mixed": houses(240).rename(columns={"price": "y"}),
    # Early stretches of time have fewer rows than columns, and late ones more.
    "as wide as a fold is long": frame(*straight(60, 30)),
}


def timed(table):
    return table.assign(day=pd.date_range("2022-01-01", periods=len(table)))


def trials_of(method, table, **options):
    findings = lw.compare(table, "y", method=[method, "baseline"], effort="quick", **options)._findings
    return findings.study, findings.contenders[method].trials


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("method", METHODS)
def test_each_point_of_a_path_predicts_as_its_saved_state(method, metric):
    study, trials = trials_of(method, timed(TABLES["mixed"]), time="day", metric=metric)
    new_rows = study.training.raw[::3] * [1.1, 1, 1, 1, -1, 1]
    for fitted in [fit for trial in trials for fit in (trial.fits[-1], fit_variant(study, trial.variant, EVERYTHING))]:
        X, path = fitted.encoder(new_rows), fitted.path
        from_states = np.array([path.state(point).predict(X) for point in range(len(path.settings))])
        assert_allclose(path.predict(X), from_states, rtol=0, atol=1e-6 * np.abs(from_states).max())


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"polynomial"}))  # it has too many terms for these rows
def test_settings_do_not_depend_on_the_fold(method):
    study, trials = trials_of(method, timed(TABLES["as wide as a fold is long"]), time="day")
    for trial in trials:
        for fit in trial.fits:
            assert_array_equal(fit.path.settings, fit_variant(study, trial.variant, EVERYTHING).path.settings)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.extrapolates])
def test_a_method_said_to_interpolate_stays_within_the_targets(method):
    X, y = straight(150, 3, noise=0)
    table = timed(frame(X, y))
    predicted = lw.compare(table, "y", method=method, time="day").model.predict(timed(frame(3 * X, y)))
    assert y.min() <= predicted.min()
    assert predicted.max() <= y.max()


@pytest.mark.parametrize("method", ["kernel", "boosting"])
def test_a_method_that_can_overshoot_is_not_said_to_interpolate(method):
    X = np.random.default_rng(0).uniform(size=(400, 3))
    X = X[X.sum(axis=1) < 2]
    result = lw.compare(frame(X, X.sum(axis=1)), "y", method=method)
    assert result.model.predict({"x0": 0.95, "x1": 0.95, "x2": 0.95})[0] > 2
    assert result.leaderboard[0].extrapolates


def settings_of_the_fold(path, data):
    return replace(path, settings=np.asarray(path.settings) + data.sample.plain_y.mean())


def one_row_short(path, data):
    return replace(path, shortcut=lambda X: path.predict(X)[:, 1:])


def without_states(path, data):
    return Path(path.settings, lambda index: 1 / 0, path.predict)


def only_on_folds(path, data):
    return 1 / 0 if data.conditions.is_final else path


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (settings_of_the_fold, "its settings changed with the training rows"),
        (one_row_short, "it did not predict every row at every setting"),
        (without_states, "ZeroDivisionError: division by zero"),
        (only_on_folds, "ZeroDivisionError: division by zero"),
    ],
)
def test_a_method_that_breaks_a_contract_is_a_listed_failure(monkeypatch, spoil, reason):
    ridge = CATALOGUE["ridge"]
    monkeypatch.setitem(
        CATALOGUE, "ridge", replace(ridge, fit=lambda data, settings: spoil(ridge.fit(data, settings), data))
    )
    table = timed(frame(*straight(200, 4, noise=0.01)))
    result = lw.compare(table, "y", method=["ridge", "knn"], time="day")
    assert result.leaderboard.skipped == {"ridge": reason}
    assert result.model.summary.weights == {"knn": 1}


@pytest.mark.parametrize("encoding", [LINEAR, SCALED])
def test_plans_count_the_features_that_are_really_made(encoding):
    table = timed(houses(300)).assign(street=[f"s{k % 90}" for k in range(300)], hollow=[None, 1.0, 2.0] * 100)
    study = lw.compare(table, "price", method="baseline")._findings.study
    schema, raw = study.training.schema, study.training.raw
    assert (
        count_features(encoding, own_columns(schema, raw))
        == replace(study.on_rows(np.arange(300)), encoding=encoding).X.shape[1]
    )


def test_gaps_do_not_blow_up_a_polynomial():
    X, y = curved(600, 3)
    X[[0, 1, 10, 11, 20, 21], [0, 0, 1, 1, 2, 2]] = np.nan
    study, [trial] = trials_of("polynomial", frame(X, y))
    assert Shape.of(study.training.schema, study.training.raw, 500, 100).linear_width == 6
    assert len(trial.fits[0].path.state(-1).basis) <= 450 / 2
