"""Estimators to and from the data that a model file holds."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

import leastwise
from leastwise.errors import InputError, ModelFileError
from leastwise.estimators.base import Estimator
from leastwise.methods.state import require
from leastwise.runtime.stored import Stored
from leastwise.store.saved_estimator import SavedEstimator

# Unless it is a number or a name, each is a splitter, a generator or a scorer: code that plays no part in predicting.
_CAN_BE_CODE = ("cv", "random_state", "scoring")


def saved_attributes(kind: type[Estimator]) -> dict[str, str]:
    """For each name in a model file, the attribute that it holds."""
    return {name: attribute for base in kind.__mro__ for name, attribute in vars(base).get("_saved", {}).items()}


def to_data(estimator: object) -> SavedEstimator:
    own = _as_own(estimator)
    own._require_fitted()
    return _as_data(own)


def _as_own(estimator: object) -> Estimator:
    kind = type(estimator)
    if not (isinstance(estimator, Estimator) and getattr(leastwise, kind.__name__, None) is kind):
        raise InputError(
            f"Cannot save {kind.__name__} from {kind.__module__}: "
            "a model file holds only leastwise's own estimators. Use pickle or joblib for it."
        )
    return estimator


def _as_data(estimator: Estimator) -> SavedEstimator:
    parameters = {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in _CAN_BE_CODE or isinstance(value, Integral | str | None)
    }
    for name, value in parameters.items():
        if callable(value):
            raise InputError(
                f"Cannot save {type(estimator).__name__}: its {name!r} parameter is a function, "
                "and a model file holds no code. Use pickle or joblib for it."
            )
        parameters[name] = _plain(value)
    fitted = {
        name: _plain(getattr(estimator, attribute))
        for name, attribute in saved_attributes(type(estimator)).items()
        if attribute in vars(estimator)
    }
    return SavedEstimator(name=type(estimator).__name__, parameters=parameters, fitted=fitted)


def _plain(value: object) -> object:
    if type(value) is tuple:
        return tuple(map(_plain, value))
    is_storable = isinstance(value, str | tuple | dict | np.ndarray | Stored)
    if isinstance(value, Collection) and not is_storable:  # such as a set, a range or an Index
        return [_plain(item) for item in value]
    return _as_data(_as_own(value)) if hasattr(value, "get_params") else value


def from_data(saved: SavedEstimator) -> Estimator:
    kind = getattr(leastwise, saved.name) if saved.name in leastwise.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ModelFileError("inconsistent estimator name")
    parameters: dict[str, Any] = {name: _live(value) for name, value in saved.parameters.items()}
    estimator = kind(**parameters)

    # Files before version 3 also hold any attribute that the user had set, under its own name.
    attributes = saved_attributes(kind)
    fitted = {attributes.get(name, name): _live(value) for name, value in saved.fitted.items()}
    require(not any(hasattr(kind, attribute) for attribute in fitted), "estimator attributes")
    estimator.__dict__.update(fitted)
    if fitted:
        estimator._check_loaded()
    return estimator


def _live(value: object) -> object:
    if isinstance(value, list):
        return [_live(item) for item in value]
    if type(value) is tuple:
        return tuple(map(_live, value))
    return from_data(value) if isinstance(value, SavedEstimator) else value
