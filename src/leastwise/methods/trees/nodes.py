"""What a node tests."""

import numpy as np

from leastwise.runtime.arrays import Array

# A node's test is LEAF, or 1 + 3 * column + one of the three kinds.
LEAF = 0
MISSING_LEFT, MISSING_RIGHT, LEVELS = 0, 1, 2


def split_test(test: Array) -> tuple[Array, Array]:
    """The column and kind of each test."""
    return np.divmod(test - 1, 3)
