"""What all estimators share: checks at the boundary, then a method's fitted state."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from leastwise.errors import InputError
from leastwise.estimators.parameters import RULES, Rule
from leastwise.estimators.validation import (
    Matrix,
    as_groups,
    as_matrix,
    as_target,
    as_weights,
    match_columns,
    require_finite,
)
from leastwise.methods.duplicates import canonical_order
from leastwise.methods.rounding import without_rounding
from leastwise.methods.state import Path, State, require
from leastwise.methods.weighted import TIE, are_equal
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike, is_frame

Class = TypeVar("Class", bound=type)

DROPPED = -1  # as a row's position: its weight was zero
_MOST_REPEATS = 4  # on average. Larger weights as repeats would put every row in every bootstrap sample.
# Up to this many cells, a pass of its own to look for NaN costs too little to be worth skipping.
_FEW_CELLS = 10**5


@dataclass_transform(eq_default=False)
def estimator(cls: Class) -> Class:
    """The annotated attributes become the constructor's parameters, stored as given."""
    made: Any = dataclass(repr=False, eq=False)(cls)
    rules = RULES | made._rules
    made._checks = {name: rules[name] for name in made.__dataclass_fields__ if name in rules}
    return cls


class Data(NamedTuple):
    """Checked rows of positive weight."""

    X: Matrix
    y: Array
    weights: Array
    position: Array | None = None  # where each of the user's rows went, or None if all stayed in place
    groups: Array | None = None  # a code for each row. Those that share one are held out together.

    def take(self, rows: Array) -> "Data":
        return Data(X=self.X[rows], y=self.y[rows], weights=self.weights[rows], groups=self._groups_of(rows))

    def _groups_of(self, rows: Array) -> Array | None:
        return None if self.groups is None else self.groups[rows]

    def per_given_row(self, values: Array, fill: float = np.nan) -> Array:
        """A value for each of these rows, put in the order of the user's, with `fill` for those that were dropped."""
        if self.position is None:
            return values
        filler = np.full((1, *values.shape[1:]), fill, values.dtype)
        return np.concatenate([values, filler])[self.position]  # DROPPED picks the last

    def with_groups(self, labels: ArrayLike | None) -> "Data":
        """`labels` has one for each of the user's rows."""
        if labels is None:
            return self
        position = np.arange(len(self.y)) if self.position is None else self.position
        is_kept = position != DROPPED
        groups = np.empty(len(self.y), np.int64)
        groups[position[is_kept]] = as_groups(labels, len(position))[is_kept]
        return self._replace(groups=groups)

    def without_zero_weights(self) -> "Data":
        kept = self.weights > 0
        return self.take(kept)._replace(position=np.where(kept, np.cumsum(kept) - 1, DROPPED))

    def canonical(self) -> "Data":
        """In an order of the rows' own, so that a seed gives one model."""
        order = canonical_order(self.X, self.y)
        position = np.empty(len(order), np.int64)
        position[order] = np.arange(len(order))
        return Data(
            X=self.X.take(order, axis=0),
            y=self.y[order],
            weights=self.weights[order],
            position=self.per_given_row(position, fill=DROPPED),
            groups=self._groups_of(order),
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


def saves(*public: str, **private: str) -> dict[str, str]:
    """The fitted attributes that a class adds to a model file, by their names there, which never change."""
    return {name: name for name in public} | private


@estimator
class Estimator(BaseEstimator):
    """Parameters that are checked when `fit` is called, and a fitted state in `state_`."""

    _: KW_ONLY
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]] = {}  # beside or in place of the usual `RULES`
    _checks: ClassVar[dict[str, Rule]]  # the rule of each parameter that has one
    _unsaved: ClassVar[tuple[str, ...]] = ()  # attributes that stay in this process
    _saved: ClassVar[dict[str, str]] = saves("state_", "n_features_in_", "feature_names_in_")

    def _check_parameters(self) -> None:
        for name, rule in self._checks.items():
            value = getattr(self, name)
            if not rule.allows(value):
                raise InputError(
                    f"The {name!r} parameter of {type(self).__name__} must be {rule.wording}, not {value!r}."
                )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "state_" in vars(self)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name not in self._unsaved}

    def _check_loaded(self) -> None:
        """Raise `ModelFileError` unless the attributes that came from a file are safe to predict with."""
        require(isinstance(self.state_, State), "estimator")
        self.state_.check(self.n_features_in_)


