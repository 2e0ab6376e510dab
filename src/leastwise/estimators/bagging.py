"""Bagging, over any regressor."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from leastwise.errors import InputError
from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.estimators.forests import record_out_of_bag, sampling_for
from leastwise.estimators.parameters import count_or_share
from leastwise.estimators.trees import DecisionTreeRegressor
from leastwise.methods import weighted
from leastwise.methods.state import require
from leastwise.methods.trees.bagging import out_of_bag_mean
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array


@estimator
class BaggingRegressor(Regressor):
    """The mean of copies of `estimator`, a tree by default, each fitted to a random sample of rows and columns.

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

    @property
    def _takes_gaps(self) -> bool:  # type: ignore[override]
        return self.estimator is None or bool(get_tags(self.estimator).input_tags.allow_nan)

    def _fit(self, data: Data) -> list[Any]:
        data, p = data.canonical(whole_rows=self.oob_score), self.n_features_in_
        sampling, template = (
            sampling_for(self, data),
            DecisionTreeRegressor() if self.estimator is None else self.estimator,
        )
        takes_weights = has_fit_parameter(template, "sample_weight")
        if not takes_weights and weighted.row_counts(data.weights) is not data.weights:
            raise InputError(f"{type(template).__name__} takes no sample_weight, so the weights must be whole numbers.")

        def fit(member: int) -> tuple[Any, Array]:
            seed, weights = sampling.member_seed(member) % 2**31, sampling.draw(member)
            columns = np.sort(np.random.default_rng(seed + 1).permutation(p)[: count_or_share(self.max_features, p)])
            copy = clone(template)
            copy.set_params(**{name: seed for name in copy.get_params() if name.endswith("random_state")})
            rows = np.flatnonzero(weights) if takes_weights else np.repeat(np.arange(len(weights)), weights.astype(int))
            X = data.X.take(rows, axis=0).take(columns, axis=1)
            return copy.fit(X, data.y[rows], **({"sample_weight": weights[rows]} if takes_weights else {})), columns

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
