"""Random bits from whole numbers and from the contents of rows."""

from collections.abc import Sequence

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.draws import scramble
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel


def scrambled(numbers: Array) -> Array:
    bits = np.array(numbers, np.int64)
    _scramble_all(bits)
    return bits


def row_keys(columns: Sequence[Array]) -> Array:
    """The same for rows with the same values. Model files hold such keys, so they must never change."""
    keys = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        _mix_in(for_kernel(values), keys)
    return keys


def find_keys(ordered: Array, keys: Array) -> tuple[Array, Array]:
    """For each key a position among those that are `ordered`, and whether it is that key's own."""
    positions = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return positions, ordered[positions] == keys


@kernel
def _scramble_all(numbers: Array) -> None:
    for i in range(len(numbers)):
        numbers[i] = scramble(numbers[i])


@kernel
def _mix_in(values: Array, keys: Array) -> None:
    for i in range(len(keys)):
        # NaN has many bit patterns, and zero has two.
        value = np.inf if np.isnan(values[i]) else values[i] + 0.0
        keys[i] = scramble(keys[i] ^ reinterpret(value, np.int64))
