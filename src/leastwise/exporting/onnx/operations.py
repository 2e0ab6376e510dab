"""Each operation of the graph, in ONNX's standard operators."""

from collections.abc import Callable, Hashable, Sequence
from functools import singledispatchmethod

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.order import in_order
from leastwise.exporting.graph.values import Value
from leastwise.exporting.onnx.blocks import rows_in_a_block, write_in_blocks
from leastwise.exporting.onnx.nearest import Ranked, write_nearest
from leastwise.exporting.onnx.trees import write_trees
from leastwise.exporting.onnx.writer import Writer, tensor
from leastwise.runtime.arrays import Array

_FUNCTIONS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "absolute": "Abs",
    "minimum": "Min",
    "maximum": "Max",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "sin": "Sin",
    "tanh": "Tanh",
    "floor": "Floor",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "isnan": "IsNaN",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_not": "Not",
    "where": "Where",
}
_REDUCTIONS = {ops.SUM: "ReduceSum", ops.LEAST: "ReduceMin", ops.GREATEST: "ReduceMax"}
_SAME_ROWS = 0  # as the first length given to Reshape


def translate_in_blocks(
    writer: Writer,
    table: str,
    given: Sequence[Value],
    results: Sequence[Value],
    bind: Callable[["Translator", str], None],
) -> list[str]:
    """Name the results for each row of the table. `bind` names the given values, from a block of it."""
    known = set(map(id, given))
    values = in_order(results, lambda value: [] if id(value) in known else _read_in_its_own_loop(value))

    def write(inner: Writer, block: str) -> list[str]:
        translator = Translator(inner)
        bind(translator, block)
        for value in values:
            translator.add(value)
        return [translator.name(result) for result in results]

    return write_in_blocks(writer, table, rows_in_a_block(values), results, write)


def _read_in_its_own_loop(value: Value) -> list[Value]:
    """A row can have many variations, so what is worked out from them has an inner loop, with smaller blocks."""
    operation = value.operation
    return [operation.variations] if isinstance(operation, ops.Outcomes) else operation.inputs


def _positions_along(pick: ops.Pick, axis: int) -> Array | None:
    """The positions on this axis whose slices the pick takes whole, if that is all that it does."""
    shape = pick.source.shape
    before, after = axis - 1, len(shape) - axis - 1
    if pick.positions.ndim < before + after or not pick.positions.size:
        return None
    positions = np.unravel_index(pick.positions[(0,) * before + (...,) + (0,) * after], shape)[axis]
    taken = np.arange(pick.source.size).reshape(shape).take(positions, axis)
    return np.asarray(positions) if np.array_equal(taken[0], pick.positions) else None


