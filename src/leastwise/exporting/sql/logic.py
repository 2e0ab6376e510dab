"""Constants, tests and choices as terms. Whatever can be decided without the row is decided here."""

import math
from typing import Any

from leastwise.exporting.sql import literals
from leastwise.exporting.sql.dialects import Dialect
from leastwise.exporting.sql.terms import CASE_DEPTH, Form, Span, Stage, Term

TRUE = Term(template="1 = 1", span=Span(low=1, high=1, can_be_null=False), form=Form.CONSTANT, is_test=True)
FALSE = Term(template="1 = 0", span=Span(low=0, high=0, can_be_null=False), form=Form.CONSTANT, is_test=True)


class Logic:
    """Makes each distinct term once. Its methods have the names of NumPy's functions, and their meanings."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._made: dict[tuple[str, tuple[Term, ...]], Term] = {}

    def term(self, template: str, *operands: Term, **facts: Any) -> Term:
        key = (template, operands)
        if key not in self._made:
            facts.setdefault("stage", max((operand.stage for operand in operands), default=Stage.ROWS))
            self._made[key] = Term(template=template, operands=operands, **facts)
        return self._made[key]

    def constant(self, number: float) -> Term:
        number = float(number)
        span = Span(low=number, high=number, can_be_null=math.isnan(number))
        return self.term(literals.double(number), span=span, form=Form.CONSTANT, depth=0)

    def as_double(self, x: Term) -> Term:
        return self.term(f"CAST({{0}} AS {self.dialect.double})", x, span=x.span)

    def as_integer(self, whole: Term) -> Term:
        return self.term(f"CAST({{0}} AS {self.dialect.integer})", whole, span=whole.span)

    def isnan(self, x: Term) -> Term:
        if x.is_null or not x.span.can_be_null:
            return TRUE if x.is_null else FALSE
        if x.form is Form.ABSOLUTE:
            return self.isnan(x.operands[0])
        return self.term("{0} IS NULL", x, is_test=True, form=Form.IS_NULL, depth=0)

    def less(self, x: Term, y: Term) -> Term:
        return self._comparison("<", x, y, always=x.span.high < y.span.low, never=x.span.low >= y.span.high)

    def less_equal(self, x: Term, y: Term) -> Term:
        return self._comparison("<=", x, y, always=x.span.high <= y.span.low, never=x.span.low > y.span.high)

    def equal(self, x: Term, y: Term) -> Term:
        are_apart = x.span.high < y.span.low or y.span.high < x.span.low
        return self._comparison("=", x, y, always=x is y, never=are_apart)

    def _comparison(self, operator: str, x: Term, y: Term, always: bool, never: bool) -> Term:
        if never or x.is_null or y.is_null:
            return FALSE
        if always:
            return self.logical_not(self.logical_or(self.isnan(x), self.isnan(y)))
        return self.term(f"{{0}} {operator} {{1}}", x, y, is_test=True)

    def logical_and(self, first: Term, second: Term) -> Term:
        return self._connected("AND", first, second, neutral=TRUE)

    def logical_or(self, first: Term, second: Term) -> Term:
        return self._connected("OR", first, second, neutral=FALSE)

    def _connected(self, word: str, first: Term, second: Term, neutral: Term) -> Term:
        for one, other in ((first, second), (second, first)):
            if one.is_constant:
                return other if one is neutral else one
        return first if first is second else self.term(f"({{0}} {word} {{1}})", first, second, is_test=True)

    def logical_not(self, test: Term) -> Term:
        """SQL's own NOT would leave an unknown test unknown."""
        if test.is_constant:
            return FALSE if test is TRUE else TRUE
        if test.form is Form.NOT:
            return test.operands[0]
        return self.term("CASE WHEN {0} THEN 1 ELSE 0 END = 0", test, is_test=True, form=Form.NOT, depth=CASE_DEPTH)

    def where(self, test: Term, then: Term, otherwise: Term) -> Term:
        if test is TRUE or then is otherwise:
            return then
        if test is FALSE:
            return otherwise
        if test.form is Form.NOT:
            return self.where(test.operands[0], otherwise, then)
        if test.form is Form.IS_NULL and test.operands[0] is otherwise:
            return self.filled(otherwise, then)
        span = Span.of_either([then.span, otherwise.span])
        if otherwise.is_null:
            choice = self.term("CASE WHEN {0} THEN {1} END", test, then, span=span, depth=CASE_DEPTH)
        else:
            choice = self.term(
                "CASE WHEN {0} THEN {1} ELSE {2} END", test, then, otherwise, span=span, depth=CASE_DEPTH
            )
        # PostgreSQL takes any literal for a decimal, until it meets a double.
        return self.as_double(choice) if then.is_constant and otherwise.is_constant else choice

    def filled(self, x: Term, fill: Term) -> Term:
        if fill.is_null or not x.span.can_be_null:
            return x
        span = Span.of_either([x.span._replace(can_be_null=False), fill.span])
        return self.term("COALESCE({0}, {1})", x, fill, span=span, depth=CASE_DEPTH)
