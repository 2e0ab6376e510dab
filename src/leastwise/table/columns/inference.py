"""Decide what each column of a training table means."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import each_column
from leastwise.table.cells import Cells, distinct, is_numeric, is_text, level_key, plain
from leastwise.table.columns.dates import AS_MONTHS, WITHOUT_YEAR, Dates, is_temporal
from leastwise.table.columns.missing_codes import DeclaredCodes, guess_codes, without_codes
from leastwise.table.columns.numbers import EITHER, MULTIPLES, SECONDS, Numbers, Reading, shared_mark
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column
from leastwise.table.columns.strays import Strays
from leastwise.table.columns.texts import Strings
from leastwise.table.dialect import YEAR_FIRST, Dialect
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.names import tidy

# The share of its cells that must be numbers for a column to be one. Few different numbers may be codes, and numbers
# with a unit may be names, such as "4 doors".
_LEAST_SHARE = 0.4
_LEAST_SHARE_OF_CODES = 0.9
_FEW_CODES = 12
# With fewer numbers than this share, nobody would expect a column of numbers, and no note is needed.
_NOTED_SHARE = 0.1
_PACKED_DATES = 19000100, 21000000
_SERIAL_DATES = 36526, 51136  # the years 2000 to 2039
_EARLY_1940S = -9131  # the first day of 1945
_LATE_2030S = 23741  # the first day of 2035

# Each follows the column's name.
_NOTES = {
    MULTIPLES: "is read with K, M and B as thousands, millions and billions (use --categorical if it holds codes)",
    SECONDS: "holds lengths of time, read as seconds, with 1:30 as 90 minutes (use --categorical if it holds codes)",
    WITHOUT_YEAR: "has dates without a year, read as days of one year; if Jan 15 is a month, use --dates year-first",
    AS_MONTHS: "has dates such as Jan-24, which are read as months of years; if they are days, add their year",
    YEAR_FIRST: "is read with the year first; if that is wrong, use --dates",
}


@dataclass(frozen=True)
class Interpreted:
    column: Column
    values: Array
    strays: Strays = Strays()  # noqa: RUF009  (it is frozen)
    notes: tuple[str, ...] = ()  # each follows the column's name
    precision: type[np.floating] = np.float64  # in which the table held the values
    strings: Strings | None = None  # if its words are read

    def sentences(self, is_complete: bool = True) -> list[str]:
        """The notes in full. The stray cells are counted only if the values are those of the complete column."""
        notes = list(self.notes)
        if self.strays.count:
            cells = f"{self.strays.count:,} of its cells" if is_complete else "cells"
            notes.append(
                f"has {cells} unreadable as {self.column.kind}s, such as {self.strays.example}; "
                "they count as missing (use --categorical if the column holds codes)"
            )
        return [f"Column {self.column.name!r} {note}." for note in notes]


class Interpreter:
    """The decimal mark and the codes for missing are settled from all the table's columns together."""

    def __init__(
        self,
        table: pa.Table,
        source: str,
        dialect: Dialect,
        row_numbers: Array | None = None,
        *,
        categorical: Collection[str] = (),
        numeric: Collection[str] = (),
        sampled_rows: int | None = None,
    ) -> None:
        """`numeric` columns must be numbers. Any rows after the `sampled_rows` were picked for being unusual."""
        self.sampled_rows = sampled_rows
        self.source = source
        self.dialect = dialect
        self.categorical = categorical
        self.numeric = numeric
        self.row_numbers = np.arange(1, table.num_rows + 1) if row_numbers is None else row_numbers
        self.known_codes: set[float] = set()
        self._declared = DeclaredCodes(dialect.declared_missing)
        self.cells = {name: self._declared.out_of_cells(table[name]) for name in table.column_names}
        names = [
            name
            for name, cells in self.cells.items()
            if name not in categorical and not is_temporal(cells) and (name in numeric or _may_hold_numbers(cells))
        ]
        numbers = each_column(lambda name: Numbers(self.cells[name], expected=name in numeric), names, table.num_rows)
        self.numbers = dict(zip(names, numbers, strict=True))
        self.decimal = dialect.decimal or shared_mark([numbers.tally for numbers in self.numbers.values()])

    def __call__(self, name: str) -> Interpreted:
        cells = self.cells[name]
        if name not in self.categorical and (is_temporal(cells) or self._is_written_as_dates(name)):
            return self._as_dates(name)
        return self._as_numbers(name) if name in self.numbers else self.levels(name)

    def on_rows(self, chosen: Array) -> "Interpreter":
        """Of these rows alone, but with the decimal mark and the codes for missing that all the rows showed."""
        narrowed = Interpreter(
            pa.table(self.cells).filter(chosen),
            self.source,
            replace(self.dialect, decimal=self.decimal),
            self.row_numbers[chosen],
            categorical=self.categorical,
            numeric=self.numeric,
            sampled_rows=self.sampled_rows,
        )
        narrowed.known_codes = {code for codes in self._missing_codes.values() for code in codes}
        return narrowed

    def levels(self, name: str) -> Interpreted:
        cells = self.cells[name]
        texts, positions = distinct(cells)
        is_an_id = len(texts) > 2 * MOST_LEVELS and 2 * len(texts) > len(cells)
        if is_an_id and name not in self.categorical:  # its values are not worth keeping
            return Interpreted(column=Column(name, CATEGORY), values=positions.astype(float))

        code_of_key: dict[str, int] = {}
        levels: list[str] = []
        other_spellings = set()
        merged = []
        for text in texts.to_pylist():
            key = level_key(text)
            if key not in code_of_key:
                code_of_key[key] = len(levels)
                levels.append(tidy(text) if key else "")
            if key and text.strip(" ") != levels[code_of_key[key]]:
                other_spellings.add(text.strip(" "))
            merged.append(code_of_key[key])
        codes = np.array(merged, np.intp)[positions]
        # Codes follow frequency, then first appearance, so that no spelling can change a model.
        order = np.argsort(-np.bincount(codes), kind="stable")
        column = Column(
            name=name,
            kind=CATEGORY,
            levels=tuple(levels[code] for code in order),
            other_spellings=tuple(sorted(other_spellings)),
        )
        return Interpreted(column=column, values=np.argsort(order)[codes].astype(float))

    def _where(self, name: str) -> str:
        return f"In {self.source}, column {name!r}"

    def _is_written_as_dates(self, name: str) -> bool:
        numbers = self.numbers.get(name)
        if numbers is None or numbers.tally.unit == SECONDS:
            return False
        if numbers.direct is not None and not _are_whole_within(numbers.direct, _PACKED_DATES):
            return False
        return Dates.are_likely(numbers.cells)

    def _as_dates(self, name: str) -> Interpreted:
        dates = Dates(self.cells[name])
        if dates.direct is None and not dates.are_mostly_dates:
            return self.levels(name)
        order = dates.tally.order(self.dialect.dates, None, self._where(name))
        reading = dates.read(order)
        notes = [_NOTES[order]] if order in _NOTES and self.dialect.dates != YEAR_FIRST else []
        if order and (reading.values < _EARLY_1940S).any() and (reading.values > _LATE_2030S).any():
            notes.append("seems to cross from 2039 to 1940, where two-digit years turn; write the years in full")
        return Interpreted(
            column=Column(name, DATE, date_order=order),
            values=reading.values,
            strays=self._strays(name, reading),
            notes=tuple(notes),
        )

    @cached_property
    def _readings(self) -> dict[str, Reading]:
        readings = {name: numbers.read(numbers.tally.style(self.decimal)) for name, numbers in self.numbers.items()}
        return {name: self._declared.out_of_reading(own) for name, own in readings.items()}

    @cached_property
    def _missing_codes(self) -> dict[str, tuple[float, ...]]:
        if not self.dialect.guesses_missing:
            return {}
        columns = {name: own.values for name, own in self._readings.items() if self._are_numbers(name)}
        return guess_codes(columns, self.known_codes)

    def _are_numbers(self, name: str) -> bool:
        numbers = self.numbers[name]
        whole = self._readings[name]
        reading = Reading(values=whole.values[: self.sampled_rows], stray=whole.stray[: self.sampled_rows])
        if numbers.typed or not reading.stray.any() or reading.share > _LEAST_SHARE_OF_CODES:
            return True
        if reading.share <= _LEAST_SHARE:
            return False
        return name in self.numeric or not (numbers.tally.unit or _has_few_values(reading))

    def _as_numbers(self, name: str) -> Interpreted:
        numbers = self.numbers[name]
        reading = self._readings[name]
        if self.decimal is None and numbers.tally.mark == EITHER:
            raise ambiguous_comma(numbers.cells, self._where(name))
        if not self._are_numbers(name):
            return self._as_mixture(name)

        style = numbers.tally.style(self.decimal)
        codes = self._missing_codes.get(name, ())
        values = without_codes(reading.values, codes)
        notes = [_NOTES[style.unit]] if style.unit in _NOTES else []
        met = [f"{code:.7g}" for code in codes if (reading.values == code).any()]
        if met:
            notes.append(
                f"has {' and '.join(met)} well outside its other values, which counts as missing; "
                "if it is real, use --missing none"
            )
        if not (style.unit or style.currency) and _are_whole_within(values, _SERIAL_DATES):
            notes.append("could be a spreadsheet's serial dates, but is read as numbers; if it is dates, format it so")
        column = Column(
            name=name,
            kind=NUMBER,
            unit=style.unit,
            size=replace(reading, values=values).size,
            decimal=style.mark,
            currency=style.currency,
            missing_codes=codes,
        )
        return Interpreted(
            column=column,
            values=values,
            strays=self._strays(name, reading),
            notes=tuple(notes),
            precision=np.float32 if numbers.cells.type == pa.float32() else np.float64,
        )

    def _as_mixture(self, name: str) -> Interpreted:
        reading = self._readings[name]
        found = self.levels(name)
        are_names = self.numbers[name].tally.unit and _has_few_values(reading)
        if reading.share <= _NOTED_SHARE or are_names:
            return found
        note = f"mixes numbers with cells such as {self._strays(name, reading).example}, so it is a category"
        return replace(found, notes=(note,))

    def _strays(self, name: str, reading: Reading) -> Strays:
        return Strays.among(self.cells[name], reading.stray, self.row_numbers)


def ambiguous_comma(cells: Cells, where: str) -> InputError:
    example = next((text for text in distinct(cells).texts.to_pylist() if "," in text), "1,234")
    return InputError(
        f"{where} has numbers such as {example!r}, in which the comma could mark thousands or decimals. "
        "Say which with --decimal point (for thousands) or --decimal comma."
    )


def _may_hold_numbers(cells: pa.ChunkedArray) -> bool:
    """A dictionary was declared to be a category."""
    return is_numeric(cells) or (is_text(plain(cells[:0])) and not pa.types.is_dictionary(cells.type))


def _has_few_values(reading: Reading) -> bool:
    return len(np.unique(reading.values)) <= _FEW_CODES


def _are_whole_within(values: Array, ends: tuple[int, int]) -> bool:
    """Of the values that are present."""
    low, high = ends
    if not len(values) or values[0] <= low or values[0] >= high:  # the usual case, at no cost
        return False
    present = values[~np.isnan(values)]
    return bool(len(present) and ((present > low) & (present < high) & (present % 1 == 0)).all())
