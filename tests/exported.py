"""Run an export, and make rows that are hard on it."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.features.values import Values
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, LEVELS, column_of, kind_of

OUTPUTS = ["prediction", "lower", "upper"]
# Of the spread of the predictions.
TOLERANCE = 1e-4


def export(model, path, **options):
    with warnings.catch_warnings(action="ignore"):
        lw.export(model, path, **options)
    return path


def onnx_column(cells, is_text):
    if is_text:
        return np.array(["" if pd.isna(cell) else str(cell) for cell in cells], object)
    if pd.api.types.is_datetime64_any_dtype(cells):
        return (cells - pd.Timestamp(0)).dt.total_seconds().to_numpy(float)
    return cells.to_numpy(float, na_value=np.nan)


def onnx_feed(session, rows):
    return {given.name: onnx_column(rows[given.name], given.type == "tensor(string)") for given in session.get_inputs()}


def run_onnx(path, rows):
    """The outputs by name. Dates must be typed as such."""
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, onnx_feed(session, rows)), strict=True))


def awkward(rows, whole=(), seed=0):
    """The rows, and copies of them with gaps, unseen levels and far values. Columns in `whole` stay as they are."""
    random = np.random.default_rng(seed)
    changed = rows.drop(columns=list(whole))
    gappy = changed.mask(random.random(changed.shape) < 0.2)
    strange = changed.copy()
    for name, cells in changed.items():
        is_chosen = random.random(len(rows)) < 0.2
        if pd.api.types.is_float_dtype(cells):
            strange[name] = cells.mask(is_chosen, cells + 5 * cells.std() * random.normal(size=len(rows)))
        elif pd.api.types.is_datetime64_any_dtype(cells):
            strange[name] = cells.mask(is_chosen, cells + pd.Timedelta(days=1000, hours=7))
        elif pd.api.types.is_string_dtype(cells):
            strange[name] = cells.mask(is_chosen, "never seen")
    copies = [copy.assign(**{name: rows[name] for name in whole}) for copy in (gappy, strange)]
    return pd.concat([rows, *copies], ignore_index=True)


def at_thresholds(model, rows, seed=0):
    """The rows, with half of their numbers moved exactly onto a value at which some tree splits that column."""
    random = np.random.default_rng(seed)
    moved = rows.copy()
    for column, thresholds in _thresholds(model).items():
        name = model.schema.columns[column].name
        if model.schema.columns[column].kind == "number":
            chosen = random.choice(thresholds, len(rows))
            moved[name] = np.where(random.random(len(rows)) < 0.5, chosen, rows[name])
    return moved


def _thresholds(model):
    """By the position of each column that trees read as it is."""
    found = {}
    for member in model.blend.members:
        encoder = member.encoder
        sources = np.concatenate([np.where(isinstance(step, Values), step.sources, -1) for step in encoder.steps])
        sources = sources[np.argsort(encoder.places)]
        for state in getattr(member.state, "states", [member.state]):
            forest = getattr(state, "forest", state)
            if isinstance(forest, Forest):
                splits = (forest.test != LEAF) & (kind_of(forest.test) != LEVELS) & (np.abs(forest.number) < 1e100)
                columns = sources[column_of(forest.test[splits])]
                for column in set(columns) & set(range(len(model.schema.columns))):
                    found.setdefault(column, []).append(forest.number[splits][columns == column])
    return {column: np.concatenate(parts) for column, parts in found.items()}


def assert_as_predicted(found, model, rows, level=0.9):
    with warnings.catch_warnings(action="ignore"):
        expected = model.predict_table(rows, level)
    is_constant = np.ptp(expected.prediction) == 0
    room = TOLERANCE * (abs(expected.prediction.mean()) if is_constant else expected.prediction.std())
    for name in OUTPUTS:
        assert_allclose(np.asarray(found[name], float), expected[name], rtol=1e-9, atol=room, err_msg=name)


@cache
def with_built_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(6, size=2000) / 10, "b": random.choice(list("pqrstuv"), 2000)})
    table[["c", "d", "e"]] = random.uniform(1, 5, (2000, 3))
    cross = random.normal(size=(6, 7))[(table.a * 10).round().astype(int), table.b.map("pqrstuv".index)]
    table["y"] = cross + 3 * np.sin(3 * table.c / table.d) + random.normal(0, 0.1, 2000)
    model = lw.compare(table, "y", method="boosting").model
    assert {type(one).__name__ for one in model.blend.members[0].encoder.builders} >= {"Crosses", "Pairs"}
    return model, table


@cache
def with_untidy_levels():
    towns = ["Old  Town", "New\u00a0Town", "Quay\t", "E\u0301vry", "McLean", "Mclean ", "mcLEAN", "07", "007"]
    table = pd.DataFrame({"town": towns * 20, "y": np.tile([1, 2, 3, 4, 9, 9, 9, 20, 20], 20)})
    return lw.compare(table, "y", method="ridge").model, table


@cache
def by_the_hour():
    """The times are text, with a zone."""
    times = pd.date_range("2024-03-01 05:00", periods=300, freq="7h", tz="America/New_York")
    table = pd.DataFrame({"at": times.astype(str), "y": np.sin(times.hour / 24 * 2 * np.pi)})
    return lw.compare(table, "y", method="ridge").model, table


@cache
def seasonal_by_shop():
    days = np.tile(np.arange(140), 3)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), "shop": np.repeat(list("abc"), 140)}
    )
    table["sales"] = (days % 7) * np.repeat([1, 5, -2], 140) + np.random.default_rng(0).normal(0, 0.1, 420)
    model = lw.compare(table, "sales", time="day", method="seasonal-baseline").model
    assert type(model.blend.members[0].state.state).__name__ == "SeasonalByKey"
    return model, table
