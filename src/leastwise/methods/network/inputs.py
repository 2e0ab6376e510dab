"""How columns become a network's inputs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.rounding import constant_columns
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sampling import sample_of
from leastwise.runtime.tiles import TILE_ROWS

ORIGIN, SLOPE, LOW, HIGH, SOFTNESS = range(5)
_FAR = 1e18
_ROWS_FOR_QUANTILES = 20_000


@dataclass(frozen=True)
class Inputs:
    """Input j is v / sqrt(1 + SOFTNESS v²), where v is (column `source[j]` - ORIGIN) * SLOPE within LOW and HIGH."""

    source: Ints
    shapes: Floats  # (5, inputs)

    @classmethod
    def standardised(cls, X: Array, weights: Array, bounded: bool) -> "Inputs":
        """If `bounded`, a value counts as lying at most one training range outside that range."""
        centre, spread = weighted.mean_and_spread(X, weights)
        low, high = (X.min(axis=0) - centre) / spread, (X.max(axis=0) - centre) / spread
        # Nothing trains a constant column's weights away from their random start, so it gets no room to move.
        reach = np.where(constant_columns(X), 0, np.maximum(high - low, 3)) if bounded else _FAR
        return cls(
            np.arange(X.shape[1], dtype=np.int32), np.array([centre, 1 / spread, low - reach, high + reach, 0 * low])
        )

    @classmethod
    def embedded(cls, X: Array, ramps: int, random: np.random.Generator) -> "Inputs":
        """Each column, already scaled, is clipped smoothly, and also cut into about `ramps` pieces at its quantiles.

        The pieces let a first layer bend each column as sharply as a tree would.
        """
        p = X.shape[1]
        source, shapes = list(range(p)), [(0.0, 1.0, -_FAR, _FAR, 1 / 9)] * p
        sample = np.sort(sample_of(X, _ROWS_FOR_QUANTILES), axis=0)
        for j in range(p if ramps else 0):
            knots = np.unique(sample[:, j])
            if len(knots) > ramps + 1:
                levels = np.concatenate([[0], (np.arange(ramps - 1) + 0.5 + random.random()) / ramps, [1]])
                knots = np.unique(sample[np.rint(levels * (len(sample) - 1)).astype(int), j])
            if len(knots) > 2:
                height = 1.5 / np.sqrt(len(knots) - 1)
                source += [j] * (len(knots) - 1)
                shapes += [((a + b) / 2, 2 * height / (b - a), -height, height, 0.0) for a, b in pairwise(knots)]
        return cls(np.array(source, np.int32), np.array(shapes).T.copy())

    def widened(self, X: Array) -> "Inputs":
        """Standardised inputs with the same scaling, and bounds that also allow for these rows."""
        values, shapes = (
            (np.array([X.min(axis=0), X.max(axis=0)]) - self.shapes[ORIGIN]) * self.shapes[SLOPE],
            self.shapes.copy(),
        )
        shapes[LOW], shapes[HIGH] = np.minimum(shapes[LOW], values[0]), np.maximum(shapes[HIGH], values[1])
        return Inputs(self.source, shapes)

    @property
    def width(self) -> int:
        return round_up(len(self.source), TILE_ROWS)

    def __call__(self, X: Array) -> Array:
        out = np.zeros((X.shape[0], self.width), np.float32)
        _shape(for_kernel(X), self.source, self.shapes, out)
        return out

    def check(self, n_columns: int) -> None:
        require(self.source.ndim == 1 and self.shapes.shape == (5, len(self.source)), "network inputs")
        require(len(self.source) and indexes_into(self.source, n_columns), "network inputs")


@kernel
def _shape(X: Array, source: Array, shapes: Array, out: Array) -> None:
    for i in range(len(X)):
        for j in range(len(source)):
            value = min(
                max((X[i, np.uint32(source[j])] - shapes[ORIGIN, j]) * shapes[SLOPE, j], shapes[LOW, j]),
                shapes[HIGH, j],
            )
            out[i, j] = value / np.sqrt(1 + shapes[SOFTNESS, j] * value * value) if shapes[SOFTNESS, j] else value
