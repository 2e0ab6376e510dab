"""The record that describes a method to the comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.features.encoding import LINEAR, SMOOTH, count_features
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import CATEGORY, Schema

_SAMPLED_ROWS = 1000


class NotApplicable(Exception):
    """The method does not suit this table, for the reason given."""


@dataclass(frozen=True)
class Shape:
    """The size of one fold's work."""

    rows: int
    test_rows: int
    columns: int
    linear_width: int
    smooth_width: int
    variety: Array  # the number of distinct values in each numeric column

    @classmethod
    def of(cls, schema: Schema, raw: Array, rows: int, test_rows: int) -> "Shape":
        numeric = [column.kind != CATEGORY for column in schema.columns]
        sample = np.sort(sample_of(raw, _SAMPLED_ROWS)[:, numeric], axis=0)
        return cls(
            rows=rows,
            test_rows=test_rows,
            columns=len(numeric),
            linear_width=count_features(LINEAR, schema, raw),
            smooth_width=count_features(SMOOTH, schema, raw),
            variety=1 + (np.diff(sample, axis=0) > 0).sum(axis=0),
        )

    def pieces(self, most: int) -> int:
        """Into how many pieces the numeric columns can be cut, with at most this many each."""
        return int(np.minimum(self.variety, most).sum())


@dataclass(frozen=True)
class Plan:
    """One setting of a method. `scale` is "best" for whichever scale of the target has done best so far."""

    cost: float
    settings: Mapping[str, Any] = field(default_factory=dict)
    view: str | None = None
    scale: str = "best"
    label: str = ""


@dataclass(frozen=True)
class Early:
    """How a method's best first try went: its settings, and the flexibility that suited out of the most tried."""

    settings: Mapping[str, Any]
    best: float
    most: float
    rows: int

    def settled(self, shape: Shape, share: float) -> bool:
        """Whether it was best within this share of its run, on enough rows for that to hold for all."""
        return self.best < share * self.most and 3 * self.rows > shape.rows


@dataclass(frozen=True)
class Method:
    name: str
    view: str
    fit: Callable[..., Path]  # (prepared, **settings)
    # First tries, given the cost that each may have. If they cost more, they get fewer rows.
    plans: Callable[[Shape, float], list[Plan]]
    flexibility: str
    extrapolates: bool
    share: float = 0.01  # of the budget, for each first try
    # Further tries that use up a given cost. Methods that have them get most of the budget.
    follow_up: Callable[[Shape, float, Early], list[Plan]] | None = None
    appetite: float = 0.0
    readable: bool = False
    holds_rows: bool = False
    can_be_monotone: bool = False
    streams: bool = False
    needs_time: bool = False
    least_rows: int = 2
    bytes_per_feature: int = 0  # that the paths of all its tries hold on one fold, where that is much
    # Averaging fold models removes much of their variance, so they are saved this many settings past the best for one.
    further_when_averaged: int = 0
