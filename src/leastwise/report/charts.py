"""Plots of plain data. Each draws on `ax`, or on a new figure without one, and returns the Axes."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from leastwise.analysis.effects import Effect
from leastwise.evaluation.bias_variance import BiasVariance
from leastwise.evaluation.curves import Curve
from leastwise.evaluation.tabulate import figure
from leastwise.model.explain import Explanation
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, DATE

BLUE, ORANGE, GREY = "#2563a8", "#c9621a", "#77808c"
_MOST_POINTS = 1200


def literal(text: object, most: int = 40) -> str:
    """A user's text, shortened, and never read as mathematics."""
    text = " ".join(str(text).split())
    return "".join(filter(str.isprintable, text if len(text) <= most else text[: most - 1] + "…")).replace("$", r"\$")


def _short(value: float, _: Any = None) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.6g}{suffix}"
    return f"{value:.6g}"


def axes(ax: Axes | None, x: str, y: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_xlabel(literal(x))
    ax.set_ylabel(literal(y))
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_short))
    return ax


def dots(ax: Axes, x: Array, y: Array, color: str = BLUE) -> None:
    """Of many points, a seeded sample."""
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    ax.plot(x[shown], y[shown], "o", color=color, markersize=3, markeredgewidth=0, alpha=0.4 if len(x) > 300 else 0.75)


def _pair(actual: ArrayLike, predicted: ArrayLike) -> tuple[Array, Array]:
    return np.ravel(np.asarray(actual, float)), np.ravel(np.asarray(predicted, float))


