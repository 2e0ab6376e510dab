"""Numbers as people write them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.cells import MISSING, distinct, flags, is_numeric, is_text, plain

LARGEST = 1e100  # beyond it a value is a marker for "no data", and would overflow a sum of squares
_SIZED_CELLS = 1000
_CURRENCY = r"(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|kr\.?|zł)"
_PARTS = (
    rf"^(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY}?) ?(?P<inner>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,']|\d| \d\d\d)*)(?P<exponent>(?:e[-+]?\d+)?)"
    rf"(?P<trailing>-?)\)? ?(?:(?P<after>{_CURRENCY})|(?P<unit>[%°/\pL][\pL°/%. ]{{0,11}}[23]?))?\)?$"
)
_FORMS = {
    "point": r"^(\d*|[1-9]\d{0,2}([,' ]\d{2,3})*[,' ]\d{3})(\.\d*)?$",
    "comma": r"^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?$",
}


@dataclass(frozen=True)
class Reading:
    """A column as numbers. `stray` marks cells that are neither a number nor a spelling of missing."""

    values: Array
    stray: Array
    unit: str = ""

    @property
    def size(self) -> float:
        sizes = np.abs(sample_of(self.values, _SIZED_CELLS))
        return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0

    @property
    def share(self) -> float:
        """Of the cells that are not missing, the share that could be read."""
        read = int(np.count_nonzero(self.values == self.values))
        return read / max(read + int(np.count_nonzero(self.stray)), 1)


class Numbers:
    """A column's cells, taken apart once so that they can be read with either decimal mark."""

    def __init__(self, cells: Any, truths: bool = False) -> None:
        """With `truths`, the words true and false are 1 and 0."""
        self.truths = truths
        self.cells = plain(cells)
        self.typed = not is_text(self.cells)
        self.direct: Array | None = None
        if not self.typed or is_numeric(self.cells) or self.cells.type in (pa.bool_(), pa.null()):
            try:
                self.cells[:20].cast(pa.float64(), safe=False)  # a failing cast is slow, so fail early
                self.direct = self.cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                pass

    @cached_property
    def _parts(self) -> tuple[Any, dict[str, Array], Array, Array]:
        texts, codes = distinct(self.cells)
        texts = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")))
        for word, digit in (("^true$", "1"), ("^false$", "0")) * self.truths:
            texts = pc.replace_substring_regex(texts, word, digit)
        missing = flags(pc.is_in(texts, pa.array(sorted(MISSING), texts.type)))
        parts = pc.extract_regex(pc.replace_substring(pc.replace_substring(texts, "−", "-"), "’", "'"), _PARTS)
        matched = flags(parts.is_valid())
        fits = {
            mark: matched & flags(pc.match_substring_regex(parts.field("digits"), form))
            for mark, form in _FORMS.items()
        }
        return parts, fits, missing, codes

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cells show: "point", "comma", "either" if it matters and they don't, or None."""
        if self.direct is not None:
            return (
                "point"
                if pc.any(pc.match_substring_regex(self.cells[:2000], r"\.(\d{0,2}|\d{4,})($|\D)|^-?0\.")).as_py()
                else None
            )
        parts, fits, missing, _ = self._parts
        point, comma = (np.count_nonzero(fits[a] & ~fits[b]) for a, b in (("point", "comma"), ("comma", "point")))
        if 2 * np.count_nonzero(fits["point"] | fits["comma"]) <= np.count_nonzero(~missing):
            return None
        if point or comma:
            return "point" if point >= comma else "comma"
        return "either" if (fits["point"] & flags(pc.match_substring(parts.field("digits"), ","))).any() else None

    def read(self, mark: str) -> Reading:
        """Read with `mark`, unless the cells make sense only with the other one."""
        if self.direct is not None and (self.typed or mark == "point"):
            with np.errstate(over="ignore", invalid="ignore"):
                if self.direct @ self.direct < LARGEST**2:  # one quick pass, for the usual case
                    return Reading(self.direct, np.zeros(len(self.direct), bool))
            huge = np.abs(self.direct) > LARGEST
            return Reading(np.where(huge, np.nan, self.direct), huge)
        parts, fits, missing, codes = self._parts
        other = "comma" if mark == "point" else "point"
        mark = other if fits[other].sum() > fits[mark].sum() else mark
        # Every number but zero must have the commonest unit, and none may have another currency than the commonest.
        unit, in_unit = _commonest(parts.field("unit"), fits[mark], codes)
        currencies = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), _nothing(parts))
        priced = flags(pc.not_equal(currencies, ""))
        good = fits[mark] & (in_unit | flags(pc.equal(parts.field("digits"), "0")))
        good &= ~priced | _commonest(currencies, good & priced, codes)[1]
        digits = pc.replace_substring_regex(parts.field("digits"), "[,' ]" if mark == "point" else "[.' ]", "")
        digits = pc.replace_substring(digits, ",", ".")
        text = pc.binary_join_element_wise(digits, parts.field("exponent"), _nothing(parts))
        values = np.full(len(good), np.nan)
        values[good] = text.filter(pa.array(good)).cast(pa.float64()).to_numpy()
        negative = [
            flags(pc.match_substring_regex(parts.field(part), "[-(]")) for part in ("sign", "inner", "trailing")
        ]
        values[np.any(negative, axis=0)] *= -1
        values[flags(pc.equal(parts.field("unit"), "%"))] /= 100
        values[np.abs(values) > LARGEST] = np.nan
        return Reading(values[codes], (np.isnan(values) & ~missing)[codes], unit)


def _nothing(parts: Any) -> Any:
    return pa.scalar("", parts.field("digits").type)


def _commonest(labels: Any, counted: Array, codes: Array) -> tuple[str, Array]:
    """The label that most of the counted cells have, and which of the distinct texts have it."""
    names, label_of = distinct(labels)
    best = int(np.argmax(np.bincount(label_of[codes], counted[codes], 1)))
    return names[best].as_py() if counted.any() else "", label_of == best


def settle_mark(columns: list[Numbers], known: str | None = None) -> str | None:
    """The decimal mark that a table's columns agree on, or else the one `known` from before."""
    marks = {column.mark for column in columns if column.direct is None}
    if known == "comma" or marks - {None}:  # only then do the plain numbers have anything to add
        marks |= {column.mark for column in columns if column.direct is not None and not column.typed}
    shown = marks & {"point", "comma"}
    return shown.pop() if len(shown) == 1 else None if shown else known
