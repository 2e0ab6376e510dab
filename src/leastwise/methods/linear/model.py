"""The fitted state of every linear method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import Path, State, require
from leastwise.runtime.arrays import Array, Floats


@dataclass(frozen=True)
class Linear(State):
    coef: Floats  # (columns,) or (columns, targets)
    intercept: Floats

    def predict(self, X: Array) -> Array:
        return X @ self.coef + self.intercept

    def check(self, n_columns: int) -> None:
        require(self.intercept.ndim <= 1 and self.coef.shape == (n_columns, *self.intercept.shape), "coefficients")

    def only_target(self) -> "Linear":
        """The same model with predictions shaped (rows,) rather than (rows, 1)."""
        return Linear(self.coef.reshape(-1), self.intercept.reshape(()))


def linear_path(settings: Array, coefs: Array, intercepts: Array) -> Path:
    """A path from coefficients shaped (settings, columns)."""
    return Path(
        settings,
        lambda index: Linear(coefs[index].copy(), np.asarray(intercepts[index])),
        lambda X: (X @ coefs.T + intercepts).T,
    )


def write_sum(intercept: float, coef: Array, names: Sequence[str], digits: int = 10) -> str:
    """The right-hand side of an equation, without its zero terms."""
    terms = [
        f" {'-' if value < 0 else '+'} {abs(value):.{digits}g} * {name}"
        for value, name in zip(coef, names, strict=True)
        if value != 0
    ]
    return f"{intercept:.{digits}g}" + "".join(terms)
