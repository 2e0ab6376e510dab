"""The report: one HTML file, with its charts inside it."""

from typing import NamedTuple

import jinja2
import numpy as np

from leastwise.analysis.collinearity import MOST_PAIRED_COLUMNS
from leastwise.analysis.diagnostics import LEVEL, Diagnostics
from leastwise.analysis.effects import MOST_LEVELS
from leastwise.analysis.weakness.spots import MOST_COLUMNS, MOST_SPOTS
from leastwise.evaluation.tabulate import figure
from leastwise.methods import weighted
from leastwise.model.model import Model
from leastwise.model.summary import Entry, Summary, leakage_warning
from leastwise.report import advice, drivers, readable, usage, wording
from leastwise.report.headline import headline
from leastwise.report.images import draw_images
from leastwise.report.room import LONGEST_NAME, counted, listed, shortened
from leastwise.report.weaknesses import finding
from leastwise.runtime.arrays import are_whole
from leastwise.runtime.files import PathLike, write_atomically

# Long lists are folded after so many items, and end at so many bytes, which keeps the page under 2 MB.
_COLUMNS_SHOWN, _BYTES_OF_COLUMNS = 25, 500_000
_NOTES_SHOWN, _BYTES_OF_NOTES = 10, 100_000
_WORST_ROWS = 10
_COLUMNS_OF_WORST_ROWS = 3
# Larger floats are all whole, so their last digits mean nothing.
_EXACT_UP_TO = 2**53

# The leaderboard's bars are drawn on a track a little longer than the baseline's, and never of no length.
_TRACK_BY_BASELINE = 1.1
_LEAST_TRACK = 1e-300
_WHISKER_STANDARD_ERRORS = 2


def write_report(model: Model, diagnostics: Diagnostics, path: PathLike, model_file: str | None = None) -> None:
    page = render(model, diagnostics, model_file)
    with write_atomically(path) as file:
        file.write(page.encode("utf-8", "replace"))


def render(model: Model, diagnostics: Diagnostics, model_file: str | None = None) -> str:
    summary = model.summary
    metric = summary.leaderboard.metric
    columns = wording.column_records(
        model, hidden=diagnostics.rare_levels, room=wording.LevelRoom(levels=MOST_LEVELS, characters=LONGEST_NAME)
    )
    return _template().render(
        model=model,
        summary=summary,
        metric=metric,
        diagnostics=diagnostics,
        level=LEVEL,
        searched_columns=MOST_COLUMNS,
        most_spots=MOST_SPOTS,
        finding=finding,
        origin=summary.provenance and usage.origin(summary.provenance),
        fit_line=summary.provenance and usage.fit_line(summary.provenance, model.target.name, model_file),
        recipes=usage.recipes(model, model_file),
        headline=headline(model, diagnostics),
        usual_miss=weighted.quantile(np.abs(diagnostics.residuals), diagnostics.weights, LEVEL),
        leakage=leakage_warning(summary.giveaways, model.target.name) if summary.giveaways else None,
        gain=wording.gain_text(model),
        yardstick=wording.baseline_text(model),
        span=model.history and model.history.keys.clock.span(model.history.horizon),
        is_ahead=wording.is_well_ahead(model),
        is_naive=wording.is_naive_forecast(model),
        passed_over=wording.passed_over(model),
        shortfall=wording.shortfall(model),
        what=wording.what_it_is(model),
        leading=list(advice.leading_columns(model, diagnostics).items()),
        importances=drivers.importances(model, diagnostics),
        effects=drivers.effect_views(diagnostics),
        most_paired=MOST_PAIRED_COLUMNS,
        steps=advice.next_steps(model, diagnostics),
        error_bars={entry.method: _error_bar(entry, summary) for entry in summary.leaderboard},
        readable=readable.view(model, diagnostics),
        notes=listed(summary.notes, _NOTES_SHOWN, _BYTES_OF_NOTES),
        columns=listed(columns, _COLUMNS_SHOWN, _BYTES_OF_COLUMNS),
        worst=_worst_rows(model, diagnostics),
        charts=draw_images(model, diagnostics),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leastwise.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"figure": figure, "percent": "{:.0%}".format, "shortened": shortened, "counted": counted}
    return environment.get_template("report.html")


class Whisker(NamedTuple):
    left: float
    width: float


class ErrorBar(NamedTuple):
    """A method's bar on the leaderboard, in per cent of the track."""

    width: float
    whisker: Whisker | None  # none for the leader, or where it would run off the track


def _error_bar(entry: Entry, summary: Summary) -> ErrorBar:
    metric = summary.leaderboard.metric
    track = _TRACK_BY_BASELINE * max(summary.baseline[metric], summary.leaderboard[0][metric], _LEAST_TRACK)

    def per_cent(length: float) -> float:
        return round(100 * length / track, 1)

    error = entry[metric]
    margin = _WHISKER_STANDARD_ERRORS * entry.gap_se
    whisker = None
    if margin > 0 and error + margin < track:
        whisker = Whisker(left=max(per_cent(error - margin), 0), width=per_cent(2 * margin))
    return ErrorBar(width=min(per_cent(error), 100), whisker=whisker)


class WorstRow(NamedTuple):
    number: int
    actual: str
    predicted: float
    cells: dict[str, str]  # of the most important columns


def _worst_rows(model: Model, diagnostics: Diagnostics) -> list[WorstRow]:
    schema = model.schema
    by_importance = [schema.names.index(name) for name in diagnostics.importance if name in schema.names]
    if schema.exposure is not None:
        by_importance.insert(0, schema.exposure)
    positions = [j for j in by_importance if not schema.is_text[j]][:_COLUMNS_OF_WORST_ROWS]

    def cell(row: int, position: int) -> str:
        column = schema.columns[position]
        written = column.write(diagnostics.raw[row, position])
        return "(rare, so hidden)" if written in diagnostics.rare_levels.get(column.name, ()) else written

    actual = diagnostics.actual
    is_whole = are_whole(actual) and np.abs(actual).max() < _EXACT_UP_TO
    worst_first = np.argsort(-np.abs(diagnostics.residuals), kind="stable")
    _, each_rows_worst = np.unique(diagnostics.row_numbers[worst_first], return_index=True)  # of a row's forecasts
    return [
        WorstRow(
            number=int(diagnostics.row_numbers[i]),
            actual=figure(int(actual[i]) if is_whole else actual[i]),
            predicted=diagnostics.forecast.prediction[i],
            cells={schema.columns[j].name: cell(i, j) for j in positions},
        )
        for i in worst_first[np.sort(each_rows_worst)[:_WORST_ROWS]]
    ]
