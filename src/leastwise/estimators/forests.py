"""Random forests and extra trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, cast

import numpy as np

from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.ensembles import out_of_bag_score, sampling_for
from leastwise.estimators.trees import DecisionTreeRegressor, ExactTrees, each_target, join_targets, rows_to_sample
from leastwise.methods.state import Path, State
from leastwise.methods.trees.exact.bagging import grow_forest
from leastwise.methods.trees.exact.growing import SortedColumns
from leastwise.methods.trees.exact.sampling import Sampling, out_of_bag_mean
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# What a forest learned about its input, and each of its trees needs in order to read rows alone.
_SHARED_WITH_TREES = ("n_features_in_", "feature_names_in_", "categories_", "_effects", "_had_gaps", "_target_shape")


def _predict_out_of_bag(forest: Forest, X: Array, sampling: Sampling) -> Array:
    return out_of_bag_mean(lambda member, rows: forest.tree(member).predict(X[rows]), sampling, len(forest))


@estimator
class RandomForestRegressor(ExactTrees):
    """The mean of exact trees, each grown on a bootstrap sample and trying `max_features` columns at a node.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits reduce. A leaf predicts its rows' mean or their median. "poisson" is half the
        deviance of a target of zero or more, and leaves a value above zero on each side of every split.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns, drawn at random, are tried at each node. A float is a share, and None is all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in loss that a split must bring, per unit of the training weight.
    ccp_alpha : float, default=0.0
        The charge for each leaf in cost-complexity pruning, per unit of the training weight.
    bootstrap : bool, default=True
        Whether each member's rows are drawn with replacement.
    oob_score : bool, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows, the choice of columns and any random cuts.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        The fitted trees.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the splits remove.
    oob_prediction_ : ndarray
        With `oob_score`: each training row's mean over the members that did not see it, or NaN if all did.
    oob_score_ : float
        With `oob_score`: the R² of those predictions.
    categories_ : dict of int to list of str
        The levels of each categorical column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> model = lw.RandomForestRegressor(random_state=0).fit(X, 10 * X[:, 0])
    >>> model.predict([[0.3, 0.5], [0.8, 0.5]]).round()
    array([3., 8.])
    >>> model.feature_importances_.round(1)
    array([1., 0.])
    """

    n_estimators: int = 100
    _: KW_ONLY
    max_features: int | float | str | None = 1.0
    bootstrap: bool = True
    oob_score: bool = False
    max_samples: int | float | None = None

    _random_cuts: ClassVar[bool] = False
    _saved = saves("feature_importances_", "oob_prediction_", "oob_score_", importances="_importances")

    @property
    def _counts_rows(self) -> bool:
        return super()._counts_rows or self.max_samples is not None

    def _fit(self, data: Data) -> State:
        data = rows_to_sample(data, kept_whole=self._counts_rows or self.oob_score)
        columns = SortedColumns.of(data.X, self._native)
        sampling = sampling_for(self, data)
        limits = self._limits(len(data.y), self._random_cuts)
        grown = [grow_forest(columns, y, sampling, self.n_estimators, limits) for y in each_target(data)]
        forests = [target.forest for target in grown]

        self._importances = np.mean([target.importances for target in grown], axis=0)
        self.feature_importances_ = shares(self._importances.sum(axis=0))
        if self.oob_score:
            by_target = [_predict_out_of_bag(forest, columns.X, sampling) for forest in forests]
            predicted = np.column_stack(by_target).reshape(data.y.shape)
            self.oob_prediction_ = data.per_given_row(predicted)
            self.oob_score_ = out_of_bag_score(data, predicted)
        return join_targets(forests)

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_estimators":
            return None
        sizes, index = np.unique(values, return_inverse=True)
        self.n_estimators = int(sizes[-1])
        forest = cast(Forest, self._fit(data))  # a curve has one target
        rescale = sizes[-1] / sizes  # each mean is over its own number of trees
        path = Path(
            settings=sizes,
            state=lambda k: replace(forest.first(int(sizes[k])), scale=forest.scale * rescale[k]),
            shortcut=lambda X: forest.staged(X, sizes) * rescale[:, None],
        )
        return path.at(index)

    @property
    def estimators_(self) -> list[DecisionTreeRegressor]:
        """The trees as fitted estimators, which are made when asked for."""
        forests = self._forests()
        parameters = {name: getattr(self, name) for name in DecisionTreeRegressor().get_params() if hasattr(self, name)}
        fitted = {name: getattr(self, name) for name in _SHARED_WITH_TREES if hasattr(self, name)}
        trees = []
        for index, importances in enumerate(self._importances):
            tree = DecisionTreeRegressor(**parameters)
            tree.__dict__.update(fitted)
            tree.state_ = join_targets([forest.tree(index) for forest in forests])
            tree.feature_importances_ = importances
            trees.append(tree)
        return trees

    def apply(self, X: MatrixLike) -> Array:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_estimators) or (n_rows, n_estimators, n_targets)
            The leaves' numbers among their trees' nodes.
        """
        return np.stack([tree.apply(X) for tree in self.estimators_], axis=1)


@estimator
class ExtraTreesRegressor(RandomForestRegressor):
    """A forest whose trees see every row, and take the best of one random cut in each column.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits reduce. A leaf predicts its rows' mean or their median. "poisson" is half the
        deviance of a target of zero or more, and leaves a value above zero on each side of every split.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns, drawn at random, are tried at each node. A float is a share, and None is all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in loss that a split must bring, per unit of the training weight.
    ccp_alpha : float, default=0.0
        The charge for each leaf in cost-complexity pruning, per unit of the training weight.
    bootstrap : bool, default=False
        Whether each member's rows are drawn with replacement.
    oob_score : bool, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows, the choice of columns and any random cuts.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        The fitted trees.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the splits remove.
    oob_prediction_ : ndarray
        With `oob_score`: each training row's mean over the members that did not see it, or NaN if all did.
    oob_score_ : float
        With `oob_score`: the R² of those predictions.
    categories_ : dict of int to list of str
        The levels of each categorical column.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> import leastwise as lw
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> model = lw.ExtraTreesRegressor(random_state=0).fit(X, 10 * X[:, 0])
    >>> model.predict([[0.3, 0.5], [0.8, 0.5]]).round()
    array([3., 8.])
    >>> model.feature_importances_.round(1)
    array([1., 0.])
    """

    _: KW_ONLY
    bootstrap: bool = False

    _random_cuts = True
