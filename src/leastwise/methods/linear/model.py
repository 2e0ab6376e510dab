"""The fitted state of every linear method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.state import Path, State, require
from leastwise.runtime.arrays import Array, Floats

EQUATION_DIGITS = 10  # enough to reproduce a prediction from the printed equation


@dataclass(frozen=True)
class Linear(State):
    coef: Floats  # (columns,) or (columns, targets)
    intercept: Floats

    def predict(self, X: Array) -> Array:
        return X @ self.coef + self.intercept

    def check(self, n_columns: int) -> None:
        require(self.intercept.ndim <= 1, "coefficients")
        require(self.coef.shape == (n_columns, *self.intercept.shape), "coefficients")

    def only_target(self) -> "Linear":
        """The same model with predictions shaped (rows,) rather than (rows, 1)."""
        return Linear(coef=self.coef.reshape(-1), intercept=self.intercept.reshape(()))

    def __sub__(self, other: "Linear") -> "Linear":
        return self.moved(other, -1.0)

    def moved(self, step: "Linear", length: float = 1.0) -> "Linear":
        intercept = np.asarray(self.intercept + length * step.intercept)
        return Linear(coef=self.coef + length * step.coef, intercept=intercept)


class Centres(NamedTuple):
    """The point that a fit passes through: the means, or zero without an intercept."""

    x: Array  # (columns,)
    y: Array  # (targets,)

    def model(self, coef: Array) -> Linear:
        """The model through this point with these coefficients, shaped (columns, targets)."""
        return Linear(coef=coef, intercept=self.y - self.x @ coef)


class Coefficients(NamedTuple):
    """Several models of one target."""

    coefs: Array  # (models, columns)
    intercepts: Array

    def line(self, index: int) -> Linear:
        return Linear(coef=self.coefs[index].copy(), intercept=np.array(self.intercepts[index]))


def linear_path(settings: Array, coefs: Array, intercepts: Array) -> Path:
    """A path from coefficients shaped (settings, columns)."""

    def predict(X: Array) -> Array:
        return (X @ coefs.T + intercepts).T

    return Path(settings=settings, state=Coefficients(coefs=coefs, intercepts=intercepts).line, shortcut=predict)


def write_sum(intercept: float, coef: Array, names: Sequence[str], digits: int = EQUATION_DIGITS) -> str:
    """The right-hand side of an equation, without its zero terms."""
    parts = [f"{intercept:.{digits}g}"]
    for value, name in zip(coef, names, strict=True):
        if value != 0:
            sign = "-" if value < 0 else "+"
            parts.append(f"{sign} {abs(value):.{digits}g} * {name}")
    return " ".join(parts)
