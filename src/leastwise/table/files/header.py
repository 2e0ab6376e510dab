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

        def is_mostly_figures(column: int) -> bool:
            figures = sum(_is_figure(_cell(row, column)) for row in probe)
            return 2 * figures > len(probe)

        return list(filter(is_mostly_figures, range(self.width)))

    @cached_property
    def first_row_of_figures(self) -> int | None:
        if not self.numeric_columns:
            return None
        return next((i for i in self.full_rows if not self.words_among_numbers(self.rows[i])), None)

    def words_among_numbers(self, row: Sequence[str]) -> list[str]:
        return list(filter(_is_word, self.in_numeric_columns(row)))

    def in_numeric_columns(self, row: Sequence[str]) -> list[str]:
        return [_cell(row, j) for j in self.numeric_columns]

    def _is_comment(self, row: Sequence[str]) -> bool:
        """A row as wide as the data may only start with a name or a value such as "%fat" or "#1"."""
        if len(row) == self.width:
            return row[0].startswith("# ")
        return row[0].startswith(("#", "//", "%"))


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
        start = header_row
        notes = []

    if at is None:
        names = [""] * grid.width
        blank = [False] * grid.width
    else:
        names = _names_in(grid, at)
        blank = [not name for name in names]
    return Header(names=unique_names(names), blank=blank, first_data_row=start, notes=notes)


def _guess_header_row(grid: _Grid, expected: Sequence[str]) -> int | None:
    """The row with most of the expected names, or else the most varied row above the first row of figures."""
    keys = set(map(name_key, expected))
    figures = grid.first_row_of_figures

    def variety(i: int) -> int:
        return len(set(grid.rows[i]) - {""})

    def hits(i: int) -> int:
        return len(keys & {name_key(cell.lstrip("#")) for cell in grid.rows[i]})

    def is_wide_enough(i: int) -> bool:
        return i in grid.full_rows or len(grid.rows[i]) >= grid.width

    searched = range(min(len(grid.rows), (figures or 0) + _ROWS_PAST_FIGURES))
    named = [i for i in searched if hits(i) and is_wide_enough(i)]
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
    others = [cell for j, cell in enumerate(row) if cell and j not in grid.numeric_columns]
    if not all(cell.startswith(("(", "[")) for cell in others):
        return False
    cells = grid.in_numeric_columns(row)
    labels = [cell for cell in cells if cell.casefold() not in MISSING]
    dashes = cells.count("-")  # which stand for no unit
    if not labels or 2 * (len(labels) + dashes) < len(cells):
        return False
    could_be_a_placeholder = len(labels) == 1 and labels[0].isalpha()
    return not could_be_a_placeholder and all(_is_word(cell) and _UNIT.fullmatch(cell) for cell in labels)


def _is_row_of_descriptions(grid: _Grid, row: Sequence[str]) -> bool:
    """It has another word under each number. A row of data would repeat its placeholder."""
    words = grid.words_among_numbers(row)
    different = len(set(words))
    are_varied = different > 1 and 2 * different > len(words)
    return len(words) == len(grid.numeric_columns) and are_varied


def _names_in(grid: _Grid, header: int) -> list[str]:
    names = list(grid.rows[header])
    if len(names) > 1 and _COMMENTED_NAME.match(names[0]):
        names[0] = names[0].removeprefix("# ")
    below = [row for row in grid.rows[header + 1 :] if any(row)]
    if _have_row_names(below, n_names=len(names)):
        names.insert(0, "")
    ends_in_separators = not any(cell for row in below for cell in row[len(names) :])
    if ends_in_separators:
        names += [""] * (grid.width - len(names))
    return names


def _have_row_names(rows: Sequence[Sequence[str]], n_names: int) -> bool:
    """R starts each row with a name of its own, and gives those no heading."""
    first_cells_differ = len({row[0] for row in rows}) == len(rows) > 1
    return first_cells_differ and all(len(row) == n_names + 1 and row[-1] for row in rows)


def _notes_on_guess(grid: _Grid, header: int | None, start: int, name: str) -> list[str]:
    advice = "If that is wrong, use --header-row."
    if header is None:
        below = f", and its data to start in row {start + 1:,}" if start else ""
        return [f"{name} seems to have no header{below}: its columns are column1, column2 and so on. {advice}"]
    skipped = []
    if any(map(any, grid.rows[:header])):
        skipped.append("the rows above it")
    extra = start - header - 1
    if extra:
        rows = "row" if extra == 1 else f"{extra} rows"
        skipped.append(f"the {rows} of units or descriptions below it")
    if not skipped:
        return []
    return [f"The header of {name} is taken from row {header + 1:,}, leaving out {' and '.join(skipped)}. {advice}"]


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not _is_figure(cell)
