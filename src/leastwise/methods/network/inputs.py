"""How columns become a network's inputs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.network.waves import NO_WAVES, PHASES, Band, WaveArrays, Waves, apply_waves
from leastwise.methods.rounding import constant_columns
from leastwise.methods.state import indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, for_kernel, round_up
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.long_tables import row_blocks
from leastwise.runtime.sampling import sample_of
from leastwise.runtime.stored import Stored
from leastwise.runtime.tiles import TILE_ROWS

_FAR = 1e18  # in place of no bound: its square is still finite in single precision
_LEAST_REACH = 3  # standard deviations beyond the training range
_SOFT_LIMIT = 3  # what a smoothly clipped column tends to
_RAMPS_LENGTH = 1.5  # of the vector of a column's ramps, however many they are
_ROWS_FOR_QUANTILES = 20_000


class _Shape(NamedTuple):
    """An input is v / sqrt(1 + softness v²), where v is (its column - origin) * slope, held within low and high."""

    origin: float
    slope: float
    low: float
    high: float
    softness: float


ORIGIN, SLOPE, LOW, HIGH, SOFTNESS = range(len(_Shape._fields))
_SMOOTH_CLIP = _Shape(origin=0.0, slope=1.0, low=-_FAR, high=_FAR, softness=1 / _SOFT_LIMIT**2)


@dataclass(frozen=True)
class Inputs(Stored):
    source: Ints  # the column that each input comes from
    shapes: Floats  # a row for each field of `_Shape`, and a column for each input
    waves: Waves | None = None  # which the last inputs then pass through

    @classmethod
    def standardised(cls, X: Array, weights: Array, bounded: bool) -> "Inputs":
        """If `bounded`, a value counts as lying at most one training range outside that range."""
        centre, spread = weighted.mean_and_spread(X, weights)
        low = (X.min(axis=0) - centre) / spread
        high = (X.max(axis=0) - centre) / spread
        # Nothing trains a constant column's weights away from their random start, so it gets no room to move.
        reach = np.where(constant_columns(X), 0, np.maximum(high - low, _LEAST_REACH)) if bounded else _FAR

        shapes = np.zeros((len(_Shape._fields), X.shape[1]))
        shapes[ORIGIN] = centre
        shapes[SLOPE] = 1 / spread
        shapes[LOW] = low - reach
        shapes[HIGH] = high + reach
        return cls(source=np.arange(X.shape[1], dtype=np.int32), shapes=shapes)

    @classmethod
    def embedded(cls, X: Array, ramps: int, band: Band | None, random: np.random.Generator) -> "Inputs":
        """Each column, already scaled, is clipped smoothly, and also cut into about `ramps` pieces at its quantiles.

        The pieces let a first layer bend each column as sharply as a tree would. A `band` adds waves.
        """
        source = list(range(X.shape[1]))
        shapes = [_SMOOTH_CLIP for _ in source]
        sample = np.sort(sample_of(X, _ROWS_FOR_QUANTILES), axis=0)
        if ramps:
            for column, values in enumerate(sample.T):
                for ramp in _ramps_between(_knots(values, ramps, random)):
                    source.append(column)
                    shapes.append(ramp)

        waves = None
        if band:
            # Any function of a column with two values is a line.
            can_bend = np.flatnonzero(np.count_nonzero(np.diff(sample, axis=0), axis=0) > 1)
            waves = Waves.drawn(band, len(can_bend), random)
            source.extend(can_bend.repeat(band.count * len(PHASES)))
            shapes.extend([_SMOOTH_CLIP] * len(waves))
        return cls(source=np.array(source, np.int32), shapes=np.array(shapes).T.copy(), waves=waves)

    def widened(self, X: Array) -> "Inputs":
        """Standardised inputs with the same scaling, and bounds that also allow for these rows."""
        shapes = self.shapes.copy()
        low = (X.min(axis=0) - shapes[ORIGIN]) * shapes[SLOPE]
        high = (X.max(axis=0) - shapes[ORIGIN]) * shapes[SLOPE]
        shapes[LOW] = np.minimum(shapes[LOW], low)
        shapes[HIGH] = np.maximum(shapes[HIGH], high)
        return Inputs(source=self.source, shapes=shapes)

    @property
    def n_columns(self) -> int:
        return int(self.source.max()) + 1

    @property
    def width(self) -> int:
        """The number of inputs, with their padding."""
        return round_up(len(self.source), TILE_ROWS)

    def __call__(self, X: Array, room: Array | None = None) -> Array:
        """They are written into the first rows of `room`, if there is any."""
        out = np.empty((X.shape[0], self.width), np.float32) if room is None else room[: X.shape[0]]
        # Where inputs start and stop being soft: most are ramps, which need no root.
        is_soft = np.concatenate([[False], self.shapes[SOFTNESS] != 0, [False]])
        (edges,) = np.nonzero(is_soft[1:] != is_soft[:-1])
        soft_runs = edges.reshape(-1, 2)
        waves = self.waves or NO_WAVES

        def write(rows: slice) -> None:
            gathered = np.empty(len(self.source))
            _write_inputs(for_kernel(X[rows]), self.source, self.shapes, soft_runs, waves.arrays, gathered, out[rows])

        threads.each(write, row_blocks(*out.shape))
        return out

    def check(self, n_columns: int) -> None:
        require(self.source.ndim == 1 and len(self.source), "network inputs")
        require(self.shapes.shape == (len(_Shape._fields), len(self.source)), "network inputs")
        require(indexes_into(self.source, n_columns), "network inputs")
        if self.waves is not None:
            self.waves.check(len(self.source))


def _knots(ordered: Array, ramps: int, random: np.random.Generator) -> Array:
    """A column's few values, or its quantiles. A random shift lets networks bend in different places."""
    distinct = np.unique(ordered)
    if len(distinct) <= ramps + 1:
        return distinct
    inner_levels = (np.arange(ramps - 1) + 0.5 + random.random()) / ramps
    levels = np.concatenate([[0], inner_levels, [1]])
    positions = np.rint(levels * (len(ordered) - 1)).astype(int)
    return np.unique(ordered[positions])


