"""Estimators to and from the data that a model file holds."""

from typing import Any

import numpy as np

import leastwise
from leastwise.errors import InputError
from leastwise.estimators.base import Estimator
from leastwise.methods.state import require
from leastwise.store.saved_estimator import SavedEstimator


def to_data(estimator: Any, nested: bool = False) -> SavedEstimator:
    kind = type(estimator)
    if not (isinstance(estimator, Estimator) and getattr(leastwise, kind.__name__, None) is kind):
        raise InputError(
            f"Cannot save {kind.__name__} from {kind.__module__}: "
            "a model file holds only leastwise's own estimators. Use pickle or joblib for it."
        )
    if not nested:
        estimator._require_fitted()
    parameters = estimator.get_params(deep=False)
    fitted = {
        name: _plain(value)
        for name, value in vars(estimator).items()
        if name not in (*parameters, *estimator._unsaved) and not name.startswith("_sklearn")
    }
    # A splitter or a generator is code, and plays no part in predicting.
    dropped = [name for name in ("cv", "random_state") if not isinstance(parameters.get(name), int | np.integer | None)]
    return SavedEstimator(
        kind.__name__, {name: _plain(value) for name, value in parameters.items() if name not in dropped}, fitted
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | range):
        return [_plain(item) for item in value]
    return to_data(value, nested=True) if hasattr(value, "get_params") else value


def from_data(saved: SavedEstimator) -> Any:
    kind = getattr(leastwise, saved.name) if saved.name in leastwise.__all__ else None
    require(isinstance(kind, type) and issubclass(kind, Estimator), "estimator name")
    assert kind
    estimator = kind(**{name: _live(value) for name, value in saved.parameters.items()})
    require(not any(hasattr(kind, name) for name in saved.fitted), "estimator attributes")
    vars(estimator).update({name: _live(value) for name, value in saved.fitted.items()})
    if saved.fitted:
        estimator._check_loaded()
    return estimator


def _live(value: Any) -> Any:
    if isinstance(value, list):
        return [_live(item) for item in value]
    return from_data(value) if isinstance(value, SavedEstimator) else value
