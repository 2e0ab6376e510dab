"""Numbers and lengths of time as people write them, and columns that only look like IDs."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from reading import CROPS, TREES, beside_trees, column, learn, notes, values

from leastwise import InputError
from leastwise.table.columns.numbers import Numbers

NUMBERS = {
    "multiples": {"31.7K": 31_700, "2.5M": 2.5e6, "1.2B": 1.2e9, "640": 640},
    "money in millions": {"$4.1M": 4.1e6, "$12M": 12e6, "$0.3M": 3e5},
    "thousands beside plain numbers": {"1.5k": 1500, "820": 820, "12k": 12_000},
    "words": {"3 million": 3e6, "1.5 bn": 1.5e9},
    "metres": {"4.5m": 4.5, "12 m": 12},
    "kelvins": {"280 K": 280, "301.5 K": 301.5},
    "apostrophes": {"'-12.5": -12.5, "'+3": 3, "8": 8},
    "minus signs": {"−4": -4, "5-": -5, "(6.5)": -6.5, "7": 7},
    "grouping": {"1'250.5": 1250.5, "12,34,567": 1_234_567, "2 500": 2500},
    "hours and minutes": {"3h 15m": 11_700, "40m": 2400, "2h": 7200},
    "days": {"1 day 6 hours": 108_000, "2 days 01:00:30": 176_430, "45 sec": 45},
    "long clocks": {"27:30:00": 99_000, "101:00:05": 363_605, "03:10:00": 11_400},
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_a_spelling_gives_its_number(kind):
    found = learn(beside_trees(list(NUMBERS[kind]) * 4))
    assert_allclose(values(found), list(NUMBERS[kind].values()) * 4)


@pytest.mark.parametrize(("kind", "note"), [("multiples", "thousands, millions"), ("hours and minutes", "as seconds")])
def test_a_converted_unit_is_noted(kind, note):
    assert note in notes(learn(beside_trees(list(NUMBERS[kind]) * 4)))


@pytest.mark.parametrize("write", [float, str])
def test_a_number_too_large_to_square_is_missing(write):
    assert_allclose(values(learn(beside_trees(list(map(write, [*CROPS, 1e300]))))), [*CROPS, np.nan])


def test_numbers_are_read_from_the_middle_of_a_batch():
    """PyArrow 23 and earlier gave other numbers, from memory that was never written."""
    numbers = np.arange(100) + 0.25
    cells = pa.array(map(str, numbers))[60:]
    assert Numbers(cells).direct.tolist() == numbers[60:].tolist()


def test_codes_that_look_like_multiples_can_be_declared():
    flats = ["2B", "4K", "7M"] * 4
    assert values(learn(beside_trees(flats), categorical=["x"])) == flats


def test_durations_that_all_differ_are_no_ids():
    found = learn(beside_trees([f"{k}h {2 * k}m" for k in range(1, 26)]))
    assert values(found) == [3720 * k for k in range(1, 26)]


def test_another_column_settles_the_decimal_mark():
    table = {"x": ["1,250", "3,500"] * 10, "crop": [str(crop).replace(".", ",") for crop in CROPS]}
    assert values(learn(table)) == [1.25, 3.5] * 10


def test_a_few_numbers_among_words_are_a_category_with_a_note():
    rooms = ["1", "2", "3", "studio", "loft"] * 4
    found = learn(beside_trees(rooms))
    assert values(found) == rooms
    assert "mixes numbers with cells such as 'studio'" in notes(found)


def test_names_that_start_with_a_number_are_a_category_without_a_note():
    assert learn(beside_trees(["2 stems", "3 stems", "espalier", "2 stems"] * 5)).notes == []


def test_serial_dates_stay_numbers_with_a_note():
    assert "serial dates" in notes(learn(beside_trees([44_000 + 9 * k for k in range(20)])))


@pytest.mark.parametrize("word", ["***", "not weighed"])
def test_placeholders_in_the_target_are_left_out_and_counted(word):
    found = learn(TREES | {"crop": [word if k in (4, 11) else str(crop) for k, crop in enumerate(CROPS)]})
    assert found.y.tolist() == [crop for k, crop in enumerate(CROPS) if k not in (4, 11)]
    assert found.rows_without_target == 2
    assert f"in 2 of its cells, such as {word!r} in row 5" in notes(found)


def test_a_target_of_words_is_refused():
    with pytest.raises(InputError, match="'soil' holds text"):
        learn(TREES, "soil")


def test_true_and_false_in_the_target_are_one_and_zero():
    assert learn(TREES | {"crop": ["True", "false"] * 10}).y.tolist() == [1, 0] * 10


@pytest.mark.parametrize("name", ["age", "Tree age", "ageInYears", "days_open", "t"])
def test_a_quantity_may_count_up_from_one(name):
    assert values(learn(beside_trees(list(range(1, 21)), name)), name) == list(range(1, 21))


@pytest.mark.parametrize("name", ["message", "page", "holiday"])
def test_part_of_a_word_names_no_quantity(name):
    assert learn(beside_trees(list(range(1, 21)), name)).left_out == {name: "it numbers the rows"}


def test_long_distinct_numbers_are_no_ids():
    assert column(learn(beside_trees([610_000_000 + 7919 * k for k in range(40)]))).kind == "number"


def test_repeated_ids_are_a_category():
    found = learn(beside_trees([11, 12, 13, 14, 15] * 4, "grower_id"))
    assert values(found, "grower_id") == ["11", "12", "13", "14", "15"] * 4


def test_an_empty_column_is_left_out():
    assert learn(beside_trees(pa.nulls(20))).left_out == {"x": "it is empty"}


def test_very_many_different_labels_are_left_out():
    assert "like an ID" in learn(beside_trees([f"tag-{k}" for k in range(200_001)])).left_out["x"]


def test_lists_are_a_category():
    assert values(learn(beside_trees([[1, 2], [3]] * 4))) == ["[1, 2]", "[3]"] * 4
