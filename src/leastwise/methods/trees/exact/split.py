"""A node's split: as a search proposes it, and in the terms of the tree format."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.nodes import ABOVE_ALL
from leastwise.runtime.kernel import step

# A hair above the middle, so that rounding cannot move a value that lies just on it.
MIDWAY = 0.5 + 1e-9
# The kind of a split whose node has no missing values in the column, until a side is chosen for them.
NONE_MISSING = -1


class Split(NamedTuple):
    cut: int  # how many rows go left
    column: int
    kind: int  # this and the number are as in `Forest`
    number: float
    is_in_order: bool  # whether its column's entries already have the left side first


@step
def threshold_between(last_on_left: float, first_on_right: float, drawn: float) -> float:
    """`drawn` is NaN unless the cut was random. If only gaps go right, `first_on_right` is NaN or infinite."""
    if not first_on_right < np.inf:
        return ABOVE_ALL
    if drawn == drawn:
        return drawn
    midway = last_on_left + (first_on_right - last_on_left) * MIDWAY
    return midway if midway < first_on_right else last_on_left  # no float may lie between the two
