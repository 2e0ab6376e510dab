"""A network, whose layers work in single precision as they do in `predict`."""

from collections.abc import Callable

import numpy as np

from leastwise.exporting.lowering.states import predicted
from leastwise.methods.network.inputs import HIGH, LOW, ORIGIN, SLOPE, SOFTNESS, Inputs
from leastwise.methods.network.model import Network
from leastwise.runtime.arrays import Array

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda sums: sums,
    "relu": lambda sums: np.maximum(sums, 0),
    "logistic": lambda sums: 1 / (1 + np.exp(-sums)),
    "tanh": np.tanh,
    "silu": lambda sums: sums / (1 + np.exp(-sums)),
}


@predicted.register
def _network(state: Network, X: Array) -> Array:
    units = _inputs(state.inputs, X)
    for weights, biases in zip(state.weights[:-1], state.biases[:-1], strict=True):
        units = _ACTIVATIONS[state.activation](units @ weights + biases)
    scaled = units @ state.weights[-1] + state.biases[-1]
    outputs = scaled.astype(float) * state.spread + state.centre
    return outputs[:, 0] if len(state.centre) == 1 else outputs


def _inputs(inputs: Inputs, X: Array) -> Array:
    shapes = inputs.shapes
    held = np.clip((X[:, inputs.source] - shapes[ORIGIN]) * shapes[SLOPE], shapes[LOW], shapes[HIGH])
    if shapes[SOFTNESS].any():
        held = held / np.sqrt(1 + shapes[SOFTNESS] * held * held)
    singles = held.astype(np.float32)
    waves = inputs.waves
    if not waves:
        return singles
    first_wave = len(inputs.source) - len(waves)
    waved = waves.heights * np.sin(waves.frequencies * singles[:, first_wave:] + waves.phases)
    return np.hstack([singles[:, :first_wave], waved])
