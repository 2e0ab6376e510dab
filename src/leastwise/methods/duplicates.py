"""Rows by their contents: which are identical, and an order for them."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.draws import scramble
from leastwise.runtime.instructions import prefetch, reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.sorting import sort_with_order

_COLUMN_SALT = 0x2545F4914F6CDD1D  # odd, with its bits well mixed
_LOOK_AHEAD = 16  # slots lie anywhere in the table, so they are fetched this many rows early
_GAP = -0.618  # what a gap counts as among values scaled from 0 to 1: unlike any of them


class Groups(NamedTuple):
    """Of identical rows."""

    first: Array  # each group's first row
    group: Array  # each row's group


class _Ranges(NamedTuple):
    """Room for a number for each column."""

    low: Array
    high: Array
    scale: Array


def distinct_rows(X: Array) -> Groups:
    """The first row of each group of identical rows, and the group of every row."""
    slots = 1 << (2 * len(X)).bit_length()  # a power of two, of which under half will be used
    first = np.empty(len(X), np.int64)
    group = np.empty(len(X), np.int64)
    X = for_kernel(X)
    _hash(X, group)
    count = _group(X, np.zeros(slots, np.uint32), first, group)
    return Groups(first=first[:count], group=group)


def canonical_order(X: Array, y: Array) -> Array:
    """An order that depends on the rows' contents alone, and not on their units.

    A seeded method that is handed rows this way gives one model, however they were ordered.
    """
    Y = y.reshape(len(y), -1)
    targets, order = sort_with_order(Y[:, 0])
    starts_run = np.append(True, targets[1:] != targets[:-1])
    ends_run = np.append(starts_run[1:], True)
    tied = np.flatnonzero(~(starts_run & ends_run))
    if not len(tied):
        return order

    # Rows that tie on the first target go by their other columns: sort by those, and then stably by the run.
    others = X if Y.shape[1] == 1 else np.column_stack([X, Y[:, 1:]])
    tied_rows = order[tied]
    by_key = sort_with_order(_keys(others)[tied_rows]).order
    run = np.cumsum(starts_run[tied])
    run = run.astype(np.min_scalar_type(run[-1]))  # NumPy sorts narrow integers by radix
    by_run = np.argsort(run[by_key], kind="stable")
    order[tied] = tied_rows[by_key[by_run]]
    return order


def _keys(X: Array) -> Array:
    """An arbitrary mix of each row's columns, scaled by their ranges."""
    n_rows, n_columns = X.shape
    mix = np.sin(np.arange(1.0, n_columns + 1))
    ranges = _Ranges(low=np.full(n_columns, np.inf), high=np.full(n_columns, -np.inf), scale=np.empty(n_columns))
    keys = np.empty(n_rows)
    _mix_columns(for_kernel(X), mix, ranges, keys)
    return keys


@kernel
def _mix_columns(X: Array, mix: Array, ranges: _Ranges, keys: Array) -> None:
    low, high, scale = ranges
    for i in range(len(X)):
        for j in range(len(mix)):
            value = X[i, j]  # a gap fails both tests
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
    for j in range(len(mix)):
        scale[j] = 1 / (high[j] - low[j]) if high[j] > low[j] else 0.0

    for i in range(len(X)):
        total = 0.0
        for j in range(len(mix)):
            value = X[i, j]
            scaled = (value - low[j]) * scale[j] if value == value else _GAP
            total += mix[j] * scaled
        keys[i] = total


@kernel
def _hash(X: Array, codes: Array) -> None:
    """A row's code is a sum over its cells, so that they are scrambled side by side."""
    for i in range(len(X)):
        code = 0
        for j in range(X.shape[1]):
            bits = reinterpret(X[i, j] + 0.0, np.int64)  # adding zero turns -0.0 into 0.0
            code += scramble(bits ^ (j * _COLUMN_SALT))
        codes[i] = code


@step
def _are_same(ours: Array, theirs: Array) -> bool:
    for j in range(len(ours)):
        are_gaps = np.isnan(ours[j]) and np.isnan(theirs[j])
        if ours[j] != theirs[j] and not are_gaps:
            return False
    return True


@kernel
def _group(X: Array, table: Array, first: Array, group: Array) -> int:
    """Replace each row's code in `group` by its group, and return how many there are. The table has open addressing.

    A slot's low bits hold a group's number plus one. The others are a tag from its code, which spares reading most rows
    that only share the slot.
    """
    low_bits = len(table) - 1
    count = 0
    for i in range(len(X)):
        prefetch(table, group[min(i + _LOOK_AHEAD, len(X) - 1)] & low_bits)
        slot = group[i] & low_bits
        tag = np.uint32(group[i]) & ~low_bits

        # Find the slot of this row's group, or else an empty one.
        while table[slot]:
            if table[slot] & ~low_bits == tag and _are_same(X[i], X[first[(table[slot] & low_bits) - 1]]):
                break
            slot = (slot + 1) & low_bits

        if not table[slot]:
            first[count] = i
            count += 1
            table[slot] = tag | count
        group[i] = (table[slot] & low_bits) - 1
    return count
