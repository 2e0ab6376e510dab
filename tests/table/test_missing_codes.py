"""Numbers that stand for a missing value, and real values that look like them."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from reading import CROPS, HEIGHTS, SOILS, TREES, beside_trees, learn, new_rows, notes, values

GAPS = [np.nan] * 3


@pytest.mark.parametrize("code", [-999, -200, 9999, -9999, -99.9, 999.9, -9, 32767])
@pytest.mark.parametrize("kind", [pa.float64(), pa.float32(), pa.string()], ids=str)
def test_a_repeated_code_far_from_the_rest_is_missing(code, kind):
    found = learn(beside_trees(pa.array(HEIGHTS + [code] * 3).cast(kind)))
    assert_array_equal(values(found), HEIGHTS + GAPS)


def test_the_note_names_the_code_and_the_way_to_keep_it():
    (note,) = learn(beside_trees(HEIGHTS + [-200] * 3)).notes
    assert "'x' has -200" in note
    assert "--missing none" in note


def test_codes_at_both_ends():
    assert_array_equal(values(learn(beside_trees(HEIGHTS + [-999, 9999] * 3))), HEIGHTS + GAPS * 2)


@pytest.mark.parametrize(
    "real",
    [
        [1010.5 + height for height in HEIGHTS] + [0] * 5,
        HEIGHTS + [500] * 5,
        [45.0 * k for k in range(20)] + [999] * 5,
        [19, 29, 49, 39] * 5 + [999] * 3,
        [4.99, 12.99, 7.99] * 5 + [99.99] * 3,
        [-35.5 * k for k in range(20)] + [-999] * 3,
        HEIGHTS + [-100] * 3,
        [*HEIGHTS, 9999],
        [0, 99] * 10,
    ],
    ids=["zeros", "round cap", "cap", "prices", "cents", "debts", "total loss", "only once", "two values"],
)
def test_real_values_are_kept(real):
    assert values(learn(beside_trees(real))) == real


def test_a_code_that_one_column_shows_counts_once_in_another():
    found = learn({"x": [*HEIGHTS[:17], -200, -200, -200], "girth": [-200, *HEIGHTS[1:]], "crop": CROPS})
    assert_array_equal(values(found, "girth"), [np.nan, *HEIGHTS[1:]])


def test_a_column_of_nothing_but_codes_is_empty():
    found = learn({"x": [*HEIGHTS[:17], -200, -200, -200], "girth": [-200] * 20, "crop": CROPS})
    assert found.left_out == {"girth": "it is empty"}


def test_rows_whose_target_is_a_code_are_left_out():
    assert learn(TREES | {"crop": [*CROPS[:17], -999, -999, -999]}).y.tolist() == CROPS[:17]


def test_none_turns_the_guess_off():
    assert values(learn(beside_trees(HEIGHTS + [-999] * 3), missing="none")) == HEIGHTS + [-999] * 3


@pytest.mark.parametrize("missing", [0, "0", "0.0", [0, "lost"]])
@pytest.mark.parametrize("kind", [pa.float64(), pa.string()], ids=str)
def test_a_declared_number(missing, kind):
    found = learn(beside_trees(pa.array(HEIGHTS + [0] * 3).cast(kind)), missing=missing)
    assert_array_equal(values(found), HEIGHTS + GAPS)


def test_a_declared_fraction_in_single_precision():
    found = learn(beside_trees(pa.array(HEIGHTS + [-1.1] * 3, pa.float32())), missing=-1.1)
    assert_array_equal(values(found), HEIGHTS + GAPS)


def test_a_declared_fraction_however_many_zeros_end_it():
    found = learn(beside_trees([f"{value:.2f}" for value in HEIGHTS + [-1] * 3]), missing=-1)
    assert_array_equal(values(found), HEIGHTS + GAPS)


@pytest.mark.parametrize("encode", [pa.array, lambda cells: pa.array(cells).dictionary_encode()])
def test_a_declared_word(encode):
    assert values(learn(beside_trees(encode([*SOILS, "Lost"])), missing="lost")) == [*SOILS, ""]


def test_a_declared_number_leaves_truth_values_alone():
    assert values(learn(beside_trees([True, False] * 4), missing=0)) == ["true", "false"] * 4


def test_a_declared_word_among_numbers_needs_no_note():
    assert notes(learn(beside_trees([*map(str, HEIGHTS), "lost"]), missing="lost")) == ""


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [({}, {}, [np.nan, 0]), ({}, {"missing": "none"}, [-999, 0]), ({"missing": 0}, {}, [np.nan, np.nan])],
)
def test_codes_hold_for_new_rows(trained, asked, expected):
    schema = learn(beside_trees(HEIGHTS + [-999] * 3), **trained).schema
    assert_array_equal(new_rows(schema, beside_trees([-999, 0]), **asked)["x"], expected)
