"""A large matrix in single precision, which is read in half the time, with bounds on what rounding does to products."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_empty, blocks, count_blocks, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, SINGLES, load, multiply_add, splat, store, store_as_singles
from leastwise.runtime.singles import rounding_bound
from leastwise.runtime.tiles import TILE_ROWS, add_tile, tile_product

_PART_CELLS = 1_300_000  # fewer are read before another thread wakes
_COPIED_ROWS = 8  # side by side: few enough for the processor to fetch each ahead
_DEPTH = 128  # terms that are summed apart, so that rounding grows slowly with the rows


class RoughProduct(NamedTuple):
    values: Array  # not finite where single precision overflowed
    bounds: Array  # on their errors


class RoughCopy(NamedTuple):
    """Of X less `origin`. Any row will do for that: a far one only widens the bounds."""

    origin: Array
    panels: Array  # (strips, rows, lanes): column j is lane j % SINGLES of strip j // SINGLES
    squares: Array  # each column's sum

    @classmethod
    def with_product(cls, pair: Array, X: Array) -> tuple["RoughCopy", Array]:
        """The copy, and from the same pass `pair @ X` in double precision, for a `pair` of rows."""
        pair, X = for_kernel(pair), for_kernel(X)
        n, p = X.shape
        panels = aligned_empty((count_blocks(p, SINGLES), n, SINGLES), np.float32)
        panels[-1] = 0  # its spare lanes are multiplied too
        copy = cls(origin=X[0].copy(), panels=panels, squares=np.zeros(p))
        product = np.zeros((2, p))
        threads.each(lambda part: _fill(pair, X, part.start, part.stop, copy, product), copy._parts())

        # The last columns, which fill no vector.
        first = p // DOUBLES * DOUBLES
        with np.errstate(invalid="ignore", over="ignore"):
            shifted = X[:, first:] - copy.origin[first:]
            panels[-1][:, np.arange(first, p) % SINGLES] = shifted
            copy.squares[first:] = (shifted**2).sum(axis=0)
            product[:, first:] = pair @ X[:, first:]
        return copy, product

    def product(self, rows: Array) -> RoughProduct:
        """`rows @ (X - origin)`."""
        n_strips, n, _ = self.panels.shape
        sizes = np.abs(rows).max(axis=1, keepdims=True)
        scaled = rows / np.where(sizes > 0, sizes, 1)
        padded = np.zeros((round_up(len(rows), TILE_ROWS), n), np.float32)
        padded[: len(rows)] = scaled
        product = np.zeros((len(padded), n_strips * SINGLES), np.float32)
        threads.each(lambda part: _multiply(padded, self.panels, part.start, part.stop, product), self._parts())

        additions = _DEPTH + count_blocks(n, _DEPTH)
        by_column = rounding_bound(additions, np.sqrt(self.squares))
        by_row = sizes * np.linalg.norm(scaled, axis=1, keepdims=True)
        return RoughProduct(values=product[: len(rows), : len(self.origin)] * sizes, bounds=by_row * by_column)

    def _parts(self) -> list[slice]:
        """Of the strips."""
        n_parts = count_blocks(self.panels.size, _PART_CELLS)
        return blocks(len(self.panels), count_blocks(len(self.panels), n_parts))


@kernel
def _fill(pair: Array, X: Array, first_strip: int, end_strip: int, copy: RoughCopy, product: Array) -> None:
    n, p = X.shape
    for start in range(0, n, _COPIED_ROWS):
        for column in range(first_strip * SINGLES, min(end_strip * SINGLES, p - DOUBLES + 1), DOUBLES):
            column_at = column // SINGLES * n * SINGLES + column % SINGLES
            origin = load(copy.origin, column)
            squares = load(copy.squares, column)
            of_first = load(product, column)
            of_second = load(product, p + column)
            for i in range(start, min(start + _COPIED_ROWS, n)):
                values = load(X, i * p + column)
                shifted = values - origin
                store_as_singles(copy.panels, column_at + i * SINGLES, shifted)
                squares = multiply_add(shifted, shifted, squares)
                of_first = multiply_add(splat(X, pair[0, i]), values, of_first)
                of_second = multiply_add(splat(X, pair[1, i]), values, of_second)
            store(copy.squares, column, squares)
            store(product, column, of_first)
            store(product, p + column, of_second)


@kernel
def _multiply(rows: Array, panels: Array, first_strip: int, end_strip: int, product: Array) -> None:
    n = panels.shape[1]
    for strip in range(first_strip, end_strip):
        for start in range(0, n, _DEPTH):
            depth = min(_DEPTH, n - start)
            for row in range(0, len(rows), TILE_ROWS):
                tile = tile_product(rows, row * n + start, n, 1, panels, (strip * n + start) * SINGLES, SINGLES, depth)
                add_tile(product, row * product.shape[1] + strip * SINGLES, product.shape[1], tile)
