"""The compiled forward and backward passes, on parameters that lie as `layout` describes."""

import numpy as np

from leastwise.methods.network.activations import ZERO, activate, drop_out
from leastwise.methods.network.layout import LINE_SINGLES, Layers, Workspace
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step, summing_kernel
from leastwise.runtime.simd import SINGLES, item, load, splat, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product


@step
def _product(a: Array, a_row: int, a_step: int, b: Array, rows: int, depth: int, width: int, out: Array) -> None:
    """out (rows, width) = a (rows, depth) times b (depth, width), with a[r, k] at `r * a_row + k * a_step`."""
    for strip in range(0, width, SINGLES):
        for row in range(0, rows, TILE_ROWS):
            first, second, third, fourth = tile_product(a, row * a_row, a_row, a_step, b, strip, width, depth)
            at = row * width + strip
            store(out, at, first)
            store(out, at + width, second)
            store(out, at + 2 * width, third)
            store(out, at + 3 * width, fourth)


@summing_kernel
def forward(
    layers: Layers,
    activation: int,
    parameters: Array,
    work: Workspace,
    first_row: int,
    rows: int,
    dropout: float,
    seed: int,
    out: Array,
) -> None:
    """From the inputs in `work.values[0]`, fill in each hidden layer's values and slopes, and then `out`.

    It does so many `rows` of the batch, from the start of a tile.
    """
    last = len(layers.padded) - 1
    for layer in range(last):
        depth = layers.padded[layer]
        width = layers.padded[layer + 1]
        weights = parameters[layers.starts[layer] :]
        biases = weights[depth * width :]
        values = work.values[layer + 1, first_row * width : (first_row + rows) * width]
        slopes = work.slopes[layer + 1, first_row * width :]

        _product(work.values[layer, first_row * depth :], depth, 1, weights, rows, depth, width, values)
        for row in range(rows):
            units = values[row * width :]
            for j in range(width):
                units[j] += biases[j]
        activate(values, slopes, activation)

        padding_start = layers.widths[layer + 1]
        if padding_start < width:
            for row in range(rows):
                for j in range(row * width + padding_start, (row + 1) * width):
                    values[j] = ZERO
                    slopes[j] = ZERO
        if dropout:
            drop_out(values, slopes, dropout, seed + layer, first_row * width)

    # Targets are too few to fill a vector, so the output layer's sums run along the units.
    depth = layers.padded[last]
    start = layers.starts[last]
    targets = out.shape[1]
    for row in range(first_row, first_row + rows):
        units = work.values[last, row * depth :]
        for t in range(targets):
            weights = parameters[start + t * depth :]
            total = ZERO
            for j in range(depth):
                total += units[j] * weights[j]
            out[row, t] = total + parameters[start + targets * depth + t]


@step
def backward(
    layers: Layers,
    parameters: Array,
    work: Workspace,
    first_row: int,
    rows: int,
    errors: Array,
    carried: Array,
    transposed: Array,
) -> None:
    """From the loss's slope in each output, turn these rows' slopes into deltas: the loss's slopes in the units' sums.

    `carried` takes the loss's slope in each unit back from layer to layer.
    """
    last = len(layers.padded) - 1
    depth = layers.padded[last]
    for j in range(rows * depth):
        carried[j] = ZERO
    for row in range(rows):
        row_carried = carried[row * depth :]
        for t in range(errors.shape[1]):
            error = errors[first_row + row, t]
            weights = parameters[layers.starts[last] + t * depth :]
            for j in range(depth):
                row_carried[j] += error * weights[j]

    for layer in range(last - 1, -1, -1):
        depth = layers.padded[layer]
        width = layers.padded[layer + 1]
        start = layers.starts[layer]
        deltas = work.slopes[layer + 1, first_row * width :]
        for j in range(rows * width):
            deltas[j] *= carried[j]

        if layer:  # what is carried back is the deltas times the transposed weights
            for strip in range(0, depth, LINE_SINGLES):
                for j in range(width):
                    for i in range(LINE_SINGLES):
                        weight = item(parameters, start + (strip + i) * width + j)
                        transposed[np.uint64(j * depth + strip + i)] = weight
            _product(deltas, width, 1, transposed, rows, width, depth, carried)


@step
def inputs_before(layers: Layers, layer: int, parameter: int) -> int:
    """How many of a layer's inputs are in tiles whose outgoing weights start before this parameter."""
    per_tile = TILE_ROWS * layers.padded[layer + 1]
    tiles = -((layers.starts[layer] - parameter) // per_tile)
    return min(max(tiles * TILE_ROWS, 0), layers.padded[layer])


@step
def hidden_gradient(layers: Layers, work: Workspace, rows: int, start: int, stop: int, gradient: Array) -> None:
    """Over all the batch's rows, for the tiles of weights and the rows of biases that start in this range."""
    for layer in range(len(layers.padded) - 1):
        depth = layers.padded[layer]
        width = layers.padded[layer + 1]
        deltas = work.slopes[layer + 1]

        # The weights' gradient is the transposed values times the deltas.
        first = inputs_before(layers, layer, start)
        count = inputs_before(layers, layer, stop) - first
        weight_gradient = gradient[layers.starts[layer] + first * width :]
        _product(work.values[layer, first:], 1, depth, deltas, count, rows, width, weight_gradient)

        biases_start = layers.starts[layer] + depth * width
        if start <= biases_start < stop:
            for strip in range(0, width, SINGLES):
                total = splat(deltas, 0)
                for row in range(rows):
                    total = total + load(deltas, row * width + strip)
                store(gradient, biases_start + strip, total)


@step
def output_gradient(layers: Layers, work: Workspace, rows: int, errors: Array, gradient: Array) -> None:
    last = len(layers.padded) - 1
    depth = layers.padded[last]
    start = layers.starts[last]
    targets = errors.shape[1]
    for j in range(start, start + targets * (depth + 1)):
        gradient[j] = ZERO
    for row in range(rows):
        units = work.values[last, row * depth :]
        for t in range(targets):
            error = errors[row, t]
            weight_gradient = gradient[start + t * depth :]
            gradient[start + targets * depth + t] += error
            for j in range(depth):
                weight_gradient[j] += error * units[j]
