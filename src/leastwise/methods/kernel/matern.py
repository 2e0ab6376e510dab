"""The Matérn 5/2 kernel: (1 + r + r² / 3) exp(-r), where r is √5 times the distance."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.exponential import DECAY_LIMIT, decay
from leastwise.runtime.kernel import kernel

_NO_SLOPES = np.empty((0, 0))


def similarities(A: Array, B: Array, slopes: Array = _NO_SLOPES) -> Array:
    """The kernel between scaled rows. `slopes` gets minus its derivative in half the squared distance."""
    products = A @ B.T
    _from_products(products, np.einsum("ij,ij->i", A, A), np.einsum("ij,ij->i", B, B), slopes)
    return products


@kernel
def _from_products(products: Array, row_squares: Array, column_squares: Array, slopes: Array) -> None:
    for i in range(len(products)):
        row = products[i]
        for j in range(len(row)):
            squared_distance = max(row_squares[i] + column_squares[j] - 2 * row[j], 0.0)
            r = np.sqrt(5 * squared_distance)
            exponential = decay(r) if r < DECAY_LIMIT else 0.0
            row[j] = (1 + r + r * r * (1 / 3)) * exponential
            if slopes.size:
                slopes[i, j] = 5 / 3 * (1 + r) * exponential
