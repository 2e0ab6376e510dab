"""DuckDB, SQLite and PostgreSQL give what `predict` does. All the tables are simulated."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from databases import ENGINES, run_sql
from exported import assert_as_predicted, awkward, export
from simulated import houses

import leastwise as lw

RELEASED = Path(__file__).parents[1] / "store" / "released"
AREA, TOWN = 'the "area"; -- {0} %s', "town's */ ? \\"
HOUSES = houses(400).rename(columns={"area": AREA, "town": TOWN})
HOUSES[TOWN] = HOUSES[TOWN] + '\'; "x" \\ {1} %'


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def write(engine, tmp_path):
    return lambda model, **options: (
        export(model, tmp_path / "model.sql", dialect=engine, **options).read_bytes().decode()
    )


@pytest.fixture
def check(engine, write):
    def check(model, rows, types=None):
        assert_as_predicted(run_sql(write(model), rows, engine, types=types), model, rows)

    return check


@cache
def fitted(method):
    return lw.compare(HOUSES, "price", method=method, effort="quick").model


@pytest.mark.parametrize(
    "method", ["baseline", "ridge", "lasso", "isotonic", "additive", "polynomial", "tree", "model-tree", "boosting"]
)
def test_each_method(method, check):
    check(fitted(method), awkward(HOUSES[:100]))


@pytest.mark.parametrize(
    "name",
    [
        "absolute_baseline",
        "binomial_family",
        "capped_with_ids",
        "counts_in_bands",
        "dated",
        "feature_steps",
        "gamma_family",
        "range_of_exposures",
        "shares_with_trials",
        "tweedie_family",
    ],
)
def test_released_models(name, check):
    model = lw.load(RELEASED / f"{name}.lwm")
    own_rows = RELEASED / f"{name}.csv"
    dates = [column.name for column in model.schema.columns if column.kind == "date"]
    rows = pd.read_csv(own_rows if own_rows.exists() else RELEASED / "simulated_rows.csv", parse_dates=dates)
    exposure = model.schema.exposure_column
    check(model, awkward(rows[:100], whole=[exposure.name] if exposure else []))
