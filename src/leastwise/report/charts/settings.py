"""Charts of error against a setting or against the number of rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from leastwise.evaluation.bias_variance import BiasVariance
from leastwise.evaluation.curves import Curve
from leastwise.report.charts.drawing import BLUE, GREY, ORANGE, axes, bars, literal
from leastwise.report.charts.ticks import ShortNumbers, keep_whole
from leastwise.runtime.arrays import Array

# Settings go on a log scale if the largest is this many times the smallest.
_LOG_SCALE_FROM = 30
# A log scale has no zero, so a zero is drawn this many times below the smallest other setting.
_HEADROOM = 1.05  # which keeps a level curve clear of the top of a chart that starts at zero
_ZERO_BELOW = 3
# The view ends at this many times the median error, so that one wild setting does not flatten the rest.
_MOST_TIMES_MEDIAN = 4
# The view spans at least this share of the least error, so that a trifle does not look like a trend.
_LEAST_SPAN = 0.04
_TERM_COLOURS = {"error": "black", "variance": ORANGE, "noise": GREY}


def validation_curve(curve: Curve, *, ax: Axes | None = None, metric: str = "RMSE") -> Axes:
    """Error against a setting, with the best one marked.

    Parameters
    ----------
    curve : Curve
        From `leastwise.validation_curve`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    metric : str, default="RMSE"
        The label of the vertical axis.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> curve = lw.validation_curve(lw.DecisionTreeRegressor(), X, np.sin(X[:, 0]), "max_depth", [1, 2, 4])
    >>> lw.plot.validation_curve(curve).get_xlabel()
    'max_depth'
    """
    ax = axes(ax, curve.name, metric)
    x = _place_settings(ax, curve.values)
    errors = curve.validation_error
    ax.plot(x, errors, color=BLUE, label="held-out rows")
    ax.plot(x[np.nanargmin(errors)], np.nanmin(errors), "o", color=BLUE)
    if np.isfinite(curve.train_error).any():
        margin = curve.standard_error
        ax.fill_between(x, errors - margin, errors + margin, color=BLUE, alpha=0.15, linewidth=0)
        ax.plot(x, curve.train_error, "--", color=ORANGE, label="training rows")
        ax.legend(frameon=False)
    _keep_in_proportion(ax, errors)
    return ax


def learning_curve(curve: Curve, *, ax: Axes | None = None, metric: str = "RMSE") -> Axes:
    """Error against training rows. A wide gap that is still closing means that more rows will help.

    Parameters
    ----------
    curve : Curve
        From `leastwise.learning_curve`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    metric : str, default="RMSE"
        The label of the vertical axis.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> ax = lw.plot.learning_curve(lw.learning_curve(lw.DecisionTreeRegressor(), X, np.sin(X[:, 0])))
    >>> [label.get_text() for label in ax.get_legend().get_texts()]
    ['held-out rows', 'training rows']
    """
    ax = validation_curve(curve, ax=ax, metric=metric)
    ax.set_ylim(0, _HEADROOM * ax.get_ylim()[1])
    return ax


def bias_variance(found: BiasVariance, *, ax: Axes | None = None) -> Axes:
    """The parts of the error against flexibility, or as bars for a single setting.

    Parameters
    ----------
    found : BiasVariance
        From `leastwise.bias_variance`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> parts = lw.bias_variance(lw.DecisionTreeRegressor(), X, np.sin(X[:, 0]), "max_depth", [1, 2, 4], rounds=10)
    >>> [line.get_label() for line in lw.plot.bias_variance(parts).lines]
    ['bias² + noise', 'variance', 'error']
    """
    terms = found.terms()
    if not found.name:
        return bars(ax, {label: float(term[0]) for label, term in terms.items()}, "mean squared error")

    ax = axes(ax, found.name, "mean squared error")
    x = _place_settings(ax, found.values)
    for label, term in terms.items():
        ax.plot(x, term, ".-", label=label, color=_TERM_COLOURS.get(label, BLUE))
    errors = terms["error"]
    top = min(errors.max() * 1.05, _MOST_TIMES_MEDIAN * np.median(errors)) or 1
    ax.set_ylim(0, 1.25 * top)  # room for the legend
    ax.legend(frameon=False, ncols=2, loc="upper center")
    return ax


def _place_settings(ax: Axes, settings: Sequence[object]) -> Array:
    """Where settings go along x: on a log scale if they span decades, and evenly if they are not numbers."""
    if not all(isinstance(setting, int | float) for setting in settings):
        ax.set_xticks(range(len(settings)), [literal(setting, most=14) for setting in settings])
        return np.arange(len(settings))

    x = np.array(settings, float)
    if _spans_decades(x):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=4))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(ShortNumbers())
        return np.maximum(x, x[x > 0].min() / _ZERO_BELOW)
    keep_whole(ax.xaxis, x)
    return x


def _spans_decades(x: Array) -> bool:
    positive = x[x > 0]
    return len(positive) > 1 and x.min() >= 0 and positive.max() >= _LOG_SCALE_FROM * positive.min()


def _keep_in_proportion(ax: Axes, errors: Array) -> None:
    ceiling = _MOST_TIMES_MEDIAN * np.nanmedian(errors)
    least = np.nanmin(errors)
    if 0 < ceiling < np.nanmax(errors):
        ax.set_ylim(0, ceiling)
    elif np.ptp(ax.get_ylim()) < _LEAST_SPAN * least:
        ax.set_ylim((1 - _LEAST_SPAN / 2) * least, (1 + _LEAST_SPAN) * least)
