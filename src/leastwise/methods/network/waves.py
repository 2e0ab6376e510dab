"""A periodic embedding: sines and cosines of columns, at fixed random frequencies."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Singles
from leastwise.runtime.stored import Stored

PHASES = np.array([0, np.pi / 2])  # a sine and a cosine


@dataclass(frozen=True)
class Band:
    """So many frequencies for each column, in radians for each unit of the scaled column."""

    count: int
    lowest: float
    highest: float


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

    def __call__(self, inputs: Array) -> Array:
        return self.heights * np.sin(self.frequencies * inputs + self.phases)

    def check(self, n_inputs: int) -> None:
        require(self.frequencies.ndim == 1 and len(self) <= n_inputs, "network waves")
        require(self.frequencies.shape == self.phases.shape == self.heights.shape, "network waves")
