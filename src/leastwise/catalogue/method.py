"""The record that describes a method to the comparison."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from leastwise.catalogue.costs import Work
from leastwise.features.encoding import LINEAR, SCALED, Encoding
from leastwise.features.learning import count_features, own_columns
from leastwise.methods.state import Path
from leastwise.options import FORMS
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.study.fold_data import FoldData
from leastwise.table.columns.schema import Schema

Settings = TypeVar("Settings")

# Kinds of comparison: in time order, and forecasts of series from their own past.
TIME, HISTORY = "time", "history"

_SAMPLED_ROWS = 1000
# How a method fared on a sample holds for this many times the rows.
_ROWS_PER_SAMPLED_ROW = 3


class NotApplicable(Exception):
    """The method does not suit this table, for the reason given."""


@dataclass(frozen=True)
class Shape:
    """The size of one fold's work."""

    rows: int
    test_rows: int
    columns: int
    linear_width: int
    scaled_width: int
    distinct_values: Array  # of each numeric column
    is_linked: bool = False  # whether the family has a link
    is_grouped: bool = False  # whether the user named groups of related rows
    is_compact: bool = False  # whether the model is to be exported, so that no fits are averaged
    room: float = math.inf  # for all of a blend's members, in the nominal bytes of SQL

    @classmethod
    def of(cls, schema: Schema, raw: Array, rows: int, test_rows: int, is_linked: bool = False) -> "Shape":
        columns = own_columns(schema, raw)
        numbers = np.sort(sample_of(raw, _SAMPLED_ROWS)[:, ~schema.is_category], axis=0)
        return cls(
            rows=rows,
            test_rows=test_rows,
            columns=len(schema.columns),
            linear_width=count_features(LINEAR, columns),
            scaled_width=count_features(SCALED, columns),
            distinct_values=1 + (np.diff(numbers, axis=0) > 0).sum(axis=0),
            is_linked=is_linked,
        )

    def with_numbers(self, count: int) -> "Shape":
        """With so many more columns, whose values all differ."""
        return replace(
            self,
            columns=self.columns + count,
            linear_width=self.linear_width + count,
            scaled_width=self.scaled_width + count,
            distinct_values=np.append(self.distinct_values, np.full(count, self.rows)),
        )

    @property
    def categories(self) -> int:
        return self.columns - len(self.distinct_values)

    def pieces(self, most: int) -> int:
        """Into how many pieces the numeric columns can be cut, with at most this many each."""
        return int(np.minimum(self.distinct_values, most).sum())


@dataclass(frozen=True, kw_only=True)
class Plan(Generic[Settings]):
    """One try of a method, and the work that it takes on one fold."""

    settings: Settings
    work: Work
    encoding: Encoding | None = None  # if not the method's usual one
    scale: str | None = None  # of the target, if not whichever has done best so far
    label: str = ""

    @cached_property
    def cost(self) -> float:
        return self.work.seconds


@dataclass(frozen=True)
class FirstTry(Generic[Settings]):
    """How a method's best first try went: the flexibility that suited, out of the most that was tried."""

    settings: Settings
    best: float
    most: float
    rows: int
    unexplained: float  # its deviance, as a share of the baseline's

    def has_settled(self, shape: Shape, share: float) -> bool:
        """Whether it was best within this share of its run, on enough rows for that to hold for all."""
        return self.best < share * self.most and _ROWS_PER_SAMPLED_ROW * self.rows > shape.rows


@dataclass(frozen=True, kw_only=True)
class FollowUp(Generic[Settings]):
    """Further tries that use up a given number of seconds. Methods that have them get most of the budget."""

    plans: Callable[[Shape, float, FirstTry[Settings]], list[Plan[Settings]]]
    room_to_improve: float  # how much more work usually helps, against boosting's 1
    only_adds_work: bool = False  # whether they are the first try again, larger


@dataclass(frozen=True, kw_only=True)
class Method(Generic[Settings]):
    name: str
    encoding: Encoding
    fit: Callable[[FoldData, Settings], Path]
    # First tries, given the seconds that each may take. If they take more, they get fewer rows.
    plans: Callable[[Shape, float], list[Plan[Settings]]]
    flexibility: str = ""  # what the settings of its path are called
    extrapolates: bool
    budget_share: float = 0.01  # for each first try
    follow_up: FollowUp[Settings] | None = None
    readable: bool = False
    can_be_long: bool = False  # whether a fit may have too many rules or terms to be read after all
    holds_rows: bool = False
    forms: tuple[str, ...] = FORMS  # in which its model can be exported
    needs_few_features: bool = False  # whether its cost grows so fast with them that it takes no built columns
    learns_links: bool = False  # if not, it meets a family that has one by least squares on the weighted rate
    needs_even_noise: bool = False  # whether it cannot meet such a family at all
    can_be_monotone: bool = False
    streams: bool = False  # if not, it learns from `data.sample`, and is given no more
    needs: str | None = None  # the kind of comparison that it belongs to, if not to all
    is_naive: bool = False  # whether it is a yardstick: always fitted, and the best is what the verdict compares with
    least_rows: int = 2
    bytes_per_feature: int = 0  # that the paths of all its tries hold on one fold, where that is much
    bytes_per_cell: int = 0  # the same, for each feature of each training row
    # Averaging fold models removes much of their variance, so they are saved this many settings past the best for one.
    further_when_averaged: int = 0
    refits: bool = False  # whether one model of all the rows is saved in place of several fold models

    def lacks(self, form: str | None) -> str | None:
        """Why it cannot be fitted for this form, if it cannot."""
        return f"its model cannot be written in {form.upper()}" if form and form not in self.forms else None

    @property
    def averages_its_tries(self) -> bool:
        """Otherwise the best one stands for it. An average could not be read."""
        return self.follow_up is not None and not self.readable

    @property
    def takes_extras(self) -> bool:
        """A readable model stays in the user's own columns."""
        return not (self.readable or self.needs or self.needs_few_features)


AnyMethod: TypeAlias = Method[Any]


def affordable_count(seconds: float, each: Work, least: float, most: float) -> int:
    """How many times this work can be done in the time, within the limits. The least counts before the most."""
    return int(max(min(seconds / each.seconds, most), least))
