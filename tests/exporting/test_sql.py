"""DuckDB, SQLite and PostgreSQL give what `predict` does. All the tables are simulated."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from databases import ENGINES, connected, fetch, quoted, run_sql, store
from exported import (
    OUTPUTS,
    assert_as_predicted,
    awkward,
    by_the_hour,
    export,
    seasonal_by_shop,
    with_built_columns,
    with_untidy_levels,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from simulated import curved, houses

import leastwise as lw
from leastwise.exporting.sql.dialects import DIALECTS
from leastwise.methods.state import Average
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, column_of
from leastwise.model.model import Model
from leastwise.model.size import size_of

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
    return shortened(lw.compare(HOUSES, "price", method=method, effort="quick").model)


def shortened(part):
    """With only the first trees of each forest, since DuckDB takes seconds to plan thousands."""
    if isinstance(part, Forest):
        return part.first(min(len(part), 35))
    if isinstance(part, Model):
        members = tuple(replace(member, state=shortened(member.state)) for member in part.blend.members)
        return replace(part, blend=replace(part.blend, members=members))
    return replace(part, states=tuple(map(shortened, part.states[:2]))) if isinstance(part, Average) else part


@pytest.mark.parametrize(
    "method",
    ["baseline", "ridge", "lasso", "isotonic", "additive", "polynomial", "tree", "model-tree", "boosting", "mlp"],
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
        "for_sql",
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


def test_built_columns(check):
    model, table = with_built_columns()
    check(shortened(model), awkward(table[:100]))


def test_a_seasonal_baseline_for_each_shop(check):
    model, table = seasonal_by_shop()
    check(model, awkward(table[::5]))


X, y = curved(200)
FRAME = pd.DataFrame(X).add_prefix("c")
FRESH = pd.DataFrame(1.2 * curved(60, seed=1)[0]).add_prefix("c")


@pytest.mark.parametrize(
    "model",
    [
        lw.DummyRegressor(),
        lw.Lasso(0.01),
        lw.PoissonRegressor(),
        lw.PolynomialRegression(3),
        lw.AdditiveRegressor(2, family="gamma"),
        lw.DecisionTreeRegressor(),
        lw.DecisionTreeRegressor(ccp_alpha=1e9),
        lw.ModelTreeRegressor(),
        lw.ExtraTreesRegressor(5, random_state=0),
        lw.BaggingRegressor(lw.Ridge(), max_features=2, random_state=0),
        lw.HistGradientBoostingRegressor("poisson", max_iter=40, max_leaf_nodes=4),
    ],
    ids=repr,
)
def test_estimators(model, engine, write):
    model.fit(FRAME, y - y.min() + 1)
    assert_allclose(run_sql(write(model), FRESH, engine).prediction, model.predict(FRESH), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        lw.AdditiveRegressor(3),
        lw.DecisionTreeRegressor(),
        lw.ModelTreeRegressor(),
        lw.HistGradientBoostingRegressor(max_iter=40),
        lw.MLPRegressor((30, 30), max_iter=5, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_planned_size_is_a_little_over_the_querys(model, engine, write):
    model.fit(FRAME, y + 5 * FRAME.c0 * FRAME.c1)
    assert 0.4 < len(write(model)) / size_of(model.state_) < 1


def test_several_targets(engine, write):
    model = lw.Ridge().fit(FRAME, np.column_stack([y, y**2]))
    assert_allclose(run_sql(write(model), FRESH, engine)[["prediction_1", "prediction_2"]], model.predict(FRESH))


@pytest.mark.parametrize("levels", [2, 40, 63, 100])
@pytest.mark.parametrize("model", [lw.HistGradientBoostingRegressor(max_iter=10), lw.AdditiveRegressor()], ids=repr)
def test_categories_and_gaps(model, levels, engine, write):
    random = np.random.default_rng(levels)
    codes = random.integers(levels, size=1500)
    rows = pd.DataFrame({"kind": [f"level {code}" for code in codes], "x": random.normal(size=1500)})
    target = random.normal(size=levels)[codes] * rows.x + codes % 3
    model.fit(rows.mask(random.random(rows.shape) < 0.05), target)
    rows = awkward(rows[:200])
    assert_allclose(run_sql(write(model), rows, engine).prediction, model.predict(rows), atol=1e-5)


def test_values_exactly_at_thresholds_and_just_past_them(engine, write):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    model = lw.HistGradientBoostingRegressor(max_iter=20).fit(X, np.sin(3 * X.a) * X.b)
    is_split = model.state_.test != LEAF
    thresholds, columns = model.state_.number[is_split], column_of(model.state_.test[is_split])
    cells = np.random.default_rng(1).normal(size=(2 * len(columns), 2))
    cells[np.arange(len(cells)), np.tile(columns, 2)] = np.append(thresholds, np.nextafter(thresholds, np.inf))
    rows = pd.DataFrame(cells, columns=X.columns)
    assert_allclose(run_sql(write(model), rows, engine).prediction, model.predict(rows), atol=1e-6)


def test_the_tables_own_columns_and_rows_are_kept_in_order(engine, write):
    rows = awkward(HOUSES[:20]).assign(note="unused")
    rows = pd.concat([rows, rows], ignore_index=True)
    with connected(engine) as connection:
        store(connection, rows)
        found = fetch(connection, write(fitted("ridge")))
        own = fetch(connection, "SELECT * FROM input")
    assert list(found) == [*rows, *OUTPUTS]
    pd.testing.assert_frame_equal(found[list(rows)], own)


def test_an_empty_table(engine, write):
    assert run_sql(write(fitted("ridge")), HOUSES[:0], engine).empty


def test_in_a_view_and_a_subquery_of_a_table_in_a_schema(engine, write):
    model = fitted("boosting")
    query = write(model, table='it\'s; a schema."a ""table"". --"')
    schema = quoted("it's; a schema")
    with connected(engine) as connection:
        connection.execute(f"ATTACH ':memory:' AS {schema}" if engine == "sqlite" else f"CREATE SCHEMA {schema}")
        store(connection, HOUSES, table=schema + "." + quoted('a "table". --'))
        connection.execute(f"CREATE TEMPORARY VIEW predicted AS SELECT * FROM ({query}) AS inside")
        found = fetch(connection, "SELECT * FROM predicted WHERE upper >= prediction")
    assert_as_predicted(found, model, HOUSES)


def test_a_tree_too_deep_for_any_parser(engine, write):
    rows = pd.DataFrame({"x": np.arange(4096.0)})
    model = lw.DecisionTreeRegressor().fit(rows, rows.x)
    with connected(engine) as connection:
        store(connection, rows[::41])
        connection.execute(f"CREATE VIEW predicted AS SELECT * FROM ({write(model)}) AS inside")
        found = fetch(connection, "SELECT * FROM predicted")
    assert_array_equal(found.prediction, rows.x[::41])


def test_columns_named_as_outputs_or_as_working_columns(engine, write):
    table = HOUSES.rename(columns={AREA: "Prediction", "age": "_w1"})[["Prediction", "_w1", "price"]]
    model = lw.compare(table, "price", method="ridge").model
    found = run_sql(write(model), table, engine)
    assert list(found) == [*table, "prediction_2", "lower", "upper"]
    assert_as_predicted(found.rename(columns={"prediction_2": "prediction"}), model, table)


def test_unused_columns_of_any_name_do_not_change_the_outputs(engine, write):
    model = fitted("ridge")
    rows = HOUSES[:20].assign(prediction=-1.0, value=-1.0, _w1=-1.0, _w2=-1.0)
    found = run_sql(write(model), rows, engine).iloc[:, -len(OUTPUTS) :]
    assert_as_predicted(found.set_axis(OUTPUTS, axis=1), model, rows)


def test_outputs_keep_every_digit(engine, write):
    model = lw.DecisionTreeRegressor().fit(FRAME, y + 1e9)
    assert_array_equal(run_sql(write(model), FRESH, engine).prediction, model.predict(FRESH))


def test_usual_spellings_of_levels_and_gaps(check):
    table = houses(200)[["town", "garden", "price"]].replace({"town": {"Ashby": "Évry"}})
    towns = ["Évry", "évry", "ÉVRY", " COLNE ", "", "N/A", "nan", "None"]
    rows = pd.DataFrame({"town": towns, "garden": ["True", "false", "TRUE", "1", "0", "yes", "No", ""]})
    check(lw.compare(table, "price", method="ridge").model, rows)


@pytest.mark.parametrize("stored_as", ["INTEGER", "DOUBLE PRECISION", "DECIMAL(9)"])
def test_whole_numbers_and_codes_in_any_type(stored_as, engine, write):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"code": random.integers(-2, 5, 200), "count": random.integers(1, 9, 200)})
    typed = rows.astype({"code": "category"})
    model = lw.DecisionTreeRegressor().fit(typed, rows.code % 3 / rows["count"])
    found = run_sql(write(model), rows, engine, types=dict.fromkeys(rows, stored_as))
    assert_allclose(found.prediction, model.predict(typed))


@pytest.mark.parametrize("model", [lw.LinearRegression(), lw.DecisionTreeRegressor()], ids=repr)
def test_booleans(model, engine, write):
    rows = pd.DataFrame({"number": [True, False, True, False], "other": [True, True, False, False]})
    typed = rows.astype({"other": "category"}) if isinstance(model, lw.DecisionTreeRegressor) else rows
    model.fit(typed, [3, 2, 1, 0])
    assert_allclose(run_sql(write(model), rows, engine).prediction, [3, 2, 1, 0], atol=1e-12)


def test_levels_as_untidy_as_in_training(check):
    check(*with_untidy_levels())


def test_a_zone_in_text_is_ignored(check):
    check(*by_the_hour())


def test_dates_without_times(check):
    model, table = seasonal_by_shop()
    check(model, table[:20], types={"day": "DATE"})


def test_stored_infinities_and_words_are_gaps(engine, write):
    model = lw.compare(houses(200)[["area", "price"]], "price", method="ridge", missing=["-1"]).model
    strange = ["''", "'NA'", "9e999"] if engine == "sqlite" else ["'NaN'", "'Infinity'", "'-Infinity'"]
    with connected(engine) as connection:
        store(connection, pd.DataFrame({"area": [np.nan, -1, -1e300]}))
        for cell in strange:
            connection.execute(f"INSERT INTO input VALUES ({cell})")
        found = fetch(connection, write(model))
    assert_as_predicted(found, model, pd.DataFrame({"area": [np.nan] * 6}))


HARD_CHARACTERS = st.sampled_from([*"'\"`\\;%?$:{}[]. \n\r\tÉßİ表😀aB1", "--", "/*", "*/"])
TEXTS = st.lists(HARD_CHARACTERS, min_size=1, max_size=6).map("".join)


@settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=TEXTS, table=TEXTS, levels=st.lists(TEXTS.map("<{}>".format), min_size=2, max_size=4, unique=True))
def test_names_and_levels_stay_text(engine, write, name, table, levels):
    rows = pd.DataFrame({name: levels})
    model = lw.DecisionTreeRegressor().fit(rows, np.arange(len(levels)))
    found = run_sql(write(model, table=quoted(table)), rows, engine, table=quoted(table))
    assert_array_equal(found.prediction, model.predict(rows))


def test_the_targets_name_stays_in_the_comment(check):
    target = "price\r\n*/ SELECT 1; -- \u2028 %s ?\\"
    table = HOUSES[[AREA, "price"]].rename(columns={"price": target})
    check(lw.compare(table, target, method="ridge").model, table[[AREA]])


@pytest.fixture
def deep_recursion():
    """SQLGlot's parser takes dozens of calls for each level of nesting."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    yield
    sys.setrecursionlimit(usual)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_back_as_one_select(dialect, tmp_path, deep_recursion):
    query = export(of_every_kind_of_column(), tmp_path / "model.sql", dialect=dialect, table="a.b;c").read_text()
    (statement,) = sqlglot.parse(query, read=dialect)
    assert isinstance(statement, sqlglot.exp.Select)
    assert 'it\'s "x"; y' in {column.name for column in statement.find_all(sqlglot.exp.Column)}
    texts = statement.find_all(sqlglot.exp.Literal, sqlglot.exp.National)
    assert 'colne\'; "x" \\ {1} %' in {text.name for text in texts}


