"""The columns of a lasso that may have a coefficient."""

import numpy as np

from leastwise.methods.linear.covariances import Covariances
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import require_memory

_WORTH_SHRINKING_FROM = 100  # columns
_WORTH_SHRINKING_TO = 0.8  # of the working set: dropping fewer columns does not repay copying its Gram matrix
_BYTES_PER_PRODUCT = 32.0  # the Gram matrix, the one it replaces, and the copies that a Newton step makes


class WorkingSet:
    """The columns that may have a coefficient, and their covariances.

    A column's excess is how far its pull exceeds the L1 penalty.
    """

    def __init__(self, data: Covariances) -> None:
        self.data = data
        self.columns = np.empty(0, int)
        self.gram = np.empty((0, 0))
        self.xy = np.empty(0)

    def count_outside(self, flags: Array) -> int:
        """How many of the flagged columns are not in the set."""
        return int(np.count_nonzero(flags) - np.count_nonzero(flags[self.columns]))

    def drop_idle(self, excess: Array, coef: Array) -> None:
        """Drop the columns that have neither a coefficient nor an excess, if they are many."""
        if len(self.columns) <= _WORTH_SHRINKING_FROM:
            return
        kept = np.flatnonzero((coef[self.columns] != 0) | (excess[self.columns] > 0))
        if len(kept) < _WORTH_SHRINKING_TO * len(self.columns):
            self.columns = self.columns[kept]
            self.gram = self.gram.take(kept, axis=0).take(kept, axis=1)
            self.xy = self.xy[kept]

    def admit(self, excess: Array, most: int) -> None:
        """Add the columns with the largest positive excess."""
        is_candidate = excess > 0
        is_candidate[self.columns] = False
        candidates = np.flatnonzero(is_candidate)
        if len(candidates) > most:
            candidates = candidates[excess[candidates] >= np.partition(excess[candidates], -most)[-most]]
        self.add(candidates[np.argsort(-excess[candidates], kind="stable")[:most]])

    def add(self, new: Array) -> None:
        if not len(new):
            return
        old_size = len(self.columns)
        self.columns = np.concatenate([self.columns, new])
        size = len(self.columns)
        require_memory(_BYTES_PER_PRODUCT * size**2, f"A lasso with {size:,} columns in play", "Use a larger alpha.")
        gram = np.empty((size, size))
        gram[:old_size, :old_size] = self.gram
        gram[old_size:] = self.data.gram_rows(self.columns, old_size)
        gram[:old_size, old_size:] = gram[old_size:, :old_size].T
        self.gram = gram
        self.xy = self.data.xy[self.columns]
