"""Gradient boosting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.categories import TreeRegressor
from leastwise.estimators.parameters import FLAG, NONE, POSITIVE, PROPER_SHARE, SHARE, Rule, one_of, seed_from, whole
from leastwise.estimators.splits import hold_out
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import MOST_BINS, Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting, boosting_path
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.runtime.arrays import Array, blocks

_EARLY_STOPPING_FROM = 10_000


@estimator
class HistGradientBoostingRegressor(TreeRegressor):
    """Boosted trees on binned columns.

    `loss` is "squared_error", "absolute_error", "huber" or "quantile". Each tree sees the share
    `subsample` of the rows, and each split about the share `max_features` of the columns.
    `max_thresholds` randomises splits: only that many, evenly spaced from a random start, are tried in
    a column. Early stopping, on by default above 10,000 rows, keeps the best round.
    Fitted: `n_iter_`, `validation_score_`, `feature_importances_`.
    """

    loss: str = "squared_error"
    _: KW_ONLY
    quantile: float | None = None
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    subsample: float = 1.0
    max_thresholds: int | None = None
    max_bins: int = MOST_BINS
    monotonic_cst: Any = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    random_state: Any = None

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of("squared_error", "absolute_error", "huber", "quantile"),
        "quantile": PROPER_SHARE | NONE,
        "learning_rate": POSITIVE,
        "min_samples_leaf": whole(1),
        "max_features": SHARE,
        "subsample": SHARE,
        "max_thresholds": whole(1) | NONE,
        "max_bins": whole(2, MOST_BINS),
        "early_stopping": FLAG | one_of("auto"),
    }

    def _directions(self) -> Array | None:
        wanted, names = self.monotonic_cst, self._column_names()
        if wanted is None:
            return None
        if isinstance(wanted, Mapping):
            wanted = [wanted.get(name, 0) for name in names] if set(wanted) <= set(names) else ()
        if np.shape(wanted) != (len(names),) or not np.isin(wanted, (-1, 0, 1)).all():
            raise InputError(
                f"monotonic_cst must give -1, 0 or 1 for each column, in order or by name, not {self.monotonic_cst!r}."
            )
        if any(wanted[j] for j in self.categories_):
            raise InputError("A categorical column cannot have a monotonic constraint.")
        return np.asarray(wanted)

    @property
    def _counts_rows(self) -> bool:
        return True

    def _stops_early(self, data: Data) -> bool:
        if self.early_stopping == "auto":
            return len(data.y) > _EARLY_STOPPING_FROM
        return bool(self.early_stopping)

    def _fit(self, data: Data) -> Forest:
        if self.loss == "quantile" and self.quantile is None:
            raise InputError("loss='quantile' needs a value for the 'quantile' parameter.")
        seed = seed_from(self.random_state)
        stops = self._stops_early(data)
        data = data.canonical() if stops or self.subsample < 1 else data
        data, held = hold_out(data, self.validation_fraction, seed) if stops else (data, None)
        recipe = Boosting(
            rate=self.learning_rate,
            leaves=self.max_leaf_nodes,
            depth=self.max_depth,
            leaf_size=self.min_samples_leaf,
            l2=self.l2_regularization / data.weights.mean(),  # as in Ridge, it is set against the weights as given
            row_share=self.subsample,
            column_share=self.max_features,
            thresholds=self.max_thresholds,
            loss=self.loss,
            level=self.quantile or 0.5,
            seed=seed,
        )
        bins = Bins.of(data.X, data.weights, self._native, self.max_bins)
        booster = Booster(bins, bins.codes(data.X), data.y, data.weights, recipe, self._directions())
        if held:
            losses = booster.run_until_stalled(
                self.max_iter, held.X, held.y, held.weights, self.n_iter_no_change, self.tol
            )
            self.n_iter_, self.validation_score_ = max(int(np.argmin(losses)), 1), -losses
        else:
            booster.advance(self.max_iter)
            self.n_iter_, self.validation_score_ = self.max_iter, np.empty(0)
        self.feature_importances_ = shares(booster.gains)
        return booster.forest().first(self.n_iter_)

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "max_iter" or self._stops_early(data):
            return None
        rounds, index = np.unique(values, return_inverse=True)
        self.max_iter = int(rounds[-1])
        return boosting_path(self._fit(data), rounds).at(index)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        self._require_fitted()
        X, rounds = self._matrix(X), np.arange(1, len(self.state_) + 1)
        for part in blocks(len(rounds), max(2**24 // len(X), 1)):
            yield from self.state_.staged(X, rounds[part])
