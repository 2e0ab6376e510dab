"""Rows that fixed effects fit perfectly whatever the slopes are, and which therefore say nothing of the slopes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.methods.panel.groups import Groups, singletons
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class PerfectFits:
    is_single: Array  # alone in a level
    is_all_zero: Array  # in a level whose targets are all zero, where a log link makes the effect infinite

    @property
    def rows(self) -> Array:
        return self.is_single | self.is_all_zero


def perfect_fits(effects: Sequence[Groups], is_repeated: Array, is_zero: Array | None) -> PerfectFits:
    """Zeros count only if `is_zero` is given. Leaving out rows of one kind can then make more of the other."""
    is_all_zero = np.zeros(len(is_repeated), bool)
    is_single = singletons(effects, is_repeated) if effects else np.zeros(len(is_repeated), bool)
    while is_zero is not None:
        remains = ~(is_single | is_all_zero)
        is_positive = remains & ~is_zero
        found = remains & np.logical_or.reduce([effect.sizes(is_positive)[effect.codes] == 0 for effect in effects])
        is_all_zero |= found
        rows = np.flatnonzero(remains & ~found)
        if not found.any() or not len(rows):
            break
        is_single[rows] = singletons([effect.on(rows) for effect in effects], is_repeated[rows])
    return PerfectFits(is_single=is_single, is_all_zero=is_all_zero)
