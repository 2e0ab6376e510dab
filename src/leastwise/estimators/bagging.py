"""Bagging, over any regressor."""

from dataclasses import KW_ONLY, replace

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator, saves
from leastwise.estimators.ensembles import out_of_bag_score, sampling_for
from leastwise.estimators.parameters import Seed, count_or_share
from leastwise.estimators.trees import DecisionTreeRegressor, rows_to_sample
from leastwise.methods import weighted
from leastwise.methods.state import require
from leastwise.methods.trees.exact.sampling import Sampling, out_of_bag_mean
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike


def _seed_of(sampling: Sampling, member: int) -> int:
    """Small enough for any library, some of which hold a seed in a signed 32-bit integer."""
    return sampling.member_seed(member) % 2**31


def _seeded_copy(template: BaseEstimator, seed: int) -> BaseEstimator:
    """The seed also reaches the estimators inside it, such as a pipeline's steps."""
    copy = clone(template)
    copy.set_params(**{name: seed for name in copy.get_params() if name.endswith("random_state")})
    return copy


def _only_columns(X: Array, columns: Array) -> Array:
    """`columns` are sorted, so all of them need no copy."""
    return X if len(columns) == X.shape[1] else X.take(columns, axis=1)


@estimator
class BaggingRegressor(Regressor):
    """The mean of copies of a regressor, each fitted to a random sample of rows and columns.

    Parameters
    ----------
    estimator : regressor or None, default=None
        What is copied, by default a `DecisionTreeRegressor`. If it takes no `sample_weight`, rows are drawn
        with chances in proportion to their weights.
    n_estimators : int, default=10
        The number of members.
    max_features : int or float, default=1.0
        How many columns each member sees. A float is a share.
    bootstrap : bool, default=True
        Whether each member's rows are drawn with replacement.
    oob_score : bool, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows and columns, and each member's own `random_state`.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimators_ : list of regressors
        The fitted members.
    estimators_features_ : list of ndarray
        The columns that each member sees.
    oob_prediction_ : ndarray
        With `oob_score`: each training row's mean over the members that did not see it, or NaN if all did.
    oob_score_ : float
        With `oob_score`: the R² of those predictions.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.linspace(0, 10, 500)[:, None]
    >>> model = lw.BaggingRegressor(lw.KNeighborsRegressor(), random_state=0).fit(X, 2 * X[:, 0])
    >>> model.predict([[3], [8]]).round()
    array([ 6., 16.])
    """

    estimator: BaseEstimator | None = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: int | float | None = None
    max_features: int | float = 1.0
    bootstrap: bool = True
    oob_score: bool = False
    random_state: Seed = None

    _saved = saves("estimators_features_", "oob_prediction_", "oob_score_")

    def _template(self) -> BaseEstimator:
        return DecisionTreeRegressor() if self.estimator is None else self.estimator

    @property
    def _takes_gaps(self) -> bool:  # type: ignore[override]
        # Others' tags cannot be relied on: a pipeline's deny gaps even if it fills them. Such members get to decide.
        template = self._template()
        return template._takes_gaps if isinstance(template, Regressor) else True

    @property
    def _counts_rows(self) -> bool:
        return self.estimator is not None or self.max_samples is not None

    def _sampling(self, data: Data, takes_weights: bool) -> Sampling:
        sampling = sampling_for(self, data)
        if takes_weights or weighted.are_equal(data.weights):
            return sampling
        if not self.bootstrap:
            raise InputError(
                f"{type(self.estimator).__name__} takes no sample_weight, so the weights can only be "
                "the rows' chances of being drawn. Set bootstrap=True."
            )
        return replace(sampling, chances=data.weights / data.weights.sum())

    def _draw_columns(self, seed: int) -> Array:
        count = count_or_share(self.max_features, self.n_features_in_)
        random = np.random.default_rng(seed + 1)  # apart from the draws that the member makes from `seed`
        return np.sort(random.permutation(self.n_features_in_)[:count])

    def _fit(self, data: Data) -> list[BaseEstimator]:
        data = rows_to_sample(data, kept_whole=self._counts_rows or self.oob_score)
        template = self._template()
        takes_weights = has_fit_parameter(template, "sample_weight")
        sampling = self._sampling(data, takes_weights)
        seeds = [_seed_of(sampling, member) for member in range(self.n_estimators)]
        columns = [self._draw_columns(seed) for seed in seeds]

        def take(member: int, rows: Array) -> Array:
            return _only_columns(data.X.take(rows, axis=0), columns[member])

        def fit(member: int) -> BaseEstimator:
            copy = _seeded_copy(template, seeds[member])
            repeats = sampling.repeats(member)
            if takes_weights:
                rows = np.flatnonzero(repeats)
                return copy.fit(take(member, rows), data.y[rows], sample_weight=data.weights[rows] * repeats[rows])
            rows = np.repeat(np.arange(len(repeats)), repeats)
            return copy.fit(take(member, rows), data.y[rows])

        members = threads.each(fit, range(self.n_estimators))
        self.estimators_features_ = columns

        def predict(member: int, rows: Array) -> Array:
            return members[member].predict(take(member, rows))

        if self.oob_score:
            predicted = out_of_bag_mean(predict, sampling, len(members))
            self.oob_prediction_ = data.per_given_row(predicted)
            self.oob_score_ = out_of_bag_score(data, predicted)
        return members

    @property
    def estimators_(self) -> list[BaseEstimator]:
        """The fitted members."""
        return list(self.state_)

    def predict(self, X: MatrixLike) -> Array:
        """Predict by the mean of the members.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions.
        """
        self._require_fitted()
        matrix = self._matrix(X)
        members = self.estimators_

        def predict(member: int) -> Array:
            return members[member].predict(_only_columns(matrix, self.estimators_features_[member]))

        with threads.limit(self.n_jobs):
            return np.mean(threads.each(predict, range(len(members))), axis=0)

    def _check_loaded(self) -> None:
        members = self.estimators_
        require(len(members) == len(self.estimators_features_) > 0, "members")
        require(all(isinstance(member, Regressor) for member in members), "members")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._template()).input_tags.allow_nan
        return tags
