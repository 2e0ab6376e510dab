"""Feature steps. Each gives its features side by side, as its `results` does."""

from functools import singledispatch

import numpy as np

from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import by_code, by_combination
from leastwise.exporting.limits import NotExportable
from leastwise.features import pairs
from leastwise.features.categories import LevelIndicators, TargetEncoding
from leastwise.features.components import Components
from leastwise.features.crosses import Crosses
from leastwise.features.dates import DateParts, part_of
from leastwise.features.encoder import Encoder, Zero
from leastwise.features.gaps import GapIndicators
from leastwise.features.relative import RelativeToLevels
from leastwise.features.scaling import LARGEST_SQUARE, NOT_STRAIGHTENED, ScaledValues
from leastwise.features.step import Step
from leastwise.features.values import Values
from leastwise.runtime.arrays import Array
from leastwise.table.columns.numbers import LARGEST


class Features:
    """Of the same rows by any encoder. Encoders and builders that members share are lowered once."""

    def __init__(self, raw: Array) -> None:
        self.raw = raw
        self._by_id: dict[int, Array] = {}

    def __call__(self, encoder: Encoder) -> Array:
        if id(encoder) not in self._by_id:
            values = np.hstack([self.raw, *map(self._built, encoder.builders)])
            by_step = np.hstack([results(step, values) for step in encoder.steps])
            self._by_id[id(encoder)] = by_step[:, np.argsort(encoder.places)]
        return self._by_id[id(encoder)]

    def _built(self, builder: Step) -> Array:
        if id(builder) not in self._by_id:
            self._by_id[id(builder)] = results(builder, self.raw)
        return self._by_id[id(builder)]


@singledispatch
def results(step: Step, values: Array) -> Array:
    raise NotExportable.of_kind(step)


@results.register
def _zero(step: Zero, values: Array) -> Array:
    return filled_like(values[:, step.sources], 0.0)


@results.register
def _values(step: Values, values: Array) -> Array:
    held = np.clip(values[:, step.sources], step.low, step.high)
    return held if np.isnan(step.fills).all() else np.where(np.isnan(held), step.fills, held)


@results.register
def _gap_indicators(step: GapIndicators, values: Array) -> Array:
    return np.isnan(values[:, step.sources]).astype(float)


@results.register
def _level_indicators(step: LevelIndicators, values: Array) -> Array:
    return np.where(values[:, step.sources] == step.levels, step.height, 0.0)


@results.register
def _target_encoding(step: TargetEncoding, values: Array) -> Array:
    return by_code(np.split(step.effects, step.starts[1:-1]), values[:, step.sources], otherwise=0.0)


@results.register
def _scaled_values(step: ScaledValues, values: Array) -> Array:
    held = np.clip(values[:, step.sources], step.low, step.high)
    is_straightened = step.widths != NOT_STRAIGHTENED
    x = (held - step.origins) / np.where(is_straightened, step.widths, 1)
    size = np.log(np.abs(x) + np.sqrt(np.minimum(x * x, LARGEST_SQUARE) + 1))
    straightened = np.where(is_straightened, np.where(x < 0, -size, size), held)
    scaled = np.clip((straightened - step.centres) * step.scales, -LARGEST, LARGEST)
    return np.where(np.isnan(held), 0.0, scaled)


@results.register
def _date_parts(step: DateParts, values: Array) -> Array:
    parts = zip(step.sources, step.parts, strict=True)
    return np.column_stack([part_of(values[:, source], part) for source, part in parts])


@results.register
def _components(step: Components, values: Array) -> Array:
    deviations = values[:, step.columns] - step.centres
    return np.where(np.isnan(deviations), 0.0, deviations) @ step.loadings


@results.register
def _pairs(step: pairs.Pairs, values: Array) -> Array:
    first, second = values[:, step.sources], values[:, step.others]
    above = np.maximum(first, 0) + step.offsets[step.sources]
    below = np.maximum(second, 0) + step.offsets[step.others]
    combined = np.log(above / below)
    others = {pairs.PRODUCT: first * second, pairs.DIFFERENCE: first - second, pairs.SUM: first + second}
    for operation, result in others.items():
        combined = np.where(step.operations == operation, result, combined)
    return np.clip(combined, -LARGEST, LARGEST)


@results.register
def _relative_to_levels(step: RelativeToLevels, values: Array) -> Array:
    for_unseen = [means[-1] for means in step.means]
    return values[:, step.sources] - by_code(step.means, values[:, step.categories], for_unseen)


@results.register
def _crosses(step: Crosses, values: Array) -> Array:
    effects = []
    for cross in step.crosses:
        if cross.combinations is None:
            raise NotExportable.of_kind(cross)
        effects.append(by_combination(values[:, cross.columns], cross.combinations, cross.effects, otherwise=0.0))
    return np.column_stack(effects)
