"""What a feature step is, and what it may learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.methods.state import indexes_into, require
from leastwise.options import FORMS
from leastwise.runtime.arrays import Array, Ints, for_kernel
from leastwise.runtime.cache import Cache
from leastwise.runtime.long_tables import columns_with_gaps, each_column
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import Column
from leastwise.table.columns.texts import NO_TEXTS, Texts
from leastwise.table.wild import Range

# The kinds of built columns: whole numbers that come round, such as months, and any other numbers.
CYCLE, BUILT = "cycle", "built"
# No step makes a feature of this kind of column, since predictions must be in proportion to it.
EXPOSURE = "exposure"

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Columns:
    """Training rows without their targets: the table's own columns, and after them any that steps have built."""

    columns: Sequence[Column]
    values: Array
    limits: Range  # a value outside them counts as the nearer one
    # Nothing is built from a column that was given a direction, or predictions could go against it.
    is_directed: Array
    ranges: Range
    has_gaps: Array
    texts: Texts

    @classmethod
    def of(
        cls, columns: Sequence[Column], values: Array, limits: Range, is_directed: Array, texts: Texts = NO_TEXTS
    ) -> Self:
        return cls(
            columns=columns,
            values=values,
            limits=limits,
            is_directed=is_directed,
            ranges=Range.of(values),
            has_gaps=columns_with_gaps(values),
            texts=texts,
        )

    def of_kind(self, *kinds: str) -> Array:
        """A flag for each column."""
        return np.array([column.kind in kinds for column in self.columns], bool)

    def free(self, *kinds: str) -> Array:
        """The positions of the columns of these kinds that others may be built from."""
        return np.flatnonzero(self.of_kind(*kinds) & ~self.is_directed)

    def codes(self, source: int) -> Array:
        return self.values[:, source].astype(np.intp)

    def present(self, source: int) -> Array:
        """The column without its gaps, and within its limits."""
        values = self.values[:, source]
        return np.clip(values[~np.isnan(values)], self.limits.low[source], self.limits.high[source])

    def summaries(self, summarise: Callable[[Array], Summary], sources: Array) -> list[Summary]:
        """Of what is `present` in each of these columns."""
        return each_column(lambda source: summarise(self.present(source)), sources, len(self.values))


@dataclass(frozen=True)
class Target:
    y: Array
    weights: Array
    seed: int = 0  # for cross-fitting
    groups: Array | None = None  # of rows that cross-fitting must keep together, since new rows will be of new groups
    keeps_rows: bool = True  # whether the model may hold anything that is particular to one training row
    cache: Cache = field(default_factory=Cache)  # for what several builders learn from it

    def take(self, rows: Array | slice) -> "Target":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], groups=groups, cache=Cache())

    def folds(self, count: int) -> Array:
        """For cross-fitting: a fold for each row."""
        random = np.random.default_rng(self.seed)
        if self.groups is None or not np.ptp(self.groups):
            return random.permutation(len(self.y)) % count
        groups, group_of_row = np.unique(self.groups, return_inverse=True)
        return random.permutation(len(groups))[group_of_row] % count


class Learned(NamedTuple):
    """A step that uses the target also gives the training rows' features, each made without that row's target."""

    step: "Step"
    cross_fitted: Array | None = None


@dataclass(frozen=True)
class Step(Stored):
    """Makes features of one kind, for all the columns that need them. It is saved with a model."""

    sources: Ints  # the column of each feature, or the first of its columns

    # If its results are not yet features but further columns, which the other steps encode: their kind.
    builds: ClassVar[str | None] = None
    # If it is a builder that is used only where validation shows it to help: what the user is told that it adds.
    extra: ClassVar[str | None] = None
    # Whether its columns are made of other rows' targets, and so have to be cross-fitted.
    uses_target: ClassVar[bool] = False
    # Whether it picks its columns from many candidates, so that the user is told which.
    names_its_picks: ClassVar[bool] = False
    needs_sketch: ClassVar[bool] = False
    is_for_trees: ClassVar[bool] = False  # whether other methods can make the like, and are only slowed by its columns
    holds_rows: ClassVar[bool] = False
    forms: ClassVar[tuple[str, ...]] = FORMS  # in which it can be exported
    makes_indicators: ClassVar[bool] = False
    # Whether a feature rises with its column, so that a direction given for the column holds for the feature.
    keeps_order: ClassVar[bool] = False

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        """With the features that these rows need, but nothing learned. This is quick, and gives the width.

        A builder serves every encoding alike. If only learning can tell its columns, it gives stand-ins for them.
        """
        raise NotImplementedError

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        return Learned(self)

    def write(self, values: Array, places: Array, out: Array) -> None:
        """Put each row's features into the columns `places` of `out`."""
        raise NotImplementedError

    def results(self, values: Array) -> Array:
        """The features by themselves."""
        out = np.empty((len(values), len(self)))
        if len(self):
            self.write(for_kernel(values), np.arange(len(self), dtype=np.int32), out)
        return out

    def build(self, values: Array, texts: Texts) -> Array:
        """A builder's results. It may also read the strings that the rows' codes stand for."""
        return self.results(values)

    @classmethod
    def together(cls, builders: Sequence[Self]) -> Callable[[Array, Texts], list[Array]]:
        """What gives the results of several builders of this kind, such as those of a blend's folds, in one call."""
        return lambda values, texts: [builder.build(values, texts) for builder in builders]

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        raise NotImplementedError

    def definition(self, feature: int, columns: Sequence[Column], had_gaps: bool) -> list[str]:
        """What a reader needs in order to work this feature by hand."""
        return []

    def convention(self, feature: int) -> str | None:
        """As `definition`, but it holds for many features, and is said once."""
        return "[condition] is 1 if it holds, and 0 if not." if self.makes_indicators else None

    @property
    def holds_codes(self) -> Array:
        """For each feature, whether its values stand for levels."""
        return np.zeros(len(self), np.bool_)

    def __len__(self) -> int:
        return len(self.sources)

    def check(self, n_columns: int) -> None:
        """Raise `ModelFileError` unless `write` is safe on rows of `n_columns`: kernels check no bounds."""
        require(self.sources.ndim == 1 and indexes_into(self.sources, n_columns), "feature columns")

    def _require_one_each(self, *arrays: Array) -> None:
        require(all(array.shape == self.sources.shape for array in arrays), "feature step")


def as_sources(positions: Sequence[int] | Array) -> Array:
    return np.array(positions, np.int32)
