"""Type II tests, against statsmodels and against nested fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.anova import anova_lm

import leastwise as lw


def unbalanced(rows=240):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "a": random.choice(["a1", "a2", "a3"], rows, p=[0.5, 0.3, 0.2]),
            "b": random.choice(["b1", "b2", "b3"], rows, p=[0.25, 0.3, 0.45]),
            "c": random.choice(["c1", "c2"], rows),
            "x": random.normal(2, 1, rows),
            "z": random.normal(size=rows),
            "w": random.uniform(0.5, 3, rows),
            "school": random.integers(0, 40, rows),
        }
    )
    signal = table.x * (table.a == "a2") + (table.a == "a1") * (table.b == "b3")
    return table.assign(
        y=signal + random.normal(size=rows) * (1 + (table.b == "b1")),
        total=table.x + table.z,
        merged=table.a.replace("a3", "a2"),
    )


FULL = unbalanced()
TABLES = {
    "full": FULL,
    "reference cell empty": FULL.query("not (a == 'a1' and b == 'b1')"),
    "two cells empty": FULL.query("not (a == 'a2' and b == 'b3') and not (a == 'a3' and b == 'b1')"),
}
FORMULAS = [
    "a * b",
    "a * b * c",
    "a * x + b * z",
    "a * b * x",
    "a / b",
    "a:b",
    "a:b + a:c",
    "a:x + b:x",
    "b + a:b:c",
    "0 + a",
    "0 + a + b",
    "0 + x + a * b",
    "0 + x + a:x",
    "x + z + total + a",
    "merged + a * b",
    "a * b + merged * x",
]


def every_level(table, term):
    """The term's columns, with a dummy for each combination of levels."""
    columns = np.ones((len(table), 1))
    for name in term:
        own = table[[name]] if table[name].dtype.kind == "f" else pd.get_dummies(table[name])
        columns = np.einsum("ij,ik->ijk", columns, own.to_numpy(float)).reshape(len(table), -1)
    return columns


def squares_and_rank(table, terms):
    root = np.sqrt(table.w.to_numpy())
    X = np.column_stack([np.zeros(len(table)), *(every_level(table, term) for term in terms)]) * root[:, None]
    y = table.y.to_numpy() * root
    coef, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-10)
    return ((y - X @ coef) ** 2).sum(), rank


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("formula", FORMULAS)
def test_equals_nested_fits(formula, table):
    tests = lw.ols(f"y ~ {formula}", table, weight="w").term_tests
    terms = {name: set(name.split(":")) for name in tests}
    model = [*terms.values()] if formula.startswith("0") else [set(), *terms.values()]
    squares, rank = squares_and_rank(table, model)
    variance = squares / (len(table) - rank)
    for name, term in terms.items():
        others = [other for other in model if not other >= term]
        squares_without, rank_without = squares_and_rank(table, others)
        squares_with, rank_with = squares_and_rank(table, [*others, term])
        df = rank_with - rank_without
        expected = (squares_without - squares_with) / df / variance if df else np.nan
        assert tests[name].df == df, name
        assert_allclose(tests[name].statistic, expected, rtol=1e-7, err_msg=name)


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a * b * c", "y ~ a * x + b"])
@pytest.mark.parametrize(("errors", "cov_type"), [("classical", "nonrobust"), ("hc3", "HC3")])
def test_equals_statsmodels(formula, errors, cov_type):
    expected = anova_lm(smf.ols(formula, FULL).fit(cov_type=cov_type), typ=2).drop("Residual")
    tests = lw.ols(formula, FULL, errors=errors).term_tests
    assert_allclose([tests[name].statistic for name in expected.index], expected.F)
    assert_allclose([tests[name].p_value for name in expected.index], expected["PR(>F)"])


def test_clustered_errors_test_the_classical_hypothesis():
    """With the interaction made orthogonal to the main effects, their coefficients are those of `a + x`."""
    main = smf.ols("y ~ a + x", FULL).exog
    interaction = main[:, 1:3] * FULL[["x"]].to_numpy()
    interaction -= main @ np.linalg.lstsq(main, interaction)[0]
    fit = OLS(FULL.y, np.column_stack([main, interaction])).fit(cov_type="cluster", cov_kwds={"groups": FULL.school})
    expected = fit.f_test(np.eye(6)[1:3])
    found = lw.ols("y ~ a * x", FULL, cluster="school").term_tests["a"]
    assert found.statistic == pytest.approx(expected.fvalue)
    assert found.p_value == pytest.approx(expected.pvalue)


def statistics(fit):
    return [test.statistic for test in fit.term_tests.values()]


@given(
    formula=st.sampled_from(FORMULAS),
    table=st.sampled_from(list(TABLES)),
    options=st.sampled_from([{}, {"errors": "hc3"}, {"cluster": "school"}]),
    a_names=st.permutations(["p", "q", "r"]),
    b_names=st.permutations(["p", "q", "r"]),
)
def test_renaming_levels_changes_no_test(formula, table, options, a_names, b_names):
    original = TABLES[table]
    renamed = original.assign(
        a=original.a.replace(["a1", "a2", "a3"], a_names),
        b=original.b.replace(["b1", "b2", "b3"], b_names),
    )
    before = lw.ols(f"y ~ {formula}", original, **options)
    after = lw.ols(f"y ~ {formula}", renamed, **options)
    assert_allclose(statistics(after), statistics(before), rtol=1e-7)


def test_contrasts_change_no_test():
    recoded = lw.ols("y ~ 0 + C(a, contr.sum) * C(b, contr.helmert)", FULL)
    assert_allclose(statistics(recoded), statistics(lw.ols("y ~ 0 + a * b", FULL)))


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_units_change_no_test(scale, shift):
    table = TABLES["reference cell empty"]
    converted = lw.ols("y ~ a * b * x", table.assign(x=table.x * scale + shift))
    assert_allclose(statistics(converted), statistics(lw.ols("y ~ a * b * x", table)), rtol=1e-4)


@pytest.mark.parametrize(("formula", "shown"), [("y ~ a + x", True), ("y ~ x * z", True), ("y ~ x + z", False)])
def test_the_write_up_shows_the_tests_unless_they_repeat_the_t_tests(formula, shown):
    assert ("Type II tests" in repr(lw.ols(formula, FULL))) == shown


def test_a_term_that_is_also_the_cluster_has_no_test():
    fit = lw.ols("z ~ c", FULL, cluster="c")
    assert np.isnan(fit.term_tests["c"].p_value)
    assert np.isnan(fit.p_values).all()


def test_nothing_explains_a_constant_target():
    fit = lw.ols("y ~ a + x", FULL.assign(y=0.1))
    assert np.isnan(statistics(fit)).all()
    assert np.isnan(fit.p_values).all()
