"""Make room for a chart's labels. Their widths are reckoned from their lengths, as measuring is slower than drawing."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator

from leastwise.runtime.arrays import Array

FONT_POINTS = 9

# All are in inches. A character is as wide as a digit of DejaVu Sans, the widest font that a browser is likely to use.
_CHARACTER = 0.64 * FONT_POINTS / 72
_TICK_AND_PAD = 0.14
_AXIS_LABEL = 0.2
_BETWEEN_LABELS = 0.1
_LEAST_MARGIN = 0.1
_MARGIN_BELOW = 0.5
_X_LABEL_DROP = 0.3


class _Ticks(NamedTuple):
    places: Array
    widths: Array


def fit_margins(ax: Axes, width: float, height: float) -> None:
    """Place the axes on a figure of this size, so that no label is cut off or runs into another."""
    y_label_gap = _TICK_AND_PAD + _ticks(ax.yaxis).widths.max(initial=0)
    x_ticks = _ticks(ax.xaxis)
    overhang = x_ticks.widths.max(initial=0) / 2
    left = max(y_label_gap + (_AXIS_LABEL if ax.get_ylabel() else 0), overhang) + _LEAST_MARGIN / 2
    inner_width = width - left - overhang - _LEAST_MARGIN
    inner_height = height - _MARGIN_BELOW - _LEAST_MARGIN

    ax.set_position((left / width, _MARGIN_BELOW / height, inner_width / width, inner_height / height))
    ax.xaxis.set_label_coords(0.5, -_X_LABEL_DROP / inner_height)
    ax.yaxis.set_label_coords(-y_label_gap / inner_width, 0.5)
    _thin_out(ax, x_ticks)


def _ticks(axis: Axis) -> _Ticks:
    """Those in view."""
    low, high = sorted(axis.axes.get_xlim() if axis is axis.axes.xaxis else axis.axes.get_ylim())
    places = np.asarray(axis.get_majorticklocs())
    lengths = np.array([len(label) for label in axis.get_major_formatter().format_ticks(list(places))])
    is_in_view = (low <= places) & (places <= high)
    return _Ticks(places=places[is_in_view], widths=_CHARACTER * lengths[is_in_view])


def _thin_out(ax: Axes, ticks: _Ticks) -> None:
    """Keep every tick along x, or every second, or every third, as their labels have room."""
    if len(ticks.places) < 2:
        return
    pixels = ax.get_xaxis_transform().transform([(place, 0) for place in ticks.places])[:, 0]
    least_gap = np.diff(pixels).min() / ax.figure.dpi
    stride = int(np.ceil((ticks.widths.max() + _BETWEEN_LABELS) / least_gap))
    if stride > 1:
        ax.xaxis.set_major_locator(FixedLocator(ticks.places[::stride].tolist()))
