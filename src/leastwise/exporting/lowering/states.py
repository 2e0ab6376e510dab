"""Fitted states. Each gives what its `predict` does."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from leastwise.exporting.graph.functions import filled_like
from leastwise.exporting.graph.tables import by_combination, look_up, look_up_each, sum_of_trees
from leastwise.exporting.limits import NotExportable
from leastwise.methods.families.links import LINKS
from leastwise.methods.families.through_link import ThroughLink
from leastwise.methods.isotonic import Isotonic
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.polynomial import Monomials, Polynomial
from leastwise.methods.linear.transforms import TRANSFORMS
from leastwise.methods.seasonal import Seasonal, SeasonalByKey, slot_of
from leastwise.methods.state import Average, Chain, Constant, OnColumns, PerTarget, State
from leastwise.methods.trees.exact.model_tree import ModelTree, fill_gaps
from leastwise.methods.trees.forest import Forest
from leastwise.runtime.arrays import Array


@singledispatch
def predicted(state: State, X: Array) -> Array:
    raise NotExportable.of_kind(state)


@singledispatch
def predicted_together(first: State, states: Sequence[State], features: Sequence[Array]) -> list[Array]:
    """Of states of one kind, each on its own features. Some kinds can share operations, which saves time."""
    return [predicted(state, X) for state, X in zip(states, features, strict=True)]


def side_by_side(states: Sequence[State], X: Array) -> Array:
    """A column for each. Trees go into one operation, which is far quicker than one for each."""
    forests = [state for state in states if isinstance(state, Forest)]
    if len(forests) == len(states):
        return _forests(forests, X)
    trees = [state for state in states if isinstance(state, ModelTree)]
    if len(trees) == len(states) and all(np.array_equal(tree.fill, trees[0].fill) for tree in trees):
        return _model_trees(trees, X)
    return np.column_stack([predicted(state, X) for state in states])


@predicted.register
def _constant(state: Constant, X: Array) -> Array:
    return filled_like(X[:, [0]] if state.value.ndim else X[:, 0], state.value)


@predicted.register
def _per_target(state: PerTarget, X: Array) -> Array:
    return side_by_side(state.states, X)


@predicted.register
def _average(state: Average, X: Array) -> Array:
    return side_by_side(state.states, X).sum(axis=1) / len(state.states)


@predicted.register
def _on_columns(state: OnColumns, X: Array) -> Array:
    return predicted(state.state, X[:, state.columns])


@predicted.register
def _chain(state: Chain, X: Array) -> Array:
    return predicted(state.second, predicted(state.first, X)[:, None])


@predicted.register
def _through_link(state: ThroughLink, X: Array) -> Array:
    return LINKS[state.link].mean(predicted(state.predictor, X))


@predicted.register(Linear)
def _as_it_is_written(state: State, X: Array) -> Array:
    return state.predict(X)


@predicted.register
def _isotonic(state: Isotonic, X: Array) -> Array:
    if state.is_too_steep:
        raise NotExportable("This isotonic fit cannot be exported: two of its knots are too close to have a slope.")
    return state.predict(X)


@predicted.register
def _polynomial(state: Polynomial, X: Array) -> Array:
    return state.linear.predict(_monomials(state.basis, X))


def _monomials(basis: Monomials, X: Array) -> Array:
    """A degree at a time."""
    variables = X[:, basis.source]
    transformed = variables
    for name in set(basis.transforms):
        transformed = np.where(np.array(basis.transforms) == name, TRANSFORMS[name](variables), transformed)
    terms = (transformed - basis.centre) / basis.scale
    degrees = np.array([len(term) for term in basis.terms])
    for degree in range(2, basis.degree + 1):
        own = degrees == degree
        terms = np.hstack([terms, terms[:, basis.parent[own]] * terms[:, basis.column[own]]])
    return terms


@predicted.register
def _forest(state: Forest, X: Array) -> Array:
    return _forests([state], X)[:, 0]


def _forests(forests: Sequence[Forest], X: Array) -> Array:
    scales = np.array([forest.scale for forest in forests])
    return sum_of_trees(X, forests) * scales + np.array([forest.base for forest in forests])


@predicted.register
def _model_tree(state: ModelTree, X: Array) -> Array:
    return _model_trees([state], X)[:, 0]


def _model_trees(trees: Sequence[ModelTree], X: Array) -> Array:
    """Of trees that fill gaps alike."""
    filled = fill_gaps(X, trees[0].fill)
    roots = filled @ np.column_stack([tree.root.coef for tree in trees])
    columns = np.unique(np.concatenate([tree.columns for tree in trees]))
    leaves = sum_of_trees(X, [tree.forest for tree in trees])
    leaf = look_up_each([_leaf_table(tree, columns) for tree in trees], leaves)
    low, high, intercepts, slopes = leaf[:, :, 0], leaf[:, :, 1], leaf[:, :, 2], leaf[:, :, 3:]
    total = roots + intercepts
    if len(columns):
        total = total + (slopes * filled[:, None, columns]).sum(axis=2)
    return np.clip(total, low, high)


def _leaf_table(tree: ModelTree, columns: Array) -> Array:
    """For each leaf: its bounds, its intercept with the root's, and its slope in each of these columns."""
    slopes = np.zeros((len(tree.equations), len(columns)))
    slopes[:, np.searchsorted(columns, tree.columns)] = tree.equations[:, 1:]
    return np.column_stack([tree.bounds, tree.equations[:, 0] + tree.root.intercept, slopes])


@predicted.register
def _seasonal(state: Seasonal, X: Array) -> Array:
    times = X[:, 0]
    return np.where(np.isnan(times), state.means.mean(), look_up(state.means, _slots(state, times)))


def _slots(state: Seasonal, times: Array) -> Array:
    return slot_of(times, state.origin, state.period, len(state.means))


@predicted.register
def _seasonal_by_key(state: SeasonalByKey, X: Array) -> Array:
    if state.combinations is None:
        raise NotExportable.of_kind(state)
    own = np.column_stack([_slots(state.overall, X[:, 0]), X[:, 1:]])
    return by_combination(own, state.combinations, state.means, otherwise=predicted(state.overall, X))
