"""The compiled steps of training: for each batch, a forward pass, a backward pass and Adam's update."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.families.derivatives import UNLINKED, Likelihood, derivatives
from leastwise.methods.network.activations import ZERO
from leastwise.methods.network.adam import Adam, AdamState, update
from leastwise.methods.network.layout import LINE_SINGLES, Layers, Workspace
from leastwise.methods.network.passes import backward_from_outputs, backward_through_hidden, forward
from leastwise.runtime.arrays import Array
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import step, summing_kernel

# A batch's rows are scattered through memory, so each is asked for this many rows before it is needed.
_ROWS_AHEAD = 8
# Absolute error is rounded off to sqrt(error² + this), so that its slope does not jump at zero.
_ABSOLUTE_SMOOTHING = 1e-3
# An exponential's slope has no limit, and Adam's moments must hold its square in single precision.
_STEEPEST_SLOPE = 1e6
# Each layer of each step takes a seed of its own for dropout.
_SEEDS_PER_STEP = 16


class Rows(NamedTuple):
    X: Array
    Y: Array  # (rows, targets)
    weights: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(X=self.X[rows], Y=self.Y[rows], weights=self.weights[rows])


class Architecture(NamedTuple):
    layers: Layers
    activation: int
    source: Array  # the column that each input comes from, whose learned scale it shares
    scales_start: int  # among the parameters
    likelihood: Likelihood  # of a family with a link
    spread: float  # the change in its linear predictor for each unit of the output


class Scratch(NamedTuple):
    work: Workspace
    errors: Array  # (batch, targets)
    transposed: Array  # room for one hidden layer's weights
    scales: Array  # one for each input


@step
def _deviance_slope(output: float, relative_target: float, network: Architecture) -> float:
    """Scaled as the error of a standardised target is. The target is a multiple of its mean."""
    likelihood = network.likelihood
    gradient, _ = derivatives(relative_target * likelihood.mean, output * network.spread, likelihood)
    return min(max(-gradient / network.spread, -_STEEPEST_SLOPE), _STEEPEST_SLOPE)


@summing_kernel
def take_steps(
    network: Architecture,
    data: Rows,
    order: Array,
    rates: Array,
    adam: Adam,
    steps_before: int,
    state: AdamState,
    scratch: Scratch,
) -> float:
    """Take a step for each batch of `order`, at its rate. Return the weighted sum of half the squared errors met.

    Under a link, the deviance's slopes stand for the errors.
    """
    layers = network.layers
    source = network.source
    scales_start = network.scales_start
    parameters = state.parameters
    gradient = state.gradient
    work = scratch.work
    errors = scratch.errors
    depth = data.X.shape[1]
    loss = 0.0
    for index in range(len(rates)):
        batch = order[index * adam.batch : (index + 1) * adam.batch]
        size = len(batch)
        count = steps_before + index + 1

        # Gather the batch's inputs, each times its column's scale.
        for j in range(len(source)):
            scratch.scales[j] = exp_single(parameters[scales_start + source[j]])
        for row in range(size):
            coming = batch[min(row + _ROWS_AHEAD, size - 1)]
            for j in range(0, depth, LINE_SINGLES):
                prefetch(data.X, coming * depth + j)
            inputs = data.X[batch[row]]
            values = work.values[0, row * depth :]
            for j in range(depth):
                values[j] = inputs[j] * scratch.scales[j]

        seed = adam.seed + _SEEDS_PER_STEP * count
        forward(layers, network.activation, parameters, work, size, adam.dropout, seed, errors)

        # Replace each output by the loss's slope in it.
        for row in range(size):
            for t in range(errors.shape[1]):
                weight = data.weights[batch[row]]
                target = data.Y[batch[row], t]
                if network.likelihood.kind == UNLINKED:
                    error = errors[row, t] - target
                else:
                    error = np.float32(_deviance_slope(errors[row, t], target, network))
                loss += weight * error * error / 2
                slope = error / np.sqrt(error * error + _ABSOLUTE_SMOOTHING) if adam.absolute else error
                errors[row, t] = weight * slope / adam.batch

        backward_from_outputs(layers, parameters, work, size, errors, gradient)
        backward_through_hidden(layers, parameters, work, size, scratch.transposed, gradient)

        if adam.scale_rate:  # the slope in a scale's logarithm is that along the weights which it multiplies
            for j in range(scales_start, len(gradient)):
                gradient[j] = ZERO
            width = layers.padded[1]
            for j in range(len(source)):
                outgoing = parameters[j * width :]
                outgoing_gradient = gradient[j * width :]
                total = ZERO
                for k in range(width):
                    total += outgoing[k] * outgoing_gradient[k]
                gradient[scales_start + source[j]] += total

        update(state, adam, rates[index], count, scales_start)
    return loss
