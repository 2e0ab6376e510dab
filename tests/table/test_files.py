"""Delimited text, JSON Lines, archives, folders, and files that are no tables."""

import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import tempfile
import threading
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import CROPS, HEIGHTS, SOILS, TREES, cells, learn, lines_of, opened, save, text_of, understood

from leastwise import InputError
from leastwise.table import source
from leastwise.table.files.opening import read_part

TEXT = text_of(TREES)
LONG = {name: own * 300 for name, own in TREES.items()}
RECORDS = [dict(zip(TREES, row, strict=True)) for row in zip(*TREES.values(), strict=True)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


def zip_with_field(offset, value):
    """With one byte of its member's entry in the directory changed."""
    archive = bytearray(zipped({"trees.csv": TEXT}))
    archive[archive.index(b"PK\x01\x02") + offset] = value
    return bytes(archive)


def scrambled(content, start):
    return content[:start] + b"\xff" * 12 + content[start + 12 :]


def parquet(columns, **settings):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **settings)
    return file.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("inside", ["|", ", ", ";", "\t"])
def test_cells_may_hold_another_separator(tmp_path, separator, inside):
    trees = TREES | {"soil": [f"{soil}{inside}stones" for soil in SOILS]}
    pd.DataFrame(trees).to_csv(tmp_path / "t.csv", sep=separator, index=False)
    assert cells(tmp_path / "t.csv") == trees


@pytest.mark.parametrize(
    "text",
    [
        "sep=:\n" + text_of(TREES, ":"),
        text_of(TREES, "   "),
        "# " + text_of(TREES, " "),
        "# measured in the autumn of last year\n" + text_of(TREES, " "),
        "".join(line + "\r" * (k % 2) + "\n" for k, line in enumerate(TEXT.splitlines())),
        'The "north field\n' + TEXT.replace("height", 'end of title"\nheight'),
        f"```csv\n{TEXT}```\n",
    ],
    ids=["hint", "spaces", "commented header", "comment", "mixed line ends", "title of two lines", "fenced"],
)
def test_layouts(tmp_path, text):
    assert understood(save(tmp_path / "t.txt", text)) == TREES


def test_spaces_and_then_a_tab_all_separate(tmp_path):
    text = "".join(f'{height}   {crop}\t"{soil} soil"\n' for height, soil, crop in zip(*TREES.values(), strict=True))
    assert list(cells(save(tmp_path / "t.data", text), ()).values()) == [HEIGHTS, CROPS, [f"{s} soil" for s in SOILS]]


def test_aligned_cells_may_hold_a_space(tmp_path):
    trees = TREES | {"soil": [soil.replace("clay", "wet clay") for soil in SOILS]}
    assert cells(save(tmp_path / "t.txt", text_of(trees, "   "))) == trees


@pytest.mark.parametrize("expected", [["crop in kg"], []])
def test_a_single_column_is_not_split(tmp_path, expected):
    table = {"crop in kg": ["light", "very heavy", "none at all"] * 4}
    assert cells(save(tmp_path / "t.csv", text_of(table)), expected) == table


def test_declared_spaces_separate_rows_of_uneven_length(tmp_path):
    found = cells(save(tmp_path / "t.txt", text_of(TREES, " ") + "4.5 clay\n"), separator="space")
    assert found["soil"] == [*SOILS, "clay"]


def test_a_late_word_loses_and_repeats_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BATCH_CELLS", 3000)
    found = learn(save(tmp_path / "t.csv", text_of(LONG) + "tall,clay,77\n"))
    assert found.y.tolist() == [*LONG["crop"], 77]


def test_a_byte_order_mark_in_json_lines(tmp_path):
    assert understood(save(tmp_path / "t.jsonl", JSON_LINES.encode("utf-8-sig"))) == TREES


def test_json_lines_are_known_by_their_content(tmp_path):
    assert understood(save(tmp_path / "t.log", JSON_LINES)) == TREES


def test_a_zip_from_a_mac_holds_one_table(tmp_path):
    archive = zipped({"data/": "", "data/trees.csv": TEXT, "__MACOSX/data/._trees.csv": "x"})
    assert understood(save(tmp_path / "t.zip", archive)) == TREES


@pytest.mark.parametrize(("suffix", "codec"), [("zst", "zstd"), ("lz4", "lz4")])
def test_fast_compression(tmp_path, suffix, codec):
    with pa.output_stream(tmp_path / f"t.csv.{suffix}", compression=codec) as file:
        file.write(TEXT.encode())
    assert understood(tmp_path / f"t.csv.{suffix}") == TREES


