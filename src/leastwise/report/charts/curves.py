"""Charts of an additive model's curves and pairs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FixedLocator, FuncFormatter

from leastwise.methods.additive.written import NamedAxis, NamedCurve, NamedPair
from leastwise.report.charts.drawing import BLUE, GREY, ORANGE, axes, literal
from leastwise.report.charts.ticks import DAY_ZERO, FARTHEST_DAY, keep_whole, use_calendar
from leastwise.report.room import shortened
from leastwise.runtime.arrays import Array

# They differ in their dashes too, for paper without colour. The page's key has the same, in order.
LINE_STYLES = ((BLUE, "solid"), (ORANGE, "dashed"), ("#2e8b57", "dotted"), ("#8a4fb0", "solid"), (GREY, "dashed"))

_MOST_MARKED_KNOTS = 12
_DENSITY_HEIGHT = 0.14  # as a share of the chart's
_HEAT_PIXELS = 48
_HEAT = LinearSegmentedColormap.from_list("heat", [ORANGE, "white", BLUE])
_LONGEST_LABEL = 28
_LETTERS_OF_A_TICK = 3  # as in Mon and Jan


class Reading(NamedTuple):
    """How to read a model's axes and effects."""

    dates: frozenset[str]  # the axes that count days since 1970
    multiplies: bool  # whether an effect is the logarithm of a factor
    calendars: Mapping[str, Mapping[int, str]] = {}  # for each axis of weekdays or months, the names of its values

    def shown(self, effects: Sequence[float] | Array) -> Array:
        return np.exp(effects) if self.multiplies else np.asarray(effects)

    def write(self, axis: NamedAxis, knot: float) -> str:
        return self.calendars[axis.name][round(knot)] if axis.name in self.calendars else f"{knot:.6g}"


def curve_with_band(curve: NamedCurve, reading: Reading, ax: Axes) -> Axes:
    """Over the range of the training rows, whose density is shaded along the foot."""
    span = curve.axis.span
    x = _effect_axes(ax, curve.axis, reading)
    if curve.lower:
        lower, upper = (reading.shown(ends[1:][span]) for ends in (curve.lower, curve.upper))
        ax.fill_between(x, lower, upper, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(x, reading.shown(curve.values[1:][span]), ".-" if len(x) <= _MOST_MARKED_KNOTS else "-", color=BLUE)
    if len(x) > 1:
        _shade_density(ax, x, np.array(curve.axis.shares[1:][span]))
    return ax


def _shade_density(ax: Axes, x: Array, shares: Array) -> None:
    low, high = ax.get_ylim()
    ax.set_ylim(low - _DENSITY_HEIGHT * (high - low), high)
    density = shares / np.gradient(x)
    heights = _DENSITY_HEIGHT * density / (density.max() or 1)
    ax.fill_between(x, heights, step="mid", color=GREY, alpha=0.4, linewidth=0, transform=ax.get_xaxis_transform())


def lines_by_cell(pair: NamedPair, cells: Sequence[int], reading: Reading, ax: Axes) -> Axes:
    """Along the first axis, a line for each of these cells of the second."""
    x = _effect_axes(ax, pair.first, reading)
    values = np.array(pair.values)[1:][pair.first.span]
    for cell, (colour, dashes) in zip(cells, LINE_STYLES, strict=False):
        ax.plot(x, reading.shown(values[:, cell]), color=colour, linestyle=dashes)
    ax.set_xlabel(literal(pair.first.name, _LONGEST_LABEL))
    return ax


def heat_map(pair: NamedPair, reading: Reading, ax: Axes) -> Axes:
    """Of two numbers. Blue raises the prediction and orange lowers it."""
    axes(ax, shortened(pair.first.name, _LONGEST_LABEL), shortened(pair.second.name, _LONGEST_LABEL))
    x, y = _place_knots(ax.xaxis, pair.first, reading), _place_knots(ax.yaxis, pair.second, reading)
    values = np.array(pair.values)[1:, 1:][pair.first.span, pair.second.span]
    pixels = _to_pixels(y).T @ values.T @ _to_pixels(x)
    most = np.abs(values).max() or 1
    extent = (x[0], x[-1], y[0], y[-1])
    ax.imshow(
        pixels, cmap=_HEAT, vmin=-most, vmax=most, extent=extent, origin="lower", aspect="auto", interpolation="none"
    )
    return ax


def _to_pixels(knots: Array) -> Array:
    """(knots, pixels): each knot's share in each of evenly spaced points."""
    points = np.linspace(knots[0], knots[-1], _HEAT_PIXELS)
    return np.array([np.interp(points, knots, unit) for unit in np.eye(len(knots))])


def _effect_axes(ax: Axes, along: NamedAxis, reading: Reading) -> Array:
    """Mark the level of no effect, and return where the knots lie."""
    axes(ax, "", "")
    ax.axhline(float(reading.shown([0.0])[0]), color=GREY, linewidth=0.6)
    if reading.multiplies:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda factor, _: f"×{factor:.6g}" if factor > 0 else ""))
    return _place_knots(ax.xaxis, along, reading)


def _place_knots(axis: Axis, named: NamedAxis, reading: Reading) -> Array:
    knots = np.array(named.knots[named.span])
    if named.name in reading.dates and len(knots) > 1 and np.abs(knots).max() <= FARTHEST_DAY:
        use_calendar(axis)
        return knots + DAY_ZERO
    if names := reading.calendars.get(named.name):
        axis.set_major_locator(FixedLocator([value for value in names if knots[0] <= value <= knots[-1]]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: names[round(value)][:_LETTERS_OF_A_TICK]))
        return knots
    keep_whole(axis, knots)
    return knots
