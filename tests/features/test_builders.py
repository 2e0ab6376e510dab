"""Built columns, against plain calculations and on simulated tables where each kind is the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.errors import ModelFileError
from leastwise.features.components import Components
from leastwise.features.coordinates import find_coordinates
from leastwise.features.crosses import Crosses
from leastwise.features.dates import DateParts, DayNumbers
from leastwise.features.learning import learn_builder, own_columns
from leastwise.features.pairs import Pairs
from leastwise.features.places import Places
from leastwise.features.relative import RelativeToLevels
from leastwise.features.step import Target
from leastwise.table.columns.schema import Column, Schema

N = 1200


def columns_of(table):
    columns, raw = [], []
    for name, cells in table.items():
        if cells.dtype.kind == "M":
            columns.append(Column(name, "date"))
            raw.append((cells - pd.Timestamp(0)) / pd.Timedelta("1D"))
        elif cells.dtype.kind in "if":
            columns.append(Column(name, "number"))
            raw.append(cells)
        else:
            codes, levels = pd.factorize(cells)
            columns.append(Column(name, "category", tuple(levels)))
            raw.append(codes)
    return own_columns(Schema(tuple(columns)), np.column_stack(raw).astype(float))


def built(kind, table):
    """The builder, and its columns for the training rows under their names."""
    columns = columns_of(table.drop(columns="y"))
    builder, values = learn_builder(kind, columns, Target(table.y.to_numpy(float), np.ones(len(table))))
    return builder, pd.DataFrame(values, columns=[builder.name(j, columns.columns) for j in range(len(builder))])


def ratio_table(random):
    rooms, people = random.lognormal(5, 1, (2, N))
    return pd.DataFrame({"rooms": rooms, "people": people, "y": np.sin(2 * np.log(rooms / people))})


def relative_table(random):
    district = random.integers(0, 30, N)
    usual = random.normal(0, 10, 30)[district]
    area = usual + random.normal(size=N)
    return pd.DataFrame(
        {"district": np.char.add("d", district.astype(str)), "area": area, "y": area - usual + usual / 20}
    )


def crossed_table(random):
    shop, item = random.integers(0, 12, (2, N))
    y = random.normal(size=(12, 12))[shop, item]
    return pd.DataFrame(
        {"shop": np.char.add("s", shop.astype(str)), "item": np.char.add("i", item.astype(str)), "y": y}
    )


def place_table(random):
    lat, lon = random.uniform(0, 1, (2, N))
    towns = random.uniform(size=(150, 2))
    nearest = np.hypot(lat[:, None] - towns[:, 0], lon[:, None] - towns[:, 1]).argmin(axis=1)
    return pd.DataFrame({"lat": 60 + lat, "lon": 2 * lon, "y": random.normal(size=150)[nearest]})


def spectrum_table(random):
    amounts = random.normal(size=(300, 4)) * [30, 10, 3, 1]
    channels = amounts @ np.cos(np.outer(np.arange(4), np.linspace(0, np.pi, 40)))
    return pd.DataFrame(channels).add_prefix("nm").assign(y=np.abs(amounts[:, 3]))


def day_table(random):
    days = pd.date_range("2019-01-01", periods=N)
    return pd.DataFrame({"day": days, "y": 3.0 * days.day.isin([1, 15]) + 0.3 * random.normal(size=N)})


TRUTHS = {
    Pairs: ratio_table,
    RelativeToLevels: relative_table,
    Crosses: crossed_table,
    Places: place_table,
    Components: spectrum_table,
    DayNumbers: day_table,
}


@pytest.mark.parametrize("kind", TRUTHS, ids=lambda kind: kind.__name__)
def test_a_builder_is_kept_where_it_is_the_truth(kind, tmp_path):
    table = TRUTHS[kind](np.random.default_rng(0))
    result = lw.compare(table, "y", method="boosting")
    assert kind.extra in result.notes[-1]

    lw.save(result.model, tmp_path / "m.lwm")
    loaded = lw.load(tmp_path / "m.lwm")
    assert_array_equal(loaded.predict(table), result.model.predict(table))
    assert loaded.explain(table[:1])[0].contributions.keys() == set(table.columns) - {"y"}
    assert np.isfinite(loaded.predict(table[:2].reindex([0, 5]))).all()  # the second row is all gaps


def test_the_ratio_is_found_first():
    table = ratio_table(np.random.default_rng(0))
    _, columns = built(Pairs, table)
    assert columns.columns[0] in ("log(rooms / people)", "log(people / rooms)")
    assert abs(np.corrcoef(columns.iloc[:, 0], np.log(table.rooms / table.people))[0, 1]) > 0.999


def test_relative_numbers_are_nearly_deviations_from_the_groups_means():
    table = relative_table(np.random.default_rng(0))
    _, columns = built(RelativeToLevels, table)
    by_district = table.groupby("district").area
    shrunk = (by_district.transform("sum") + 2 * table.area.mean()) / (by_district.transform("size") + 2)
    assert_allclose(columns["(area within district)"], table.area - shrunk, atol=1e-9)


def test_components_are_uncorrelated_and_span_the_channels():
    table = spectrum_table(np.random.default_rng(0))
    _, columns = built(Components, table)
    assert_allclose(np.corrcoef(columns.T), np.eye(4), atol=1e-6)
    assert lw.LinearRegression().fit(columns, table.nm7).score(columns, table.nm7) == pytest.approx(1)


def test_unrelated_columns_get_no_components():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 300))).add_prefix("x").assign(y=range(40))
    assert not len(built(Components, table)[0])


def test_places_equal_brute_force():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": random.normal(size=200), "northing": random.normal(size=200), "y": random.normal(size=200)}
    )
    builder, columns = built(Places, table)
    query = np.array([[0.2, -0.1]])
    distances = np.hypot(table.x - 0.2, table.northing + 0.1)
    closeness = np.maximum(1 - distances / np.sort(distances)[11], 0)
    expected = closeness @ (table.y - table.y.mean()) / (closeness.sum() + 0.1)
    assert builder.results(query)[0, columns.columns.get_loc("target near (northing, x), 12 spots")] == pytest.approx(
        expected
    )


def test_a_place_does_not_carry_its_own_rows_target():
    random = np.random.default_rng(0)
    lat, lon = np.tile(random.uniform(size=(2, 1000)), 3)
    table = pd.DataFrame({"lat": lat, "lon": lon, "y": random.normal(size=3000)})
    assert built(Places, table)[1].corrwith(table.y).abs().max() < 0.07


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (["Latitude", "Longitude"], [(0, 1)]),
        (["pickupLon", "pickupLat", "dropoff_lat", "dropoff_lng"], [(1, 0), (2, 3)]),
        (["LAT", "LONG_TERM"], []),
        (["latency", "longevity"], []),
        (["x", "y"], [(1, 0)]),
    ],
)
def test_coordinates_are_known_by_their_names(names, pairs):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, len(names))), columns=names)
    assert [(found.north, found.east) for found in find_coordinates(columns_of(table))] == pairs


def test_a_length_and_a_width_are_no_place():
    size = np.random.default_rng(0).uniform(3, 9, 100)
    assert not find_coordinates(columns_of(pd.DataFrame({"x": size, "y": size + np.sin(99 * size) / 10})))


def test_no_rows_keeps_places_out():
    table = place_table(np.random.default_rng(0))
    assert lw.compare(table, "y", method="boosting").model.holds_rows
    assert not lw.compare(table, "y", method="boosting", no_rows=True).model.holds_rows


@given(st.integers(-40_000, 40_000))
def test_day_numbers_equal_pandas(first):
    days = pd.Timestamp(0) + pd.to_timedelta(first + np.arange(0, 800, 3), "D")
    _, columns = built(DayNumbers, pd.DataFrame({"day": days, "y": 0.0}))
    assert_array_equal(columns["day of month(day)"], days.day)
    assert_array_equal(columns["day of year(day)"], days.day_of_year + (~days.is_leap_year & (days.month > 2)))


@pytest.mark.parametrize(
    ("dates", "parts"),
    [
        (pd.date_range("2020-01-01", periods=40, freq="MS"), ["month"]),
        (pd.date_range("2020-01-01", periods=40, freq="ME"), ["month"]),
        (pd.date_range("2000-01-01", periods=20, freq="YS"), []),
        (pd.date_range("2020-01-01", periods=400, tz="Europe/Paris").tz_convert(None), ["weekday", "month"]),
        (pd.date_range("2020-01-01", periods=400, freq="h"), ["weekday", "hour"]),
    ],
    ids=["month starts", "month ends", "years", "summer time", "hours"],
)
def test_dates_get_only_the_parts_that_they_have(dates, parts):
    _, columns = built(DateParts, pd.DataFrame({"when": dates, "y": 0.0}))
    assert list(columns) == [f"{part}(when)" for part in parts]


def test_a_monotone_fit_stays_monotone_beside_built_columns():
    random = np.random.default_rng(0)
    table = ratio_table(random).assign(area=random.lognormal(5, 1, N))
    table["y"] += np.log(table.area / table.people) + np.sin(3 * np.log(table.area))
    result = lw.compare(table, "y", method="boosting", increasing="area")
    assert Pairs.extra in result.notes[-1]
    by_area = [result.model.predict(table[:200].assign(area=area)) for area in np.geomspace(1, 5000, 40)]
    assert np.diff(by_area, axis=0).min() >= -1e-12


def test_noise_stays_noise():
    random = np.random.default_rng(0)
    table = place_table(random).join(crossed_table(random).drop(columns="y")).join(day_table(random).day)
    table = table.assign(street=np.char.add("street ", random.integers(0, 300, N).astype(str)), y=random.normal(size=N))
    assert lw.compare(table, "y").estimate.r2 < 0.02


def test_without_rows_a_cross_holds_no_rare_combination():
    table = crossed_table(np.random.default_rng(0))
    columns = columns_of(table.drop(columns="y"))
    [cross] = learn_builder(Crosses, columns, Target(table.y.to_numpy(), np.ones(N), keeps_rows=False)).builder.crosses
    assert len(cross.keys) == (table.groupby(["shop", "item"]).size() >= 5).sum()


def test_a_cross_of_no_columns_is_refused():
    builder, _ = built(Crosses, crossed_table(np.random.default_rng(0)))
    damaged = replace(builder.crosses[0], columns=np.empty(0, np.int32))
    with pytest.raises(ModelFileError):
        replace(builder, crosses=(damaged,)).check(2)


def test_a_method_by_itself_has_the_columns_that_it_has_among_the_others():
    result = lw.compare(spectrum_table(np.random.default_rng(0)), "y", method="knn", effort="quick")
    assert Components.extra in result.notes[-1]
    assert [entry.method for entry in result.leaderboard] == ["knn"]
    assert not result.leaderboard.skipped


@pytest.mark.parametrize(("kind", "named"), [(Pairs, "such as log("), (Crosses, "effect(shop × item)")])
def test_the_note_names_what_most_folds_built(kind, named):
    assert named in lw.compare(TRUTHS[kind](np.random.default_rng(0)), "y", method="boosting", folds=3).notes[-1]


def test_a_place_far_from_every_training_position_is_flagged():
    table = place_table(np.random.default_rng(0))
    table = table[(table.lat < 60.7) | (table.lon < 1.4)]
    model = lw.compare(table, "y", method="boosting", folds=3).model
    new = pd.DataFrame({"lat": [60.85, 60.3, np.nan], "lon": [1.7, 1, 1.7]})
    assert list(model.predict_table(new).extrapolates.str.contains("training places")) == [True, False, False]
    assert not model.predict_table(table).extrapolates.str.contains("training places").any()


def test_a_cross_learns_nothing_from_a_rows_own_group():
    table = crossed_table(np.random.default_rng(0))
    columns = columns_of(table.drop(columns="y"))
    groups = table.groupby(["shop", "item"]).ngroup().to_numpy()
    builder, _ = learn_builder(Crosses, columns, Target(table.y.to_numpy(), np.ones(N), groups=groups))
    assert len(builder) == 0
