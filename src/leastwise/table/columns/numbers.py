"""Numbers as people write them.

A `NumberTally` of all of a column's cells decides its `NumberStyle`. By that style each cell is then read alone, so
that how a table is cut into batches cannot change a value.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.cells import MISSING, Cells, distinct, flags, is_numeric, is_text, normalised, plain
from leastwise.table.columns import durations
from leastwise.table.dialect import COMMA, POINT

LARGEST = 1e100  # beyond it a value is a marker for "no data", and would overflow a sum of squares
EITHER = "either"  # as the decimal mark: it matters, and the cells do not show it
PER_CENT = "%"
# The units of columns whose cells have several: 54.2K beside 9.6M, and 2h 50m beside 45m.
MULTIPLES = "K, M or B"
SECONDS = "hours and minutes"
MULTIPLIERS = {"k": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}

# Where this share of the cells is in m, a few in another unit do not make them minutes or millions.
_MOSTLY = 0.95
# With more cells in k than this for each plain number, the plain ones are slips, and k is the column's unit.
_MOST_K_PER_PLAIN = 10
_SIZED_CELLS = 1000
_PROBED_CELLS = 50
_CURRENCY = r"(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|kr\.?|zł)"
# An apostrophe in front is a spreadsheet's way to keep a minus sign from starting a formula.
_PARTS = (
    rf"^'?(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY}?) ?(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,']|\d| \d\d\d)*)(?P<exponent>(?:e[-+]?\d+)?)"
    rf"(?P<trailing>-?)\)? ?(?:(?P<after>{_CURRENCY})|(?P<unit>[%°/\pL][\pL°/%. ]{{0,11}}[23]?))?\)?$"
)
# Arrow compiles a pattern at every call, and one with all of Unicode's letters takes milliseconds.
_PARTS_IN_ASCII = _PARTS.replace(r"\pL", "a-zA-Z").replace(r"\p{Sc}", r"\$")
_DIGITS = {
    POINT: r"^(\d*|[1-9]\d{0,2}([,' ]\d{2,3})*[,' ]\d{3})(\.\d*)?$",
    COMMA: r"^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?$",
}
_GROUPING = {POINT: "[,' ]", COMMA: "[.' ]"}
_POINT_THAT_GROUPS_NOTHING = r"\.(\d{0,2}|\d{4,})($|\D)|^-?(0|\d{4,})\."
_COMMON_MISSING = ("", "NA", "N/A", "n/a", "?", "NULL", "null", "None", "-")


@dataclass(frozen=True)
class Reading:
    """A column as numbers. `stray` marks cells that are neither a number nor a spelling of missing."""

    values: Array
    stray: Array

    @property
    def size(self) -> float:
        sizes = np.abs(sample_of(self.values, _SIZED_CELLS))
        return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0

    @property
    def share(self) -> float:
        """Of the cells that are not missing, the share that could be read."""
        read = int(np.count_nonzero(~np.isnan(self.values)))
        return read / max(read + int(np.count_nonzero(self.stray)), 1)


class NumberStyle(NamedTuple):
    mark: str = POINT
    unit: str = ""
    currency: str = ""


@dataclass(frozen=True)
class NumberTally:
    """How a column's cells are written. Tallies of batches add up to that of the whole column."""

    filled: int  # cells that are not missing
    marks: Counter[str]  # the cells that read only with POINT, only with COMMA, or with EITHER to different values
    units: Counter[str]  # of every number, with "" for none
    currencies: Counter[str]
    priced_units: Counter[str]
    durations: int  # cells that can only be durations

    def __add__(self, other: "NumberTally") -> "NumberTally":
        return NumberTally(
            filled=self.filled + other.filled,
            marks=self.marks + other.marks,
            units=self.units + other.units,
            currencies=self.currencies + other.currencies,
            priced_units=self.priced_units + other.priced_units,
            durations=self.durations + other.durations,
        )

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cells show, EITHER if it matters and they do not, or None."""
        if 2 * self.units.total() <= self.filled:
            return None
        if self.marks[POINT] or self.marks[COMMA]:
            return POINT if self.marks[POINT] >= self.marks[COMMA] else COMMA
        return EITHER if self.marks[EITHER] else None

    @property
    def unit(self) -> str:
        units = self.units.keys()
        are_metres = self.units["m"] > _MOSTLY * (self.units.total() + self.durations) and not self.priced_units["m"]
        if are_metres and not self.durations:
            return "m"
        time_units = {durations.SECONDS_IN[unit] for unit in units if unit in durations.SECONDS_IN}
        if len(time_units) > 1 or self.durations > self.units[""]:
            return SECONDS
        # Alone, k may be kelvins.
        multipliers = units & MULTIPLIERS.keys()
        is_money = bool(multipliers & self.priced_units.keys())
        has_plain_beside_k = "k" in units and self.units[""] > self.units["k"] / _MOST_K_PER_PLAIN
        if is_money or len(multipliers) > 1 or has_plain_beside_k:
            return MULTIPLES
        return _commonest(self.units)

    def style(self, mark: str | None) -> NumberStyle:
        """With `mark`, unless the cells make sense only with the other one."""
        shown = self.mark if self.mark in (POINT, COMMA) else None
        return NumberStyle(mark=shown or mark or POINT, unit=self.unit, currency=_commonest(self.currencies))


class _Parts(NamedTuple):
    """Of each different text in a column."""

    texts: pa.Array
    fields: pa.StructArray
    fits: dict[str, Array]  # by decimal mark
    currencies: pa.Array
    is_missing: Array
    codes: Array  # which text each cell has


class Numbers:
    """A column's cells, taken apart once."""

    def __init__(self, cells: Cells, expected: bool = False) -> None:
        """Where numbers are `expected`, true and false are 1 and 0, and 2:31:38 is a length of time."""
        self.expected = expected
        self.are_durations = pa.types.is_duration(cells.type)
        self.cells = plain(cells)
        self.typed = is_numeric(self.cells) or self.cells.type in (pa.bool_(), pa.null())
        self.direct = _cast(self.cells) if self.typed or is_text(self.cells) else None

    @cached_property
    def _parts(self) -> _Parts:
        texts, codes = distinct(self.cells)
        texts = normalised(texts)
        if self.expected:
            texts = pc.replace_substring_regex(texts, "^true$", "1")
            texts = pc.replace_substring_regex(texts, "^false$", "0")
        in_ascii = pc.replace_substring(texts, "−", "-")
        in_ascii = pc.replace_substring(in_ascii, "’", "'")
        is_ascii = pc.all(pc.string_is_ascii(in_ascii)).as_py()
        fields = pc.extract_regex(in_ascii, _PARTS_IN_ASCII if is_ascii else _PARTS)
        matched = flags(fields.is_valid())
        return _Parts(
            texts=texts,
            fields=fields,
            fits={mark: matched & _matches(fields.field("digits"), form) for mark, form in _DIGITS.items()},
            currencies=_joined(fields.field("before"), fields.field("after")),
            is_missing=_is_among(texts, *MISSING),
            codes=codes,
        )

    @cached_property
    def tally(self) -> NumberTally:
        if self.direct is not None:
            return self._tally_of_plain_numbers(self.direct)
        parts = self._parts
        # Zero is the same in every unit and is often written without one, so it says nothing of the column.
        counts = np.bincount(parts.codes, minlength=len(parts.texts)) * ~_is_among(parts.texts, "0")
        point, comma = parts.fits[POINT], parts.fits[COMMA]
        numbers = counts * (point | comma)
        priced = numbers * ~_is_among(parts.currencies, "")
        has_comma = _matches(parts.fields.field("digits"), ",")
        by_mark = {POINT: point & ~comma, COMMA: comma & ~point, EITHER: point & comma & has_comma}
        units = parts.fields.field("unit")
        return NumberTally(
            filled=int(counts[~parts.is_missing].sum()),
            marks=Counter({mark: int(counts[shows].sum()) for mark, shows in by_mark.items()}),
            units=_count(units, numbers),
            currencies=_count(parts.currencies, priced),
            priced_units=_count(units, priced),
            durations=int(counts[durations.are_durations(parts.texts, self.expected) & ~(point | comma)].sum()),
        )

    def _tally_of_plain_numbers(self, values: Array) -> NumberTally:
        count = int(np.count_nonzero(values != 0)) - int(np.count_nonzero(np.isnan(values)))
        shows_point = 0
        if not self.typed:
            shows_point = pc.sum(pc.match_substring_regex(self.cells, _POINT_THAT_GROUPS_NOTHING)).as_py() or 0
        return NumberTally(
            filled=count,
            marks=Counter({POINT: shows_point}),
            units=+Counter({"s" if self.are_durations else "": count}),
            currencies=Counter(),
            priced_units=Counter(),
            durations=count if self.are_durations else 0,
        )

    def read(self, style: NumberStyle) -> Reading:
        """Every number but zero must have the style's unit, and none may have another currency."""
        takes_plain_numbers = style.mark == POINT and style.unit in ("", MULTIPLES)
        if self.direct is not None and (self.typed or takes_plain_numbers):
            return _within_range(self.direct)
        parts = self._parts
        values = self._magnitudes(style.mark) * self._factors(style.unit)
        values[~_is_among(parts.currencies, "", style.currency)] = np.nan
        if style.unit == SECONDS:
            values = np.where(np.isnan(values), durations.seconds_of(parts.texts), values)
        values[np.abs(values) > LARGEST] = np.nan
        stray = np.isnan(values) & ~parts.is_missing
        return Reading(values=values[parts.codes], stray=stray[parts.codes])

    def _magnitudes(self, mark: str) -> Array:
        fields, fits = self._parts.fields, self._parts.fits[mark]
        digits = pc.replace_substring_regex(fields.field("digits"), _GROUPING[mark], "")
        texts = _joined(pc.replace_substring(digits, ",", "."), fields.field("exponent"))
        values = np.full(len(fits), np.nan)
        values[fits] = texts.filter(pa.array(fits)).cast(pa.float64()).to_numpy()
        signs = _joined(*(fields.field(part) for part in ("sign", "inner", "trailing")))
        return np.where(_matches(signs, "[-(]"), -values, values) / np.where(self._is_per_cent, 100, 1)

    @property
    def _is_per_cent(self) -> Array:
        return _is_among(self._parts.fields.field("unit"), PER_CENT)

    def _factors(self, unit: str) -> Array:
        """What each text's own unit is worth in the column's, or NaN if it is none of the column's."""
        worth: dict[str, float] = {unit: 1}
        if unit == MULTIPLES:
            worth = {"": 1} | MULTIPLIERS
        elif unit == SECONDS:
            worth = durations.SECONDS_IN
        names, positions = distinct(self._parts.fields.field("unit"))
        factors = np.array([worth.get(name, np.nan) for name in names.to_pylist()], float)[positions]
        return np.where(_is_among(self._parts.fields.field("digits"), "0"), 1, factors)


