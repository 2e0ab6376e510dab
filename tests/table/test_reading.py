import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.table.columns.adapting import open_by
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles, prepare, training_source

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "size": RANDOM.uniform(-5, 90, 40).round(2),
        "town": RANDOM.choice(["Zürich", "Genève", "Bern"], 40),
        "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.integers(0, 500, 40), "D"),
        "price": RANDOM.uniform(500, 2e6, 40).round(1),
    }
)
TEXT = CLEAN.to_csv(index=False)


def read(table, target="price", roles=None, **dialect):
    source = open_table(table, Dialect(**dialect), [target])
    roles = Roles(target, **roles or {}).resolved(source)
    source = training_source(source, roles)
    return prepare(source.read(), source, roles, Dialect(**dialect))


def read_new(schema, table):
    source, reader = open_by(schema, open_table(table, Dialect(), schema.names), Dialect())
    return reader(source.read())


def saved(folder, content, name="t.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_like_clean(table):
    """Both to learn from, and to predict on with the clean table's schema."""
    expected, found = read(CLEAN), read(table)
    assert [(column.kind, len(column.levels)) for column in found.schema.columns] == [
        ("number", 0),
        ("category", 3),
        ("date", 0),
    ]
    assert_array_equal(np.column_stack([found.raw, found.y]), np.column_stack([expected.raw, expected.y]))
    assert_array_equal(read_new(expected.schema, table), expected.raw)


def with_cells(separator=",", **spell):
    return CLEAN.assign(**{name: CLEAN[name].map(write) for name, write in spell.items()}).to_csv(
        index=False, sep=separator
    )


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", text)
    return file.getvalue()


EUROPEAN = str.maketrans(",.", ".,")
VARIANTS = {
    **{f"separator {mark!r}": CLEAN.to_csv(index=False, sep=mark) for mark in ";\t| "},
    **{encoding: TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{f"line end {end!r}": TEXT.replace("\n", end) for end in ("\r\n", "\r", "\n\n")},
    **{
        f"dates {form}": CLEAN.to_csv(index=False, date_format=form)
        for form in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d %b %Y",
            "%B %d, %Y",
            "%Y/%m/%d",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
        )
    },
    "aligned": CLEAN.to_string(index=False),
    "decimal comma": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands": with_cells(price="{:,}".format),
    "european thousands": with_cells(
        ";", price=lambda value: f"{value:,} €".translate(EUROPEAN), size=lambda value: str(value).translate(EUROPEAN)
    ),
    "accounting": with_cells(price="${:,.2f}".format, size=lambda value: f"({-value})" if value < 0 else value),
    "title": "Sales, all towns\nExported:,today\n\n" + TEXT,
    "comments": '# made by "a, b, c, d\n# another\n' + TEXT + "# the end\n",
    "empty rows and columns": ",,,,,\n" + "".join(f",{line},\n" for line in TEXT.splitlines()) + ",,,,,\n",
    "units": TEXT.replace("\n", "\nm2,,,$\n", 1),
    "padded": TEXT.replace(",", " , "),
    "quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "mixed case": TEXT.replace("Bern", "BERN ", 3).replace("size,town", "Size,TOWN").replace("price", " Price"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_table(tmp_path, variant):
    assert_like_clean(saved(tmp_path, VARIANTS[variant]))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(TEXT.encode()))),
        ("t.csv.bz2", lambda path: path.write_bytes(bz2.compress(TEXT.encode()))),
        ("t.csv.xz", lambda path: path.write_bytes(lzma.compress(TEXT.encode()))),
        ("t.zip", lambda path: path.write_bytes(zipped(TEXT))),
        ("it's [1].csv", lambda path: CLEAN.to_csv(path, index=False)),
        ("t.parquet", CLEAN.to_parquet),
        ("t.jsonl", lambda path: CLEAN.to_json(path, orient="records", lines=True, date_format="iso")),
        ("t.xlsx", lambda path: CLEAN.to_excel(path, index=False, startrow=2, startcol=1)),
    ],
)
def test_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert_like_clean(tmp_path / name)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda t: pl.from_pandas(t).lazy(),
        lambda t: t.convert_dtypes(),
        lambda t: t.astype({"town": "category"}),
        lambda t: t.astype(object),
    ],
)
def test_frames(convert):
    assert_like_clean(convert(CLEAN))


def test_arff_keeps_declared_categories(tmp_path):
    text = (
        "% note\n@relation r\n@attribute gear {1,2}\n@attribute town {Genève,'La Paz'}\n@attribute y real\n"
        "@data\n1,Genève,1.5\n2,'La Paz',2\n?,Genève,4\n1,Genève,3\n"
    )
    assert [column.levels for column in read(saved(tmp_path, text, "t.arff"), "y").schema.columns] == [
        ("1", "2", ""),
        ("Genève", "La Paz"),
    ]


