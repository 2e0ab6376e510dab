"""Learn an encoder from training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.features.categories import LevelIndicators, TargetEncoding
from leastwise.features.dates import DateParts
from leastwise.features.encoder import Encoder, Zero, built_columns, column_origins, with_built_columns
from leastwise.features.encoding import NO_FEATURES, Encoding
from leastwise.features.gaps import GapIndicators
from leastwise.features.scaling import ScaledValues
from leastwise.features.step import Columns, Learned, Step, Target, as_sources
from leastwise.features.values import Values
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.table.columns.schema import Schema
from leastwise.table.wild import Range

# Every kind of step. Those that build columns run in this order, and so stand the features of any one column.
STEPS: list[type[Step]] = [DateParts, GapIndicators, Values, ScaledValues, LevelIndicators, TargetEncoding]


class Encoded(NamedTuple):
    """An encoder and its training rows' features, none of which was made from its own row's target."""

    encoder: Encoder
    X: Array


def learn_encoder(
    encoding: Encoding, schema: Schema, raw: Array, target: Target, limits: Range | None = None
) -> Encoded:
    """Numbers and dates are held within `limits`."""
    table = _own_columns(schema, raw, limits)
    builders = []
    for kind in _kinds_of_step(encoding, builders=True):
        if len(chosen := kind.choose(table, encoding)):
            learned = chosen.learn(table, encoding, target)
            builders.append(learned.step)
            table = _widened(table, learned)

    learned_steps = [step.learn(table, encoding, target) for step in _chosen_steps(table, encoding)]
    steps = tuple(learned.step for learned in learned_steps)
    encoder = Encoder(builders=tuple(builders), steps=steps, places=_places(len(schema.columns), builders, steps))
    if _changes_nothing(encoder, table):
        return Encoded(encoder=encoder, X=raw)

    X = encoder.features_of(table.values)
    for learned, places in zip(learned_steps, encoder.places_by_step, strict=True):
        if learned.cross_fitted is not None:
            X[:, places] = learned.cross_fitted
    return Encoded(encoder=encoder, X=X)


def count_features(encoding: Encoding, schema: Schema, raw: Array) -> int:
    """How many features the steps will make of these rows."""
    table = _own_columns(schema, raw, limits=None)
    for kind in _kinds_of_step(encoding, builders=True):
        if len(chosen := kind.choose(table, encoding)):
            table = _widened(table, Learned(chosen))
    return sum(map(len, _chosen_steps(table, encoding)))


def _changes_nothing(encoder: Encoder, table: Columns) -> bool:
    only, *others = encoder.steps
    return not (encoder.builders or others) and isinstance(only, Values) and only.changes_nothing(table)


def _kinds_of_step(encoding: Encoding, builders: bool) -> list[type[Step]]:
    if encoding == NO_FEATURES:
        return []
    return [kind for kind in STEPS if bool(kind.builds) == builders]


def _chosen_steps(table: Columns, encoding: Encoding) -> list[Step]:
    steps = [kind.choose(table, encoding) for kind in _kinds_of_step(encoding, builders=False)]
    return [step for step in steps if len(step)] or [Zero(sources=as_sources([0]))]


def _own_columns(schema: Schema, raw: Array, limits: Range | None) -> Columns:
    return Columns(columns=schema.columns, values=for_kernel(raw), limits=limits or _no_limits(raw.shape[1]))


def _no_limits(n_columns: int) -> Range:
    return Range(low=np.full(n_columns, -np.inf), high=np.full(n_columns, np.inf))


def _widened(table: Columns, learned: Learned) -> Columns:
    builder = learned.step
    if learned.cross_fitted is None:
        values = with_built_columns(table.values, builder)
    else:
        values = np.hstack([table.values, learned.cross_fitted])
    added = _no_limits(len(builder))
    return Columns(
        columns=[*table.columns, *built_columns(table.columns, builder)],
        values=values,
        limits=Range(low=np.append(table.limits.low, added.low), high=np.append(table.limits.high, added.high)),
    )


def _places(n_columns: int, builders: Sequence[Step], steps: Sequence[Step]) -> Array:
    """Features stand in the order of the table's columns, and those of a built column follow its origin's."""
    sources = np.concatenate([step.sources for step in steps])
    order = np.lexsort((sources, column_origins(n_columns, builders)[sources]))
    return np.argsort(order).astype(np.int32)
