"""A model's results in plain words."""

import math
import shlex
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import NamedTuple

from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import as_text, figure
from leastwise.features.history.history import History
from leastwise.methods.families.linked import DEVIANCE
from leastwise.model.extrapolation import Domain
from leastwise.model.model import Model
from leastwise.model.summary import BLEND, DEVIANCE_DIGITS, Summary, leakage_warning
from leastwise.report.description import description_text
from leastwise.report.room import counted, shortened
from leastwise.report.usage import export_recipe, fit_line, origin
from leastwise.table.columns.numbers import MULTIPLES, PER_CENT, SECONDS
from leastwise.table.columns.schema import DATE, TEXT, Column, Schema

# The share of the baseline's error whose removal is worth a mention, even where it could be luck.
_WELL_AHEAD = 0.1
_NAIVE_FORECASTS = {
    "last-value": "repeating the last value",
    "last-season": "repeating the last season",
    "seasonal-baseline": "the recent mean of like rows",
}


class LevelRoom(NamedTuple):
    """How much of a category a list of columns shows."""

    levels: int
    characters: int  # of each


# Enough to recognise a category by.
_IN_A_TERMINAL = LevelRoom(levels=4, characters=24)


def what_it_is(model: Model) -> str:
    weights = model.summary.weights
    if len(weights) == 1:
        return next(iter(weights))
    return "a blend of " + ", ".join(f"{method} ({share:.0%})" for method, share in weights.items())


def _gain(model: Model) -> float:
    """The share of the baseline's error that the model removes."""
    metric = model.leaderboard.metric
    error = model.summary.estimate[metric]
    baseline_error = model.summary.baseline[metric]
    return 1 - error / baseline_error if baseline_error else 0.0


def gain_text(model: Model) -> str:
    gain = _gain(model)
    if gain > 0.99:
        return "over 99%"
    if gain < 0.01:
        return "under 1%"
    return f"{gain:.0%}"


def is_well_ahead(model: Model) -> bool:
    """Of the baseline, on the rows that were scored, whether or not they are enough to be sure."""
    return _gain(model) > _WELL_AHEAD


def baseline_text(model: Model) -> str:
    method = model.summary.baseline_method
    if method in _NAIVE_FORECASTS:
        return f"the best naive forecast, {_NAIVE_FORECASTS[method]}"
    if model.history:
        return "the best naive forecast, the recent level"
    middle = "average" if model.blend.family.predicts_mean else "median"
    if model.schema.exposure is not None:
        middle += " rate"
    return f"always guessing the {middle}"


def is_naive_forecast(model: Model) -> bool:
    """Whether the saved model is the very forecast that it would be compared with."""
    method = model.summary.method
    return method == model.summary.baseline_method and (model.history is not None or method in _NAIVE_FORECASTS)


def passed_over(model: Model) -> str:
    """Why the first method was not saved in place of a naive forecast, if it is well ahead."""
    first = model.leaderboard[0]
    metric = model.leaderboard.metric
    error = model.summary.estimate[metric]
    if first.method == BLEND or first[metric] >= (1 - _WELL_AHEAD) * error:
        return ""
    return (
        f"The first method had {1 - first[metric] / error:.0%} less error, but on so few forecasts that may be luck. "
        f"To save it anyway, use --method {first.method}."
    )


def shortfall(model: Model) -> str:
    """That the saved model is well behind the baseline, if it is."""
    excess = -_gain(model)
    if excess <= _WELL_AHEAD:
        return ""
    return (
        f"On the rows that were scored, the model had {excess:.0%} more error. "
        f"To save the simpler one, use --method {model.summary.baseline_method}."
    )


def against_baseline(model: Model) -> str:
    guessing = baseline_text(model)
    if is_naive_forecast(model):
        return f"It is itself {guessing}. {passed_over(model)}".rstrip()
    if model.summary.beats_baseline:
        return f"That is {gain_text(model)} less error than {guessing}."
    if is_well_ahead(model):
        return f"That is {gain_text(model)} less error than {guessing}, but on too few rows or groups to be sure."
    return f"It is not reliably better than {guessing}. {shortfall(model)}".rstrip()


def _misses(scores: Scores) -> str:
    r2 = "undefined" if math.isnan(scores.r2) else figure(scores.r2, 3)
    return f"{figure(scores.mae)} on average (RMSE {figure(scores.rmse)}, R² {r2})"


def verdict(model: Model, model_file: str | None = None) -> list[str]:
    summary = model.summary
    lines = []
    if summary.giveaways:
        lines.append(leakage_warning(summary.giveaways, model.target.name))

    on_harder_rows = _on_harder_rows(summary)
    rows = "unseen rows like these" if on_harder_rows else "unseen rows"
    if model.history:
        rows = f"forecasts up to {model.history.keys.clock.span(model.history.horizon)} ahead"
    lines += [
        f"The model is {what_it_is(model)}.",
        f"On {rows} it misses {model.target.name} by {_misses(summary.estimate)}.",
        *_deviance_sentence(model),
        against_baseline(model),
        *on_harder_rows,
    ]
    if summary.simplest not in (what_it_is(model), BLEND):
        lines.append(f"The simplest method that is nearly as good is {summary.simplest}.")
    if export := export_recipe(model, model_file):
        lines.append(f"To export it: {export.code}")
    if model.history:
        lines.append("The model holds training rows: the past values of each series.")
    elif model.holds_rows:
        lines.append("The model holds training rows. Fit with --no-rows for one that holds none.")
    return lines


