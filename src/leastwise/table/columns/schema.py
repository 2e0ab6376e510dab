"""What each column means. It is saved with a model, and decides alone how any cell is read."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored
from leastwise.table.cells import MISSING, distinct, level_key
from leastwise.table.columns.dates import NOMINAL_YEAR, ORDERS, SECONDS_IN_DAY, WITHOUT_YEAR, Dates
from leastwise.table.columns.numbers import Numbers, NumberStyle, Reading
from leastwise.table.columns.texts import NAMES, PROSE, Strings
from leastwise.table.dialect import COMMA, POINT

NUMBER = "number"
CATEGORY = "category"
DATE = "date"
TEXT = "text"
UNSEEN = -1
_TRUE = ("true", "yes", "y", "t", "1")
_FALSE = ("false", "no", "n", "f", "0")


def truth_of(level: str) -> bool | None:
    """None for a level that means neither yes nor no."""
    key = level_key(level)
    return key in _TRUE if key in _TRUE + _FALSE else None


@dataclass(frozen=True)
class Column(Stored):
    """A number is itself, a date is days since 1970, and a category is its position in `levels`.

    Where words are read, each other string in a batch has a code beyond the levels. Text has no levels.
    """

    name: str
    kind: str
    levels: tuple[str, ...] = ()  # the commonest first; "" stands for empty cells
    unit: str = ""
    date_order: str | None = None
    size: float = 0.0  # of a typical number, which tells 50 from 50%
    decimal: str = POINT
    currency: str = ""
    missing_codes: tuple[float, ...] = ()  # those that were guessed
    wording: str = ""  # how its words are read, if they are
    ends_with_pool: bool = False  # whether the last level stands for every string that is not listed
    other_spellings: tuple[str, ...] = ()  # of the levels in training, which an export must list

    @property
    def style(self) -> NumberStyle:
        return NumberStyle(mark=self.decimal, unit=self.unit, currency=self.currency)

    @cached_property
    def codes(self) -> dict[str, int]:
        codes = {level_key(level): code for code, level in enumerate(self.levels)}
        if codes.keys() <= {"", *_TRUE, *_FALSE}:  # true and false go by many names
            for spellings in (_TRUE, _FALSE):
                known = [key for key in spellings if key in codes]
                if len(known) == 1:
                    codes = dict.fromkeys(spellings, codes[known[0]]) | codes
        # Data-frame libraries turn a category called NA or None into a gap.
        named = [key for key in ("na", "none") if key in codes]
        if named and "" not in codes:
            codes[""] = codes[named[0]]
        return codes

    @property
    def is_ignored(self) -> bool:
        """A column that the model does not read keeps its place in the raw rows, but new rows need not have it."""
        return self.kind == TEXT and not self.wording

    def read(self, cells: pa.ChunkedArray) -> Reading:
        if self.kind == DATE:
            return Dates(cells).read(self.date_order)
        if self.kind == CATEGORY:
            return Reading(values=self._read_levels(cells), stray=np.zeros(len(cells), bool))
        return Numbers(cells, expected=True).read(self.style)

    def _read_levels(self, cells: pa.ChunkedArray) -> Array:
        texts, positions = distinct(cells)
        return self._codes_of(texts)[positions]

    def _codes_of(self, texts: pa.Array) -> Array:
        return np.array([self.code_of(text) for text in texts.to_pylist()], float)

    def code_of(self, text: str) -> float:
        key = level_key(text)
        return self.codes.get(key, self.codes.get("", np.nan) if key in MISSING else self.code_of_others)

    @property
    def code_of_others(self) -> int:
        return len(self.levels) - 1 if self.ends_with_pool else UNSEEN

    def read_words(self, cells: pa.ChunkedArray) -> tuple[Array, Strings]:
        """Each cell's code, and the strings that the codes stand for."""
        texts, positions = distinct(cells)
        if self.kind == TEXT:
            return positions.astype(float), Strings.numbered(texts, self.wording)
        codes = self._codes_of(texts)
        is_unseen = codes == UNSEEN
        seen = np.union1d(codes[codes >= 0], [0])  # explanations start from the commonest level
        codes[is_unseen] = len(self.levels) + np.arange(np.count_nonzero(is_unseen))
        spellings = [*(self.levels[int(code)] for code in seen), *texts.filter(is_unseen).to_pylist()]
        strings = Strings(
            cells=pa.array(spellings, pa.large_string()), codes=np.append(seen, codes[is_unseen]), wording=self.wording
        )
        return codes[positions], strings

    def write(self, value: float) -> str:
        if self.kind == TEXT:
            return "(text)"
        if np.isnan(value):
            return "missing"
        if self.kind == CATEGORY:
            if not 0 <= value < len(self.levels):
                return "unseen"
            return self.levels[int(value)] or "missing"
        if self.kind == DATE:
            moment = np.datetime64(round(value * SECONDS_IN_DAY), "s")
            text = str(moment).removesuffix("T00:00:00").replace("T", " ")
            return text.removeprefix(f"{NOMINAL_YEAR}-") if self.date_order == WITHOUT_YEAR else text
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.12g}"


@dataclass(frozen=True)
class Schema(Stored):
    columns: tuple[Column, ...]
    decimal: str | None = None  # if the table showed it or the user gave it
    missing: tuple[str, ...] = ()  # the codes that the user declared, which hold in every column
    exposure: int | None = None  # the position of the column that predictions are in proportion to

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def is_category(self) -> Array:
        """Whether each column's values are codes, and not amounts. Those of text are."""
        return np.array([column.kind in (CATEGORY, TEXT) for column in self.columns], bool)

    @cached_property
    def is_text(self) -> Array:
        return np.array([column.kind == TEXT for column in self.columns], bool)

    @property
    def needed_names(self) -> list[str]:
        """Of the columns that new rows must have."""
        return [column.name for column in self.columns if not column.is_ignored]

    @property
    def exposure_column(self) -> Column | None:
        return None if self.exposure is None else self.columns[self.exposure]

    @property
    def predictors(self) -> list[int]:
        """The positions of all the columns but the exposure."""
        return [j for j in range(len(self.columns)) if j != self.exposure]

    def exposures(self, raw: Array) -> Array:
        """Of each row. Without such a column, all are one."""
        return np.ones(len(raw)) if self.exposure is None else raw[:, self.exposure]

    def reading_only(self, positions: Collection[int]) -> "Schema":
        """The other columns are ignored, as text is whose words are not read."""
        columns = [one if j in positions else Column(name=one.name, kind=TEXT) for j, one in enumerate(self.columns)]
        return replace(self, columns=tuple(columns))

    def without_words(self) -> "Schema":
        """For a model that reads none."""
        return replace(self, columns=tuple(replace(one, wording="") if one.wording else one for one in self.columns))

    @cached_property
    def most_levels(self) -> int:
        return max((len(column.levels) for column in self.columns), default=0)

    def check(self) -> None:
        require(self.decimal in (None, POINT, COMMA), "decimal mark")
        require(self.exposure is None or 0 <= self.exposure < len(self.columns), "exposure")
        for column in self.columns:
            require(column.kind in (NUMBER, CATEGORY, DATE, TEXT), "column kinds")
            require(column.wording in ("", PROSE, NAMES), "wording")
            require(not column.wording or column.kind == TEXT or len(column.levels) > 0, "wording")
            require(not column.ends_with_pool or (column.levels and not column.wording), "pool of levels")
            require(column.decimal in (POINT, COMMA), "decimal mark")
            require(column.date_order in (None, *ORDERS), "order of dates")