@estimator
class Regressor(RegressorMixin, Estimator):
    """A subclass declares its parameters and what input it takes, and writes `_fit`.

    `score` is scikit-learn's own, which gives R².
    """

    _takes_gaps: ClassVar[bool] = False
    _takes_several_targets: ClassVar[bool] = False
    _keeps_sparse: ClassVar[bool] = False
    _keeps_column_target: ClassVar[bool] = False  # whether y of shape (n, 1) gives predictions of that shape
    _checks_finite_itself: ClassVar[bool] = False  # whether `_fit` finds NaN in a large X by its own sums
    _saved = saves(target_shape="_target_shape")

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The predictors. A frame's column names are remembered, and checked in `predict`.
        y : array-like of shape (n_samples,)
            The target. An estimator that takes several targets also takes (n_samples, n_targets).
        sample_weight : float or array-like of shape (n_samples,), optional
            A weight of zero deletes a row. Any other row counts once toward a number of rows, such as
            `min_samples_leaf` or `n_neighbors`; apart from that, a weight of 2 is a row given twice.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InputError
            If a parameter or the data cannot be used.
        """
        return self._learn(X, y, sample_weight)

    def _learn(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None = None
    ) -> Self:
        self._check_parameters()
        with threads.limit(self.n_jobs):
            # A fit that fails must not leave the old state beside new columns.
            earlier = self.__dict__.pop("state_", None)
            is_warm = earlier is not None and self._starts_warm
            data = self._data(X, y, sample_weight, reset=not is_warm).with_groups(groups)
            self.state_: Any = self._fit_from(earlier, data) if is_warm else self._fit(data)  # of the subclass's kind
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Predict the target of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        self._require_fitted()
        with threads.limit(self.n_jobs):
            return self._shaped(self.state_.predict(self._matrix(X)))

    def _fit(self, data: Data) -> State | list[BaseEstimator]:
        """The fitted state, or the members of an ensemble of estimators."""
        raise NotImplementedError

    @property
    def _starts_warm(self) -> bool:
        return False

    def _fit_from(self, earlier: Any, data: Data) -> State | list[BaseEstimator]:
        """As `_fit`, going on from the state of the last fit, which had the same columns."""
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

    def _matrix(self, X: MatrixLike, reset: bool = False) -> Matrix:
        """`X` as checked floats. With `reset`, its columns become those that later rows must have."""
        if is_frame(X):  # wrong names are the likelier cause of a failed conversion, so they are reported first
            match_columns(self, X, X.shape[1], reset)
            matrix = as_matrix(self, X, self._keeps_sparse)
        else:
            matrix = as_matrix(self, X, self._keeps_sparse)
            match_columns(self, X, matrix.shape[1], reset)
        is_checked_later = reset and self._checks_finite_itself and matrix.size > _FEW_CELLS
        if not is_checked_later:
            require_finite(matrix, "X", gaps=self._takes_gaps)
        return matrix

    def _data(self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, reset: bool = True) -> Data:
        matrix = self._matrix(X, reset)
        n_rows = matrix.shape[0]
        target = as_target(self, y, n_rows, several=self._takes_several_targets)
        weights = as_weights(sample_weight, n_rows)
        if target.shape[1:] == (1,) and not self._keeps_column_target:
            target = target[:, 0]
        self._target_shape = target.shape[1:]

        data = Data(X=matrix, y=target, weights=weights)
        if sample_weight is not None and not weights.all():
            data = data.without_zero_weights()
        # Only here is the input's precision known, and no method should learn from its rounding errors.
        levelled = without_rounding(data.X)
        return data if levelled is data.X else data._replace(X=levelled)

    def _column_names(self, given: Sequence[str] | None = None) -> list[str]:
        """Those `given`, or else those from `fit`, or else x0, x1 and so on."""
        names = getattr(self, "feature_names_in_", None) if given is None else given
        if names is None:
            return [f"x{j}" for j in range(self.n_features_in_)]
        if len(names) != self.n_features_in_:
            raise InputError(f"Give {self.n_features_in_} feature names, not {len(names)}.")
        return list(map(str, names))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._takes_gaps
        tags.target_tags.multi_output = self._takes_several_targets
        return tags
