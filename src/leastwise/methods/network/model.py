"""A fitted network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.network.activations import ACTIVATIONS
from leastwise.methods.network.inputs import ORIGIN, SLOPE, Inputs
from leastwise.methods.network.layout import Dense, Layout
from leastwise.methods.network.passes import forward
from leastwise.methods.network.ramps import Ramps, are_ramps
from leastwise.methods.state import State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Singles, aligned_zeros, blocks

# A batch's units stay in the cache, but it has enough rows to be worth a call.
_BATCH_UNITS = 2**15
_LEAST_BATCH_ROWS = 128
_ROWS_PER_TASK = 4096


class _Packed(NamedTuple):
    """With `ramps`, their sums come after the `inputs`, and each passes straight to its unit."""

    inputs: Inputs
    ramps: Ramps | None
    layout: Layout
    parameters: Array

    def first_values(self, X: Array) -> list[Array]:
        """In parts, which lie side by side."""
        return [self.inputs(X)] if self.ramps is None else [self.inputs(X), self.ramps.sums(X)]


@dataclass(frozen=True)
class Network(State):
    inputs: Inputs
    activation: str
    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]
    centre: Floats  # of each target
    spread: Floats

    @property
    def hidden(self) -> tuple[int, ...]:
        """The hidden layers' widths."""
        return tuple(len(biases) for biases in self.biases[:-1])

    @cached_property
    def _packed(self) -> _Packed:
        inputs = self.inputs
        ramps = None
        first, *later = self.weights
        is_ramp = are_ramps(inputs)
        if np.count_nonzero(is_ramp) > first.shape[1]:
            ramps = Ramps.of(inputs.source[is_ramp], inputs.shapes[:, is_ramp], first[is_ramp])
            inputs = replace(inputs, source=inputs.source[~is_ramp], shapes=inputs.shapes[:, ~is_ramp].copy())
            padding = np.zeros((inputs.width - len(inputs.source), first.shape[1]))
            first = np.vstack([first[~is_ramp], padding, np.eye(ramps.table.shape[2], first.shape[1])])

        layout = Layout(inputs=len(first), hidden=self.hidden, targets=len(self.centre))
        parameters = aligned_zeros((layout.size,), np.float32)
        layout.fill(parameters, (first, *later), self.biases)
        return _Packed(inputs=inputs, ramps=ramps, layout=layout, parameters=parameters)

    def predict(self, X: Array) -> Array:
        packed = self._packed
        layout, parameters = packed.layout, packed.parameters
        activation = ACTIVATIONS.index(self.activation)
        scaled = np.empty((X.shape[0], layout.targets), np.float32)
        batch_rows = max(_BATCH_UNITS // int(layout.layers.padded.max()), _LEAST_BATCH_ROWS)
        width = int(layout.layers.padded[0])
        no_dropout = 0.0
        no_seed = 0

        def run(rows: slice) -> None:
            pieces = packed.first_values(X[rows])
            outputs = scaled[rows]
            work = layout.workspace(min(len(outputs), batch_rows))
            for part in blocks(len(outputs), batch_rows):
                n_rows = part.stop - part.start
                batch = work.values[0, : n_rows * width].reshape(n_rows, width)
                np.concatenate([piece[part] for piece in pieces], axis=1, out=batch)
                forward(layout.layers, activation, parameters, work, 0, n_rows, no_dropout, no_seed, outputs[part])

        threads.each(run, blocks(len(scaled), _ROWS_PER_TASK))
        predicted = scaled * self.spread + self.centre
        return predicted[:, 0] if layout.targets == 1 else predicted

    def in_original_units(self) -> list[Dense]:
        """The layers, with the scaling of standardised inputs and of the targets folded in."""
        weights = [matrix.astype(float) for matrix in self.weights]
        biases = [vector.astype(float) for vector in self.biases]
        weights[0] *= self.inputs.shapes[SLOPE, :, None]
        biases[0] -= self.inputs.shapes[ORIGIN] @ weights[0]
        weights[-1] *= self.spread
        biases[-1] = biases[-1] * self.spread + self.centre
        return [Dense(weights=matrix, biases=vector) for matrix, vector in zip(weights, biases, strict=True)]

    def check(self, n_columns: int) -> None:
        self.inputs.check(n_columns)
        require(self.activation in ACTIVATIONS, "network")
        require(len(self.weights) == len(self.biases) > 0, "network")
        width = len(self.inputs.source)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require(biases.ndim == 1 and len(biases), "network layers")
            require(weights.shape == (width, len(biases)), "network layers")
            width = len(biases)
        require(self.centre.shape == self.spread.shape == (width,), "network outputs")
