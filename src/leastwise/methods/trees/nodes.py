"""What a node tests: `LEAF`, or one whole number that holds a column and a kind of test.

The steps serve kernels, and those that make a test or take one apart also take arrays in Python.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.methods.categories import MOST_NATIVE_LEVELS
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

LEAF = 0

# The kinds: a threshold with the side that a missing value takes, or a set of levels.
MISSING_LEFT = 0
MISSING_RIGHT = 1
LEVELS = 2
N_KINDS = 3

# The threshold that parts the missing values from all others.
ABOVE_ALL = float(np.finfo(float).max)

# A set of levels has a bit for each, after one for a missing or unseen level.
UNKNOWN_LEVEL = 1
LEVEL_BITS = 1 + MOST_NATIVE_LEVELS

_Codes = TypeVar("_Codes", int, Array)


class Nodes(NamedTuple):
    """The arrays of a `Forest`."""

    starts: Array
    test: Array
    number: Array
    left: Array


@step
def make_test(column: _Codes, kind: _Codes) -> _Codes:
    return 1 + N_KINDS * column + kind


@step
def column_of(test: _Codes) -> _Codes:
    """The column that a test reads, which is -1 for a leaf."""
    return (test - 1) // N_KINDS


@step
def kind_of(test: _Codes) -> _Codes:
    """The kind of a test that is not a leaf."""
    return (test - 1) % N_KINDS


@step
def tests_levels(test: int) -> bool:
    """`kind_of(test) == LEVELS` for the predictor's inner loops, where unsigned division is quicker."""
    return np.uint32(test) % np.uint32(N_KINDS) == (1 + LEVELS) % N_KINDS


@step
def level_bit(code: float) -> int:
    """The set that holds only this level. NaN fails both comparisons."""
    return 2 << int(code) if 0 <= code < MOST_NATIVE_LEVELS else UNKNOWN_LEVEL


def count_tests(n_columns: int) -> int:
    """How many tests there can be, with `LEAF`."""
    return 1 + N_KINDS * n_columns
