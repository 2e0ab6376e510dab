"""Quantiles, and the intervals of counts, costs and shares, against the distributions that the rows were drawn from."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from simulated import frame, houses

import leastwise as lw
from leastwise.model.intervals import conformal_quantile
from leastwise.workflow import loading

RELEASED = Path(__file__).parents[1] / "store" / "released"
PROBABILITIES = [0.05, 0.25, 0.5, 0.75, 0.95]
NAMES = ["q0.05", "q0.25", "q0.5", "q0.75", "q0.95"]
TRAINING_ROWS, NEW_ROWS = 4000, 10_000


def predicted(table, method="linear", **options):
    model = lw.compare(table[:TRAINING_ROWS], "y", method=method, effort="quick", **options).model
    return model.predict_table(table[TRAINING_ROWS:], quantiles=PROBABILITIES)


def uniform_column():
    return np.random.default_rng(0).uniform(size=(TRAINING_ROWS + NEW_ROWS, 1))


def counts(mean, random):
    return random.poisson(mean)


def overdispersed_counts(mean, random):
    return random.poisson(mean * random.gamma(2, 1 / 2, mean.shape))


def costs(mean_claims, random):
    return random.gamma(2 * random.poisson(mean_claims), 250)


@given(st.integers(1, 60), st.floats(0.001, 0.999).filter(lambda probability: probability != 0.5))
def test_a_new_score_passes_a_quantile_no_more_often_than_it_should(n, probability):
    bound = conformal_quantile(np.arange(n, dtype=float), probability)
    places = np.arange(n + 1) - 0.5  # a new score is as likely to take each
    passed = np.mean(places > bound) if probability > 0.5 else np.mean(places < bound)
    tail = min(probability, 1 - probability)
    assert tail - 1 / (n + 1) - 1e-9 < passed <= tail + 1e-9


def test_quantiles_follow_a_skew_that_changes_with_the_prediction():
    X = uniform_column()
    noise = np.random.default_rng(1).exponential(size=len(X)) - 1
    found = predicted(frame(X, 30 * X[:, 0] + np.where(X[:, 0] > 0.5, noise, -noise)))
    for side in (found[found.x0 < 0.4], found[found.x0 > 0.6]):
        assert_allclose(side[NAMES].ge(side.y, axis=0).mean(), PROBABILITIES, atol=0.03)


@pytest.mark.parametrize(("level", "low", "high"), [(0.9, 0.05, 0.95), (0.8, 0.1, 0.9)])
def test_an_interval_lies_between_two_quantiles(compared, level, low, high):
    rows = houses(50, seed=1)
    rows.loc[:10, "area"] = np.nan
    found = compared.model.predict_table(rows, level, [low, high])
    assert_array_equal(found[["lower", "upper"]], found[[f"q{low}", f"q{high}"]])


@pytest.mark.parametrize("family", [None, "tweedie"])
def test_the_median_is_zero_where_most_costs_are(family):
    X = uniform_column()
    claims = np.exp(5 * X[:, 0] - 4)
    found = predicted(frame(X, costs(claims, np.random.default_rng(1))), family=family)
    chance_of_zero = np.exp(-claims[TRAINING_ROWS:])
    assert (found["q0.5"][chance_of_zero > 0.65] == 0).all()
    assert (found["q0.5"][chance_of_zero < 0.3] > 0).all()


def test_quantiles_of_small_counts_are_the_poissons():
    X = uniform_column()
    mean = np.exp(5 * X[:, 0] - 4)
    found = predicted(frame(X, counts(mean, np.random.default_rng(1))), "boosting", family="poisson")
    exact = stats.poisson.ppf(PROBABILITIES, mean[TRAINING_ROWS:, None])
    assert np.mean(found[NAMES] == exact) > 0.9
    assert np.abs(found[NAMES] - exact).max(axis=None) <= 1


def test_quantiles_of_yes_or_no_are_one_or_the_other():
    X = uniform_column()
    chance = 1 / (1 + np.exp(4 - 8 * X[:, 0]))
    found = predicted(frame(X, np.random.default_rng(1).binomial(1, chance)), family="binomial")
    assert np.isin(found[NAMES], [0, 1]).all()
    assert np.mean(found[NAMES] == stats.bernoulli.ppf(PROBABILITIES, chance[TRAINING_ROWS:, None])) > 0.95


@pytest.mark.parametrize("family", ["gamma", "binomial"])
def test_intervals_follow_the_familys_variance(family):
    X = uniform_column()
    random = np.random.default_rng(1)
    odds = np.exp(6 * X[:, 0] - 3)
    y = random.gamma(3, odds) if family == "gamma" else random.beta(40 * odds / (1 + odds), 40 / (1 + odds))
    found = predicted(frame(X, y), "boosting", family=family)
    coverage = found.y.between(found.lower, found.upper).groupby(pd.qcut(found.x0, 5)).mean()
    assert_allclose(coverage, 0.9, atol=0.035)


@pytest.mark.parametrize("rate", [0.02, 1])
@pytest.mark.parametrize("draw", [counts, overdispersed_counts, costs])
def test_intervals_follow_the_exposure(draw, rate):
    X = uniform_column()
    random = np.random.default_rng(1)
    exposure = 1000 ** random.uniform(size=len(X))
    mean = rate * exposure * np.exp(2 * X[:, 0] - 1)
    found = predicted(frame(X, draw(mean, random)).assign(years=exposure), "boosting", exposure="years")
    true_lower, true_upper = np.quantile(draw(np.tile(mean[TRAINING_ROWS:], (200, 1)), random), [0.05, 0.95], axis=0)

    figures = {
        "coverage": found.y.between(found.lower, found.upper),
        "width": found.upper - found.lower,
        "true_width": true_upper - true_lower,
    }
    by_fifth = pd.DataFrame(figures).groupby(pd.qcut(found.years, 5)).mean()
    assert by_fifth.coverage.min() >= 0.87
    assert (by_fifth.width / by_fifth.true_width).max() < 1.4


@pytest.mark.parametrize("family", ["poisson", "normal"])
def test_no_exposure_gives_zero(family):
    random = np.random.default_rng(0)
    years = random.uniform(1, 50, 15)
    table = pd.DataFrame({"x": random.normal(size=15), "years": years, "y": random.poisson(years)})
    model = lw.compare(table, "y", method="linear", exposure="years", family=family).model
    found = model.predict_table(pd.DataFrame({"x": [0, np.nan], "years": 0}), quantiles=[0.01, 0.5, 0.99])
    assert_array_equal(found[["prediction", "lower", "upper", "q0.01", "q0.5", "q0.99"]], 0)


@pytest.mark.parametrize("family", ["poisson", "tweedie", "normal"])
def test_intervals_shrink_with_an_exposure_below_those_learned(family):
    random = np.random.default_rng(0)
    years = 3 * 1000 ** random.uniform(size=60)
    y = random.poisson(0.3 * years * random.gamma(years / 3, 3 / years))
    table = pd.DataFrame({"x": random.normal(size=60), "years": years, "y": y})
    model = lw.compare(table, "y", method="linear", exposure="years", family=family).model
    found = model.predict_table(pd.DataFrame({"x": 0, "years": [1e-8, 1e-4, 0.01, 1, 3]}))
    assert found.upper.is_monotonic_increasing
    assert (found.upper[:3] < [0.01, 0.1, 1]).all()


@pytest.mark.parametrize("family", ["poisson", "tweedie", "normal"])
def test_intervals_stay_in_proportion_far_above_the_exposures_learned(family):
    random = np.random.default_rng(0)
    years = random.uniform(0.1, 1, 2000)
    table = pd.DataFrame({"x": random.normal(size=2000), "years": years, "y": random.poisson(years)})
    model = lw.compare(table, "y", method="linear", exposure="years", family=family).model
    found = model.predict_table(pd.DataFrame({"x": 0, "years": [1e3, 1e6, 1e9]}))
    assert (found.lower / found.prediction).between(0.3, 0.99).all()
    assert (found.upper / found.prediction).between(1.01, 2).all()


def shares(correlation=0.0):
    X = uniform_column()
    random = np.random.default_rng(1)
    trials = np.rint(1000 ** random.uniform(size=len(X))).astype(int)
    chance = 1 / (1 + np.exp(2 - 3 * X[:, 0]))
    if correlation:
        chance = random.beta(chance * (1 / correlation - 1), (1 - chance) * (1 / correlation - 1))
    return frame(X, random.binomial(trials, chance) / trials).assign(trials=trials)


@pytest.mark.parametrize("stream_from", [0, 10**9])
@pytest.mark.parametrize("correlation", [0, 0.05])
def test_intervals_follow_the_trials(correlation, stream_from, monkeypatch):
    monkeypatch.setitem(loading.STREAM_FROM, "linear", stream_from)
    found = predicted(shares(correlation), family="binomial", weight="trials")
    coverage = found.y.between(found.lower, found.upper).groupby(pd.qcut(found.trials, 5)).mean().to_numpy()
    assert coverage.min() >= 0.87
    assert coverage[-2:].max() <= 0.94  # with fewer trials, whole successes cover more than the level
    single = found[found.trials == 1]
    assert np.isin(single[NAMES], [0, 1]).all()
    assert np.mean(single[NAMES] == stats.bernoulli.ppf(PROBABILITIES, single[["prediction"]])) > 0.85


@pytest.fixture(scope="module")
def model_of_shares():
    return lw.compare(shares()[:1000], "y", method="linear", family="binomial", weight="trials").model


def test_unknown_trials_are_typical(model_of_shares):
    typical = model_of_shares.intervals.trials.typical
    given = model_of_shares.predict_table(pd.DataFrame({"x0": 0.5, "trials": [typical, np.nan, 0, -1]}))
    without = model_of_shares.predict_table(pd.DataFrame({"x0": [0.5] * 4}))
    assert 20 < typical < 50
    assert_array_equal(given[["lower", "upper"]], without[["lower", "upper"]])


def test_every_route_reads_the_trials(model_of_shares, run, tmp_path):
    rows = shares()[-200:].assign(alike=1)
    expected = model_of_shares.predict_table(rows)
    lw.save(model_of_shares, tmp_path / "m.lwm")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    _, out, _ = run("predict", "m.lwm", "rows.csv")
    assert_allclose(pd.read_csv(io.StringIO(out)).upper, expected.upper, rtol=1e-5)
    coverage = expected.y.between(expected.lower, expected.upper).mean()
    assert lw.evaluate(model_of_shares, rows, weight="alike").coverage == pytest.approx(coverage)
    dd = pytest.importorskip("dask.dataframe")
    assert_allclose(model_of_shares.predict_table(dd.from_pandas(rows, npartitions=2)).upper.compute(), expected.upper)


def test_a_table_sorted_by_its_target_does_not_sort_the_bands():
    y = np.sort(np.random.default_rng(0).normal(size=4000))
    model = lw.compare({"x": np.arange(4000) % 2, "y": y}, "y", method="baseline").model
    found = model.predict_table(pd.DataFrame({"x": [0]}), quantiles=PROBABILITIES)
    assert_allclose(found[NAMES].iloc[0], stats.norm.ppf(PROBABILITIES), atol=0.3)


def test_an_old_file_has_quantiles_near_its_intervals():
    rows = pd.read_csv(RELEASED / "simulated_rows.csv")
    found = lw.load(RELEASED / "blend.lwm").predict_table(rows, quantiles=PROBABILITIES)
    assert (np.diff(found[NAMES]) > 0).all()
    assert_allclose(found["q0.95"] - found["q0.05"], found.upper - found.lower, rtol=0.25)


@pytest.mark.parametrize("bad", [0, 1, 90, -0.1, np.nan, "0.9", None, True])
def test_a_bad_quantile_is_named(compared, bad):
    with pytest.raises(lw.InputError, match=f"between 0 and 1, such as 0.9, not '?{bad}"):
        compared.model.predict_table(houses(2), quantiles=[0.5, bad])


def test_columns_are_named_in_full_and_once_and_spare_the_inputs(compared):
    found = compared.model.predict_table(houses(2).assign(**{"q0.9": 1}), quantiles=np.array([0.9, 1e-5, 0.9]))
    assert list(found)[-7:] == ["q0.9_2", "prediction", "lower", "upper", "q0.9", "q0.00001", "extrapolates"]


def test_a_dask_frame(compared):
    dd = pytest.importorskip("dask.dataframe")
    rows = houses(40, seed=1)
    found = compared.model.predict_table(dd.from_pandas(rows, npartitions=3), quantiles=[0.9])
    assert_allclose(found["q0.9"].compute(), compared.model.predict_table(rows, quantiles=[0.9])["q0.9"])


def test_the_estimator():
    X = uniform_column()[:100]
    estimator = lw.AutoRegressor(method="linear").fit(X, np.sin(9 * X[:, 0]))
    assert "q0.9" in estimator.predict_table(X, quantiles=[0.9]).column_names


def test_a_forecast():
    steps = np.arange(120)
    table = pd.DataFrame({"step": steps, "y": 50 + steps + np.random.default_rng(0).normal(size=len(steps))})
    model = lw.compare(table, "y", time="step", horizon=4, effort="quick").model
    found = model.predict_table(quantiles=[0.25, 0.5, 0.75]).to_pandas()
    assert (np.diff(found[["lower", "q0.25", "q0.5", "q0.75", "upper"]]) > 0).all()


def test_the_command(compared, run, tmp_path):
    lw.save(compared.model, tmp_path / "m.lwm")
    houses(5).to_csv(tmp_path / "rows.csv", index=False)
    _, out, err = run("predict", "m.lwm", "rows.csv", "--quantile", "0.5", "--quantile", "0.99999")
    expected = compared.model.predict_table(houses(5), quantiles=[0.5])
    assert_allclose(pd.read_csv(io.StringIO(out))["q0.5"], expected["q0.5"], rtol=1e-6)
    assert "too few rows to place the 0.99999 quantile" in err

    status, out, err = run("predict", "m.lwm", "rows.csv", "--quantile", "90")
    assert (status, out) == (2, "")
    assert "between 0 and 1" in err
