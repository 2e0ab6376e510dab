"""What to do next, worked out from the curves and the leaderboard."""

import numpy as np

from leastwise.evaluation.tabulate import figure
from leastwise.table.names import listing
from leastwise.workflow.diagnostics import Diagnostics
from leastwise.workflow.model import Model
from leastwise.workflow.summary import BLEND

_WORTH_HAVING = 0.03


def leading_columns(model: Model, found: Diagnostics, count: int = 5) -> dict[str, float]:
    floor = 0.01 * model.summary.estimate[model.leaderboard.metric]
    return (
        {name: rise for name, rise in list(found.importance.items())[:count] if rise > floor}
        if model.summary.beats_baseline
        else {}
    )


def next_steps(model: Model, found: Diagnostics) -> list[tuple[str, str]]:
    """Pairs of a heading and its reason, the most urgent first."""
    steps = [
        _suspects(model, found),
        _too_wide(model),
        _no_signal(model) or _more_rows(model, found),
        _simpler_or_richer(model),
    ]
    return [step for step in steps if step]


def _suspects(model: Model, found: Diagnostics) -> tuple[str, str] | None:
    names = model.summary.giveaways or list(leading_columns(model, found, 2)) * (model.summary.estimate.r2 > 0.999)
    if not names:
        return None
    reason = "Predictions are almost perfect. Leave out, with --drop, any column that is only known after the fact."
    return (
        f"Check {listing(names)}.",
        reason,
    )


def _too_wide(model: Model) -> tuple[str, str] | None:
    width, rows = sum(max(len(column.levels) - 1, 1) for column in model.schema.columns), model.summary.rows
    if width < rows:
        return None
    return (
        "The table is wider than it is long.",
        f"With {width:,} columns and levels for {rows:,} rows, some will look useful by chance. "
        "Add rows or drop columns.",
    )


def _no_signal(model: Model) -> tuple[str, str] | None:
    if model.summary.beats_baseline:
        return None
    return (
        "Look for other columns.",
        f"No method found a reliable link between these columns and {model.target.name}.",
    )


def _more_rows(model: Model, found: Diagnostics) -> tuple[str, str] | None:
    curve = found.learning
    if curve is None or len(curve.values) < 2 or not (curve.validation_error[-2:] > 0).all():
        return None
    gain = 1 - curve.validation_error[-1] / curve.validation_error[-2]
    change = f"Going from {curve.values[-2]:,} to {curve.values[-1]:,} rows"
    if gain > _WORTH_HAVING:
        if curve.values[-1] < model.summary.rows / 5:  # the curve stops too early to tell
            return None
        return ("More rows would help.", f"{change} cut the error by {gain:.0%}, and the curve is still falling.")
    level = curve.train_error[-1] > 0.85 * curve.validation_error[-1]
    reason = "training error is nearly as high" if level else "what remains is mostly noise"
    return (
        "Better columns would help more than more rows.",
        f"{change} changed the error by {-gain:+.0%}, and {reason}.",
    )


def _simpler_or_richer(model: Model) -> tuple[str, str] | None:
    summary, board = model.summary, model.leaderboard
    errors = {entry.method: entry[board.metric] for entry in board}
    if not summary.beats_baseline:
        return None
    if len(board) == 1:
        return ("Try the other methods.", "Only one was asked for. Without --method, all are compared and blended.")
    if summary.simplest != BLEND and list(summary.weights) != [summary.simplest]:
        extra = errors[summary.simplest] / errors[summary.method] - 1 if errors[summary.method] else 0.0
        return (
            "A simpler model is nearly as good.",
            f"With --method {summary.simplest} alone, the error changes by {extra:+z.0%}.",
        )
    line = min(errors.get(name, np.inf) for name in ("linear", "ridge", "lasso", "elastic-net"))
    if (1 + _WORTH_HAVING) * errors[summary.method] < line < np.inf:
        return (
            "Keep the richer model.",
            f"A straight-line fit has an {board.metric.upper()} of {figure(line)}, "
            f"against {figure(errors[summary.method])}.",
        )
    return None
