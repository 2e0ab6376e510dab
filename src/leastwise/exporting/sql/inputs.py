"""The table's columns as doubles, whatever types they are stored in."""

import math
import re

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.sql import literals
from leastwise.exporting.sql.arithmetic import Arithmetic
from leastwise.exporting.sql.dialects import Dialect
from leastwise.exporting.sql.terms import CASE_DEPTH, Form, Span, Term, verbatim
from leastwise.table.columns.numbers import LARGEST

_WHOLE = re.compile(r"-?[0-9]+")
_BOOLEANS = {"true": "1", "false": "0"}


def read(column: ops.Input, table: str, make: Arithmetic) -> Term:
    """`table` is the table's alias."""
    dialect = make.dialect
    cell = f"{table}.{literals.name(column.name, dialect)}"
    if isinstance(column, ops.LevelInput):
        return _level(column, cell, make)
    reading = f"CAST({dialect.seconds} AS {dialect.double})" if isinstance(column, ops.DateInput) else dialect.number
    number = make.term(verbatim(reading.format(cell)), form=Form.INPUT, needs_name=True)
    # A stored NaN fails this test too.
    template = f"CASE WHEN ABS({{0}}) <= {literals.double(LARGEST)} THEN {{0}} END"
    return make.term(template, number, span=Span(low=-LARGEST, high=LARGEST), depth=CASE_DEPTH)


def _level(column: ops.LevelInput, cell: str, make: Arithmetic) -> Term:
    dialect = make.dialect
    text = f"COALESCE({dialect.text.format(cell)}, '')"
    key = make.term(verbatim(f"LOWER(TRIM({text}))" if column.ignores_case else text), form=Form.INPUT, needs_name=True)
    numbers: dict[str, float] = {}
    for spelling, number in _spellings(column, dialect).items():
        for written in _as_keys(spelling, dialect) if column.ignores_case else [literals.string(spelling, dialect)]:
            numbers.setdefault(written, number)
    branches = " ".join(f"WHEN {written} THEN {literals.short(number)}" for written, number in numbers.items())
    template = f"CASE {{0}} {verbatim(branches)} ELSE {literals.short(column.unseen)} END"
    results = [*numbers.values(), column.unseen]
    span = Span.of_either(Span(low=one, high=one, can_be_null=math.isnan(one)) for one in results)
    return make.as_double(make.term(template, key, span=span, depth=CASE_DEPTH))


def _spellings(column: ops.LevelInput, dialect: Dialect) -> dict[str, float]:
    """Its own, and what the engine writes for a level that is stored as a double or a boolean."""
    numbers = dict(column.numbers)
    for spelling, number in column.numbers.items():
        if _WHOLE.fullmatch(spelling):
            numbers.setdefault(f"{spelling}.0", number)
        elif (word := spelling.lower()) in _BOOLEANS:
            numbers.setdefault(word if dialect.has_booleans else _BOOLEANS[word], number)
    return numbers


def _as_keys(spelling: str, dialect: Dialect) -> list[str]:
    """Engines differ on the lower case of letters beyond ASCII, so each works that out for itself."""
    trimmed = spelling.strip(" ")
    if trimmed.isascii():
        return [literals.string(trimmed.lower(), dialect)]
    cases = [one for one in (trimmed, trimmed.upper()) if one.casefold() == trimmed.casefold()]
    return [f"LOWER({literals.string(one, dialect)})" for one in cases]
