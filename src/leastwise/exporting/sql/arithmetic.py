"""Arithmetic as terms. Where NumPy gives NaN an engine may raise an error, so such operands become NULL first."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from leastwise.exporting.sql.logic import Logic
from leastwise.exporting.sql.terms import CASE_DEPTH, Form, Span, Term

# A sum is as deep as it is long, and engines allow a depth of 1,000. A longer one is a sum of sums.
MOST_ADDED = 32
# The exponential of anything within this is a normal double.
_MOST_EXPONENT = 700.0
# Adding this and taking it away rounds any smaller number so that a product of two cannot underflow.
_TINY = "1e-130"
# Times this, no normal double becomes zero.
_LEAST_SAFE_FACTOR = 1e-15
_MOST_REPEATED_FACTORS = 8


def _any_can_be_null(*terms: Term) -> bool:
    return any(term.span.can_be_null for term in terms)


def _is_safe_factor(x: Term) -> bool:
    return x.is_constant and abs(x.value) >= _LEAST_SAFE_FACTOR


class Arithmetic(Logic):
    def add(self, x: Term, y: Term) -> Term:
        return self.total([x, y])

    def total(self, terms: Sequence[Term]) -> Term:
        if all(term.is_constant for term in terms) or any(term.is_null for term in terms):
            return self.constant(sum(term.value for term in terms))
        terms = [term for term in terms if not term.equals(0)]
        if len(terms) == 1:
            return terms[0]
        if len(terms) > MOST_ADDED:
            return self.total([self.total(terms[at : at + MOST_ADDED]) for at in range(0, len(terms), MOST_ADDED)])
        ends = [sum(term.span.low for term in terms), sum(term.span.high for term in terms)]
        template = " + ".join(f"{{{place}}}" for place in range(len(terms)))
        return self.term(f"({template})", *terms, span=Span.around(ends, _any_can_be_null(*terms)), form=Form.SUM)

    def subtract(self, x: Term, y: Term) -> Term:
        if y.is_constant or x.is_null:
            return self.add(x, self.negative(y))
        span = Span.around([x.span.low - y.span.high, x.span.high - y.span.low], _any_can_be_null(x, y))
        return self.term("({0} - {1})", x, y, span=span)

    def negative(self, x: Term) -> Term:
        return self.multiply(self.constant(-1), x)

    def multiply(self, x: Term, y: Term) -> Term:
        if (x.is_constant and y.is_constant) or x.is_null or y.is_null:
            return self.constant(x.value * y.value)
        for one, other in ((x, y), (y, x)):
            if one.equals(1):
                return other
            if one.equals(0) and not other.span.can_be_null:
                return one
        ends = [first * second for first in (x.span.low, x.span.high) for second in (y.span.low, y.span.high)]
        span = Span.around(ends, _any_can_be_null(x, y))
        if x is y:
            span = span._replace(low=max(span.low, 0))
        if self.dialect.fails_on_underflow and not (_is_safe_factor(x) or _is_safe_factor(y)):
            x, y = self._never_tiny(x), self._never_tiny(y)
        return self.term("({0} * {1})", x, y, span=span)

    def _never_tiny(self, x: Term) -> Term:
        return x if x.is_constant else self.term(f"({{0}} + {_TINY} - {_TINY})", x, span=x.span)

    def divide(self, x: Term, y: Term) -> Term:
        """By zero it gives NULL."""
        if y.equals(1):
            return x
        if x.is_null or y.is_null or y.equals(0):
            return self.constant(math.nan)
        if x.is_constant and y.is_constant:
            return self.constant(x.value / y.value)
        if y.span.low <= 0 <= y.span.high:
            return self.term("({0} / NULLIF({1}, 0))", x, y, depth=CASE_DEPTH)
        ends = [above / below for above in (x.span.low, x.span.high) for below in (y.span.low, y.span.high)]
        return self.term("({0} / {1})", x, y, span=Span.around(ends, _any_can_be_null(x, y)))

    def minimum(self, x: Term, y: Term) -> Term:
        return self._extreme(x, y, is_least=True)

    def maximum(self, x: Term, y: Term) -> Term:
        return self._extreme(x, y, is_least=False)

    def _extreme(self, x: Term, y: Term, is_least: bool) -> Term:
        if x.is_null or y.is_null:
            return self.constant(math.nan)
        for lower, higher in ((x, y), (y, x)):
            kept, other = (lower, higher) if is_least else (higher, lower)
            if lower.span.high <= higher.span.low and not other.span.can_be_null:
                return kept
        pick = min if is_least else max
        span = Span.around([pick(x.span.low, y.span.low), pick(x.span.high, y.span.high)], _any_can_be_null(x, y))
        if self.dialect.least_keeps_null or not span.can_be_null:
            function = self.dialect.least if is_least else self.dialect.greatest
            return self.term(function + "({0}, {1})", x, y, span=span, depth=CASE_DEPTH)
        beats = "<" if is_least else ">"
        if y.span.can_be_null:
            template = f"CASE WHEN {{1}} {beats} {{0}} THEN {{1}} WHEN {{0}} {beats}= {{1}} THEN {{0}} END"
        else:
            template = f"CASE WHEN {{1}} {beats} {{0}} THEN {{1}} ELSE {{0}} END"
        return self.term(template, x, y, span=span, depth=CASE_DEPTH)

    def absolute(self, x: Term) -> Term:
        if x.is_constant:
            return self.constant(abs(x.value))
        if x.span.low >= 0:
            return x
        span = x.span._replace(low=0, high=max(-x.span.low, x.span.high))
        return self.term("ABS({0})", x, span=span, form=Form.ABSOLUTE)

    def floor(self, x: Term) -> Term:
        return self._rising("FLOOR", np.floor, x)

    def exp(self, x: Term) -> Term:
        held = self.minimum(self.maximum(x, self.constant(-_MOST_EXPONENT)), self.constant(_MOST_EXPONENT))
        return self._rising("EXP", np.exp, held)

    def sqrt(self, x: Term) -> Term:
        if x.span.low < 0:
            x = self._only_if(self.less_equal(self.constant(0), x), x)
        return self._rising("SQRT", np.sqrt, x)

    def log(self, x: Term) -> Term:
        """Of zero it gives NULL."""
        if x.span.low <= 0:
            x = self._only_if(self.less(self.constant(0), x), x)
        return self._rising(self.dialect.log, np.log, x)

    def sin(self, x: Term) -> Term:
        return self.term("SIN({0})", x, span=x.span._replace(low=-1, high=1))

    def tanh(self, x: Term) -> Term:
        """Not every engine has it."""
        one, two = self.constant(1), self.constant(2)
        return self.subtract(one, self.divide(two, self.add(self.exp(self.multiply(two, x)), one)))

    def _only_if(self, test: Term, x: Term) -> Term:
        return self.where(test, x, self.constant(math.nan))

    def _rising(self, function: str, in_numpy: np.ufunc, x: Term) -> Term:
        with np.errstate(all="ignore"):
            ends = in_numpy([x.span.low, x.span.high]).tolist()
        if x.is_constant:
            return self.constant(ends[0])
        return self.term(function + "({0})", x, span=Span.around(ends, x.span.can_be_null))

    def power(self, x: Term, y: Term) -> Term:
        """Without POWER, which raises errors of its own."""
        if y.equals(0):
            return self.constant(1)
        if y.equals(0.5):
            return self.sqrt(x)
        if y.is_constant and y.value in range(1, _MOST_REPEATED_FACTORS + 1):
            return reduce(self.multiply, [x] * int(y.value))
        zero, one = self.constant(0), self.constant(1)
        of_zero = self.where(self.equal(y, zero), one, self._only_if(self.less(zero, y), zero))
        of_others = self.where(self.equal(y, one), x, self.exp(self.multiply(y, self.log(x))))
        return self.where(self.equal(x, zero), of_zero, of_others)
