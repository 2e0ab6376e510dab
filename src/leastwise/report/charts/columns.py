"""Charts of what the columns do to a prediction."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.analysis.effects import Effect
from leastwise.evaluation.tabulate import figure
from leastwise.model.explain import Explanation
from leastwise.report.charts.drawing import BLUE, GREY, axes, bars, literal
from leastwise.report.charts.ticks import DAY_ZERO, FARTHEST_DAY, keep_whole, use_calendar
from leastwise.runtime.arrays import Array
from leastwise.table.columns.dates import WITHOUT_YEAR
from leastwise.table.columns.schema import CATEGORY, DATE

# What a small chart has room for.
_MOST_BARS = 15
_MOST_MARKED_POINTS = 12
_MOST_NAMED_PATHS = 8
_MOST_PATHS = 200
# A figure of our own grows to give each level this many inches.
_LEVEL_HEIGHT = 0.22


def ranked(importances: Mapping[str, float], label: str, ax: Axes | None) -> Axes:
    largest_first = sorted(importances.items(), key=lambda pair: -pair[1])
    ax = bars(ax, dict(largest_first[:_MOST_BARS]), label)
    if len(importances) > _MOST_BARS:
        ax.set_title(f"The {_MOST_BARS} largest of {len(importances):,}", fontsize="medium")
    return ax


def explanation(found: Explanation | list[Explanation], *, ax: Axes | None = None, most: int = 12) -> Axes:
    """How far each column moves one row's prediction from that of a typical row.

    Parameters
    ----------
    found : Explanation or list of Explanation
        From `Model.explain`. Of a list, the first is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    most : int, default=12
        How many columns get a bar of their own. The others share one.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> area = list(range(40, 100))
    >>> model = lw.compare({"area": area, "price": [3 * a for a in area]}, "price", method="linear").model
    >>> lw.plot.explanation(model.explain({"area": [50]})).get_title()
    'From 207.0 for a typical row to 150.0'
    """
    if isinstance(found, list):
        found = found[0]
    names = list(found.contributions)
    amounts = {f"{name} = {found.values[name]}": found.contributions[name] for name in names[:most]}
    others = names[most:]
    if others:
        amounts[f"{len(others)} other columns"] = sum(found.contributions[name] for name in others)
    ax = bars(ax, amounts, f"contribution to {found.target}")
    ax.axvline(0, color=GREY, linewidth=1)
    title = f"From {figure(found.reference)} for {found.reference_name} to {figure(found.prediction)}"
    ax.set_title(title, fontsize="medium")
    return ax


def effect(found: Effect, *, ax: Axes | None = None) -> Axes:
    if found.column.kind == CATEGORY:
        return _levels(found, ax)
    ax = axes(ax, found.column.name, "mean prediction")
    style = ".-" if len(found.grid) <= _MOST_MARKED_POINTS else "-"
    ax.plot(_place_grid(ax, found), found.mean, style, color=BLUE)
    return ax


def _place_grid(ax: Axes, found: Effect) -> Array:
    """Give x its ticks, and return where the grid lies along it."""
    grid = found.grid
    if found.column.kind != DATE or found.cycle:
        keep_whole(ax.xaxis, grid)
        return grid
    if found.column.date_order == WITHOUT_YEAR or np.abs(grid).max() > FARTHEST_DAY or len(grid) == 1:
        ax.set_xticks(grid[[0, -1]], [found.labels[0], found.labels[-1]])
        return grid
    use_calendar(ax.xaxis)
    return grid + DAY_ZERO


def _levels(found: Effect, given: Axes | None) -> Axes:
    """A dot for each level, with the highest prediction at the top."""
    ax = axes(given, "mean prediction", found.column.name)
    order = np.argsort(found.mean)
    labels = found.labels
    positions = range(len(order))
    ax.plot(found.mean[order], positions, "o", color=BLUE)
    ax.set_yticks(positions, [literal(labels[k]) for k in order])
    ax.set_ylim(-0.5, len(order) - 0.5)
    if found.levels_left_out:
        ax.set_title(
            f"The {len(order):,} commonest of {len(order) + found.levels_left_out:,} levels", fontsize="medium"
        )
    if given is None and isinstance(ax.figure, Figure):
        ax.figure.set_figheight(max(ax.figure.get_figheight(), _LEVEL_HEIGHT * len(order)))
    return ax


def coefficients(alphas: Array, coefs: Array, names: Sequence[str], chosen: float | None, ax: Axes | None) -> Axes:
    """The paths `coefs` (alphas, columns), with the largest in colour and any `chosen` penalty marked."""
    largest_first = np.argsort(-np.abs(coefs).max(axis=0))
    named = largest_first[:_MOST_NAMED_PATHS]
    unnamed = largest_first[_MOST_NAMED_PATHS:_MOST_PATHS]
    ax = axes(ax, "alpha", "coefficient")
    ax.plot(alphas, coefs[:, unnamed], color=GREY, linewidth=0.6)
    lines = ax.plot(alphas, coefs[:, named])
    if chosen is not None:
        ax.axvline(chosen, color="black", linestyle=":", linewidth=1)
    ax.set_xscale("log")
    ax.legend(lines, [literal(names[j]) for j in named], frameon=False, fontsize="small")
    return ax
