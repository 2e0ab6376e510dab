"""Whether new rows' values lie far from the training rows', and how to say so."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.record import Record
from leastwise.evaluation.tabulate import figure
from leastwise.model.profile import ColumnProfile, Histogram, Profile, are_unseen
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, Column, Schema

# At most this share of samples from the training distribution has any shift, over all columns together.
_FALSE_ALARMS = 0.05
# A share of the rows must move this far. For a bell curve that is half a standard deviation.
_FAR = 0.2
# Gaps and new levels cost a row all that the column knew, so fewer of them matter.
_FAR_FOR_UNKNOWNS = 0.1
# Medians describe a shift if the share of training rows between the two is this much of its size.
_BETWEEN_MEDIANS = 0.5


@dataclass(frozen=True)
class Shift(Record):
    """One way in which a column has moved far from training.

    Attributes
    ----------
    column : str
        Its name.
    kind : {"values", "level", "unseen", "gaps"}
        What has moved: its numbers, the share of one level, that of levels not seen in training, or that of gaps.
    size : float
        The share of the rows that has moved. For numbers it is the Kolmogorov-Smirnov distance.
    sentence : str
        The same in words, with figures.
    """

    column: str
    kind: str
    size: float
    sentence: str


class _Judge(NamedTuple):
    """Of the differences between shares, in one column."""

    profile: Profile
    correlation: float
    total_rows: int  # of which the new rows may be a sample
    n_tests: int

    def is_far(self, difference: float, least: float, training_rows: int, new_rows: int) -> bool:
        """By Hoeffding's bound, which also holds for the largest gap between two distribution functions."""
        by_row = 1 / training_rows + 1 / new_rows
        by_group = 1 / self.profile.groups + min(self.profile.rows_per_group / self.total_rows, 1)
        concentration = by_row + self.correlation * max(by_group - by_row, 0)
        by_chance = math.sqrt(concentration * math.log(2 * self.n_tests / _FALSE_ALARMS) / 2)
        return difference >= max(least, by_chance)


def shifts_of_columns(profile: Profile, schema: Schema, sample: Array, total_rows: int) -> list[Shift]:
    """`sample` has the profile's columns, in its order."""
    n_tests = sum(_count_tests(schema.columns[one.column], one) for one in profile.columns)
    shifts: list[Shift | None] = []
    for one, values in zip(profile.columns, sample.T, strict=True):
        column = schema.columns[one.column]
        judge = _Judge(profile=profile, correlation=one.correlation, total_rows=total_rows, n_tests=n_tests)
        present = values[~np.isnan(values)]
        if column.kind == CATEGORY:
            unseen = _shift_to_unseen(column, one, values, judge)
            shifts.append(unseen or _shift_of_level(column, one.histogram, present, judge))
        else:
            shifts.append(_shift_of_numbers(column.name, one.histogram, present, judge))
        shifts.append(_shift_of_gaps(column, one, values, judge))
    return list(filter(None, shifts))


def shift_of_predictions(profile: Profile, name: str, rates: Array, total_rows: int) -> Shift | None:
    if profile.predictions is None:
        return None
    correlation = max((column.correlation for column in profile.columns), default=0.0)
    judge = _Judge(profile=profile, correlation=correlation, total_rows=total_rows, n_tests=1)
    return _shift_of_numbers(name, profile.predictions, rates[np.isfinite(rates)], judge)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _count_tests(column: Column, profile: ColumnProfile) -> int:
    """One of gaps, and one of the numbers, or of each common level and of the unseen ones."""
    return 1 + (len(profile.histogram.shares) if column.kind == CATEGORY else 1)


