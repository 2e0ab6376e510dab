"""What the additive model finds in simulated tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

CURVES = {
    "wave": lambda x: np.sin(2 * x),
    "step": lambda x: 1.5 * (x > 0.6),
    "line": lambda x: 0.5 * x,
    "bowl": lambda x: 0.4 * x**2,
}
EFFECTS = {"a": 0.0, "b": 0.8, "c": -0.5, "d": 0.3}
SEEDS = range(6)


def simulated(seed, rows=1500):
    """An additive truth with one pair and two idle columns."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-2, 2, (rows, 6)), columns=[*CURVES, "idle", "unused"])
    X["kind"] = random.choice(list(EFFECTS), rows)
    pair = 0.5 * (X.line - X.line.mean()) * (X.bowl - X.bowl.mean())
    truth = sum(curve(X[name]) for name, curve in CURVES.items()) + X.kind.map(EFFECTS) + pair
    return X, truth.to_numpy(), random


def true_curve(name, X, at):
    return CURVES[name](at) - CURVES[name](X[name]).mean()


def at_rows(curve, part, x):
    return np.interp(x, curve.axis.knots, getattr(curve, part)[1:])


def coverage(model, X):
    covered = []
    for name in CURVES:
        curve, x = model.curves_[name], X[name].to_numpy()
        truth = true_curve(name, X, x)
        covered.append((at_rows(curve, "lower", x) <= truth) & (truth <= at_rows(curve, "upper", x)))
    return np.mean(covered)


@pytest.fixture(scope="module")
def fits():
    found = []
    for seed in SEEDS:
        X, truth, random = simulated(seed)
        found.append((lw.AdditiveRegressor().fit(X, truth + random.normal(0, 0.5, len(X))), X))
    return found


@pytest.mark.parametrize("name", CURVES)
def test_each_curve_is_recovered(fits, name):
    for model, X in fits:
        misses = at_rows(model.curves_[name], "values", X[name]) - true_curve(name, X, X[name])
        assert np.sqrt(np.mean(misses**2)) < 0.09


def test_the_one_pair_is_found_and_no_other(fits):
    for model, _ in fits:
        assert [{pair.first.name, pair.second.name} for pair in model.pairs_] == [{"line", "bowl"}]


def test_a_step_stays_sharp(fits):
    for model, _ in fits:
        below, above = at_rows(model.curves_["step"], "values", [0.57, 0.63])
        assert above - below == pytest.approx(1.5, abs=0.2)


def test_idle_columns_are_mostly_dropped(fits):
    kept = [name in model.curves_ for model, _ in fits for name in ("idle", "unused")]
    assert np.mean(kept) <= 0.25


def test_bands_cover_the_true_curves(fits):
    assert np.mean([coverage(model, X) for model, X in fits]) >= 0.9


def test_bands_are_narrow(fits):
    for model, X in fits:
        curve = model.curves_["wave"]
        assert np.mean(at_rows(curve, "upper", X.wave) - at_rows(curve, "lower", X.wave)) < 0.35


def test_bands_cover_under_uneven_noise_and_correlated_columns():
    covered = []
    for seed in SEEDS:
        X, _, random = simulated(seed)
        X["line"] = 0.9 * X.wave + 0.3 * X.line
        y = sum(curve(X[name]) for name, curve in CURVES.items()) + random.normal(0, 0.3 * np.exp(X.bowl / 2))
        covered.append(coverage(lw.AdditiveRegressor(max_pairs=0).fit(X, y), X))
    assert np.mean(covered) >= 0.9


def test_contributions_add_up_to_the_prediction(fits):
    model, X = fits[0]
    assert_allclose(model.intercept_ + model.contributions(X).sum(axis=1), model.predict(X))


def test_a_curve_is_the_mean_prediction_as_its_column_varies(fits):
    model, X = fits[0]
    grid = np.array([-1.5, 0.1, 1.2])
    means = np.array([model.predict(X.assign(line=value)).mean() for value in grid])
    assert_allclose(np.diff(means), np.diff(at_rows(model.curves_["line"], "values", grid)), atol=1e-9)


DRAWS = {
    "poisson": lambda random, z: random.poisson(np.exp(z)),
    "gamma": lambda random, z: random.gamma(3, np.exp(z) / 3),
    "tweedie": lambda random, z: random.gamma(random.poisson(2 * np.exp(z / 2)) + 1e-300, np.exp(z / 2) / 2),
    "binomial": lambda random, z: random.binomial(10, 1 / (1 + np.exp(-z))) / 10,
    "laplace": lambda random, z: z + 0.3 * random.standard_cauchy(len(z)),
}


