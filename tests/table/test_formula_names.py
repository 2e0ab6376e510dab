"""Any column can be named in a formula. The truth is NumPy's least squares on the same numbers."""

import keyword

import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import TRANSFORMS
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw

ROWS = 30
U, V, Y = np.random.default_rng(0).uniform(1, 5, size=(3, ROWS))
GROUPS = np.resize(["p", "q", "r"], ROWS)
BARE = ["Sepal.Width", "C", "log", "np", "Intercept", "class", "in", "2nd", "floor area", "3 year mean", "cost_$", "आय"]
QUOTED = ["a+b", "a:b", "a~b", "weight (kg)", "it's", 'say "x"', "a`b", "a\\b", "{x}", "50%", ".", "0", "1", "True"]


def least_squares(*columns, target=Y):
    return np.linalg.lstsq(np.column_stack([np.ones(ROWS), *columns]), target)[0]


def table_with(name):
    return pd.DataFrame({name: U, "other": V, "target": Y})


@pytest.mark.parametrize("name", BARE)
def test_a_bare_name_alone_and_inside_functions(name):
    fit = lw.ols(f"target ~ {name} + log({name}) + np.sqrt({name} + 1):other", table_with(name))
    assert_allclose(fit.coef, least_squares(U, np.log(U), np.sqrt(U + 1) * V))


@pytest.mark.parametrize("name", BARE + QUOTED)
def test_a_quoted_name_as_the_target_is_not_among_the_others(name):
    fit = lw.ols(f"center(`{name}`) ~ .", table_with(name))
    assert_allclose(fit.coef, least_squares(V, Y, target=U - U.mean()))


# A table's names have single spaces between words, and are in composed form, as these characters are.
WORDS = st.text("abC019._`'\"\\()[]{}~+-*/:^|%,=<#$é²", min_size=1, max_size=5)
NAMES = st.one_of(
    st.sampled_from([*TRANSFORMS, *keyword.kwlist, *BARE, *QUOTED]),
    st.lists(WORDS, min_size=1, max_size=2).map(" ".join),
)


@given(st.lists(NAMES, min_size=3, max_size=3, unique=True))
def test_names_change_no_fit_and_no_prediction(names):
    first, second, target = names
    table = pd.DataFrame({first: U, second: V, target: Y})
    fit = lw.ols(f"`{target}` ~ . + log(`{first}`):`{second}`", table)
    columns = [U, V, np.log(U) * V]
    coef = least_squares(*columns)
    assert_allclose(fit.coef, coef)
    assert_allclose(fit.predict(table[[second, first]])["prediction"], coef[0] + coef[1:] @ columns)


def test_the_dot_takes_every_name_that_formulaic_also_has():
    names = list(TRANSFORMS)
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(60, len(names) + 1)), columns=[*names, "y"])
    assert lw.ols("y ~ .", table).names == ["Intercept", *names]


def test_the_dot_leaves_out_the_weight_and_the_cluster():
    table = table_with("x").assign(mass=V + 1, school=GROUPS)
    assert lw.ols("Target ~ .", table, weight="Mass", cluster="school").names == ["Intercept", "x", "other"]


def test_a_weight_can_still_be_named_as_a_term():
    assert lw.ols("target ~ . + other", table_with("x"), weight="other").names == ["Intercept", "x", "other"]


def test_gaps_in_a_column_that_is_taken_away_cost_no_rows():
    assert lw.ols("target ~ . - notes", table_with("x").assign(notes=np.nan)).rows == ROWS


@pytest.mark.parametrize(
    ("name", "term", "expected"),
    [
        ("Sepal.Width", "Sepal.Width.pow(2)", U**2),
        ("degree", "poly(degree, degree=1, raw=True)", U),
        ("2020", "2020", U),
        ("2", "I(`2` ** 2)", U**2),
        ("if", "I(if * (1.5 if True else 0))", 1.5 * U),
        ("Range", "log(range)", np.log(U)),
        ("floor area", "Q('floor area')", U),
        ("x", "{(x + 1e-1).abs() * np.pi}", (U + 0.1) * np.pi),
        ("x", "exp10(x)", 10**U),
    ],
)
def test_a_column_is_told_from_the_code_around_it(name, term, expected):
    assert_allclose(lw.ols(f"target ~ {term}", table_with(name)).coef, least_squares(expected))


def test_a_column_beside_the_function_and_the_level_of_its_name():
    table = pd.DataFrame({"C": np.resize(["A", "B", "C"], ROWS), "y": Y})
    names = lw.ols("y ~ C(C, contr.treatment('C'))", table).names
    assert names[1:] == ["C(C, contr.treatment('C'))[T.A]", "C(C, contr.treatment('C'))[T.B]"]


@pytest.mark.parametrize(
    ("name", "terms", "expected"),
    [
        ("Sepal.Width", "Sepal.Width + log(Sepal.Width)", ["Sepal.Width", "log(Sepal.Width)"]),
        ("floor area", "`floor area` + log(`floor area`)", ["floor area", "log(`floor area`)"]),
        ("Intercept", "Intercept", ["`Intercept`"]),
        ("a:b", "`a:b`:other", ["`a:b`:other"]),
        ("log(other)", "`log(other)` + log(other)", ["`log(other)`", "log(other)"]),
    ],
)
def test_the_write_up_has_the_users_names(name, terms, expected):
    fit = lw.ols(f"target ~ {terms}", table_with(name))
    assert fit.names[1:] == expected
    assert list(fit.term_tests) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("target ~ nothing(other)", r"nothing\(other\)"),
        ("target ~ price/m2", "backticks"),
        ("target ~ (1 | other)", "Random effects"),
        ("target ~ 3:other", "3:other has a number"),
        ("~ other", "needs a target"),
        ("1 ~ other", "names no column"),
        ("target ~ 0", "no coefficient"),
    ],
)
def test_a_refusal_is_in_the_users_words(formula, message):
    with pytest.raises(lw.InputError, match=message):
        lw.ols(formula, table_with("price/m2"))
