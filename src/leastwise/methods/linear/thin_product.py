"""A few rows times a large matrix, which takes as long as reading the matrix does."""

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, count_blocks, for_kernel, is_sparse, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, load, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product

_LEAST_CELLS = 500_000  # a smaller matrix is in the cache, where BLAS does as well
_PARTS = 4  # about as many threads as the memory can feed
_LEAST_PART_CELLS = 1_500_000  # of a product with one row: fewer are read before another thread wakes
_DEPTH = 10  # rows of X that are read side by side: few enough for the processor to fetch each ahead


def is_long_read(X: Array) -> bool:
    """Whether X is dense, laid out row by row, and too large for the cache."""
    return not is_sparse(X) and X.size >= _LEAST_CELLS and X.flags.c_contiguous


def thin_product(rows: Array, X: Array) -> Array:
    """`rows @ X`, on threads."""
    if not is_long_read(X):
        return np.asarray(rows @ X)
    if len(rows) == 1:
        return _one_row_product(rows[0], X)[None]
    X = for_kernel(X)
    n, p = X.shape
    padded = np.zeros((round_up(len(rows), TILE_ROWS), n))
    padded[: len(rows)] = rows
    product = np.zeros((len(padded), p))

    in_vectors = p // DOUBLES * DOUBLES
    parts = blocks(in_vectors, round_up(in_vectors // _PARTS + 1, DOUBLES))
    threads.each(lambda part: _accumulate(padded, X, part.start, part.stop, product), parts)
    product[:, in_vectors:] = padded @ X[:, in_vectors:]
    return product[: len(rows)]


def _one_row_product(row: Array, X: Array) -> Array:
    """For this BLAS copies nothing."""
    n_parts = min(count_blocks(X.size, _LEAST_PART_CELLS), _PARTS)
    parts = blocks(len(X), count_blocks(len(X), n_parts))
    return np.sum(threads.each(lambda part: np.dot(row[part], X[part]), parts), axis=0)


@kernel
def _accumulate(rows: Array, X: Array, first_column: int, end_column: int, product: Array) -> None:
    """Unlike BLAS this does not copy X into panels first, which for so few rows would double the time."""
    n, p = X.shape
    for start in range(0, n, _DEPTH):
        depth = min(_DEPTH, n - start)
        for column in range(first_column, end_column, DOUBLES):
            for row in range(0, len(rows), TILE_ROWS):
                tile = tile_product(rows, row * n + start, n, 1, X, start * p + column, p, depth)
                for r in range(TILE_ROWS):
                    to = (row + r) * p + column
                    store(product, to, load(product, to) + tile[r])
