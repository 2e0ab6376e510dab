"""How a network lies in memory. That depends on the processor, so it is never saved.

All parameters are in one flat array. A hidden layer is its weights, (inputs, outputs), then its biases. The output
layer is its weights, (targets, inputs), then its biases. In training, the logarithms of the learned column scales
come last. Hidden layers are padded to whole vectors with units that stay at zero.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, aligned_zeros, round_up
from leastwise.runtime.simd import SINGLES
from leastwise.runtime.tiles import TILE_ROWS

LINE_SINGLES = 16  # the float32 values in a cache line


class Layers(NamedTuple):
    """Each array has an entry for the inputs, and then one for each hidden layer."""

    widths: Array
    padded: Array
    starts: Array  # of the parameters that lead out of the layer


class Workspace(NamedTuple):
    """Each array has a row for each layer, which holds a batch's (rows, padded width) flat."""

    values: Array
    slopes: Array


class Dense(NamedTuple):
    """The parameters between two layers, without the padding."""

    weights: Array  # (inputs, outputs)
    biases: Array


def staggered_zeros(rows: int, length: int) -> Array:
    """Rows of at least this length. They are an odd number of cache lines apart, so that none evicts another."""
    return aligned_zeros((rows, round_up(length, 2 * LINE_SINGLES) + 5 * LINE_SINGLES), np.float32)


class Layout:
    def __init__(self, inputs: int, hidden: Sequence[int], targets: int) -> None:
        padded = [round_up(inputs, TILE_ROWS), *(round_up(width, SINGLES) for width in hidden)]
        sizes = [(depth + 1) * width for depth, width in zip(padded, [*padded[1:], targets], strict=True)]
        self.layers = Layers(
            widths=np.array([inputs, *hidden], np.int64),
            padded=np.array(padded, np.int64),
            starts=np.cumsum([0, *sizes[:-1]], dtype=np.int64),
        )
        self.hidden = tuple(hidden)
        self.targets = targets
        self.size = sum(sizes)
        self._widest = max(padded)

    def views(self, flat: Array) -> list[Dense]:
        """Each layer's share of an array that is laid out as the parameters are."""
        widths, padded, starts = (column.tolist() for column in self.layers)
        found = []
        for layer, outputs in enumerate(self.hidden):
            block = flat[starts[layer] : starts[layer + 1]].reshape(padded[layer] + 1, padded[layer + 1])
            found.append(Dense(weights=block[: widths[layer], :outputs], biases=block[-1, :outputs]))

        biases_start = self.size - self.targets
        block = flat[starts[-1] : biases_start].reshape(self.targets, padded[-1])
        found.append(Dense(weights=block.T[: widths[-1]], biases=flat[biases_start : self.size]))
        return found

    def fill(self, flat: Array, weights: Sequence[Array], biases: Sequence[Array]) -> None:
        for view, layer_weights, layer_biases in zip(self.views(flat), weights, biases, strict=True):
            view.weights[:] = layer_weights
            view.biases[:] = layer_biases

    def workspace(self, rows: int) -> Workspace:
        count = len(self.hidden) + 1
        both = staggered_zeros(2 * count, round_up(rows, TILE_ROWS) * self._widest)
        return Workspace(values=both[:count], slopes=both[count:])
