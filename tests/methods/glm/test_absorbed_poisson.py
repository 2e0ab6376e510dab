"""Poisson regression with fixed effects, against pyfixest and against dummies."""

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulated_outcomes import outcomes, without_negative_variances

import leastwise as lw

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")


def poisson(formula, table, **options):
    return lw.glm(formula, table, family="poisson", **options)


def informative(table, target, effects):
    """The rows that are left once no level is a singleton or all zero."""
    while True:
        by_effect = [table.groupby(effect)[target] for effect in effects]
        stays = np.all([(own.transform("size") > 1) & (own.transform("max") > 0) for own in by_effect], axis=0)
        if stays.all():
            return table
        table = table[stays]


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("effects", ["firm", "firm + year", "year + firm + product"])
@pytest.mark.parametrize("weight", [None, "precision"])
@pytest.mark.parametrize("cluster", [[], ["firm"], ["region", "year"]])
def test_equals_fepois(balanced, effects, weight, cluster):
    formula, table = f"count ~ x + z | {effects}", outcomes(balanced)
    peer = pyfixest.fepois(
        formula,
        table.assign(offset=np.log(table["years"])),
        offset="offset",
        weights=weight,
        vcov={"CRV1": "+".join(cluster)} if cluster else "iid",
        ssc=pyfixest.ssc(k_adj=bool(cluster)),  # our classical errors are those of dummies
        iwls_tol=1e-15,
        iwls_maxiter=100,
        demeaner=pyfixest.MapDemeaner(fixef_tol=1e-13),
    )
    found = poisson(formula, table, exposure="years", weight=weight, cluster=cluster)
    assert_allclose(found.coef, peer.coef(), 1e-7)
    assert_allclose(found.covariance, without_negative_variances(peer._vcov), 1e-7)
    assert_allclose([found.rows, found.deviance, found.log_likelihood], [peer._N, peer.deviance, peer._loglik], 1e-7)


@pytest.mark.parametrize("balanced", [True, False])
class TestAgainstDummies:
    @pytest.fixture
    def fits(self, balanced):
        table = outcomes(balanced)
        found = poisson("rare ~ x + z | firm + year", table, exposure="years")
        kept = informative(table, "rare", ["firm", "year"])
        model = smf.glm("rare ~ C(firm) + C(year) + x + z", kept, family=sm.families.Poisson(), exposure=kept["years"])
        return table, found, model.fit(tol=1e-13, tol_criterion="params")

    def test_estimates(self, fits):
        _, found, peer = fits
        expected = [peer.params[-2:], peer.bse[-2:], peer.pvalues[-2:]]
        assert_allclose([found.coef, found.standard_errors, found.p_values], expected, 1e-7)
        assert_allclose([found.deviance, found.df_residual, found.aic], [peer.deviance, peer.df_resid, peer.aic], 1e-7)

    def test_rows_that_are_left_out_are_counted(self, fits):
        table, found, peer = fits
        assert found.singletons + found.all_zero_rows == len(table) - peer.nobs
        assert f"whose targets are all 0 are left out: {found.all_zero_rows}." in str(found)

    def test_predictions_are_missing_in_levels_that_were_left_out(self, fits):
        table, found, peer = fits
        assert_allclose(found.predict(table)["prediction"], peer.fittedvalues.reindex(table.index), 1e-7)


def test_hc3_with_one_effect_equals_that_of_dummies():
    table = informative(outcomes(), "count", ["firm"])
    absorbed = poisson("count ~ x | firm", table, errors="hc3")
    dummies = poisson("count ~ C(firm) + x", table, errors="hc3")
    assert_allclose(absorbed.standard_errors[-1], dummies.standard_errors[-1], 1e-7)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"errors": "hac", "time": "year"}])
def test_frequency_weights_are_repeated_rows(options):
    formula, table = "rare ~ x + z | firm + year", outcomes(balanced=False)
    counted = poisson(formula, table, weight="frequency", weight_kind="frequency", **options)
    repeated = poisson(formula, table.loc[table.index.repeat(table["frequency"])], **options)
    assert_allclose(counted.p_values, repeated.p_values, 1e-7)


def test_absorbed_and_aliased_columns_are_named():
    found = poisson("count ~ x + region + I(2 * x + year) | firm + year", outcomes())
    assert (found.absorbed, found.aliased) == (["region"], ["region", "I(2 * x + year)"])


def test_a_steep_slope_and_huge_counts():
    table = outcomes()
    table["count"] = np.random.default_rng(0).poisson(np.exp(8 + 3 * table["x"]))
    assert_allclose(poisson("count ~ x | firm + year", table).coef, [3], 1e-4)


def test_a_separating_column_is_named():
    table = outcomes()
    table["closed"] = np.where((table["count"] == 0) & (table["kind"] == "a"), 1, 0)
    with pytest.raises(lw.InputError, match=r"separation.* by closed,"):
        poisson("count ~ x + closed | firm + year", table)


def test_rows_that_the_effects_separate_are_named_and_leave_the_slopes_alone():
    """Two blocks of firms and years, joined only by one zero."""
    table = informative(outcomes(), "count", ["firm", "year"])
    blocks = table[(table["firm"] < 30) == (table["year"] < 2006)]
    blocks = informative(blocks, "count", ["firm", "year"])
    bridge = blocks.head(1).assign(year=2010, count=0)
    found = poisson("count ~ x + z | firm + year", pd.concat([bridge, blocks]))
    assert "as near to 0 as one likes: 1, first row 1." in str(found)
    assert_allclose(found.coef, poisson("count ~ x + z | firm + year", blocks).coef, 1e-7)


def test_only_zeros_are_refused():
    with pytest.raises(lw.InputError, match="only zeros"):
        poisson("count ~ x | firm", outcomes().assign(count=0))


@pytest.mark.parametrize(("family", "target"), [("binomial", "won"), ("gamma", "amount"), ("tweedie", "cost")])
def test_other_families_are_refused(family, target):
    with pytest.raises(lw.InputError, match=r"cannot absorb fixed effects: .* bias"):
        lw.glm(f"{target} ~ x | firm", outcomes(), family=family)


def test_the_normal_family_is_ols():
    formula, table = "y ~ x | firm + year", outcomes()
    assert str(lw.glm(formula, table, family="normal")) == str(lw.ols(formula, table))
