"""Trees written out as rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from leastwise.methods.linear.model import write_sum
from leastwise.methods.state import Average, PerTarget, State
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT, column_of, kind_of

Levels = Mapping[int, Sequence[str]]
# What a path asks of one column: a range and whether a gap qualifies, or a set of levels.
Condition = tuple[float, float, bool] | int
_LARGEST = float(np.finfo(float).max)


def _sides(tree: Forest, node: int, conditions: Mapping[int, Condition]) -> tuple[int, tuple[Condition, Condition]]:
    """The column that a node splits, and what is then known of it on the left and on the right."""
    column = int(column_of(tree.test[node]))
    kind = kind_of(tree.test[node])
    so_far = conditions.get(column, -1 if kind == LEVELS else (-np.inf, np.inf, True))
    if isinstance(so_far, int):
        bits = int(tree.number[node].view(np.int64))
        return column, (so_far & ~bits, so_far & bits)
    (low, high, gaps), cut, right = so_far, float(tree.number[node]), kind == MISSING_RIGHT
    return column, ((low, min(high, cut), gaps and not right), (max(low, cut), high, gaps and right))


def write_left_test(tree: Forest, node: int, names: Sequence[str], levels: Levels) -> str:
    column, (left, _) = _sides(tree, node, {})
    rounded = left if isinstance(left, int) or left[1] >= _LARGEST else (left[0], float(f"{left[1]:.4g}"), False)
    return _write_condition(names[column], rounded, levels.get(column, ()), False)


def _paths(tree: Forest) -> Iterator[tuple[dict[int, Condition], float]]:
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while pending:
        node, conditions = pending.pop()
        if tree.test[node] == LEAF:
            yield conditions, tree.base + tree.scale * float(tree.number[node])
            continue
        column, sides = _sides(tree, node, conditions)
        pending += [(tree.left[node] + side, conditions | {column: sides[side]}) for side in (1, 0)]


def _write_condition(name: str, condition: Condition, levels: Sequence[str], with_gaps: bool) -> str:
    if isinstance(condition, int):
        rest = condition & 1  # a missing or unseen level qualifies, so name the levels that do not
        named = [repr(level) for code, level in enumerate(levels) if condition >> code + 1 & 1 != rest]
        return f"{name} {'not in' if rest else 'in'} [{', '.join(named)}]"
    low, high, gaps = condition
    if low >= _LARGEST:
        return f"{name} is missing"
    if low == -np.inf:
        text = f"{name} <= {_short(high)}" if high < _LARGEST else f"{name} is not missing"
    else:
        text = f"{_short(low)} < {name} <= {_short(high)}" if high < _LARGEST else f"{name} > {_short(low)}"
    return f"({text} or {name} is missing)" if gaps and with_gaps else text


def _short(cut: float) -> str:
    """The shortest decimal that is the cut for all practical purposes."""
    plain = float(f"{cut:.8g}")
    return f"{plain:.8g}" if abs(cut) < 1e5 or plain == cut else f"{cut:.15g}"


def _write(
    tree: Forest, names: Sequence[str], levels: Levels, gaps: Sequence[bool], outcome: Callable[[float], str]
) -> list[str]:
    lines = []
    for conditions, value in _paths(tree):
        tests = [_write_condition(names[j], test, levels.get(j, ()), gaps[j]) for j, test in conditions.items()]
        lines.append(f"if {' and '.join(tests)}: {outcome(value)}" if tests else outcome(value))
    return lines


def count_rules(state: State) -> int:
    if isinstance(state, PerTarget | Corrected):
        return sum(map(count_rules, state.states if isinstance(state, PerTarget) else [state.model]))
    return (
        len(state.bounds)
        if isinstance(state, ModelTree)
        else len(state.test) // 2 + 1
        if isinstance(state, Forest)
        else 0
    )


def write_rules(state: State, names: Sequence[str], target: str, levels: Levels, gaps: Sequence[bool]) -> list[str]:
    """A line for each leaf of a tree, a model tree or a committee. `gaps` marks the columns that had missing values."""
    if isinstance(state, Corrected):
        correction = (
            f"Then add the mean residual of the {state.residuals.k} nearest training rows, weighted by closeness."
        )
        return [*write_rules(state.model, names, target, levels, gaps), correction]
    if isinstance(state, Average):
        lines = [f"The prediction is the mean of these {len(state.states)} trees."]
        for number, member in enumerate(state.states, 1):
            lines += ["", f"Tree {number}:", *write_rules(member, names, target, levels, gaps)]
        return lines
    if isinstance(state, Forest):
        return _write(state, names, levels, gaps, lambda value: f"{target} = {value:.10g}")
    assert isinstance(state, ModelTree)

    def equation(number: float) -> str:
        own, coef = state.equations[int(number)], state.root.coef.copy()
        coef[state.columns] += own[1:]
        low, high = state.bounds[int(number)]
        return f"{target} = clip({write_sum(own[0] + state.root.intercept, coef, names)}, {low:.10g}, {high:.10g})"

    fills = [
        f"In equations, a missing {names[j]} counts as {state.fill[j]:.10g}."
        for j in np.flatnonzero(gaps).tolist()
        if j not in levels
    ]
    return _write(state.forest, names, levels, gaps, equation) + fills
