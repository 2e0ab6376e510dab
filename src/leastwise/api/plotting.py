"""The plots that take a fitted model rather than plain data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from leastwise.analysis import effects
from leastwise.api import probing
from leastwise.api.probing import FittedModel
from leastwise.errors import InputError
from leastwise.model.model import Model
from leastwise.report.charts.columns import coefficients, effect, ranked
from leastwise.report.charts.drawing import BLUE, GREY, axes, dots
from leastwise.report.charts.tree import draw_tree
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import TEXT
from leastwise.table.inputs import MatrixLike, TableLike, is_frame
from leastwise.table.names import find_columns

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from leastwise.api.comparing import Comparison

# Enough for a curve to look smooth.
_CURVE_POINTS = 300
_AVERAGED_ROWS = 500


def fitted_curve(
    model: FittedModel,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    beyond: float = 0.0,
) -> Axes:
    """The predictions of a model of one column, over its rows.

    The band is the confidence band of least squares or local regression, or the prediction interval
    of a model from `compare`. Other models have none.

    Parameters
    ----------
    model : estimator, Model or Comparison
        It must have been fitted on one column.
    X : array-like of shape (rows,) or (rows, 1)
        The values that the curve spans.
    y : array-like of shape (rows,), optional
        Their targets, to draw as dots.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    level : float, default=0.95
        The level of the band.
    beyond : float, default=0
        How far to go past each end of `X`, as a share of its range.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 4, 8, 9]
    >>> ax = lw.plot.fitted_curve(lw.LinearRegression().fit(X, y), X, y, beyond=0.25)
    >>> ax.lines[-1].get_xdata()[[0, -1]]
    array([-1.,  5.])
    """
    x = np.asarray(X, float)
    if x.size != len(x):
        raise InputError("A fitted curve needs a model of one column. For more, use partial_dependence.")
    x = x.ravel()
    margin = beyond * np.ptp(x)
    grid = np.linspace(x.min() - margin, x.max() + margin, _CURVE_POINTS)

    predictor = probing.predictor_of(model)
    if isinstance(predictor, Model):
        curve = probing.curve_of_model(predictor, grid, level)
    else:
        curve = probing.curve_of_estimator(predictor, grid, level, X, y)

    ax = axes(ax, curve.x_name, curve.y_name)
    if y is not None:
        actual = np.ravel(np.asarray(y, float))
        dots(ax, x, actual, misses=actual - np.interp(x, grid, curve.predicted), color=GREY)
    if curve.band:
        ax.fill_between(grid, curve.band.lower, curve.band.upper, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(grid, curve.predicted, color=BLUE)
    return ax


def coefficient_path(
    estimator: "BaseEstimator", X: MatrixLike, y: ArrayLike, *, alphas: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Each coefficient against the penalty, with the largest named.

    Parameters
    ----------
    estimator : estimator
        A ridge, lasso or elastic-net estimator. If it has chosen a penalty by cross-validation, that is marked.
    X : array-like of shape (rows, columns)
        The rows to fit.
    y : array-like of shape (rows,)
        Their targets.
    alphas : array-like, optional
        The penalties. By default, a grid from the data.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> ax = lw.plot.coefficient_path(lw.Lasso(), X, X @ [1, 5, -3])
    >>> [label.get_text() for label in ax.get_legend().get_texts()]
    ['x1', 'x2', 'x0']
    """
    if not hasattr(estimator, "coefficient_path"):
        kind = type(estimator).__name__
        raise InputError(f"{kind} has no coefficient path. Use leastwise's Ridge, Lasso or ElasticNet.")
    penalties, coefs = estimator.coefficient_path(X, y, alphas)
    names = list(X.columns) if is_frame(X) else probing.numbered_names(coefs.shape[1])
    return coefficients(penalties, coefs, names, chosen=getattr(estimator, "alpha_", None), ax=ax)


def importance(source: "Comparison | BaseEstimator | Mapping[str, float]", *, ax: Axes | None = None) -> Axes:
    """The columns that matter most, as bars.

    Parameters
    ----------
    source : Comparison, estimator or mapping
        Of a comparison, a bar is the rise in held-out error when a column is shuffled. Of an estimator with
        `feature_importances_`, it is the column's share of the gain. A mapping gives each name its importance.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> ax = lw.plot.importance(lw.DecisionTreeRegressor().fit(X, X @ [1, 5, -3]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x1', 'x2', 'x0']
    """
    if hasattr(source, "diagnostics") and hasattr(source, "leaderboard"):
        metric = source.leaderboard.metric_name
        return ranked(source.diagnostics.importance, f"rise in {metric} when shuffled", ax)
    if hasattr(source, "feature_importances_"):
        gains = source.feature_importances_
        names = probing.column_names(source, len(gains))
        return ranked(dict(zip(names, gains, strict=True)), "share of the gain", ax)
    if hasattr(source, "items"):  # a pandas Series is no Mapping
        return ranked(dict(source.items()), "importance", ax)
    raise InputError(
        "Give the result of compare, an estimator with feature_importances_, or a mapping of names to importances."
    )


def partial_dependence(
    model: FittedModel, X: TableLike, column: str | int, *, ax: Axes | None = None, most: int = effects.MOST_LEVELS
) -> Axes:
    """The mean prediction as one column is varied.

    Parameters
    ----------
    model : estimator, Model or Comparison
        A fitted model.
    X : array-like or table
        The rows to average over. Of many, a sample is used.
    column : str or int
        The name or position of the column to vary. Of a date, the trend is drawn, with its cycles averaged out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    most : int, default=60
        How many levels of a category are drawn, the commonest first. The title counts any others.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0]], [10, 2, 14, 6]
    >>> ax = lw.plot.partial_dependence(lw.LinearRegression().fit(X, y), X, column=0)
    >>> ax.lines[0].get_ydata().round(1)
    array([ 5.,  7.,  9., 11.])
    """
    if most < 1:
        raise InputError(f"most must be at least 1, not {most}.")
    coded = probing.coded_rows(probing.predictor_of(model), X)
    if isinstance(column, str):
        names = [one.name for one in coded.columns]
        [name] = find_columns([column], names, "the model")
        column = names.index(name)
    if coded.columns[column].kind == TEXT:
        raise InputError(f"Column {coded.columns[column].name!r} is text, which has no values to chart. Use explain.")
    averaged = sample_of(coded.raw, _AVERAGED_ROWS)
    probe = effects.Probe(predict=coded.predict, raw=averaged, position=column, column=coded.columns[column])
    found = effects.partial_dependence(probe, coded.raw[:, column], most_levels=most)
    return effect(found, ax=ax)


def tree(model: FittedModel, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """The top levels of a tree.

    Parameters
    ----------
    model : estimator, Model or Comparison
        A fitted tree or model tree, or an ensemble, whose first tree is drawn.
    max_depth : int, default=3
        How many levels of tests to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [10, 10, 30, 30])
    >>> [box.get_text() for box in lw.plot.tree(model).texts]
    ['10', '30', 'x0 <= 2.5']
    """
    return draw_tree(probing.first_tree(probing.predictor_of(model)), max_depth, ax)
