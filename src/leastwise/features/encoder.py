"""A table's rows turned into a method's features by a tuple of stored steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.features.step import BUILT, Step
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Ints, for_kernel
from leastwise.runtime.long_tables import row_blocks
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import DATE, Column, Schema
from leastwise.table.columns.texts import NO_TEXTS, Texts


@dataclass(frozen=True)
class Zero(Step):
    """The one feature of an encoding that would have none, so that every method has a column."""

    def write(self, values: Array, places: Array, out: Array) -> None:
        out[:, places] = 0

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        return "0"


class Feature(NamedTuple):
    """A feature or a built column: the step that makes it, and which of that step's results it is."""

    step: Step
    number: int

    @property
    def source(self) -> int:
        return int(self.step.sources[self.number])


@dataclass(frozen=True)
class Encoder(Stored):
    """The `builders` add columns that they make of the table's own. The `steps` then make features of all columns."""

    builders: tuple[Step, ...]
    steps: tuple[Step, ...]
    places: Ints  # where the steps' features stand, one step after another

    def __len__(self) -> int:
        return len(self.places)

    def __call__(self, raw: Array, texts: Texts = NO_TEXTS, built: dict[int, Array] | None = None) -> Array:
        """Encoders of one fold share their builders. `built` keeps those builders' columns for these rows."""
        own = for_kernel(raw)
        if not self.builders:
            return self.features_of(own)
        built = {} if built is None else built
        for builder in self.builders:
            if id(builder) not in built:
                built[id(builder)] = builder.build(own, texts)
        return self.features_of(np.hstack([own, *(built[id(builder)] for builder in self.builders)]))

    def features_of(self, values: Array) -> Array:
        """Of rows that have their built columns. Any further columns are ignored."""
        out = np.empty((len(values), len(self)))

        def write(rows: slice) -> None:
            for step, places in zip(self.steps, self.places_by_step, strict=True):
                step.write(values[rows], places, out[rows])

        threads.each(write, row_blocks(*out.shape))
        return out

    @cached_property
    def places_by_step(self) -> list[Array]:
        ends = np.cumsum([len(step) for step in self.steps])
        return np.split(self.places, ends[:-1])

    def _in_order(self, by_step: Sequence[Array]) -> Array:
        return np.concatenate(by_step)[np.argsort(self.places)]

    @cached_property
    def categorical(self) -> Array:
        """For each feature, whether its values stand for levels."""
        return self._in_order([step.holds_codes for step in self.steps])

    @cached_property
    def is_indicator(self) -> Array:
        return self._in_order([np.full(len(step), step.makes_indicators) for step in self.steps])

    def origins(self, n_columns: int) -> Array:
        """For each feature, the table's own column that it comes from."""
        sources = self._in_order([step.sources for step in self.steps])
        return column_origins(n_columns, self.builders)[sources]

    def directions(self, of_columns: Array) -> Array:
        """For each feature, 1 if predictions must not fall as it rises, -1 for the reverse, and otherwise 0."""
        with_built = np.append(of_columns, np.zeros(sum(map(len, self.builders)), np.int64))
        return self._in_order([with_built[step.sources] * step.keeps_order for step in self.steps])

    def names(self, schema: Schema) -> list[str]:
        columns = self.columns(schema)
        return [feature.step.name(feature.number, columns) for feature in self.features]

    def levels(self, schema: Schema) -> dict[int, list[str]]:
        """The names of the levels of each categorical feature."""
        columns = {j: schema.columns[self.features[j].source] for j in np.flatnonzero(self.categorical).tolist()}
        return {j: [level or "missing" for level in column.levels] for j, column in columns.items()}

    def glossary(self, schema: Schema, used: Array, had_gaps: Array) -> list[str]:
        """What a reader needs in order to work the `used` features by hand. `had_gaps` is by the table's columns."""
        columns = self.columns(schema)
        origins = self.origins(len(schema.columns))
        definitions: list[str] = []
        conventions: list[str | None] = []
        for j in np.flatnonzero(used):
            step, number = feature = self.features[j]
            definitions += step.definition(number, columns, had_gaps[origins[j]])
            conventions += [self._convention_of_column(schema, feature.source), step.convention(number)]
        return [*definitions, *filter(None, dict.fromkeys(conventions))]

    def _convention_of_column(self, schema: Schema, source: int) -> str | None:
        if source < len(schema.columns):
            return "days() counts from 1970-01-01." if schema.columns[source].kind == DATE else None
        built = list(_results_of(self.builders))[source - len(schema.columns)]
        return built.step.convention(built.number)

    @property
    def holds_rows(self) -> bool:
        return any(builder.holds_rows for builder in self.builders)

    @cached_property
    def features(self) -> list[Feature]:
        by_step = list(_results_of(self.steps))
        return [by_step[position] for position in np.argsort(self.places)]

    def columns(self, schema: Schema) -> list[Column]:
        """The table's own, and then those that are built."""
        built = [column for builder in self.builders for column in built_columns(schema.columns, builder)]
        return [*schema.columns, *built]

    def check(self, n_columns: int) -> None:
        for builder in self.builders:
            builder.check(n_columns)
        n_columns += sum(map(len, self.builders))
        require(self.steps, "encoder")
        for step in self.steps:
            step.check(n_columns)
        width = sum(map(len, self.steps))
        require(np.array_equal(np.sort(self.places), np.arange(width)), "order of features")


def _results_of(steps: Sequence[Step]) -> Iterator[Feature]:
    return (Feature(step=step, number=number) for step in steps for number in range(len(step)))


def built_columns(columns: Sequence[Column], builder: Step) -> list[Column]:
    return [Column(name=builder.name(number, columns), kind=builder.builds or BUILT) for number in range(len(builder))]


def column_origins(n_columns: int, builders: Sequence[Step]) -> Array:
    """For each column, given or built, the table's own column that it comes from."""
    return np.concatenate([np.arange(n_columns), *(builder.sources for builder in builders)])
