"""The parts that terms are summed from. Each has a prior of its own, whose variance is learned.

A number's curve is a line, a smooth bend, fine detail and any steps. Whichever the rows do not call for shrinks away.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.axes import Axis
from leastwise.methods.additive.banded import (
    BELOW,
    BELOW_LEFT,
    BELOW_RIGHT,
    ITSELF,
    N_DIAGONALS,
    NEXT,
    NEXT_BUT_ONE,
)
from leastwise.methods.additive.marginals import Marginal
from leastwise.runtime.arrays import Array

BEND_KNOTS = 20
# How many times the correlation between two knots falls by a factor e, from one end of an axis to the other.
_BEND_DECAYS, _DETAIL_DECAYS = 2.0, 60.0
# The same from one knot of a pair to the next, and across a step.
_PAIR_DECAY, _DECAY_AT_A_STEP = 0.13, 0.5
# A step that depends on a level raises its pair's variance, which would make the rest of each level's curve jagged.
_CALM_DECAY = 0.02
# A line goes on for this many ranges beyond each end of the training values, and is level from there.
_LINE_REACH = 2
_REMEMBERED_PRIORS = 64


class Kind(NamedTuple):
    starting_variance: float  # as a share of what is unexplained when it is added
    # It is left out unless it explains more than this many rows' noise. For a line, 2 is a t of about 2.
    least_strength: float


_LINE = Kind(starting_variance=1.0, least_strength=2.0)
_LEVELS = Kind(starting_variance=0.5, least_strength=2.0)
_BEND = Kind(starting_variance=0.05, least_strength=4.0)
_STEP = Kind(starting_variance=0.15, least_strength=4.0)
_DETAIL = Kind(starting_variance=0.005, least_strength=16.0)
PAIR = Kind(starting_variance=0.05, least_strength=6.0)


@dataclass(frozen=True, eq=False)
class Component:
    kind: Kind
    axes: tuple[Axis, ...]
    precision: Array  # the diagonals of the prior's inverse covariance, at a variance of one

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)


def linear_components(marginal: Marginal) -> list[Component]:
    """What a linear model has: a slope or an effect for each level, and an effect for gaps."""
    if marginal.is_category or len(marginal.values) == 1:
        return [_separate_effects(marginal.axis(marginal.knots(1)), _LEVELS)]
    components = [_line(marginal)]
    if marginal.gap_share:
        components.append(_separate_effects(marginal.axis(marginal.values[:1]), _LEVELS))
    return components


def _separate_effects(axis: Axis, kind: Kind) -> Component:
    return Component(kind=kind, axes=(axis,), precision=_independent(axis.size))


def _line(marginal: Marginal) -> Component:
    low, high = marginal.values[[0, -1]]
    reach = _LINE_REACH * (high - low)
    axis = marginal.axis(np.array([low - reach, high + reach]))
    length_in_deviations = (1 + 2 * _LINE_REACH) / marginal.spread
    # So that the variance is that of the line's values on the rows, as it is for the other kinds.
    return Component(kind=_LINE, axes=(axis,), precision=_independent(axis.size) * 2 / length_in_deviations**2)


def bend_component(marginal: Marginal) -> Component:
    axis = marginal.axis(marginal.knots(BEND_KNOTS))
    return Component(kind=_BEND, axes=(axis,), precision=_smooth(len(axis.knots)))


def step_component(marginal: Marginal, sides: Array) -> Component:
    """A jump between two neighbouring values."""
    return _separate_effects(marginal.axis(sides), _STEP)


def detail_component(marginal: Marginal, most_knots: int) -> Component:
    axis = marginal.axis(marginal.knots(most_knots))
    n_intervals = len(axis.knots) - 1
    precision = _rough(np.full(n_intervals, _DETAIL_DECAYS / n_intervals))
    return Component(kind=_DETAIL, axes=(axis,), precision=precision)


def side_of_pair(marginal: Marginal, most_knots: int, steps: list[Array], is_calm: bool = False) -> Component:
    """A column as one side of a pair, which may jump at these steps."""
    axis = marginal.axis(np.unique(np.concatenate([marginal.knots(most_knots), *steps])))
    if marginal.is_category or len(axis.knots) <= 2:
        return _separate_effects(axis, PAIR)
    is_step = np.isin(axis.knots[:-1], [below for below, _ in steps])
    decays = np.where(is_step, _DECAY_AT_A_STEP, _CALM_DECAY if is_calm else _PAIR_DECAY)
    return Component(kind=PAIR, axes=(axis,), precision=_rough(decays))


def pair_component(*sides: Component) -> Component:
    """Its prior is the Kronecker product of theirs. The shorter axis is the inner one, which keeps the band narrow."""
    inner, outer = sorted(sides, key=lambda side: side.shape)
    with_previous = np.roll(inner.precision[:, NEXT], 1)
    precision = np.empty((*outer.shape, *inner.shape, N_DIAGONALS))
    precision[..., ITSELF] = np.outer(outer.precision[:, ITSELF], inner.precision[:, ITSELF])
    precision[..., NEXT] = np.outer(outer.precision[:, ITSELF], inner.precision[:, NEXT])
    precision[..., BELOW_LEFT] = np.outer(outer.precision[:, NEXT], with_previous)
    precision[..., BELOW] = np.outer(outer.precision[:, NEXT], inner.precision[:, ITSELF])
    precision[..., BELOW_RIGHT] = np.outer(outer.precision[:, NEXT], inner.precision[:, NEXT])
    return Component(kind=PAIR, axes=(*outer.axes, *inner.axes), precision=precision.reshape(-1, N_DIAGONALS))


def _independent(size: int) -> Array:
    precision = np.zeros((size, N_DIAGONALS))
    precision[:, ITSELF] = 1
    return precision


def _rough(decays: Array) -> Array:
    """An Ornstein-Uhlenbeck process over the knots, with this decay in each interval. A gap stands apart."""
    correlations = np.exp(-decays)
    innovations = 1 - correlations**2
    precision = _independent(len(decays) + 2)
    of_knots = precision[1:]
    of_knots[1:, ITSELF] = 1 / innovations
    of_knots[:-1, ITSELF] += correlations**2 / innovations
    of_knots[:-1, NEXT] = -correlations / innovations
    return precision


@lru_cache(_REMEMBERED_PRIORS)
def _smooth(n_knots: int) -> Array:
    """The rough prior with a penalty on second differences, which makes it nearly Matérn's of order 3/2."""
    decay = _BEND_DECAYS / (n_knots - 1)
    second_differences = np.diff(np.eye(n_knots), 2, axis=0)
    curvature = second_differences.T @ second_differences / (4 * decay**3)
    precision = _rough(np.full(n_knots - 1, decay))
    for offset in (ITSELF, NEXT, NEXT_BUT_ONE):
        precision[1 : n_knots + 1 - offset, offset] += np.diagonal(curvature, offset)
    return precision
