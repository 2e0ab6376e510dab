"""A pruned tree, and a committee of model trees."""

import math
from dataclasses import replace

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import Method, Plan, Shape, affordable_count
from leastwise.features.encoding import NATIVE, TARGET_ENCODED
from leastwise.methods.families.laplace import LAPLACE
from leastwise.methods.state import Path
from leastwise.methods.trees.exact.committee import ModelTreeRecipe, default_leaf_size, model_tree_path
from leastwise.methods.trees.exact.growing import Limits, grow
from leastwise.methods.trees.exact.prune import pruning_path
from leastwise.model import size
from leastwise.model.target import PLAIN
from leastwise.study.fold_data import FoldData, family_to_fit

_PRUNING = np.append(np.geomspace(0.5, 1e-6, 20), 0)  # as shares of the root's loss
_MOST_LEAVES = 2000
_TREES_PER_PRUNING = 2  # the pruning path takes about as long as growing
_LEAST_COMMITTEE, _MOST_COMMITTEE = 2, 24
# A model tree is this much shallower than a full tree, and its leaves' models have at most this many columns.
_MODEL_TREE_DEPTH, _MOST_LEAF_COLUMNS = 0.7, 24
# A committee is planned for this share of a query, before it is pruned. Its trees get smaller before they get fewer.
_ROOM_SHARE, _COMMITTEE_IN_A_QUERY = 0.8, 4
_OTHER_NUMBERS_OF_A_LEAF = 3  # beside its slopes: an intercept and two bounds


def tree_work(shape: Shape, levels: float | None = None) -> Work:
    """To grow one exact tree, by default in full."""
    levels = levels or math.log2(shape.rows + 2)
    each_level = shape.columns * costs.LEVEL_CELL + costs.LEVEL_ROW
    return shape.rows * (levels * each_level + costs.TREE_ROW) + costs.TREE


def _fit_tree(data: FoldData, _: None) -> Path:
    rows = data.sample
    absolute = family_to_fit(data).loss == LAPLACE.loss
    limits = Limits(leaf_size=1 + rows.count // _MOST_LEAVES, absolute=absolute)
    tree = grow(rows.sorted_columns, rows.y, rows.weights, limits)
    return replace(pruning_path(tree, _PRUNING * tree.loss[0] / tree.weight[0]), settings=_PRUNING)


def _plan_tree(shape: Shape, seconds: float) -> list[Plan[None]]:
    return [Plan(settings=None, work=_TREES_PER_PRUNING * tree_work(shape), scale=PLAIN)]


def _fit_model_tree(data: FoldData, recipe: ModelTreeRecipe) -> Path:
    rows = data.sample
    recipe = replace(recipe, seed=data.conditions.seed)
    return model_tree_path(rows.sorted_columns, rows.y, rows.weights, recipe)


def _plan_model_tree(shape: Shape, seconds: float) -> list[Plan[ModelTreeRecipe]]:
    growing = tree_work(shape, levels=_MODEL_TREE_DEPTH * math.log2(shape.rows))
    leaf_models = shape.rows * min(shape.columns, _MOST_LEAF_COLUMNS) ** 2 * costs.LEAF_GRAM_TERM
    each = growing + leaf_models + costs.MODEL_TREE
    committee = affordable_count(seconds, each, _LEAST_COMMITTEE, _MOST_COMMITTEE)
    recipe = _within_room(ModelTreeRecipe(committee=committee), shape)
    return [Plan(settings=recipe, work=recipe.committee * each)]


def _within_room(recipe: ModelTreeRecipe, shape: Shape) -> ModelTreeRecipe:
    if math.isinf(shape.room):
        return recipe
    each_leaf = size.TREE_LEAF + size.ENTRY * (min(shape.columns, _MOST_LEAF_COLUMNS) + _OTHER_NUMBERS_OF_A_LEAF)
    leaves_in_room = _ROOM_SHARE * shape.room / each_leaf
    full_trees = leaves_in_room * default_leaf_size(shape.rows) / shape.rows
    committee = int(min(recipe.committee, max(full_trees, _COMMITTEE_IN_A_QUERY)))
    return replace(recipe, committee=committee, most_leaves=min(leaves_in_room / committee, recipe.most_leaves))


TREE = Method(
    name="tree",
    encoding=NATIVE,
    fit=_fit_tree,
    plans=_plan_tree,
    flexibility="pruning",
    extrapolates=False,
    budget_share=0.015,
    readable=True,
    can_be_long=True,
)
MODEL_TREE = Method(
    name="model-tree",
    encoding=TARGET_ENCODED,
    fit=_fit_model_tree,
    plans=_plan_model_tree,
    flexibility="committee size",
    extrapolates=True,
    budget_share=0.015,
    readable=True,
    can_be_long=True,
    least_rows=6,
)
