"""What to do next. A thing is said only when the page's own figures bear it out."""

from typing import NamedTuple

import numpy as np

from leastwise.analysis.diagnostics import Diagnostics
from leastwise.analysis.learning import Learning
from leastwise.analysis.weakness.spots import WeakSpot
from leastwise.catalogue.linear import STRAIGHT_LINES
from leastwise.catalogue.listing import CATALOGUE
from leastwise.evaluation.paired import CLEAR
from leastwise.model.model import Model
from leastwise.model.summary import BLEND
from leastwise.report.weaknesses import finding, remedy
from leastwise.report.wording import baseline_text, gain_text, is_well_ahead
from leastwise.table.names import listing

# As shares of the error: a gain that is worth acting on, and the least rise for a column to be said to matter.
_WORTH_HAVING = 0.03
_MATTERS = 0.01
# Among fewer rows, one has most of the error by chance.
_LEAST_ROWS = 20
_ALMOST_PERFECT = 0.999  # R²
# A learning curve speaks for the saved model if it reaches this share of the rows, and this near to its error.
_NEARLY_ALL_ROWS = 0.45
_NEARLY_ITS_ERROR = 1.25
# The first screen has room for so many weak spots. Their own section has the rest.
_SPOTS_NAMED = 2


class Step(NamedTuple):
    heading: str
    reason: str


def leading_columns(model: Model, diagnostics: Diagnostics, count: int = 5) -> dict[str, float]:
    """The most important columns, with their importance. A model that has learned nothing has none."""
    may_have_learned = model.summary.beats_baseline or is_well_ahead(model) or _one_row_dominates(model, diagnostics)
    if not may_have_learned:
        return {}
    least_rise = _MATTERS * diagnostics.ordinary_error
    leading = list(diagnostics.importance.items())[:count]
    return {name: rise for name, rise in leading if rise > least_rise}


def next_steps(model: Model, diagnostics: Diagnostics) -> list[Step]:
    """The most urgent first."""
    steps = [_suspects(model, diagnostics), _too_wide(model)]
    if _one_row_dominates(model, diagnostics):  # then the leaderboard says little of the other rows
        worst = diagnostics.row_numbers[np.argmax(np.abs(diagnostics.residuals))]
        steps.append(Step(f"Check row {worst:,}.", "It alone makes up most of the squared error."))
    elif model.summary.beats_baseline:
        steps += [_more_rows(model, diagnostics.learning), _simpler_or_richer(model)]
    else:
        steps.append(_not_sure(model))
    steps += _weak_spots(model, diagnostics.weak_spots[:_SPOTS_NAMED])
    return [step for step in steps if step]


def _weak_spots(model: Model, spots: list[WeakSpot]) -> list[Step]:
    steps: list[Step] = []
    for spot in spots:
        action = remedy(spot, model)
        if steps and steps[-1].reason.endswith(action):
            action = "Do the same for them."
        steps.append(Step(f"Take care where {spot.group}.", f"{finding(spot)} {action}"))
    return steps


def _one_row_dominates(model: Model, diagnostics: Diagnostics) -> bool:
    squares = diagnostics.residuals**2
    is_telling = model.leaderboard.metric == "rmse" and model.summary.estimate.r2 < _ALMOST_PERFECT
    has_most_of_the_error = squares.max() > squares.sum() / 2
    return bool(is_telling and len(squares) >= _LEAST_ROWS and has_most_of_the_error)


def _suspects(model: Model, diagnostics: Diagnostics) -> Step | None:
    summary = model.summary
    remedy = "Leave out, with --drop, any column that is only known after the fact."
    if summary.giveaways:
        return Step(f"Check {listing(summary.giveaways)}.", remedy)
    leading = list(leading_columns(model, diagnostics, count=2))
    # Exposures or series of different sizes, or a steady trend, make any model look almost perfect.
    has_sizes = model.history is not None or model.schema.exposure is not None
    if leading and not has_sizes and len(model.schema.columns) > 1 and summary.estimate.r2 > _ALMOST_PERFECT:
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


