"""A model's results in plain words."""

import shlex
from dataclasses import asdict
from typing import Any

from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import as_text, figure
from leastwise.model.model import Model
from leastwise.model.summary import BLEND, giveaway_warning
from leastwise.table.columns.numbers import MULTIPLES, PER_CENT, SECONDS

_WELL_AHEAD = 0.1


def what_it_is(model: Model) -> str:
    summary = model.summary
    if len(summary.weights) == 1:
        return next(iter(summary.weights))
    return "a blend of " + ", ".join(f"{method} ({share:.0%})" for method, share in summary.weights.items())


def _gain(model: Model) -> float:
    """The share of the baseline's error that the model removes."""
    summary, metric = model.summary, model.leaderboard.metric
    return 1 - summary.estimate[metric] / summary.baseline[metric] if summary.baseline[metric] else 0.0


def gain_text(model: Model) -> str:
    gain = _gain(model)
    if gain > 0.99:
        return "over 99%"
    return "under 1%" if gain < 0.01 else f"{gain:.0%}"


def is_well_ahead(model: Model) -> bool:
    """Of the baseline, on the rows that were scored, whether or not they are enough to be sure."""
    return _gain(model) > _WELL_AHEAD


def against_baseline(model: Model) -> str:
    guessing = f"always guessing the {'median' if model.leaderboard.metric == 'mae' else 'average'}"
    if model.summary.beats_baseline:
        return f"That is {gain_text(model)} less error than {guessing}."
    if is_well_ahead(model):
        return f"That is {gain_text(model)} less error than {guessing}, but on too few rows or groups to be sure."
    return f"It is not reliably better than {guessing}."


def _misses(scores: Scores) -> str:
    r2 = figure(scores.r2, 3) if scores.r2 == scores.r2 else "undefined"
    return f"{figure(scores.mae)} on average (RMSE {figure(scores.rmse)}, R² {r2})"


def verdict(model: Model) -> list[str]:
    summary, estimate = model.summary, model.summary.estimate
    lines = [giveaway_warning(summary.giveaways, model.target.name)] * bool(summary.giveaways)
    rows = "unseen rows like these" if summary.later_estimate or summary.new_id_estimates else "unseen rows"
    lines += [
        f"The model is {what_it_is(model)}.",
        f"On {rows} it misses {model.target.name} by {_misses(estimate)}.",
        against_baseline(model),
    ]
    if summary.later_estimate:
        lines.append(
            f"On later dates expect it to miss by {_misses(summary.later_estimate)}. To tune for those, use --time."
        )
    for name, for_new_ids in summary.new_id_estimates.items():
        lines.append(
            f"For a new {name} expect it to miss by {_misses(for_new_ids)}. "
            f"To tune for those, use --group {shlex.quote(name)}."
        )
    if summary.simplest not in (what_it_is(model), BLEND):
        lines.append(f"The simplest method that is nearly as good is {summary.simplest}.")
    if model.holds_rows:
        lines.append("The model holds training rows. Fit with --no-rows for one that holds none.")
    return lines


def description_title(model: Model) -> str:
    summary = model.summary
    assert summary.description
    method = summary.description.method
    if len(model.blend.members) == 1 and method == model.blend.members[0].method:
        return "The model, written out"
    merit = "nearly as good" if method == summary.simplest else "easier to read"
    return f"Not the saved model, but {merit}: {method}"


def model_record(model: Model) -> dict[str, Any]:
    summary = model.summary
    skipped = [{"method": method, "reason": reason} for method, reason in summary.leaderboard.skipped.items()]
    own = {"leaderboard": summary.leaderboard.records(), "skipped": skipped, "metric": summary.leaderboard.metric}
    return (
        {"target": model.target.name}
        | asdict(summary)
        | own
        | {"holds_rows": model.holds_rows, "columns": column_records(model)}
    )


def model_text(model: Model) -> str:
    summary = model.summary
    opening = f"A model of {model.target.name}, from {summary.rows:,} rows, scored by {summary.validation}."
    lines = [opening, "", repr(summary.leaderboard), "", *verdict(model), "", as_text(column_records(model))]
    if summary.description:
        lines += ["", f"{description_title(model)}:", *summary.description.lines]
    return "\n".join(lines)


def column_records(model: Model) -> list[dict[str, str]]:
    """What was done to each column."""
    records = []
    for column, low, high, gaps in zip(
        model.schema.columns, model.domain.low, model.domain.high, model.domain.had_gaps, strict=True
    ):
        if column.levels:
            shown = ", ".join(level[:24] or "(empty)" for level in column.levels[:4]) + ", ..." * (
                len(column.levels) > 4
            )
            detail = f"{len(column.levels):,} levels: {shown}"
        else:
            unit = {PER_CENT: "", MULTIPLES: "", SECONDS: " seconds"}.get(column.unit, f" {column.unit}".rstrip())
            detail = f"{column.write(low)} to {column.write(high)}{unit}{', with gaps' if gaps else ''}"
        if column.kind == "date":
            detail += "; used as a trend, and by its calendar" + (
                f"; read {column.date_order}" if column.date_order else ""
            )
        records.append({"column": column.name, "kind": column.kind, "detail": detail})
    return records + [
        {"column": name, "kind": "left out", "detail": why} for name, why in model.summary.left_out.items()
    ]
