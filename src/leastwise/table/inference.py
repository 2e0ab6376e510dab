"""Decide what each column of a training table means."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array
from leastwise.table.cells import distinct, is_numeric, is_text, level_key, plain
from leastwise.table.dates import Dates, is_temporal
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.names import tidy
from leastwise.table.numbers import Numbers, Reading, settle_mark
from leastwise.table.schema import CATEGORY, DATE, NUMBER, Column, cell_text, read_numbers, settle_order
from leastwise.table.source import Dialect

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^unnamed|^(no|nr|#|key|index|idx|row|rownames|serial)\.?$)"
    r"|[a-z](ID|Id)$|^[CEOPSU]ID$"
)
# A column that counts up from one is a real quantity if it is called one of these.
_QUANTITY_NAME = re.compile(
    r"(?i)^[a-z]\d?$|time|hour|day|week|month|quarter|year|period|step|age|dose|size|rank|count"
)
_FEW_CODES = 12
_PACKED_DATES = 19000100, 21000000
_SERIAL_DATES = 36526, 51136  # the years 2000 to 2039


@dataclass(frozen=True)
class Interpreted:
    column: Column
    values: Array
    stray: str = ""  # an example of a cell that could not be read
    note: str = ""
    precision: type[np.floating] = np.float64  # in which the table held the values


class Interpreter:
    def __init__(
        self,
        table: Any,
        source: str,
        dialect: Dialect,
        categorical: Collection[str] = (),
        row_numbers: Array | None = None,
    ) -> None:
        self.row_numbers = np.arange(1, table.num_rows + 1) if row_numbers is None else row_numbers
        self.table, self.source, self.dialect = table, source, dialect
        self.numbers = {
            name: Numbers(cells)
            for name, cells in zip(table.column_names, table.columns, strict=True)
            if name not in categorical
            and (is_numeric(cells) or (is_text(plain(cells[:0])) and not pa.types.is_dictionary(cells.type)))
        }
        self.categorical = categorical
        self.decimal = dialect.decimal or settle_mark(list(self.numbers.values()))

    def __call__(self, name: str) -> Interpreted:
        cells = self.table.column(name)
        if is_temporal(cells) and name not in self.categorical:
            return self._dates(name, cells)
        if name not in self.numbers:
            return self.levels(name, cells)
        numbers = self.numbers[name]
        if (
            (numbers.direct is None or _within(numbers.direct, _PACKED_DATES))
            and Dates.are_likely(numbers.cells)
            and (found := self._dates(name, cells)).column.kind == DATE
        ):
            return found
        reading = read_numbers(numbers, self.decimal, name, self.source)
        if _within(reading.values, _SERIAL_DATES):
            note = "could be a spreadsheet's serial dates, but is read as numbers; if it is dates, format it so"
            return Interpreted(Column(name, NUMBER), reading.values, note=note)
        column = Column(name, NUMBER, unit=reading.unit, size=reading.size)
        if not reading.stray.any() or numbers.typed:
            return self._read(column, reading, cells)
        codes = len(np.unique(reading.values)) <= _FEW_CODES
        if reading.share > (0.9 if codes or reading.unit else 0.4):
            return self._read(column, reading, cells)
        found = self.levels(name, cells)
        if reading.share > 0.1 and not (reading.unit and codes):
            example = cell_text(cells, int(np.argmax(reading.stray)))
            note = f"mixes numbers with cells such as {example}, so it is a category"
            return Interpreted(found.column, found.values, example, note)
        return found

    def _read(self, column: Column, reading: Reading, cells: Any) -> Interpreted:
        if not reading.stray.any():
            return Interpreted(
                column, reading.values, precision=np.float32 if cells.type == pa.float32() else np.float64
            )
        row = int(np.argmax(reading.stray))
        example = f"{cell_text(cells, row)} in row {self.row_numbers[row]:,}"
        note = (
            f"has {np.count_nonzero(reading.stray):,} of its cells unreadable as {column.kind}s, such as {example}; "
            "they count as missing (use --categorical if the column holds codes)"
        )
        return Interpreted(column, reading.values, example, note)

    def _dates(self, name: str, cells: Any) -> Interpreted:
        dates = Dates(cells)
        if max(dates.read(order).share for order in ("day-first", "month-first")) <= 0.5 and dates.order != "both":
            return self.levels(name, cells)
        order = settle_order(dates, self.dialect.dates, None, name, self.source)
        return self._read(Column(name, DATE, date_order=order), dates.read(order), cells)

    def levels(self, name: str, cells: Any) -> Interpreted:
        texts, positions = distinct(cells)
        if len(texts) > 2 * MOST_LEVELS and name not in self.categorical and 2 * len(texts) > len(cells):
            return Interpreted(
                Column(name, CATEGORY), positions.astype(float)
            )  # an ID, whose values are not worth keeping
        spellings: dict[str, tuple[int, str]] = {}
        merged = [
            spellings.setdefault(key := level_key(text), (len(spellings), tidy(text) if key else ""))[0]
            for text in texts.to_pylist()
        ]
        codes = np.array(merged, np.intp)[positions]
        # Codes follow frequency, then first appearance, so that no spelling can change a model.
        order = np.argsort(-np.bincount(codes), kind="stable")
        names = [text for _, text in spellings.values()]
        return Interpreted(
            Column(name, CATEGORY, tuple(names[code] for code in order)), np.argsort(order)[codes].astype(float)
        )


def _within(values: Array, ends: tuple[int, int]) -> bool:
    """Whether all values are whole numbers between the ends."""
    return bool(ends[0] < values[0] < ends[1] and ((values > ends[0]) & (values < ends[1]) & (values % 1 == 0)).all())


def reason_to_leave_out(found: Interpreted, row_numbers: Array, forced: bool, alone: bool) -> str | None:
    """Why a column cannot help to predict new rows. `forced` columns were declared to be categories."""
    column, values, n = found.column, found.values, len(found.values)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low != low or column.levels == ("",):
        return "it is empty"
    if not varies(low, (high - low) / 2, found.precision) and not np.isnan(values).any():
        return "it is constant"
    if column.kind == CATEGORY and not forced:
        gaps = np.count_nonzero(values == column.levels.index("")) if "" in column.levels else 0
        variety = (high + 1 - bool(gaps)) / max(n - gaps, 1)
        if variety > 0.2 and high >= 10 and np.mean([level.count(" ") for level in column.levels[:200]] or [0]) >= 4:
            return "it looks like free text"
        if variety > (0.6 if high >= 30 else 0.95) and high >= 3:
            return "nearly every row has its own value, like an ID"
    if column.kind == NUMBER and not alone and n >= 8:
        offsets = row_numbers - values
        counts_rows = (low in (0, 1) and high - low == n - 1) or (offsets[0] in (0, 1) and not np.ptp(offsets))
        counts_rows = counts_rows and not _QUANTITY_NAME.search(column.name)
        if (
            (counts_rows or _ID_NAME.search(column.name))
            and (values % 1 == 0).all()
            and len(np.unique(values)) > 0.97 * n
        ):
            return "it numbers the rows" if counts_rows else "it looks like an ID"
    return None


def check_levels(columns: Sequence[Column], source: str) -> None:
    for column in columns:
        if len(column.levels) > MOST_LEVELS:
            raise InputError(
                f"In {source}, column {column.name!r} has {len(column.levels):,} categories, and the limit is "
                f"{MOST_LEVELS:,}. Leave it out with --drop."
            )
