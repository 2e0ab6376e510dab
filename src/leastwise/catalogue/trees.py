"""Trees and their ensembles."""

from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.catalogue.method import Early, Method, Plan, Shape
from leastwise.features.encoding import RANKED, TREES
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.booster import Booster, Boosting, boosting_path
from leastwise.methods.trees.exact.bagging import forest_path
from leastwise.methods.trees.exact.committee import ModelTreeRecipe, model_tree_path
from leastwise.methods.trees.exact.growing import Limits, grow
from leastwise.methods.trees.exact.prune import pruning_path
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.methods.trees.exact.tree import LOSS, WEIGHT
from leastwise.study.fold_data import Prepared

_PRUNING = np.append(np.geomspace(0.5, 1e-6, 20), 0)  # as shares of the root's loss
_SPLIT_SIZES = np.array([80, 40, 20, 10, 5, 2])
# What one fold's model may hold, which bounds the file's size and the time to predict.
_MOST_BOOSTED_LEAVES = 40_000
_MOST_FOREST_ROWS = 300_000


def _tree(data: Prepared) -> Path:
    limits = Limits(leaf_size=1 + len(data.y) // 2000, absolute=data.absolute)
    tree = grow(data.sorted, data.y, data.weights, limits)
    return replace(pruning_path(tree, _PRUNING * tree.facts[0, LOSS] / tree.facts[0, WEIGHT]), settings=_PRUNING)


def _model_tree(data: Prepared, **recipe: Any) -> Path:
    return model_tree_path(data.sorted, data.y, data.weights, ModelTreeRecipe(seed=data.seed, **recipe))


def _forest(data: Prepared, trees: int, random_cuts: bool, column_share: float) -> Path:
    limits = Limits(columns=max(round(column_share * data.X.shape[1]), 1), random_cuts=random_cuts)
    sampling = Sampling(data.weights, data.seed, replace=not random_cuts)
    return forest_path(data.sorted, data.y, sampling, trees, limits, _SPLIT_SIZES)


def boost(data: Prepared, rounds: int, **recipe: Any) -> Path:
    if data.absolute:  # a leaf's median needs more rows than its mean
        recipe |= {"loss": "absolute_error", "leaf_size": max(recipe.get("leaf_size", 0), 5)}
    booster = Booster(*data.binned, Boosting(seed=data.seed, **recipe), data.directions)
    booster.advance(rounds)
    return boosting_path(booster.forest(), np.unique(np.geomspace(rounds / 50, rounds, 18).round().clip(1).astype(int)))


def _exact_cost(shape: Shape, levels: float | None = None) -> float:
    return shape.rows * ((levels or np.log2(shape.rows + 2)) * (shape.columns * 1.7e-9 + 8e-9) + 1e-7) + 1e-4


def _plan_model_tree(shape: Shape, allowance: float) -> list[Plan]:
    each = _exact_cost(shape, np.log2(shape.rows) * 0.7) + shape.rows * min(shape.columns, 24) ** 2 * 6e-10 + 5e-4
    size = int(np.clip(allowance / each, 2, 24))
    return [Plan(size * each, {"committee": size})]


def _forest_plans(shape: Shape, allowance: float, random_cuts: bool, shares: tuple[float, ...]) -> list[Plan]:
    each = _exact_cost(shape) * (1.2 if random_cuts else 0.7)
    trees = int(
        np.clip(
            allowance / len(shares) / each, 8, max(min(_MOST_FOREST_ROWS * max(allowance, 1) / shape.rows, 300), 30)
        )
    )
    return [
        Plan(
            trees * each,
            {"trees": trees, "random_cuts": random_cuts, "column_share": share},
            scale="plain",
            label=f"{trees} trees",
        )
        for share in shares
    ]


def _boosting_plan(shape: Shape, allowance: float, most_rounds: float, leaves: int, **settings: Any) -> Plan:
    leaves = int(np.clip(shape.rows // 8, 2, leaves))
    bins = shape.pieces(255) + 8 * (shape.columns - len(shape.variety))
    searching = bins * 0.8e-9 + shape.columns * (
        4e-8 + 2.5e-9 * min(settings.get("thresholds") or 255, bins / shape.columns)
    )
    each = shape.rows * (shape.columns * 0.17e-9 + 1e-9) * np.log2(2 * leaves) + leaves * (
        searching + 1e-7 + shape.test_rows * 6e-11
    )
    rounds = int(
        np.clip(allowance / each, 40, max(min(most_rounds, _MOST_BOOSTED_LEAVES * max(allowance, 1) / leaves), 40))
    )
    return Plan(
        rounds * each,
        {"rounds": rounds, "leaves": leaves, "leaf_size": 2, "l2": 2.0} | settings,
        label=f"{leaves} leaves",
    )


def _at_rate(plan: Plan, rate: float, **changes: Any) -> Plan:
    return replace(plan, settings={**plan.settings, "rate": float(rate)}, **changes)


def _plan_boosting(shape: Shape, allowance: float) -> list[Plan]:
    plan = _boosting_plan(shape, allowance, 200, 24, thresholds=2)
    return [_at_rate(plan, min(24 / plan.settings["rounds"], 0.3), scale=scale) for scale in ("plain", "root", "log")]


def _follow_boosting(shape: Shape, allowance: float, early: Early) -> list[Plan]:
    """The first try shows how far to boost: rate times rounds. Slower steps then cover that distance."""
    distance = early.best * early.settings["rate"]
    unfinished = not early.settled(shape, 0.7)
    most = 4000 if unfinished else max(distance * 150, 200)
    wide = int(np.clip(np.sqrt(shape.rows) / 3, 31, 255))
    randomised = _boosting_plan(shape, allowance * 0.5, most, wide if unfinished else 31, thresholds=1)
    greedy = _boosting_plan(
        shape, allowance - randomised.cost, most / 2, wide, thresholds=48, column_share=0.4, row_share=0.8, leaf_size=5
    )
    shallow = _boosting_plan(shape, allowance - randomised.cost - greedy.cost, most, 8, thresholds=1, leaf_size=1)

    def rate(plan: Plan, reach: float, fastest: float) -> float:
        return min(reach * (32 if unfinished else distance) / plan.settings["rounds"], fastest)

    plans = [
        _at_rate(randomised, rate(randomised, 3, 0.25)),
        _at_rate(greedy, rate(greedy, 1.3, 0.15), view=TREES, scale="plain"),
    ]
    if shallow.settings["rounds"] >= min(most / 2, 800):
        plans.append(_at_rate(shallow, rate(shallow, 16 if unfinished else 4, 0.3)))
    return (
        plans
        if greedy.settings["rounds"] >= 100
        else [_at_rate(one := _boosting_plan(shape, allowance, most, wide, thresholds=2), rate(one, 1.5, 0.25))]
    )


TREE = Method(
    "tree",
    TREES,
    _tree,
    lambda shape, _: [Plan(2 * _exact_cost(shape), scale="plain")],
    "pruning",
    False,
    0.015,
    readable=True,
)
MODEL_TREE = Method(
    "model-tree", RANKED, _model_tree, _plan_model_tree, "committee size", True, 0.015, readable=True, least_rows=6
)
FOREST = Method(
    "forest",
    RANKED,
    _forest,
    lambda shape, allowance: _forest_plans(shape, allowance, False, (0.4,) if allowance < 0.2 else (0.33, 0.75)),
    "rows to split",
    False,
    0.025,
    least_rows=4,
)
EXTRA_TREES = replace(
    FOREST,
    name="extra-trees",
    plans=lambda shape, allowance: _forest_plans(shape, allowance, True, (0.6,)),
    follow_up=lambda shape, allowance, _: _forest_plans(shape, allowance, True, (0.5,)),
    appetite=0.25,
)
BOOSTING = Method(
    "boosting",
    RANKED,
    boost,
    _plan_boosting,
    "rounds",
    True,  # a sum of trees can pass every training target
    0.025,
    _follow_boosting,
    1.0,
    can_be_monotone=True,
    streams=True,
    least_rows=8,
    further_when_averaged=1,
)
