"""Numbers for distances and networks: skewed columns are straightened, and all are standardised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import EXPOSURE, Columns, Learned, Step, Target, as_sources
from leastwise.features.values import held_within, quantity_name, varying_columns
from leastwise.runtime.arrays import Array, Floats
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.logarithm import log
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.numbers import LARGEST
from leastwise.table.columns.schema import CATEGORY, TEXT, Column

_SAMPLED_ROWS = 1000
# asinh((x - origin) / width) is straight within `width` of its origin, and a logarithm beyond. These widths are
# tried, as shares of the column's spread: about the median for two long tails, and about each end for one.
_WIDTH_AT_MEDIAN = 0.3
_WIDTHS_AT_AN_END = (1.0, 0.3, 0.1, 0.02)
NOT_STRAIGHTENED = 0.0
# In judging how far a shape is from a bell, excess kurtosis counts this much beside skewness.
_KURTOSIS_WEIGHT = 0.1
# A column stays as it is unless it is clearly skewed.
_LEAST_IMPROVEMENT = 0.5
_TIE_DIGITS = 6
# A rare flag would otherwise lie dozens of deviations from everything else.
_MOST_SCALED_RANGE = 10
LARGEST_SQUARE = 1e300
_TILE_ROWS = 64  # few enough to stay in the cache while their columns are taken in turn


class _Shape(NamedTuple):
    origin: float
    width: float
    centre: float
    scale: float


class _Parameters(NamedTuple):
    sources: Array
    low: Array
    high: Array
    origins: Array
    widths: Array
    centres: Array
    scales: Array


@dataclass(frozen=True)
class ScaledValues(Step):
    """A value is held within its limits, straightened, less its centre and times its scale. A gap is zero."""

    low: Floats
    high: Floats
    origins: Floats
    widths: Floats
    centres: Floats
    scales: Floats

    keeps_order = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        needed = ~table.of_kind(CATEGORY, TEXT, EXPOSURE) & varying_columns(table) & encoding.is_scaled
        sources = as_sources(np.flatnonzero(needed))
        return cls(
            sources=sources,
            low=table.limits.low[sources],
            high=table.limits.high[sources],
            origins=np.zeros(len(sources)),
            widths=np.full(len(sources), NOT_STRAIGHTENED),
            centres=np.zeros(len(sources)),
            scales=np.ones(len(sources)),
        )

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        shapes = table.summaries(_nearest_to_a_bell, self.sources)
        origins, widths, centres, scales = np.array(shapes).T.copy()
        return Learned(replace(self, origins=origins, widths=widths, centres=centres, scales=scales))

    @cached_property
    def _parameters(self) -> _Parameters:
        return _Parameters(**{name: getattr(self, name) for name in _Parameters._fields})

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_scaled(values, self._parameters, places, np.empty(_TILE_ROWS), out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return quantity_name(column)

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(*self._parameters)


def _nearest_to_a_bell(values: Array) -> _Shape:
    """Of the column itself and some inverse hyperbolic sines of it."""
    low, high = values.min(), values.max()
    sample = np.append(sample_of(values, _SAMPLED_ROWS), [low, high])
    origins = np.repeat([np.median(sample), low, high], [1, len(_WIDTHS_AT_AN_END), len(_WIDTHS_AT_AN_END)])
    widths = sample.std() * np.array([_WIDTH_AT_MEDIAN, *_WIDTHS_AT_AN_END, *_WIDTHS_AT_AN_END])
    straightened = np.arcsinh((sample - origins[:, None]) / widths[:, None])

    candidates = np.vstack([sample - low, straightened])
    centres = candidates.mean(axis=1)
    spreads = candidates.std(axis=1)
    distances = _distances_from_a_bell((candidates - centres[:, None]) / spreads[:, None])
    distances[0] -= _LEAST_IMPROVEMENT
    best = int(np.argmin(np.round(distances, _TIE_DIGITS)))

    scale = 1 / max(spreads[best], np.ptp(candidates[best]) / _MOST_SCALED_RANGE)
    if best == 0:
        return _Shape(origin=0.0, width=NOT_STRAIGHTENED, centre=centres[0] + low, scale=scale)
    return _Shape(origin=origins[best - 1], width=widths[best - 1], centre=centres[best], scale=scale)


def _distances_from_a_bell(standardised: Array) -> Array:
    squares = standardised * standardised
    skewness = (squares * standardised).mean(axis=1)
    excess_kurtosis = (squares * squares).mean(axis=1) - 3
    return np.abs(skewness) + _KURTOSIS_WEIGHT * np.maximum(excess_kurtosis, 0)


@step
def _arcsinh(x: float) -> float:
    """Quicker than the library's, which takes care over tiny values."""
    size = abs(x)
    logarithm = log(size + np.sqrt(min(x * x, LARGEST_SQUARE) + 1))
    return np.copysign(logarithm if size < np.inf else size, x)


@kernel
def _write_scaled(values: Array, learned: _Parameters, places: Array, scratch: Array, out: Array) -> None:
    """A column of a tile passes through `scratch`, where the arithmetic vectorises."""
    for start in range(0, len(values), len(scratch)):
        tile = values[start : start + len(scratch)]
        tile_out = out[start:]
        for feature in range(len(places)):
            source, place = np.uint32(learned.sources[feature]), np.uint32(places[feature])
            low, high = learned.low[feature], learned.high[feature]
            origin, width = learned.origins[feature], learned.widths[feature]
            centre, scale = learned.centres[feature], learned.scales[feature]
            for row in range(len(tile)):
                scratch[row] = held_within(tile[row, source], low, high)
            if width != NOT_STRAIGHTENED:
                for row in range(len(tile)):
                    scratch[row] = _arcsinh((scratch[row] - origin) / width)
            for row in range(len(tile)):
                scaled = 0.0 if np.isnan(scratch[row]) else (scratch[row] - centre) * scale
                scratch[row] = held_within(scaled, -LARGEST, LARGEST)
            for row in range(len(tile)):
                tile_out[row, place] = scratch[row]
