"""Results that print as a table, in a terminal and in a notebook."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import pandas

# A row's cells, by the names of their columns.
Row: TypeAlias = dict[str, Any]
Cell: TypeAlias = str | float | None

# An empty cell, the start of a number such as "-2", "+ .5" or "< 0.001", or the dash for an undefined one.
_NUMBER_START = re.compile(r"$|[-+<]? ?[\d.]|-$")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# From here on, an exponent is easier to read than the commas.
_EXPONENT_FROM = 1e12


def printable(text: str) -> str:
    """Without control characters, which could drive a terminal."""
    return _CONTROL.sub("?", text)


def figure(value: Cell, digits: int = 4) -> str:
    """A number with about this many digits, without an exponent in the everyday range. Undefined is "-"."""
    if value is None:
        return ""
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    if value == 0:
        return "0"
    if 10 ** (digits - 1) <= abs(value) < _EXPONENT_FROM:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".")


class _Grid(NamedTuple):
    header: list[str]
    body: list[list[str]]
    is_flush_right: list[bool]  # for each column


def _grid(rows: Sequence[Mapping[str, Any]]) -> _Grid:
    """Columns of numbers are flush right, except for the first, which names the rows."""
    body = [[printable(figure(cell)) for cell in row.values()] for row in rows]
    is_flush_right = [all(map(_NUMBER_START.match, column)) for column in zip(*body, strict=True)]
    is_flush_right[0] = False
    return _Grid(header=list(rows[0]), body=body, is_flush_right=is_flush_right)


def as_text(rows: Sequence[Mapping[str, Any]]) -> str:
    if not rows:
        return ""
    grid = _grid(rows)
    lines = [grid.header, *grid.body]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def as_line(cells: list[str]) -> str:
        columns = zip(cells, widths, grid.is_flush_right, strict=True)
        padded = [cell.rjust(width) if is_right else cell.ljust(width) for cell, width, is_right in columns]
        return "  ".join(padded).rstrip()

    return "\n".join(map(as_line, lines))


def as_html(rows: Sequence[Mapping[str, Any]]) -> str:
    if not rows:
        return ""
    grid = _grid(rows)
    sides = ["right" if is_right else "left" for is_right in grid.is_flush_right]

    def as_line(cells: list[str], tag: str) -> str:
        columns = zip(cells, sides, strict=True)
        tagged = "".join(f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>' for cell, side in columns)
        return f"<tr>{tagged}</tr>"

    header = as_line(grid.header, "th")
    body = "".join(as_line(cells, "td") for cells in grid.body)
    return f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"


class Display(NamedTuple):
    """The rows of a table to show, and notes to go below them."""

    rows: list[Row]
    notes: list[str]


class Tabular:
    """Gives a result its printed forms, from `records`, or from `display` where people need another layout."""

    def records(self) -> list[Row]:
        """The result as plain data.

        Returns
        -------
        list of dict
            For each row, its cells by the names of their columns.
        """
        raise NotImplementedError

    def display(self) -> Display:
        """The result as it is printed.

        Returns
        -------
        Display
            The `rows` to show, and the `notes` to go below them.
        """
        return Display(rows=self.records(), notes=[])

    def to_pandas(self) -> "pandas.DataFrame":
        """The result as a data frame.

        Returns
        -------
        pandas.DataFrame
            With a row for each of the `records`.
        """
        import pandas

        return pandas.DataFrame(self.records())

    def __repr__(self) -> str:
        rows, notes = self.display()
        return "\n".join([as_text(rows), *map(printable, notes)])

    def _repr_html_(self) -> str:
        rows, notes = self.display()
        return as_html(rows) + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
