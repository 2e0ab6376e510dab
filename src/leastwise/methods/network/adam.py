"""Adam, with decoupled weight decay and a running mean of the parameters."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.network.activations import ONE, ZERO
from leastwise.methods.network.layout import staggered_zeros
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import summing_step

# These floors keep idle units' numbers from turning subnormal, which is very slow.
_LEAST_FIRST_MOMENT = np.float32(1e-25)
_LEAST_SECOND_MOMENT = np.float32(1e-30)
_LEAST_PARAMETER = np.float32(1e-12)

# Early on, the running mean covers about the last one in this many steps, and so forgets the random start.
_EARLY_AVERAGING = 8


class Adam(NamedTuple):
    """How each step is taken."""

    batch: int = 200
    l2: float = 0.0  # added to the gradient, as in scikit-learn
    decay: float = 0.0  # taken off the weights directly
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    dropout: float = 0.0
    averaging: float = 1.0  # the least share of the running mean that one step replaces
    scale_rate: float = 0.0  # how many times faster than the weights the column scales learn
    absolute: bool = False  # whether the loss is absolute error
    seed: int = 0

    def for_kernel(self) -> "Adam":
        """With each field of its declared type, so that the kernel compiles only once."""
        kinds = Adam.__annotations__.values()
        return Adam(*[kind(value) for kind, value in zip(kinds, self, strict=True)])


class AdamState(NamedTuple):
    """Each array is laid out as the parameters are."""

    parameters: Array
    gradient: Array
    first_moment: Array
    second_moment: Array
    mean: Array  # the parameters' running mean
    penalised: Array  # 1 for a weight, and 0 for a bias or a scale

    @classmethod
    def zeros(cls, size: int) -> "AdamState":
        return cls._make(staggered_zeros(len(cls._fields), size))


@summing_step
def update(state: AdamState, adam: Adam, rate: float, count: int, scales_start: int, start: int, stop: int) -> None:
    """Take step number `count`, from 1, along `state.gradient`, for this range of the parameters."""
    unbiased_rate = rate * np.sqrt(1 - adam.beta2 ** np.float64(count)) / (1 - adam.beta1 ** np.float64(count))
    beta1 = np.float32(adam.beta1)
    beta2 = np.float32(adam.beta2)
    epsilon = np.float32(adam.epsilon)
    l2 = np.float32(adam.l2 / adam.batch)
    decay = np.float32(rate * adam.decay)
    averaging = np.float32(max(adam.averaging, _EARLY_AVERAGING / (count + _EARLY_AVERAGING - 1)))
    weight_rate = np.float32(unbiased_rate)
    scale_rate = np.float32(unbiased_rate * adam.scale_rate)

    parameters = state.parameters[start:stop]
    gradient = state.gradient[start:stop]
    first = state.first_moment[start:stop]
    second = state.second_moment[start:stop]
    mean = state.mean[start:stop]
    penalised = state.penalised[start:stop]
    for j in range(len(parameters)):
        slope = gradient[j] + l2 * penalised[j] * parameters[j]
        is_moving = abs(first[j]) + abs(slope) > _LEAST_FIRST_MOMENT
        first[j] = beta1 * first[j] + (ONE - beta1) * slope if is_moving else ZERO
        second[j] = max(beta2 * second[j] + (ONE - beta2) * slope * slope, _LEAST_SECOND_MOMENT)

        own_rate = weight_rate if j < scales_start - start else scale_rate
        move = own_rate * first[j] / (np.sqrt(second[j]) + epsilon)
        value = parameters[j] - move - decay * penalised[j] * parameters[j]
        parameters[j] = ZERO if abs(value) < _LEAST_PARAMETER else value

        is_in_use = abs(mean[j]) + abs(value) > _LEAST_PARAMETER
        mean[j] += averaging * (parameters[j] - mean[j]) if is_in_use else ZERO
