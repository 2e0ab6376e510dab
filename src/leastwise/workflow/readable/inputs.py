"""A readable model's features: what each is made of, and how far it ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.features.categories import LevelIndicators, TargetEncoding
from leastwise.features.encoder import Encoder, Feature
from leastwise.features.gaps import GapIndicators
from leastwise.features.step import Step
from leastwise.features.values import Values
from leastwise.model.description import BY_LEVEL, DAYS, GAP, LEVEL, VALUE, ModelInput
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import DATE, UNSEEN, Column, Schema
from leastwise.table.wild import Range
from leastwise.workflow.readable.rounding import Addend, rounded


@dataclass(frozen=True)
class Inputs:
    """Each field has an item for each feature."""

    records: list[ModelInput]
    ends: Range  # among the training rows
    had_gaps: Array

    @classmethod
    def of(cls, encoder: Encoder, schema: Schema, X: Array, had_gaps: Array) -> Self:
        """`X` is of rows that have every number's ends, but perhaps not every level. `had_gaps` is by column."""
        columns = encoder.columns(schema)
        records = [_record(feature, columns) for feature in encoder.features]
        low, high = np.nan_to_num(Range.of(X))
        for j, record in enumerate(records):
            if record.kind in (LEVEL, GAP):
                low[j], high[j] = 0, 1
            elif record.by_level:
                low[j], high[j] = min(record.by_level.values()), max(record.by_level.values())
        origins = encoder.origins(len(schema.columns))
        return cls(records=records, ends=Range(low=low, high=high), had_gaps=had_gaps[origins])

    @property
    def names(self) -> list[str]:
        return [record.name for record in self.records]

    def addend(self, feature: int, coefficient: float) -> Addend:
        return Addend(
            name=self.records[feature].name,
            coefficient=float(coefficient),
            least=float(self.ends.low[feature]),
            greatest=float(self.ends.high[feature]),
        )


def _record(feature: Feature, columns: Sequence[Column]) -> ModelInput:
    step, number = feature
    column = columns[feature.source]
    record = ModelInput(name=step.name(number, columns), column=column.name, kind=VALUE)
    if isinstance(step, LevelIndicators):
        return replace(record, kind=LEVEL, level=column.write(step.levels[number]))
    if isinstance(step, GapIndicators):
        return replace(record, kind=GAP)
    if isinstance(step, TargetEncoding):
        effects = step.effects[step.starts[number] : step.starts[number + 1]]
        return replace(record, kind=BY_LEVEL, by_level=_by_level(column, effects))
    if not isinstance(step, Values):
        return record
    low, high = float(step.low[number]), float(step.high[number])
    if step.are_codes[number]:
        codes = _by_level(column, np.arange(len(column.levels)))
        return replace(record, kind=BY_LEVEL, by_level=codes, unseen=float(np.clip(UNSEEN, low, high)))
    kind = DAYS if column.kind == DATE else VALUE
    return replace(record, kind=kind, low=low, high=high, fill=float(step.fills[number]))


def _by_level(column: Column, values: Array) -> dict[str, float]:
    return {column.write(code): float(value) for code, value in enumerate(values)}


def with_short_numbers(encoder: Encoder, allowances: Array) -> Encoder:
    """For its glossary: each feature's limits, fill and effects are rounded by that feature's allowance."""
    by_step = zip(encoder.steps, encoder.places_by_step, strict=True)
    return replace(encoder, steps=tuple(_short_step(step, allowances[places]) for step, places in by_step))


def _short_step(step: Step, allowances: Array) -> Step:
    if isinstance(step, Values):
        low, high, fills = (_each_rounded(values, allowances) for values in (step.low, step.high, step.fills))
        return replace(step, low=low, high=high, fills=fills)
    if isinstance(step, TargetEncoding):
        return replace(step, effects=_each_rounded(step.effects, np.repeat(allowances, np.diff(step.starts))))
    return step


def _each_rounded(values: Array, allowances: Array) -> Array:
    return np.array(list(map(rounded, values.tolist(), allowances.tolist())))
