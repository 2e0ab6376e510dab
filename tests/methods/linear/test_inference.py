import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulated import houses, straight
from statsmodels.stats import diagnostic, outliers_influence, stattools

import leastwise as lw

TABLE = (
    houses(200).dropna().reset_index(drop=True).assign(street=lambda t: t.index % 17, weight=lambda t: 1 + t.index % 3)
)
FORMULA = "price ~ age + town * area"


def assert_same(ours, theirs):
    order = [list(theirs.params.index).index(name) for name in ours.names]
    for found, expected in (
        (ours.coef, theirs.params),
        (ours.standard_errors, theirs.bse),
        (ours.p_values, theirs.pvalues),
        (ours.conf_int, theirs.conf_int()),
    ):
        assert_allclose(found, np.asarray(expected)[order], rtol=1e-7, atol=1e-200)
    assert_allclose(
        [ours.r2, ours.adjusted_r2, ours.f_test.statistic, ours.aic, ours.bic],
        [theirs.rsquared, theirs.rsquared_adj, theirs.fvalue, theirs.aic, theirs.bic],
        rtol=1e-8,
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"errors": "hc3"}, {"cov_type": "HC3"}),
        ({"cluster": "street"}, {"cov_type": "cluster", "cov_kwds": {"groups": TABLE.street}}),
    ],
)
def test_equals_statsmodels(ours, theirs):
    found, expected = lw.ols(FORMULA, TABLE, **ours), smf.ols(FORMULA, TABLE).fit(use_t=True, **theirs)
    assert_same(found, expected)
    assert found.term_tests["town:area"].statistic == pytest.approx(
        expected.wald_test_terms(scalar=True).table.statistic["town:area"]
    )
    bounds, frame = found.predict(TABLE[:5]), expected.get_prediction(TABLE[:5]).summary_frame()
    assert_allclose([bounds["prediction"], bounds["standard_error"]], [frame["mean"], frame.mean_se])
    if "cluster" not in ours:  # there statsmodels counts rows for these bounds, though clusters for the coefficients'
        assert_allclose([bounds["mean_lower"], bounds["upper"]], [frame.mean_ci_lower, frame.obs_ci_upper])


@pytest.mark.parametrize("formula", ["price ~ town + area - 1", "price ~ area - 1", "price ~ center(area) + age"])
def test_constants_in_the_design_and_stateful_transforms(formula):
    ours, theirs = lw.ols(formula, TABLE), smf.ols(formula, TABLE).fit()
    assert_allclose(
        [ours.r2, ours.adjusted_r2, ours.f_test.statistic], [theirs.rsquared, theirs.rsquared_adj, theirs.fvalue]
    )
    assert_allclose(ours.predict(TABLE[:5])["prediction"], theirs.predict(TABLE[:5]))


def test_diagnostics_equal_statsmodels():
    found, expected = (lw.ols("price ~ age + area + luck", TABLE), smf.ols("price ~ age + area + luck", TABLE).fit())
    influence, design = expected.get_influence(), expected.model.exog
    assert_allclose([found.leverage, found.cooks_distance], [influence.hat_matrix_diag, influence.cooks_distance[0]])
    assert_allclose(found.vif[1:], [outliers_influence.variance_inflation_factor(design, j) for j in (1, 2, 3)])
    assert found.breusch_pagan.p_value == pytest.approx(diagnostic.het_breuschpagan(expected.resid, design)[1])
    assert found.durbin_watson == pytest.approx(stattools.durbin_watson(expected.resid))
    assert found.breusch_godfrey.statistic == pytest.approx(diagnostic.acorr_breusch_godfrey(expected, 1)[0])


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_frequency_weights_are_repeats_and_precision_weights_are_not(errors):
    cov = {"cov_type": "HC3"} if errors == "hc3" else {}
    repeated = TABLE.loc[TABLE.index.repeat(TABLE.weight)]
    assert_same(
        lw.ols(FORMULA, TABLE, errors=errors, weight="weight", weight_kind="frequency"),
        smf.ols(FORMULA, repeated).fit(use_t=True, **cov),
    )
    assert_same(
        lw.ols(FORMULA, TABLE, errors=errors, weight="weight"),
        smf.wls(FORMULA, TABLE, weights=TABLE.weight).fit(use_t=True, **cov),
    )


