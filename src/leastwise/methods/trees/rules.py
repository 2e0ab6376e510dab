"""Trees written out as rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.model import write_sum
from leastwise.methods.state import Average, PerTarget, State
from leastwise.methods.trees.conditions import Condition, LevelSet, any_value
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, column_of

Levels = Mapping[int, Sequence[str]]  # of each categorical column
_Conditions = dict[int, Condition]  # on each column that has been tested


class Leaf(NamedTuple):
    """A row that meets the conditions gets the equation, held within `low` and `high`."""

    conditions: _Conditions
    intercept: float
    slopes: dict[int, float]  # by column, without zeros
    low: float = -np.inf
    high: float = np.inf


def write_left_test(tree: Forest, node: int, names: Sequence[str], levels: Levels) -> str:
    """What sends a row to the node's left, in short."""
    test = int(tree.test[node])
    column = column_of(test)
    left, _ = any_value(test).sides(tree, node)
    if isinstance(left, LevelSet):
        return left.write(names[column], levels.get(column, ()))
    return left.rounded().write(names[column], had_gaps=False)


def count_rules(state: State) -> int:
    """The number of leaves, which is 0 for a state that is not made of trees."""
    if isinstance(state, PerTarget):
        return sum(count_rules(member) for member in state.states)
    if isinstance(state, Corrected):
        return count_rules(state.model)
    if isinstance(state, ModelTree):
        return len(state.bounds)
    if isinstance(state, Forest):
        return len(state.test) // 2 + 1
    return 0


def leaves_by_tree(state: State) -> list[list[Leaf]]:
    """Of a tree, a model tree or a committee."""
    if isinstance(state, Average):
        return [leaves for member in state.states for leaves in leaves_by_tree(member)]
    if isinstance(state, ModelTree):
        return [[_model_leaf(state, conditions, int(number)) for conditions, number in _leaves(state.forest)]]
    assert isinstance(state, Forest)
    return [[Leaf(conditions=conditions, intercept=value, slopes={}) for conditions, value in _leaves(state)]]


def _model_leaf(model: ModelTree, conditions: _Conditions, number: int) -> Leaf:
    own = model.equations[number]
    coef = model.root.coef.copy()
    coef[model.columns] += own[1:]
    low, high = model.bounds[number].tolist()
    slopes = {j: float(coef[j]) for j in np.flatnonzero(coef).tolist()}
    return Leaf(
        conditions=conditions, intercept=float(own[0] + model.root.intercept), slopes=slopes, low=low, high=high
    )


def _leaves(tree: Forest) -> Iterator[tuple[_Conditions, float]]:
    """The conditions that lead to each leaf, and its value, from left to right. A tree may be too deep to recurse."""
    pending: list[tuple[int, _Conditions]] = [(0, {})]
    while pending:
        node, conditions = pending.pop()
        test = int(tree.test[node])
        if test == LEAF:
            yield conditions, tree.base + tree.scale * float(tree.number[node])
            continue
        column = column_of(test)
        so_far = conditions.get(column) or any_value(test)
        left, right = so_far.sides(tree, node)
        pending.append((tree.left[node] + 1, conditions | {column: right}))
        pending.append((tree.left[node], conditions | {column: left}))


def write_rule(tests: Sequence[str], outcome: str) -> str:
    return f"if {' and '.join(tests)}: {outcome}" if tests else outcome


def write_committee(lines_by_tree: Sequence[list[str]]) -> list[str]:
    if len(lines_by_tree) == 1:
        return lines_by_tree[0]
    lines = [f"The prediction is the mean of these {len(lines_by_tree)} trees."]
    for number, own in enumerate(lines_by_tree, 1):
        lines += ["", f"Tree {number}:", *own]
    return lines


def write_rules(state: State, names: Sequence[str], target: str, levels: Levels, gaps: Sequence[bool]) -> list[str]:
    """A line for each leaf of a tree, a model tree or a committee. `gaps` marks the columns that had missing values."""
    return _RuleWriter(names=names, target=target, levels=levels, gaps=gaps).write(state)


@dataclass(frozen=True)
class _RuleWriter:
    names: Sequence[str]
    target: str
    levels: Levels
    gaps: Sequence[bool]

    def write(self, state: State) -> list[str]:
        if isinstance(state, Corrected):
            k = state.residuals.k
            correction = f"Then add the mean residual of the {k} nearest training rows, weighted by closeness."
            return [*self.write(state.model), correction]
        if isinstance(state, Average):
            return write_committee([self.write(member) for member in state.states])
        [leaves] = leaves_by_tree(state)
        lines = [self._line(leaf) for leaf in leaves]
        return lines + self._fills(state) if isinstance(state, ModelTree) else lines

    def _fills(self, model: ModelTree) -> list[str]:
        return [
            f"In equations, a missing {self.names[column]} counts as {model.fill[column]:.10g}."
            for column, had_gaps in enumerate(self.gaps)
            if had_gaps and column not in self.levels
        ]

    def _line(self, leaf: Leaf) -> str:
        outcome = write_sum(leaf.intercept, np.array(list(leaf.slopes.values())), [self.names[j] for j in leaf.slopes])
        if np.isfinite([leaf.low, leaf.high]).any():
            outcome = f"clip({outcome}, {leaf.low:.10g}, {leaf.high:.10g})"
        tests = [self._condition(column, condition) for column, condition in leaf.conditions.items()]
        return write_rule(tests, f"{self.target} = {outcome}")

    def _condition(self, column: int, condition: Condition) -> str:
        if isinstance(condition, LevelSet):
            return condition.write(self.names[column], self.levels.get(column, ()))
        return condition.write(self.names[column], self.gaps[column])
