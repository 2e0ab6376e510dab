"""Single trees, and model trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from leastwise.estimators.base import Data, estimator
from leastwise.estimators.categories import TreeRegressor
from leastwise.estimators.parameters import NONE, Rule, count_or_share, one_of, seed_from, whole
from leastwise.methods.state import Path, PerTarget, State
from leastwise.methods.trees.exact.growing import Limits, SortedColumns, grow
from leastwise.methods.trees.exact.model_tree import Corrected, ModelTreeRecipe, model_tree_path
from leastwise.methods.trees.exact.prune import best_first, collapse_points, prune, pruning_path
from leastwise.methods.trees.exact.tree import LOSS, WEIGHT, Tree, depths
from leastwise.methods.trees.nodes import LEAF
from leastwise.methods.trees.rules import count_rules, write_rules
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array


def each_target(data: Data) -> list[Array]:
    return list(data.y.reshape(len(data.y), -1).T)


def together(states: Sequence[State]) -> State:
    return states[0] if len(states) == 1 else PerTarget(tuple(states))


def shares(gains: Array) -> Array:
    return gains / (gains.sum() or 1)


@estimator
class WithRules(TreeRegressor):
    def rules(self, feature_names: Sequence[str] | None = None, target: str = "y") -> str:
        """A line for each leaf. Worked by hand, the rule that a row meets gives its prediction."""
        self._require_fitted()
        names = [
            f"effect({name})" if j in self._effects else name
            for j, name in enumerate(self._column_names(feature_names))
        ]
        states = self.state_.states if type(self.state_) is PerTarget else [self.state_]
        targets = [f"{target}{index}" for index in range(len(states))] if len(states) > 1 else [target]
        lines = [
            line
            for state, name in zip(states, targets, strict=True)
            for line in write_rules(state, names, name, self.categories_, list(self._had_gaps))
        ]
        for j, effects in self._effects.items():
            listed = ", ".join(
                f"{level}: {effect:.10g}"
                for level, effect in zip([*self.categories_[j], "missing"], effects, strict=True)
            )
            lines.append(f"{names[j]} is {listed}; 0 for any other.")
        return "\n".join(lines)

    def get_n_leaves(self) -> int:
        self._require_fitted()
        return count_rules(self.state_)


@estimator
class ExactTrees(TreeRegressor):
    _: KW_ONLY
    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    random_state: Any = None

    _takes_several_targets = True

    @property
    def _counts_rows(self) -> bool:
        # A share is a float, and 1.0 is all the rows.
        leaves_can_be_one_row = isinstance(self.min_samples_leaf, Integral) and self.min_samples_leaf == 1
        return not (leaves_can_be_one_row and self.min_samples_split == 2)

    def _forests(self) -> Any:
        self._require_fitted()
        return getattr(self.state_, "states", [self.state_])

    def _limits(self, n: float, random_cuts: bool) -> Limits:
        return Limits(
            min(self.max_depth or 2**31, (self.max_leaf_nodes or 2**31) - 1),
            count_or_share(self.min_samples_leaf, n, np.ceil),
            count_or_share(self.min_samples_split, n, np.ceil),
            self.min_impurity_decrease,
            min(count_or_share(self.max_features, self.n_features_in_), self.n_features_in_),
            random_cuts,
            self.criterion == "absolute_error",
        )


@estimator
class DecisionTreeRegressor(WithRules, ExactTrees):
    """A tree of exact splits by squared or absolute error, with cost-complexity pruning by `ccp_alpha`.

    A gap, or a level that a split never saw, follows the side that had more training weight.
    Fitted: `feature_importances_`. See also `rules`.
    """

    _: KW_ONLY
    splitter: str = "best"

    _rules: ClassVar[dict[str, Rule]] = {"splitter": one_of("best", "random")}

    def _grow(self, data: Data) -> list[Tree]:
        limits = self._limits(len(data.y), self.splitter == "random")
        seed = 0
        if limits.random_cuts or limits.columns != self.n_features_in_:
            seed = seed_from(self.random_state) + 1
            data = data.canonical() if self._counts_rows else data.canonical().as_repeats()
        columns = SortedColumns.of(data.X, self._native)
        targets = each_target(data)
        trees = [grow(columns, y, data.weights, limits, seed, consume=len(targets) == 1) for y in targets]
        return [best_first(tree, self.max_leaf_nodes) for tree in trees] if self.max_leaf_nodes else trees

    def _fit(self, data: Data) -> State:
        trees = [prune(tree, self.ccp_alpha) for tree in self._grow(data)]
        gains = [shares(tree.column_gains(self.n_features_in_)) for tree in trees]
        self.feature_importances_ = shares(np.sum(gains, axis=0))
        return together([tree.forest() for tree in trees])

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name == "ccp_alpha":
            return pruning_path(self._grow(data)[0], np.array(values, float))
        if name != "max_depth" or self.ccp_alpha or self.max_leaf_nodes:
            return None
        self.max_depth = None if None in values else max(values)
        tree = self._grow(data)[0]
        return Path.of(
            [tree.cut(depths(tree.test, tree.left) < (value or np.inf))[0].forest() for value in values], values
        )

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' mean loss (`impurities`) at each."""
        copy = clone(self)
        copy._check_parameters()
        tree = copy._grow(copy._data(X, y, sample_weight))[0]
        splits = tree.test != LEAF
        alphas, which = np.unique(np.append(0, collapse_points(tree)[splits]), return_inverse=True)
        restored = np.bincount(which[1:], tree.gains()[splits], len(alphas)).cumsum()
        return Bunch(ccp_alphas=alphas, impurities=(tree.facts[~splits, LOSS].sum() + restored) / tree.facts[0, WEIGHT])

    def get_depth(self) -> int:
        return max(int(depths(tree.test, tree.left).max()) for tree in self._forests())

    def apply(self, X: Any) -> Array:
        """The number of the leaf that each row reaches."""
        with threads.limit(self.n_jobs):
            trees, X = self._forests(), self._matrix(X)
            return self._shaped(np.column_stack([tree.leaves(X) for tree in trees]))


