"""Numbers such as -999 that stand for a missing value."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import each_column
from leastwise.table.cells import Cells, as_text, distinct, is_numeric, level_key
from leastwise.table.columns.numbers import Reading

# 99, 999.9, -9, -99.99, a survey's 997 and 8888, and the ends of the 16-bit range.
_CODE = re.compile(r"-?(9{2,}(\.9+)?|9+[78]|7{3,}|8{3,}|32767)|-9(\.9+)?|-77|-88|-32768|65535")
# -200 and -1000. A positive round number is a cap, and -100 is a total loss in per cent.
_ROUND_CODE = re.compile(r"-([2-9]00|[1-9]000+)")
# A code lies at least this many times the others' range away from them. A cap or a long tail is nearer.
_LEAST_GAP = 2
# Or this many times, for a negative one that another column has shown to be a code. A lone 99 can well be real.
_LEAST_GAP_OF_KNOWN_CODE = 0.5
LEAST_REPEATS = 2


class Split(NamedTuple):
    """A column's values."""

    codes: list[float]
    others: Array


def looks_like_code(value: float) -> bool:
    text = f"{value:.7g}"  # a float32 holds 999.9 to seven digits
    return bool(_CODE.fullmatch(text) or _ROUND_CODE.fullmatch(text))


def codes_at_ends(values: Array) -> Split:
    """The greatest and least values, for as long as they look like codes, and the other values."""
    codes = []
    for extreme in (np.fmin, np.fmax):
        while len(values):
            end = float(extreme.reduce(values))
            if not looks_like_code(end):
                break
            codes.append(end)
            values = values[values != end]
    return Split(codes=codes, others=values)


def guess_codes(columns: Mapping[str, Array], known: set[float]) -> dict[str, tuple[float, ...]]:
    """For each column, the table's codes that cannot be values of it, whether or not it has them yet."""
    n_rows = max(map(len, columns.values()), default=0)
    splits = dict(zip(columns, each_column(codes_at_ends, columns.values(), n_rows), strict=True))
    shown = set(known)
    for name, split in splits.items():
        for code in split.codes:
            is_repeated = np.count_nonzero(columns[name] == code) >= LEAST_REPEATS
            if is_repeated and _is_surely_code(code, split.others):
                shown.add(code)

    def impossible_beside(others: Array) -> tuple[float, ...]:
        return tuple(code for code in sorted(shown) if _is_outside(code, others) and not _is_a_price(code, others))

    return {name: impossible_beside(split.others) for name, split in splits.items()}


def _is_surely_code(code: float, others: Array) -> bool:
    low, high = _ends(others)
    if not low < high:
        return False
    is_far = max(low - code, code - high) >= _LEAST_GAP * (high - low)
    is_lone_negative = code < 0 <= low and not _ROUND_CODE.fullmatch(f"{code:g}")
    return (is_far or is_lone_negative) and not _is_a_price(code, others)


def _is_outside(code: float, others: Array) -> bool:
    low, high = _ends(others)
    if not low <= high:  # it has nothing but codes
        return code < 0
    least_gap = _LEAST_GAP_OF_KNOWN_CODE if code < 0 else _LEAST_GAP
    is_far = max(low - code, code - high) >= least_gap * (high - low) > 0
    return is_far or code < 0 <= low


def _is_a_price(code: float, others: Array) -> bool:
    """Beside 19, 29 and 49, 999 is a price."""
    if code < 0:
        return False
    present = others[~np.isnan(others)]
    ends_in_nine = (np.floor(present) % 10 == 9) | (np.round(present % 1, 2) == 0.99)
    return bool(2 * np.count_nonzero(ends_in_nine) > len(present))


def _ends(values: Array) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))


def without_codes(values: Array, codes: Sequence[float]) -> Array:
    if not codes:
        return values
    in_either_precision = [*codes, *np.array(codes, np.float32).tolist()]
    return np.where(np.isin(values, in_either_precision), np.nan, values)


class DeclaredCodes:
    """The user's own codes for missing, which hold in every column.

    They are taken out of the cells first, so that they have no say in a column's kind or style. But -1 is also written
    -1.00 or -1,0, which shows only once the style is known, so they are taken out of a reading of numbers too.
    """

    def __init__(self, codes: Iterable[str]) -> None:
        self._keys: set[str] = set()
        self.numbers: list[float] = []
        for code in codes:
            self._keys.add(level_key(code))
            with suppress(ValueError):
                self.numbers.append(float(code))

    def out_of_cells(self, cells: pa.ChunkedArray) -> Cells:
        if not self._keys or pa.types.is_temporal(cells.type) or pa.types.is_boolean(cells.type):
            return cells
        if is_numeric(cells):
            is_code = pc.is_in(cells.cast(pa.float64(), safe=False), pa.array(self.numbers, pa.float64()))
            return pc.if_else(is_code, None, cells)
        texts, positions = distinct(cells)
        is_code = np.array([level_key(text) in self._keys for text in texts.to_pylist()], bool)[positions]
        return pc.if_else(is_code, None, cells if pa.types.is_dictionary(cells.type) else as_text(cells))

    def out_of_reading(self, reading: Reading) -> Reading:
        if not self.numbers:
            return reading
        return replace(reading, values=without_codes(reading.values, self.numbers))
