"""What happens to a hidden layer's sums: the activation function, and dropout."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import scramble
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.kernel import step

# A kernel is given an activation as its position here.
ACTIVATIONS = ("identity", "relu", "logistic", "tanh", "silu")
_IDENTITY, _RELU, _LOGISTIC, _TANH, _SILU = range(len(ACTIVATIONS))

# A bare number would widen the arithmetic around it to double precision.
ZERO = np.float32(0)
ONE = np.float32(1)
_TWO = np.float32(2)


@step
def activate(values: Array, slopes: Array, activation: int) -> None:
    """Replace each sum by the function's value there, and record the function's slope."""
    if activation in (_IDENTITY, _RELU):
        for i in range(len(values)):
            slopes[i] = ONE if values[i] > 0 or activation == _IDENTITY else ZERO
            values[i] *= slopes[i]
        return

    # The others come from the logistic function s: tanh(x) is 2 s(2x) - 1, and silu(x) is x s(x).
    steepness = _TWO if activation == _TANH else ONE
    for i in range(len(values)):
        value = values[i]
        gate = ONE / (ONE + exp_single(-steepness * value))
        gate_slope = gate * (ONE - gate)
        if activation == _SILU:
            slope = gate + value * gate_slope
            value = value * gate
        else:
            slope = steepness * steepness * gate_slope
            value = steepness * gate - (steepness - ONE)
        slopes[i] = slope
        values[i] = value


@step
def drop_out(values: Array, slopes: Array, share: float, seed: int, first: int) -> None:
    """Silence a random share of the units from the batch's `first` on, and raise the others to make up for them."""
    salt = np.uint32(scramble(seed) + first)
    threshold = np.uint32(share * 2**32)
    boost = np.float32(1 / (1 - share))
    for i in range(len(values)):
        # A hash of the position, held to 32 bits so that it fills as many lanes as the values do.
        bits = np.uint32(np.uint32(i) + salt)
        bits = np.uint32(bits * np.uint32(0x9E3779B1))
        bits = np.uint32(bits ^ (bits >> np.uint32(15)))
        bits = np.uint32(bits * np.uint32(0x85EBCA6B))
        factor = boost if bits >= threshold else ZERO
        values[i] *= factor
        slopes[i] *= factor