def shared_mark(tallies: list[NumberTally], known: str | None = None) -> str | None:
    """The decimal mark that a table's columns agree on, or else the one `known` from before."""
    shown = {tally.mark for tally in tallies} & {POINT, COMMA}
    if not shown:
        return known
    return shown.pop() if len(shown) == 1 else None


def _cast(cells: pa.Array) -> Array | None:
    """The cells as doubles, if each is missing or a number as programs write it."""
    if cells.type == pa.float64():
        return np.asarray(cells.to_numpy(zero_copy_only=False))
    try:
        for piece in (cells[:_PROBED_CELLS], cells):  # a failing cast is slow, so fail early
            if is_text(piece):
                piece = pc.if_else(pc.is_in(piece, pa.array(_COMMON_MISSING, piece.type)), None, piece)
            doubles = piece.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        return None
    return np.asarray(doubles.to_numpy(zero_copy_only=False))


def _within_range(values: Array) -> Reading:
    with np.errstate(over="ignore", invalid="ignore"):
        # One quick pass, for the usual case. BLAS would wake its threads to compete with the file's reader.
        if np.einsum("i,i", values, values) < LARGEST**2:
            return Reading(values=values, stray=np.zeros(len(values), bool))
    is_huge = np.abs(values) > LARGEST
    return Reading(values=np.where(is_huge, np.nan, values), stray=is_huge)


def _matches(texts: pa.Array, pattern: str) -> Array:
    return flags(pc.match_substring_regex(texts, pattern))


def _is_among(texts: pa.Array, *choices: str) -> Array:
    return flags(pc.is_in(texts, pa.array(choices, texts.type)))


def _joined(*texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*texts, pa.scalar("", texts[0].type))


def _count(labels: pa.Array, cells: Array) -> Counter[str]:
    """The number of cells under each label that has any."""
    names, positions = distinct(labels)
    totals = np.bincount(positions, cells, len(names))
    return Counter({names[k].as_py(): int(totals[k]) for k in np.flatnonzero(totals)})


def _commonest(counts: Counter[str]) -> str:
    """Ties go by the alphabet, and so not by the order of the rows."""
    return max(sorted(counts), key=counts.__getitem__, default="")
