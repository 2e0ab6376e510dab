"""The normal equations of several fixed effects, with the largest eliminated, solved by conjugate gradients.

Given the others, each level of the largest effect is a mean. What remains is the Schur complement, which is applied in
one pass over the rows and never formed. Values are shaped (levels, DOUBLES), so that a vector serves several columns.
"""

from typing import Any, NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.panel.groups import Groups
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_zeros
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import DOUBLES, load, splat, store

# A chain of levels, each linked only to the next, takes about a step for each. Real panels take tens or hundreds.
MOST_STEPS = 50_000


class Layout(NamedTuple):
    """The rows, sorted into runs that share a level of the largest effect."""

    order: Array
    starts: Array  # of each run, and then the end
    levels: Array  # shaped (rows, other effects), numbered through all those effects
    n_levels: int

    @classmethod
    def of(cls, largest: Groups, levels: Array, n_levels: int) -> "Layout":
        """`levels` are in the rows' own order."""
        starts = np.append(0, np.cumsum(np.bincount(largest.codes)))
        order = np.empty(len(levels), np.intp)
        _sort_rows(largest.codes, starts.copy(), order)
        return cls(order=order, starts=starts, levels=levels.take(order, axis=0), n_levels=n_levels)


class Solution(NamedTuple):
    largest: Array
    others: Array
    converged: bool


class ReducedSystem:
    def __init__(self, layout: Layout, weights: Array, inverse_sizes: Array) -> None:
        """`inverse_sizes` are of the levels of the largest effect."""
        self._layout = layout
        self._weights = weights if weighted.are_equal(weights) else weights.take(layout.order)
        self._inverse_sizes = inverse_sizes
        diagonal = np.zeros(layout.n_levels)
        _add_diagonal(layout, self._weights, np.zeros(layout.n_levels), diagonal)
        # A level has no diagonal if the largest effect spans it, and then it stays at zero.
        self._preconditioner = inverse_or_zero(diagonal)[:, None]

    def solve(self, sums_of_largest: Array, sums_of_others: Array, allowed: Array) -> Solution:
        """The effects of columns that have these weighted sums. `allowed` is the squared residual of each."""
        values = aligned_zeros(sums_of_others.shape)
        direction = aligned_zeros(sums_of_others.shape)
        largest = sums_of_largest * self._inverse_sizes[:, None]
        residual = sums_of_others.copy()
        _subtract_largest(self._layout, self._weights, largest, residual)
        previous: Array = np.zeros(DOUBLES)

        for _ in range(MOST_STEPS):
            threads.checkpoint()
            preconditioned = self._preconditioner * residual
            squares = _column_products(residual, preconditioned)
            is_open = squares > allowed
            if not is_open.any():
                break
            direction *= squares * inverse_or_zero(previous)
            direction += preconditioned
            product = self._times(direction)
            length = is_open * squares * inverse_or_zero(_column_products(direction, product))
            values += length * direction
            residual -= length * product
            previous = is_open * squares

        _subtract_means(self._layout, self._weights, self._inverse_sizes, values, largest)
        return Solution(largest=largest, others=values, converged=not is_open.any())

    def _times(self, values: Array) -> Array:
        product = aligned_zeros(values.shape)
        _add_product(self._layout, self._weights, self._inverse_sizes, values, product)
        return product


def inverse_or_zero(values: Array) -> Array:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)


def _column_products(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


@kernel
def _sort_rows(codes: Array, next_place: Array, order: Array) -> None:
    for i in range(len(codes)):
        order[next_place[codes[i]]] = i
        next_place[codes[i]] += 1


@kernel
def _add_diagonal(layout: Layout, weights: Array, shared: Array, diagonal: Array) -> None:
    """`shared` is zeros, and room for the weight that each level has in one run."""
    for run in range(len(layout.starts) - 1):
        rows = range(layout.starts[run], layout.starts[run + 1])
        for effect in range(layout.levels.shape[1]):
            size = 0.0
            for i in rows:
                size += weights[i]
                shared[layout.levels[i, effect]] += weights[i]
            if size == 0:
                continue
            inverse_size = 1 / size
            for i in rows:
                level = layout.levels[i, effect]
                diagonal[level] += shared[level] * (size - shared[level]) * inverse_size
                shared[level] = 0


@step
def _at_row(layout: Layout, values: Array, i: int) -> Any:
    """The sum of the other effects."""
    total = load(values, layout.levels[i, 0] * DOUBLES)
    for effect in range(1, layout.levels.shape[1]):
        total = total + load(values, layout.levels[i, effect] * DOUBLES)
    return total


@step
def _add_to_levels(layout: Layout, sums: Array, i: int, amount: Any) -> None:
    for effect in range(layout.levels.shape[1]):
        at = layout.levels[i, effect] * DOUBLES
        store(sums, at, load(sums, at) + amount)


@step
def _mean_of_run(layout: Layout, weights: Array, inverse_sizes: Array, values: Array, run: int) -> Any:
    """Summed about the first row, so that a run whose rows are all alike leaves no rounding behind."""
    first = _at_row(layout, values, layout.starts[run])
    total = splat(values, 0)
    for i in range(layout.starts[run] + 1, layout.starts[run + 1]):
        total = total + splat(values, weights[i]) * (_at_row(layout, values, i) - first)
    return first + total * splat(values, inverse_sizes[run])


@kernel
def _add_product(layout: Layout, weights: Array, inverse_sizes: Array, values: Array, product: Array) -> None:
    for run in range(len(inverse_sizes)):
        mean = _mean_of_run(layout, weights, inverse_sizes, values, run)
        for i in range(layout.starts[run], layout.starts[run + 1]):
            _add_to_levels(layout, product, i, splat(values, weights[i]) * (_at_row(layout, values, i) - mean))


@kernel
def _subtract_largest(layout: Layout, weights: Array, largest: Array, sums: Array) -> None:
    for run in range(len(largest)):
        value = load(largest, run * DOUBLES)
        for i in range(layout.starts[run], layout.starts[run + 1]):
            _add_to_levels(layout, sums, i, splat(sums, -weights[i]) * value)


@kernel
def _subtract_means(layout: Layout, weights: Array, inverse_sizes: Array, values: Array, largest: Array) -> None:
    for run in range(len(largest)):
        mean = _mean_of_run(layout, weights, inverse_sizes, values, run)
        store(largest, run * DOUBLES, load(largest, run * DOUBLES) - mean)
