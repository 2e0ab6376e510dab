"""Where a delimited file's cells are: its separator, its header, and which columns look like plain numbers."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.runtime.sampling import sample_of
from leastwise.table.dialect import COMMA, SPACES, Dialect
from leastwise.table.files.header import SAMPLE_ROWS, find_header
from leastwise.table.files.text import TextFile
from leastwise.table.limits import MOST_LINE_BYTES, check_width
from leastwise.table.names import name_key

# In order of preference, where several split the lines equally well. Commas are the likeliest to be inside cells.
_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
# Longer whole numbers, and those with a leading zero, may be codes that a double would spoil.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|")
_COMMA_NUMBER = re.compile(r"\d,\d")
_COMMA_BESIDE_A_WORD = re.compile(r"\D,|,\D")
_ALIGNED_FIGURES = re.compile(r"\s*\S*\d {2,}[-.]?\d")
# A cell of aligned columns: without spaces unless it is quoted, or with single ones.
_WORD = re.compile(r'"[^"]*"|\S+')
_PHRASE = re.compile(r"\S+(?: \S+)*")
_SAMPLED_CELLS = 4000


class Layout(NamedTuple):
    separator: str
    skip: int  # lines before the data
    names: list[str]
    kept: list[int]  # the columns that have a name or a value
    plain: list[bool]
    notes: list[str]


def find_layout(file: TextFile, dialect: Dialect, expected: Sequence[str]) -> Layout:
    """This may rewrite `file` into a form that DuckDB can read."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    wanted_lines = SAMPLE_ROWS + (dialect.header_row or 0)
    head = file.head(wanted_lines)
    from_header = head[dialect.header_row - 1 :] if dialect.header_row else head
    separator = dialect.separator or _guess_separator(from_header or head, expected)
    if separator == SPACES:
        _align_with_tabs(file, head, is_declared=bool(dialect.separator))
        head = file.head(wanted_lines)
        separator = "\t"

    has_padded_quotes = any(f'{separator} "' in line for line in head)
    reader = csv.reader(head, delimiter=separator, skipinitialspace=has_padded_quotes)
    grid = []
    lines_before = [0]  # each row, which can run over several lines
    for row in reader:
        check_width(len(row), file.name)
        grid.append(row)
        lines_before.append(reader.line_num)
    header = find_header(grid, expected, dialect.header_row, file.name)

    width = len(header.names)
    rows = [row for row in grid[header.first_data_row :] if len(row) == width]
    has_more_lines = len(head) == wanted_lines
    kept = [j for j in range(width) if has_more_lines or not header.blank[j] or any(row[j].strip() for row in rows)]
    if not kept:
        raise InputError(f"{file.name} is empty.")

    skip = lines_before[header.first_data_row]
    has_quotes_in_title = any('"' in line for line in head[: max(skip - 1, 0)])
    if has_padded_quotes or has_quotes_in_title or skip != header.first_data_row:
        _requote(file, separator, skip)
        skip = 0
    plain = _plain_columns(rows, width, dialect)
    return Layout(separator=separator, skip=skip, names=header.names, kept=kept, plain=plain, notes=header.notes)


def _content(head: list[str]) -> list[str]:
    return [line for line in head if line.strip() and not line.startswith("#")] or head


def _later_half(lines: list[str]) -> list[str]:
    return lines[len(lines) // 2 :]


def _guess_separator(head: list[str], expected: Sequence[str]) -> str:
    if hint := _EXCEL_HINT.fullmatch(head[0]):
        return hint[1]
    if head[0].strip() in expected:  # one column, whose name or numbers may hold spaces or commas
        return "\t"
    lines = _content(head)
    body = _later_half(lines)
    marks = [mark for mark in _SEPARATORS if _splits_most_rows(lines, mark)]
    commas_are_in_numbers = not any(map(_COMMA_BESIDE_A_WORD.search, body))
    if commas_are_in_numbers and len(marks) > 1 and "," in marks:
        marks.remove(",")
    if not marks:
        return SPACES

    mark = max(marks, key=lambda mark: _score(lines, mark, expected))
    has_spaces_before_tab = mark == "\t" and all(_ALIGNED_FIGURES.match(line) for line in body)
    return SPACES if has_spaces_before_tab else mark


def _splits_most_rows(lines: list[str], mark: str) -> bool:
    """By rows and not by lines, since a quoted cell can run over many lines."""
    rows = list(csv.reader(lines, delimiter=mark))
    return 2 * sum(len(row) > 1 for row in rows) > len(rows)


def _score(lines: list[str], mark: str, expected: Sequence[str]) -> tuple[int, float]:
    """The expected names that the mark brings out, and then the share of rows that it gives the usual width."""
    rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
    cells = {name_key(cell) for row in rows[:SAMPLE_ROWS] for cell in row if not _PLAIN_NUMBER.fullmatch(cell)}
    usual_rows = max(Counter(map(len, rows)).values())
    return len(cells & set(map(name_key, expected))), usual_rows / len(rows)


def _align_with_tabs(file: TextFile, head: list[str], is_declared: bool) -> None:
    """If runs of spaces separate the columns, rewrite them as tabs. Cells may hold a space if the gaps are wider."""
    lines = _content(head)
    body = _later_half(lines)
    # The first way to cut cells that gives the judged lines one width is taken.
    for cell, judged in ((_PHRASE, lines), (_WORD, body), (_PHRASE, body)):
        widths = {len(cell.findall(line)) for line in judged}
        if len(widths) == 1 and min(widths) > 1:
            break
    else:
        if not is_declared:
            return
        cell = _WORD

    def with_tabs(line: str) -> str:
        cells = cell.findall(line.removeprefix("#"))
        is_comment = line.startswith("#") and len(cells) not in widths  # NumPy comments its header
        return "\n" if is_comment else "\t".join(cells) + "\n"

    with file.lines() as text:
        file.rewrite(map(with_tabs, text))


def _requote(file: TextFile, separator: str, skip: int) -> None:
    """Keep only the data, in strict quoting: DuckDB takes no space before a quote, nor a stray one in a title."""

    def quoted(cell: str) -> str:
        return '"' + cell.replace('"', '""') + '"'

    with file.lines() as lines:
        rows = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
        file.rewrite(separator.join(map(quoted, row)) + "\n" for row in rows)


def _plain_columns(rows: list[list[str]], width: int, dialect: Dialect) -> list[bool]:
    """None is plain where commas are in numbers, since 1.234 may then be a thousand."""
    sample = [rows[i] for i in sample_of(np.arange(len(rows)), max(_SAMPLED_CELLS // width, 1))]
    has_commas = any(_COMMA_NUMBER.search(cell) for row in rows for cell in row if "," in cell)
    if has_commas or dialect.decimal == COMMA:
        return [False] * width
    columns = [[row[j] for row in sample] for j in range(width)]
    return [any(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells)) for cells in columns]
