"""`compare`: the main job."""

from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from leastwise.evaluation.cluster import runner_for
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import printable
from leastwise.model.model import Model
from leastwise.model.summary import Leaderboard
from leastwise.report.wording import verdict
from leastwise.runtime.files import PathLike, check_destination
from leastwise.runtime.threads import limit
from leastwise.search.progress import Progress
from leastwise.study.options import Options, as_bounds, as_names
from leastwise.table.dialect import Codes, Dialect
from leastwise.table.training import Roles
from leastwise.workflow.comparison import Findings, run_comparison

if TYPE_CHECKING:
    from leastwise.analysis.diagnostics import Diagnostics

Names = str | Sequence[str] | None


class Comparison:
    """What `compare` found: the `model` to use, its `estimate`, the `leaderboard` and a `report`."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def model(self) -> Model:
        return self._findings.model

    @property
    def leaderboard(self) -> Leaderboard:
        return self.model.leaderboard

    @property
    def estimate(self) -> Scores:
        """The model's error on unseen rows."""
        return self.model.summary.estimate

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the rows and columns."""
        return self.model.summary.notes

    @cached_property
    def diagnostics(self) -> "Diagnostics":
        """Held-out predictions, importances and curves: what the report draws on."""
        from leastwise.analysis.diagnostics import diagnose

        return diagnose(self._findings)

    def report(self, path: PathLike) -> None:
        """Write the report, one HTML file that needs nothing else."""
        from leastwise.report.page import write_report

        check_destination(path, self._findings.files)
        write_report(self.model, self.diagnostics, path)

    def _sentences(self) -> list[str]:
        return list(dict.fromkeys(map(printable, (*verdict(self.model), *self.notes))))

    def __repr__(self) -> str:

        return "\n".join([repr(self.leaderboard), "", *self._sentences()])

    def _repr_html_(self) -> str:

        return self.leaderboard._repr_html_() + "".join(f"<p>{escape(line)}</p>" for line in self._sentences())


def compare(
    table: Any,
    target: str,
    *,
    drop: Names = None,
    method: Names = None,
    effort: str = "normal",
    metric: str = "rmse",
    folds: int | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    time_limit: float | None = None,
    categorical: Names = None,
    increasing: Names = None,
    decreasing: Names = None,
    bounds: str | Sequence[float | None] | None = None,
    drop_outliers: bool = False,
    no_rows: bool = False,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    missing: Codes = None,
    decimal: str | None = None,
    dates: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Try every regression method on `table`, and return the best model of the column `target`.

    `table` is a path, a folder or glob, or a pandas, Polars, Arrow or Dask table. The options are
    those of `leastwise fit`; one that can be repeated there takes a name or a list of names.
    `bounds` is a pair, in which None is no bound.
    `client` is a Dask client, in place of a `scheduler` address.
    """
    options = Options(
        methods=as_names(method),
        effort=effort,
        metric=metric,
        folds=folds,
        time_limit=time_limit,
        increasing=as_names(increasing),
        decreasing=as_names(decreasing),
        bounds=as_bounds(bounds),
        drop_outliers=drop_outliers,
        no_rows=no_rows,
        seed=seed,
    )
    weight, group, time = (name if name is None else str(name) for name in (weight, group, time))
    roles = Roles(str(target), as_names(drop), as_names(categorical), weight, group, time)
    dialect = Dialect(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        missing=missing,
        decimal=decimal,
        dates=dates,
    )
    with limit(threads), runner_for(scheduler, client) as runner:
        return Comparison(run_comparison(table, roles, dialect, options, runner, progress or Progress()))
