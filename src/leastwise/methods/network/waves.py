"""A periodic embedding: sines and cosines of columns, at fixed random frequencies."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Singles
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import multiply_add
from leastwise.runtime.stored import Stored

PHASES = np.array([0, np.pi / 2])  # a sine and a cosine

# Pi comes in two parts, so that its product with a whole number loses nothing to rounding.
_PI_HIGH = np.float32(3.140625)
_PI_LOW = np.float32(math.pi - 3.140625)
_INVERSE_PI = np.float32(1 / math.pi)
# The series of sin(x) / x in powers of x², the highest first. Within a quarter turn it is good to single precision.
_SINE_SERIES = tuple(np.float32((-1) ** power / math.factorial(2 * power + 1)) for power in range(5, -1, -1))


@dataclass(frozen=True)
class Band:
    """So many frequencies for each column, in radians for each unit of the scaled column."""

    count: int
    lowest: float
    highest: float


class WaveArrays(NamedTuple):
    """`Waves`, for a kernel."""

    frequencies: Array
    phases: Array
    heights: Array


@dataclass(frozen=True)
class Waves(Stored):
    """Each turns an input x into height * sin(frequency * x + phase)."""

    frequencies: Singles
    phases: Singles
    heights: Singles

    @classmethod
    def drawn(cls, band: Band, n_columns: int, random: np.random.Generator) -> "Waves":
        """Column by column, with one frequency from each equal part of the band on a log scale."""
        positions = (np.arange(band.count) + random.random((n_columns, band.count))) / band.count
        frequencies = band.lowest * (band.highest / band.lowest) ** positions
        # Quick waves are lower, so that the broad shape is learned first. A column's waves make a vector of length 1.
        squared_heights = 1 / frequencies
        squared_heights /= squared_heights.sum(axis=1, keepdims=True)
        return cls(
            frequencies=frequencies.repeat(len(PHASES)).astype(np.float32),
            phases=np.tile(PHASES, frequencies.size).astype(np.float32),
            heights=np.sqrt(squared_heights).repeat(len(PHASES)).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def arrays(self) -> WaveArrays:
        return WaveArrays(frequencies=self.frequencies, phases=self.phases, heights=self.heights)

    def check(self, n_inputs: int) -> None:
        require(self.frequencies.ndim == 1 and len(self) <= n_inputs, "network waves")
        require(self.frequencies.shape == self.phases.shape == self.heights.shape, "network waves")


NO_WAVES = Waves(*np.empty((len(WaveArrays._fields), 0), np.float32))


@step
def apply_waves(waves: WaveArrays, inputs: Array) -> None:
    for j in range(len(inputs)):
        inputs[j] = waves.heights[j] * _sine(waves.frequencies[j] * inputs[j] + waves.phases[j])


@step
def _sine(angle: np.float32) -> np.float32:
    """Unlike the library's, it vectorises. Each half turn changes the sign."""
    half_turns = np.rint(angle * _INVERSE_PI)
    rest = multiply_add(half_turns, -_PI_LOW, multiply_add(half_turns, -_PI_HIGH, angle))
    series = np.float32(0)
    for coefficient in _SINE_SERIES:
        series = multiply_add(series, rest * rest, coefficient)
    turns = half_turns * np.float32(0.5)
    return rest * series if turns == np.rint(turns) else -rest * series
