"""The compiled steps of training: for each batch, a forward pass, a backward pass and Adam's update.

A team's members share the batch's rows for the two passes, and then the parameters for the gradient and the update.
No sum is ever split, so a team of any size takes the same steps.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.families.derivatives import UNLINKED, Likelihood, derivatives
from leastwise.methods.network.activations import ZERO
from leastwise.methods.network.adam import Adam, AdamState, update
from leastwise.methods.network.layout import LINE_SINGLES, Layers, Workspace
from leastwise.methods.network.passes import backward, forward, hidden_gradient, inputs_before, output_gradient
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import Barrier, begin_work, meet
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import step, summing_kernel, summing_step
from leastwise.runtime.long_tables import take_rows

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
        return Rows(X=take_rows(self.X, rows), Y=self.Y[rows], weights=self.weights[rows])


class Architecture(NamedTuple):
    layers: Layers
    activation: int
    source: Array  # the column that each input comes from, whose learned scale it shares
    scales_start: int  # among the parameters
    likelihood: Likelihood  # of a family with a link
    spread: float  # the change in its linear predictor for each unit of the output


class Scratch(NamedTuple):
    """What the members share. One reads what another wrote only after they have met."""

    work: Workspace
    errors: Array  # (batch, targets)
    losses: Array  # of each row
    scale_slopes: Array  # for each input, the loss's slope in the logarithm of its scale


class Member(NamedTuple):
    """One thread's part of each step, and its own scratch space."""

    barrier: Barrier
    rank: int
    row_start: int
    row_stop: int
    parameter_start: int
    parameter_stop: int  # the last member has all the column scales
    carried: Array  # room for one layer's units, for each of its rows
    transposed: Array  # room for one hidden layer's weights
    scales: Array  # one for each input


@step
def _deviance_slope(output: float, relative_target: float, network: Architecture) -> float:
    """Scaled as the error of a standardised target is. The target is a multiple of its mean."""
    likelihood = network.likelihood
    gradient, _ = derivatives(relative_target * likelihood.mean, output * network.spread, likelihood)
    return min(max(-gradient / network.spread, -_STEEPEST_SLOPE), _STEEPEST_SLOPE)


@step
def _gather(network: Architecture, X: Array, rows: Array, parameters: Array, scales: Array, out: Array) -> None:
    """The inputs of these rows, each times its column's scale."""
    depth = X.shape[1]
    for j in range(len(network.source)):
        scales[j] = exp_single(parameters[network.scales_start + network.source[j]])
    for row in range(len(rows)):
        coming = rows[min(row + _ROWS_AHEAD, len(rows) - 1)]
        for j in range(0, depth, LINE_SINGLES):
            prefetch(X, coming * depth + j)
        inputs = X[rows[row]]
        values = out[row * depth :]
        for j in range(depth):
            values[j] = inputs[j] * scales[j]


@step
def _measure_errors(network: Architecture, data: Rows, rows: Array, adam: Adam, errors: Array, losses: Array) -> None:
    """Replace each output for these rows by the loss's slope in it."""
    for row in range(len(rows)):
        weight = data.weights[rows[row]]
        losses[row] = 0
        for t in range(errors.shape[1]):
            target = data.Y[rows[row], t]
            if network.likelihood.kind == UNLINKED:
                error = errors[row, t] - target
            else:
                error = np.float32(_deviance_slope(errors[row, t], target, network))
            losses[row] += weight * error * error / 2
            slope = error / np.sqrt(error * error + _ABSOLUTE_SMOOTHING) if adam.absolute else error
            errors[row, t] = weight * slope / adam.batch


@summing_step
def _find_scale_slopes(layers: Layers, state: AdamState, member: Member, slopes: Array) -> None:
    """The slope in a scale's logarithm is that along the weights which it multiplies."""
    width = layers.padded[1]
    for j in range(inputs_before(layers, 0, member.parameter_start), inputs_before(layers, 0, member.parameter_stop)):
        outgoing = state.parameters[j * width :]
        outgoing_gradient = state.gradient[j * width :]
        total = ZERO
        for k in range(width):
            total += outgoing[k] * outgoing_gradient[k]
        slopes[j] = total


@step
def _sum_by_column(slopes: Array, source: Array, totals: Array) -> None:
    for column in range(len(totals)):
        totals[column] = ZERO
    for j in range(len(source)):
        totals[source[j]] += slopes[j]


@summing_step
def _total(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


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
    member: Member,
    losses: Array,
) -> int:
    """Take a step for each batch of `order`, at its rate. All the team's members call this at once.

    Return the number of steps, which falls short if the team closed its barrier. Each step's loss is the weighted sum
    of half the squared errors that it met. Under a link, the deviance's slopes stand for the errors.
    """
    layers = network.layers
    parameters = state.parameters
    work = scratch.work
    errors = scratch.errors
    start, stop = member.parameter_start, member.parameter_stop
    begin_work(member.barrier, member.rank)
    for index in range(len(rates)):
        batch = order[index * adam.batch : (index + 1) * adam.batch]
        count = steps_before + index + 1

        first = member.row_start
        rows = batch[first : member.row_stop]
        _gather(network, data.X, rows, parameters, member.scales, work.values[0, first * data.X.shape[1] :])
        seed = adam.seed + _SEEDS_PER_STEP * count
        forward(layers, network.activation, parameters, work, first, len(rows), adam.dropout, seed, errors)
        _measure_errors(network, data, rows, adam, errors[first:], scratch.losses[first:])
        backward(layers, parameters, work, first, len(rows), errors, member.carried, member.transposed)
        if not meet(member.barrier, member.rank):
            return index

        hidden_gradient(layers, work, len(batch), start, stop, state.gradient)
        if start <= layers.starts[-1] < stop:
            output_gradient(layers, work, len(batch), errors, state.gradient)
        if adam.scale_rate:
            _find_scale_slopes(layers, state, member, scratch.scale_slopes)
        if not meet(member.barrier, member.rank):
            return index

        if member.rank == 0:
            losses[index] = _total(scratch.losses[: len(batch)])
        if adam.scale_rate and stop > network.scales_start:
            _sum_by_column(scratch.scale_slopes, network.source, state.gradient[network.scales_start :])
        update(state, adam, rates[index], count, network.scales_start, start, stop)
        if not meet(member.barrier, member.rank):  # every member has passed the last meeting, and ends this step
            return index + 1
    return len(rates)
