"""`compare`: the main job."""

import inspect
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leastwise.declaring import as_parameter, declared_in, values_for, with_options_documented, with_python_names
from leastwise.evaluation.cluster.connecting import runner_for
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import printable
from leastwise.model.model import Model
from leastwise.model.provenance import COMPARE
from leastwise.model.summary import Leaderboard
from leastwise.options import Options
from leastwise.report.wording import verdict
from leastwise.runtime.files import PathLike, check_destination
from leastwise.runtime.threads import limit
from leastwise.search.progress import Progress
from leastwise.table.dialect import Dialect
from leastwise.table.inputs import TableLike
from leastwise.workflow.comparison import Findings, run_comparison

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from leastwise.analysis.diagnostics import Diagnostics
    from leastwise.analysis.weakness.spots import WeakSpot


class Comparison:
    """What `compare` found. Printed, it shows the leaderboard, the verdict and the notes.

    Parameters
    ----------
    findings : Findings
        The working of a comparison. Get a `Comparison` from `compare`, which supplies it.

    Attributes
    ----------
    model : Model
        The model to use and to save.
    estimate : Scores
        Its error on unseen rows.
    leaderboard : Leaderboard
        Every method that was tried, best first.
    notes : tuple of str
        What was done to the rows and columns.
    held_out_predictions : pandas.DataFrame
        Each scored row's `row` number in the table, from 1, its `actual` target, its `weight`, and the `prediction`
        that was made without it. A forecast has a line for each of a row's `steps_ahead`.
    importances : dict of str to float
        The rise in held-out error when each column is shuffled, largest first.
    weak_spots : list of WeakSpot
        The groups of rows, by one or two columns, in which the model is reliably worse.
    diagnostics : Diagnostics
        All that the report draws on, such as intervals, effects and curves.

    Examples
    --------
    >>> import leastwise as lw
    >>> table = {"x": list(range(40)), "y": [2 * x + x % 3 for x in range(40)]}
    >>> result = lw.compare(table, "y", method=["linear", "baseline"])
    >>> [entry.method for entry in result.leaderboard][-1]
    'baseline'
    >>> round(result.estimate.r2, 2)
    1.0
    """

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

    @property
    def held_out_predictions(self) -> "pd.DataFrame":
        """The predictions behind `estimate`, each of which was made without its row."""
        from leastwise.analysis.held_out import held_out_predictions

        return held_out_predictions(self._findings)

    @property
    def importances(self) -> dict[str, float]:
        """The rise in held-out error when each column is shuffled, largest first."""
        return dict(self.diagnostics.importance)

    @property
    def weak_spots(self) -> list["WeakSpot"]:
        """The groups of rows, by one or two columns, in which the model is reliably worse."""
        return self.diagnostics.weak_spots

    def report(self, path: PathLike, model_file: PathLike | None = None) -> None:
        """Write the report, one HTML file that needs nothing else.

        Parameters
        ----------
        path : str or path
            Where to write it. It is never written over the table.
        model_file : str or path, optional
            Where the model is saved. The report's lines to copy then use that file's name.
        """
        from leastwise.report.page import write_report

        check_destination(path, self._findings.files)
        write_report(self.model, self.diagnostics, path, Path(model_file).name if model_file else None)

    def _sentences(self) -> list[str]:
        return list(dict.fromkeys(map(printable, (*verdict(self.model), *self.notes))))

    def __repr__(self) -> str:
        return "\n".join([repr(self.leaderboard), "", *self._sentences()])

    def _repr_html_(self) -> str:
        return self.leaderboard._repr_html_() + "".join(f"<p>{escape(line)}</p>" for line in self._sentences())


def compare(
    table: TableLike, target: str, *, client: "Client | None" = None, progress: Progress | None = None, **options: Any
) -> Comparison:
    """Try every regression method on a table, and return the best model of one of its columns.

    Parameters
    ----------
    table : path or frame
        A file, folder or glob, or a pandas, Polars, Arrow or Dask table.
    target : str
        The column to predict.
    {options}
    client : distributed.Client, default=None
        A Dask client, in place of a `scheduler` address.
    progress : object, default=None
        Its method `advance(share, doing)` is called as the work goes on, and `note(text)` with each note.

    Returns
    -------
    Comparison
        The model, its honest error and the leaderboard.

    Examples
    --------
    >>> import leastwise as lw
    >>> table = {"x": list(range(40)), "y": [2 * x + x % 3 for x in range(40)]}
    >>> result = lw.compare(table, "y", method="linear")
    >>> result.model.predict({"x": [10]}).round().tolist()
    [21.0]
    """
    options = with_python_names(options)
    if unknown := options.keys() - _SIGNATURE.parameters.keys():
        raise TypeError(f"compare() got an unexpected keyword argument {min(unknown)!r}")
    return compare_for(COMPARE, table, target, options, progress or Progress(), client)


def compare_for(
    route: str,
    table: TableLike,
    target: str,
    options: dict[str, Any],
    progress: Progress,
    client: "Client | None" = None,
) -> Comparison:
    """The model records the route, so that it can give back the command or the call."""
    chosen = Options(**values_for(Options, options))
    dialect = Dialect(**values_for(Dialect, options))
    with limit(chosen.threads), runner_for(chosen.scheduler, client) as runner:
        return Comparison(run_comparison(table, str(target), dialect, chosen, runner, progress, route))


def _with_options_spelled_out(signature: inspect.Signature) -> inspect.Signature:
    table, target, *keywords, _ = signature.parameters.values()
    declared = [as_parameter(one, one.annotation) for one in declared_in(Options, Dialect)]
    return signature.replace(parameters=[table, target, *declared, *keywords])


# For help(), and for completion in a notebook.
_SIGNATURE = _with_options_spelled_out(inspect.signature(compare))
compare.__signature__ = _SIGNATURE  # type: ignore[attr-defined]
compare.__doc__ = with_options_documented(compare.__doc__, Options, Dialect)
