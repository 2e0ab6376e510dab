"""Random forests and extra trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.parameters import count_or_share, seed_from
from leastwise.estimators.trees import DecisionTreeRegressor, ExactTrees, each_target, shares, together
from leastwise.evaluation.metrics import r2
from leastwise.methods.state import Path, State
from leastwise.methods.trees.exact.bagging import Sampling, grow_forest
from leastwise.methods.trees.exact.growing import SortedColumns
from leastwise.runtime.arrays import Array


def sampling_for(ensemble: Any, data: Data) -> Sampling:
    share = count_or_share(ensemble.max_samples, len(data.y), round) / len(data.y)
    if ensemble.oob_score and not (ensemble.bootstrap or share < 1):
        raise InputError("oob_score needs rows that are left out of the bag: set bootstrap=True.")
    return Sampling(data.weights, seed_from(ensemble.random_state), share, ensemble.bootstrap)


def rows_to_sample(data: Data, kept_whole: bool) -> Data:
    """A weighted row must be `kept_whole` if rows are counted, or scored out of the bag."""
    return data.canonical() if kept_whole else data.canonical().as_repeats()


def record_out_of_bag(ensemble: Any, data: Data, predicted: Array) -> None:
    """A row that every member saw has no such prediction, and is not scored."""
    predicted = predicted.reshape(data.y.shape)
    scored = ~np.isnan(predicted.reshape(len(predicted), -1)).any(axis=1)
    ensemble.oob_prediction_ = data.per_given_row(predicted)
    ensemble.oob_score_ = r2(data.y[scored], predicted[scored], data.weights[scored]) if scored.any() else np.nan


@estimator
class RandomForestRegressor(ExactTrees):
    """The mean of exact trees, each grown on a bootstrap sample and trying `max_features` columns at a node.

    Fitted: `feature_importances_`, `estimators_`, and with `oob_score`, `oob_prediction_` and `oob_score_`.
    """

    n_estimators: int = 100
    _: KW_ONLY
    max_features: int | float | str | None = 1.0
    bootstrap: bool = True
    oob_score: bool = False
    max_samples: int | float | None = None

    _random_cuts: ClassVar[bool] = False

    @property
    def _counts_rows(self) -> bool:
        return super()._counts_rows or self.max_samples is not None

    def _fit(self, data: Data) -> State:
        data = rows_to_sample(data, kept_whole=self._counts_rows or self.oob_score)
        columns, sampling = SortedColumns.of(data.X, self._native), sampling_for(self, data)
        limits = self._limits(len(data.y), self._random_cuts)
        groves = [
            grow_forest(
                columns, y, sampling, self.n_estimators, limits, self.max_leaf_nodes, self.ccp_alpha, self.oob_score
            )
            for y in each_target(data)
        ]
        self._importances = np.mean([grove.importances for grove in groves], axis=0)
        self.feature_importances_ = shares(self._importances.sum(axis=0))
        if self.oob_score:
            record_out_of_bag(self, data, np.column_stack([grove.out_of_bag for grove in groves]))  # type: ignore[misc]
        return together([grove.forest for grove in groves])

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_estimators":
            return None
        sizes, index = np.unique(values, return_inverse=True)
        self.n_estimators = int(sizes[-1])
        forest: Any = self._fit(data)
        rescale = sizes[-1] / sizes  # each mean is over its own number of trees
        path = Path(
            settings=sizes,
            state=lambda k: replace(forest.first(int(sizes[k])), scale=forest.scale * rescale[k]),
            shortcut=lambda X: forest.staged(X, sizes) * rescale[:, None],
        )
        return path.at(index)

    @property
    def estimators_(self) -> list[DecisionTreeRegressor]:
        forests = self._forests()
        kept = "n_features_in_", "feature_names_in_", "categories_", "_effects", "_had_gaps", "_target_shape"
        settings = {name: getattr(self, name) for name in DecisionTreeRegressor().get_params() if hasattr(self, name)}
        trees = [DecisionTreeRegressor(**settings) for _ in self._importances]
        for index, tree in enumerate(trees):
            tree.__dict__.update({name: getattr(self, name) for name in kept if hasattr(self, name)})
            tree.state_ = together([forest.tree(index) for forest in forests])
            tree.feature_importances_ = self._importances[index]
        return trees

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches in each tree."""
        return np.stack([tree.apply(X) for tree in self.estimators_], axis=1)


@estimator
class ExtraTreesRegressor(RandomForestRegressor):
    """A forest whose trees see every row, and take the best of one random cut in each column."""

    _: KW_ONLY
    bootstrap: bool = False

    _random_cuts = True
