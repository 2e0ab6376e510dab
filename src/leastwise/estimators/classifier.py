"""Regression as a classifier."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from leastwise.errors import InputError
from leastwise.estimators.adapter import fit_with_weights
from leastwise.estimators.base import Estimator, Regressor, estimator, saves
from leastwise.estimators.least_squares import LinearRegression
from leastwise.estimators.validation import as_weights, require_finite
from leastwise.methods.state import require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# A prediction this near to halfway between two classes is a tie, which rounding must not tip.
_TIE = 1e-12
# A class whose rows all have zero weight still needs a logarithm.
_LEAST_PRIOR = 1e-300
# A regressor that fits its rows exactly leaves no spread within classes. With this much added, the nearest mean wins.
_LEAST_VARIANCE = 1e-4


@estimator
class RegressionClassifier(ClassifierMixin, Estimator):
    """Classify with any regressor, by default least squares.

    Two classes are 0 and 1, and only a prediction above 0.5 is the second. With `ordered`, the target is the class's
    rank, and the nearest rank wins. Other classes are fitted one against the rest, and a linear discriminant on those
    fits then decides, which keeps a class that lies between two others from being masked.

    Parameters
    ----------
    estimator : regressor, optional
        Any scikit-learn regressor, of which copies are fitted. By default, `LinearRegression()`.
    ordered : bool or sequence, default=False
        True if the classes' sorted order is their rank, or else all the classes in order.
    n_jobs : int, optional
        The most threads to use. By default, one for each core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimators_ : list of regressors
        One for two classes or for ordered ones, and otherwise one for each class.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame that names them all with strings.

    Examples
    --------
    >>> import leastwise as lw
    >>> X = [[1], [2], [5], [6], [9], [10]]
    >>> y = ["low", "low", "middle", "middle", "high", "high"]
    >>> classifier = lw.RegressionClassifier(ordered=["low", "middle", "high"]).fit(X, y)
    >>> classifier.predict([[0], [5.5], [12]]).tolist()
    ['low', 'middle', 'high']
    """

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    ordered: bool | Sequence[object] = False

    _saved = saves("classes_", discriminant="_discriminant", ranks="_ranks")

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Whatever the regressor takes.
        y : array-like of shape (n_samples,)
            Each row's class.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight, which is passed on to the regressor.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        self.classes_, codes = np.unique(_as_labels(y), return_inverse=True)
        self._ranks = self._ranks_of(self.classes_.tolist())
        self._discriminant: Array | None = None

        def fit_copy(target: Array) -> BaseEstimator:
            return fit_with_weights(clone(self._template()), X, target, sample_weight)

        with threads.limit(self.n_jobs):
            if self._ranks is not None:
                self.state_ = [fit_copy(self._ranks[codes])]
            else:
                indicators = codes[:, None] == np.arange(len(self.classes_))
                self.state_ = threads.each(fit_copy, indicators.T.astype(float))
                weights = as_weights(sample_weight, len(codes))
                self._discriminant = _linear_discriminant(self._scores(X), indicators, weights)
        self._adopt_columns_of(self.state_[0])
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """A score for each class, of which the highest wins.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, the one score is the prediction less 0.5, and is positive for the second class.
        """
        self._require_fitted()
        with threads.limit(self.n_jobs):
            scores = self._scores(X)
        if self._ranks is None:
            assert self._discriminant is not None
            intercepts = self._discriminant[0]
            slopes = self._discriminant[1:]
            return scores @ slopes + intercepts
        if len(self._ranks) != 2:
            return -np.abs(scores - self._ranks)
        lead = (scores[:, 0] - self._ranks.mean()) / (self._ranks[1] - self._ranks[0])
        return np.where(np.abs(lead) < _TIE, 0, lead)

    def predict(self, X: MatrixLike) -> Array:
        """The class of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        scores = self.decision_function(X)
        winners = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_[winners]

    @property
    def estimators_(self) -> list[BaseEstimator]:
        """The fitted regressors."""
        return list(self.state_)

    def _template(self) -> BaseEstimator:
        return LinearRegression() if self.estimator is None else self.estimator

    def _ranks_of(self, classes: list[object]) -> Array | None:
        """None if the classes have no order. Any two have one."""
        if isinstance(self.ordered, bool | np.bool_):
            has_order = self.ordered or len(classes) <= 2
            return np.arange(len(classes), dtype=float) if has_order else None
        order = list(self.ordered)
        for label in classes:
            if label not in order:
                raise InputError(f"ordered must list every class, but lacks {label!r}.")
        return np.array([order.index(label) for label in classes], float)

    def _adopt_columns_of(self, member: BaseEstimator) -> None:
        self.__dict__.pop("feature_names_in_", None)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(member, name):
                setattr(self, name, getattr(member, name))

    def _scores(self, X: MatrixLike) -> Array:
        return np.column_stack([member.predict(X) for member in self.state_])

    def _check_loaded(self) -> None:
        require(self.state_ and all(isinstance(member, Regressor) for member in self.state_), "members")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(self._template()).input_tags
        tags.input_tags.sparse = accepted.sparse
        tags.input_tags.allow_nan = accepted.allow_nan
        return tags


def _as_labels(y: ArrayLike | None) -> Array:
    if y is None:
        raise InputError("RegressionClassifier requires y to be passed, but the target y is None.")
    labels: Array = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        require_finite(labels, "y")
    check_classification_targets(labels)
    return labels


def _linear_discriminant(scores: Array, indicators: Array, weights: Array) -> Array:
    """A column for each class: its intercept, then its slopes in the scores."""
    shares = weights / weights.sum()
    priors = np.maximum(shares @ indicators, _LEAST_PRIOR)
    means = (indicators.T * shares) @ scores / priors[:, None]
    within = scores - indicators @ means
    covariance = (within.T * shares) @ within + _LEAST_VARIANCE * np.eye(len(priors))
    slopes = np.linalg.solve(covariance, means.T)
    intercepts = np.log(priors) - (means * slopes.T).sum(axis=1) / 2
    return np.vstack([intercepts, slopes])
