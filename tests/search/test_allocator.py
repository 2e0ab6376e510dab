"""How the budget is set and shared."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.catalogue.costs import operation
from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import FirstTry, Shape
from leastwise.search.allocator import Standing, allocate
from leastwise.search.budget import seconds_per_fold

standings = st.builds(
    Standing, behind=st.floats(0, 50), blend_weight=st.floats(0, 1), room_to_improve=st.floats(0.1, 2)
)
fields = st.dictionaries(st.sampled_from("abcdef"), standings, min_size=1)
LEADER = Standing(behind=0, blend_weight=0.5, room_to_improve=1)


@given(fields, st.floats(0.01, 100), st.booleans())
def test_the_whole_budget_is_spent_or_none_of_it(field, seconds, keep_all):
    shares = allocate(field, seconds, keep_all)
    assert sum(shares.values()) == pytest.approx(seconds if shares else 0)


@given(fields)
def test_every_named_method_gets_something(field):
    shares = allocate(field, 1, keep_all=True)
    assert all(shares[name] > 0 for name in field)


@given(fields, standings, st.floats(0, 1), st.booleans())
def test_falling_behind_never_earns_more(field, own, further, keep_all):
    before = allocate(field | {"own": own}, 1, keep_all)
    after = allocate(field | {"own": replace(own, behind=own.behind + further)}, 1, keep_all)
    assert after.get("own", 0) <= before.get("own", 0) + 1e-12


def test_equals_share_equally():
    assert allocate({"a": LEADER, "b": LEADER}, 6, keep_all=False) == pytest.approx({"a": 3, "b": 3})


def test_a_method_far_behind_gets_nothing_unless_the_blend_uses_it():
    hopeless = Standing(behind=2, blend_weight=0, room_to_improve=1)
    useful = replace(hopeless, blend_weight=0.5)
    assert allocate({"leader": LEADER, "hopeless": hopeless, "useful": useful}, 3, keep_all=False) == pytest.approx(
        {"leader": 2, "useful": 1}, rel=1e-3
    )


def test_nothing_is_spent_if_a_simple_method_is_far_ahead():
    assert allocate({"a": Standing(behind=10, blend_weight=0, room_to_improve=1)}, 1, keep_all=False) == {}


def test_the_budget_grows_more_slowly_than_a_small_table():
    small, large = (seconds_per_fold(cells, 6, "normal") for cells in (10**4, 10**6))
    assert small < large < 10 * small


def test_work_adds_up():
    fetch, add = operation("fetch", 3.0), operation("add", 1.0)
    assert (2 * (fetch + 5 * add) + fetch).seconds == 19


@pytest.mark.parametrize(
    "name", ["gradient-descent", "model-tree", "forest", "kernel", "rough-kernel", "boosting", "mlp"]
)
@pytest.mark.parametrize("seconds", [0.1, 1, 10])
def test_a_plan_keeps_within_its_seconds(name, seconds):
    distinct = np.full(10, 1000)
    shape = Shape(rows=5000, test_rows=1000, columns=10, linear_width=10, scaled_width=10, distinct_values=distinct)
    for plan in CATALOGUE[name].plans(shape, seconds):
        assert plan.cost <= 1.05 * seconds  # a network's inputs are prepared besides


@pytest.mark.parametrize(("seconds", "count"), [(0.1, 1), (0.5, 2), (20, 5)])
def test_more_time_buys_more_kinds_of_network(seconds, count):
    distinct = np.full(10, 1000)
    shape = Shape(rows=10_000, test_rows=1000, columns=10, linear_width=10, scaled_width=10, distinct_values=distinct)
    network = CATALOGUE["mlp"]
    settings = network.plans(shape, 0.1)[0].settings
    first = FirstTry(settings=settings, best=settings.steps, most=settings.steps, rows=shape.rows, unexplained=0.5)
    plans = network.follow_up.plans(shape, seconds, first)
    assert len({plan.settings.entry for plan in plans}) == count
    assert sum(plan.cost for plan in plans) <= 1.05 * seconds
