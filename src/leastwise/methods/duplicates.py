"""Rows by their contents: which are identical, and an order for them."""

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sorting import sort_with_order


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """The first row of each group of identical rows, and the group of every row."""
    size = 1 << (2 * len(X)).bit_length()
    first, group = np.empty(len(X), np.int64), np.empty(len(X), np.int64)
    count = _group(for_kernel(X), np.zeros(size, np.int32), first, group)
    return first[:count], group


def canonical_order(X: Array, y: Array) -> Array:
    """An order that depends on the rows' contents alone, and not on their units.

    A seeded method that is handed rows this way gives one model, however they were ordered.
    """
    Y = y.reshape(len(y), -1)
    ordered, order = sort_with_order(Y[:, 0])
    starts = np.append(True, ordered[1:] != ordered[:-1])
    tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
    if len(tied):  # these go by an arbitrary mix of their standardised columns
        rows = X if Y.shape[1] == 1 else np.column_stack([X, Y[:, 1:]])
        mix, key = np.sin(np.arange(1.0, rows.shape[1] + 1)), np.zeros(len(y))
        _mix_columns(for_kernel(rows), mix, np.full(len(mix), np.inf), np.full(len(mix), -np.inf), key)
        by_key, run = sort_with_order(key[order[tied]])[1], np.cumsum(starts[tied])
        order[tied] = order[tied][by_key[np.argsort(run[by_key].astype(np.min_scalar_type(run[-1])), kind="stable")]]
    return order


@kernel
def _mix_columns(X: Array, mix: Array, low: Array, high: Array, key: Array) -> None:
    for i in range(len(X)):
        for j in range(len(mix)):
            low[j], high[j] = X[i, j] if X[i, j] < low[j] else low[j], X[i, j] if X[i, j] > high[j] else high[j]
    for j in range(len(mix)):
        high[j] = 1 / (high[j] - low[j]) if high[j] > low[j] else 0.0
    for i in range(len(X)):
        total = 0.0
        for j in range(len(mix)):
            total += mix[j] * ((X[i, j] - low[j]) * high[j] if X[i, j] == X[i, j] else -0.618)
        key[i] = total


@kernel
def _group(X: Array, table: Array, first: Array, group: Array) -> int:
    """Open addressing. A slot of `table` holds a group's number plus one."""
    count, mask = 0, len(table) - 1
    for i in range(len(X)):
        code = 0
        for j in range(X.shape[1]):
            bits = reinterpret(X[i, j] + 0.0, np.int64)
            code = (code ^ bits ^ (bits >> 32)) * 0x2545F4914F6CDD1D
            code ^= code >> 29
        slot = (code >> 16) & mask
        while table[slot]:
            other, same = first[table[slot] - 1], True
            for j in range(X.shape[1]):
                if X[i, j] != X[other, j] and (X[i, j] == X[i, j] or X[other, j] == X[other, j]):
                    same = False
                    break
            if same:
                break
            slot = (slot + 1) & mask
        if not table[slot]:
            first[count] = i
            count += 1
            table[slot] = count
        group[i] = table[slot] - 1
    return count
