"""What all estimators share: checks at the boundary, then a method's fitted state."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from leastwise.errors import InputError
from leastwise.estimators.parameters import RULES, Rule
from leastwise.estimators.validation import as_matrix, as_target, as_weights, match_columns, require_finite
from leastwise.methods.duplicates import canonical_order
from leastwise.methods.rounding import without_rounding
from leastwise.methods.state import Path, State, require
from leastwise.methods.weighted import TIE, are_equal
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import is_frame

Class = TypeVar("Class", bound=type)
_MOST_REPEATS = 4  # on average. Larger weights as repeats would put every row in every bootstrap sample.


@dataclass_transform(eq_default=False)
def estimator(cls: Class) -> Class:
    """The annotated attributes become the constructor's parameters, stored as given."""
    made: Any = dataclass(repr=False, eq=False)(cls)
    rules = RULES | getattr(cls, "_rules", {})
    made._checks = [(name, rules[name]) for name in made.__dataclass_fields__ if name in rules]
    return cls


class Data(NamedTuple):
    """Checked rows of positive weight. `position` says where each of the user's rows went, or is None if nowhere."""

    X: Any
    y: Array
    weights: Array
    position: Array | None = None  # -1 for a row of zero weight

    def take(self, rows: Array) -> "Data":
        return Data(self.X[rows], self.y[rows], self.weights[rows])

    def per_given_row(self, values: Array, fill: Any = np.nan) -> Array:
        if self.position is None:
            return values
        return np.concatenate([values, np.full((1, *values.shape[1:]), fill, values.dtype)])[self.position]

    def canonical(self) -> "Data":
        """In an order of the rows' own, so that a seed gives one model."""
        order = canonical_order(self.X, self.y)
        position = np.empty(len(order), np.int64)
        position[order] = np.arange(len(order))
        return Data(
            X=self.X.take(order, axis=0),
            y=self.y[order],
            weights=self.weights[order],
            position=self.per_given_row(position, -1),
        )

    def as_repeats(self) -> "Data":
        """If the weights are small multiples of the least: each row that many times, unweighted.

        A randomised method then draws just what it would from repeated rows, whatever the weights' unit.
        This is not for a method that counts rows, holds some out, or sets a penalty against the total weight.
        """
        least = self.weights.min()
        if are_equal(self.weights) or self.weights.mean() > _MOST_REPEATS * least * (1 + TIE):
            return self
        multiples = self.weights / least
        repeats = np.rint(multiples).astype(np.intp)
        if np.abs(multiples - repeats).max() > TIE:
            return self
        return Data(X=self.X.repeat(repeats, axis=0), y=self.y.repeat(repeats, axis=0), weights=np.ones(repeats.sum()))


@estimator
class Estimator(BaseEstimator):
    _: KW_ONLY
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]] = {}
    _checks: ClassVar[list[tuple[str, Rule]]]
    _unsaved: ClassVar[tuple[str, ...]] = ()  # attributes that stay in this process

    def _check_parameters(self) -> None:
        for name, rule in self._checks:
            if not rule.allows(value := getattr(self, name)):
                raise InputError(
                    f"The {name!r} parameter of {type(self).__name__} must be {rule.wording}, not {value!r}."
                )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "state_" in vars(self)

    def __getstate__(self) -> Any:
        return {name: value for name, value in super().__getstate__().items() if name not in self._unsaved}

    def _check_loaded(self) -> None:
        """Raise `ModelFileError` unless the attributes that came from a file are safe to predict with."""
        require(isinstance(self.state_, State), "estimator")
        self.state_.check(self.n_features_in_)


@estimator
class Regressor(RegressorMixin, Estimator):
    _takes_gaps: ClassVar[bool] = False
    _takes_several_targets: ClassVar[bool] = False
    _keeps_sparse: ClassVar[bool] = False
    _keeps_column_target: ClassVar[bool] = False  # whether y of shape (n, 1) gives predictions of that shape
    _checks_finite_itself: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows.

        A weight of zero deletes a row. Any other row counts once toward a number of rows, such as
        `min_samples_leaf` or `n_neighbors`; apart from that, a weight of 2 is a row given twice.
        """
        self._check_parameters()
        with threads.limit(self.n_jobs):
            self.__dict__.pop("state_", None)  # a fit that fails must not leave the old state beside new columns
            self.state_ = self._fit(self._data(X, y, sample_weight))
        return self

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        with threads.limit(self.n_jobs):
            return self._shaped(self.state_.predict(self._matrix(X)))

    def _fit(self, data: Data) -> Any:
        raise NotImplementedError

    @property
    def _counts_rows(self) -> bool:
        """Whether a setting is a number of rows, so that a weight of 2 is not the same as a row given twice."""
        return False

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        """If one fit can serve all these values of a parameter: that fit, with a setting for each value."""
        return None

    def _shaped(self, predicted: Array) -> Array:
        return predicted.reshape(len(predicted), *self._target_shape)

    def _matrix(self, X: Any, reset: bool = False) -> Any:
        matrix = as_matrix(self, X, self._keeps_sparse) if not is_frame(X) else None
        match_columns(self, X, np.shape(X)[1] if matrix is None else matrix.shape[1], reset)
        matrix = as_matrix(self, X, self._keeps_sparse) if matrix is None else matrix
        if not (reset and self._checks_finite_itself and matrix.size > 10**5):
            require_finite(matrix, "X", self._takes_gaps)
        return matrix

    def _data(self, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> Data:
        X = self._matrix(X, reset)
        y, weights = (
            as_target(self, y, X.shape[0], self._takes_several_targets),
            as_weights(sample_weight, X.shape[0]),
        )
        y = y[:, 0] if y.shape[1:] == (1,) and not self._keeps_column_target else y
        self._target_shape = y.shape[1:]
        position = None
        if sample_weight is not None and not weights.all():
            kept = weights > 0
            X, y, weights = X[kept], y[kept], weights[kept]
            position = np.where(kept, np.cumsum(kept) - 1, -1)
        # Only here is the input's precision known, and no method should learn from its rounding errors.
        return Data(X=without_rounding(X), y=y, weights=weights, position=position)

    def _column_names(self, given: Sequence[str] | None = None) -> list[str]:
        names = getattr(self, "feature_names_in_", None) if given is None else given
        if names is not None and len(names) != self.n_features_in_:
            raise InputError(f"Give {self.n_features_in_} feature names, not {len(names)}.")
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(map(str, names))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._takes_gaps
        tags.target_tags.multi_output = self._takes_several_targets
        return tags
