"""The compiled forward and backward passes, and Adam.

All parameters lie in one flat array. A hidden layer is its weights, (inputs, outputs), then its
biases; the output layer is (targets, inputs), then its biases; last come the logarithms of the
learned column scales. Hidden widths are padded to whole vectors with units that stay at zero.
`layers[l]` holds the padded width, the true width, and where the next layer's parameters start.
"""

from typing import Any

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import scramble
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import step, summing_kernel
from leastwise.runtime.simd import SINGLES, item, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product

ACTIVATIONS = ("identity", "relu", "logistic", "tanh", "silu")
_IDENTITY, _RELU, _LOGISTIC, _TANH, _SILU = range(5)
PADDED, WIDTH, START = range(3)
_0, _1, _2 = np.float32(0), np.float32(1), np.float32(2)


@step
def _product(a: Array, a_row: int, a_step: int, b: Array, rows: int, depth: int, width: int, out: Array) -> None:
    for strip in range(0, width, SINGLES):
        for row in range(0, rows, TILE_ROWS):
            first, second, third, fourth = tile_product(a, row * a_row, a_row, a_step, b, strip, width, depth)
            at = row * width + strip
            store(out, at, first)
            store(out, at + width, second)
            store(out, at + 2 * width, third)
            store(out, at + 3 * width, fourth)


@step
def _activate(values: Array, slopes: Array, activation: int) -> None:
    if activation <= _RELU:
        for i in range(len(values)):
            slopes[i] = _1 if values[i] > 0 or activation == _IDENTITY else _0
            values[i] *= slopes[i]
        return
    steepness = _2 if activation == _TANH else _1
    for i in range(len(values)):
        gate = _1 / (_1 + exp_single(-steepness * values[i]))
        slope = gate * (_1 - gate)
        slopes[i] = gate + values[i] * slope if activation == _SILU else steepness * steepness * slope
        values[i] = values[i] * gate if activation == _SILU else steepness * gate - (steepness - _1)


@summing_kernel
def forward(
    layers: Array, activation: int, parameters: Array, work: Array, rows: int, dropout: float, draw: int, out: Array
) -> None:
    """`work[0, l]` holds layer l's values, starting with the inputs, and `work[1, l]` gets their slopes."""
    last = len(layers) - 1
    for layer in range(last):
        depth, width, start = layers[layer, PADDED], layers[layer + 1, PADDED], layers[layer, START]
        values, slopes, biases = (
            work[0, layer + 1, : rows * width],
            work[1, layer + 1],
            parameters[start + depth * width :],
        )
        _product(work[0, layer], depth, 1, parameters[start:], rows, depth, width, values)
        for row in range(rows):
            units = values[row * width :]
            for j in range(width):
                units[j] += biases[j]
        _activate(values, slopes, activation)
        for row in range(rows if layers[layer + 1, WIDTH] < width else 0):
            for j in range(row * width + layers[layer + 1, WIDTH], (row + 1) * width):
                values[j] = slopes[j] = _0
        if dropout:
            salt, bar, boost = (
                np.uint32(scramble(draw + layer)),
                np.uint32(dropout * 2**32),
                np.float32(1 / (1 - dropout)),
            )
            for i in range(len(values)):
                bits = np.uint32(np.uint32(np.uint32(i) + salt) * np.uint32(0x9E3779B1))
                bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x85EBCA6B))
                kept = boost if bits >= bar else _0
                values[i] *= kept
                slopes[i] *= kept
    depth, start, targets = layers[last, PADDED], layers[last, START], out.shape[1]
    for row in range(rows):
        units = work[0, last, row * depth :]
        for t in range(targets):
            weights, total = parameters[start + t * depth :], _0
            for j in range(depth):
                total += units[j] * weights[j]
            out[row, t] = total + parameters[start + targets * depth + t]


