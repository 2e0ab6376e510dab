"""Bagging, over any regressor."""

from dataclasses import KW_ONLY, replace

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator, saves
from leastwise.estimators.ensembles import Bagged, Pool
from leastwise.estimators.parameters import count_or_share
from leastwise.estimators.shap_form import SumOfTrees, WeightedForest
from leastwise.estimators.trees import DecisionTreeRegressor
from leastwise.methods import weighted
from leastwise.methods.families.through_link import ThroughLink
from leastwise.methods.state import require
from leastwise.methods.trees.exact.bagging import map_members
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.methods.trees.exact.tree import on_columns
from leastwise.methods.trees.nodes import column_of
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


def _are_all(columns: Array, X: Array) -> bool:
    return np.array_equal(columns, np.arange(X.shape[1]))


def _only_columns(X: Array, columns: Array) -> Array:
    """All of them in order need no copy."""
    return X if _are_all(columns, X) else X.take(columns, axis=1)


def _default_trees(pool: Pool, sampling: Sampling, members: range) -> list[DecisionTreeRegressor]:
    """They share one sorting of the columns, and need no copies of their rows."""
    columns = TreeColumns.of(pool.given.X, sources=pool.sources).sorted()

    def fit(member: int) -> DecisionTreeRegressor:
        tree = DecisionTreeRegressor(random_state=_seed_of(sampling, member))
        return tree._fit_in_bag(pool.given, columns, pool.y, sampling.member_weights(member))

    return map_members(fit, members, columns)


@estimator
class BaggingRegressor(Bagged, SumOfTrees):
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
    bootstrap_features : bool, default=False
        Whether each member's columns are drawn with replacement.
    oob_score : bool or callable, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
        A function of the targets and the predictions takes the place of R².
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows and columns, and each member's own `random_state`.
    warm_start : bool, default=False
        Whether `fit` keeps the members that it has, and adds more up to `n_estimators`.
    verbose : int, default=0
        It has no effect.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimator_ : regressor
        What the members are copies of.
    estimators_ : list of regressors
        The fitted members.
    estimators_features_ : list of ndarray
        The columns that each member sees.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each member.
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
    max_features: int | float = 1.0
    bootstrap_features: bool = False

    _saved = saves("estimators_features_")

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

    def _sampling_for(self, pool: Pool, takes_weights: bool) -> Sampling:
        sampling = self._sampling(pool)
        if takes_weights or weighted.are_equal(pool.weights):
            return sampling
        if not self.bootstrap:
            raise InputError(
                f"{type(self.estimator).__name__} takes no sample_weight, so the weights can only be "
                "the rows' chances of being drawn. Set bootstrap=True."
            )
        return replace(sampling, chances=pool.weights / pool.weights.sum())

    def _draw_columns(self, seed: int) -> Array:
        count = count_or_share(self.max_features, self.n_features_in_)
        random = np.random.default_rng(seed + 1)  # apart from the draws that the member makes from `seed`
        if self.bootstrap_features:
            return np.sort(random.integers(self.n_features_in_, size=count))
        return np.sort(random.permutation(self.n_features_in_)[:count])

    def _fit(self, given: Data) -> list[BaseEstimator]:
        new = self._new_members(given, self.n_estimators)
        pool = Pool.of(given, kept_whole=self._counts_rows or bool(self.oob_score))
        template = self._template()
        takes_weights = has_fit_parameter(template, "sample_weight")
        sampling = self._sampling_for(pool, takes_weights)
        seeds = [_seed_of(sampling, member) for member in range(self.n_estimators)]
        columns: list[Array] = list(self.estimators_features_) if self._is_warm else []
        columns += [self._draw_columns(seeds[member]) for member in new]

        def take(member: int, rows: Array) -> Array:
            return _only_columns(pool.cells(rows), columns[member])

        def fit(member: int) -> BaseEstimator:
            copy = _seeded_copy(template, seeds[member])
            repeats = sampling.repeats(member)
            if takes_weights:
                rows = np.flatnonzero(repeats)
                copy.fit(take(member, rows), pool.y[rows], sample_weight=pool.weights[rows] * repeats[rows])
            else:
                rows = np.repeat(np.arange(len(repeats)), repeats)
                copy.fit(take(member, rows), pool.y[rows])
            return copy

        members = self.estimators_ if self._is_warm else []
        if self.estimator is None and all(_are_all(columns[member], given.X) for member in new):
            members += _default_trees(pool, sampling, new)
        else:
            members += threads.each(fit, new)

        def predict(member: int, rows: Array) -> Array:
            return members[member].predict(take(member, rows))

        self._keep_samples(self._all_samples(pool, sampling, new), pool, [predict])
        self.estimators_features_: list[Array] = columns
        return members

    @property
    def estimators_(self) -> list[BaseEstimator]:
        """The fitted members."""
        self._require_fitted()
        return list(self.state_)

    @property
    def estimator_(self) -> BaseEstimator:
        """What the members are copies of."""
        self._require_fitted()
        return self._template()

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

    def _weighted_forests(self) -> list[WeightedForest]:
        members = self.estimators_
        parts = []
        for member, columns in zip(members, self.estimators_features_, strict=True):
            if not isinstance(member, SumOfTrees):
                raise InputError(f"to_shap is for leastwise's own trees, and a {type(member).__name__} is none.")
            if isinstance(member.state_, ThroughLink):
                raise InputError("to_shap cannot express a mean of members that each predict through a link.")
            for part in member._weighted_forests():
                forest = part.forest
                member._refuse_categories(column_of(forest.test))
                test = on_columns(forest.test, columns)
                share = replace(forest, test=test, base=forest.base / len(members), scale=forest.scale / len(members))
                parts.append(part._replace(forest=share))
        return parts

    def _check_loaded(self) -> None:
        members = self.estimators_
        require(len(members) == len(self.estimators_features_) > 0, "members")
        require(all(isinstance(member, Regressor) for member in members), "members")
        for member, columns in zip(members, self.estimators_features_, strict=True):
            require(columns.shape == (member.n_features_in_,), "members' columns")
            require(np.isin(columns, range(self.n_features_in_)).all(), "members' columns")
        self._check_samples(len(members))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._template()).input_tags.allow_nan
        return tags
