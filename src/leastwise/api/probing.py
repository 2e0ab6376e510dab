"""What the plots need to know of a fitted model, whether it is an estimator or comes from a comparison."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods.state import Average, State
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.rules import Levels
from leastwise.model.intervals import Bounds
from leastwise.model.model import Model
from leastwise.report.charts.tree import LabelledTree
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column
from leastwise.table.columns.texts import NO_TEXTS, Batch
from leastwise.table.dialect import Dialect
from leastwise.table.inputs import MatrixLike, TableLike, is_pandas

if TYPE_CHECKING:
    import pandas
    from sklearn.base import BaseEstimator

    from leastwise.api.comparing import Comparison

FittedModel: TypeAlias = "Comparison | Model | BaseEstimator"

# From here on, four digits would need an exponent.
_WHOLE_LEAVES_FROM = 1e4


def predictor_of(model: FittedModel) -> "Model | BaseEstimator":
    """A comparison stands for its model."""
    return getattr(model, "model", model)


def numbered_names(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]


def column_names(estimator: "BaseEstimator", count: int) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", numbered_names(count)))


def _like_training(estimator: "BaseEstimator", X: Array) -> MatrixLike:
    """An estimator that was fitted on a frame warns if it is given an array."""
    if not hasattr(estimator, "feature_names_in_"):
        return X
    import pandas

    return pandas.DataFrame(X, columns=estimator.feature_names_in_)


class FittedCurve(NamedTuple):
    x_name: str
    y_name: str
    predicted: Array
    band: Bounds | None


def curve_of_model(model: Model, grid: Array, level: float) -> FittedCurve:
    forecast = model.forecast(Batch(raw=grid[:, None], texts=NO_TEXTS), level)
    return FittedCurve(
        x_name=model.schema.names[0],
        y_name=model.target.name,
        predicted=forecast.prediction,
        band=Bounds(lower=forecast.lower, upper=forecast.upper),
    )


def curve_of_estimator(
    estimator: "BaseEstimator", grid: Array, level: float, X: ArrayLike, y: ArrayLike | None
) -> FittedCurve:
    rows = _like_training(estimator, grid[:, None])
    return FittedCurve(
        x_name=column_names(estimator, 1)[0],
        y_name="y",
        predicted=np.ravel(estimator.predict(rows)),
        band=_confidence_band(estimator, rows, level, X, y),
    )


def _confidence_band(
    estimator: "BaseEstimator", rows: MatrixLike, level: float, X: ArrayLike, y: ArrayLike | None
) -> Bounds | None:
    if hasattr(estimator, "predict_band"):
        lower, upper = estimator.predict_band(rows, level)
        return Bounds(lower=lower, upper=upper)
    if not _is_plain_least_squares(estimator):
        return None
    has_training_rows = "_training" in vars(estimator)  # one that was loaded from a file has none
    summary = estimator.summary() if has_training_rows or y is None else estimator.summary(X, y)
    predictions = summary.predict(rows, level)
    return Bounds(lower=predictions["mean_lower"], upper=predictions["mean_upper"])


def _is_plain_least_squares(estimator: "BaseEstimator") -> bool:
    is_constrained = getattr(estimator, "alpha", 0) or getattr(estimator, "positive", False)
    return hasattr(estimator, "summary") and not is_constrained


class CodedRows(NamedTuple):
    """A table as numbers, what its columns mean, and a function that predicts from such numbers."""

    raw: Array
    columns: Sequence[Column]
    predict: Callable[[Array], Array]


def coded_rows(model: "Model | BaseEstimator", X: TableLike) -> CodedRows:
    if isinstance(model, Model):
        source, reader = model.open(X, Dialect())
        raw, texts = reader.batch(source.read())
        return CodedRows(raw=raw, columns=model.schema.columns, predict=partial(model.blend.predict, texts=texts))
    if is_pandas(X):
        return _coded_frame(model, X)
    raw = np.asarray(X, float)
    return CodedRows(
        raw=raw,
        columns=[Column(name=name, kind=NUMBER) for name in column_names(model, raw.shape[1])],
        predict=lambda rows: model.predict(_like_training(model, rows)),
    )


def _coded_frame(estimator: "BaseEstimator", frame: "pandas.DataFrame") -> CodedRows:
    """A column that is not of numbers is coded by its levels, the commonest first."""
    levels = {name: cells.value_counts().index for name, cells in frame.items() if cells.dtype.kind not in "fiu"}

    columns = []
    coded = []
    for name, cells in frame.items():
        if name in levels:
            columns.append(Column(name=str(name), kind=CATEGORY, levels=tuple(map(str, levels[name]))))
            coded.append(levels[name].get_indexer(cells).astype(float))
        else:
            columns.append(Column(name=str(name), kind=NUMBER))
            coded.append(cells.to_numpy(float))

    def predict(rows: Array) -> Array:
        decoded = dict(zip(frame.columns, rows.T, strict=True))
        for name in levels:
            decoded[name] = levels[name].take(decoded[name].astype(int))
        return estimator.predict(type(frame)(decoded))

    return CodedRows(raw=np.column_stack(coded), columns=columns, predict=predict)


def first_tree(model: "Model | BaseEstimator") -> LabelledTree:
    if isinstance(model, Model):
        member = model.blend.members[0]
        return _labelled(member.state, member.encoder.names(model.schema), member.encoder.levels(model.schema))
    names = column_names(model, getattr(model, "n_features_in_", 0))
    return _labelled(getattr(model, "state_", None), names, getattr(model, "categories_", {}))


def _labelled(state: State | None, names: Sequence[str], levels: Levels) -> LabelledTree:
    if isinstance(state, Corrected):
        state = state.model
    if isinstance(state, Average):
        state = state.states[0]
    if isinstance(state, ModelTree):
        return LabelledTree(forest=state.forest, names=names, levels=levels, write_leaf=_write_model_number)
    if isinstance(state, Forest):
        return LabelledTree(forest=state, names=names, levels=levels, write_leaf=_write_value)
    raise InputError("Give a fitted leastwise tree, model tree or tree ensemble.")


def _write_model_number(position: float) -> str:
    return f"model {position + 1:.0f}"


def _write_value(value: float) -> str:
    return f"{value:,.4g}" if abs(value) < _WHOLE_LEAVES_FROM else f"{value:,.0f}"
