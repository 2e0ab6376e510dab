"""Regression as a classifier."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from leastwise.errors import InputError
from leastwise.estimators.base import Estimator, Regressor, estimator
from leastwise.estimators.least_squares import LinearRegression
from leastwise.estimators.validation import as_weights, require_finite
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array


@estimator
class RegressionClassifier(ClassifierMixin, Estimator):
    """Classify with any regressor, by default least squares.

    Two classes are 0 and 1, and only a prediction above 0.5 is the second. With `ordered` (True for
    sorted order, or the classes in order) the target is the rank, and the nearest rank wins. Other
    classes are fitted one against the rest, and a linear discriminant on those fits then decides,
    which keeps a class that lies between two others from being masked.
    """

    estimator: Any = None
    _: KW_ONLY
    ordered: Any = False

    def _template(self) -> Any:
        return LinearRegression() if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        if y is None:
            raise InputError("RegressionClassifier requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f":
            require_finite(y, "y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._ranks, self._discriminant = self._ranks_of(self.classes_.tolist()), None
        indicators = codes[:, None] == np.arange(len(self.classes_))
        targets = indicators.T.astype(float) if self._ranks is None else [self._ranks[codes]]
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        with threads.limit(self.n_jobs):
            self.state_ = threads.each(lambda target: clone(self._template()).fit(X, target, **extra), targets)
            if self._ranks is None:
                self._discriminant = _discriminant(self._scores(X), indicators, as_weights(sample_weight, len(y)))
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {
                name: getattr(self.state_[0], name)
                for name in ("n_features_in_", "feature_names_in_")
                if hasattr(self.state_[0], name)
            }
        )
        return self

    def _ranks_of(self, classes: list[Any]) -> Array | None:
        if isinstance(self.ordered, bool | np.bool_):
            return np.arange(len(classes), dtype=float) if self.ordered or len(classes) <= 2 else None
        if absent := [label for label in classes if label not in list(self.ordered)]:
            raise InputError(f"ordered must list every class, but lacks {absent[0]!r}.")
        return np.array([list(self.ordered).index(label) for label in classes], float)

    @property
    def estimators_(self) -> list[Any]:
        return list(self.state_)

    def _scores(self, X: Any) -> Array:
        return np.column_stack([member.predict(X) for member in self.state_])

    def decision_function(self, X: Any) -> Array:
        """A score for each class, of which the highest wins. For two classes, one score: the prediction less 0.5."""
        self._require_fitted()
        with threads.limit(self.n_jobs):
            scores = self._scores(X)
        if self._ranks is None:
            return np.asarray(scores @ self._discriminant[1:] + self._discriminant[0])  # type: ignore[index]
        if len(self._ranks) != 2:
            return np.asarray(-np.abs(scores - self._ranks))
        lead = (scores[:, 0] - self._ranks.mean()) / (self._ranks[1] - self._ranks[0])
        return np.where(np.abs(lead) < 1e-12, 0, lead)  # rounding must not tip an exact half

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])

    def _check_loaded(self) -> None:
        require(self.state_ and all(isinstance(member, Regressor) for member in self.state_), "members")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags


def _discriminant(scores: Array, indicators: Array, weights: Array) -> Array:
    """Each class's intercept, then its slopes in the scores."""
    shares = weights / weights.sum()
    priors = np.maximum(shares @ indicators, 1e-300)
    means = (indicators.T * shares) @ scores / priors[:, None]
    within = scores - indicators @ means
    # A regressor that fits its rows exactly leaves no spread, and then the nearest mean wins.
    covariance = (within.T * shares) @ within + 1e-4 * np.eye(len(priors))
    slopes = np.linalg.solve(covariance, means.T)
    return np.vstack([np.log(priors) - (means * slopes.T).sum(axis=1) / 2, slopes])
