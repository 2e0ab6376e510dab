"""Random forests and extra trees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.catalogue.method import FollowUp, Method, Plan, Shape, affordable_count
from leastwise.catalogue.trees import tree_work
from leastwise.features.encoding import TARGET_ENCODED
from leastwise.methods.state import Path
from leastwise.methods.trees.exact.bagging import forest_path
from leastwise.methods.trees.exact.growing import Limits
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.model import size
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData


@dataclass(frozen=True, kw_only=True)
class _Settings:
    column_share: float
    random_cuts: bool = False
    trees: int = 0  # as many as are affordable
    most_leaves: float = math.inf  # of each


_ONE_FOREST = [_Settings(column_share=0.4)]
_TWO_FORESTS = [_Settings(column_share=0.33), _Settings(column_share=0.75)]
_SECONDS_FOR_TWO_FORESTS = 0.2
_FIRST_EXTRA_TREES = [_Settings(column_share=0.6, random_cuts=True)]
_MORE_EXTRA_TREES = [_Settings(column_share=0.5, random_cuts=True)]

_SPLIT_SIZES = np.array([80, 40, 20, 10, 5, 2])
_LEAST_TREES = 8
# The rows in all the trees of one fold, for each second allowed. This bounds the file's size and the time to predict,
_MOST_ROWS = 300_000
# but it never allows fewer or more trees than these.
_ALWAYS_ALLOWED_TREES, _MOST_TREES = 30, 300
# In a query, a forest has this share of the room. Its trees get smaller before they get fewer than this.
_ROOM_SHARE, _TREES_IN_A_QUERY = 0.5, 20
# Beside a full tree: a bootstrap sample has fewer distinct rows, and random cuts make a deeper tree.
_BOOTSTRAP_WORK, _RANDOM_CUTS_WORK = 0.7, 1.2


def _fit(data: FoldData, settings: _Settings) -> Path:
    rows = data.sample
    columns = max(round(settings.column_share * len(rows.encoder)), 1)
    limits = Limits(
        columns=columns, leaf_size=1 + int(rows.count / settings.most_leaves), random_cuts=settings.random_cuts
    )
    sampling = Sampling(rows.weights, data.conditions.seed, replace=not settings.random_cuts)
    return forest_path(rows.sorted_columns, rows.y, sampling, settings.trees, limits, _SPLIT_SIZES)


def _plans(portfolio: Sequence[_Settings], shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    most_trees = np.clip(_MOST_ROWS * max(seconds, 1) / shape.rows, _ALWAYS_ALLOWED_TREES, _MOST_TREES)
    leaves_in_room = _ROOM_SHARE * shape.room / size.TREE_LEAF
    most_trees = min(most_trees, max(leaves_in_room / shape.rows, _TREES_IN_A_QUERY))
    plans = []
    for settings in portfolio:
        each = (_RANDOM_CUTS_WORK if settings.random_cuts else _BOOTSTRAP_WORK) * tree_work(shape)
        trees = affordable_count(seconds / len(portfolio), each, _LEAST_TREES, most_trees)
        sized = replace(settings, trees=trees, most_leaves=leaves_in_room / trees)
        plans.append(Plan(settings=sized, work=trees * each, scale=PLAIN, label=f"{trees} trees"))
    return plans


def _plan_forest(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    return _plans(_ONE_FOREST if seconds < _SECONDS_FOR_TWO_FORESTS else _TWO_FORESTS, shape, seconds)


FOREST = Method(
    name="forest",
    encoding=TARGET_ENCODED,
    fit=_fit,
    plans=_plan_forest,
    flexibility="rows to split",
    extrapolates=False,
    budget_share=0.025,
    least_rows=4,
)
EXTRA_TREES = replace(
    FOREST,
    name="extra-trees",
    plans=partial(_plans, _FIRST_EXTRA_TREES),
    follow_up=FollowUp(
        plans=lambda shape, seconds, _: _plans(_MORE_EXTRA_TREES, shape, seconds),
        room_to_improve=0.15,
        only_adds_work=True,
    ),
)
