"""The compiled forward and backward passes, on parameters that lie as `layout` describes."""

import numpy as np

from leastwise.methods.network.activations import ZERO, activate, drop_out
from leastwise.methods.network.layout import LINE_SINGLES, Layers, Workspace
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step, summing_kernel
from leastwise.runtime.simd import SINGLES, item, store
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
    rows: int,
    dropout: float,
    seed: int,
    out: Array,
) -> None:
    """From the inputs in `work.values[0]`, fill in each hidden layer's values and slopes, and then `out`."""
    last = len(layers.padded) - 1
    for layer in range(last):
        depth = layers.padded[layer]
        width = layers.padded[layer + 1]
        weights = parameters[layers.starts[layer] :]
        biases = weights[depth * width :]
        values = work.values[layer + 1, : rows * width]
        slopes = work.slopes[layer + 1]

        _product(work.values[layer], depth, 1, weights, rows, depth, width, values)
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
            drop_out(values, slopes, dropout, seed + layer)

    # Targets are too few to fill a vector, so the output layer's sums run along the units.
    depth = layers.padded[last]
    start = layers.starts[last]
    targets = out.shape[1]
    for row in range(rows):
        units = work.values[last, row * depth :]
        for t in range(targets):
            weights = parameters[start + t * depth :]
            total = ZERO
            for j in range(depth):
                total += units[j] * weights[j]
            out[row, t] = total + parameters[start + targets * depth + t]


@step
def backward_from_outputs(
    layers: Layers, parameters: Array, work: Workspace, rows: int, errors: Array, gradient: Array
) -> None:
    """From the loss's slope in each output, find the output layer's gradient.

    The inputs need no slopes, so `work.slopes[0]` carries the loss's slope in each unit back from layer to layer.
    """
    last = len(layers.padded) - 1
    depth = layers.padded[last]
    start = layers.starts[last]
    targets = errors.shape[1]
    carried = work.slopes[0]
    for j in range(start, start + targets * (depth + 1)):
        gradient[j] = ZERO
    for j in range(rows * depth):
        carried[j] = ZERO

    for row in range(rows):
        units = work.values[last, row * depth :]
        row_carried = carried[row * depth :]
        for t in range(targets):
            error = errors[row, t]
            weights = parameters[start + t * depth :]
            weight_gradient = gradient[start + t * depth :]
            gradient[start + targets * depth + t] += error
            for j in range(depth):
                weight_gradient[j] += error * units[j]
                row_carried[j] += error * weights[j]


@step
def backward_through_hidden(
    layers: Layers, parameters: Array, work: Workspace, rows: int, transposed: Array, gradient: Array
) -> None:
    """Carry on from `backward_from_outputs`. Each layer's slopes become its deltas: the loss's slopes in its sums."""
    carried = work.slopes[0]
    for layer in range(len(layers.padded) - 2, -1, -1):
        depth = layers.padded[layer]
        width = layers.padded[layer + 1]
        start = layers.starts[layer]
        deltas = work.slopes[layer + 1]

        bias_gradient = gradient[start + depth * width :]
        for j in range(width):
            bias_gradient[j] = ZERO
        for row in range(rows):
            row_deltas = deltas[row * width :]
            row_carried = carried[row * width :]
            for j in range(width):
                row_deltas[j] *= row_carried[j]
                bias_gradient[j] += row_deltas[j]

        # The weights' gradient is the transposed values times the deltas.
        _product(work.values[layer], 1, depth, deltas, depth, rows, width, gradient[start:])

        if layer:  # what is carried back is the deltas times the transposed weights
            for strip in range(0, depth, LINE_SINGLES):
                for j in range(width):
                    for i in range(LINE_SINGLES):
                        weight = item(parameters, start + (strip + i) * width + j)
                        transposed[np.uint64(j * depth + strip + i)] = weight
            _product(deltas, width, 1, transposed, rows, width, depth, carried)
