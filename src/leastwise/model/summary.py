"""What a comparison found, as plain data that is saved with the model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

from leastwise.evaluation.record import Record
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Tabular, figure
from leastwise.table.names import listing

BLEND = "blend"


@dataclass(frozen=True)
class Entry(Record):
    """`gap` is the error less the leader's, and `gap_se` its standard error, paired on the same rows."""

    method: str
    rmse: float
    mae: float
    r2: float
    pearson: float
    seconds: float
    gap: float
    gap_se: float
    clearly_worse: bool  # than the leader, by the paired test
    rows: int
    setting: str
    extrapolates: bool

    @property
    def gap_text(self) -> str:
        return "0" if abs(self.gap) <= 1e-9 * self.mae else f"{figure(self.gap, 2)} ± {figure(self.gap_se, 2)}"

    @property
    def r2_text(self) -> str:
        return f"{self.r2:z.3f}" if abs(self.r2) < 1000 else figure(self.r2)


@dataclass(frozen=True, repr=False)
class Leaderboard(Tabular, Sequence[Entry]):
    """Methods, best first. `skipped` says why each other method has no row."""

    entries: tuple[Entry, ...]
    skipped: dict[str, str]
    metric: str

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

    def records(self) -> list[dict[str, Any]]:
        return [asdict(entry) for entry in self]

    def display(self) -> tuple[list[dict[str, Any]], list[str]]:
        sampled = len({entry.rows for entry in self}) > 1
        rows = [
            {"method": entry.method, "RMSE": entry.rmse, "MAE": entry.mae, "R²": entry.r2_text}
            | {"behind by": "" if entry is self[0] else entry.gap_text + (" *" if entry.clearly_worse else "  ")}
            | ({"rows": entry.rows} if sampled else {})
            | {
                "seconds": f"{entry.seconds:.2f}",
                "beyond the data": "extrapolates" if entry.extrapolates else "interpolates",
            }
            for entry in self
        ]
        notes = [f"* clearly worse than the first in {self.metric.upper()}, by a paired test on the same rows."] * any(
            entry.clearly_worse for entry in self
        )
        return rows, notes + [f"{method} has no row: {reason.rstrip('.')}." for method, reason in self.skipped.items()]


@dataclass(frozen=True)
class Description:
    """A method refitted on all rows, written out as an equation or rules."""

    method: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    rows: int
    rows_without_target: int
    method: str  # of the saved model
    weights: dict[str, float]  # each method's share in it
    estimate: Scores
    later_estimate: Scores | None  # for later dates, if the table has dates but was not validated by time
    new_id_estimates: dict[str, Scores]  # for rows of new IDs, by the column whose IDs repeat
    baseline: Scores
    beats_baseline: bool
    giveaways: tuple[str, ...]
    leaderboard: Leaderboard
    simplest: str  # the simplest method that is nearly as good as the saved model
    description: Description | None
    validation: str
    left_out: dict[str, str]
    notes: tuple[str, ...]


def giveaway_warning(columns: Sequence[str], target: str) -> str:
    several = len(columns) > 1
    return (
        f"Warning: {listing(columns)} give{'' if several else 's'} {target!r} away almost exactly. Unless "
        f"{'they are' if several else 'it is'} known before the target is, the error is far too good: use --drop."
    )


def plain(value: Any) -> Any:
    """As JSON can hold it, with None for an undefined figure."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
