"""A linear model in every node of a tree.

Each is a ridge fit that is shrunk toward its parent's, which both regularises and smooths, and leaves
one plain equation in each leaf.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.tree import Tree
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.small_systems import factor_small, solve_small

# The degrees of freedom charged for choosing a split, for each factor of e in the number of candidates.
_SEARCH_FREEDOM = 0.3
# Of a node's rows. Nearer to 1, the estimate of its error would grow without bound.
_MOST_FREEDOM_SHARE = 0.9
# New targets often fall outside the range of fewer rows than this, so a smaller node takes its parent's range.
_LEAST_ROWS_FOR_RANGE = 100


class NodeSums(NamedTuple):
    """What is known of the rows in each node."""

    rows: Array
    grams: Array  # weighted cross-products of a constant, the columns and, last, what is to be fitted
    lowest: Array  # of the targets, or in a small node of its parent's
    highest: Array


class NodeModels(NamedTuple):
    coefs: Array  # for each node: the intercept, then the slopes
    risk: Array  # its squared error, as generalised cross-validation estimates it


def sum_nodes(tree: Tree, leaf_of_row: Array, node_rows: Array, design: Array, y: Array, weights: Array) -> NodeSums:
    """The columns of `design` are those of the cross-products."""
    width = design.shape[1]
    sums = NodeSums(
        rows=node_rows,
        grams=np.zeros((tree.n_nodes, width, width)),
        lowest=np.full(tree.n_nodes, np.inf),
        highest=np.full(tree.n_nodes, -np.inf),
    )
    _add_up(tree.test, tree.left, leaf_of_row, for_kernel(design), for_kernel(y), for_kernel(weights), sums)
    return sums


def fit_nodes(tree: Tree, sums: NodeSums, smoothing: Array, pruning: float) -> NodeModels:
    """For each coefficient, the parent's value counts as `smoothing` rows. `pruning` scales the degrees of freedom."""
    size = len(smoothing)
    models = NodeModels(coefs=np.zeros((tree.n_nodes, size)), risk=np.zeros(tree.n_nodes))
    system = np.empty((size, size))
    change = np.empty(size)
    _fit_downward(tree.test, tree.left, sums, smoothing, float(pruning), system, change, models)
    return models


@kernel
def _add_up(
    test: Array, left: Array, leaf_of_row: Array, design: Array, y: Array, weights: Array, sums: NodeSums
) -> None:
    """Sum each leaf from its rows, and then each other node from its children. Last, hand ranges down."""
    width = design.shape[1]
    grams = sums.grams
    for i in range(len(y)):
        leaf = leaf_of_row[i]
        row = design[i]
        sums.lowest[leaf] = min(sums.lowest[leaf], y[i])
        sums.highest[leaf] = max(sums.highest[leaf], y[i])
        for j in range(width):
            products = grams[leaf, j]
            value = weights[i] * row[j]
            for k in range(width):
                products[k] += value * row[k]

    for node in range(len(test) - 1, -1, -1):
        if test[node] == LEAF:
            continue
        for child in range(left[node], left[node] + 2):
            sums.lowest[node] = min(sums.lowest[node], sums.lowest[child])
            sums.highest[node] = max(sums.highest[node], sums.highest[child])
            for j in range(width):
                for k in range(width):
                    grams[node, j, k] += grams[child, j, k]

    for node in range(len(test)):
        if test[node] == LEAF:
            continue
        for child in range(left[node], left[node] + 2):
            if sums.rows[child] < _LEAST_ROWS_FOR_RANGE:
                sums.lowest[child] = sums.lowest[node]
                sums.highest[child] = sums.highest[node]


@kernel
def _fit_downward(
    test: Array,
    left: Array,
    sums: NodeSums,
    smoothing: Array,
    pruning: float,
    system: Array,
    change: Array,
    models: NodeModels,
) -> None:
    """Each node starts with its parent's coefficients, and fits a penalised change to them."""
    size = len(smoothing)
    target = size  # its place in a Gram matrix
    for node in range(len(test)):
        gram = sums.grams[node]
        coef = models.coefs[node]
        rows = sums.rows[node]
        row_weight = gram[0, 0] / rows  # the mean in this node, which turns the smoothing's rows into weight

        for j in range(size):
            change[j] = gram[target, j]
            for k in range(size):
                change[j] -= gram[j, k] * coef[k]
                system[j, k] = gram[j, k]
            system[j, j] += smoothing[j] * row_weight
        factor_small(system, size)
        solve_small(system, size, change)

        # A coefficient is free to the extent that its pivot comes from the rows rather than the penalty.
        freedom = _SEARCH_FREEDOM * np.log(size * rows)
        for j in range(size):
            coef[j] += change[j]
            if system[j, j] != 0:
                freedom += 1 - smoothing[j] * row_weight / system[j, j]

        error = gram[target, target]
        for j in range(size):
            error -= 2 * coef[j] * gram[target, j]
            for k in range(size):
                error += coef[j] * gram[j, k] * coef[k]
        share = min(pruning * freedom / rows, _MOST_FREEDOM_SHARE)
        models.risk[node] = max(error, 0.0) * (1 + share) / (1 - share)

        if test[node] != LEAF:
            for child in range(left[node], left[node] + 2):
                for j in range(size):
                    models.coefs[child, j] = coef[j]