@step
def backward(
    layers: Array, parameters: Array, work: Array, rows: int, errors: Array, turned: Array, gradient: Array
) -> None:
    """From the loss's slope in each output. Each layer's slopes become the loss's slopes in its sums."""
    last, targets = len(layers) - 1, errors.shape[1]
    depth, start = layers[last, PADDED], layers[last, START]
    for j in range(start, start + targets * (depth + 1)):
        gradient[j] = _0
    back = work[1, 0]
    for j in range(rows * depth):
        back[j] = _0
    for row in range(rows):
        units, behind = work[0, last, row * depth :], back[row * depth :]
        for t in range(targets):
            error, weights, change = (errors[row, t], parameters[start + t * depth :], gradient[start + t * depth :])
            gradient[start + targets * depth + t] += error
            for j in range(depth):
                change[j] += error * units[j]
                behind[j] += error * weights[j]
    for layer in range(last - 1, -1, -1):
        depth, width, start = layers[layer, PADDED], layers[layer + 1, PADDED], layers[layer, START]
        deltas, biases = work[1, layer + 1], gradient[start + depth * width :]
        for j in range(width):
            biases[j] = _0
        for row in range(rows):
            delta, behind = deltas[row * width :], back[row * width :]
            for j in range(width):
                delta[j] *= behind[j]
                biases[j] += delta[j]
        _product(work[0, layer], 1, depth, deltas, depth, rows, width, gradient[start:])
        if layer:
            for strip in range(0, depth, 16):
                for j in range(width):
                    for i in range(16):
                        turned[np.uint64(j * depth + strip + i)] = item(parameters, start + (strip + i) * width + j)
            _product(deltas, width, 1, turned, rows, width, depth, back)


@summing_kernel
def train(
    network: Any,
    data: Any,
    order: Array,
    batch: int,
    rates: Array,
    options: Any,
    state: Array,
    scratch: Any,
    taken: int,
) -> float:
    """Take an Adam step for each batch of `order`, and return the weighted loss that they met.

    The rows of `state` are the parameters, their gradient, its two running moments, the parameters'
    running mean, and 1 for each that the penalties apply to.
    """
    layers, activation, source = network
    X, Y, weights = data
    l2, decay, beta1, beta2, epsilon, dropout, averaging, scale_rate, absolute, seed = options
    work, errors, turned, scales = scratch
    parameters, gradient, first, second, mean, penalised = (state[0], state[1], state[2], state[3], state[4], state[5])
    depth, targets, loss = X.shape[1], Y.shape[1], 0.0
    scales_start = layers[-1, START] + targets * (layers[-1, PADDED] + 1)
    for index in range(len(rates)):
        chosen, count = order[index * batch : (index + 1) * batch], taken + index + 1
        for j in range(len(source)):
            scales[j] = exp_single(parameters[scales_start + source[j]])
        for row in range(len(chosen)):
            for j in range(0, depth, 16):
                prefetch(X, chosen[min(row + 8, len(chosen) - 1)] * depth + j)
            inputs, values = X[chosen[row]], work[0, 0, row * depth :]
            for j in range(depth):
                values[j] = inputs[j] * scales[j]
        forward(layers, activation, parameters, work, len(chosen), dropout, seed + 16 * count, errors)
        for row in range(len(chosen)):
            for t in range(targets):
                error = errors[row, t] - Y[chosen[row], t]
                loss += weights[chosen[row]] * error * error / 2
                slope = error / np.sqrt(error * error + 1e-3) if absolute else error
                errors[row, t] = weights[chosen[row]] * slope / batch
        backward(layers, parameters, work, len(chosen), errors, turned, gradient)
        if scale_rate:  # the slope in a scale's logarithm is that along the weights which it multiplies
            for j in range(scales_start, len(gradient)):
                gradient[j] = _0
            width = layers[1, PADDED]
            for j in range(len(source)):
                outgoing, change, total = parameters[j * width :], gradient[j * width :], _0
                for k in range(width):
                    total += outgoing[k] * change[k]
                gradient[scales_start + source[j]] += total
        rate = rates[index] * np.sqrt(1 - beta2 ** np.float64(count)) / (1 - beta1 ** np.float64(count))
        b1, b2, tiny, pull = np.float32(beta1), np.float32(beta2), np.float32(epsilon), np.float32(l2 / batch)
        shrink, follow = np.float32(rates[index] * decay), np.float32(max(averaging, 8 / (count + 7)))
        usual, faster = np.float32(rate), np.float32(rate * scale_rate)
        for j in range(len(parameters)):
            slope = gradient[j] + pull * penalised[j] * parameters[j]
            # The floors keep idle units' numbers from turning subnormal, which is very slow.
            first[j] = b1 * first[j] + (_1 - b1) * slope if abs(first[j]) + abs(slope) > np.float32(1e-25) else _0
            second[j] = max(b2 * second[j] + (_1 - b2) * slope * slope, np.float32(1e-30))
            move = (usual if j < scales_start else faster) * first[j] / (np.sqrt(second[j]) + tiny)
            value = parameters[j] - move - shrink * penalised[j] * parameters[j]
            parameters[j] = value if not abs(value) < np.float32(1e-12) else _0
            mean[j] += follow * (parameters[j] - mean[j]) if abs(mean[j]) + abs(value) > np.float32(1e-12) else _0
    return loss
