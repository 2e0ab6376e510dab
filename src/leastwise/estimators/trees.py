"""Single trees, and what the estimators made of exact trees share."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator, saves
from leastwise.estimators.categories import WithCategories
from leastwise.estimators.ensembles import Pool
from leastwise.estimators.growing_on import require_kept
from leastwise.estimators.parameters import Rule, Seed, count_or_share, one_of, seed_from
from leastwise.estimators.shap_form import SumOfTrees, WeightedForest
from leastwise.estimators.tree_arrays import Splits, TreeArrays, paths_to
from leastwise.estimators.validation import require_support
from leastwise.methods.families.tweedie import POISSON
from leastwise.methods.state import Path, PerTarget, State, require
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits, grow, prepared
from leastwise.methods.trees.exact.prune import collapse_points, pruning_path
from leastwise.methods.trees.exact.tree import NodeFacts, Tree, depths
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.methods.trees.rules import count_rules, write_rules
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.table.inputs import MatrixLike

# Scripts read `model.tree_` again for each node. Kept here, it is made once, is never saved, and goes with its fit.
_ARRAYS: WeakKeyDictionary[NodeFacts, TreeArrays] = WeakKeyDictionary()


def each_target(y: Array) -> list[Array]:
    return [y] if y.ndim == 1 else list(y.T)


def _grow_each(columns: TreeColumns, y: Array, weights: Array, limits: Limits, seed: int) -> list[Tree]:
    """A tree for each target. A lone one sorts the columns itself, and so needs no copy of them."""
    targets = each_target(y)
    if len(targets) > 1:
        columns = prepared(columns, limits)
    return [grow(columns, target, weights, limits, seed) for target in targets]


def join_targets(states: Sequence[State]) -> State:
    return states[0] if len(states) == 1 else PerTarget(tuple(states))


def split_targets(state: State) -> Sequence[State]:
    # A committee is a subclass of `PerTarget`, but has only one target.
    return state.states if type(state) is PerTarget else [state]


@estimator
class WithRules(WithCategories):
    def rules(self, feature_names: Sequence[str] | None = None, target: str = "y") -> str:
        """Write the model out. Worked by hand, the rule that a row meets gives its prediction.

        Parameters
        ----------
        feature_names : sequence of str or None, default=None
            A name for each column. By default they are those seen in `fit`, or x0, x1 and so on.
        target : str, default="y"
            The target's name. Several targets are numbered after it.

        Returns
        -------
        str
            A line for each leaf.
        """
        self._require_fitted()
        names = self._column_names(feature_names)
        for column in self._effects:
            names[column] = f"effect({names[column]})"

        states = split_targets(self.state_)
        lines = []
        for index, state in enumerate(states):
            name = f"{target}{index}" if len(states) > 1 else target
            lines += write_rules(state, names, name, self.categories_, list(self._had_gaps))
        lines += [self._write_effects(column, names[column]) for column in self._effects]
        return "\n".join(lines)

    def _write_effects(self, column: int, name: str) -> str:
        levels = [*self.categories_[column], "missing"]
        listed = [f"{level}: {effect:.10g}" for level, effect in zip(levels, self._effects[column], strict=True)]
        return f"{name} is {', '.join(listed)}; 0 for any other."

    def get_n_leaves(self) -> int:
        """Count the leaves.

        Returns
        -------
        int
            Their number, over all targets and all members of a committee.
        """
        self._require_fitted()
        return count_rules(self.state_)


@estimator
class ExactTrees(SumOfTrees, WithCategories):
    _: KW_ONLY
    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: ArrayLike | Mapping[str, int] | None = None
    random_state: Seed = None

    _takes_several_targets = True
    _saved = saves(node_facts="_node_facts")

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return len(self._forests())

    @property
    def _counts_rows(self) -> bool:
        # A share is a float, and 1.0 is all the rows.
        leaves_can_be_one_row = isinstance(self.min_samples_leaf, Integral) and self.min_samples_leaf == 1
        return not (leaves_can_be_one_row and self.min_samples_split == 2)

    def _data(self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, reset: bool = True) -> Data:
        data = super()._data(X, y, sample_weight, reset)
        if self.criterion == POISSON.loss:
            require_support(data.y, POISSON, f"criterion={self.criterion!r}")
        return data

    @property
    def _columns_tried(self) -> int:
        return min(count_or_share(self.max_features, self.n_features_in_), self.n_features_in_)

    def _forests(self) -> Sequence[Forest]:
        """The fitted trees of each target."""
        self._require_fitted()
        return cast(Sequence[Forest], split_targets(self.state_))

    def _only_forest(self, purpose: str, error: type[Exception] = InputError) -> Forest:
        forest, *others = self._forests()
        if others:
            raise error(f"{purpose} is for one target, since each target has trees of its own. Fit them one at a time.")
        return forest

    def _weighted_forests(self) -> list[WeightedForest]:
        require_kept(self, "_node_facts", "to_shap")
        return [
            WeightedForest(forest=forest, weights=np.concatenate([tree.weight for tree in facts]), target=target)
            for target, (forest, facts) in enumerate(zip(self._forests(), self._node_facts, strict=True))
        ]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if not hasattr(self, "_node_facts"):
            return
        self._node_facts: list[list[NodeFacts]]  # by target, and then by tree
        forests = self._forests()
        require(all(isinstance(forest, Forest) for forest in forests), "trees")
        require(list(map(len, self._node_facts)) == list(map(len, forests)), "nodes")
        for forest, by_tree in zip(forests, self._node_facts, strict=True):
            for n_nodes, facts in zip(np.diff(forest.starts), by_tree, strict=True):
                require(isinstance(facts, NodeFacts), "nodes")
                facts.check(n_nodes)

    def _binding_directions(self) -> Array | None:
        """None if every column is free."""
        directions = self._directions(self.monotonic_cst)
        if not np.count_nonzero(directions):
            return None
        if self._target_shape:
            raise InputError("monotonic_cst is for one target, but y has several.")
        return directions

    def _limits(self, n_rows: int, random_cuts: bool) -> Limits:
        return Limits(
            depth=self.max_depth,
            leaf_size=count_or_share(self.min_samples_leaf, n_rows, np.ceil),
            split_size=count_or_share(self.min_samples_split, n_rows, np.ceil),
            leaf_share=self.min_weight_fraction_leaf,
            gain=self.min_impurity_decrease,
            columns=self._columns_tried,
            random_cuts=random_cuts,
            absolute=self.criterion == "absolute_error",
            poisson=self.criterion == POISSON.loss,
            leaves=self.max_leaf_nodes,
            alpha=self.ccp_alpha,
            directions=self._binding_directions(),
        )


@estimator
class DecisionTreeRegressor(WithRules, ExactTrees):
    """A tree of exact splits by squared error, absolute error or Poisson deviance, with cost-complexity pruning.

    A gap, or a level that a split never saw, follows the side that had more training weight.
    Several targets get a tree each.

    Parameters
    ----------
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
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns, drawn at random, are tried at each node. A float is a share, and None is all of them.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in loss that a split must bring, per unit of the training weight.
    ccp_alpha : float, default=0.0
        The charge for each leaf in cost-complexity pruning, per unit of the training weight.
    splitter : {"best", "random"}, default="best"
        Whether every cut of a column is tried, or one at random.
    monotonic_cst : array-like, dict or None, default=None
        For each column, in order or by name: 1 if predictions may only rise with it, -1 if they may only fall,
        and 0 if they are free. It is for one target.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The columns that are categories, by name, by position or as a mask. By default a frame's dtypes tell.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the choice of columns and any random cuts.
    n_jobs : int or None, default=None
        The most threads to use. None is every core.

    Attributes
    ----------
    tree_ : TreeArrays
        The nodes of a tree of one target, in scikit-learn's arrays. They are read-only.
    max_features_ : int
        How many columns are tried at each node.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the loss that the splits remove.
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
    >>> import leastwise as lw
    >>> model = lw.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [10, 12, 30, 32])
    >>> print(model.rules(["size"], target="price"))
    if size <= 2.5: price = 11
    if size > 2.5: price = 31
    """

    _: KW_ONLY
    splitter: str = "best"

    _rules: ClassVar[dict[str, Rule]] = {"splitter": one_of("best", "random")}
    _saved = saves("feature_importances_")

    def _grow(self, data: Data, pruned: bool = True) -> tuple[list[Tree], float]:
        """A tree for each target, and the `Pool.weight_unit` of their nodes."""
        limits = self._limits(len(data.y), random_cuts=self.splitter == "random")
        if not pruned:
            limits = limits._replace(alpha=0.0)
        if not limits.random_cuts and limits.columns == self.n_features_in_:
            return _grow_each(TreeColumns.of(data.X, self._native), data.y, data.weights, limits, seed=0), 1.0
        seed = seed_from(self.random_state) + 1  # 0 would draw nothing
        pool = Pool.of(data, kept_whole=self._counts_rows)
        columns = TreeColumns.of(data.X, self._native, pool.sources)
        return _grow_each(columns, pool.y, pool.weights, limits, seed), pool.weight_unit

    def _first_tree(self, data: Data, pruned: bool) -> Tree:
        trees, _ = self._grow(data, pruned)
        return trees[0]

    def _fit(self, data: Data) -> State:
        return self._keep(*self._grow(data))

    def _fit_in_bag(self, given: Data, columns: TreeColumns, y: Array, weights: Array) -> Self:
        """As `fit`, for a tree that draws nothing, on columns of the `given` rows that other trees share."""
        self._data(given.X, given.y, None)
        limits = self._limits(len(y), random_cuts=False)
        self.state_ = self._keep(_grow_each(columns, y, weights, limits, seed=0), weight_unit=1.0)
        return self

    def _keep(self, trees: list[Tree], weight_unit: float) -> State:
        self._node_facts = [[tree.node_facts(weight_unit)] for tree in trees]
        first, *others = (tree.importances(self.n_features_in_) for tree in trees)
        self.feature_importances_ = shares(sum(others, first)) if others else first
        return join_targets([tree.forest() for tree in trees])

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name == "ccp_alpha":
            return pruning_path(self._first_tree(data, pruned=False), np.array(values, float))
        # Pruning and the choice of the best leaves look below a node, so then a shallow tree is not a deep one's top.
        if name == "max_depth" and not self.ccp_alpha and not self.max_leaf_nodes:
            return self._depth_path(data, values)
        return None

    def _depth_path(self, data: Data, max_depths: Sequence[int | None]) -> Path:
        limits = [depth or np.inf for depth in max_depths]
        self.max_depth = max_depths[int(np.argmax(limits))]
        tree = self._first_tree(data, pruned=True)
        node_depths = depths(tree.test, tree.left)
        return Path.of([tree.cut(node_depths < limit).forest() for limit in limits], settings=limits)

    def cost_complexity_pruning_path(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Find the values of `ccp_alpha` at which a tree of these rows shrinks. The estimator is left as it is.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The training rows.
        y : array-like of shape (n_rows,)
            Their targets.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            Their weights.

        Returns
        -------
        Bunch
            The rising `ccp_alphas`, and as `impurities` the mean loss of the tree's leaves at each.
        """
        copy = clone(self)
        copy._check_parameters()
        tree = copy._first_tree(copy._data(X, y, sample_weight), pruned=False)
        is_split = ~tree.is_leaf
        points = collapse_points(tree)[is_split]
        alphas = np.unique(np.append(0, points))
        lost_gains = np.bincount(np.searchsorted(alphas, points), weights=tree.gains()[is_split], minlength=len(alphas))
        losses = tree.loss[tree.is_leaf].sum() + lost_gains.cumsum()
        return Bunch(ccp_alphas=alphas, impurities=losses / tree.weight[0])

    @property
    def max_features_(self) -> int:
        """How many columns are tried at each node."""
        self._require_fitted()
        return self._columns_tried

    @property
    def tree_(self) -> TreeArrays:
        """The nodes, in scikit-learn's arrays. They are made when first asked for."""
        tree = self._only_forest("tree_", AttributeError)
        require_kept(self, "_node_facts", "tree_", AttributeError)
        facts = self._node_facts[0][0]
        if facts not in _ARRAYS:
            splits = Splits.of(tree, self.categories_, self._effects)
            _ARRAYS[facts] = TreeArrays.with_facts(splits, tree, facts, self.n_features_in_)
        return _ARRAYS[facts]

    def decision_path(self, X: MatrixLike) -> csr_matrix:
        """Find the nodes that each row passes through, in a tree of one target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            A 1 at each node on a row's way, numbered as in `tree_`.
        """
        tree = self._only_forest("decision_path")
        return paths_to(self.apply(X), tree)

    def get_depth(self) -> int:
        """Measure the tree's depth.

        Returns
        -------
        int
            The most splits between the root and a leaf.
        """
        return max(int(depths(tree.test, tree.left).max()) for tree in self._forests())

    def apply(self, X: MatrixLike) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            The leaves' numbers among the nodes, which are counted level by level.
        """
        with threads.limit(self.n_jobs):
            trees = self._forests()
            matrix = self._matrix(X)
            return self._shaped(np.column_stack([tree.leaves(matrix) for tree in trees]))