@estimator
class ModelTreeRegressor(WithRules):
    """The mean of `n_committees` trees with a linear model in each leaf.

    Each node's model is shrunk toward its parent's, which counts as `smoothing` rows. Splits that do
    not pay for their coefficients are pruned, more so as `pruning` rises from 0. A leaf predicts
    within its targets' range, widened by the share `extrapolation`. With `n_neighbors`, the residuals
    of that many nearest training rows correct each prediction. See also `rules`.
    """

    n_committees: int = ModelTreeRecipe.committee
    _: KW_ONLY
    min_samples_leaf: int | None = None
    max_depth: int | None = None
    smoothing: float = ModelTreeRecipe.smoothing
    pruning: float = ModelTreeRecipe.pruning
    extrapolation: float = ModelTreeRecipe.extrapolation
    n_neighbors: int = 0
    random_state: Any = 0

    _rules: ClassVar[dict[str, Rule]] = {"min_samples_leaf": whole(1) | NONE, "n_neighbors": whole(0)}

    @property
    def _counts_rows(self) -> bool:
        return True

    def _committees(self, data: Data, size: int) -> Path:
        recipe = ModelTreeRecipe(
            size, self.min_samples_leaf, self.max_depth, self.smoothing, self.pruning, self.extrapolation
        )
        data = data.canonical()
        return model_tree_path(
            SortedColumns.of(data.X, self._native),
            data.y,
            data.weights,
            replace(recipe, seed=seed_from(self.random_state)),
        )

    def _fit(self, data: Data) -> State:
        model = self._committees(data, self.n_committees).state(self.n_committees - 1)
        return Corrected.of(model, data.X, data.y, data.weights, int(self.n_neighbors)) if self.n_neighbors else model

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "n_committees" or self.n_neighbors:
            return None
        return self._committees(data, max(values)).at(np.array(values) - 1)
