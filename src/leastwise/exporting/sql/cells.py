"""Each cell of the graph as a term. Those that no output needs are never printed."""

import math
from collections.abc import Callable, Sequence
from functools import singledispatchmethod
from typing import NamedTuple

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.values import Value, values_needed
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.sql import inputs, trees
from leastwise.exporting.sql.arithmetic import Arithmetic
from leastwise.exporting.sql.logic import FALSE, TRUE
from leastwise.exporting.sql.lookups import looked_up
from leastwise.exporting.sql.terms import CASE_DEPTH, Form, Span, Stage, Term, terms_needed
from leastwise.runtime.arrays import Array


class Copies(NamedTuple):
    """Each row is joined to these numbers, and a pair is kept if it passes the test."""

    numbers: list[int]
    is_made: Term


class Cells:
    def __init__(self, make: Arithmetic, table: str, copy_column: str) -> None:
        self.make = make
        self.table = table
        self.copies: Copies | None = None
        self._copy = make.term(copy_column, form=Form.COPY, stage=Stage.COPIES, span=Span(can_be_null=False), depth=0)
        self._by_value: dict[int, Array] = {}

    def of(self, results: Sequence[Value]) -> list[Array]:
        """For each, an array of terms in its own shape."""
        for value in values_needed(results):
            # Arithmetic on the ends of spans meets infinities.
            with np.errstate(all="ignore"):
                cells = self._translate(value.operation, value)
            self._by_value[id(value)] = np.asarray(cells, object).reshape(value.shape)
        return [self._cells(value) for value in results]

    def _cells(self, operand: ops.Operand) -> Array:
        if isinstance(operand, Value):
            return self._by_value[id(operand)]
        return np.where(operand, np.array(TRUE), np.array(FALSE)) if operand.dtype == bool else self._constants(operand)

    def _constants(self, numbers: Array) -> Array:
        return _each(self.make.constant, numbers)

    @singledispatchmethod
    def _translate(self, operation: ops.Operation, result: Value) -> object:
        raise NotExportable.of_kind(operation)

    @_translate.register
    def _input(self, operation: ops.Input, result: Value) -> object:
        return inputs.read(operation, self.table, self.make)

    @_translate.register
    def _elementwise(self, operation: ops.Elementwise, result: Value) -> object:
        return _each(getattr(self.make, operation.function), *map(self._cells, operation.operands))

    @_translate.register
    def _convert(self, operation: ops.Convert, result: Value) -> object:
        make = self.make
        source = self._cells(operation.source)
        zero, one = make.constant(0), make.constant(1)
        if result.dtype == bool:
            return _each(lambda x: make.logical_not(make.equal(x, zero)), source)
        return _each(lambda test: make.where(test, one, zero), source) if operation.source.dtype == bool else source

    @_translate.register
    def _pick(self, operation: ops.Pick, result: Value) -> object:
        return self._cells(operation.source).ravel()[operation.positions]

    @_translate.register
    def _join(self, operation: ops.Join, result: Value) -> object:
        return np.concatenate([self._cells(part) for part in operation.parts], axis=operation.axis)

    @_translate.register
    def _affine(self, operation: ops.Affine, result: Value) -> object:
        make = self.make
        rows = self._cells(operation.source).reshape(-1, len(operation.matrix))
        matrix = operation.matrix.astype(str).astype(float)  # so that a single is written with only its own digits
        return [
            make.total([make.multiply(make.constant(column[at]), row[at]) for at in np.flatnonzero(column)])
            for row in rows
            for column in matrix.T
        ]

    @_translate.register
    def _reduce(self, operation: ops.Reduce, result: Value) -> object:
        source = np.moveaxis(self._cells(operation.source), operation.axis, -1)
        runs = source.reshape(result.size, -1).tolist()
        if operation.function == ops.SUM:
            return [self.make.total(run) for run in runs]
        extreme = self.make.minimum if operation.function == ops.LEAST else self.make.maximum
        return [_by_halves(extreme, run) for run in runs]

    @_translate.register
    def _lookup(self, operation: ops.Lookup, result: Value) -> object:
        table = operation.table.reshape(len(operation.table), -1)
        indices = zip(self._cells(operation.index).flat, operation.low.flat, operation.high.flat, strict=True)
        return [
            looked_up(column, index, int(low), operation.tolerance, self.make)
            for index, low, high in indices
            for column in table[low : high + 1].T
        ]

    @_translate.register
    def _trees(self, operation: ops.Trees, result: Value) -> object:
        features = self._cells(operation.features).ravel().tolist()
        return [trees.sum_of(forest, features, self.make) for forest in operation.forests]

    @_translate.register
    def _variations(self, operation: ops.Variations, result: Value) -> object:
        make = self.make
        cells = self._cells(operation.source).ravel().copy()
        for column, numbers, fills in zip(operation.columns, _numbers_of(operation), operation.fills, strict=True):
            branches = " ".join(f"WHEN {number} THEN {{{2 + place}}}" for place, number in enumerate(numbers))
            given = [cells[column], *self._constants(fills)]
            span = Span.of_either(term.span for term in given)
            template = f"CASE {{0}} {branches} ELSE {{1}} END"
            cells[column] = make.term(template, self._copy, *given, span=span, depth=CASE_DEPTH)
        return cells

    @_translate.register
    def _outcomes(self, operation: ops.Outcomes, result: Value) -> object:
        """No copy is made for a column that the source does not read, since it would only repeat the row's own."""
        variations = operation.variations.operation
        assert isinstance(variations, ops.Variations)
        source = self._cells(operation.source).item()
        needed = set(terms_needed([source]))
        given, varied = self._cells(variations.source).ravel(), self._cells(operation.variations).ravel()
        gaps = [
            (given[column], numbers)
            for column, numbers in zip(variations.columns, _numbers_of(variations), strict=True)
            if varied[column] in needed
        ]
        outcomes = [source] + [self.make.constant(math.nan)] * variations.fills.size
        if gaps:
            self.copies = self._copies_for(gaps)
            for number in self.copies.numbers:
                outcomes[number] = self._outcome(source, number)
        return outcomes

    def _copies_for(self, gaps: list[tuple[Term, list[int]]]) -> Copies:
        """Most rows have no gaps, which the sum of their cells shows at once."""
        cells = [cell for cell, _ in gaps]
        branches = " ".join(f"WHEN {{0}} <= {own[-1]} THEN {{{2 + place}}}" for place, (_, own) in enumerate(gaps))
        template = f"CASE WHEN {{0}} = 0 THEN NULL WHEN {{1}} IS NOT NULL THEN 0 {branches} END IS NULL"
        is_made = self.make.term(template, self._copy, self.make.total(cells), *cells, is_test=True)
        return Copies(numbers=[0, *(number for _, own in gaps for number in own)], is_made=is_made)

    def _outcome(self, source: Term, number: int) -> Term:
        return self.make.term(
            f"MAX(CASE WHEN {{0}} = {number} THEN {{1}} END)",
            self._copy,
            source,
            span=source.span._replace(can_be_null=True) if number else source.span,
            form=Form.OUTCOME,
            stage=Stage.GATHERED,
            needs_name=True,
        )


def _each(function: Callable[..., Term], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _by_halves(function: Callable[[Term, Term], Term], run: list[Term]) -> Term:
    middle = len(run) // 2
    return function(_by_halves(function, run[:middle]), _by_halves(function, run[middle:])) if middle else run[0]


def _numbers_of(variations: ops.Variations) -> list[list[int]]:
    """Of each column's copies."""
    n_columns, n_fills = variations.fills.shape
    return [[1 + column * n_fills + fill for fill in range(n_fills)] for column in range(n_columns)]