def test_sheets_are_chosen_by_name_when_several_fit(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="Old", index=False)
        CLEAN[:20].to_excel(book, sheet_name="New", index=False)
    assert len(read(tmp_path / "t.xlsx", sheet="new").y) == 20
    with pytest.raises(lw.InputError, match=r"'Old' and 'New'.*--sheet"):
        read(tmp_path / "t.xlsx")


def test_no_header(tmp_path):
    found = read(saved(tmp_path, TEXT.split("\n", 1)[1]), "column4")
    assert found.schema.names == ["column1", "column2", "column3"] and len(found.y) == 40


@given(
    st.lists(
        st.tuples(
            st.floats(-1e9, 1e9),
            st.sampled_from(["a", "b c", 'say "d"', "e,f", "g;h", "i\nj", "é", "#k"]),
            st.integers(-99, 99),
        ),
        min_size=6,
        max_size=30,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_written_table_comes_back(tmp_path, rows, separator, end):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end).writerows([("x", "label", "y"), *rows])
    table = open_table(saved(tmp_path, text.getvalue()), Dialect(), ["y"]).as_written().read()
    assert [(float(x), label, int(y)) for x, label, y in zip(*table.to_pydict().values(), strict=True)] == rows


def column_of(folder, cells, name="x", **options):
    table = pd.DataFrame(
        {name: cells, "other": np.sin(np.arange(len(cells))).round(), "price": np.arange(len(cells)) % 7}
    )
    return read(saved(folder, table.to_csv(index=False, float_format="%.0f")), **options)


@pytest.mark.parametrize(
    ("cells", "option", "choice", "first"),
    [(["01/02/2024", "03/04/2024"], "dates", "day-first", 19754), (["1,234", "5,678"], "decimal", "comma", 1.234)],
)
def test_ambiguity_is_refused_until_an_option_settles_it(tmp_path, cells, option, choice, first):
    with pytest.raises(lw.InputError, match=f"column 'x'.*--{option}"):
        column_of(tmp_path, cells * 4)
    found = column_of(tmp_path, cells * 4, **{option: choice})
    assert found.raw[0, 0] == read_new(found.schema, pa.table({"x": cells[:1], "other": ["1"]}))[0, 0] == first


def test_spellings_of_missing_and_categories_called_so(tmp_path):
    assert_allclose(
        column_of(tmp_path, ["1.5", "NA", "n/a", "?", "", "#DIV/0!", "-", "12"]).raw[:, 0], [1.5, *[np.nan] * 6, 12]
    )
    assert column_of(tmp_path, ["EU", "NA", "None", "", "n/a"] * 4).schema.columns[0].levels == ("", "EU", "NA", "None")


@pytest.mark.parametrize("row", [3, 2500])
def test_a_stray_word_is_reported_and_the_column_stays_numeric(tmp_path, row):
    cells = [str(k % 97) for k in range(3000)]
    cells[row] = "about 5"
    found = column_of(tmp_path, cells)
    assert (
        np.flatnonzero(np.isnan(found.raw[:, 0])).tolist() == [row]
        and f"'about 5' in row {row + 1:,}" in found.notes[0]
    )


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("n0", None, None),
        ("line", range(1, 41), "numbers the rows"),
        ("customer_id", range(1000, 1400, 10), "ID"),
        ("code", [f"k{k}" for k in range(40)], "ID"),
        ("same", [3] * 40, "constant"),
        ("remark", [f"this is the long remark number {k % 20}" for k in range(40)], "free text"),
        ("year", range(1981, 2021), None),
        ("AMOUNT_PAID", range(1000, 1400, 10), None),
        ("Price Index", range(1000, 1400, 10), None),
        ("day", range(1, 41), None),
    ],
)
def test_columns_that_cannot_help_are_left_out(tmp_path, name, cells, why):
    found = column_of(tmp_path, list(cells or np.arange(40) % 5), name)
    assert why in found.left_out[name] if why else name in found.schema.names


