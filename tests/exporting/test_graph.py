"""Searches and tables on symbolic arrays, run in ONNX Runtime, against NumPy."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.tables import by_combination, count_below
from leastwise.exporting.lowering.inputs import number_input
from leastwise.exporting.onnx.printing import print_onnx

quickly = settings(max_examples=25, deadline=None, derandomize=True)
few_values = st.sampled_from([-2.5, -0.0, 0.0, 0.1, 1.0, 7.0, np.nan])


def run(function, X):
    inputs = tuple(number_input(f"x{j}") for j in range(X.shape[1]))
    program = Program(inputs=inputs, outputs={"out": function(np.column_stack(inputs))})
    feed = {f"x{j}": column.copy() for j, column in enumerate(X.T)}
    return onnxruntime.InferenceSession(print_onnx(program)).run(None, feed)[0]


@quickly
@given(st.sets(st.integers(-20, 20), min_size=1))
def test_searching_and_interpolating(knots):
    knots = np.array(sorted(knots), float)
    x = np.arange(-22, 22, 0.5)
    assert_allclose(run(lambda X: count_below(X, [knots]), x[:, None])[:, 0], np.searchsorted(knots, x))
    heights = np.sin(knots)
    assert_allclose(
        run(lambda X: np.interp(X[:, 0], knots, heights), x[:, None]), np.interp(x, knots, heights), atol=1e-12
    )


@quickly
@given(st.lists(st.tuples(few_values, few_values, few_values), min_size=2, max_size=30))
def test_finding_combinations(rows):
    rows = np.array(rows)
    keys = [tuple(row) for row in np.nan_to_num(rows, nan=99)]
    known = {key: position for position, key in enumerate(keys[::2])}
    positions = np.array(list(known.values()))
    found = run(lambda X: by_combination(X, rows[::2][positions], positions, otherwise=-1.0), rows)
    assert_allclose(found, [known.get(key, -1) for key in keys])


def test_gaps_pass_through_least_and_greatest():
    X = np.array([[np.nan, 1], [1, np.nan], [3, 2]] * 20)

    def function(X):
        return np.column_stack([np.clip(X, 0, 2.5), np.minimum(X[:, 0], X[:, 1]), np.maximum(X[:, 0], X[:, 1])])

    assert_allclose(run(function, X), function(X))


def test_a_symbolic_array_cannot_decide_a_branch():
    with pytest.raises(TypeError, match="branch"):
        bool(number_input("x") > 0)
