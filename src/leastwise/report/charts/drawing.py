"""What all charts share: colours, axes, labels, dots and bars."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from leastwise.report.charts.ticks import ShortNumbers, keep_whole
from leastwise.report.room import shortened
from leastwise.runtime.arrays import Array

BLUE = "#2563a8"
PALE_BLUE = "#e3edf8"
ORANGE = "#c9621a"
GREY = "#77808c"

# More dots than this only cover each other, and swell the report.
MOST_DOTS = 1200
# So many of them are the worst misses, which a random sample would leave out.
WORST_DOTS = 50
# From here on, dots overlap, and are drawn fainter so that their density shows.
_CROWDED_FROM = 300


def literal(text: object, most: int = 40) -> str:
    """A user's text, shortened, and never read as mathematics."""
    line = shortened(" ".join(str(text).split()), most)
    line = "".join(filter(str.isprintable, line))
    return line.replace("$", r"\$")


def axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """The given axes, or those of a new figure, labelled and with few ticks."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.set_xlabel(literal(x_label))
    ax.set_ylabel(literal(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(ShortNumbers())
    return ax


def dots(ax: Axes, x: Array, y: Array, misses: Array, color: str = BLUE) -> None:
    """Of many points, those with the largest `misses` and a seeded sample of the rest."""
    worst_first = np.argsort(-np.abs(misses), kind="stable")
    others = np.random.default_rng(0).permutation(worst_first[WORST_DOTS:])
    shown = np.concatenate([worst_first[:WORST_DOTS], others])[:MOST_DOTS]
    if len(x) > MOST_DOTS:
        ax.set_title(sample_text(len(x)), fontsize="small")
    keep_whole(ax.xaxis, x)
    keep_whole(ax.yaxis, y)
    opacity = 0.4 if len(x) > _CROWDED_FROM else 0.75
    ax.plot(x[shown], y[shown], "o", color=color, markersize=3, markeredgewidth=0, alpha=opacity)


def sample_text(count: int) -> str:
    return f"A sample of {MOST_DOTS:,} of {count:,} rows, with the {WORST_DOTS} worst misses"


def bars(ax: Axes | None, amounts: Mapping[str, float], label: str) -> Axes:
    """A bar for each amount, from the top down."""
    ax = axes(ax, label, "")
    lengths = list(amounts.values())
    positions = range(len(lengths))
    ax.barh(positions, lengths, color=[BLUE if length >= 0 else ORANGE for length in lengths])
    ax.set_yticks(positions, [literal(name) for name in amounts])
    ax.set_ylim(len(lengths) - 0.4, -0.6)
    return ax
