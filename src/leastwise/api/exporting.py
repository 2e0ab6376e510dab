"""`export`. scikit-learn is slow to import, so it is imported only for an estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import leastwise
from leastwise.errors import InputError, require_level
from leastwise.exporting.files import Destination
from leastwise.exporting.graph.program import Program
from leastwise.exporting.limits import NotExportable, parts_without_a_form
from leastwise.exporting.lowering.models import lower_model
from leastwise.model.model import Model
from leastwise.options import ONNX, SQL
from leastwise.runtime.files import PathLike
from leastwise.table.columns.schema import DATE
from leastwise.table.names import listing

_USUAL_LEVEL = 0.9
_ZONES = {
    ONNX: "Drop any time zone without converting to UTC, and then count the seconds.",
    SQL: "If it is stored with a time zone, set the session's zone to that of the training rows.",
}


class _Lowered(NamedTuple):
    program: Program
    holds_rows: bool


def export(
    model: Any, path: PathLike, *, dialect: str | None = None, table: str | None = None, level: float = _USUAL_LEVEL
) -> None:
    """Write a model as an ONNX graph or a SQL query, which predicts without leastwise.

    Parameters
    ----------
    model : Comparison, Model or estimator
        A model gives `prediction`, `lower` and `upper`. An estimator has no intervals, and gives `prediction` alone.
    path : str or path-like
        It ends in .onnx or .sql. A file that is already there is replaced only once the new one is complete.
    dialect : str, default="duckdb"
        That of the SQL, by its name in SQLGlot, such as "postgres", "sqlite", "bigquery" or "snowflake".
    table : str, default="input"
        The table that the SQL reads.
    level : float, default=0.9
        The share of rows that the intervals should cover.

    Raises
    ------
    InputError
        If any part of the model has no such form. Nothing is ever left out.

    Warns
    -----
    UserWarning
        If training rows can be read out of the file, or if a time zone could change what it predicts.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import leastwise as lw
    >>> line = lw.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lw.export(line, f"{folder}/line.onnx")
    ...     pathlib.Path(folder, "line.onnx").exists()
    True
    """
    for note in write_export(model, Destination.of(path, dialect, table), level):
        warnings.warn(note, stacklevel=2)


def write_export(model: Any, destination: Destination, level: float) -> list[str]:
    """Return what the user should know of the file."""
    require_level(level, _USUAL_LEVEL)
    found = _model_in(model)
    lowered = _of_model(found, destination.form, level) if found else _of_estimator(model, destination.form)
    about = [*lowered.program.about, f"Exported by leastwise {leastwise.__version__}."]
    notes = []
    if lowered.holds_rows:
        about.append("It holds training rows.")
        remedy = " Fit with --no-rows for one that holds none." if found else ""
        notes.append(f"{destination.path} holds training rows, which anyone who has the file can read.{remedy}")
    if found and (timed := _columns_with_times(found)):
        about.append(f"The model reads {listing(timed)} by the clock of the training rows. {_ZONES[destination.form]}")
        notes.append(about[-1])
    destination.write(replace(lowered.program, about=tuple(about)))
    return notes


def _columns_with_times(model: Model) -> list[str]:
    """The dates whose first or last in training had a time of day."""
    ends = zip(model.schema.columns, model.domain.low, model.domain.high, strict=True)
    return [column.name for column, low, high in ends if column.kind == DATE and (low % 1 > 0 or high % 1 > 0)]


def _model_in(given: Any) -> Model | None:
    """A comparison's, or an `AutoRegressor`'s. Any other estimator has none."""
    for candidate in (given, getattr(given, "model", None), getattr(given, "state_", None)):
        if isinstance(candidate, Model):
            return candidate
    if not hasattr(given, "get_params"):
        raise InputError(f"Cannot export a {type(given).__name__}: give a leastwise model or estimator.")
    return None


def _of_model(model: Model, form: str, level: float) -> _Lowered:
    if model.history:
        raise NotExportable(
            "A forecast needs each series' past values, which an export cannot hold or update. For a model that can be "
            f"exported, fit with --for {form} and --time, and without --horizon and --series."
        )
    if missing := parts_without_a_form(model.blend, form):
        raise _refusal(missing, form, f"Fit with --for {form}, which tries only what can be exported.")
    if not model.intervals.are_finite(level):
        raise InputError(f"The training table had too few rows for a finite {level:.1%} interval. Use a lower --level.")
    about = [f"Predicts {model.target.name!r}, with an interval of {100 * level:g}%."]
    if fitted := model.summary.provenance:
        about.append(f"Fitted at {fitted.fitted_at} by leastwise {fitted.version}.")
    return _Lowered(program=replace(lower_model(model, level), about=tuple(about)), holds_rows=model.holds_rows)


def _of_estimator(estimator: Any, form: str) -> _Lowered:
    from leastwise.estimators.exporting import lower_estimator, states_of

    states = states_of(estimator)
    if missing := parts_without_a_form(states, form):
        raise _refusal(missing, form, f"Export it as .{ONNX}.")
    program = replace(lower_estimator(estimator), about=(f"A {type(estimator).__name__}.",))
    return _Lowered(program=program, holds_rows=any(state.holds_rows for state in states))


def _refusal(parts: Sequence[str], form: str, remedy: str) -> NotExportable:
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return NotExportable(f"The model uses {listed}, which cannot be written in {form.upper()}. {remedy}")