def _not_sure(model: Model) -> Step:
    if is_well_ahead(model):
        return Step(
            "Confirm it on more rows.",
            f"It has {gain_text(model)} less error than {baseline_text(model)}, "
            "but on too few rows or groups to rule out luck.",
        )
    if len(model.leaderboard) == 1:
        return _try_others()
    return Step(
        "Look for other columns.",
        f"With these, the model predicts {model.target.name} little or no better than {baseline_text(model)}.",
    )


def _try_others() -> Step:
    return Step("Try the other methods.", "Only one was asked for. Without --method, all are compared and blended.")


def _more_rows(model: Model, learning: Learning | None) -> Step | None:
    """Nothing is said unless the curve speaks for the saved model, and its last step is clear either way."""
    if learning is None or not _speaks_for_the_model(learning, model):
        return None
    fewer, most = learning.curve.values[-2:]
    error_on_fewer, error_on_most = learning.curve.validation_error[-2:]
    if not error_on_most > 0 or model.summary.estimate.r2 > _ALMOST_PERFECT:
        return None

    gain = learning.last_step
    change = f"Going from {fewer:,} to {most:,} rows"
    error = f"the {model.leaderboard.metric_name} of {learning.method}"
    if gain.share > _WORTH_HAVING and gain.evidence > CLEAR:
        return Step("More rows would help.", f"{change} cut {error} by {gain.share:.0%}.")
    largest_plausible_change = abs(gain.size) + CLEAR * gain.standard_error
    if largest_plausible_change < _WORTH_HAVING * error_on_fewer:
        return Step(
            "Better columns would help more than more rows.",
            f"{change} changed {error} by only {abs(gain.share):.1%}.",
        )
    return None


def _speaks_for_the_model(learning: Learning, model: Model) -> bool:
    summary = model.summary
    own_error = _errors_by_method(model)[learning.method]
    stops_short = learning.curve.values[-1] < _NEARLY_ALL_ROWS * summary.rows
    is_far_behind = own_error > _NEARLY_ITS_ERROR * summary.estimate[model.leaderboard.metric]
    return not (stops_short or is_far_behind)


def _errors_by_method(model: Model) -> dict[str, float]:
    return {entry.method: entry[model.leaderboard.metric] for entry in model.leaderboard}


def _simpler_or_richer(model: Model) -> Step | None:
    summary = model.summary
    if len(model.leaderboard) == 1:
        return _try_others()
    if summary.simplest != BLEND and list(summary.weights) != [summary.simplest]:
        return _try_the_simplest(model)
    return _keep_the_richer(model)


def _try_the_simplest(model: Model) -> Step:
    simplest = model.summary.simplest
    errors = _errors_by_method(model)
    saved_error = errors[model.summary.method]
    extra = errors[simplest] / saved_error - 1 if saved_error else 0.0
    other = "A single method" if len(model.summary.weights) > 1 else "Another method"
    subject = "A simpler model" if CATALOGUE[simplest].readable else other
    heading = f"{subject} is nearly as good, or better." if extra < 0 else f"{subject} is nearly as good."
    difference = f"{abs(extra):.1%} {'more' if extra > 0 else 'less'}"
    return Step(heading, f"On the leaderboard, {simplest} has {difference} error. Try --method {simplest}.")


def _keep_the_richer(model: Model) -> Step | None:
    errors = _errors_by_method(model)
    saved_error = errors[model.summary.method]
    line_error = min(errors.get(name, np.inf) for name in STRAIGHT_LINES)
    is_richer = any(method not in STRAIGHT_LINES for method in model.summary.weights)
    if is_richer and (1 + _WORTH_HAVING) * saved_error < line_error < np.inf:
        return Step(
            "Keep the richer model.", f"It has {1 - saved_error / line_error:.0%} less error than a straight line."
        )
    return None