def predicted_vs_actual(actual: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Perfect predictions would lie on the diagonal."""
    (actual, predicted), ax = _pair(actual, predicted), axes(ax, "predicted", "actual")
    dots(ax, predicted, actual)
    ax.axline((float(np.nanmean(actual)),) * 2, slope=1, color=GREY, linewidth=1)
    return ax


def residuals(actual: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Residuals against predictions. A bend shows a missed pattern, and a funnel unequal noise."""
    (actual, predicted), ax = _pair(actual, predicted), axes(ax, "predicted", "actual − predicted")
    dots(ax, predicted, actual - predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def qq(actual: ArrayLike, predicted: ArrayLike = 0.0, *, ax: Axes | None = None) -> Axes:
    """The residuals' quantiles against a normal distribution's. Given one array, it is the residuals."""
    errors, ax = np.sort(np.subtract(*_pair(actual, predicted))), axes(ax, "normal quantile", "residual")
    n = len(errors)
    ranks = np.unique(np.r_[: min(n, 50), max(n - 50, 0) : n, np.linspace(0, n - 1, 200).astype(int)])
    dots(ax, np.array([NormalDist().inv_cdf((rank + 0.5) / n) for rank in ranks]), errors[ranks])
    low, high = np.quantile(errors, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / 1.349, color=GREY, linewidth=1)
    return ax


def leverage(summary: Any, *, ax: Axes | None = None) -> Axes:
    """Residuals against leverage, from `ols` or `summary()`, with the most influential rows numbered."""
    ax, scaled = (axes(ax, "leverage", "residual, in standard errors"), summary.residuals / (summary.residual_se or 1))
    dots(ax, summary.leverage, scaled)
    for row in summary.influential_rows():
        point = row["leverage"], row["residual"] / (summary.residual_se or 1)
        ax.plot(*point, "o", color=ORANGE, markersize=4)
        ax.annotate(f"row {row['row']}", point, (-4, 4), textcoords="offset points", fontsize="small", ha="right")
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def _positions(ax: Axes, values: Any) -> Array:
    """Where settings go along x: on a log scale if they span decades, and evenly if they are not numbers."""
    if not all(isinstance(value, int | float) for value in values):
        ax.set_xticks(range(len(values)), [literal(value, 14) for value in values])
        return np.arange(len(values))
    x = np.array(values, float)
    positive = x[x > 0]
    if len(positive) > 1 and x.min() >= 0 and positive.max() >= 30 * positive.min():
        x = np.maximum(x, positive.min() / 3)
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=4))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(FuncFormatter(_short))
    elif (x % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return x


def validation_curve(curve: Curve, *, ax: Axes | None = None, metric: str = "RMSE") -> Axes:
    """Error against a setting, with the best one marked."""
    ax = axes(ax, curve.name, metric)
    x, errors = _positions(ax, curve.values), curve.validation_error
    ax.plot(x, errors, color=BLUE, label="held-out rows")
    ax.plot(x[np.nanargmin(errors)], np.nanmin(errors), "o", color=BLUE)
    if np.isfinite(curve.train_error).any():
        ax.fill_between(
            x, errors - curve.standard_error, errors + curve.standard_error, color=BLUE, alpha=0.15, linewidth=0
        )
        ax.plot(x, curve.train_error, "--", color=ORANGE, label="training rows")
        ax.legend(frameon=False)
    if np.nanmax(errors) > 4 * np.nanmedian(errors) > 0:  # one wild setting must not flatten the rest
        ax.set_ylim(0, 4 * np.nanmedian(errors))
    elif np.ptp(ax.get_ylim()) < 0.04 * np.nanmin(errors):  # nor must a trifle look like a trend
        ax.set_ylim(0.98 * np.nanmin(errors), 1.04 * np.nanmin(errors))
    return ax


def learning_curve(curve: Curve, *, ax: Axes | None = None, metric: str = "RMSE") -> Axes:
    """Error against training rows. A wide gap that is still closing means that more rows will help."""
    ax = validation_curve(curve, ax=ax, metric=metric)
    ax.set_ylim(bottom=0)
    return ax


def bias_variance(found: BiasVariance, *, ax: Axes | None = None) -> Axes:
    """The parts of the error against flexibility, or as bars for a single setting."""
    terms = found.terms()
    if not found.name:
        return _bars({label: float(term[0]) for label, term in terms.items()}, "mean squared error", ax)
    ax = axes(ax, found.name, "mean squared error")
    x = _positions(ax, found.values)
    for label, term in terms.items():
        ax.plot(
            x, term, ".-", label=label, color={"error": "black", "variance": ORANGE, "noise": GREY}.get(label, BLUE)
        )
    top = min(terms["error"].max() * 1.05, 4 * np.median(terms["error"])) or 1
    ax.set_ylim(0, 1.25 * top)  # room for the legend
    ax.legend(frameon=False, ncols=2, loc="upper center")
    return ax


def _bars(amounts: Mapping[str, float], label: str, ax: Axes | None) -> Axes:
    ax, values = axes(ax, label, ""), list(amounts.values())
    ax.barh(range(len(values)), values, color=[BLUE if value >= 0 else ORANGE for value in values])
    ax.set_yticks(range(len(values)), [literal(name) for name in amounts])
    ax.set_ylim(len(values) - 0.4, -0.6)
    return ax


def ranked(importances: Mapping[str, float], label: str, ax: Axes | None, most: int = 15) -> Axes:
    return _bars(dict(sorted(importances.items(), key=lambda pair: -pair[1])[:most]), label, ax)


def explanation(found: Explanation | list[Explanation], *, ax: Axes | None = None, most: int = 12) -> Axes:
    """How far each column moves one row's prediction from that of a typical row."""
    found = found[0] if isinstance(found, list) else found
    pairs = [(f"{name} = {found.values[name]}", amount) for name, amount in found.contributions.items()]
    rest = [(f"{len(pairs) - most} other columns", sum(amount for _, amount in pairs[most:]))] * (len(pairs) > most)
    ax = _bars(dict(pairs[:most] + rest), f"contribution to {found.target}", ax)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set_title(f"From {figure(found.reference)} for a typical row to {figure(found.prediction)}", fontsize="medium")
    return ax


def effect(found: Effect, *, ax: Axes | None = None, label: str = "mean prediction") -> Axes:
    ax, column = axes(ax, found.column.name, label), found.column
    if column.kind == CATEGORY:
        order, slanted = np.argsort(found.mean), len(found.grid) > 3
        ax.plot(found.mean[order], "o", color=BLUE)
        labels = [literal(column.write(value), 9 if slanted else 12) for value in found.grid[order]]
        ax.set_xticks(
            range(len(order)),
            labels,
            rotation=30 * slanted,
            ha="right" if slanted else "center",
            rotation_mode="anchor",
        )
        ax.set_xlim(-0.5, len(order) - 0.5)
    else:
        ax.plot(found.grid, found.mean, ".-" if len(found.grid) < 13 else "-", color=BLUE)
    if column.kind == DATE:
        ax.set_xticks(ends := found.grid[[0, -1]], [column.write(np.floor(day)) for day in ends])
    return ax
