"""What a write-up predicts, above all for rows that it cannot."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from simulated import houses

import leastwise as lw

TABLE = houses(120).dropna().reset_index(drop=True).assign(floors=lambda table: 1 + table.index % 3)
GOOD = TABLE[:3]


def with_second_row(**cells):
    rows = GOOD.to_dict("records")
    rows[1] |= cells
    return rows


@pytest.mark.parametrize(
    ("terms", "cells"),
    [
        ("area", {"area": None}),
        ("area", {"area": np.inf}),
        ("I(area > 100)", {"area": None}),
        ("town", {"town": None}),
        ("town * area", {"town": "Dent"}),
        ("C(floors)", {"floors": 9}),
        ("np.log(area)", {"area": -1}),
        ("np.log(area)", {"area": 0}),
        ("bs(area, df=5)", {"area": 1000}),
        ("bs(area, df=3, degree=0)", {"area": 1000}),
    ],
)
def test_a_bad_row_is_missing_and_its_neighbours_are_not(terms, cells):
    formula = f"price ~ {terms}"
    predicted = lw.ols(formula, TABLE).predict(with_second_row(**cells)).to_pandas()
    expected = smf.ols(formula, TABLE).fit().fittedvalues
    assert predicted.loc[1].isna().all()
    assert_allclose(predicted.prediction[[0, 2]], expected[[0, 2]])


@pytest.mark.parametrize("row", [{"area": None, "town": "Ashby"}, {"area": 90, "town": "Dent"}])
def test_a_bad_row_alone_is_missing(row):
    assert np.isnan(lw.ols("price ~ area + town", TABLE).predict(row)["prediction"]).tolist() == [True]


def test_a_level_seen_only_in_rows_that_were_left_out_is_unseen():
    table = TABLE.assign(price=TABLE.price.where(TABLE.town != "Colne"))
    predicted = lw.ols("price ~ town", table).predict({"town": ["Colne", "Brill"]})
    assert_allclose(predicted["prediction"], [np.nan, TABLE.price[TABLE.town == "Brill"].mean()])


@pytest.mark.parametrize("town", ["Ashby", "Colne"])
def test_an_empty_cell_has_no_prediction(town):
    empty = (TABLE.town == town) & (TABLE.floors == 1)
    cell_means = TABLE.groupby(["town", "floors"]).price.transform("mean")
    predicted = lw.ols("price ~ town * C(floors)", TABLE[~empty]).predict(TABLE)
    assert_allclose(predicted["prediction"], cell_means.where(~empty))


def test_aliased_columns_predict_while_their_relation_holds():
    table = TABLE.assign(both=TABLE.area + TABLE.luck)
    fit = lw.ols("price ~ area + luck + both", table)
    assert_allclose(fit.predict(table)["prediction"], smf.ols("price ~ area + luck", table).fit().fittedvalues)
    assert np.isnan(fit.predict(table.assign(both=0))["prediction"]).all()


@pytest.mark.parametrize("term", ["I(area - area.mean())", "I(area > area.median())", "area.cumsum()"])
def test_a_term_that_looks_at_other_rows_does_not_predict(term):
    fit = lw.ols(f"price ~ {term}", TABLE)
    with pytest.raises(lw.InputError, match="depends on the other rows"):
        fit.predict(GOOD)


@pytest.mark.parametrize("bad", [np.nan, -1.0])
def test_a_summary_also_passes_over_a_bad_row(bad):
    model = lw.PolynomialRegression(transforms={"area": "log"}).fit(TABLE[["area"]], TABLE.price)
    predicted = model.summary().predict(pd.DataFrame({"area": [bad, 90]}))
    assert_allclose(predicted["prediction"], [np.nan, *model.predict(pd.DataFrame({"area": [90]}))])


def test_predictions_are_a_dict_of_arrays():
    predicted = lw.ols("price ~ area", TABLE).predict(GOOD)
    assert isinstance(predicted, dict)
    assert list(predicted) == ["prediction", "standard_error", "mean_lower", "mean_upper", "lower", "upper"]
    assert isinstance(predicted["lower"], np.ndarray)
    assert predicted.records()[2]["upper"] == predicted["upper"][2]


def test_predictions_print_as_a_table_that_explains_missing_rows():
    predicted = lw.ols("price ~ area", TABLE).predict(with_second_row(area=None))
    lines = str(predicted).splitlines()
    assert lines[0].split() == ["row", *predicted]
    assert "first for row 2" in lines[-1]
