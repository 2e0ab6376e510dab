"""Perfect separation: a direction along which the deviance falls for ever, so that no finite fit is best."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import Rows
from leastwise.runtime.arrays import Array

# Newton's steps only tend to such a direction, so other rows may move by this share of the greatest move.
_SLACK = 1e-7
# A column is named if its part in the direction is this share of the greatest.
_NOTABLE_PART = 0.01
_MOST_NAMED = 5


@dataclass(frozen=True)
class Moves:
    """Of the linear predictor. A move is harmless if it is toward an end of the support where the row's target is."""

    greatest: float
    greatest_harmful: float

    @classmethod
    def of(cls, moves: Array, family: LinkedFamily, y: Array) -> "Moves":
        is_harmless = moves * end_of_support(family, y) > 0
        sizes = np.abs(moves)
        return cls(greatest=sizes.max(initial=0), greatest_harmful=sizes[~is_harmless].max(initial=0))

    def __add__(self, other: "Moves") -> "Moves":
        return Moves(
            greatest=max(self.greatest, other.greatest),
            greatest_harmful=max(self.greatest_harmful, other.greatest_harmful),
        )

    @property
    def run_off(self) -> bool:
        """Whether they could go on for ever."""
        return self.greatest_harmful < _SLACK * self.greatest


def separates(step: Linear, family: LinkedFamily, rows: Rows) -> bool:
    def summarise(X: Array, Y: Array, weights: Array) -> Moves:
        return Moves.of(step.predict(X) * (weights > 0), family, Y[:, 0])

    return rows.reduce(summarise).run_off


def end_of_support(family: LinkedFamily, y: Array) -> Array:
    """-1 for a target at the lower end, 1 at the upper, and otherwise 0. No finite predictor reaches an end."""
    return np.sign(y - family.inside(y))


def separation_error(step: Linear, problem: Moments | Rows, names: Sequence[str]) -> InputError:
    """`problem` gives the columns their units."""
    parts = np.abs(step.coef) * problem.spread[:-1] if isinstance(problem, Moments) else np.empty(0)
    return separation_by(parts, names)


def separation_by(parts: Array, names: Sequence[str]) -> InputError:
    """`parts` say how much each column moves the linear predictor."""
    notable = list(compress(names, parts > _NOTABLE_PART * parts.max(initial=0)))
    culprits = ", ".join(notable) if 0 < len(notable) <= _MOST_NAMED else "the columns"
    return InputError(
        f"Perfect separation: some rows whose targets are all 0 (or all 1, for shares) can be told from the rest by "
        f"{culprits}, so the best coefficients are infinite. Merge rare levels, drop a column, or use a method that "
        "has a penalty."
    )
