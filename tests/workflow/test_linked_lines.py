"""The straight lines of a comparison, fitted through a link."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from by_hand import assert_written_out
from numpy.testing import assert_allclose
from simulated import frame

import leastwise as lw
from leastwise.catalogue.linear import STRAIGHT_LINES, feature_spreads
from leastwise.catalogue.listing import CATALOGUE
from leastwise.search.fitting import fit_variant
from leastwise.study.study import EVERYTHING

THEIRS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "binomial": sm.families.Binomial(),
}


def drawn(family="poisson", n=400, p=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, p))
    means = np.exp(0.5 + 0.6 * X[:, 0] - 0.4 * X[:, 1])
    y = {
        "poisson": random.poisson(means),
        "gamma": random.gamma(2, means / 2),
        "binomial": random.binomial(5, means / (1 + means)) / 5,
    }
    return frame(X, y[family].astype(float))


def coefficients(model):
    line = model.blend.members[0].state
    return np.append(line.intercept, line.coef)


def statsmodels_fit(table, family):
    model = sm.GLM(table.y, sm.add_constant(table.drop(columns="y")), THEIRS[family])
    return model.fit(tol=1e-12, tol_criterion="params").params


@pytest.mark.parametrize("family", THEIRS)
@pytest.mark.parametrize("n", [400, 12_000])
def test_the_saved_line_is_statsmodels_and_its_equation_predicts(family, n):
    table = drawn(family, n)
    model = lw.compare(table, "y", method="linear", family=family).model
    assert_allclose(coefficients(model), statsmodels_fit(table, family), atol=1e-9)
    assert_written_out(model, table[:5])


@pytest.mark.parametrize("family", THEIRS)
def test_a_streamed_line_is_exact(streaming, family):
    table = drawn(family, 9000)
    model = lw.compare(dd.from_pandas(table, 3), "y", method="linear", family=family).model
    assert "streamed" in " ".join(model.summary.notes)
    assert_allclose(coefficients(model), statsmodels_fit(table, family), atol=1e-9)


def final_fit(table, method, family):
    findings = lw.compare(table, "y", method=method, family=family, effort="quick")._findings
    trial = findings.contenders[method].main_trial
    data = findings.study.fold_data(EVERYTHING, trial.variant.request)
    return data, fit_variant(findings.study, trial.variant, EVERYTHING).path, trial.best


@pytest.mark.parametrize("shape", [(400, 4), (60, 100), (12_000, 4)], ids=str)
@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_the_final_line_is_a_minimum_and_the_path_is_near_it(method, shape):
    data, path, best = final_fit(drawn("poisson", *shape), method, "poisson")
    line, penalty, spreads = path.state(best), path.settings[best], feature_spreads(data)
    pulls = (data.y - np.exp(line.predict(data.X))) @ data.X / spreads / data.count
    if method == "ridge":
        assert_allclose(pulls, penalty * data.y.mean() * line.coef * spreads, atol=1e-8)
    else:
        assert_allclose(pulls[line.coef != 0], penalty * data.y.std() * np.sign(line.coef[line.coef != 0]), atol=1e-8)
        assert np.abs(pulls).max() < penalty * data.y.std() + 1e-8
    as_a_fold = replace(data, conditions=replace(data.conditions, is_final=False))
    rough = CATALOGUE[method].fit(as_a_fold, path.settings)
    assert np.std(rough.predict(data.X)[best] - line.predict(data.X)) < 0.03


@pytest.mark.parametrize("method", STRAIGHT_LINES)
def test_directions_are_kept(method):
    model = lw.compare(drawn(), "y", method=method, family="poisson", increasing=["x0", "x1"]).model
    assert coefficients(model)[1] > 0.4
    assert coefficients(model)[2] == 0


def with_a_level_of_zeros():
    table = drawn().assign(region=np.resize(["north", "south", "east", "west"], 400))
    return table.assign(y=table.y * (table.region != "west"))


def test_separation_stops_a_line_that_was_asked_for_alone():
    with pytest.raises(lw.InputError, match=r"Perfect separation.*west"):
        lw.compare(with_a_level_of_zeros(), "y", method="linear", family="poisson")


def test_separation_spoils_no_comparison():
    table = with_a_level_of_zeros()
    model = lw.compare(table, "y", method=list(STRAIGHT_LINES), family="poisson").model
    assert set(STRAIGHT_LINES) <= {entry.method for entry in model.leaderboard}
    assert model.predict(table)[table.region == "west"].max() < 0.3


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("y", [[0, 1, 3, 2], [0, 0, 0, 5], [0, 0, 0, 0, 0, 0, 0, 1e9]], ids=str)
def test_a_few_rows(y):
    table = pd.DataFrame({"x": np.arange(len(y)) ** 1.5, "same": 1.0, "y": y})
    model = lw.compare(table, "y", method=list(STRAIGHT_LINES), family="poisson").model
    assert np.isfinite(model.predict(table)).all()


def test_without_a_family_ridge_finds_the_log_link():
    [member] = lw.compare(drawn(n=2000), "y", method="ridge").model.blend.members
    assert member.scale.name == "log link"


@pytest.mark.parametrize("method", ["ridge", "tree"])
@pytest.mark.parametrize("family", THEIRS)
def test_a_rescaled_or_bounded_model_is_written_out(method, family):
    table = drawn(family)
    model = lw.compare(table, "y", method=method, family=family, bounds=(0, 1 if family == "binomial" else 40)).model
    assert_written_out(model, table[:5])
