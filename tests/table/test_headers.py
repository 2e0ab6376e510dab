"""Which row holds the names, and which rows below it are not data."""

import pytest
from reading import CROPS, HEIGHTS, TREES, cells, learn, lines_of, notes, opened, save, text_of, understood

from leastwise import InputError

HEADER, *LINES = lines_of(TREES)
BODY = "".join(LINES)
QUESTIONS = "How tall is the tree?,What does it grow in?,What did it bear?\n"
KEYS = '"{""field"":""Q1""}","{""field"":""Q2""}","{""field"":""Q3""}"\n'


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (HEADER + QUESTIONS + BODY, "the row of units or descriptions"),
        (HEADER + QUESTIONS + KEYS + BODY, "the 2 rows of units or descriptions"),
        (HEADER + QUESTIONS + KEYS + "m,,kg\n" + BODY, "the 3 rows of units or descriptions"),
        (HEADER + "(m),(type),(kg)\n" + BODY, "the row of units"),
        ("Harvest\n\n" + HEADER + BODY, "row 3, leaving out the rows above it"),
        ("Orchards,3,4\n" + HEADER + BODY, "row 2, leaving out the rows above it"),
    ],
    ids=["question", "survey", "three rows", "units", "title", "figures above"],
)
def test_rows_around_the_header_are_left_out_with_a_note(tmp_path, text, note):
    path = save(tmp_path / "t.csv", text)
    assert understood(path) == TREES
    assert note in notes(learn(path))
    assert "--header-row" in notes(learn(path))


@pytest.mark.parametrize("repeat", [HEADER, "\ufeff" + HEADER, "height, soil, crop\n", "height,,crop\n"])
@pytest.mark.parametrize("copies", [1, 15])
def test_a_repeated_header_is_left_out_with_a_note(tmp_path, repeat, copies):
    path = save(tmp_path / "t.csv", HEADER + BODY * copies + repeat + BODY)
    assert understood(path) == {name: own * (copies + 1) for name, own in TREES.items()}
    assert "repeat its header" in notes(learn(path))


def test_a_row_that_only_partly_spells_the_header_is_kept(tmp_path):
    table = {"soil": ["soil", "clay"], "crop": ["apples", "pears"]}
    assert cells(save(tmp_path / "t.csv", text_of(table))) == table


def test_a_header_is_found_without_an_expected_name(tmp_path):
    assert cells(save(tmp_path / "t.csv", "Harvest\n" + HEADER + BODY), ()) == TREES


def test_no_header_below_a_title(tmp_path):
    source = opened(save(tmp_path / "t.csv", "Harvest\n" + BODY), ())
    assert source.read()["column3"].to_pylist() == CROPS
    assert "no header, and its data to start in row 2" in source.notes[0]


def test_default_names_show_that_a_table_of_words_has_no_header(tmp_path):
    path = save(tmp_path / "t.csv", "clay,wet\nsand,dry\n")
    assert cells(path, ["column1"]) == {"column1": ["clay", "sand"], "column2": ["wet", "dry"]}


def test_row_names_from_r_have_no_heading(tmp_path):
    text = HEADER + "".join(f"tree{k},{line}" for k, line in enumerate(LINES))
    assert understood(save(tmp_path / "t.csv", text)) == TREES


def test_rows_may_end_in_a_separator_that_the_header_lacks(tmp_path):
    assert cells(save(tmp_path / "t.csv", HEADER + BODY.replace("\n", ",\n"))) == TREES


@pytest.mark.parametrize(("written", "name"), [("# height", "height"), ("# of ladders", "# of ladders")])
def test_a_hash_before_the_first_name(tmp_path, written, name):
    assert cells(save(tmp_path / "t.csv", f"{written},soil,crop\n{BODY}"))[name] == HEIGHTS


def test_data_start_right_below_a_declared_header(tmp_path):
    assert cells(save(tmp_path / "t.csv", HEADER + "m,,kg\n" + BODY), header_row=1)["crop"][0] == "kg"


def test_a_declared_header_may_be_far_down(tmp_path):
    assert cells(save(tmp_path / "t.csv", "gauge;7;ok\n" * 300 + HEADER + BODY), header_row=301) == TREES


def test_a_declared_header_beyond_the_end(tmp_path):
    with pytest.raises(InputError, match="only 21 rows, so its header cannot be row 30"):
        opened(save(tmp_path / "t.csv", HEADER + BODY), header_row=30)