def test_many_columns_left_out_for_one_reason_share_a_note():
    table = pd.DataFrame(
        {"x": np.arange(40) % 7, "y": np.arange(40) % 5, "blank": np.nan, **dict.fromkeys("abcdef", 3)}
    )
    notes = lw.compare(table, "y", method="baseline").notes
    assert [note for note in notes if "left out" in note] == [
        "Column 'blank' is left out: it is empty.",
        "Each of the columns 'a', 'b', 'c', 'd', 'e' and 'f' is left out: it is constant.",
    ]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["12%", "0", "7.5 %"], 0.12),
        (["38 sq ft", "41 sq ft"], 38),
        (["20240131", "20240201"], 19753),
        (["2024-Q2", "2024 Q3"], 19814),
        (["3/15/55", "1/1/01"], -5406),
    ],
)
def test_other_spellings(tmp_path, cells, first):
    assert column_of(tmp_path, cells * 4).raw[0, 0] == pytest.approx(first)


@pytest.mark.parametrize("odd", ["2.4kg", "62%", "¥900"])
def test_a_cell_in_another_unit_is_reported(tmp_path, odd):
    assert repr(odd) in column_of(tmp_path, [*(f"${k * 3}" for k in range(30)), odd]).notes[0]


def test_per_cent_signs_must_match_the_training_rows(tmp_path):
    schema = column_of(tmp_path, ["10%", "60%"] * 4).schema
    assert read_new(schema, pa.table({"x": [0.5], "other": ["TRUE"]})).tolist() == [[0.5, 1]]
    with pytest.raises(lw.InputError, match="lacks per cent signs"):
        read_new(schema, pa.table({"x": [50], "other": [1]}))


@pytest.mark.parametrize(
    "footer", [f",Total,,{CLEAN.price.sum() + 9}\nSource: simulated\n", f",,,{CLEAN.price.sum()}\n"]
)
def test_a_row_of_totals_is_left_out(tmp_path, footer):
    assert_array_equal(read(saved(tmp_path, TEXT + footer)).raw, read(CLEAN).raw)


def test_a_first_row_with_a_word_is_not_taken_for_units(tmp_path):
    assert open_table(saved(tmp_path, "name,x\nAnn,tbd\nBob,50\nCy,60\nDi,70\n"), Dialect(), ["x"]).read().num_rows == 4


def test_codes_duplicate_names_and_totals(tmp_path):
    assert column_of(tmp_path, ["007", "7.0", "12", "12"], roles={"categorical": ["X"]}).schema.columns[0].levels == (
        "007",
        "12",
    )
    found = read(saved(tmp_path, "a,a,price\nx,1,2\ny,5,3\nx,2,5\ny,4,1\nTotal,12,11\n"))
    assert found.schema.names == ["a", "a_2"] and len(found.y) == 4


def test_new_rows_are_read_by_the_saved_schema(tmp_path):
    schema = read(CLEAN).schema
    table = open_table(saved(tmp_path, "sold,town,size\n,bern,3\n,Basel,\n"), Dialect(), schema.names).read()
    assert_array_equal(
        read_new(schema, table), [[3, schema.columns[1].levels.index("Bern"), np.nan], [np.nan, -1, np.nan]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,price\n", "no rows"),
        (TEXT + "1,a,2024-01-01,5,extra\n", "more than the 4 cells"),
        (TEXT + "1,a,2024-01-01,<5\n" * 4, "'<5' in row 41"),
        (",".join(f"c{k}" for k in range(20_001)) + "\n" + "1," * 20_000 + "1\n", "limit is 20,000"),
        (TEXT + "1," + "x" * 1_100_000 + ",2024-01-01,5\n", "longer than the limit"),
        (bytes(range(256)) * 20, "not text|no column"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(lw.InputError, match=message):
        read(saved(tmp_path, content))


def test_too_many_levels_are_refused():
    with pytest.raises(lw.InputError, match="limit is 100,000"):
        read(pd.DataFrame({"x": np.arange(100_001).repeat(2).astype(str), "price": 1.0}), roles={"categorical": ["x"]})


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("ENB2012_data.xlsx", (768, 10), "Y1"),
        ("Concrete_Data.xls", (1030, 9), None),
        ("autoMpg.arff", (392, 8), "class"),
        ("servo.arff", (167, 5), "class"),
        ("airfoil_self_noise.dat", (1503, 6), None),
        ("yacht_hydrodynamics.data", (308, 7), "residuary_resistance"),
        ("prostate.data", (97, 11), "lpsa"),
        ("SeoulBikeData.csv", (8760, 14), "Rented Bike Count"),
        ("co2_mm_mlo.csv", (798, 8), "average"),
    ],
)
def test_public_files_fit_and_predict(public, name, shape, target):
    path = public / "files" / name
    result = lw.compare(path, target or open_table(path, Dialect()).columns[-1], effort="quick")
    assert result.model.summary.rows == shape[0] and result.estimate.r2 > 0.5
    assert result.model.predict_table(path).shape == (shape[0], shape[1] + 4)
