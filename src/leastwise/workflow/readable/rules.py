"""Trees and model trees as rules, in which categories go by the names of their levels."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import State
from leastwise.methods.trees.conditions import Condition, Interval, LevelSet
from leastwise.methods.trees.rules import Leaf, count_rules, leaves_by_tree, write_committee, write_rule
from leastwise.model.description import LevelTest, NumberTest, Rule
from leastwise.workflow.readable.body import Body
from leastwise.workflow.readable.inputs import Inputs
from leastwise.workflow.readable.rounding import Addend, rounded_equation, write_equation, written

_MOST_RULES = 5000
# With more levels, a category's effects are listed once, and the rules speak of effect(column).
_MOST_NAMED_LEVELS = 12


def rules_body(state: State, inputs: Inputs, left: str, tolerance: float) -> Body:
    if (count := count_rules(state)) > _MOST_RULES:
        return Body(lines=[f"{count:,} rules, which are too many to list."], used=range(len(inputs.records)))
    trees = leaves_by_tree(state)
    leaves = [leaf for tree in trees for leaf in tree]
    writer = _Writer(inputs=inputs, left=left, tolerance=tolerance)
    used = sorted({j for leaf in leaves for j in (*leaf.conditions, *leaf.slopes)})
    return Body(
        lines=write_committee([[writer.line(leaf) for leaf in tree] for tree in trees]),
        used=used,
        in_glossary=[j for j in used if not writer.names_levels(j)],
        swing=max(sum(inputs.addend(j, slope).swing for j, slope in leaf.slopes.items()) for leaf in leaves),
        intercept=0.0,
        trees=tuple(tuple(map(writer.rule, tree)) for tree in trees),
    )


@dataclass(frozen=True)
class _Writer:
    inputs: Inputs
    left: str
    tolerance: float

    def names_levels(self, feature: int) -> bool:
        return 0 < len(self.inputs.records[feature].by_level) <= _MOST_NAMED_LEVELS

    def rule(self, leaf: Leaf) -> Rule:
        tests = [self._test(j, condition) for j, condition in leaf.conditions.items()]
        return Rule(
            number_tests=tuple(test for test in tests if isinstance(test, NumberTest)),
            level_tests=tuple(test for test in tests if isinstance(test, LevelTest)),
            intercept=leaf.intercept,
            coefficients={self.inputs.records[j].name: slope for j, slope in leaf.slopes.items()},
            low=leaf.low,
            high=leaf.high,
        )

    def _test(self, feature: int, condition: Condition) -> NumberTest | LevelTest:
        record = self.inputs.records[feature]
        if isinstance(condition, Interval) and not self.names_levels(feature):
            return NumberTest(
                input=record.name, above=condition.low, up_to=condition.high, takes_missing=condition.takes_missing
            )
        is_negated = condition.takes(record.unseen)
        levels = tuple(level for level, value in record.by_level.items() if condition.takes(value) != is_negated)
        return LevelTest(column=record.column, levels=levels, is_negated=is_negated)

    def line(self, leaf: Leaf) -> str:
        tests = [self._written_test(j, condition) for j, condition in leaf.conditions.items()]
        return write_rule(tests, f"{self.left} = {self._outcome(leaf)}")

    def _written_test(self, feature: int, condition: Condition) -> str:
        record = self.inputs.records[feature]
        if isinstance(condition, LevelSet):
            return condition.write(record.name, list(record.by_level))
        if not self.names_levels(feature):
            return condition.write(record.name, self.inputs.had_gaps[feature])
        passing = list(self._passing(feature, condition))
        return f"{record.column} in {passing}" if passing else f"{record.column} not in {list(record.by_level)}"

    def _passing(self, feature: int, condition: Condition | None) -> dict[str, float]:
        by_level = self.inputs.records[feature].by_level
        return {level: value for level, value in by_level.items() if condition is None or condition.takes(value)}

    def _outcome(self, leaf: Leaf) -> str:
        intercept = leaf.intercept
        addends: list[Addend] = []
        for j, slope in leaf.slopes.items():
            condition = leaf.conditions.get(j)
            if not self.names_levels(j):
                addends.append(self._within_leaf(j, slope, condition))
            elif passing := self._passing(j, condition):
                reference = next(iter(passing.values()))
                intercept += slope * reference
                addends += [self._indicator(j, level, slope * (value - reference)) for level, value in passing.items()]
        equation = rounded_equation(intercept, addends, self.tolerance)
        if not equation.coefficients:
            return written(np.clip(equation.intercept, leaf.low, leaf.high), self.tolerance / 2)
        limits = f"{written(leaf.low, self.tolerance)}, {written(leaf.high, self.tolerance)}"
        return f"clip({write_equation(equation)}, {limits})"

    def _indicator(self, feature: int, level: str, coefficient: float) -> Addend:
        name = f"[{self.inputs.records[feature].column} = {level}]"
        return Addend(name=name, coefficient=coefficient, least=0.0, greatest=1.0)

    def _within_leaf(self, feature: int, slope: float, condition: Condition | None) -> Addend:
        """What stands in for a gap may lie outside the leaf."""
        addend = self.inputs.addend(feature, slope)
        if not isinstance(condition, Interval) or self.inputs.had_gaps[feature]:
            return addend
        least, greatest = np.clip([addend.least, addend.greatest], condition.low, condition.high).tolist()
        return addend._replace(least=least, greatest=greatest)
