"""What the way down a tree asks of one column, and how that is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import ABOVE_ALL, LEVELS, MISSING_RIGHT, UNKNOWN_LEVEL, kind_of, level_bit

# From here up, eight digits could lose a difference that matters, as between two dates held in seconds.
_LARGE_THRESHOLD = 1e5


@dataclass(frozen=True)
class Interval:
    """Values above `low` and up to `high`, and perhaps missing ones."""

    low: float = -np.inf
    high: float = np.inf
    takes_missing: bool = True

    def sides(self, tree: Forest, node: int) -> tuple["Interval", "Interval"]:
        """What is left of the interval on the node's left, and on its right."""
        threshold = float(tree.number[node])
        missing_go_right = kind_of(int(tree.test[node])) == MISSING_RIGHT
        left = Interval(
            low=self.low,
            high=min(self.high, threshold),
            takes_missing=self.takes_missing and not missing_go_right,
        )
        right = Interval(
            low=max(self.low, threshold),
            high=self.high,
            takes_missing=self.takes_missing and missing_go_right,
        )
        return left, right

    def takes(self, value: float) -> bool:
        return self.low < value <= self.high

    def rounded(self) -> "Interval":
        """With an upper end that is short enough for a chart."""
        if self.high >= ABOVE_ALL:
            return self
        return replace(self, high=float(f"{self.high:.4g}"))

    def write(self, name: str, had_gaps: bool) -> str:
        if self.low >= ABOVE_ALL:
            return f"{name} is missing"
        has_low = self.low > -np.inf
        has_high = self.high < ABOVE_ALL
        if has_low and has_high:
            text = f"{_short(self.low)} < {name} <= {_short(self.high)}"
        elif has_low:
            text = f"{name} > {_short(self.low)}"
        elif has_high:
            text = f"{name} <= {_short(self.high)}"
        else:
            text = f"{name} is not missing"
        return f"({text} or {name} is missing)" if self.takes_missing and had_gaps else text


@dataclass(frozen=True)
class LevelSet:
    bits: int = -1  # as in a node's number. At first every bit is set.

    def sides(self, tree: Forest, node: int) -> tuple["LevelSet", "LevelSet"]:
        """What is left of the set on the node's left, and on its right."""
        right = int(tree.number[node].view(np.int64))
        return LevelSet(bits=self.bits & ~right), LevelSet(bits=self.bits & right)

    def takes(self, code: float) -> bool:
        return bool(self.bits & level_bit(code))

    def write(self, name: str, levels: Sequence[str]) -> str:
        if self.bits & UNKNOWN_LEVEL:  # unseen levels cannot be listed, so list those that do not qualify
            return f"{name} not in {_write_levels(~self.bits, levels)}"
        return f"{name} in {_write_levels(self.bits, levels)}"


Condition = Interval | LevelSet


def any_value(test: int) -> Condition:
    """The condition on a test's column before anything is asked of it."""
    return LevelSet() if kind_of(test) == LEVELS else Interval()


def _write_levels(bits: int, levels: Sequence[str]) -> str:
    listed = [repr(level) for code, level in enumerate(levels) if bits & level_bit(code)]
    return f"[{', '.join(listed)}]"


def _short(threshold: float) -> str:
    """The shortest decimal that is the threshold for all practical purposes."""
    text = f"{threshold:.8g}"
    if abs(threshold) < _LARGE_THRESHOLD or float(text) == threshold:
        return text
    return f"{threshold:.15g}"
