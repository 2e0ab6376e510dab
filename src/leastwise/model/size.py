"""How long a model's parts are in SQL, in nominal bytes. Each is a little over what the printer writes."""

from dataclasses import fields, is_dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from leastwise.features.categories import TargetEncoding
from leastwise.features.components import Components
from leastwise.features.crosses import Cross
from leastwise.features.dates import DateParts
from leastwise.features.relative import RelativeToLevels
from leastwise.features.step import Step
from leastwise.methods.additive.model import Term
from leastwise.methods.isotonic import Isotonic
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.polynomial import Monomials
from leastwise.methods.network.model import Network
from leastwise.methods.seasonal import Seasonal, SeasonalByKey
from leastwise.methods.trees.exact.model_tree import ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, LEVELS, kind_of
from leastwise.runtime.arrays import Array

TREE_LEAF = 56  # with its split. The leaves of a sum of trees are rounded to about seven digits
_ALL_DIGITS = 14  # what the leaf of a lone tree adds
_LEVEL_SET = 50  # what a split on a set of levels adds
ENTRY = 26  # one number of a table that is looked up
PRODUCT = 40  # one term of a sum
WEIGHT = 31  # the same in single precision
KNOT = TREE_LEAF + 3 * ENTRY  # it is searched for, and has a line of three numbers
PAIR_CELL = 44  # four whole numbers, each of up to nine digits with a sign and a comma
FEATURE = 200
UNIT = 300  # of a network, with its activation
DATE_PART = 1200


@singledispatch
def size_of(part: object) -> float:
    """Of a member, a state or an encoder."""
    if isinstance(part, tuple):
        return sum(map(size_of, part))
    return _of_fields(part) if is_dataclass(part) else 0


def _of_fields(part: Any) -> float:
    return sum(size_of(getattr(part, field.name)) for field in fields(part))


@size_of.register
def _step(step: Step) -> float:
    return FEATURE * len(step) + _of_fields(step)


@size_of.register
def _date_parts(step: DateParts) -> float:
    return DATE_PART * len(step)


@size_of.register
def _target_encoding(step: TargetEncoding) -> float:
    return FEATURE * len(step) + ENTRY * len(step.effects)


@size_of.register
def _relative_to_levels(step: RelativeToLevels) -> float:
    return FEATURE * len(step) + ENTRY * sum(map(len, step.means))


@size_of.register
def _components(step: Components) -> float:
    return FEATURE * (len(step) + len(step.columns)) + PRODUCT * step.loadings.size


@size_of.register
def _cross(cross: Cross) -> float:
    return _of_combinations(cross.combinations)


@size_of.register
def _seasonal_by_key(state: SeasonalByKey) -> float:
    return size_of(state.overall) + _of_combinations(state.combinations)


def _of_combinations(combinations: Array | None) -> float:
    """Each column's value is searched for, and then the combination so far."""
    if combinations is None:
        return 0
    n_combinations, n_columns = combinations.shape
    values = sum(len(np.unique(column)) for column in combinations.T)
    searched = values + (n_columns - 1) * n_combinations
    return (TREE_LEAF + ENTRY) * searched + ENTRY * n_combinations + 4 * FEATURE * n_columns


@size_of.register
def _seasonal(state: Seasonal) -> float:
    return DATE_PART + ENTRY * len(state.means)


@size_of.register
def _linear(state: Linear) -> float:
    return PRODUCT * state.coef.size


@size_of.register
def _monomials(basis: Monomials) -> float:
    return FEATURE * len(basis.source) + PRODUCT * len(basis)


@size_of.register
def _isotonic(state: Isotonic) -> float:
    return FEATURE + KNOT * len(state.knots)


@size_of.register
def _term(term: Term) -> float:
    axes = sum(FEATURE + (ENTRY if axis.is_category else KNOT) * axis.size for axis in term.axes)
    return axes + PAIR_CELL * term.values.size if len(term.axes) == 2 else axes


@size_of.register
def _forest(forest: Forest) -> float:
    splits = forest.test[forest.test != LEAF]
    n_leaves = len(forest.test) - len(splits)
    each_leaf = TREE_LEAF if len(forest) > 1 else TREE_LEAF + _ALL_DIGITS
    return each_leaf * n_leaves + _LEVEL_SET * int(np.count_nonzero(kind_of(splits) == LEVELS))


@size_of.register
def _model_tree(tree: ModelTree) -> float:
    return size_of(tree.forest) + size_of(tree.root) + ENTRY * (tree.equations.size + tree.bounds.size)


@size_of.register
def _network(network: Network) -> float:
    units = len(network.inputs.source) + sum(network.hidden)
    return UNIT * units + WEIGHT * sum(matrix.size for matrix in network.weights)