@cache
def of_every_kind_of_column():
    table = HOUSES.rename(columns={AREA: "area", TOWN: 'it\'s "x"; y'})
    table["sold"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(HOUSES.index % 90, "D")
    table["price"] += 1000 * (HOUSES.index % 90)
    return lw.compare(table, "price", method="additive", effort="quick").model


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["a"], {"dialect": "prql"}, "'prql'. Use one of: bigquery, .*sqlite"),
        (["a"], {"table": "a..b"}, "--table must be a name"),
        (["a"], {"table": ""}, "--table must be a name"),
        (["a", "A"], {"dialect": "sqlite"}, "'a' and 'A' for one column"),
        (["a\0"], {}, "cannot be written in duckdb"),
        (["a`"], {"dialect": "bigquery"}, "cannot be written in bigquery"),
        (["a${b}"], {"dialect": "spark"}, r"holds '\$\{b\}', which spark would replace"),
        ([f"c{j}" for j in range(1700)], {"dialect": "postgres"}, "working columns.*--for sql"),
    ],
)
def test_refusals(columns, options, message, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, len(columns))), columns=columns)
    with pytest.raises(lw.InputError, match=message):
        lw.export(lw.Ridge().fit(rows, np.arange(5)), tmp_path / "model.sql", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_trees", [40, 400])
def test_a_query_too_large_for_the_engine_is_refused(n_trees, tmp_path):
    model = lw.ExtraTreesRegressor(n_trees, random_state=0).fit(FRAME, y)
    with pytest.raises(lw.InputError, match=r"limit for clickhouse is 262,144.*--for sql"):
        lw.export(model, tmp_path / "model.sql", dialect="clickhouse")
