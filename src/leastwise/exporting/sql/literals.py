"""Numbers that read back exactly, and the user's text quoted so that it stays text."""

import math
import re
from decimal import Decimal

from sqlglot import exp

from leastwise.errors import InputError
from leastwise.exporting.sql.dialects import Dialect

# SQL has no portable infinity. This lies beyond any value that a model reads, and its square does not overflow.
_FOR_INFINITY = 1e150
# SQLite rounds twice as it reads a number, so it can misread digits that lie nearly halfway between two doubles.
_SAFE_SHARE_OF_A_STEP = Decimal("0.49")
_DIGITS_THAT_ALWAYS_SERVE = 18
_LARGEST_INTEGER = 2**31 - 1
_PART_OF_A_NAME = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|([^.]+)')


def double(number: float) -> str:
    """With an exponent, without which most engines take it for a decimal or an integer."""
    if math.isnan(number):
        return "NULL"
    if math.isinf(number):
        number = math.copysign(_FOR_INFINITY, number)
    shortest = Decimal(repr(float(number)))
    if abs(shortest - Decimal(number)) > _SAFE_SHARE_OF_A_STEP * Decimal(math.ulp(number)):
        shortest = Decimal(f"{number:.{_DIGITS_THAT_ALWAYS_SERVE}g}")
    is_negative, digits, exponent = shortest.normalize().as_tuple()
    sign = "-" if is_negative and number else ""
    return f"{sign}{''.join(map(str, digits))}e{exponent}"


def short(number: float) -> str:
    """For where the type does not matter: in a comparison, or under a cast."""
    is_integer = abs(number) <= _LARGEST_INTEGER and number == int(number)
    return str(int(number)) if is_integer else double(number)


def string(text: str, dialect: Dialect) -> str:
    _require_none_of("\0", text, dialect)
    literal = exp.National(this=text) if dialect.name == "tsql" else exp.Literal.string(text)
    return literal.sql(dialect.name)


def name(text: str, dialect: Dialect) -> str:
    if not text:
        raise InputError("SQL cannot read a column that has no name. Name it, and fit again.")
    _require_none_of("\0" + dialect.not_in_names, text, dialect)
    return exp.Identifier(this=text, quoted=True).sql(dialect.name)


def _require_none_of(characters: str, text: str, dialect: Dialect) -> None:
    for character in characters:
        if character in text:
            raise InputError(f"{text!r} cannot be written in {dialect.name}, because it holds {character!r}.")


def table_name(given: str, dialect: Dialect) -> str:
    """Dots part a schema from its table, except within double quotes."""
    parts = list(_PART_OF_A_NAME.finditer(given))
    if not parts or ".".join(part[0] for part in parts) != given:
        raise InputError(f'--table must be a name such as houses, sales.houses or "houses.2024", not {given!r}.')
    return ".".join(name(part[2] or part[1].replace('""', '"'), dialect) for part in parts)


def comment(sentence: str) -> str:
    """One line, which nothing in the sentence can end."""
    return "-- " + "".join(one if one.isprintable() else ascii(one)[1:-1] for one in sentence)
