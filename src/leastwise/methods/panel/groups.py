"""A division of the rows into groups, such as the levels of a fixed effect, clusters or periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel


@dataclass(frozen=True)
class Groups:
    codes: Array  # each row's group, from 0. No group is empty
    count: int

    @classmethod
    def of(cls, values: Array) -> "Groups":
        """Of equal values, numbered in their sorted order."""
        distinct, codes = np.unique(values, return_inverse=True)
        return cls(codes=codes, count=len(distinct))

    @classmethod
    def of_codes(cls, codes: Array) -> "Groups":
        """The same without sorting, for small whole numbers that are not negative."""
        codes = for_kernel(codes, np.intp)
        occurs = np.bincount(codes) > 0
        if not occurs.all():
            codes = (np.cumsum(occurs) - 1)[codes]
        return cls(codes=codes, count=int(occurs.sum()))

    def on(self, rows: Array) -> "Groups":
        """Of these rows alone."""
        return Groups.of_codes(self.codes[rows])

    def crossed_with(self, other: "Groups") -> "Groups":
        """A group for each pair that occurs."""
        pairs = self.codes * other.count + other.codes
        are_few = self.count * other.count <= len(pairs)
        return Groups.of_codes(pairs) if are_few else Groups.of(pairs)

    @cached_property
    def examples(self) -> Array:
        """One row of each group."""
        rows = np.empty(self.count, np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def is_nested_in(self, other: "Groups") -> bool:
        """Whether each group lies within one of the other's."""
        if self.count < other.count:
            return False
        return self is other or np.array_equal(other.codes[self.examples][self.codes], other.codes)

    def sizes(self, weights: Array) -> Array:
        return np.bincount(self.codes, weights, self.count)

    def totals(self, columns: Array, weights: Array) -> Array:
        """The weighted sums of the columns, shaped (groups, columns)."""
        totals = np.zeros((self.count, columns.shape[1]))
        _add_rows(for_kernel(columns), for_kernel(weights), for_kernel(self.codes, np.intp), totals)
        return totals


@kernel
def _add_rows(columns: Array, weights: Array, codes: Array, totals: Array) -> None:
    for i in range(len(codes)):
        group = codes[i]
        weight = weights[i]
        for j in range(columns.shape[1]):
            totals[group, j] += weight * columns[i, j]


def singletons(effects: Sequence[Groups], is_repeated: Array | None = None) -> Array:
    """Whether each row is alone in a level of some effect, or is left alone once such rows are gone.

    A row that `is_repeated` stands for several, and is never alone.
    """
    is_single = np.zeros(len(effects[0].codes), bool)
    sizes = [np.bincount(effect.codes) for effect in effects]
    if all(size.min() > 1 for size in sizes):
        return is_single

    # The sum of a level's row numbers names its last row, so that no round has to look through all the rows.
    numbers = np.arange(len(is_single))
    sums = [effect.sizes(numbers).astype(np.intp) for effect in effects]
    alone = [total[size == 1] for size, total in zip(sizes, sums, strict=True)]
    while True:
        rows = np.unique(np.concatenate(alone))
        if is_repeated is not None:
            rows = rows[~is_repeated[rows]]
        if not len(rows):
            return is_single
        is_single[rows] = True
        alone = []
        for effect, size, total in zip(effects, sizes, sums, strict=True):
            levels = effect.codes[rows]
            np.subtract.at(size, levels, 1)
            np.subtract.at(total, levels, rows)
            alone.append(total[levels[size[levels] == 1]])


def count_parameters(effects: Sequence[Groups], clusters: Sequence[Groups] = ()) -> int:
    """As fixest counts them: a constant, and all levels but one of each effect that is not nested in the clusters."""
    if not effects:
        return 0
    counted = [effect for effect in effects if not any(map(effect.is_nested_in, clusters))]
    return 1 + sum(effect.count - 1 for effect in counted)
