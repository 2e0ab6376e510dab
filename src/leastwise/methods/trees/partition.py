"""The partition by which both growers hand a node's rows to its children."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

_Rule = TypeVar("_Rule")


@step
def partition(rows: Array, goes_right: Callable[[int, _Rule], int], rule: _Rule, spare: Array) -> int:
    """Move the rows for which the step `goes_right(row, rule)` is 1 to the end. Return how many stay on the left.

    It is stable, and has no branch to mispredict: each row is written to both sides, and only the side that
    keeps it advances. The counts are unsigned, which spares the test for a negative index.
    """
    n_left = np.uint64(0)
    n_right = np.uint64(0)
    for i in range(len(rows)):
        row = item(rows, i)
        side = np.uint64(goes_right(row, rule))
        rows[n_left] = row
        spare[n_right] = row
        n_left += np.uint64(1) - side
        n_right += side
    for k in range(n_right):
        rows[n_left + k] = spare[k]
    return int(np.int64(n_left))
