"""What each column means, and reading new rows by it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.table.cells import MISSING, as_text, distinct, is_numeric, level_key
from leastwise.table.dates import Dates
from leastwise.table.names import find_columns
from leastwise.table.numbers import Numbers, Reading, settle_mark
from leastwise.table.source import Dialect

NUMBER, CATEGORY, DATE = "number", "category", "date"
UNSEEN = -1
_TRUTHS = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")


@dataclass(frozen=True)
class Column:
    """A number is itself, a date is days since 1970, and a category is its position in `levels`."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()  # the commonest first; "" stands for empty cells
    unit: str = ""
    date_order: str | None = None
    size: float = 0.0  # of a typical number, which tells 50 from 50%

    @cached_property
    def codes(self) -> dict[str, int]:
        codes = {level_key(level): code for code, level in enumerate(self.levels)}
        if len(codes.keys() - {""}) <= 2:  # true and false go by many names
            for spellings in _TRUTHS:
                if len(known := [key for key in spellings if key in codes]) == 1 and codes.keys() <= {
                    "",
                    *_TRUTHS[0],
                    *_TRUTHS[1],
                }:
                    codes = dict.fromkeys(spellings, codes[known[0]]) | codes
        # Data-frame libraries turn a category called NA or None into a gap.
        if "" not in codes and (named := [key for key in ("na", "none") if key in codes]):
            codes[""] = codes[named[0]]
        return codes

    def read_levels(self, cells: Any) -> Array:
        texts, positions = distinct(cells)
        gap = self.codes.get("", np.nan)
        found = [self.codes.get(key, gap if key in MISSING else UNSEEN) for key in map(level_key, texts.to_pylist())]
        return np.array(found, float)[positions]

    def write(self, value: float) -> str:
        if value != value:
            return "missing"
        if self.kind == CATEGORY:
            return "unseen" if value == UNSEEN else self.levels[int(value)] or "missing"
        if self.kind == DATE:
            return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.12g}"


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    decimal: str | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def is_category(self) -> Array:
        return np.array([column.kind == CATEGORY for column in self.columns], bool)

    @cached_property
    def most_levels(self) -> int:
        return max((len(column.levels) for column in self.columns), default=0)

    @property
    def needs_text(self) -> bool:
        """Whether some level, such as 1.10, would be spoiled by being read as a number."""
        levels = (level for column in self.columns for level in column.levels[:1000])
        return any(level[:1].isdigit() and not (level.isdigit() and len(level) < 16) for level in levels)

    def check(self) -> None:
        require(all(column.kind in (NUMBER, CATEGORY, DATE) for column in self.columns), "column kinds")


def cell_text(cells: Any, row: int) -> str:
    return repr(str(as_text(cells.slice(row, 1))[0])[:60])


def read_numbers(numbers: Numbers, mark: str | None, name: str, source: str) -> Reading:
    if mark is None and numbers.direct is None and numbers.mark == "either":
        example = next(text for text in distinct(numbers.cells)[0].to_pylist() if "," in text)
        raise InputError(
            f"In {source}, column {name!r} has numbers such as {example!r}, in which the comma could mark thousands or "
            "decimals. Say which with --decimal point (for thousands) or --decimal comma."
        )
    return numbers.read(mark or "point")


def settle_order(dates: Dates, chosen: str | None, known: str | None, name: str, source: str) -> str | None:
    """The order that was `chosen` by option, or else shown by the cells, or else `known` from before."""
    shown = dates.order
    if shown == "both" or (chosen and shown in ("day-first", "month-first") and shown != chosen):
        what = (
            "both day-first and month-first dates" if shown == "both" else f"{shown} dates, but --dates says {chosen}"
        )
        raise InputError(f"In {source}, column {name!r} has {what}. Write them all one way, such as 2024-01-31.")
    if shown == "either" and not (chosen or known):
        raise InputError(
            f"In {source}, the dates in column {name!r} could have the day or the month first. "
            "Say which with --dates day-first or --dates month-first."
        )
    return chosen or (known if shown in (None, "either") else shown)


@dataclass
class Reader:
    """Reads the batches of one table by a schema, and remembers what earlier batches settled."""

    schema: Schema
    source: str
    dialect: Dialect = field(default_factory=Dialect)
    rows_read: int = 0
    settled: dict[str | None, str | None] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return [f"{what} They count as missing." for what in self.unreadable.values()]

    def refuse_unreadable(self, *names: str) -> None:
        """In these columns, or by default in any."""
        for name, what in self.unreadable.items():
            if name in names or not names:
                raise InputError(f"{what} Correct or empty them.")

    def __call__(self, table: Any) -> Array:
        """The table as (rows, columns). A cell that cannot be read counts as missing, with a note."""
        columns = self.schema.columns
        cells = [table.column(name) for name in find_columns(self.schema.names, table.column_names, self.source)]
        numbers = {j: Numbers(cells[j], truths=True) for j, column in enumerate(columns) if column.kind == NUMBER}
        mark = self.dialect.decimal
        if not mark and not all(column.typed for column in numbers.values()):
            known = self.settled.get(None, self.schema.decimal)
            mark = self.settled[None] = settle_mark(list(numbers.values()), known)
        raw = np.empty((len(columns), table.num_rows))
        for j, column in enumerate(columns):
            if column.kind == CATEGORY:
                raw[j] = column.read_levels(cells[j])
                continue
            reading = (
                read_numbers(numbers[j], mark, column.name, self.source)
                if j in numbers
                else self._dates(column, cells[j])
            )
            raw[j] = reading.values
            self._vet(column, reading, cells[j])
        self.rows_read += table.num_rows
        return raw.T

    def _dates(self, column: Column, cells: Any) -> Reading:
        dates, known = Dates(cells), self.settled.get(column.name, column.date_order)
        order = self.settled[column.name] = settle_order(dates, self.dialect.dates, known, column.name, self.source)
        return dates.read(order)

    def _vet(self, column: Column, reading: Reading, cells: Any) -> None:
        where = f"In {self.source}, column {column.name!r}"
        if reading.unit not in ("", "%", column.unit):
            trained = f"in {column.unit!r}" if column.unit else "plain numbers"
            raise InputError(
                f"{where} is in {reading.unit!r}, but the training rows were {trained}. Convert it and remove the unit."
            )
        if (reading.unit == "%") != (column.unit == "%") and column.size and reading.size:
            ratio = reading.size / column.size
            if (1 / ratio if reading.unit == "%" else ratio) > 15:
                has, had = ("has", "none") if reading.unit == "%" else ("lacks", "them")
                raise InputError(f"{where} {has} per cent signs, but the training rows had {had}. Write it alike.")
        if reading.stray.any():
            row = int(np.argmax(reading.stray))
            example = f"{cell_text(cells, row)} in row {self.rows_read + row + 1:,}"
            if reading.share == 0 and not (is_numeric(cells) and column.kind == NUMBER):
                raise InputError(f"{where} should hold {column.kind}s, but has {example}.")
            self.unreadable.setdefault(
                column.name, f"{where} has cells that are not {column.kind}s, such as {example}."
            )
