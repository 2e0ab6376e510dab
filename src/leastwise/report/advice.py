"""What to do next. A thing is said only when the page's own figures bear it out."""

from typing import NamedTuple

import numpy as np

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.analysis.learning import Learning
from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.linear import STRAIGHT_LINES
from leastwise.evaluation.paired import CLEAR
from leastwise.evaluation.tabulate import figure
from leastwise.model.model import Model
from leastwise.model.summary import BLEND
from leastwise.report.wording import gain_text, is_well_ahead
from leastwise.table.names import listing

# As shares of the error: a gain that is worth acting on, and the least rise for a column to be said to matter.
_WORTH_HAVING, _MATTERS = 0.03, 0.01
# Among fewer rows, one has most of the error by chance.
_LEAST_ROWS = 20
_ALMOST_PERFECT = 0.999  # R²
# A learning curve speaks for the saved model if it reaches this share of the rows, and this near to its error.
_NEARLY_ALL_ROWS, _NEARLY_ITS_ERROR = 0.45, 1.25


class Step(NamedTuple):
    heading: str
    reason: str


def leading_columns(model: Model, found: Diagnostics, count: int = 5) -> dict[str, float]:
    if not (model.summary.beats_baseline or is_well_ahead(model) or _one_row_dominates(model, found)):
        return {}
    least_rise = _MATTERS * found.ordinary_error
    return {name: rise for name, rise in list(found.importance.items())[:count] if rise > least_rise}


def next_steps(model: Model, found: Diagnostics) -> list[Step]:
    """The most urgent first."""
    steps = [_suspects(model, found), _too_wide(model)]
    if _one_row_dominates(model, found):  # then the leaderboard says little of the other rows
        worst = found.row_numbers[np.argmax(np.abs(found.actual - found.forecast.prediction))]
        steps.append(Step(f"Check row {worst:,}.", "It alone makes up most of the squared error."))
    elif model.summary.beats_baseline:
        steps += [_more_rows(model, found.learning), _simpler_or_richer(model)]
    else:
        steps.append(_not_sure(model))
    return [step for step in steps if step]


def _one_row_dominates(model: Model, found: Diagnostics) -> bool:
    squares = (found.actual - found.forecast.prediction) ** 2
    is_telling = model.leaderboard.metric == "rmse" and model.summary.estimate.r2 < _ALMOST_PERFECT
    return bool(is_telling and len(squares) >= _LEAST_ROWS and 2 * squares.max() > squares.sum())


def _suspects(model: Model, found: Diagnostics) -> Step | None:
    summary = model.summary
    remedy = "Leave out, with --drop, any column that is only known after the fact."
    if summary.giveaways:
        return Step(f"Check {listing(summary.giveaways)}.", remedy)
    leading = list(leading_columns(model, found, 2))
    if leading and len(model.schema.columns) > 1 and summary.estimate.r2 > _ALMOST_PERFECT:
        return Step(f"Check {listing(leading)}.", f"Predictions are almost perfect. {remedy}")
    return None


def _too_wide(model: Model) -> Step | None:
    width = sum(max(len(column.levels) - 1, 1) for column in model.schema.columns)
    rows = model.summary.rows
    if width <= rows:
        return None
    return Step(
        "The table is wider than it is long.",
        f"With {width:,} columns and levels for {rows:,} rows, some will look useful by chance. "
        "Add rows or drop columns.",
    )


def _not_sure(model: Model) -> Step | None:
    board = model.leaderboard
    if is_well_ahead(model):
        return Step(
            "Confirm it on more rows.",
            f"It has {gain_text(model)} less error than guessing, but on too few rows or groups to rule out luck.",
        )
    if len(board) == 1:
        return _try_others()
    if _baseline_is_clearly_worse(model):
        return None
    return Step(
        "Look for other columns.",
        f"With these, the model predicts {model.target.name} little or no better than guessing.",
    )


def _baseline_is_clearly_worse(model: Model) -> bool:
    return any(entry.method == BASELINE.name and entry.clearly_worse for entry in model.leaderboard)


def _try_others() -> Step:
    return Step("Try the other methods.", "Only one was asked for. Without --method, all are compared and blended.")


def _more_rows(model: Model, learning: Learning | None) -> Step | None:
    """Nothing is said unless the curve speaks for the saved model, and its last step is clear either way."""
    if learning is None:
        return None
    summary, metric = model.summary, model.leaderboard.metric
    fewer, most = learning.curve.values[-2:]
    error_on_fewer, error_on_most = learning.curve.validation_error[-2:]
    own_error = next(entry[metric] for entry in model.leaderboard if entry.method == learning.method)
    if most < _NEARLY_ALL_ROWS * summary.rows or own_error > _NEARLY_ITS_ERROR * summary.estimate[metric]:
        return None
    if not error_on_most > 0 or summary.estimate.r2 > _ALMOST_PERFECT:
        return None

    step = learning.last_step
    change = f"Going from {fewer:,} to {most:,} rows"
    if step.share > _WORTH_HAVING and step.evidence > CLEAR:
        return Step(
            "More rows would help.", f"{change} cut the {metric.upper()} of {learning.method} by {step.share:.0%}."
        )
    if abs(step.size) + CLEAR * step.standard_error < _WORTH_HAVING * error_on_fewer:
        return Step(
            "Better columns would help more than more rows.",
            f"{change} changed the {metric.upper()} of {learning.method} by only {abs(step.share):.1%}.",
        )
    return None


def _simpler_or_richer(model: Model) -> Step | None:
    summary, board = model.summary, model.leaderboard
    if len(board) == 1:
        return _try_others()

    errors = {entry.method: entry[board.metric] for entry in board}
    saved_error = errors[summary.method]
    if summary.simplest != BLEND and list(summary.weights) != [summary.simplest]:
        extra = errors[summary.simplest] / saved_error - 1 if saved_error else 0.0
        return Step(
            "A simpler model is nearly as good, or better." if extra < 0 else "A simpler model is nearly as good.",
            f"On the leaderboard, {summary.simplest} has {abs(extra):.1%} {'more' if extra > 0 else 'less'} error. "
            f"Try --method {summary.simplest}.",
        )
    line_error = min(errors.get(name, np.inf) for name in STRAIGHT_LINES)
    is_richer = not set(summary.weights) <= set(STRAIGHT_LINES)
    if is_richer and (1 + _WORTH_HAVING) * saved_error < line_error < np.inf:
        return Step(
            "Keep the richer model.",
            f"A straight-line fit has an {board.metric.upper()} of {figure(line_error)}, "
            f"against {figure(saved_error)}.",
        )
    return None
