"""A fitted network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.methods.network import passes
from leastwise.methods.network.inputs import Inputs
from leastwise.methods.state import State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Singles, aligned_zeros, blocks, round_up
from leastwise.runtime.simd import SINGLES
from leastwise.runtime.tiles import TILE_ROWS

_BATCH = 128


class Layout:
    """Where each layer lies in the flat parameters. It depends on the processor, so it is never saved."""

    def __init__(self, widths: Sequence[int]) -> None:
        self.widths, self.targets = widths, widths[-1]
        padded = [round_up(widths[0], TILE_ROWS), *(round_up(width, SINGLES) for width in widths[1:-1])]
        sizes = [(depth + 1) * width for depth, width in zip(padded, [*padded[1:], self.targets], strict=True)]
        self.layers = np.column_stack([padded, widths[:-1], np.cumsum([0, *sizes[:-1]])])
        self.size = sum(sizes)

    def views(self, flat: Array) -> list[tuple[Array, Array]]:
        """Each layer's weights, (inputs, outputs), and biases, without the padding."""
        found = []
        for layer, (depth, inputs, start) in enumerate(self.layers):
            if layer + 1 < len(self.layers):
                width, outputs, _ = self.layers[layer + 1]
                block = flat[start : start + (depth + 1) * width].reshape(depth + 1, width)
                found.append((block[:inputs, :outputs], block[depth, :outputs]))
            else:
                end = start + self.targets * depth
                found.append((flat[start:end].reshape(self.targets, depth).T[:inputs], flat[end : end + self.targets]))
        return found

    def workspace(self, rows: int) -> Array:
        cells = round_up(rows, TILE_ROWS) * int(self.layers[:, passes.PADDED].max())
        # An odd number of cache lines between layers keeps them from evicting each other.
        return aligned_zeros((2, len(self.layers), round_up(cells, 32) + 80), np.float32)


@dataclass(frozen=True)
class Network(State):
    inputs: Inputs
    activation: str
    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]
    centre: Floats
    spread: Floats

    @cached_property
    def _packed(self) -> tuple[Layout, Array]:
        layout = Layout([len(self.inputs.source), *map(len, self.biases)])
        flat = aligned_zeros((layout.size,), np.float32)
        for (weights, biases), own_weights, own_biases in zip(
            layout.views(flat), self.weights, self.biases, strict=True
        ):
            weights[:], biases[:] = own_weights, own_biases
        return layout, flat

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    def predict(self, X: Array) -> Array:
        (layout, flat), activation = self._packed, passes.ACTIVATIONS.index(self.activation)
        out = np.empty((X.shape[0], layout.targets), np.float32)

        def run(rows: slice) -> None:
            inputs, outputs = self.inputs(X[rows]), out[rows]
            work = layout.workspace(min(len(inputs), _BATCH))
            for part in blocks(len(inputs), _BATCH):
                work[0, 0, : inputs[part].size] = inputs[part].ravel()
                passes.forward(layout.layers, activation, flat, work, part.stop - part.start, 0.0, 0, outputs[part])

        threads.each(run, blocks(len(out), 16 * _BATCH))
        predicted = out * self.spread + self.centre
        return predicted[:, 0] if layout.targets == 1 else predicted

    def check(self, n_columns: int) -> None:
        self.inputs.check(n_columns)
        require(self.activation in passes.ACTIVATIONS and len(self.weights) == len(self.biases) > 0, "network")
        width = len(self.inputs.source)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require(biases.ndim == 1 and len(biases) and weights.shape == (width, len(biases)), "network layers")
            width = len(biases)
        require(self.centre.shape == self.spread.shape == (width,), "network outputs")
