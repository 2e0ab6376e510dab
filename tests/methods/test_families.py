"""The families against scikit-learn, statsmodels and simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from sklearn.metrics import mean_tweedie_deviance

from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.links import LINKS
from leastwise.methods.families.listing import FAMILIES
from leastwise.methods.families.tweedie import GAMMA, POISSON, Tweedie
from leastwise.methods.families.tweedie_power import likeliest_power, log_density

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.sampled_from([POISSON, GAMMA, Tweedie(power=1.1), Tweedie(power=1.5), Tweedie(power=1.9)]))
def test_deviances_are_scikit_learns(seed, family):
    random = np.random.default_rng(seed)
    means = random.lognormal(0, 2, 30)
    y = random.lognormal(0, 2, 30) * (1 if family is GAMMA else random.integers(0, 2, 30))
    assert family.deviance(y, means).mean() == pytest.approx(mean_tweedie_deviance(y, means, power=family.power))


@given(SEEDS)
def test_the_binomial_deviance_is_statsmodels(seed):
    random = np.random.default_rng(seed)
    y, chances = random.integers(0, 5, 30) / 4, random.uniform(0.01, 0.99, 30)
    assert BINOMIAL.deviance(y, chances).sum() == pytest.approx(sm.families.Binomial().deviance(y, chances))


@given(SEEDS, st.sampled_from([family for family in FAMILIES if family is not BINOMIAL]))
def test_the_weighted_deviance_of_a_rate_is_that_of_its_total(seed, family):
    rates, means, exposures = np.random.default_rng(seed).lognormal(0, 1, (3, 20))
    of_rates = family.weight_of_exposure(exposures) * family.deviance(rates, means)
    assert_allclose(of_rates, family.deviance(rates * exposures, means * exposures), atol=1e-10)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_a_link_has_its_inverse_and_its_slope(link):
    means = np.array([1e-6, 0.2, 0.5, 0.99])
    predictors = link.predictor(means)
    assert_allclose(link.mean(predictors), means)
    assert_allclose((link.mean(predictors + 1e-5) - link.mean(predictors - 1e-5)) / 2e-5, link.slope(means), rtol=1e-6)


@pytest.mark.parametrize(("dispersion", "power"), [(2.0, 1.5), (0.5, 1.2), (0.01, 1.4), (0.3, 1.8)])
def test_the_tweedie_density_has_the_right_moments(dispersion, power):
    def density(y):
        return np.exp(log_density(np.array([y]), np.array([3.0]), dispersion, power))[0]

    total, mean, square = (quad(lambda y, k=k: y**k * density(y), 0, 150, points=[1, 3, 6])[0] for k in range(3))
    assert density(0.0) + total == pytest.approx(1, abs=1e-5)
    assert mean == pytest.approx(3, rel=1e-5)
    assert square - mean**2 == pytest.approx(dispersion * 3**power, rel=1e-3)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
def test_the_likeliest_power_is_that_which_was_simulated(power):
    random = np.random.default_rng(0)
    means = random.lognormal(0, 1, 4000)
    counts = random.poisson(means ** (2 - power) / (3 * (2 - power)))
    y = random.gamma(counts * (2 - power) / (power - 1), 3 * (power - 1) * means ** (power - 1))
    assert likeliest_power(500 * y, 500 * means, np.ones(len(y))) == power
