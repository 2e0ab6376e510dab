"""A loop that works through a table's rows in blocks, so that its memory is bounded."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from onnx import helper

from leastwise.exporting.graph.values import Value
from leastwise.exporting.onnx.writer import Writer, declared

# A block has as many rows as keep its widest array within this many cells.
_BLOCK_CELLS, _MOST_BLOCK_ROWS = 2**19, 4096


class _Blocks(NamedTuple):
    """The names of three vectors of one number. The last block is filled up with copies of the last row."""

    n_blocks: str
    size: str
    n_rows: str


def rows_in_a_block(values: Sequence[Value]) -> int:
    widest = max(max(value.size, value.operation.working_cells) for value in values)
    return int(np.clip(_BLOCK_CELLS // widest, 1, _MOST_BLOCK_ROWS))


def write_in_blocks(
    writer: Writer, table: str, most_rows: int, results: Sequence[Value], write: Callable[[Writer, str], list[str]]
) -> list[str]:
    """Name the results for the whole table. `write` is given a block, and names them for that."""
    blocks = _cut_into_blocks(writer, table, most_rows)
    inner = Writer(writer.names)
    number, goes_on = next(writer.names), next(writer.names)
    names = write(inner, _block(inner, table, blocks, number))

    outputs = [declared(copy_as(inner, goes_on, next(writer.names)), bool, [])]
    for name, value in zip(names, results, strict=True):
        outputs.append(declared(copy_as(inner, name, next(writer.names)), float, [None, *value.shape[1:]]))
    body = inner.graph("block", [declared(number, np.int64, []), declared(goes_on, bool, [])], outputs)

    stacked = writer.node_with_outputs("Loop", (writer.node("Squeeze", blocks.n_blocks), ""), len(results), body=body)
    padded = [writer.reshape(name, -1, *value.shape[1:]) for name, value in zip(stacked, results, strict=True)]
    return [writer.node("Slice", name, writer.whole([0]), blocks.n_rows) for name in padded]


def copy_as(writer: Writer, name: str, new_name: str) -> str:
    """Every output of a graph needs a name of its own."""
    writer.nodes.append(helper.make_node("Identity", [name], [new_name]))
    return new_name


def _cut_into_blocks(writer: Writer, table: str, most_rows: int) -> _Blocks:
    def divided_up(number: str, divisor: str) -> str:
        return writer.node("Div", writer.node("Add", number, writer.node("Sub", divisor, one)), divisor)

    one = writer.whole([1])
    n_rows = writer.count_rows(table)
    n_blocks = divided_up(n_rows, writer.whole([most_rows]))
    return _Blocks(n_blocks=n_blocks, size=divided_up(n_rows, writer.node("Max", n_blocks, one)), n_rows=n_rows)


def _block(writer: Writer, table: str, blocks: _Blocks, number: str) -> str:
    one = writer.whole(1)
    size = writer.node("Squeeze", blocks.size)
    first = writer.node("Mul", number, size)
    rows = writer.node("Range", first, writer.node("Add", first, size), one)
    return writer.node("Gather", table, writer.node("Min", rows, writer.node("Sub", blocks.n_rows, one)), axis=0)
