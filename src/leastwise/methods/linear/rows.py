"""Rows that are summarised block by block, wherever they are held."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

Summary = TypeVar("Summary")

_BLOCK_CELLS = 2**19
_MOST_SHARES = 16
_MOST_HELD_CELLS = 2**23  # each share holds a summary, of about the width squared


class Rows(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    def reduce(self, summarise: Callable[[Any, Array, Array], Summary]) -> Summary:
        """The sum over blocks of `summarise(X, Y, weights)`, where Y is shaped (rows, targets)."""


@dataclass(frozen=True)
class ArrayRows:
    """Rows in memory. `width` is the number of columns that a row takes up while it is summarised."""

    X: Any
    y: Array
    weights: Array
    width: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def reduce(self, summarise: Callable[[Any, Array, Array], Summary]) -> Summary:
        n, width = self.shape[0], max(self.shape[1], self.width, 1)
        Y = self.y if self.y.ndim == 2 else self.y[:, None]
        size = max(_BLOCK_CELLS // width, 2048)
        if n <= size:
            return summarise(self.X, Y, self.weights)

        def total(share: list[slice]) -> Summary:
            return reduce(operator.add, (summarise(self.X[rows], Y[rows], self.weights[rows]) for rows in share))

        # The shares depend on the shape alone, so that the number of threads never changes a sum.
        pieces = blocks(n, size)
        count = min(len(pieces), _MOST_SHARES, max(_MOST_HELD_CELLS // width**2, 2))
        return reduce(operator.add, threads.each(total, [pieces[share::count] for share in range(count)]))
