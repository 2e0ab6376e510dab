"""Where a delimited file's cells are: its separator, its header, and which columns look like plain numbers."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from leastwise.errors import InputError
from leastwise.table.duck import connect, literal_path
from leastwise.table.header import SAMPLE_ROWS, find_header
from leastwise.table.limits import MOST_LINE_BYTES, check_width
from leastwise.table.text import TextFile

# Longer whole numbers, and those with a leading zero, may be codes that a double would spoil.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|")
_COMMA_NUMBER = re.compile(r"\d,\d")
_WORD, _PHRASE = re.compile(r'"[^"]*"|\S+'), re.compile(r"\S+(?: \S+)*")
_SNIFFED_LINES = 40
_SAMPLED_CELLS = 4000


class Layout(NamedTuple):
    separator: str
    skip: int  # lines before the data
    names: list[str]
    kept: list[int]  # the columns that have a name or a value
    plain: list[bool]
    rows: int  # estimated


def first_lines(file: TextFile, name: str) -> list[str]:
    with file.lines() as lines:
        head = list(islice(iter(lambda: lines.readline(MOST_LINE_BYTES + 1), ""), SAMPLE_ROWS))
    if max(map(len, head), default=0) > MOST_LINE_BYTES:
        raise InputError(f"{name} has a line longer than the limit of {MOST_LINE_BYTES:,} bytes.")
    if not "".join(head).strip():
        raise InputError(f"{name} is empty.")
    return head


def estimate_lines(file: TextFile, head: list[str]) -> int:
    return int(file.path.stat().st_size / len("".join(head).encode()) * len(head))


def _content(head: list[str]) -> list[str]:
    return [line for line in head if line.strip() and not line.startswith("#")] or head


def _separator(file: TextFile, head: list[str]) -> str | None:
    """None if the file has a single column, or aligned ones. DuckDB decides where several marks could be it."""
    lines = _content(head)[:_SNIFFED_LINES]
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)]
    if (
        len(marks) > 1
        and marks[-1] == ","
        and not any(re.search(r"\D,|,\D", line) for line in lines[len(lines) // 2 :])
    ):
        marks.pop()  # commas that only ever stand between digits are part of the numbers
    if len(marks) < 2:
        return marks[0] if marks else None
    sample = file.scratch("sample")
    sample.write_text("".join(lines), encoding="utf-8")
    with connect() as connection:
        query = f"SELECT Delimiter FROM sniff_csv({literal_path(sample)}, all_varchar=true, ignore_errors=true)"
        return str(connection.sql(query).fetchone()[0])


def _align_with_tabs(file: TextFile, head: list[str]) -> None:
    """If runs of spaces separate the columns, rewrite them as tabs. Cells may hold a space if gaps are wider."""
    lines = _content(head)
    for cell, judged in ((_PHRASE, lines), (_WORD, lines[len(lines) // 2 :]), (_PHRASE, lines[len(lines) // 2 :])):
        counts = {len(cell.findall(line)) for line in judged}
        if len(counts) == 1 and min(counts) > 1:
            break
    else:
        return

    def with_tabs(line: str) -> str:
        cells = cell.findall(line.removeprefix("#"))
        return "\t".join(cells) * (not line.startswith("#") or len(cells) in counts) + "\n"  # NumPy comments its header

    with file.lines() as text:
        file.rewrite(map(with_tabs, text))


def _requote(file: TextFile, separator: str, skip: int) -> None:
    """Keep only the data, in strict quoting: DuckDB takes no space before a quote, nor a stray one in a title."""
    with file.lines() as lines:
        rows = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
        file.rewrite(separator.join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)


def find_layout(file: TextFile, name: str, expected: Sequence[str]) -> Layout:
    """This may rewrite `file` into a form that DuckDB can read."""
    head = first_lines(file, name)
    lone = head[0].strip() in expected  # one column, whose name or numbers may hold spaces or commas
    separator = None if lone else _separator(file, head)
    if not (lone or separator):
        _align_with_tabs(file, head)
        head = first_lines(file, name)
    separator = separator or "\t"
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    spaced = any(f'{separator} "' in line for line in head)
    reader, grid, line_after = csv.reader(head, delimiter=separator, skipinitialspace=spaced), [], [0]
    for row in reader:
        check_width(len(row), name)
        grid.append(row)
        line_after.append(reader.line_num)
    header = find_header(grid, expected)
    width, skip = len(header.names), line_after[header.first_data_row]
    sample = [row for row in grid[header.first_data_row :] if len(row) == width]
    unseen = len(head) == SAMPLE_ROWS
    kept = [j for j in range(width) if not header.blank[j] or unseen or any(row[j].strip() for row in sample)]
    sample = sample[:: max(len(sample) * width // _SAMPLED_CELLS, 1)]
    commas = any(_COMMA_NUMBER.search(cell) for row in sample for cell in row if "," in cell)
    columns = [[row[j] for row in sample] for j in range(width)]
    plain = [not commas and any(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells)) for cells in columns]
    rows = estimate_lines(file, head)
    if spaced or skip != header.first_data_row or any('"' in line for line in head[: max(skip - 1, 0)]):
        _requote(file, separator, skip)
        skip = 0
    return Layout(separator, skip, header.names, kept, plain, rows)