@pytest.mark.parametrize("family", DRAWS)
def test_each_family_recovers_its_linear_predictor(family):
    X, truth, random = simulated(0, rows=3000)
    predictor = 0.6 * truth
    model = lw.AdditiveRegressor(max_pairs=2, family=family).fit(X, DRAWS[family](random, predictor))
    found = model.intercept_ + model.contributions(X).sum(axis=1)
    assert np.sqrt(np.mean((found - predictor) ** 2)) < 0.22 * predictor.std()


def test_gaps_get_their_own_effect_and_unseen_values_the_average():
    X, _, random = simulated(1)
    is_gap = random.random(len(X)) < 0.2
    y = np.where(is_gap, 3, X.line) + X.wave + X.kind.map(EFFECTS) + random.normal(0, 0.1, len(X))
    model = lw.AdditiveRegressor(max_pairs=0).fit(X.assign(line=X.line.mask(is_gap)), y)
    row = X[:1].assign(line=np.nan, wave=np.nan, kind="new")
    assert model.predict(row) == pytest.approx(3 + X.wave.mean() + X.kind.map(EFFECTS).mean(), abs=0.05)


def test_levels_are_shrunk_as_random_effects():
    random = np.random.default_rng(0)
    effects = random.normal(0, 0.5, 300)
    codes = np.arange(900) % 300
    y = effects[codes] + random.normal(size=900)
    predicted = lw.AdditiveRegressor(categorical_features=[0]).fit(codes[:, None], y).predict(codes[:300, None])
    deviations = y.reshape(3, 300).mean(axis=0) - y.mean()
    by_analysis_of_variance = 1 - y.reshape(3, 300).var(axis=0, ddof=1).mean() / 3 / deviations.var(ddof=1)
    assert_allclose(predicted - y.mean(), by_analysis_of_variance * deviations, rtol=0.1, atol=1e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_directed_column_never_goes_the_other_way(direction):
    X, truth, random = simulated(2)
    directions = {"wave": direction, "bowl": direction}
    model = lw.AdditiveRegressor(monotonic_cst=directions).fit(X, truth + random.normal(0, 0.5, len(X)))
    grid = np.linspace(-9, 9, 400)
    for name in directions:
        for row in range(3):
            predicted = model.predict(X.iloc[[row] * len(grid)].assign(**{name: grid}))
            assert (direction * np.diff(predicted) >= -1e-12).all()


def test_other_columns_take_up_what_a_direction_forbids():
    random = np.random.default_rng(0)
    first = random.normal(size=1000)
    X = np.column_stack([first, first + random.normal(0, 0.3, 1000)])
    y = -first + random.normal(0, 0.1, 1000)
    assert lw.AdditiveRegressor(monotonic_cst=[1, 0]).fit(X, y).score(X, y) > 0.88


def test_an_exact_plane_is_fitted_and_continued():
    X = np.random.default_rng(0).uniform(0, 1, (200, 3))
    model = lw.AdditiveRegressor().fit(X, X @ [1, -2, 3])
    assert_allclose(model.predict([[0.5, 0.5, 0.5], [1.5, -0.5, 0.5]]), [1, 4], atol=0.005)


def test_a_column_may_reach_down_to_the_tiniest_numbers():
    random = np.random.default_rng(0)
    exponents = random.uniform(-323, -280, 600)
    X = np.append(10**exponents, random.random(100))[:, None]
    y = (X[:, 0] > 1e-300) + random.normal(0, 0.1, len(X))
    assert lw.AdditiveRegressor().fit(X, y).score(X, y) > 0.9


def test_a_wide_table_keeps_the_columns_that_matter():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 400))
    model = lw.AdditiveRegressor(max_pairs=0).fit(X, 2 * X[:, 7] + X[:, 300] ** 2 + random.normal(0, 0.3, 150))
    assert model.term_names_[:2] == ["x7", "x300"]


def test_a_target_outside_the_family_is_refused():
    with pytest.raises(lw.InputError, match="from 0 to 1"):
        lw.AdditiveRegressor(family="binomial").fit([[1], [2], [3]], [0, 1, 2])