def test_standard_input(tmp_path, monkeypatch):
    with save(tmp_path / "t.csv", TEXT).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert understood("-") == TREES


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[TEXT], daemon=True).start()
    assert understood(pipe) == TREES


BAD_FILES = {
    "cut.zip": (zipped({"t.csv": TEXT})[:90], "damaged"),
    "scrambled.zip": (scrambled(zipped({"t.csv": TEXT}), 50), "damaged"),
    "locked.zip": (zip_with_field(8, 1), "encrypted"),
    "deflate64.zip": (zip_with_field(10, 9), "method that cannot be read"),
    "three.zip": (zipped(dict.fromkeys(["a.csv", "b.csv", "c.csv"], TEXT)), "holds 3 files"),
    "nothing.zip": (zipped({}), "holds 0 files"),
    "cut.csv.xz": (lzma.compress(TEXT.encode())[:70], "damaged"),
    "cut.csv.gz": (gzip.compress(TEXT.encode())[:70], "(?i)damaged|truncated"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text.*image/png"),
    "database.csv": (b"SQLite format 3\0" + bytes(range(32)) * 30, "not text"),
    "noise.csv": (bytes(range(32)) * 30, "not text"),
    "page.xls": ("<html><table><tr><td>1</td></tr></table></html>", "web page"),
    "paper.csv": ("%PDF-1.7\n1 0 obj\n", "PDF"),
    "commas.csv": (",,\n,,\n", "is empty"),
    "open_quote.csv": (TEXT + '2.5,"clay,31\n' + "3.5,loam,32\n" * 20, "quote that is not closed"),
    "inner_quote.csv": (TEXT + '2.5,"3" stones",31\n', "quote that is not closed"),
    "early_line.csv": ("x" * 2_100_000, "line longer than the limit"),
    "late_line.csv": (text_of(LONG) + "2.5," + "x" * 2_100_000 + ",31\n", "longer than the limit"),
    "cut.jsonl": (JSON_LINES + '{"height": 2,,\n', "as JSON Lines"),
    "text.parquet": (TEXT, "is not Parquet"),
    "scrambled.parquet": (scrambled(parquet(TREES, write_page_checksum=True), 40), "damaged"),
    "no_rows.parquet": (parquet(pa.table(TREES)[:0]), "no rows"),
    "text.xlsx": (TEXT, "not a spreadsheet"),
    "text.dta": (TEXT, "not a Stata file"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    content, cause = BAD_FILES[name]
    with pytest.raises(InputError, match=cause) as refusal:
        learn(save(tmp_path / name, content))
    assert name in str(refusal.value)


def test_a_last_line_longer_than_any_buffer_is_refused(tmp_path):
    with pytest.raises(InputError, match="longer than the limit"):
        cells(save(tmp_path / "t.csv", text_of(LONG) + "2.5," + "x" * 9_000_000 + ",31\n"))


def test_the_limit_is_on_a_cell_and_not_on_its_column(tmp_path):
    trees = TREES | {"soil": [soil * 15_000 for soil in SOILS]}
    assert cells(save(tmp_path / "t.csv", text_of(trees))) == trees


def test_a_whole_source_can_be_read_as_a_part():
    assert pa.concat_tables(read_part(opened(TREES))).to_pydict() == TREES


def test_a_path_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        opened(tmp_path / "absent.csv")


def test_a_folder_with_only_hidden_files(tmp_path):
    save(tmp_path / ".trees.csv", TEXT)
    with pytest.raises(InputError, match="holds no tables"):
        opened(tmp_path)


@pytest.mark.parametrize("pattern", ["", "**/*.csv"])
@pytest.mark.parametrize("hidden", [".backup/t.csv", "_staging/t.csv", "a/.old/t.csv", ".t.csv", "~$t.csv"])
def test_hidden_files_and_folders_are_not_read(tmp_path, hidden, pattern):
    save(tmp_path / "t.csv", TEXT)
    save(tmp_path / hidden, TEXT)
    assert cells(tmp_path / pattern) == TREES


def test_a_hidden_folder_is_read_when_it_is_named(tmp_path):
    assert cells(save(tmp_path / ".cache" / "t.csv", TEXT).parent) == TREES


def test_files_follow_their_numbers(tmp_path):
    for number in (10, 9, 1):
        save(tmp_path / f"part-{number}.csv", f"soil,crop\nclay,{number}\n")
    assert cells(tmp_path)["crop"] == [1, 9, 10]


@pytest.mark.parametrize(("suffix", "write"), [("csv", text_of), ("parquet", parquet)])
class TestSeveralFiles:
    def test_columns_may_change_places(self, tmp_path, suffix, write):
        save(tmp_path / f"a.{suffix}", write(TREES))
        save(tmp_path / f"b.{suffix}", write(dict(reversed(TREES.items()))))
        assert cells(tmp_path) == {name: own * 2 for name, own in TREES.items()}

    def test_other_columns_are_refused(self, tmp_path, suffix, write):
        save(tmp_path / f"a.{suffix}", write(TREES))
        save(tmp_path / f"b.{suffix}", write(TREES | {"girth": HEIGHTS}))
        with pytest.raises(InputError, match=r"other columns.*girth"):
            opened(tmp_path)

    def test_folders_give_columns(self, tmp_path, suffix, write):
        for farm in ("High%20Moor", "__HIVE_DEFAULT_PARTITION__"):
            save(tmp_path / f"farm={farm}" / f"t.{suffix}", write(TREES))
        assert cells(tmp_path)["farm"] == ["High Moor"] * 20 + [None] * 20

    def test_a_folder_does_not_overwrite_a_column(self, tmp_path, suffix, write):
        save(tmp_path / "height=8" / f"t.{suffix}", write(TREES))
        assert cells(tmp_path) == TREES

    def test_folders_above_the_given_path_give_no_columns(self, tmp_path, suffix, write):
        assert cells(save(tmp_path / "trial=8" / f"t.{suffix}", write(TREES)).parent) == TREES


def test_a_dataset_that_arrow_partitioned(tmp_path):
    pq.write_to_dataset(pa.table(TREES), tmp_path, partition_cols=["soil", "height"])
    found = understood(tmp_path)
    assert sorted(zip(*map(found.get, TREES), strict=True)) == sorted(zip(*TREES.values(), strict=True))


def test_parquet_files_with_whole_and_fractional_numbers(tmp_path):
    save(tmp_path / "a.parquet", parquet({"crop": [1, 2]}))
    save(tmp_path / "b.parquet", parquet({"crop": [2.5]}))
    assert cells(tmp_path) == {"crop": [1, 2, 2.5]}


def test_a_code_keeps_its_spelling_when_only_one_file_shows_it_to_be_text(tmp_path):
    save(tmp_path / "a.csv", "plot,crop\n2.50,31\n2.5,32\n")
    save(tmp_path / "b.csv", "plot,crop\nB7,33\nB8,34\n")
    assert cells(tmp_path)["plot"] == ["2.50", "2.5", "B7", "B8"]


def test_parquet_is_known_by_its_content(tmp_path):
    assert cells(save(tmp_path / "export", parquet(TREES))) == TREES


def test_a_frame_s_index_is_no_column(tmp_path):
    pd.DataFrame(TREES, index=CROPS).to_parquet(tmp_path / "t.parquet")
    assert cells(tmp_path / "t.parquet") == TREES


def test_comments_between_rows_are_left_out(tmp_path):
    lines = lines_of(TREES)
    assert understood(save(tmp_path / "t.csv", "".join([*lines[:8], "# after lunch\n", *lines[8:]]))) == TREES


COPIED = {
    "t.zip": zipped({"t.csv": TEXT}),
    "t.csv.xz": lzma.compress(TEXT.encode()),
    "t.csv.gz": gzip.compress(TEXT.encode()),
    "wide.csv": TEXT.encode("utf-16"),
    "spaced.txt": text_of(TREES, " "),
    "marked.jsonl": JSON_LINES.encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", COPIED)
def test_a_temporary_copy_is_gone_once_the_table_is_read(tmp_path, monkeypatch, name):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    learn(save(tmp_path / name, COPIED[name]))
    assert list(scratch.iterdir()) == []


def test_a_process_leaves_no_file_behind_or_open(tmp_path):
    files = COPIED | {name: content for name, (content, _) in BAD_FILES.items()}
    paths = [save(tmp_path / name, content) for name, content in files.items()]
    (scratch := tmp_path / "scratch").mkdir()
    script = """
import contextlib, sys
from leastwise import InputError
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
for path in sys.argv[1:]:
    with contextlib.suppress(InputError):
        open_table(path, Dialect()).read()
"""
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", script, *paths]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True)
    assert done.stderr == ""
    assert list(scratch.iterdir()) == []
