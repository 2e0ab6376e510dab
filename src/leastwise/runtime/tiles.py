"""The innermost loop of every matrix product."""

from typing import TypeAlias

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import Vector, item, load, multiply_add, splat, store

TILE_ROWS = 4
Tile: TypeAlias = tuple[Vector, Vector, Vector, Vector]


@step
def tile_product(a: Array, a_at: int, a_row: int, a_step: int, b: Array, b_at: int, b_step: int, depth: int) -> Tile:
    """Four rows of `a` times a vector-wide strip of `b`: the core of every matrix product.

    Row r of the result is the sum over k of `a.flat[a_at + r * a_row + k * a_step]` times the
    vector at `b.flat[b_at + k * b_step]`.
    """
    first = second = third = fourth = splat(b, 0)
    for _ in range(depth):
        strip = load(b, b_at)
        first = multiply_add(splat(b, item(a, a_at)), strip, first)
        second = multiply_add(splat(b, item(a, a_at + a_row)), strip, second)
        third = multiply_add(splat(b, item(a, a_at + 2 * a_row)), strip, third)
        fourth = multiply_add(splat(b, item(a, a_at + 3 * a_row)), strip, fourth)
        a_at += a_step
        b_at += b_step
    return first, second, third, fourth


@step
def add_tile(matrix: Array, at: int, width: int, tile: Tile) -> None:
    """Add it from `matrix.flat[at]` on, in rows that lie `width` apart."""
    for r in range(TILE_ROWS):
        to = at + r * width
        store(matrix, to, load(matrix, to) + tile[r])
