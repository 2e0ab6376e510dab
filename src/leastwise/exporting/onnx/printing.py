"""A program as an ONNX model, which works through its rows in blocks so that its memory is bounded."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ValueInfoProto, helper

import leastwise
from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.values import Value, in_order
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.onnx.operations import Translator
from leastwise.exporting.onnx.writer import ML, Writer, declared, tensor
from leastwise.table.names import unique_names

# The earliest that have TreeEnsemble.
_OPERATOR_SETS = {"": 21, ML: 5}
_IR_VERSION = 10
# A block has as many rows as keep its widest array within this many cells.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 2**21, 4, 4096
_MOST_BYTES = 2**31 - 1  # of any protocol buffer
_ROWS = "rows"


class _Blocks(NamedTuple):
    """The names of three vectors of one number. The last block is filled up with copies of the last row."""

    n_blocks: str
    size: str
    n_rows: str


def print_onnx(program: Program) -> bytes:
    input_names = _input_names(program)
    writer = Writer(_unused_names({*input_names, *program.outputs}))
    columns = [_read(writer, value, name) for value, name in zip(program.inputs, input_names, strict=True)]
    table = writer.node("Concat", *(writer.reshape(column, -1, 1) for column in columns), axis=1)

    values = in_order(program.outputs.values())
    most_rows = np.clip(_BLOCK_CELLS // max(value.size for value in values), _LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS)
    blocks = _cut_into_blocks(writer, table, int(most_rows))
    body = _one_block(Writer(writer.names), program, values, table, blocks)
    trips = writer.node("Squeeze", blocks.n_blocks)
    stacked = writer.node_with_outputs("Loop", (trips, ""), len(program.outputs), body=body)
    for (name, value), by_block in zip(program.outputs.items(), stacked, strict=True):
        padded = writer.reshape(by_block, -1, *value.shape[1:])
        writer.nodes.append(helper.make_node("Slice", [padded, writer.whole([0]), blocks.n_rows], [name]))

    graph = writer.graph(
        "leastwise",
        [_declared_input(value, name) for value, name in zip(program.inputs, input_names, strict=True)],
        [declared(name, float, [_ROWS, *value.shape[1:]]) for name, value in program.outputs.items()],
    )
    return _serialised(graph, program)


def _input_names(program: Program) -> list[str]:
    """A column that is named as an output is renamed, as `predict` renames it."""
    names = program.input_names
    renamed = unique_names(names, list(program.outputs))
    return [new if old in program.outputs else old for old, new in zip(names, renamed, strict=True)]


def _unused_names(taken: set[str]) -> Iterator[str]:
    return (name for name in map("v{}".format, count()) if name not in taken)


def _declared_input(value: Value, name: str) -> ValueInfoProto:
    return declared(name, object if isinstance(value.operation, ops.LevelInput) else float, [_ROWS])


def _read(writer: Writer, value: Value, name: str) -> str:
    levels = value.operation
    if not isinstance(levels, ops.LevelInput):
        return name
    numbers = dict(levels.numbers)
    if levels.ignores_case:  # the operator that would fold case needs a locale, which many machines lack
        for spelling, number in levels.numbers.items():
            for other in (spelling.upper(), spelling.title(), spelling.capitalize()):
                if other.lower() == spelling.lower():
                    numbers.setdefault(other, number)
    return writer.node(
        "LabelEncoder",
        name,
        domain=ML,
        keys_strings=list(numbers),
        values_tensor=tensor(list(numbers.values()), float),
        default_tensor=tensor([levels.unseen], float),
    )


def _cut_into_blocks(writer: Writer, table: str, most_rows: int) -> _Blocks:
    def divided_up(number: str, divisor: str) -> str:
        return writer.node("Div", writer.node("Add", number, writer.node("Sub", divisor, one)), divisor)

    one = writer.whole([1])
    n_rows = writer.count_rows(table)
    n_blocks = divided_up(n_rows, writer.whole([most_rows]))
    return _Blocks(n_blocks=n_blocks, size=divided_up(n_rows, writer.node("Max", n_blocks, one)), n_rows=n_rows)


def _one_block(writer: Writer, program: Program, values: list[Value], table: str, blocks: _Blocks) -> GraphProto:
    number, goes_on = next(writer.names), next(writer.names)
    one = writer.whole(1)
    size = writer.node("Squeeze", blocks.size)
    first = writer.node("Mul", number, size)
    rows = writer.node("Range", first, writer.node("Add", first, size), one)
    block = writer.node("Gather", table, writer.node("Min", rows, writer.node("Sub", blocks.n_rows, one)), axis=0)

    translator = Translator(writer)
    for position, value in enumerate(program.inputs):
        translator.bind(value, writer.node("Gather", block, writer.whole(position), axis=1))
    for value in values:
        translator.add(value)

    outputs = [declared(_copy(writer, goes_on), bool, [])]
    for value in program.outputs.values():
        outputs.append(declared(_copy(writer, translator.name(value)), float, [None, *value.shape[1:]]))
    return writer.graph("block", [declared(number, np.int64, []), declared(goes_on, bool, [])], outputs)


def _copy(writer: Writer, name: str) -> str:
    """Under a name of its own, which every output of a graph needs."""
    copy = next(writer.names)
    writer.nodes.append(helper.make_node("Identity", [name], [copy]))
    return copy


def _serialised(graph: GraphProto, program: Program) -> bytes:
    model = helper.make_model(
        graph,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPERATOR_SETS.items()],
        producer_name="leastwise",
        producer_version=leastwise.__version__,
        doc_string="\n".join(program.about),
    )
    if model.ByteSize() > _MOST_BYTES:
        raise NotExportable("The model is larger than the 2 GB that an ONNX file can hold. Fit it with --for onnx.")
    return bytes(model.SerializeToString())
