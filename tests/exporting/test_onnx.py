"""ONNX Runtime gives what `predict` does."""

from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from exported import (
    assert_as_predicted,
    awkward,
    export,
    run_onnx,
    seasonal_by_shop,
    with_built_columns,
    with_untidy_levels,
)
from numpy.testing import assert_allclose, assert_array_equal
from simulated import houses

import leastwise as lw
from leastwise.methods.trees.nodes import LEAF, column_of

RELEASED = Path(__file__).parents[1] / "store" / "released"
HOUSES = houses(400)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def check(model, rows, path, whole=(), level=0.9):
    rows = awkward(rows, whole)
    assert_as_predicted(run_onnx(export(model, path, level=level), rows), model, rows, level)


@pytest.mark.parametrize(
    "method", ["baseline", "ridge", "isotonic", "additive", "polynomial", "tree", "model-tree", "forest", "boosting"]
)
def test_each_method(method, path):
    check(lw.compare(HOUSES, "price", method=method, effort="quick").model, HOUSES, path)


def test_another_level(path):
    check(lw.compare(HOUSES, "price", method="ridge").model, HOUSES, path, level=0.5)


@pytest.mark.parametrize(
    "name",
    [
        "absolute_baseline",
        "binomial_family",
        "blend",
        "capped_with_ids",
        "compared_kernel",
        "compared_knn",
        "compared_mlp",
        "counts_in_bands",
        "dated",
        "feature_steps",
        "gamma_family",
        "network_with_waves",
        "range_of_exposures",
        "rough_kernel",
        "shares_with_trials",
        "tweedie_family",
    ],
)
def test_released_models(name, path):
    model = lw.load(RELEASED / f"{name}.lwm")
    own_rows = RELEASED / f"{name}.csv"
    dates = [column.name for column in model.schema.columns if column.kind == "date"]
    rows = pd.read_csv(own_rows if own_rows.exists() else RELEASED / "simulated_rows.csv", parse_dates=dates)
    exposure = model.schema.exposure_column
    check(model, rows, path, whole=[exposure.name] if exposure else [])


def test_built_columns(path):
    model, table = with_built_columns()
    check(model, table, path)


def test_a_seasonal_baseline_for_each_shop(path):
    model, table = seasonal_by_shop()
    check(model, table, path)


def test_values_exactly_at_thresholds_and_just_past_them(path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    model = lw.HistGradientBoostingRegressor(max_iter=20).fit(X, np.sin(3 * X.a) * X.b)
    is_split = model.state_.test != LEAF
    thresholds, columns = model.state_.number[is_split], column_of(model.state_.test[is_split])
    cells = np.random.default_rng(1).normal(size=(2 * len(columns), 2))
    cells[np.arange(len(cells)), np.tile(columns, 2)] = np.append(thresholds, np.nextafter(thresholds, np.inf))
    rows = pd.DataFrame(cells, columns=X.columns)
    assert_allclose(run_onnx(export(model, path), rows)["prediction"], model.predict(rows), atol=1e-12)


@pytest.mark.parametrize("count", [0, 1, 4097, 9001])
def test_any_number_of_rows(count, path):
    model = lw.LinearRegression().fit(HOUSES[["area"]], HOUSES.price)
    area = np.arange(float(count))
    found = run_onnx(export(model, path), pd.DataFrame({"area": area}))["prediction"]
    assert_allclose(found, model.intercept_ + model.coef_ * area)


def test_inputs_are_named_and_typed_as_the_columns(path):
    table = HOUSES.assign(sold=pd.Timestamp("2024-01-01") + pd.to_timedelta(HOUSES.index % 90, "D"))
    model = lw.compare(table[["area", "town", "sold", "price"]], "price", method="ridge").model
    graph = onnx.load(export(model, path)).graph
    kinds = {given.name: given.type.tensor_type.elem_type for given in graph.input}
    assert kinds == {"area": onnx.TensorProto.DOUBLE, "town": onnx.TensorProto.STRING, "sold": onnx.TensorProto.DOUBLE}


def test_columns_named_as_outputs_or_as_inner_values(path):
    table = HOUSES.rename(columns={"area": "lower", "age": "v3"})[["lower", "v3", "price"]].dropna()
    model = lw.compare(table, "price", method="ridge").model
    assert_as_predicted(run_onnx(export(model, path), table.rename(columns={"lower": "lower_2"})), model, table)


def test_usual_spellings_of_levels_and_gaps(path):
    model = lw.compare(HOUSES[["town", "garden", "price"]], "price", method="ridge").model
    towns = ["Ashby", "ashby", "ASHBY", "COLNE", "", "N/A", "nan", "None"]
    rows = pd.DataFrame({"town": towns, "garden": ["True", "false", "TRUE", "1", "0", "yes", "No", ""]})
    assert_as_predicted(run_onnx(export(model, path), rows), model, rows)


@pytest.mark.parametrize("towns", [["Ashby ", "  Colne", " ", "Ash by"], ["", "  "], []])
def test_spaces_around_a_level(towns, path):
    model = lw.compare(HOUSES[["town", "price"]], "price", method="ridge").model
    found = run_onnx(export(model, path), pd.DataFrame({"town": towns}))["prediction"]
    assert_allclose(found, model.predict(pd.DataFrame({"town": ["Ashby", *towns]}))[1:])


def test_levels_as_untidy_as_in_training(path):
    check(*with_untidy_levels(), path)


def test_codes_for_missing_and_infinities_are_gaps(path):
    model = lw.compare(HOUSES[["area", "price"]], "price", method="ridge", missing=["-1"]).model
    found = run_onnx(export(model, path), pd.DataFrame({"area": [np.nan, -1, np.inf, -1e300]}))
    assert_array_equal(found["lower"], found["lower"][0])
