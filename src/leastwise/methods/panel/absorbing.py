"""Take fixed effects out of columns by weighted least squares, without making their dummies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.panel.groups import Groups
from leastwise.methods.panel.reduced import Layout, ReducedSystem, Solution, inverse_or_zero
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES

# The solver's last residual, as a share of what the largest effect leaves of a column.
_TOLERANCE = 1e-12
# The error that it may leave in the column is greater by the root of the condition number, here taken to be 1e8.
_SOLVER_ERROR = 1e-8
# This allows for values that have been through 15 decimal digits.
_ROUNDING = 1e-14
# A sum of effects of about unit size is the same for every solution if two solutions differ by less than this.
_SAME_SUM = 1e-6
_BLOCK_ROWS = 2**15  # few enough for what is left of them to stay in the cache


@dataclass(frozen=True)
class Absorbed:
    """The fixed effects of some columns, and the size of what they leave."""

    effects: list[Array]  # for each fixed effect, shaped (levels, columns). One solution of many
    norms: Array  # weighted, of what is left
    noise: Array  # the norm below which what is left of a column, or of a combination, is only error
    converged: bool


class _Centred(NamedTuple):
    """What the means of the largest effect leave of one column."""

    means: Array
    squares: float
    sums_of_largest: Array  # mere rounding, but the equations have no solution without it
    sums_of_others: Array


class Absorber:
    """For one set of fixed effects. It sorts the rows once, and then serves any columns and weights."""

    def __init__(self, effects: Sequence[Groups]) -> None:
        self.effects = list(effects)
        self._position = int(np.argmax([effect.count for effect in effects]))
        self._largest = effects[self._position]
        others = [effect for position, effect in enumerate(effects) if position != self._position]
        self._bounds = np.cumsum([0, *(effect.count for effect in others)])
        self._levels = np.empty((len(self._largest.codes), len(others)), np.uint32)
        for position, effect in enumerate(others):
            np.add(effect.codes, self._bounds[position], out=self._levels[:, position], casting="unsafe")
        self._layout = Layout.of(self._largest, self._levels, int(self._bounds[-1])) if others else None

    def within(self, columns: Sequence[Array] | Array, weights: Array) -> Array:
        """What the effects leave of the columns, shaped (rows, columns)."""
        within = np.empty((len(columns), len(weights)))
        self.absorb(columns, weights, out=within)
        return within.T

    def absorb(self, columns: Sequence[Array] | Array, weights: Array, out: Sequence[Array] | Array) -> Absorbed:
        """Of one or more columns, given one by one, as `X.T` gives them. What is left of each goes into `out`.

        When the weights change a little, what was left earlier gives the same answer as the columns, in fewer steps.
        """
        vectors = [for_kernel(column) for column in columns]
        weights = for_kernel(weights)
        sizes = self._largest.sizes(weights)
        inverse_sizes = inverse_or_zero(sizes)
        centred = threads.each(lambda column: self._centre(column, weights, inverse_sizes), vectors)
        solution = self._solve(centred, weights, inverse_sizes)
        of_largest = for_kernel(solution.largest.T)
        of_others = for_kernel(solution.others.T)

        def subtract(rows: slice) -> Array:
            codes = self._largest.codes[rows]
            levels = self._levels[rows]
            left = np.empty(len(codes))
            squares = np.empty(len(vectors))
            for j, column in enumerate(vectors):
                squares[j] = _subtract(
                    column[rows], weights[rows], codes, levels, centred[j].means, of_largest[j], of_others[j], left
                )
                out[j][rows] = left
            return squares

        norms = np.sqrt(np.sum(threads.each(subtract, blocks(len(weights), _BLOCK_ROWS)), axis=0))
        means = np.column_stack([column.means for column in centred])
        effects = np.split(solution.others, self._bounds[1:])[:-1]
        effects.insert(self._position, means + solution.largest)
        squares = np.array([column.squares for column in centred])
        noise = _SOLVER_ERROR * np.sqrt(squares) + _ROUNDING * np.sqrt(squares + sizes @ means**2)
        return Absorbed(effects=effects, norms=norms, noise=noise, converged=solution.converged)

    def _centre(self, column: Array, weights: Array, inverse_sizes: Array) -> _Centred:
        means = self._largest.totals(column[:, None], weights)[:, 0] * inverse_sizes
        of_largest = np.zeros(len(means))
        of_others = np.zeros(self._bounds[-1])
        squares = _add_centred(column, weights, self._largest.codes, self._levels, means, of_largest, of_others)
        return _Centred(means=means, squares=squares, sums_of_largest=of_largest, sums_of_others=of_others)

    def _solve(self, centred: list[_Centred], weights: Array, inverse_sizes: Array) -> Solution:
        of_largest = np.column_stack([column.sums_of_largest for column in centred])
        of_others = np.column_stack([column.sums_of_others for column in centred])
        if self._layout is None:
            return Solution(largest=of_largest * inverse_sizes[:, None], others=of_others, converged=True)
        system = ReducedSystem(self._layout, weights, inverse_sizes)
        allowed = _TOLERANCE**2 * np.array([column.squares for column in centred])

        def solve(block: slice) -> Solution:
            return system.solve(*(_as_lanes(part[..., block]) for part in (of_largest, of_others, allowed)))

        solutions = threads.each(solve, blocks(len(centred), DOUBLES))
        return Solution(
            largest=np.hstack([solution.largest for solution in solutions])[:, : len(centred)],
            others=np.hstack([solution.others for solution in solutions])[:, : len(centred)],
            converged=all(solution.converged for solution in solutions),
        )

    def are_estimable(self, levels: Sequence[Array]) -> Array:
        """Whether the rows settle the sum of the effects at each new row, which has these levels, or -1 if unseen.

        They do not for a worker and a firm that no chain of moves connects.
        """
        are_seen = np.logical_and.reduce([codes >= 0 for codes in levels])
        return are_seen & (np.abs(sum_at(self._null_direction, levels)[:, 0]) < _SAME_SUM)

    @cached_property
    def _null_direction(self) -> list[Array]:
        """A random change of the effects that changes no row: random effects, less those found from their sums."""
        generator = np.random.default_rng(0)
        drawn = [generator.normal(size=(effect.count, 1)) for effect in self.effects]
        sums = sum_at(drawn, [effect.codes for effect in self.effects])
        found = self.absorb(sums.T, np.ones(len(sums)), out=np.empty_like(sums.T)).effects
        return [one - other for one, other in zip(drawn, found, strict=True)]


def sum_at(effects: Sequence[Array], levels: Sequence[Array]) -> Array:
    """The sum of the effects at rows that have these levels."""
    return np.sum([values[codes] for values, codes in zip(effects, levels, strict=True)], axis=0)


def _as_lanes(values: Array) -> Array:
    """With the last axis filled out to a whole vector."""
    lanes = np.zeros((*values.shape[:-1], DOUBLES))
    lanes[..., : values.shape[-1]] = values
    return lanes


@kernel
def _add_centred(
    column: Array, weights: Array, codes: Array, levels: Array, means: Array, of_largest: Array, of_others: Array
) -> float:
    """Add the centred column to the sums of every level, and return its sum of squares."""
    squares = 0.0
    for i in range(len(column)):
        centred = column[i] - means[codes[i]]
        weighted = weights[i] * centred
        squares += weighted * centred
        of_largest[codes[i]] += weighted
        for effect in range(levels.shape[1]):
            of_others[levels[i, effect]] += weighted
    return squares


@kernel
def _subtract(
    column: Array,
    weights: Array,
    codes: Array,
    levels: Array,
    means: Array,
    largest: Array,
    others: Array,
    within: Array,
) -> float:
    """Returns the sum of squares that is left. The means go first and alone, since they can be far the largest."""
    squares = 0.0
    for i in range(len(column)):
        left = (column[i] - means[codes[i]]) - largest[codes[i]]
        for effect in range(levels.shape[1]):
            left -= others[levels[i, effect]]
        within[i] = left
        squares += weights[i] * left * left
    return squares