def _ramps_between(knots: Array) -> list[_Shape]:
    count = len(knots) - 1
    if count < 2:  # a single ramp would only repeat the column
        return []
    height = _RAMPS_LENGTH / np.sqrt(count)
    return [
        _Shape(origin=(left + right) / 2, slope=2 * height / (right - left), low=-height, high=height, softness=0.0)
        for left, right in pairwise(knots)
    ]


@kernel
def _write_inputs(
    X: Array, source: Array, shapes: Array, soft_runs: Array, waves: WaveArrays, gathered: Array, out: Array
) -> None:
    """A row's values are `gathered` first, so that the arithmetic vectorises."""
    origins, slopes = shapes[ORIGIN], shapes[SLOPE]
    lows, highs = shapes[LOW], shapes[HIGH]
    n_inputs = len(source)
    for i in range(len(X)):
        for j in range(n_inputs):
            gathered[j] = X[i, np.uint32(source[j])]
        inputs = out[i]
        for j in range(n_inputs):
            inputs[j] = min(max((gathered[j] - origins[j]) * slopes[j], lows[j]), highs[j])
        for run in range(len(soft_runs)):
            start, stop = soft_runs[run, 0], soft_runs[run, 1]
            _soften(inputs[start:stop], shapes[SOFTNESS, start:stop])
        apply_waves(waves, inputs[n_inputs - len(waves.heights) : n_inputs])
        for j in range(n_inputs, len(inputs)):
            inputs[j] = 0


@step
def _soften(values: Array, softness: Array) -> None:
    for j in range(len(values)):
        values[j] /= np.sqrt(np.float32(1) + np.float32(softness[j]) * values[j] * values[j])
