"""Small graphs as SQL, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from databases import ENGINES, POSTGRES, connected, fetch, run_sql, store
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.program import Program
from leastwise.exporting.lowering.inputs import number_input
from leastwise.exporting.sql import literals
from leastwise.exporting.sql.arithmetic import Arithmetic
from leastwise.exporting.sql.printing import print_sql

VALUES = [np.nan, -3, -0.1, 0, 1e-200, 0.1, 1, 2, 1000]
PAIRS = pd.DataFrame([(a, b) for a in VALUES for b in VALUES], columns=["a", "b"])
KNOTS = np.array([-0.1, -0.1, 0, 0, 0, 0.5, 2, 2])


def query_for(function, engine):
    inputs = number_input("a"), number_input("b")
    return print_sql(Program(inputs=inputs, outputs={"out": function(*inputs)}), engine, "input")


def in_numpy(function):
    with np.errstate(all="ignore"):
        return function(PAIRS.a.to_numpy(), PAIRS.b.to_numpy())


def shared_forty_times(a, b):
    for _ in range(40):
        a = np.abs(a) / 4 + a / 2 + b
    return a


def chosen_again_and_again(a, b):
    """Of CASE alone, through which DuckDB pushes a filter."""
    for step in range(10):
        a = np.maximum(a, np.where(b < step, b, step))
    return a


def deeply_nested(a, b):
    for step in range(100):
        a = np.where(b < step - 50, step, a)
    return a


FUNCTIONS = {
    "least": np.minimum,
    "greatest": np.maximum,
    "clipped": lambda a, b: np.clip(a, -1, np.inf) + np.clip(b, 0, 1),
    "negated test": lambda a, b: (~(a < b) & (a != 1) | np.isnan(b)).astype(float),
    "whole division": lambda a, b: np.where(a < b, 1, 3) / np.where(a < 0, 2, 4),
    "discarded division": lambda a, b: np.where(b == 0, 7, a / b),
    "discarded logarithm": lambda a, b: np.where(a > 0, np.log(a), np.sqrt(b)),
    "discarded overflow": lambda a, b: np.where(a < 5, np.exp(a), np.exp(-a)),
    "underflow": lambda a, b: a * b,
    "underflow by a tiny weight": lambda a, b: 1e-30 * np.exp(-a) + b,
    "sine": lambda a, b: np.maximum(np.sin(a), np.sin(3 * b)),
    "hyperbolic tangent": lambda a, b: 3 + np.tanh(a) - np.tanh(-b),
    "lines between equal knots": lambda a, b: np.interp(a, KNOTS, np.arange(len(KNOTS)) ** 2),
    "power": lambda a, b: np.clip(a, 0, 0.5) ** np.abs(np.where(np.isnan(a + b), 2, b)),
    "zero times a gap": lambda a, b: 0 * a + b,
    "shared": shared_forty_times,
    "chosen": chosen_again_and_again,
    "nested": deeply_nested,
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_works_as_numpy_does(name, engine):
    """Under a filter, which a planner may push down through the layers."""
    query = f"SELECT * FROM (SELECT * FROM ({query_for(FUNCTIONS[name], engine)}) AS one) AS two"
    found = run_sql(f"{query} WHERE out IS NULL OR out > -1e300", PAIRS, engine)
    assert_allclose(found.out.astype(float), in_numpy(FUNCTIONS[name]), rtol=1e-12, atol=1e-100)


@pytest.mark.parametrize("function", [*ops.ARITHMETIC, *ops.CURVED, *ops.TESTS, ops.WHERE])
def test_every_function_of_the_graph_has_a_form(function):
    assert hasattr(Arithmetic, function)


@pytest.mark.parametrize("engine", ENGINES)
def test_numbers_read_back_exactly(engine):
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-20, 20, 20_000)
    rows = ", ".join(f"(CAST({literals.double(number)} AS DOUBLE PRECISION))" for number in numbers)
    with connected(engine) as connection:
        assert_array_equal(fetch(connection, f"VALUES {rows}").iloc[:, 0], numbers)


@pytest.mark.skipif(not POSTGRES, reason="LEASTWISE_POSTGRES names no server")
def test_postgres_does_not_plan_to_compile_a_large_query():
    query = query_for(lambda a, b: np.column_stack([a * (2 + step) for step in range(2000)]).sum(axis=1), "postgres")
    with connected("postgres") as connection:
        store(connection, PAIRS)
        connection.execute("INSERT INTO input SELECT n, n FROM GENERATE_SERIES(1, 50000) AS n")
        plan = fetch(connection, f"EXPLAIN (FORMAT JSON) {query}").iloc[0, 0][0]
    assert "JIT" not in plan
