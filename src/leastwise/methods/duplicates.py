"""Finding rows that are identical."""

import numpy as np

from leastwise.methods import weighted
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.primitives import reinterpret
from leastwise.runtime.sorting import sort_with_order


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """The first row of each group of identical rows, and the group of every row."""
    size = 1 << (2 * len(X)).bit_length()
    first, group = np.empty(len(X), np.int64), np.empty(len(X), np.int64)
    count = _group(for_kernel(X), np.zeros(size, np.int32), first, group)
    return first[:count], group


def canonical_rows(X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    """An order that depends on the rows' contents alone, with identical rows merged.

    A seeded method that is handed rows this way gives one model, however they were ordered and
    whether they were repeated or weighted. Returns the rows to take, their weights, and each
    original row's position among them.
    """
    Y = y.reshape(len(y), -1)
    ordered, order = sort_with_order(Y[:, 0])
    starts = np.append(True, ordered[1:] != ordered[:-1])
    tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
    if len(tied):
        rows = X.take(order[tied], axis=0) if Y.shape[1] == 1 else np.column_stack([X, Y[:, 1:]])[order[tied]]
        first, group = distinct_rows(rows)
        rows = rows.take(first, axis=0)
        gaps = np.isnan(rows) if np.isnan(rows.min()) else None
        rows = rows if gaps is None else np.where(gaps, np.nan_to_num(np.fmin.reduce(rows, axis=0)), rows)
        centre, spread = weighted.mean_and_spread(rows, np.ones(len(rows)))
        mix = np.sin(np.arange(1.0, rows.shape[1] + 1))
        key = ((rows - centre) @ (mix / spread) + (0 if gaps is None else gaps @ np.cos(mix)))[group]
        by_key, run = sort_with_order(key)[1], np.cumsum(starts[tied])
        within = by_key[np.argsort(run[by_key].astype(np.min_scalar_type(run[-1])), kind="stable")]
        order[tied], group = order[tied][within], group[within]
        starts[tied[1:]] |= group[1:] != group[:-1]
    position = np.empty(len(y), np.int64)
    position[order] = np.cumsum(starts) - 1
    return order[starts], np.bincount(position, weights), position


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
