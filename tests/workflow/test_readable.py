"""The readable model: which is chosen, its rounded text, its numbers, and exact explanations. The data is simulated."""

import json
from functools import cache
from itertools import permutations

import by_numbers
import numpy as np
import pandas as pd
import pytest
from by_hand import work
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.report.wording import model_text


@cache
def policies(family="normal", n=500):
    """A step, a pair, a category, gaps, a column far from zero and one of noise."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.uniform(18, 65, n),
            "bmi": random.normal(30, 5, n),
            "year": random.integers(2000, 2020, n).astype(float),
            "noise": random.normal(size=n),
            "smoker": random.choice(["no", "yes"], n),
            "region": random.choice(["north", "south", "east", "west"], n),
        }
    )
    z = (table.age / 40) ** 2 + (table.smoker == "yes") * (0.5 + 1.5 * (table.bmi > 30)) + (table.year - 2010) / 20
    z += table.region.map({"north": 0.4, "south": -0.4, "east": 0.0, "west": 0.1})
    table.loc[::9, "age"] = np.nan
    if family == "poisson":
        years = random.uniform(1, 3, n)
        return table.assign(years=years, y=random.poisson(years * np.exp(z / 2)))
    if family == "binomial":
        return table.assign(y=random.binomial(1, 1 / (1 + np.exp(4 - 2 * z))))
    return table.assign(y=1000 * z + random.normal(0, 200, n))


@cache
def fitted(method, family="normal"):
    options = {"exposure": "years"} if family == "poisson" else {}
    return lw.compare(policies(family), "y", method=method, family=family, folds=3, effort="quick", **options).model


def unusual_rows(family):
    rows = policies(family)[:40].copy()
    rows.loc[1, "region"] = "abroad"
    rows.loc[2, "smoker"] = "once"
    rows.loc[3, "bmi"] = np.nan
    rows.loc[4, "age"] = 500
    return rows


@pytest.mark.parametrize(
    ("method", "family"),
    [
        *((method, "normal") for method in ("baseline", "lasso", "polynomial", "additive", "tree", "model-tree")),
        *((method, family) for method in ("linear", "additive", "tree") for family in ("poisson", "binomial")),
    ],
)
def test_the_json_alone_gives_the_predictions(run, method, family):
    model, rows = fitted(method, family), unusual_rows(family)
    lw.save(model, "m.lwm")
    _, out, _ = run("show", "m.lwm", "--json")
    description = json.loads(out)["description"]
    by_program = [by_numbers.predict(description, row) for row in rows.to_dict("records")]
    assert_allclose(by_program, model.predict(rows), rtol=1e-7)


@pytest.mark.parametrize("method", ["baseline", "linear", "polynomial", "tree", "model-tree"])
def test_the_text_keeps_its_stated_rounding(method):
    model, rows = fitted(method), policies()[:60]
    description = model.summary.description
    by_hand = [work("\n".join(description.lines), row) for row in rows.to_dict("records")]
    assert_allclose(by_hand, model.predict(rows), atol=description.rounding, rtol=0)


def test_the_rounding_is_small_beside_the_error():
    summary = fitted("linear").summary
    assert summary.description.rounding == pytest.approx(summary.estimate.mae / 100, rel=0.5)


def test_an_exact_fit_has_no_noise_of_arithmetic():
    table = policies().assign(y=lambda table: 3 + 2 * table.bmi - 0.5 * table.year).drop(columns="age")
    assert lw.compare(table, "y", method="linear").model.summary.description.lines[0] == "y = 3 + 2 * bmi - 0.5 * year"


def test_a_model_tree_names_its_levels():
    text = "\n".join(fitted("model-tree").summary.description.lines)
    assert "[region = " in text
    assert "effect(" not in text
    assert "* smoker" not in text


def test_a_polynomial_has_no_powers_of_indicators():
    assert "]^" not in fitted("polynomial").summary.description.lines[0]


def test_show_folds_long_rules_and_counts_them():
    model = fitted("model-tree")
    assert f"{len(model.summary.description.lines) - 70:,} more lines" in model_text(model)


def test_the_best_readable_method_is_shown_and_not_a_line_or_long_rules():
    model = lw.compare(policies(), "y", method=["linear", "additive", "model-tree", "boosting"], folds=3).model
    assert model.summary.description.method == "additive"


def test_a_line_is_shown_where_it_is_as_good():
    table = policies().assign(y=lambda table: table.bmi + table.noise).drop(columns="noise")
    model = lw.compare(table, "y", method=["linear", "additive", "boosting"], folds=3).model
    assert model.summary.description.method == "linear"


def test_the_columns_that_it_drops_are_named():
    assert fitted("additive").summary.description.dropped == ("noise",)


def by_all_orders(value, reference, row):
    """Each column's mean step, over every order in which the columns can change."""
    steps = np.zeros(len(row))
    orders = np.array(list(permutations(range(len(row)))))
    for order in orders:
        stages = np.where(np.argsort(order) < np.arange(len(row) + 1)[:, None], row, reference)
        steps[order] += np.diff(value(stages))
    return steps / len(orders)


ROW = {"age": [np.nan], "bmi": [37.0], "year": [2003], "noise": [1.0], "smoker": ["yes"], "region": ["abroad"]}


def raw_row(model, row):
    cells = [(column, row[column.name][0]) for column in model.schema.columns]
    return np.array([column.codes.get(cell, -1) if column.levels else cell for column, cell in cells], float)


@pytest.mark.parametrize("smoker", ["no", "yes"])
def test_additive_contributions_are_those_of_all_orders(smoker):
    model, row = fitted("additive"), ROW | {"smoker": [smoker]}
    assert model.summary.description.pairs
    [found] = model.explain(row)
    expected = by_all_orders(model.blend.predict, model.typical, raw_row(model, row))
    assert_allclose([found.contributions[name] for name in model.schema.names], expected, atol=1e-8)


@pytest.mark.parametrize("method", ["linear", "additive"])
def test_factors_under_a_logit_are_the_odds_ratios_of_all_orders(method):
    model = fitted(method, "binomial")

    def log_odds(raw):
        shares = model.blend.predict(raw)
        return np.log(shares / (1 - shares))

    [found] = model.explain(ROW)
    expected = np.exp(by_all_orders(log_odds, model.typical, raw_row(model, ROW)))
    assert_allclose([found.factors[name] for name in model.schema.names], expected, rtol=1e-8)


@pytest.mark.parametrize("method", ["linear", "additive"])
def test_factors_under_a_log_multiply_to_the_prediction(method):
    [found] = fitted(method, "poisson").explain(ROW | {"years": [10.0]})
    assert found.reference * np.prod(list(found.factors.values())) == pytest.approx(found.prediction)
    assert "×" in repr(found)


def test_a_prediction_that_is_held_at_a_bound_still_adds_up():
    model = lw.compare(policies(), "y", method="linear", bounds=(-5000, 9000)).model
    [found] = model.explain(ROW | {"year": [2500]})
    assert found.reference + sum(found.contributions.values()) == pytest.approx(9000)
