"""The additive model inside a comparison."""

import numpy as np
import pandas as pd
import pytest

import leastwise as lw
from leastwise.methods.additive.fitting import Recipe, Sample, additive_path
from leastwise.methods.families.binomial import BINOMIAL
from leastwise.methods.families.tweedie import POISSON


def policies(rows, seed=0):
    """Simulated claims, whose rate is a product of a bowl in age and a factor for the region."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.uniform(18, 80, rows),
            "region": random.choice(["north", "south", "west"], rows),
            "years": random.uniform(0.2, 3, rows),
        }
    )
    rate = np.exp(((table.age - 50) / 25) ** 2 - 1) * np.where(table.region == "south", 2, 1)
    return table.assign(claims=random.poisson(rate * table.years)), rate * table.years


def test_it_learns_a_rate_through_the_link():
    model = lw.compare(policies(4000)[0], "claims", method="additive", family="poisson", exposure="years").model
    fresh, expected = policies(1000, seed=1)
    assert np.median(np.abs(model.predict(fresh) / expected - 1)) < 0.05


def test_effects_that_multiply_are_fitted_through_the_log_link():
    table, expected = policies(1500)
    table = table.drop(columns="claims").assign(cost=expected * np.random.default_rng(0).gamma(50, 1 / 50, 1500))
    assert "log link" in lw.compare(table, "cost", method="additive").leaderboard[0].setting


def test_it_keeps_a_direction():
    table, _ = policies(800)
    model = lw.compare(table, "claims", method="additive", increasing=["age"]).model
    ages = np.linspace(0, 120, 200)
    assert (np.diff(model.predict(table.iloc[[0] * 200].assign(age=ages))) >= -1e-12).all()


def test_it_leads_the_blend_where_the_truth_is_additive():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-2, 2, (800, 6)), columns=list("abcdef"))
    table["y"] = np.sin(3 * table).sum(axis=1) + 2 * (table.a > 1) + random.normal(0, 0.3, 800)
    weights = lw.compare(table, "y").model.summary.weights
    assert weights["additive"] > 0.5


def test_heavy_rows_count_for_more():
    x = np.tile(np.linspace(0, 1, 200), 2)
    table = pd.DataFrame({"x": x, "y": np.append(x[:200], -x[:200]), "w": np.repeat([9, 1], 200)})
    model = lw.compare(table, "y", method="additive", weight="w").model
    assert model.predict({"x": [0.9]})[0] == pytest.approx(0.8 * 0.9, abs=0.05)


def pupils(seed=0, n_schools=60, size=40):
    """Simulated. A school's own level is noise to any other school, and its funding has a straight effect."""
    random = np.random.default_rng(seed)
    school = np.repeat(np.arange(n_schools), size)
    table = pd.DataFrame({"school": school, "funding": random.uniform(-1, 1, n_schools)[school]})
    table["effort"] = random.normal(size=len(table))
    level = table.funding + table.effort / 2 + random.normal(0, 0.7, n_schools)[school]
    return table.assign(score=level + random.normal(0, 0.5, len(table)), prizes=random.poisson(np.exp(level)))


def test_a_curve_does_not_memorise_groups():
    """Held-out groups can favour a wavy curve by luck, so it is judged on several tables."""
    funding = np.linspace(-0.9, 0.9, 200)
    errors = []
    for seed in range(5):
        table = pupils(seed).drop(columns="prizes")
        model = lw.compare(table, "score", group="school", method="additive", effort="quick").model
        errors.append(np.std(model.predict({"funding": funding, "effort": np.zeros(200)}) - funding))
    assert np.median(errors) < 0.2


def test_counts_keep_their_total_when_the_groups_effects_are_left_out():
    table = pupils()
    X, y = table[["school", "funding", "effort"]].to_numpy(float), table.prizes.to_numpy(float)
    recipe = Recipe(family=POISSON, categorical=np.array([True, False, False]), directions=np.zeros(3), group_column=0)
    model = additive_path(Sample(X=X, y=y, weights=np.ones(len(y))), recipe, most_pairs=2).state(2)
    assert all(0 not in term.columns for term in model.terms)
    assert np.exp(model.predict(X)).sum() == pytest.approx(y.sum())


def test_nearly_separated_outcomes_get_a_curve_that_does_not_zigzag():
    x = np.linspace(-3, 3, 300)
    falls = []
    for seed in range(4):
        passed = (x + np.random.default_rng(seed).logistic(0, 0.15, len(x)) > 0).astype(float)
        recipe = Recipe(family=BINOMIAL, categorical=np.zeros(1, bool), directions=np.zeros(1))
        model = additive_path(Sample(X=x[:, None], y=passed, weights=np.ones(len(x))), recipe, most_pairs=0).state(0)
        falls.append(np.maximum(-np.diff(model.predict(x[:, None])), 0).sum())
    assert max(falls) < 0.5


def test_the_outline_of_a_trend_names_dates():
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100)})
    table["y"] = np.arange(100) + np.random.default_rng(0).normal(size=100)
    lines = lw.compare(table, "y", method="additive", folds=2).model.summary.description.lines
    assert "at 2024-01-01" in lines[1]
