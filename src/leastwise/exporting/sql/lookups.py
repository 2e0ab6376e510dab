"""A table of numbers as an array literal, or packed into a string."""

import math

import numpy as np

from leastwise.exporting.sql import literals
from leastwise.exporting.sql.arithmetic import Arithmetic
from leastwise.exporting.sql.terms import CASE_DEPTH, Form, Span, Term
from leastwise.runtime.arrays import Array

# Up to this size a plain CASE is as short.
_MOST_BRANCHES = 4


def looked_up(table: Array, index: Term, first: int, tolerance: float, make: Arithmetic) -> Term:
    """`table[index - first]`. With a tolerance, the table is written as whole multiples of a power of ten."""
    if not tolerance:
        return _exactly(table, index, first, make)
    unit = float(f"1e{math.floor(math.log10(tolerance))}")
    return make.multiply(_exactly(np.round(table / unit), index, first, make), make.constant(unit))


def _exactly(table: Array, index: Term, first: int, make: Arithmetic) -> Term:
    if index.form is Form.SUM and len(index.operands) == 2 and index.operands[1].equals(first):
        index, first = index.operands[0], 0
    if index.is_constant:
        return make.constant(table[int(index.value) - first])
    if len(np.unique(table)) == 1:
        return make.constant(table[0])

    dialect = make.dialect
    has_gaps = bool(np.isnan(table).any())
    span = Span(low=float(np.nanmin(table)), high=float(np.nanmax(table)), can_be_null=has_gaps)
    items = [literals.short(number) for number in table.tolist()]
    position = make.as_integer(make.add(index, make.constant(1 - first)))
    if len(items) <= _MOST_BRANCHES or has_gaps:
        branches = " ".join(f"WHEN {place} THEN {item}" for place, item in enumerate(items, start=1))
        template = f"CASE {{0}} {branches} END"
    elif dialect.array_item:
        template = dialect.array_item.format(items=",".join(items), position="{0}")
    else:
        width = max(map(len, items))
        packed = dialect.packed.format("".join(item.rjust(width) for item in items))
        template = f"TRIM({dialect.substring}({packed}, {{0}} * {width} - {width - 1}, {width}))"
    return make.as_double(make.term(template, position, span=span, depth=CASE_DEPTH))
