"""What a method is given to learn from: a fold's training rows, whether they are held or streamed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from leastwise.features.encoder import Encoder
from leastwise.features.history.columns import Leading
from leastwise.features.step import Step
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.links import LINKS
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.families.tweedie import POISSON
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import Rows
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.model.target import PLAIN, SMOOTHED, Anchor, TargetScale
from leastwise.runtime.arrays import Array

if TYPE_CHECKING:
    from leastwise.study.in_memory import FoldInMemory


@dataclass(frozen=True)
class Conditions:
    """What a fit must keep to, whatever its rows."""

    family: Family
    seed: int
    directions: Array  # for each column, 1 if predictions must not fall as it rises, -1 for the reverse, or 0
    time_column: int | None = None
    exposure: int | None = None  # the position of its column
    is_guarded: bool = False  # whether the fit may join a blend, which one wild prediction would spoil
    keeps_rows: bool = True  # whether the model may hold training rows
    is_final: bool = False  # whether it is of all the rows, and will be saved
    past: Leading | None = None  # where the columns of history are, in a forecast

    def scale_named(self, name: str) -> TargetScale:
        if self.past is None:
            return TargetScale(name=name, exposure=self.exposure)
        shift = self.past.smoothing if name == SMOOTHED else None
        return TargetScale(name=name, anchor=Anchor(level=self.past.level, unit=self.past.unit, shift=shift))


@dataclass(frozen=True)
class Extras:
    """The optional builders that a fit uses, and the scale of the target that they learn from."""

    kinds: tuple[type[Step], ...] = ()
    scale: str = PLAIN


NO_EXTRAS = Extras()


class Block(NamedTuple):
    X: Array
    y: Array
    weights: Array


class BinnedRows(NamedTuple):
    bins: Bins
    codes: Array
    y: Array
    weights: Array


class FoldData(Protocol):
    """In one encoding, with the target on one scale. Each summary is made once, and shared by all methods."""

    @property
    def conditions(self) -> Conditions: ...

    @property
    def sample(self) -> "FoldInMemory":
        """The rows that are held: all of them, unless they are streamed."""

    @property
    def count(self) -> int:
        """Of all the rows."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def is_wide(self) -> bool:
        """Whether there are more features than rows. Then the rows are all held, and smaller than their moments."""

    @property
    def moments(self) -> Moments: ...

    @property
    def mean_target(self) -> float: ...

    @property
    def binned(self) -> BinnedRows: ...

    def rows(self, width: int = 0) -> Rows:
        """`width` is the number of columns that a row takes up while it is summarised, if that is more than it has."""

    def blocks(self) -> Iterable[Block]:
        """One pass over the rows."""

    def held_out_deviances(self, path: Path) -> Array | None:
        """At each setting, summed over all the fold's test rows: only where those are too many to hold."""


def family_to_fit(data: FoldData) -> Family:
    """That whose deviance the method is to minimise. If it has a link, the method gives the linear predictor."""
    family = data.conditions.family
    if data.sample.scale.name in LINKS:
        return family if isinstance(family, LinkedFamily) else POISSON
    return NORMAL if isinstance(family, LinkedFamily) else family


def feature_directions(data: FoldData) -> Array:
    return data.encoder.directions(data.conditions.directions)
