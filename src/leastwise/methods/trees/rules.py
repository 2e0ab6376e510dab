"""Trees written out as rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from leastwise.methods.linear.model import write_sum
from leastwise.methods.state import Average, PerTarget, State
from leastwise.methods.trees.conditions import Condition, LevelSet, any_value
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, column_of

Levels = Mapping[int, Sequence[str]]  # of each categorical column
_Conditions = dict[int, Condition]  # on each column that has been tested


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


def write_rules(state: State, names: Sequence[str], target: str, levels: Levels, gaps: Sequence[bool]) -> list[str]:
    """A line for each leaf of a tree, a model tree or a committee. `gaps` marks the columns that had missing values."""
    return _RuleWriter(names=names, target=target, levels=levels, gaps=gaps).write(state)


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
            return self._committee(state)
        if isinstance(state, ModelTree):
            return self._model_tree(state)
        assert isinstance(state, Forest)
        return self._tree(state, lambda value: f"{value:.10g}")

    def _committee(self, committee: Average) -> list[str]:
        lines = [f"The prediction is the mean of these {len(committee.states)} trees."]
        for number, member in enumerate(committee.states, 1):
            lines += ["", f"Tree {number}:", *self.write(member)]
        return lines

    def _model_tree(self, model: ModelTree) -> list[str]:
        lines = self._tree(model.forest, lambda leaf: self._equation(model, int(leaf)))
        for column, had_gaps in enumerate(self.gaps):
            if had_gaps and column not in self.levels:
                lines.append(f"In equations, a missing {self.names[column]} counts as {model.fill[column]:.10g}.")
        return lines

    def _equation(self, model: ModelTree, leaf: int) -> str:
        own = model.equations[leaf]
        intercept = own[0] + model.root.intercept
        coef = model.root.coef.copy()
        coef[model.columns] += own[1:]
        low, high = model.bounds[leaf]
        return f"clip({write_sum(intercept, coef, self.names)}, {low:.10g}, {high:.10g})"

    def _tree(self, tree: Forest, write_leaf: Callable[[float], str]) -> list[str]:
        lines = []
        for conditions, value in _leaves(tree):
            outcome = f"{self.target} = {write_leaf(value)}"
            tests = " and ".join(self._condition(column, condition) for column, condition in conditions.items())
            lines.append(f"if {tests}: {outcome}" if tests else outcome)
        return lines

    def _condition(self, column: int, condition: Condition) -> str:
        if isinstance(condition, LevelSet):
            return condition.write(self.names[column], self.levels.get(column, ()))
        return condition.write(self.names[column], self.gaps[column])
