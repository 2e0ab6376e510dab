"""Which pairs of columns to try next, and the component with which each starts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from leastwise.methods.additive.components import PAIR, Component, pair_component, side_of_pair
from leastwise.methods.additive.marginals import MIDDLE_RANK, Marginal
from leastwise.methods.additive.resolution import Resolution
from leastwise.methods.additive.screening import Screen, most_telling
from leastwise.methods.additive.smoother import Smoother
from leastwise.methods.additive.steps import find_step
from leastwise.runtime.arrays import Array

_MOST_COLUMNS = 40
_KNOTS_PER_ROOT_OF_ROWS, _LEAST_KNOTS = 1.2, 6


def pair_knots(rows: int, resolution: Resolution) -> int:
    return int(np.clip(_KNOTS_PER_ROOT_OF_ROWS * math.sqrt(rows), _LEAST_KNOTS, resolution.pair_knots))


class PairSearch:
    """`steps` are those of each column's own curve. `target` and `weights` rank the columns and their levels."""

    def __init__(
        self,
        marginals: Sequence[Marginal],
        steps: Mapping[int, list[Array]],
        target: Array,
        weights: Array,
        resolution: Resolution,
    ) -> None:
        possible = [one for one in marginals if not (one.is_category and one.values[-1] >= resolution.paired_levels)]
        self.marginals = most_telling(possible, _MOST_COLUMNS, target, weights)
        self.steps = steps
        self.target = target
        self.weights = weights
        self.n_knots = pair_knots(len(target), resolution)
        self.tried: list[tuple[Marginal, Marginal]] = []
        self._usual_sides: dict[Marginal, Component] = {}

    def next_pairs(self, smoother: Smoother, count: int) -> list[Component]:
        """The most promising, until so many have been tried. The smoother's last components are the earlier ones."""
        scores = self._scores_of_untried(smoother)
        chosen = sorted(scores, key=lambda pair: -scores[pair])[: count - len(self.tried)]
        components = [self._component(smoother, *pair, scores[pair]) for pair in chosen]
        self.tried += chosen
        return components

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.marginals, self.target, self.weights)

    def _scores_of_untried(self, smoother: Smoother) -> dict[tuple[Marginal, Marginal], float]:
        if len(self.marginals) < 2:
            return {}
        scores = self._screen.pairs(smoother.working.weights * smoother.residuals)
        numbered_pairs = combinations(enumerate(self.marginals), 2)
        by_pair = {(first, second): float(scores[i, j]) for (i, first), (j, second) in numbered_pairs}
        return {pair: score for pair, score in by_pair.items() if score > 0 and pair not in self.tried}

    def _component(self, smoother: Smoother, first: Marginal, second: Marginal, score: float) -> Component:
        """A variance that starts too high takes many rounds to fall, so it starts from what is known of it.

        The screen sees only a pair's broad shape. The latest pairs show how much detail there may be.
        """
        pair = pair_component(self._side(smoother, first, second), self._side(smoother, second, first))
        variance = min(max(score, self._latest_variance(smoother)), PAIR.starting_variance)
        return replace(pair, kind=PAIR._replace(starting_variance=variance))

    def _latest_variance(self, smoother: Smoother) -> float:
        """As a share of the noise: the median of the later half of the pairs."""
        if not self.tried:
            return math.inf
        n_later = math.ceil(len(self.tried) / 2)
        return float(np.median(smoother.variances[-n_later:])) / smoother.noise

    def _side(self, smoother: Smoother, marginal: Marginal, other: Marginal) -> Component:
        """It has the steps of its own curve, and any whose height depends on the other column."""
        steps = self.steps[marginal.column]
        if marginal.can_bend:
            ranks = np.nan_to_num(other.row_ranks(self.target, self.weights), nan=MIDDLE_RANK)
            contrast = (ranks - ranks.mean()) * smoother.residuals
            sides = find_step(marginal, contrast, smoother.working.weights)
            if sides is not None:
                return side_of_pair(marginal, self.n_knots, [*steps, sides], is_calm=other.is_category)
        if marginal not in self._usual_sides:  # pairs that share an axis share the rows' positions on it
            self._usual_sides[marginal] = side_of_pair(marginal, self.n_knots, steps)
        return self._usual_sides[marginal]
