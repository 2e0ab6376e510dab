"""Two-way clustered and Newey-West errors, without fixed effects."""

import json

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulated_panels import panel

import leastwise as lw
from leastwise.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")


def series(n=200):
    """Simulated, with noise that lingers."""
    random = np.random.default_rng(0)
    x, noise = (np.convolve(random.normal(size=n), np.ones(5), "same") for _ in range(2))
    days = pd.date_range("2020-01-01", periods=n)
    return pd.DataFrame({"x": x, "y": 0.2 * x + noise, "w": random.uniform(0.5, 2, n), "day": days})


@pytest.mark.parametrize("lags", [None, 0, 7])
@pytest.mark.parametrize("weight", [None, "w"])
def test_newey_west_equals_statsmodels(lags, weight):
    table = series()
    model = smf.wls("y ~ x", table, weights=table[weight] if weight else 1.0)
    peer = model.fit(cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}, use_t=True)
    found = lw.ols("y ~ x", table, errors="hac", lags=lags, weight=weight)
    assert_allclose([found.coef, found.standard_errors, found.p_values], [peer.params, peer.bse, peer.pvalues], 1e-9)


def test_newey_west_equals_pyfixest():
    table = series().assign(period=range(200))
    peer = pyfixest.feols("y ~ x", table, vcov="NW", vcov_kwargs={"time_id": "period", "lag": 5})
    assert_allclose(lw.ols("y ~ x", table, errors="hac", lags=5).standard_errors, peer.se(), 1e-9)


def test_the_time_puts_shuffled_rows_in_order():
    shuffled = lw.ols("y ~ x", series().sample(frac=1, random_state=0), errors="hac", time="day")
    assert_allclose(shuffled.p_values, lw.ols("y ~ x", series(), errors="hac").p_values, 1e-9)


def test_a_period_with_its_own_coefficient_has_no_error():
    """Its residuals cancel, which would pass for certainty."""
    assert np.isnan(lw.ols("y ~ C(year)", panel(), errors="hac", time="year").standard_errors).all()


def test_the_check_advises_newey_west_until_it_is_used():
    assert "use --errors hac" in str(lw.ols("y ~ x", series()))
    assert "use --errors hac" not in str(lw.ols("y ~ x", series(), errors="hac"))


def test_the_command_states_the_lags_and_the_order(run):
    series().to_csv("series.csv", index=False)
    assert "(4 lags, in the order of the rows)" in run("ols", "series.csv", "y ~ x", "--errors", "hac")[1]
    output = run("ols", "series.csv", "y ~ x", "--errors", "hac", "--lags", 2, "--time", "day", "--json")[1]
    assert json.loads(output)["lags"] == 2


@pytest.mark.parametrize("weight", [None, "precision"])
def test_two_way_clusters_equal_pyfixest(weight):
    peer = pyfixest.feols("y ~ x + z", panel(), weights=weight, vcov={"CRV1": "firm+year"})
    found = lw.ols("y ~ x + z", panel(), weight=weight, cluster=["firm", "year"])
    assert_allclose([found.standard_errors, found.p_values], [peer.se(), peer.pvalue()], 1e-7)


def test_two_way_clusters_equal_statsmodels_but_for_its_correction():
    table = panel(balanced=True)
    options = {"groups": table[["firm", "year"]].to_numpy(), "use_correction": False}
    peer = smf.ols("y ~ x + z", table).fit(cov_type="cluster", cov_kwds=options)
    found = lw.ols("y ~ x + z", table, cluster=["firm", "year"])
    assert_allclose(found.covariance, peer.cov_params() * 12 / 11 * 719 / 717, 1e-9)


def test_an_indefinite_covariance_loses_its_negative_eigenvalues():
    formula = "y ~ x + C(year)"
    variances, axes = np.linalg.eigh(pyfixest.feols(formula, panel(), vcov={"CRV1": "firm+year"})._vcov)
    found = lw.ols(formula, panel(), cluster=["firm", "year"])
    assert_allclose(found.covariance, axes * np.maximum(variances, 0) @ axes.T, atol=1e-10)
    assert "not positive semi-definite" in str(found)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_repair_survives_extreme_units(scale):
    """Beyond some size a column's units no longer matter to it."""

    def t(factor):
        return lw.ols("y ~ x + C(year)", panel().eval(f"x = x * {factor:.12f}"), cluster=["firm", "year"]).t

    assert_allclose(t(scale), t(np.sqrt(scale)), 1e-4)


def test_summary_takes_the_same():
    table = panel()
    table.loc[:4, "precision"] = 0
    model = lw.LinearRegression().fit(table[["x", "z"]], table["y"], sample_weight=table["precision"])
    for own, named in [
        ({"cluster": table[["firm", "year"]]}, {"cluster": ["firm", "year"]}),
        ({"cluster": [table["firm"], table["year"]]}, {"cluster": ["firm", "year"]}),
        ({"errors": "hac", "lags": 2}, {"errors": "hac", "lags": 2}),
        ({"errors": "hac", "time": table["year"]}, {"errors": "hac", "time": "year"}),
    ]:
        assert_allclose(model.summary(**own).p_values, lw.ols("y ~ x + z", table, weight="precision", **named).p_values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 2}, "are for Newey-West"),
        ({"time": "year"}, "are for Newey-West"),
        ({"errors": "hac", "lags": -1}, "whole number"),
        ({"errors": "hac", "lags": 1.5}, "whole number"),
        ({"errors": "hac", "lags": 12, "time": "year"}, "12 periods"),
        ({"errors": "hac", "time": "name"}, "numbers or dates"),
        ({"errors": "hac", "cluster": "firm"}, "cannot be combined"),
        ({"errors": "hac", "weight": "frequency", "weight_kind": "frequency"}, "no order in time"),
        ({"cluster": ["firm", "year", "product"]}, "one way or two"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        lw.ols("y ~ x", panel().assign(name=lambda table: "f" + table["firm"].astype(str)), **options)
