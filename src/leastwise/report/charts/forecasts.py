"""Charts of forecasts over time."""

import numpy as np
from matplotlib.axes import Axes

from leastwise.analysis.forecasts import Timeline
from leastwise.report.charts.drawing import BLUE, ORANGE, axes
from leastwise.report.charts.ticks import DAY_ZERO, keep_whole, use_calendar

_INK = "#222831"
_MARKED_UP_TO = 3  # steps, which would hardly show as a line


def timeline(shown: Timeline, *, ax: Axes | None = None) -> Axes:
    ax = axes(ax, "", "")
    offset = DAY_ZERO if shown.has_dates else 0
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
        use_calendar(ax.xaxis)
    else:
        keep_whole(ax.xaxis, shown.times)
    keep_whole(ax.yaxis, shown.actual)
    return ax
