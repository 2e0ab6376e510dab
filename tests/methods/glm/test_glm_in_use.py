"""What `glm` says, and how it takes awkward tables."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from simulated_outcomes import outcomes

import leastwise as lw

TABLE = outcomes()


def poisson(formula, table=TABLE, **options):
    return lw.glm(formula, table, family="poisson", **options)


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), ("N", "Y"), (False, True), ("FALSE", "TRUE")])
def test_yes_and_no_are_one_and_zero(no, yes):
    worded = lw.glm("won ~ x", TABLE.assign(won=np.where(TABLE["won"], yes, no)), family="binomial")
    assert_allclose(worded.coef, lw.glm("won ~ x", TABLE, family="binomial").coef)


def test_a_level_can_be_named_as_the_success():
    named = lw.glm("I(kind == 'c') ~ 1", TABLE, family="binomial")
    assert_allclose(named.fitted, (TABLE["kind"] == "c").mean())


def test_a_saturated_table_has_woolfs_error():
    cells = {"n": [10, 20, 30, 15], "a": ["p", "p", "q", "q"], "b": ["u", "v", "u", "v"]}
    fit = poisson("n ~ a * b", cells)
    assert_allclose([fit.ratios[-1], fit.standard_errors[-1]], [0.25, np.sqrt(1 / 10 + 1 / 20 + 1 / 30 + 1 / 15)])
    assert "on 0 degrees of freedom" in str(fit)


def test_an_aliased_column_is_named_and_changes_nothing():
    fit = poisson("count ~ x + I(2 * x + 1) + z")
    assert fit.aliased == ["I(2 * x + 1)"]
    assert_allclose(fit.standard_errors[[0, 1, 3]], poisson("count ~ x + z").standard_errors, 1e-7)


def test_nearly_collinear_columns_are_all_fitted():
    raw = poisson("count ~ year + I(year**2) + I(year**3) + I(year**4)")
    assert_allclose(raw.fitted, poisson("count ~ poly(year, 4)").fitted, 1e-5)


def test_without_an_intercept_each_level_has_its_rate():
    totals = TABLE.groupby("kind")[["count", "years"]].sum()
    assert_allclose(poisson("count ~ 0 + kind", exposure="years").ratios, totals["count"] / totals["years"])


def test_rows_without_exposure_are_left_out_and_counted():
    fit = poisson("count ~ x", TABLE.assign(years=[0, 0, np.nan, *TABLE["years"][3:]]), exposure="years")
    assert_allclose(fit.coef, poisson("count ~ x", TABLE[3:], exposure="years").coef)
    assert "2 rows with an exposure of zero are left out." in fit.notes


def test_a_dot_leaves_out_the_exposure():
    assert poisson("count ~ .", TABLE[["count", "x", "years"]], exposure="years").names == ["Intercept", "x"]


def test_new_rows_are_read_once_and_need_an_exposure():
    new = pa.table({"x": [0.0] * 4, "years": [2, 0, -1, None]}).to_reader()
    fit = poisson("count ~ x", exposure="years")
    assert_allclose(fit.predict(new)["prediction"], [2 * fit.ratios[0], 0, np.nan, np.nan])


def test_the_power_is_estimated_unless_it_is_given():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    mean = np.exp(x)
    # A Poisson number of gamma amounts, whose power is 1.2.
    cost = random.gamma(4 * random.poisson(mean**0.8 / 0.8), 0.2 * mean**0.2)
    assert lw.glm("cost ~ x", {"x": x, "cost": cost}, family="tweedie").power == 1.2


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("count ~ x", {"family": "poisson"}, "times as large. Use --errors hc3"),
        ("count ~ x", {"family": "poisson", "cluster": "firm"}, "overdispersed. These errors allow for that"),
        ("share ~ x", {"family": "binomial", "weight": "trials"}, "overdispersed"),
        ("share ~ x", {"family": "binomial"}, "no likelihood.\nClassical errors hold only for whole counts"),
        ("amount ~ x", {"family": "poisson"}, "The counts are not all whole"),
        ("amount ~ x", {"family": "gamma"}, "estimated from Pearson's"),
        ("won ~ x", {"family": "binomial"}, "Dispersion taken as 1."),
        ("won ~ x", {"family": "binomial"}, "odds ratio"),
    ],
)
def test_the_write_up_says(formula, options, words):
    assert words in str(lw.glm(formula, TABLE, **options))


def test_poisson_counts_are_not_called_overdispersed():
    assert not poisson("count ~ x + z + kind | firm", exposure="years").overdispersed


def test_the_test_of_autocorrelation_does_not_depend_on_the_kind_of_errors():
    classical, robust = (lw.glm("amount ~ x", TABLE, family="gamma", errors=kind) for kind in ("classical", "hc3"))
    assert_allclose(robust.breusch_godfrey.statistic, classical.breusch_godfrey.statistic)


def test_names_stay_text_in_html():
    assert "<b>" not in poisson("count ~ `<b>`", TABLE.rename(columns={"x": "<b>"}))._repr_html_()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"family": "poisson"}, r"in row \d+, but the poisson family needs a target that is zero or more"),
        ("cost ~ x", {"family": "gamma"}, "above zero"),
        ("count ~ x", {"family": "binomial"}, "from 0 to 1"),
        ("kind ~ x", {"family": "binomial"}, r"I\(kind == 'c'\)"),
        ("count ~ x", {"family": "laplace"}, "must be one of normal, poisson"),
        ("won ~ x", {"family": "binomial", "exposure": "years"}, "trials as the weight"),
        ("count ~ x", {"family": "poisson", "exposure": "z"}, "none negative"),
        ("count ~ x", {"family": "poisson", "power": 1.5}, "for the tweedie family"),
        ("cost ~ x", {"family": "tweedie", "power": 2}, "between 1"),
        ("I(x > 0) ~ x + z", {"family": "binomial"}, "separation.* by x,"),
        ("I(count * (kind != 'c')) ~ x + kind", {"family": "poisson"}, r"separation.* by kind\[T.c\],"),
        ("I(0 * count) ~ x", {"family": "poisson"}, "average 0"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.glm(formula, TABLE, **options)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="'weights'"):
        poisson("count ~ x", weights="trials")


def test_the_command_gives_the_same_json(tmp_path):
    """In a process of its own, since the command line hides pandas from most commands."""
    path, formula = tmp_path / "panel.parquet", "rare ~ x | firm"
    TABLE.to_parquet(path)
    options = ["--family=poisson", "--exposure=years", "--cluster=region", "--cluster=year", "--level=0.9", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "leastwise", "glm", path, formula, *options])
    expected = poisson(formula, path, exposure="years", cluster=["region", "year"], level=0.9)
    assert json.loads(printed) == expected.to_dict()