def _shift_of_numbers(name: str, histogram: Histogram, values: Array, judge: _Judge) -> Shift | None:
    if not len(values) or not len(histogram.cuts):
        return None
    before = np.cumsum(histogram.shares)[:-1]
    after = np.cumsum(histogram.shares_of(values))[:-1]
    cut = int(np.argmax(np.abs(after - before)))
    distance = float(abs(after[cut] - before[cut]))
    if not judge.is_far(distance, _FAR, histogram.rows, len(values)):
        return None

    median = float(np.median(values))
    if _share_passed(histogram, median) > _BETWEEN_MEDIANS * distance:
        direction = "lower" if median < histogram.median else "higher"
        new, old = _told_apart(median, histogram.median)
        sentence = f"{name} is {direction}: median {new}, against {old} in training."
    else:
        relation = "below" if _is_just_below_a_quantile(histogram, cut) else "at most"
        sentence = (
            f"{name} is spread differently: {percent(after[cut])} of values are {relation} "
            f"{_number(_quantile_beside(histogram, cut))}, against {percent(before[cut])} in training."
        )
    return Shift(column=name, kind="values", size=distance, sentence=sentence)


def _share_passed(histogram: Histogram, median: float) -> float:
    """Of the training rows, by the median in moving from theirs to this one. Half of each end's bin counts."""
    middles = np.cumsum(histogram.shares) - histogram.shares / 2
    new, old = middles[np.searchsorted(histogram.cuts, [median, histogram.median])]
    return float(abs(new - old))


def _is_just_below_a_quantile(histogram: Histogram, cut: int) -> bool:
    """Cuts come in pairs, on either side of each."""
    return cut % 2 == 0 and cut + 1 < len(histogram.cuts)


def _quantile_beside(histogram: Histogram, cut: int) -> float:
    pair = cut - cut % 2
    return float(histogram.cuts[pair : pair + 2].mean())


def _shift_of_level(column: Column, histogram: Histogram, codes: Array, judge: _Judge) -> Shift | None:
    if not len(codes) or not len(histogram.cuts):
        return None
    after = histogram.shares_of(np.where(codes < 0, np.inf, codes))
    level = int(np.argmax(np.abs(after - histogram.shares)[:-1]))
    difference = float(abs(after[level] - histogram.shares[level]))
    if not judge.is_far(difference, _FAR, histogram.rows, len(codes)):
        return None
    shares = f"{percent(after[level])} of rows, against {percent(histogram.shares[level])} in training"
    value = repr(column.levels[level]) if column.levels[level] else "missing"
    return Shift(column=column.name, kind="level", size=difference, sentence=f"{column.name} is {value} in {shares}.")


def _shift_to_unseen(column: Column, profile: ColumnProfile, codes: Array, judge: _Judge) -> Shift | None:
    share = float(are_unseen(column, codes).mean())
    if not judge.is_far(share - profile.unseen, _FAR_FOR_UNKNOWNS, judge.profile.rows, len(codes)):
        return None
    sentence = (
        f"{column.name} has an unseen level in {percent(share)} of rows, against {percent(profile.unseen)} expected."
    )
    return Shift(column=column.name, kind="unseen", size=share - profile.unseen, sentence=sentence)


def _shift_of_gaps(column: Column, profile: ColumnProfile, values: Array, judge: _Judge) -> Shift | None:
    share = float(np.isnan(values).mean())
    least = _FAR_FOR_UNKNOWNS if share > profile.gaps else _FAR
    difference = abs(share - profile.gaps)
    if not judge.is_far(difference, least, judge.profile.rows, len(values)):
        return None
    sentence = f"{column.name} is missing in {percent(share)} of rows, against {percent(profile.gaps)} in training."
    return Shift(column=column.name, kind="gaps", size=difference, sentence=sentence)


def _told_apart(one: float, other: float) -> tuple[str, str]:
    """With enough digits to show two of their difference."""
    digits = max(math.ceil(math.log10(max(abs(one), abs(other)) / abs(one - other))) + 2, 3)
    return _number(one, digits), _number(other, digits)


def _number(value: float, digits: int = 4) -> str:
    """Without zeros after the point, which would claim that a count has decimals."""
    text = figure(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
