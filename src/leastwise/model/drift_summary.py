"""What unlabelled rows say of a model's fitness for them: how many are flagged, and which columns have moved."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from leastwise.evaluation.record import Record
from leastwise.evaluation.tabulate import printable
from leastwise.model.extrapolation import Reasons, outside_label
from leastwise.model.profile import Profile
from leastwise.model.shifts import Shift, percent, shift_of_predictions, shifts_of_columns
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, Column, Schema

# The columns of a longer table are judged on a sample, in which a share is right to within a point or so.
_SAMPLE_ROWS = 5000
# 2⁶⁴ over the golden ratio. The rows whose multiples of it wrap to the least are spread evenly, and follow no period.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MOST_SHOWN = 5
# The expected share of flags is rough, so a count is usual up to this multiple of it, and a few more.
_USUAL_MULTIPLE, _FLAGS_BY_CHANCE = 3, 3


@dataclass(frozen=True, repr=False)
class DriftSummary(Record):
    """How new rows differ from the training rows. It prints as the summary that `leastwise predict` ends with.

    Attributes
    ----------
    rows, flagged : int
        How many rows there were, and how many of them extrapolate.
    flagged_as_expected : int
        How many of those do so only by a date or an ID, which are meant to move on.
    reasons : dict of str to int
        For each other entry of the column `extrapolates`, the rows that have it, the commonest first.
    expected_share : float or None
        About this share of fresh rows from the training distribution is flagged for those reasons. It is None for a
        model from an earlier release, whose columns cannot be compared.
    shifts : list of Shift
        How important columns have moved far from training, the most important first.
    prediction_shift : Shift or None
        How the predictions have moved with them, if far.
    """

    rows: int
    flagged: int
    flagged_as_expected: int
    reasons: dict[str, int]
    expected_share: float | None
    shifts: list[Shift]
    prediction_shift: Shift | None

    def __repr__(self) -> str:
        lines = [self._on_flags()]
        if self.shifts:
            lines.append("Important columns have moved far from training:")
            lines += [f"  {shift.sentence}" for shift in self.shifts[:_MOST_SHOWN]]
        if others := dict.fromkeys(shift.column for shift in self.shifts[_MOST_SHOWN:]):
            lines.append(f"  Also: {', '.join(others)}.")
        if self.prediction_shift:
            lines.append(f"With them, {self.prediction_shift.sentence}")
        return "\n".join(map(printable, lines))

    def _on_flags(self) -> str:
        flagged = self.flagged - self.flagged_as_expected
        text = f"Rows flagged as extrapolating: {flagged:,} of {self.rows:,}"
        if flagged:
            text += f" ({percent(flagged / self.rows)})"
            if self.expected_share is not None:
                text += f", where about {percent(self.expected_share)} is usual"
            counts = [f"{reason} {count:,}" for reason, count in self.reasons.items()]
            text += f". By reason: {', '.join(counts[:_MOST_SHOWN])}"
            if len(counts) > _MOST_SHOWN:
                text += f" and {len(counts) - _MOST_SHOWN:,} more"
        if self.flagged_as_expected:
            text += f". That leaves out {self.flagged_as_expected:,} flagged only for a new date or ID"
        return f"{text}."


class Watch:
    """It sees the batches of one table in turn. What it keeps depends on the rows' positions, not on the batches."""

    def __init__(self, profile: Profile | None, schema: Schema, target: Column) -> None:
        self._profile = profile
        self._schema = schema
        self._target = target
        self._columns = np.array([one.column for one in profile.columns] if profile else [], np.int64)
        self._expected_reasons = {outside_label(schema.columns[j]) for j in profile.moving} if profile else set()
        self._rows = 0
        self._flagged = 0
        self._flagged_as_expected = 0
        self._reasons: Counter[str] = Counter()
        self._draws = np.empty(0, np.uint64)  # of the sampled rows, rising
        self._sample = np.empty((0, len(self._columns) + 1))  # the predicted rate comes last

    def see(self, raw: Array, predicted: Array, reasons: Reasons) -> None:
        self._count(reasons)
        self._draw(raw, predicted)
        self._rows += len(raw)

    def summary(self) -> DriftSummary:
        profile = self._profile
        shifts = []
        prediction_shift = None
        if profile and self._rows:
            shifts = shifts_of_columns(profile, self._schema, self._sample[:, :-1], self._rows)
        if profile and shifts:
            name = f"the predicted {'rate of ' if self._schema.exposure_column else ''}{self._target.name}"
            prediction_shift = shift_of_predictions(profile, name, self._sample[:, -1], self._rows)
        return DriftSummary(
            rows=self._rows,
            flagged=self._flagged,
            flagged_as_expected=self._flagged_as_expected,
            reasons=dict(sorted(self._reasons.items(), key=lambda pair: (-pair[1], pair[0]))),
            expected_share=profile.flagged_share if profile else None,
            shifts=shifts,
            prediction_shift=prediction_shift,
        )

    def is_unusual(self, summary: DriftSummary) -> bool:
        """Whether it shows a new level, a column that has moved, or far more flags than fresh rows would get."""
        new_levels = {outside_label(column) for column in self._schema.columns if column.kind == CATEGORY}
        most_usual = _USUAL_MULTIPLE * (summary.expected_share or 0.0) * summary.rows + _FLAGS_BY_CHANCE
        has_many_flags = summary.flagged - summary.flagged_as_expected > most_usual
        has_new_level = not new_levels.isdisjoint(summary.reasons)
        return has_many_flags or has_new_level or bool(summary.shifts)

    def _count(self, reasons: Reasons) -> None:
        counts = np.bincount(reasons.list_of_row, minlength=len(reasons.lists)).tolist()
        for listed, count in zip(reasons.lists, counts, strict=True):
            if not listed or not count:
                continue
            self._flagged += count
            unexpected = [reason for reason in listed if reason not in self._expected_reasons]
            if not unexpected:
                self._flagged_as_expected += count
            for reason in unexpected:
                self._reasons[reason] += count

    def _draw(self, raw: Array, predicted: Array) -> None:
        """Keep the rows with the least draws."""
        draws = np.arange(self._rows, self._rows + len(raw), dtype=np.uint64) * _GOLDEN
        is_full = len(self._draws) == _SAMPLE_ROWS
        rows = np.flatnonzero(draws < self._draws[-1]) if is_full else np.argsort(draws)[:_SAMPLE_ROWS]
        exposures = self._schema.exposures(raw)[rows]
        rates = predicted[rows] / np.where(exposures > 0, exposures, np.nan)
        drawn = np.column_stack([raw[rows[:, None], self._columns], rates])

        draws = np.append(self._draws, draws[rows])
        kept = np.argsort(draws)[:_SAMPLE_ROWS]
        self._draws = draws[kept]
        self._sample = np.vstack([self._sample, drawn])[kept]
