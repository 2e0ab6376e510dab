"""Absorbed fixed effects, against pyfixest and against dummies."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyfixest
import pytest
import statsmodels.formula.api as smf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import splu
from simulated_panels import panel, workers

import leastwise as lw
from leastwise.errors import InputError
from leastwise.methods.panel import reduced
from leastwise.methods.panel.absorbing import Absorber
from leastwise.methods.panel.groups import Groups, singletons
from leastwise.runtime import threads

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")

EFFECTS = ["firm", "firm + year", "year + firm + product", "firm + region^year"]


def by_pyfixest(formula, table, **options):
    return pyfixest.feols(formula, table, demeaner=pyfixest.MapDemeaner(fixef_tol=1e-13), **options)


def assert_same(found, peer):
    assert_allclose([found.coef, found.standard_errors], [peer.coef(), peer.se()], 1e-7)
    assert_allclose(found.p_values, peer.pvalue(), 1e-7, atol=1e-15)  # the peer subtracts from 1


def without_singletons(table, effects):
    return table.iloc[lw.ols(f"y ~ x | {effects}", table).row_numbers - 1].reset_index(drop=True)


@pytest.mark.filterwarnings("ignore:.*singleton")
@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("weight", [None, "precision"])
class TestEqualsPyfixest:
    @pytest.mark.parametrize("cluster", [[], ["firm"], ["region"], ["product"], ["firm", "year"]], ids="+".join)
    def test_clustered(self, balanced, effects, weight, cluster):
        formula, table = f"y ~ x + z | {effects}", panel(balanced)
        peer = by_pyfixest(formula, table, weights=weight, vcov={"CRV1": "+".join(cluster)} if cluster else "iid")
        found = lw.ols(formula, table, weight=weight, cluster=cluster)
        assert_same(found, peer)
        assert_allclose([found.rows, found.r2, found.within_r2], [peer._N, peer._r2, peer._r2_within], 1e-7)

    def test_driscoll_kraay(self, balanced, effects, weight):
        formula, table = f"y ~ x + z | {effects}", panel(balanced).sample(frac=1, random_state=0)
        options = {"time_id": "year", "panel_id": "firm", "lag": 3}
        peer = by_pyfixest(formula, table, weights=weight, vcov="DK", vcov_kwargs=options)
        assert_same(lw.ols(formula, table, weight=weight, errors="hac", time="year", lags=3), peer)


@pytest.mark.parametrize("options", [{}, {"cluster": ["firm", "year"]}, {"errors": "hac", "time": "year"}])
def test_frequency_weights_are_repeated_rows(options):
    table = panel()
    counted = lw.ols("y ~ x + z | firm + year", table, weight="frequency", weight_kind="frequency", **options)
    repeated = lw.ols("y ~ x + z | firm + year", table.loc[table.index.repeat(table["frequency"])], **options)
    assert_allclose([counted.standard_errors, counted.p_values], [repeated.standard_errors, repeated.p_values], 1e-9)


def test_frequency_weights_equal_pyfixests():
    formula, table = "y ~ x + z | firm + year", panel(balanced=True)
    peer = by_pyfixest(formula, table, weights="frequency", weights_type="fweights", vcov={"CRV1": "firm"})
    assert_same(lw.ols(formula, table, weight="frequency", weight_kind="frequency", cluster="firm"), peer)


@pytest.mark.parametrize("balanced", [True, False])
def test_equals_statsmodels_dummies(balanced):
    table = without_singletons(panel(balanced), "firm + year")
    found = lw.ols("y ~ x + z | firm + year", table, weight="precision")
    peer = smf.wls("y ~ C(firm) + C(year) + x + z", table, weights=table["precision"]).fit()
    assert_allclose(
        [found.coef, found.standard_errors, found.p_values], [peer.params[-2:], peer.bse[-2:], peer.pvalues[-2:]], 1e-7
    )
    assert_allclose([found.adjusted_r2, found.aic, found.bic], [peer.rsquared_adj, peer.aic, peer.bic], 1e-7)
    assert found.f_test.statistic == pytest.approx(peer.f_test("x = 0, z = 0").fvalue)
    assert_allclose(found.fitted, peer.fittedvalues, atol=1e-9)
    assert_allclose(found.fixed_effects["year"], [0, *peer.params.filter(like="year")], atol=1e-9)
    assert found.fixed_effects["firm"].iloc[0] == pytest.approx(peer.params["Intercept"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(levels=st.lists(st.integers(1, 25), min_size=1, max_size=4), n=st.integers(20, 120), seed=st.integers(0, 999))
def test_any_effects_leave_what_their_dummies_leave(levels, n, seed):
    random = np.random.default_rng(seed)
    effects = [Groups.of(random.integers(0, count, n)) for count in levels]
    columns = random.normal(size=(n, seed % 11 + 1)) + 100
    root = np.exp(random.normal(size=(n, 1)))
    dummies = np.hstack([np.eye(effect.count)[effect.codes] for effect in effects])
    expected = columns - dummies @ np.linalg.lstsq(dummies * root, columns * root, rcond=1e-10)[0]
    assert_allclose(Absorber(effects).within(columns.T, root[:, 0] ** 2), expected, atol=1e-8)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(levels=st.lists(st.integers(2, 20), min_size=1, max_size=3), seed=st.integers(0, 999))
def test_any_fit_has_the_slopes_of_its_dummies(levels, seed):
    random = np.random.default_rng(seed)
    ids = {f"id{position}": random.integers(0, count, 90) for position, count in enumerate(levels)}
    table = pd.DataFrame(ids | {name: random.uniform(1, 2, 90) for name in "xzyw"})
    absorbed = lw.ols(f"y ~ x + z | {' + '.join(ids)}", table, weight="w")
    dense = lw.ols(f"y ~ C({') + C('.join(ids)}) + x + z", table, weight="w")
    assert_allclose(absorbed.coef, dense.coef[-2:], 1e-7)
    assume(absorbed.df_residual == dense.df_residual)
    assert_allclose(absorbed.standard_errors, dense.standard_errors[-2:], 1e-7)


def test_a_chain_of_firms_equals_a_direct_solution():
    table = workers(1500)
    rows, weights = np.arange(len(table)), table["precision"].to_numpy()
    parts = [sparse.csc_array((np.ones(len(rows)), (rows, table[name]))) for name in ("worker", "firm")]
    dummies = sparse.hstack(parts, format="csc")[:, :-1]
    factors = splu(sparse.csc_array(dummies.T @ (dummies * weights[:, None])))
    within = table[["x", "y"]].to_numpy()
    for _ in range(2):  # the second takes out the rounding of the first
        within = within - dummies @ factors.solve(dummies.T @ (within * weights[:, None]))
    x, y = within.T
    slope = weights @ (x * y) / (weights @ x**2)

    found = lw.ols("y ~ x | worker + firm", table, weight="precision")
    assert found.converged
    assert found.coef[0] == pytest.approx(slope, rel=1e-10)
    assert_allclose(found.residuals, y - slope * x, atol=1e-7)
    assert_allclose(found.predict(table)["prediction"], found.fitted, atol=1e-7)


def test_a_column_of_firms_is_absorbed_even_in_a_chain():
    table = workers(1500)
    table["mixed"] = 1e6 + np.sqrt(table["firm"]) + np.cos(table["worker"])
    assert lw.ols("y ~ mixed + x | worker + firm", table, weight="precision").absorbed == ["mixed"]


def test_failing_to_converge_is_said(monkeypatch):
    monkeypatch.setattr(reduced, "MOST_STEPS", 5)
    found = lw.ols("y ~ x | worker + firm", workers(50))
    assert not found.converged
    assert "did not converge" in str(found)


def test_threads_change_no_digit():
    def errors(count):
        with threads.limit(count):
            return lw.ols("y ~ x + z + C(product) | firm + year", panel(), cluster="firm").standard_errors.tolist()

    assert errors(1) == errors(3)


def test_singletons_go_until_none_is_left():
    first = Groups.of(np.array([0, 1, 1, 2, 2, 3, 3, 2]))
    second = Groups.of(np.array([0, 0, 1, 1, 2, 2, 3, 3]))
    assert np.flatnonzero(singletons([first, second])).tolist() == [0, 1, 2, 3]


def test_singletons_are_counted():
    table = panel()
    alone = int((table["firm"].value_counts() == 1).sum())
    assert f"are left out: {alone}." in str(lw.ols("y ~ x | firm", table))


def test_absorbed_and_aliased_columns_are_named_and_change_nothing():
    table = panel()
    table["age"] = table["year"] - 1900 - table["firm"] / 7
    table["shifted"] = table["x"] + 1e4 * np.sin(table["firm"])
    found = lw.ols("y ~ age + x + shifted + z | firm + year", table, cluster="firm")
    assert found.absorbed == ["age"]
    assert found.aliased == ["age", "shifted"]
    assert "Absorbed, as combinations of the fixed effects: age." in str(found)
    expected = lw.ols("y ~ x + z | firm + year", table, cluster="firm")
    assert_allclose(found.standard_errors[[1, 3]], expected.standard_errors, 1e-9)
    assert_allclose(found.predict(table)["prediction"], expected.predict(table)["prediction"], atol=1e-8)
    assert np.isnan(found.predict(table.assign(age=table["age"] + 1))["prediction"]).all()


@pytest.mark.parametrize("terms", ["x * C(product)", "C(region > 6) * C(year > 2005) + x", "z + x:C(product)"])
def test_tests_of_terms_are_those_beside_dummies(terms):
    table = panel(balanced=True)
    absorbed = lw.ols(f"y ~ {terms} | firm + year", table).term_tests
    dense = lw.ols(f"y ~ C(firm) + C(year) + {terms}", table).term_tests
    assert_allclose([test.p_value for test in absorbed.values()], [dense[term].p_value for term in absorbed], 1e-7)


def test_one_effect_has_the_leverage_and_hc3_errors_of_its_dummies():
    table = without_singletons(panel(), "firm")
    absorbed = lw.ols("y ~ x + z | firm", table, errors="hc3", weight="precision")
    dense = lw.ols("y ~ C(firm) + x + z", table, errors="hc3", weight="precision")
    assert_allclose(absorbed.standard_errors, dense.standard_errors[-2:], 1e-9)
    assert_allclose([absorbed.leverage, absorbed.cooks_distance], [dense.leverage, dense.cooks_distance], 1e-7)


def test_several_effects_have_no_leverage():
    found = lw.ols("y ~ x | firm + year", panel())
    assert np.isnan(found.cooks_distance).all()
    assert "leverage and Cook's distance" in str(found)


def test_predictions_use_the_effects_and_are_missing_for_unseen_levels():
    table = panel(balanced=True)
    new = pd.DataFrame({"x": 1.5, "firm": [3, 3, 99, None, 3], "year": [2001, 2002, 2001, 2001, 1990], "region": 0})
    expected = lw.ols("y ~ x + C(firm) + C(region):C(year)", table).predict(new)["prediction"]
    found = lw.ols("y ~ x | firm + region^year", table).predict(new)
    assert np.isnan(found["prediction"]).tolist() == [False, False, True, True, True]
    assert_allclose(found["prediction"], expected)
    assert np.isnan(found["lower"]).all()


def test_a_stream_that_can_be_read_only_once_is_predicted():
    table = panel(balanced=True)
    found = lw.ols("y ~ x | firm", table)
    assert_allclose(found.predict(pa.table(table).to_reader())["prediction"], found.fitted)


def test_levels_that_no_rows_connect_have_no_prediction():
    table = panel(balanced=True).query("(firm < 30) == (year < 2006)")
    found = lw.ols("y ~ x | firm + year", table).predict({"x": [0, 0], "firm": [1, 1], "year": [2001, 2010]})
    assert np.isnan(found["prediction"]).tolist() == [False, True]


AS_IDS = {
    "text": lambda firm: "firm " + firm.astype(str),
    "categorical": lambda firm: ("f" + firm.astype(str)).astype("category"),
    "fractions": lambda firm: firm / 8,
    "beyond doubles": lambda firm: firm + 2**60,
    "sparse": lambda firm: firm * 10**9 - 5,
    "with a 9999": lambda firm: firm.replace(59, 9999),
    "dates": lambda firm: pd.Timestamp("2020-01-01") + pd.to_timedelta(firm, "D"),
}


@pytest.mark.parametrize("kind", AS_IDS)
def test_ids_of_any_kind_give_one_fit_from_a_frame_or_a_file(kind, tmp_path):
    table = panel(balanced=True)
    expected = lw.ols("y ~ x | firm + year", table, cluster="firm")
    table["firm"] = AS_IDS[kind](table["firm"])
    table.to_csv(tmp_path / "panel.csv", index=False)
    for fitted, new in [(table, tmp_path / "panel.csv"), (tmp_path / "panel.csv", table)]:
        found = lw.ols("y ~ x | firm + year", fitted, cluster="firm")
        assert_allclose(found.standard_errors, expected.standard_errors, 1e-9)
        assert_allclose(found.predict(new)["prediction"], expected.fitted, atol=1e-9)


def test_rows_without_an_id_are_left_out():
    table = panel(balanced=True).astype({"firm": str})
    table.loc[:3, "firm"] = ["", None, "n/a", "-1"]
    assert "4 rows with missing values are left out." in lw.ols("y ~ x | firm", table, missing=[-1]).notes


def test_merged_spellings_are_noted():
    table = panel(balanced=True).assign(name=lambda table: np.where(table["firm"] < 20, "aB", "Ab"))
    assert "differ from another only in case" in str(lw.ols("y ~ x | name", table))


def test_a_dot_leaves_out_the_effects():
    assert lw.ols("y ~ . | firm + year", panel()[["y", "firm", "x", "year", "z"]]).names == ["x", "z"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x |", {}, "only the columns of fixed effects"),
        ("y ~ x | C(firm)", {}, "only the columns of fixed effects"),
        ("y ~ x | firm | year", {}, "only the columns of fixed effects"),
        ("y ~ x | firm[z]", {}, "only the columns of fixed effects"),
        ("y ~ x | frim", {}, "frim"),
        ("y ~ x | firm^year", {}, "fit every row exactly"),
        ("y ~ region | firm", {}, "no term varies"),
        ("y ~ 1 | firm", {}, "no term varies"),
        ("y ~ x | firm + year", {"errors": "hc3"}, "leverage"),
        ("y ~ x | firm", {"errors": "hac"}, "--time"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(InputError, match=message):
        lw.ols(formula, panel(), **options)


@pytest.mark.parametrize("term", ["C(worker)", "name"])
def test_thousands_of_dummies_are_refused(term):
    table = workers(200).assign(name=lambda table: "w" + table["worker"].astype(str))
    with pytest.raises(InputError, match=r"Absorb them as a fixed effect, as in .y ~ x \| (worker|name)"):
        lw.ols(f"y ~ x + {term}", table)


def test_the_command_gives_the_same_as_json(run):
    panel().to_csv("panel.csv", index=False)
    _, output, _ = run("ols", "panel.csv", "y ~ x | firm + year", "--cluster", "firm", "--cluster", "year", "--json")
    expected = lw.ols("y ~ x | firm + year", panel(), cluster=["firm", "year"])
    found = json.loads(output)
    assert found["coefficients"][0]["standard_error"] == pytest.approx(expected.standard_errors[0])
    assert found["within_r2"] == pytest.approx(expected.within_r2)
    assert found["levels"] == expected.levels


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ x + factor(firm)", "for a category"),
        ("y ~ x + i(firm)", "for a category"),
        ("y ~ offset(log(x))", "exposure"),
        ("cbind(y, x) ~ firm", "trials"),
        ("y ~ 1 | firm | x ~ z", "instruments are not supported"),
    ],
)
def test_a_formula_from_r_gets_advice(formula, advice):
    table = {"y": [1, 3, 2, 5], "x": [1, 2, 4, 3], "z": [2, 1, 4, 4], "firm": [1, 1, 2, 2]}
    with pytest.raises(lw.InputError, match=advice):
        lw.ols(formula, table)


def test_one_row_left_out_is_in_the_singular():
    fit = lw.ols("y ~ x", {"y": [1, 3, 2, 5, 4], "x": [1, 2, 4, 3, np.nan]})
    assert "1 row with missing values is left out." in fit.notes
