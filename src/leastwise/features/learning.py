"""Learn an encoder from training rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.features.categories import LevelIndicators, TargetEncoding
from leastwise.features.components import Components
from leastwise.features.crosses import Crosses
from leastwise.features.dates import DateParts, DayNumbers
from leastwise.features.encoder import Encoder, Zero, built_columns, column_origins
from leastwise.features.encoding import NATIVE, NO_FEATURES, Encoding
from leastwise.features.gaps import GapIndicators
from leastwise.features.pairs import Pairs
from leastwise.features.places import Places
from leastwise.features.relative import RelativeToLevels
from leastwise.features.scaling import ScaledValues
from leastwise.features.step import CYCLE, EXPOSURE, Columns, Step, Target, as_sources
from leastwise.features.text import TextMeasures
from leastwise.features.values import Values
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.long_tables import side_by_side
from leastwise.table.columns.schema import Column, Schema
from leastwise.table.columns.texts import NO_TEXTS, Texts
from leastwise.table.wild import Range

# Every kind of step. Builders run in this order, and so stand the features of any one column.
STEPS: list[type[Step]] = [
    DateParts,
    DayNumbers,
    Components,
    Pairs,
    RelativeToLevels,
    Crosses,
    Places,
    TextMeasures,
    GapIndicators,
    Values,
    ScaledValues,
    LevelIndicators,
    TargetEncoding,
]

_REACH = 1.0  # how many of its own ranges a built column may lie beyond the training range


class Encoded(NamedTuple):
    """An encoder and its training rows' features, none of which was made from its own row's target."""

    encoder: Encoder
    X: Array


class Built(NamedTuple):
    """A learned builder, and its columns for the training rows."""

    builder: Step
    values: Array


def own_columns(
    schema: Schema, raw: Array, limits: Range | None = None, directions: Array | None = None, texts: Texts = NO_TEXTS
) -> Columns:
    """Numbers and dates will be held within `limits`."""
    columns = list(schema.columns)
    if schema.exposure is not None:
        columns[schema.exposure] = replace(columns[schema.exposure], kind=EXPOSURE)
    return Columns.of(
        columns=columns,
        values=for_kernel(raw),
        limits=limits or _no_limits(raw.shape[1]),
        is_directed=np.zeros(raw.shape[1], bool) if directions is None else directions != 0,
        texts=texts,
    )


def extras_for(table: Columns) -> list[type[Step]]:
    """The optional builders that may be able to make something of these columns."""
    return [kind for kind in STEPS if kind.extra and len(kind.choose(table, NATIVE))]


def learn_builder(kind: type[Step], table: Columns, target: Target) -> Built:
    """Builders read only the table's own columns, so each is learned once, whichever others it is used with."""
    builder = kind.choose(table, NATIVE)
    cross_fitted = None
    if len(builder):
        builder, cross_fitted = builder.learn(table, NATIVE, target)
    return Built(builder=builder, values=builder.results(table.values) if cross_fitted is None else cross_fitted)


def learn_encoder(encoding: Encoding, table: Columns, target: Target, extras: Sequence[Built] = ()) -> Encoded:
    usual = [learn_builder(kind, table, target) for kind in _usual_builders(encoding)]
    built = [one for one in (*usual, *extras) if len(one.builder)]
    builders = tuple(one.builder for one in built)
    wider = _widened(table, built)

    learned_steps = [step.learn(wider, encoding, target) for step in _chosen_steps(wider, encoding)]
    steps = tuple(learned.step for learned in learned_steps)
    encoder = Encoder(builders=builders, steps=steps, places=_places(len(table.columns), builders, steps))
    if _changes_nothing(encoder, table):
        return Encoded(encoder=encoder, X=table.values)

    X = encoder.features_of(wider.values)
    for learned, places in zip(learned_steps, encoder.places_by_step, strict=True):
        if learned.cross_fitted is not None:
            X[:, places] = learned.cross_fitted
    return Encoded(encoder=encoder, X=X)


def count_features(encoding: Encoding, table: Columns) -> int:
    """How many features the steps will make of these rows, without any extras."""
    builders = [kind.choose(table, encoding) for kind in _usual_builders(encoding)]
    built = [Built(builder=builder, values=builder.results(table.values)) for builder in builders if len(builder)]
    return sum(map(len, _chosen_steps(_widened(table, built), encoding)))


def _changes_nothing(encoder: Encoder, table: Columns) -> bool:
    only, *others = encoder.steps
    return not (encoder.builders or others) and isinstance(only, Values) and only.changes_nothing(table)


def _usual_builders(encoding: Encoding) -> list[type[Step]]:
    return [] if encoding == NO_FEATURES else [kind for kind in STEPS if kind.builds and not kind.extra]


def _chosen_steps(table: Columns, encoding: Encoding) -> list[Step]:
    kinds = [] if encoding == NO_FEATURES else [kind for kind in STEPS if not kind.builds]
    steps = [kind.choose(table, encoding) for kind in kinds]
    return [step for step in steps if len(step)] or [Zero(sources=as_sources([0]))]


def _no_limits(n_columns: int) -> Range:
    return Range(low=np.full(n_columns, -np.inf), high=np.full(n_columns, np.inf))


def _widened(table: Columns, built: Sequence[Built]) -> Columns:
    if not built:
        return table
    columns = [column for one in built for column in built_columns(table.columns, one.builder)]
    values = side_by_side([one.values for one in built])
    limits = _limits_of_built(columns, values)
    return Columns.of(
        columns=[*table.columns, *columns],
        values=side_by_side([table.values, values]),
        limits=Range(low=np.append(table.limits.low, limits.low), high=np.append(table.limits.high, limits.high)),
        is_directed=np.append(table.is_directed, np.zeros(len(columns), bool)),
    )


def _limits_of_built(columns: Sequence[Column], values: Array) -> Range:
    """A builder reads cells as they are, so one wild cell could make a wilder column. A cycle cannot be wild."""
    limits = Range.of(values).widened(_REACH)
    is_free = np.array([column.kind == CYCLE for column in columns]) | np.isnan(limits.low)
    return Range(low=np.where(is_free, -np.inf, limits.low), high=np.where(is_free, np.inf, limits.high))


def _places(n_columns: int, builders: Sequence[Step], steps: Sequence[Step]) -> Array:
    """Features stand in the order of the table's columns, and those of a built column follow its origin's."""
    sources = np.concatenate([step.sources for step in steps])
    order = np.lexsort((sources, column_origins(n_columns, builders)[sources]))
    return np.argsort(order).astype(np.int32)
