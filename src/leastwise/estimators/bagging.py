"""Bagging, over any regressor."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.forests import record_out_of_bag, rows_to_sample, sampling_for
from leastwise.estimators.parameters import count_or_share
from leastwise.estimators.trees import DecisionTreeRegressor
from leastwise.methods import weighted
from leastwise.methods.state import require
from leastwise.methods.trees.exact.bagging import Sampling, out_of_bag_mean
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array


@estimator
class BaggingRegressor(Regressor):
    """The mean of copies of `estimator`, a tree by default, each fitted to a random sample of rows and columns.

    If `estimator` takes no `sample_weight`, rows are drawn with chances in proportion to their weights.
    Fitted: `estimators_`, `estimators_features_`, and with `oob_score`, `oob_prediction_` and `oob_score_`.
    """

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: int | float | None = None
    max_features: int | float = 1.0
    bootstrap: bool = True
    oob_score: bool = False
    random_state: Any = None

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

    def _fit(self, data: Data) -> list[Any]:
        data = rows_to_sample(data, kept_whole=self._counts_rows or self.oob_score)
        p = self.n_features_in_
        template = self._template()
        takes_weights = has_fit_parameter(template, "sample_weight")
        sampling = self._sampling(data, takes_weights)

        def fit(member: int) -> tuple[Any, Array]:
            seed = sampling.member_seed(member) % 2**31
            columns = np.sort(np.random.default_rng(seed + 1).permutation(p)[: count_or_share(self.max_features, p)])
            copy = clone(template)
            copy.set_params(**{name: seed for name in copy.get_params() if name.endswith("random_state")})

            repeats = sampling.repeats(member)
            if takes_weights:
                rows = np.flatnonzero(repeats)
                weighting = {"sample_weight": data.weights[rows] * repeats[rows]}
            else:
                rows = np.repeat(np.arange(len(repeats)), repeats)
                weighting = {}
            X = data.X.take(rows, axis=0).take(columns, axis=1)
            return copy.fit(X, data.y[rows], **weighting), columns

        members, self.estimators_features_ = map(list, zip(*threads.each(fit, range(self.n_estimators)), strict=True))
        if self.oob_score:
            unseen = out_of_bag_mean(
                lambda member, rows: members[member].predict(data.X[rows][:, self.estimators_features_[member]]),
                sampling,
                len(members),
            )
            record_out_of_bag(self, data, unseen)
        return members

    @property
    def estimators_(self) -> list[Any]:
        return list(self.state_)

    def predict(self, X: Any) -> Array:
        self._require_fitted()
        X = self._matrix(X)
        with threads.limit(self.n_jobs):
            pairs = zip(self.state_, self.estimators_features_, strict=True)
            return np.asarray(
                np.mean(
                    threads.each(
                        lambda pair: pair[0].predict(X if len(pair[1]) == X.shape[1] else X.take(pair[1], axis=1)),
                        pairs,
                    ),
                    axis=0,
                )
            )

    def _check_loaded(self) -> None:
        require(
            len(self.state_) == len(self.estimators_features_) > 0
            and all(isinstance(one, Regressor) for one in self.state_),
            "members",
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._template()).input_tags.allow_nan
        return tags
