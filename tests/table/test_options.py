"""Each option that overrules a guess, from Python and from the command line."""

import io
from datetime import date

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reading import HEIGHTS, SOILS, lines_of, save, text_of

import leastwise as lw

# Each target is an exact line in the columns, so that only a right reading predicts it.
CROPS = [10 + 4 * height for height in HEIGHTS]
LINE = {"height": HEIGHTS, "crop": CROPS}
PICKED = [date(2005, 1 + k % 3, 1 + k % 11) for k in range(20)]
RIPENED = [(day - date(2004, 12, 1)).days for day in PICKED]
SIGNED = [*HEIGHTS[:17], -999, -999, -999]
CASES = {
    "encoding": ({"encoding": "koi8-r"}, text_of({"рост": HEIGHTS, "урожай": CROPS}).encode("koi8-r"), "урожай", CROPS),
    "separator": ({"separator": "^"}, text_of(LINE, "^"), "crop", CROPS),
    "tab": ({"separator": "tab"}, text_of(LINE, "\t"), "crop", CROPS),
    "header row": ({"header_row": 3}, "height,crop\n1,900\n" + text_of(LINE), "crop", CROPS),
    "no header": ({"header_row": 0}, "".join(lines_of(LINE)[1:]), "column2", CROPS),
    "missing": ({"missing": "-1"}, text_of(LINE) + "3.5,-1\n", "crop", [*CROPS, 24]),
    "no guess": ({"missing": "none"}, text_of({"x": SIGNED, "crop": SIGNED}), "crop", SIGNED),
    "dates": (
        {"dates": "year-first"},
        text_of({"picked": [f"{day:%y/%m/%d}" for day in PICKED], "crop": RIPENED}),
        "crop",
        RIPENED,
    ),
}


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@pytest.mark.parametrize("case", CASES)
def test_from_python(tmp_path, case):
    options, content, target, expected = CASES[case]
    path = save(tmp_path / "t.csv", content)
    model = lw.compare(path, target, method="linear", effort="quick", **options).model
    assert_allclose(model.predict(path, **options), expected, rtol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_from_the_command_line(tmp_path, run, case):
    options, content, target, expected = CASES[case]
    save(tmp_path / "t.csv", content)
    status, _, errors = run("fit", "t.csv", "--target", target, "--method=linear", "--no-report", *flags(options))
    assert status == 0, errors
    _, output, _ = run("predict", "t.lwm", "t.csv", *flags(options))
    assert_allclose(pd.read_csv(io.StringIO(output)).prediction, expected, rtol=1e-4)


def test_the_command_line_shows_the_note_on_a_code_page(tmp_path, run):
    save(tmp_path / "t.csv", text_of(LINE | {"soil (café)": SOILS}).encode("cp1252"))
    _, output, errors = run("fit", "t.csv", "--target=crop", "--method=linear", "--no-report")
    assert "cp1252" in output + errors


def test_a_table_left_in_one_column_points_to_the_separator(tmp_path):
    with pytest.raises(lw.InputError, match="--separator"):
        lw.compare(save(tmp_path / "t.csv", text_of(LINE, "^")), "crop")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoding": "runes"}, "no text encoding 'runes'"),
        ({"encoding": "hex"}, "no text encoding 'hex'"),
        ({"separator": "::"}, "one character"),
        ({"separator": '"'}, "one character"),
        ({"header_row": -1}, "a row's number"),
        ({"header_row": 1.5}, "a row's number"),
        ({"decimal": "dot"}, "'point' or 'comma'"),
        ({"dates": "american"}, "'day-first', 'month-first' or 'year-first'"),
    ],
    ids=str,
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(lw.InputError, match=cause):
        lw.compare(LINE, "crop", **options)
