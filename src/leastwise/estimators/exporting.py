"""A fitted estimator, lowered to the graph that an export prints."""

from functools import reduce
from typing import Any

import numpy as np

from leastwise.estimators.bagging import BaggingRegressor
from leastwise.estimators.base import Regressor
from leastwise.estimators.categories import WithCategories
from leastwise.estimators.isotonic import IsotonicRegression
from leastwise.estimators.neighbours import KNeighborsRegressor
from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.values import Value, as_value
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.lowering.inputs import level_input, number_input
from leastwise.exporting.lowering.states import predicted
from leastwise.methods.state import State
from leastwise.runtime.arrays import Array


def states_of(estimator: Any) -> list[State]:
    """Its own, or those of its members."""
    if not isinstance(estimator, Regressor):
        library = type(estimator).__module__.partition(".")[0]
        raise NotExportable(
            f"Only leastwise's own regressors can be exported, and {library}'s {type(estimator).__name__} is none. "
            "Fit one such as lw.Ridge, or lw.AutoRegressor, which also prepares the columns."
        )
    estimator._require_fitted()
    if isinstance(estimator, BaggingRegressor):
        return [state for member in estimator.estimators_ for state in states_of(member)]
    return [estimator.state_]


def lower_estimator(estimator: Regressor) -> Program:
    inputs = tuple(_input(estimator, column, name) for column, name in enumerate(estimator._column_names()))
    prediction = _prediction(estimator, np.column_stack(inputs))
    return Program(inputs=inputs, outputs={"prediction": as_value(prediction)})


def _input(estimator: Regressor, column: int, name: str) -> Value:
    if not (isinstance(estimator, WithCategories) and column in estimator.categories_):
        return number_input(name)
    texts = ["", *estimator.categories_[column]]
    *numbers, unseen = estimator._encode(column, [*texts, max(texts) + "?"])
    return level_input(name, dict(zip(texts, numbers, strict=True)), unseen, ignores_case=False)


def _prediction(estimator: Any, X: Array) -> Array:
    if isinstance(estimator, BaggingRegressor):
        members = zip(estimator.estimators_, estimator.estimators_features_, strict=True)
        by_member = [_prediction(member, X[:, columns]) for member, columns in members]
        return reduce(np.add, by_member) / len(by_member)
    if isinstance(estimator, KNeighborsRegressor):
        if callable(estimator.weights):
            raise NotExportable("KNeighborsRegressor cannot be exported while its 'weights' parameter is a function.")
        estimator._follow_parameters()
    prediction = estimator._shaped(predicted(estimator.state_, X))
    if isinstance(estimator, IsotonicRegression) and estimator.out_of_bounds != "clip":
        is_inside = (X[:, 0] >= estimator.X_min_) & (X[:, 0] <= estimator.X_max_)
        return np.where(is_inside, prediction, np.nan)
    return prediction
