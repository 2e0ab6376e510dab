"""What the user can say about how a table is written. Whatever is left unsaid is worked out from the table."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias, TypedDict, cast

from leastwise.declaring import option
from leastwise.errors import InputError

POINT = "point"
COMMA = "comma"
DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
YEAR_FIRST = "year-first"
DATE_ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
# As a separator, it stands for any run of spaces and tabs.
SPACES = " "

Codes: TypeAlias = str | float | Iterable[str | float] | None

_NO_GUESS = "none"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES}


class DialectOptions(TypedDict, total=False):
    """The keywords that every function which reads a table takes."""

    sheet: str | None
    encoding: str | None
    separator: str | None
    header_row: int | None
    missing: Codes
    decimal: str | None
    dates: str | None


@dataclass(frozen=True, kw_only=True)
class Dialect:
    sheet: str | None = option(None, "NAME", "The sheet to read, if several have data.")
    encoding: str | None = option(None, "NAME", "Of a text file, such as cp1251.")
    separator: str | None = option(None, "CHAR", "Between cells: a character, tab or space.")
    header_row: int | None = option(None, "N", "The row with the names, from 1. 0 for none.")
    missing: Codes = option(None, "CODE", "A code for missing, or none to guess no code.", repeatable=True)
    decimal: str | None = option(None, f"{POINT}|{COMMA}", "The decimal mark, if 1,234 could be either.")
    dates: str | None = option(None, "|".join(DATE_ORDERS), "If 01/02/24 could be several.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", _as_texts(self.missing))
        if self.separator in _SEPARATOR_NAMES:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES[self.separator])

        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None and not _can_separate(str(self.separator)):
            raise InputError(f"separator must be one character, 'tab' or 'space', not {self.separator!r}.")
        if self.header_row is not None and not _is_row_number(self.header_row):
            raise InputError(f"header_row must be a row's number, or 0 for no header, not {self.header_row!r}.")
        if self.decimal not in (None, POINT, COMMA):
            raise InputError(f"decimal must be 'point' or 'comma', not {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise InputError(f"dates must be 'day-first', 'month-first' or 'year-first', not {self.dates!r}.")

    @property
    def separator_name(self) -> str | None:
        """Of a separator that cannot be seen."""
        return next((name for name, mark in _SEPARATOR_NAMES.items() if mark == self.separator), None)

    @property
    def _codes(self) -> tuple[str, ...]:
        return cast(tuple[str, ...], self.missing)

    @property
    def declared_missing(self) -> tuple[str, ...]:
        return tuple(code for code in self._codes if code != _NO_GUESS)

    @property
    def guesses_missing(self) -> bool:
        return _NO_GUESS not in self._codes


def _as_texts(codes: Codes) -> tuple[str, ...]:
    if codes is None:
        return ()
    if isinstance(codes, str) or not isinstance(codes, Iterable):
        return (str(codes),)
    return tuple(map(str, codes))


def _can_separate(mark: str) -> bool:
    return len(mark) == 1 and not mark.isdigit() and mark not in '"\r\n'


def _is_row_number(row: object) -> bool:
    return isinstance(row, Integral) and int(row) >= 0


def _check_encoding(name: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except (LookupError, TypeError) as error:
        raise InputError(f"There is no text encoding {name!r}. Give one such as utf-8, cp1252 or cp1251.") from error
