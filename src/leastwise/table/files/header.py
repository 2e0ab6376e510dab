"""Find the header among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from leastwise.errors import InputError
from leastwise.table.cells import MISSING
from leastwise.table.names import name_key, unique_names

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"'?[-+(−$€£¥ ]*[.,]?\d[\d.,:/' \xa0 -]*(?:[eEtT][-+]?[\d:]+)?\)? ?[%$€£¥]?")
_UNIT = re.compile(r"[(\[].*[)\]]|\D{1,12}[23]?")
_DEFAULT_NAME = re.compile(r"column\d+")
# NumPy writes its header as a comment. "# of rooms" is a name.
_COMMENTED_NAME = re.compile(r"# (?!of\b)\S")
# The last rows of the sample, which show what each column holds.
_PROBED_ROWS = 12
# A preamble can have figures of its own, so the header is sought a little below the first of them.
_ROWS_PAST_FIGURES = 12
# Survey tools write the question, and then its internal ID, under each name.
_MOST_EXTRA_HEADER_ROWS = 3


class Header(NamedTuple):
    names: list[str]
    blank: list[bool]  # which names the file left empty
    first_data_row: int
    notes: list[str]


class _Grid:
    """The first rows, of which the later half is taken to be data."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        filled = [row for row in self.rows if any(row)]
        self.body = filled[len(filled) // 2 :]
        self.width = max(map(len, self.body), default=0)

    @cached_property
    def full_rows(self) -> list[int]:
        """The rows that could be a header or data: no titles, comments or empty rows."""
        counts = sorted(map(_count_filled, self.body))
        usual = counts[len(counts) // 2] if counts else 0
        return [i for i, row in enumerate(self.rows) if _count_filled(row) > usual / 2 and not self._is_comment(row)]

    @cached_property
    def numeric_columns(self) -> list[int]:
        probe = self.body[-_PROBED_ROWS:]
        figures = [sum(bool(_FIGURE.fullmatch(_cell(row, j))) for row in probe) for j in range(self.width)]
        return [j for j, count in enumerate(figures) if 2 * count > len(probe)]

    @cached_property
    def first_row_of_figures(self) -> int | None:
        if not self.numeric_columns:
            return None
        return next((i for i in self.full_rows if not self.words_among_numbers(self.rows[i])), None)

    def words_among_numbers(self, row: Sequence[str]) -> list[str]:
        return [cell for j in self.numeric_columns if _is_word(cell := _cell(row, j))]

    def _is_comment(self, row: Sequence[str]) -> bool:
        return row[0].startswith(("#", "//", "%")) and (len(row) != self.width or row[0].startswith("# "))


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str], header_row: int | None, name: str) -> Header:
    """The `header_row` if it is given, and then the data start right below it. `expected` names some columns."""
    grid = _Grid(rows)
    if header_row is None:
        at = _guess_header_row(grid, expected)
        start = _guess_start(grid, at)
        notes = _notes_on_guess(grid, at, start, name)
    elif header_row > len(rows):
        raise InputError(f"{name} has only {len(rows):,} rows, so its header cannot be row {header_row:,}.")
    else:
        at = header_row - 1 if header_row else None
        start, notes = header_row, []

    if at is None:
        return Header(unique_names([""] * grid.width), [False] * grid.width, start, notes)
    names = _names_in(grid, at)
    return Header(unique_names(names), [not name for name in names], start, notes)


def _guess_header_row(grid: _Grid, expected: Sequence[str]) -> int | None:
    """The row with most of the expected names, or else the most varied row above the first row of figures."""
    keys = set(map(name_key, expected))
    figures = grid.first_row_of_figures

    def variety(i: int) -> int:
        return len(set(grid.rows[i]) - {""})

    def hits(i: int) -> int:
        return len(keys & {name_key(cell.lstrip("#")) for cell in grid.rows[i]})

    searched = range(min(len(grid.rows), (figures or 0) + _ROWS_PAST_FIGURES))
    named = [i for i in searched if hits(i) and (i in grid.full_rows or len(grid.rows[i]) >= grid.width)]
    if named:
        return max(named, key=lambda i: (hits(i), variety(i)))
    if figures is not None:
        return max((i for i in grid.full_rows if i < figures), key=variety, default=None)
    expects_no_header = keys and all(map(_DEFAULT_NAME.fullmatch, keys))
    return None if expects_no_header else next(iter(grid.full_rows), None)


def _guess_start(grid: _Grid, header: int | None) -> int:
    if header is None:
        return next(iter(grid.full_rows), len(grid.rows))
    start = header + 1
    for row in grid.rows[start : start + _MOST_EXTRA_HEADER_ROWS]:
        if not (_is_row_of_units(grid, row) or _is_row_of_descriptions(grid, row)):
            break
        start += 1
    return start


def _is_row_of_units(grid: _Grid, row: Sequence[str]) -> bool:
    """It has a short word under most numbers, and nothing under the other columns, unless it is in brackets."""
    labels = [cell for j in grid.numeric_columns if (cell := _cell(row, j)).casefold() not in MISSING]
    others = [cell for j, cell in enumerate(row) if j not in grid.numeric_columns and cell and cell[0] not in "(["]
    dashes = sum(_cell(row, j) == "-" for j in grid.numeric_columns)  # which stand for no unit
    if others or not labels or 2 * (len(labels) + dashes) < len(grid.numeric_columns):
        return False
    could_be_a_placeholder = len(labels) == 1 and labels[0].isalpha()
    return not could_be_a_placeholder and all(_is_word(cell) and _UNIT.fullmatch(cell) for cell in labels)


def _is_row_of_descriptions(grid: _Grid, row: Sequence[str]) -> bool:
    """It has another word under each number. A row of data would repeat its placeholder."""
    words = grid.words_among_numbers(row)
    return len(words) == len(grid.numeric_columns) and 2 * len(set(words)) > max(len(words), 2)


def _names_in(grid: _Grid, header: int) -> list[str]:
    names = list(grid.rows[header])
    if len(names) > 1 and _COMMENTED_NAME.match(names[0]):
        names[0] = names[0].removeprefix("# ")
    below = [row for row in grid.rows[header + 1 :] if any(row)]
    # R gives row names no heading.
    first_cells_differ = len({row[0] for row in below}) == len(below) > 1
    has_row_names = first_cells_differ and all(len(row) == len(names) + 1 and row[-1] for row in below)
    if has_row_names:
        names.insert(0, "")
    ends_in_separators = not any(cell for row in below for cell in row[len(names) :])
    if ends_in_separators:
        names += [""] * (grid.width - len(names))
    return names


def _notes_on_guess(grid: _Grid, header: int | None, start: int, name: str) -> list[str]:
    advice = "If that is wrong, use --header-row."
    if header is None:
        below = f", and its data to start in row {start + 1:,}" if start else ""
        return [f"{name} seems to have no header{below}: its columns are column1, column2 and so on. {advice}"]
    skipped = []
    if any(map(any, grid.rows[:header])):
        skipped.append("the rows above it")
    if extra := start - header - 1:
        rows = "row" if extra == 1 else f"{extra} rows"
        skipped.append(f"the {rows} of units or descriptions below it")
    if not skipped:
        return []
    return [f"The header of {name} is taken from row {header + 1:,}, leaving out {' and '.join(skipped)}. {advice}"]


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not _FIGURE.fullmatch(cell)
