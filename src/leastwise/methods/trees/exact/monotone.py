"""Exact trees that only rise, or only fall, with some columns.

Such a column is cut only where the sides' values are in order and within the node's bounds. Their midpoint then
bounds every value below, so that the leaves of one side never cross those of the other.
"""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import step


class Monotone(NamedTuple):
    """The columns' directions, and the bounds that follow from them. Nodes are numbered as in `grow_from`."""

    directions: Array  # by column: 1 if predictions may only rise with it, -1 if they may only fall, else 0
    lowest: Array  # by node
    highest: Array
    middle: Array  # by node: midway between the sides of its best cut so far
    medians: Array  # (positions, 2), for absolute error: of each side of the cut before that position

    @classmethod
    def unbounded(cls, directions: Array, n_positions: int) -> "Monotone":
        return cls(
            directions=for_kernel(directions, np.int64),
            lowest=np.full(2 * n_positions, -np.inf),
            highest=np.full(2 * n_positions, np.inf),
            middle=np.empty(2 * n_positions),
            medians=np.empty((n_positions, 2)),
        )


@step
def admit_cut(monotone: Monotone, column: int, node: int, left_value: float, right_value: float) -> bool:
    """Whether a cut with these sides is allowed. If so, it is noted as the node's best."""
    direction = monotone.directions[column]
    if direction == 0:
        return True
    low = left_value if direction > 0 else right_value
    high = right_value if direction > 0 else left_value
    if not monotone.lowest[node] <= low <= high <= monotone.highest[node]:
        return False
    monotone.middle[node] = (low + high) / 2
    return True


@step
def bound_children(monotone: Monotone, column: int, node: int, left: int) -> None:
    """Children inherit their parent's bounds, and a direction puts a new one between them."""
    right = left + 1
    monotone.lowest[left] = monotone.lowest[right] = monotone.lowest[node]
    monotone.highest[left] = monotone.highest[right] = monotone.highest[node]
    if monotone.directions[column] > 0:
        monotone.highest[left] = monotone.lowest[right] = monotone.middle[node]
    elif monotone.directions[column] < 0:
        monotone.lowest[left] = monotone.highest[right] = monotone.middle[node]
