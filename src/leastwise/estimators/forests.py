"""Random forests and extra trees."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, cast

import numpy as np
from scipy.sparse import csr_matrix, hstack

from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.ensembles import Bagged, Pool
from leastwise.estimators.tree_arrays import paths_to
from leastwise.estimators.trees import DecisionTreeRegressor, ExactTrees, each_target, join_targets
from leastwise.methods.state import Path, State, require
from leastwise.methods.trees.exact.bagging import GrownForest, grow_forest
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import prepared
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# What a forest learned about its input, and each of its trees needs in order to read rows alone.
_SHARED_WITH_TREES = ("n_features_in_", "feature_names_in_", "categories_", "_effects", "_had_gaps", "_target_shape")


def _trees_of(forest: Forest) -> list[Forest]:
    return [forest.tree(index) for index in range(len(forest))]


def _predictor_by_tree(forest: Forest, pool: Pool) -> Callable[[int, Array], Array]:
    return lambda member, rows: forest.tree(member).predict(pool.cells(rows))


@estimator
class RandomForestRegressor(Bagged, ExactTrees):
    """The mean of exact trees, each grown on a bootstrap sample and trying `max_features` columns at a node.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits reduce. A leaf predicts its rows' mean or their median. "poisson" is half the
        deviance of a target of zero or more, and leaves a value above zero on each side of every split.
        "friedman_mse" is another name for "squared_error".
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the training weight in a leaf.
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
    oob_score : bool or callable, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
        A function of the targets and the predictions takes the place of R².
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    monotonic_cst : array-like, dict or None, default=None
        For each column, in order or by name: 1 if predictions may only rise with it, -1 if they may only fall,
        and 0 if they are free. It is for one target.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows, the choice of columns and any random cuts.
    warm_start : bool, default=False
        Whether `fit` keeps the members that it has, and adds more up to `n_estimators`.
    verbose : int, default=0
        It has no effect.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        The fitted trees.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the splits remove.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each member.
    oob_prediction_ : ndarray
        With `oob_score`: each training row's mean over the members that did not see it, or NaN if all did.
    oob_score_ : float
        With `oob_score`: the R² of those predictions.
    n_outputs_ : int
        The number of targets.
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

    _random_cuts: ClassVar[bool] = False
    _saved = saves("feature_importances_", importances="_importances")

    @property
    def _counts_rows(self) -> bool:
        return super()._counts_rows or self.max_samples is not None

    def _fit(self, data: Data) -> State:
        members = self._new_members(data, self.n_estimators)
        pool = Pool.of(data, kept_whole=self._counts_rows or bool(self.oob_score))
        sampling = self._sampling(pool)
        limits = self._limits(len(pool.y), self._random_cuts)
        columns = prepared(TreeColumns.of(data.X, self._native, pool.sources), limits)
        grown = [grow_forest(columns, y, sampling, members, limits, pool.weight_unit) for y in each_target(pool.y)]
        if self._is_warm:
            grown = [earlier.followed_by(new) for earlier, new in zip(self._grown_forests(), grown, strict=True)]
        forests = [trees.forest for trees in grown]

        predictors = [_predictor_by_tree(forest, pool) for forest in forests]
        self._keep_samples(self._all_samples(pool, sampling, members), pool, predictors)
        self._node_facts = [trees.facts for trees in grown]
        self._importances = np.mean([trees.importances for trees in grown], axis=0)
        self.feature_importances_ = shares(self._importances.sum(axis=0))
        return join_targets(forests)

    def _grown_forests(self) -> list[GrownForest]:
        """Those of the last fit, by target. Each tree has the mean of its importances over the targets."""
        return [
            GrownForest(forest=forest, importances=list(self._importances), facts=facts)
            for forest, facts in zip(self._forests(), self._node_facts, strict=True)
        ]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        n_trees = len(self._importances)
        require(all(len(forest) == n_trees for forest in self._forests()), "importances")
        self._check_samples(n_trees)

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
        parameters["splitter"] = "random" if self._random_cuts else "best"
        fitted = {name: getattr(self, name) for name in _SHARED_WITH_TREES if hasattr(self, name)}
        trees = []
        for index, importances in enumerate(self._importances):
            tree = DecisionTreeRegressor(**parameters)
            tree.__dict__.update(fitted)
            tree.state_ = join_targets([forest.tree(index) for forest in forests])
            tree.feature_importances_ = importances
            if hasattr(self, "_node_facts"):
                tree._node_facts = [[by_tree[index]] for by_tree in self._node_facts]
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
        with threads.limit(self.n_jobs):
            forests = self._forests()
            matrix = self._matrix(X)
            by_target = [np.column_stack([tree.leaves(matrix) for tree in _trees_of(forest)]) for forest in forests]
        return np.stack(by_target, axis=-1) if self._target_shape else by_target[0]

    def decision_path(self, X: MatrixLike) -> tuple[csr_matrix, Array]:
        """Find the nodes that each row passes through, in a forest of one target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
            A 1 at each node on a row's way. The trees' nodes lie side by side.
        starts : ndarray of shape (n_estimators + 1,)
            The column at which each tree's nodes start, and then the number of nodes.
        """
        forest = self._only_forest("decision_path")
        paths = list(map(paths_to, self.apply(X).T, _trees_of(forest)))
        return hstack(paths, format="csr"), forest.starts.astype(np.intp)


@estimator
class ExtraTreesRegressor(RandomForestRegressor):
    """A forest whose trees see every row, and take the best of one random cut in each column.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits reduce. A leaf predicts its rows' mean or their median. "poisson" is half the
        deviance of a target of zero or more, and leaves a value above zero on each side of every split.
        "friedman_mse" is another name for "squared_error".
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the training weight in a leaf.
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
    oob_score : bool or callable, default=False
        Whether to score each row by the members that did not see it. Some rows must be left out of each sample.
        A function of the targets and the predictions takes the place of R².
    max_samples : int, float or None, default=None
        How many rows are drawn for each member. A float is a share, and None is as many as there are.
    monotonic_cst : array-like, dict or None, default=None
        For each column, in order or by name: 1 if predictions may only rise with it, -1 if they may only fall,
        and 0 if they are free. It is for one target.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the samples of rows, the choice of columns and any random cuts.
    warm_start : bool, default=False
        Whether `fit` keeps the members that it has, and adds more up to `n_estimators`.
    verbose : int, default=0
        It has no effect.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        The fitted trees.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the splits remove.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each member.
    oob_prediction_ : ndarray
        With `oob_score`: each training row's mean over the members that did not see it, or NaN if all did.
    oob_score_ : float
        With `oob_score`: the R² of those predictions.
    n_outputs_ : int
        The number of targets.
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
