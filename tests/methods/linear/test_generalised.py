"""Generalised linear models, against statsmodels, scikit-learn and the conditions for a minimum."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.tweedie import GAMMA, POISSON, TWEEDIE
from leastwise.methods.linear.expansion import Glm
from leastwise.methods.linear.generalised import Newton
from leastwise.methods.linear.rows import ArrayRows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning")

LOG = sm.families.links.Log()
THEIRS = {
    POISSON: sm.families.Poisson(),
    GAMMA: sm.families.Gamma(LOG),
    TWEEDIE: sm.families.Tweedie(LOG, var_power=1.5),
    BINOMIAL: sm.families.Binomial(),
}
each_family = pytest.mark.parametrize("family", THEIRS, ids=lambda family: family.name)


def drawn(family, n=400, p=4, seed=0):
    """X, y, weights and offsets."""
    random = np.random.default_rng(seed)
    X, offsets, trials = random.normal(size=(n, p)), random.uniform(-1, 1, n), random.integers(1, 6, n)
    means = family.link.mean(0.3 + X @ random.normal(size=p) * 0.7 / np.sqrt(p) + offsets)
    y = {
        POISSON: lambda: random.poisson(means),
        GAMMA: lambda: random.gamma(0.7, means / 0.7),
        TWEEDIE: lambda: random.gamma(random.poisson(np.sqrt(means)), np.sqrt(means)),
        BINOMIAL: lambda: random.binomial(trials, means) / trials,
    }[family]()
    return X, y.astype(float), trials.astype(float), offsets


def fitted(family, X, y, weights=None, **options):
    rows = ArrayRows(X=X, y=y, weights=np.ones(len(y)) if weights is None else weights)
    names = [f"x{j}" for j in range(X.shape[1])]
    return Newton(glm=Glm(family=family, link=family.link), **options).fit(rows, names).line


def statsmodels_fit(family, X, y, weights, offsets):
    model = sm.GLM(y, X, THEIRS[family], offset=offsets, var_weights=weights)
    return model.fit(tol=1e-13, tol_criterion="params", maxiter=200).params


@each_family
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [400, 50_000])  # the longer starts from a sample, and keeps its curvature
def test_coefficients_are_statsmodels(family, intercept, n):
    X, y, weights, offsets = drawn(family, n)
    line = fitted(family, X, np.column_stack([y, offsets]), weights, intercept=intercept)
    expected = statsmodels_fit(family, sm.add_constant(X) if intercept else X, y, weights, offsets)
    assert_allclose(np.append(line.intercept, line.coef)[-len(expected) :], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("family", [POISSON, GAMMA, TWEEDIE], ids=lambda family: family.name)
def test_a_weighted_rate_is_a_total_with_an_offset(family):
    X, y, weights, offsets = drawn(family)
    exposure = np.exp(offsets)
    model = lw.TweedieRegressor(power=family.power, alpha=0)
    model.fit(X, y / exposure, sample_weight=weights * exposure ** (2 - family.power))
    expected = statsmodels_fit(family, sm.add_constant(X), y, weights, offsets)
    assert_allclose([model.intercept_, *model.coef_], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PoissonRegressor", {}),
        ("PoissonRegressor", {"alpha": 0.01, "fit_intercept": False}),
        ("GammaRegressor", {"alpha": 0.1}),
        ("TweedieRegressor", {}),
        ("TweedieRegressor", {"link": "log"}),
        ("TweedieRegressor", {"power": 1.3, "alpha": 0.1}),
        ("TweedieRegressor", {"power": 3, "alpha": 0.1}),
        ("TweedieRegressor", {"power": 1, "link": "identity"}),
        ("TweedieRegressor", {"power": 2, "link": "identity", "alpha": 0.1}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:::sklearn")
def test_parameters_mean_what_scikit_learns_do(kind, options):
    X, y, weights, _ = drawn(GAMMA)
    y += 2
    ours = getattr(lw, kind)(**options).fit(X, y, weights)
    theirs = getattr(linear_model, kind)(**options, tol=1e-12, max_iter=1000).fit(X, y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights), abs=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(list(THEIRS)), st.integers(4, 40), st.integers(1, 60), st.integers(0, 99), st.integers(-3, 2))
def test_the_penalised_gradient_vanishes(family, n, p, seed, exponent):
    X, y, weights, _ = drawn(family, n, p, seed)
    y[0] = 0.5
    line = fitted(family, X, y, weights, penalty=10.0**exponent)
    means = family.link.mean(line.predict(X))
    scores = weights * (y - means) * family.link.slope(means) / family.variance(means)
    assert_allclose(np.append(scores @ X, scores.sum()), np.append(10.0**exponent * line.coef, 0), atol=1e-7)


@pytest.mark.parametrize("n", [3000, 50_000])
def test_a_rare_level_with_huge_counts_needs_halving(n):
    X, y, _, _ = drawn(POISSON, n)
    X[:, 0] = np.arange(n) == 1
    y[1] = 1e6
    assert lw.PoissonRegressor(alpha=0).fit(X, y).predict(X[1:2]) == pytest.approx(1e6, rel=1e-9)


def test_a_far_row_that_the_sample_misses():
    X, y, weights, _ = drawn(POISSON, 50_000)
    X[1:3] = [[3000], [-3000]]
    scores = weights * (y - lw.PoissonRegressor(alpha=0).fit(X, y, weights).predict(X))
    assert_allclose(scores @ X / len(y), 0, atol=1e-9)


@pytest.mark.parametrize("family", [POISSON, TWEEDIE, BINOMIAL], ids=lambda family: family.name)
@pytest.mark.parametrize("n", [400, 50_000])
@pytest.mark.parametrize("is_reference", [False, True])
def test_a_level_of_zeros_is_named(family, n, is_reference):
    X, y, _, _ = drawn(family, n)
    X[:, 2] = (np.arange(n) < 5) != is_reference
    y[:5] = 0
    with pytest.raises(lw.InputError, match=r"Perfect separation.* by x2,"):
        fitted(family, X, y)
    assert np.isfinite(fitted(family, X, y, penalty=1e-3).coef).all()


@pytest.mark.parametrize("seed", range(5))
def test_classes_that_a_plane_divides(seed):
    X = drawn(BINOMIAL, 1000, seed=seed)[0]
    with pytest.raises(lw.InputError, match="Perfect separation"):
        fitted(BINOMIAL, X, 1.0 * (X[:, 0] + X[:, 1] > 0.3))


def test_classes_that_barely_overlap_are_not_separated():
    X = np.linspace(-1, 1, 200)[:, None]
    y = 1.0 * (X[:, 0] > 0)
    y[[99, 100]] = 1, 0
    assert_allclose(fitted(BINOMIAL, X, y).coef, statsmodels_fit(BINOMIAL, X, y, None, None), rtol=1e-7)


def test_bad_targets_and_parameters_are_refused():
    X = np.arange(3.0)[:, None]
    with pytest.raises(lw.InputError, match="zero or more, but it has -1"):
        lw.PoissonRegressor().fit(X, [1, -1, 2])
    with pytest.raises(lw.InputError, match="above zero"):
        lw.TweedieRegressor(power=3).fit(X, [1, 0, 2])
    with pytest.raises(lw.InputError, match="average 0"):
        lw.PoissonRegressor().fit(X, [0, 0, 0])
    with pytest.raises(lw.InputError, match="'power' parameter"):
        lw.TweedieRegressor(power=0.5).fit(X, [1, 1, 2])
    with pytest.warns(ConvergenceWarning):
        lw.PoissonRegressor(max_iter=1).fit(X, [1, 1, 20])


@pytest.mark.parametrize("kind", [lw.PoissonRegressor, lw.GammaRegressor])
class TestContracts:
    X, y, _, _ = drawn(GAMMA)

    @pytest.mark.parametrize("unit", [1e-12, 1e12])
    def test_units_shifts_and_idle_columns(self, kind, unit):
        changed = np.column_stack([self.X * [1e-12, 1e12, 3, 1] + [0, 0, 0, 1e9], self.X[:, 0], np.full(400, 0.1)])
        predicted = kind(alpha=0).fit(changed, self.y * unit).predict(changed)
        assert_allclose(predicted / unit, kind(alpha=0).fit(self.X, self.y).predict(self.X), rtol=1e-5)

    @pytest.mark.parametrize("rows", [1, 2, 4, 5])
    def test_few_rows_are_met_exactly(self, kind, rows):
        X, y = self.X[:rows], self.y[:rows]
        assert_allclose(kind(alpha=0).fit(X, y).predict(X), y)

    @pytest.mark.parametrize("width", [20, 2500])
    def test_sparse_input(self, kind, width):
        X = sparse.random_array((60, width), density=0.1, rng=0)
        assert_allclose(
            kind(alpha=0.1).fit(X, self.y[:60]).coef_, kind(alpha=0.1).fit(X.toarray(), self.y[:60]).coef_, atol=1e-8
        )

    def test_threads_change_nothing(self, kind):
        X, y, _, _ = drawn(GAMMA, 60_000, 20)
        assert_array_equal(*(kind(n_jobs=jobs).fit(X, y).coef_ for jobs in (1, 3)))

    def test_a_gap_in_a_long_table_is_refused(self, kind):
        X, y, _, _ = drawn(GAMMA, 50_000)
        X[1, 1] = np.nan
        with pytest.raises(lw.InputError, match="NaN"):
            kind().fit(X, y)

    def test_saving(self, kind, tmp_path):
        model = kind().fit(self.X, self.y)
        lw.save(model, tmp_path / "m.lwm")
        loaded = lw.load(tmp_path / "m.lwm")
        assert_array_equal(loaded.predict(self.X), model.predict(self.X))
        assert loaded.equation() == model.equation()
