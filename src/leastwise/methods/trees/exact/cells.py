"""The values of a tree's rows. The table is never copied, though its rows may be reordered or repeated."""

from typing import NamedTuple

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


class Column(NamedTuple):
    X: Array
    sources: Array  # by row: where it lies in X
    number: int
    has_ties: bool  # or gaps. Without either, most questions about it need no look at X.


@step
def value_at(column: Column, row: int) -> float:
    X = column.X
    return item(X, item(column.sources, row) * X.shape[1] + column.number)


@step
def differ(column: Column, earlier: int, later: int) -> bool:
    """Whether two rows, in their order in the sorted column, differ in it. Gaps come last, and are all alike."""
    if not column.has_ties:
        return True
    value = value_at(column, earlier)
    return (value != value_at(column, later)) & (value == value)


@step
def skip_ties(column: Column, entries: Array, position: int) -> int:
    """A position in the same run of equal values, at least halfway to its end. Only at the end is it the same one."""
    stride = 1
    while position + stride < len(entries):
        if differ(column, item(entries, position), item(entries, position + stride)):
            break
        position += stride
        stride *= 2
    return position
