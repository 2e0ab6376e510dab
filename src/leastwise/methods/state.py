"""What every method returns: a fitted state, or a path of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.errors import ModelFileError
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.stored import Stored


class State(Stored):
    """A fitted model: a frozen dataclass of arrays, which the model file can store."""

    def predict(self, X: Array) -> Array:
        raise NotImplementedError

    def check(self, n_columns: int) -> None:
        """Raise `ModelFileError` unless `predict` is safe on rows of `n_columns`: kernels check no bounds."""
        raise NotImplementedError

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of the state."""
        return False


def require(condition: object, what: str) -> None:
    if not condition:
        raise ModelFileError(f"inconsistent {what}")


def indexes_into(indices: Array, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


@dataclass(frozen=True)
class Path:
    """One fit that serves a range of flexibility. `settings` run from the simplest to the most flexible."""

    settings: Sequence[float] | Array
    state: Callable[[int], State]
    shortcut: Callable[[Array], Array] | None = None

    @classmethod
    def of(cls, states: Sequence[State], settings: Sequence[float] | Array = (0,)) -> "Path":
        return cls(settings, states.__getitem__)

    def predict(self, X: Array) -> Array:
        """Predictions at every setting, shaped (settings, rows)."""
        if self.shortcut:
            return self.shortcut(X)
        return np.stack([self.state(index).predict(X) for index in range(len(self.settings))])

    def at(self, indices: Array) -> "Path":
        """The same fit at these of its settings, which may come in any order and more than once."""
        return Path(
            settings=np.asarray(self.settings)[indices],
            state=lambda index: self.state(int(indices[index])),
            shortcut=lambda X: self.predict(X)[indices],
        )


@dataclass(frozen=True)
class Constant(State):
    value: Floats  # one for each target, or a scalar

    def predict(self, X: Array) -> Array:
        return np.full((X.shape[0], *self.value.shape), self.value)

    def check(self, n_columns: int) -> None:
        require(self.value.ndim <= 1, "constant")


@dataclass(frozen=True)
class PerTarget(State):
    """Several targets, each with a model of its own."""

    states: tuple[State, ...]

    def predict(self, X: Array) -> Array:
        return np.column_stack([state.predict(X) for state in self.states])

    def check(self, n_columns: int) -> None:
        require(self.states, "targets")
        for state in self.states:
            state.check(n_columns)

    @property
    def holds_rows(self) -> bool:
        return any(state.holds_rows for state in self.states)


@dataclass(frozen=True)
class Average(PerTarget):
    """The mean of several models of one target."""

    def predict(self, X: Array) -> Array:
        return np.mean([state.predict(X) for state in self.states], axis=0)


@dataclass(frozen=True)
class OnColumns(State):
    """A model that sees only some of the columns."""

    columns: Ints
    state: State

    def predict(self, X: Array) -> Array:
        return self.state.predict(X[:, self.columns])

    def check(self, n_columns: int) -> None:
        require(self.columns.ndim == 1 and indexes_into(self.columns, n_columns), "column choice")
        self.state.check(len(self.columns))

    @property
    def holds_rows(self) -> bool:
        return self.state.holds_rows


@dataclass(frozen=True)
class Chain(State):
    """A one-column model of another model's output."""

    first: State
    second: State

    def predict(self, X: Array) -> Array:
        return self.second.predict(self.first.predict(X).reshape(len(X), 1))

    def check(self, n_columns: int) -> None:
        self.first.check(n_columns)
        self.second.check(1)
