"""What a node tests: `LEAF`, or one whole number that holds a column and a kind of test.

The steps serve kernels, and in Python they take arrays too.
"""

from typing import TypeVar

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

LEAF = 0

# The kinds: a threshold with the side that a missing value takes, or a set of levels.
MISSING_LEFT = 0
MISSING_RIGHT = 1
LEVELS = 2
N_KINDS = 3

_Codes = TypeVar("_Codes", int, Array)


@step
def make_test(column: int, kind: int) -> int:
    return 1 + N_KINDS * column + kind


@step
def column_of(test: _Codes) -> _Codes:
    """The column that a test reads, which is -1 for a leaf."""
    return (test - 1) // N_KINDS


@step
def kind_of(test: _Codes) -> _Codes:
    """The kind of a test that is not a leaf."""
    return (test - 1) % N_KINDS


def count_tests(n_columns: int) -> int:
    """How many tests there can be, with `LEAF`."""
    return 1 + N_KINDS * n_columns
