"""What a comparison found, as plain data that is saved with the model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

import numpy as np

from leastwise.evaluation.record import Record
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Display, Row, Tabular, figure
from leastwise.methods.families.linked import DEVIANCE
from leastwise.model.description import Description
from leastwise.model.provenance import Provenance
from leastwise.runtime.stored import Stored
from leastwise.table.names import listing

BLEND = "blend"
# Most of the deviance of a rare event is chance, so methods differ only in its later digits.
DEVIANCE_DIGITS = 5

# A gap below this share of the error is only rounding.
_ROUNDING = 1e-9
# A method that failed wildly can have an R² with too many digits for fixed decimals.
_WILD_R2 = 1000


@dataclass(frozen=True)
class Entry(Stored, Record):
    """One method's row of the leaderboard.

    Attributes
    ----------
    method : str
        Its name, or "blend".
    rmse, mae, r2, pearson, deviance : float
        Its scores on held-out rows.
    seconds : float
        The time spent on it.
    gap : float
        Its error less the leader's.
    gap_se : float
        The standard error of the gap, paired on the same rows.
    clearly_worse : bool
        Whether the paired test finds it worse than the saved model, and by too much to be nearly as good.
    rows : int
        The most rows that it learned from in a fold.
    setting : str
        Its best setting, in words.
    extrapolates : bool
        Whether its predictions can go beyond the targets that it saw.
    """

    method: str
    rmse: float
    mae: float
    r2: float
    pearson: float
    seconds: float
    gap: float
    gap_se: float
    clearly_worse: bool
    rows: int
    setting: str
    extrapolates: bool
    deviance: float = math.nan

    @property
    def gap_text(self) -> str:
        """The gap and its standard error, as they are printed."""
        if abs(self.gap) <= _ROUNDING * self.mae:
            return "0"
        return f"{figure(self.gap, 2)} ± {figure(self.gap_se, 2)}"

    @property
    def deviance_text(self) -> str:
        """The deviance, as it is printed."""
        return figure(self.deviance, DEVIANCE_DIGITS)

    @property
    def r2_text(self) -> str:
        """R², as it is printed."""
        return f"{self.r2:z.3f}" if abs(self.r2) < _WILD_R2 else figure(self.r2)


@dataclass(frozen=True, repr=False)
class Leaderboard(Stored, Tabular, Sequence[Entry]):
    """The methods that were compared. It is a sequence of its entries, and prints as a table.

    Attributes
    ----------
    entries : tuple of Entry
        The best first.
    skipped : dict of str to str
        Why each other method has no row.
    metric : {"rmse", "mae", "deviance"}
        The error that they are ranked by.
    saved, why_saved : str
        The method of the saved model, and the reason for it. Both are empty in a file from an earlier release.
    """

    entries: tuple[Entry, ...]
    skipped: dict[str, str]
    metric: str
    saved: str = ""
    why_saved: str = ""

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | Sequence[Entry]:
        return self.entries[index]

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    @property
    def metric_name(self) -> str:
        """The metric, as it is written in a sentence."""
        return self.metric if self.metric == DEVIANCE else self.metric.upper()

    @property
    def has_samples(self) -> bool:
        """Whether some methods learned from fewer rows than others."""
        return len({entry.rows for entry in self}) > 1

    @property
    def meaning_of_mark(self) -> str:
        """What is said of the entries that are `clearly_worse`."""
        if not self.saved:
            return f"clearly worse than the first in {self.metric_name}, by a paired test on the same rows"
        return f"clearly worse than the saved model in {self.metric_name}, by a paired test, and by enough to matter"

    def records(self) -> list[Row]:
        return [asdict(entry) for entry in self]

    def display(self) -> Display:
        notes = []
        if any(entry.clearly_worse for entry in self):
            notes.append(f"* {self.meaning_of_mark}.")
        if self.saved and len(self) > 1:
            notes.append(f"Saved: {self.saved}. {self.why_saved}")
        notes += [f"{method} has no row: {reason.rstrip('.')}." for method, reason in self.skipped.items()]
        return Display(rows=[self._line(entry) for entry in self], notes=notes)

    def _line(self, entry: Entry) -> Row:
        line: Row = {"method": entry.method}
        if self.metric == DEVIANCE:
            line[DEVIANCE] = entry.deviance_text
        line |= {"RMSE": entry.rmse, "MAE": entry.mae, "R²": entry.r2_text}
        mark = "*" if entry.clearly_worse else " "
        line["behind by"] = "" if entry is self[0] else f"{entry.gap_text} {mark}"
        if self.has_samples:
            line["rows"] = entry.rows
        line["seconds"] = f"{entry.seconds:.2f}"
        line["beyond the data"] = "extrapolates" if entry.extrapolates else "interpolates"
        return line


@dataclass(frozen=True)
class Summary(Stored):
    """What a comparison found.

    Attributes
    ----------
    rows, rows_without_target : int
        How many rows were used, and how many were left out for having no target.
    method : str
        That of the saved model, or "blend".
    weights : dict of str to float
        Each method's share in the saved model.
    estimate : Scores
        On unseen rows like the training rows.
    later_estimate : Scores or None
        On later dates, if the table has dates but was not validated by time.
    new_id_estimates : dict of str to Scores
        On rows of new IDs, by the column whose IDs repeat.
    baseline : Scores
        Of always guessing the same value, or in time order, of the best naive forecast.
    baseline_method : str
        Which method that is.
    beats_baseline : bool
        Whether the model is reliably better than that.
    giveaways : tuple of str
        The columns that leak the target.
    leaderboard : Leaderboard
        The methods that were compared.
    simplest : str
        The simplest method that is nearly as good as the saved model.
    description : Description or None
        The readable model: its `method`, its rounded `lines`, and in full its `coefficients`, `curves`, `pairs` or
        `trees`.
    validation : str
        How rows were held out, in words.
    left_out : dict of str to str
        Why each unused column was left out.
    notes : tuple of str
        What was done to the rows and columns.
    provenance : Provenance or None
        The table, time, version and options of the fit. Files of earlier formats have none.
    """

    rows: int
    rows_without_target: int
    method: str
    weights: dict[str, float]
    estimate: Scores
    later_estimate: Scores | None
    new_id_estimates: dict[str, Scores]
    baseline: Scores
    beats_baseline: bool
    giveaways: tuple[str, ...]
    leaderboard: Leaderboard
    simplest: str
    description: Description | None
    validation: str
    left_out: dict[str, str]
    notes: tuple[str, ...]
    baseline_method: str = "baseline"
    provenance: Provenance | None = None


def leakage_warning(columns: Sequence[str], target: str) -> str:
    several = len(columns) > 1
    give = "give" if several else "gives"
    they_are = "they are" if several else "it is"
    return (
        f"Warning: {listing(columns)} {give} {target!r} away almost exactly. "
        f"Unless {they_are} known before the target is, the error is far too good: use --drop."
    )


def plain(value: Any) -> Any:
    """As JSON can hold it, with None for an undefined figure."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
