"""The predictors, against a descent that is written as the format's description reads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import ABOVE_ALL, LEAF, LEVELS, MISSING_RIGHT, column_of, kind_of, make_test

NUMBERS = np.append(np.arange(-400, 400) / 8, [ABOVE_ALL, -np.inf])  # more than one byte can rank


def random_tree(n_splits, random):
    """Columns 0 and 1 are numbers, and column 2 is levels."""
    test, number, left = [LEAF], [random.normal()], [0]
    for _ in range(n_splits):
        node = random.choice(np.flatnonzero(np.array(test) == LEAF))
        column = random.integers(3)
        levels = random.integers(256, size=8, dtype=np.uint8) * (random.random(8) < 0.6)
        test[node] = make_test(column, LEVELS if column == 2 else random.integers(2))
        number[node] = levels.view(np.float64)[0] if column == 2 else random.choice(NUMBERS)
        left[node] = len(test)
        left += [len(test), len(test) + 1]
        test += [LEAF, LEAF]
        number += list(random.normal(size=2))
    return Forest(np.array([0, len(test)], np.int32), np.array(test, np.int32), np.array(number), np.int32(left))


def descend(tree, row):
    node = 0
    while (test := tree.test[node]) != LEAF:
        value = row[column_of(test)]
        if kind_of(test) == LEVELS:
            goes_right = int(tree.number[node].view(np.uint64)) >> (1 + int(value) if 0 <= value < 63 else 0) & 1
        else:
            goes_right = kind_of(test) == MISSING_RIGHT if np.isnan(value) else value > tree.number[node]
        node = tree.left[node] + goes_right
    return tree.number[node]


@pytest.mark.parametrize("sizes", [[0] * 8, [1, 0, 3] * 3, [255] * 7, [256] + [2] * 7, [20] * 37])
@pytest.mark.parametrize("n_rows", [1, 15, 601])
def test_every_stage_is_the_sum_of_the_leaves(sizes, n_rows):
    random = np.random.default_rng(len(sizes))
    trees = [random_tree(size, random) for size in sizes]
    X = np.column_stack([random.choice([*NUMBERS, np.inf], (n_rows, 2)), random.integers(-1, 66, n_rows)])
    X[random.random(X.shape) < 0.1] = np.nan
    sums = np.cumsum([np.zeros(n_rows), *([descend(tree, row) for row in X] for tree in trees)], axis=0)
    stops = np.unique([0, len(trees) // 2, len(trees)])
    assert_array_equal(Forest.join(trees, base=0.0, scale=1.0).staged(X, stops), sums[stops])


@pytest.mark.parametrize(("n_trees", "n_splits", "shape"), [(600, 2, (3, 3)), (2, 300, (300, 400))])
def test_many_trees_on_few_rows_and_few_trees_on_many_columns(n_trees, n_splits, shape):
    random = np.random.default_rng(0)
    trees = [random_tree(n_splits, random) for _ in range(n_trees)]
    X = random.integers(-1, 50, shape).astype(float)
    sums = np.cumsum([[descend(tree, row) for row in X] for tree in trees], axis=0)
    assert_array_equal(Forest.join(trees, base=0.0, scale=1.0).staged(X, [1, n_trees]), sums[[0, -1]])


def test_an_average_keeps_the_base_and_scale_of_each_forest():
    random = np.random.default_rng(0)
    forests = [Forest.join([random_tree(9, random)] * size, base=size, scale=0.1 * size) for size in (1, 2, 5)]
    X = random.integers(-1, 50, (40, 3)).astype(float)
    assert_allclose(Forest.average(forests).predict(X), np.mean([forest.predict(X) for forest in forests], axis=0))
