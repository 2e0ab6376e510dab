"""Isotonic regression."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from sklearn.base import TransformerMixin

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.parameters import FLAG, NONE, Rule, one_of, real
from leastwise.methods.isotonic import Isotonic, fit_isotonic
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array

_BOUND = NONE | real("a number", lambda value: value == value)


@estimator
class IsotonicRegression(TransformerMixin, Regressor):
    """The best monotone fit to one column, joined by straight lines.

    `increasing="auto"` takes the direction that fits better. `out_of_bounds` is "clip", "nan" or "raise".
    """

    _: KW_ONLY
    y_min: float | None = None
    y_max: float | None = None
    increasing: bool | str = True
    out_of_bounds: str = "clip"

    _rules: ClassVar[dict[str, Rule]] = {
        "y_min": _BOUND,
        "y_max": _BOUND,
        "increasing": FLAG | one_of("auto"),
        "out_of_bounds": one_of("clip", "nan", "raise"),
    }

    def _matrix(self, X: Any, reset: bool = False) -> Any:
        matrix = super()._matrix(np.asarray(X)[:, None] if np.ndim(X) == 1 else X, reset)
        if matrix.shape[1] != 1:
            raise InputError(f"Isotonic regression takes one column, but X has {matrix.shape[1]}.")
        return matrix

    def _fit(self, data: Data) -> Isotonic:
        fit = fit_isotonic(
            data.X[:, 0], data.y, data.weights, None if self.increasing == "auto" else bool(self.increasing)
        )
        self.increasing_ = bool(fit.values[-1] >= fit.values[0] if self.increasing == "auto" else self.increasing)
        self.X_thresholds_, self.X_min_, self.X_max_ = fit.knots, fit.knots[0], fit.knots[-1]
        self.y_thresholds_ = np.clip(fit.values, -np.inf if self.y_min is None else self.y_min, self.y_max)
        return Isotonic(fit.knots, self.y_thresholds_)

    def predict(self, X: Any) -> Array:
        predicted = super().predict(X)
        if self.out_of_bounds != "clip":
            x = self._matrix(X)[:, 0]
            nearest = np.clip(x, self.X_min_, self.X_max_)
            outside = varies(nearest, np.abs(x - nearest) / 2, x.dtype)  # by more than rounding
            if self.out_of_bounds == "raise" and outside.any():
                raise InputError(
                    f"The value {x[outside][0]:g} is outside the training range, {self.X_min_:g} to {self.X_max_:g}."
                )
            predicted[outside] = np.nan
        return predicted

    def transform(self, X: Any) -> Array:
        return self.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags
