"""Find a few weak spots that do not repeat one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from leastwise.analysis.slices import Scored, Slice, error_sums
from leastwise.analysis.weakness.evidence import FaultTest
from leastwise.analysis.weakness.facets import facets_of
from leastwise.analysis.weakness.faults import (
    LARGE_MISSES,
    NARROW_INTERVALS,
    RUNS_HIGH,
    RUNS_LOW,
    TOO_MANY_OUTSIDE,
    Fault,
    biases,
    large_misses,
    narrow_intervals,
)
from leastwise.analysis.weakness.screening import Candidate, Screen
from leastwise.model.forecast import Forecast
from leastwise.model.target import TINY
from leastwise.runtime.arrays import Array
from leastwise.study.forecast import ForecastStudy
from leastwise.table.columns.schema import Column
from leastwise.workflow.comparison import Findings

MOST_SPOTS = 4
MOST_COLUMNS = 100
# A group needs this many rows, and this share of them. That is more than any level has that the report hides as rare.
LEAST_ROWS, _LEAST_SHARE = 20, 0.01
# To matter, misses must be so many times the usual, or a bias this share of the mean miss, in the group and outside.
_LEAST_RATIO = 1.3
_LEAST_BIAS = 0.25
# Two groups repeat one another if they share more than this of the smaller.
_MOST_OVERLAP = 0.5
# Each costs a pass over the rows.
_MOST_FULL_TESTS = 150
# Misses below this share of the target's size are only rounding.
_ROUNDING = 1e-9
# With fewer misses than this on one side, as of a rare event, their scatter is unknown.
_LEAST_ON_A_SIDE = 10


@dataclass(frozen=True)
class WeakSpot:
    """A group of held-out rows in which the model is reliably worse.

    Attributes
    ----------
    group : str
        What the rows share, such as "region is north and age is over 60".
    columns : tuple of str
        The one or two columns that say so.
    faults : tuple of str
        Which of "runs high", "runs low", "large misses" and "narrow intervals" hold.
    inside, outside : Slice
        The `rows`, `mae`, `rmse`, `bias`, `coverage` and `width` of the group, and of the other held-out rows.
    miss_ratio : float
        The group's typical miss, as a multiple of that of other rows with like predictions.
    row_numbers : ndarray
        The group's held-out rows. The first below the header is 1.
    """

    group: str
    columns: tuple[str, ...]
    faults: tuple[str, ...]
    inside: Slice
    outside: Slice
    miss_ratio: float
    row_numbers: Array = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class HeldRows:
    """All that the search needs to know."""

    scored: Scored
    columns: Iterable[tuple[Column, Array]]  # each with its values
    row_numbers: Array  # a forecast has several predictions of one row
    observations: Array | None  # labels of rows whose errors are related
    sizes: Array  # that the intervals expect of the misses
    natural_sizes: Array  # the part of those that is no weakness: from the family, the exposure or a series' own scale
    predicts_mean: bool
    level: float


def weak_spots_of(findings: Findings, forecast: Forecast, level: float, importance: dict[str, float]) -> list[WeakSpot]:
    """`forecast` is of the held-out rows. Of a wide table, only the most important columns are searched."""
    study = findings.study
    table = study.training
    held = findings.held_out
    is_ordinary = np.isin(held.rows, study.without_typos(held.rows))
    rows = held.rows[is_ordinary]
    scored = Scored(actual=table.y[held.rows], forecast=forecast, weights=table.weights[held.rows]).take(is_ordinary)

    sizes = held.sizes[is_ordinary]
    if isinstance(study, ForecastStudy):
        natural_sizes = sizes
    elif spread := findings.model.intervals.spread:
        natural_sizes = spread(table.raw[rows], scored.forecast.prediction, scored.weights)
    else:
        natural_sizes = np.ones(len(rows))

    columns = findings.model.schema.columns
    by_importance = sorted(range(len(columns)), key=lambda j: -importance.get(columns[j].name, -np.inf))
    held_rows = HeldRows(
        scored=scored,
        columns=((columns[j], table.raw[rows, j]) for j in by_importance[:MOST_COLUMNS]),
        row_numbers=table.row_numbers[rows],
        observations=study.observations(rows),
        sizes=sizes,
        natural_sizes=natural_sizes,
        predicts_mean=study.family.predicts_mean,
        level=level,
    )
    return find_weak_spots(held_rows)


def find_weak_spots(held: HeldRows) -> list[WeakSpot]:
    """The clearest first. Each must show among the rows that those before it leave."""
    if not _can_be_judged(held.scored):
        return []
    search = _Search(held)
    spots: list[WeakSpot] = []
    while len(spots) < MOST_SPOTS and (spot := search.next_spot(spots)):
        spots.append(spot)
    return spots


def _can_be_judged(scored: Scored) -> bool:
    misses = scored.forecast.prediction - scored.actual
    is_exact = np.abs(misses).sum() <= _ROUNDING * np.abs(scored.actual).sum()
    on_rarer_side = min(np.count_nonzero(misses > 0), np.count_nonzero(misses < 0))
    return bool(not is_exact and on_rarer_side >= _LEAST_ON_A_SIDE)


def _retells(candidate: Candidate, spot: WeakSpot) -> bool:
    """A fault along a slanting line in two columns would otherwise be named once for each step of it."""
    has_same_pair = len(spot.columns) > 1 and set(candidate.columns) == set(spot.columns)
    return has_same_pair and candidate.test.fault.name in spot.faults


class _Search:
    def __init__(self, held: HeldRows) -> None:
        n_rows = len(held.row_numbers)
        self.held = held
        self.least_rows = max(LEAST_ROWS, int(_LEAST_SHARE * n_rows))
        self.facets = [facet for column, values in held.columns for facet in facets_of(column, values, self.least_rows)]
        self.misses = large_misses(held.scored, held.natural_sizes)
        self.faults: list[Fault] = [
            *biases(held.scored, held.sizes, held.predicts_mean),
            self.misses,
            narrow_intervals(held.scored, held.level),
        ]
        labels = np.arange(n_rows) if held.observations is None else held.observations
        self.observations = np.unique(labels, return_inverse=True)[1]
        self.taken: list[Array] = []  # for each spot so far, whether each row is in it

    def next_spot(self, earlier: Sequence[WeakSpot]) -> WeakSpot | None:
        weights = self.held.scored.weights * ~np.any(self.taken, axis=0)
        if not weights.any():
            return None
        shares = weights / weights.sum()
        tests = [FaultTest(fault=fault, shares=shares, observations=self.observations) for fault in self.faults]
        candidates = Screen(tests=tests, least_rows=self.least_rows).candidates(self.facets)
        candidates = [one for one in candidates if not any(_retells(one, spot) for spot in earlier)]
        for candidate in candidates[:_MOST_FULL_TESTS]:
            inside = candidate.holds()
            if self._is_new(inside) and (spot := self._confirmed(candidate, inside, tests)):
                self.taken.append(inside)
                return spot
        return None

    def _is_new(self, inside: Array) -> bool:
        return all((inside & other).sum() <= _MOST_OVERLAP * min(inside.sum(), other.sum()) for other in self.taken)

    def _confirmed(self, candidate: Candidate, inside: Array, tests: Sequence[FaultTest]) -> WeakSpot | None:
        """With every fault that is both sure and large, if the candidate's own is."""
        rows = np.flatnonzero(inside)
        if candidate.test.evidence(rows) <= candidate.needed:
            return None
        row_numbers = np.unique(self.held.row_numbers[rows])
        own = error_sums(self.held.scored.take(inside)).as_slice("inside")
        others = error_sums(self.held.scored.take(~inside)).as_slice("outside")
        miss_ratio = self._miss_ratio(inside)
        least_bias = _LEAST_BIAS * max(own.mae, others.mae)
        matters = {
            RUNS_HIGH: own.bias > least_bias,
            RUNS_LOW: -own.bias > least_bias,
            LARGE_MISSES: miss_ratio > _LEAST_RATIO and own.mae > others.mae,
            NARROW_INTERVALS: 1 - own.coverage > TOO_MANY_OUTSIDE * (1 - self.held.level),
        }
        if len(row_numbers) < LEAST_ROWS or not matters[candidate.test.fault.name]:
            return None
        faults = [test.fault.name for test in tests if test.evidence(rows) > candidate.needed]
        return WeakSpot(
            group=" and ".join(condition.text for condition in candidate.conditions),
            columns=candidate.columns,
            faults=tuple(fault for fault in faults if matters[fault]),
            inside=own,
            outside=others,
            miss_ratio=miss_ratio,
            row_numbers=row_numbers,
        )

    def _miss_ratio(self, inside: Array) -> float:
        weights = self.held.scored.weights
        own = np.average(self.misses.scores, weights=weights * inside)
        others = np.average(self.misses.scores, weights=weights * ~inside)
        return float((own / max(others, TINY)) ** 2)
