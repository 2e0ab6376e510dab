"""A readable model as plain data: rounded text for a person, and every number in full for a program.

Its `inputs` are made of a row's columns, its equation, curves or rules make z of those, and `finish` makes the
prediction of z.
"""

import math
from dataclasses import dataclass, field

from leastwise.methods.additive.written import NamedCurve, NamedPair
from leastwise.runtime.stored import Stored

# The kinds of input.
VALUE, DAYS, LEVEL, GAP, BY_LEVEL = "value", "days", "level", "gap", "by level"
# The functions that lead from z back to the target.
IDENTITY, EXP, LOGISTIC, SQUARE = "identity", "exp", "logistic", "square"


@dataclass(frozen=True)
class ModelInput(Stored):
    """A number that is made of one column, or of one that is built, such as `month(sold)`."""

    name: str
    column: str
    kind: str
    # A value, or a date's days since 1970, is held within these. In an equation a gap counts as `fill`.
    low: float = -math.inf
    high: float = math.inf
    fill: float = math.nan
    level: str | None = None  # for which the input is 1, and otherwise 0
    by_level: dict[str, float] = field(default_factory=dict)
    unseen: float = 0.0  # for a level that `by_level` lacks


@dataclass(frozen=True)
class Equation(Stored):
    intercept: float
    coefficients: dict[str, float]


@dataclass(frozen=True)
class NumberTest(Stored):
    input: str
    above: float
    up_to: float
    takes_missing: bool


@dataclass(frozen=True)
class LevelTest(Stored):
    column: str
    levels: tuple[str, ...]
    is_negated: bool  # then every other level passes, even an unseen one


@dataclass(frozen=True)
class Rule(Stored):
    """For a row that passes all the tests, the tree gives this equation, held within `low` and `high`."""

    number_tests: tuple[NumberTest, ...]
    level_tests: tuple[LevelTest, ...]
    intercept: float
    coefficients: dict[str, float]
    low: float
    high: float


@dataclass(frozen=True)
class Finish(Stored):
    """The mean is factor * inverse(clip(z, low, high)) * exposure.

    Its odds are multiplied by `odds_factor`, and it is then held within `floor` and `ceiling`.
    """

    scale: str  # the link, or the transform of the target
    low: float
    high: float
    inverse: str
    factor: float
    exposure: str | None  # a column's name
    odds_factor: float
    floor: float
    ceiling: float


@dataclass(frozen=True)
class Description(Stored):
    """A readable model. A file from an earlier release has only its `method` and `lines`.

    z is the sum of the intercept, the coefficients times their terms, the curves, the pairs and the mean of the trees.
    """

    method: str
    lines: tuple[str, ...]
    rows: int | None = None  # that it learned from, unless it is the saved model
    rounding: float | None = None  # the most that the rounding of the lines moves z, within the training ranges
    inputs: tuple[ModelInput, ...] = ()
    intercept: float | None = None  # None also if the rules are too many to list
    coefficients: dict[str, float] = field(default_factory=dict)  # by an input's name, or a product's
    products: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the factors of a polynomial's terms
    rounded: Equation | None = None  # as it is written, with the terms that move z most first
    curves: tuple[NamedCurve, ...] = ()
    pairs: tuple[NamedPair, ...] = ()
    trees: tuple[tuple[Rule, ...], ...] = ()
    finish: Finish | None = None
    dropped: tuple[str, ...] = ()  # the columns that it does not use
