"""Charts of what the columns do to a prediction."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from leastwise.analysis.effects import Effect
from leastwise.evaluation.tabulate import figure
from leastwise.model.explain import Explanation
from leastwise.report.charts.drawing import BLUE, GREY, axes, bars, literal
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, DATE

# What a small chart has room for.
_MOST_BARS = 15
_MOST_UPRIGHT_LABELS = 3
_MOST_MARKED_POINTS = 12
_MOST_NAMED_PATHS = 8
_MOST_PATHS = 200


def ranked(importances: Mapping[str, float], label: str, ax: Axes | None) -> Axes:
    largest_first = sorted(importances.items(), key=lambda pair: -pair[1])
    return bars(ax, dict(largest_first[:_MOST_BARS]), label)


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
    ax = axes(ax, found.column.name, "mean prediction")
    if found.column.kind == CATEGORY:
        _draw_levels(ax, found)
        return ax
    style = ".-" if len(found.grid) <= _MOST_MARKED_POINTS else "-"
    ax.plot(found.grid, found.mean, style, color=BLUE)
    if found.column.kind == DATE:
        ends = found.grid[[0, -1]]
        ax.set_xticks(ends, [found.column.write(np.floor(day)) for day in ends])
    return ax


def _draw_levels(ax: Axes, found: Effect) -> None:
    """A dot for each level, from the lowest prediction to the highest."""
    order = np.argsort(found.mean)
    levels = [found.column.write(code) for code in found.grid[order]]
    positions = range(len(levels))
    ax.plot(found.mean[order], "o", color=BLUE)
    if len(levels) <= _MOST_UPRIGHT_LABELS:
        labels = [literal(level, most=12) for level in levels]
        ax.set_xticks(positions, labels, rotation=0, ha="center", rotation_mode="anchor")
    else:
        labels = [literal(level, most=9) for level in levels]
        ax.set_xticks(positions, labels, rotation=30, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(levels) - 0.5)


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
