"""Charts of how predictions miss."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.report.charts.drawing import BLUE, GREY, ORANGE, axes, dots
from leastwise.runtime.arrays import Array

if TYPE_CHECKING:
    from leastwise.report.write_up_base import BaseWriteUp

# A Q-Q plot is read by its tails, so they are drawn in full, and the middle is thinned.
_TAIL_POINTS = 50
_SPACED_POINTS = 200
# The interquartile range of a normal distribution, in standard deviations.
_NORMAL_IQR = 1.349
_CALIBRATION_GROUPS = 10


def predicted_vs_actual(actual: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Actual values against predictions. Perfect predictions would lie on the diagonal.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,)
        The targets and their predictions. Of many rows, the worst misses and a sample of the rest are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> ax = lw.plot.predicted_vs_actual([3, 5, 9], [4, 5, 7])
    >>> ax.figure.savefig("predicted.png")
    """
    actual = _flat(actual)
    predicted = _flat(predicted)
    ax = axes(ax, "predicted", "actual")
    dots(ax, predicted, actual, misses=actual - predicted)
    centre = float(np.nanmean(actual))  # the view stretches to take in the point that the line is drawn through
    ax.axline((centre, centre), slope=1, color=GREY, linewidth=1)
    return ax


def residuals(actual: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Residuals against predictions. A bend shows a missed pattern, and a funnel unequal noise.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,)
        The targets and their predictions. Of many rows, the worst misses and a sample of the rest are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> ax = lw.plot.residuals([3, 5, 9], [4, 5, 7])
    >>> ax.get_ylabel()
    'actual − predicted'
    """
    predicted = _flat(predicted)
    ax = axes(ax, "predicted", "actual − predicted")
    misses = _flat(actual) - predicted
    dots(ax, predicted, misses, misses)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def qq(actual: ArrayLike, predicted: ArrayLike = 0.0, *, ax: Axes | None = None) -> Axes:
    """The residuals' quantiles against a normal distribution's, with a line through the quartiles.

    Parameters
    ----------
    actual : array-like of shape (rows,)
        The targets or, without `predicted`, the residuals.
    predicted : array-like of shape (rows,), optional
        The predictions.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> heavy_tailed = np.random.default_rng(0).standard_t(3, size=500)
    >>> lw.plot.qq(heavy_tailed).get_xlabel()
    'normal quantile'
    """
    ordered = np.sort(_flat(actual) - _flat(predicted))
    ranks = _ranks_to_draw(len(ordered))
    normal_quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / len(ordered)) for rank in ranks])
    ax = axes(ax, "normal quantile", "residual")
    dots(ax, normal_quantiles, ordered[ranks], misses=ordered[ranks])
    low, high = np.quantile(ordered, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / _NORMAL_IQR, color=GREY, linewidth=1)
    return ax


def calibration(actual: Array, predicted: Array, weights: Array, *, ax: Axes | None = None) -> Axes:
    """The mean target against the mean prediction, in each tenth of the rows by prediction."""
    groups = np.array_split(np.argsort(predicted, kind="stable"), min(_CALIBRATION_GROUPS, len(actual)))
    mean_predicted = [np.average(predicted[rows], weights=weights[rows]) for rows in groups]
    mean_actual = [np.average(actual[rows], weights=weights[rows]) for rows in groups]
    ax = axes(ax, "average predicted", "average actual")
    ax.plot(mean_predicted, mean_actual, "o", color=BLUE, markersize=5)
    ax.axline((mean_predicted[0], mean_predicted[0]), slope=1, color=GREY, linewidth=1)
    return ax


def leverage(summary: "BaseWriteUp", *, ax: Axes | None = None) -> Axes:
    """Residuals against leverage, with the most influential rows numbered.

    Parameters
    ----------
    summary : WriteUp or GlmWriteUp
        From `ols`, `glm`, or a least-squares estimator's `summary()`. Its `scaled_residuals` are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> summary = lw.ols("y ~ x", {"x": [1, 2, 3, 4, 5, 20], "y": [2, 4, 5, 9, 10, 12]})
    >>> lw.plot.leverage(summary).texts[0].get_text()
    'row 6'
    """
    if np.isnan(summary.leverage).all():
        raise InputError("Leverage is not known with several fixed effects. Absorb one, and write the others as C(x).")
    scaled = summary.scaled_residuals
    ax = axes(ax, "leverage", "residual, in standard errors")
    dots(ax, summary.leverage, scaled, misses=scaled)
    for row in summary.influential_rows():
        point = (row["leverage"], scaled[summary.row_numbers == row["row"]][0])
        ax.plot(*point, "o", color=ORANGE, markersize=4)
        ax.annotate(f"row {row['row']}", point, (-4, 4), textcoords="offset points", fontsize="small", ha="right")
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def _flat(values: ArrayLike) -> Array:
    return np.ravel(np.asarray(values, float))


def _ranks_to_draw(count: int) -> Array:
    every_rank = np.arange(count)
    spaced = np.linspace(0, count - 1, _SPACED_POINTS).astype(int)
    return np.unique(np.concatenate([every_rank[:_TAIL_POINTS], spaced, every_rank[-_TAIL_POINTS:]]))
