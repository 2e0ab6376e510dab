"""Results that print as a table, in a terminal and in a notebook."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_NUMBER_START = re.compile(r"$|[-+<]? ?[\d.]|-$")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without control characters, which could drive a terminal."""
    return _CONTROL.sub("?", text)


def figure(value: Any, digits: int = 4) -> str:
    """A number with about this many digits, without an exponent in the everyday range. Undefined is "-"."""
    if isinstance(value, str | bool) or value is None:
        return "" if value is None else str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    return (
        f"{value:,.0f}"
        if 10 ** (digits - 1) <= abs(value) < 1e12
        else f"{value:#.{digits}g}".rstrip(".")
        if value
        else "0"
    )


def _cells(rows: Sequence[Mapping[str, Any]]) -> tuple[list[list[str]], list[bool]]:
    grid = [list(rows[0]), *([printable(figure(cell)) for cell in row.values()] for row in rows)]
    return grid, [j > 0 and all(_NUMBER_START.match(line[j]) for line in grid[1:]) for j in range(len(grid[0]))]


def as_text(rows: Sequence[Mapping[str, Any]]) -> str:
    if not rows:
        return ""
    grid, right = _cells(rows)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if flush else cell.ljust(width)
            for cell, width, flush in zip(line, widths, right, strict=True)
        ).rstrip()
        for line in grid
    )


def as_html(rows: Sequence[Mapping[str, Any]]) -> str:
    if not rows:
        return ""
    grid, right = _cells(rows)

    def line(cells: list[str], tag: str) -> str:
        sides = ("right" if flush else "left" for flush in right)
        return (
            "<tr>"
            + "".join(
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            + "</tr>"
        )

    body = "".join(line(cells, "td") for cells in grid[1:])
    return f"<table><thead>{line(grid[0], 'th')}</thead><tbody>{body}</tbody></table>"


class Tabular:
    """Gives a result its printed forms, from `records`, or from `display` where people need another layout."""

    def records(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def display(self) -> tuple[list[dict[str, Any]], list[str]]:
        """The rows to show, and notes to go below them."""
        return self.records(), []

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.records())

    def __repr__(self) -> str:
        rows, notes = self.display()
        return "\n".join([as_text(rows), *map(printable, notes)])

    def _repr_html_(self) -> str:
        rows, notes = self.display()
        return as_html(rows) + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
