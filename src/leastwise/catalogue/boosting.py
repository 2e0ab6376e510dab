"""Gradient boosting.

The first try shows how far to boost: the distance, which is the rate times the rounds. Follow-ups cover that
distance, or a multiple of it, in as many small steps as they can afford.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, Plan, Shape, affordable_count
from leastwise.features.encoding import NATIVE, TARGET_ENCODED, Encoding
from leastwise.methods.families.derivatives import working_spread
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.booster import Booster, Boosting, boosting_path
from leastwise.model import size
from leastwise.model.target import LOG, PLAIN, ROOT, SMOOTHED
from leastwise.study.fold_data import BinnedRows, FoldData, family_to_fit, feature_directions


@dataclass(frozen=True)
class _Settings:
    recipe: Boosting
    rounds: int


@dataclass(frozen=True, kw_only=True)
class _Entry:
    """Of the portfolio. Its recipe has the most leaves and the fastest rate that it may get."""

    recipe: Boosting
    stretch: float = 1.0  # times the distance: weaker trees need to go further
    encoding: Encoding | None = None
    scale: str | None = None
    room_share: float = 0.5  # of a query


_FIRST = _Entry(recipe=Boosting(rate=0.3, leaves=24, leaf_size=2, l2=2.0, thresholds=2))
_RANDOMISED = _Entry(recipe=Boosting(rate=0.25, leaves=31, leaf_size=2, l2=2.0, thresholds=1), stretch=3)
_GREEDY = _Entry(
    recipe=Boosting(rate=0.15, leaves=255, leaf_size=5, l2=2.0, thresholds=48, column_share=0.4, row_share=0.8),
    stretch=1.3,
    encoding=NATIVE,
    scale=PLAIN,
)
_SHALLOW = _Entry(recipe=Boosting(rate=0.3, leaves=8, leaf_size=1, l2=2.0, thresholds=1), stretch=4)
# Where the first try was still improving, these take the places of the randomised and the shallow one.
_LARGE_RANDOMISED = replace(_RANDOMISED, recipe=replace(_RANDOMISED.recipe, leaves=255))
_LONG_SHALLOW = replace(_SHALLOW, stretch=16)
# Where the budget is too small to be split.
_ALONE = _Entry(recipe=Boosting(rate=0.25, leaves=255, leaf_size=2, l2=2.0, thresholds=2), stretch=1.5)
# For a query: one that nearly fills it, and two that can share it.
_COMPACT = (
    _Entry(recipe=Boosting(rate=0.3, leaves=63, leaf_size=3, l2=2.0, thresholds=4), stretch=1.2, room_share=0.8),
    _Entry(recipe=Boosting(rate=0.4, leaves=12, leaf_size=2, l2=2.0, thresholds=1), stretch=3, room_share=0.45),
    _Entry(
        recipe=Boosting(rate=0.25, leaves=31, leaf_size=5, l2=2.0, thresholds=48, column_share=0.4, row_share=0.8),
        stretch=1.0,
        room_share=0.4,
    ),
)
_LEAST_COMPACT_ROUNDS = 150  # trees get smaller before they get fewer than this

_FIRST_DISTANCE, _FIRST_ROUNDS = 24, 200
_SETTLED_WITHIN = 0.7  # of the first try's rounds
_UNSETTLED_DISTANCE, _UNSETTLED_ROUNDS = 32, 4000
_ROUNDS_PER_DISTANCE = 150  # slower steps gain nothing
_RANDOMISED_SHARE = 0.5  # of the follow-ups' seconds
_LEAST_ROUNDS = 40
_LEAST_GREEDY_ROUNDS, _ENOUGH_SHALLOW_ROUNDS = 100, 800

# Trees can always have this many leaves, and on long tables the root of the rows over this,
_USUAL_LEAVES, _ROOT_OF_ROWS_PER_LEAF = 31, 3
# if that leaves this many rows for each.
_LEAST_MEAN_LEAF = 8
# What one fold's model may hold for each second allowed, which bounds the file's size and the time to predict.
_MOST_LEAVES_IN_ALL = 40_000
_LEAST_ROWS_FOR_A_MEDIAN = 5
# Rows say something once they give the linear predictor with this standard error, as five events do.
_TELLING_ERROR = 0.45

# The path stops this many times, evenly in the logarithm from this fraction of the rounds on.
_STOPS, _FIRST_STOP = 18, 50
_MOST_BINS, _USUAL_LEVELS = 255, 8


def _fit(data: FoldData, settings: _Settings) -> Path:
    family = family_to_fit(data)
    recipe = replace(settings.recipe, loss=family.loss, seed=data.conditions.seed)
    if isinstance(family, LinkedFamily):
        recipe = _through_link(recipe, family, data.binned)
    elif not family.predicts_mean:
        recipe = replace(recipe, leaf_size=max(recipe.leaf_size, _LEAST_ROWS_FOR_A_MEDIAN))
    booster = Booster(*data.binned, recipe, feature_directions(data))
    booster.advance(settings.rounds)
    stops = np.geomspace(settings.rounds / _FIRST_STOP, settings.rounds, _STOPS)
    return boosting_path(booster.forest(), np.unique(stops.round().clip(1).astype(int)))


def _through_link(recipe: Boosting, family: LinkedFamily, rows: BinnedRows) -> Boosting:
    """Where events are rare it takes many rows to say anything, so the penalty counts that many as one."""
    rows_as_one = max((working_spread(family, rows.y, rows.weights) / _TELLING_ERROR) ** 2, 1)
    return replace(recipe, loss=family, l2=recipe.l2 * rows_as_one)


def _leaves(entry: _Entry, rows: int) -> int:
    for_the_rows = max(int(math.sqrt(rows) / _ROOT_OF_ROWS_PER_LEAF), _USUAL_LEAVES)
    return max(min(entry.recipe.leaves or for_the_rows, for_the_rows, rows // _LEAST_MEAN_LEAF), 2)


def _round_work(shape: Shape, leaves: int, thresholds: int | None) -> Work:
    bins = shape.pieces(_MOST_BINS) + _USUAL_LEVELS * shape.categories
    tried = min(thresholds or _MOST_BINS, bins / shape.columns)
    searching = bins * costs.HISTOGRAM_BIN + shape.columns * (costs.SEARCHED_COLUMN + tried * costs.THRESHOLD)
    each_leaf = searching + costs.BOOSTED_LEAF + shape.test_rows * costs.PREDICTED_LEAF
    each_level = shape.rows * (shape.columns * costs.HISTOGRAM_CELL + costs.HISTOGRAM_ROW)
    return math.log2(2 * leaves) * each_level + leaves * each_leaf


def _plan(entry: _Entry, shape: Shape, seconds: float, distance: float, most_rounds: float) -> Plan[_Settings]:
    leaves_in_room = entry.room_share * shape.room / size.TREE_LEAF
    leaves = int(min(_leaves(entry, shape.rows), max(leaves_in_room / _LEAST_COMPACT_ROUNDS, 2)))
    each = _round_work(shape, leaves, entry.recipe.thresholds)
    most_rounds = min(most_rounds, _MOST_LEAVES_IN_ALL * max(seconds, 1) / leaves, leaves_in_room / leaves)
    rounds = affordable_count(seconds, each, _LEAST_ROUNDS, most_rounds)
    rate = min(entry.stretch * distance / rounds, entry.recipe.rate)
    return Plan(
        settings=_Settings(recipe=replace(entry.recipe, leaves=leaves, rate=float(rate)), rounds=rounds),
        work=rounds * each,
        encoding=entry.encoding,
        scale=entry.scale,
        label=f"{leaves} leaves",
    )


def _first_plans(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    plan = _plan(_FIRST, shape, seconds, _FIRST_DISTANCE, _FIRST_ROUNDS)
    return [replace(plan, scale=scale) for scale in (PLAIN, ROOT, LOG, SMOOTHED, LOG_LINK.name)]


def _follow_up_plans(shape: Shape, seconds: float, first: FirstTry[_Settings]) -> list[Plan[_Settings]]:
    settled = first.has_settled(shape, _SETTLED_WITHIN)
    distance = first.best * first.settings.recipe.rate if settled else _UNSETTLED_DISTANCE
    rounds = max(distance * _ROUNDS_PER_DISTANCE, _FIRST_ROUNDS) if settled else _UNSETTLED_ROUNDS
    if math.isfinite(shape.room):
        return [_plan(entry, shape, seconds / len(_COMPACT), distance, rounds) for entry in _COMPACT]

    randomised = _plan(
        _RANDOMISED if settled else _LARGE_RANDOMISED, shape, seconds * _RANDOMISED_SHARE, distance, rounds
    )
    greedy = _plan(_GREEDY, shape, seconds - randomised.cost, distance, rounds / 2)
    if greedy.settings.rounds < _LEAST_GREEDY_ROUNDS:
        return [_plan(_ALONE, shape, seconds, distance, rounds)]

    seconds_left = seconds - randomised.cost - greedy.cost
    shallow = _plan(_SHALLOW if settled else _LONG_SHALLOW, shape, seconds_left, distance, rounds)
    if shallow.settings.rounds < min(rounds / 2, _ENOUGH_SHALLOW_ROUNDS):
        return [randomised, greedy]
    return [randomised, greedy, shallow]


BOOSTING = Method(
    name="boosting",
    encoding=TARGET_ENCODED,
    fit=_fit,
    plans=_first_plans,
    flexibility="rounds",
    extrapolates=True,  # a sum of trees can pass every training target
    budget_share=0.025,
    follow_up=FollowUp(plans=_follow_up_plans, room_to_improve=1.0),
    learns_links=True,
    can_be_monotone=True,
    streams=True,
    least_rows=8,
    further_when_averaged=1,
)