class Translator:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._names: dict[int, str] = {}
        self._searches: dict[Hashable, Ranked] = {}

    def name(self, operand: ops.Operand) -> str:
        return self._names[id(operand)] if isinstance(operand, Value) else self.writer.constant(operand)

    def bind(self, value: Value, name: str) -> None:
        self._names[id(value)] = name

    def add(self, value: Value) -> None:
        """Its inputs must have been added."""
        if id(value) not in self._names:
            self.bind(value, self._write(value.operation, value))

    @singledispatchmethod
    def _write(self, operation: ops.Operation, result: Value) -> str:
        raise NotImplementedError(type(operation).__name__)

    @_write.register
    def _elementwise(self, operation: ops.Elementwise, result: Value) -> str:
        return self.writer.node(_FUNCTIONS[operation.function], *map(self.name, operation.operands))

    @_write.register
    def _convert(self, operation: ops.Convert, result: Value) -> str:
        return self.writer.cast(self.name(operation.source), result.dtype)

    @_write.register
    def _pick(self, operation: ops.Pick, result: Value) -> str:
        source = operation.source
        name = self.name(source)
        if np.array_equal(operation.positions.ravel(), np.arange(source.size)):
            return self.writer.reshape(name, _SAME_ROWS, *result.shape[1:])
        for axis in range(1, source.ndim):
            if (positions := _positions_along(operation, axis)) is not None:
                return self.writer.node("Gather", name, self.writer.whole(positions), axis=axis)
        flat = name if source.ndim == 2 else self.writer.reshape(name, _SAME_ROWS, source.size)
        return self.writer.node("Gather", flat, self.writer.whole(operation.positions), axis=1)

    @_write.register
    def _join(self, operation: ops.Join, result: Value) -> str:
        return self.writer.node("Concat", *map(self.name, operation.parts), axis=operation.axis)

    @_write.register
    def _affine(self, operation: ops.Affine, result: Value) -> str:
        return self.writer.node("MatMul", self.name(operation.source), self.name(operation.matrix))

    @_write.register
    def _reduce(self, operation: ops.Reduce, result: Value) -> str:
        axes = self.writer.whole([operation.axis])
        return self.writer.node(_REDUCTIONS[operation.function], self.name(operation.source), axes, keepdims=0)

    @_write.register
    def _lookup(self, operation: ops.Lookup, result: Value) -> str:
        index = self.writer.cast(self.name(operation.index), np.int64)
        return self.writer.node("Gather", self.name(operation.table), index, axis=0)

    @_write.register
    def _trees(self, operation: ops.Trees, result: Value) -> str:
        features = operation.features
        return write_trees(self.writer, self.name(features), features.shape[1], operation.forests)

    @_write.register
    def _variations(self, operation: ops.Variations, result: Value) -> str:
        writer = self.writer
        rows, outcomes = self._variations_made(operation)
        # For each outcome, the fill in its own column, and otherwise NaN.
        fills = np.full((1 + operation.fills.size, result.shape[1]), np.nan)
        fills[1 + np.arange(operation.fills.size), self._column_of_each_copy(operation)] = operation.fills.ravel()
        own_fills = writer.node("Gather", writer.constant(fills), outcomes, axis=0)
        copies = writer.node("Gather", self.name(operation.source), rows, axis=0)
        return writer.node("Where", writer.node("IsNaN", own_fills), copies, own_fills)

    @staticmethod
    def _column_of_each_copy(operation: ops.Variations) -> list[int]:
        return [int(column) for column in operation.columns for _ in range(operation.fills.shape[1])]

    def _places_of_variations(self, operation: ops.Variations) -> str:
        """(2, variations): the row that each comes from, and which of that row's outcomes it gives."""
        writer = self.writer
        columns = [0, *self._column_of_each_copy(operation)]
        is_gap = writer.node("IsNaN", writer.node("Gather", self.name(operation.source), writer.whole(columns), axis=1))
        is_the_row_itself = writer.constant(np.arange(len(columns)) == 0)
        return writer.node("NonZero", writer.node("Or", is_gap, is_the_row_itself))

    def _variations_made(self, operation: ops.Variations) -> tuple[str, str]:
        places = self._places_of_variations(operation)
        rows, outcomes = (self.writer.node("Gather", places, self.writer.whole(line), axis=0) for line in (0, 1))
        return rows, outcomes

    @_write.register
    def _outcomes(self, operation: ops.Outcomes, result: Value) -> str:
        writer = self.writer
        variations = operation.variations.operation
        assert isinstance(variations, ops.Variations)
        n_rows = writer.count_rows(self.name(variations.source))
        shape = writer.node("Concat", n_rows, writer.whole([result.shape[1]]), axis=0)
        gaps = writer.node("ConstantOfShape", shape, value=tensor([np.nan]))
        places = writer.node("Transpose", self._places_of_variations(variations))

        def bind(translator: Translator, block: str) -> None:
            translator.bind(operation.variations, block)

        rows = self.name(operation.variations)
        [outcomes] = translate_in_blocks(writer, rows, [operation.variations], [operation.source], bind)
        return writer.node("ScatterND", gaps, places, outcomes)

    @_write.register
    def _nearest(self, operation: ops.Nearest, result: Value) -> str:
        search = self.name(operation.queries), id(operation.points), operation.k, operation.manhattan
        if search not in self._searches:
            self._searches[search] = write_nearest(self.writer, self.name(operation.queries), operation)
        ranked = self._searches[search]
        return ranked.distances if isinstance(operation, ops.NearestDistances) else ranked.indices

    @_write.register
    def _groups(self, operation: ops.Groups, result: Value) -> str:
        writer = self.writer
        # A runtime works out this table once, when it opens the file.
        by_group = writer.node("Gather", self.name(operation.points), self.name(operation.members), axis=0)
        table = writer.node("Transpose", by_group, perm=[0, 2, 1])
        return writer.node("Gather", table, writer.cast(self.name(operation.index), np.int64), axis=0)

    @_write.register
    def _take(self, operation: ops.Take, result: Value) -> str:
        positions = self.writer.whole(operation.positions)
        return self.writer.node("Gather", self.name(operation.source), positions, axis=operation.axis)

    @_write.register
    def _expand_dims(self, operation: ops.ExpandDims, result: Value) -> str:
        return self.writer.node("Unsqueeze", self.name(operation.source), self.writer.whole([operation.axis]))

    @_write.register
    def _sums_before(self, operation: ops.SumsBefore, result: Value) -> str:
        return self.writer.node("CumSum", self.name(operation.source), self.writer.whole(-1), exclusive=1)

    @_write.register
    def _inner_products(self, operation: ops.InnerProducts, result: Value) -> str:
        transposed = self.writer.node("Transpose", self.name(operation.left), perm=[0, 2, 1])
        return self.writer.node("MatMul", transposed, self.name(operation.right))
