"""A term is one SQL expression: a template, the terms that fill it, and what is known of its value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from leastwise.exporting.graph.order import in_order

# What a template adds to the stack of SQLite's parser while an operand is read, at most.
CALL_DEPTH, CASE_DEPTH = 3, 6


class Stage(IntEnum):
    """Which rows a term is worked out for, if rows with gaps are also tried with fills."""

    ROWS = 0
    COPIES = 1
    GATHERED = 2  # the rows again


class Form(Enum):
    """Those that a later step looks for."""

    OTHER = auto()
    CONSTANT = auto()
    INPUT = auto()  # it reads the table, which only the first layer can
    COPY = auto()  # the number of a row's copy, with 0 for the row itself
    OUTCOME = auto()  # its operand's value in one of the copies
    SUM = auto()
    ABSOLUTE = auto()
    IS_NULL = auto()
    NOT = auto()


class Span(NamedTuple):
    """The values that a term can have."""

    low: float = -math.inf
    high: float = math.inf
    can_be_null: bool = True

    @classmethod
    def around(cls, ends: Iterable[float], can_be_null: bool) -> "Span":
        """An end that is NaN came of infinities, and says nothing."""
        ends = list(ends)
        if any(map(math.isnan, ends)):
            return cls(can_be_null=can_be_null)
        return cls(low=min(ends), high=max(ends), can_be_null=can_be_null)

    @classmethod
    def of_either(cls, spans: Iterable["Span"]) -> "Span":
        spans = list(spans)
        ends = [end for span in spans if not math.isnan(span.low) for end in (span.low, span.high)]
        return cls.around(ends or [math.nan], any(span.can_be_null for span in spans))


ANYTHING = Span()


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class Term:
    """NULL stands for NaN. A test that is unknown counts as false, as a comparison with NaN is."""

    template: str  # for str.format
    operands: tuple["Term", ...] = ()
    span: Span = ANYTHING
    form: Form = Form.OTHER
    depth: int = CALL_DEPTH
    stage: Stage = Stage.ROWS
    is_test: bool = False
    needs_name: bool = False  # even if it is read only once

    @property
    def is_constant(self) -> bool:
        return self.form is Form.CONSTANT

    @property
    def value(self) -> float:
        """Of a constant."""
        return self.span.low

    @property
    def is_null(self) -> bool:
        return self.is_constant and math.isnan(self.value)

    def equals(self, number: float) -> bool:
        return self.is_constant and self.value == number


def verbatim(sql: str) -> str:
    """As part of a template."""
    return sql.replace("{", "{{").replace("}", "}}")


def terms_needed(results: Iterable[Term]) -> list[Term]:
    return in_order(results, lambda term: term.operands)
