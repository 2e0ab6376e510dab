"""A network's outputs on its training rows, between epochs."""

import numpy as np

from leastwise.methods.network.layout import Layout
from leastwise.methods.network.passes import forward
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

_BATCH_ROWS = 128  # enough to be worth a call


class Outputs:
    """It reads the inputs that training has prepared, and keeps its workspace from one epoch to the next.

    On a wide table, making either again would take as long as the pass itself.
    """

    def __init__(self, inputs: Array, layout: Layout, activation: int) -> None:
        self._inputs = inputs
        self._layout = layout
        self._activation = activation
        self._work = layout.workspace(min(len(inputs), _BATCH_ROWS))

    def at(self, parameters: Array, scales: Array) -> Array:
        """Shaped (rows, targets). Each input is multiplied by its scale."""
        layers = self._layout.layers
        work = self._work
        outputs = np.empty((len(self._inputs), self._layout.targets), np.float32)
        no_dropout = 0.0
        no_seed = 0
        for rows in blocks(len(outputs), _BATCH_ROWS):
            threads.checkpoint()
            batch = self._inputs[rows]
            np.multiply(batch, scales, out=work.values[0, : batch.size].reshape(batch.shape))
            forward(layers, self._activation, parameters, work, 0, len(batch), no_dropout, no_seed, outputs[rows])
        return outputs
