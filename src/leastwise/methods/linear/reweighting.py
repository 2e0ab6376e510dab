"""Iteratively reweighted least squares, with step halving. Any convex penalty can go with it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.expansion import Expansion, Glm, TallExpansion, WideExpansion
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.separation import separates
from leastwise.runtime import threads

# On a step's change to the linear predictor. That step is still taken, and Newton's method squares the error.
TOLERANCE = 1e-8
MOST_STEPS = 100

MOST_HALVINGS = 40
_SUFFICIENT_DECREASE = 0.1  # Armijo's rule: this share of what the slope promises
DEVIANCE_ROUNDING = 1e-11
# Steps below this size that no longer shrink are rounding errors.
_ROUNDING_STEP = 1e-6
# Separation is looked for, at the cost of a pass, once so many steps are taken and the last shrank by less than half.
_USUAL_STEPS = 4


class Ending(Enum):
    CONVERGED = auto()
    SEPARATED = auto()
    UNFINISHED = auto()


class Descent(NamedTuple):
    line: Linear
    last: Expansion  # about the line before the last step
    steps: int
    ending: Ending


@dataclass(frozen=True, kw_only=True)
class Reweighting:
    """A model, and the rows that it is fitted to."""

    glm: Glm
    rows: Rows
    is_wide: bool = False

    def expand(self, line: Linear) -> Expansion:
        """It takes a pass over the rows."""
        threads.checkpoint()
        if self.is_wide and isinstance(self.rows, ArrayRows):
            return WideExpansion.of(self.glm, self.rows, line)
        return TallExpansion.of(self.glm, self.rows, line)

    def step_toward(self, here: Expansion, goal: Linear) -> Expansion:
        """Halve the step until the objective falls. `goal` minimises the expansion plus the penalty.

        The slope and the penalty then gain at least the step's curvature between them (Lee, Sun and Saunders's
        proximal Newton method). So the penalty need not be known: it is enough that the rest of the change is less.
        """
        step = goal - here.line
        slope, curvature = here.slope(step), here.curvature(step)
        rounding = DEVIANCE_ROUNDING * (here.deviance + here.weight)
        for halvings in range(MOST_HALVINGS):
            length = 0.5**halvings
            there = self.expand(here.line.moved(step, length))
            beyond_slope = (there.deviance - here.deviance) / 2 + length * slope
            if beyond_slope <= (1 - _SUFFICIENT_DECREASE) * length * curvature + rounding:
                return there
        return here

    def descend(
        self,
        start: Expansion,
        solve: Callable[[Expansion], Linear],
        *,
        tolerance: float = TOLERANCE,
        most_steps: int = MOST_STEPS,
        can_separate: bool = False,
        refine: Callable[[Expansion, Linear], tuple[Linear, bool]] | None = None,
    ) -> Descent:
        """`solve` minimises an expansion plus the penalty. `refine` may improve on that, and says if it is done."""
        here, last_size = start, np.inf
        for steps in range(1, most_steps + 1):
            goal = solve(here)
            step = goal - here.line
            size = max(here.size(step), start.size(step))  # rows that run off to an end lose their weight
            is_slow = steps > _USUAL_STEPS and size > last_size / 2
            if can_separate and is_slow and separates(step, self.glm.family, self.rows):
                return Descent(line=goal, last=here, steps=steps, ending=Ending.SEPARATED)

            is_done = size <= tolerance or last_size <= size <= _ROUNDING_STEP
            if refine and not is_done:
                goal, is_done = refine(here, goal)
            if is_done:
                return Descent(line=goal, last=here, steps=steps, ending=Ending.CONVERGED)

            there = self.step_toward(here, goal)
            if there is here:
                break
            here, last_size = there, size
        return Descent(line=here.line, last=here, steps=steps, ending=Ending.UNFINISHED)
