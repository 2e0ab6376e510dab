"""Charts of forecasts over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from leastwise.analysis.forecasts import Timeline
from leastwise.report.charts.drawing import BLUE, ORANGE, axes

_INK = "#222831"
_MARKED_UP_TO = 3  # steps, which would hardly show as a line


def timeline(shown: Timeline, target: str, *, ax: Axes | None = None) -> Axes:
    ax = axes(ax, "", target)
    offset = date2num(np.datetime64("1970-01-01")) if shown.has_dates else 0
    ax.plot(shown.times + offset, shown.actual, color=_INK, linewidth=1, zorder=3)
    for stretch in shown.stretches:
        times = stretch.times + offset
        marker = "." if len(times) <= _MARKED_UP_TO else ""
        prediction, lower, upper = stretch.forecast
        if np.isfinite([lower, upper]).all():
            ax.fill_between(times, lower, upper, color=BLUE, alpha=0.18, linewidth=4 if marker else 0)
        if stretch.naive is not None:
            ax.plot(times, stretch.naive, color=ORANGE, linewidth=1.1, linestyle="--", marker=marker, zorder=5)
        ax.plot(times, prediction, color=BLUE, linewidth=1.6, marker=marker, zorder=4)

    if shown.has_dates:
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return ax
