"""Rows that are summarised block by block, wherever they are held."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

Summary = TypeVar("Summary")

_BLOCK_CELLS = 2**19  # four megabytes of doubles, which stay in the processor's cache
_LEAST_BLOCK_ROWS = 2048  # with fewer, adding up the summaries would rival making them
_MOST_SHARES = 16  # a share is the blocks that one thread adds up
_MOST_HELD_CELLS = 2**23  # each share holds a summary, of about the width squared


class Rows(Protocol):
    """All that the linear family asks of its training rows, which can be in memory or streamed."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""

    def reduce(self, summarise: Callable[[Array, Array, Array], Summary]) -> Summary:
        """The sum over blocks of `summarise(X, Y, weights)`, where Y is shaped (rows, targets)."""


@dataclass(frozen=True)
class ArrayRows:
    """Rows in memory."""

    X: Array  # or a sparse matrix
    y: Array
    weights: Array
    width: int = 0  # the number of columns that a row takes up while it is summarised, if more than its own

    @property
    def shape(self) -> tuple[int, ...]:
        return self.X.shape

    @property
    def Y(self) -> Array:
        """The targets, shaped (rows, targets)."""
        return self.y if self.y.ndim == 2 else self.y[:, None]

    def reduce(self, summarise: Callable[[Array, Array, Array], Summary]) -> Summary:
        n_rows, n_columns = self.shape
        width = max(n_columns, self.width, 1)
        block_rows = max(_BLOCK_CELLS // width, _LEAST_BLOCK_ROWS)
        if n_rows <= block_rows:
            return summarise(self.X, self.Y, self.weights)

        def total(share: list[slice]) -> Summary:
            summaries = (summarise(self.X[rows], self.Y[rows], self.weights[rows]) for rows in share)
            return reduce(operator.add, summaries)

        shares = _deal(blocks(n_rows, block_rows), width)
        return reduce(operator.add, threads.each(total, shares))


def _deal(pieces: list[slice], width: int) -> list[list[slice]]:
    """The shares depend on the shape alone, so that the number of threads never changes a sum."""
    affordable = max(_MOST_HELD_CELLS // width**2, 2)
    count = min(len(pieces), _MOST_SHARES, affordable)
    return [pieces[share::count] for share in range(count)]