def _deviance_sentence(model: Model) -> list[str]:
    if model.leaderboard.metric != DEVIANCE:
        return []
    deviance = figure(model.summary.estimate.deviance, DEVIANCE_DIGITS)
    return [f"Its mean {model.blend.family.name} deviance, by which the methods are judged, is {deviance}."]


def _on_harder_rows(summary: Summary) -> list[str]:
    lines = []
    if summary.later_estimate:
        misses = _misses(summary.later_estimate)
        lines.append(f"On later dates expect it to miss by {misses}. To tune for those, use --time.")
    for name, estimate in summary.new_id_estimates.items():
        option = f"--group {shlex.quote(name)}"
        lines.append(f"For a new {name} expect it to miss by {_misses(estimate)}. To tune for those, use {option}.")
    return lines


def model_record(model: Model) -> dict[str, object]:
    """What `--json` prints."""
    board = model.leaderboard
    return {
        "target": model.target.name,
        **asdict(model.summary),
        "leaderboard": board.records(),
        "skipped": [{"method": method, "reason": reason} for method, reason in board.skipped.items()],
        "why_saved": board.why_saved,
        "metric": board.metric,
        "family": model.blend.family.name,
        "exposure": exposure.name if (exposure := model.schema.exposure_column) else None,
        "horizon": model.history and model.history.horizon,
        "holds_rows": model.holds_rows,
        "columns": column_records(model),
    }


def model_text(model: Model, model_file: str | None = None) -> str:
    """What `show` prints."""
    summary = model.summary
    paragraphs = [
        f"A model of {model.target.name}, from {summary.rows:,} rows, scored by {summary.validation}.",
        *_how_it_was_fitted(model),
        repr(summary.leaderboard),
        "\n".join(verdict(model, model_file)),
        as_text(column_records(model)),
    ]
    if summary.description:
        paragraphs.append(description_text(model, summary.description))
    return "\n\n".join(paragraphs)


def _how_it_was_fitted(model: Model) -> list[str]:
    provenance = model.summary.provenance
    return [f"{origin(provenance)}\n{fit_line(provenance, model.target.name)}"] if provenance else []


def column_records(
    model: Model, hidden: Mapping[str, Collection[str]] | None = None, room: LevelRoom = _IN_A_TERMINAL
) -> list[dict[str, str]]:
    """What was done to each column. The `hidden` levels of a column are not named."""
    hidden = hidden or {}
    records = [
        {
            "column": column.name,
            "kind": column.kind,
            "detail": _detail(column, model.domain, position, hidden.get(column.name, ()), room),
        }
        for position, column in enumerate(model.schema.columns)
        if not column.is_ignored
    ]
    if model.history:
        time = model.schema.names[model.history.keys.time_column]
        [record] = (record for record in records if record["column"] == time)
        record["detail"] = _time_detail(model.history, model.schema)
    if exposure := model.schema.exposure_column:
        [record] = (record for record in records if record["column"] == exposure.name)
        record["kind"] = "exposure"
    records += [{"column": name, "kind": "left out", "detail": why} for name, why in model.summary.left_out.items()]
    return records


def _time_detail(history: History, schema: Schema) -> str:
    clock = history.keys.clock
    write = schema.columns[history.keys.time_column].write
    seasons = "".join(f"; a season of {season:,} steps" for season in history.past.seasons)
    return f"{write(clock.first)} to {write(history.last_time)}, in steps of {clock.step_name}{seasons}"


def _detail(column: Column, domain: Domain, position: int, hidden: Collection[str], room: LevelRoom) -> str:
    if column.kind == TEXT:
        return f"its words are read, as {column.wording}"
    if column.levels:
        return _levels_text(column.levels, hidden, room) + ("; its words are read too" if column.wording else "")
    low = column.write(domain.low[position])
    high = column.write(domain.high[position])
    detail = f"{low} to {high}{_unit_suffix(column.unit)}"
    if domain.had_gaps[position]:
        detail += ", with gaps"
    if column.kind == DATE:
        detail += "; used as a trend, and by its calendar"
        if column.date_order:
            detail += f"; read {column.date_order}"
    return detail


def _levels_text(levels: tuple[str, ...], hidden: Collection[str], room: LevelRoom) -> str:
    named = [level for level in levels if level not in hidden]
    parts = [shortened(level, room.characters) or "(empty)" for level in named[: room.levels]]
    if len(named) > room.levels:
        parts.append(f"and {len(named) - room.levels:,} more")
    if hidden:
        parts.append(f"and {len(hidden):,} hidden for privacy, as few rows have them")
    return f"{counted(len(levels), 'level')}: {', '.join(parts).removeprefix('and ')}"


def _unit_suffix(unit: str) -> str:
    if unit in (PER_CENT, MULTIPLES):  # these were read as plain numbers
        return ""
    if unit == SECONDS:
        return " seconds"
    return f" {unit}".rstrip()
