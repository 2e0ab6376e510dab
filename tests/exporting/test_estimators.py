"""Fitted estimators export too."""

import numpy as np
import pandas as pd
import pytest
from exported import assert_as_predicted, awkward, export, run_onnx
from numpy.testing import assert_allclose
from simulated import curved, houses
from sklearn.linear_model import Ridge

import leastwise as lw

X, y = curved(200)
FRAME = pd.DataFrame(X).add_prefix("c")
FRESH = pd.DataFrame(1.2 * curved(60, seed=1)[0]).add_prefix("c")


def exported(model, rows, folder):
    return run_onnx(export(model, folder / "model.onnx"), rows)["prediction"]


@pytest.mark.parametrize(
    "model",
    [
        lw.DummyRegressor(),
        lw.Lasso(0.01),
        lw.SGDRegressor(random_state=0),
        lw.PoissonRegressor(),
        lw.PolynomialRegression(3),
        lw.AdditiveRegressor(2, family="gamma"),
        lw.DecisionTreeRegressor(),
        lw.DecisionTreeRegressor(ccp_alpha=1e9),
        lw.ModelTreeRegressor(),
        lw.ExtraTreesRegressor(5, random_state=0),
        lw.BaggingRegressor(lw.Ridge(), max_features=2, random_state=0),
        lw.HistGradientBoostingRegressor("poisson", max_iter=20),
    ],
    ids=repr,
)
def test_it_predicts_the_same(model, tmp_path):
    model.fit(FRAME, y - y.min() + 1)
    assert_allclose(exported(model, FRESH, tmp_path), model.predict(FRESH), atol=1e-9)


@pytest.mark.parametrize("kind", [lw.Ridge, lw.DecisionTreeRegressor, lw.DummyRegressor])
def test_several_targets(kind, tmp_path):
    model = kind().fit(FRAME, np.column_stack([y, y**2]))
    assert_allclose(exported(model, FRESH, tmp_path), model.predict(FRESH), atol=1e-9)


@pytest.mark.parametrize("out_of_bounds", ["clip", "nan"])
def test_isotonic_beyond_its_range(out_of_bounds, tmp_path):
    model = lw.IsotonicRegression(out_of_bounds=out_of_bounds).fit(X[:, 0], y)
    x = np.linspace(-9, 9, 50)
    assert_allclose(exported(model, pd.DataFrame({"x0": x}), tmp_path), model.predict(x))


@pytest.mark.parametrize("levels", [2, 40, 63, 100])
@pytest.mark.parametrize("kind", [lw.HistGradientBoostingRegressor, lw.DecisionTreeRegressor, lw.AdditiveRegressor])
def test_categories_and_gaps(kind, levels, tmp_path):
    random = np.random.default_rng(levels)
    codes = random.integers(levels, size=1500)
    rows = pd.DataFrame({"kind": [f"level {code}" for code in codes], "x": random.normal(size=1500)})
    target = random.normal(size=levels)[codes] * rows.x + codes % 3
    rows = rows.mask(random.random(rows.shape) < 0.05)
    model = kind().fit(rows, target)
    rows = awkward(rows)
    assert_allclose(exported(model, rows, tmp_path), model.predict(rows), atol=1e-9)


def test_the_automatic_regressor_keeps_its_intervals(tmp_path):
    table = houses(200)
    rows = table.drop(columns="price")
    model = lw.AutoRegressor(method="ridge").fit(rows, table.price)
    assert_as_predicted(run_onnx(export(model, tmp_path / "model.onnx"), rows), model, rows)


def test_another_librarys_member_is_named(tmp_path):
    model = lw.BaggingRegressor(Ridge()).fit(X, y)
    with pytest.raises(lw.InputError, match="sklearn's Ridge is none"):
        lw.export(model, tmp_path / "model.onnx")