def test_a_summary_takes_whole_weights_as_precisions():
    model = lw.LinearRegression().fit(TABLE[["age", "area"]], TABLE.price, sample_weight=TABLE.weight)
    assert_same(model.summary(), smf.wls("price ~ age + area", TABLE, weights=TABLE.weight).fit())


def test_frequency_weights_must_be_whole():
    with pytest.raises(lw.InputError, match="whole"):
        lw.ols(FORMULA, TABLE.assign(weight=TABLE.weight / 2), weight="weight", weight_kind="frequency")


def test_rows_keep_their_numbers_when_earlier_ones_are_left_out():
    table = TABLE.copy()
    table.loc[0, "weight"] = 0
    table.loc[9, "town"] = "Dent"
    table.loc[9, "price"] *= 100
    model = lw.LinearRegression().fit(table[["area"]], table.price, sample_weight=table.weight)
    assert model.summary().influential_rows()[0]["row"] == 10
    with pytest.raises(lw.InputError, match="row 10 alone"):
        lw.ols("price ~ town", table, weight="weight", errors="hc3")


def test_transforms_reference_levels_and_missing_rows():
    found = lw.ols("log(Price) ~ C(town, contr.treatment('Colne')) + np.log(area) + age", houses(200))
    assert [name[-8:] for name in found.names[1:3]] == ["T.Ashby]", "T.Brill]"] and found.coef[3] == pytest.approx(
        1, abs=0.05
    )
    assert found.rows == len(TABLE) and "missing values are left out" in repr(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["coefficients"][0]["term"] == "Intercept"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("price ~ aera", "Did you mean 'area'"),
        ("area + age", "needs a target"),
        ("town ~ area", "one column of numbers"),
        ("price ~ log(luck)", "not a finite number"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(lw.InputError, match=message):
        lw.ols(formula, TABLE)


def test_a_summary_notices_rows_that_have_changed(tmp_path):
    X, y = straight()
    model = lw.LinearRegression().fit(X, y)
    lw.save(model, tmp_path / "m.lwm")
    assert repr(lw.load(tmp_path / "m.lwm").summary(X, y)) == repr(model.summary())
    X *= 2
    with pytest.raises(lw.InputError, match="changed"):
        model.summary()


def test_insurance_with_hc3(public):
    path, formula = public / "tables" / "insurance.csv", "charges ~ age + smoker * bmi"
    assert_same(
        lw.ols(formula, path, errors="hc3"), smf.ols(formula, pd.read_csv(path)).fit(cov_type="HC3", use_t=True)
    )


def test_advertising(public):
    found = lw.ols("Sales ~ TV + Radio + Newspaper", public / "tables" / "advertising.csv")
    assert found.coef.round(3).tolist() == [2.939, 0.046, 0.189, -0.001]
    assert found.standard_errors.round(4).tolist() == [0.3119, 0.0014, 0.0086, 0.0059]
    assert (round(found.residual_se, 2), round(found.r2, 3), round(found.f_test.statistic)) == (1.69, 0.897, 570)


def test_prostate(public):
    table = pd.read_csv(public / "tables" / "prostate.csv")
    X, train = table.loc[:, "lcavol":"pgg45"], table.train.astype(str).isin(["T", "True", "1"])
    X = (X - X.mean()) / X.std()
    model = lw.LinearRegression().fit(X[train], table.lpsa[train])
    assert model.coef_[:2].round(3).tolist() == [0.680, 0.263]
    assert round(lw.metrics.mse(table.lpsa[~train], model.predict(X[~train])), 3) == 0.521
