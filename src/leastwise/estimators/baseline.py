"""The baseline."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import Rule, one_of
from leastwise.estimators.validation import match_columns
from leastwise.methods.baseline import fit_baseline
from leastwise.methods.state import Constant
from leastwise.runtime.arrays import Array


@estimator
class DummyRegressor(Regressor):
    """Predict the target's "mean", "median", "mode" or "quantile", or a "constant", whatever X holds."""

    _: KW_ONLY
    strategy: str = "mean"
    constant: Any = None
    quantile: float | None = None

    _rules: ClassVar[dict[str, Rule]] = {"strategy": one_of("mean", "median", "mode", "quantile", "constant")}
    _takes_gaps = _takes_several_targets = True

    def _matrix(self, X: Any, reset: bool = False) -> Array:
        shape = X.shape if hasattr(X, "shape") else np.asarray(X, object).shape
        if not (shape and shape[0]):
            raise InputError("X has no rows.")
        if reset:
            match_columns(self, X, shape[1] if len(shape) > 1 else 1, reset)
        return np.empty((shape[0], 0))

    def _fit(self, data: Data) -> Constant:
        if self.strategy in ("constant", "quantile") and getattr(self, self.strategy) is None:
            raise InputError(f"strategy={self.strategy!r} needs a value for the {self.strategy!r} parameter.")
        if self.strategy == "constant":
            return Constant(np.full(data.y.shape[1:], np.squeeze(self.constant), float))
        level = 0.5 if self.strategy == "median" or self.quantile is None else self.quantile
        return fit_baseline(data.y, data.weights, self.strategy, level)

    @property
    def constant_(self) -> Array:
        return np.reshape(self.state_.value, (1, -1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.regressor_tags.poor_score = True
        return tags
