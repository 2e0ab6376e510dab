import numpy as np
import pytest

from leastwise.methods.trees import nodes

KINDS = [nodes.MISSING_LEFT, nodes.MISSING_RIGHT, nodes.LEVELS]


@pytest.mark.parametrize("column", [0, 1, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_test_comes_apart_as_it_was_made(column, kind):
    test = nodes.make_test(column, kind)
    assert nodes.column_of(test) == column
    assert nodes.kind_of(test) == kind
    assert nodes.tests_levels(test) == (kind == nodes.LEVELS)


def test_the_tests_and_the_leaf_are_numbered_without_a_gap():
    tests = [nodes.make_test(column, kind) for column in range(4) for kind in KINDS]
    assert [nodes.LEAF, *tests] == list(range(nodes.count_tests(4)))


@pytest.mark.parametrize("code", [np.nan, -1.0, 63.0, np.inf])
def test_what_is_not_a_level_is_unknown(code):
    assert nodes.level_bit(code) == nodes.UNKNOWN_LEVEL
