"""Fit an additive model in stages: lines, their bends, steps and detail, and then more and more pairs."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.additive.bands import Stage, banded_model
from leastwise.methods.additive.components import (
    PAIR,
    Component,
    bend_component,
    detail_component,
    linear_components,
    step_component,
)
from leastwise.methods.additive.groups import for_new_groups
from leastwise.methods.additive.lanes import REAL
from leastwise.methods.additive.marginals import Marginal
from leastwise.methods.additive.model import Additive, Term
from leastwise.methods.additive.pairs import PairSearch
from leastwise.methods.additive.resolution import FINEST, Resolution
from leastwise.methods.additive.screening import most_telling
from leastwise.methods.additive.smoother import Smoother
from leastwise.methods.additive.steps import find_step
from leastwise.methods.additive.terms import in_order, model_of, monotone
from leastwise.methods.additive.working import Working
from leastwise.methods.families.family import Family
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

MOST_PAIRS = 32  # unless the user asks for more

# Rounds of learning the variances, after each kind of component is added.
_LINEAR_ROUNDS, _BEND_ROUNDS, _STEP_ROUNDS, _DETAIL_ROUNDS, _PAIR_ROUNDS = 2, 2, 1, 3, 3
_MOST_STEPS = 3  # in one curve
# With more columns than this for its rows, a table keeps those that show the most alone.
_ROWS_PER_COLUMN, _LEAST_COLUMNS = 3, 10


@dataclass(frozen=True, kw_only=True)
class Recipe:
    family: Family
    categorical: Array  # for each column, whether its values are the codes of levels
    directions: Array  # for each column, 1 if its curve must not fall, -1 for the reverse, or 0
    seed: int = 0
    most_columns: float = math.inf
    resolution: Resolution = FINEST
    smooth_columns: frozenset[int] = frozenset()  # whose curves get no steps and no detail
    group_column: int | None = None  # a category whose effects are fitted, and then left out of the model


class Sample(NamedTuple):
    X: Array
    y: Array
    weights: Array


def pair_counts(most: int) -> list[int]:
    """The stages of a path: none, and then doubling."""
    return sorted({0, most, *(2**power for power in range(most.bit_length()))})


def additive_path(rows: Sample, recipe: Recipe, most_pairs: int, with_bands: bool = False) -> Path:
    """Models of the linear predictor. Bands are worked out only for a state that is asked for."""
    fit = AdditiveFit(rows, recipe)
    counts = pair_counts(most_pairs)
    stages = [fit.stage()]
    for count in counts[1:]:
        stages.append(fit.stage() if fit.add_pairs(count) else stages[-1])
    plain = Path.of([stage.model for stage in stages], counts)
    if not with_bands:
        return plain
    return Path(settings=counts, state=lambda index: banded_model(stages[index], recipe.seed), shortcut=plain.predict)


class AdditiveFit:
    def __init__(self, rows: Sample, recipe: Recipe) -> None:
        self.recipe = recipe
        self.X = rows.X
        self.weights = rows.weights / rows.weights.mean()
        self.start = Working.start(recipe.family, rows.y, self.weights)
        self.smoother = Smoother(rows.X, self.start, np.random.default_rng(recipe.seed))
        self.marginals = {marginal.column: marginal for marginal in self._useful_marginals()}
        self.steps: dict[int, list[Array]] = {column: [] for column in self.marginals}
        self._has_run_dry = False  # whether several of the most promising pairs have come to nothing
        if self.marginals:
            self._fit_curves()

    def _useful_marginals(self) -> list[Marginal]:
        if np.ptp(self.start.y) == 0:
            return []
        marginals = threads.each(
            lambda column: Marginal.of(self.X, column, bool(self.recipe.categorical[column]), self.weights),
            range(self.X.shape[1]),
        )
        most = min(max(len(self.X) // _ROWS_PER_COLUMN, _LEAST_COLUMNS), self.recipe.most_columns)
        varying = [marginal for marginal in marginals if marginal.varies]
        return most_telling(varying, int(most), self.start.target, self.weights)

    def _fit_curves(self) -> None:
        marginals = list(self.marginals.values())
        linear = [component for marginal in marginals for component in linear_components(marginal)]
        self.smoother.add(linear)
        self.smoother.learn(_LINEAR_ROUNDS)

        numbers = [marginal for marginal in marginals if marginal.can_bend]
        if numbers:
            self.smoother.add([bend_component(marginal) for marginal in numbers])
            self.smoother.learn(_BEND_ROUNDS)
        if detailed := [marginal for marginal in numbers if marginal.column not in self.recipe.smooth_columns]:
            self._add_steps(detailed)
            # Detail comes last, or it would blur the steps.
            n_knots = self.recipe.resolution.curve_knots
            self.smoother.add([detail_component(marginal, n_knots) for marginal in detailed])
        self.smoother.learn(_DETAIL_ROUNDS)
        self.smoother.settle()

    def _add_steps(self, candidates: list[Marginal]) -> None:
        smoother = self.smoother
        for _ in range(_MOST_STEPS):
            found = threads.each(lambda one: find_step(one, smoother.residuals, smoother.working.weights), candidates)
            steps = {marginal: sides for marginal, sides in zip(candidates, found, strict=True) if sides is not None}
            if not steps:
                return
            for marginal, sides in steps.items():
                self.steps[marginal.column].append(sides)
            smoother.add([step_component(marginal, sides) for marginal, sides in steps.items()])
            smoother.learn(_STEP_ROUNDS)
            candidates = list(steps)

    def add_pairs(self, count: int) -> bool:
        """The most promising, until there are so many in all. Return whether any was worth a try."""
        pairs = [] if self._has_run_dry else self._pair_search.next_pairs(self.smoother, count)
        if not pairs:
            return False
        self.smoother.add(pairs)
        self.smoother.learn(_PAIR_ROUNDS)
        self.smoother.settle()
        _, strengths = self.smoother.means_and_strengths()
        self._has_run_dry = len(pairs) > 1 and strengths[-len(pairs) :].mean() <= PAIR.least_strength
        return True

    @cached_property
    def _pair_search(self) -> PairSearch:
        """Among the columns with no direction, since a pair could undo one."""
        free = [marginal for column, marginal in self.marginals.items() if not self.recipe.directions[column]]
        kept = [marginal for marginal in free if marginal.column != self.recipe.group_column]
        return PairSearch(kept, self.steps, self.start.target, self.weights, self.recipe.resolution)

    def stage(self) -> Stage:
        model = self._model()
        if self.recipe.group_column is not None:
            model = for_new_groups(model, self.recipe.group_column, self.X, self.start)
        return Stage(model=model, smoother=copy.copy(self.smoother))

    def _model(self) -> Additive:
        if not self.marginals:
            return Additive(intercept=self.smoother.intercept, terms=())
        free = self._model_from(self.smoother)
        directed = [term for term in free.terms if self._direction_of(term)]
        held = [monotone(curve, self._direction_of(curve)) for curve in directed]
        if all(one is other for one, other in zip(held, directed, strict=True)):
            return free
        return self._model_around(held, free.intercept)

    def _direction_of(self, part: Term | Component) -> int:
        """Only a curve can have one."""
        return int(self.recipe.directions[part.axes[0].column])

    def _model_around(self, held: list[Term], intercept: float) -> Additive:
        """The other columns take up what these curves had to give up."""
        others = [one for one in self.smoother.components if not self._direction_of(one)]
        if not others:
            return in_order(intercept, held)
        offset = Additive(intercept=0.0, terms=tuple(held)).predict(self.X)
        smoother = Smoother(self.X, self.smoother.working, np.random.default_rng(self.recipe.seed), offset)
        smoother.add(others)
        smoother.learn(_LINEAR_ROUNDS + _BEND_ROUNDS + _DETAIL_ROUNDS)
        smoother.settle()
        rest = self._model_from(smoother)
        return in_order(rest.intercept, [*held, *rest.terms])

    def _model_from(self, smoother: Smoother) -> Additive:
        values = smoother.split(smoother.values[:, REAL])
        means, strengths = smoother.means_and_strengths()
        is_kept = strengths > [component.kind.least_strength for component in smoother.components]
        kept = {one: values[one] for one, keep in zip(smoother.components, is_kept, strict=True) if keep}
        return model_of(kept, smoother.intercept + float(means[~is_kept].sum()), self.marginals)
