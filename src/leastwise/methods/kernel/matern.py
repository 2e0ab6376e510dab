"""The Matérn 5/2 kernel: (1 + r + r² / 3) exp(-r), where r is √5 times the distance."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.exponential import DECAY_LIMIT, decay
from leastwise.runtime.kernel import kernel, step, summing_kernel
from leastwise.runtime.simd import DOUBLES, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product

_NO_SLOPES = np.empty((0, 0))
_BATCH_ROWS = 4 * TILE_ROWS  # that meet a strip of landmarks while it is in the cache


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
            r = _r(row_squares[i] + column_squares[j] - 2 * row[j])
            exponential = _exponential(r)
            row[j] = _polynomial(r) * exponential
            if slopes.size:
                slopes[i, j] = 5 / 3 * (1 + r) * exponential


@step
def _r(squared_distance: float) -> float:
    return np.sqrt(5 * max(squared_distance, 0.0))


@step
def _exponential(r: float) -> float:
    exponential = decay(r)
    return exponential if r < DECAY_LIMIT else 0.0


@step
def _polynomial(r: float) -> float:
    return 1 + r + r * r * (1 / 3)


class Landmarks(NamedTuple):
    """Weighted sums of the similarities to some landmarks, which are filled up to whole vectors."""

    strips: Array  # (strips, columns, lanes)
    squares: Array
    duals: Array  # (sums, landmarks)

    @classmethod
    def of(cls, landmarks: Array, duals: Array) -> "Landmarks":
        """`duals` has a column for each sum."""
        padding = (0, round_up(len(landmarks), DOUBLES) - len(landmarks)), (0, 0)
        padded = np.pad(landmarks, padding)
        strips = aligned_zeros((len(padded) // DOUBLES, padded.shape[1], DOUBLES))
        strips[:] = padded.reshape(len(strips), DOUBLES, -1).transpose(0, 2, 1)
        squares = np.einsum("ij,ij->i", padded, padded)
        return cls(strips=strips, squares=squares, duals=for_kernel(np.pad(duals, padding).T))

    def sums(self, scaled: Array) -> Array:
        """(rows, sums)"""
        padded = np.zeros((round_up(len(scaled), TILE_ROWS), scaled.shape[1]))
        padded[: len(scaled)] = scaled
        products = aligned_zeros((min(len(padded), _BATCH_ROWS), len(self.squares)))
        out = np.empty((len(scaled), len(self.duals)))
        _sum(self, padded, products, out)
        return out


@summing_kernel
def _sum(landmarks: Landmarks, X: Array, products: Array, out: Array) -> None:
    for start in range(0, len(out), _BATCH_ROWS):
        batch = X[start : start + _BATCH_ROWS]
        _multiply(batch, landmarks.strips, products)
        for i in range(min(_BATCH_ROWS, len(out) - start)):
            square = 0.0
            for column in range(X.shape[1]):
                square += batch[i, column] ** 2
            row = products[i]
            # In two loops, each has a shorter chain of results that wait for one another.
            for j in range(len(row)):
                row[j] = _r(square + landmarks.squares[j] - 2 * row[j])
            for j in range(len(row)):
                row[j] = _polynomial(row[j]) * _exponential(row[j])
            for which in range(len(landmarks.duals)):
                total = 0.0
                for j in range(len(row)):
                    total += landmarks.duals[which, j] * row[j]
                out[start + i, which] = total


@step
def _multiply(batch: Array, strips: Array, products: Array) -> None:
    depth = batch.shape[1]
    width = products.shape[1]
    for strip in range(len(strips)):
        for row in range(0, len(batch), TILE_ROWS):
            first, second, third, fourth = tile_product(batch, row * depth, depth, 1, strips[strip], 0, DOUBLES, depth)
            at = row * width + strip * DOUBLES
            store(products, at, first)
            store(products, at + width, second)
            store(products, at + 2 * width, third)
            store(products, at + 3 * width, fourth)
