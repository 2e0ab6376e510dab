"""The plots that take a fitted model rather than plain data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from leastwise.analysis import effects
from leastwise.errors import InputError
from leastwise.methods.state import Average
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.model.model import Model
from leastwise.report import charts
from leastwise.report.tree_chart import draw_tree
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.table.columns.schema import NUMBER, Column
from leastwise.table.dialect import Dialect
from leastwise.table.inputs import is_pandas
from leastwise.table.names import find_columns

_AVERAGED_ROWS = 500


def _names(estimator: Any, width: int) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(width)]))


def _like_training(estimator: Any, X: Array) -> Any:
    if not hasattr(estimator, "feature_names_in_"):
        return X
    import pandas

    return pandas.DataFrame(X, columns=estimator.feature_names_in_)


def fitted_curve(
    model: Any, X: Any, y: Any = None, *, ax: Axes | None = None, level: float = 0.95, beyond: float = 0.0
) -> Axes:
    """A model of one column over its rows, reaching the share `beyond` past their range.

    The band is the confidence band of least squares or local regression, or the prediction interval
    of a model from `compare`. Other models have none.
    """
    model, x = getattr(model, "model", model), np.asarray(X, float)
    if x.size != len(x):
        raise InputError("A fitted curve needs a model of one column. For more, use partial_dependence.")
    x = x.ravel()
    grid = np.linspace(x.min() - beyond * np.ptp(x), x.max() + beyond * np.ptp(x), 300)
    rows, band = _like_training(model, grid[:, None]), None
    if isinstance(model, Model):
        predicted, *band = model.forecast(grid[:, None], level)
    else:
        predicted = np.ravel(model.predict(rows))
        if hasattr(model, "predict_band"):
            band = model.predict_band(rows, level)
        elif hasattr(model, "summary") and not (getattr(model, "alpha", 0) or getattr(model, "positive", False)):
            found = model.summary(*(() if y is None or "_training" in vars(model) else (X, y))).predict(rows, level)
            band = [found["mean_lower"], found["mean_upper"]]
    labels = (model.schema.names[0], model.target.name) if isinstance(model, Model) else (_names(model, 1)[0], "y")
    ax = charts.axes(ax, *labels)
    if y is not None:
        charts.dots(ax, x, np.ravel(y), charts.GREY)
    if band:
        ax.fill_between(grid, band[0], band[1], color=charts.BLUE, alpha=0.2, linewidth=0)
    ax.plot(grid, predicted, color=charts.BLUE)
    return ax


def coefficient_path(estimator: Any, X: Any, y: Any, *, alphas: Any = None, ax: Axes | None = None) -> Axes:
    """Each coefficient of a ridge, lasso or elastic-net estimator against the penalty, with the largest named."""
    if not hasattr(estimator, "coefficient_path"):
        raise InputError(
            f"{type(estimator).__name__} has no coefficient path. Use leastwise's Ridge, Lasso or ElasticNet."
        )
    alphas, coefs = estimator.coefficient_path(X, y, alphas)
    ax, names = (charts.axes(ax, "alpha", "coefficient"), list(getattr(X, "columns", _names(None, coefs.shape[1]))))
    order = np.argsort(-np.abs(coefs).max(axis=0))
    ax.plot(alphas, coefs[:, order[8:200]], color=charts.GREY, linewidth=0.6)
    lines = ax.plot(alphas, coefs[:, order[:8]])
    if hasattr(estimator, "alpha_"):
        ax.axvline(estimator.alpha_, color="black", linestyle=":", linewidth=1)
    ax.set_xscale("log")
    ax.legend(lines, [charts.literal(names[j]) for j in order[:8]], frameon=False, fontsize="small")
    return ax


def importance(source: Any, *, ax: Axes | None = None) -> Axes:
    """Of a comparison, the rise in held-out error when a column is shuffled; of trees, its share of the gain."""
    if hasattr(source, "diagnostics"):
        return charts.ranked(
            source.diagnostics.importance, f"rise in {source.leaderboard.metric.upper()} when shuffled", ax
        )
    if hasattr(source, "feature_importances_"):
        gains = source.feature_importances_
        return charts.ranked(dict(zip(_names(source, len(gains)), gains, strict=True)), "share of the gain", ax)
    if not hasattr(source, "items"):
        raise InputError(
            "Give the result of compare, an estimator with feature_importances_, or a mapping of names to importances."
        )
    return charts.ranked(source, "importance", ax)


def partial_dependence(model: Any, X: Any, column: str | int, *, ax: Axes | None = None) -> Axes:
    """The mean prediction over the rows `X` as one column is varied."""
    model = getattr(model, "model", model)
    if isinstance(model, Model):
        source, reader = model.open(X, Dialect())
        raw, columns, predict = reader(source.read()), model.schema.columns, model.blend.predict
    else:
        raw, columns, predict = _coded(model, X)
    names = [one.name for one in columns]
    j = names.index(find_columns([column], names, "the model")[0]) if isinstance(column, str) else column
    rows = sample_of(raw, _AVERAGED_ROWS)
    return charts.effect(effects.partial_dependence(predict, rows, j, columns[j], raw[:, j]), ax=ax)


def _coded(model: Any, X: Any) -> tuple[Array, Any, Any]:
    """Rows as numbers, their columns, and a function that predicts from such numbers."""
    if not is_pandas(X):
        raw = np.asarray(X, float)
        return (
            raw,
            [Column(name, NUMBER) for name in _names(model, raw.shape[1])],
            lambda rows: model.predict(_like_training(model, rows)),
        )
    levels = {name: cells.value_counts().index for name, cells in X.items() if cells.dtype.kind not in "fiu"}
    raw = np.column_stack(
        [levels[name].get_indexer(cells) if name in levels else cells.to_numpy(float) for name, cells in X.items()]
    ).astype(float)

    def predict(rows: Array) -> Any:
        cells = {
            name: levels[name].take(values.astype(int)) if name in levels else values
            for name, values in zip(X.columns, rows.T, strict=True)
        }
        return model.predict(type(X)(cells))

    return (
        raw,
        [
            Column(str(name), "category" if name in levels else NUMBER, tuple(map(str, levels.get(name, ()))))
            for name in X.columns
        ],
        predict,
    )


def tree(model: Any, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """The top levels of a tree or model tree; of an ensemble, its first."""
    model = getattr(model, "model", model)
    state: Any
    if isinstance(model, Model):
        member = model.blend.members[0]
        state, names, levels = (member.state, member.encoder.names(model.schema), member.encoder.levels(model.schema))
    else:
        state, names, levels = (
            getattr(model, "state_", None),
            _names(model, getattr(model, "n_features_in_", 0)),
            getattr(model, "categories_", {}),
        )
    state = state.model if isinstance(state, Corrected) else state
    state = state.states[0] if isinstance(state, Average) else state
    if isinstance(state, ModelTree):
        return draw_tree(state.forest, names, levels, lambda leaf: f"model {leaf + 1:.0f}", max_depth, ax)
    if not isinstance(state, Forest):
        raise InputError("Give a fitted leastwise tree, model tree or tree ensemble.")
    return draw_tree(
        state, names, levels, lambda value: f"{value:,.4g}" if abs(value) < 1e4 else f"{value:,.0f}", max_depth, ax
    )
