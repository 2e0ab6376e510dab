"""What takes another regressor must take whatever that regressor does."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import houses, straight
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import leastwise as lw

X, y = straight(120, 3)
MISSING = np.random.default_rng(0).random(X.shape) < 0.1
GAPPY = np.where(MISSING, np.nan, X)
FILLED = np.where(MISSING, 0, X)
FILLS_GAPS = make_pipeline(SimpleImputer(strategy="constant", fill_value=0), lw.Ridge())

USES = {
    "bagging": lambda model, X: lw.BaggingRegressor(model, random_state=0).fit(X, y).predict(X),
    "out of bag": lambda model, X: lw.BaggingRegressor(model, oob_score=True, random_state=0).fit(X, y).oob_score_,
    "classifier": lambda model, X: lw.RegressionClassifier(model).fit(X, np.digitize(y, [2, 4])).decision_function(X),
    "cross-validation": lambda model, X: lw.cross_validate(model, X, y).predictions,
    "learning curve": lambda model, X: lw.learning_curve(model, X, y).validation_error,
    "validation curve": lambda model, X: lw.validation_curve(model, X, y, "ridge__alpha", [1, 9]).validation_error,
    "bias and variance": lambda model, X: lw.bias_variance(model, X, y, rounds=3).error,
}


@pytest.mark.parametrize("use", USES)
def test_gaps_are_left_to_a_pipeline(use):
    assert_allclose(USES[use](FILLS_GAPS, GAPPY), USES[use](FILLS_GAPS, FILLED))


def test_bagging_names_a_gap_that_its_members_cannot_take():
    rows = X.copy()
    rows[7, 2] = np.nan
    with pytest.raises(lw.InputError, match=r"NaN, first at index \[7, 2\]"):
        lw.BaggingRegressor(lw.Ridge()).fit(rows, y)


def test_bagging_draws_by_weight_for_members_that_take_none():
    people = np.where(y > 3, 9 * 10**8, 10**8)
    model = lw.BaggingRegressor(make_pipeline(DummyRegressor()), 100, random_state=0).fit(X, y, people)
    assert model.predict(X[:1])[0] == pytest.approx(np.average(y, weights=people), abs=0.05)


def test_bagging_refuses_weights_that_it_cannot_honour():
    with pytest.raises(lw.InputError, match="bootstrap=True"):
        lw.BaggingRegressor(FILLS_GAPS, bootstrap=False).fit(X, y, np.arange(1, 121))


def test_auto_regressor_takes_every_option_of_compare():
    under_other_names = {"table", "target", "weight", "seed", "threads"}
    for_files_and_clusters = {
        "scheduler",
        "client",
        "progress",
        "sheet",
        "encoding",
        "separator",
        "header_row",
        "decimal",
        "dates",
    }
    expected = inspect.signature(lw.compare).parameters.keys() - under_other_names - for_files_and_clusters
    assert lw.AutoRegressor().get_params().keys() == expected | {"random_state", "n_jobs"}


@pytest.mark.parametrize("options", [{"group": "town"}, {"time": "day"}, {"drop": "area"}], ids=str)
def test_auto_regressor_fits_as_compare_does(options):
    table = houses(150).assign(day=pd.date_range("2024-01-01", periods=150))
    X = table.drop(columns="price")
    estimator = lw.AutoRegressor(effort="quick", **options).fit(X, table.price)
    compared = lw.compare(table, "price", effort="quick", **options)
    assert_array_equal(estimator.predict(X), compared.model.predict(X))


def test_columns_given_as_an_index_can_be_saved(tmp_path):
    X = houses(80).drop(columns="price")
    model = lw.AutoRegressor(method="ridge", drop=X.columns[-2:]).fit(X, houses(80).price)
    lw.save(model, tmp_path / "m.lwm")
    assert lw.load(tmp_path / "m.lwm").drop == list(X.columns[-2:])
